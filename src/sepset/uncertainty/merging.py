"""One p-value from those of many draws (probabilistic paper, sections 3.2 and 3.4)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from sepset.runtime.arrays import Floats
from sepset.runtime.compiled import check_shapes, kernel

MERGES = ("scaled", "added")
NEARLY_ALL = 0.8  # if a share s of the ranked rows are uncertain in a column, drawing it may err 1 / s times too often


@dataclass(frozen=True)
class Merge:
    draws: int
    allowance: float
    rule: str
    label_draws: int  # in place of `draws`, where nothing but labels is uncertain
    drawn_from: float = NEARLY_ALL  # the share of the ranked rows that must be uncertain for a new cell to be drawn

    def given(self, labels_only: bool) -> Merge:
        return replace(self, draws=self.label_draws) if labels_only else self

    @property
    def changes_nothing(self) -> bool:
        return self.draws == 1 and self.rule == "scaled"

    @property
    def k(self) -> int:
        """The merged p-value starts from the k-th smallest."""
        return min(math.floor((1 - self.allowance) * self.draws + 1e-9) + 1, self.draws)

    def merged(self, kth_smallest: Floats) -> Floats:
        if self.rule == "added":
            return np.minimum(kth_smallest + self.allowance, 1)
        return np.minimum(kth_smallest * (self.draws / self.k), 1)  # Rüger's inequality

    def threshold(self, merged: float) -> float:
        """What the k-th smallest must exceed for the merged p-value to exceed `merged`."""
        return merged - self.allowance if self.rule == "added" else merged * self.k / self.draws

    def ceiling(self, tails: Floats) -> Floats:
        """The most that a completion's p-value counts for, given the chance of one no likelier than it.

        What `merged` adds then covers the chance that the true completion is cut down (Bonferroni's inequality).
        """
        if self.rule == "added":
            return (tails > self.allowance).astype(np.float64)
        return tails * (self.k / (self.draws - self.k)) if self.k < self.draws else np.ones(len(tails))

    @property
    def n_kept(self) -> int:
        return self.draws - self.k + 1


class Largest:
    """The largest few of a run of arrays, entry by entry."""

    def __init__(self, shape: tuple[int, ...], n_kept: int) -> None:
        self.shape, self.kept = shape, np.zeros((math.prod(shape), n_kept))

    def add(self, values: Floats) -> None:
        _insert(values.ravel(), self.kept)

    @property
    def least(self) -> Floats:
        return self.kept[:, 0].reshape(self.shape)


@kernel
def _insert(values: Floats, kept: Floats) -> None:
    check_shapes(len(values) == len(kept) and kept.shape[1] > 0)
    for i in range(len(values)):
        if values[i] > kept[i, 0]:
            place = 0
            while place + 1 < kept.shape[1] and kept[i, place + 1] < values[i]:
                kept[i, place] = kept[i, place + 1]
                place += 1
            kept[i, place] = values[i]
