"""Columns that tell a row what came just before it: the latest labels, and how its quantities have changed.

They help only where each label is known before the next row is predicted.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.columns import Column, Indexed, Numbers, Objects, object_array
from sepset.encoding.frames import Frame, Name
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel

HORIZONS = np.array([4.0, 32.0])  # rows, over about which a label's recent share is taken
MOST_SHARES, MOST_CHANGES = 4, 12  # labels, and columns
BEYOND_CHANCE, LEAST_CORRELATION, FEWEST_ROWS = 4.5, 0.2, 200  # the first is in standard deviations
LATEST_LABEL = "(latest label)"


class Recall(NamedTuple):
    """What is remembered at each of some moments."""

    labels: Ints  # the latest
    shares: Floats  # (moments, horizons, labels)
    quantities: Floats  # (moments, columns): those of the latest row

    def at(self, moments: slice | Ints) -> Recall:
        return Recall._make(array[moments] for array in self)


class Memory(NamedTuple):
    """Labels are numbered in the order in which the stream brought them."""

    has_labels: bool
    shared_labels: list[int]  # those whose recent shares are kept
    changing: list[Name]
    now: Recall  # of one moment

    @classmethod
    def suited_to(cls, frame: Frame, labels: Ints) -> Memory | None:
        """As it would be before these rows, or None if they do not follow on from one another."""
        if len(labels) < FEWEST_ROWS:
            return None
        quantities = [name for name in frame.names if frame.types[name].is_quantity]
        correlations = {name: _correlation_with_last(frame.column(name).quantities()) for name in quantities}
        least = max(LEAST_CORRELATION, BEYOND_CHANCE / math.sqrt(len(labels)))
        changing = sorted((name for name in quantities if correlations[name] > least), key=correlations.__getitem__)
        shares = np.bincount(labels) / len(labels)
        has_labels = _labels_persist(labels, shares)
        if not (has_labels or changing):
            return None
        commonest = np.argsort(-shares, kind="stable")[: min(MOST_SHARES, len(shares) - 1) * has_labels]
        changing = changing[-MOST_CHANGES:]
        before = np.tile(shares[commonest], (1, len(HORIZONS), 1)), np.full((1, len(changing)), np.nan)
        return cls(has_labels, commonest.tolist(), changing, Recall(labels[:1].astype(np.int64), *before))

    def through(self, frame: Frame, labels: Ints) -> Recall:
        """Before each of these rows, and after the last."""
        shares = np.empty((len(labels) + 1, *self.now.shares.shape[1:]))
        shares[0] = self.now.shares[0]
        _fade(labels.astype(np.int64), np.array(self.shared_labels, np.int64), HORIZONS, shares)
        quantities = np.concatenate([self.now.quantities, self._quantities(frame)])
        return Recall(np.concatenate([self.now.labels, labels]), shares, quantities)

    def at_end_of(self, recall: Recall) -> Memory:
        return self._replace(now=recall.at(np.array([-1])))  # a copy, which lets go of the other moments

    def columns(self, frame: Frame, recall: Recall, labels: Sequence[Any]) -> Mapping[Name, Column]:
        """For rows that each come at their own moment of the `recall`, or all at its only one."""
        recall = recall.at(np.arange(frame.n_rows) % len(recall.labels))
        with np.errstate(invalid="ignore", over="ignore"):
            changes = self._quantities(frame) - recall.quantities
        columns: dict[Name, Column] = {
            f"(change in {name})": Numbers(changes[:, i].copy()) for i, name in enumerate(self.changing)
        }
        for i, label in enumerate(self.shared_labels):
            for j, horizon in enumerate(HORIZONS):
                columns[f"(share of {labels[label]} in the last {horizon:g})"] = Numbers(recall.shares[:, j, i].copy())
        if self.has_labels:
            columns[LATEST_LABEL] = Indexed(Objects(object_array(list(map(str, labels)))), recall.labels)
        return columns

    def _quantities(self, frame: Frame) -> Floats:
        quantities = np.empty((frame.n_rows, len(self.changing)))
        for i, name in enumerate(self.changing):
            quantities[:, i] = frame.column(name).quantities()
        return quantities


def _correlation_with_last(values: Floats) -> float:
    """Of their ranks, so that a few huge ones do not decide it. A running number or a time is no sign of anything."""
    known = values[np.isfinite(values)]
    if len(known) < FEWEST_ROWS or (known[1:] >= known[:-1]).all() or (known[1:] <= known[:-1]).all():
        return 0.0
    ranks = np.sort(known).searchsorted(known).astype(np.float64)
    ranks -= ranks.mean()
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks))


def _labels_persist(labels: Ints, shares: Floats) -> bool:
    by_chance = float(shares @ shares)
    spread = math.sqrt(max(by_chance + by_chance**2 - 2 * float((shares**3).sum()), 0) / len(labels))
    return bool(np.mean(labels[1:] == labels[:-1]) > by_chance + BEYOND_CHANCE * spread + 2 / len(labels))


@kernel
def _fade(labels: Ints, shared: Ints, horizons: Floats, shares: Floats) -> None:
    check_shapes(shares.shape == (len(labels) + 1, len(horizons), len(shared)))
    for row in range(len(labels)):
        for j in range(len(horizons)):
            for i in range(len(shared)):
                before = shares[row, j, i]
                shares[row + 1, j, i] = before + ((labels[row] == shared[i]) - before) / horizons[j]
