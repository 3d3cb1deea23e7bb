"""Venn-Abers bounds against isotonic regression run for each row, and the reliability of probabilities."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.isotonic import IsotonicRegression
from tables import mixed_table, small_table, telling_table

from sepset import ConformalClassifier, InputError, SplitConformalClassifier, metrics, plots
from sepset.calibration.venn_abers import VennAbers

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]


def slow_bounds(scores, has_class, new):
    fits = (IsotonicRegression().fit([*scores, new], [*has_class, label]) for label in (0.0, 1.0))
    return [fit.predict([new])[0] for fit in fits]


@pytest.mark.parametrize("seed", range(40))
def test_bounds_equal_two_isotonic_fits(seed):
    random = np.random.default_rng(seed)
    scores = random.random(seed).round(random.integers(1, 3))
    has_class = random.random(seed) < [scores, 0.5, 1 - scores, 0, 1][seed % 5]
    new = np.array([-1, 2, *scores[:6], *random.random(6).round(2)])
    expected = [slow_bounds(scores, has_class, own) for own in new]
    np.testing.assert_allclose(np.transpose(VennAbers.of(scores, has_class).bounds(new)), expected, atol=1e-12)


def test_each_class_stands_against_the_rest_and_equal_probabilities_stay_tied():
    random = np.random.default_rng(0)
    P = random.multinomial(10, [0.5, 0.3, 0.2], 130) / 10  # as a small forest's
    y = (random.random((130, 1)) > P.cumsum(axis=1)[:, :2]).sum(axis=1)
    bounds = SplitConformalClassifier("precomputed").fit(P[:100], y[:100]).predict_proba_interval(P[100:])
    expected = [[slow_bounds(P[:100, k], y[:100] == k, new[k]) for k in range(3)] for new in P[100:]]
    np.testing.assert_allclose(bounds, expected, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"soft_model": "naive_bayes"}])
def test_swapping_shows_that_the_bound_for_the_true_label_is_calibrated(options):
    """Of the rows that get any one value from it, just that share have the class."""
    X, y = small_table(2, 90)
    ranked = ConformalClassifier(**options).fit(X[:-1], y[:-1]).fitted_model().frozen_view.positions
    values, has_class = [], []
    for row in [*ranked, 89]:
        order = np.arange(90)
        order[[row, 89]] = 89, row
        bounds = ConformalClassifier(**options).fit(X[order[:-1]], y[order[:-1]]).predict_proba_interval(X[[row]])
        has_class.append(y[row] == 1)
        values.append(bounds[0, 1, int(y[row] == 1)].round(9))
    assert len(set(values)) > 1
    for value in set(values):
        assert np.mean(np.array(has_class)[np.array(values) == value]) == pytest.approx(value)


def test_bounds_correct_a_model_that_is_too_sure_and_narrow_with_more_rows():
    random = np.random.default_rng(0)
    y = (random.random(20_000) < 0.7).astype(int)
    P = np.tile([0.001, 0.999], (20_000, 1))
    few, many = (
        SplitConformalClassifier("precomputed").fit(P[:n], y[:n]).predict_proba_interval(P[:1]) for n in (9, 20_000)
    )
    np.testing.assert_allclose(many[0], [[0.3, 0.3], [0.7, 0.7]], atol=0.01)
    np.testing.assert_allclose(np.diff(few), 0.1)


def test_bounds_widen_to_take_in_the_truth_when_a_column_is_lost():
    model, (X, y) = ConformalClassifier().fit(*telling_table(0, 3000)), telling_table(1, 3000)
    low, high = model.predict_proba_interval(X.assign(dose=1e6, key="new"))[:, 2].mean(axis=0)
    assert low - 0.03 < np.mean(y == 2) < high + 0.03


def test_any_frame_of_answers_can_have_probabilities():
    X, y = mixed_table(0, 300)
    model = ConformalClassifier().fit(X, y)
    plain, full = model.predict_frame(X), model.predict_frame(X, with_probabilities=True)
    assert full.columns.tolist() == [*plain.columns, "probability_keep", "probability_mend", "probability_scrap"]
    np.testing.assert_allclose(full.iloc[:, -3:], model.predict_proba(X))
    assert model.predict_proba_interval(X[:0]).shape == (0, 3, 2)


def test_the_reliability_plot_shows_a_model_that_is_too_sure():
    random = np.random.default_rng(0)
    truth = random.uniform(0.5, 0.8, 20_000)
    y, said = np.where(random.random(20_000) < truth, "b", "a"), truth + 0.2
    P = np.column_stack([1 - said, said])
    given, observed = plots.reliability(y, P, ax=Figure().add_subplot()).lines[-1].get_data()
    np.testing.assert_allclose(given - observed, np.full(10, 0.2), atol=0.03)
    other = metrics.reliability(y, P, of="a", bins=4)
    np.testing.assert_allclose(other.observed - other.given, np.full(4, 0.2), atol=0.03)
    assert ((other.low < other.observed) & (other.observed < other.high)).all()
    with pytest.raises(InputError, match="not among the classes"):
        metrics.reliability(y, P, of="c")
