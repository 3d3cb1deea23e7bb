"""Running numbers, few rows, picked rows, a few uncertain cells, and your own model on changed columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from tables import coverage, noisy_table, small_table, telling_table
from test_online import assert_equals_row_by_row
from test_validity import assert_super_uniform, swapped_p_values

from sepset import ConformalClassifier, InputError, SplitConformalClassifier, TableWarning, load

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
(X, y), (NEW, TRUTH) = noisy_table(0, 800), noisy_table(1, 1500)
BY_LABEL = np.argsort(y, kind="stable")
NUMBERINGS = {
    "rising": np.arange(800),
    "falling, with steps": 90_000.0 - np.random.default_rng(0).integers(1, 90, 800).cumsum(),
    "in batches": np.arange(800) // 3,
    "as text": np.arange(1, 801).astype(str),
}


@pytest.mark.parametrize("numbers", NUMBERINGS.values(), ids=NUMBERINGS)
@pytest.mark.parametrize("options", [{}, {"soft_model": "naive_bayes", "numeric": list("abcdef")}])
def test_a_running_number_is_left_out(numbers, options):
    with pytest.warns(TableWarning, match="running number.*'id'"):
        model = ConformalClassifier(**options).fit(X.iloc[BY_LABEL].assign(id=numbers), y[BY_LABEL])
    expected = ConformalClassifier(**options).fit(X.iloc[BY_LABEL], y[BY_LABEL]).predict_p(NEW)
    np.testing.assert_array_equal(model.predict_p(NEW.assign(id=5)), expected)
    assert model.columns_["note"].iloc[-1].startswith("a running number")


def test_a_running_number_is_left_out_after_shuffling_too_and_harms_if_it_is_kept():
    numbered, new = X.assign(id=BY_LABEL.argsort()), NEW.assign(id=np.arange(1500) % 800)
    assert coverage(ConformalClassifier().fit(numbered, y), new, TRUTH) > 0.92
    assert coverage(ConformalClassifier(numeric=[*"abcdef", "id"]).fit(numbered, y), new, TRUTH) < 0.7


def test_measurements_and_times_are_no_running_numbers():
    random = np.random.default_rng(0)
    table = X.assign(
        income=random.choice(10**7, 800, replace=False),
        age=np.sort(random.integers(18, 90, 800)),
        day=pd.date_range("2020-01-01", periods=800),
        seconds=1.6e9 + 3600 * np.arange(800),
    )
    assert not ConformalClassifier().fit(table, y).fitted_model().schema.left_out


def test_the_days_just_after_the_training_rows_have_no_precedent():
    days = pd.date_range("2020-01-01", periods=815)
    model = ConformalClassifier().fit(X.iloc[BY_LABEL].assign(day=days[:800]), y[BY_LABEL])
    assert coverage(model, NEW.assign(day=np.resize(days[800:], 1500)), TRUTH) > 0.92


def test_your_own_model_does_not_see_a_running_number():
    table, new = X.iloc[BY_LABEL].assign(id=range(800)), NEW.assign(id=np.arange(1500) % 800)
    for gaps, holds in (("blank", True), ("as_given", False)):
        with pytest.warns(TableWarning, match="running number"):
            model = SplitConformalClassifier(ExtraTreesClassifier(20, random_state=0), gaps=gaps).fit(
                table, y[BY_LABEL]
            )
        assert (coverage(model, new, TRUTH) > 0.92) == holds


@pytest.mark.parametrize("n_rows", [99, 100, 102, 110])
def test_with_too_few_design_rows_naive_bayes_stands_in(n_rows):
    (X, y), (new, truth) = telling_table(0, n_rows), telling_table(1, 1000)
    model = ConformalClassifier(0.99).fit(X, y)
    assert coverage(model, new, truth) > 0.96
    assert model.predict_set(new).sum(axis=1).mean() < 2


@pytest.mark.parametrize("n_rows", [20, 22, 28])
def test_swapping_with_ranked_rows_where_naive_bayes_stands_in(n_rows):
    assert_super_uniform(swapped_p_values(*telling_table(0, n_rows)))


def test_the_default_model_can_start_online_from_no_rows():
    X, y = telling_table(0, 400)
    sets = ConformalClassifier(classes=range(3)).predict_online(X, y)[200:] > 0.1
    assert sets[np.arange(200), y[200:]].mean() > 0.85
    assert sets.sum(axis=1).mean() < 1.2


def test_picked_rows_teach_and_are_not_ranked(tmp_path):
    X, y = small_table(0, 6000)
    model = ConformalClassifier(0.9, soft_model="naive_bayes").fit(X[:300], y[:300])
    easiest = 300 + np.argsort(-model.predict_proba(X[300:3000])[np.arange(2700), y[300:3000]])[:900]
    before = model.predict_proba(X)
    model.partial_fit(X[easiest], y[easiest], rank=False).save(tmp_path / "model")
    assert (model.predict_proba(X) != before).any()
    assert load(tmp_path / "model").fitted_model().ranked_rows().size == 300
    assert coverage(model, X[3000:], y[3000:]) > 0.87
    assert coverage(model.fit(X[:300], y[:300]).partial_fit(X[easiest], y[easiest]), X[3000:], y[3000:]) < 0.8
    assert_equals_row_by_row(load(tmp_path / "model"), X[3000:3020], y[3000:3020])


def test_picked_rows_give_gaps_no_precedent():
    (X, y), (new, truth) = telling_table(0, 1500), telling_table(1, 1000)
    blank = {"key": None, "dose": np.nan}
    model = ConformalClassifier(0.9).fit(X[:1000], y[:1000]).partial_fit(X[1000:].assign(**blank), y[1000:], rank=False)
    assert coverage(model, new.assign(**blank), truth) > 0.86


def test_where_picked_rows_are_refused():
    X, y = small_table(0, 100)
    for model, cause in (
        (ConformalClassifier(), "First `fit`"),
        (ConformalClassifier(hard_model="naive_bayes").fit(X, y), "hard model must hold"),
        (SplitConformalClassifier(LogisticRegression()).fit(X, y), "no count tables"),
    ):
        with pytest.raises(InputError, match=cause):
            model.partial_fit(X, y, rank=False)


def test_picked_rows_on_the_command_line(sepset):
    X.assign(label=y)[:500].to_csv("train.csv", index=False)
    X.assign(label=y)[500:].to_csv("picked.csv", index=False)
    sepset("fit", "train.csv", "--label", "label", "-o", "model")
    n_ranked = load("model").fitted_model().n_ranked
    assert "Added 300 rows" in sepset("update", "model", "picked.csv", "--no-rank").err
    assert load("model").fitted_model().n_ranked == n_ranked


@pytest.mark.parametrize("n_uncertain", [1, 30, 300])
def test_new_cells_are_enumerated_where_few_ranked_rows_were_uncertain(monkeypatch, n_uncertain):
    random = np.random.default_rng(0)
    likeliest = random.integers(5, size=900)
    y = np.where(random.random(900) < 0.6, likeliest, (likeliest + random.integers(1, 5, 900)) % 5)
    cells = [{value: 0.6 if value == top else 0.1 for value in range(5)} for top in likeliest]
    rows, new = {"x": cells[:n_uncertain] + y[n_uncertain:600].tolist()}, {"x": cells[600:]}
    model = ConformalClassifier(0.9, soft_model="naive_bayes", draws=10).fit(rows, y[:600])
    assert coverage(model, new, y[600:]) > 0.88
    monkeypatch.setattr("sepset.fitted.predictor.unmatched", lambda new, *_: np.zeros(new.size, bool))
    assert n_uncertain > 100 or coverage(model, new, y[600:]) < 0.8


KINDS = {"pandas": lambda X: X, "polars": pl.from_pandas, "arrow": pa.Table.from_pandas, "array": np.asarray}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_your_own_model_is_covered_when_a_number_goes_blank(kind):
    (X, y), (new, truth) = telling_table(0, 2000), telling_table(1, 1000)
    X, new = X[["dose", "echo"]], new[["dose", "echo"]].assign(dose=np.nan)
    for gaps, holds in (("blank", True), ("as_given", False)):
        model = SplitConformalClassifier(HistGradientBoostingClassifier(max_iter=10), 0.9, gaps=gaps).fit(kind(X), y)
        assert (coverage(model, kind(new), truth) > 0.86) == holds
        np.testing.assert_allclose(model.predict_proba(kind(new)), model.estimator_.predict_proba(kind(new)))
    assert new["dose"].isna().all()


@pytest.mark.parametrize("is_frozen", [False, True])
def test_and_when_a_category_is_renamed_though_it_takes_no_gaps(is_frozen):
    (X, y), (new, truth) = telling_table(0, 2000), telling_table(1, 1000)
    X, new = X[["key", "hint"]].astype("category"), new[["hint", "key"]].assign(key="other")
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["key", "hint"]))
    own = make_pipeline(encoder, LogisticRegression())
    own = FrozenEstimator(own.fit(X[1000:], y[1000:])) if is_frozen else own
    model = SplitConformalClassifier(own, 0.9).fit(X[:1000], y[:1000])
    assert coverage(model, new, truth) > 0.86
    np.testing.assert_array_equal(model.predict_p(new[5:6]), model.predict_p(new)[5:6])
