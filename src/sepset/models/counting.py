"""Counting one more row in place, as the online protocol does."""

from typing import NamedTuple

import numpy as np

from sepset.models.scores import COUNTED, LogTables, fill_cell
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64


class Ledger(NamedTuple):
    """How the logarithms have changed."""

    moved: Floats  # (cells, 2, classes): since the caller last cleared it, for other classes and a row's own
    changed: Ints  # the cells that the last row changed, some more than once
    cells_by_table: Ints
    table_starts: Ints

    @classmethod
    def blank(cls, logs: LogTables) -> Ledger:
        (n_cells, n_classes), n_tables = logs.counts.shape, len(logs.n_values)
        order = logs.table_of.argsort(kind="stable")
        starts = logs.table_of[order].searchsorted(np.arange(n_tables + 1))
        return cls(np.zeros((n_cells, 2, n_classes)), np.empty(n_cells + n_tables, np.int64), order, starts)


@inlined
def check_ledger(logs: LogTables, ledger: Ledger) -> None:
    check_shapes(ledger.moved.shape == (len(logs.counts), 2, len(logs.class_sizes)))
    check_shapes(len(ledger.table_starts) == len(logs.n_values) + 1)


@inlined
def _refill(logs: LogTables, ledger: Ledger, cell: int, k: int) -> None:
    other, own = logs.planes[COUNTED, cell, k], logs.planes[logs.own, cell, k]
    fill_cell(logs, cell, k)
    ledger.moved[cell, 0, k] += logs.planes[COUNTED, cell, k] - other
    ledger.moved[cell, 1, k] += logs.planes[logs.own, cell, k] - own


@inlined
def count_row(logs: LogTables, ledger: Ledger, cells: Ints, label: int) -> int:
    """Returns the number of `changed` cells: more than one per table if a separator's `a` grew."""
    factors, n_changed = logs.factors, len(cells)
    logs.class_sizes[label] += 1
    for table in range(len(cells)):
        cell = ledger.changed[table] = int64(cells[table])
        logs.counts[cell, label] += 1
        logs.n_values[table] += not logs.occupied[cell]
    for table in range(len(cells)):
        _refill(logs, ledger, int64(cells[table]), label)
    last_refilled = -1
    for factor in range(len(factors.weights)):
        counter, table = factors.per_value_of[factor], int64(factors.tables[factor])
        if (
            counter >= 0
            and not logs.occupied[cells[counter]]
            and table != last_refilled
            and factors.smoothing[factor, 0] > 0
        ):
            last_refilled = table
            for cell in ledger.cells_by_table[ledger.table_starts[table] : ledger.table_starts[table + 1]]:
                ledger.changed[n_changed] = cell
                n_changed += 1
                for k in range(len(logs.class_sizes)):
                    _refill(logs, ledger, cell, k)
    for table in range(len(cells)):
        logs.occupied[cells[table]] = True
    return n_changed
