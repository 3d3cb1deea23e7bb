"""How sure a row must be to be decided, by a fixed sequence of binomial tests (*Learn then Test*).

A row's sureness is the log-odds of its likeliest label. Thresholds are tried from a start downward, until one fails.
To end on a bad one, the first bad one in that order must pass, so the whole sequence risks no more than one test.
That holds only if the tested rows had no say in the order.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from sepset.runtime.arrays import Bools, Floats, Ints

PILOT_SHARE, PILOT_ROWS = 0.08, (10, 1_000)  # fewest and most
STEP = 0.05  # between thresholds, in log-odds
CAUTION = 0.4  # likewise: how much higher to start, where a pilot has only estimated the slope
ROOM = 1.2  # the start should leave this many times the fewest rows that could pass
SLOPES = np.geomspace(1 / 256, 256, 65)
SLOPE_SPREAD, SLOPE_TAIL = 0.4, 6  # of the prior on a slope's logarithm, which is Student's t
SLIPS = 0.002  # the share of wrong labels that says nothing of the slope, however sure the model was


class Outcomes(NamedTuple):
    """Of some ranked rows, had they been decided."""

    sureness: Floats
    is_wrong: Bools

    def take(self, rows: Bools) -> Outcomes:
        return Outcomes(self.sureness[rows], self.is_wrong[rows])

    def counts_from(self, thresholds: Floats) -> tuple[Ints, Ints]:
        """How many rows reach each threshold, and how many of those are wrong."""
        everyone, wrong = np.sort(self.sureness), np.sort(self.sureness[self.is_wrong])
        return len(everyone) - everyone.searchsorted(thresholds), len(wrong) - wrong.searchsorted(thresholds)


class Threshold(NamedTuple):
    sureness: float  # infinite if even the start failed
    n_at_start: int  # the rows of the first test
    n_wrong_at_start: int


class BinomialTest(NamedTuple):
    """That at most `max_error` of the decisions are wrong. If more are, it passes with a chance of at most `risk`."""

    max_error: float
    risk: float

    @property
    def fewest_rows(self) -> int:
        """With which it passes if none is wrong."""
        return math.ceil(math.log(self.risk) / math.log1p(-self.max_error))

    def passes(self, n_rows: Ints, n_wrong: Ints) -> Bools:
        return (n_rows > 0) & (scipy.special.bdtr(n_wrong, n_rows, self.max_error) <= self.risk)

    def pilot_size(self, n_rows: int) -> int:
        """How many rows to spend on finding a start, for a model whose probabilities may be far off."""
        return min(int(np.clip(PILOT_SHARE * n_rows, *PILOT_ROWS)), max(n_rows - self.fewest_rows, 0))

    def lowest_threshold(self, thresholds: Floats, tested: Outcomes) -> Threshold:
        n_rows, n_wrong = tested.counts_from(thresholds)
        n_passed = int(np.append(self.passes(n_rows, n_wrong), False).argmin())
        return Threshold(thresholds[n_passed - 1] if n_passed else math.inf, int(n_rows[0]), int(n_wrong[0]))

    def thresholds(self, pilot: Outcomes, n_pilot: int, n_tested: int, n_classes: int) -> Floats:
        """In falling order. `pilot` is those of `n_pilot` rows that could be decided under this test.

        The test is surest about where one more row is as likely to be wrong as is allowed. Higher up the rows are
        too few, and lower down the errors too many.
        """
        guess = -math.log(max(n_classes - 1, 1))  # the sureness of a model that knows nothing
        heights = np.arange(scipy.special.logit(1 - self.max_error) + CAUTION * (n_pilot > 0) - guess, 0, -STEP)
        thresholds = guess + heights / _slope(pilot, guess)
        share_needed = ROOM * self.fewest_rows / max(n_tested, 1)
        n_above, _ = pilot.counts_from(thresholds)
        has_room = (n_above >= share_needed * n_pilot) & (share_needed < 1)
        return np.append(thresholds[has_room], -math.inf)

    def growth_needed(self, n_rows: int, n_wrong: int) -> float | None:
        """How many times as many rows would pass, at the same rate. None if no number would."""
        growths = np.geomspace(1, 1_000, 100)
        passing = self.passes((growths * n_rows).astype(np.int64), np.ceil(growths * n_wrong).astype(np.int64))
        return float(growths[passing.argmax()]) if passing[-1] else None


def _slope(pilot: Outcomes, guess: float) -> float:
    """By how much to stretch sureness, about a `guess`, for it to be the true log-odds. Without rows it is 1."""
    log_odds = guess + SLOPES[:, None] * (pilot.sureness - guess)
    likelihood = np.log(SLIPS + scipy.special.expit(np.where(pilot.is_wrong, -log_odds, log_odds))).sum(axis=1)
    prior = -(SLOPE_TAIL + 1) / 2 * np.log1p((np.log(SLOPES) / SLOPE_SPREAD) ** 2 / SLOPE_TAIL)
    return math.exp(scipy.special.softmax(likelihood + prior) @ np.log(SLOPES))
