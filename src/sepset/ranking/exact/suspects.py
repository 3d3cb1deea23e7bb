"""The suspects: the ranked rows that could cross a candidate when it is counted.

Counting a candidate changes one cell in each table. A sparse cell moves its few rows far, so they are read from the
cell's list. A crowded cell moves many rows a little, so those come from a narrow band of the order.

Each step adds rows after the first `n_found`, and returns the new number. The loops write every row and advance past
only those that they keep, since a branch there would be mispredicted half the time.
"""

from typing import NamedTuple

import numpy as np

from sepset.models.scores import IMPOSSIBLE, LogTables
from sepset.ranking.exact.candidate import Candidate, rise_and_fall, take_label
from sepset.ranking.exact.moves import Bound, bound_of, may_cross, moves
from sepset.ranking.exact.sieve import Sieve, is_worth_sifting, sift
from sepset.ranking.exact.sorted_rows import MOST_LISTED, SortedRows
from sepset.ranking.odds import LONELY, TIE
from sepset.ranking.order import Place, band, first_at_least
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, uint32

LIST_OVERHEAD = 12  # the cost of opening a cell's list, in rows of the band
USUAL_SPREAD = 20.0  # of the conformities; a band wider than this takes in few more rows
WORD = 8  # bytes
WHOLE_SOURCES = 4  # the band, and the rows that are near a jump, lonely or loose: each may be every row


class Suspects(NamedTuple):
    """One thread's working arrays. Only the part that is used takes memory."""

    rows: Array
    in_reach: Array  # by entry under consideration: 1 to keep it
    words: Array  # the same memory, WORD entries to a number
    last_found: Ints  # by ranked row: the number of the last search that found it
    n_searches: Ints  # a variable
    sieve: Sieve

    @classmethod
    def blank(cls, ranked: SortedRows) -> Suspects:
        n_rows, n_tables = ranked.rows.cells.shape
        most_listed = n_tables * min(n_rows, MOST_LISTED)
        words = np.empty(max(most_listed, n_rows) // WORD + 2, np.uint64)
        return cls(
            rows=np.empty(most_listed + WHOLE_SOURCES * n_rows + 1, np.uint32),
            in_reach=words.view(np.uint8),
            words=words,
            last_found=np.zeros(n_rows, np.int64),
            n_searches=np.zeros(1, np.int64),
            sieve=Sieve.blank(n_rows, n_tables),
        )


@inlined
def check_suspects(ranked: SortedRows, suspects: Suspects) -> None:
    n_rows, n_tables = ranked.rows.cells.shape
    most_listed = n_tables * min(n_rows, MOST_LISTED)
    check_shapes(len(suspects.last_found) == n_rows and len(suspects.rows) > most_listed + WHOLE_SOURCES * n_rows)
    check_shapes(len(suspects.sieve.is_listed) == n_tables)


@inlined
def find_suspects(
    logs: LogTables, ranked: SortedRows, candidate: Candidate, k: int, place: Place, suspects: Suspects
) -> int:
    """Put each suspect for label k in `suspects.rows` once, and return their number."""
    take_label(logs, candidate, k)
    slack = candidate.slack[0] + ranked.drift.bound[0]
    from_all_cells = _bound_from_all_cells(candidate.steps, slack)
    ends_loneliness = ranked.rules.open_classes and logs.class_sizes[k] == 1
    moves_only_a_little = not (ends_loneliness or ranked.rules.movement.jumps or ranked.drift.clock[0] > 0)
    if moves_only_a_little and _stands_clear(ranked.order.keys, place, from_all_cells):
        return 0

    n_found, rise, fall = _add_sparse_cells(ranked, candidate, place, from_all_cells, suspects)
    if pull_applies(ranked):
        n_found = _keep_those_in_reach(ranked.order.keys, ranked.pull[k], place.own, from_all_cells, suspects, n_found)

    # A row in none of the listed cells moves by the other cells' steps alone.
    width = max(rise, fall) + slack
    if width > 0:
        if abs(place.own) < -IMPOSSIBLE or width > -IMPOSSIBLE:  # no finite change moves an infinite conformity
            n_found = _add_band(ranked, candidate, k, place, bound_of(rise, fall, slack), suspects, n_found)
        n_found = _add_near_jumps(ranked.jumps.rows, ranked.jumps.margins, width, suspects.rows, n_found)
    if ends_loneliness:
        n_found = _add_lonely(ranked.order.keys, place, suspects.rows, n_found)
    for i in range(ranked.drift.n_loose[0]):
        suspects.rows[n_found + i] = ranked.drift.loose[i]
    return _keep_each_once(ranked, place, suspects, n_found + ranked.drift.n_loose[0])


@inlined
def pull_applies(ranked: SortedRows) -> bool:
    """It takes a damped measure, and shares that learning has not changed since the sort."""
    return ranked.rules.movement.damped and ranked.drift.clock[0] == 0


@inlined
def _stands_clear(keys: Floats, place: Place, bound: Bound) -> bool:
    """Whether even the candidate's two neighbours in the order are out of reach."""
    reach = max(bound.rise, bound.fall)
    # A class lifted from impossible can carry a row from one end of the order to the other.
    width = np.inf if reach > -IMPOSSIBLE else reach + bound.slack
    clear_below = place.middle == place.first or keys[place.middle - 1] < place.own - width
    return clear_below and (place.middle == place.last or keys[place.middle] > place.own + width)


@inlined
def _bound_from_all_cells(steps: Floats, slack: float) -> Bound:
    """For a row that shares every cell with the candidate."""
    rise = fall = 0.0
    for table in range(steps.shape[1]):
        up, down = rise_and_fall(steps, table)
        rise, fall = rise + up, fall + down
    return bound_of(rise, fall, slack)


@inlined
def _add_sparse_cells(
    ranked: SortedRows, candidate: Candidate, place: Place, bound: Bound, suspects: Suspects
) -> tuple[int, float, float]:
    """List a cell's rows where that is less work than the part of the band that its step would cause.

    Also returns the rise and the fall that the other cells add up to.
    """
    members, keys, found, is_listed = ranked.members, ranked.order.keys, suspects.rows, suspects.sieve.is_listed
    start, stop = place.first, place.last
    if not ranked.rules.movement.jumps:  # then only rows in the widest band can cross
        start, stop = band(keys, place, max(bound.rise, bound.fall) + bound.slack)
    rows_per_step = (stop - start) / (min(bound.rise + bound.fall, USUAL_SPREAD) + TIE)
    share_in_band = (stop - start) / (len(keys) + 1)

    n_found, rise, fall = 0, 0.0, 0.0
    for table in range(len(candidate.cells)):
        cell = uint32(candidate.cells[table])
        up, down = rise_and_fall(candidate.steps, table)
        saving = rows_per_step * max(up, down) - LIST_OVERHEAD
        size = members.sizes[cell]
        is_listed[table] = saving > 0 and size <= MOST_LISTED and size * share_in_band <= saving
        if is_listed[table]:
            end = int64(members.starts[cell + 1])
            entry = first_at_least(members.rows, int64(members.starts[cell]), end, start)
            while entry < end and members.rows[entry] < stop:
                found[np.uint64(n_found)] = members.rows[entry]
                n_found, entry = n_found + 1, entry + 1
        else:
            rise, fall = rise + up, fall + down
    return n_found, rise, fall


@inlined
def _keep_those_in_reach(keys: Floats, pull: Array, own: float, bound: Bound, suspects: Suspects, n_found: int) -> int:
    rows, in_reach = suspects.rows, suspects.in_reach
    for i in range(n_found):  # on its own, so that the reads of several rows overlap
        in_reach[i] = may_cross(keys[rows[i]] - own, pull[rows[i]], bound)
    n_kept = 0
    for i in range(n_found):
        rows[np.uint64(n_kept)] = rows[i]
        n_kept += in_reach[i]
    return n_kept


@inlined
def _add_band(
    ranked: SortedRows, candidate: Candidate, k: int, place: Place, bound: Bound, suspects: Suspects, n_found: int
) -> int:
    """Few of its rows are kept, so they are marked in loops that vectorise, and the marks are read a word at a time."""
    start, stop = band(ranked.order.keys, place, max(bound.rise, bound.fall) + bound.slack)
    marks, takes_all, size = suspects.in_reach, not pull_applies(ranked), stop - start
    keys, pull = ranked.order.keys[start : place.middle], ranked.pull[k, start : place.middle]
    for i in range(len(keys)):
        marks[i] = takes_all | (place.own - keys[i] <= moves(pull[i], bound)[1] + bound.slack)
    keys, pull, upper = ranked.order.keys[place.middle : stop], ranked.pull[k, place.middle : stop], marks[len(keys) :]
    for i in range(len(keys)):
        upper[i] = takes_all | (keys[i] - place.own <= moves(pull[i], bound)[0] + bound.slack)
    if not takes_all and is_worth_sifting(_count(marks[:size]), size, len(candidate.cells), bound):
        sift(ranked, candidate, k, place.own, start, bound, suspects.sieve, marks[:size])
    for i in range(size, size + WORD):
        marks[np.uint64(i)] = 0
    for first in range(0, size, WORD):
        if suspects.words[np.uint64(first) // np.uint64(WORD)]:
            for i in range(WORD):
                suspects.rows[np.uint64(n_found)] = start + first + i
                n_found += marks[np.uint64(first + i)]
    return n_found


@inlined
def _count(marks: Array) -> int:
    total = 0
    for i in range(len(marks)):
        total += marks[i]
    return total


@inlined
def _add_near_jumps(rows: Ints, margins: Floats, width: float, found: Array, n_found: int) -> int:
    """A row that jumps can land anywhere."""
    for i in range(len(rows)):
        if margins[i] > width + 2 * TIE:
            break
        found[n_found] = rows[i]
        n_found += 1
    return n_found


@inlined
def _add_lonely(keys: Floats, place: Place, found: Array, n_found: int) -> int:
    """The only row of the candidate's class is among these, which come first in their stratum."""
    for row in range(place.first, place.last):
        if keys[row] != LONELY:
            break
        found[n_found] = row
        n_found += 1
    return n_found


@inlined
def _keep_each_once(ranked: SortedRows, place: Place, suspects: Suspects, n_found: int) -> int:
    """Also drops the rows of other strata, and those that have had no weight since the sort."""
    suspects.n_searches[0] += 1
    search, n_kept = suspects.n_searches[0], 0
    for i in range(n_found):
        row = suspects.rows[np.uint64(n_kept)] = suspects.rows[i]
        in_stratum = (place.first <= row) & (row < place.last)
        has_had_weight = ranked.rows.weights[row] + ranked.drift.is_loose[row] > 0
        n_kept += (suspects.last_found[row] != search) & in_stratum & has_had_weight
        suspects.last_found[row] = search
    return n_kept
