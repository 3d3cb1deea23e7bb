"""Equation 3 from M samples of equation 2: `(1 + samples that conform no better) / (M + 1)`, which is still valid.

A sample walks down the tree, and takes each cluster's values from a random *donor*: a row that agrees with it on the
separator. Counting the candidate adds one more donor in a few places. So samples are made once, without it, and act
as ranked rows. For each candidate, only the few samples that would have picked it are walked again.
"""

from typing import NamedTuple

import numpy as np

from sepset.models.hard_model import HardModel
from sepset.models.scores import LogTables, add_scores, class_score
from sepset.ranking.counted import Counted, RankedRows
from sepset.ranking.exact.bounding import Workspace, exact_p_values
from sepset.ranking.exact.candidate import (
    Candidate,
    OtherRow,
    check_candidate,
    own_conformity,
    rescore,
    shared_steps,
    take_label,
    take_row,
)
from sepset.ranking.exact.sorted_rows import SortedRows, check_sorted_rows
from sepset.ranking.odds import TIE
from sepset.ranking.ranker import NewRows, check_new_rows
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel
from sepset.runtime.hashing import Stream, chain, to_uniform

SAMPLES = 3_999  # per stratum
FEWEST_SAMPLES, SAMPLES_IN_ALL = 999, 200_000  # where there are many strata
CANDIDATE = -1  # as a donor


class Donors(NamedTuple):
    """The lists that donors are picked from: one per stratum, and one per separator cell and class.

    Each is a stretch of `rows`. They are numbered with the cells and classes first, and the strata after them.
    """

    cells: Ints  # (distinct rows, tables)
    labels: Ints
    rows: Ints
    stratum_starts: Ints
    cell_starts: Ints  # (cells, classes)
    key: np.uint64

    @classmethod
    def of(cls, counted: Counted, hard: HardModel, rows: RankedRows) -> Donors:
        row_of, (n_cells, n_classes) = counted.rows.row_of, counted.tables.counts.shape
        strata, labels = rows.strata[row_of], rows.labels[row_of]
        stretches, cell_starts = [row_of[strata.argsort(kind="stable")]], np.zeros((n_cells, n_classes), np.int64)
        for table in np.unique(hard.separators[1:]):
            lists = rows.cells[row_of, table].astype(np.int64) * n_classes + labels
            order = lists.argsort(kind="stable")
            present, first = np.unique(lists[order], return_index=True)
            cell_starts.flat[present] = len(stretches) * len(row_of) + first
            stretches.append(row_of[order])
        stratum_starts = np.concatenate([[0], np.bincount(strata, minlength=counted.strata.size).cumsum()])
        key = Stream.SAMPLES.key(counted.rules.seed * 2**31 + len(row_of))  # fresh samples for every online step
        return cls(rows.cells, rows.labels, np.concatenate(stretches), stratum_starts, cell_starts, key)


class Diversions(NamedTuple):
    """The samples that would pick a newcomer to list i are `samples[starts[i] : starts[i + 1]]`."""

    starts: Ints
    samples: Ints


class Walk(NamedTuple):
    """One thread's working arrays."""

    donors: Ints  # by cluster
    open_lists: Ints  # by cluster: the list from which a newcomer would have been picked, or -1
    cells: Ints
    scores: Floats
    no_offsets: Floats
    last_walked: Ints  # by sample: the number of the last candidate that diverted it

    @classmethod
    def blank(cls, logs: LogTables, hard: HardModel, n_samples: int) -> Walk:
        donors, open_lists = np.empty((2, len(hard.clusters)), np.int64)
        scores, no_offsets = np.zeros((2, len(logs.class_sizes)))
        cells = np.empty(len(logs.n_values), np.int32)
        return cls(donors, open_lists, cells, scores, no_offsets, np.zeros(n_samples, np.int64))


class MonteCarlo:
    def __init__(self, counted: Counted, hard: HardModel, logs: LogTables, rows: RankedRows) -> None:
        self.logs, self.hard, self.donors = logs, hard, Donors.of(counted, hard, rows)
        n_strata, n_classes = counted.strata.size, len(logs.class_sizes)
        occupied = np.flatnonzero(np.diff(self.donors.stratum_starts)).astype(np.int32)
        strata = occupied.repeat(samples_per_stratum(n_strata))
        size = len(strata)
        cells, labels = np.empty((size, len(logs.n_values)), np.int32), np.empty(size, np.int32)
        open_lists = np.empty((size, len(hard.clusters)), np.int64)
        _sample_all(logs, hard, self.donors, Walk.blank(logs, hard, size), strata, cells, labels, open_lists)

        samples = RankedRows(cells, np.zeros((size, n_classes)), labels, strata, np.ones(size, np.int64))
        self.sorted_rows = SortedRows.of(logs, samples, n_strata, counted.rules.for_kernels)
        diverted, lists = np.nonzero(open_lists >= 0)[0], open_lists[open_lists >= 0]
        order = lists.argsort(kind="stable")
        starts = lists[order].searchsorted(np.arange(logs.counts.size + n_strata + 1))
        self.diversions = Diversions(starts, diverted[order])

    def p_values(self, new: NewRows) -> Floats:
        logs, samples = self.logs, self.sorted_rows
        work, walk = Workspace.blank(logs, samples), Walk.blank(logs, self.hard, len(samples.moved_to))
        p_values = exact_p_values(logs, samples, work, new)
        _divert(logs, self.hard, self.donors, samples, self.diversions, work.candidate, walk, new, p_values)
        return p_values


def samples_per_stratum(n_strata: int) -> int:
    return max(min(SAMPLES, SAMPLES_IN_ALL // n_strata), FEWEST_SAMPLES)


@inlined
def _check_walk(logs: LogTables, hard: HardModel, donors: Donors, walk: Walk) -> None:
    check_shapes(len(walk.cells) == len(hard.hosts) == donors.cells.shape[1] == len(logs.n_values))
    check_shapes(donors.cell_starts.shape == logs.counts.shape and len(walk.scores) == len(logs.class_sizes))
    check_shapes(len(walk.donors) == len(hard.clusters))


@inlined
def _list_number(logs: LogTables, cluster: int, stratum: int, cell: int, label: int) -> int:
    """The root picks from its stratum, and any other cluster from its separator's cell."""
    return logs.counts.size + stratum if cluster == 0 else cell * logs.counts.shape[1] + label


@inlined
def _walk(
    logs: LogTables, hard: HardModel, donors: Donors, walk: Walk, sample: int, stratum: int, joining: Ints, k: int
) -> int:
    """Fill `walk` for one sample, and return its label. The candidate has the cells `joining`, or k is -1 for none."""
    label = cell = -1
    for cluster in range(len(walk.donors)):
        if cluster == 0:
            start, holds_candidate = donors.stratum_starts[stratum], k >= 0
            size = donors.stratum_starts[stratum + 1] - start
        else:
            separator, parent = hard.separators[cluster], walk.donors[hard.parents[cluster]]
            cell = int64(joining[separator] if parent == CANDIDATE else donors.cells[parent, separator])
            start, holds_candidate = donors.cell_starts[cell, label], label == k and cell == joining[separator]
            size = int64(logs.counts[cell, label])
        key = chain(chain(donors.key, sample), cluster)
        takes_newcomer = to_uniform(key) * (size + 1) < 1
        walk.open_lists[cluster] = _list_number(logs, cluster, stratum, cell, label) if takes_newcomer else -1
        if holds_candidate and takes_newcomer:
            walk.donors[cluster] = CANDIDATE
        else:
            walk.donors[cluster] = donors.rows[start + int64(to_uniform(chain(key, 0)) * size)]
        if cluster == 0:
            label = k if walk.donors[0] == CANDIDATE else int64(donors.labels[walk.donors[0]])
    for table in range(len(walk.cells)):
        donor = walk.donors[hard.hosts[table]]
        walk.cells[table] = joining[table] if donor == CANDIDATE else donors.cells[donor, table]
    return label


@kernel
def _sample_all(
    logs: LogTables,
    hard: HardModel,
    donors: Donors,
    walk: Walk,
    strata: Ints,
    cells: Ints,
    labels: Ints,
    open_lists: Ints,
) -> None:
    _check_walk(logs, hard, donors, walk)
    check_shapes(cells.shape == (len(strata), len(walk.cells)) and len(labels) == len(strata))
    check_shapes(open_lists.shape == (len(strata), len(walk.donors)))
    for sample in range(len(strata)):
        labels[sample] = _walk(logs, hard, donors, walk, sample, int64(strata[sample]), walk.cells, int64(-1))
        for table in range(len(walk.cells)):
            cells[sample, table] = walk.cells[table]
        for cluster in range(len(walk.donors)):
            open_lists[sample, cluster] = walk.open_lists[cluster]


@kernel
def _divert(
    logs: LogTables,
    hard: HardModel,
    donors: Donors,
    samples: SortedRows,
    diversions: Diversions,
    candidate: Candidate,
    walk: Walk,
    new: NewRows,
    p_values: Floats,
) -> None:
    """Correct the `p_values` for the samples that each candidate takes over."""
    _check_walk(logs, hard, donors, walk)
    check_sorted_rows(logs, samples)
    check_candidate(logs, candidate)
    check_new_rows(logs, new, p_values)
    check_shapes(len(walk.last_walked) == len(samples.moved_to))
    check_shapes(len(diversions.starts) == logs.counts.size + len(samples.sizes) + 1)
    rules, rows, number = samples.rules, samples.rows, 0
    for i in range(len(p_values)):
        take_row(logs, candidate, new.cells[i], walk.no_offsets)
        for k in range(p_values.shape[1]):
            own, stratum = own_conformity(logs, rules, candidate, k), int64(new.strata[i, k])
            take_label(logs, candidate, k)
            number, change = number + 1, 0.0
            for cluster in range(len(hard.clusters)):
                joined = _list_number(logs, cluster, stratum, int64(candidate.cells[hard.separators[cluster]]), k)
                for sample in diversions.samples[diversions.starts[joined] : diversions.starts[joined + 1]]:
                    if walk.last_walked[sample] == number:
                        continue
                    walk.last_walked[sample], row = number, samples.moved_to[sample]
                    was = OtherRow(
                        rows.cells[row], walk.no_offsets, samples.scored.scores[row], int64(rows.labels[row])
                    )
                    label = _walk(logs, hard, donors, walk, sample, stratum, candidate.cells, k)
                    walk.scores[:] = 0
                    add_scores(logs, walk.cells, walk.scores)
                    walk.scores[label] = class_score(logs, walk.cells, label, logs.own)
                    for sign, other in ((-1, was), (1, OtherRow(walk.cells, walk.no_offsets, walk.scores, label))):
                        rise = shared_steps(other.cells, candidate.cells, candidate.steps[int64(other.label == k)])
                        key = rescore(logs, rules, candidate, k, other, rise)
                        change += sign * (1.0 if key < own - TIE else new.tie_breaks[i] if key <= own + TIE else 0.0)
            p_values[i, k] = min(p_values[i, k] + change / (samples.sizes[stratum] + 1), 1.0)
