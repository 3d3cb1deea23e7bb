"""Every measure keeps what it promises of its movement, and one that promises nothing is ranked on the frozen view."""

import numpy as np
import pytest
from reference import conformity, tree_weights
from tables import TREES, coverage, mixed_table, small_table
from test_online import assert_equals_row_by_row
from test_validity import assert_super_uniform, swapped_p_values

from sepset import ConformalClassifier, InputError, monitor
from sepset.models.soft_model import SoftModel
from sepset.ranking.frozen import conformities
from sepset.ranking.measures import MEASURES
from sepset.ranking.measures.probability import Probability
from sepset.ranking.measures.signed_predictability import SignedPredictability
from sepset.ranking.rules import Rules

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("name", [name for name, measure in MEASURES.items() if measure.movement])
def test_a_measure_moves_as_it_promises(name, n_classes):
    measure, random = MEASURES[name], np.random.default_rng(0)
    rules, movement = Rules(SoftModel.of([], n_classes), measure, False, False, 0), measure.movement
    scores, change = random.normal(0, 2, (4000, n_classes)), random.normal(0, 0.5, (4000, 1))
    before = conformities(rules, scores)
    margins = np.abs(scores - np.array([np.delete(scores, k, 1).max(axis=1) for k in range(n_classes)]).T)
    is_promised = np.abs(change) < (margins if movement.jumps else np.full(scores.shape, np.inf))

    one_class = change * (np.arange(n_classes) == 0)
    moved = conformities(rules, scores + one_class) - before
    for shift in (one_class, change * random.random(scores.shape)):
        assert (np.abs(conformities(rules, scores + shift) - before) <= np.abs(change) + 1e-9)[is_promised].all()
    if movement.relative:
        np.testing.assert_allclose(conformities(rules, scores + change), before, atol=1e-9)

    odds = Rules(rules.soft_model, MEASURES["probability"], False, False, 0)
    odds_moved = conformities(odds, scores + one_class) - conformities(odds, scores)
    if movement.damped:
        assert ((np.minimum(odds_moved, 0) - 1e-9 <= moved) & (moved <= np.maximum(odds_moved, 0) + 1e-9)).all()
    if movement.damped_by_best:
        best = scores.argmax(axis=1)
        same_best = best == (scores + one_class).argmax(axis=1)
        assert (np.abs(moved) <= np.abs(odds_moved[np.arange(4000), best, None]) + 1e-9)[same_best].all()


@pytest.fixture
def unbounded(monkeypatch):
    """The default measure, as if it could not say how far it moves."""
    monkeypatch.setattr(Probability, "movement", None)


@pytest.mark.parametrize("name", TREES)
def test_the_frozen_view_scores_as_if_the_ranked_rows_had_never_been_counted(name):
    X, y = small_table(0, 101, n_values=5)
    X[[7, 90], 1] = 8, 9
    view = ConformalClassifier(soft_model=TREES[name][0]).fit(X, y).fitted_model().frozen_view
    assert len(view.positions) == view.ranked.weights.sum() == 51
    counted = [(tuple(X[i]), y[i]) for i in range(101) if i not in view.positions]
    weights = np.array([tree_weights(counted, tuple(x), [0, 1, 2], TREES[name][1], 1) for x in X], float)
    expected = sorted(zip(y[view.positions], np.log(weights[view.positions]).round(9).tolist(), strict=True))
    ranked = (np.repeat(array, view.ranked.weights, axis=0) for array in (view.ranked.labels, view.ranked_scores))
    assert sorted(zip(next(ranked), next(ranked).round(9).tolist(), strict=True)) == expected


def test_the_frozen_view_of_the_default_model_ranks_all_that_the_model_does_and_ignores_their_labels():
    X, y = mixed_table(0, 400)
    model = ConformalClassifier().fit(X, y).fitted_model()
    ranked = model.ranked_rows()
    np.testing.assert_array_equal(model.frozen_view.positions, ranked.positions)
    y[ranked.positions] = np.random.default_rng(0).permutation(y[ranked.positions])
    other = ConformalClassifier().fit(X, y).fitted_model()
    np.testing.assert_array_equal(other.frozen_view.scores(ranked), model.frozen_view.scores(ranked))
    assert not np.allclose(other.scores(X), model.scores(X))


@pytest.mark.parametrize("options", [{}, {"per_class": True}, {"per_group": 3}, {"classes": range(9)}])
def test_frozen_p_values_equal_brute_force(unbounded, options):
    X, y = small_table(1, 70)
    y[:6] = range(3, 9)  # rows alone in their class, some counted and some ranked
    model, tree = ConformalClassifier(**NB, **options).fit(X[:60], y[:60]), TREES["naive_bayes"][1]
    ranked, classes = model.fitted_model().frozen_view.positions, model.classes_.tolist()
    counted = [(X[i].tolist(), int(y[i])) for i in range(60) if i not in ranked]
    weights = [tree_weights(counted, x, classes, tree, 1) for x in X.tolist()]
    expected = np.empty((10, len(classes)))
    for new, k in np.ndindex(expected.shape):
        rows = [(i, y[i]) for i in ranked if y[i] == k or not options.get("per_class")]
        rows = [(i, label) for i, label in rows if X[i, 3] == X[60 + new, 3] or "per_group" not in options]
        sizes, is_open = np.bincount([*y[:60], k]), not options.keys() & {"per_class", "classes"}
        keys = [
            -1 if is_open and sizes[label] == 1 else conformity(weights[i], label, "probability")
            for i, label in [*rows, (60 + new, k)]
        ]
        expected[new, k] = np.mean([key <= keys[-1] for key in keys])
    np.testing.assert_allclose(model.predict_p(X[60:]), expected)
    np.testing.assert_array_equal(model.predict_set(X[60:], 0.8), expected > 0.2 + 1e-9)


@pytest.mark.parametrize("options", [NB, {**NB, "per_class": True}, {"soft_model": TREES["chain"][0], "prior": 0}, {}])
def test_swapping_with_the_frozen_views_ranked_rows(unbounded, options):
    X, y = small_table(3, 90, n_values=4)
    X[[4, 9, 20], [0, 1, 2]] = 7, 8, 9
    y[[2, 11, 30, 41]] = 5, 6, 7, 8
    ranked = ConformalClassifier(**options).fit(X[:-1], y[:-1]).fitted_model().frozen_view.positions
    assert_super_uniform(swapped_p_values(X, y, ranked, **options))


def test_an_unbounded_measure_works_online_with_gaps_and_with_draws(unbounded):
    X, y = small_table(0, 1300)
    assert_equals_row_by_row(ConformalClassifier(**NB).fit(X[:100], y[:100]), X[100:120], y[100:120])
    model = ConformalClassifier(0.8, **NB, draws=3).fit(
        X[:600], [{label: 0.999, (label + 1) % 3: 0.001} for label in y[:600]]
    )
    assert coverage(model, np.where([1, 0, 0, 0], np.nan, X[600:]), y[600:]) > 0.74  # two standard deviations
    with pytest.raises(InputError, match="ranks on frozen scores, with no hard model"):
        ConformalClassifier(hard_model="naive_bayes").fit(X, y)


def test_a_model_with_an_unbounded_measure_is_monitored_by_the_default_one(monkeypatch):
    monkeypatch.setattr(SignedPredictability, "movement", None)
    X, y = small_table(1, 200)
    default, other = (
        monitor(ConformalClassifier(**NB, measure=name).fit(X[:100], y[:100]), X[100:], y[100:])
        for name in ("probability", "signed_predictability")
    )
    np.testing.assert_array_equal(other.p_values, default.p_values)
