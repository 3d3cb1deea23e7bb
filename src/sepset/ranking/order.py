"""Conformities in sorted order, and where another falls among them."""

from typing import NamedTuple

import numpy as np

from sepset.ranking.odds import TIE
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, kernel, subroutine

GALLOP = 4  # the factor by which a search outward widens
WEIGHT_DECIMALS = 6  # removes the rounding error from a sum of subjects' fractional weights


class Order(NamedTuple):
    """Rows by stratum, and then by conformity. Stratum s has the rows from `starts[s]` to `starts[s + 1]`."""

    keys: Floats  # the conformities, as they were when the rows were sorted
    before: Array  # the weight of all earlier rows, with one more entry for the end
    starts: Ints

    @classmethod
    def of(cls, conformities: Floats, strata: Ints, weights: Array, n_strata: int) -> tuple[Order, Ints]:
        """Also gives the rows in that order."""
        sorter = conformities.argsort()
        if strata.any():
            narrow = strata[sorter].astype(np.min_scalar_type(n_strata))  # NumPy sorts these by radix
            sorter = sorter[narrow.argsort(kind="stable")]
        before = np.zeros(len(sorter) + 1, weights.dtype)
        weights[sorter].cumsum(out=before[1:])
        return cls(conformities[sorter], before, strata[sorter].searchsorted(np.arange(n_strata + 1))), sorter

    @property
    def sizes(self) -> Array:
        """The weight of each stratum."""
        return np.diff(self.before[self.starts])

    def least_in_set(self, sizes: Array, error: float) -> Floats:
        """By stratum, the conformity from which a p-value exceeds `error`, if ties count in full."""
        firsts = self.starts[:-1]
        needed = error * (sizes + 1) - 1  # the weight not above it must be more than this
        bars = self.before[firsts] + needed.astype(self.before.dtype)  # for whole weights, rounded down
        after = self.before.searchsorted(bars, "right")
        least, within = np.where(needed < 0, -np.inf, np.inf), (needed >= 0) & (after <= self.starts[1:])
        least[within] = self.keys[after[within] - 1] - TIE
        return least

    def ranks(self, conformities: Floats, strata: Ints) -> tuple[Array, Array]:
        """For each of a table of conformities, the weight below it in its stratum, and the weight not above it."""
        first_tied, after_tied = np.empty((2, *conformities.shape), np.int64)
        _find_ties(self.keys, self.starts, conformities, strata, first_tied, after_tied)
        earlier_strata = self.before[self.starts][strata]
        return self.before[first_tied] - earlier_strata, self.before[after_tied] - earlier_strata


def sum_stratum_weights(strata: Ints, weights: Array, stratum_count: int) -> Array:
    """Return each stratum's total weight. It is fractional where a subject's rows lie in several strata."""
    return np.bincount(strata, weights, stratum_count).round(WEIGHT_DECIMALS).astype(weights.dtype)


def p_values_from(below: Array, not_above: Array, sizes: Array, tie_breaks: Floats) -> Floats:
    """From `Order.ranks` and the sizes of the strata. The new row ties with itself."""
    return np.minimum((below + tie_breaks[:, None] * (not_above - below + 1)) / (sizes + 1), 1)


class Place(NamedTuple):
    """The conformity `own` comes just before row `middle`, in the stratum of the rows from `first` to `last`."""

    own: float
    first: int
    middle: int
    last: int


class Rank(NamedTuple):
    """Weights of ranked rows. The difference between the two is the ties."""

    below: int
    not_above: int


@inlined
def first_at_least(keys: Array, start: int, stop: int, value: float) -> int:
    """A binary search without branches."""
    length = stop - start
    while length > 0:
        half = length // 2
        start += length - half if keys[np.uint64(start + half)] < value else 0
        length = half
    return start


@inlined
def place_of(order: Order, stratum: int, own: float) -> Place:
    first, last = order.starts[stratum], order.starts[stratum + 1]
    return Place(own, first, first_at_least(order.keys, first, last, own), last)


@subroutine
def band(keys: Floats, place: Place, width: float) -> tuple[int, int]:
    """The start and stop of the rows within `width` of a place. They are usually few, so it searches outward."""
    lowest, highest = place.own - width, place.own + width
    down = up = 1
    while place.middle - down >= place.first and keys[place.middle - down] >= lowest:
        down *= GALLOP
    while place.middle + up <= place.last and keys[place.middle + up - 1] <= highest:
        up *= GALLOP
    start = first_at_least(keys, max(place.middle - down + 1, place.first), place.middle - down // GALLOP, lowest)
    beyond = np.nextafter(highest, np.inf)
    return start, first_at_least(keys, place.middle + up // GALLOP, min(place.middle + up - 1, place.last), beyond)


@inlined
def rank_at(order: Order, place: Place) -> Rank:
    first_tied, after_tied = band(order.keys, place, TIE)
    earlier_strata = order.before[place.first]
    return Rank(order.before[first_tied] - earlier_strata, order.before[after_tied] - earlier_strata)


@kernel
def _find_ties(keys: Floats, starts: Ints, conformities: Floats, strata: Ints, firsts: Ints, afters: Ints) -> None:
    check_shapes(conformities.shape == strata.shape and strata.shape == firsts.shape and firsts.shape == afters.shape)
    check_shapes(len(starts) > 0 and starts[-1] == len(keys))
    for i in range(len(strata)):
        for k in range(strata.shape[1]):
            check_shapes(strata[i, k] + 1 < len(starts))
            own, first, last = conformities[i, k], starts[strata[i, k]], starts[strata[i, k] + 1]
            place = Place(own, first, first_at_least(keys, first, last, own), last)
            firsts[i, k], afters[i, k] = band(keys, place, TIE)
