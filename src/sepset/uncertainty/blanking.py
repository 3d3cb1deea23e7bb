"""P-values with some columns blanked in a new row and in the ranked rows alike.

They stay valid whatever has happened to those columns, if its cause has nothing to do with the row. A row takes the
larger of this p-value and the one that it gets as recorded, which is valid wherever either is.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame
from sepset.encoding.records import Encoded
from sepset.encoding.values import MISSING
from sepset.models.counts import CountTables
from sepset.models.scorer import Remembering, Scorer
from sepset.models.scores import LogTables
from sepset.models.soft_model import SoftModel
from sepset.ranking.choice import ranker_for
from sepset.ranking.counted import Counted
from sepset.ranking.frozen import FrozenView, conformities
from sepset.ranking.order import Order, p_values_from, sum_stratum_weights
from sepset.ranking.rules import Rules, Subjects
from sepset.ranking.strata import Strata, sampled
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.hashing import marked_patterns
from sepset.runtime.recent import Recent
from sepset.uncertainty.questions import Answer, Question

SCORERS_KEPT = 64
STRATA_IN_FULL, LEAST_SHARE = 4, 0.2  # more strata share the cap of so many, down to this share of it each
RECOUNTED_CELLS, FEWEST_RECOUNTED = 400_000, 2_000  # rows times tables, and rows


class Pool(NamedTuple):
    """Rows that are kept for blanking."""

    rows: Examples
    frame: Frame | None = None  # by their positions, for a scorer that reads rows as they were given

    def take(self, rows: Ints) -> Pool:
        """Of a pool whose frame is in the order of its rows."""
        return Pool(self.rows.take(rows), None if self.frame is None else self.frame.take(rows))

    def read_by(self, model: SoftModel) -> Examples:
        """Likewise. The rows carry what that model's scorer makes of them."""
        return self.rows if self.frame is None else self.rows._replace(carried=model.carried(self.frame))


class Newcomers(NamedTuple):
    """For rows of a new subject, where none was named: a second scorer, and some subjects that it never saw.

    The model's own scores will not do, since it has learned from other rows of its ranked rows' subjects.
    """

    source: int  # the column that looks like a subject
    scorer: Scorer
    pool: Pool

    def ranking(self, rules: Rules) -> tuple[Rules, CountTables]:
        """In place of the model's own `rules` and tables."""
        model = SoftModel.of([], rules.soft_model.n_classes, self.scorer)
        own = replace(rules, soft_model=model, subjects=Subjects(self.source, ranked_from=0))
        return own, CountTables.empty(model.layout, model.n_classes)


class Blanking:
    """`tables` and `class_sizes` are the model's own. Recent patterns of columns are kept ready.

    A model that learns row by row ranks nearly the same sample each time, so its stages share their `scorers`.
    """

    def __init__(
        self,
        rules: Rules,
        tables: CountTables,
        class_sizes: Ints,
        ranked: Pool,
        newcomers: Newcomers | None,
        scorers: Recent[Scorer] | None,
    ) -> None:
        self._rules, self._tables, self._class_sizes = rules, tables, class_sizes
        self._ranked, self._newcomers, self._scorers = ranked, newcomers, scorers
        self._patterns = Recent[Pattern]()

    def protect(self, answer: Answer, question: Question, new: Encoded, marks: Bools, tie_breaks: Floats) -> None:
        """Raise the `answer` for the rows with `marks`, as (sources, rows), to what they get with those blanked."""
        can_rise = (answer.p_values < 1).any(axis=1)
        for alike, blank in marked_patterns(marks & can_rise, skip_unmarked=True):
            rows = Pool(new.examples.take(alike), None if self._ranked.frame is None else new.frame_of(alike))
            p_values, n_ranked = self._pattern(blank).p_values(question, rows, tie_breaks[alike])
            answer.p_values[alike] = np.maximum(answer.p_values[alike], p_values)
            answer.n_ranked[alike] = np.minimum(answer.n_ranked[alike], n_ranked)

    def scores(self, rows: Examples, marks: Bools) -> Floats:
        """From the cells without `marks`, and all the counts."""
        model, logs = self._rules.soft_model, self._logs
        scores = np.empty((rows.size, model.n_classes))
        for alike, blank in marked_patterns(marks):
            own = rows.take(alike)
            cells, offsets = self._tables.locate(own.codes), model.blanked(blank).offsets(own)
            scores[alike] = logs.scores_without(cells, offsets, model.touched_factors(blank))
        return scores

    def _pattern(self, blank: Bools) -> Pattern:
        pattern = self._patterns.get(blank.tobytes()) or self._new_pattern(blank)
        return self._patterns.keep(blank.tobytes(), pattern, pattern.MOST_KEPT)

    def _new_pattern(self, blank: Bools) -> Pattern:
        """A model of tables alone is counted again if rows are few, or if other columns would be silenced too."""
        rules, model = self._rules, self._rules.soft_model
        if self._newcomers is not None and blank[self._newcomers.source]:
            return self._rescored(self._sample_of_newcomers, blank)
        can_recount = model.scorer is None and rules.subjects is None
        if can_recount and (self._class_sizes.sum() <= FEWEST_RECOUNTED or model.shares_tables(blank)):
            most = max(RECOUNTED_CELLS // model.n_tables, FEWEST_RECOUNTED, rules.blanking_cap)
            return Recounted(rules, sampled(rules, self._ranked.rows, most), blank)
        return self._rescored(self._sample, blank)

    def _rescored(self, sample: Sample, blank: Bools) -> Rescored:
        model, key = sample.rules.soft_model, blank.tobytes()
        if self._scorers is None or model.scorer is None or sample.pool.frame is not None:
            return Rescored(sample, model.blanked(blank), blank)
        scorer = Remembering(self._scorers.get(key) or model.scorer.blanked(blank), sample.pool.rows)
        return Rescored(sample, replace(model, scorer=self._scorers.keep(key, scorer, SCORERS_KEPT)), blank)

    @cached_property
    def _logs(self) -> LogTables:
        return LogTables.of(self._rules.soft_model, self._tables, self._class_sizes, leave_one_out=False)

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._rules, self._tables, self._class_sizes, self._ranked)

    @cached_property
    def _sample_of_newcomers(self) -> Sample:
        assert self._newcomers is not None
        return Sample(*self._newcomers.ranking(self._rules), self._class_sizes, self._newcomers.pool)


class Sample:
    """Some rows of a pool, under the frozen view that leaves just them out of the counts."""

    def __init__(self, rules: Rules, tables: CountTables, class_sizes: Ints, pool: Pool) -> None:
        strata = Strata(rules, rules.group_keys(pool.rows.codes), pool.rows.labels)
        n_strata = strata.n_groups * strata.per_group
        share = min(max(STRATA_IN_FULL / max(n_strata, 1), LEAST_SHARE), 1)
        rows = sampled(rules, pool.rows, int(share * rules.blanking_cap))
        unscored = replace(rules, soft_model=replace(rules.soft_model, scorer=None))  # each pattern scores them itself
        counted = Counted.of(unscored, tables, class_sizes, rows)
        self.rules, self.tables, self.strata, self.view = rules, tables, counted.strata, FrozenView(counted)
        rows = rows.take(self.view.examples)
        self.pool = Pool(rows, None if pool.frame is None else pool.frame.take(rows.positions))


class Pattern(ABC):
    """The ranked rows, ready with one choice of sources blanked."""

    MOST_KEPT: ClassVar[int]  # at a time, as their memory allows

    @abstractmethod
    def p_values(self, question: Question, new: Pool, tie_breaks: Floats) -> tuple[Floats, Ints]:
        """With the number of rows that they were ranked among, as an `Answer` has both."""


class Rescored(Pattern):
    """The scorer guesses the blanked cells, and the tables that hold them say nothing."""

    MOST_KEPT = 4096

    def __init__(self, sample: Sample, model: SoftModel, blank: Bools) -> None:
        ranked = sample.view.ranked
        self._sample, self._model, self._silent = sample, model, model.touched_factors(blank)
        own = self._conformities(sample.pool, ranked.cells)[np.arange(len(ranked.labels)), ranked.labels]
        self._order, _ = Order.of(own, ranked.strata, ranked.weights, sample.strata.size)
        self._sizes = sum_stratum_weights(ranked.strata, ranked.weights, sample.strata.size)

    def _conformities(self, pool: Pool, cells: Ints) -> Floats:
        offsets = self._model.offsets(pool.read_by(self._model))
        scores = self._sample.view.logs.scores_without(cells, offsets, self._silent)
        return conformities(self._sample.rules, scores)

    def p_values(self, question: Question, new: Pool, tie_breaks: Floats) -> tuple[Floats, Ints]:
        sample, codes = self._sample, new.rows.codes
        strata = sample.strata.under_each_label(sample.strata.find_groups(sample.rules.group_keys(codes)))
        below, not_above = self._order.ranks(self._conformities(new, sample.tables.locate(codes)), strata)
        sizes = self._sizes[strata]
        return p_values_from(below, not_above, sizes, tie_breaks), sizes[:, : sample.strata.per_group].astype(np.int64)


class Recounted(Pattern):
    """The model that the ranked rows would have given, had the blanked columns been empty."""

    MOST_KEPT = 64

    def __init__(self, rules: Rules, ranked: Examples, blank: Bools) -> None:
        self._blank, model = blank, rules.soft_model
        ranked, tables = self._blanked(ranked), CountTables.empty(model.layout, model.n_classes)
        tables.add(ranked.codes, ranked.labels)
        class_sizes = np.bincount(ranked.labels, minlength=model.n_classes)
        self._ranker = ranker_for(Counted.of(rules, tables, class_sizes, ranked))

    def _blanked(self, rows: Examples) -> Examples:
        return rows._replace(codes=np.where(self._blank[:, None], MISSING, rows.codes))

    def p_values(self, question: Question, new: Pool, tie_breaks: Floats) -> tuple[Floats, Ints]:
        located = self._ranker.locate(self._blanked(new.rows), tie_breaks)
        return question.p_values(self._ranker, located), self._ranker.n_ranked(located)
