"""Whole commands on one thread, start-up included, each beside the script that would do its job.

    uv run --group benchmarks python benchmarks/commands.py [core] [features] [first]

A figure in brackets is how many times as fast as the script the command is.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from crowd import simulated_votes
from synthetic import make_scores, make_table, make_work_table
from timing import row, spelled, table, versus

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
SCRIPTS = str(Path(__file__).with_name("scripts.py").resolve())
REPEATED_WITHIN = 4  # seconds: quicker runs are made three times, in turn, and the best counts
SCORES = "predict scores-train.csv scores-new.csv --label y --probabilities p_*"

#: The job, the command, the script's tools, and its name in scripts.py.
CORE = [
    ("Fit and predict", "predict train.csv new.csv --label y -o out.csv", "MAPIE, LightGBM", "lightgbm"),
    (
        "The same with naive Bayes",
        "predict train.csv new.csv --label y --soft-model naive_bayes -o out.csv",
        "MAPIE, CategoricalNB",
        "naive_bayes",
    ),
    ("Fit and save", "fit train.csv --label y -o model", "MAPIE, LightGBM", "fit"),
    ("Predict from a saved model", "predict model new.csv -o out.csv", "the same, unpickled", "predict"),
]
FEATURES = [
    CORE[2],
    ("Predict into a workbook", "predict model new.csv -o out.xlsx", "the same, and pandas", "workbook"),
    ("Prose, dates and codes", "predict work-train.csv work-new.csv --label y -o out.csv", "skrub, MAPIE", "skrub"),
    ("Decide, on probabilities", f"{SCORES} --max-error 5% -o out.csv", "MAPIE's controller", "decide"),
    ("Bounds on probabilities", f"{SCORES} --with-intervals -o out.csv", "venn-abers", "venn_abers"),
    ("Votes", "crowd --votes votes.csv --item task --worker worker --label label -o out.csv", "crowd-kit", "crowd_kit"),
    ("Replay a stream", "evaluate train.csv --label y --stream --soft-model naive_bayes", "river", "river"),
    ("Evaluate a saved model", "evaluate model new.csv", "only reading the file", "read"),
    ("Monitor", "monitor model new.csv", "only reading the file", "read"),
    ("Explain a row", "explain model new.csv", "only reading the file", "read"),
    ("Update", "update model new.csv --repeats keep", "only reading the file", "read"),
]


def write_files(folder, n_rows, for_features):
    makers = {"": make_table} | ({"work-": make_work_table, "scores-": make_scores} if for_features else {})
    for prefix, make in makers.items():
        X, y = make(2 * n_rows, seed=3)
        for name, rows in (("train", slice(n_rows)), ("new", slice(n_rows, None))):
            pl.from_pandas(X[rows].assign(y=y[rows])).write_csv(Path(folder, f"{prefix}{name}.csv"))
    random = np.random.default_rng(3)
    simulated_votes(random.integers(5, size=n_rows), 5, random, pool=200).to_csv(Path(folder, "votes.csv"), index=False)


def run(folder, *arguments, counts_compiling=False, **environment):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | ONE_THREAD | environment, capture_output=True
    )
    assert done.returncode == 0 or "monitor" in arguments, done.stderr.decode()  # it exits with 1 on an alarm
    if b"Compiling kernels" in done.stderr and not counts_compiling:
        return run(folder, *arguments, counts_compiling=True, **environment)
    return time.perf_counter() - start


def race(folder, command, script):
    """The seconds that each takes."""
    jobs = [] if command.split()[0] in ("monitor", "explain") else ["--jobs", "1"]
    both = ["-m", "sepset", *command.split(), *jobs], [SCRIPTS, script]
    times = [[run(folder, *arguments) for arguments in both]]
    while len(times) < 3 and min(times[0]) < REPEATED_WITHIN and times[-1][0] < 5 * REPEATED_WITHIN:
        times.append([run(folder, *arguments) for arguments in both])
    return np.min(times, axis=0)


def compare(jobs, sizes):
    times = []
    for n_rows in sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_files(folder, n_rows, for_features=jobs is FEATURES)
            times.append([race(folder, command, script) for _, command, _, script in jobs])
    table("job", "beside a script with", *(f"{n_rows:,} rows" for n_rows in sizes))
    for (title, _, tools, _), *pairs in zip(jobs, *times, strict=True):
        row(title, tools, *(versus(*pair) for pair in pairs))


def first():
    """With no kernel compiled yet."""
    with tempfile.TemporaryDirectory() as folder:
        write_files(folder, 1_000, for_features=False)
        empty = str(Path(folder, "empty"))
        took = run(folder, "-m", "sepset", *CORE[0][1].split(), counts_compiling=True, NUMBA_CACHE_DIR=empty)
    print(f"\nThe first fit and prediction take {spelled(took)}.")


PARTS = {
    "core": lambda: compare(CORE, (1_000, 300_000)),
    "features": lambda: compare(FEATURES, (3_000, 30_000)),
    "first": first,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
