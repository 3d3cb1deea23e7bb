"""The rows that a model has had, by their hashes, so that it can tell when it is given them again."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from sepset.encoding.frames import Name
from sepset.fitted.repeats.copies import FEWEST_JUDGED
from sepset.runtime.arrays import Bools, Codes, Ints
from sepset.runtime.hashing import distinct, turns

MOST_REMEMBERED = 1_000_000
MOST_WAITING = 2_000
EXCESS, UNLIKELY = 1.5, 1e-3


class Tally(NamedTuple):
    keys: Codes  # in rising order
    counts: Ints

    def counts_of(self, keys: Codes) -> Ints:
        if not len(self.keys):
            return np.zeros(len(keys), np.int32)
        places = self.keys.searchsorted(keys)
        return self.counts.take(places, mode="clip") * (self.keys.take(places, mode="clip") == keys)

    def including(self, keys: Codes) -> Tally:
        keys, counts = np.unique(keys, return_counts=True)
        places, total, is_new = self.keys.searchsorted(keys), self.counts.copy(), self.counts_of(keys) == 0
        total[places[~is_new]] += counts[~is_new].astype(total.dtype)
        places = places[is_new]
        return Tally(np.insert(self.keys, places, keys[is_new]), np.insert(total, places, counts[is_new]))


@dataclass(frozen=True)
class SeenRows:
    """Rows that come one at a time wait in a short list, so that each does not copy the whole tally."""

    columns: list[Name]  # in which identical rows agree, as well as in the label
    pair_chance: float  # that two rows agree in them all
    settled: Tally
    waiting: Codes
    n_rows: int
    n_keys: int
    n_once: int  # keys that have occurred once
    n_twice: int

    @classmethod
    def of(cls, columns: list[Name], pair_chance: float, keys: Codes, counts: Ints) -> SeenRows:
        n_once, n_twice = (int(np.count_nonzero(counts == times)) for times in (1, 2))
        return cls(columns, pair_chance, Tally(keys, counts), keys[:0], int(counts.sum()), len(keys), n_once, n_twice)

    @classmethod
    def none(cls, columns: list[Name], pair_chance: float) -> SeenRows:
        return cls.of(columns, pair_chance, np.zeros(0, np.uint64), np.zeros(0, np.int32))

    @property
    def tally(self) -> Tally:
        return self.settled.including(self.waiting) if len(self.waiting) else self.settled

    def including(self, keys: Codes) -> SeenRows:
        keys = keys[: MOST_REMEMBERED - self.n_keys]
        if not len(keys):
            return self
        waiting = np.concatenate([self.waiting, keys])
        if len(keys) > 1 or len(waiting) > MOST_WAITING:
            return self.of(self.columns, self.pair_chance, *self.settled.including(waiting))
        had = int(self._counts_of(keys)[0])
        n_once, n_twice = self.n_once + (had == 0) - (had == 1), self.n_twice + (had == 1) - (had == 2)
        sizes = self.n_rows + 1, self.n_keys + (had == 0), n_once, n_twice
        return SeenRows(self.columns, self.pair_chance, self.settled, waiting, *sizes)

    def given_again(self, keys: Codes) -> Bools:
        """Which of some later rows the model has had, if more of them match than chance explains.

        Rows that have occurred once are the test. Honest new rows match those about as often as rows have occurred
        twice (Good and Turing), whatever their source.
        """
        first, kinds = distinct(keys)
        had = self._counts_of(keys[first])
        if len(first) == self.n_keys >= FEWEST_JUDGED and np.array_equal(had, np.bincount(kinds)):
            return np.ones(len(keys), np.bool_)  # the very same table, however few rows are possible
        if not (n_matched := np.count_nonzero(had == 1)):
            return np.zeros(len(keys), np.bool_)
        n_once, n_twice = self.n_once, self.n_twice
        chance_of_each = max(2 * n_twice / self.n_rows / n_once, self.pair_chance)
        expected = -n_once * math.expm1(-len(keys) * chance_of_each)
        if n_matched < EXCESS * expected or scipy.special.pdtrc(n_matched - 1, expected) > UNLIKELY:
            return np.zeros(len(keys), np.bool_)
        return turns(kinds) < np.ceil(had * (n_matched / n_once))[kinds]  # the same share of the commoner rows

    def _counts_of(self, keys: Codes) -> Ints:
        if len(keys) > 1:
            return self.tally.counts_of(keys)
        return self.settled.counts_of(keys) + np.count_nonzero(self.waiting == keys[:, None])
