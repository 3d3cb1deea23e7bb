"""The calibration rows' scores with some columns masked, and probability bounds for new rows with the same mask."""

from functools import cached_property

import numpy as np

from sepset.calibration.independent_rows import IndependentRows
from sepset.calibration.venn_abers import VennAbers
from sepset.runtime.arrays import Bools, Floats
from sepset.runtime.threads import spans
from sepset.uncertainty.blanking import Pool

MOST_BLANKED = 3_000  # rows, since every pattern of columns scores them again
NORMALISED = 1e-6  # scores whose probabilities add up to 1 this closely are left as they are, so that ties stay ties


class Calibration:
    def __init__(self, rows: IndependentRows, blank: Bools) -> None:
        self._rows, self._blank, self.model, pool = rows, blank, rows.model, rows.pool
        if blank.any():
            self.model, pool = rows.model.blanked(blank), pool.take(np.arange(min(pool.rows.size, MOST_BLANKED)))
        self.examples = pool.rows
        self.example_scores = np.empty((pool.rows.size, self.model.n_classes))
        for span in spans(pool.rows.size, self.model.block_rows(len(blank))):
            self.example_scores[span] = self.scores(pool.take(np.arange(span.start, span.stop)))

    def scores(self, pool: Pool) -> Floats:
        return self._rows.compute_scores(pool, self.model, self._blank)

    def bounds(self, pool: Pool) -> Floats:
        """(rows, classes, 2)."""
        bounds = np.empty((pool.rows.size, self.model.n_classes, 2))
        for label, scores in enumerate(log_probabilities(self.scores(pool))):
            bounds[:, label, 0], bounds[:, label, 1] = self._venn_abers[label].bounds(scores)
        return bounds

    @cached_property
    def _venn_abers(self) -> list[VennAbers]:
        by_class = log_probabilities(self.example_scores)
        return [VennAbers.of(scores, self.examples.labels == label) for label, scores in enumerate(by_class)]


def log_probabilities(scores: Floats) -> Floats:
    """(classes, rows), from scores as (rows, classes)."""
    by_class = np.ascontiguousarray(scores.T)
    top = by_class.max(axis=0)
    total = top + np.log(np.exp(by_class - top).sum(axis=0))
    return by_class - np.where(np.abs(total) < NORMALISED, 0, total)
