"""How a model scores and ranks rows. All of it is frozen before any row is counted."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.models.hard_model import HardModel
from sepset.models.soft_model import SoftModel
from sepset.ranking.measure import Measure, Movement
from sepset.ranking.measures import MEASURES
from sepset.runtime.arrays import Codes, Floats
from sepset.runtime.hashing import Stream, row_keys, uniforms

MOST_RANKED = 99_999


class KernelRules(NamedTuple):
    """The part of the rules that kernels read."""

    measure: int  # its position in MEASURES
    movement: Movement
    per_class: bool
    open_classes: bool


class Subjects(NamedTuple):
    """Rows that share a value of the `source` go together. Each subject is either ranked or counted, never both."""

    source: int
    ranked_from: float  # a subject is ranked if its random number is at least this


def subject_numbers(seed: int, keys: Codes) -> Floats:
    """A subject's random number follows from its name, so all its rows agree, whenever they come."""
    return uniforms(seed, Stream.SUBJECTS, keys.view(np.int64))


@dataclass(frozen=True)
class Rules:
    soft_model: SoftModel
    measure: Measure
    per_class: bool
    open_classes: bool  # whether a label may turn up that no row has had
    seed: int
    leave_one_out: bool = True
    hard_model: HardModel | None = None  # None is exchangeability
    group_source: int | None = None  # the column of the codes whose values are the groups
    ranked_cap: int = MOST_RANKED
    blanking_cap: int = 0  # the ranked rows in which columns are blanked; 0 where gaps take the worst case instead
    subjects: Subjects | None = None

    @cached_property
    def for_kernels(self) -> KernelRules:
        number = list(MEASURES).index(self.measure.name)
        return KernelRules(number, self.measure.movement or Movement(), self.per_class, self.open_classes)

    @property
    def needs_frozen_view(self) -> bool:
        return self.measure.movement is None or self.subjects is not None

    def subject_keys(self, codes: Codes) -> Codes:
        """Empty without subjects."""
        return np.zeros(0, np.uint64) if self.subjects is None else row_keys(codes[self.subjects.source, None])

    def group_keys(self, codes: Codes) -> Codes:
        """Without groups, every row has the same key."""
        return row_keys(codes[:0] if self.group_source is None else codes[self.group_source, None])
