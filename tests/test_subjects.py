"""Several rows to a subject, whether or not the user says so."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logit
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from tables import coverage, mixed_table, noisy_table, visits
from test_online import assert_equals_row_by_row

from sepset import (
    ConformalClassifier,
    GuaranteeWarning,
    InputError,
    SepsetWarning,
    SplitConformalClassifier,
    TableWarning,
    load,
    monitor,
)
from sepset.encoding import vocabulary
from sepset.fitted import fitting, plan

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes", "numeric": ["height", "weight", "marker"]}
MODELS = {
    "learned": lambda **options: ConformalClassifier(0.9, **options),
    "naive Bayes": lambda **options: ConformalClassifier(0.9, **NB, **options),
    "split": lambda **options: SplitConformalClassifier(ExtraTreesClassifier(20, random_state=0), 0.9, **options),
}


def mean_coverage(model, change=lambda X: X):
    tables = [(*visits(seed, 400), *visits(seed + 50, 400)) for seed in range(3)]
    return np.mean([coverage(model.fit(change(X), y), change(new), truth) for X, y, new, truth in tables])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("options", [{"subject": "patient"}, {"subject": "patient", "per_class": True}, {}])
def test_new_subjects_are_covered(name, options):
    assert 0.87 < mean_coverage(MODELS[name](**options)) < 0.99


@pytest.mark.parametrize("name", ["learned", "split"])
def test_they_are_not_if_the_column_goes_unnoticed(monkeypatch, name):
    monkeypatch.setattr(fitting, "likely_subject", lambda *_: None)
    inside_the_range = lambda X: X.assign(patient=X["patient"] * 7919 % 1_000_003)  # noqa: E731
    assert mean_coverage(MODELS[name](), inside_the_range) < 0.8


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(patient=X["patient"] * 7919 % 1_000_003),
        lambda X: X.assign(patient=X["patient"].map("P-{}".format)),
        lambda X: X.assign(patient=np.sin(X["patient"])),  # no ID, but a measurement that never changes
    ],
)
@pytest.mark.parametrize("most_values", [4096, 50])
def test_a_likely_subject_is_noticed_in_any_form(monkeypatch, change, most_values):
    for module in (vocabulary, plan):
        monkeypatch.setattr(module, "MOST_VALUES", most_values)
    model = ConformalClassifier(0.9)
    with pytest.warns(TableWarning, match="'patient' looks like a subject"):
        assert mean_coverage(model, change) > 0.87
    X, _ = visits(2, 400)
    assert model.predict_set(change(X)).sum(axis=1).mean() < 1.3  # the subjects that it knows lose nothing


def test_a_few_subjects_with_many_rows_are_noticed_too():
    (X, y), (new, truth) = visits(0, 25, most_visits=100), visits(1, 100)
    assert (
        coverage(ConformalClassifier().fit(X.assign(patient=X["patient"] * 50), y), new.assign(patient=75), truth) == 1
    )


def test_telling_columns_are_not_taken_for_subjects():
    random = np.random.default_rng(0)
    age, region = random.integers(18, 90, 3000), random.integers(35, size=3000)
    X = pd.DataFrame({"age": age, "region": pd.Series(region).map("r{}".format)}).sort_values("age")
    y = (X["age"] + 8 * (region[X.index] % 4) + random.normal(size=3000) * 12 > 66).to_numpy()
    for table in (X, y), mixed_table(0, 2000), noisy_table(0, 2000):
        assert ConformalClassifier().fit(*table).fitted_model().schema.likely_subject is None


def test_p_values_weigh_each_subject_once():
    (X, y), (new, _) = visits(0, 60, most_visits=20), visits(1, 10)
    frozen = LogisticRegression().fit(*(lambda X, y: (X.drop(columns="patient"), y))(*visits(2, 50)))
    model = SplitConformalClassifier(FrozenEstimator(frozen), subject="patient", gaps="as_given").fit(X, y)
    own = logit(frozen.predict_proba(X.drop(columns="patient"))[np.arange(len(y)), y])
    weights = 1 / X.groupby("patient")["patient"].transform("size").to_numpy()
    candidates = logit(frozen.predict_proba(new.drop(columns="patient")))
    np.testing.assert_allclose(model.predict_p(new), (1 + (own <= candidates[:, :, None]) @ weights) / 61)


@pytest.mark.parametrize("options", [NB, {}])
def test_swapping_with_ranked_subjects(options):
    """Over the subjects in turn as the new one, and a row of each at random, errors come at no more than the rate."""
    X, y = visits(0, 45, most_visits=3)
    y[X["patient"] == X["patient"].iloc[-1]] = 7
    options = {"subject": "patient", "confidence_level": 0.8, **options}
    is_old = X["patient"] < 44
    ranked = X["patient"][
        ConformalClassifier(**options).fit(X[is_old], y[is_old]).fitted_model().ranked_rows().positions
    ]
    p_values, weights = [], []
    for patient in [*ranked.unique(), 44]:
        is_new = X["patient"] == patient
        renamed = X.assign(patient=X["patient"].replace({44: patient}))
        model = ConformalClassifier(**options).fit(renamed[~is_new], y[~is_new])
        answer, label = model.fitted_model().answer(X[is_new]), y[is_new][0]
        p_values += list(
            answer.p_values[:, model.classes_ == label][:, 0] if label in model.classes_ else answer.new_label
        )
        weights += [1 / is_new.sum()] * is_new.sum()
    for error in p_values:
        assert np.average(np.array(p_values) <= error, weights=weights) <= error + 1e-9


def test_no_subject_is_both_learned_from_and_ranked_even_after_updates():
    X, y = visits(0, 300)
    late = np.random.default_rng(0).random(len(y)) < 0.4
    model = ConformalClassifier(subject="patient").fit(X[~late], y[~late]).partial_fit(X[late], y[late])
    patients = np.concatenate([X["patient"][~late], X["patient"][late]])
    fitted = model.fitted_model()
    is_ranked = np.isin(patients, patients[fitted.ranked_rows().positions])
    assert fitted.ranked_rows().size == is_ranked.sum()
    assert not is_ranked[model.design_rows_].any()
    assert fitted.tables.counts[fitted.tables.table_of == 0].sum() == (~is_ranked).sum()
    assert model.columns_.set_index("column").loc["patient", "use"] == "subject"


def test_new_rows_need_no_subject_and_rows_to_learn_from_do():
    X, y = visits(0, 200)
    model = ConformalClassifier(subject=0).fit(X.to_numpy(), y)
    np.testing.assert_array_equal(model.predict_p(X.to_numpy()[:, 1:]), model.predict_p(X.to_numpy()))
    for name in MODELS:
        model = MODELS[name](subject="patient").fit(X, y)
        np.testing.assert_array_equal(model.predict_p(X.drop(columns="patient")), model.predict_p(X))
        for learn in (model.partial_fit, model.predict_online):
            with pytest.raises(InputError, match="need the column 'patient'"):
                learn(X.drop(columns="patient"), y)


@pytest.mark.parametrize("options", [{"subject": "patient"}, {"subject": "patient", **NB}, {}])
def test_chunks_dask_and_model_files_give_the_same(monkeypatch, tmp_path, options):
    monkeypatch.setattr(plan, "MOST_RANKED", 150)
    (X, y), (new, _) = visits(0, 500), visits(1, 30)
    model = ConformalClassifier(**options).fit(X, y)
    model.save(tmp_path / "model")
    table = X.assign(label=y)
    others = [
        load(tmp_path / "model"),
        ConformalClassifier(**options).fit(pl.from_pandas(table).lazy(), "label"),
        ConformalClassifier(**options).fit(dd.from_pandas(table, npartitions=7), "label"),
    ]
    for other in others:
        np.testing.assert_array_equal(other.predict_p(new), model.predict_p(new))
        np.testing.assert_array_equal(other.predict_typicality(new), model.predict_typicality(new))


def test_past_the_cap_subjects_take_turns(monkeypatch):
    monkeypatch.setattr(plan, "MOST_RANKED", 200)
    X, y = visits(0, 200, most_visits=100)
    assert ConformalClassifier(subject="patient", **NB).fit(X, y).fitted_model().n_ranked == 99


def test_online_equals_row_by_row():
    X, y = visits(0, 60, most_visits=3)
    assert_equals_row_by_row(ConformalClassifier(subject="patient", **NB).fit(X[:90], y[:90]), X[90:], y[90:])


def test_uncertain_labels_with_subjects():
    (X, y), (new, truth) = visits(0, 400), visits(1, 400)
    doubtful = [{label: 0.999, (label + 1) % 3: 0.001} for label in y]
    assert coverage(ConformalClassifier(0.9, subject="patient").fit(X, doubtful), new, truth) > 0.86


def test_picked_rows_of_ranked_subjects_are_skipped_with_a_note():
    X, y = visits(0, 200)
    model = ConformalClassifier(subject="patient").fit(X[::2], y[::2])
    before = model.fitted_model()
    with pytest.warns(SepsetWarning, match="Skipped .* set aside for ranking"):
        after = model.partial_fit(X[1::2], y[1::2], rank=False).fitted_model()
    assert after.ranked_rows().size == before.ranked_rows().size
    assert before.class_sizes.sum() < after.class_sizes.sum() < len(y)


def test_too_few_subjects_give_full_sets_and_say_so():
    X, y = visits(0, 15, most_visits=40)
    with pytest.warns(GuaranteeWarning, match="at least 19 ranked subjects"):
        assert ConformalClassifier(subject="patient").fit(X, y).predict_set(X).all()


def test_what_cannot_go_with_a_subject():
    X, y = visits(0, 50)
    with pytest.raises(InputError, match=r"subject names 'patent'.*Did you mean 'patient'"):
        ConformalClassifier(subject="patent").fit(X, y)
    with pytest.raises(InputError, match="hard model takes rows to be independent"):
        ConformalClassifier(subject="patient", hard_model="naive_bayes").fit(X, y)
    with pytest.raises(InputError, match="Monitoring needs rows that are independent"):
        monitor(ConformalClassifier(subject="patient").fit(X, y), X, y)


def test_on_the_command_line(sepset):
    (X, y), (new, _) = visits(0, 200), visits(1, 5)
    X.assign(label=y).to_csv("train.csv", index=False)
    new.drop(columns="patient").to_csv("new.csv", index=False)
    assert "name it as the --subject" in sepset("fit", "train.csv", "--label", "label", "-o", "model").err
    assert "subject" in sepset("fit", "train.csv", "--label", "label", "--subject", "patient", "-o", "model").out
    found = [float(row["p_0"]) for row in sepset("predict", "model", "new.csv").rows]
    np.testing.assert_allclose(found, ConformalClassifier(subject="patient").fit(X, y).predict_p(new)[:, 0], atol=1e-5)


@pytest.mark.parametrize("value_count", [40, 300])
def test_sorting_by_label_does_not_make_a_column_look_like_a_subject(value_count):
    random = np.random.default_rng(0)
    codes, y = random.integers(value_count, size=1500), np.sort(random.integers(2, size=1500))
    X = pd.DataFrame({"amount": codes, "city": [f"city {code}" for code in codes]})
    model = ConformalClassifier(soft_model="naive_bayes", repeats="keep").fit(X, y)
    assert model.fitted_model().schema.likely_subject is None


def test_a_subject_is_still_found_in_a_table_sorted_by_label():
    X, y = visits(0, 200)
    order = y.argsort(kind="stable")
    model = ConformalClassifier(soft_model="naive_bayes").fit(X.iloc[order], y[order])
    assert model.fitted_model().schema.likely_subject == "patient"
