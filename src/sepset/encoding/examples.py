"""Encoded examples, certain and uncertain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sepset.encoding.options import Options
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import row_keys

LABEL = -1  # as a source


class Examples(NamedTuple):
    codes: Codes  # (sources, examples)
    carried: Floats  # (floats, examples): what the scorer worked out when the rows were read, if anything
    labels: Ints  # zeros for new rows
    positions: Ints  # among all the examples that the model was given, or in the batch of new rows

    @classmethod
    def of_codes(cls, codes: Codes) -> Examples:
        """New rows that carry nothing."""
        size = codes.shape[1]
        return cls(codes, np.empty((0, size)), np.zeros(size, np.int32), np.arange(size))

    @classmethod
    def none(cls, n_sources: int, n_carried: int) -> Examples:
        return cls.of_codes(np.empty((n_sources, 0), np.uint64))._replace(carried=np.empty((n_carried, 0)))

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.labels)

    def take(self, rows: Ints | Bools | slice) -> Examples:
        if isinstance(rows, slice):
            return Examples._make(np.ascontiguousarray(array[..., rows]) for array in self)
        if rows.dtype == bool and rows.all():
            return self
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Examples._make(array.take(rows, axis=-1) for array in self)

    def keys(self, start: Array | None = None) -> Codes:
        """Equal for examples that a model cannot tell apart, and that agree on `start`."""
        keys = row_keys(self.codes, start)
        return row_keys(self.carried.view(np.uint64), keys) if len(self.carried) else keys


class Sites(NamedTuple):
    """Uncertain cells and labels."""

    rows: Ints
    sources: Ints
    keys: Codes  # what their draws follow from
    options: Options
    values: Codes  # by entry of `options`: a code, or the number of a class

    @classmethod
    def joined(cls, parts: Sequence[Sites]) -> Sites:
        nothing = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.uint64), None, np.zeros(0, np.uint64))
        rows, sources, keys, values = (np.concatenate([nothing[i], *(part[i] for part in parts)]) for i in (0, 1, 2, 4))
        return cls(rows, sources, keys, Options.joined([part.options for part in parts]), values)


class UncertainExamples(NamedTuple):
    """Each example is one of its `versions`, whose `sites` are then drawn independently."""

    versions: Examples
    choices: Options  # by example, over the versions
    keys: Codes  # by example
    sites: Sites

    @classmethod
    def joined(cls, parts: Sequence[UncertainExamples]) -> UncertainExamples:
        starts = np.cumsum([0, *(part.versions.size for part in parts)])
        return cls(
            Examples.joined([part.versions for part in parts]),
            Options.joined([part.choices for part in parts]),
            np.concatenate([part.keys for part in parts]),
            Sites.joined(
                [part.sites._replace(rows=part.sites.rows + start) for part, start in zip(parts, starts, strict=False)]
            ),
        )

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def positions(self) -> Ints:
        return self.versions.positions[self.choices.starts[:-1]]

    @property
    def labels_only(self) -> bool:
        return self.versions.size == self.size and bool((self.sites.sources == LABEL).all())

    def open_cells(self) -> Bools:
        """(sources, examples): whether the cell has options, or differs between the example's versions."""
        codes, sites, owners = self.versions.codes, self.sites, self.choices.site_of_entry
        firsts, in_cell = self.choices.starts[:-1], sites.sources != LABEL
        is_open = codes != codes[:, firsts[owners]]
        is_open[sites.sources[in_cell], sites.rows[in_cell]] = True
        return np.logical_or.reduceat(is_open, firsts, axis=1)

    def take(self, examples: Ints) -> UncertainExamples:
        choices, versions = self.choices.take(examples)
        renumbered = np.full(self.versions.size, -1)
        renumbered[versions] = np.arange(len(versions))
        sites, kept = self.sites, np.flatnonzero(renumbered[self.sites.rows] >= 0)
        options, entries = sites.options.take(kept)
        sites = Sites(
            renumbered[sites.rows[kept]], sites.sources[kept], sites.keys[kept], options, sites.values[entries]
        )
        return UncertainExamples(self.versions.take(versions), choices, self.keys[examples], sites)

    def keyed_by_content(self, key: np.uint64) -> UncertainExamples:
        """For new rows, whose draws must not depend on their place in a batch."""
        sites, of_version = self.sites, self.choices.site_of_entry
        contents = self.versions.keys(self.choices.probabilities.view(np.uint64))
        entries = row_keys(np.array([sites.values, sites.options.probabilities.view(np.uint64)]))
        np.add.at(contents, sites.rows[sites.options.site_of_entry], entries)
        keys = np.full(self.size, key)
        np.add.at(keys, of_version, row_keys(contents[None]))
        # A site's key is its example's plus a constant for its column.
        site_keys = sites.keys + (keys - self.keys)[of_version[sites.rows]]
        return self._replace(keys=keys, sites=sites._replace(keys=site_keys))

    def drawn(self, draw: int) -> Examples:
        sites, versions = self.sites, self.versions
        completed = versions._replace(codes=versions.codes.copy(), labels=versions.labels.copy())
        _fill_sites(
            sites.rows,
            sites.sources,
            sites.values,
            sites.options.pick(sites.keys, draw),
            completed.codes,
            completed.labels,
        )
        return completed if versions.size == self.size else completed.take(self.choices.pick(self.keys, draw))


@kernel
def _fill_sites(rows: Ints, sources: Ints, values: Codes, entries: Ints, codes: Codes, labels: Ints) -> None:
    check_shapes(len(rows) == len(sources) == len(entries) and codes.shape[1] == len(labels))
    for site in range(len(rows)):
        check_shapes(rows[site] < len(labels) and sources[site] < len(codes) and entries[site] < len(values))
        if sources[site] == LABEL:
            labels[rows[site]] = values[entries[site]]
        else:
            codes[sources[site], rows[site]] = values[entries[site]]
