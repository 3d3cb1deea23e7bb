"""Decision thresholds for one set of calibration scores, under any risk constraint."""

import math
from typing import NamedTuple

import numpy as np

from sepset.calibration.thresholds import BinomialTest, Outcomes, Threshold
from sepset.parameters import Promise
from sepset.ranking.odds import likeliest
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.recent import Recent

MAX_CACHED_CONSTRAINTS = 64


class Limit(NamedTuple):
    """The result of one sequence of tests. Its `label` is None if it applies to all the classes."""

    label: int | None
    test: BinomialTest
    threshold: Threshold
    n_rows: int
    passed_thresholds: tuple[float, ...]


class SelectiveTest:
    """`scores` has shape (row_count, class_count). `is_calibrated` says whether they are true log-probabilities.

    A row that `may_abstain` must also pass a second test when it is deployed, whose outcome is unknown here. This test
    assumes the worst case: such a row counts if it is wrong, and is left out if it is right.
    """

    def __init__(self, scores: Floats, labels: Ints, may_abstain: Bools, is_calibrated: bool) -> None:
        self._predictions, selection_scores = likeliest(scores)
        self._outcomes = Outcomes(selection_scores, self._predictions != labels)
        self._is_counted = self._outcomes.is_wrong | ~may_abstain
        self._class_count, self._is_calibrated = scores.shape[1], is_calibrated
        self._limits = Recent[list[Limit]]()

    def get_limits(self, constraint: Promise) -> list[Limit]:
        key = repr(constraint).encode()
        return self._limits.keep(key, self._limits.get(key) or self._run_tests(constraint), MAX_CACHED_CONSTRAINTS)

    def get_thresholds(self, constraint: Promise, minimums: Floats | None = None) -> Floats:
        """Return, by class, the lowest threshold that passed and is at least its minimum, or infinity if none is."""
        thresholds = np.full(self._class_count, math.inf)
        for limit in self.get_limits(constraint):
            classes = slice(None) if limit.label is None else limit.label
            minimum = -math.inf if minimums is None else minimums[classes].max()
            thresholds[classes] = min(
                (value for value in limit.passed_thresholds if value >= minimum), default=math.inf
            )
        return thresholds

    def _run_tests(self, constraint: Promise) -> list[Limit]:
        outcomes, row_count, limits = self._outcomes, len(self._predictions), []
        for label, max_error in constraint.max_errors.items():
            test = BinomialTest(max_error, (1 - constraint.assurance) / len(constraint.max_errors))
            pilot_count = 0 if self._is_calibrated else test.pilot_size(row_count)
            is_counted = self._is_counted if label is None else self._is_counted & (self._predictions == label)
            is_pilot = np.arange(row_count) < pilot_count
            pilot = outcomes.take(is_counted & is_pilot)
            sequence = test.thresholds(pilot, pilot_count, row_count - pilot_count, self._class_count)
            lowest = test.lowest_threshold(sequence, outcomes.take(is_counted & ~is_pilot))
            limits.append(Limit(label, test, lowest, row_count, tuple(sequence[sequence >= lowest.sureness].tolist())))
        return limits
