"""The latest rows of a stream, with their cells as they came, so that a model can be fitted on them afresh."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.encoding.columns import Column, Numbers, Objects, from_objects, object_array
from sepset.encoding.frames import Frame, Name
from sepset.encoding.schema import Schema
from sepset.errors import quoted
from sepset.runtime.arrays import Ints

MOST_PARTS = 256  # after the first two, before they are joined


class KeptRows(NamedTuple):
    """Some rows, in memory of their own."""

    columns: list[Column]  # each is `Numbers`, or `Objects` that are text, numbers or None
    labels: Ints  # numbered in the order in which the stream brought them

    @classmethod
    def of(cls, frame: Frame, names: list[Name], labels: Ints) -> KeptRows:
        columns = (frame.types[name].remove_time_zone(frame.raw(name), f"column {quoted(name)}") for name in names)
        return cls(list(map(_kept, columns)), labels)

    @classmethod
    def joined(cls, parts: Sequence[KeptRows]) -> KeptRows:
        columns = zip(*(part.columns for part in parts), strict=True)
        return cls(list(map(_joined, columns)), np.concatenate([part.labels for part in parts]))

    def frame(self, schema: Schema) -> Frame:
        columns = [from_objects(own.objects()) if isinstance(own, Objects) else own for own in self.columns]
        return Frame.of_columns(dict(zip(schema.columns, columns, strict=True))).read_as(schema.types)

    def take(self, rows: slice) -> KeptRows:
        return KeptRows([column.take(rows) for column in self.columns], self.labels[rows])


class Window(NamedTuple):
    """Adding a row copies none of the others."""

    parts: tuple[KeptRows, ...] = ()

    def including(self, part: KeptRows) -> Window:
        parts = (*self.parts, part)
        return Window(parts if len(parts) <= MOST_PARTS else (parts[0], KeptRows.joined(parts[1:])))

    def latest(self, most: int) -> KeptRows:
        whole = KeptRows.joined(self.parts)
        return whole if len(whole.labels) <= most else KeptRows.joined([whole.take(slice(-most, None))])


def _kept(column: Column) -> Column:
    if isinstance(column, Numbers):
        kind = column.values.dtype.kind
        return type(column)(column.values.astype(bool if kind == "b" else np.float64 if kind == "f" else np.int64))
    cells = column.plain_values()
    return Objects(object_array([cell if cell == cell else None for cell in cells]))


def _joined(columns: Sequence[Column]) -> Column:
    numbers = [column for column in columns if isinstance(column, Numbers)]
    if len(numbers) == len(columns) and len(set(map(type, numbers))) == 1:
        return type(numbers[0])(np.concatenate([column.values for column in numbers]))
    kept = (_kept(Objects(column.values)) if isinstance(column, Numbers) else column for column in columns)
    return Objects(object_array([cell for column in kept for cell in column.objects()]))
