"""The working level, which moves with the misses (*Adaptive Conformal Inference under Distribution Shift*).

The *debt* is the misses so far, less those that were allowed. The working error rate falls as the debt grows, and from
a fixed debt on it is 0: sets then hold every label, and cannot miss. So the debt stays bounded on any sequence, and
that is the promise.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sepset.parameters import ROUNDING

EVERY_LABEL = -1.0  # as an error rate; every p-value exceeds it, even that of a label never seen
SPAN = 8.0  # in misses: the debt over which the error rate falls from the target to 0, where it falls steeply
DRIFTING_CREDIT = 6.0  # the most that a drifting stream may save up in good times, to spend in bad ones
#: A steady stream's debt is only chance, and chasing it would make the sets larger. So it falls gently up to the knee.
STEADY_SPAN, STEADY_KNEE, STEADY_CREDIT = 100.0, 7.0, 30.0
LOOP_GAIN = 0.3  # the most of a debt that may be paid off before the next labels can show that it was
BATCH_MEMORY, LAG_MEMORY = 4, 50  # each is forgotten over so many times its length; a lag shows itself only seldom
WORSE, ALARM = 1.6, 7.0  # a sequential test for so many times the misses, and its threshold as a log-likelihood ratio
DRIFT_LASTS = 5_000  # rows after an alarm


class Feedback(NamedTuple):
    """What the labels of one call showed."""

    n_missed: int  # by the sets that were issued
    is_surprise: Sequence[bool]  # by row: whether the model as it stands would miss it, at the level asked for
    n_narrow: int  # rows that were issued a set without every label


class Level(NamedTuple):
    """`target` is the error rate that was asked for."""

    debt: float = 0.0
    batch: float = 1.0  # rows whose labels have lately come together
    lag: float = 0.0  # rows by which labels have lately come late
    n_overdue: int = 0  # labels of narrow sets that have come since the sets became full; they show the lag
    suspicion: float = 0.0  # that the model has gone stale
    n_since_alarm: int = DRIFT_LASTS
    is_ordered: bool = False  # whether the window's rows follow on from one another

    @property
    def is_drifting(self) -> bool:
        return self.is_ordered or self.n_since_alarm < DRIFT_LASTS

    def error(self, target: float) -> float:
        """What a p-value must exceed now."""
        debt = self.debt / self._stretch(target)
        fall = debt / SPAN if self.is_drifting else debt / STEADY_SPAN + max(debt - STEADY_KNEE, 0) / SPAN
        return EVERY_LABEL if fall >= 1 else min(target * (1 - fall), 1 - ROUNDING)

    def after(self, feedback: Feedback, target: float) -> Level:
        n_rows, suspicion, n_since_alarm = len(feedback.is_surprise), self.suspicion, self.n_since_alarm
        worse = min(WORSE * target, (1 + target) / 2)
        rise, fall = math.log(worse / target), math.log((1 - worse) / (1 - target))
        for is_surprise in feedback.is_surprise:
            suspicion, n_since_alarm = max(suspicion + (rise if is_surprise else fall), 0), n_since_alarm + 1
            if suspicion > ALARM:
                suspicion, n_since_alarm = 0.0, 0

        is_full = self.error(target) == EVERY_LABEL
        batch = max(self.batch - n_rows / BATCH_MEMORY, n_rows)
        lag = max(self.lag - n_rows / LAG_MEMORY, 0 if is_full else self.n_overdue)
        n_overdue = self.n_overdue + feedback.n_narrow if is_full else 0
        level = Level(0.0, batch, lag, n_overdue, suspicion, min(n_since_alarm, DRIFT_LASTS), self.is_ordered)
        credit = (DRIFTING_CREDIT if level.is_drifting else STEADY_CREDIT) * level._stretch(target)
        return level._replace(debt=max(self.debt + feedback.n_missed - target * n_rows, -credit))

    def _stretch(self, target: float) -> float:
        """With labels in batches or late, the level must move less for each, or it would swing."""
        return max(target * max(self.batch, self.lag) / (LOOP_GAIN * SPAN), 1)
