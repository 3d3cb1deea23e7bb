"""A level for each class, sets that are never empty, and adaptive sets."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from tables import coverage, mixed_table, small_table, telling_table
from test_validity import assert_super_uniform, swapped_p_values

import sepset
from sepset import ConformalClassifier, GuaranteeWarning, InputError, SplitConformalClassifier, metrics
from sepset.ranking.measures.adaptive import Adaptive

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}
LEVELS = {"scrap": 0.99, "keep": 0.7, "mend": 0.85}


def test_each_class_is_covered_at_its_own_level(tmp_path):
    (X, y), (X_new, y_new) = mixed_table(0, 8000), mixed_table(1, 8000)
    model = ConformalClassifier(LEVELS).fit(X, y)
    sets = model.predict_set(X_new)
    assert metrics.coverage_by_class(y_new, sets) == pytest.approx(LEVELS, abs=0.04)
    assert metrics.coverage_by_class(y_new, sets)["scrap"] > 0.975
    assert metrics.size(model.predict_p(X_new), LEVELS) == sets.sum(axis=1).mean()
    model.save(tmp_path / "m")
    assert sepset.load(tmp_path / "m").predict_frame(X_new)["set"].tolist() == [[*model.classes_[own]] for own in sets]


@pytest.mark.parametrize("options", [NB, {**NB, "per_group": 3}, {"hard_model": "naive_bayes"}])
def test_levels_given_late_rank_within_each_class_all_the_same(options):
    X, y = small_table(0, 340)
    levels, per_class = {0: 0.6, 1: 0.9, 2: 0.8}, ConformalClassifier(**options, per_class=True).fit(X[:300], y[:300])
    expected = np.column_stack([per_class.predict_set(X[300:], levels[k])[:, k] for k in range(3)])
    model = ConformalClassifier(**options).fit(X[:300], y[:300])
    before = model.predict_p(X[300:])
    np.testing.assert_array_equal(model.predict_set(X[300:], levels), expected)
    np.testing.assert_array_equal(model.predict_p(X[300:]), before)


def test_levels_must_name_every_class_and_no_other_and_a_short_class_is_named():
    X, y = mixed_table(0, 200)
    X = X[["colour", "shape"]]
    with pytest.raises(InputError, match="has none for 'mend'"):
        ConformalClassifier({"scrap": 0.9, "keep": 0.9}).fit(X, y)
    model = ConformalClassifier(**NB).fit(X, y)
    with pytest.raises(InputError, match="names 'sell'"):
        model.predict_set(X, LEVELS | {"sell": 0.9})
    with pytest.raises(InputError, match=r"Did you mean 0\.99"):
        model.predict_set(X, LEVELS | {"scrap": 99})
    with pytest.warns(GuaranteeWarning, match="99% needs at least 99 ranked rows in each class, and 'scrap' have"):
        assert model.predict_set(X, LEVELS)[:, 2].all()


def test_evaluate_holds_each_class_to_its_own_level():
    result = sepset.evaluate(ConformalClassifier(LEVELS), *mixed_table(0, 2000))
    assert result.by_class["keep"].rate < 0.8 < 0.97 < result.by_class["scrap"].rate
    assert not any(part.is_short for part in [result.coverage, *result.by_class.values()])
    assert "that the classes' levels average" in result.verdict[0]


@pytest.mark.parametrize("options", [{}, {"per_class": True}, {"draws": 3}])
def test_without_empty_sets_every_set_holds_the_prediction_and_nothing_else_changes(options):
    (X, y), (X_new, y_new) = telling_table(0, 600), telling_table(1, 400)
    X_new.loc[::7, "dose"] = np.nan
    labels = [{label: 0.999, (label + 1) % 3: 0.001} for label in y] if "draws" in options else y
    model = ConformalClassifier(0.8, **options).fit(X, labels)
    plain, is_best = model.predict_set(X_new), model.predict(X_new)[:, None] == model.classes_
    assert not plain.any(axis=1).all()
    np.testing.assert_array_equal(model.predict_set(X_new, allow_empty=False), plain | is_best)
    frame = model.set_params(allow_empty=False).predict_frame(X_new)
    assert frame["set"].tolist() == [np.flatnonzero(own).tolist() for own in plain | is_best]
    assert 0 not in sepset.evaluate(model, X_new, y_new).sizes
    assert metrics.scorer("coverage")(model, X_new, y_new) == coverage(model, X_new, y_new)
    assert sepset.explain(model, X_new, int(plain.any(axis=1).argmin())).labels[0].in_set


@pytest.mark.parametrize("n_classes", [1, 2, 6])
def test_the_adaptive_measure_is_the_probability_of_the_likelier_labels(n_classes):
    scores = np.random.default_rng(0).normal(0, 2, (500, n_classes)).round()
    scores[::5, 0], scores[7] = -1e30, -1e30
    shares = softmax(scores, axis=1)
    likelier = (shares[:, None, :] * (shares[:, None, :] > shares[:, :, None])).sum(axis=2)
    np.testing.assert_allclose(np.exp(-np.logaddexp(0, Adaptive.conformities(scores))), likelier, atol=1e-12)


@pytest.mark.parametrize("options", [NB, {**NB, "per_class": True}, {}])
def test_swapping_under_the_adaptive_measure(options):
    X, y = small_table(3, 90, n_values=4)
    options = {**options, "measure": "adaptive"}
    ranked = ConformalClassifier(**options).fit(X[:-1], y[:-1]).fitted_model().frozen_view.positions
    assert_super_uniform(swapped_p_values(X, y, ranked, **options))


def test_adaptive_sets_cover_hard_rows_better_and_are_never_empty():
    random = np.random.default_rng(0)
    is_hard = random.random(20_000) < 0.3
    P = softmax(random.normal(size=(20_000, 12)) * np.where(is_hard, 1, 6)[:, None], axis=1)
    y = (random.random((20_000, 1)) > P.cumsum(axis=1)[:, :-1]).sum(axis=1)
    plain, adaptive = (
        SplitConformalClassifier("precomputed", 0.8, measure=measure).fit(P[::2], y[::2])
        for measure in ("probability", "adaptive")
    )
    hard = P[1::2][is_hard[1::2]], y[1::2][is_hard[1::2]]
    assert coverage(adaptive, P[1::2], y[1::2]) == pytest.approx(0.8, abs=0.015)
    assert coverage(plain, *hard) + 0.04 < coverage(adaptive, *hard)
    assert adaptive.predict_set(P).any(axis=1).all()


@pytest.mark.parametrize("options", [{}, {"per_class": True}, {"per_group": 3}, {"subject": 3}, {"classes": range(5)}])
@pytest.mark.parametrize("measure", ["probability", "adaptive"])
def test_a_threshold_on_frozen_scores_gives_the_sets_that_p_values_do(options, measure):
    random = np.random.default_rng(0)
    P = random.multinomial(8, [0.5, 0.3, 0.2], 500) / 8
    y = (random.random((500, 1)) > P.cumsum(axis=1)[:, :2]).sum(axis=1)
    X = pd.DataFrame(P).add_prefix("p").join(pd.Series(random.zipf(1.2, 500) % 60, name=3))
    for n_rows in (3, 19, 99, 399):
        model = SplitConformalClassifier("precomputed", measure=measure, **options).fit(X[:n_rows], y[:n_rows])
        p_values = model.predict_p(X)
        for level in (0.5, 0.75, 0.8, 0.9, 0.95, 0.99):
            np.testing.assert_array_equal(model.predict_set(X, level), p_values > 1 - level + 1e-12)
