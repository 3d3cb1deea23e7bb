"""Jobs work on either estimator and on pipelines, and refuse anything else in one line."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder
from tables import mixed_table

from sepset import (
    ConformalClassifier,
    InputError,
    SplitConformalClassifier,
    TableFile,
    evaluate,
    explain,
    fit_file,
    monitor,
    predict_file,
)
from sepset.cli.options import Fitting, SetOptions
from sepset.datasets import make_led
from sepset.estimators.settings import with_defaults

LED, y = make_led(1500, noise=0.05, random_state=0)
CHANGED, Y_CHANGED = make_led(400, noise=0.3, random_state=1)
NB = {"soft_model": "naive_bayes"}


def as_frame(X):
    return pd.DataFrame(np.where(X, "on", "off"), columns=list("abcdefg"))


def as_texts(X):
    return [" ".join(f"segment{i}" for i in np.flatnonzero(row)) for row in X]


def split(*steps):
    return SplitConformalClassifier(make_pipeline(*steps) if len(steps) > 1 else steps[0])


MODELS = {
    "split": (lambda: split(LogisticRegression()), np.asarray),
    "split on a sparse matrix": (lambda: split(MultinomialNB()), sparse.coo_matrix),
    "split on texts": (lambda: split(CountVectorizer(), MultinomialNB()), as_texts),
    "frozen": (lambda: split(FrozenEstimator(MultinomialNB().fit(*make_led(500, random_state=2)))), np.asarray),
    "pipeline": (lambda: make_pipeline(OrdinalEncoder(), ConformalClassifier(**NB)), as_frame),
    "pipeline to split": (lambda: make_pipeline(OneHotEncoder(), split(MultinomialNB())), as_frame),
    "nested pipeline": (
        lambda: Pipeline(
            [("none", "passthrough"), ("rest", make_pipeline(OrdinalEncoder(), ConformalClassifier(**NB)))]
        ),
        as_frame,
    ),
}


def p_values_by_hand(model, X):
    while isinstance(model, Pipeline):
        X, model = X if model[0] == "passthrough" else model[0].transform(X), model[-1]
    return model.predict_p(X)


@pytest.fixture(params=MODELS)
def case(request):
    make, form = MODELS[request.param]
    return make, make().fit(form(LED[:1000]), y[:1000]), form


def test_evaluate(case, tmp_path):
    make, model, form = case
    result = evaluate(model, form(LED[1000:]), y[1000:])
    np.testing.assert_array_equal(result.p_values, p_values_by_hand(model, form(LED[1000:])))
    assert "Coverage is too low" in str(evaluate(model, form(CHANGED), Y_CHANGED))
    crossed = evaluate(make(), form(LED), y, 0.8)
    assert crossed.coverage.n_rows == 1500
    assert 0.77 < crossed.coverage.rate < 0.9


def test_monitor(case):
    _, model, form = case
    before = p_values_by_hand(model, form(CHANGED))
    with pytest.warns(UserWarning, match="Skipped 1 row"):
        steady = monitor(model, form(LED[1000:]), [77, *y[1001:]])
    assert not steady.alarm
    assert stats.kstest(steady.p_values, "uniform").pvalue > 0.001
    assert monitor(model, form(CHANGED), Y_CHANGED).alarm
    np.testing.assert_array_equal(p_values_by_hand(model, form(CHANGED)), before)


def test_explain(case):
    _, model, form = case
    overall, one = explain(model), explain(model, form(LED[1000:]), row=3)
    for result in (overall, one):
        assert sum(share for _, share in result.clusters) + sum(result.other_terms.values()) == pytest.approx(1)
    assert [label.p_value for label in sorted(one.labels)] == p_values_by_hand(model, form(LED[1000:]))[3].tolist()
    assert one.labels[0].label == model.predict(form(LED[1000:]))[3]


def test_explanations_say_what_stands_behind_the_scores():
    wrapped = split(LogisticRegression()).fit(LED, y)
    assert (
        str(explain(wrapped)) == "This model has no counts to show. Its evidence is 100% from your LogisticRegression."
    )
    piped = make_pipeline(OneHotEncoder(drop="first", sparse_output=False), ConformalClassifier(**NB))
    words = str(explain(piped.fit(as_frame(LED), y), as_frame(LED)))
    assert "training rows with e_on=" in words
    assert "those that the pipeline's last step is given" in words


def test_a_report_and_groups_show_the_rows_as_they_were_given(tmp_path):
    result = evaluate(MODELS["pipeline to split"][0](), as_frame(LED), y, group="a", with_values=True)
    assert list(result.by_group) == ["off", "on"]
    assert "--per-group" not in str(result)  # which the split estimator does not have
    result.save_report(tmp_path / "report.html")
    assert "<td>a</td><td>o" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fitted_search_stands_for_its_best_estimator():
    search = GridSearchCV(ConformalClassifier(**NB), {"prior": [1, 2]}, cv=2).fit(LED, y)
    assert explain(search) == explain(search.best_estimator_)


JOBS = [lambda model: evaluate(model, LED, y), lambda model: monitor(model, LED, y), explain]


@pytest.mark.parametrize("job", JOBS)
def test_other_models_are_refused_in_one_line(job):
    for model, named in (
        (LogisticRegression(), "given a LogisticRegression.$"),
        (make_pipeline(OneHotEncoder(), MultinomialNB()), "a Pipeline that ends in a MultinomialNB.$"),
        (ConformalClassifier, "takes a ConformalClassifier"),
        ("model.sepset", "given a str.$"),
    ):
        with pytest.raises(InputError, match=named):
            job(model)


@pytest.mark.parametrize("job", JOBS[1:])
def test_jobs_that_need_a_fitted_model_say_so(job):
    with pytest.raises(NotFittedError, match="Call `fit` first"):
        job(make_pipeline(OneHotEncoder(), split(MultinomialNB())))


def test_a_pipeline_that_loses_rows_is_refused():
    model = make_pipeline(FunctionTransformer(lambda X: X[:100]), ConformalClassifier(**NB)).fit(LED, y[:100])
    for job in JOBS[:2]:
        with pytest.raises(InputError, match=r"1,500.* 100|100 .*1,500"):
            job(model)


@pytest.mark.parametrize("name", ["split", "pipeline"])
def test_jobs_on_files_refuse_a_model_without_columns_of_its_own(name):
    make, form = MODELS[name]
    with pytest.raises(InputError, match="fit_file works on a ConformalClassifier alone"):
        fit_file(make(), "train.csv", "y")
    with pytest.raises(InputError, match="predict_file works on a ConformalClassifier alone"):
        next(predict_file(make().fit(form(LED), y), "new.csv"))


def test_commands_on_a_saved_model_or_a_fixed_one_never_import_scikit_learn(tmp_path, quick_terms):
    X, labels = mixed_table(0, 600)
    ConformalClassifier().fit(X[:400], pd.Series(labels[:400], name="fate")).save(tmp_path / "model")
    X.assign(fate=labels)[400:].to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "p.csv").write_text("p_a,p_b,y\n" + "0.9,0.1,a\n0.2,0.8,b\n" * 50)
    code = (
        "import sys; from sepset.cli.main import main\n"
        "assert main(['predict', 'model', 'new.csv']) == 0 and 'scipy.optimize' not in sys.modules\n"
        "for job in ('evaluate', 'explain', 'monitor', 'update'):\n"
        "    assert main([job, 'model', 'new.csv']) == 0\n"
        "assert main('predict new.csv new.csv --label fate --soft-model naive_bayes'.split()) == 0\n"
        "assert main('predict p.csv p.csv --label y --probabilities p_* --max-error 5%'.split()) == 0\n"
        "assert 'sklearn' not in sys.modules"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("fitting", [Fitting(), Fitting(probabilities=("p_*",))])
def test_a_command_fits_with_the_estimators_own_defaults(tmp_path, fitting):
    (tmp_path / "p.csv").write_text("p_a,p_b,y\n0.9,0.1,a\n")
    arguments = TableFile(tmp_path / "p.csv"), "y", SetOptions(), 1
    assert with_defaults(fitting.parameters(*arguments)) == fitting.estimator(*arguments).get_params(deep=False)
