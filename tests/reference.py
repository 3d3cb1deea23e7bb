"""The slow, obvious implementation: add the row, count everything again, and compare exact fractions."""

import itertools
import math
import operator
from collections import Counter
from fractions import Fraction

import numpy as np


def tree_weights(rows, row, classes, tree, prior, without=None):
    """Equation 2 for each class of `row`, up to a common factor. `tree` lists (cluster, separator) columns.

    `rows` are the (x, y) that count, and `row` is an x. Distinct values are those of all of them.
    One row like `row` is taken out of class `without`.
    """

    def count(columns, k):
        return sum(y == k and all(x[c] == row[c] for c in columns) for x, y in rows) - (k == without)

    def weight(k):
        if len(tree) == 1:
            return Fraction(count(tree[0][0], k) + prior)
        total = Fraction(count((), k) + prior)
        for cluster, separator in tree:
            added = [c for c in cluster if c not in separator]
            values = {tuple(x[c] for c in added) for x in [row, *(x for x, _ in rows)]}
            below = count(separator, k) + prior * len(values)
            total *= Fraction(count(cluster, k) + prior) / below if below else 0
        return total

    return [weight(k) for k in classes]


def conformity(weights, label, measure):
    if measure == "conflicts":
        return weights[label] - sum(weights)
    shares = [weight / sum(weights) if sum(weights) else 0 for weight in weights]
    if measure == "probability":
        return shares[label]
    return max(shares) if shares.index(max(shares)) == label else -max(shares)


def tree_conformity(rows, i, classes, tree, measure="probability", prior=1, leave_one_out=True):
    x, y = rows[i]
    counted = rows[:i] + rows[i + 1 :] if leave_one_out else rows
    return conformity(tree_weights(counted, x, classes, tree, Fraction(prior)), classes.index(y), measure)


def p_value_range(rows, x, k, conformity_of, ranked, open_classes):
    """The p-value of label k for x with ties left out, and with ties counted."""
    rows = [*rows, (x, k)]
    sizes = Counter(y for _, y in rows)
    scores = [
        -math.inf if open_classes and sizes[rows[i][1]] == 1 else conformity_of(rows, i)
        for i in [*ranked, len(rows) - 1]
    ]
    return sum(s < scores[-1] for s in scores) / len(scores), sum(s <= scores[-1] for s in scores) / len(scores)


def tree_p_values(X, y, X_new, tree, *, classes=None, per_class=False, per_group=None, **scoring):
    """(2, rows, classes): the strict and the tied p-values."""
    rows, labels = list(zip(map(tuple, X), y, strict=True)), sorted(set(y if classes is None else classes))
    out = np.empty((2, len(X_new), len(labels)))
    for new, x in enumerate(map(tuple, X_new)):
        for position, k in enumerate(labels):
            ranked = [
                i
                for i, (other, label) in enumerate(rows)
                if (not per_class or label == k) and (per_group is None or other[per_group] == x[per_group])
            ]
            out[:, new, position] = p_value_range(
                rows,
                x,
                k,
                lambda rows, i: tree_conformity(rows, i, labels, tree, **scoring),
                ranked,
                open_classes=classes is None and not per_class,
            )
    return out


def learned_p_values(model, X, y, X_new):
    """The tied p-values of any fitted model with the probability measure, from its frozen weights alone."""
    from scipy.special import logsumexp

    from sepset.encoding.examples import Examples

    blueprint = model.fitted_model().blueprint
    soft, n = blueprint.soft_model, len(y)
    codes = np.hstack([blueprint.encoder.encode(blueprint.schema.frame_of(rows), slice(None)) for rows in (X, X_new)])
    layout, offsets, labels = soft.layout, soft.offsets(Examples.of_codes(codes)), np.searchsorted(model.classes_, y)
    cells = []
    for table in soft.factors.tables:
        entries = range(layout.starts[table], layout.starts[table + 1])
        features = [(codes[layout.sources[e]], layout.coarse_rows[e]) for e in entries]
        values = [
            column if coarse < 0 else layout.coarse[coarse][column.astype(np.uint8)] for column, coarse in features
        ]
        cells.append(np.unique(np.array(values, np.uint64).T, axis=0, return_inverse=True)[1].ravel())
    ranked = model.fitted_model().summary.ranked().positions
    out = np.empty((codes.shape[1] - n, len(model.classes_)))
    for new, k in np.ndindex(out.shape):
        rows = np.r_[:n, n + new]
        own = np.eye(out.shape[1])[np.r_[labels, k]]
        scores = offsets[rows]
        for table_cells, weight, smoothing in zip(cells, soft.factors.weights, soft.factors.smoothing, strict=True):
            counts = np.zeros((table_cells.max() + 1, out.shape[1]))
            np.add.at(counts, table_cells[rows], own)
            scores = scores + weight * np.log(counts[table_cells[rows]] - own * model.leave_one_out + smoothing)
        odds = (scores * own).sum(axis=1) - logsumexp(scores, b=1 - own, axis=1)
        if model.classes is None:
            odds[own @ own.sum(axis=0) == 1] = -np.inf
        out[new, k] = (1 + (odds[ranked] <= odds[-1] + 1e-9).sum()) / (len(ranked) + 1)
    return out


def backward_kernel(rows, tree):
    """Equation 2 over every configuration. `tree` lists all clusters and separators, and the label is column -1."""
    full = [(*x, y) for x, y in rows]

    def count(columns, z):
        return sum(all(row[c] == z[c] for c in columns) for row in full)

    kernel = {}
    for z in itertools.product(*(sorted(set(column)) for column in zip(*full, strict=True))):
        above = math.prod(count(cluster, z) for cluster, _ in tree)
        if above:
            kernel[z] = Fraction(above, len(rows) * math.prod(count(separator, z) for _, separator in tree[1:]))
    assert sum(kernel.values()) == 1
    return kernel


def hard_p_values(
    X,
    y,
    x,
    hard,
    soft,
    *,
    classes=None,
    per_class=False,
    per_group=None,
    measure="probability",
    prior=1,
    leave_one_out=True,
):
    """(2, classes): equation 3 with ties left out, and with ties counted."""
    labels, out = sorted(set(y if classes is None else classes)), []
    if per_group is not None:
        hard = [
            ((*cluster, per_group), (*separator, per_group) if i else ()) for i, (cluster, separator) in enumerate(hard)
        ]
    for k in labels:
        rows = [*zip(map(tuple, X), y, strict=True), (tuple(x), k)]

        def score(z, rows=rows):
            if classes is None and not per_class and sum(label == z[-1] for _, label in rows) == 1:
                return -math.inf
            weights = tree_weights(
                rows, z[:-1], labels, soft, Fraction(prior), without=z[-1] if leave_one_out else None
            )
            return conformity(weights, labels.index(z[-1]), measure)

        kernel = backward_kernel(rows, hard)
        kernel = {
            z: w
            for z, w in kernel.items()
            if (not per_class or z[-1] == k) and (per_group is None or z[per_group] == x[per_group])
        }
        own, scores, total = score((*x, k)), {z: score(z) for z in kernel}, sum(kernel.values())
        out.append(
            [
                sum(w for z, w in kernel.items() if compare(scores[z], own)) / total
                for compare in (operator.lt, operator.le)
            ]
        )
    return np.array(out, float).T
