"""The things that can be asked about rows, in a form that can be put to each of their completions.

Every question gives an `Answer`, so that one routine can merge the answers to any of them. What was not asked for is
left saying nothing: scores that are all equal, or p-values of 1.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from sepset.ranking.ranker import NewRows, Ranker
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.uncertainty.merging import Merge


class Answer(NamedTuple):
    p_values: Floats  # (rows, classes)
    new_label: Floats  # by row: the p-value of a label never seen
    scores: Floats  # (rows, classes)
    n_ranked: Ints  # (rows, 1 or classes): no p-value can be below 1 / (this + 1)
    was_merged: Bools  # by row: whether it comes from draws or from likely completions

    @classmethod
    def of(cls, ranker: Ranker, new: NewRows, p_values: Floats, scores: Floats) -> Answer:
        return cls(p_values, ranker.new_label(new), scores, ranker.n_ranked(new), np.zeros(len(scores), np.bool_))

    @classmethod
    def blank(cls, n_rows: int, n_classes: int, per_class: bool) -> Answer:
        """To be filled by `put`."""
        n_ranked = np.zeros((n_rows, n_classes if per_class else 1), np.int64)
        p_values, scores = np.zeros((n_rows, n_classes)), np.zeros((n_rows, n_classes))
        return cls(p_values, np.zeros(n_rows), scores, n_ranked, np.zeros(n_rows, np.bool_))

    def take(self, rows: Ints) -> Answer:
        return Answer._make(array.take(rows, axis=0) for array in self)

    def put(self, rows: Ints | slice, part: Answer) -> None:
        for array, values in zip(self, part, strict=True):
            array[rows] = values


class Question(ABC):
    needs_ranks: ClassVar[bool] = True
    needs_scores: ClassVar[bool] = True

    @abstractmethod
    def p_values(self, ranker: Ranker, new: NewRows) -> Floats: ...

    def scores(self, ranker: Ranker, new: NewRows) -> Floats:
        return ranker.scores(new) if self.needs_scores else np.zeros(new.offsets.shape)

    def before(self, merge: Merge) -> Self:
        """What to ask of each completion, if their answers are then to be merged."""
        return self


class Scores(Question):
    needs_ranks = False

    def p_values(self, ranker: Ranker, new: NewRows) -> Floats:
        return np.ones(new.offsets.shape)


class PValues(Question):
    """With the scores."""

    def p_values(self, ranker: Ranker, new: NewRows) -> Floats:
        return ranker.p_values(new)


@dataclass(frozen=True)
class Sets(Question):
    """P-values rounded down to 0 or up to 1, by their side of `error`.

    Merging takes a largest or a k-th largest p-value, whose side that rounding does not change.
    """

    error: float

    needs_scores: ClassVar[bool] = False

    def p_values(self, ranker: Ranker, new: NewRows) -> Floats:
        if self.error < 0:  # the merge adds more than the error rate, so nothing can be ruled out
            return np.ones(new.offsets.shape)
        return ranker.sets(new, self.error).astype(np.float64)

    def before(self, merge: Merge) -> Self:
        return type(self)(merge.threshold(self.error))


class ScoredSets(Sets):
    needs_scores = True
