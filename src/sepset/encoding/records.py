"""What the caller recorded: rows, perhaps their labels, and whatever in them is uncertain."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from sepset.encoding.alternatives import Alternatives
from sepset.encoding.columns import Column, Rows
from sepset.encoding.encoder import Encoder
from sepset.encoding.examples import LABEL, Examples, Sites, UncertainExamples
from sepset.encoding.frames import Frame, Name
from sepset.encoding.options import Options
from sepset.encoding.spellings import Spellings, Strangers
from sepset.encoding.uncertain import Uncertain
from sepset.encoding.vocabulary import Vocabulary
from sepset.runtime.arrays import Codes, Floats, Ints
from sepset.runtime.hashing import Stream, distinct, row_keys

DESIGN_DRAW = -1  # design rows are completed once


class Encoded(NamedTuple):
    examples: Examples  # with their first options
    uncertain: UncertainExamples | None  # again those of them that have more
    strangers: Strangers
    frame_of: Callable[[Ints], Frame]  # some of the examples, as the caller gave them

    @property
    def uncertain_rows(self) -> Ints:
        """Their places among the `examples`."""
        positions = self.examples.positions
        return positions.searchsorted(positions[:0] if self.uncertain is None else self.uncertain.positions)


@dataclass(frozen=True)
class Records:
    frame: Frame
    columns: list[Name]  # of the model
    labels: Column | None = None  # numbers of classes
    alternatives: Alternatives | None = None
    first_position: int = 0  # of the first example, among all that the model is given
    seed: int = 0
    carried: Floats | None = None  # (floats, rows), from the scorer
    spellings: Spellings | None = None  # those that the model has met

    @property
    def size(self) -> int:
        """In examples."""
        return self.frame.n_rows if self.alternatives is None else len(self.alternatives.options.starts) - 1

    @property
    def has_uncertain_cells(self) -> bool:
        return bool(
            self.frame.uncertain(self.columns) or (self.alternatives and len(self.alternatives.rows) > self.size)
        )

    @property
    def is_uncertain(self) -> bool:
        return isinstance(self.labels, Uncertain) or self.has_uncertain_cells

    def rows_of(self, examples: Ints) -> Ints:
        return (
            examples
            if self.alternatives is None
            else np.flatnonzero(np.isin(self.alternatives.example_of_row, examples))
        )

    def first_rows(self, examples: Ints) -> Ints:
        versions = self.alternatives
        return examples if versions is None else versions.rows[versions.options.starts[examples]]

    def completed(self, examples: Ints) -> tuple[Frame, Ints]:
        """Some examples as they were given, and their labels, with everything uncertain drawn once."""
        assert self.labels is not None
        keys, rows = self._keys(examples + self.first_position), examples
        if self.alternatives is not None:
            options, entries = self.alternatives.options.take(examples)
            rows = self.alternatives.rows[entries[options.pick(keys, DESIGN_DRAW)]]

        def complete(column: Column, number: int) -> Column:
            column = column.take(rows)
            return column.drawn(keys + _salt(number), DESIGN_DRAW) if isinstance(column, Uncertain) else column

        columns = {name: complete(self.frame.raw(name), number) for number, name in enumerate(self.columns)}
        return self.frame.gather(columns, rows), complete(self.labels, LABEL).quantities().astype(np.int32)

    def encode(self, encoder: Encoder, span: slice, vocabulary: Vocabulary | None = None) -> Encoded:
        """The examples in `span`. Their values are noted in the `vocabulary`."""
        positions, rows = np.arange(span.start, span.stop) + self.first_position, span
        choices = None
        if self.alternatives is not None:
            choices, entries = self.alternatives.options.take(span)
            positions, rows = positions[choices.site_of_entry], self.alternatives.rows[entries]  # type: ignore[assignment]
        labels = np.zeros(len(positions)) if self.labels is None else self.labels.take(rows).quantities()
        carried = np.empty((0, len(positions))) if self.carried is None else np.ascontiguousarray(self.carried[:, rows])
        versions = Examples(encoder.encode(self.frame, rows), carried, labels.astype(np.int32), positions)
        cells_at = partial(encoder.cells_at, self.frame, rows)
        strangers = {} if self.spellings is None else self.spellings.mend(versions.codes, cells_at)
        if vocabulary is not None:
            settled = () if self.spellings is None else self.spellings.sources - strangers.keys()
            vocabulary.note(versions.codes, cells_at, settled)
        sites = self._sites(encoder, rows, positions, vocabulary)

        def frame_of(examples: Ints) -> Frame:
            return self.frame.take(self.first_rows(examples + span.start))

        if choices is None and not sites:
            return Encoded(versions, None, strangers, frame_of)
        choices = choices or Options.single(versions.size)
        firsts = versions.take(choices.starts[:-1])
        everything = UncertainExamples(versions, choices, self._keys(firsts.positions), Sites.joined(sites))
        doubtful = choices.sizes > 1
        doubtful[choices.site_of_entry[everything.sites.rows]] = True
        strangers = {source: np.unique(choices.site_of_entry[rows]) for source, rows in strangers.items()}
        return Encoded(
            firsts, everything.take(np.flatnonzero(doubtful)) if doubtful.any() else None, strangers, frame_of
        )

    def _sites(self, encoder: Encoder, rows: Rows, positions: Ints, vocabulary: Vocabulary | None) -> list[Sites]:
        uncertain = self.frame.uncertain(encoder.names)
        found = [
            (source, uncertain[name], self.columns.index(name))
            for source, name in enumerate(encoder.names)
            if name in uncertain
        ]
        if isinstance(self.labels, Uncertain):
            found.append((LABEL, self.labels, LABEL))
        sites = []
        for source, column, number in found:
            column = column.take(rows)
            where = np.flatnonzero(column.options.sizes > 1)
            column = column.take(where)
            values = (
                column.values.quantities().astype(np.uint64)
                if source == LABEL
                else encoder.encode_column(source, column.values)
            )
            if self.spellings is not None and source != LABEL:
                self.spellings.mend_source(source, values, column.values)
            if vocabulary is not None and source != LABEL:
                first = distinct(values)[0]
                vocabulary.add(source, values[first], column.values.take(first).plain_values())
            keys = self._keys(positions[where]) + _salt(number)
            sites.append(Sites(where, np.full(len(where), source), keys, column.options, values))
        return sites

    def _keys(self, positions: Ints) -> Codes:
        return row_keys(
            positions.astype(np.uint64)[None], start=np.full(len(positions), Stream.TRAINING_DRAWS.key(self.seed))
        )


def _salt(column: int) -> Codes:
    return row_keys(np.array([[column]]).view(np.uint64))
