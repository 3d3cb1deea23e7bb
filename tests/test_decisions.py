"""Decisions keep their promise, measured where the truth is known, and say why when there are none."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import expit
from scipy.stats import binom
from sklearn.linear_model import LogisticRegression
from tables import mixed_table, small_table, telling_table, visits

import sepset
from sepset import ConformalClassifier, GuaranteeWarning, InputError, SepsetWarning, SplitConformalClassifier
from sepset.calibration import independent_rows
from sepset.calibration.thresholds import BinomialTest, Outcomes, Threshold
from sepset.estimators import precomputed_plan

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}
RUNS = 300
LOG_ODDS = np.linspace(-5, 5, 2001)  # a population, in which the second class has these log-odds
#: What a model says, given the truth.
MODELS = {
    "calibrated": lambda truth: truth,
    "too sure": lambda truth: 4 * truth,
    "too timid": lambda truth: truth / 30,
    "surest where it is worst": lambda truth: np.where(np.abs(truth) < 0.3, 30 * truth, truth),
    "coarse": lambda truth: truth.round(),
}


def two_columns(log_odds):
    return np.column_stack([expit(-log_odds), expit(log_odds)])


def given(P, y, **options):
    return SplitConformalClassifier("precomputed", classes=[0, 1], **options).fit(P, y)


def true_errors(decisions):
    """By label, the share of the population that is decided so, and the share that is wrongly decided so."""
    own = np.array([decisions == 0, decisions == 1])
    return own.mean(axis=1), (own * two_columns(-LOG_ODDS).T).mean(axis=1)


def runs(name, n_rows, max_error):
    P = two_columns(MODELS[name](LOG_ODDS))
    for seed in range(RUNS):
        random = np.random.default_rng(seed)
        rows = random.integers(len(P), size=n_rows)
        model = given(P[rows], (random.random(n_rows) < expit(LOG_ODDS[rows])).astype(int))
        yield true_errors(model.decide(P, max_error, assurance=0.8)["decision"].to_numpy())


def assert_seldom(failures, rate=0.2):
    assert sum(failures) <= binom.ppf(0.999, len(failures), rate)


@pytest.mark.parametrize("name", MODELS)
def test_the_promise_fails_no_more_often_than_stated(name):
    decided, wrong = np.sum(list(runs(name, 500, 0.1)), axis=2).T
    assert_seldom(wrong > 0.1 * decided)
    assert decided.mean() > (0.2 if name == "surest where it is worst" else 0.65)


def test_that_check_fails_when_the_observed_rate_is_trusted(monkeypatch):
    monkeypatch.setattr(BinomialTest, "passes", lambda test, n_rows, n_wrong: n_wrong <= test.max_error * n_rows)
    decided, wrong = np.sum(list(runs("calibrated", 500, 0.1)), axis=2).T
    with pytest.raises(AssertionError):
        assert_seldom(wrong > 0.1 * decided)


def test_limits_by_label_hold_all_together():
    decided, wrong = np.transpose(list(runs("too sure", 1000, {0: 0.05, 1: 0.12})), (1, 0, 2))
    assert_seldom((wrong > [0.05, 0.12] * decided).any(axis=1))
    assert 0.08 < decided[:, 0].mean() < decided[:, 1].mean() - 0.05


def test_the_sequence_stops_at_its_first_failure():
    random = np.random.default_rng(0)
    for _ in range(200):
        sureness, thresholds = random.normal(size=150).round(1), np.arange(1, -2, -0.25)
        is_wrong, test = random.random(150) < 0.3 * expit(-2 * sureness), BinomialTest(0.15, 0.2)
        expected = np.inf
        for threshold in thresholds:
            if binom.cdf(is_wrong[sureness >= threshold].sum(), (sureness >= threshold).sum(), 0.15) > 0.2:
                break
            expected = threshold
        found = test.lowest_threshold(thresholds, Outcomes(sureness, is_wrong))
        assert found == Threshold(expected, (sureness >= 1).sum(), is_wrong[sureness >= 1].sum())


@pytest.mark.parametrize("options", [{}, NB])
def test_the_tested_rows_have_no_say_in_the_scores_or_the_order_of_the_tests(monkeypatch, options):
    orders, run = [], BinomialTest.lowest_threshold
    monkeypatch.setattr(BinomialTest, "lowest_threshold", lambda *given: orders.append(given[1]) or run(*given))
    X, y = small_table(0, 900)
    model = ConformalClassifier(**options).fit(X, y)
    before = model.decide(X)
    tested = model.fitted_model()._calibrated.independent_rows.pool.rows.positions[40:]
    y[tested], X[tested] = np.roll(y[tested], 1), np.roll(X[tested], 7, axis=0)
    after = ConformalClassifier(**options).fit(X, y).decide(small_table(0, 900)[0])
    np.testing.assert_array_equal(*orders)
    np.testing.assert_allclose(before["probability"], after["probability"])


@pytest.mark.parametrize("sure", [0.99, 0.6])
def test_too_few_rows_decide_nothing_and_the_number_named_would_do(sure):
    def decisions(n_rows):
        y = np.arange(n_rows) % 2
        P = np.where(np.eye(2)[y], sure, 1 - sure)
        return given(P, y).decide(P)["decision"]

    with pytest.warns(GuaranteeWarning, match=r"Nothing is decided.* at least 45 ranked rows.* only 44 in all"):
        assert decisions(44).isna().all()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert all(decisions(n_rows).notna().all() for n_rows in (45, 46, 60, 80, 200))


def test_the_warning_tells_too_few_rows_from_too_weak_a_model():
    def fitted(n_rows, one_in):
        return given(np.tile([0.01, 0.99], (n_rows, 1)), (np.arange(n_rows) % one_in > 0).astype(int))

    with pytest.warns(GuaranteeWarning, match="At that rate, about") as caught:
        fitted(120, 30).decide([[0.01, 0.99]])
    enough = int(re.search(r"about ([\d,]+) ranked", str(caught[0].message))[1].replace(",", ""))
    assert fitted(2 * enough, 30).decide([[0.01, 0.99]])["decision"].tolist() == [1]
    with pytest.warns(GuaranteeWarning, match="No row is decided as 1.* More rows alone may not help"):
        fitted(2000, 10).decide([[0.01, 0.99]], {1: 0.05})
    with pytest.warns(GuaranteeWarning, match=r"only 39 in all. That is about 120 training rows"):
        ConformalClassifier().fit(*small_table(0, 100)).decide(small_table(1, 3)[0])


def test_many_labels_that_are_never_decided_share_a_warning():
    P = np.eye(20)
    with pytest.warns(GuaranteeWarning) as caught:
        SplitConformalClassifier("precomputed").fit(P, range(20)).decide(P, dict.fromkeys(range(20), 0.1))
    assert [str(own.message) for own in caught][3:] == ["Nor is any row decided as 3, 4, 5, 6, 7, 8 and 11 more."]


def test_a_label_without_a_limit_is_never_decided():
    X, y = telling_table(0, 1500)
    assert set(ConformalClassifier().fit(X, y).decide(X, {"2": 0.1})["decision"]) == {2, None}


def test_subjects_count_once_however_many_rows_they_have():
    failures = {None: [], "patient": []}
    P = pd.DataFrame(two_columns(LOG_ODDS), columns=["p0", "p1"])
    for seed in range(150):
        random = np.random.default_rng(seed)
        rows = random.integers(len(P), size=120)
        y = (random.random(120) < expit(LOG_ODDS[rows])).astype(int).repeat(30)
        X = P.iloc[rows.repeat(30)].assign(patient=np.arange(120).repeat(30))
        for subject, own in failures.items():
            decided, wrong = true_errors(given(X, y, subject=subject).decide(P, 0.1, 0.8)["decision"].to_numpy())
            own.append(wrong.sum() > 0.1 * decided.sum())
    assert_seldom(failures["patient"])
    assert np.mean(failures[None]) > 0.32


@pytest.mark.parametrize("subject", [None, "patient"])
def test_a_cap_on_each_class_does_not_change_their_shares(monkeypatch, subject):
    monkeypatch.setattr(precomputed_plan, "MOST_RANKED", 9_999)
    y = (np.random.default_rng(0).random(60_000) < 0.1).astype(int)
    X = pd.DataFrame({"p0": 0.9, "p1": 0.1, "patient": np.arange(len(y)) // 2})
    model = given(X, y, per_class=True, subject=subject).fitted_model()
    # Subjects are subsampled regardless of class, since their weights span the classes.
    assert model.ranked_rows().labels.mean() == pytest.approx(0.5 if subject is None else 0.1, abs=0.012)
    plain = independent_rows._plain_sample(model.blueprint.rules, model.ranked_rows())
    assert plain.size > 4000
    assert plain.labels.mean() == pytest.approx(0.1, abs=0.012)


def error_and_share(model, X, y, max_error=0.05):
    decisions = model.decide(X, max_error)["decision"].to_numpy()
    is_decided = pd.notna(decisions)
    return (decisions != y)[is_decided].sum() / max(is_decided.sum(), 1), is_decided.mean()


@pytest.mark.parametrize("harm", [{"dose": np.nan, "key": "new"}, {"dose": 1e6, "key": None}, {"dose": -1e6}])
@pytest.mark.parametrize("options", [{}, {**NB, "numeric": ["dose", "echo"]}])
def test_decisions_stay_right_when_a_telling_column_is_lost(options, harm):
    model, (X, y) = ConformalClassifier(**options).fit(*telling_table(0, 3000)), telling_table(1, 3000)
    assert error_and_share(model, X, y)[1] > 0.95
    with pytest.warns(sepset.ShiftWarning, match="may go to a person"):
        assert error_and_share(model, X.assign(**harm), y)[0] <= 0.05


def test_so_do_those_of_a_wrapped_estimator_and_it_is_the_second_test_that_keeps_them_so():
    (X, y), (X_new, y_new) = telling_table(0, 3000), telling_table(1, 3000)
    X, X_new = X[["dose", "echo"]], X_new[["dose", "echo"]].assign(dose=1000.0)
    errors = [
        error_and_share(SplitConformalClassifier(LogisticRegression(), gaps=gaps).fit(X, y), X_new, y_new)[0]
        for gaps in ("blank", "as_given")
    ]
    assert errors[0] <= 0.05 < 0.4 < errors[1]


def test_a_warning_names_the_column_that_holds_the_sure_rows_back():
    X, y = telling_table(0, 2000)
    model = ConformalClassifier().fit(X[["dose", "echo"]], y)
    with pytest.warns(GuaranteeWarning, match=r"Most rows that seem sure go to a person.* in 'dose'"):
        assert model.decide(X.assign(dose=1e6))["decision"].isna().all()


def test_rows_are_still_decided_when_a_column_that_matters_little_is_lost():
    model, (X, y) = ConformalClassifier().fit(*telling_table(0, 3000)), telling_table(1, 3000)
    error, share = error_and_share(model, X.assign(hint=None, echo=1e9), y)
    assert error <= 0.05
    assert share > 0.95


@pytest.mark.parametrize("odd", [None, np.arange(40_000).astype(str)], ids=["gaps", "new values"])
def test_right_answers_for_rows_that_may_be_held_back_do_not_pay_for_wrong_ones(odd):
    """Rows with a rare kind of cell are always right, and the others are wrong a little too often."""
    gaps = np.arange(40_000) % 100 < 9
    y = np.where(gaps, 1, np.arange(40_000) // 100 % 25 >= 10).astype(int)
    X = pd.DataFrame({"a": np.where(gaps, odd, "x")})
    model = ConformalClassifier(**NB, repeats="keep").fit(X, y)
    assert model.decide(X[:100], 0.385)["decision"].isna().all()  # 36.4% are wrong in all, and 40% of the others
    assert model.decide(X[50:100], 0.42)["decision"].notna().all()


def test_absent_privileged_columns_uncertain_cells_and_the_worst_case():
    (X, y), (X_new, y_new) = telling_table(0, 3000), telling_table(1, 2000)
    error, share = error_and_share(
        ConformalClassifier(privileged=["dose"]).fit(X, y), X_new.drop(columns="dose"), y_new
    )
    assert error <= 0.05
    assert share > 0.8
    unsure = X_new.assign(key=[{"k0": 0.4, "k1": 0.3, "k2": 0.3}] * 2000)
    error, share = error_and_share(ConformalClassifier().fit(X, y), unsure, y_new)
    assert error <= 0.05
    assert share > 0.8
    cautious = ConformalClassifier(gaps="worst_case").fit(X, y)
    assert (
        error_and_share(cautious, X_new.assign(hint=None), y_new)[1] == error_and_share(cautious, unsure, y_new)[1] == 0
    )
    np.testing.assert_array_equal(cautious.predict_proba_interval(X_new[:1].assign(hint=None)), [[[0, 1]] * 3])


def test_new_subjects_are_decided_rightly_though_no_subject_was_named():
    model = ConformalClassifier().fit(*visits(0, 600))
    assert model.fitted_model().schema.likely_subject == "patient"
    assert error_and_share(model, *visits(1, 600), max_error=0.2)[0] <= 0.2


def test_uncertain_labels_are_decided_against_their_probabilities():
    P = np.tile([0.1, 0.9], (3000, 1))
    model = given(P, [{0: 0.1, 1: 0.9}] * 3000)
    assert [model.decide(P[:1], limit)["decision"][0] for limit in (0.08, 0.13)] == [None, 1]


def test_a_decision_depends_on_neither_batch_nor_threads_nor_saving(tmp_path):
    model, X = ConformalClassifier().fit(*mixed_table(0, 2500)), mixed_table(1, 40)[0]
    X.loc[::3, "shelf"] = None
    expected = model.decide(X, 0.1)
    assert 0 < expected["decision"].count() < 40
    model.save(tmp_path / "m")
    for other in (sepset.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(pd.concat(other.decide(X[i : i + 1], 0.1) for i in range(40)), expected)
    many = model.set_params(n_jobs=2).decide(pd.concat([X] * 1000), 0.1)
    pd.testing.assert_frame_equal(many[-40:], expected)


def test_more_rows_reach_the_decisions():
    P, y = np.tile([0.01, 0.99], (30, 1)), np.ones(30, int)
    model = given(P, y)
    assert model.decide(P)["decision"].isna().all()
    assert model.partial_fit(P, y).decide(P)["decision"].notna().all()


def test_the_frame_is_of_the_callers_kind():
    X, y = telling_table(0, 1000)
    model, new = ConformalClassifier().fit(X, y), X[5:8].assign(dose=[np.nan, 1, 2], key=[None, "k1", "k2"])
    own = model.decide(new)
    assert own.index.tolist() == [5, 6, 7]
    assert own.columns.tolist() == ["decision", "likeliest", "probability"]
    assert own["decision"].tolist() == model.decide(pl.from_pandas(new))["decision"].to_list() == [None, 1, 2]
    assert model.decide(pa.table(new))["decision"].to_pylist() == [None, 1, 2]
    assert model.decide(pl.from_pandas(new).lazy()).collect()["decision"].dtype == pl.Int64
    assert model.decide(new[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_error": 5}, "Did you mean 0.05"),
        ({"max_error": 0}, "max_error must be between 0 and 1"),
        ({"assurance": 90}, "assurance must be between 0 and 1.*0.9"),
        ({"max_error": {}}, "empty dict"),
        ({"max_error": {"mend": 0.1, "scrab": 0.1}}, "names 'scrab'.*Did you mean 'scrap'"),
        ({"max_error": {"mend": 0.1, "Mend": 0.2}}, "'mend' twice"),
    ],
)
def test_a_slip_in_the_promise_is_named(options, message):
    X, y = mixed_table(0, 100)
    model = ConformalClassifier(**NB, numeric=[]).fit(X[["colour"]], y)
    with pytest.raises(InputError, match=message):
        model.decide(X, **options)


def test_an_accuracy_given_as_an_error_rate_warns():
    with pytest.warns(SepsetWarning, match="ask for 0.05"):
        given([[0.5, 0.5]] * 60, [0, 1] * 30).decide([[0.5, 0.5]], 0.95)
