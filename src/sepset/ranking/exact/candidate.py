"""A candidate is a new row under one label. This is what counting it does to the conformity of another row."""

from typing import NamedTuple

import numpy as np

from sepset.models.scores import (
    COUNTED,
    IMPOSSIBLE,
    LogTables,
    class_score,
    find_new_values,
    score_new_row,
    widened_score,
    widening,
)
from sepset.ranking.measures import conformity
from sepset.ranking.odds import CERTAIN, LONELY, all_rivals, rivals
from sepset.ranking.rules import KernelRules
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, reduction, uint32

OTHER_CLASS, SAME_CLASS = range(2)  # a ranked row's label, beside the candidate's
SMALL_COUNTS = 16  # below which a separator's widening is looked up rather than worked out
LIFT = 100 * CERTAIN  # the step that makes an impossible class possible: wider than any gap between conformities


class Candidate(NamedTuple):
    """One thread's working arrays. Arrays of one entry are variables."""

    cells: Ints
    offsets: Floats
    scores: Floats
    against: Floats  # each label's rivals
    steps: Floats  # (OTHER_CLASS or SAME_CLASS, tables): the rise in the label's score for a row in the same cell
    widened: Ints  # the separators whose smoothing this row raises, by bringing a new value
    n_widened: Ints
    widenings: Floats  # (factors, SMALL_COUNTS): the `widening` of those that have been widened
    widened_from: Ints  # by factor: the number of values for which that was worked out
    slack: Floats  # the most that they change any conformity
    scratch: Floats

    @classmethod
    def blank(cls, logs: LogTables) -> Candidate:
        n_tables, n_factors, n_classes = len(logs.n_values), len(logs.factors.weights), len(logs.class_sizes)
        offsets, scores, against, scratch = np.empty((4, n_classes))
        return cls(
            cells=np.empty(n_tables, np.int32),
            offsets=offsets,
            scores=scores,
            against=against,
            steps=np.empty((2, n_tables)),
            widened=np.empty(n_factors, np.int32),
            n_widened=np.zeros(1, np.int64),
            widenings=np.empty((n_factors, SMALL_COUNTS)),
            widened_from=np.zeros(n_factors, np.int64),
            slack=np.zeros(1),
            scratch=scratch,
        )


class OtherRow(NamedTuple):
    """A row that was scored before the candidate was counted."""

    cells: Ints
    offsets: Floats
    scores: Floats
    label: int


@inlined
def check_candidate(logs: LogTables, candidate: Candidate) -> None:
    check_shapes(len(candidate.cells) == len(logs.n_values) and len(candidate.scores) == len(logs.class_sizes))
    check_shapes(len(candidate.widened) == len(logs.factors.weights))


@inlined
def take_row(logs: LogTables, candidate: Candidate, cells: Ints, offsets: Floats) -> None:
    """Work out what does not depend on the label."""
    for table in range(len(cells)):
        candidate.cells[table] = cells[table]
    for k in range(len(offsets)):
        candidate.offsets[k] = candidate.scores[k] = offsets[k]
    candidate.n_widened[0] = score_new_row(logs, candidate.cells, candidate.scores, candidate.widened)
    all_rivals(candidate.scores, candidate.against)
    _take_widenings(logs, candidate)


@inlined
def take_cells(logs: LogTables, candidate: Candidate, cells: Ints) -> None:
    """As `take_row`, but for the row's own scores. This is enough to tell what it does to other rows."""
    for table in range(len(cells)):
        candidate.cells[table] = cells[table]
    candidate.n_widened[0] = find_new_values(logs, candidate.cells, candidate.widened)
    _take_widenings(logs, candidate)


@inlined
def _take_widenings(logs: LogTables, candidate: Candidate) -> None:
    candidate.slack[0] = 0.0
    for slot in range(candidate.n_widened[0]):
        factor = candidate.widened[slot]
        n_values = logs.n_values[logs.factors.per_value_of[factor]]
        if candidate.widened_from[factor] != n_values:
            candidate.widened_from[factor] = n_values
            for count in range(SMALL_COUNTS):  # a separator's smoothing is the same for every class
                candidate.widenings[factor, count] = widening(logs, factor, count, int64(0))
        fewest = _fewest_seen(logs, candidate.cells, int64(logs.factors.tables[factor]))
        candidate.slack[0] += abs(widening(logs, factor, fewest, int64(0)))


@inlined
def _fewest_seen(logs: LogTables, cells: Ints, table: int) -> int:
    """A floor on the count that any row reads from a table. It is above 0 only where all rows share one cell."""
    if logs.n_values[table] != 1 or not logs.occupied[cells[table]]:
        return 0
    fewest = int64(logs.counts[cells[table], 0])
    for k in range(len(logs.class_sizes)):
        fewest = min(fewest, int64(logs.counts[cells[table], k]))
    return max(fewest - 1, 0)  # a row may be left out of its own count


@inlined
def own_conformity(logs: LogTables, rules: KernelRules, candidate: Candidate, k: int) -> float:
    if rules.open_classes and logs.class_sizes[k] == 0:
        return LONELY
    without_itself = candidate.scores[k]
    if logs.own == COUNTED:  # rows are not left out, so it sees itself in the counts
        widened = widened_score(logs, candidate.widened[: candidate.n_widened[0]], candidate.cells, k, int64(1))
        candidate.scores[k] = candidate.offsets[k] + class_score(logs, candidate.cells, k, COUNTED + 1) + widened
    own = conformity(rules.measure, candidate.scores, k, candidate.against[k])
    candidate.scores[k] = without_itself
    return own


@inlined
def take_label(logs: LogTables, candidate: Candidate, k: int) -> None:
    """Work out `steps`."""
    for table in range(len(candidate.cells)):
        cell = uint32(candidate.cells[table])
        for kind in range(2):
            plane = logs.own if kind == SAME_CLASS else COUNTED
            step = logs.planes[plane + 1, cell, k] - logs.planes[plane, cell, k]
            candidate.steps[kind, table] = step if step < -IMPOSSIBLE else LIFT


@inlined
def rise_and_fall(steps: Floats, table: int) -> tuple[float, float]:
    """The most that one table's step raises any row's score, and lowers it: a separator's is negative."""
    other, same = steps[OTHER_CLASS, table], steps[SAME_CLASS, table]
    return max(other, same, 0.0), -min(other, same, 0.0)


@reduction
def shared_steps(cells: Ints, others: Ints, steps: Floats) -> float:
    """The sum of the `steps` of the tables in which two rows have the same cell."""
    total = 0.0
    for table in range(len(cells)):
        step = steps[table]
        total += step if cells[table] == others[table] else 0.0
    return total


@inlined
def rescore(logs: LogTables, rules: KernelRules, candidate: Candidate, k: int, row: OtherRow, rise: float) -> float:
    """The conformity of a row once the candidate counts as class k. `rise` is their `shared_steps`."""
    if rules.open_classes and logs.class_sizes[row.label] + (row.label == k) == 1:
        return LONELY
    scores, cells = candidate.scratch, row.cells
    for j in range(len(scores)):
        scores[j] = row.scores[j]
    scores[k] += rise
    if row.scores[k] < IMPOSSIBLE:  # the finite part of that sum was lost, so add it up again
        plane, scores[k] = logs.own if row.label == k else COUNTED, row.offsets[k]
        for table in range(len(cells)):
            scores[k] += logs.planes[plane + (cells[table] == candidate.cells[table]), cells[table], k]
    left_out = row.label if logs.own != COUNTED else -1
    for slot in range(candidate.n_widened[0]):
        factor = candidate.widened[slot]
        table = logs.factors.tables[factor]
        cell, joined = uint32(cells[table]), k if cells[table] == candidate.cells[table] else -1
        for j in range(len(scores)):
            count = int64(max(logs.counts[cell, j] + (j == joined) - (j == left_out), 0))
            scores[j] += (
                candidate.widenings[factor, count] if count < SMALL_COUNTS else widening(logs, factor, count, j)
            )
    return conformity(rules.measure, scores, row.label, rivals(scores, row.label))
