"""A term is a model that is fitted on the design rows and then frozen. This is what it learns from and must offer."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from sepset.runtime.arrays import Array, Bools, Floats, Ints
from sepset.runtime.forms import Storable
from sepset.runtime.threads import spans

FOLDS = 5
# Rows scored per call: enough that threads seldom wait for Python, and no power of two, which caches dislike.
BLOCK = 1040


class Block(NamedTuple):
    """Some rows, which come last in both arrays."""

    levels: Array  # (columns, rows) of bytes: bins, and numbered categories
    inputs: Array  # (inputs, rows) in single precision: scaled quantities, and an indicator per category


class Term(Storable):
    """Its `form` may use the sizes "classes", "inputs" and "columns", the last two being those of a `Block`."""

    name: ClassVar[str]  # in model files
    description: ClassVar[str]  # in explanations
    usual_weight: ClassVar[float]  # on its own, when the design rows say little
    cost: ClassVar[int]  # of fitting, as a rough percentage of the whole fit
    reads_inputs: ClassVar[bool] = True  # a term that reads only the levels is spared the rows that pad a block
    shares_out_folds: ClassVar[bool] = False  # among threads, so that it runs alone where it has several

    @classmethod
    @abstractmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array] | None:
        """The term, and its scores for the design rows as if each had been left out. None where it does not apply."""

    @abstractmethod
    def __call__(self, rows: Block) -> Array:
        """Evidence beyond the class shares, as (classes, rows). No bit of it may depend on a row's neighbours."""


@dataclass(frozen=True)
class Lesson:
    """The design rows."""

    rows: Block
    labels: Ints
    shares: Floats  # of the classes
    input_columns: Ints  # by input: its column of the levels
    input_levels: Ints  # by input: the level that it indicates, or -1 for a quantity
    seed: int
    readings: Sequence[Floats] = ()  # for each column of text, as (classes, inputs): what its words' scores say
    threads: int = 1
    needs_held_out: bool = True  # False where other rows will weigh the terms, so that folds may be skipped

    @cached_property
    def folds(self) -> Ints:
        """With each class spread evenly."""
        folds = np.empty(len(self.labels), np.int64)
        folds[self.labels.argsort(kind="stable")] = np.arange(len(folds)) % FOLDS
        return folds

    @property
    def one_hot(self) -> Array:
        """(classes, rows)."""
        return (np.arange(len(self.shares))[:, None] == self.labels).astype(np.float32)

    def scores(self, term: Term, rows: Ints) -> Array:
        parts = (rows[span] for span in spans(len(rows), BLOCK))
        blocks = (Block._make(array.take(part, axis=1) for array in self.rows) for part in parts)
        return np.hstack([np.zeros((len(self.shares), 0), np.float32), *map(term, blocks)])

    def held_out(self, fit_on: Callable[[Bools], Term]) -> Array:
        """Each fold's scores from a term that `fit_on` makes from the marked rows, which are the other folds."""
        scores = np.empty((len(self.shares), len(self.labels)), np.float32)
        for fold in range(FOLDS):
            own = self.folds == fold
            scores[:, own] = self.scores(fit_on(~own), np.flatnonzero(own))
        return scores
