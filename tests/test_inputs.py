"""Tables as people have them."""

import datetime as dt
import os
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks
from tables import coverage, mixed_table, small_table

from sepset import (
    ConformalClassifier,
    InputError,
    SepsetWarning,
    SplitConformalClassifier,
    StreamingConformalClassifier,
    Structure,
)
from sepset.encoding.columns import Objects, object_array
from sepset.fitted.summary import Summary

X, y = mixed_table(0, 600)
X_NEW, Y_NEW = mixed_table(1, 400)
TEXT = ["colour", "shape", "note", "id"]


@pytest.fixture(scope="module")
def model():
    return ConformalClassifier().fit(X, y)


@pytest.mark.filterwarnings("ignore::sepset.SepsetWarning")
@parametrize_with_checks(
    [
        ConformalClassifier(),
        SplitConformalClassifier(LogisticRegression()),
        StreamingConformalClassifier(soft_model="naive_bayes"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def mixed_gaps(frame):
    gaps = object_array([None, np.nan, pd.NA] * len(frame))[: len(frame)]
    return pd.DataFrame(
        {name: np.where(column.isna(), gaps, column.to_numpy(object)) for name, column in frame.items()}
    )


FORMS = {
    "object": lambda frame: frame.astype(object),
    "string": lambda frame: frame.astype(dict.fromkeys(TEXT, "string")),
    "python string": lambda frame: frame.astype(dict.fromkeys(TEXT, "string[python]")),
    "category": lambda frame: frame.astype("category"),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "mixed gaps": mixed_gaps,
    "floats for integers": lambda frame: frame.astype({"shelf": float}),
    "text for integers": lambda frame: frame.astype({"shelf": str}),
    "polars": pl.from_pandas,
    "polars enum": lambda frame: pl.from_pandas(frame).cast(
        {"colour": pl.Enum(["red", "green", "blue"]), "note": pl.Categorical}
    ),
    "pyarrow": pa.Table.from_pandas,
    "pyarrow chunks": lambda frame: pa.concat_tables([pa.Table.from_pandas(frame)] * 2).slice(len(frame) // 2 * 2),
    "pyarrow dictionary": lambda frame: pa.Table.from_pandas(frame.astype({"colour": "category", "note": "category"})),
    "array": lambda frame: frame.to_numpy(),
    "lists": lambda frame: frame.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_answer(model, form):
    convert, expected = FORMS[form], model.predict_p(X_NEW)
    np.testing.assert_array_equal(model.predict_p(convert(X_NEW)), expected)
    np.testing.assert_array_equal(model.predict_p(convert(X_NEW[:6])), expected[:6])
    np.testing.assert_array_equal(ConformalClassifier().fit(convert(X), y).predict_p(X_NEW), expected)


def test_which_cells_are_one_value():
    same = [
        [1, 1.0, "1", True, np.int8(1), np.float32(1)],
        [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")],
        [-2.5, "-2.5"],
        [0, -0.0, "0"],
        [0.1, "0.1"],
        [2**60 + 1, np.int64(2**60 + 1)],
        [dt.date(2020, 1, 2), dt.datetime(2020, 1, 2), pd.Timestamp("2020-01-02"), np.datetime64("2020-01-02")],
        ["é", np.str_("é"), "é".encode()],
        *([text] for text in ["01", "001", "1.0", "1.", "-0", ".1", "0.10", "", " ", "-", "a\0b", "a", "nan", 2**60]),
    ]
    codes = [{int(Objects(object_array([value, None])).codes()[0]) for value in values} for values in same]
    assert all(len(found) == 1 for found in codes)
    assert len(set.union(*codes)) == len(same)


def test_dates_are_quantities_in_any_library():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400)})
    late = np.arange(400) > 250
    expected = ConformalClassifier().fit(days, late).predict_p(days)
    assert (expected.argmax(axis=1) == late).mean() > 0.95
    for other in (
        pl.from_pandas(days),
        pl.from_pandas(days).cast(pl.Date),
        pa.Table.from_pandas(days),
        days.astype(object),
    ):
        np.testing.assert_array_equal(ConformalClassifier().fit(other, late).predict_p(days), expected)


def test_an_unseen_category_gets_an_ordinary_answer(model):
    answer = model.predict_frame(X_NEW.assign(colour="mauve"))
    assert answer.filter(like="p_").stack().between(0, 1).all()
    assert answer["confidence"].mean() < model.predict_frame(X_NEW)["confidence"].mean()


@pytest.mark.parametrize("labels", [[1, 2, 3], [-1, 1, -1], ["b", "a", "c"], [True, False, True], [2.0, 1.0, 5.0]])
@pytest.mark.parametrize("wrap", [list, np.array, pl.Series, pa.array, lambda v: pd.Series(v, index=[7] * len(v))])
def test_labels_come_back_as_given_and_pair_by_position(labels, wrap):
    rows = pd.DataFrame({"a": list("xyz") * 20}, index=np.random.default_rng(0).permutation(60))
    model = ConformalClassifier(soft_model="naive_bayes").fit(rows, wrap(labels * 20))
    assert model.classes_.tolist() == sorted(set(labels))
    predicted = model.predict(rows[:3]).tolist()
    assert predicted == labels
    assert type(predicted[0]) is type(labels[0])


@pytest.mark.parametrize(
    "convert", [lambda frame: frame.set_axis(frame.index * 2), pl.from_pandas, pa.Table.from_pandas]
)
def test_the_answer_is_a_frame_of_the_callers_kind(model, convert):
    rows = convert(X_NEW)
    answer = model.predict_frame(rows)
    assert type(answer) is type(rows)
    if isinstance(answer, pd.DataFrame):
        assert answer.index.equals(rows.index)
    else:
        answer = answer.to_pandas()
    assert list(answer) == ["prediction", "confidence", "credibility", "set", "p_keep", "p_mend", "p_scrap"]
    p_values, best = model.predict_p(X_NEW), model.predict(X_NEW)
    assert answer["prediction"].tolist() == best.tolist()
    np.testing.assert_array_equal(answer["credibility"], p_values.max(axis=1))
    np.testing.assert_array_equal(answer["confidence"], 1 - (p_values * (model.classes_ != best[:, None])).max(axis=1))
    assert [list(labels) for labels in answer["set"]] == [
        model.classes_[row].tolist() for row in model.predict_set(X_NEW)
    ]
    assert len(model.predict_frame(convert(X_NEW[:0]))) == 0


def test_columns_are_matched_by_name(model):
    shuffled = X_NEW[X_NEW.columns[::-1]].assign(label=Y_NEW, extra=[[1]] * len(X_NEW))
    np.testing.assert_array_equal(model.predict_p(shuffled), model.predict_p(X_NEW))
    np.testing.assert_array_equal(model.predict_p(shuffled[:2]), model.predict_p(X_NEW[:2]))
    with pytest.raises(InputError, match=r"lack the training column\(s\) 'colour'. Did you mean 'Color'\?"):
        model.predict(X_NEW.rename(columns={"colour": "Color"}))


def test_an_id_does_no_harm(model):
    without = ConformalClassifier().fit(X.drop(columns="id"), y)
    np.testing.assert_array_equal(model.predict_p(X_NEW), without.predict_p(X_NEW))


def test_memory_follows_the_distinct_rows():
    wide = np.random.default_rng(0).integers(9, size=(500, 70))
    model = ConformalClassifier(soft_model="exchangeable").fit(wide, wide[:, 0] % 2)
    assert len(model.fitted_model().summary.tables.counts) == 501
    model.fit(np.zeros((1_000_000, 2), np.int8), np.arange(1_000_000) % 2)
    assert len(model.fitted_model()._predictor.ranker.sorted_rows.rows.labels) == 2


@pytest.mark.parametrize("options", [{}, {"soft_model": "naive_bayes", "numeric": []}])
def test_2000_columns_with_huge_numbers(options):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    rows = (random.random((300, 2000)) < 0.2 + 0.6 * labels[:, None]).astype(float)
    rows[:, :3] = random.choice([np.inf, -np.inf, 1.7e308, -1.7e308, 1e-310, 0.5, 3.0, 4.0], size=(300, 3))
    model = ConformalClassifier(**options).fit(rows[:200], labels[:200])
    p_values = model.predict_p(rows[200:])
    assert ((p_values > 0) & (p_values <= 1)).all()
    assert len(np.unique(p_values)) > 20  # probabilities that round to 1 would all tie
    np.testing.assert_allclose(model.predict_proba(rows[200:]).sum(axis=1), 1)
    assert model.score(rows[200:], labels[200:]) == 1


@pytest.mark.parametrize("soft_model", ["auto", "naive_bayes"])
def test_lone_absent_and_single_classes(soft_model):
    model = ConformalClassifier(
        soft_model=soft_model, numeric=["size"], classes=["keep", "mend", "scrap", "lone", "none"]
    )
    assert coverage(model.fit(X, ["lone", *y[1:]]), X_NEW, Y_NEW) > 0.9
    assert model.set_params(classes=None).fit(X, ["keep"] * len(X)).predict_set(X_NEW).all()


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", None, np.nan, "b"] * 150, "300 missing label.*first in row 1"),
        (np.linspace(0, 1, 600), "continuous, and labels must be classes"),
        (X["id"], "600 different values in 600 rows"),
        (["a", 2] * 300, "mix types"),
        (y[:5], "600 rows and y has 5"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        ConformalClassifier().fit(X, labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"soft_model": "naive bayes"}, "Did you mean 'naive_bayes'"),
        ({"measure": 3}, "measure must be one of"),
        ({"prior": -1}, "prior must be a number"),
        ({"per_class": "yes"}, "True or False"),
        ({"per_group": "shelve"}, "per_group names 'shelve'.*Did you mean 'shelf'"),
        ({"numeric": ["sise"]}, "numeric names 'sise'"),
        ({"classes": ["keep"]}, "outside the model's classes"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"soft_model": Structure([["color", "y"]], "y")}, "soft_model names 'color'.*'colour'"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        ConformalClassifier(**options).fit(X, y)


@pytest.mark.parametrize("soft_model", ["auto", "naive_bayes"])
def test_bad_tables_are_refused_by_place(soft_model):
    model = ConformalClassifier(soft_model=soft_model, numeric=["size"])
    with pytest.raises(InputError, match="more than one column named 'size'"):
        model.fit(X[["size", "size"]], y)
    with pytest.raises(InputError, match=r"Row \d+ of column 'note' holds a list"):
        model.fit(X.assign(note=[["a"]] * len(X)), y)
    with pytest.raises(InputError, match="20,001 columns"):
        model.fit(np.zeros((2, 20_001)), [0, 1])


def test_fixed_models_warn_of_fractions_and_bin_on_request():
    with pytest.warns(SepsetWarning, match="'size' hold fractions"):
        assert len(ConformalClassifier(soft_model="naive_bayes").fit(X, y).design_rows_) == 0
    structure = Structure([["colour", "shape", "size", "y"]], label="y")
    binned = ConformalClassifier(soft_model=structure, numeric=["size"]).fit(X, y)
    assert len(binned.design_rows_) > 0
    assert binned.score(X_NEW, Y_NEW) > 0.75


def test_a_stream_survives_pickle_and_memory_maps(tmp_path):
    model = ConformalClassifier().fit(X[:400], y[:400])
    joblib.dump(model, tmp_path / "model")
    copies = [
        pickle.loads(pickle.dumps(model)),
        joblib.load(tmp_path / "model", mmap_mode="r"),
        clone(model).fit(X[:400], y[:400]),
    ]
    expected = model.partial_fit(X[400:], y[400:]).predict_p(X_NEW)
    for copy in copies:
        np.testing.assert_array_equal(copy.partial_fit(X[400:], y[400:]).predict_p(X_NEW), expected)


def test_learning_a_batch_equals_learning_its_rows():
    rows, labels = small_table(0, 80)
    streamed = ConformalClassifier(soft_model="naive_bayes")
    for i in range(80):
        streamed.partial_fit(rows[i : i + 1], labels[i : i + 1], classes=[0, 1, 2])
    whole = ConformalClassifier(soft_model="naive_bayes", classes=[0, 1, 2]).fit(rows, labels)
    np.testing.assert_array_equal(streamed.predict_p(rows), whole.predict_p(rows))


def test_a_failed_or_interrupted_partial_fit_changes_nothing(monkeypatch):
    model = ConformalClassifier().fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(InputError, match="'burn', outside the model's classes"):
        model.partial_fit(X_NEW, [*Y_NEW[1:], "burn"])

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Summary, "_offer", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X_NEW, Y_NEW)
    assert pickle.dumps(model) == before


def test_partial_fit_says_when_a_refit_would_pay():
    with pytest.warns(SepsetWarning, match="refit"):
        ConformalClassifier().fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])


def test_results_do_not_depend_on_string_hashing(model):
    code = (
        "from tables import mixed_table; from sepset import ConformalClassifier;"
        "print(ConformalClassifier().fit(*mixed_table(0, 600)).predict_proba(mixed_table(1, 400)[0]).tobytes().hex())"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "123", "OMP_NUM_THREADS": "1"}
    other = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment, capture_output=True
    )
    assert other.stdout.decode().strip() == model.predict_proba(X_NEW).tobytes().hex()
