"""Everything about a model that is frozen before its rows are counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sepset.encoding.alternatives import Alternatives
from sepset.encoding.encoder import Encoder
from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.records import Records
from sepset.encoding.schema import Schema
from sepset.encoding.spellings import Spellings
from sepset.limits import MAX_ROWS
from sepset.models.soft_model import SoftModel
from sepset.ranking.rules import Rules, subject_numbers
from sepset.runtime.arrays import Bools, Codes, Ints
from sepset.uncertainty.blanking import Newcomers, Pool
from sepset.uncertainty.merging import Merge


@dataclass(frozen=True)
class Blueprint:
    schema: Schema
    encoder: Encoder
    classes: Classes
    rules: Rules
    merge: Merge
    design_examples: Ints  # their positions, in rising order
    reference: Codes | None = None  # some of those, with which a row is compared for its typicality
    newcomers: Newcomers | None = None  # for a likely subject
    witnesses: Pool | None = None  # for a wrapped estimator: some ranked rows, as they were given
    hard_gaps: Sequence[int] = ()  # sources whose gaps are blanked however common they are
    ranks_rows: bool = True  # False while rows are added that must not be ranked

    @property
    def soft_model(self) -> SoftModel:
        return self.rules.soft_model

    @property
    def block_rows(self) -> int:
        return self.soft_model.block_rows(len(self.encoder.sources))

    @cached_property
    def privileged(self) -> Bools:
        """By source."""
        return self.encoder.marks(self.schema.privileged)

    @cached_property
    def never_blanked(self) -> Bools:
        """By source. A row is ranked within its group, whatever that is."""
        return (np.arange(len(self.encoder.sources)) == self.rules.group_source) | self.is_subject

    @cached_property
    def is_subject(self) -> Bools:
        """By source."""
        return self.encoder.marks([self.schema.subject])

    @cached_property
    def is_likely_subject(self) -> Bools:
        """By source. The scores of its words are not among them, since those never learned from a subject's own."""
        return self.encoder.marks([self.schema.likely_subject]) & ~self.encoder.of_words

    @cached_property
    def identifies_subjects(self) -> Bools:
        """By source: whether it holds subject IDs, which the model keeps only as hashes."""
        return self.is_subject | self.is_likely_subject

    def with_twins(self, marks: Bools) -> Bools:
        """(sources, rows). A likely subject may be a source twice, and is then marked in both or in neither."""
        twins = self.is_likely_subject
        return marks | (twins[:, None] & marks[twins].any(axis=0))

    def roles(self, examples: Examples) -> tuple[Bools, Bools]:
        """Which of some training examples are counted in the tables, and which may be ranked."""
        rules = self.rules
        if rules.subjects is not None:
            ranked = subject_numbers(rules.seed, rules.subject_keys(examples.codes)) >= rules.subjects.ranked_from
            return ~ranked, ranked & self.ranks_rows
        design = np.append(self.design_examples, MAX_ROWS)
        ranked = (design[design.searchsorted(examples.positions)] != examples.positions) & self.ranks_rows
        # The rows that chose the bins are no part of a hard model's summary.
        return ranked | (rules.hard_model is None), ranked

    def records(
        self,
        frame: Frame,
        labels: Labels | None = None,
        first_position: int = 0,
        spellings: Spellings | None = None,
        scored: bool = True,
    ) -> Records:
        """`frame` has been matched to the schema. Rows that will not be `scored` need carry nothing."""
        return Records(
            frame,
            self.schema.columns,
            labels=None if labels is None else self.classes.number(labels),
            alternatives=Alternatives.read(frame, self.schema.alternatives),
            first_position=first_position,
            seed=self.rules.seed,
            carried=self.soft_model.carried(frame) if scored else None,
            spellings=spellings,
        )
