"""Non-negative weights for a sum of scores, by penalised logistic regression."""

from typing import NamedTuple

import numpy as np
import scipy

from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.threads import in_threads, spans


class Fit(NamedTuple):
    weights: Floats
    proba: Array  # (classes, rows)
    loss: float


def fit_weights(
    parts: Array, labels: Ints, start: Floats, centre: Floats, penalty: Floats, steps: int, threads: int
) -> Fit:
    """Newton steps on log loss plus `penalty / 2 * (weights - centre) ** 2`. `parts` is (parts, classes, rows).

    A negative weight could read the label out of a leave-one-out count, so each step keeps them non-negative.
    """
    n_parts, n_classes, n_rows = parts.shape
    blocks = spans(n_rows, max(64, 2**18 // (n_parts * n_classes)))

    def evaluate(weights: Floats) -> Fit:
        scores = (weights.astype(np.float32) @ parts.reshape(n_parts, -1)).reshape(n_classes, n_rows)
        scores -= scores.max(axis=0)
        proba = np.exp(np.maximum(scores, -30))  # smaller ones would lead to slow subnormal products
        total = proba.sum(axis=0)
        loss = (np.log(total) - scores[labels, np.arange(n_rows)]).sum(dtype=np.float64)
        return Fit(weights, proba / total, float(loss + penalty @ (weights - centre) ** 2 / 2))

    def derivatives(rows: slice) -> tuple[Floats, Floats]:
        block, proba = parts[:, :, rows], fit.proba[:, rows]
        centred = block - np.einsum("tkn,kn->tn", block, proba)[:, None]
        slope = -centred[:, labels[rows], np.arange(block.shape[2])].sum(axis=1, dtype=np.float64)
        centred *= np.sqrt(proba)
        flat = centred.reshape(n_parts, -1)
        return slope, flat @ flat.T

    fit = evaluate(start)
    for _ in range(steps):
        slope, curvature = penalty * (fit.weights - centre), np.diag(penalty)
        for block_slope, block_curvature in in_threads(derivatives, blocks, threads):
            slope, curvature = slope + block_slope, curvature + block_curvature
        curvature[np.diag_indices(n_parts)] *= 1 + 1e-4  # single precision can leave it short of positive definite
        root = scipy.linalg.cholesky(curvature, check_finite=False)
        target = root @ fit.weights - scipy.linalg.solve_triangular(root, slope, trans="T", check_finite=False)
        step = scipy.optimize.nnls(root, target, maxiter=50 * n_parts)[0] - fit.weights
        tries = (evaluate(fit.weights + step / 2**halvings) for halvings in range(8))
        before, fit = fit, next((tried for tried in tries if tried.loss < fit.loss), fit)
        if before.loss - fit.loss < 1e-4 * n_rows:
            break
    return fit
