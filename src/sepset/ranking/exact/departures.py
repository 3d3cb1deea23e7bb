"""Which ranked rows the cap removes, as a stream adds new ones."""

import heapq
from typing import NamedTuple

import numpy as np

from sepset.ranking.counted import Counted
from sepset.runtime.arrays import Ints
from sepset.runtime.hashing import Stream, uniforms


class Departures(NamedTuple):
    """The examples that leave at step i are `examples[starts[i] : starts[i + 1]]`."""

    examples: Ints
    starts: Ints

    @classmethod
    def of(cls, counted: Counted, n_before: int) -> Departures:
        """The stream is the examples after the first `n_before`. Those with the highest random numbers leave."""
        strata, row_of = counted.strata, counted.rows.row_of
        stratum_of = strata.of_rows[row_of]
        leaving, starts = list[int](), np.zeros(len(row_of) - n_before + 1, np.int64)
        if np.bincount(stratum_of).max() <= strata.cap(strata.n_groups):
            return cls(np.zeros(0, np.int64), starts)

        groups_so_far = np.maximum.accumulate(strata.groups[row_of] + 1).tolist()
        numbers = uniforms(counted.rules.seed, Stream.RANKED, counted.rows.positions).tolist()
        heaps: dict[int, list[tuple[float, int]]] = {}
        cap = counted.rules.ranked_cap
        for example, stratum in enumerate(stratum_of.tolist()):
            heapq.heappush(heaps.setdefault(stratum, []), (-numbers[example], example))
            if example >= n_before:
                earlier_cap, cap = cap, strata.cap(groups_so_far[example])
                for heap in heaps.values() if cap < earlier_cap else [heaps[stratum]]:  # a new group lowers every cap
                    leaving += [heapq.heappop(heap)[1] for _ in range(len(heap) - cap)]
                starts[example - n_before + 1] = len(leaving)
        return cls(np.array(leaving, np.int64), starts)
