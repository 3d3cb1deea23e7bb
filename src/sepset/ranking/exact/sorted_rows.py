"""The ranked rows, scored and sorted, with the indexes by which a candidate finds those that it could move."""

import math
from typing import NamedTuple

import numpy as np

from sepset.models.scores import IMPOSSIBLE, LogTables, add_scores, check_rows, class_score
from sepset.ranking.counted import RankedRows
from sepset.ranking.measures import conformity, margin
from sepset.ranking.odds import LONELY, rivals
from sepset.ranking.order import Order
from sepset.ranking.rules import KernelRules
from sepset.runtime.arrays import Array, Bools, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, uint32

MOST_LISTED = 4096  # a cell with more ranked rows than this moves each too little to be worth listing them
OWN_CLASS = -1.0  # the pull of a row's own label
UNTAGGED, MOST_TAGS = 0, 255
LANES = 64  # the rows that a vectorised loop may take at once


class Scored(NamedTuple):
    """By ranked row."""

    scores: Floats  # (rows, classes)
    against: Floats  # the rivals of the row's own label
    conformity: Floats
    margins: Floats


class Members(NamedTuple):
    """The ranked rows in each cell. Those of cell c, if it has few, are `rows[starts[c] : starts[c + 1]]`.

    The largest cells of each table have a tag, a byte that tells them apart.
    """

    sizes: Ints
    starts: Ints
    rows: Ints
    heaviest: int  # the largest weight of a row
    tags: Array  # by cell
    tags_of_rows: Array  # (tables, rows and LANES more)


class Jumps(NamedTuple):
    """The rows from the nearest to a jump of the measure to the furthest. Empty if it has none."""

    rows: Ints
    margins: Floats


class Drift(NamedTuple):
    """What rows learned since the sort have done to the order. Arrays of one entry are variables."""

    clock: Ints  # rows learned
    scored_at: Ints  # by row: the clock when it was last scored
    bound: Floats  # no conformity is further than this from its key, but for the loose rows'
    loose: Ints
    n_loose: Ints
    is_loose: Bools

    @classmethod
    def none(cls, n_rows: int) -> Drift:
        scored_at, loose = np.zeros((2, n_rows), np.int32)
        clock, n_loose = np.zeros((2, 1), np.int32)
        return cls(clock, scored_at, np.zeros(1), loose, n_loose, np.zeros(n_rows, np.bool_))


class SortedRows(NamedTuple):
    """A row's number here is its place in the `order`."""

    rules: KernelRules
    rows: RankedRows
    scored: Scored
    order: Order
    pull: Array  # (classes, rows): the share of each class among the row's rivals, or OWN_CLASS
    members: Members
    jumps: Jumps
    drift: Drift
    sizes: Ints  # the weight of each stratum, as it is now
    moved_to: Ints  # where sorting put each of the rows given

    @classmethod
    def of(cls, logs: LogTables, rows: RankedRows, n_strata: int, rules: KernelRules) -> SortedRows:
        n_rows, n_classes = rows.offsets.shape
        scored = Scored(np.empty((n_rows, n_classes)), *np.empty((3, n_rows)))
        _score_all(logs, rules, rows, scored)

        order, sorter = Order.of(scored.conformity, rows.strata, rows.weights, n_strata)
        rows = RankedRows._make(array.take(sorter, axis=0) for array in rows)
        scored = Scored._make(array.take(sorter, axis=0) for array in scored)
        moved_to = np.empty_like(sorter)
        moved_to[sorter] = np.arange(n_rows)

        pull = np.empty((n_classes, n_rows), np.float32)
        _fill_pull(scored.scores, scored.against, rows.labels, pull)
        members = _list_members(rows, logs.table_of)
        by_margin = scored.margins.argsort() if rules.movement.jumps else sorter[:0]
        jumps = Jumps(by_margin, scored.margins[by_margin])
        return cls(rules, rows, scored, order, pull, members, jumps, Drift.none(n_rows), order.sizes, moved_to)


@inlined
def check_sorted_rows(logs: LogTables, ranked: SortedRows) -> None:
    check_rows(logs, ranked.rows.cells, ranked.rows.offsets)
    check_shapes(len(ranked.members.sizes) == len(logs.counts))


@inlined
def score_ranked_row(logs: LogTables, rules: KernelRules, rows: RankedRows, scored: Scored, row: int) -> None:
    scores, label = scored.scores[row], int64(rows.labels[row])
    for k in range(len(scores)):
        scores[k] = rows.offsets[row, k]
    add_scores(logs, rows.cells[row], scores)
    scores[label] = rows.offsets[row, label] + class_score(logs, rows.cells[row], label, logs.own)
    against = scored.against[row] = rivals(scores, label)
    lonely = rules.open_classes and logs.class_sizes[label] == 1
    scored.conformity[row] = LONELY if lonely else conformity(rules.measure, scores, label, against)
    scored.margins[row] = margin(rules.measure, scores, label)


@kernel
def _score_all(logs: LogTables, rules: KernelRules, rows: RankedRows, scored: Scored) -> None:
    check_rows(logs, rows.cells, rows.offsets)
    check_shapes(scored.scores.shape == rows.offsets.shape and len(rows.labels) == len(rows.cells))
    for row in range(len(rows.labels)):
        score_ranked_row(logs, rules, rows, scored, row)


@kernel
def _fill_pull(scores: Floats, against: Floats, labels: Ints, pull: Array) -> None:
    check_shapes(pull.T.shape == scores.shape and len(scores) == len(against) == len(labels))
    for row in range(len(labels)):
        for k in range(len(pull)):
            share = math.exp(min(scores[row, k] - against[row], 0.0)) if against[row] >= IMPOSSIBLE else 1.0
            rounded_up = share * 1.000001 + 1e-30  # it scales a bound, and is kept in single precision
            pull[k, row] = OWN_CLASS if k == labels[row] else rounded_up


def _list_members(rows: RankedRows, table_of: Ints) -> Members:
    (n_rows, n_tables), n_cells = rows.cells.shape, len(table_of)
    sizes, tags = np.zeros(n_cells, np.int32), np.full(n_cells, UNTAGGED, np.uint8)
    _count_members(rows.cells, table_of, sizes, tags, np.zeros(n_tables, np.uint8))
    starts = np.zeros(n_cells + 1, np.int32)
    np.where(sizes <= MOST_LISTED, sizes, 0).cumsum(out=starts[1:])
    listed, tags_of_rows = np.empty(starts[-1], np.int32), np.zeros((n_tables, n_rows + LANES), np.uint8)
    members = Members(sizes, starts, listed, int(rows.weights.max(initial=1)), tags, tags_of_rows)
    _fill_members(rows.cells, members, np.zeros(n_cells, np.int32))
    return members


@kernel
def _count_members(cells: Ints, table_of: Ints, sizes: Ints, tags: Array, last_tags: Array) -> None:
    check_shapes(len(table_of) == len(sizes) == len(tags) and len(last_tags) == cells.shape[1])
    for row in range(len(cells)):
        for table in range(cells.shape[1]):
            cell = uint32(cells[row, table])
            check_shapes(cell < len(sizes))
            sizes[cell] += 1
    for cell in range(len(sizes)):
        if sizes[cell] * (MOST_TAGS + 1) > len(cells):  # no table has more than MOST_TAGS of these
            last_tags[table_of[cell]] += 1
            tags[cell] = last_tags[table_of[cell]]


@kernel
def _fill_members(cells: Ints, members: Members, n_filled: Ints) -> None:
    """Each list comes out in rising order."""
    check_shapes(
        len(n_filled) == len(members.sizes) and members.tags_of_rows.shape == (cells.shape[1], len(cells) + LANES)
    )
    for row in range(len(cells)):
        for table in range(cells.shape[1]):
            cell = uint32(cells[row, table])
            members.tags_of_rows[table, row] = members.tags[cell]
            if members.sizes[cell] <= MOST_LISTED:
                members.rows[members.starts[cell] + n_filled[cell]] = row
                n_filled[cell] += 1
