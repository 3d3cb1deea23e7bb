"""The exact p-value of a candidate: read its rank off the order, find the suspects, and score those again."""

from typing import NamedTuple

import numpy as np

from sepset.models.scores import LogTables
from sepset.ranking.exact.candidate import (
    Candidate,
    OtherRow,
    check_candidate,
    own_conformity,
    rescore,
    shared_steps,
    take_cells,
    take_row,
)
from sepset.ranking.exact.moves import bound_of, may_cross
from sepset.ranking.exact.sorted_rows import SortedRows, check_sorted_rows, score_ranked_row
from sepset.ranking.exact.suspects import Suspects, check_suspects, find_suspects, pull_applies
from sepset.ranking.odds import LONELY, TIE
from sepset.ranking.order import Rank, place_of, rank_at
from sepset.ranking.ranker import NewRows, check_new_rows
from sepset.ranking.rules import KernelRules
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, uint32

EXACT = -1.0  # in place of an error rate
FIT_IN_CACHE = 2_000  # ranked rows


class Workspace(NamedTuple):
    """One thread's working arrays."""

    candidate: Candidate
    suspects: Suspects
    rises: Floats  # by suspect: the change in its score for the candidate's class
    n_visits: Ints  # a variable: the suspects looked at so far
    one_row: Ints  # the numbers of its candidates

    @classmethod
    def blank(cls, logs: LogTables, ranked: SortedRows) -> Workspace:
        rises, one_row = np.empty(len(ranked.rows.labels)), np.empty(len(logs.class_sizes), np.int64)
        return cls(Candidate.blank(logs), Suspects.blank(ranked), rises, np.zeros(1, np.int64), one_row)


@inlined
def check_workspace(logs: LogTables, ranked: SortedRows, work: Workspace) -> None:
    check_sorted_rows(logs, ranked)
    check_candidate(logs, work.candidate)
    check_suspects(ranked, work.suspects)


def exact_p_values(logs: LogTables, ranked: SortedRows, work: Workspace, new: NewRows) -> Floats:
    values = np.empty(new.offsets.shape)
    fill_conformities(logs, ranked.rules, work.candidate, new, 0, len(values), values)
    rank_in_turn(logs, ranked, work, new, in_turn(ranked, values, np.arange(values.size)), EXACT, values)
    return values


def in_turn(ranked: SortedRows, conformities: Floats, candidates: Ints) -> Ints:
    """By rising conformity, each one finds in the cache most of the ranked rows that it reads."""
    if len(ranked.rows.labels) <= FIT_IN_CACHE:
        return candidates
    return candidates[conformities.take(candidates).argsort()]


@inlined
def fill_p_values(logs: LogTables, ranked: SortedRows, work: Workspace, new: NewRows, row: int, out: Floats) -> None:
    """Of one of the `new` rows."""
    fill_conformities(logs, ranked.rules, work.candidate, new, row, row + 1, out)
    for k in range(len(work.one_row)):
        work.one_row[k] = row * len(work.one_row) + k
    rank_in_turn(logs, ranked, work, new, work.one_row, EXACT, out)


@kernel
def fill_conformities(
    logs: LogTables, rules: KernelRules, candidate: Candidate, new: NewRows, start: int, stop: int, out: Floats
) -> None:
    """Of the `new` rows from `start` to `stop`, under each label."""
    check_candidate(logs, candidate)
    check_new_rows(logs, new, out)
    check_shapes(stop <= len(out))
    for i in range(start, stop):
        take_row(logs, candidate, new.cells[i], new.offsets[i])
        for k in range(out.shape[1]):
            out[i, k] = own_conformity(logs, rules, candidate, k)


@kernel
def rank_in_turn(
    logs: LogTables, ranked: SortedRows, work: Workspace, new: NewRows, candidates: Ints, error: float, values: Floats
) -> None:
    """Turn the conformities of some `candidates`, which are numbered along the rows of `values`, into p-values.

    Unless `error` is EXACT, a p-value need only be on the right side of it.
    """
    check_workspace(logs, ranked, work)
    check_new_rows(logs, new, values)
    taken = int64(-1)
    for number in candidates:
        check_shapes(0 <= number < values.size)
        i, k = int64(uint32(number) // uint32(values.shape[1])), int64(uint32(number) % uint32(values.shape[1]))
        if i != taken:
            take_cells(logs, work.candidate, new.cells[i])
            taken = i
        stratum = int64(new.strata[i, k])
        place = place_of(ranked.order, stratum, values[i, k])
        rank = rank_at(ranked.order, place)
        n_suspects = find_suspects(logs, ranked, work.candidate, k, place, work.suspects)
        if error == EXACT or _could_change_side(ranked, work, n_suspects, rank, rows_needed(ranked, stratum, error)):
            rank = _corrected(rank, logs, ranked, work, n_suspects, k, place.own)
        values[i, k] = p_value(rank, new.tie_breaks[i], ranked.sizes[stratum])


@inlined
def rows_needed(ranked: SortedRows, stratum: int, error: float) -> int:
    """A label is in the set when about so many ranked rows are below it."""
    return int64(error * (ranked.sizes[stratum] + 1))


@inlined
def _could_change_side(ranked: SortedRows, work: Workspace, n_suspects: int, rank: Rank, needed: int) -> bool:
    weight = 0
    for i in range(n_suspects):
        weight += ranked.rows.weights[work.suspects.rows[i]]
    return rank.below - weight <= needed <= rank.not_above + weight


@inlined
def p_value(rank: Rank, tie_break: float, n_ranked: int) -> float:
    """The candidate itself is one more tie, and one more row."""
    return (rank.below + tie_break * (rank.not_above - rank.below + 1)) / (n_ranked + 1)


@inlined
def _corrected(
    rank: Rank, logs: LogTables, ranked: SortedRows, work: Workspace, n_suspects: int, k: int, own: float
) -> Rank:
    """The `rank` of `own` in the order, with each suspect moved to where it is once the candidate counts as class k."""
    rows, order, candidate = ranked.rows, ranked.order, work.candidate
    work.n_visits[0] += n_suspects
    for i in range(n_suspects):  # on its own, so that the reads of several rows overlap
        row = work.suspects.rows[i]
        steps = candidate.steps[np.uint8(rows.labels[row] == k)]
        work.rises[i] = shared_steps(rows.cells[row], candidate.cells, steps)

    below, not_above = rank
    for i in range(n_suspects):
        row, rise = work.suspects.rows[i], work.rises[i]
        now, weight = ranked.scored.conformity[row], rows.weights[row]
        if weight > 0:
            if ranked.drift.scored_at[row] != ranked.drift.clock[0]:
                now = _brought_up_to_date(logs, ranked, int64(row))
            if now == LONELY or _may_change_sides(ranked, row, k, now - own, rise, candidate.slack[0]):
                other = OtherRow(rows.cells[row], rows.offsets[row], ranked.scored.scores[row], int64(rows.labels[row]))
                now = rescore(logs, ranked.rules, candidate, k, other, rise)
        key, sorted_weight = order.keys[row], order.before[row + uint32(1)] - order.before[row]
        below += weight * (now < own - TIE) - sorted_weight * (key < own - TIE)
        not_above += weight * (now <= own + TIE) - sorted_weight * (key <= own + TIE)
    return Rank(below, not_above)


@inlined
def _brought_up_to_date(logs: LogTables, ranked: SortedRows, row: int) -> float:
    """A row's conformity with the rows learned since it was last scored."""
    score_ranked_row(logs, ranked.rules, ranked.rows, ranked.scored, row)
    ranked.drift.scored_at[row] = ranked.drift.clock[0]
    return ranked.scored.conformity[row]


@inlined
def _may_change_sides(ranked: SortedRows, row: int, k: int, gap: float, rise: float, slack: float) -> bool:
    """A last test, on the row's own `rise`, before the cost of scoring it again."""
    move = abs(rise) + slack
    if move == 0 or min(abs(gap), ranked.scored.margins[row]) > move + 2 * TIE:
        return False
    bound = bound_of(max(rise, 0.0), max(-rise, 0.0), slack)
    return not pull_applies(ranked) or may_cross(gap, ranked.pull[k, row], bound)
