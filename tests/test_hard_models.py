"""Equations 2 and 3, against the same written out in exact fractions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import hard_p_values
from tables import TREES, coverage, small_table

from sepset import ConformalClassifier, InputError, Structure
from sepset.datasets import make_led
from sepset.ranking.hard import enumeration, monte_carlo

pytestmark = pytest.mark.filterwarnings("ignore::sepset.GuaranteeWarning")

# The hard model, its whole junction tree, and the soft model.
PAIRS = [
    ("naive_bayes", [((0, -1), ()), ((1, -1), (-1,)), ((2, -1), (-1,)), ((3, -1), (-1,))], "naive_bayes"),
    ("chain", [((0, 1, -1), ()), ((1, 2, -1), (1, -1)), ((3, -1), (-1,))], "chain"),
    ("chain", [((0, 1, -1), ()), ((1, 2, -1), (1, -1)), ((3, -1), (-1,))], "naive_bayes"),
    ("partial", [((0, -1), ()), ((1, -1), (-1,)), ((1, 2), (1,)), ((3,), ())], "partial"),
]
OPTIONS = st.fixed_dictionaries(
    {
        "measure": st.sampled_from(["probability", "signed_predictability"]),
        "prior": st.sampled_from([0, 1]),
        "leave_one_out": st.booleans(),
        "per_class": st.booleans(),
        "per_group": st.sampled_from([None, None, 0]),
        "classes": st.sampled_from([None, [0, 1, 2, 3]]),
    }
)


def expected_and_model(seed, n_rows, pair, options):
    hard, tree, soft = pair
    X, y = small_table(seed, n_rows + 1, n_values=2)
    if seed % 3 == 0:
        X[-1, seed % 4] = 9
    expected = hard_p_values(X[:-1].tolist(), y[:-1].tolist(), X[-1].tolist(), tree, TREES[soft][1], **options)
    model = ConformalClassifier(hard_model=TREES[hard][0], soft_model=TREES[soft][0], **options)
    return expected, model.fit(X[:-1], y[:-1]), X[-1:]


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 14), st.sampled_from(PAIRS), OPTIONS)
def test_enumeration_equals_exact_fractions(seed, n_rows, pair, options):
    (strict, tied), model, x = expected_and_model(seed, n_rows, pair, options)
    np.testing.assert_allclose(model.predict_p(x)[0], tied, atol=1e-12)
    tie_break = 1 - np.random.default_rng(seed).random()
    randomised = model.set_params(randomize=True).predict_p(x, random_state=seed)[0]
    np.testing.assert_allclose(randomised, strict + tie_break * (tied - strict), atol=1e-12)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 14), st.sampled_from(PAIRS), OPTIONS)
def test_monte_carlo_converges_to_exact_fractions(seed, n_rows, pair, options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(enumeration, "MOST_CONFIGURATIONS", 0)
        patch.setattr(monte_carlo, "FEWEST_SAMPLES", 20_000)
        (strict, tied), model, x = expected_and_model(seed, n_rows, pair, options)
        np.testing.assert_allclose(model.predict_p(x)[0], tied, atol=0.016)  # 4.5 standard deviations
        tie_break = 1 - np.random.default_rng(seed).random()
        randomised = model.set_params(randomize=True).predict_p(x, random_state=seed)[0]
        np.testing.assert_allclose(randomised, strict + tie_break * (tied - strict), atol=0.016)


@pytest.mark.parametrize("n_columns", [5, 30])
def test_a_true_hard_model_errs_at_the_stated_rate_even_on_few_rows(n_columns):
    random, p_values = np.random.default_rng(0), []
    for seed in range(400):
        y = random.integers(2, size=9)
        X = random.random((9, n_columns)) < 0.4 + 0.2 * y[:, None]
        model = ConformalClassifier(hard_model="naive_bayes", classes=[0, 1], randomize=True, random_state=seed)
        p_values.append(model.fit(X[:8], y[:8]).predict_p(X[8:], random_state=seed)[0, y[8]])
    for error in (0.05, 0.2, 0.5):
        assert np.mean(np.array(p_values) <= error) == pytest.approx(error, abs=3 * np.sqrt(error * (1 - error) / 400))


def test_a_hard_model_resolves_levels_that_its_rows_alone_could_not():
    X, y = make_led(3060, noise=0.02, random_state=0)
    model = ConformalClassifier(0.99, hard_model="naive_bayes", classes=range(10)).fit(X[:60], y[:60])
    assert model.predict_p(X[60:]).min() < 1 / 61


def test_binned_columns_leave_the_design_rows_out_of_the_summary():
    random = np.random.default_rng(0)
    y = random.integers(2, size=6000)
    X = random.normal(size=(6000, 3)) + y[:, None]
    model = ConformalClassifier(0.9, hard_model="naive_bayes", numeric=[0, 1, 2]).fit(X[:2000], y[:2000])
    assert model.fitted_model().summary.class_sizes.sum() == 2000 - len(model.design_rows_) < 2000
    assert coverage(model, X[2000:], y[2000:]) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"hard_model": "naive_bayes", "soft_model": "exchangeable"},
            "soft cluster of 0, 1, 2, 3 and the label lies inside no",
        ),
        ({"hard_model": "naive_bayes", "soft_model": TREES["chain"][0]}, "lies inside no cluster"),
        ({"hard_model": "naive_bayes", "measure": "conflicts"}, '"conflicts" compares whole rows'),
        ({"hard_model": TREES["chain"][0], "numeric": [1]}, "would bin 1, in a separator"),
        ({"hard_model": "naive_bayes", "numeric": [1], "per_group": 1}, "would bin 1, in a separator"),
    ],
)
def test_invalid_pairings_are_refused(options, message):
    with pytest.raises(InputError, match=f'{message}.*hard_model="exchangeable"'):
        ConformalClassifier(**options).fit(*small_table(0, 50))


def test_gaps_in_training_are_refused():
    X, y = small_table(0, 50)
    X = pd.DataFrame(X, columns=list("abcd"), dtype=float)
    model = ConformalClassifier(hard_model="naive_bayes").fit(X, y)
    X.loc[3, "c"] = np.nan
    for learn in (model.partial_fit, model.predict_online, model.fit):
        with pytest.raises(InputError, match=r"gaps in 'c'.*hard_model=.exchangeable"):
            learn(X, y)
    assert model.fitted_model().summary.n_rows == 50


def test_one_cluster_is_exchangeability():
    X, y = small_table(0, 80)
    whole = Structure([[0, 1, 2, 3, "y"]], label="y")
    expected = ConformalClassifier(soft_model="exchangeable").fit(X, y).predict_p(X)
    np.testing.assert_array_equal(ConformalClassifier(hard_model=whole).fit(X, y).predict_p(X), expected)
