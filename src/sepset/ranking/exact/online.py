"""The online protocol under exchangeability: each row is ranked, and then learned, without sorting every time.

Learning a row moves the ranked rows away from their keys in the order. That is allowed for in two ways. A small
move of many rows widens the band of suspects. A large move of a few makes them *loose*: suspects for every candidate.
The rows are sorted again once the extra suspects have cost as much as a sort.
"""

from typing import NamedTuple

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counting import Ledger, check_ledger, count_row
from sepset.models.counts import CountTables
from sepset.models.scores import IMPOSSIBLE, LogTables
from sepset.ranking.counted import Counted, DistinctRows, RankedRows
from sepset.ranking.exact.bounding import Workspace, fill_p_values
from sepset.ranking.exact.departures import Departures
from sepset.ranking.exact.sorted_rows import MOST_LISTED, SortedRows
from sepset.ranking.ranker import NewRows
from sepset.ranking.rules import KernelRules, Rules
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel

SORT_COST, SORT_COST_PER_ROW = 2500, 4  # in visits to a suspect
SHARE_PER_UNIT = 0.1  # the share of the ranked rows that one unit of drift adds to a band


class Schedule(NamedTuple):
    """What each step of the stream does, with rows numbered as they were first given."""

    labels: Ints
    joining: Ints  # by step: the row that gains weight
    leaving: Ints  # the rows that lose weight to the cap at step i are `leaving[starts[i] : starts[i + 1]]`
    starts: Ints

    def renumbered(self, moved_to: Ints) -> Schedule:
        return self._replace(joining=moved_to[self.joining], leaving=moved_to[self.leaving])


class Turns(NamedTuple):
    """Two runs of rows to rank, each with an array for its p-values. The first is learned on the way."""

    new: NewRows
    out: Floats
    others: NewRows
    out_others: Floats
    schedule: Schedule


class Wear(NamedTuple):
    """Where the drift since the last sort has come from."""

    by_table: Floats  # a row is in one cell of a table, so a table causes the most that any of its cells does
    released: Bools  # by cell: its rows are loose, so it causes none


class Learning:
    """Ranked rows and counts that change in place. Rows still to come are sorted in with no weight."""

    def __init__(self, logs: LogTables, rows: RankedRows, n_strata: int, rules: KernelRules) -> None:
        self.logs, self.ledger, self.places = logs, Ledger.blank(logs), np.arange(len(rows.labels))
        self._sort(rows, n_strata, rules)

    def _sort(self, rows: RankedRows, n_strata: int, rules: KernelRules) -> None:
        self.in_order = SortedRows.of(self.logs, rows, n_strata, rules)
        self.places = self.in_order.moved_to[self.places]  # of the rows as they were first given
        self.ledger.moved[:] = 0
        self.wear = Wear(np.zeros(len(self.logs.n_values)), np.zeros(len(self.logs.counts), np.bool_))
        self.work = Workspace.blank(self.logs, self.in_order)

    def run(self, new: NewRows, schedule: Schedule, out: Floats, others: NewRows, out_others: Floats) -> None:
        """Each step first ranks its own of the `new` rows and of the `others`, if their array has room."""
        n_done = 0
        while n_done < len(schedule.labels):
            state = self.logs, self.in_order, self.work, self.ledger, self.wear
            steps = Turns(new, out, others, out_others, schedule.renumbered(self.places))
            n_done, is_stale = _run_until_stale(*state, steps, n_done)
            if is_stale:
                self._sort(self.in_order.rows, len(self.in_order.sizes), self.in_order.rules)

    def make_room(self, logs: LogTables) -> None:
        """`logs` has the same counts, and some empty cells more."""
        more, members = len(logs.counts) - len(self.logs.counts), self.in_order.members
        moved = np.pad(self.ledger.moved, [(0, more), (0, 0), (0, 0)])
        self.logs, self.ledger = logs, Ledger.blank(logs)._replace(moved=moved)
        self.wear = self.wear._replace(released=np.pad(self.wear.released, (0, more)))
        sizes, starts = np.pad(members.sizes, (0, more)), np.pad(members.starts, (0, more), "edge")
        members = members._replace(sizes=sizes, starts=starts, tags=np.pad(members.tags, (0, more)))
        self.in_order = self.in_order._replace(members=members)


def stream_p_values(
    rules: Rules,
    tables: CountTables,
    class_sizes: Ints,
    ranked: Examples,
    stream: Examples,
    tie_breaks: Floats,
    others: Examples | None = None,
) -> tuple[Floats, Floats]:
    """Of each row of the stream before it is learned, and of the like one of the `others` at that moment.

    `tables` and `class_sizes` count the rows before the stream, and are left as they are.
    """
    tables, others = tables.with_room_for(stream.codes), others or stream.take(slice(0))
    everyone = DistinctRows.of(rules, tables, Examples.joined([ranked, stream]))
    counted = Counted(rules, tables, class_sizes.copy(), everyone)
    rows, joining = counted.ranked(slice(ranked.size)), everyone.row_of[ranked.size :]
    departures = Departures.of(counted, ranked.size)
    schedule = Schedule(stream.labels, joining, everyone.row_of[departures.examples], departures.starts)
    groups = counted.strata.groups[joining]
    strata = counted.strata.under_each_label(groups)
    new = NewRows(stream.codes, rows.cells[joining], rows.offsets[joining], groups, strata, tie_breaks)
    located = NewRows.of(rules, tables, counted.strata, others, np.ones(others.size))
    p_values, of_others = np.empty(new.offsets.shape), np.empty(located.offsets.shape)
    learning = Learning(counted.log_tables(), rows, counted.strata.size, rules.for_kernels)
    learning.run(new, schedule, p_values, located, of_others)
    return p_values, of_others


@kernel
def _run_until_stale(
    logs: LogTables,
    ranked: SortedRows,
    work: Workspace,
    ledger: Ledger,
    wear: Wear,
    steps: Turns,
    start: int,
) -> tuple[int, bool]:
    """Take steps from `start` until the rows should be sorted again. Returns the next step, and whether they should."""
    new, out, others, out_others, schedule = steps
    check_ledger(logs, ledger)
    check_shapes(len(wear.by_table) == len(logs.n_values) and len(wear.released) == len(logs.counts))
    check_shapes(len(schedule.labels) == len(schedule.joining) == len(schedule.starts) - 1 == len(new.cells))
    sort_cost = SORT_COST + SORT_COST_PER_ROW * len(ranked.rows.labels)
    for step in range(start, len(schedule.labels)):
        if step < len(out):
            fill_p_values(logs, ranked, work, new, step, out)
        if step < len(out_others):
            fill_p_values(logs, ranked, work, others, step, out_others)

        label = int64(schedule.labels[step])
        n_changed = count_row(logs, ledger, new.cells[step], label)
        ranked.drift.clock[0] += 1
        _reweigh(ranked, schedule.joining[step], int64(1))
        for row in schedule.leaving[schedule.starts[step] : schedule.starts[step + 1]]:
            _reweigh(ranked, row, int64(-1))
        for cell in ledger.changed[:n_changed]:
            _allow_for_drift(ranked, wear, cell, int64(logs.table_of[cell]), _drift_in(ranked, ledger, cell))

        loneliness_changed = ranked.rules.open_classes and logs.class_sizes[label] <= 2
        is_unbounded = ranked.drift.bound[0] > -IMPOSSIBLE
        if work.n_visits[0] > sort_cost or loneliness_changed or is_unbounded:
            return step + 1, True
    return len(schedule.labels), False


@inlined
def _reweigh(ranked: SortedRows, row: int, change: int) -> None:
    """The order still has the row's old weight, which is corrected for as long as the row is a suspect."""
    ranked.rows.weights[row] += change
    ranked.sizes[ranked.rows.strata[row]] += change
    _loosen(ranked, row)


@inlined
def _loosen(ranked: SortedRows, row: int) -> None:
    drift = ranked.drift
    if not drift.is_loose[row]:
        drift.is_loose[row] = True
        drift.loose[drift.n_loose[0]] = row
        drift.n_loose[0] += 1


@inlined
def _drift_in(ranked: SortedRows, ledger: Ledger, cell: int) -> float:
    """The most that a cell's changes since the sort can have moved a conformity: their spread over the classes."""
    least = most = ledger.moved[cell, 0, 0] if ranked.rules.movement.relative else 0.0
    for plane in range(2):
        for change in ledger.moved[cell, plane]:
            least, most = min(least, change), max(most, change)
    was_lifted = most > -IMPOSSIBLE  # from impossible, which does not cancel even if every class was
    return max(most - least, most) if was_lifted else most - least


@inlined
def _allow_for_drift(ranked: SortedRows, wear: Wear, cell: int, table: int, drift: float) -> None:
    """Loosen the cell's rows or widen the band, whichever makes fewer suspects."""
    members, excess = ranked.members, drift - wear.by_table[table]
    if excess <= 0 or wear.released[cell]:
        return
    added_to_band = excess * SHARE_PER_UNIT * len(ranked.rows.labels)
    if members.sizes[cell] <= min(MOST_LISTED, added_to_band):
        wear.released[cell] = True
        for row in members.rows[members.starts[cell] : members.starts[cell + 1]]:
            if ranked.rows.weights[row] > 0:
                _loosen(ranked, int64(row))
    else:
        wear.by_table[table] += excess
        ranked.drift.bound[0] += excess
