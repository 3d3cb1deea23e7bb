"""A column's cells in the layouts that frames keep them in, behind one interface."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sepset.encoding.values import (
    MISSING,
    Plain,
    are_tidy,
    code_floats,
    code_integers,
    code_texts,
    outline_texts,
    plain,
    quantity,
    seconds,
    widened,
)
from sepset.runtime.arrays import Array, Codes, Floats, Ints
from sepset.runtime.compiled import read_only
from sepset.runtime.threads import spans

Rows = slice | Ints
GATHERED = 2**12  # texts at a time, since each of their bytes needs an index


class Column(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Rows) -> Column: ...

    @abstractmethod
    def codes(self) -> Codes:
        """The cells as categories."""

    @abstractmethod
    def objects(self) -> list[Any]:
        """The cells as Python objects."""

    def plain_values(self) -> list[Plain]:
        return list(map(plain, self.objects()))

    def outlines(self) -> Codes:
        """Equal for words that differ only in case or spaces, and MISSING where that is not known."""
        return np.full(len(self), MISSING)

    def as_objects(self) -> list[Any]:
        """As `objects`, but with times as times rather than as seconds."""
        return self.objects()

    def quantities(self) -> Floats:
        """The cells as numbers, with NaN for gaps and for text that is no number."""
        return _indexed(self.objects()).quantities()


@dataclass(frozen=True)
class Numbers(Column):
    values: Array  # NumPy integers, booleans or 64-bit floats

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Column:
        return type(self)(self.values[rows])

    def codes(self) -> Codes:
        out = np.empty(len(self), np.uint64)
        if self.values.dtype.kind == "f":
            code_floats(read_only(self.values, np.float64), out)
        else:
            code_integers(read_only(self.values, np.int64), out)
        return out

    def objects(self) -> list[Any]:
        return self.values.tolist()

    def quantities(self) -> Floats:
        return self.values.astype(np.float64, copy=False)


class Instants(Numbers):
    """Seconds since 1970."""

    def as_objects(self) -> list[Any]:
        return list(np.datetime64(0, "us") + _microseconds(self.values))


@dataclass(frozen=True)
class ZonedInstants(Instants):
    """Epoch seconds of a column that has a time zone."""

    time_zone: dt.tzinfo

    def take(self, rows: Rows) -> Column:
        return ZonedInstants(self.values[rows], self.time_zone)

    def as_objects(self) -> list[Any]:
        times = (np.datetime64(0, "us") + _microseconds(self.values)).tolist()
        return [time and time.replace(tzinfo=dt.UTC).astimezone(self.time_zone) for time in times]


class Durations(Numbers):
    """Seconds."""

    def as_objects(self) -> list[Any]:
        return list(_microseconds(self.values))


def _microseconds(times: Floats) -> Array:
    return np.round(times * 1e6).astype("timedelta64[us]")


@dataclass(frozen=True)
class Texts(Column):
    """UTF-8 in one buffer, as Arrow keeps it. A negative end marks a gap."""

    data: Array
    starts: Ints
    ends: Ints
    origin: Any = None  # the same cells as polars or Arrow had them, which a parser takes without a copy

    @classmethod
    def of(cls, texts: Sequence[str]) -> Texts:
        """Raises TypeError unless all are `str`."""
        data = np.frombuffer("\0".join(texts).encode(errors="surrogatepass") + b"\0", np.uint8)
        ends = np.flatnonzero(data == 0)
        if len(ends) != len(texts):  # some hold the separator themselves
            ends = np.cumsum([len(text.encode(errors="surrogatepass")) + 1 for text in texts], dtype=np.int64) - 1
        return cls(data, np.concatenate([[0], ends + 1])[:-1], ends)

    @classmethod
    def joined(cls, parts: Sequence[Texts]) -> Texts:
        """One after another, in a buffer that holds nothing else."""
        data = []
        sizes = [np.maximum(part.ends - part.starts, 0) for part in parts]
        for part, own in zip(parts, sizes, strict=True):
            for rows in spans(len(own), GATHERED):
                before = own[rows].cumsum() - own[rows]
                data.append(part.data[np.repeat(part.starts[rows] - before, own[rows]) + np.arange(own[rows].sum())])
        bounds = np.concatenate([[0], *sizes]).cumsum()
        is_gap = np.concatenate([part.ends < 0 for part in parts])
        return cls(np.concatenate([np.zeros(0, np.uint8), *data]), bounds[:-1], np.where(is_gap, -1, bounds[1:]))

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: Rows) -> Column:
        if isinstance(rows, slice) and rows == slice(0, len(self)):
            return self
        return Texts(self.data, self.starts[rows], self.ends[rows])

    def codes(self) -> Codes:
        out = np.empty(len(self), np.uint64)
        code_texts(*self._for_kernels, out)
        return out

    def outlines(self) -> Codes:
        out = np.empty(len(self), np.uint64)
        outline_texts(*self._for_kernels, out)
        return out

    def is_tidy(self) -> bool:
        """Whether it is sure that no cell is blank or "?", has spaces around it, or has accents as separate marks."""
        return are_tidy(*self._for_kernels)

    @cached_property
    def _for_kernels(self) -> tuple[Array, Ints, Ints]:
        return read_only(self.data, np.uint8), read_only(self.starts, np.int64), read_only(self.ends, np.int64)

    def objects(self) -> list[Any]:
        data, bounds = self.data.data, zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [None if end < 0 else str(data[start:end], "utf-8", "surrogatepass") for start, end in bounds]


@dataclass(frozen=True)
class Objects(Column):
    """Python objects of any mix of types, converted one by one."""

    values: Array

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Rows) -> Column:
        return Objects(self.values[rows])

    def codes(self) -> Codes:
        values, out = self.plain_values(), np.empty(len(self), np.uint64)
        for kind in set(map(type, values)):
            where = [i for i, value in enumerate(values) if type(value) is kind]
            alike: list[Any] = [values[i] for i in where]
            out[where] = (Texts.of(alike) if issubclass(kind, str) else Numbers(np.array(alike))).codes()
        return out

    def objects(self) -> list[Any]:
        return self.values.tolist()

    def quantities(self) -> Floats:
        return np.array([quantity(value) for value in self.plain_values()], np.float64)


@dataclass(frozen=True)
class Indexed(Column):
    """A categorical column: positions in a list of values."""

    values: Column
    positions: Ints

    @classmethod
    def joined(cls, parts: Sequence[Indexed]) -> Indexed:
        values, positions = list[Any](), []
        for part in parts:
            positions.append(len(values) + part.positions.astype(np.int64) % len(part.values))
            values += part.values.objects()
        return cls(Objects(object_array(values)), np.concatenate(positions))

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: Rows) -> Column:
        positions = self.positions[rows]
        return self.values.take(positions) if len(positions) < len(self.values) else Indexed(self.values, positions)

    def codes(self) -> Codes:
        return self.values.codes()[self.positions]

    def outlines(self) -> Codes:
        return self.values.outlines()[self.positions]

    def objects(self) -> list[Any]:
        return object_array(self.values.objects())[self.positions].tolist()

    def quantities(self) -> Floats:
        return self.values.quantities()[self.positions]


@dataclass(frozen=True)
class Parsed(Column):
    """Quantities read from text, among which some cells stay words."""

    numbers: Floats
    words: Column
    word_of: Ints  # by cell: its place in `words`, or -1

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> Column:
        return Parsed(self.numbers[rows], self.words, self.word_of[rows])

    def codes(self) -> Codes:
        codes, rows = Numbers(self.numbers).codes(), np.flatnonzero(self.word_of >= 0)
        codes[rows] = self.words.take(self.word_of[rows]).codes()
        return codes

    def objects(self) -> list[Any]:
        cells, rows = self.numbers.astype(object), np.flatnonzero(self.word_of >= 0)
        cells[rows] = object_array(self.words.take(self.word_of[rows]).objects())
        return cells.tolist()

    def quantities(self) -> Floats:
        return self.numbers


def from_numpy(values: Array) -> Column:
    if values.dtype.kind in "mM":
        return (Instants if values.dtype.kind == "M" else Durations)(seconds(values))
    if values.dtype.kind == "f" and values.itemsize < 8:
        return Numbers(widened(values))
    if values.dtype.kind in "fib" or (values.dtype.kind == "u" and values.max(initial=0) <= np.iinfo(np.int64).max):
        return Numbers(values)
    return from_objects(values.tolist())


def from_objects(cells: list[Any]) -> Column:
    """Cells that cannot be hashed, such as lists, are left as `Objects` for the caller to judge."""
    with suppress(TypeError):
        return Texts.of(cells)
    if set(map(type, cells)) == {float}:
        return Numbers(np.array(cells))
    with suppress(TypeError):
        indexed = _indexed(cells)
        # Aware datetimes are equal at the same instant, whatever their offsets, so they must not be deduplicated.
        if not any(isinstance(cell, dt.datetime) and cell.tzinfo for cell in indexed.values.objects()):
            return indexed
    return Objects(object_array(cells))


def object_array(items: Sequence[Any]) -> Array:
    """One-dimensional, even when the items are sequences."""
    return np.fromiter(items, object, len(items))


def _indexed(cells: list[Any]) -> Indexed:
    numbers = {value: number for number, value in enumerate(dict.fromkeys(cells))}
    positions = np.fromiter(map(numbers.__getitem__, cells), np.int32, len(cells))
    return Indexed(Objects(object_array(list(numbers))), positions)
