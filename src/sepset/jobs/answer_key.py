"""The labels that an evaluation judges sets by. They may be uncertain, with true labels for some rows beside them."""

from typing import Any, NamedTuple

import numpy as np

from sepset.crowd.ballots import UNKNOWN
from sepset.crowd.truth_check import TruthCheck
from sepset.encoding.frames import rows_of
from sepset.encoding.labels import Classes, Labels
from sepset.runtime.arrays import Ints


class AnswerKey(NamedTuple):
    """By row, as numbers of classes."""

    y: Any  # as it was given
    labels: Labels
    classes: Classes
    judged: (
        Ints  # an uncertain label is drawn once, which gives every rate the mean that it has under the probabilities
    )
    likeliest: Ints
    truth: Ints | None  # UNKNOWN for the rows that have none

    @classmethod
    def of(cls, y: Any, labels: Labels, classes: Classes, truth: Ints | None) -> AnswerKey:
        numbers = classes.find(labels.values)
        return cls(
            y, labels, classes, numbers[labels.drawn(seed=0).of_entry], numbers[labels.likeliest().of_entry], truth
        )

    @property
    def is_uncertain(self) -> bool:
        return self.labels.options is not None

    def to_fit(self, rows: Ints) -> Any:
        """The `y` of some rows."""
        if isinstance(self.y, Labels):
            return self.y.take(rows)
        return rows_of(self.y, rows) if self.is_uncertain else self.classes.values[self.judged[rows]]

    def truth_check(self) -> TruthCheck | None:
        """Of the uncertain labels that have a true one beside them. A certain one may be the true one copied in."""
        if self.truth is None or self.labels.options is None:
            return None
        known = np.flatnonzero(self.truth != UNKNOWN)
        if (self.labels.options.sizes[known] == 1).all():
            return None
        return TruthCheck.of(self.labels.take(known).probabilities(self.classes), self.truth[known])
