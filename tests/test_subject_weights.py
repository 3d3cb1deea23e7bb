"""With `subject`, each subject has a total weight of 1, which its rows share across classes and groups."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from sepset import SplitConformalClassifier, evaluate
from sepset.estimators import precomputed_plan
from sepset.ranking.strata import sampled

pytestmark = pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
STRATIFICATIONS = {"per_class": {"per_class": True}, "per_group": {"per_group": "ward"}}


def make_visits(seed, patient_count):
    """A fifth of the patients are ill at all ten visits and hard to diagnose. The others are ill at one visit."""
    random = np.random.default_rng(seed)
    is_chronic = (random.random(patient_count) < 0.2).repeat(10)
    is_ill = is_chronic | (np.arange(10 * patient_count) % 10 == 0)
    p_ill = expit(np.where(is_ill, np.where(is_chronic, 0, 3), -2) + random.normal(size=len(is_ill)))
    columns = {"patient": np.arange(patient_count).repeat(10), "ward": np.where(is_ill, "acute", "routine")}
    return pd.DataFrame(columns | {"p_0": 1 - p_ill, "p_1": p_ill}), is_ill.astype(int)


def fit_precomputed(X, y, **options):
    return SplitConformalClassifier("precomputed", 0.9, subject="patient", **options).fit(X, y)


@pytest.mark.parametrize("stratification", STRATIFICATIONS)
def test_p_values_equal_weighted_ranks(stratification):
    X, y = make_visits(0, 40)
    is_kept = np.random.default_rng(0).random(len(y)) < 0.6
    X, y, X_new = X[is_kept], y[is_kept], make_visits(1, 3)[0]
    model = fit_precomputed(X, y, **STRATIFICATIONS[stratification])
    weights = 1 / X.groupby("patient")["patient"].transform("size").to_numpy()
    scores, expected = np.where(y, X["p_1"], X["p_0"]), np.empty((len(X_new), 2))
    for row, label in np.ndindex(expected.shape):
        in_stratum = y == label if stratification == "per_class" else X["ward"].to_numpy() == X_new["ward"][row]
        is_not_above = in_stratum & (scores <= X_new[f"p_{label}"][row])
        expected[row, label] = (weights[is_not_above].sum() + 1) / (weights[in_stratum].sum() + 1)
    np.testing.assert_allclose(model.predict_p(X_new), expected, atol=1e-6)
    np.testing.assert_array_equal(model.predict_set(X_new), expected > 0.1)


@pytest.mark.parametrize("calibration_cap", [1_000_000, 9_999])
@pytest.mark.parametrize("stratification", STRATIFICATIONS)
def test_coverage_holds_in_each_stratum(monkeypatch, stratification, calibration_cap):
    monkeypatch.setattr(precomputed_plan, "MOST_RANKED", calibration_cap)
    model, (X, y) = fit_precomputed(*make_visits(0, 3000), **STRATIFICATIONS[stratification]), make_visits(1, 3000)
    is_covered = model.predict_set(X)[np.arange(len(y)), y]
    assert [is_covered[y == label].mean() for label in (0, 1)] == pytest.approx([0.9, 0.9], abs=0.02)


@pytest.mark.parametrize("cap", [100, 2_000])
def test_sample_for_masking_is_unbiased_within_each_class(cap):
    model = fit_precomputed(*make_visits(0, 2000), per_class=True).fitted_model()
    rules = model.blueprint.rules
    rows = sampled(rules, model.ranked_rows(), cap)
    _, subjects, sizes = np.unique(rules.subject_keys(rows.codes), return_inverse=True, return_counts=True)
    is_ill = rows.labels == 1
    assert cap <= np.count_nonzero(is_ill) or rows.size == 2 * cap
    # 0.2 of the weight is on chronic patients' rows and 0.08 on the others' ill rows, 9 in 10 of which are not first.
    share = np.average(rows.positions[is_ill] % 10 > 0, weights=1 / sizes[subjects[is_ill]])
    assert share == pytest.approx(0.9 * 0.2 / 0.28, abs=0.1)


def test_wrapper_samples_subjects_equally_for_masking():
    patients = np.arange(2000).repeat(np.tile([1, 19], 1000))
    X = pd.DataFrame({"patient": patients, "x": np.random.default_rng(0).normal(size=len(patients))})
    model = SplitConformalClassifier(LogisticRegression(), subject="patient").fit(X, patients % 2).fitted_model()
    rows = model.blueprint.witnesses.rows
    first_rows = np.unique(model.blueprint.rules.subject_keys(rows.codes), return_index=True)[1]
    assert rows.labels[first_rows].mean() == pytest.approx(0.5, abs=0.06)


def test_evaluation_reports_the_coverage_of_a_class_by_row():
    model, (X, y) = fit_precomputed(*make_visits(0, 500)), make_visits(1, 500)
    X["patient"] += 500
    is_covered = model.predict_set(X)[np.arange(len(y)), y]
    assert evaluate(model, X, y).by_class[1].rate == pytest.approx(is_covered[y == 1].mean())
