"""One chunk of the training rows, and what each of the three passes takes from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.alternatives import Alternatives
from sepset.encoding.columns import Column, Numbers, Texts, from_objects
from sepset.encoding.encoder import Encoder
from sepset.encoding.frames import Frame, Name, rows_of
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.records import Records
from sepset.encoding.schema import Schema
from sepset.encoding.spellings import Spellings
from sepset.errors import InputError
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.summary import Summary
from sepset.limits import MAX_CLASSES
from sepset.models.soft_model import FEWEST_BLOCK_ROWS
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.hashing import row_keys
from sepset.runtime.threads import spans

KEYED_CELLS = 2**18


def in_memory_only(what: str, way_out: str = "Load the table into memory.") -> InputError:
    return InputError(
        f"Fitting in chunks or on Dask takes certain input under the exchangeable hard model, and not {what}. {way_out}"
    )


def check_unchanged(is_unchanged: Any) -> None:
    if not is_unchanged:
        raise InputError(
            "The rows changed between two readings. Fitting reads them more than once, so save a query that "
            "samples, groups or shuffles to a file first, and leave a file alone meanwhile."
        )


class Census(NamedTuple):
    """What the first pass finds in a chunk, or in all of them."""

    n_rows: int
    labels: Labels  # for a streamed table, each of them only once
    records: Records | None = None  # for a whole table, which may be uncertain and have several rows to an example

    @property
    def n_examples(self) -> int:
        return self.n_rows if self.records is None else self.records.size

    @property
    def has_uncertain_cells(self) -> bool:
        return self.records is not None and self.records.has_uncertain_cells


class DesignRows(NamedTuple):
    """With everything uncertain drawn once."""

    frame: Frame
    labels: Ints

    @classmethod
    def joined(cls, parts: Sequence[DesignRows]) -> DesignRows:
        if len(parts) == 1:
            return parts[0]
        columns = {name: _copied([part.frame.raw(name) for part in parts]) for name in parts[0].frame.names}
        frame = Frame.of_columns(columns).read_as(parts[0].frame.types)
        return cls(frame, np.concatenate([part.labels for part in parts]))

    def take(self, rows: Ints, names: list[Name] | None = None) -> DesignRows:
        """The `rows` rise. Without `names`, every column is read."""
        if len(rows) == len(self.labels):
            return self
        columns = {name: self.frame.raw(name).take(rows) for name in (self.frame.names if names is None else names)}
        return DesignRows(self.frame.gather(columns, rows), self.labels[rows])

    def compared(self, names: list[Name]) -> Codes:
        """Those columns as categories, and then the label."""
        return np.vstack([Encoder.plain(names).encode(self.frame, slice(None)), self.labels.astype(np.uint64)])

    def keys(self, blueprint: Blueprint) -> Codes:
        return row_keys(blueprint.encoder.encode(self.frame, slice(None)), start=self.labels)


class Expected(NamedTuple):
    """What the earlier passes found in a chunk."""

    first_position: int
    n_rows: int
    design_rows: Ints
    design_keys: Codes


@dataclass(frozen=True)
class Chunk:
    """A streamed chunk is read afresh in each pass, must be certain, and must not be kept in memory by any result."""

    frame: Frame
    labels: Labels
    is_streamed: bool

    @classmethod
    def streamed(cls, X: Any, y: Any) -> Chunk:
        frame = Frame(X)
        labels = Labels.read(y, frame.n_rows)
        if labels.options is not None or labels.declared is not None:
            raise in_memory_only("uncertain labels")
        return cls(frame, labels, is_streamed=True)

    def census(self, schema: Schema) -> Census:
        frame, labels = self.frame, self.labels
        if not self.is_streamed:
            alternatives = Alternatives.read(frame, schema.alternatives)
            return Census(frame.n_rows, labels, Records(frame, schema.columns, alternatives=alternatives))
        if len(labels.values) > MAX_CLASSES:
            Classes.found_in(labels.values, frame.n_rows)  # refuses them, before every chunk's have piled up
        return Census(frame.n_rows, Labels.each_once(labels.values))

    def design_rows(self, schema: Schema, classes: Classes, seed: int, examples: Ints) -> DesignRows:
        labels = classes.number(self.labels)
        if not self.is_streamed:
            alternatives = Alternatives.read(self.frame, schema.alternatives)
            records = Records(self.frame, schema.columns, labels, alternatives, seed=seed)
            frame, drawn = records.completed(examples)
            return DesignRows(frame.read_as(frame.types or schema.types), drawn)
        few = schema.frame_of(rows_of(self.frame.native, examples))  # quicker than reading whole columns for them
        _check_certain(few, schema.columns)
        columns = {name: _copied([few.raw(name)]) for name in schema.columns}
        frame = Frame.of_columns(columns).read_as(schema.types)
        return DesignRows(frame, labels.take(examples).quantities().astype(np.int32))

    def row_keys(self, names: list[Name], schema: Schema, classes: Classes | None) -> Codes:
        """Equal for rows that agree in those columns, and given the `classes` in the label too."""
        frame, encoder = self._typed(schema), Encoder.plain(names)
        keys = np.zeros(frame.n_rows, np.uint64) if classes is None else self.labels.keys(classes)
        for rows in spans(frame.n_rows, max(KEYED_CELLS // len(names), FEWEST_BLOCK_ROWS)):
            keys[rows] = row_keys(encoder.encode(frame, rows), start=keys[rows])
        return keys

    def without(self, rows: Ints) -> Chunk:
        if not len(rows):
            return self
        kept = np.delete(np.arange(self.frame.n_rows), rows)
        return Chunk(self.frame.take(kept), self.labels.take(kept), self.is_streamed)

    def _typed(self, schema: Schema) -> Frame:
        frame = schema.frame_of(self.frame.native) if self.is_streamed else self.frame
        schema.check_has_subject(frame)
        return frame.read_as(frame.types or schema.types)

    def summary(self, blueprint: Blueprint, spellings: Spellings | None, threads: int, expected: Expected) -> Summary:
        frame = self._typed(blueprint.schema)
        records = blueprint.records(frame, self.labels, expected.first_position, spellings)
        if self.is_streamed:
            check_unchanged(frame.n_rows == expected.n_rows)
            _check_certain(frame, blueprint.encoder.names)
            _check_design_rows(blueprint, records, expected)
        return Summary.of(blueprint, records, slice(0, records.size), threads)


def _check_certain(frame: Frame, names: list[Name]) -> None:
    if frame.uncertain(names):
        raise in_memory_only("uncertain cells")


def _check_design_rows(blueprint: Blueprint, records: Records, expected: Expected) -> None:
    """A design row that had moved would be ranked, and the guarantee lost."""
    if len(rows := expected.design_rows):
        assert records.labels is not None
        keys = row_keys(blueprint.encoder.encode(records.frame, rows), start=records.labels.take(rows).quantities())
        check_unchanged(np.array_equal(keys, expected.design_keys))


def _copied(columns: Sequence[Column]) -> Column:
    """One after another, in memory of their own."""
    columns = [column for column in columns if len(column)]
    numbers = [column for column in columns if isinstance(column, Numbers)]
    if len(numbers) == len(columns) and len({(type(column), column.values.dtype) for column in numbers}) == 1:
        return replace(numbers[0], values=np.concatenate([column.values for column in numbers]))
    if len(texts := [column for column in columns if isinstance(column, Texts)]) == len(columns) > 0:
        return Texts.joined(texts)
    return from_objects([cell for column in columns for cell in column.as_objects()])
