"""A ranker that learns rows in place, so that a model which is given one row at a time need not sort for each."""

import heapq
from dataclasses import replace
from threading import Lock

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counts import CountTables
from sepset.models.scores import LogTables
from sepset.ranking.counted import Counted, RankedRows
from sepset.ranking.exact.bounding import exact_p_values
from sepset.ranking.exact.online import Learning, Schedule
from sepset.ranking.ranker import NewRows, Ranker
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.hashing import Stream, uniforms

FEWEST_SPARE, SPARE_SHARE = 64, 0.1  # places for new rows in each stratum, and as a share of its rows


class LiveRanker(Ranker):
    """Each stratum has spare places, which weigh nothing until a row takes one. It cannot bound many completions."""

    def __init__(self, counted: Counted) -> None:
        kept = counted.within_cap
        ranked = counted.ranked(kept)
        super().__init__(counted, ranked, counted.is_lonely)
        self._cap, self._lock = self.strata.cap(self.strata.n_groups), Lock()
        n_spare = np.maximum(SPARE_SHARE * self._sizes, FEWEST_SPARE).astype(np.int64)
        n_spare[self.strata.n_groups * self.strata.per_group :] = 0  # those of the groups never seen
        self._last_free = len(ranked.labels) + n_spare.cumsum()
        self._next_free = self._last_free - n_spare

        self.logs = self.logs._replace(counts=self.logs.counts.copy(), class_sizes=self.logs.class_sizes.copy())
        rows = _with_spare_places(ranked, n_spare)
        self._learning = Learning(self.logs, rows, self.strata.size, self.rules.for_kernels)
        self._kept = counted.rows.row_of[kept], counted.rows.positions[kept], ranked.strata[counted.rows.row_of[kept]]
        self._heaps: dict[int, list[tuple[float, int]]] = {}

    def p_values(self, new: NewRows) -> Floats:
        with self._lock:  # ranking brings the rows that it meets up to date
            return exact_p_values(self.logs, self._learning.in_order, self._learning.work, new)

    def learn(self, rows: Examples, tables: CountTables, tie_breaks: Floats | None) -> Floats | None:
        """Given `tie_breaks`, the p-values of each row before it was learned. `tables` count the rows already.

        None if the rows do not fit, and then nothing has changed.
        """
        new = NewRows.of(
            self.rules, tables, self.strata, rows, np.ones(rows.size) if tie_breaks is None else tie_breaks
        )
        strata, labels = new.strata[np.arange(rows.size), rows.labels].tolist(), rows.labels.tolist()
        if any(self._next_free[own] + rows.size > self._last_free[own] for own in strata):
            return None
        # A lonely row gains company from the next of its class, and may be the one that the cap removes.
        may_leave = self._n_lonely.any() and self._sizes.max() + rows.size > self._cap
        if self.rules.open_classes and (may_leave or any(self.logs.class_sizes[label] < 2 for label in labels)):
            return None
        with self._lock:
            self._make_room(tables)
            nothing = np.empty((0, new.offsets.shape[1]))
            p_values = nothing if tie_breaks is None else np.empty(new.offsets.shape)
            self._learning.run(new, self._placed(rows, new, strata), p_values, new, nothing)
        return p_values

    def _make_room(self, tables: CountTables) -> None:
        if more := len(tables.counts) - len(self.logs.counts):
            before = replace(tables, counts=np.pad(self.logs.counts, [(0, more), (0, 0)]))
            self.logs = LogTables.of(self.rules.soft_model, before, self.logs.class_sizes, self.rules.leave_one_out)
            self._learning.make_room(self.logs)
        self.tables = tables

    def _placed(self, rows: Examples, new: NewRows, strata: list[int]) -> Schedule:
        """Write each row into a spare place. Where a stratum is full, its row with the highest random number leaves."""
        ranked, numbers = (
            self._learning.in_order.rows,
            uniforms(self.rules.seed, Stream.RANKED, rows.positions).tolist(),
        )
        joining, leaving, starts = list[int](), list[int](), [0]
        for i, stratum in enumerate(strata):
            joining.append(int(self._next_free[stratum]))
            self._next_free[stratum] += 1
            place = self._learning.places[joining[-1]]
            ranked.cells[place], ranked.offsets[place], ranked.labels[place] = (
                new.cells[i],
                new.offsets[i],
                rows.labels[i],
            )
            self._learning.in_order.drift.scored_at[place] = -1
            heapq.heappush(heap := self._heap(stratum), (-numbers[i], joining[-1]))
            if self._sizes[stratum] < self._cap:
                self._sizes[stratum] += 1
            else:
                leaving.append(heapq.heappop(heap)[1])
            starts.append(len(leaving))
        return Schedule(rows.labels, *(np.array(own, np.int64) for own in (joining, leaving, starts)))

    def _heap(self, stratum: int) -> list[tuple[float, int]]:
        """As many of its rows as could have to leave, with the first to go on top."""
        if stratum not in self._heaps:
            rows, positions, strata = self._kept
            own = np.flatnonzero(strata == stratum)
            numbers = -uniforms(self.rules.seed, Stream.RANKED, positions[own])
            first = numbers.argsort()[: self._last_free[stratum] - self._next_free[stratum] + 1]
            self._heaps[stratum] = list(zip(numbers[first].tolist(), rows[own[first]].tolist(), strict=True))
        return self._heaps[stratum]


def _with_spare_places(ranked: RankedRows, n_spare: Ints) -> RankedRows:
    """They are in the cells that stand for those never seen."""
    size, (_, n_tables) = int(n_spare.sum()), ranked.cells.shape
    spare = RankedRows(
        cells=np.tile(np.arange(n_tables), (size, 1)),
        offsets=np.zeros((size, ranked.offsets.shape[1])),
        labels=np.zeros(size, np.int32),
        strata=np.arange(len(n_spare)).repeat(n_spare),
        weights=np.zeros(size),
    )
    return RankedRows._make(
        np.concatenate([own, more.astype(own.dtype)]) for own, more in zip(ranked, spare, strict=True)
    )
