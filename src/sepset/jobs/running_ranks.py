"""Each new score's rank among all the earlier ones, as a p-value.

If the scores are exchangeable and ties are broken at random, those p-values are independent and exactly uniform.
"""

import numpy as np

from sepset.runtime.arrays import Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import Stream, distinct, uniforms


class RunningRanks:
    """It finds the same however the scores are cut into calls. A score is ranked within its stratum."""

    def __init__(self, scores: Floats, strata: Codes, seed: int) -> None:
        self._seed, self._n_ranked = seed, 0
        self._earlier = {stratum: np.sort(scores[rows]) for stratum, rows in _by_stratum(strata)}

    def p_values(self, scores: Floats, strata: Codes) -> Floats:
        tie_breaks = uniforms(self._seed, Stream.TIES, self._n_ranked + np.arange(len(scores)))
        p_values, self._n_ranked = np.empty(len(scores)), self._n_ranked + len(scores)
        for stratum, rows in _by_stratum(strata):
            own, earlier = scores[rows], self._earlier.get(stratum, np.zeros(0))
            values, places = np.unique(own, return_inverse=True)
            below, tied = np.empty((2, len(own)), np.int64)
            _count_earlier(places, np.zeros((2, len(values) + 1), np.int64), below, tied)
            first, after = (earlier.searchsorted(values, side)[places] for side in ("left", "right"))
            n_rows = len(earlier) + np.arange(1, len(own) + 1)
            p_values[rows] = (below + first + tie_breaks[rows] * (tied + after - first + 1)) / n_rows
            in_order = own.argsort()
            self._earlier[stratum] = np.insert(earlier, first[in_order], own[in_order])
        return p_values


def _by_stratum(strata: Codes) -> list[tuple[int, Ints]]:
    first, numbers = distinct(strata)
    rows = np.split(numbers.argsort(kind="stable"), np.bincount(numbers).cumsum()[:-1])
    return list(zip(strata[first].tolist(), rows, strict=False))


@kernel
def _count_earlier(places: Ints, counts: Ints, below: Ints, tied: Ints) -> None:
    """For each place, the earlier ones that are lower, and equal. `counts` are a Fenwick tree and a plain tally."""
    check_shapes(len(places) == len(below) == len(tied) and len(counts) == 2)
    tree, tally = counts[0], counts[1]
    for i in range(len(places)):
        check_shapes(0 <= places[i] < len(tree) - 1)
        node, below[i], tied[i] = places[i], 0, tally[places[i]]
        while node > 0:
            below[i] += tree[node]
            node -= node & -node
        node = places[i] + 1
        while node < len(tree):
            tree[node] += 1
            node += node & -node
        tally[places[i]] += 1
