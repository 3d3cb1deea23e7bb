"""Checking the probabilities against true labels, and making them less sure where those show that they must be."""

from typing import NamedTuple

import numpy as np
import scipy

from sepset.runtime.arrays import Floats, Ints

BY_CHANCE, WORTH_MENDING = 0.025, 0.01  # a p-value, and a share of the items
POWERS = (1.0, 0.8, 0.6, 0.45)
SWAP_PRIOR, STEPS = 5.0, 40  # in items of each class
LEAST_KEPT = 0.5  # the true labels may have been picked, so they never overrule the votes on other items


class TruthCheck(NamedTuple):
    """How often the likeliest label was the true one, on the items that have a true label."""

    n_items: int
    expected: float  # by the probabilities themselves
    observed: float

    @classmethod
    def of(cls, beliefs: Floats, truth: Ints) -> TruthCheck:
        return cls(len(truth), float(beliefs.max(axis=1).mean()), float(np.mean(beliefs.argmax(axis=1) == truth)))

    @property
    def is_too_sure(self) -> bool:
        n_wrong, expected_wrong = round(self.n_items * (1 - self.observed)), self.n_items * (1 - self.expected)
        is_worse = self.observed < self.expected - WORTH_MENDING
        return bool(is_worse and n_wrong and scipy.special.pdtrc(n_wrong - 1, expected_wrong) < BY_CHANCE)

    def __str__(self) -> str:
        return (
            f"On {self.n_items:,} rows with a true label, the likeliest label was right {self.observed:.1%} of the "
            f"time, where the probabilities expected {self.expected:.1%}."
        )


def humbled(beliefs: Floats, known: Ints, truth: Ints) -> Floats:
    """Flattened by a power, and with some of each class's probability moved to the classes that it proved to hide.

    Both are fitted to the `truth` of the `known` items.
    """
    fits = [_swaps(_flattened(beliefs[known], power), truth) for power in POWERS]
    best = int(np.argmax([score for score, _ in fits]))
    return _flattened(beliefs, POWERS[best]) @ fits[best][1]


def _flattened(beliefs: Floats, power: float) -> Floats:
    weights = beliefs**power
    return weights / weights.sum(axis=1, keepdims=True)


def _swaps(beliefs: Floats, truth: Ints) -> tuple[float, Floats]:
    """The chance of each true class given the believed one, and the log-likelihood of each item from the others."""
    n_classes = beliefs.shape[1]
    is_true, stays = np.eye(n_classes)[truth], np.eye(n_classes)
    elsewhere = (1 - stays) / max(n_classes - 1, 1)
    moved, by_item = 0.1, beliefs * (0.9 * is_true + 0.1 / n_classes)
    for _ in range(STEPS):
        own = by_item / by_item.sum(axis=1, keepdims=True)  # which class each item was believed to be of
        moved = float((own * (1 - is_true)).sum() + 1e-3) / (len(truth) + 1)
        counts = own.T @ is_true + SWAP_PRIOR * ((1 - moved) * stays + moved * elsewhere)
        totals = counts.sum(axis=1)
        by_item = beliefs * np.maximum(counts.T[truth] - own, 1e-12) / (totals - own)
    swaps = counts / totals[:, None]
    scale = np.minimum((1 - LEAST_KEPT) / np.maximum(1 - swaps.diagonal(), 1e-12), 1)[:, None]
    return float(np.log(by_item.sum(axis=1)).sum()), scale * swaps + (1 - scale) * stays
