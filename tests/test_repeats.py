"""Copies of rows count once, and honest duplicates stay."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from tables import coverage, mixed_table, noisy_table, small_table

from sepset import ConformalClassifier, SplitConformalClassifier, TableWarning, load
from sepset.datasets import make_led
from sepset.fitted.repeats import chance, sifting

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}
(X, y), (NEW, TRUTH) = noisy_table(0, 800), noisy_table(1, 2000)
RANDOM = np.random.default_rng(0)
COPIED = {
    "twice": np.r_[:800, :800],
    "five times running": np.arange(800).repeat(5),
    "a few": np.r_[:800, 3, 90, 90, 411],
    "a class oversampled": np.r_[:800, RANDOM.choice(np.flatnonzero(y), 2000)],
}


def n_rows(model):
    return model.fitted_model().n_rows


@pytest.mark.parametrize("rows", COPIED.values(), ids=COPIED)
def test_a_table_with_copies_gives_the_model_of_the_table_without(rows):
    with pytest.warns(TableWarning, match=f"{len(rows) - 800:,} of these {len(rows):,} rows repeat"):
        model = ConformalClassifier().fit(X.iloc[rows], y[rows])
    clean = ConformalClassifier().fit(X, y)
    np.testing.assert_array_equal(model.predict_p(NEW), clean.predict_p(NEW))
    np.testing.assert_array_equal(rows[model.design_rows_], clean.design_rows_)


@pytest.mark.parametrize(
    "make",
    [
        ConformalClassifier,
        lambda **options: SplitConformalClassifier(ExtraTreesClassifier(20, random_state=0), **options),
    ],
)
def test_coverage_holds_and_would_not_if_copies_were_kept(make):
    rows = COPIED["five times running"]

    def worst(repeats):
        model = make(confidence_level=0.9, repeats=repeats)
        of_fit = coverage(model.fit(X.iloc[rows], y[rows]), NEW, TRUTH)
        return min(of_fit, coverage(model.fit(X, y).partial_fit(X, y), NEW, TRUTH))

    assert worst("once") > 0.86 > 0.8 > worst("keep")


def test_copies_are_found_though_they_were_given_new_ids():
    rows = COPIED["twice"]
    table = X.iloc[rows].assign(number=range(1600), code=[f"c-{i}" for i in range(1600)])
    assert n_rows(ConformalClassifier(**NB).fit(table, y[rows])) == 800


def test_copies_are_found_where_any_one_could_be_chance():
    grid = RANDOM.permutation(np.indices([4] * 6).reshape(6, -1).T)[:2000]
    labels, twice = grid.sum(axis=1) % 3, np.r_[:2000, :2000]
    assert n_rows(ConformalClassifier(**NB).fit(grid[twice], labels[twice])) == 2000
    assert n_rows(ConformalClassifier(**NB).fit(grid, labels).partial_fit(grid[:300], labels[:300])) == 2000


def dependent_columns(seed, size):
    """Thirty noisy answers from each of twelve kinds of people."""
    random = np.random.default_rng(seed)
    kinds = random.integers(12, size=size)
    return (np.random.default_rng(0).random((12, 30)) < 0.5)[kinds] ^ (random.random((size, 30)) < 0.04), kinds % 2


def with_a_standard_case(seed, size):
    rows, labels = noisy_table(seed, size)
    rows[::4], labels[::4] = 0.0, 0
    return rows, labels


HONEST = {
    "led": lambda seed, size: make_led(size, random_state=seed),
    "quiet led": lambda seed, size: make_led(size, noise=0.01, random_state=seed),
    "few values": small_table,
    "many values": lambda seed, size: small_table(seed, size, n_values=12),
    "mixed": mixed_table,
    "dependent": dependent_columns,
    "standard case": with_a_standard_case,
}


@pytest.mark.parametrize("table", HONEST.values(), ids=HONEST)
def test_honest_duplicates_stay_in_fits_and_updates(table):
    for seed, size in enumerate([30, 60, 100, 300, 1000, 5000] * 2):
        rows, labels = table(seed, 2 * size)
        with warnings.catch_warnings():
            warnings.simplefilter("error", TableWarning)
            model = ConformalClassifier(**NB, classes=np.unique(labels)).fit(rows[:size], labels[:size])
            for part in (slice(size, size + 1), slice(size + 1, size + 9), slice(size + 9, None)):
                model.partial_fit(rows[part], labels[part])
        assert n_rows(model) == 2 * size


def test_an_update_keeps_the_rows_that_are_new(tmp_path):
    ConformalClassifier().fit(X[:500], y[:500]).save(tmp_path / "model")
    overlapping, clean = load(tmp_path / "model"), load(tmp_path / "model").partial_fit(X[500:], y[500:])
    with pytest.warns(TableWarning, match="200 of these 500 rows repeat.*already had"):
        overlapping.partial_fit(X[300:], y[300:])
    for again in (X[600:], y[600:]), (X[7:8], y[7:8]):
        np.testing.assert_array_equal(overlapping.partial_fit(*again).predict_p(NEW), clean.predict_p(NEW))
    assert n_rows(overlapping.set_params(repeats="keep").partial_fit(X, y)) == 1600


def test_online_a_copy_is_answered_and_not_learned():
    model, clean = (ConformalClassifier().fit(X[:500], y[:500]) for _ in range(2))
    rows, before = np.r_[0:40, np.arange(500, 600).repeat(2)], model.predict_p(X[:40])
    expected = np.vstack([before, clean.predict_online(X[500:600], y[500:600]).repeat(2, axis=0)])
    np.testing.assert_array_equal(model.predict_online(X.iloc[rows], y[rows]), expected)
    assert n_rows(model) == 600


def test_rows_with_votes_are_copies_where_their_likeliest_labels_agree():
    votes = pd.DataFrame({"no": 3 - 2 * y, "yes": 1 + 2 * y})
    model = ConformalClassifier(**NB).fit(X, votes)
    assert n_rows(model.partial_fit(X, votes)) == 800
    assert n_rows(model.partial_fit(X, votes + 1)) == 800
    assert n_rows(model.partial_fit(X, 4 - votes)) == 1600


@pytest.mark.parametrize("most_compared", [10**6, 100])
def test_chunks_and_dask_drop_the_same_rows(monkeypatch, most_compared):
    monkeypatch.setattr(sifting, "MOST_COMPARED", most_compared)
    table, expected = X.assign(label=y).iloc[COPIED["twice"]], ConformalClassifier().fit(X, y).predict_p(NEW)
    for lazy in (pl.from_pandas(table).lazy(), dd.from_pandas(table.reset_index(drop=True), npartitions=5)):
        model = ConformalClassifier().fit(lazy, "label")
        np.testing.assert_array_equal(model.predict_p(NEW), expected)
        np.testing.assert_array_equal(model.partial_fit(lazy, "label").predict_p(NEW), expected)


def test_a_model_that_remembers_only_a_sample_says_so(monkeypatch):
    monkeypatch.setattr(sifting, "MOST_COMPARED", 100)
    monkeypatch.setattr("sepset.encoding.deciding.MOST_SAMPLED", 200)
    model = ConformalClassifier(**NB).fit(X, y)
    with pytest.warns(TableWarning, match="remembers only 200 of its 800 rows"):
        model.partial_fit(X, y)


def test_the_chances_equal_a_count_over_all_pairs():
    codes = np.unique(RANDOM.integers(4, size=(4, 90)).astype(np.uint64), axis=1)
    agree = codes[:, :, None] == codes[:, None]
    n_pairs = codes.shape[1] * (codes.shape[1] - 1) / 2
    assert chance.pair_chance(codes) == pytest.approx(np.prod((np.triu(agree, 1).sum(axis=(1, 2)) + 1) / (n_pairs + 1)))
    np.testing.assert_array_equal(chance.near_twins(codes), (agree.sum(axis=0) == 3).any(axis=1))
    np.testing.assert_allclose(chance.commonness(codes, codes), ((agree.sum(axis=2) - 1) / codes.shape[1]).prod(axis=0))


def test_on_the_command_line(sepset, monkeypatch):
    monkeypatch.setattr("sepset.files.formats.BATCH_CELLS", 1)
    X.assign(label=y, note="none").iloc[COPIED["twice"]].to_csv("train.csv", index=False)
    assert "A model of 1,600 rows" in sepset("fit", "train.csv", "--label", "label", "--repeats", "keep", "-o", "m").err
    assert "pass --repeats keep" in sepset("fit", "train.csv", "--label", "label", "-o", "m").err
    note, done = sepset("update", "m", "train.csv").err.splitlines()
    assert "1,600 of these 1,600 rows repeat" in note
    assert "Added 0 rows to m, which now has 800" in done
    assert "Added 1,600 rows" in sepset("update", "m", "train.csv", "--repeats", "keep").err
