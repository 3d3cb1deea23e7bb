"""How often held-out rows' sets hold their labels, with intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepset.jobs.findings import Coverage
from sepset.metrics import rate_interval
from sepset.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class JudgedSets:
    sets: Bools
    labels: Ints
    units: Ints  # rows or subjects, each of which weighs the same
    levels: Floats  # by class
    n_ranked: int  # units, behind those sets

    @property
    def n_rows(self) -> int:
        return len(self.labels)

    @cached_property
    def covered(self) -> Bools:
        return self.sets[np.arange(self.n_rows), self.labels]

    @cached_property
    def weights(self) -> Floats:
        return 1 / np.bincount(self.units)[self.units]

    def overall(self) -> Coverage:
        return self._coverage(slice(None), 1)

    def by(self, names: list[Any], parts: Ints) -> dict[Any, Coverage]:
        """`parts` has each row's place among the `names`."""
        present = np.unique(parts).tolist()
        return {names[part]: self._coverage(parts == part, len(present)) for part in present}

    @cached_property
    def _per_ranked(self) -> float:
        return len(np.unique(self.units)) / max(self.n_ranked, 1)

    def _coverage(self, part: Bools | slice, n_compared: int) -> Coverage:
        """Clopper and Pearson's interval, on fewer units than there are, since the threshold too came from a sample."""
        covered, units = self.covered[part], np.unique(self.units[part], return_inverse=True)[1]
        unit_weights = np.bincount(units, self.weights[part])  # the fraction of each unit's rows that are in the part
        effective_unit_count = unit_weights.sum() ** 2 / (unit_weights**2).sum()
        rate = float(np.average(covered, weights=self.weights[part]))
        effective_sample_size = effective_unit_count / (1 + self._per_ranked)
        hits, misses = rate * effective_sample_size, (1 - rate) * effective_sample_size
        low, high = map(float, rate_interval(hits, misses))
        level = np.average(self.levels[self.labels[part]], weights=self.weights[part])
        is_short = bool(rate_interval(hits, misses, 0.025 / n_compared)[1] < level)
        return Coverage(len(covered), rate, low, high, float(self.sets[part].sum(axis=1).mean()), is_short)
