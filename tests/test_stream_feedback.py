"""A stream counts each row once, against the set that it was issued, however its label arrives."""

import copy
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from released import RELEASED, new_rows
from tables import noisy_table, small_table, wandering

from sepset import (
    ConformalClassifier,
    GuaranteeWarning,
    InputError,
    StreamingConformalClassifier,
    TableWarning,
    evaluate,
    load,
)
from sepset.streams import level, prediction_log

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
START = 300


def make_stream(**options):
    return StreamingConformalClassifier(0.8, soft_model="naive_bayes", **options)


def make_rows(kind, row_count=900):
    """Rows that are unique, or that have only 81 possible values. Halfway, the labels change their meaning."""
    X, y = noisy_table(0, row_count) if kind == "unique" else small_table(0, row_count)
    return pd.DataFrame(X).add_prefix("x"), np.where(np.arange(row_count) < row_count // 2, y, (y + 1) % 2)


def fit_stream(kind, **options):
    X, y = make_rows(kind)
    numeric = list(X.columns) if kind == "unique" else []
    return make_stream(numeric=numeric, **options).fit(X[:START], y[:START]), X, y


def get_state(stream):
    model = stream.fitted_model()
    return model.n_rows, model.progress.level


@pytest.mark.parametrize(
    ("kind", "window", "overlap", "is_shuffled"),
    [
        ("unique", 50_000, 250, False),
        ("unique", 50_000, 250, True),
        ("unique", 50_000, 1, False),
        ("unique", 100, 900, False),
        ("categorical", 50_000, 250, False),
        ("categorical", 100, 900, False),
    ],
)
def test_rolling_export_equals_disjoint_batches(kind, window, overlap, is_shuffled):
    stream, X, y = fit_stream(kind, window=window)
    expected = copy.deepcopy(stream)
    for start in range(START, len(y), 100):
        old_rows, new_rows = np.arange(max(start - overlap, 0), start), np.arange(start, start + 100)
        rows = np.append(np.random.default_rng(start).permutation(old_rows) if is_shuffled else old_rows, new_rows)
        stream.predict_set(X.iloc[rows if overlap > 1 else new_rows])
        with pytest.warns(TableWarning, match=f"{len(old_rows)} of these {len(rows)} rows repeat"):
            stream.partial_fit(X.iloc[rows], y[rows])
        assert get_state(stream) == get_state(expected.partial_fit(X.iloc[new_rows], y[new_rows]))


@pytest.mark.parametrize("is_renumbered", [False, True])
def test_duplicates_are_recognized_across_a_model_file_with_or_without_their_ids(tmp_path, is_renumbered):
    X, y = make_rows("unique" if is_renumbered else "categorical")
    X = X.assign(id=np.arange(len(y)))
    make_stream().fit(X[:START], y[:START]).save(tmp_path / "model")
    rows = np.random.default_rng(0).permutation(np.arange(100, 400))
    export = X.iloc[rows].assign(id=np.arange(300)) if is_renumbered else X.iloc[rows]
    assert get_state(load(tmp_path / "model").partial_fit(export, y[rows]))[0] == 400


def test_replay_and_repeats_option_on_an_overlap():
    stream, X, y = fit_stream("unique")
    expected = copy.deepcopy(stream)
    assert get_state(copy.deepcopy(stream).set_params(repeats="keep").partial_fit(X[200:400], y[200:400]))[0] == 500
    np.testing.assert_array_equal(stream.replay(X[200:400], y[200:400])[100:], expected.replay(X[300:400], y[300:400]))
    assert get_state(stream) == get_state(expected)


@pytest.mark.parametrize("batch_size", [1, 7, 200])
def test_rows_that_are_equal_by_chance_are_all_learned(batch_size):
    stream, X, y = fit_stream("categorical")
    for start in range(START, START + 30 * batch_size, batch_size):
        stream.partial_fit(X[start : start + batch_size], y[start : start + batch_size])
    assert get_state(stream)[0] == min(START + 30 * batch_size, len(y))


def test_readings_of_a_stuck_sensor_are_all_learned():
    X, y = noisy_table(0, 3000)
    stream = make_stream(numeric=list(X.columns)).fit(X, y)
    assert get_state(stream.partial_fit(X[-1:], y[-1:]))[0] == 3000  # a retry, which was not predicted
    for _ in range(5):
        stream.predict_set(X[-1:])
        stream.partial_fit(X[-1:], y[-1:])
    assert get_state(stream)[0] == 3005


@pytest.mark.parametrize("kind", ["unique", "categorical"])
@pytest.mark.parametrize(("batch_size", "delay"), [(1, 60), (20, 100)])
def test_late_labels_are_judged_against_the_logged_sets(tmp_path, kind, batch_size, delay):
    stream, X, y = fit_stream(kind)
    expected, sets = copy.deepcopy(stream), {}
    for start in range(START, 600, batch_size):
        batch, late = X[start : start + batch_size], slice(start - delay, start - delay + batch_size)
        sets[start] = stream.predict_set(batch)
        if start % 3 == 0:
            stream.predict_frame(batch)
        if start == 500:
            stream.save(tmp_path / "model")
            stream = load(tmp_path / "model")
        if late.start >= START:
            stream.partial_fit(X[late], y[late])
            expected.partial_fit(X[late], y[late], sets=sets[late.start])
    assert get_state(stream) == get_state(expected)


def test_late_labels_may_come_in_any_order_and_after_a_new_class():
    stream, X, y = fit_stream("unique")
    sets = stream.predict_set(X[300:400])
    stream.partial_fit(X[400:700], np.append(y[400:699], -1))
    expected, rows = copy.deepcopy(stream), np.random.default_rng(0).permutation(100)[:70]
    stream.partial_fit(X.iloc[300 + rows], y[300 + rows])
    assert get_state(stream) == get_state(expected.partial_fit(X.iloc[300 + rows], y[300 + rows], sets=sets[rows]))


def test_predictions_that_never_get_a_label_do_not_affect_prompt_labels():
    stream, X, y = fit_stream("categorical")
    expected = copy.deepcopy(stream)
    expected.replay(X[300:500], y[300:500])
    stream.predict_set(X[500:])
    for row in range(300, 500):
        stream.predict_set(X[row : row + 1])
        stream.partial_fit(X[row : row + 1], y[row : row + 1])
    assert get_state(stream) == get_state(expected)


def test_log_is_bounded_and_warns_of_evicted_sets(monkeypatch):
    monkeypatch.setattr(prediction_log, "MAX_LOGGED_ROWS", 100)
    stream, X, y = fit_stream("unique")
    stream.predict_set(X[300:])
    assert stream.fitted_model().progress.log.get_state().entries.size == 100
    with warnings.catch_warnings(action="error", category=GuaranteeWarning):
        stream.partial_fit(X[850:], y[850:])
    with pytest.warns(GuaranteeWarning, match="50 of these rows are not among them"):
        stream.partial_fit(X[300:350], y[300:350])


def test_command_line_logs_its_sets_in_the_model_file(sepset, monkeypatch):
    stream, X, y = fit_stream("unique")
    stream.save("model")
    for name, rows in {"first.csv": slice(300, 400), "second.csv": slice(400, 800)}.items():
        X[rows].assign(y=y[rows]).to_csv(name, index=False)
    sets = [row["set"] for row in sepset("predict", "model", "first.csv").rows]
    for name in ("second.csv", "first.csv", "first.csv"):
        sepset("update", "model", name, "--label", "y")
    stream.partial_fit(X[400:800], y[400:800]).partial_fit(X[300:400], y[300:400], sets=sets)
    assert get_state(load("model")) == get_state(stream)
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert "read-only, so these sets are not logged" in sepset("predict", "model", "first.csv").err


def test_lag_features_apply_only_to_the_row_after_a_label():
    X, y = wandering(1, 800)
    stream = StreamingConformalClassifier(0.9).fit(X[:600], y[:600])
    stream.replay(X[600:700], y[600:700])
    assert stream.fitted_model().progress.memory is not None
    row_by_row, other_order = copy.deepcopy(stream), copy.deepcopy(stream)
    p_values = stream.predict_p(X[700:760])
    np.testing.assert_array_equal([row_by_row.predict_p(X[row : row + 1])[0] for row in range(700, 760)], p_values)
    np.testing.assert_array_equal(row_by_row.predict_p(X[700:701]), p_values[:1])
    assert stream.predict_proba(X[700:760])[0].max() > 0.8 > np.median(stream.predict_proba(X[700:760]).max(axis=1))
    assert other_order.predict_p(X.iloc[[701, 700]])[1].sum() > p_values[0].sum()
    assert (p_values[np.arange(60), stream.classes_.searchsorted(y[700:760])] > 0.1).mean() > 0.85


def test_stream_from_a_version_2_file_warns_until_it_can_mask_lag_features():
    stream, (X, y) = load(RELEASED / "version2-stream.sepset"), new_rows("stream")
    with pytest.warns(GuaranteeWarning, match="cannot mask its lag features"):
        stream.predict_set(X)
    with warnings.catch_warnings(action="error", category=GuaranteeWarning):
        stream.partial_fit(X[:6], y[:6]).predict_set(X[6:])


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("pending_count", [1, 2, 5, 20, 300])
def test_documented_bound_holds_with_late_labels(is_ordered, pending_count):
    for target in (0.01, 0.1, 0.5):
        state, is_narrow, is_missed = level.Level(is_ordered=is_ordered), [], []
        for row in range(4000):
            is_narrow.append(state.error(target) != level.EVERY_LABEL)
            is_missed.append(is_narrow[-1])
            if (late := row + 1 - pending_count) >= 0:
                state = state.after(level.Feedback(is_missed[late], [is_missed[late]], is_narrow[late]), target)
        assert np.cumsum(np.array(is_missed) - target).max() <= max(15, 6 * target * pending_count) + pending_count


def test_model_file_has_no_values_of_identifier_columns(tmp_path):
    X, y = noisy_table(0, 700)
    letters = np.random.default_rng(0).choice(list("bcdfgklmnprst"), (700, 8))
    names = [f"Surname {''.join(row)}" for row in letters]
    X = X.assign(email=[f"user{row}@example.org" for row in range(700)], account=np.arange(700) + 987_654_000)
    stream = StreamingConformalClassifier(0.8).fit(X[:400].assign(name=names[:400]), y[:400])
    stream.partial_fit(X[400:410].assign(name=names[400:410]), y[400:410]).save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert not [text for text in (b"@example.org", b"Surname", np.int64(987_654_005).tobytes()) if text in content]
    later = X[410:].assign(name=names[410:])
    np.testing.assert_array_equal(load(tmp_path / "model").replay(later, y[410:]), stream.replay(later, y[410:]))


def test_partial_fit_takes_classes_as_scikit_learn_does():
    X, y = small_table(0, 60)
    stream = make_stream().partial_fit(X[:30], y[:30], [0, 1, 2, 7]).partial_fit(X[30:], y[30:], classes=[0, 1, 2, 7])
    assert stream.classes_.tolist() == [0, 1, 2, 7]
    with pytest.raises(InputError, match="classes has 8"):
        stream.partial_fit(X, y, classes=[0, 8])
    with pytest.raises(InputError, match="as sets="):
        stream.partial_fit(X, y, stream.predict_set(X))


def test_unfitted_stream_has_the_same_output_columns():
    X, y = small_table(0, 60)
    stream = make_stream(classes=[0, 1, 2])
    before = stream.predict_frame(X, with_probabilities=True)
    assert list(before.columns) == list(stream.fit(X, y).predict_frame(X, with_probabilities=True).columns)
    np.testing.assert_allclose(before["probability_0"], 1 / 3)


def test_evaluation_in_order_shows_a_delayed_replay():
    X, y = make_rows("categorical")
    result = evaluate(ConformalClassifier(0.8, soft_model="naive_bayes"), X, y, in_order=True)
    assert [course.delay for course in result.courses.values()] == [None, 0, 72]
    assert "learns each label 72 rows late" in str(result)
    delayed = evaluate(make_stream(), X, y, delay=72).courses
    assert list(delayed) == ["fitted once", "stream"]
    assert delayed["stream"].size == result.courses["stream with late labels"].size
