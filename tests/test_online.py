"""`predict_online` is `predict_p` and then `partial_fit`, row by row."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from tables import TREES, mixed_table, small_table

from sepset import ConformalClassifier, InputError, SplitConformalClassifier
from sepset.datasets import make_led
from sepset.fitted import plan
from sepset.ranking import strata
from sepset.ranking.exact import online
from sepset.ranking.hard import enumeration

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]


def assert_equals_row_by_row(model, X, y, every=1):
    slow, expected = copy.deepcopy(model), []
    for i in range(0, len(y), every):
        expected.append(slow.predict_p(X[i : i + 1])[0])
        slow.partial_fit(X[i : i + every], y[i : i + every])
    np.testing.assert_allclose(model.predict_online(X, y)[::every], expected, atol=1e-12)
    np.testing.assert_array_equal(model.predict_p(X[:9]), slow.predict_p(X[:9]))


OPTIONS = st.fixed_dictionaries(
    {
        "soft_model": st.sampled_from([model for model, _ in TREES.values()]),
        "measure": st.sampled_from(["probability", "signed_predictability", "conflicts"]),
        "prior": st.sampled_from([0, 1]),
        "leave_one_out": st.booleans(),
        "per_class": st.booleans(),
        "per_group": st.sampled_from([None, None, 3]),
        "classes": st.sampled_from([None, [0, 1, 2, 3]]),
    }
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from([3, 20, 600]),
    st.sampled_from([2, 4, 30]),
    st.sampled_from([2500, 10**9]),
    OPTIONS,
)
def test_fixed_models(seed, n_first, n_values, sort_cost, options):
    X, y = small_table(seed, n_first + 50, n_values=n_values)
    y[:3] = 0, 1, 2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(online, "SORT_COST", sort_cost)  # however stale the order gets
        assert_equals_row_by_row(ConformalClassifier(**options).fit(X[:n_first], y[:n_first]), X[n_first:], y[n_first:])


@pytest.mark.parametrize(
    "options", [{}, {"measure": "signed_predictability"}, {"per_group": "shelf", "per_class": True}]
)
def test_the_learned_model_over_a_long_stream(options):
    X, y = mixed_table(0, 4000)
    X.loc[[1500, 1510], "shape"] = None  # the first gap in a column is completed, and the next is a category
    assert_equals_row_by_row(ConformalClassifier(**options).fit(X[:1000], y[:1000]), X[1000:], y[1000:], every=10)


@pytest.mark.parametrize("options", [{}, {"per_class": True}, {"per_group": 3}])
def test_past_the_cap(monkeypatch, options):
    monkeypatch.setattr(plan, "MOST_RANKED", 60)
    monkeypatch.setattr(strata, "FEWEST_PER_STRATUM", 5)
    X, y = small_table(1, 300)
    X[150::2, 3] = 7
    model = ConformalClassifier(soft_model="naive_bayes", **options).fit(X[:40], y[:40])
    assert_equals_row_by_row(model, X[40:], y[40:])
    assert model.fitted_model().summary.ranked().size == 60


@pytest.mark.parametrize("most", [20_000, 120, 0])
@pytest.mark.parametrize(
    "options", [{}, {"prior": 0, "leave_one_out": False, "measure": "signed_predictability"}, {"per_group": 0}]
)
def test_hard_models(monkeypatch, most, options):
    monkeypatch.setattr(enumeration, "MOST_CONFIGURATIONS", most)
    X, y = small_table(0, 45)
    y[:3], X[30, 2] = (0, 1, 2), 9
    model = ConformalClassifier(hard_model=TREES["chain"][0], **options).fit(X[:3], y[:3])
    assert_equals_row_by_row(model, X[3:], y[3:])


def test_uncertain_and_privileged_rows():
    X, y = small_table(0, 60)
    X, y = X.astype(object), y.astype(object)
    X[40, 1], X[45, 2], y[50] = None, {0: 0.5, 1: 0.5}, {0: 0.3, 2: 0.7}
    model = ConformalClassifier(soft_model="naive_bayes", privileged=[1], draws=5).fit(X[:30], y[:30])
    assert_equals_row_by_row(model, X[30:], y[30:])


def test_a_model_of_ones_own():
    X, y = make_led(400, random_state=0)
    frozen = FrozenEstimator(LogisticRegression().fit(X[:200], y[:200]))
    assert_equals_row_by_row(SplitConformalClassifier(frozen).fit(X[200:300], y[200:300]), X[300:], y[300:])


@pytest.mark.parametrize("hard_model", ["exchangeable", "naive_bayes"])
def test_a_stream_from_nothing_is_exact_and_resumable(hard_model):
    X, y = make_led(3000, noise=0.05, random_state=0)
    options = {"soft_model": "naive_bayes", "hard_model": hard_model, "classes": range(10), "randomize": True}
    whole, model = ConformalClassifier(**options).predict_online(X, y), ConformalClassifier(**options)
    parts = [model.predict_online(X[rows], y[rows]) for rows in np.split(np.arange(3000), [1, 2, 700, 700, 2000])]
    np.testing.assert_allclose(np.vstack(parts), whole, atol=1e-12)
    for error in (0.05, 0.5):
        assert (whole[np.arange(3000), y] <= error).mean() == pytest.approx(
            error, abs=3 * np.sqrt(error * (1 - error) / 3000)
        )


def test_a_stream_from_nothing_needs_classes():
    X, y = make_led(30, random_state=0)
    with pytest.raises(InputError, match="pass `classes`"):
        ConformalClassifier().predict_online(X, y)
    model = ConformalClassifier(soft_model="naive_bayes", classes=[0, 1])
    with pytest.raises(InputError, match="outside the model's classes"):
        model.predict_online(X, y)
    assert not hasattr(model, "classes_")
