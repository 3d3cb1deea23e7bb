"""64-bit keys: scrambling them, numbering the distinct ones, and random numbers that are functions of them."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inlined
def scramble(key: Any) -> Any:
    """The SplitMix64 finaliser: a bijection in which every output bit depends on every input bit."""
    key = np.uint64(key)
    key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inlined
def chain(key: Any, value: Any) -> Any:
    """The key of a sequence, from the key of its start and its next value."""
    return scramble(np.uint64(key) * GOLDEN + np.uint64(value) + GOLDEN)


@inlined
def to_uniform(key: Any) -> float:
    """A number strictly between 0 and 1."""
    return (np.int64(key >> np.uint64(12)) + 0.5) * 2.0**-52


class Stream(IntEnum):
    """The independent uses of one seed."""

    SUBJECTS = 0
    DESIGN = 1
    RANKED = 2
    TIES = 3
    TRAINING_DRAWS = 4
    NEW_DRAWS = 5
    SAMPLES = 6
    FROZEN_COUNTS = 7

    def key(self, seed: int) -> np.uint64:
        return np.uint64((seed * 8 + self) % 2**64)


def uniforms(seed: int, stream: Stream, positions: Ints) -> Floats:
    """One random number per position, the same however the positions are split into calls."""
    out = np.empty(len(positions))
    _fill_uniforms(stream.key(seed), np.ascontiguousarray(positions, np.int64), out)
    return out


@kernel
def _fill_uniforms(key: np.uint64, positions: Ints, out: Floats) -> None:
    check_shapes(len(out) == len(positions))
    key = scramble(key)
    for i in range(len(positions)):
        out[i] = to_uniform(chain(key, positions[i]))


class Slots(NamedTuple):
    """An open-addressing hash table from a scrambled key to its number."""

    numbers: Ints  # by slot, -1 where free; a power of two long, and at most a quarter full
    keys: Codes  # by number


@inlined
def slot_of(slots: Slots, key: Any) -> Any:
    """The slot that holds `key`, or the free one where it belongs."""
    mask = np.uint64(len(slots.numbers) - 1)
    slot = key & mask
    while slots.numbers[slot] >= 0 and slots.keys[np.uint32(slots.numbers[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


class KeyIndex:
    """Numbers distinct keys from 0, in order of first appearance."""

    def __init__(self, keys: Codes | None = None) -> None:
        self.size = 0
        self.slots = _free_slots(64 if keys is None else len(keys))
        if keys is not None:
            self.add(keys)

    @property
    def keys(self) -> Codes:
        return self.slots.keys[: self.size]

    def copy(self) -> KeyIndex:
        other = object.__new__(KeyIndex)
        other.size, other.slots = self.size, Slots(self.slots.numbers.copy(), self.slots.keys.copy())
        return other

    def add(self, keys: Codes) -> Ints:
        """The number of each key. Those not seen before get the next free ones."""
        keys = _for_kernels(keys)
        numbers, done = np.empty(len(keys), np.int32), 0
        while True:
            done, self.size = _insert(self.slots, self.size, keys, done, numbers)
            if done == len(keys):
                return numbers
            known, self.slots = self.keys, _free_slots(2 * self.size)
            _insert(self.slots, 0, known, 0, np.empty(len(known), np.int32))

    def find(self, keys: Codes, absent: int) -> Ints:
        """The number of each key, or `absent`."""
        numbers = np.empty(len(keys), np.int32)
        _look_up(self.slots, _for_kernels(keys), absent, numbers)
        return numbers


def _for_kernels(keys: Codes) -> Codes:
    keys = np.ascontiguousarray(keys, np.uint64)
    return keys if keys.flags.writeable else keys.copy()


def _free_slots(capacity: int) -> Slots:
    capacity = 1 << max(capacity - 1, 15).bit_length()
    return Slots(np.full(4 * capacity, -1, np.int32), np.empty(capacity, np.uint64))


@kernel
def _insert(slots: Slots, size: int, keys: Codes, start: int, numbers: Ints) -> tuple[int, int]:
    """Number `keys` from `start` on, until the table is full. Returns how far it got, and the new size."""
    check_shapes(len(numbers) == len(keys))
    for i in range(start, len(keys)):
        slot = slot_of(slots, keys[i])
        if slots.numbers[slot] < 0:
            if size == len(slots.keys):
                return i, size
            slots.numbers[slot], slots.keys[size] = size, keys[i]
            size += 1
        numbers[i] = slots.numbers[slot]
    return len(keys), size


@kernel
def _look_up(slots: Slots, keys: Codes, absent: int, numbers: Ints) -> None:
    check_shapes(len(numbers) == len(keys))
    for i in range(len(keys)):
        number = slots.numbers[slot_of(slots, keys[i])]
        numbers[i] = number if number >= 0 else absent


def distinct(keys: Codes) -> tuple[Ints, Ints]:
    """Where each distinct key first appears, and for every key which of those it is."""
    if len(keys) == 1:  # spares a single row the cost of an index
        return np.zeros(1, np.int64), np.zeros(1, np.int32)
    index = KeyIndex()
    numbers = index.add(keys)
    first = np.empty(index.size, np.int64)
    _first_positions(numbers, first)
    return first, numbers


@kernel
def _first_positions(numbers: Ints, first: Ints) -> None:
    for i in range(len(numbers) - 1, -1, -1):
        check_shapes(numbers[i] < len(first))
        first[numbers[i]] = i


def turns(groups: Ints) -> Ints:
    """For each item, how many earlier ones are in its group. Groups are numbered from 0."""
    order, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    out = np.empty(len(groups), np.int64)
    out[order] = np.arange(len(groups)) - (sizes.cumsum() - sizes).repeat(sizes)
    return out


def marked_patterns(marks: Bools, skip_unmarked: bool = False) -> Iterator[tuple[Ints, Bools]]:
    """For each distinct column of `marks`, the positions at which it stands, and the column."""
    positions = np.flatnonzero(marks.any(axis=0)) if skip_unmarked else np.arange(marks.shape[1])
    if len(positions) == 1:  # spares a single row the cost of sorting
        yield positions, marks[:, positions[0]]
        return
    first, pattern = distinct(row_keys(marks[marks.any(axis=1)][:, positions].astype(np.uint64)))
    members = np.split(positions[pattern.argsort(kind="stable")], np.bincount(pattern).cumsum()[:-1])
    for example, alike in zip(positions[first], members, strict=False):
        yield alike, marks[:, example]


def row_keys(codes: Codes, start: Array | None = None) -> Codes:
    """A key for each row of `codes` (columns, rows), equal for rows that agree there and on `start`."""
    keys = np.zeros(codes.shape[1], np.uint64) if start is None else start.astype(np.uint64)
    _chain_columns(np.ascontiguousarray(codes), keys)
    return keys


@kernel
def _chain_columns(codes: Codes, keys: Codes) -> None:
    check_shapes(codes.shape[1] == len(keys))
    for i in range(len(keys)):
        keys[i] = chain(0, keys[i])
    for column in range(len(codes)):
        for i in range(len(keys)):
            keys[i] = chain(keys[i], codes[column, i])
