"""Quantities as bins. Bin 0 holds the gaps, and text that is no number.

A code's lowest byte is its bin, and scores read nothing else. The rest says how far a number lies beyond the range
that the design rows had.
"""

import numpy as np

from sepset.runtime.arrays import Codes, Floats
from sepset.runtime.compiled import check_shapes, kernel

MAX_LEVELS = 256  # bins and the gap fit in a byte
MOST_BINS = MAX_LEVELS - 2
BEYOND = MAX_LEVELS  # added to a bin once for a number beyond the range, and again for each of these:
FAR, VERY_FAR = 1.0, 10.0  # how far beyond it, in widths of the range
UNLIMITED = float(np.finfo(float).max)  # as the end of a range, since model files hold finite numbers only
OUT_OF_ORDER = 0.1  # the steps one way, as a share of those the other way, in a column that still follows the rows
MARGIN_ROWS = 25  # a range is widened by its outermost bin, and by so many mean distances between its values


def are_whole(values: Floats) -> bool:
    """Gaps and infinities aside."""
    return not np.any(values[np.isfinite(values)] % 1)


def quantile_edges(values: Floats, n_bins: int) -> Floats:
    """Edges, halfway between neighbouring values, that cut `values` into at most `n_bins` of similar size."""
    points, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    below = np.arange(len(points) - 1)
    if len(points) > n_bins:
        # A value that fills several bins alone, such as 0 in a column of payments, takes the share of one.
        filled = np.cumsum(np.minimum(counts, max(1, int(counts.sum()) // n_bins)))
        below = np.unique(np.searchsorted(filled, filled[-1] * np.arange(1, n_bins) / n_bins))
        below = below[below < len(points) - 1]
    return points[below] / 2 + points[below + 1] / 2


def spreading_edges(values: Floats) -> Floats:
    """For too few `values` to show a spread: edges around their middle, or around 0, at distances that double."""
    finite = values[np.isfinite(values)]
    middle = float(np.clip(np.sort(finite)[len(finite) // 2], -1e300, 1e300)) if len(finite) else 0.0
    distances = abs(middle) * 2.0 ** np.arange(-3, 4) if middle else 2.0 ** np.arange(-10, 32)
    return np.unique(middle + np.concatenate([-distances, [0], distances]))


def usual_range(values: Floats, edges: Floats, is_date: bool) -> Floats | None:
    """That of the `values`, with a margin that chance seldom exceeds. None where there are no bins.

    Dates, and numbers that follow the rows' order, get no margin: what lies just beyond them is the future.
    """
    if not len(edges):
        return None
    finite = values[np.isfinite(values)]
    low, high = extremes = np.array([finite.min(), finite.max()])
    rises, falls = np.count_nonzero(finite[1:] > finite[:-1]), np.count_nonzero(finite[1:] < finite[:-1])
    if not is_date and min(rises, falls) > OUT_OF_ORDER * max(rises, falls):
        with np.errstate(over="ignore"):
            outermost_bins, widths = extremes - edges[[0, -1]], extremes - extremes[::-1]
            low, high = extremes + outermost_bins + widths * (MARGIN_ROWS / len(finite))
    return np.clip([min(low, np.nanmin(values)), max(high, np.nanmax(values))], -UNLIMITED, UNLIMITED)


def padded(edges: list[Floats]) -> Floats:
    """One row of edges per column, filled up with infinity so that a search takes a fixed number of steps."""
    width = 1 << max(map(len, edges), default=0).bit_length()
    out = np.full((len(edges), width), np.inf)
    for row, column_edges in zip(out, edges, strict=True):
        row[: len(column_edges)] = column_edges
    return out


@kernel
def assign_bins(values: Floats, edges: Floats, ranges: Floats, out: Codes) -> None:
    """Bin the (columns, rows) `values` by `padded` edges: 1 plus the number of edges below the value."""
    check_shapes(values.shape == out.shape and len(edges) == len(values) and ranges.shape == (len(values), 2))
    for column in range(len(values)):
        own_edges, own_values, bins = edges[column], values[column], out[column]
        bins[:] = 0
        step = np.uint64(len(own_edges) // 2)
        while step:  # one step of every row's binary search at a time, which vectorises
            for i in range(len(bins)):
                bins[i] += step if own_edges[bins[i] + step - np.uint64(1)] < own_values[i] else np.uint64(0)
            step >>= np.uint64(1)
        low, high, any_beyond = ranges[column, 0], ranges[column, 1], False
        for i in range(len(bins)):
            bins[i] = bins[i] + np.uint64(1) if own_values[i] == own_values[i] else np.uint64(0)
            any_beyond |= (own_values[i] < low) | (own_values[i] > high)
        for i in range(len(bins) if any_beyond else 0):
            if own_values[i] < low or own_values[i] > high:
                widths = max(low - own_values[i], own_values[i] - high) / (high - low)
                bins[i] += np.uint64(BEYOND * (1 + (widths > FAR) + (widths > VERY_FAR)))
