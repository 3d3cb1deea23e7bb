"""Trees that have learned to do without the columns that now and then have a gap.

Such gaps are blanked in new rows, and a guess is a poor substitute for a column that the terms lean on. So these trees
learn from rows that were given other rows' gaps at random.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sepset.models.learned.term import Block, Lesson
from sepset.models.learned.terms.boosted import Boosted
from sepset.runtime.arrays import Array, Bools, Floats
from sepset.runtime.forms import ArrayOf, Fields, Storable, Stored

WORTHWHILE_HARM = 0.002  # on average over the rows
WEIGHT = 0.8  # beside the tables that are not blanked
TRUST_PER_HARM, LEAST_TRUST, MOST_TRUST = 3.0, 0.1, 0.85


@dataclass(frozen=True)
class StandIn(Storable):
    trees: Boosted
    harms: Array  # by column: the share of the probability that moves when it is guessed; 0 if it has no rare gaps

    form = Fields(trees=Stored(Boosted), harms=ArrayOf("f4", "columns", within=(0, 2)))

    @classmethod
    def fit(cls, lesson: Lesson, gaps: Bools, harms: Floats) -> Self | None:
        """`gaps` marks the design rows' own, as (columns, rows). None where they do too little harm."""
        by_row = harms @ gaps
        if by_row.mean() < WORTHWHILE_HARM:
            return None
        lenders = np.random.default_rng(lesson.seed).choice(len(by_row), len(by_row), p=by_row / by_row.sum())
        rows = lesson.rows._replace(levels=np.where(gaps[:, lenders], np.uint8(0), lesson.rows.levels))
        fitted = Boosted.fit(replace(lesson, rows=rows, needs_held_out=False))
        return None if fitted is None else cls(fitted[0], harms.astype(np.float32))

    def trust(self, blank: Bools) -> float:
        """Its share of the probabilities where the marked columns are blanked. The guesses get the rest."""
        trust = min(TRUST_PER_HARM * float(self.harms[blank].sum()), MOST_TRUST)
        return trust if trust >= LEAST_TRUST else 0.0

    def __call__(self, rows: Block, blank: Bools) -> Array:
        """(classes, rows). Blanked columns that it does not stand in for have been guessed."""
        levels = np.where((blank & (self.harms > 0))[:, None], np.uint8(0), rows.levels)
        return np.float32(WEIGHT) * self.trees(rows._replace(levels=levels))
