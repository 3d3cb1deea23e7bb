"""A model of the user's: its probabilities from Python and from files, and an estimator that is fitted here."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tables import LABELS, coverage, reviews, scored, small_table

import sepset as package
from sepset import InputError, SepsetWarning, SplitConformalClassifier


def precomputed(**options):
    return SplitConformalClassifier("precomputed", **options)


def by_hand(P, y, P_new):
    own = P[np.arange(len(y)), np.searchsorted(LABELS, y)]
    return (1 + (own <= P_new[:, :, None]).sum(axis=2)) / (len(y) + 1)


FORMS = {
    "an array": (lambda X: X.iloc[:, :3].to_numpy(), {}),
    "an array in another order": (lambda X: X.iloc[:, [2, 0, 1]].to_numpy(), {"classes": ["good", "bad", "fair"]}),
    "lists": (lambda X: X.iloc[:, :3].to_numpy().tolist(), {}),
    "a prefix, among other columns": (lambda X: X.iloc[:, ::-1], {}),
    "the labels, among other columns": (lambda X: X.rename(columns=lambda name: name.removeprefix("p_")), {}),
    "a suffix in capitals": (lambda X: X.iloc[:, :3].set_axis([f"{own.upper()} score" for own in LABELS], axis=1), {}),
    "polars": (pl.from_pandas, {}),
    "a lazy frame": (lambda X: pl.from_pandas(X).lazy(), {"probabilities": "p_*"}),
    "a list": (lambda X: X.set_axis(list("abcde"), axis=1), {"probabilities": ["a", "b", "c"]}),
    "a dict": (lambda X: X.set_axis(list("abcde"), axis=1), {"probabilities": {"good": "c", "bad": "a", "fair": "b"}}),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_every_row_is_ranked_whatever_form_the_probabilities_take(form, tmp_path):
    (X, y), (X_new, _), (shaped, options) = scored(0, 200), scored(1, 30), FORMS[form]
    expected = by_hand(X.iloc[:, :3].to_numpy(), y, X_new.iloc[:, :3].to_numpy())
    model = precomputed(**options).fit(shaped(X[:150]), y[:150]).partial_fit(shaped(X[150:]), y[150:])
    model.save(tmp_path / "m")
    for own in (model, package.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert own.get_params() == precomputed(**options).get_params()
        np.testing.assert_allclose(own.predict_p(shaped(X_new)), expected)
        np.testing.assert_allclose(own.predict_proba(shaped(X_new)), X_new.iloc[:, :3])


@pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
def test_one_column_serves_two_classes_and_a_column_may_bring_a_class():
    risk, y = np.linspace(0.01, 0.99, 60), np.arange(60) >= 30
    expected = precomputed().fit(np.column_stack([1 - risk, risk]), y).predict_p([[0.72, 0.28]])
    np.testing.assert_allclose(precomputed().fit(risk[:, None], y).predict_p([[0.28]]), expected)
    np.testing.assert_allclose(precomputed().fit({"p_false": 1 - risk}, y).predict_p({"p_false": 0.72}), expected)
    np.testing.assert_allclose(
        precomputed(probabilities={True: "r"}).fit({"r": risk}, y).predict_p({"r": 0.28}), expected
    )
    for flat in (np.asarray, list, pd.Series, lambda own: pd.Series(1 - np.asarray(own), name="False")):
        model = precomputed().fit(flat(risk), y)
        np.testing.assert_allclose(model.predict_p(flat([0.28])), expected)
        assert package.evaluate(precomputed(), flat(risk), y).coverage.n_rows == 60
        assert not package.monitor(model, flat(risk[::7]), np.where(risk[::7] > 0.9, 5, y[::7])).alarm
    P = pd.DataFrame(np.column_stack([0.9 * (1 - risk), np.full(60, 0.1), 0.9 * risk]))
    for X in (P, P.add_prefix("proba_"), P.rename(columns=str)):
        assert precomputed().fit(X, 2 * y).classes_.tolist() == [0, 1, 2]
    assert package.evaluate(precomputed(), P, 2 * y).classes.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda X: X.assign(p_bad=X["p_bad"].mask(X.index == 7)), {}, "Row 7 of column 'p_bad' is empty"),
        (lambda X: X.assign(p_bad="high"), {}, "'p_bad'.* not a number"),
        (lambda X: 100 * X.iloc[:, :3], {}, "Divide percentages by 100"),
        (lambda X: np.log(X.iloc[:, :3]), {}, "Turn scores into probabilities"),
        (lambda X: 0.6 * X.iloc[:, :3], {}, r"Row 0 has probabilities that add up to 0\.6"),
        (lambda X: X.drop(columns="p_fair"), {}, "add up to"),
        (lambda X: X.set_axis(list("vwxyz"), axis=1), {}, "No column's name says which label"),
        (lambda X: X.join(X.iloc[:, :3].add_prefix("old_")), {}, r"Several sets of columns.*'old_p_\*', 'p_\*'"),
        (lambda X: X.iloc[:, :2].to_numpy(), {}, "2 columns of probabilities and 3 labels"),
        (lambda X: X, {"probabilities": "prob_*"}, "No column fits the pattern"),
        (lambda X: X.set_axis(["p_0", "p_1", "p_2", "a", "b"], axis=1), {"probabilities": "p_*"}, "must be the same"),
    ],
)
def test_what_cannot_be_probabilities_is_refused_with_the_cause(spoil, options, message):
    X, y = scored(0, 100)
    with pytest.raises(InputError, match=message):
        precomputed(**options).fit(spoil(X), y)


def test_a_label_may_be_spelled_as_a_column_name_but_not_renamed():
    X, y = scored(0, 300)
    y, expected = np.where(y == "bad", "awfully bad", y), precomputed().fit(X, y).predict_p(X)
    X = X.rename(columns={"p_bad": "p_awfully_bad"})
    np.testing.assert_array_equal(precomputed().fit(X, y).predict_p(X), expected)
    with pytest.raises(InputError, match="Code y as it was"):
        precomputed().fit(X.rename(columns={"p_awfully_bad": "p_poor"}), y)


def test_probabilities_can_be_ranked_online_from_no_rows():
    X, y = scored(0, 40)
    P = X.iloc[:, :3].to_numpy()
    np.testing.assert_allclose(precomputed(classes=LABELS).predict_online(P, y)[-1:], by_hand(P[:-1], y[:-1], P[-1:]))


def test_rounded_probabilities_all_count_and_swapped_ones_are_noticed():
    X, y = scored(0, 3000)
    assert precomputed().fit(X.round(2), y).fitted_model().n_ranked == 3000
    with pytest.warns(SepsetWarning, match="worse than a guess"):
        precomputed().fit(X.iloc[:, [1, 2, 0]].to_numpy(), y)


def test_uncertain_labels_survive_a_model_file(tmp_path):
    X, y = scored(0, 200)
    model = precomputed(draws=4).fit(X, [{label: 0.9, "other": 0.1} if i % 2 else label for i, label in enumerate(y)])
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(package.load(tmp_path / "m").predict_p(X), model.predict_p(X))


def as_logarithms(X):
    return np.log(X.iloc[:, :3]).assign(region=X["region"])


@pytest.mark.parametrize("kind", ["precomputed", "fitted here", "frozen"])
def test_each_group_is_covered(kind):
    (X, y), (X_new, y_new), estimator = scored(0, 12_000), scored(1, 8000), kind
    if kind != "precomputed":
        X, X_new, estimator = as_logarithms(X), as_logarithms(X_new), LogisticRegression()
    if kind == "frozen":
        estimator = FrozenEstimator(estimator.fit(X_new.iloc[:500, :3], y_new[:500]))
    model, south = SplitConformalClassifier(estimator, 0.9, per_group="region").fit(X, y), X_new["region"] == "south"
    assert coverage(model, X_new[south], y_new[south]) == pytest.approx(0.9, abs=0.03)
    assert coverage(model, X_new[~south], y_new[~south]) == pytest.approx(0.9, abs=0.03)
    assert set(package.evaluate(model, X_new, y_new).by_group) == {"north", "south"}
    with pytest.raises(InputError, match=r"lack the training column.*'region'"):
        model.predict_set(X_new.drop(columns="region"))


def test_probabilities_are_evaluated_and_monitored(tmp_path):
    X, y = scored(0, 3000)
    result = package.evaluate(precomputed(), X, y, group="region")
    assert result.verdict[0].startswith("The guarantee holds")
    assert "--per-group 'region'" in result.verdict[1]
    result.save_report(tmp_path / "report.html")
    assert "<code>--per-group</code> &#39;region&#39;" in (tmp_path / "report.html").read_text()
    model, (X_new, y_new) = precomputed().fit(X, y), scored(1, 1000)
    assert not package.monitor(model, X_new, y_new).alarm
    assert package.monitor(model, X_new, np.roll(y_new, 1)).alarm
    assert "your probabilities" in str(package.explain(model, X_new))
    with pytest.raises(InputError, match="other than probabilities"):
        model.predict_typicality(X_new)


def test_a_whole_job_on_files_of_probabilities(sepset):
    (X, y), (X_new, y_new) = scored(0, 1500), scored(1, 400)
    X.assign(outcome=y, seen="01/02/2024").to_csv("scored.csv", index=False, sep=";", decimal=",")
    X_new.assign(outcome=y_new).to_csv("new.csv", index=False)
    X_new[["p_good", "p_fair", "p_bad"]].to_parquet("bare.parquet")
    own, expected = ("--label", "outcome", "--probabilities", "p_*"), precomputed().fit(X, y)
    assert "of fair" in sepset("fit", "scored.csv", *own, "-o", "m.sepset").out
    for arguments in (("scored.csv", "new.csv", *own), ("m.sepset", "bare.parquet"), ("m.sepset", "new.csv", *own[2:])):
        rows = sepset("predict", *arguments, "--max-error", "20%").rows
        assert [row["set"] for row in rows] == expected.predict_frame(X_new)["set"].tolist()
        assert [row["decision"] or None for row in rows] == expected.decide(X_new, 0.2)["decision"].tolist()
    named = ("--label", "outcome", "--probabilities", "bad=p_bad,good=p_good,fair=p_fair")
    assert sepset("predict", "scored.csv", "new.csv", *named).out == sepset("predict", "m.sepset", "new.csv").out
    assert "south" in sepset("evaluate", "m.sepset", "new.csv", "--group", "region", "--report", "r.html").out
    assert (
        "The guarantee holds" in sepset("evaluate", "new.csv", *own, "--per-group", "region", "--confidence", "0.8").out
    )
    assert sepset("monitor", "m.sepset", "new.csv").status == sepset("update", "m.sepset", "new.csv").status == 0
    assert package.load("m.sepset").fitted_model().n_ranked == 1900
    assert "--soft-model is for sepset's own" in sepset("fit", "new.csv", *own, "--soft-model", "x", "-o", "o").error
    X_new.assign(p_bad=X_new["p_bad"].mask(X_new.index == 7)).to_csv("gap.csv", index=False)
    assert "Row 8 of column 'p_bad' is empty" in sepset("predict", "m.sepset", "gap.csv").error


class Recording(ClassifierMixin, BaseEstimator):
    """Like CatBoost, it copies a parameter, which scikit-learn's `clone` refuses."""

    classes_ = None

    def __init__(self, cat_features=()):
        self.cat_features = list(cat_features)

    def fit(self, X, y, sample_weight, note):
        np.testing.assert_array_equal(sample_weight, X["a"])
        self.classes_, self.note_ = np.unique(y), note
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


@pytest.mark.filterwarnings("ignore::sepset.TableWarning")
@pytest.mark.parametrize("subject", [None, "b"])
def test_parameters_reach_the_wrapped_fit_and_weights_follow_their_rows(subject):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((200, 4)), columns=list("acde")).assign(b=np.arange(200) % 50)
    X = pd.concat([X, X[:90]]).sample(frac=1, random_state=0)  # copies, which are left out
    y, model = (X["c"] > 0.5).to_numpy(), SplitConformalClassifier(Recording(["a"]), subject=subject)
    fit_params = {"sample_weight": X["a"], "note": ["x", "y"]}
    assert package.evaluate(model, X, y, fit_params=fit_params).coverage.n_rows == 200
    assert model.fit(X, y, **fit_params).estimator_.note_ == ["x", "y"]
    assert not hasattr(model.estimator, "note_")
    with pytest.raises(InputError, match="'sample_weight' would have no effect"):
        SplitConformalClassifier(FrozenEstimator(model.estimator_)).fit(X, y, sample_weight=X["a"])


def test_a_series_of_texts_keeps_its_index():
    X, y = reviews(0, 400)
    texts = X["review"].set_axis(np.arange(400)[::-1] * 2)
    model = SplitConformalClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression())).fit(texts, y)
    assert (
        model.predict_frame(texts[:3]).index.tolist() == model.decide(texts[:3], 0.3).index.tolist() == [798, 796, 794]
    )
    assert isinstance(model.predict_frame(pl.Series(texts[:3])), pl.DataFrame)


def test_a_frozen_model_whose_labels_are_coded_otherwise_is_refused():
    X, y = small_table(1, 600)
    frozen = SplitConformalClassifier(FrozenEstimator(LogisticRegression().fit(X[:300], y[:300])))
    for recoded in (y + 1, LABELS[y]):
        with pytest.raises(InputError, match=r"Code y as it was|mix types"):
            frozen.fit(X[300:], recoded[300:])
    with pytest.raises(InputError, match="classes are 0, 1, 2, and y has 1, 2, 3"):
        precomputed().fit(pd.DataFrame(frozen.estimator.predict_proba(X)).add_prefix("p"), y + 1)
    kept = np.flatnonzero(y[300:] != np.bincount(y).argmin()) + 300
    assert len(frozen.fit(X[kept], np.where(np.arange(len(kept)) < 3, 7, y[kept])).classes_) == 4


def test_estimators_that_do_not_score_by_class_are_told_what_will_work(tmp_path):
    X, y = small_table(1, 300)
    by_pair = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo"))
    for estimator in (by_pair, FrozenEstimator(by_pair.fit(X, y)), by_pair[-1]):
        with pytest.raises(InputError, match='Use decision_function_shape="ovr"'):
            SplitConformalClassifier(estimator).fit(X, y)
    kernel = (X @ X.T).astype(float)
    with pytest.raises(InputError, match="wrap it in FrozenEstimator"):
        SplitConformalClassifier(SVC(kernel="precomputed")).fit(kernel, y)
    frozen = FrozenEstimator(SVC(kernel="precomputed").fit(kernel[:100, :100], y[:100]))
    model = SplitConformalClassifier(frozen, 0.8, repeats="keep").fit(kernel[100:200, :100], y[100:200])
    assert coverage(model, kernel[200:, :100], y[200:]) > 0.7
    with pytest.raises(InputError, match="cannot hold your estimator"):
        model.save(tmp_path / "m")
