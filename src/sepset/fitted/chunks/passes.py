"""The passes over the training rows: count the labels, take the design rows, compare rows, and summarise.

Counts add, and design and ranked rows follow from positions, so the result does not depend on the chunking.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import repeat
from typing import Any

import numpy as np

from sepset.encoding.column_types import ColumnType
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Classes, Labels, label_array
from sepset.encoding.schema import Schema
from sepset.encoding.spellings import Spellings
from sepset.errors import InputError
from sepset.fitted.blueprint import Blueprint
from sepset.fitted.chunks.chunk import Census, Chunk, DesignRows, Expected, check_unchanged, in_memory_only
from sepset.fitted.summary import Summary
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.progress import tracked

Pair = tuple[Any, Any]  # X and y
Arguments = tuple[Any, ...]


class Chunks:
    """`pairs` gives the same rows in the same order every time. A caller that has the `censuses` saves a pass."""

    def __init__(
        self, names: list[Name], label: Hashable, pairs: Callable[[], Iterable[Pair]], censuses: Sequence[Census] = ()
    ) -> None:
        self.names, self.label, self.pairs, self._censuses = names, label, pairs, censuses
        self.types: Mapping[Name, ColumnType] | None = None  # where the source has already decided them

    def each(self, work: Callable[..., Any], shared: Arguments, own: Iterable[Arguments], stage: str) -> Iterator[Any]:
        """`work(chunk, *shared, *own[i])` for each chunk."""
        pairs = tracked(self.pairs(), stage, len(self._censuses))
        return (work(Chunk.streamed(*pair), *shared, *extra) for pair, extra in zip(pairs, own, strict=False))

    def summed(self, work: Callable[..., Summary], shared: Arguments, own: Iterable[Arguments], stage: str) -> Summary:
        return reduce(merge_into, self.each(work, shared, own, stage))

    def check_supports(self, schema: Schema, has_hard_model: bool) -> None:
        if has_hard_model or schema.alternatives is not None:
            raise in_memory_only("another hard model" if has_hard_model else "`alternatives`")

    def census(self, schema: Schema) -> Census:
        self._censuses = self._censuses or list(self.each(Chunk.census, (schema,), repeat(()), "Reading labels"))
        if self._censuses and self._censuses[0].records is not None:
            return self._censuses[0]
        if not self._starts[-1]:
            raise InputError("There are no rows to learn from.")
        values = [label for census in self._censuses for label in census.labels.values.tolist()]
        labels = replace(Labels.read(label_array(values), len(values)), name=self.label)
        return Census(int(self._starts[-1]), labels)

    def design_rows(self, positions: Ints, schema: Schema, classes: Classes, seed: int) -> DesignRows:
        parts = self.each(
            Chunk.design_rows, (schema, classes, seed), zip(self._within(positions)), "Taking design rows"
        )
        return DesignRows.joined(list(parts))

    def row_keys(self, names: list[Name], schema: Schema, classes: Classes | None = None) -> Codes:
        self.census(schema)
        parts = list(self.each(Chunk.row_keys, (names, schema, classes), repeat(()), "Comparing rows"))
        check_unchanged(list(map(len, parts)) == np.diff(self._starts).tolist())
        return np.concatenate(parts)

    def without(self, positions: Ints) -> Chunks:
        """The other rows, as if those at the rising `positions` had never been there."""
        if not len(positions):
            return self
        dropped = self._within(positions)
        pairs = zip(self._censuses, dropped, strict=True)
        return _Thinned(self, dropped, [census._replace(n_rows=census.n_rows - len(own)) for census, own in pairs])

    def summary(
        self,
        blueprint: Blueprint,
        threads: int,
        n_before: int = 0,
        design: DesignRows | None = None,
        spellings: Spellings | None = None,
    ) -> Summary:
        """Of rows that follow `n_before` others. `design` is the design rows, if they were taken from these."""
        census, starts = self.census(blueprint.schema), self._starts
        positions, keys = np.zeros(0, np.int64), np.zeros(0, np.uint64)
        if design is not None and census.records is None:  # streamed rows might have moved since
            positions, keys = blueprint.design_examples, design.keys(blueprint)
        expected = map(
            Expected,
            (starts[:-1] + n_before).tolist(),
            np.diff(starts).tolist(),
            self._within(positions),
            np.split(keys, positions.searchsorted(starts[1:-1])),
            strict=True,
        )
        summary = self.summed(Chunk.summary, (blueprint, spellings, threads), zip(expected), "Counting chunks")
        check_unchanged(summary.n_rows == census.n_examples)
        return replace(summary, blueprint=blueprint)  # and not a worker's copy

    @property
    def _starts(self) -> Ints:
        return np.cumsum([0, *(census.n_rows for census in self._censuses)])

    def _within(self, positions: Ints) -> list[Ints]:
        """By chunk, those of the rising `positions` that fall in it, counted from its first row."""
        starts = self._starts
        parts = np.split(positions, positions.searchsorted(starts[1:-1]))
        return [part - start for part, start in zip(parts, starts, strict=False)]


class _Thinned(Chunks):
    """Each chunk drops its rows wherever the work on it runs."""

    def __init__(self, whole: Chunks, dropped: list[Ints], censuses: Sequence[Census]) -> None:
        super().__init__(whole.names, whole.label, whole.pairs, censuses)
        self._whole, self._dropped, self.types = whole, dropped, whole.types

    def each(self, work: Callable[..., Any], shared: Arguments, own: Iterable[Arguments], stage: str) -> Iterator[Any]:
        return self._whole.each(_on_the_rest, (work, shared), zip(self._dropped, own, strict=False), stage)

    def summed(self, work: Callable[..., Summary], shared: Arguments, own: Iterable[Arguments], stage: str) -> Summary:
        return self._whole.summed(_on_the_rest, (work, shared), zip(self._dropped, own, strict=False), stage)


def _on_the_rest(chunk: Chunk, work: Callable[..., Any], shared: Arguments, dropped: Ints, own: Arguments) -> Any:
    return work(chunk.without(dropped), *shared, *own)


class WholeTable(Chunks):
    """A table in memory: one chunk, whose columns are read once for all the passes."""

    def __init__(self, frame: Frame, labels: Labels) -> None:
        super().__init__(frame.names, labels.name, list)
        self.frame, self.labels, self._chunk = frame, labels, Chunk(frame, labels, is_streamed=False)
        self.types = frame.types or None

    def each(self, work: Callable[..., Any], shared: Arguments, own: Iterable[Arguments], stage: str) -> Iterator[Any]:
        yield work(self._chunk, *shared, *next(iter(own)))

    def without(self, positions: Ints) -> WholeTable:
        rest = self._chunk.without(positions)
        return self if rest is self._chunk else WholeTable(rest.frame, rest.labels)

    def check_supports(self, schema: Schema, has_hard_model: bool) -> None:
        pass

    def summary(
        self,
        blueprint: Blueprint,
        threads: int,
        n_before: int = 0,
        design: DesignRows | None = None,
        spellings: Spellings | None = None,
    ) -> Summary:
        """Rows in memory cannot change between the passes, so a single one is spared the checks for that."""
        nowhere = np.zeros(0, np.int64)
        expected = Expected(n_before, self.frame.n_rows, nowhere, nowhere.view(np.uint64))
        return self._chunk.summary(blueprint, spellings, threads, expected)


def merge_into(total: Summary, part: Summary) -> Summary:
    total.merge(part)
    return total
