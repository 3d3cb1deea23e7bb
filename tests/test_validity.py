"""The rules that keep the guarantee."""

import numpy as np
import pandas as pd
import pytest
from tables import TREES, coverage, mixed_table, small_table

from sepset import ConformalClassifier, GuaranteeWarning, InputError, SepsetWarning
from sepset.datasets import make_led
from sepset.fitted import plan

pytestmark = pytest.mark.usefixtures("quick_terms")


def swapped_p_values(X, y, ranked=None, **options):
    """The last row's p-value for its own label, with each ranked row of its stratum put in its place in turn."""
    X, n = pd.DataFrame(X), len(y) - 1
    if ranked is None:
        ranked = np.setdiff1d(np.arange(n), ConformalClassifier(**options).fit(X[:n], y[:n]).design_rows_)
    if options.get("per_class"):
        ranked = ranked[y[ranked] == y[n]]
    if (group := options.get("per_group")) is not None:
        ranked = ranked[X[group].to_numpy()[ranked] == X[group][n]]
    p_values = []
    for i in [*ranked, n]:
        order = np.arange(n + 1)
        order[[i, n]] = n, i
        model = ConformalClassifier(**options).fit(X.iloc[order[:n]], y[order[:n]])
        answer = model.fitted_model().answer(X.iloc[[i]])
        known = np.flatnonzero(model.classes_ == y[i])
        p_values.append(answer.p_values[0, known[0]] if len(known) else answer.new_label[0])
    return np.sort(p_values)


def assert_super_uniform(p_values):
    assert len(p_values) > 3
    assert (p_values >= np.arange(1, len(p_values) + 1) / len(p_values) - 1e-12).all()


SETTINGS = [
    {},
    {"measure": "signed_predictability"},
    {"leave_one_out": False},
    {"per_class": True},
]


@pytest.mark.parametrize(
    "options", [*SETTINGS, {"prior": 0}, {"per_group": 0}, {"numeric": [1]}, {"classes": range(9)}]
)
@pytest.mark.parametrize("name", TREES)
def test_swapping_with_ranked_rows_under_fixed_models(name, options):
    X, y = small_table(3, 45, n_values=4)
    X[[4, 9, 20], [0, 1, 2]] = 7, 8, 9  # values that occur once
    y[[2, 11]] = 5, 6  # and labels
    assert_super_uniform(swapped_p_values(X, y, soft_model=TREES[name][0], **options))


@pytest.mark.parametrize("options", [*SETTINGS, {"per_group": "shelf"}, {"numeric": ["size", "shelf"]}])
def test_swapping_with_ranked_rows_under_the_learned_model(options):
    X, y = mixed_table(2, 90)
    y[[5, 6, 7, 8]] = "odd", "rare", "rare", "lone"
    X.loc[[10, 30, 50], "colour"] = "teal", "pink", "grey"
    p_values = swapped_p_values(X, y, **options)
    assert_super_uniform(p_values)
    assert p_values[0] <= 5 / len(p_values)  # and not merely large


def test_randomised_errors_come_at_the_stated_rate_one_row_per_call():
    X, y = make_led(7000, noise=0.01, random_state=0)
    model = ConformalClassifier(0.9, soft_model="naive_bayes", randomize=True).fit(X[:4000], y[:4000])
    hits = [model.predict_set(X[i : i + 1])[0, y[i]] for i in range(4000, 7000)]
    assert np.mean(hits) == pytest.approx(0.9, abs=0.035)  # five standard deviations: the tie-breaks are unseeded


def test_tie_breaks_are_fresh_unless_seeded():
    X, y = make_led(300, random_state=0)
    model = ConformalClassifier(soft_model="naive_bayes", randomize=True).fit(X, y)
    assert (model.predict_p(X) != model.predict_p(X)).any()
    np.testing.assert_array_equal(model.predict_p(X, random_state=1), model.predict_p(X, random_state=1))


def test_a_row_gets_the_same_answer_in_any_batch_and_on_any_number_of_threads():
    (X, y), (X_new, _) = mixed_table(0, 3000), mixed_table(1, 1500)
    model = ConformalClassifier().fit(X, y)
    whole = model.predict_p(X_new)
    np.testing.assert_array_equal(whole[:40], np.vstack([model.predict_p(X_new[i : i + 1]) for i in range(40)]))
    threaded = ConformalClassifier(n_jobs=3).fit(X, y)
    np.testing.assert_array_equal(threaded.predict_p(X_new), whole)
    np.testing.assert_array_equal(threaded.predict_proba(X_new), model.predict_proba(X_new))


def test_the_order_of_columns_and_rows_cannot_break_ties():
    X, y = make_led(400, noise=0.05, random_state=0)
    rows, columns = np.random.default_rng(0).permutation(400), [3, 6, 0, 5, 1, 4, 2]
    for measure in ("probability", "signed_predictability"):
        model = ConformalClassifier(soft_model="naive_bayes", measure=measure, prior=0)
        expected = model.fit(X, y).predict_p(X)
        np.testing.assert_array_equal(model.fit(X[rows][:, columns], y[rows]).predict_p(X[:, columns]), expected)


def test_a_p_value_equal_to_the_error_rate_is_outside_the_set():
    X, y = [[0]] * 5 + [[1]] * 4, [0] * 5 + [1] * 4
    model = ConformalClassifier(0.9, soft_model="naive_bayes").fit(X, y)
    assert model.predict_p([[0]])[0, 1] == 0.1
    assert model.predict_set([[0]]).tolist() == [[True, False]]


def test_a_label_never_seen_is_a_null_in_the_set_when_many_are_rare():
    X, y = small_table(0, 60)
    y[:5] = np.arange(10, 15)
    model = ConformalClassifier(soft_model="naive_bayes").fit(X, y)
    with pytest.warns(GuaranteeWarning, match="never seen"):
        assert all(labels[-1] is None for labels in model.predict_frame(X)["set"])
    with pytest.warns(GuaranteeWarning, match="never seen"):
        model.predict_set(X)
    assert not any(None in labels for labels in model.predict_frame(X, 0.9)["set"])  # 6 / 61 is below 0.1
    closed = ConformalClassifier(soft_model="naive_bayes", classes=np.unique(y)).fit(X, y)
    assert not any(None in labels for labels in closed.predict_frame(X)["set"])


@pytest.mark.parametrize("soft_model", ["auto", "naive_bayes"])
def test_99_percent_needs_99_rows(soft_model):
    X, y = make_led(200, noise=0.01, random_state=0)
    with pytest.warns(GuaranteeWarning, match="at least 99 ranked rows"):
        assert ConformalClassifier(0.99, soft_model=soft_model).fit(X[:50], y[:50]).predict_set(X).all()
    assert ConformalClassifier(0.99, soft_model=soft_model).fit(X, y).predict_set(X).sum(axis=1).mean() < 5


def test_a_small_class_or_group_is_never_ruled_out():
    X, y = small_table(0, 400, n_classes=2)
    y[:3], X[-2:, 3] = 7, 8
    with pytest.warns(GuaranteeWarning, match="each class, and 7 have"):
        assert ConformalClassifier(soft_model="naive_bayes", per_class=True).fit(X, y).predict_set(X)[:, -1].all()
    with pytest.warns(GuaranteeWarning, match="groups have as few as 2"):
        sets = ConformalClassifier(soft_model="naive_bayes", per_group=3).fit(X, y).predict_set(X)
    assert sets[-2:].all()
    assert not sets[:-2].all()


def test_per_class_covers_a_rare_class():
    random = np.random.default_rng(0)
    y = (random.random(60_000) < 0.02).astype(int)
    X = random.normal(size=(len(y), 2)) + y[:, None]
    rare = 20_000 + np.flatnonzero(y[20_000:])
    assert coverage(ConformalClassifier(0.9).fit(X[:20_000], y[:20_000]), X[rare], y[rare]) < 0.5
    model = ConformalClassifier(0.9, per_class=True).fit(X[:20_000], y[:20_000])
    assert coverage(model, X[rare], y[rare]) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("per_class", [False, True])
def test_past_the_cap_ranked_rows_are_a_sample_however_they_arrive(monkeypatch, per_class):
    monkeypatch.setattr(plan, "MOST_RANKED", 2999)
    X, y = make_led(32_000, random_state=0)
    order = np.argsort(y[:30_000], kind="stable")
    options = {"soft_model": "naive_bayes", "classes": range(10), "per_class": per_class}
    model, pieces = ConformalClassifier(**options).fit(X[order], y[order]), ConformalClassifier(**options, n_jobs=2)
    for rows in np.array_split(order, 7):
        pieces.partial_fit(X[rows], y[rows])
    assert model.fitted_model().summary.ranked().size == (19_990 if per_class else 2999)
    np.testing.assert_array_equal(pieces.predict_p(X[30_000:]), model.predict_p(X[30_000:]))
    assert coverage(model, X[30_000:], y[30_000:]) == pytest.approx(0.95, abs=0.02)


def test_confidence_levels_that_are_probably_slips():
    X, y = make_led(100, random_state=0)
    with pytest.raises(InputError, match=r"0\.95\?"):
        ConformalClassifier(95).fit(X, y)
    with pytest.warns(SepsetWarning, match="ask for 0.95"):
        ConformalClassifier().fit(X, y).predict_set(X, 0.05)
