"""A stream keeps its rate whatever comes, and is the same stream however its rows and labels are handed to it."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from tables import mixed_table, small_table, wandering

import sepset as package
from sepset import ConformalClassifier, InputError, StreamingConformalClassifier, metrics
from sepset.streams import level, schedule

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}


def flipping(seed, n_rows):
    X, y = small_table(seed, n_rows)
    return X, np.where(np.arange(n_rows) < n_rows // 2, y, (y + 1) % 3)


def by_hand(model, X, y, delay=0):
    """Each set as a list of labels."""
    issued, lists = [], []
    for i in range(len(y) + delay):
        if i < len(y):
            issued.append(model.predict_set(X[i : i + 1]))
            lists.append(getattr(model, "classes_", np.array(model.classes or []))[issued[-1][0]].tolist())
        if i >= delay:
            late = slice(i - delay, i - delay + 1)
            model.partial_fit(X[late], y[late], sets=issued[late][0] if delay or i % 2 else None)
    return lists


def as_lists(model, sets):
    return [model.classes_[own].tolist() for own in sets]


@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("start", ["fitted", "no rows", "classes"])
def test_a_replay_equals_predicting_and_learning_row_by_row(start, delay):
    X, y = flipping(0, 460)
    y[[150, 151, 300]] = -1, -1, 9
    model = StreamingConformalClassifier(0.8, window=150, classes=[0, 2] if start == "classes" else None, **NB)
    if start == "fitted":
        model.fit(X[:40], y[:40])
    other = copy.deepcopy(model)
    assert as_lists(model, model.replay(X[40:], y[40:], delay)) == by_hand(other, X[40:], y[40:], delay)
    assert model.classes_.tolist() == [-1, 0, 1, 2, 9]
    assert model.fitted_model().progress.level == other.fitted_model().progress.level


@pytest.mark.parametrize("delay", [0, 2])
def test_so_it_does_with_a_memory_of_the_last_row_and_across_a_model_file(tmp_path, delay):
    X, y = wandering(0, 480)
    model = StreamingConformalClassifier(0.8).fit(X[:300], y[:300])
    model.replay(X[300:370], y[300:370])
    assert model.fitted_model().progress.memory.changing == ["price"]
    model.save(tmp_path / "m")
    others = [package.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))]
    assert others[0].get_params() == model.get_params()
    expected = as_lists(model, model.replay(X[370:], y[370:], delay))
    assert by_hand(others[0], X[370:], y[370:], delay) == as_lists(model, others[1].replay(X[370:], y[370:], delay))
    assert as_lists(model, package.load(tmp_path / "m").replay(X[370:], y[370:], delay)) == expected
    assert (model.fitted_model().progress.memory is None) == bool(delay)


def most_excess(model, n_rows, batch=1):
    """Over any stretch from the start, against labels that leave the set when they can, and else lull the model."""
    random, excess = np.random.default_rng(0), [0]
    for _ in range(n_rows // batch):
        X = random.integers(3, size=(batch, 2))
        sets = model.predict_set(X)
        y = np.where(sets.all(axis=1), 0, (sets + random.random(sets.shape)).argmin(axis=1))
        excess.append(excess[-1] + (~sets[np.arange(batch), y]).sum() - 0.1 * batch)
        model.partial_fit(X, y)
    return max(excess)


def test_the_long_run_bound_holds_on_a_sequence_built_to_defeat_it(monkeypatch):
    def fresh():
        return StreamingConformalClassifier(0.9, classes=range(4), window=300, **NB)

    assert most_excess(fresh(), 1500) <= 16
    assert most_excess(fresh(), 6000, batch=100) <= 15 * 0.1 * 100 / (level.LOOP_GAIN * level.SPAN) + 100
    monkeypatch.setattr(level.Level, "error", lambda self, target: target)
    assert most_excess(fresh(), 6000, batch=100) > 400


@pytest.mark.parametrize("is_ordered", [False, True])
def test_the_level_bounds_the_misses_of_any_sets_that_hold_every_label_when_told_to(is_ordered):
    random = np.random.default_rng(0)
    for target in (0.01, 0.1, 0.5):
        state, missed = level.Level(is_ordered=is_ordered), []
        for wants_to_miss in random.random(400).repeat(25) > random.random(10_000) ** 0.3:
            missed.append(wants_to_miss and state.error(target) != level.EVERY_LABEL)
            state = state.after(level.Feedback(missed[-1], [missed[-1]], 0), target)
        excess = np.cumsum(np.array([0, *missed]) - target) + target
        assert excess.max() <= 16
        assert not is_ordered or (excess - np.minimum.accumulate(excess)).max() <= 15


def test_after_a_change_it_keeps_the_rate_and_forgets_the_rows_that_mislead():
    X, y = flipping(1, 5000)
    model = StreamingConformalClassifier(0.9, **NB).fit(X[:1000], y[:1000])
    sets = model.replay(X[1000:], y[1000:])
    covered = sets[np.arange(4000), y[1000:]]
    assert covered.reshape(-1, 500).mean(axis=1).min() >= 0.86
    assert sets[-1000:].sum(axis=1).mean() < 1.15 * sets[:1000].sum(axis=1).mean()
    assert model.fitted_model().summary.n_rows < 3000
    assert (
        metrics.coverage(y[2500:], ConformalClassifier(0.9, **NB).fit(X[:1000], y[:1000]).predict_set(X[2500:])) < 0.6
    )


def test_the_memory_makes_sets_smaller_and_is_used_only_while_labels_come_one_at_a_time():
    X, y = wandering(1, 900)
    model = StreamingConformalClassifier(0.9).fit(X[:600], y[:600])
    assert model.predict_set(X[600:]).sum(axis=1).mean() > 1.5
    assert model.replay(X[600:850], y[600:850])[60:].sum(axis=1).mean() < 1.2
    assert "(change in price)" in str(package.explain(model))
    assert model.partial_fit(X[850:], y[850:]).fitted_model().progress.memory is None


def test_memory_and_model_files_stay_bounded(tmp_path):
    model, sizes = StreamingConformalClassifier(window=200, **NB), []
    for seed in range(12):
        X, y = small_table(0, 300)
        model.replay(pd.DataFrame(X).assign(name=[f"{seed:02}-{i:03}" for i in range(300)]), y)
        model.save(tmp_path / "m")
        sizes.append((len(pickle.dumps(model)), (tmp_path / "m").stat().st_size))
    assert (np.max(sizes[6:], axis=0) < 1.3 * np.max(sizes[:6], axis=0)).all()
    assert model.fitted_model().n_rows == 3600


def test_a_running_number_does_not_make_a_steady_stream_seem_to_drift():
    X, y = mixed_table(0, 600)
    assert not StreamingConformalClassifier().fit(X.assign(n=range(600)), y).fitted_model().progress.level.is_drifting


def test_large_batches_do_not_make_the_level_swing():
    X, y = small_table(0, 42_000)
    model, levels = StreamingConformalClassifier(0.9, **NB).fit(X[:2000], y[:2000]), []
    for start in range(2000, 42_000, 4000):
        levels.append(model.partial_fit(X[start : start + 4000], y[start : start + 4000]).working_level_)
    assert 0.88 < min(levels) <= max(levels) < 0.92


def test_issued_sets_may_be_handed_back_in_any_form_and_are_what_counts():
    X, y = mixed_table(0, 340)
    model = StreamingConformalClassifier(0.8).fit(X[:300], y[:300])
    frame, flags = model.predict_frame(X[300:]), model.predict_set(X[300:])

    def debt(sets):
        return copy.deepcopy(model).partial_fit(X[300:], y[300:], sets=sets).fitted_model().progress.level.debt

    expected = 40 * (0.8 - metrics.coverage(y[300:], flags))
    assert list(map(debt, [None, flags, list(flags), flags.tolist(), frame, frame["set"]])) == pytest.approx(
        [expected] * 6
    )
    assert debt([[]] * 40) == pytest.approx(32)
    for sets, message in (
        (flags[:3], "one for each of the 40"),
        ([["sell"]] * 40, "holds 'sell'"),
        (y[300:], "one of these"),
    ):
        with pytest.raises(InputError, match=message):
            model.partial_fit(X[300:], y[300:], sets=sets)
    assert model.fitted_model().n_rows == 300


def test_before_any_row_nothing_is_ruled_out_and_column_types_follow_the_rows():
    X, y = mixed_table(0, 300)
    model = StreamingConformalClassifier(**NB, numeric=["size"])
    assert model.predict_set(X[:2]).shape == (2, 0)
    assert model.predict_frame(X[:1])["set"].tolist() == [[None]]
    assert StreamingConformalClassifier(classes=[1, 2]).predict_frame(X[:1])["set"].tolist() == [[1, 2, None]]
    X["cost"] = [None] * 5 + [f"{i},50 €" for i in range(295)]
    X["cost"] = X["cost"].where(y != "keep", "0,25 €").mask(X.index < 5)
    model.set_params(numeric=["size", "cost"], confidence_level=0.8)
    other = copy.deepcopy(model)
    assert as_lists(model, model.replay(X, y)) == by_hand(other, X, y)
    assert model.fitted_model().schema.types["cost"].kind == "money"


def test_what_a_stream_cannot_do_is_refused_with_the_cause():
    X, y = small_table(0, 60)
    model = StreamingConformalClassifier(0.9, **NB).fit(X, y)
    for attempt, message in [
        (lambda: model.predict_set(X, 0.95), "keeps the level of 0.9"),
        (lambda: model.decide(X), "independent"),
        (lambda: model.replay(X, y, delay=-1), "delay must be a whole number"),
        (lambda: model.partial_fit(X[:1], [{0: 0.5, 1: 0.5}]), "needs true labels"),
        (lambda: model.partial_fit(X[:1], [0.37]), "continuous"),
        (lambda: model.partial_fit(X[:1], ["a"]), "mix types"),
        (lambda: StreamingConformalClassifier(window=0).fit(X, y), "window must be"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()


def test_an_alarm_brings_the_next_fit_forward():
    waiting = schedule.Refits(n_left=5000)
    assert waiting.after(1, True, level.Level(), False).n_left == 4999
    assert waiting.after(1, True, level.Level(n_since_alarm=0), False).n_left == schedule.AFTER_ALARM


@pytest.fixture
def drifting(sepset):
    X, y = flipping(0, 3000)
    rows = pd.DataFrame(X, columns=list("abcd")).assign(y=np.array(["x", "y", "z"])[y])
    rows.to_csv("all.csv", index=False)
    for name, part in zip(("first", "second", "third"), (rows[:1400], rows[1400:2200], rows[2200:]), strict=True):
        part.to_csv(f"{name}.csv", index=False)
    return rows


def test_a_stream_on_the_command_line_relearns_by_itself(sepset, drifting):
    own = ("--label", "y", "--confidence", "90%", "--soft-model", "naive_bayes")
    assert sepset("fit", "first.csv", *own, "--stream", "-o", "m").status == 0
    sepset("predict", "m", "third.csv", "--carry", "a,b,c,d,y", "-o", "issued.csv")
    assert "now has 2,200" in sepset("update", "m", "second.csv").err
    X, y = drifting.drop(columns="y"), drifting["y"]
    model = StreamingConformalClassifier(0.9, **NB).fit(X[:1400], y[:1400]).partial_fit(X[1400:2200], y[1400:2200])
    sets = [row["set"] for row in sepset("predict", "m", "third.csv").rows]
    assert sets == model.predict_frame(X[2200:])["set"].tolist()
    assert np.mean([label in own for label, own in zip(y[2200:], sets, strict=True)]) > 0.88

    assert sepset("update", "m", "issued.csv", "--sets", "set").status == 0
    model.partial_fit(X[2200:], y[2200:], sets=pd.read_csv("issued.csv")["set"].map(json.loads))
    assert package.load("m").working_level_ == model.working_level_
    assert "Row 1 of column 'a' is not a set" in sepset("update", "m", "issued.csv", "--sets", "a").error
    assert (
        "--per-class does not apply to a stream"
        in sepset("fit", "all.csv", *own, "--stream", "--per-class", "-o", "o").error
    )
    assert "keeps the level" in sepset("predict", "m", "third.csv", "--confidence", "0.8").error


def test_evaluating_in_order_shows_the_drift_and_its_cure(sepset, drifting, tmp_path):
    own = ("--label", "y", "--confidence", "90%", "--soft-model", "naive_bayes")
    shown = sepset("evaluate", "all.csv", *own, "--in-order", "--plot", "p.png", "--report", "r.html").out
    assert "so these rows drift" in shown
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert "As a stream" in (tmp_path / "r.html").read_text()
    assert "fitting once will do" in sepset("evaluate", "first.csv", *own, "--in-order", "--delay", "20").out
    X, y = drifting.drop(columns="y"), drifting["y"]
    courses = package.evaluate(ConformalClassifier(0.9, **NB), X, y, in_order=True).courses
    assert courses["fitted once"].by_block.min() < 0.6 < 0.85 < courses["stream"].by_block.min()
    model = StreamingConformalClassifier(0.9, **NB).fit(X[:600], y[:600])
    np.testing.assert_array_equal(
        package.evaluate(model, X[600:], y[600:]).courses["stream"].by_block, courses["stream"].by_block
    )
    assert model.fitted_model().n_rows == 600


def test_one_large_batch_does_not_slow_the_level_for_long():
    state = level.Level(is_ordered=True).after(level.Feedback(100, [False] * 1000, 0), 0.1)
    for row in range(4008):
        state = state.after(level.Feedback(row % 10 == 0 or row >= 4000, [False], 0), 0.1)
    assert state.error(0.1) < 0.02
