"""Equation 3 summed over every configuration, for tables with few. A configuration is an object with a label."""

import math
from typing import NamedTuple

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counting import Ledger, check_ledger, count_row
from sepset.models.hard_model import HardModel
from sepset.models.scores import COUNTED, IMPOSSIBLE, LogTables, check_rows, class_score
from sepset.ranking.counted import Counted
from sepset.ranking.exact.candidate import (
    OTHER_CLASS,
    SAME_CLASS,
    Candidate,
    OtherRow,
    check_candidate,
    own_conformity,
    rescore,
    take_label,
    take_row,
)
from sepset.ranking.measures import conformity, margin
from sepset.ranking.odds import LONELY, TIE, all_rivals, best_label, rivals
from sepset.ranking.rules import KernelRules
from sepset.runtime.arrays import Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, reduction, subroutine
from sepset.runtime.grids import every_combination

MOST_CONFIGURATIONS = 20_000


class Grid(NamedTuple):
    """Every object that the columns' values allow. Objects come last in most arrays, so that loops vectorise."""

    cells: Ints  # (tables, objects)
    rows: Ints  # (objects, tables): the same cells
    counts: Floats  # (classes, tables, objects)
    scores: Floats  # (objects, classes)
    weights: Floats  # (classes, objects), as are the rest: equation 2 times the number of rows
    own_scores: Floats  # as the configuration with that label sees them
    conformity: Floats
    margins: Floats
    against: Floats  # the rivals of the label whose log-odds the measure moves with
    leader: Floats  # the score that another class must reach to become that label


class Scratch(NamedTuple):
    """One thread's working arrays."""

    rises: Floats  # (OTHER_CLASS or SAME_CLASS, objects)
    weights: Floats  # by object, as are the next two
    keys: Floats
    is_near: Bools
    scores: Floats  # by class, as are the next two
    against: Floats
    no_offsets: Floats

    @classmethod
    def blank(cls, grid: Grid) -> Scratch:
        n_objects, n_classes = grid.scores.shape
        weights, keys = np.empty((2, n_objects))
        return cls(np.empty((2, n_objects)), weights, keys, np.empty(n_objects, np.bool_), *np.zeros((3, n_classes)))


class Enumeration:
    def __init__(self, counted: Counted, hard: HardModel, values: list[Codes]) -> None:
        objects, rules = every_combination(values), counted.rules
        self.rules, self.hard = rules.for_kernels, hard
        self.tables = counted.tables.with_room_for(objects)
        self.logs = LogTables.of(rules.soft_model, self.tables, counted.class_sizes.copy(), rules.leave_one_out)
        rows = self.tables.locate(objects)
        (n_objects, n_tables), n_classes = rows.shape, len(counted.class_sizes)
        counts, scores = np.empty((n_classes, n_tables, n_objects)), np.empty((n_objects, n_classes))
        self.grid = Grid(rows.T.copy(), rows, counts, scores, *np.empty((6, n_classes, n_objects)))
        _refresh(self.logs, self.rules, hard, self.grid, Scratch.blank(self.grid), 0, n_classes)

    def p_values(self, codes: Codes, tie_breaks: Floats) -> Floats:
        cells, p_values = self.tables.locate(codes), np.empty((len(tie_breaks), len(self.logs.class_sizes)))
        candidate, scratch = Candidate.blank(self.logs), Scratch.blank(self.grid)
        _fill_p_values(self.logs, self.rules, self.hard, self.grid, candidate, scratch, cells, tie_breaks, p_values)
        return p_values

    def online_p_values(self, stream: Examples, tie_breaks: Floats) -> Floats:
        """Each row is learned after it is ranked, which uses this enumeration up."""
        cells, p_values = self.tables.locate(stream.codes), np.empty((stream.size, len(self.logs.class_sizes)))
        work = (Candidate.blank(self.logs), Scratch.blank(self.grid), Ledger.blank(self.logs))
        _run_online(self.logs, self.rules, self.hard, self.grid, work, cells, stream.labels, tie_breaks, p_values)
        return p_values


@inlined
def _check_grid(logs: LogTables, hard: HardModel, grid: Grid, scratch: Scratch) -> None:
    check_rows(logs, grid.rows, grid.scores)
    check_shapes(len(hard.hosts) == len(logs.n_values))
    check_shapes((len(scratch.keys), len(scratch.scores)) == grid.scores.shape)


@subroutine
def _weigh(hard: HardModel, cells: Ints, counts: Floats, joining: Ints, extra: float, out: Floats) -> None:
    """Equation 2 times the number of rows, for one class, with `extra` rows more in the cells `joining`."""
    root = hard.separators[0]
    for i in range(len(out)):
        out[i] = counts[root, i] + (extra if cells[root, i] == joining[root] else 0.0)
    for position in range(len(hard.clusters)):
        cluster, separator = hard.clusters[position], hard.separators[position]
        in_cluster, in_separator = joining[cluster], joining[separator]
        for i in range(len(out)):
            above = counts[cluster, i] + (extra if cells[cluster, i] == in_cluster else 0.0)
            below = counts[separator, i] + (extra if cells[separator, i] == in_separator else 0.0)
            out[i] *= above / max(below, 1.0)


@kernel
def _refresh(
    logs: LogTables, rules: KernelRules, hard: HardModel, grid: Grid, scratch: Scratch, first: int, last: int
) -> None:
    """After the counts of the classes from `first` to `last` have changed."""
    _check_grid(logs, hard, grid, scratch)
    for k in range(first, last):
        for i in range(len(grid.rows)):
            grid.scores[i, k] = class_score(logs, grid.rows[i], k, int64(COUNTED))
            grid.own_scores[k, i] = class_score(logs, grid.rows[i], k, logs.own)
            for table in range(len(grid.cells)):
                grid.counts[k, table, i] = logs.counts[grid.rows[i, table], k]
        _weigh(hard, grid.cells, grid.counts[k], grid.rows[0], 0.0, grid.weights[k])
    for i in range(len(grid.rows)):
        scores = grid.scores[i]
        all_rivals(scores, scratch.against)
        for k in range(len(scores)):
            counted, scores[k] = scores[k], grid.own_scores[k, i]
            lonely = rules.open_classes and logs.class_sizes[k] <= 1
            grid.conformity[k, i] = LONELY if lonely else conformity(rules.measure, scores, k, scratch.against[k])
            grid.margins[k, i] = margin(rules.measure, scores, k)
            grid.against[k, i], grid.leader[k, i] = scratch.against[k], np.inf
            if rules.movement.damped_by_best:
                best = best_label(scores)
                grid.against[k, i] = scratch.against[best] if scores[k] == counted else rivals(scores, best)
                grid.leader[k, i] = scores[best]
            scores[k] = counted


@inlined
def _stays(grid: Grid, i: int, label: int, k: int, rise: float, gap: float) -> bool:
    """Whether class k is too unlikely for a `rise` in its score to move another label's conformity by `gap`."""
    raised, against = grid.scores[i, k] + abs(rise), grid.against[label, i]
    if label == k or raised > grid.leader[label, i] - 2 * TIE or min(grid.scores[i, k], against) < IMPOSSIBLE:
        return False
    return gap > min(abs(rise), 1.0) * math.exp(raised - against) + 2 * TIE


@inlined
def _add_up_rises(grid: Grid, candidate: Candidate, rises: Floats) -> None:
    rises[:] = 0
    for table in range(len(grid.cells)):
        cell = candidate.cells[table]
        other, same = candidate.steps[OTHER_CLASS, table], candidate.steps[SAME_CLASS, table]
        for i in range(rises.shape[1]):
            rises[OTHER_CLASS, i] += other if grid.cells[table, i] == cell else 0.0
            rises[SAME_CLASS, i] += same if grid.cells[table, i] == cell else 0.0


@reduction
def _tally(weights: Floats, keys: Floats, own: float) -> tuple[float, float, float]:
    below = not_above = total = 0.0
    for i in range(len(weights)):
        below += weights[i] if keys[i] < own - TIE else 0.0
        not_above += weights[i] if keys[i] <= own + TIE else 0.0
        total += weights[i]
    return below, not_above, total


@inlined
def _p_value(
    logs: LogTables,
    rules: KernelRules,
    hard: HardModel,
    grid: Grid,
    candidate: Candidate,
    scratch: Scratch,
    k: int,
    tie_break: float,
) -> float:
    own, slack, root = own_conformity(logs, rules, candidate, k), candidate.slack[0], hard.separators[0]
    weights, keys, is_near, scores = scratch.weights, scratch.keys, scratch.is_near, scratch.scores
    is_damped = slack == 0 and (rules.movement.damped or rules.movement.damped_by_best)
    take_label(logs, candidate, k)
    _add_up_rises(grid, candidate, scratch.rises)
    below = not_above = total = 0.0
    for label in range(k if rules.per_class else 0, k + 1 if rules.per_class else len(scores)):
        # Weigh the configurations of the candidate's group, and mark those that it could move across it.
        if label == k:
            _weigh(hard, grid.cells, grid.counts[k], candidate.cells, 1.0, weights)
        rises, before, margins = scratch.rises[int64(label == k)], grid.conformity[label], grid.margins[label]
        in_any_group, group, n_near = weights if label == k else grid.weights[label], candidate.cells[root], 0
        for i in range(len(weights)):
            weights[i], keys[i] = in_any_group[i] if grid.cells[root, i] == group else 0.0, before[i]
            in_reach = min(abs(before[i] - own), margins[i]) <= abs(rises[i]) + slack + 2 * TIE
            is_near[i] = (in_reach | (before[i] == LONELY)) & (weights[i] > 0)
            n_near += is_near[i]

        for i in range(len(weights) if n_near else 0):
            if is_near[i] and not (is_damped and _stays(grid, i, label, k, rises[i], abs(before[i] - own))):
                for j in range(len(scores)):
                    scores[j] = grid.scores[i, j]
                scores[label] = grid.own_scores[label, i]
                other = OtherRow(grid.rows[i], scratch.no_offsets, scores, label)
                keys[i] = rescore(logs, rules, candidate, k, other, rises[i])
        sums = _tally(weights, keys, own)
        below, not_above, total = below + sums[0], not_above + sums[1], total + sums[2]
    return min((below + tie_break * (not_above - below)) / total, 1.0)


@kernel
def _fill_p_values(
    logs: LogTables,
    rules: KernelRules,
    hard: HardModel,
    grid: Grid,
    candidate: Candidate,
    scratch: Scratch,
    cells: Ints,
    tie_breaks: Floats,
    out: Floats,
) -> None:
    _check_grid(logs, hard, grid, scratch)
    check_candidate(logs, candidate)
    check_rows(logs, cells, out)
    check_shapes(len(tie_breaks) == len(out))
    for i in range(len(out)):
        take_row(logs, candidate, cells[i], scratch.no_offsets)
        for k in range(out.shape[1]):
            out[i, k] = _p_value(logs, rules, hard, grid, candidate, scratch, k, tie_breaks[i])


@kernel
def _run_online(
    logs: LogTables,
    rules: KernelRules,
    hard: HardModel,
    grid: Grid,
    work: tuple[Candidate, Scratch, Ledger],
    cells: Ints,
    labels: Ints,
    tie_breaks: Floats,
    out: Floats,
) -> None:
    candidate, scratch, ledger = work
    check_ledger(logs, ledger)
    check_shapes(len(cells) == len(labels) == len(tie_breaks) == len(out))
    for i in range(len(out)):
        one, label = slice(i, i + 1), int64(labels[i])
        _fill_p_values(logs, rules, hard, grid, candidate, scratch, cells[one], tie_breaks[one], out[one])
        # A new value changes a separator's smoothing, and so the scores of every class.
        only_its_class = count_row(logs, ledger, cells[i], label) == cells.shape[1]
        first, last = (label, label + 1) if only_its_class else (int64(0), out.shape[1])
        _refresh(logs, rules, hard, grid, scratch, first, last)
