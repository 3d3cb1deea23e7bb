"""The prediction sets that a stream has issued, so that a late label is judged against the set that its row got."""

from collections.abc import Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from sepset.runtime.arrays import Array, Bools, Codes, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import KeyIndex, distinct, turns
from sepset.streams.row_keys import ALL_COLUMNS, WITHOUT_IDENTIFIERS

MAX_LOGGED_ROWS = 250_000
NOT_FOUND = -1


class Entries(NamedTuple):
    """Predicted rows, in order. The last axis of each array is the row."""

    keys: Codes  # see `row_keys`
    context_keys: Codes  # hashes of each row with the rows that were predicted just before it
    packed_sets: Array  # one bit for each label, in the order in which the stream first had them
    is_pending: Bools  # whether the row still awaits its label

    @classmethod
    def create_empty(cls) -> Entries:
        return cls(np.zeros((2, 0), np.uint64), np.zeros(0, np.uint64), np.zeros((0, 0), np.uint8), np.zeros(0, bool))

    @classmethod
    def concatenate(cls, parts: Sequence[Entries]) -> Entries:
        width = max(len(part.packed_sets) for part in parts)
        padded = (part._replace(packed_sets=_pad(part.packed_sets, width)) for part in parts)
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*padded, strict=True)))

    @property
    def size(self) -> int:
        return len(self.is_pending)

    def skip(self, count: int) -> Entries:
        return Entries._make(array[..., count:] for array in self)


class Match(NamedTuple):
    """The log's entries for some labeled rows."""

    entry_ids: Ints  # by row, or NOT_FOUND
    sets: Bools  # of shape (row_count, label_count), and empty for a row that was not found
    is_latest: bool  # whether the rows are just the one that was predicted last, and no label has come since

    @property
    def is_found(self) -> Bools:
        return self.entry_ids != NOT_FOUND


class LogState(NamedTuple):
    """A context is a rolling hash of the latest rows, followed by the key of the very latest."""

    entries: Entries = Entries.create_empty()
    predicted_context: Codes = np.zeros(2, np.uint64)
    labeled_context: Codes = np.zeros(2, np.uint64)
    next_row_key: int | None = None  # of the first row that was predicted after the latest label
    has_overflowed: bool = False  # whether pending entries have been evicted


class PredictionLog:
    """The one mutable part of a fitted stream. Its successive models share it, and so may threads.

    A labeled row is matched by its key. Where rows with equal keys are common, the entry that has the same context is
    preferred, which is exact if labels arrive in the order of the predictions. Otherwise the latest entry is used.
    """

    def __init__(self, state: LogState = LogState()) -> None:  # noqa: B008 (it is immutable)
        self._state, self._lock = state, Lock()
        self._recent_parts: list[Entries] = []  # not yet concatenated, so that recording a row copies no other
        self._recent_count = self._evicted_count = 0
        self._latest_keys: Codes | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return PredictionLog, (self.get_state(),)

    def get_state(self) -> LogState:
        with self._lock:
            self._compact()
            return self._state

    def claim_next_row(self, keys: Codes) -> bool:
        """Whether the first of these rows is the one that follows the latest label. It stays so until the next."""
        if not keys.size:
            return False
        key = int(keys[ALL_COLUMNS, 0])
        with self._lock:
            if self._state.next_row_key is None:
                self._state = self._state._replace(next_row_key=key)
            return self._state.next_row_key == key

    def record(self, keys: Codes, sets: Bools) -> None:
        """Log the `sets` of some rows, unless the previous call logged the same rows and no label has come since."""
        with self._lock:
            if not keys.size or (self._latest_keys is not None and np.array_equal(keys, self._latest_keys)):
                return
            context_keys, context = _advance_context(self._state.predicted_context, keys)
            self._state, self._latest_keys = self._state._replace(predicted_context=context), keys
            entries = Entries(keys, context_keys, np.packbits(sets, axis=1).T, np.ones(len(sets), np.bool_))
            self._recent_parts.append(entries)
            self._recent_count += entries.size
            if self._recent_count > MAX_LOGGED_ROWS // 10:
                self._compact()

    def find(self, keys: Codes, label_count: int) -> Match:
        """Look up labeled rows, without changing the log."""
        with self._lock:
            self._compact()
            state, first_id = self._state, self._evicted_count
        entries, context_keys = state.entries, _advance_context(state.labeled_context, keys)[0]
        indices, is_free = np.full(len(context_keys), NOT_FOUND), entries.is_pending.copy()
        if entries.size:
            indices = _find_latest(entries.context_keys, context_keys)
            is_free[indices[indices != NOT_FOUND]] = False
        for variant in (ALL_COLUMNS, WITHOUT_IDENTIFIERS):
            if len(rows := np.flatnonzero(indices == NOT_FOUND)) and is_free.any():
                indices[rows] = _assign_latest(entries.keys[variant], is_free, keys[variant, rows])
                is_free[indices[indices != NOT_FOUND]] = False
        is_found, sets = indices != NOT_FOUND, np.zeros((len(indices), label_count), np.bool_)
        packed_sets = _pad(entries.packed_sets[:, indices[is_found]], -(-label_count // 8))
        sets[is_found] = np.unpackbits(packed_sets.T, axis=1, count=label_count)
        is_latest = state.next_row_key is not None and entries.size > 0 and indices.tolist() == [entries.size - 1]
        return Match(np.where(is_found, indices + first_id, NOT_FOUND), sets, is_latest)

    def resolve(self, keys: Codes, match: Match) -> None:
        """Record that the rows of a `match` have been learned."""
        with self._lock:
            self._compact()
            entries, indices = self._state.entries, match.entry_ids - self._evicted_count
            is_pending = entries.is_pending.copy()
            is_pending[indices[indices >= 0]] = False
            context = _advance_context(self._state.labeled_context, keys)[1]
            self._state = self._state._replace(
                entries=entries._replace(is_pending=is_pending), labeled_context=context, next_row_key=None
            )
            self._latest_keys = None
            self._evict(int(np.append(is_pending, True).argmax()))
            if not is_pending.any():  # rows that were learned without a prediction have put the contexts out of step
                self._state = self._state._replace(predicted_context=context, has_overflowed=False)

    def _compact(self) -> None:
        if self._recent_parts:
            self._state = self._state._replace(entries=Entries.concatenate([self._state.entries, *self._recent_parts]))
            self._recent_parts, self._recent_count = [], 0
        if (excess := self._state.entries.size - MAX_LOGGED_ROWS) > 0:
            self._state = self._state._replace(has_overflowed=True)
            self._evict(excess)

    def _evict(self, count: int) -> None:
        self._state = self._state._replace(entries=self._state.entries.skip(count))
        self._evicted_count += count


def _pad(packed_sets: Array, width: int) -> Array:
    """Labels that the stream has had since are not in those sets."""
    if len(packed_sets) == width:
        return packed_sets
    return np.vstack([packed_sets, np.zeros((width - len(packed_sets), packed_sets.shape[1]), np.uint8)])


def _find_latest(logged_keys: Codes, keys: Codes) -> Ints:
    """Return the last index of each of the `keys` among the `logged_keys`, or NOT_FOUND."""
    index = KeyIndex()
    groups = index.add(keys)
    logged_groups, latest = index.find(logged_keys, absent=NOT_FOUND), np.full(index.size, NOT_FOUND)
    matches = np.flatnonzero(logged_groups != NOT_FOUND)
    np.maximum.at(latest, logged_groups[matches], matches)
    return latest[groups]


def _assign_latest(logged_keys: Codes, is_free: Bools, keys: Codes) -> Ints:
    """Give each of the `keys` a different free entry with that key, from the latest back, or NOT_FOUND."""
    candidates = np.flatnonzero(is_free & (KeyIndex(keys).find(logged_keys, absent=NOT_FOUND) != NOT_FOUND))
    if not len(candidates):
        return np.full(len(keys), NOT_FOUND)

    def number_repeats(values: Codes) -> Codes:
        return values + turns(distinct(values[::-1])[1])[::-1].astype(np.uint64)

    indices = _find_latest(number_repeats(logged_keys[candidates]), number_repeats(keys))
    return np.where(indices == NOT_FOUND, NOT_FOUND, candidates[indices])


def _advance_context(context: Codes, keys: Codes) -> tuple[Codes, Codes]:
    """Return the context key of each row, and the context after the last."""
    context, context_keys = context.copy(), np.empty(keys.shape[1], np.uint64)
    _fill_context_keys(context, keys[ALL_COLUMNS].copy(), context_keys)
    return context_keys, context


@kernel
def _fill_context_keys(context: Codes, keys: Codes, context_keys: Codes) -> None:
    """A gear hash: a row's key is shifted out after 32 more rows. An immediate repeat of a row changes nothing."""
    check_shapes(len(context) == 2 and len(keys) == len(context_keys))
    for row in range(len(keys)):
        if keys[row] != context[1]:
            context[0], context[1] = (context[0] << np.uint64(2)) + keys[row], keys[row]
        context_keys[row] = context[0]
