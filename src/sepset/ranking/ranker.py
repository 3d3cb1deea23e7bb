"""What can be asked about certain rows, however the ranks are found."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counts import CountTables
from sepset.models.scores import LogTables, check_rows
from sepset.ranking.counted import Counted, RankedRows
from sepset.ranking.order import sum_stratum_weights
from sepset.ranking.rules import Rules
from sepset.ranking.strata import Strata
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined


class NewRows(NamedTuple):
    """Rows to be ranked, as kernels read them."""

    codes: Codes  # (sources, rows)
    cells: Ints  # (rows, tables)
    offsets: Floats  # (rows, classes)
    groups: Ints
    strata: Ints  # (rows, classes): under each label
    tie_breaks: Floats  # the share of the tied rows that count as below; 1 unless randomised

    @classmethod
    def of(cls, rules: Rules, tables: CountTables, strata: Strata, rows: Examples, tie_breaks: Floats) -> NewRows:
        groups = strata.find_groups(rules.group_keys(rows.codes))
        cells, offsets = tables.locate(rows.codes), rules.soft_model.offsets(rows)
        return cls(
            np.ascontiguousarray(rows.codes), cells, offsets, groups, strata.under_each_label(groups), tie_breaks
        )

    def take(self, rows: Ints) -> NewRows:
        return NewRows._make([self.codes.take(rows, axis=1), *(array[rows] for array in self[1:])])


@inlined
def check_new_rows(logs: LogTables, new: NewRows, out: Array) -> None:
    """`out` is to hold a value for each row and class."""
    check_rows(logs, new.cells, new.offsets)
    check_shapes(new.offsets.shape == new.strata.shape and new.offsets.shape == out.shape)
    check_shapes(len(new.groups) == len(new.tie_breaks) == len(out))


class Ranker(ABC):
    """Scores, p-values and sets, each as (rows, classes), for rows that `locate` has prepared."""

    def __init__(self, counted: Counted, ranked: RankedRows, is_lonely: Bools) -> None:
        self.rules, self.tables, self.strata = counted.rules, counted.tables, counted.strata
        self.logs = counted.log_tables()
        self._sizes = sum_stratum_weights(ranked.strata, ranked.weights, self.strata.size)
        self._n_lonely = np.bincount(ranked.strata, ranked.weights * is_lonely, self.strata.size)

    def locate(self, rows: Examples, tie_breaks: Floats) -> NewRows:
        return NewRows.of(self.rules, self.tables, self.strata, rows, tie_breaks)

    def scores(self, new: NewRows) -> Floats:
        return self.logs.scores(new.cells, new.offsets)

    @abstractmethod
    def p_values(self, new: NewRows) -> Floats: ...

    def sets(self, new: NewRows, error: float) -> Bools:
        return self.p_values(new) > error

    def upper_bound(self, new: NewRows, free: Bools) -> Floats:
        """Of the p-values, whatever the `free` sources hold."""
        return np.ones(new.offsets.shape)

    def new_label(self, new: NewRows) -> Floats:
        """By row, the p-value of a label never seen. It ties with the ranked rows that are alone in their class."""
        by_stratum = self.rules.open_classes * (1 + self._n_lonely) / (self._sizes + 1)
        return new.tie_breaks * by_stratum[new.strata[:, 0]]

    def n_ranked(self, new: NewRows) -> Ints:
        """By row and stratum of its group. No p-value can be below 1 / (this + 1)."""
        return self._sizes[new.strata[:, : self.strata.per_group]].astype(np.int64, copy=False)
