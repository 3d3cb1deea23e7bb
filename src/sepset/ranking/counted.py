"""What every ranker starts from: the counts, and the rows among them that may be ranked."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.encoding.examples import Examples
from sepset.models.counts import CountTables
from sepset.models.scores import LogTables
from sepset.ranking.rules import Rules
from sepset.ranking.strata import Strata, subjects_in_strata
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.hashing import distinct
from sepset.runtime.threads import in_threads, spans


class DistinctRows(NamedTuple):
    """Some examples with their cells and offsets worked out, once for those that are identical."""

    cells: Ints  # (rows, tables)
    offsets: Floats  # (rows, classes)
    labels: Ints
    group_keys: Codes
    subject_keys: Codes  # empty without subjects
    codes: Codes  # (rows, sources), which only a hard model keeps
    row_of: Ints  # by example
    positions: Ints  # by example

    @classmethod
    def of(cls, rules: Rules, tables: CountTables, examples: Examples, threads: int = 1) -> DistinctRows:
        first, row_of = distinct(examples.keys(examples.labels))
        rows, model = examples if len(first) == examples.size else examples.take(first), rules.soft_model
        cells = np.empty((rows.size, model.n_tables), np.int32)
        offsets = np.empty((rows.size, model.n_classes))

        def fill(span: slice) -> None:
            block = rows.take(span)
            cells[span], offsets[span] = tables.locate(block.codes), model.offsets(block)

        list(in_threads(fill, spans(rows.size, model.block_rows(len(rows.codes)) // 4), threads))
        codes = rows.codes[:0] if rules.hard_model is None else rows.codes
        groups, subjects = rules.group_keys(rows.codes), rules.subject_keys(rows.codes)
        return cls(cells, offsets, rows.labels, groups, subjects, codes.T, row_of, examples.positions)

    def joined(self, other: DistinctRows) -> DistinctRows:
        if not len(self.labels):
            return other
        other = other._replace(row_of=other.row_of + len(self.labels))
        return DistinctRows._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class RankedRows(NamedTuple):
    """Distinct rows as kernels read them."""

    cells: Ints
    offsets: Floats
    labels: Ints
    strata: Ints
    weights: Array  # how many ranked examples each stands for, which may be none; or what share of a subject


class Counted:
    """`tables` and `class_sizes` count the examples of `rows`, and usually many more.

    With subjects, the tables count none of them.
    """

    def __init__(self, rules: Rules, tables: CountTables, class_sizes: Ints, rows: DistinctRows) -> None:
        self.rules, self.tables, self.class_sizes, self.rows = rules, tables, class_sizes, rows
        self.strata = Strata(rules, rows.group_keys, rows.labels)

    @classmethod
    def of(cls, rules: Rules, tables: CountTables, class_sizes: Ints, examples: Examples) -> Counted:
        return cls(rules, tables, class_sizes, DistinctRows.of(rules, tables, examples))

    @cached_property
    def within_cap(self) -> Bools:
        """By example."""
        rows = self.rows
        subjects = rows.subject_keys if self.rules.subjects is None else rows.subject_keys[rows.row_of]
        return self.strata.within_cap(self.strata.of_rows[rows.row_of], rows.positions, subjects)

    @cached_property
    def is_lonely(self) -> Bools:
        """By distinct row: whether its class has no other row, or none of another subject."""
        rows = self.rows
        if self.rules.subjects is None:
            return (self.class_sizes == 1)[rows.labels]
        alike = subjects_in_strata(rows.subject_keys, rows.labels)
        return np.bincount(alike[rows.row_of])[alike] == self.class_sizes[rows.labels]

    def ranked(self, examples: Bools | slice) -> RankedRows:
        rows = self.rows
        weights: Array = np.bincount(rows.row_of[examples], minlength=len(rows.labels))
        if self.rules.subjects is not None:  # each subject has a total weight of 1, over all the strata
            subjects = distinct(rows.subject_keys)[1]
            weights = weights / np.maximum(np.bincount(subjects, weights), 1)[subjects]
        return RankedRows(rows.cells, rows.offsets, rows.labels, self.strata.of_rows, weights)

    def log_tables(self) -> LogTables:
        return LogTables.of(self.rules.soft_model, self.tables, self.class_sizes, self.rules.leave_one_out)
