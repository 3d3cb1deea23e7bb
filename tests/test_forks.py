"""Prediction in a child that was forked after the parent used polars."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork and thread names")

SCRIPT = """
import multiprocessing, signal
import numpy as np, pandas as pd, polars as pl, pyarrow as pa, pytest
import sepset
from sepset import ConformalClassifier, InputError, read_table
from sepset.encoding.frames import rows_of

def run_in_child(function):
    # A pool's process is daemonic, so multiprocessing would not let it start a worker.
    with multiprocessing.get_context("fork").Pool(1, signal.alarm, [60]) as pool:
        return pool.apply_async(function).get(timeout=60)

def count_file_rows():
    return len(read_table("rows.csv", "y").X)

with open("rows.csv", "w") as file:
    file.write("x,y\\n1,a\\n2,b\\n")
assert run_in_child(count_file_rows) == 2  # polars is imported, but has no threads yet

indices = np.random.default_rng(0).permutation(300)
X = pd.DataFrame({
    "day": pd.date_range("2023", periods=300).strftime("%d/%m/%Y")[indices],
    "price": [f"${index * 37:,}.50" for index in indices],
    "wait": [f"{index}:{index % 60:02}" for index in indices],
})
y = indices > 150
model = ConformalClassifier(soft_model="naive_bayes").fit(X[:200], y[:200])
uncertain_row = X.iloc[0].to_dict() | {"price": {"$37.50": 0.5, "$9,000.00": 0.5}}
inputs = [X, pa.table(X), pl.from_pandas(X), X.to_dict("records"), X.iloc[0].to_dict(), uncertain_row]

def compute_results():
    with pytest.raises(InputError, match="could have a decimal"):
        model.predict_p(X[:3].assign(price=["1,234", "1,5", "2,5"]))
    updated = ConformalClassifier(soft_model="naive_bayes").fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    return [model.predict_p(rows).tolist() for rows in inputs], updated.predict_p(X).tolist()

def check_child():
    with pytest.raises(InputError, match="Reading a file needs polars' thread pool"):
        count_file_rows()
    with pytest.raises(InputError, match="Writing a table needs"):
        sepset.write_table([], "out.csv")
    with pytest.raises(InputError, match="LazyFrame needs"):
        ConformalClassifier().fit(inputs[2].lazy(), y)
    assert rows_of(inputs[2], np.arange(60_000) % 300).height == 60_000
    return compute_results()

assert run_in_child(check_child) == compute_results()
"""


def test_forked_child_matches_parent_and_rejects_files(tmp_path):
    result = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, result.stderr
