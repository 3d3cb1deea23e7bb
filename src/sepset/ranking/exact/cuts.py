"""Cuts: conformities outside which a candidate is surely out of the set, or surely in it.

A label is in the set when about `needed` ranked rows are below it. Given a bound on what counting the candidate
does, every ranked row has a lowest and a highest place that it could reach. Below the low cut, too few rows can get
under the candidate. Above the high cut, enough rows stay under it.

A pair of cuts serves every candidate with the same group, class and bound. So bounds are rounded up to a ladder, and
each pair is worked out when first needed and then kept.
"""

import math
from typing import NamedTuple

import numpy as np

from sepset.models.scores import IMPOSSIBLE, LogTables
from sepset.ranking.exact.moves import bound_of, moves
from sepset.ranking.exact.sorted_rows import SortedRows
from sepset.ranking.odds import TIE
from sepset.ranking.order import Order, first_at_least
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import inlined, int64, subroutine, uint32

LADDER = 2.0 ** (np.arange(-48, 25) / 4)  # bounds on the change in a class's score
# Rows in a candidate's sparse cells would widen its bound for all. They are set aside instead, as free to go anywhere.
SPARSE_SHARE = 1 / 64  # of the needed rows: a cell with no more is sparse
SPARE_SHARES = np.array([0, 1 / 32, 1 / 8, 1 / 2])  # of the needed rows: the numbers set aside are rounded up to these
SLOTS = 512  # a cut is placed to within this fraction of the bound
LARGEST_KEY = 1e9  # past this, rounding is coarser than the slots
LOW, HIGH = range(2)


class Cuts(NamedTuple):
    """For one error rate.

    No cut is ever exactly 0, which marks those not yet worked out. So threads can share them without a lock, and those
    never needed stay in pages of zeros, which take no memory.
    """

    error: float
    values: Floats  # (groups, classes, LADDER, SPARE_SHARES, LOW or HIGH)

    @classmethod
    def unknown(cls, error: float, n_groups: int, n_classes: int) -> Cuts:
        return cls(error, np.zeros((n_groups, n_classes, len(LADDER), len(SPARE_SHARES), 2)))


class Wanted(NamedTuple):
    """What a candidate's cuts depend on, beside its bound."""

    group: int
    stratum: int
    label: int
    needed: int
    share: int  # which of the SPARE_SHARES


@inlined
def has_cuts(logs: LogTables, ranked: SortedRows, k: int, reach: float) -> bool:
    """Not where a row could leap: at a jump, out of being lonely, or with a class lifted from impossible."""
    movement = ranked.rules.movement
    return movement.damped and not movement.jumps and logs.class_sizes[k] > 1 and reach < -IMPOSSIBLE


@inlined
def set_sparse_cells_aside(logs: LogTables, ranked: SortedRows, cells: Ints, needed: int, sparse_reach: Floats) -> int:
    """Add up the reach of the sparse cells, by class. Returns the first of SPARE_SHARES that covers their rows."""
    sparse_reach[:] = 0
    n_aside = 0
    for table in range(len(cells)):
        cell = uint32(cells[table])
        weight = ranked.members.sizes[cell] * ranked.members.heaviest
        if weight <= SPARSE_SHARE * needed and n_aside + weight <= SPARE_SHARES[-1] * needed:
            n_aside += weight
            for k in range(len(sparse_reach)):
                sparse_reach[k] += logs.reach[cell, k]
    share = 0
    while SPARE_SHARES[share] * needed < n_aside:
        share += 1
    return share


@inlined
def cut_for(ranked: SortedRows, cuts: Cuts, wanted: Wanted, bound: float, side: int, slots: Floats) -> float:
    """That of the first of the LADDER to cover the `bound`."""
    rung = first_at_least(LADDER, int64(0), int64(len(LADDER)), bound + TIE)
    if rung == len(LADDER):
        return np.inf if side == HIGH else -np.inf
    pair = cuts.values[wanted.group, wanted.label, rung, wanted.share]
    if pair[side] == 0:
        n_aside = int64(SPARE_SHARES[wanted.share] * wanted.needed)
        rank = wanted.needed + 1 + n_aside if side == HIGH else wanted.needed - n_aside
        pair[side] = _find_cut(ranked, wanted.stratum, wanted.label, LADDER[rung], side, rank, slots)
    return pair[side]


@subroutine
def _find_cut(ranked: SortedRows, stratum: int, k: int, reach: float, side: int, rank: int, slots: Floats) -> float:
    """Fewer than `rank` rows can get below the LOW cut, and at least `rank` stay below the HIGH one.

    It starts from the key of that rank, and moves outward until few enough rows can get past it.
    """
    order, outward = ranked.order, 1.0 if side == HIGH else -1.0
    first, last = order.starts[stratum], order.starts[stratum + 1]
    key = _key_at(order, first, last, rank)
    if math.isinf(key):  # the stratum has no such rank
        return key
    distance = reach
    if abs(key) < LARGEST_KEY:
        start = first_at_least(order.keys, first, last, key - reach - TIE)
        stop = first_at_least(order.keys, start, last, key + reach + TIE)
        if side == HIGH:  # rows beyond those near the key are past any cut
            may_pass = ranked.sizes[stratum] - rank - (order.before[last] - order.before[stop])
        else:
            may_pass = rank - 1 - (order.before[start] - order.before[first])
        _tally_distances(ranked, k, start, stop, key, outward, reach, slots)
        distance = _slots_to_hold_back(slots, may_pass) * (reach / SLOTS)
    cut = key + outward * (distance + 3 * TIE)
    return cut if cut != 0 else outward * TIE


@inlined
def _key_at(order: Order, first: int, last: int, rank: int) -> float:
    """The key of the row that brings the weight from `first` on up to `rank`."""
    row = first_at_least(order.before, first, last + 1, order.before[first] + rank) - 1
    return -np.inf if row < first else np.inf if row >= last else order.keys[row]


@inlined
def _tally_distances(
    ranked: SortedRows, k: int, start: int, stop: int, key: float, outward: float, reach: float, slots: Floats
) -> None:
    """Weigh the rows by how far outward of `key` they can get. The last slot has those that can go `reach` or more."""
    bound = bound_of(reach, reach, 0.0)
    slots[:] = 0
    for row in range(start, stop):
        down, up = moves(ranked.pull[k, row], bound)
        distance = outward * (ranked.order.keys[row] - key) + (up if outward > 0 else down) + TIE
        if distance >= 0:
            slots[min(int64(distance / (reach / SLOTS)), SLOTS)] += ranked.rows.weights[row]


@inlined
def _slots_to_hold_back(slots: Floats, may_pass: int) -> int:
    """The fewest slots that leave no more than `may_pass` rows beyond them."""
    n_slots, passed = SLOTS, slots[SLOTS]
    while n_slots > 0 and passed + slots[n_slots - 1] <= may_pass:
        n_slots, passed = n_slots - 1, passed + slots[n_slots - 1]
    return n_slots
