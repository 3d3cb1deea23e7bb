"""A fitted model at one moment of a stream. It ranks as any other does, but at its working level."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from sepset import parameters
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Labels
from sepset.encoding.new_values import NewValues, noting_new_values
from sepset.encoding.records import Records
from sepset.encoding.schema import Schema
from sepset.errors import GuaranteeWarning, InputError, warn
from sepset.fitted.batch_check import BatchCheck
from sepset.fitted.calibrated import Calibrated
from sepset.fitted.model import FittedModel
from sepset.fitted.predictor import Predictor
from sepset.fitted.set_rule import SetRule
from sepset.fitted.summary import Summary
from sepset.models.learned.mixture import Mixture
from sepset.ranking.exact.online import stream_p_values
from sepset.runtime.arrays import Array, Codes, Floats
from sepset.streams.level import Level
from sepset.streams.memory import Memory, Recall
from sepset.streams.prediction_log import PredictionLog
from sepset.streams.row_keys import add_labels, compute_row_keys, select_identifiers
from sepset.streams.schedule import Refits
from sepset.streams.window import Window
from sepset.uncertainty.questions import Answer, PValues, Question


class Progress(NamedTuple):
    """All that a stream keeps beside its fitted model."""

    schema: Schema  # of the rows as they come
    labels: Array  # in the order in which they came
    confidence_level: float
    most_rows: int  # in the window
    log: PredictionLog
    window: Window = Window()
    level: Level = Level()
    schedule: Refits = Refits()
    memory: Memory | None = None
    n_rows: int = 0
    learned_keys: Codes = np.zeros((2, 0), np.uint64)  # of the window's rows, with their labels; see `row_keys`

    @property
    def target(self) -> float:
        return 1 - self.confidence_level + parameters.ROUNDING


class _Unchecked(BatchCheck):
    """A stream's rows are expected to differ from those before."""

    def warn(self, prefix: str = "", effect: str | None = None) -> None:
        pass


@dataclass(frozen=True, eq=False, repr=False)
class StreamModel(FittedModel):
    """It takes every cell as recorded, since the working level allows for whatever has happened to the rows."""

    progress: Progress

    @classmethod
    def of(cls, model: FittedModel, progress: Progress) -> StreamModel:
        predictor = Predictor(model.summary, protects=False)
        return cls(Calibrated(predictor), model.parameters, model.design_rows, 0, None, progress)

    @property
    def schema(self) -> Schema:
        return self.progress.schema

    @property
    def n_rows(self) -> int:
        return self.progress.n_rows

    @property
    def set_rule(self) -> SetRule:
        progress = self.progress
        if self.parameters["confidence_level"] != progress.confidence_level:
            raise InputError(
                f"This stream keeps the level of {progress.confidence_level:g} that it was started with, by counting "
                "its misses. For another level, fit it again."
            )
        return super().set_rule._replace(error=progress.level.error(progress.target))

    def frame_of(self, X: Any) -> Frame:
        return self.with_memory(super().frame_of(X))

    @cached_property
    def _identifiers(self) -> list[Name]:
        return select_identifiers(self.blueprint.schema.left_out)

    def compute_keys(self, frame: Frame) -> Codes:
        return compute_row_keys(frame, self.schema.columns, self._identifiers)

    def compute_window_keys(self) -> Codes:
        rows = self.progress.window.latest(self.progress.most_rows)
        return add_labels(self.compute_keys(rows.frame(self.schema)), rows.labels)

    def with_progress(self, **changes: Any) -> StreamModel:
        return replace(self, progress=self.progress._replace(**changes))

    def to_arrival_order(self, by_class: Array) -> Array:
        """Reorder the columns from that of `classes` to that in which the stream first had each label."""
        return by_class[:, self.classes.find(self.progress.labels)]

    def _ask(self, question: Question, X: Any, *_: Any) -> Answer:
        frame, log = super().frame_of(X), self.progress.log
        keys = self.compute_keys(frame)
        with noting_new_values():
            answer = self.answer_rows(question, frame, starts_at_next_row=log.claim_next_row(keys))
        if question.needs_ranks:
            log.record(keys, self.to_arrival_order(self.set_rule.members(answer.p_values, answer.scores)))
        return answer

    def answer_rows(self, question: Question, frame: Frame, starts_at_next_row: bool) -> Answer:
        """Lag features describe only the row right after the latest label, so every other row has them masked.

        As for any masked column, such a row gets the larger of its p-values with and without them.
        """
        records = self._records(self.with_memory(frame))
        answer = self._predictor.answer(question, records, np.ones(frame.n_rows), self._threads)
        later_rows = slice(int(starts_at_next_row), None)
        if self.progress.memory is None or not len(answer.scores[later_rows]):
            return answer
        scorer, lag_sources = self.blueprint.soft_model.scorer, ~self.blueprint.encoder.marks(self.schema.columns)
        if isinstance(scorer, Mixture) and scorer.terms and scorer.imputer is None:
            warn(
                "This stream was last fitted by sepset 0.2.0, and cannot mask its lag features until its next refit. "
                "Only the first row after each label keeps the rate. Give it these rows' labels as one batch to refit.",
                GuaranteeWarning,
            )
            return answer
        with NewValues().gathering():  # they have been noted above
            masked = self._predictor.answer_masked(question, records, lag_sources)
        answer.scores[later_rows] = masked.scores[later_rows]
        answer.p_values[later_rows] = np.maximum(answer.p_values, masked.p_values)[later_rows]
        return answer

    def with_memory(self, frame: Frame, recall: Recall | None = None) -> Frame:
        """The rows as the fitted model takes them: all next, unless each has its own moment in the `recall`."""
        memory = self.progress.memory
        if memory is None:
            return frame
        own = {name: frame.raw(name) for name in self.schema.columns}
        remembered = memory.columns(frame, recall or memory.now, self.progress.labels.tolist())
        return Frame.of_columns({**own, **remembered}).read_as(self.blueprint.schema.types)

    def batch_check(self) -> BatchCheck:
        return _Unchecked(self._predictor)

    def _warn_of_limits(self, answer: Answer, rule: SetRule) -> None:
        """Full sets are how the level is kept."""

    # Steps, on frames that are `with_memory`

    def p_values_now(self, frame: Frame) -> Floats:
        return self._predictor.answer(PValues(), self._records(frame), np.ones(frame.n_rows), self._threads).p_values

    def p_values_in_turn(self, frame: Frame, labels: Labels, others: Frame) -> tuple[Floats, Floats]:
        """Of each row once those before it are counted, and of the like one of the `others` at that moment."""
        encoder, summary = self.blueprint.encoder, self.summary
        records = self._records(frame, labels), self._records(others)
        rows, later = (own.encode(encoder, slice(0, own.size)).examples for own in records)
        counts = summary.tables, summary.class_sizes, summary.ranked()
        return stream_p_values(self.blueprint.rules, *counts, rows, np.ones(rows.size), later)

    def counting(self, frame: Frame, labels: Labels, progress: Progress) -> StreamModel:
        more = Summary.of(self.blueprint, self._records(frame, labels), slice(0, frame.n_rows), self._threads)
        return replace(self, _calibrated=Calibrated(self._predictor.extended(more)), progress=progress)

    def _records(self, frame: Frame, labels: Labels | None = None) -> Records:
        return self.blueprint.records(frame, labels, self.summary.n_rows, self._predictor.spellings)

    def check_can_be_monitored(self) -> None:
        if self.progress.memory is not None:
            self._refuse()

    # What needs rows that are independent

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError(
            "That needs rows that are independent of one another, and a stream's are not. "
            "A stream gives sets, and learns by `partial_fit` and `replay`."
        )

    decisions = probability_bounds = predict_online = with_rows = _refuse
