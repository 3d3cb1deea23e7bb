"""Sets without the p-values. Only a p-value's side of the error rate matters, and most are far from it."""

import numpy as np

from sepset.models.scores import FEW_CLASSES, LogTables
from sepset.ranking.exact.bounding import Workspace, check_workspace, in_turn, rank_in_turn, rows_needed
from sepset.ranking.exact.candidate import (
    OTHER_CLASS,
    SAME_CLASS,
    Candidate,
    own_conformity,
    take_label,
    take_row,
)
from sepset.ranking.exact.cuts import (
    HIGH,
    LADDER,
    LOW,
    SLOTS,
    SPARE_SHARES,
    Cuts,
    Wanted,
    cut_for,
    has_cuts,
    set_sparse_cells_aside,
)
from sepset.ranking.exact.sorted_rows import SortedRows
from sepset.ranking.ranker import NewRows, check_new_rows
from sepset.runtime.arrays import Array, Bools, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, uint32

OUT, IN, BETWEEN = range(3)  # the first two read as False and True
WIDE = 1.0  # a bound past which the suspects grow exponentially


def exact_sets(logs: LogTables, ranked: SortedRows, work: Workspace, new: NewRows, cuts: Cuts) -> Bools:
    """Only the candidates between the cuts are ranked."""
    sides, values = np.empty(new.offsets.shape, np.uint8), np.empty(new.offsets.shape)
    reaches, slots = np.empty((2, len(logs.class_sizes))), np.empty(SLOTS + 1)
    _fill_sides(logs, ranked, work, new, cuts, reaches, slots, values, sides)
    if len(between := np.flatnonzero(sides == BETWEEN)):
        rank_in_turn(logs, ranked, work, new, in_turn(ranked, values, between), cuts.error, values)
        sides.put(between, values.take(between) > cuts.error)
    return sides.view(np.bool_)


@kernel
def _fill_sides(
    logs: LogTables,
    ranked: SortedRows,
    work: Workspace,
    new: NewRows,
    cuts: Cuts,
    reaches: Floats,
    slots: Floats,
    conformities: Floats,
    sides: Array,
) -> None:
    check_workspace(logs, ranked, work)
    check_new_rows(logs, new, sides)
    check_shapes(cuts.values.shape[1:] == (sides.shape[1], len(LADDER), len(SPARE_SHARES), 2))
    check_shapes(reaches.shape == (2, sides.shape[1]) and len(slots) == SLOTS + 1)
    check_shapes(conformities.shape == sides.shape)
    candidate, reach, sparse_reach = work.candidate, reaches[0], reaches[1]
    for i in range(len(sides)):
        check_shapes(new.groups[i] < len(cuts.values))
        take_row(logs, candidate, new.cells[i], new.offsets[i])
        _add_up_reach(logs, candidate.cells, reach)
        set_aside_for, share = -1, 0  # labels that need as many rows have the same sparse cells
        for k in range(sides.shape[1]):
            own = conformities[i, k] = own_conformity(logs, ranked.rules, candidate, k)
            stratum, sides[i, k] = int64(new.strata[i, k]), BETWEEN
            if not has_cuts(logs, ranked, k, reach[k]):
                continue
            needed = rows_needed(ranked, stratum, cuts.error)
            if needed != set_aside_for:
                set_aside_for = needed
                share = set_sparse_cells_aside(logs, ranked, candidate.cells, needed, sparse_reach)
            wanted = Wanted(int64(new.groups[i]), stratum, k, needed, share)
            slack, bound = candidate.slack[0], reach[k] - sparse_reach[k]
            if own - slack > cut_for(ranked, cuts, wanted, bound, int64(HIGH), slots):
                sides[i, k] = IN
            elif own + slack < cut_for(ranked, cuts, wanted, bound, int64(LOW), slots):
                sides[i, k] = OUT
            elif bound > WIDE:
                tighter = _most_lowered(logs, ranked, candidate, k)
                if own + slack < cut_for(ranked, cuts, wanted, tighter, int64(LOW), slots):
                    sides[i, k] = OUT


@inlined
def _most_lowered(logs: LogTables, ranked: SortedRows, candidate: Candidate, k: int) -> float:
    """A bound for the low cut alone: a row of another class sinks by a rise, and one of class k by a fall."""
    take_label(logs, candidate, k)
    rise = fall = 0.0
    for table in range(len(candidate.cells)):
        step = candidate.steps[OTHER_CLASS, table]
        is_shared_by_all = ranked.members.sizes[candidate.cells[table]] == len(ranked.rows.labels)
        rise += step if is_shared_by_all else max(step, 0.0)
        fall += max(-candidate.steps[SAME_CLASS, table], 0.0)
    return max(rise, fall)


@inlined
def _add_up_reach(logs: LogTables, cells: Ints, reach: Floats) -> None:
    """By label, the most that counting a row in these cells can change a ranked row's score."""
    if len(reach) <= FEW_CLASSES:
        for k in range(len(reach)):
            total = 0.0
            for table in range(len(cells)):
                total += logs.reach[uint32(cells[table]), k]
            reach[k] = total
        return
    reach[:] = 0
    for table in range(len(cells)):
        cell = uint32(cells[table])
        for k in range(len(reach)):
            reach[k] += logs.reach[cell, k]
