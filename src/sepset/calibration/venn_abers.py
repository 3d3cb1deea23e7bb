"""Bounds on the probability of one class against the rest.

The new row joins the ranked rows, once without the class and once with it. Each time, the class's share is fitted as
a rising function of the score, and read off at the new row. One of the two has the true label, and that one is
calibrated. *Large-scale probabilistic predictors with and without guarantees of validity* finds them for every score
in one pass.
"""

from typing import NamedTuple

import numpy as np

from sepset.ranking.order import first_at_least
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, kernel


class Steps(NamedTuple):
    """A function of the score that is `heights[i]` above `edges[i - 1]`, up to and with `edges[i]`."""

    edges: Floats
    heights: Floats

    @classmethod
    def of(cls, edges: Floats, heights: Floats) -> Steps:
        """Without the edges at which nothing changes, which are nearly all."""
        changes = np.flatnonzero(np.diff(heights))
        return cls(edges[changes], np.append(heights[changes], heights[-1]))

    def at(self, scores: Floats) -> Floats:
        found = np.empty(len(scores))
        _fill_heights(self.edges, self.heights, scores, found)
        return found


class VennAbers(NamedTuple):
    lower: Steps
    upper: Steps

    @classmethod
    def of(cls, scores: Floats, has_class: Bools) -> VennAbers:
        edges, sizes = np.unique(scores, return_counts=True)
        hits = np.diff(np.sort(scores[has_class]).searchsorted(edges, "right"), prepend=0)
        # The lower bound of the class is what the upper bound of the others leaves.
        lower = 1 - _upper_bounds(sizes[::-1], (sizes - hits)[::-1])[::-1]
        # A new row comes after the rows that it ties with for the lower bound, and before them for the upper.
        return cls(Steps.of(np.nextafter(edges, -np.inf), lower), Steps.of(edges, _upper_bounds(sizes, hits)))

    def bounds(self, scores: Floats) -> tuple[Floats, Floats]:
        return self.lower.at(scores), self.upper.at(scores)


def _upper_bounds(sizes: Ints, hits: Ints) -> Floats:
    """For a new row that has the class, before each group of equal scores and after the last."""
    rows_before, hits_before = (np.concatenate([[0], counts.cumsum(dtype=np.int64)]) for counts in (sizes, hits))
    bounds = np.empty(len(rows_before))
    _fill_upper_bounds(rows_before, hits_before, np.empty_like(rows_before), bounds)
    return bounds


@inlined
def _is_no_steeper(x: int, y: int, x_one: int, y_one: int, x_other: int, y_other: int) -> bool:
    """Whether the line from (x, y) to the one point rises no faster than that to the other."""
    return (y_one - y) * (x_other - x) <= (y_other - y) * (x_one - x)


@kernel
def _fill_upper_bounds(xs: Ints, ys: Ints, hull: Ints, bounds: Floats) -> None:
    """The fitted share is the slope of the lower convex hull of the running sums.

    A new row with the class moves the points before it one down and one to the left. Its bound is the slope of the
    edge from one of those, (x, y), to a corner of the hull of the others. Both ends only ever move right.
    """
    check_shapes(len(xs) == len(ys) == len(hull) == len(bounds))
    n_corners = 0
    for i in range(len(xs)):
        while n_corners > 1:
            before, last = hull[n_corners - 2], hull[n_corners - 1]
            if not _is_no_steeper(xs[before], ys[before], xs[i], ys[i], xs[last], ys[last]):
                break
            n_corners -= 1
        hull[n_corners] = i
        n_corners += 1

    x, y, corner = -1, -1, 0
    for i in range(len(xs)):
        if _is_no_steeper(x, y, xs[i] - 1, ys[i] - 1, xs[hull[corner]], ys[hull[corner]]):
            x, y = xs[i] - 1, ys[i] - 1
            while corner + 1 < n_corners:
                own, following = hull[corner], hull[corner + 1]
                if not _is_no_steeper(x, y, xs[following], ys[following], xs[own], ys[own]):
                    break
                corner += 1
        bounds[i] = (ys[hull[corner]] - y) / (xs[hull[corner]] - x)


@kernel
def _fill_heights(edges: Floats, heights: Floats, scores: Floats, found: Floats) -> None:
    check_shapes(len(heights) == len(edges) + 1 and len(found) == len(scores))
    for i in range(len(scores)):
        found[i] = heights[first_at_least(edges, 0, len(edges), scores[i])]
