"""Bound-then-rescore gives what brute force gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import learned_p_values, tree_p_values
from scipy.special import logsumexp
from tables import TREES, mixed_table, small_table

from sepset import ConformalClassifier
from sepset.ranking.exact import sorted_rows
from sepset.ranking.exact.moves import bound_of, narrowed

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.GuaranteeWarning"), pytest.mark.usefixtures("quick_terms")]

OPTIONS = st.fixed_dictionaries(
    {
        "measure": st.sampled_from(["probability", "signed_predictability", "conflicts"]),
        "prior": st.sampled_from([0, 0.5, 1]),
        "leave_one_out": st.booleans(),
        "per_class": st.booleans(),
        "per_group": st.sampled_from([None, None, 3]),
        "classes": st.sampled_from([None, [0, 1, 2, 3, 4]]),
    }
)


@settings(max_examples=250, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 16), st.integers(1, 4), st.sampled_from(sorted(TREES)), OPTIONS)
def test_p_values_equal_exact_fractions(seed, n_rows, n_classes, name, options):
    soft_model, tree = TREES[name]
    tree = TREES["exchangeable"][1] if options["measure"] == "conflicts" else tree
    X, y = small_table(seed, n_rows + 3, n_classes)
    X[-1, seed % 4] = X[-1, seed % 3] = 9  # never seen
    X, y, X_new = X[:n_rows], y[:n_rows], X[n_rows:]
    strict, tied = tree_p_values(X.tolist(), y.tolist(), X_new.tolist(), tree, **options)

    model = ConformalClassifier(soft_model=soft_model, **options).fit(X, y)
    np.testing.assert_allclose(model.predict_p(X_new), tied, atol=1e-12)
    for level in (0.5, 0.75, 0.9):
        np.testing.assert_array_equal(model.predict_set(X_new, level), tied > round(1 - level, 9))

    model.set_params(randomize=True)
    tie_breaks = 1 - np.random.default_rng(seed).random((3, 1))
    randomised = model.predict_p(X_new, random_state=seed)
    np.testing.assert_allclose(randomised, strict + tie_breaks * (tied - strict), atol=1e-12)
    np.testing.assert_array_equal(model.predict_set(X_new, 0.7, random_state=seed), randomised > 0.3)


@pytest.mark.parametrize("measure", ["probability", "signed_predictability"])
@pytest.mark.parametrize(("prior", "leave_one_out"), [(1, True), (0, False), (0, True)])
def test_p_values_are_exact_where_the_band_is_narrow(measure, prior, leave_one_out):
    options = {"measure": measure, "prior": prior, "leave_one_out": leave_one_out}
    X, y = small_table(1, 93, n_values=5)
    X[-1, 0] = 9
    _, tied = tree_p_values(X[:90].tolist(), y[:90].tolist(), X[90:].tolist(), TREES["naive_bayes"][1], **options)
    model = ConformalClassifier(soft_model="naive_bayes", gaps="worst_case", **options).fit(X[:90], y[:90])
    np.testing.assert_allclose(model.predict_p(X[90:]), tied, atol=1e-12)


@pytest.mark.parametrize("leave_one_out", [True, False])
@pytest.mark.parametrize("n_rows", [60, 600, 6000])
def test_the_learned_model_equals_brute_force(n_rows, leave_one_out):
    (X, y), (X_new, _) = mixed_table(0, n_rows), mixed_table(1, 12)
    X_new.loc[0, "colour"] = "mauve"
    X_new = X_new.fillna({"size": 0.0, "note": "ok"})
    model = ConformalClassifier(leave_one_out=leave_one_out, gaps="worst_case").fit(X, y)
    np.testing.assert_allclose(model.predict_p(X_new), learned_p_values(model, X, y, X_new), atol=1e-12)


def recounted_p_value(X, y, clusters, n_classes):
    """Of the last row's label, with every row scored afresh."""
    own = np.eye(n_classes)[y]

    def cells_of(columns):
        return np.unique(X[:, list(columns)] @ 10_000 ** np.arange(len(columns)), return_inverse=True)[1]

    def log_count(columns, smoothing):
        cells = cells_of(columns)
        counts = np.zeros((cells.max() + 1, n_classes))
        np.add.at(counts, (cells, y), 1)
        return np.log(counts[cells] - own + smoothing)

    scores = log_count([], 1)
    for cluster, separator in clusters:
        n_values = cells_of([column for column in cluster if column not in separator]).max() + 1
        scores += log_count(cluster, 1) - log_count(separator, n_values)
    odds = (scores * own).sum(axis=1) - logsumexp(np.where(own, -np.inf, scores), axis=1)
    return (odds <= odds[-1] + 1e-9).mean()


def test_cells_too_large_to_list_are_covered_by_the_band():
    random = np.random.default_rng(0)
    X, y = random.integers(0, [2, 3, 40, 300], size=(8040, 4)), random.integers(4, size=8040)
    model = ConformalClassifier(soft_model=TREES["chain"][0], prior=1.0).fit(X[:8000], y[:8000])
    sizes = model.fitted_model()._predictor.ranker.sorted_rows.members.sizes
    assert sizes.max() > sorted_rows.MOST_LISTED > sizes[sizes > 0].min()
    p_values = model.predict_p(X[8000:])
    for new in range(0, 40, 4):
        expected = recounted_p_value(X[np.r_[:8000, 8000 + new]], np.r_[y[:8000], new % 3], TREES["chain"][1], 4)
        assert p_values[new, new % 3] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "n_values"),
    [(2500, 60, [8] * 9), (400, 3, [6] * 150), (2500, 3, [3, 5, 9, 20, 20, 400]), (300, 40, [2, 4, 9] * 2)],
    ids=["many classes", "many columns", "cells without a tag", "empty cells"],
)
def test_sifting_a_wide_band_loses_no_row_that_crosses(n_rows, n_classes, n_values):
    random = np.random.default_rng(0)
    y = np.arange(n_rows + 200) % n_classes
    at_random = random.integers(0, n_values, (len(y), len(n_values)))
    X = np.where(random.random(at_random.shape) < 0.1, y[:, None] % n_values, at_random)
    model = ConformalClassifier(soft_model="naive_bayes", classes=range(n_classes), gaps="worst_case", repeats="keep")
    p_values = model.fit(X[:n_rows], y[:n_rows]).predict_p(X[n_rows:])
    assert model.fitted_model()._predictor.ranker._idle[0].suspects.sieve.tags.any()
    clusters = [([column], []) for column in range(len(n_values))]
    for new, label in enumerate(random.integers(n_classes, size=12)):
        rows = np.r_[:n_rows, n_rows + new]
        expected = recounted_p_value(X[rows], np.r_[y[:n_rows], label], clusters, n_classes)
        assert p_values[new, label] == pytest.approx(expected, abs=1e-12)
    for level in (0.5, 0.95):
        np.testing.assert_array_equal(model.predict_set(X[n_rows:], level), p_values > round(1 - level, 9))


def test_a_narrowed_bound_grows_no_less_than_the_exponential():
    widest = bound_of.py_func(50.0, 0.0, 0.0)
    assert all(narrowed.py_func(widest, rise, 0.0).growth >= np.expm1(rise) for rise in np.linspace(0, 10, 401))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_class": True},
        {"measure": "signed_predictability"},
        {"per_group": "shelf"},
        {"measure": "conflicts", "numeric": ["size"]},
    ],
)
def test_sets_are_the_labels_whose_p_value_exceeds_the_error_rate(options):
    (X, y), (X_new, _) = mixed_table(0, 3000), mixed_table(1, 2000)
    model = ConformalClassifier(**options).fit(X, y)
    p_values = model.predict_p(X_new)
    for level in (0.6, 0.9, 0.95, 0.99):
        np.testing.assert_array_equal(model.predict_set(X_new, level), p_values > round(1 - level, 9))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from([100, 3000, 20_000]),
    st.sampled_from([2, 5, 40]),
    st.sampled_from(sorted(TREES)),
    OPTIONS,
)
def test_sets_agree_with_p_values_on_sparse_and_crowded_tables(seed, n_rows, n_classes, name, options):
    random = np.random.default_rng(seed)
    y = random.integers(n_classes, size=n_rows + 300)
    sizes = [*random.choice([2, 10, 300, 5000], 3), 2]
    X = np.where(random.random((len(y), 4)) < 0.3, y[:, None] % sizes, random.integers(0, sizes, (len(y), 4)))
    options |= {"classes": options["classes"] and range(n_classes), "randomize": seed % 2 == 0}
    model = ConformalClassifier(soft_model=TREES[name][0], **options).fit(X[:n_rows], y[:n_rows])
    p_values = model.predict_p(X[n_rows:], random_state=0)
    for level in (0.5, 0.9, 0.99):
        np.testing.assert_array_equal(
            model.predict_set(X[n_rows:], level, random_state=0), p_values > round(1 - level, 9)
        )
