"""The frozen view: scores whose counts leave out every ranked row.

Under it, ranked rows and new rows are alike in having had no part in their scores. So they are independent given the
model, and ranking is a sort and a binary search.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.scores import LogTables
from sepset.ranking.counted import Counted, RankedRows
from sepset.ranking.measures import conformity
from sepset.ranking.odds import LONELY, TIE, all_rivals
from sepset.ranking.order import Order, p_values_from
from sepset.ranking.ranker import NewRows, Ranker
from sepset.ranking.rules import Rules
from sepset.runtime.arrays import Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import Stream, uniforms


class FrozenView:
    """`ranked` holds the distinct ranked rows with their labels, strata and weights, and `ranked_scores` their scores.

    `positions` says which examples those stand for.
    """

    def __init__(self, counted: Counted) -> None:
        self._model = counted.rules.soft_model
        is_ranked = _still_ranked(counted)
        ranked = counted.ranked(is_ranked)
        self.ranked = RankedRows._make(array[ranked.weights > 0] for array in ranked)
        self.positions = counted.rows.positions[is_ranked]
        self._row_of, self._has_weight = counted.rows.row_of, ranked.weights > 0
        self.is_lonely = counted.is_lonely[self._has_weight]
        counts = counted.tables.counts.copy()
        if counted.rules.subjects is None:
            np.subtract.at(counts, (ranked.cells, ranked.labels[:, None]), ranked.weights[:, None].astype(counts.dtype))
        self._tables = replace(counted.tables, counts=counts)
        self.logs = LogTables.of(self._model, self._tables, counted.class_sizes, leave_one_out=False)
        self.ranked_scores = self.logs.scores(self.ranked.cells, self.ranked.offsets)

    @cached_property
    def examples(self) -> Ints:
        """For each of the `ranked` rows, the number of an example that it stands for."""
        return np.unique(self._row_of, return_index=True)[1][self._has_weight]

    def scores(self, rows: Examples) -> Floats:
        """Of new rows, as (rows, classes)."""
        return self.logs.scores(self._tables.locate(rows.codes), self._model.offsets(rows))

    def scores_with(self, codes: Codes, offsets: Floats, blank: Bools) -> Floats:
        """Given the offsets, and with nothing from the tables that hold a `blank` source."""
        cells = self._tables.locate(codes)
        if not blank.any():
            return self.logs.scores(cells, offsets)
        return self.logs.scores_without(cells, offsets, self._model.touched_factors(blank))


def _still_ranked(counted: Counted) -> Bools:
    """By example. Where over half of all rows are ranked, the excess, chosen by position, goes to the counts."""
    is_ranked = counted.within_cap.copy()
    ranked = np.flatnonzero(is_ranked)
    excess = len(ranked) - (int(counted.class_sizes.sum()) + 1) // 2
    if excess > 0 and counted.tables.n_tables and counted.rules.subjects is None:
        numbers = uniforms(counted.rules.seed, Stream.FROZEN_COUNTS, counted.rows.positions[ranked])
        is_ranked[ranked[numbers.argsort()[:excess]]] = False
    return is_ranked


class FrozenRanker(Ranker):
    """For subjects, for a measure that promises no `Movement`, and for a model with no counts to move."""

    def __init__(self, counted: Counted) -> None:
        self.view = FrozenView(counted)
        ranked = self.view.ranked
        super().__init__(counted, ranked, self.view.is_lonely)
        own = conformities(self.rules, self.view.ranked_scores)[np.arange(len(ranked.labels)), ranked.labels]
        is_lonely = self.rules.open_classes & self.view.is_lonely
        self._order, _ = Order.of(np.where(is_lonely, LONELY, own), ranked.strata, ranked.weights, self.strata.size)
        lifted = is_lonely & (self.rules.subjects is None)  # a subject's stay at the bottom, which is cautious
        self._lonely = list(zip(ranked.labels[lifted], ranked.strata[lifted], own[lifted], strict=True))

    def _conformities(self, new: NewRows) -> Floats:
        own = conformities(self.rules, self.view.logs.scores(new.cells, new.offsets))
        if self.rules.open_classes:
            own[:, self.logs.class_sizes == 0] = LONELY
        return own

    def sets(self, new: NewRows, error: float) -> Bools:
        """One threshold for each stratum spares the search, unless ties are broken or a lonely row may be lifted."""
        if self._lonely or (new.tie_breaks < 1).any():
            return super().sets(new, error)
        return self._conformities(new) >= self._order.least_in_set(self._sizes, error)[new.strata]

    def p_values(self, new: NewRows) -> Floats:
        own = self._conformities(new)
        below, not_above = self._order.ranks(own, new.strata)
        for k, stratum, in_company in self._lonely:  # a new row of its class lifts it from the bottom of the order
            beside = new.strata[:, k] == stratum
            below[:, k] -= beside & (in_company >= own[:, k] - TIE)
            not_above[:, k] -= beside & (in_company > own[:, k] + TIE)
        return p_values_from(below, not_above, self._sizes[new.strata], new.tie_breaks)

    def upper_bound(self, new: NewRows, free: Bools) -> Floats:
        model = self.rules.soft_model
        matters = model.touched_tables(free).any() or model.scorer_reads(free)
        return super().upper_bound(new, free) if matters else self.p_values(new)


def conformities(rules: Rules, scores: Floats) -> Floats:
    """Of every label, for (rows, classes) scores."""
    if (all_at_once := rules.measure.conformities(scores)) is not None:
        return all_at_once
    out = np.empty(scores.shape)
    _fill_conformities(rules.for_kernels.measure, scores, np.empty(scores.shape[1]), out)
    return out


@kernel
def _fill_conformities(measure: int, scores: Floats, against: Floats, out: Floats) -> None:
    check_shapes(scores.shape == out.shape and 0 < len(against) == scores.shape[1])
    for i in range(len(scores)):
        all_rivals(scores[i], against)
        for k in range(len(against)):
            out[i, k] = conformity(measure, scores[i], k, against[k])
