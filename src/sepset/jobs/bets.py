"""A test martingale for each signal, which bets that some of its levels have become more or less common.

A row's level is ranked among those of the ranked rows and the earlier new rows, with ties broken at random. If nothing
has changed, that gives independent uniform p-values, and a bet that they fall in some interval is fair. A little of
the stake joins at every row, so a late change is found nearly as soon as an early one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.fitted.signals import MOST_LEVELS, Signal
from sepset.runtime.arrays import Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import KeyIndex, Stream, chain, to_uniform

ODDS = (0.25, 0.6, 1.7, 4.0)  # how many times as likely a bet takes its interval to be
RARE = 0.05  # a level with a smaller share soon outgrows its interval, once it becomes common
RARE_BETS = ((0.0, 40.0), (0.02, 12.0), (0.1, 4.0))  # so those also get these: a margin around it, and the odds
RECENT, AFTER_ALARM = 5_000, 100  # the most rows before and after its alarm that describe a change
HALF_STAKED = 300.0  # rows
MOST_CAPITAL = 1e200  # giving up the rest is always allowed


class Wagers(NamedTuple):
    """Those of signal s are from `starts[s]` to `starts[s + 1]`. Each is on an interval of p-values."""

    starts: Ints
    low: Floats  # p-value
    high: Floats
    if_won: Floats  # the factor on its capital
    if_lost: Floats
    capital: Floats
    best_run: Floats  # what a stake of 1 would now be worth, had it joined at the best moment
    onsets: Floats  # that moment


class Standing(NamedTuple):
    """By signal."""

    alarms: Ints  # the row at which its martingale, times its share, first reached the threshold; or -1
    onsets: Ints  # the row from which its best bet had then been winning
    since_onset: Ints  # (signals, levels): the rows from there until soon after


class Bets:
    def __init__(self, signals: Sequence[Signal], shares: Floats, levels: Ints, strata: Codes, seed: int) -> None:
        """`levels` and `strata` are the ranked rows'. `shares` divide the false-alarm rate among the signals."""
        self._shares, self._strata, self._key, self.n_rows = shares, KeyIndex(), Stream.TIES.key(seed + 1), 0
        self._counts = np.zeros((0, len(signals), MOST_LEVELS), np.int64)
        numbers, (signal, row) = self._numbered(strata), np.nonzero(levels >= 0)
        np.add.at(self._counts, (numbers[row], signal, levels[signal, row]), 1)
        self.before = self._counts.sum(axis=0)  # (signals, levels)
        self._wagers = _wagers(signals, self.before)
        zeros = np.zeros(len(signals), np.int64)
        self.standing = Standing(zeros - 1, zeros, np.zeros_like(self.before))
        self._recent = np.zeros((0, len(signals)), np.int8)

    def log_evidence(self, levels: Ints, strata: Codes, threshold: float) -> Floats:
        """After each of the next rows, the strongest signal's, to base 10."""
        numbers, strongest = self._numbered(strata), np.empty(levels.shape[1])
        rows = np.ascontiguousarray(levels.T)
        state = self._counts, self._wagers, self._shares, self.standing
        _bet(*state, rows, numbers, self._key, self.n_rows, threshold, strongest)
        rows, first = np.concatenate([self._recent, rows]), self.n_rows - len(self._recent)
        alarms, onsets, since_onset = self.standing
        for signal in np.flatnonzero(alarms >= self.n_rows):  # the kernel counts the rows after an alarm
            own = rows[max(onsets[signal], alarms[signal] - RECENT) - first : alarms[signal] + 1 - first, signal]
            since_onset[signal] += np.bincount(own[own >= 0], minlength=MOST_LEVELS)
        self._recent, self.n_rows = rows[-RECENT:], self.n_rows + len(strongest)
        return np.log10(strongest)

    def _numbered(self, strata: Codes) -> Ints:
        numbers = self._strata.add(strata)
        self._counts = np.pad(self._counts, [(0, self._strata.size - len(self._counts)), (0, 0), (0, 0)])
        return numbers


def _wagers(signals: Sequence[Signal], counts: Ints) -> Wagers:
    """On each level and, where they are in order, on those below each cut."""
    wagers, starts = list[tuple[float, ...]](), [0]
    for signal, own in zip(signals, counts, strict=True):
        n_levels = max(len(signal.levels), signal.n_ordered)
        ends = np.concatenate([[0], own.cumsum()])
        ranges = [(level, level) for level in range(n_levels)] + [(0, cut) for cut in range(1, signal.n_ordered - 1)]
        for first, last in ranges:
            # A new row adds one to its own level, so even one that no ranked row has is an interval.
            low, high = ends[first] / (own.sum() + 1), (ends[last + 1] + 1) / (own.sum() + 1)
            for margin, odds in [*((0.0, odds) for odds in ODDS), *(RARE_BETS if high - low < RARE else ())]:
                start, stop = max(low - margin, 0), min(high + margin, 1)
                fair = 1 + (odds - 1) * (stop - start)
                wagers.append((start, stop, odds / fair, 1 / fair, 0, 1, 0))
        starts.append(len(wagers))
    return Wagers(np.array(starts), *np.array(wagers).T.copy())


@kernel
def _bet(
    counts: Ints,
    wagers: Wagers,
    shares: Floats,
    standing: Standing,
    levels: Ints,
    strata: Ints,
    key: np.uint64,
    n_before: int,
    threshold: float,
    strongest: Floats,
) -> None:
    n_signals, n_levels = standing.since_onset.shape
    check_shapes(levels.shape == (len(strongest), n_signals) and len(strata) == len(strongest))
    check_shapes(counts.shape[1:] == (n_signals, n_levels) and len(shares) == n_signals == len(wagers.starts) - 1)
    for i in range(len(levels)):
        row, strongest[i] = n_before + i, 0.0
        check_shapes(strata[i] < len(counts))
        unstaked = HALF_STAKED / (HALF_STAKED + row + 1)
        for signal in range(n_signals):
            level, own, p = levels[i, signal], counts[strata[i], signal], -1.0
            if level >= 0:
                check_shapes(level < n_levels)
                own[level] += 1
                standing.since_onset[signal, level] += max(row - AFTER_ALARM, 0) <= standing.alarms[signal]
                below = total = 0
                for other in range(n_levels):
                    below, total = below + own[other] * (other < level), total + own[other]
                p = (below + to_uniform(chain(chain(key, row), signal)) * own[level]) / total

            start, stop = wagers.starts[signal], wagers.starts[signal + 1]
            joining, staked = (HALF_STAKED / (HALF_STAKED + row) - unstaked) / (stop - start), 0.0
            for wager in range(start, stop):
                has_won = (wagers.low[wager] <= p) & (p < wagers.high[wager])
                factor = 1.0 if level < 0 else wagers.if_won[wager] if has_won else wagers.if_lost[wager]
                wagers.capital[wager] = min((wagers.capital[wager] + joining) * factor, MOST_CAPITAL)
                staked += wagers.capital[wager]
                wagers.onsets[wager] = row if wagers.best_run[wager] <= 1 else wagers.onsets[wager]
                wagers.best_run[wager] = min(max(wagers.best_run[wager], 1.0) * factor, MOST_CAPITAL)

            evidence = shares[signal] * (staked + unstaked)
            strongest[i] = max(strongest[i], evidence)
            if standing.alarms[signal] < 0 and evidence >= threshold:
                best = start
                for wager in range(start, stop):
                    best = wager if wagers.capital[wager] > wagers.capital[best] else best
                standing.alarms[signal], standing.onsets[signal] = row, wagers.onsets[best]
