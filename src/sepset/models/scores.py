"""The soft model's score of every class for a row, from logarithms worked out once per cell."""

import math
from typing import NamedTuple

import numpy as np

from sepset.models.counts import CountTables
from sepset.models.soft_model import Factors, SoftModel
from sepset.runtime.arrays import Array, Bools, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, uint32

# The logarithm of a zero count, which prior=0 allows. It is finite so that no difference is ever NaN.
LOG_ZERO = -1e30
IMPOSSIBLE = LOG_ZERO / 10  # a score below this has a zero factor
FEW_CLASSES = 5  # a loop over so few costs more to start than to run
COUNTED = 1  # the plane of `LogTables.planes` for the counts as they stand


class LogTables(NamedTuple):
    """What each cell adds to each class's score."""

    factors: Factors
    table_of: Ints
    counts: Ints
    occupied: Bools  # by cell: whether any row is in it
    n_values: Ints  # by table: its occupied cells
    class_sizes: Ints
    planes: Floats  # (3, cells, classes): the table's weighted logarithms with one row fewer, as it is, and one more
    reach: Array  # (cells, classes): the most that one more row there can change any row's score
    own: int  # the plane in which a counted row reads its own label: 0 under leave-one-out, else 1

    @classmethod
    def of(cls, model: SoftModel, tables: CountTables, class_sizes: Ints, leave_one_out: bool) -> LogTables:
        counts = tables.counts
        logs = cls(
            model.factors,
            tables.table_of,
            counts,
            np.zeros(len(counts), np.bool_),
            np.zeros(model.n_tables, np.int64),
            class_sizes,
            np.empty((3, *counts.shape)),
            np.empty(counts.shape, np.float32),
            0 if leave_one_out else 1,
        )
        _fill_all(logs)
        return logs

    def scores(self, cells: Ints, offsets: Floats) -> Floats:
        """The scores of rows that have not been counted."""
        scores = offsets.copy()
        _add_to_rows(self, cells, scores, np.empty(len(self.factors.weights), np.int32))
        return scores

    def scores_without(self, cells: Ints, offsets: Floats, left_out: Bools) -> Floats:
        """As `scores`, with some factors saying nothing."""
        scores = offsets.copy()
        _add_to_rows_without(self, cells, scores, left_out, np.empty(scores.shape[1]))
        return scores


@inlined
def check_rows(logs: LogTables, cells: Ints, by_class: Array) -> None:
    """That some rows have a cell in each table, and a value for each class."""
    check_shapes(cells.shape[1] == len(logs.n_values) and by_class.shape == (len(cells), len(logs.class_sizes)))


@inlined
def smoothing(logs: LogTables, factor: int, k: int) -> float:
    counter = logs.factors.per_value_of[factor]
    return logs.factors.smoothing[factor, k] * (1 if counter < 0 else max(logs.n_values[counter], 1))


@inlined
def factor_log(logs: LogTables, factor: int, count: int, k: int) -> float:
    weight, mass = logs.factors.weights[factor], count + smoothing(logs, factor, k)
    if mass > 0:
        return weight * math.log(mass)
    return LOG_ZERO if weight > 0 else 0.0  # an empty separator has an empty cluster, which makes the ratio 0


@inlined
def fill_cell(logs: LogTables, cell: int, k: int) -> None:
    """Bring the logarithms of one cell and class up to date with its count."""
    table, count = logs.table_of[cell], logs.counts[cell, k]
    for plane in range(3):
        total = 0.0
        for factor in range(logs.factors.starts[table], logs.factors.starts[table + 1]):
            total += factor_log(logs, factor, max(count + plane - 1, 0), k)
        logs.planes[plane, cell, k] = total
    reach = abs(logs.planes[2, cell, k] - logs.planes[1, cell, k])
    if logs.own == 0:
        reach = max(reach, abs(logs.planes[1, cell, k] - logs.planes[0, cell, k]))
    # No ranked row is in a table's stand-in for unseen cells. The margin covers rounding to 32 bits.
    logs.reach[cell, k] = 0.0 if cell == table else reach * 1.000001


@kernel
def _fill_all(logs: LogTables) -> None:
    n_cells, n_classes = logs.counts.shape
    check_shapes(
        len(logs.table_of) == n_cells and len(logs.class_sizes) == logs.factors.smoothing.shape[1] == n_classes
    )
    for cell in range(n_cells):
        for k in range(n_classes):
            logs.occupied[cell] |= logs.counts[cell, k] > 0
        logs.n_values[logs.table_of[cell]] += logs.occupied[cell]
    for cell in range(n_cells):
        for k in range(n_classes):
            fill_cell(logs, cell, k)


@inlined
def add_scores(logs: LogTables, cells: Ints, scores: Floats) -> None:
    if len(scores) <= FEW_CLASSES:
        for k in range(len(scores)):
            scores[k] += class_score(logs, cells, k, int64(COUNTED))
        return
    counted = logs.planes[COUNTED]
    for table in range(len(cells)):
        cell = uint32(cells[table])
        for k in range(len(scores)):
            scores[k] += counted[cell, k]


@inlined
def class_score(logs: LogTables, cells: Ints, k: int, plane: int) -> float:
    total = 0.0
    for table in range(len(cells)):
        total += logs.planes[plane, uint32(cells[table]), k]
    return total


@inlined
def find_new_values(logs: LogTables, cells: Ints, widened: Ints) -> int:
    """List the separators whose `a` grows because this row brings a new value. Returns how many there are."""
    found = 0
    for factor in range(len(logs.factors.per_value_of)):
        counter = logs.factors.per_value_of[factor]
        if counter < 0 or logs.occupied[cells[counter]]:
            continue
        if logs.n_values[counter] > 0 and logs.factors.smoothing[factor, 0] > 0:
            widened[found] = factor
            found += 1
    return found


@inlined
def widening(logs: LogTables, factor: int, count: int, k: int) -> float:
    """The change in a separator's logarithm, at a given count, when its child cluster gains a value."""
    step = logs.factors.smoothing[factor, k] / (count + smoothing(logs, factor, k))
    return logs.factors.weights[factor] * math.log1p(step)


@inlined
def widened_score(logs: LogTables, widened: Ints, cells: Ints, k: int, extra: int) -> float:
    """What the `widened` separators add to a row's score for class k, with `extra` rows more in each cell."""
    total = 0.0
    for factor in widened:
        total += widening(logs, factor, logs.counts[cells[logs.factors.tables[factor]], k] + extra, k)
    return total


@inlined
def score_new_row(logs: LogTables, cells: Ints, scores: Floats, widened: Ints) -> int:
    """Add a new row's logarithms to `scores`. Returns the number of separators listed in `widened`."""
    add_scores(logs, cells, scores)
    found = find_new_values(logs, cells, widened)
    if found:
        for k in range(len(scores)):
            scores[k] += widened_score(logs, widened[:found], cells, k, int64(0))
    return found


@kernel
def _add_to_rows(logs: LogTables, cells: Ints, scores: Floats, widened: Ints) -> None:
    check_rows(logs, cells, scores)
    check_shapes(len(widened) == len(logs.factors.weights))
    for row in range(len(cells)):
        score_new_row(logs, cells[row], scores[row], widened)


@kernel
def _add_to_rows_without(logs: LogTables, cells: Ints, scores: Floats, left_out: Bools, added: Floats) -> None:
    check_rows(logs, cells, scores)
    check_shapes(len(left_out) == len(logs.factors.weights) and len(added) == scores.shape[1])
    for table in range(cells.shape[1]):
        first, last = logs.factors.starts[table], logs.factors.starts[table + 1]
        n_left_out, added_cell = 0, -1
        for factor in range(first, last):
            n_left_out += left_out[factor]
        for row in range(len(cells)):
            cell = table if n_left_out == last - first else int64(cells[row, table])
            if cell != added_cell:
                added_cell = cell
                for k in range(len(added)):
                    added[k] = _cell_without(logs, cell, k, left_out) if n_left_out else logs.planes[COUNTED, cell, k]
            for k in range(len(added)):
                scores[row, k] += added[k]


@inlined
def _cell_without(logs: LogTables, cell: int, k: int, left_out: Bools) -> float:
    table, total = logs.table_of[cell], 0.0
    for factor in range(logs.factors.starts[table], logs.factors.starts[table + 1]):
        if not left_out[factor]:
            total += factor_log(logs, factor, int64(logs.counts[cell, k]), k)
        elif logs.factors.smoothing[factor, k] > 0:  # an empty cell favours no class
            total += factor_log(logs, factor, int64(0), k)
    return total


def probabilities(scores: Floats) -> Floats:
    """Equation 4 of the hypergraphical paper. A row for which every class is impossible gets equal shares."""
    shares = np.maximum(scores, IMPOSSIBLE)
    shares -= shares.max(axis=1, keepdims=True)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def log_of_shares(shares: Floats) -> Floats:
    """Scores from probabilities. They stay finite, so that a share of 0 rules nothing out."""
    return np.log(np.maximum(shares, np.finfo(float).tiny))
