"""From `SplitConformalClassifier`'s parameters and the design rows to a blueprint: a scorer, and no tables."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from sepset import parameters
from sepset.encoding.encoder import Encoder, Source
from sepset.encoding.exclusions import SEQUENTIAL_ID
from sepset.encoding.frames import Frame, Name
from sepset.encoding.given_rows import drop_column, is_table
from sepset.encoding.labels import Classes
from sepset.encoding.values import MISSING
from sepset.errors import InputError, TableWarning, quoted, warn
from sepset.estimators.own_model import check_labels_agree, common_of, schema_of
from sepset.estimators.wrapped import (
    WrappedEstimator,
    check_estimator,
    check_scores_are_by_class,
    select_fitted_columns,
)
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.chunks.chunk import Census, DesignRows
from sepset.fitted.design_rows import design_positions
from sepset.fitted.identifiers import about_running_numbers
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Basis, Plan
from sepset.fitted.typicality import MOST_REFERENCE
from sepset.models.learned.design import Design
from sepset.models.learned.sources import Describer
from sepset.models.scorer import Scorer
from sepset.models.soft_model import SoftModel
from sepset.runtime.arrays import Codes
from sepset.runtime.hashing import distinct

GAPS = ("blank", "as_given")
MIN_TRAINING_ROWS = 10  # fewer often have a single class, which most estimators reject
MOST_WATCHED = 256  # a wider table is taken for an embedding or an image, whose columns do not go missing


@dataclass(frozen=True)
class SplitPlan(Plan):
    estimator: Any
    share: float
    is_watched: bool  # whether the columns are read beside the estimator, to tell what is new in them

    @classmethod
    def of(cls, given: dict[str, Any], table: Frame) -> SplitPlan:
        estimator, share = given["estimator"], given["design_share"]
        check_estimator(estimator)
        common = common_of(given)
        if given["probabilities"] is not None:
            raise InputError(
                '`probabilities` names columns of X that hold them, and needs the estimator "precomputed".'
            )
        if not 0 < parameters.non_negative("design_share", share) < 1:
            raise InputError(f"design_share must be between 0 and 1, and is {quoted(share)}.")
        assert table.given is not None
        schema = replace(schema_of(given, table.names, list(table.types)), is_wrapped=True)
        is_watched = is_table(table.given.rows) and 0 < len(table.names) <= MOST_WATCHED
        blanks = parameters.one_of("gaps", given["gaps"], GAPS) == "blank" and is_watched
        return cls(common, schema, blanks, estimator, share, is_watched)

    @property
    def needs_design(self) -> bool:
        return not isinstance(self.estimator, FrozenEstimator)

    @property
    def named_columns(self) -> set[Name]:
        return super().named_columns if self.is_watched else set(self.schema.columns)

    @property
    def min_design_rows(self) -> int:
        return MIN_TRAINING_ROWS

    def given_labels(self, census: Census, declared: Any) -> tuple[Plan, Classes]:
        _, classes = super().given_labels(census, declared)
        return self, classes.including(() if self.needs_design else self.estimator.classes_)

    def design_share(self, n_examples: int, fewest_ranked: int) -> float:
        return self.share if self.needs_design else 0.0

    def given_running_numbers(self, names: list[Name]) -> SplitPlan:
        """An estimator that is fitted here sees one value in all the rows, so it can learn nothing from the order."""
        what = about_running_numbers(names)
        if not (self.needs_design and self.blanks):
            warn(f"The guarantee is lost if your estimator reads {what}", TableWarning)
            return self
        warn(
            f"Your estimator is given one fixed value in place of {what} To use it all the same, pass gaps='as_given'.",
            TableWarning,
        )
        return replace(self, schema=replace(self.schema, left_out=dict.fromkeys(names, SEQUENTIAL_ID)))

    def blueprint(self, classes: Classes, basis: Basis) -> Blueprint:
        design, scorer = basis.design, WrappedEstimator(self.estimator, classes, self._select_estimator_columns())
        if design is not None:
            if not len(design.labels):
                raise InputError(
                    f"With {basis.n_examples} sample(s), none is left to fit the estimator. "
                    "Add rows, or lower the level."
                )
            scorer = self._fitted(scorer, self.schema.left_out, design)
        check_scores_are_by_class(scorer.estimator)
        encoder, rows = Encoder([]), design or _few_of(basis.sample, self.common.seed)
        if self.is_watched and rows is not None:
            watched = set(self.schema.features)
            describer = Describer(*rows, len(classes), plain=watched, coarse=watched)
            encoder = Design.of(describer, self.schema.features).encoder
            scorer = replace(scorer, names=encoder.names, usual=self._select_usual_rows(rows.frame, encoder))
        plan = replace(self, blanks=self.blanks and bool(encoder.sources))
        return plan.assemble(classes, basis, encoder, SoftModel.of([], len(classes), scorer))

    def scorer_without(self, subject: Name, blueprint: Blueprint, design: DesignRows) -> Scorer:
        scorer = blueprint.soft_model.scorer
        assert isinstance(scorer, WrappedEstimator)
        return self._fitted(scorer, [subject], design)

    def _fitted(self, scorer: WrappedEstimator, hidden: Iterable[Name], design: DesignRows) -> WrappedEstimator:
        """With a clone of the estimator that sees one value in each `hidden` column."""
        filled = {name: self._select_usual_rows(design.frame, Encoder.plain([name])) for name in hidden}
        scorer = replace(scorer, filled={**scorer.filled, **filled})
        group = self.schema.group
        try:
            return scorer.fitted(self.estimator, design.frame, design.labels)
        except ValueError:
            if group is None or group not in scorer.input_columns or self.schema.types[group].is_quantity:
                raise
        # The group may be the only text in the table, and there for the sake of the guarantee alone.
        columns = [name for name in scorer.input_columns if name != group]
        return replace(scorer, input_columns=columns).fitted(self.estimator, design.frame, design.labels)

    def _select_usual_rows(self, frame: Frame, encoder: Encoder) -> Frame:
        """Return one row for each source, with a typical value in it."""
        rows = map(_most_usual, encoder.encode(frame, slice(None)), encoder.sources, strict=True)
        return drop_column(frame.take(np.array(list(rows), np.intp)), self.schema.subject)

    def _select_estimator_columns(self) -> list[Name]:
        """Return all the columns but the subject, and a group that a frozen estimator was fitted without."""
        columns = [name for name in self.schema.inputs if name != self.schema.subject]
        if self.needs_design:
            return columns
        if self.schema.group is not None and getattr(self.estimator, "n_features_in_", None) == len(columns) - 1:
            columns.remove(self.schema.group)
        return select_fitted_columns(columns, self.estimator)

    def review(self, model: FittedModel) -> None:
        if not self.needs_design:
            check_labels_agree(model, self.estimator.classes_)

    def check_can_start_empty(self, knows_classes: bool) -> None:
        if self.needs_design:
            raise InputError(
                "To predict online from no rows, wrap a fitted estimator in FrozenEstimator. Or call `fit` first."
            )


def _few_of(sample: DesignRows | None, seed: int) -> DesignRows | None:
    """Without design rows, bins come from as few rows as typicality takes for its reference. No score reads them."""
    if sample is None:
        return None
    n_rows = len(sample.labels)
    return sample.take(design_positions(n_rows, min(MOST_REFERENCE, (n_rows + 1) // 2), seed))


def _most_usual(codes: Codes, source: Source) -> int:
    """The row with a column's middle number, or its commonest category."""
    if not len(filled := np.flatnonzero(codes != MISSING)):
        return 0
    if source.edges is not None:
        return int(filled[codes[filled].argsort(kind="stable")[len(filled) // 2]])
    first, values = distinct(codes[filled])
    return int(filled[first[np.bincount(values).argmax()]])
