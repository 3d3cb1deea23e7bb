"""Where a band has many suspects, each row's own change in score rules most of them out.

A bound that serves all rows must suppose that they share every cell with the candidate, and few share more than a
handful. Adding up each row's own steps is quick: a table's cells are tagged with a byte each, and the loops vectorise.
"""

from typing import NamedTuple

import numpy as np

from sepset.ranking.exact.candidate import OTHER_CLASS, SAME_CLASS, Candidate, rise_and_fall
from sepset.ranking.exact.moves import Bound, may_cross, narrowed
from sepset.ranking.exact.sorted_rows import LANES, UNTAGGED, Members, SortedRows
from sepset.runtime.arrays import Array, Bools
from sepset.runtime.compiled import inlined, subroutine, uint32

ROUNDING = 2.0**-23  # of a step in single precision, and of adding it, as a share of all the steps
LARGEST_SUM = 1e4  # of the steps: past this, rounding would rule nothing out
AT_ONCE = 4  # tables

# What things cost, in about processor cycles.
VISIT, VISIT_PER_TABLE = 100, 2
PASS, ROWS_PER_CYCLE = 15, 4  # of one table over a band


class Sieve(NamedTuple):
    """One thread's working arrays."""

    is_listed: Bools  # by table: the rows in the candidate's cell are suspects already
    tables: Array  # the others in which that cell has a tag
    tags: Array
    steps: Array  # (OTHER_CLASS or SAME_CLASS, those tables)
    sums: Array  # (OTHER_CLASS or SAME_CLASS, rows of the band)

    @classmethod
    def blank(cls, n_rows: int, n_tables: int) -> Sieve:
        tables, tags = np.zeros(n_tables + AT_ONCE, np.uint32), np.zeros(n_tables + AT_ONCE, np.uint8)
        steps, sums = np.empty((2, len(tables)), np.float32), np.empty((2, n_rows + LANES), np.float32)
        return cls(np.zeros(n_tables, np.bool_), tables, tags, steps, sums)


class Pass(NamedTuple):
    """Over one table: the rows whose tag is the candidate's gain a step."""

    tags: Array
    tag: int
    other: float
    same: float


@inlined
def is_worth_sifting(n_marked: int, n_in_band: int, n_tables: int, bound: Bound) -> bool:
    visits, passes = n_marked * (VISIT + VISIT_PER_TABLE * n_tables), n_tables * (PASS + n_in_band // ROWS_PER_CYCLE)
    return visits > passes and bound.rise + bound.fall < LARGEST_SUM


@subroutine
def sift(
    ranked: SortedRows, candidate: Candidate, k: int, own: float, start: int, bound: Bound, sieve: Sieve, marks: Array
) -> None:
    """Of the rows from `start`, mark those that the tables which are not listed could carry across `own`."""
    n_tagged, rise, fall = _choose_tables(ranked.members, candidate, sieve)
    length = (len(marks) + LANES - 1) // LANES * LANES  # so that no loop has a remainder
    as_other, as_same = sieve.sums[OTHER_CLASS, :length], sieve.sums[SAME_CLASS, :length]
    for i in range(length):
        as_other[i] = as_same[i] = 0
    for first in range(0, n_tagged, AT_ONCE):
        _add_steps(ranked.members.tags_of_rows, start, sieve, first, as_other, as_same)

    rounding = ROUNDING * len(candidate.cells) * (bound.rise + bound.fall)
    keys, pull = ranked.order.keys[start : start + len(marks)], ranked.pull[k, start : start + len(marks)]
    for i in range(len(marks)):
        if_other, if_same = as_other[i], as_same[i]
        change = if_same if pull[i] < 0 else if_other
        own_bound = narrowed(bound, rise + rounding + change, fall + rounding - change)
        marks[i] = may_cross(keys[i] - own, pull[i], own_bound)


@inlined
def _choose_tables(members: Members, candidate: Candidate, sieve: Sieve) -> tuple[int, float, float]:
    """The number of the candidate's tagged cells, and the rise and the fall that its others add up to."""
    n_tagged, rise, fall = 0, 0.0, 0.0
    for table in range(len(candidate.cells)):
        cell = uint32(candidate.cells[table])
        if sieve.is_listed[table] or members.sizes[cell] == 0:
            continue
        if members.tags[cell] == UNTAGGED:
            up, down = rise_and_fall(candidate.steps, table)
            rise, fall = rise + up, fall + down
            continue
        sieve.tables[n_tagged], sieve.tags[n_tagged] = table, members.tags[cell]
        for kind in range(2):
            sieve.steps[kind, n_tagged] = candidate.steps[kind, table]
        n_tagged += 1
    for spare in range(n_tagged, n_tagged + AT_ONCE):  # these fill up the last pass
        sieve.steps[OTHER_CLASS, spare] = sieve.steps[SAME_CLASS, spare] = 0
    return n_tagged, rise, fall


@inlined
def _add_steps(tags_of_rows: Array, start: int, sieve: Sieve, first: int, as_other: Array, as_same: Array) -> None:
    """Of AT_ONCE tables, since reading and writing the sums is most of the work."""
    a, b = _pass_of(tags_of_rows, start, sieve, first), _pass_of(tags_of_rows, start, sieve, first + 1)
    c, d = _pass_of(tags_of_rows, start, sieve, first + 2), _pass_of(tags_of_rows, start, sieve, first + 3)
    for i in range(len(as_other)):
        as_other[i], as_same[i] = _plus(d, i, _plus(c, i, _plus(b, i, _plus(a, i, (as_other[i], as_same[i])))))


@inlined
def _pass_of(tags_of_rows: Array, start: int, sieve: Sieve, slot: int) -> Pass:
    other, same = sieve.steps[OTHER_CLASS, slot], sieve.steps[SAME_CLASS, slot]
    return Pass(tags_of_rows[sieve.tables[slot], start:], sieve.tags[slot], other, same)


@inlined
def _plus(table: Pass, i: int, sums: tuple[float, float]) -> tuple[float, float]:
    return (sums[0] + table.other, sums[1] + table.same) if table.tags[i] == table.tag else sums
