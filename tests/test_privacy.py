"""Reports, representations and model files hold no values that their job does not need."""

import pickle

import numpy as np
import pandas as pd
import pytest
from released import RELEASED
from sklearn.tree import DecisionTreeClassifier
from tables import visits

from sepset import ConformalClassifier, SepsetWarning, SplitConformalClassifier, evaluate, load
from sepset.storage.writing import fields_of

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
DOMAIN = "@example.org"


def make_visits_with_addresses(seed, patient_count):
    X, y = visits(seed, patient_count)
    return X.assign(patient=[f"user{patient}{DOMAIN}" for patient in X["patient"]]), y


def count_saved_addresses(model, path):
    model.save(path)
    return path.read_bytes().count(DOMAIN.encode())


def test_report_contains_values_only_on_request(sepset, tmp_path):
    X, y = make_visits_with_addresses(0, 40)
    X.assign(diagnosis=y).to_csv("visits.csv", index=False)
    arguments = "evaluate", "visits.csv", "--label", "diagnosis", "--subject", "patient", "--soft-model", "naive_bayes"
    run = sepset(*arguments, "--report", "default.html")
    report = (tmp_path / "default.html").read_text(encoding="utf-8")
    assert DOMAIN not in report + run.out + run.err
    assert report.count("<b>Row ") == 10
    assert "true label 0" not in report
    sepset(*arguments, "--report", "values.html", "--with-values")
    assert (tmp_path / "values.html").read_text(encoding="utf-8").count(DOMAIN) == 10


def test_evaluation_object_contains_no_feature_values():
    X, y = make_visits_with_addresses(0, 40)
    result = evaluate(ConformalClassifier(soft_model="naive_bayes"), X, y)
    assert DOMAIN.encode() not in pickle.dumps(result)
    assert repr(result) == f"Evaluation(confidence_level=0.95, coverage={result.coverage!r})"


@pytest.mark.parametrize("subject", ["patient", None], ids=["named", "inferred"])
def test_model_keeps_only_hashes_of_subject_ids(tmp_path, subject):
    (X, y), (X_new, y_new) = make_visits_with_addresses(0, 150), make_visits_with_addresses(1, 20)
    model = ConformalClassifier(subject=subject).fit(X, y)
    assert count_saved_addresses(model, tmp_path / "model") == 0
    model.partial_fit(X_new[:30], y_new[:30]).predict_online(X_new[30:40], y_new[30:40])
    assert count_saved_addresses(model, tmp_path / "model") == 0
    assert DOMAIN.encode() not in pickle.dumps(model)
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_p(X_new), model.predict_p(X_new))
    assert loaded.fitted_model().knows_subjects(X_new[:40]).all()
    assert not loaded.fitted_model().knows_subjects(X_new[-10:]).any()


@pytest.mark.parametrize(("subject", "patient_count"), [("patient", 15), (None, 150)])
def test_ignore_case_stores_no_spellings_of_identifiers(tmp_path, subject, patient_count):
    X, y = make_visits_with_addresses(0, patient_count)
    X["contact"] = [f"Contact{row}{DOMAIN}" for row in range(len(X))]
    model = ConformalClassifier(0.5, subject=subject, ignore_case=True).fit(X, y)
    assert count_saved_addresses(model, tmp_path / "model") == 0
    assert model.fitted_model().knows_subjects(X.assign(patient=X["patient"].str.upper())).all()


def test_precomputed_model_keeps_only_hashes_of_subject_ids(tmp_path):
    X = pd.DataFrame({"p_0": 0.4, "p_1": 0.6, "patient": [f"user{row // 2}{DOMAIN}" for row in range(100)]})
    model = SplitConformalClassifier("precomputed", subject="patient").fit(X, [0, 1] * 50)
    assert count_saved_addresses(model, tmp_path / "model") == 0


def test_pickled_wrapper_has_no_subject_ids_and_still_masks_columns():
    X, y = make_visits_with_addresses(0, 300)
    X.loc[::50, "marker"] = 1e6
    model = SplitConformalClassifier(DecisionTreeClassifier(max_depth=3), subject="patient").fit(X, y)
    assert DOMAIN.encode() not in pickle.dumps(model)
    assert model.predict_set(X.assign(marker=np.nan)).sum() > model.predict_set(X).sum()
    assert model.decide(X, 0.01)["decision"].isna().all()


def test_subject_ids_that_differ_in_case_are_still_reported():
    X, y = make_visits_with_addresses(0, 30)
    X.loc[0, "patient"] = X.loc[len(X) - 1, "patient"].upper()
    with pytest.warns(SepsetWarning, match="'patient'.* differ only in case"):
        ConformalClassifier(soft_model="naive_bayes", subject="patient", numeric=[]).fit(X, y)


def test_migration_removes_subject_ids():
    sources = fields_of(load(RELEASED / "version2-subjects.sepset").fitted_model())["sources"]
    (subject,) = [source for source in sources if source["column"] == "patient"]
    assert len(subject["codes"]) > 50
    assert set(subject["values"]) == {None}
