"""The values and gaps that each column has had: for telling what is new, and for completing gaps."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from sepset.encoding.bins import BEYOND
from sepset.encoding.columns import Column
from sepset.encoding.encoder import Encoder
from sepset.encoding.values import MISSING, Plain
from sepset.runtime.arrays import Bools, Codes, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import GOLDEN, KeyIndex

MOST_VALUES = 4096  # kept per column
RARE_GAPS = 0.1  # a column with a smaller share of gaps gives them no precedent

#: Gives the cells in some rows of a source.
CellsAt = Callable[[int, Ints], Column]


@dataclass
class Vocabulary:
    #: By categorical source and code, with one more than MOST_VALUES if there are more. A redacted value is None.
    values: dict[int, dict[int, Plain | None]]
    n_gaps: Ints  # by source
    n_beyond: Ints  # by source: the numbers outside its usual range
    _noted: KeyIndex = field(default_factory=KeyIndex, repr=False)

    @classmethod
    def empty(cls, encoder: Encoder) -> Vocabulary:
        return cls(
            {source: {} for source in encoder.categorical.tolist()}, *np.zeros((2, len(encoder.sources)), np.int64)
        )

    def copy(self) -> Vocabulary:
        """To be merged into. It shares each source's values until then."""
        return Vocabulary(self.values.copy(), self.n_gaps.copy(), self.n_beyond.copy())

    @property
    def has_gaps(self) -> Bools:
        return self.n_gaps > 0

    def is_complete(self, source: int) -> bool:
        return len(self.values[source]) <= MOST_VALUES

    def count_gaps_and_beyond(self, codes: Codes) -> Ints:
        """Among some rows, as (2, sources)."""
        counts = np.empty((2, len(codes)), np.int64)
        _count_gaps_and_large(np.ascontiguousarray(codes), counts)
        counts[1, list(self.values)] = 0  # a category's code is a hash
        return counts

    def note(self, codes: Codes, cells_at: CellsAt, settled: Collection[int] = ()) -> None:
        """The `settled` sources have only values that are in the vocabulary which this one will be merged into."""
        n_gaps, n_beyond = self.count_gaps_and_beyond(codes)
        self.n_gaps += n_gaps
        self.n_beyond += n_beyond
        sources = np.array([own for own in self.values if own not in settled and self.is_complete(own)], np.intp)
        if not len(sources):
            return
        before, keys = self._noted.size, codes[sources]
        keys += GOLDEN * sources.astype(np.uint64)[:, None]
        numbers = self._noted.add(keys.ravel()).reshape(keys.shape)
        for slot in np.flatnonzero(numbers.max(axis=1, initial=-1) >= before).tolist():
            source = int(sources[slot])
            # Numbers are given in order of appearance, so a new value is one that raises the highest so far.
            highest = np.maximum.accumulate(np.maximum(numbers[slot], before - 1))
            rows = np.flatnonzero(np.diff(highest, prepend=before - 1))[: MOST_VALUES + 2]
            self.add(source, codes[source, rows], cells_at(source, rows).plain_values())

    def add(self, source: int, codes: Codes, values: Sequence[Plain | None]) -> None:
        self.n_gaps[source] = max(self.n_gaps[source], MISSING in codes)  # it may be one option of an uncertain cell
        known = self.values.get(source, {})
        for code, value in zip(codes.tolist(), values, strict=True):
            if code != MISSING and len(known) <= MOST_VALUES:
                known.setdefault(code, value)

    def redact(self, is_redacted: Bools) -> None:
        """Keep only the hashes of the values of the marked sources, which suffice to recognize a known value."""
        for source in self.values.keys() & np.flatnonzero(is_redacted).tolist():
            self.values[source] = dict.fromkeys(self.values[source])

    def merge(self, other: Vocabulary) -> None:
        self.n_gaps += other.n_gaps
        self.n_beyond += other.n_beyond
        for source, values in other.values.items():
            if self.is_complete(source) and not values.keys() <= self.values[source].keys():
                self.values[source] = self.values[source].copy()
                self.add(source, np.fromiter(values, np.uint64, len(values)), list(values.values()))


@kernel
def _count_gaps_and_large(codes: Codes, counts: Ints) -> None:
    check_shapes(counts.shape == (2, len(codes)))
    for source in range(len(codes)):
        own, n_gaps, n_large = codes[source], 0, 0
        for row in range(len(own)):
            n_gaps += own[row] == MISSING
            n_large += own[row] >= np.uint64(BEYOND)
        counts[0, source], counts[1, source] = n_gaps, n_large
