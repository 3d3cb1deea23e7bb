"""The scores of each text's words, added up. Other terms see them too, but must first learn what each one means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sepset.models.learned.affine import Affine, AffineForm
from sepset.models.learned.term import Block, Lesson, Term
from sepset.models.learned.weighing import NEWTON_STEPS
from sepset.models.learned.weights import fit_weights
from sepset.runtime.arrays import Array
from sepset.runtime.forms import Fields


@dataclass(frozen=True)
class WordScores(Term):
    evidence: Affine

    name, description, usual_weight, cost = "words", "the words of texts", 1.5, 1
    form = Fields(evidence=AffineForm("classes", "inputs"))

    def __call__(self, rows: Block) -> Array:
        return self.evidence(rows.inputs)

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array] | None:
        """The scores are held-out ones as they are, so only a weight for each column is fitted."""
        if not lesson.readings:
            return None
        readings = np.array(lesson.readings, np.float32)
        of_shares = np.broadcast_to(np.log(lesson.shares)[:, None], (len(lesson.shares), len(lesson.labels)))
        parts, start = np.array([of_shares, *readings @ lesson.rows.inputs], np.float32), np.eye(1 + len(readings))[0]
        weights = fit_weights(parts, lesson.labels, start, start, np.ones(len(parts)), NEWTON_STEPS, 1).weights[1:]
        term = cls(Affine.of(np.tensordot(weights, readings, 1)))
        return term, lesson.scores(term, np.arange(len(lesson.labels)))
