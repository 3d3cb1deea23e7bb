"""The monitor names what moved, with or without labels, and its false alarms are bounded over all that it watches."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from tables import bookings, mixed_table, scored, small_table, telling_table
from test_own_model import precomputed

from sepset import ConformalClassifier, monitor
from sepset.fitted.signals import COLUMN, Signal
from sepset.jobs import monitoring
from sepset.jobs.bets import Bets
from sepset.jobs.running_ranks import RunningRanks
from sepset.runtime.hashing import Stream, uniforms

pytestmark = [pytest.mark.filterwarnings("ignore::sepset.SepsetWarning"), pytest.mark.usefixtures("quick_terms")]
NB = {"soft_model": "naive_bayes"}


@pytest.fixture(scope="module")
def model(quick_terms):
    return ConformalClassifier().fit(*telling_table(0, 4000))


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("echo", lambda cells: cells + 2, "higher values"),
        ("echo", lambda cells: cells - 2, "lower values"),
        ("echo", lambda cells: 1 + (cells - 1) / 4, "another spread"),
        ("echo", lambda cells: cells * 1000, "numbers far outside"),
        ("hint", lambda cells: cells.mask(cells.index % 4 == 0), "gaps in 2"),
        ("hint", lambda cells: cells.replace("h1", "h2"), "the value 'h2' in "),
        ("hint", lambda cells: cells.replace("h1", "new"), "rare or new values"),
    ],
)
def test_the_column_that_moved_is_named_and_no_other(model, column, change, words):
    X, y = telling_table(1, 1600)
    X.loc[1000:, column] = change(X[column][1000:])
    result = monitor(model, X, y if words == "higher values" else None)
    assert result.columns == [column]
    assert words in str(result)
    assert 1000 <= result.alarm_row < 1300
    assert abs(result.onset_row - 1000) < 150


def test_the_classes_that_moved_are_named(model):
    X, y = telling_table(1, 3000)
    kept = (y == 2) | (np.arange(3000) % 3 == 0)
    assert "More rows are 2: 6" in str(monitor(model, X[kept], y[kept]))
    assert "More rows are predicted as 2: 6" in str(monitor(model, X[kept]))
    swapped = monitor(model, X, np.where((y < 2) & (np.arange(3000) % 3 == 0), 1 - y, y))
    assert (swapped.columns, set(swapped.classes)) == ([], {0, 1})
    assert "Rows of 0 get a lower probability" in str(swapped)
    per_class = ConformalClassifier(per_class=True).fit(*telling_table(0, 4000))
    assert not monitor(per_class, X[kept], y[kept]).alarm


def test_columns_that_part_ways_show_in_typicality_alone():
    def rows(seed, n_rows):
        random = np.random.default_rng(seed)
        return random.normal(size=(n_rows, 1)) + 0.1 * random.normal(size=(n_rows, 4)), random.integers(2, size=n_rows)

    X = rows(1, 500)[0]
    X[:, 0] = X[::-1, 0].copy()
    result = monitor(ConformalClassifier().fit(*rows(0, 2000)), X)
    assert result.columns == []
    assert "less typical" in str(result)


def test_later_dates_an_absent_privileged_column_and_steady_probabilities_raise_no_alarm():
    X, y = bookings(1, 1000, start="2023-01-01")
    assert not monitor(ConformalClassifier().fit(*bookings(0, 1500)), X).alarm
    model = ConformalClassifier(privileged=["dose"]).fit(*telling_table(0, 1000))
    assert not monitor(model, telling_table(1, 1000)[0].drop(columns="dose")).alarm
    own, (X, y) = precomputed().fit(*scored(0, 1000)), scored(1, 1000)
    assert not monitor(own, X).alarm
    assert monitor(own, X[y != "bad"]).classes


@pytest.mark.parametrize("has_labels", [True, False])
def test_false_alarms_are_bounded_over_every_signal_together(monkeypatch, has_labels):
    def share_of_alarms(n_streams):
        alarms = []
        for seed in range(n_streams):
            X, y = small_table(seed, 700, n_values=6)
            X = np.column_stack([X, np.random.default_rng(seed).zipf(1.3, (700, 12))])
            fitted = ConformalClassifier(**NB, classes=range(3), random_state=seed).fit(X[:200], y[:200])
            alarms.append(monitor(fitted, X[200:], y[200:] if has_labels else None, 0.25).alarm)
        return np.mean(alarms)

    assert share_of_alarms(50) <= 0.25
    monkeypatch.setattr(monitoring, "_shares", lambda signals: np.full(len(signals), 2.0))
    assert share_of_alarms(16) > 0.5


def test_a_signals_bets_are_fair():
    """The mean of a martingale stays at 1, even with few ranked rows and a level that none of them has."""
    random, evidence = np.random.default_rng(0), []
    for seed in range(3000):
        levels = random.choice(4, (1, 50), p=[0.6, 0.3, 0.08, 0.02]).astype(np.int8)
        strata = random.integers(2, size=50).astype(np.uint64)
        bets = Bets([Signal(COLUMN, "x", "abcd", 4)], np.ones(1), levels[:, :40], strata[:40], seed)
        evidence.append(10 ** bets.log_evidence(levels[:, 40:], strata[40:], 100.0)[-1] - 300 / 310)
    assert np.mean(evidence) == pytest.approx(10 / 310, rel=0.08)


def test_batches_do_not_change_the_result():
    fitted, (X, y) = ConformalClassifier().fit(*mixed_table(0, 600)), mixed_table(1, 500)
    X.loc[250:, "size"] += 2
    whole, watch = monitor(fitted, X, y), monitoring.Monitor(fitted, 0.01)
    for rows in np.split(np.arange(500), [1, 2, 40, 41, 300]):
        watch.add(X.iloc[rows], y[rows], rows)
    np.testing.assert_allclose(watch.result.log_evidence, whole.log_evidence)
    assert str(watch.result) == str(whole)
    assert whole.alarm


def test_a_pipe_is_read_as_it_comes_and_the_alarm_does_not_wait_for_its_end(sepset):
    (X, y), X_new = telling_table(0, 1000), telling_table(1, 400)[0]
    ConformalClassifier().fit(X, pd.Series(y, name="y")).save("m")
    X_new.loc[200:, "hint"] = 'two\n"lines"'
    X_new.to_csv("new.csv", index=False, sep=";")
    from_file = sepset("monitor", "m", "new.csv")
    assert (from_file.status, "only its cells are watched" in from_file.err) == (1, True)
    text, pipes = X_new.to_csv(index=False, sep=";"), dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "sepset", "monitor", "m", "-"], text=True, **pipes) as running:
        running.stdin.write(text[:3000])
        running.stdin.flush()
        while "only its cells" not in running.stderr.readline():  # it has taken the first part
            assert running.poll() is None
        running.stdin.write(text[3000:])
        running.stdin.flush()
        assert running.wait(timeout=200) == 1
        assert running.stdout.readline().rstrip() == from_file.out.splitlines()[0].rstrip()
        assert "'hint' has rare or new values" in running.stdout.read()


@pytest.mark.parametrize("seed", range(4))
def test_running_ranks_equal_a_count_of_all_the_earlier_rows(seed):
    random = np.random.default_rng(seed)
    scores, strata = random.integers(4 + 30 * seed, size=200) / 3, random.integers(1 + seed, size=200).astype(np.uint64)
    n_before = 10 * seed
    ranks, calls = (
        RunningRanks(scores[:n_before], strata[:n_before], seed),
        np.split(np.arange(n_before, 200), [1, 1, 70]),
    )
    found = np.concatenate([ranks.p_values(scores[rows], strata[rows]) for rows in calls])
    for row, tie_break in enumerate(uniforms(seed, Stream.TIES, np.arange(200 - n_before)), n_before):
        alike = scores[: row + 1][strata[: row + 1] == strata[row]]
        expected = np.mean(alike < scores[row]) + tie_break * np.mean(alike == scores[row])
        assert found[row - n_before] == pytest.approx(expected)
