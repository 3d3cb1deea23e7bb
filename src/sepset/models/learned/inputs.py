"""From codes to what the terms read: a level for each column, and the inputs that the levels set."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from sepset.encoding.bins import MAX_LEVELS
from sepset.models.learned.affine import LANES, whole
from sepset.models.learned.design import Design
from sepset.models.learned.term import Block
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel, uint32
from sepset.runtime.forms import FLAG, ArrayOf, Fields, ListOf, Maybe, Scalar, Sizes, Storable, require
from sepset.runtime.hashing import GOLDEN, KeyIndex, Slots, slot_of

MOST_INDICATORS = 320
HEAVY_TAILS = 6.0  # the kurtosis past which a quantity is replaced by its normal score
FURTHEST = 4.0  # standard deviations
QUANTITY = -1  # as the level that an input indicates


class InputColumn(NamedTuple):
    """A column's level is its bin, or the number from 1 of one of the `categories`, or 0 for any other category."""

    source: int
    categories: Codes  # the frequent ones, each of which gets an indicator
    bin_values: Array | None  # for a quantity: the input that each bin gives
    marks_gaps: bool  # whether a quantity's gaps get an indicator

    @property
    def indicated(self) -> list[int]:
        """The levels that have an indicator."""
        return list(range(1, len(self.categories) + 1)) if self.bin_values is None else [0] * self.marks_gaps


class Inputs(Storable):
    form = Fields(
        columns=ListOf(
            Fields(
                source=Scalar(int, within=(0, "sources")),
                categories=ArrayOf("u8", "categories"),
                bin_values=Maybe(ArrayOf("f4", MAX_LEVELS)),
                marks_gaps=FLAG,
            ),
            "columns",
        )
    )

    def __init__(self, columns: list[InputColumn]) -> None:
        self.columns = columns
        self.sources = np.array([column.source for column in columns], np.int64)
        self._is_binned = np.array([column.bin_values is not None for column in columns], np.bool_)
        #: By column: whether it is a quantity that had no gap in the design rows.
        self.gapless = self._is_binned & ~np.array([column.marks_gaps for column in columns], np.bool_)
        # All columns' categories share one index, each column's being moved by an amount of its own.
        keys = [column.categories + GOLDEN * np.array([i], np.uint64) for i, column in enumerate(columns)]
        self._index = KeyIndex(np.concatenate([np.zeros(0, np.uint64), *keys]))
        levels = [level for column in columns for level in range(1, len(column.categories) + 1)]
        self._key_levels = np.array([*levels, 0], np.uint8)  # a key that is not found has the number -1

        self._slots = np.zeros((len(columns), MAX_LEVELS), np.int32)  # the one input that a level sets
        self._values = np.zeros((len(columns), MAX_LEVELS), np.float32)  # what it sets it to
        inputs: list[tuple[int, int]] = []
        for i, column in enumerate(columns):
            if column.bin_values is not None:
                self._slots[i], self._values[i] = len(inputs), column.bin_values
                inputs.append((i, QUANTITY))
            for level in column.indicated:
                self._slots[i, level], self._values[i, level] = len(inputs), 1
                inputs.append((i, level))
        self.input_columns, self.input_levels = np.array(inputs, np.int64).reshape(-1, 2).T.copy()

    @classmethod
    def of(cls, design: Design, sources: Ints) -> Self:
        """`sources` come in falling order of use."""
        categorical = [source for source in sources.tolist() if source not in design.quantities]
        tallies = {source: np.unique(design.codes[source], return_counts=True) for source in categorical}
        sizes = np.sort(np.concatenate([np.zeros(MOST_INDICATORS + 1), *(counts for _, counts in tallies.values())]))
        too_rare = sizes[-MOST_INDICATORS - 1]

        even = _word_score_values(design)

        def column(source: int) -> InputColumn:
            if source in tallies:
                return InputColumn(source, _frequent(design.codes[source], *tallies[source], too_rare), None, False)
            bins = design.codes[source].view(np.int64)
            values = even[source] if source in even else _bin_values(bins, design.quantities[source])
            values[0] = 0
            return InputColumn(source, np.zeros(0, np.uint64), values.astype(np.float32), marks_gaps=0 in bins)

        return cls(list(map(column, sources.tolist())))

    def readings(self, design: Design) -> list[Floats]:
        """For each column whose words are read, as (classes, inputs): what its scores say of each class."""
        readings, source_of = [], self.sources[self.input_columns]
        for words, sources in design.encoder.texts.values():
            own = np.flatnonzero(np.isin(source_of, sources) & (self.input_levels == QUANTITY))
            if len(own):
                parts = [design.encoder.sources[source].part for source in source_of[own]]
                readings.append(np.zeros((design.n_classes, len(source_of))))
                readings[-1][:, own] = words.directions[:, parts]
        return readings

    def stored(self) -> dict[str, Any]:
        return {"columns": [column._asdict() for column in self.columns]}

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        require(all(len(column["categories"]) < MAX_LEVELS for column in fields["columns"]), "categories")
        inputs = cls([InputColumn(**column) for column in fields["columns"]])
        sizes["inputs"] = len(inputs.input_columns)
        return inputs

    def read(self, codes: Codes, rows: slice) -> Block:
        """Padded to a whole number of `LANES`."""
        width = whole(rows.stop - rows.start, LANES)
        levels = np.zeros((len(self.columns), width), np.uint8)
        inputs = np.zeros((len(self.input_columns), width), np.float32)
        index = self._index.slots
        _fill_levels(self.sources, self._is_binned, index, self._key_levels, codes, rows.start, rows.stop, levels)
        _fill_inputs(self._slots, self._values, levels, inputs)
        return Block(levels, inputs)


def _frequent(column: Codes, distinct: Codes, counts: Ints, too_rare: float) -> Codes:
    """In order of first appearance, which does not depend on how values are spelled."""
    order = KeyIndex(column).keys
    counts = counts[distinct.searchsorted(order)]
    kept = np.sort(np.argsort(-counts, kind="stable")[: MAX_LEVELS - 1])
    return order[kept[counts[kept] > too_rare]]


def _word_score_values(design: Design) -> dict[int, Floats]:
    """By source and bin. Those of one column share a scale, since they are compared with each other."""
    values = dict[int, Floats]()
    for _, sources in design.encoder.texts.values():
        scale = np.sqrt(np.mean(np.nan_to_num([design.quantities[source] for source in sources]) ** 2)) + 1e-9
        values |= {source: _middles(design.encoder.sources[source].edges) / scale for source in sources}
    return values


def _middles(edges: Any) -> Floats:
    """Of each level's bin. The outermost are taken to lie at their edges."""
    bounds = np.pad(edges, (2, MAX_LEVELS - 1 - len(edges)), mode="edge")
    return (bounds[:-1] + bounds[1:]) / 2


def _bin_values(bins: Ints, quantities: Floats) -> Floats:
    """Each bin's mean, standardised, or else its normal score."""
    counts = np.bincount(bins[bins > 0], minlength=MAX_LEVELS)
    known = quantities[bins > 0]
    if len(known) and np.isfinite(known).all() and known.max() > known.min():
        scaled = known / np.abs(known).max()
        scaled = (scaled - scaled.mean()) / max(scaled.std(), 1e-300)
        if np.mean(scaled**4) < HEAVY_TAILS:
            means = np.bincount(bins[bins > 0], scaled, MAX_LEVELS) / np.maximum(counts, 1)
            return np.clip(means, -FURTHEST, FURTHEST)
    return normal_scores(bins) * (counts > 0)


def normal_scores(bins: Array) -> Floats:
    """By bin: where the middle of its rows would lie if they were all normally distributed. Gaps do not count."""
    counts = np.bincount(bins[bins > 0], minlength=MAX_LEVELS)
    return scipy.special.ndtri((counts.cumsum() - counts / 2 + 0.5) / (counts.sum() + 1))


@kernel
def _fill_levels(
    sources: Ints, is_binned: Bools, index: Slots, key_levels: Array, codes: Codes, start: int, stop: int, out: Array
) -> None:
    check_shapes(len(sources) == len(is_binned) == len(out) and stop <= codes.shape[1] and stop - start <= out.shape[1])
    for column in range(len(sources)):
        check_shapes(sources[column] < len(codes))
        own, salt = codes[sources[column], start:stop], GOLDEN * np.uint64(column)
        for row in range(len(own)):
            if is_binned[column]:
                out[column, row] = np.uint8(own[row])
            else:
                number = index.numbers[slot_of(index, own[row] + salt)]
                check_shapes(number < len(key_levels))
                out[column, row] = key_levels[number]


@kernel
def _fill_inputs(slots: Ints, values: Array, levels: Array, inputs: Array) -> None:
    check_shapes(slots.shape == values.shape and slots.shape == (len(levels), MAX_LEVELS))
    check_shapes(levels.shape[1] == inputs.shape[1])
    for column in range(len(slots)):
        for row in range(levels.shape[1]):
            level = levels[column, row]
            slot = uint32(slots[column, level])
            check_shapes(slot < len(inputs))
            inputs[slot, row] += values[column, level]
