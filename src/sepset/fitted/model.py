"""The fitted model: all that estimators, jobs and commands may ask. It needs no scikit-learn."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sepset import parameters
from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame, Name, one_column_table
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.new_values import noting_new_values
from sepset.encoding.records import Encoded, Records
from sepset.encoding.schema import Schema
from sepset.encoding.vocabulary import Vocabulary
from sepset.errors import InputError, quoted, warn
from sepset.fitted.answer_frame import SetAnswers
from sepset.fitted.batch_check import BOUNDED, DECIDED, FEWEST, BatchCheck
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.calibrated import Calibrated, Decisions
from sepset.fitted.chunks.passes import WholeTable
from sepset.fitted.chunks.sources import streamed_chunks
from sepset.fitted.column_report import ColumnReport, column_reports
from sepset.fitted.learner import Learner
from sepset.fitted.limit_warnings import warn_of_limits, warn_of_no_decisions
from sepset.fitted.predictor import Predictor, Watch
from sepset.fitted.repeats.seen import SeenRows
from sepset.fitted.set_rule import SetRule
from sepset.fitted.signals import NOT_EXACT, Signals
from sepset.fitted.summary import Summary
from sepset.models.counts import CountTables
from sepset.parameters import Promise
from sepset.ranking.frozen import FrozenView
from sepset.ranking.odds import best_labels
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.uncertainty.questions import Answer, PValues, Question, Scores


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """It never changes: learning more rows gives a new one. X is rows as the estimator takes them."""

    _calibrated: Calibrated  # which holds the predictor
    #: The estimator's. Only those on sets, ties, threads, repeats, votes and notation still matter.
    parameters: Mapping[str, Any]
    design_rows: Ints  # their positions in the table that was fitted
    refit_at: int  # the number of rows at which to advise a refit, or 0
    seen: SeenRows | None  # None where repeats are not looked for

    def with_parameters(self, **changes: Any) -> Self:
        return replace(self, parameters={**self.parameters, **changes}) if changes else self

    def overruled(self, **given: Any) -> Self:
        """With those of a call's parameters that are not None."""
        return self.with_parameters(**{name: value for name, value in given.items() if value is not None})

    @property
    def _predictor(self) -> Predictor:
        return self._calibrated.predictor

    @property
    def _ranking(self) -> Predictor:
        """A level for each class needs ranks within each class, whatever the model was fitted for."""
        is_wanted = isinstance(self.parameters["confidence_level"], Mapping)
        return self._predictor.per_class if is_wanted and not self.blueprint.rules.per_class else self._predictor

    # What it is

    @property
    def blueprint(self) -> Blueprint:
        return self._predictor.blueprint

    @property
    def schema(self) -> Schema:
        return self.blueprint.schema

    @property
    def classes(self) -> Classes:
        return self.blueprint.classes

    @property
    def group(self) -> Name | None:
        """The column within whose values the rate is held."""
        return self.schema.group

    @property
    def columns(self) -> list[ColumnReport]:
        return column_reports(self.blueprint, self.vocabulary)

    # What it has seen. Where training rows are uncertain, the first draw stands for them.

    @property
    def summary(self) -> Summary:
        """For the model's file."""
        return self._predictor.summary

    @property
    def n_rows(self) -> int:
        return self.summary.n_rows

    @property
    def class_sizes(self) -> Ints:
        """Of the certain rows."""
        return self.summary.class_sizes

    @property
    def vocabulary(self) -> Vocabulary:
        return self.summary.vocabulary

    @property
    def is_uncertain(self) -> bool:
        return self._predictor.uncertain is not None

    @property
    def tables(self) -> CountTables:
        return self._predictor.ranker.tables

    @property
    def n_ranked(self) -> int:
        """Rows, or subjects if there are any."""
        rules = self.blueprint.rules
        if rules.subjects is None:
            return self._predictor.n_ranked
        return len(np.unique(rules.subject_keys(self.ranked_rows().codes)))

    def ranked_rows(self) -> Examples:
        return self._predictor.ranked_rows()

    @property
    def frozen_view(self) -> FrozenView:
        return self._predictor.frozen_view

    # Answers, each as (rows, classes)

    def scores(self, X: Any) -> Floats:
        return self._ask(Scores(), X).scores

    def p_values(self, X: Any, random_state: Any = None) -> Floats:
        return self.answer(X, random_state).p_values

    def sets(self, X: Any, random_state: Any = None) -> Bools:
        rule = self.set_rule
        answer = self._ask(rule.question, X, random_state, rule.error)
        self._warn_of_limits(answer, rule)
        return rule.members(answer.p_values, answer.scores)

    def answer(self, X: Any, random_state: Any = None) -> Answer:
        """The p-values and the scores at once, with the p-value of a label never seen."""
        return self._ask(PValues(), X, random_state, self.set_rule.error)

    def set_answers(self, X: Any, random_state: Any = None, check: BatchCheck | None = None) -> SetAnswers:
        """A caller with many batches passes one `check` for them all, and lets it warn at the end."""
        rule = self.set_rule
        answer = self._ask(PValues(), X, random_state, rule.error, check)
        self._warn_of_limits(answer, rule)
        members = np.column_stack([rule.members(answer.p_values, answer.scores), answer.new_label > np.min(rule.error)])
        return SetAnswers(best_labels(answer.scores), answer.scores, answer.p_values, members)

    def decisions(self, X: Any, promises: Sequence[Promise], checks_batch: bool = True) -> Decisions:
        """A warning says so if the first promise lets nothing be decided."""

        def decide(records: Records, watch: Watch | None) -> Decisions:
            decisions, obstacles = self._calibrated.decisions(records, promises, self._threads, watch)
            warn_of_no_decisions(self.blueprint, obstacles, promises[0].assurance, self.n_rows)
            return decisions

        return self._ask_calibrated(decide, X, DECIDED if checks_batch else None)

    def probability_bounds(self, X: Any, checks_batch: bool = True) -> Floats:
        """(rows, classes, 2)."""

        def bound(records: Records, watch: Watch | None) -> Floats:
            return self._calibrated.bounds(records, self._threads, watch)

        return self._ask_calibrated(bound, X, BOUNDED if checks_batch else None)

    @property
    def has_typicality(self) -> bool:
        return not (self.blueprint.soft_model.n_carried and self.blueprint.never_blanked.all())

    def typicality(self, X: Any) -> Floats:
        """By row."""
        if not self.has_typicality:
            raise InputError(
                "Typicality is judged from the columns of the rows that were fitted, and sepset could read none. "
                "That takes a frame or a 2-D array of at most 256 columns other than probabilities, "
                "and a call of `fit`."
            )
        records = self.blueprint.records(self.frame_of(X), spellings=self._predictor.spellings, scored=False)
        with noting_new_values():
            p_values = self._predictor.typicality.p_values(records, self._threads)
        return p_values if records.alternatives is None else p_values[records.alternatives.example_of_row]

    def batch_check(self) -> BatchCheck:
        return BatchCheck(self._predictor)

    @property
    def set_rule(self) -> SetRule:
        return SetRule.of(self.parameters, self.classes)

    def _warn_of_limits(self, answer: Answer, rule: SetRule) -> None:
        warn_of_limits(self._ranking.blueprint, answer, rule.error, self.parameters["randomize"], lambda: self.n_ranked)

    def _ask_calibrated[Result: (Floats, Decisions)](
        self, ask: Callable[[Records, Watch | None], Result], X: Any, effect: str | None
    ) -> Result:
        """Given the `effect` of that, it warns of a batch that differs from the training rows."""
        records = self.records(X)
        check = self.batch_check() if effect and records.size >= FEWEST else None
        with noting_new_values():
            result = ask(records, None if check is None else check.add_cells)
        if check is not None:
            check.warn(effect=effect)
        return result if records.alternatives is None else result.take(records.alternatives.example_of_row, axis=0)

    def _ask(
        self,
        question: Question,
        X: Any,
        random_state: Any = None,
        error: float | Floats = 0.0,
        shared: BatchCheck | None = None,
    ) -> Answer:
        """`error` is the rate at which to look for too many empty sets."""
        records = self.records(X)
        check = shared or (self.batch_check() if records.size >= FEWEST else None)
        tie_breaks = np.ones(records.size)
        if self.parameters["randomize"] and question.needs_ranks:
            seed = None if random_state is None else parameters.seed_from(random_state)
            tie_breaks -= np.random.default_rng(seed).random(records.size)
        with noting_new_values():
            answer = self._ranking.answer(
                question, records, tie_breaks, self._threads, None if check is None else check.add_cells
            )
        if check is not None:
            check.add_sets(answer.p_values, error)
            if shared is None:
                check.warn()
        return answer if records.alternatives is None else answer.take(records.alternatives.example_of_row)

    # Whether rows are new to it, by row

    def has_had(self, X: Any, labels: Labels) -> Bools:
        """As far as it remembers, and as far as chance cannot explain. A label need not be one of its classes."""
        frame, numbers = self.frame_of(X), self.classes.find(labels.values)[labels.of_entry]
        if self.seen is None or set(frame.added) & set(self.seen.columns):
            return np.zeros(frame.n_rows, np.bool_)
        table = WholeTable(frame, Labels(self.classes.values, np.maximum(numbers, 0)))
        return self.seen.given_again(table.row_keys(self.seen.columns, self.schema, self.classes)) & (numbers >= 0)

    def knows_subjects(self, X: Any) -> Bools:
        """Named or likely ones. Where they are too many to list, only some are known."""
        frame, schema = self.frame_of(X), self.schema
        name = schema.likely_subject if schema.subject is None else schema.subject
        if name is None:
            return np.zeros(frame.n_rows, np.bool_)
        known = self.vocabulary.values.get(self.blueprint.encoder.with_categories(name)[1], {})
        return np.isin(frame.column(name).codes(), np.fromiter(known, np.uint64, len(known)))

    # Encoded rows

    def frame_of(self, X: Any) -> Frame:
        if len(self.blueprint.soft_model.carried_columns) == 1:
            X = one_column_table(X)
        return self.schema.frame_of(X, parameters.notation(self.parameters))

    def records(self, X: Any) -> Records:
        return self.blueprint.records(self.frame_of(X), spellings=self._predictor.spellings)

    def answer_encoded(self, new: Encoded) -> Answer:
        """With ties counted in full."""
        return self._ranking.answer_encoded(PValues(), new, np.ones(new.examples.size))

    def blanked_columns(self, new: Encoded) -> list[Name]:
        """Those in which some of the rows have a cell without precedent."""
        marks = self._predictor.blanked_cells(new, self._predictor.precedents.odd_cells(new))
        sources = [] if marks is None else np.flatnonzero(marks.any(axis=1)).tolist()
        return list(dict.fromkeys(self.blueprint.encoder.names[source] for source in sources))

    def completes(self, rows: Examples) -> Bools:
        """Which rows lack a cell that the ranked rows have."""
        return np.asarray(self._predictor.completions.needed(rows.codes).any(axis=0))

    # More rows

    def with_rows(self, X: Any, y: Any, rank: bool = True) -> FittedModel:
        """Unless it may `rank` them, the rows are only counted."""
        chunks = None if self.schema.is_wrapped else streamed_chunks(X, y)
        return self._advanced(self._learner.with_rows(chunks or self._whole_table(X, y), rank))

    def predict_online(self, X: Any, y: Any) -> tuple[Floats, FittedModel]:
        """The p-values of each row before it is learned, and the model after the last."""
        p_values, learner = self._learner.online(self._whole_table(X, y), self.parameters["randomize"])
        return p_values, self._advanced(learner)

    def check_can_be_monitored(self) -> None:
        if self.blueprint.rules.subjects is not None:
            raise InputError(
                f"Monitoring needs rows that are independent, and those that share a {quoted(self.schema.subject)} "
                "are not. Fit and monitor on one row for each, such as the first, without `subject`."
            )
        if self.is_uncertain:
            raise InputError(NOT_EXACT)

    def signals(self, absent: Collection[Name], is_labelled: bool) -> Signals:
        """To watch in new rows that lack the `absent` columns."""
        return Signals(self._calibrated, self.blueprint.encoder.marks(absent) & self.blueprint.privileged, is_labelled)

    def _whole_table(self, X: Any, y: Any) -> WholeTable:
        frame, votes = self.frame_of(X), parameters.vote_model(self.parameters)
        self.schema.check_has_subject(frame)
        return WholeTable(frame, Labels.for_rows(frame, y, votes, self.schema.labels_are_votes))

    @property
    def _learner(self) -> Learner:
        return Learner(self._ranking, self.seen, parameters.keeps_repeats(self.parameters), self._threads)

    def _advanced(self, learner: Learner) -> FittedModel:
        n_rows = learner.predictor.summary.n_rows
        if self.n_rows < self.refit_at <= n_rows:
            warn(
                f"The model was designed on {len(self.blueprint.design_examples):,} rows and has now seen "
                f"{n_rows:,}. Its sets stay valid, but a refit would probably make them smaller."
            )
        return replace(self, _calibrated=Calibrated(learner.predictor), seen=learner.seen)

    @property
    def _threads(self) -> int:
        return parameters.thread_count(self.parameters["n_jobs"])
