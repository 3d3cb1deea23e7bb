"""The frozen map from a frame's rows to codes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.encoding import new_values
from sepset.encoding.bins import UNLIMITED, assign_bins, padded
from sepset.encoding.columns import Column, Numbers, Rows, from_numpy
from sepset.encoding.derived.derivation import Derivation
from sepset.encoding.derived.words import Words
from sepset.encoding.frames import Frame, Name
from sepset.encoding.values import MISSING
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.hashing import distinct
from sepset.runtime.threads import in_threads

BUCKETS = 2**18


class Source(NamedTuple):
    """One column of the codes: a frame's column as categories, or it or a part derived from it binned at `edges`."""

    name: Name
    edges: Floats | None = None
    is_hashed: bool = False  # into BUCKETS categories, so that its table cannot grow with the rows
    usual_range: Floats | None = None  # of a binned column: a number outside it is marked in its code
    derivation: Derivation | None = None
    part: int = 0  # of the derivation


@dataclass(frozen=True)
class Encoder:
    sources: Sequence[Source]

    @classmethod
    def plain(cls, names: Sequence[Name]) -> Encoder:
        """Every column as categories."""
        return cls(list(map(Source, names)))

    def with_categories(self, name: Name) -> tuple[Encoder, int]:
        """One that also reads a column's exact values, and the source that does."""
        for source in self.categorical.tolist():
            if self.sources[source] == Source(name):
                return self, source
        return Encoder([*self.sources, Source(name)]), len(self.sources)

    @cached_property
    def names(self) -> list[Name]:
        return [source.name for source in self.sources]

    @cached_property
    def source_of(self) -> dict[Name, int]:
        """Each column's first source. Others may hold its exact values, or parts that are derived from it."""
        return {name: source for source, name in reversed(list(enumerate(self.names)))}

    @cached_property
    def categorical(self) -> Ints:
        return np.flatnonzero([source.edges is None for source in self.sources])

    @cached_property
    def binned(self) -> Ints:
        return np.flatnonzero([source.edges is not None for source in self.sources])

    @cached_property
    def _hashed(self) -> list[int]:
        return [number for number, source in enumerate(self.sources) if source.is_hashed]

    @cached_property
    def derived(self) -> dict[tuple[Name, Derivation], list[int]]:
        """The sources that each derivation of a column fills."""
        sources = dict[tuple[Name, Derivation], list[int]]()
        for number, source in enumerate(self.sources):
            if source.derivation is not None:
                sources.setdefault((source.name, source.derivation), []).append(number)
        return sources

    @cached_property
    def texts(self) -> dict[Name, tuple[Words, list[int]]]:
        """The columns whose words are read, each with what reads them and the sources that it fills."""
        return {name: (own, sources) for (name, own), sources in self.derived.items() if isinstance(own, Words)}

    @cached_property
    def of_words(self) -> Bools:
        """By source: whether it is a score of a text's words."""
        return np.array([isinstance(source.derivation, Words) for source in self.sources], np.bool_)

    @cached_property
    def _underived(self) -> Ints:
        """Places among the `binned` sources."""
        return np.flatnonzero([self.sources[source].derivation is None for source in self.binned])

    @cached_property
    def _limits(self) -> tuple[Floats, Floats]:
        """The `binned` sources' edges, and their usual ranges."""
        edges = padded([source.edges for source in self.sources if source.edges is not None])
        given = (source.usual_range for source in self.sources if source.edges is not None)
        ranges = np.array([(-UNLIMITED, UNLIMITED) if own is None else own for own in given]).reshape(-1, 2)
        return edges, np.where(np.abs(ranges) == UNLIMITED, np.copysign(np.inf, ranges), ranges)

    def marks(self, names: Collection[Name]) -> Bools:
        """By source: whether it reads one of these columns."""
        return np.array([name in names for name in self.names], np.bool_)

    def prepare(self, frame: Frame, threads: int) -> None:
        """Read the frame's columns once, before threads ask for their rows."""
        if frame.numbers is None:
            list(in_threads(frame.column, self.names, threads))

    def encode(self, frame: Frame, rows: Rows, quantities: Floats | None = None) -> Codes:
        """The codes of some rows, as (sources, rows). A caller may have their `quantities` already."""
        codes = np.empty((len(self.sources), _count(frame, rows)), np.uint64)
        if frame.numbers is None:
            for source in self.categorical:
                codes[source] = frame.column(self.names[source]).take(rows).codes()
        elif len(self.categorical):
            block = self._numbers(frame, rows, self.categorical)
            codes[self.categorical] = from_numpy(block.ravel()).codes().reshape(block.shape)
        if len(self.binned):
            bins = np.empty((len(self.binned), codes.shape[1]), np.uint64)
            assign_bins(self.quantities(frame, rows) if quantities is None else quantities, *self._limits, bins)
            codes[self.binned] = bins
        for source in self._hashed:
            codes[source] = np.where(codes[source] == MISSING, MISSING, codes[source] % BUCKETS + 1)
        return codes

    def quantities(self, frame: Frame, rows: Rows) -> Floats:
        """What the `binned` sources bin, as (binned, rows)."""
        quantities = np.empty((len(self.binned), _count(frame, rows)))
        if frame.numbers is None:
            for slot in self._underived.tolist():
                name = self.names[self.binned[slot]]
                column = frame.column(name).take(rows)
                quantities[slot] = column.quantities()
                if not isinstance(column, Numbers):
                    _note_words(name, column.take(np.flatnonzero(np.isnan(quantities[slot]))))
        elif len(self._underived):
            block = self._numbers(frame, rows, self.binned[self._underived])
            quantities[self._underived] = from_numpy(block.ravel()).quantities().reshape(block.shape)
        for (name, derivation), sources in self.derived.items():
            parts = derivation.parts(frame.column(name).take(rows))
            quantities[self.binned.searchsorted(sources)] = parts[[self.sources[source].part for source in sources]]
        return quantities

    def encode_column(self, source: int, column: Column) -> Codes:
        return Encoder([self.sources[source]]).encode(Frame.of_columns({self.names[source]: column}), slice(None))[0]

    def cells_at(self, frame: Frame, rows: Rows, source: int, chosen: Ints) -> Column:
        """The cells of a source in the `chosen` ones of `rows`."""
        return frame.column(self.names[source]).take(rows).take(chosen)

    def _numbers(self, frame: Frame, rows: Rows, sources: Ints) -> Array:
        """(sources, rows), of a frame that is one array."""
        assert frame.numbers is not None
        return frame.numbers[rows].T[[frame.positions[self.names[source]] for source in sources.tolist()]]


def _count(frame: Frame, rows: Rows) -> int:
    return len(range(frame.n_rows)[rows]) if isinstance(rows, slice) else len(rows)


def _note_words(name: Name, unread: Column) -> None:
    codes = unread.codes()
    first, same = distinct(codes)
    shown = np.flatnonzero(codes[first] != MISSING)[: new_values.MOST_KEPT]
    words = zip(unread.take(first[shown]).objects(), np.bincount(same)[shown].tolist(), strict=True)
    new_values.note_values(new_values.NOT_NUMBERS, name, words)
