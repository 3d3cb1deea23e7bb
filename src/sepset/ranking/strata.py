"""A new row is ranked within its stratum: its group, its label's class, both, or all the rows."""

import numpy as np

from sepset.encoding.examples import Examples
from sepset.ranking.rules import Rules, subject_numbers
from sepset.runtime.arrays import Bools, Codes, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import KeyIndex, Stream, distinct, row_keys, turns, uniforms

FEWEST_PER_STRATUM = 1_999  # however many classes or groups share the cap


class Strata:
    """The strata of some rows. One group more, with no rows, stands for every group never seen."""

    def __init__(self, rules: Rules, group_keys: Codes, labels: Ints) -> None:
        self._rules, self._index = rules, KeyIndex()
        n_classes = rules.soft_model.n_classes
        self.per_group = n_classes if rules.per_class else 1
        self._within_group = np.arange(n_classes, dtype=np.int32) % self.per_group  # by label
        self.groups = self._index.add(group_keys)  # by row, numbered in order of appearance
        self.n_groups = self._index.size
        self.of_rows = self._number(self.groups, labels)
        self.size = (self.n_groups + 1) * self.per_group

    def _number(self, groups: Ints, labels: Ints | slice) -> Ints:
        return groups * self.per_group + self._within_group[labels]

    def find_groups(self, group_keys: Codes) -> Ints:
        return self._index.find(group_keys, absent=self.n_groups)

    def under_each_label(self, groups: Ints) -> Ints:
        """The strata of new rows, as (rows, classes)."""
        return self._number(groups[:, None], slice(None))

    def cap(self, n_groups: int) -> int:
        """The most ranked rows that one stratum keeps, when there are this many groups."""
        in_all = self._rules.ranked_cap
        return max(in_all // max(n_groups * self.per_group, 1), min(in_all, FEWEST_PER_STRATUM))

    def within_cap(self, strata: Ints, positions: Ints, subjects: Codes, cap: int | None = None) -> Bools:
        """Which examples have the lowest random numbers of their stratum. Thinning parts first changes nothing."""
        if len(subjects):
            return self._subsample_subjects(strata, positions, subjects, cap)
        cap = cap or self.cap(self.n_groups)
        if np.bincount(strata).max(initial=0) <= cap:
            return np.ones(len(positions), np.bool_)
        return _select_first(uniforms(self._rules.seed, Stream.RANKED, positions).argsort(), strata, cap)

    def _subsample_subjects(self, strata: Ints, positions: Ints, subjects: Codes, cap: int | None) -> Bools:
        """Select rows in the order of `interleave_subjects`, whatever their strata.

        Each subject keeps a uniform sample of its rows, so the expected share of its weight in a stratum is unchanged.
        An explicit `cap` is per stratum. If it leaves room for only one row per subject, the rows are independent,
        and each stratum can then be filled on its own.
        """
        seed, stratum_count = self._rules.seed, np.count_nonzero(np.bincount(strata))
        total_cap = self._rules.ranked_cap if cap is None else cap * stratum_count
        is_kept = np.ones(len(positions), np.bool_)
        if len(positions) <= total_cap:
            return is_kept
        order = interleave_subjects(seed, positions, subjects)
        is_kept[order[total_cap:]] = False
        if cap is not None:
            first_rows = order[: len(distinct(subjects)[0])]
            is_kept[first_rows] |= _select_first(np.arange(len(first_rows)), strata[first_rows], cap)
        return is_kept


def interleave_subjects(seed: int, positions: Ints, subjects: Codes) -> Ints:
    """Return the row indices in this order: one random row of every subject, then a second, and so on."""
    order = uniforms(seed, Stream.RANKED, positions).argsort()
    index_in_subject = turns(distinct(subjects)[1][order])
    return order[np.lexsort((subject_numbers(seed, subjects[order]), index_in_subject))]


def _select_first(order: Ints, strata: Ints, cap: int) -> Bools:
    """Mark the first `cap` rows of each stratum, in the given `order`."""
    is_kept = np.empty(len(order), np.bool_)
    _keep_first(order, strata, np.full(strata.max() + 1, cap), is_kept)
    return is_kept


def subjects_in_strata(subjects: Codes, strata: Ints) -> Ints:
    """By row, a number that is equal for the rows of one subject in one stratum."""
    return distinct(row_keys(subjects[None], start=strata))[1]


def sampled(rules: Rules, rows: Examples, cap: int | None = None) -> Examples:
    """At most `cap` of the rows in each stratum, or else as many as the rules keep."""
    if rows.size <= (cap or min(rules.ranked_cap, FEWEST_PER_STRATUM)):
        return rows
    strata = Strata(rules, rules.group_keys(rows.codes), rows.labels)
    return rows.take(strata.within_cap(strata.of_rows, rows.positions, rules.subject_keys(rows.codes), cap))


@kernel
def _keep_first(order: Ints, strata: Ints, room: Ints, kept: Bools) -> None:
    check_shapes(len(order) == len(strata) == len(kept))
    for row in order:
        check_shapes(strata[row] < len(room))
        room[strata[row]] -= 1
        kept[row] = room[strata[row]] >= 0
