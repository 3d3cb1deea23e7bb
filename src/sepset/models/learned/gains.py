"""What a table would add to the model, judged on the design rows with each left out of its own count."""

from typing import NamedTuple

import numpy as np

from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel, reduction, uint32


class Parent(NamedTuple):
    """The design rows, in the order of their cells in the table to be grown."""

    order: Ints
    bounds: Ints  # where each cell starts
    labels: Ints
    proba: Array  # (rows, classes), of the model so far
    tilt: Array  # proba times the parent's centred scores


def table_scores(cells: Ints, labels: Ints, logs: Array) -> Array:
    """`logs[k, N(x, k)]` for every class and row."""
    counts = np.zeros((cells.max(initial=0) + 1, len(logs)), np.int32)
    scores = np.empty((len(logs), len(cells)), np.float32)
    _fill_scores(cells, labels, logs, counts, scores)
    return scores


@kernel
def _fill_scores(cells: Ints, labels: Ints, logs: Array, counts: Ints, scores: Array) -> None:
    check_shapes(scores.shape == (counts.shape[1], len(cells)) and len(labels) == len(cells))
    check_shapes(logs.shape == (len(scores), len(cells) + 1))
    for i in range(len(cells)):
        check_shapes(cells[i] < len(counts) and labels[i] < len(logs))
        counts[cells[i], labels[i]] += 1
    for k in range(len(logs)):
        for i in range(len(cells)):
            scores[k, i] = logs[k, counts[cells[i], k] - (labels[i] == k)]


def growth_gains(
    cells: Ints, scores: Array, levels: Ints, labels: Ints, proba: Array, logs: Array, penalty: float
) -> Floats:
    """The second-order gain in log loss from growing a table by each row of `levels`, net of the table itself."""
    order = np.argsort(cells.astype(np.min_scalar_type(cells.max(initial=0))), kind="stable")
    bounds = np.concatenate([[0], np.cumsum(np.bincount(cells))])
    centred = scores - (proba * scores).sum(axis=0)
    tilt = proba * centred
    parent = Parent(order, bounds, labels[order], proba.T[order], tilt.T[order])
    shape = (levels.max(initial=0) + 1, len(logs))
    moments = np.empty((3, len(levels)))
    _moments(parent, levels, logs, np.zeros(shape, np.int32), np.zeros(shape, np.float32), moments)
    slope, variance, covariance = moments
    unexplained = variance - covariance**2 / ((tilt * centred).sum(dtype=np.float64) + penalty)
    return np.maximum(slope, 0) ** 2 / (np.maximum(unexplained, 0) + penalty)


@reduction
def _row_moments(by_level: Array, level: int, proba: Array, tilt: Array, row: int) -> tuple[float, float, float]:
    mean = square = product = np.float32(0)
    for k in range(by_level.shape[1]):
        weighted = proba[row, k] * by_level[level, k]
        mean += weighted
        square += weighted * by_level[level, k]
        product += tilt[row, k] * by_level[level, k]
    return float(mean), float(square), float(product)


@kernel
def _moments(parent: Parent, levels: Ints, logs: Array, counts: Ints, by_level: Array, out: Floats) -> None:
    """One parent cell at a time, so that the child's cells need no numbering. Leaves the scratch arrays zero."""
    n_rows, n_classes = parent.proba.shape
    check_shapes(levels.shape == (out.shape[1], n_rows) and len(out) == 3 and logs.shape == (n_classes, n_rows + 1))
    check_shapes(counts.shape == by_level.shape and counts.shape[1] == n_classes)
    for feature in range(len(levels)):
        own_levels = levels[feature]
        slope = variance = covariance = 0.0
        for cell in range(len(parent.bounds) - 1):
            rows = range(np.uint64(parent.bounds[cell]), np.uint64(parent.bounds[cell + 1]))
            if len(rows) < 2:  # a row alone has scores of 0
                continue
            for i in rows:
                level, label = uint32(own_levels[np.uint64(parent.order[i])]), uint32(parent.labels[i])
                check_shapes(level < len(counts))
                counts[level, label] += 1
                by_level[level, label] = logs[label, uint32(counts[level, label])]
            for i in rows:
                level, label = uint32(own_levels[np.uint64(parent.order[i])]), uint32(parent.labels[i])
                counted, left_out = by_level[level, label], logs[label, uint32(counts[level, label] - 1)]
                mean, square, product = _row_moments(by_level, level, parent.proba, parent.tilt, i)
                mean += parent.proba[i, label] * (left_out - counted)
                square += parent.proba[i, label] * (left_out * left_out - counted * counted)
                slope += left_out - mean
                variance += square - mean * mean
                covariance += product + parent.tilt[i, label] * (left_out - counted)
            for i in rows:
                level, label = uint32(own_levels[np.uint64(parent.order[i])]), uint32(parent.labels[i])
                counts[level, label], by_level[level, label] = 0, 0
        out[0, feature], out[1, feature], out[2, feature] = slope, variance, covariance
