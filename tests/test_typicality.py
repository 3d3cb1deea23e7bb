"""Whether rows are like the training rows: one at a time, and as a batch."""

import warnings

import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from tables import mixed_table, noisy_table, small_table, telling_table, visits
from test_validity import assert_super_uniform

from sepset import ConformalClassifier, InputError, ShiftWarning, SplitConformalClassifier, load
from sepset.fitted import typicality

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}


@pytest.mark.parametrize("options", [{}, NB, {"per_class": True}])
def test_swapping_with_ranked_rows(options):
    X, y = mixed_table(0, 61)
    X.loc[[5, 60], "size"], X.loc[[9, 30], "colour"] = 1e4, ["teal", None]
    fitted = ConformalClassifier(**options).fit(X[:60], y[:60]).fitted_model()
    ranked = fitted.ranked_rows()
    if fitted.blueprint.reference is None:
        _, ranked = typicality.halved(fitted.blueprint, ranked)
    p_values = []
    for row in [*ranked.positions, 60]:
        order = np.arange(61)
        order[[row, 60]] = 60, row
        model = ConformalClassifier(**options).fit(X.iloc[order[:60]], y[order[:60]])
        p_values += list(model.predict_typicality(X.iloc[[row]]))
    assert_super_uniform(np.sort(p_values))
    assert min(p_values) <= 3 / len(p_values)


@pytest.mark.parametrize(
    "model",
    [
        ConformalClassifier(),
        ConformalClassifier(**NB, numeric=list("abcdef")),
        SplitConformalClassifier(LogisticRegression()),
    ],
)
def test_junk_is_flagged_and_real_rows_at_the_rate(model):
    (X, y), (new, _) = noisy_table(0, 3000), noisy_table(1, 2000)
    model.fit(X, y)
    assert (model.predict_typicality(new) <= 0.05).mean() == pytest.approx(0.05, abs=0.03)
    for junk in (new * 0 - 999, new * 1000, new.assign(c=999), new.assign(c=np.nan)):
        assert (model.predict_typicality(junk) <= 0.05).mean() > 0.95


def test_usual_values_in_an_unusual_combination_are_flagged():
    random = np.random.default_rng(0)
    y = random.integers(4, size=1500)
    X = random.integers(5, size=(4, 12))[y] + 0.3 * random.normal(size=(1500, 12))
    shuffled = random.permuted(X[1000:], axis=0)
    assert (ConformalClassifier().fit(X[:1000], y[:1000]).predict_typicality(shuffled) <= 0.05).mean() > 0.9


def test_the_distances_equal_the_obvious_ones():
    X, y = mixed_table(0, 300)
    fitted = ConformalClassifier().fit(X, y).fitted_model()
    strangeness, codes = (
        typicality.Strangeness(fitted.blueprint, fitted.blueprint.reference, fitted.blueprint.is_subject),
        fitted.ranked_rows().codes,
    )
    strangeness._penalties[:] = 0
    apart = np.abs(strangeness._levels(codes).astype(int)[:, :, None] - strangeness._reference[:, None])
    distances = (np.minimum(apart, strangeness._caps[:, None, None]) * strangeness._steps[:, None, None]).sum(axis=0)
    np.testing.assert_array_equal(strangeness(codes), np.sort(distances)[:, :3].sum(axis=1))


def test_new_subjects_are_typical():
    (X, y), (new, _) = visits(0, 600), visits(1, 600)
    p_values = ConformalClassifier(subject="patient").fit(X, y).predict_typicality(new)
    assert (p_values <= 0.1).mean() == pytest.approx(0.1, abs=0.05)


def test_it_depends_on_no_batch_and_works_on_dask_files_and_uncertain_rows(sepset):
    (X, y), (new, _) = mixed_table(0, 500), mixed_table(1, 40)
    model = ConformalClassifier().fit(X, y)
    whole = model.predict_typicality(new)
    model.save("model")
    new.to_csv("new.csv", index=False)
    np.testing.assert_array_equal([load("model").predict_typicality(new[i : i + 1])[0] for i in range(5)], whole[:5])
    np.testing.assert_array_equal(model.predict_typicality(dd.from_pandas(new, npartitions=3)).compute(), whole)
    found = [float(row["typicality"]) for row in sepset("predict", "model", "new.csv", "--typicality").rows]
    np.testing.assert_allclose(found, whole, atol=1e-5)
    doubtful = new.assign(colour=[{colour: 1 - 1e-9, "teal": 1e-9} for colour in new["colour"]])
    np.testing.assert_array_equal(model.predict_typicality(doubtful), whole)
    assert model.predict_typicality(new[:0]).shape == (0,)


def test_rows_without_columns_have_none():
    X, y = small_table(0, 100)
    with pytest.raises(InputError, match="could read none"):
        SplitConformalClassifier(LogisticRegression()).fit(sparse.csr_array(X), y).predict_typicality(X)


@pytest.fixture(scope="module")
def model(quick_terms):
    X, y = telling_table(0, 3000)
    return ConformalClassifier().fit(X.assign(hint=X["hint"].mask(X.index % 4 == 0)), y)


def batch(size=300):
    new, _ = telling_table(1, size)
    return new.assign(hint=new["hint"].mask(new.index % 4 == 0))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dose": np.nan}, "'dose' has gaps in 100% of these rows, against 0% .* gone missing .* allow for that"),
        ({"hint": None}, "'hint' has gaps in 100% of these rows, against 25% .* less often than asked"),
        ({"key": "K-1"}, "'key' has values that the model has never seen .* spelled differently"),
        ({"echo": lambda X: 1000 * X["echo"]}, "'echo' has numbers far outside the training range .* unit"),
        ({"dose": lambda X: 0.5 + X["dose"] / 20}, "sets are empty.*'dose' has moved most"),
        ({"dose": lambda X: X["dose"].to_numpy()[::-1]}, "sets are empty.*No one column stands out"),
    ],
)
def test_a_batch_that_differs_gets_a_warning_that_names_the_column(model, change, message):
    for call in (model.predict_set, model.predict_p, model.predict_frame):
        with pytest.warns(ShiftWarning, match=message):
            call(batch().assign(**change))


def test_rows_to_learn_from_are_checked_too():
    X, y = telling_table(0, 600)
    for learn in ("partial_fit", "predict_online"):
        with pytest.warns(ShiftWarning, match="'dose' has gaps in 100%"):
            getattr(ConformalClassifier().fit(X[:560], y[:560]), learn)(X[560:].assign(dose=None), y[560:])


def test_batches_like_the_training_rows_get_none():
    with warnings.catch_warnings():
        warnings.simplefilter("error", ShiftWarning)
        for seed, n_rows in enumerate([25, 40, 100, 300, 1000] * 3):
            X, y = mixed_table(seed, n_rows + 5000)
            model = ConformalClassifier(**(NB if seed % 2 else {})).fit(X[:n_rows], y[:n_rows])
            for size in (5, 20, 200, 5000):
                assert len(model.predict_set(X[n_rows : n_rows + size], 0.9)) == size


def test_a_file_in_several_batches_gets_one_note(sepset, model, monkeypatch):
    monkeypatch.setattr("sepset.files.formats.BATCH_CELLS", 1)
    model.save("model")
    batch(3000).assign(dose=None).to_csv("new.csv", index=False)
    assert sepset("predict", "model", "new.csv").err.count("has gaps in 100% of these rows") == 1
