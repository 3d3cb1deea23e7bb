"""The differences between quantities that rise together, such as length and width, or the start and the end.

A tree cuts one column at a time, so it would need a whole staircase of splits to follow such a difference.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from sepset.encoding.bins import MAX_LEVELS, MOST_BINS, quantile_edges
from sepset.models.learned.inputs import QUANTITY, normal_scores
from sepset.models.learned.term import Lesson
from sepset.runtime.arrays import Array, Ints
from sepset.runtime.forms import ArrayOf, Fields, Storable

CLOSE = 0.75  # as a correlation of ranks
MOST_TRIED, MOST_KEPT = 48, 8
TRIAL_BINS, UNLIKELY = 6, 1e-4


@dataclass(frozen=True)
class Contrasts(Storable):
    pairs: Ints  # (contrasts, 2) of columns
    levels: Array  # (contrasts, level of the first, level of the second), which is 0 where either is a gap

    form = Fields(
        pairs=ArrayOf("i4", "contrasts", 2, within=(0, "columns")),
        levels=ArrayOf("u1", "contrasts", MAX_LEVELS, MAX_LEVELS),
    )

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        """Of the closest pairs, those whose difference says most about the label."""
        columns = lesson.input_columns[lesson.input_levels == QUANTITY]
        levels = lesson.rows.levels[columns]
        by_level = np.array(list(map(normal_scores, levels)), np.float32).reshape(-1, MAX_LEVELS)
        by_level[:, 0] = 0  # a gap
        scores = np.take_along_axis(by_level, levels, axis=1)
        scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
        correlations, found = np.triu(scores @ scores.T, 1), []
        for place in np.argsort(-np.abs(correlations), axis=None, kind="stable")[:MOST_TRIED].tolist():
            a, b = divmod(place, len(columns))
            if abs(correlations[a, b]) >= CLOSE:
                differences = by_level[a, :, None] - np.sign(correlations[a, b]) * by_level[b]
                differences[0], differences[:, 0] = np.nan, np.nan
                own = differences[levels[a], levels[b]]
                if (telling := _chi_square(_binned(own, own, TRIAL_BINS), lesson.labels)) > 1:
                    found.append((-telling, columns[[a, b]].tolist(), _binned(differences, own, MOST_BINS)))
        found = sorted(found, key=lambda one: one[0])[:MOST_KEPT]
        return cls(
            np.array([pair for _, pair, _ in found], np.int32).reshape(-1, 2),
            np.array([table for *_, table in found], np.uint8).reshape(-1, MAX_LEVELS, MAX_LEVELS),
        )

    def added_to(self, levels: Array) -> Array:
        """The (columns, rows) `levels`, and below them those of the contrasts."""
        if not len(self.pairs):
            return levels
        first, second = levels[self.pairs.T]
        return np.vstack([levels, self.levels[np.arange(len(self.pairs))[:, None], first, second]])

    def extended(self, lesson: Lesson) -> Lesson:
        """For growing trees, which read only the levels."""
        more = len(lesson.rows.levels) + np.arange(len(self.pairs))
        return replace(
            lesson,
            rows=lesson.rows._replace(levels=self.added_to(lesson.rows.levels)),
            input_columns=np.append(lesson.input_columns, more),
            input_levels=np.append(lesson.input_levels, np.full(len(more), QUANTITY)),
        )


def _binned(values: Array, sample: Array, n_bins: int) -> Ints:
    return np.where(np.isnan(values), 0, 1 + quantile_edges(sample, n_bins).searchsorted(values))


def _chi_square(bins: Ints, labels: Ints) -> float:
    """Of the rows without a gap, as a multiple of what chance seldom reaches."""
    counts = np.zeros((bins.max() + 1, labels.max() + 1))
    np.add.at(counts, (bins, labels), bins > 0)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return 0.0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(
        ((counts - expected) ** 2 / expected).sum()
        / scipy.special.chdtri(np.prod(np.array(counts.shape) - 1), UNLIKELY)
    )
