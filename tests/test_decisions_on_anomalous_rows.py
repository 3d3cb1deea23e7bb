"""For rows with a rare anomaly, the decision rule that is deployed is the one that was tested."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sepset import ConformalClassifier, SplitConformalClassifier

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
MODELS = {
    "default": ConformalClassifier,
    "wrapped": lambda: SplitConformalClassifier(make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())),
}


def make_loans(seed, row_count):
    random = np.random.default_rng(seed)
    risk, amount = random.normal(size=(2, row_count))
    is_bad = random.random(row_count) < expit(1.5 * risk + amount - 2.5)
    return pd.DataFrame({"risk": risk, "amount": 50 + 10 * amount}), is_bad.astype(int)


@pytest.mark.parametrize("name", MODELS)
def test_decisions_do_not_depend_on_how_a_column_is_corrupted(name):
    model, (X, y) = MODELS[name]().fit(*make_loans(0, 4000)), make_loans(1, 5000)
    decisions, *others = (model.decide(X.assign(amount=value), 0.15) for value in (100 * X["amount"], -1e6, np.nan))
    for other in others:
        pd.testing.assert_frame_equal(other, decisions)
    is_decided = decisions["decision"].notna()
    assert is_decided.mean() > 0.5
    assert (decisions["decision"] != y)[is_decided].mean() <= 0.15


@pytest.mark.parametrize("name", MODELS)
def test_anomalous_calibration_rows_are_tested_with_the_scores_that_are_deployed(name):
    """A rare missing value gives the label away, so only the masked scores of those rows are wrong."""
    X, y = make_loans(0, 3000)
    is_missing = np.arange(3000) % 20 == 0
    X.loc[is_missing, ["risk", "amount"]], y[is_missing] = (-2, np.nan), 1
    model = MODELS[name]().fit(X[:2000], y[:2000]).partial_fit(X[2000:2900], y[2000:2900])
    model.predict_online(X[2900:], y[2900:])
    calibrated = model.fitted_model()._calibrated
    no_mask = np.zeros(len(calibrated.predictor.blueprint.encoder.sources), np.bool_)
    rows = calibrated.calibration(no_mask).examples.positions
    assert is_missing[rows].sum() > 50
    deployed, tested = model.decide(X.iloc[rows]), calibrated._get_primary_test(no_mask)._outcomes
    np.testing.assert_allclose(expit(tested.sureness), deployed["probability"], atol=1e-5)
    np.testing.assert_array_equal(tested.is_wrong, deployed["likeliest"] != y[rows])
