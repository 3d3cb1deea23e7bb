"""Votes as numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from sepset.runtime.arrays import Bools, Floats, Ints

UNKNOWN = -1  # an item's true label


@dataclass(frozen=True)
class Ballots:
    """Each vote's item, worker and label, in rising order of item. An item may have a true label and no vote."""

    items: Ints
    workers: Ints
    labels: Ints
    truth: Ints  # by item
    n_workers: int
    n_classes: int

    @classmethod
    def of(cls, items: Ints, workers: Ints, labels: Ints, truth: Ints, n_workers: int, n_classes: int) -> Ballots:
        """From votes in any order."""
        order = np.argsort(items.astype(np.int64) * n_workers + workers, kind="stable")
        items, workers, labels = (numbers[order].astype(np.int64) for numbers in (items, workers, labels))
        return cls(items, workers, labels, truth, n_workers, n_classes)

    @property
    def n_items(self) -> int:
        return len(self.truth)

    @cached_property
    def sizes(self) -> Ints:
        """Votes, by item."""
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def starts(self) -> Ints:
        """Item i has the votes from `starts[i]` to `starts[i + 1]`."""
        return np.concatenate([[0], self.sizes.cumsum()])

    @cached_property
    def counts(self) -> Floats:
        """Votes, as (items, classes)."""
        return self.by_item(self.labels, self.n_classes).toarray()

    @property
    def vote_shares(self) -> Floats:
        """(items, classes), and equal for an item with no vote."""
        counts = self.counts + (self.sizes == 0)[:, None]
        return counts / counts.sum(axis=1, keepdims=True)

    @cached_property
    def has_second_opinion(self) -> Bools:
        """By item: whether anything but the cells can show a vote on it to be wrong."""
        return self.sizes + (self.truth != UNKNOWN) > 1

    def by_item(self, kinds: Ints, n_kinds: int) -> sparse.csr_array:
        """How many votes of each kind each item has, from each vote's kind."""
        return sparse.csr_array((np.ones(len(kinds)), kinds, self.starts), (self.n_items, n_kinds))

    def with_truth(self, beliefs: Floats) -> Floats:
        """The (items, classes) probabilities, made certain where the true label is known."""
        if not len(known := np.flatnonzero(self.truth != UNKNOWN)):
            return beliefs
        beliefs = beliefs.copy()
        beliefs[known] = np.arange(self.n_classes) == self.truth[known, None]
        return beliefs
