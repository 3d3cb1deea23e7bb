"""In memory, in chunks and on Dask, the same rows in the same order give the same answer."""

import os
import signal
from itertools import pairwise
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import Client, LocalCluster
from tables import mixed_table

from sepset import ConformalClassifier, InputError, TableFile, load
from sepset.encoding import encoder
from sepset.encoding.columns import Texts
from sepset.encoding.series import from_series
from sepset.files import delimited, formats
from sepset.fitted import plan
from sepset.fitted.chunks import sources
from sepset.models.learned import recipe

pytestmark = pytest.mark.usefixtures("quick_terms")

X, y = mixed_table(0, 6000)
TABLE = X.assign(fate=y).sort_values("fate", ignore_index=True)  # as files often are
X, y, X_NEW = TABLE.drop(columns="fate"), TABLE["fate"], mixed_table(1, 300)[0]
MODES = [{}, {"per_class": True, "per_group": "shelf"}, {"soft_model": "naive_bayes", "numeric": ["size"]}]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_CELLS", 1)
    monkeypatch.setattr(plan, "MOST_RANKED", 500)


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster) as client,
    ):
        yield client


def assert_same(model, options):
    whole = ConformalClassifier(**options).fit(X, y)
    np.testing.assert_array_equal(model.design_rows_, whole.design_rows_)
    np.testing.assert_array_equal(model.predict_p(X_NEW), whole.predict_p(X_NEW))


@pytest.mark.parametrize("options", MODES)
def test_a_lazy_frame(options):
    lazy = pl.from_pandas(TABLE).lazy()
    for rows, labels in ((lazy, "fate"), (lazy.drop("fate"), lazy.select("fate")), (lazy.drop("fate"), y.to_numpy())):
        assert_same(ConformalClassifier(**options).fit(rows, labels), options)


@pytest.mark.filterwarnings("ignore:The model was designed")
def test_lazy_updates_and_predictions():
    lazy, model = pl.from_pandas(TABLE).lazy(), ConformalClassifier().fit(X[::9], y[::9])
    whole = ConformalClassifier().fit(X[::9], y[::9])
    expected = whole.partial_fit(X, y).predict_frame(lazy.collect())
    answer = model.partial_fit(lazy, "fate").predict_frame(lazy)
    assert answer.collect().equals(expected)


@pytest.mark.parametrize("options", MODES)
def test_dask_with_any_partitioning(client, options):
    for bounds in ([0, 6000], [0, 1, 1, 2500, *range(3000, 6001, 300)]):
        table = dd.from_map(lambda rows: TABLE[slice(*rows)], list(pairwise(bounds)), meta=TABLE[:0])
        assert_same(ConformalClassifier(**options).fit(table.drop(columns="fate"), table["fate"]), options)


def test_dask_predictions_are_lazy(client):
    model, lazy = ConformalClassifier().fit(X, y), dd.from_pandas(X_NEW, npartitions=3)
    expected = {
        name: getattr(model, name)(X_NEW)
        for name in ("predict_p", "predict_set", "predict", "predict_proba", "predict_frame")
    }
    answers = {name: getattr(model, name)(lazy) for name in expected}
    model.partial_fit(X, y)  # too late to change them
    pd.testing.assert_frame_equal(answers.pop("predict_frame").compute(), expected["predict_frame"])
    for name, answer in answers.items():
        np.testing.assert_array_equal(answer.compute(), expected[name])


def test_a_worker_killed_in_mid_fit_changes_nothing(client, tmp_path):
    def read(part, number):
        with (tmp_path / str(number)).open("a") as readings:
            readings.write("x")
        if number == 7 and (tmp_path / "7").read_text() == "xxx":  # the pass that counts
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    table = dd.from_map(read, [TABLE[i : i + 500] for i in range(0, 6000, 500)], range(12), meta=TABLE[:0])
    assert_same(ConformalClassifier().fit(table, "fate"), {})
    assert len((tmp_path / "7").read_text()) > 3


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_files_in_batches_and_on_a_scheduler(sepset, client, monkeypatch, name):
    TABLE.to_csv("t.csv", index=False)
    TABLE.to_parquet("t.parquet")
    monkeypatch.setattr(delimited, "BLOCK", 30_000)
    monkeypatch.setattr(formats, "BATCH_CELLS", 1)
    for options in ([], ["--scheduler", client.scheduler.address]):
        assert sepset("fit", name, "--label", "fate", "-o", "model", *options).status == 0
        assert_same(load("model"), {})
        Path("model").unlink()


def test_what_chunks_cannot_do_is_refused():
    lazy = pl.from_pandas(TABLE).lazy()
    cells = lazy.with_columns(colour=pl.struct(red=pl.lit(0.5), blue=pl.lit(0.5)))
    cases = [
        ({"hard_model": "naive_bayes"}, lazy, "fate", "another hard model"),
        ({"alternatives": ("id", "size")}, lazy, "fate", "`alternatives`"),
        ({}, cells, "fate", "uncertain cells"),
        ({}, cells, "colour", "uncertain labels"),
        ({}, lazy, pl.DataFrame({"a": [1], "b": [2]}), "a frame of probabilities"),
    ]
    for options, rows, labels, what in cases:
        with pytest.raises(InputError, match=f"exchangeable hard model, and not {what}"):
            ConformalClassifier(**options).fit(rows, labels)


def test_rows_that_move_between_readings_are_refused():
    shuffled = pl.from_pandas(TABLE).lazy().map_batches(lambda frame: frame.sample(fraction=1, shuffle=True))
    with pytest.raises(InputError, match="changed between two readings"):
        ConformalClassifier().fit(shuffled, "fate")


def test_free_text_cannot_make_the_tables_grow(monkeypatch):
    monkeypatch.setattr("sepset.models.learned.sources.MOST_VALUES", 100)
    monkeypatch.setattr(encoder, "BUCKETS", 256)
    comments = X[["id", "colour", "shape"]].assign(comment=X["id"].where(X["shelf"] == 1, "fine"))
    model = ConformalClassifier().fit(comments, y.where(X["shelf"] > 1, "other"))
    assert 200 < len(model.fitted_model().summary.tables.counts) < 300


@pytest.mark.parametrize("fewest_spare", [1000, 10_000])
def test_design_rows_beyond_the_terms_share_are_put_to_use(monkeypatch, fewest_spare):
    monkeypatch.setattr(recipe, "MOST_FOR_TERMS", 40)  # far too few for the terms to find the interaction
    monkeypatch.setattr(recipe, "FEWEST_SPARE", fewest_spare)
    assert ConformalClassifier().fit(X, y).score(*mixed_table(1, 1000)) > 0.85


@pytest.mark.parametrize("most_kept", [0, 2**28])
def test_a_file_gives_the_same_batches_whether_they_are_kept_or_not(tmp_path, monkeypatch, most_kept):
    monkeypatch.setattr("sepset.files.delimited.BLOCK", 4096)
    monkeypatch.setattr("sepset.files.table_file.MOST_KEPT", most_kept)
    TABLE[:500].to_csv(tmp_path / "table.csv", index=False)
    table = TableFile(tmp_path / "table.csv")
    first = list(table.batches(keep=True))
    assert len(first) > 2
    assert (table._kept is not None) == bool(most_kept)
    for again, expected in ((table.batches(), first), (table.batches(first[2][0]), first[2:])):
        assert [(start, batch.rows()) for start, batch in again] == [(start, own.rows()) for start, own in expected]


def test_joined_texts_hold_their_own_cells_alone():
    cells = ["", "één", None, "a" * 300, "b"] * 2000
    texts, rows = from_series(pl.Series(cells)), np.random.default_rng(0).integers(len(cells), size=5000)
    joined = Texts.joined([texts.take(rows), texts.take(rows[:0]), texts.take(slice(1, 3))])
    assert joined.objects() == [*(cells[row] for row in rows), "één", None]
    assert len(joined.data) == len("".join(filter(None, joined.objects())).encode())
