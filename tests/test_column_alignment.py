"""A user's own model gets its columns, and its probabilities get their labels, in the right order."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from lightgbm.basic import LightGBMError
from scipy.special import softmax
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

from sepset import InputError, SepsetWarning, SplitConformalClassifier

X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=["net income", "debt", "tenure"])
y = (X["net income"] > 0).to_numpy(int)
REORDERED = X[["tenure", "net income", "debt"]]


def make_booster():
    return LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1)


@pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("make_estimator", [make_booster, LogisticRegression])
def test_columns_are_matched_by_name(make_estimator, convert):
    model = SplitConformalClassifier(make_estimator()).fit(X[:400], y[:400])
    expected_rows = X[400:].assign(debt=X["debt"].where(X.index % 7 > 0, 1e6))
    rows = expected_rows[REORDERED.columns].assign(extra=1.0).reset_index(drop=True)
    np.testing.assert_allclose(model.predict_p(convert(rows)), model.predict_p(expected_rows))
    np.testing.assert_allclose(model.predict_proba(convert(rows)), model.predict_proba(expected_rows))


def test_frozen_estimator_gets_the_order_that_it_was_fitted_on():
    booster = make_booster().fit(X[:300], y[:300])
    model = SplitConformalClassifier(FrozenEstimator(booster)).fit(REORDERED[300:], y[300:])
    np.testing.assert_allclose(model.predict_proba(REORDERED[:50]), booster.predict_proba(X[:50]))


def test_renamed_columns_are_not_read_by_position():
    model = SplitConformalClassifier(make_booster()).fit(X, y)
    with pytest.raises(InputError, match=r"lack the training column.*'net income'"):
        model.predict_set(REORDERED.rename(columns=str.upper))
    with pytest.raises(LightGBMError, match=r"lack the training column.*'debt'"):
        model.predict_set(REORDERED.rename(columns={"debt": "loans"}))


def make_probabilities(seed, class_count, signal=3.0):
    random = np.random.default_rng(seed)
    log_odds = signal * random.normal(size=(1000, class_count)) + np.linspace(0, 3, class_count)
    return softmax(log_odds, axis=1), (log_odds + random.gumbel(size=log_odds.shape)).argmax(axis=1)


@pytest.mark.parametrize("order", [[0, 1, 3, 2, 4], [1, 0, 2, 3, 4], [0, 1, 3, 4, 2]])
def test_permuted_probability_columns_give_a_warning(order):
    probabilities, labels = make_probabilities(0, 5)
    with pytest.warns(SepsetWarning, match="probably in another order"):
        SplitConformalClassifier("precomputed").fit(probabilities[:, order], labels)
    model = SplitConformalClassifier("precomputed", classes=order).fit(probabilities[:, order], labels)
    np.testing.assert_array_equal(model.predict(probabilities[:, order]), probabilities.argmax(axis=1))


@pytest.mark.parametrize("signal", [0.01, 0.3, 3.0])
def test_weak_or_class_weighted_models_give_no_warning_about_their_order(signal):
    for seed, class_count in enumerate([2, 3, 12, 40] * 3):
        probabilities, labels = make_probabilities(seed, class_count, signal)
        balanced = probabilities / probabilities.mean(axis=0)
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = SplitConformalClassifier("precomputed", classes=range(class_count))
            model.fit(balanced / balanced.sum(axis=1, keepdims=True), labels)
        assert not [warning for warning in caught if "another order" in str(warning.message)]
