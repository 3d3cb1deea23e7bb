"""The training table's columns, and how a later table's are matched to them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sepset.encoding.column_types import ColumnType
from sepset.encoding.columns import Numbers
from sepset.encoding.frames import Frame, Name
from sepset.encoding.given_rows import given_frame
from sepset.encoding.notation import Notation
from sepset.errors import InputError, listed, near_match, quoted


@dataclass(frozen=True)
class Schema:
    inputs: list[Name]  # every column, used or not
    privileged: list[Name]
    alternatives: tuple[Name, Name] | None
    label: Name = None
    labels_are_votes: bool = False
    types: Mapping[Name, ColumnType] = field(default_factory=dict)  # of the `columns`
    left_out: Mapping[Name, str] = field(default_factory=dict)  # why, for each column that the model does not read
    subject: Name = None  # the column that ties rows together
    likely_subject: Name = None  # where none was named: one that looks like it
    group: Name = None  # the column within whose values the rate is held
    is_wrapped: bool = False  # whether the rows go to the user's own estimator
    unread: Collection[Name] = ()  # columns that only that estimator can read

    @cached_property
    def columns(self) -> list[Name]:
        """The inputs that describe an example."""
        others = {*(self.alternatives or ()), *self.unread}
        return [name for name in self.inputs if name not in others]

    @property
    def features(self) -> list[Name]:
        """The columns that a model may score by."""
        return [name for name in self.columns if name != self.subject and name not in self.left_out]

    @property
    def optional(self) -> list[Name]:
        """The columns that new rows may lack."""
        return self.privileged if self.subject is None else [*self.privileged, self.subject]

    def frame_of(self, X: Any, given: Notation | None = None) -> Frame:
        """Columns match by name, or by position where one side has none. An absent `optional` column is all gaps.

        What is `given` of the notation goes before that of the training rows.
        """
        frame = given_frame(X) if self.is_wrapped else Frame(X)
        absent = [name for name in self.columns if name not in frame.positions]
        if frame.is_array or (len(absent) == len(self.columns) and self.inputs == list(range(len(self.inputs)))):
            frame.rename(self._names_by_position(frame.names))
            frame.given = frame.given and frame.given._replace(names=frame.names)
            absent = [name for name in self.columns if name not in frame.positions]
        needed = absent
        # A wrapped estimator reports a column that it lacks, but may read wholly different names by position.
        if absent and self.is_wrapped and not self._has_only_unknown_names(frame):
            needed = [name for name in absent if name == self.group]
        if lacking := [name for name in needed if name not in self.optional]:
            known = set(self.inputs)
            hint = near_match(lacking[0], [name for name in frame.names if name not in known])
            raise InputError(f"The new rows lack the training column(s) {listed(lacking)}.{hint}")
        if absent:
            frame.add(dict.fromkeys(absent, Numbers(np.broadcast_to(np.nan, frame.n_rows))))
        if given is None:
            return frame.read_as(self.types)
        return frame.read_as({name: kind.overruled_by(given) for name, kind in self.types.items()})

    def _has_only_unknown_names(self, frame: Frame) -> bool:
        return frame.positions.keys().isdisjoint(self.inputs) and any(type(name) is str for name in frame.names)

    def check_has_subject(self, frame: Frame) -> None:
        if self.subject is not None and self.subject in frame.added:
            raise InputError(f"Rows to learn from need the column {quoted(self.subject)}, which `subject` names.")

    def _names_by_position(self, own: list[Name]) -> list[Name]:
        width = len(own)
        for absent in ((), self.alternatives or (), [self.subject], [*(self.alternatives or ()), *self.optional]):
            if len(names := [name for name in self.inputs if name not in absent]) == width:
                return names
        if self.is_wrapped:  # the estimator says what is wrong, if anything is
            return [object() for _ in own]
        raise InputError(  # scikit-learn's conventions fix the first sentence
            f"X has {width} features, but ConformalClassifier is expecting {len(self.inputs)} features as input. "
            "Without names, columns are matched by position."
        )
