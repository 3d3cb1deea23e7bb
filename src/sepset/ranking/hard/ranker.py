"""The choice between enumeration and Monte Carlo. It depends on the summary alone, the new row included."""

import math
from functools import cached_property

import numpy as np

from sepset.encoding.examples import Examples
from sepset.encoding.values import UNSEEN
from sepset.models.hard_model import HardModel
from sepset.ranking.counted import Counted
from sepset.ranking.hard import enumeration
from sepset.ranking.hard.enumeration import Enumeration
from sepset.ranking.hard.monte_carlo import MonteCarlo, samples_per_stratum
from sepset.ranking.ranker import NewRows, Ranker
from sepset.runtime.arrays import Bools, Codes, Floats, Ints
from sepset.runtime.hashing import distinct, marked_patterns

FINEST_RESOLUTION = 10**9  # in ranked rows: more than any level needs
MOST_FACTORS = 30  # of 2 or more, which already exceed it


class HardRanker(Ranker):
    def __init__(self, counted: Counted, hard: HardModel) -> None:
        self._counted, self._hard, self._ranked = counted, hard, counted.ranked(counted.within_cap)
        super().__init__(counted, self._ranked, counted.is_lonely)
        self._nothing_new = np.zeros(counted.rows.codes.shape[1], np.bool_)

    @cached_property
    def _values(self) -> list[Codes]:
        """By source. Sorted, so that sums do not depend on the order of the rows."""
        return [np.sort(column[distinct(column)[0]]) for column in self._counted.rows.codes.T]

    def _new_values(self, codes: Codes) -> Bools:
        return ~np.array([np.isin(column, known) for column, known in zip(codes, self._values, strict=True)])

    def _is_enumerable(self, new_values: Bools) -> bool:
        sizes = (len(known) + bool(new) for known, new in zip(self._values, new_values, strict=True))
        return math.prod(sizes) * self.rules.soft_model.n_classes <= enumeration.MOST_CONFIGURATIONS

    def _enumeration(self, new_values: Bools) -> Enumeration:
        pairs = zip(self._values, new_values, strict=True)
        values = [np.append(known, UNSEEN) if new else known for known, new in pairs]
        return Enumeration(self._counted, self._hard, values)

    @cached_property
    def _plain_enumeration(self) -> Enumeration:
        return self._enumeration(self._nothing_new)

    @cached_property
    def _monte_carlo(self) -> MonteCarlo:
        return MonteCarlo(self._counted, self._hard, self.logs, self._ranked)

    def p_values(self, new: NewRows) -> Floats:
        is_new = self._new_values(new.codes)
        codes = np.where(is_new, UNSEEN, new.codes)
        p_values, sampled = np.empty(new.offsets.shape), np.ones(len(new.offsets), np.bool_)
        for rows, pattern in marked_patterns(is_new):
            if self._is_enumerable(pattern):
                grid = self._enumeration(pattern) if pattern.any() else self._plain_enumeration
                p_values[rows] = grid.p_values(codes.take(rows, axis=1), new.tie_breaks[rows])
                sampled[rows] = False
        if sampled.any():
            p_values[sampled] = self._monte_carlo.p_values(new.take(np.flatnonzero(sampled)))
        return p_values

    def n_ranked(self, new: NewRows) -> Ints:
        """As many as would allow the same p-values: the candidate's weight is at least 1 / (rows + 1) per cluster."""
        finest = FINEST_RESOLUTION if self._is_enumerable(self._nothing_new) else samples_per_stratum(self.strata.size)
        worth = (super().n_ranked(new) + 1.0) ** min(len(self._hard.clusters), MOST_FACTORS) - 1
        return np.minimum(worth, finest).astype(np.int64)

    def leading_p_values(self, stream: Examples, tie_breaks: Floats) -> Floats:
        """Online, for as many of the first rows as one enumeration serves: perhaps none."""
        size = int(np.append(self._new_values(stream.codes).any(axis=0), True).argmax())
        if not size or not self._is_enumerable(self._nothing_new):
            return np.empty((0, self.rules.soft_model.n_classes))
        return self._enumeration(self._nothing_new).online_p_values(stream.take(slice(size)), tie_breaks[:size])
