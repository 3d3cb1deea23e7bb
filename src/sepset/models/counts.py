"""Count tables that store only the cells that occur.

A cell is known by a 64-bit hash of its table and values, and all tables share one numbering. Cell t, for each
table t, stays empty and stands for every cell of that table that has not occurred.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sepset.limits import MAX_COUNTS, check_limit
from sepset.models.soft_model import Layout
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.compiled import check_shapes, int64, kernel, subroutine, uint32
from sepset.runtime.hashing import KeyIndex, Slots, chain, row_keys, slot_of
from sepset.runtime.threads import spans

BLOCK = 1024  # rows whose cells stay in the processor's cache while the tables take turns


@dataclass
class CountTables:
    layout: Layout
    index: KeyIndex
    table_of: Ints  # by cell
    counts: Ints  # (cells, classes)

    @classmethod
    def empty(cls, layout: Layout, n_classes: int) -> CountTables:
        tables = np.arange(len(layout.starts) - 1, dtype=np.int32)
        return cls(layout, _cells_never_seen(len(tables)).copy(), tables, np.zeros((len(tables), n_classes), np.int32))

    @property
    def n_tables(self) -> int:
        return len(self.layout.starts) - 1

    def copy(self) -> CountTables:
        return CountTables(self.layout, self.index.copy(), self.table_of, self.counts.copy())

    def locate(self, codes: Codes) -> Ints:
        """Each row's cell in each table, as (rows, tables)."""
        cells = np.empty((codes.shape[1], self.n_tables), np.int32)
        _locate(self.layout, self.index.slots, np.ascontiguousarray(codes), np.empty(BLOCK, np.uint64), cells)
        return cells

    def _keys(self, codes: Codes) -> Codes:
        keys = np.empty((self.n_tables, codes.shape[1]), np.uint64)
        _all_keys(self.layout, np.ascontiguousarray(codes), keys)
        return keys

    def check_room_for(self, blocks: Iterable[Codes], n_rows: int) -> None:
        """Refuse rows that have too many cells before counting any, since a cell's key costs far less than its counts.

        It stops as soon as the rows to come could not reach the limit at the pace of the last block.
        """
        index, n_classes = KeyIndex(), self.counts.shape[1]
        if n_rows * self.n_tables * n_classes <= MAX_COUNTS:
            return
        for codes in blocks:
            before, n_rows = index.size, n_rows - codes.shape[1]
            index.add(self._keys(codes).ravel())
            _check_size(index.size, n_classes)
            if (index.size + (index.size - before) / codes.shape[1] * n_rows) * n_classes <= MAX_COUNTS:
                return

    def reserve(self, codes: Codes) -> Ints:
        """Each row's cell in each table, as (tables, rows), after making those that are new."""
        keys = self._keys(codes)
        cells = self.index.add(keys.ravel()).reshape(keys.shape)
        if self._grow():
            _note_tables(cells, self.table_of)
        return cells

    def add(self, codes: Codes, labels: Ints) -> None:
        cells = self.reserve(codes)
        _count(cells, labels, self.counts)

    def with_room_for(self, codes: Codes) -> CountTables:
        """A copy in which these rows' cells all exist, if only empty."""
        tables = self.copy()
        for rows in spans(codes.shape[1], max(1, 2**20 // max(1, self.n_tables))):
            tables.reserve(codes[:, rows])
        return tables

    def merge(self, other: CountTables) -> None:
        cells = self.index.add(other.index.keys)
        if self._grow():
            self.table_of[cells] = other.table_of
        self.counts[cells] += other.counts

    def _grow(self) -> bool:
        added, n_classes = self.index.size - len(self.counts), self.counts.shape[1]
        if added:
            _check_size(self.index.size, n_classes)
            self.table_of = np.concatenate([self.table_of, np.zeros(added, np.int32)])
            self.counts = np.concatenate([self.counts, np.zeros((added, n_classes), np.int32)])
        return added > 0


@lru_cache(16)
def _cells_never_seen(n_tables: int) -> KeyIndex:
    return KeyIndex(row_keys(np.zeros((2, n_tables), np.uint64), start=~np.arange(n_tables, dtype=np.int32)))


def _check_size(n_cells: int, n_classes: int) -> None:
    way_out = 'Drop columns whose values seldom repeat, or use soft_model="auto", which does so itself.'
    check_limit(n_cells * n_classes, MAX_COUNTS, "or more counts (cells times classes)", way_out)


@subroutine
def _table_keys(layout: Layout, table: int, codes: Codes, first_row: int, keys: Codes) -> None:
    keys[:] = chain(table, 0)
    for entry in range(layout.starts[table], layout.starts[table + 1]):
        check_shapes(layout.sources[entry] < len(codes))
        values = codes[layout.sources[entry], first_row : first_row + len(keys)]
        if layout.coarse_rows[entry] < 0:
            for i in range(len(keys)):
                keys[i] = chain(keys[i], values[i])
        else:
            coarse = layout.coarse[layout.coarse_rows[entry]]
            for i in range(len(keys)):
                keys[i] = chain(keys[i], coarse[np.uint8(values[i])])


@kernel
def _all_keys(layout: Layout, codes: Codes, keys: Codes) -> None:
    check_shapes(keys.shape == (len(layout.starts) - 1, codes.shape[1]))
    for table in range(len(keys)):
        _table_keys(layout, table, codes, int64(0), keys[table])


@kernel
def _locate(layout: Layout, slots: Slots, codes: Codes, scratch: Codes, cells: Ints) -> None:
    check_shapes(cells.shape == (codes.shape[1], len(layout.starts) - 1) and len(scratch) > 0)
    for first_row in range(0, len(cells), len(scratch)):
        block = cells[first_row : first_row + len(scratch)]
        keys = scratch[: len(block)]
        for table in range(cells.shape[1]):
            _table_keys(layout, table, codes, first_row, keys)
            for i in range(len(keys)):
                cell = slots.numbers[slot_of(slots, keys[i])]
                block[i, table] = cell if cell >= 0 else table


@kernel
def _note_tables(cells: Ints, table_of: Ints) -> None:
    for table in range(len(cells)):
        for i in range(cells.shape[1]):
            check_shapes(cells[table, i] < len(table_of))
            table_of[cells[table, i]] = table


@kernel
def _count(cells: Ints, labels: Ints, counts: Ints) -> None:
    check_shapes(cells.shape[1] == len(labels))
    for table in range(len(cells)):
        for i in range(len(labels)):
            cell, label = uint32(cells[table, i]), uint32(labels[i])
            check_shapes(cell < len(counts) and label < counts.shape[1])
            counts[cell, label] += 1
