"""From columns of probabilities to a blueprint. Nothing is designed, and every row is ranked."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sepset import parameters
from sepset.encoding.deciding import Hints
from sepset.encoding.encoder import Encoder
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Classes
from sepset.errors import InputError
from sepset.estimators import probability_columns
from sepset.estimators.own_model import check_labels_agree, common_of, schema_of
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.chunks.chunk import Census
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Basis, Plan
from sepset.models.precomputed import Precomputed
from sepset.models.soft_model import SoftModel

MOST_RANKED = 1_000_000  # they cost a sort, and nothing for each new row


@dataclass(frozen=True)
class PrecomputedPlan(Plan):
    candidates: list[Name]  # for the probabilities
    frame: Frame | None  # the rows, if they are in memory
    by_class: Sequence[Name] = ()  # each one's column, once the labels are known

    @classmethod
    def of(cls, given: dict[str, Any], names: list[Name], frame: Frame | None) -> PrecomputedPlan:
        # Rows with equal probabilities may be different rows, so none is taken for a copy.
        common, schema = replace(common_of(given), keeps_repeats=True), schema_of(given, names, names)
        others = [name for name in names if name not in (schema.subject, schema.group)]
        return cls(common, schema, True, probability_columns.candidates(given["probabilities"], others), frame)

    def given_labels(self, census: Census, declared: Any) -> tuple[Plan, Classes]:
        _, classes = super().given_labels(census, declared)
        option, schema = self.common.given["probabilities"], self.schema
        columns = probability_columns.columns_by_label(option, self.candidates, classes, declared, self._holds_shares)
        classes = classes.including(columns)
        by_class = [columns.get(label) for label in classes.values.tolist()]
        used = {*by_class, schema.subject, schema.group}
        schema = replace(schema, inputs=[name for name in schema.inputs if name in used])
        return replace(self, schema=schema, by_class=by_class), classes

    def _holds_shares(self, name: Name) -> bool:
        with suppress(InputError):
            cells = None if self.frame is None else self.frame.raw(name).quantities()
            return cells is None or bool(((cells >= 0) & (cells < 1)).all())
        return False

    @property
    def needs_design(self) -> bool:
        return False

    @property
    def hints(self) -> Hints:
        return parameters.reading_hints(self.common.given, Precomputed(self.by_class).columns)

    @property
    def named_columns(self) -> set[Name]:
        return set(self.schema.columns)

    @property
    def most_ranked(self) -> int:
        return MOST_RANKED

    def design_share(self, n_examples: int, fewest_ranked: int) -> float:
        return 0.0

    def blueprint(self, classes: Classes, basis: Basis) -> Blueprint:
        return self.assemble(classes, basis, Encoder([]), SoftModel.of([], len(classes), Precomputed(self.by_class)))

    def review(self, model: FittedModel) -> None:
        scorer, labels = model.blueprint.soft_model.scorer, model.classes.values
        assert isinstance(scorer, Precomputed)
        check_labels_agree(model, labels[[name is not None or len(labels) == 2 for name in scorer.by_class]])
