"""A heavy-tailed ellipsoid per class over the quantities: quadratic discriminant analysis, shrunk toward linear."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sepset.models.learned.affine import Affine, AffineForm
from sepset.models.learned.term import Block, Lesson, Term
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.forms import ArrayOf, Fields, Sizes, require

MOST_WORK = 160_000  # classes times quantities squared
TAILS = 10  # degrees of freedom
LEAST = -15.0  # log-likelihood, beside the best class's
ROWS_AT_ORIGIN = 0.2  # imagined in each class, so that an empty one has a mean
DIAGONAL_SHARE, LEAST_VARIANCE = 0.3, 0.002  # added to the pooled variances; the first, per quantity per row


@dataclass(frozen=True)
class Gaussian(Term):
    inputs: Ints
    whiten: Affine  # to (classes times quantities)
    log_scales: Array  # by class

    name, description, usual_weight, cost = "gaussian", "the classes' shapes", 0.35, 2
    form = Fields(
        inputs=ArrayOf("i8", "quantities", within=(0, "inputs")),
        whiten=AffineForm("whitened", "quantities"),
        log_scales=ArrayOf("f4", "classes"),
    )

    def __call__(self, rows: Block) -> Array:
        white = self.whiten(rows.inputs[self.inputs]).reshape(len(self.log_scales), len(self.inputs), -1)
        distances = np.square(white, out=white).sum(axis=1)
        scores = np.float32(-(len(self.inputs) + TAILS) / 2) * np.log(1 + distances / TAILS) - self.log_scales[:, None]
        return np.maximum(scores - scores.max(axis=0), np.float32(LEAST))

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array] | None:
        n_classes, labels = len(lesson.shares), lesson.labels
        most = int(np.sqrt(MOST_WORK / n_classes))
        inputs = np.flatnonzero(lesson.input_levels < 0)[:most]  # the most telling come first
        if not len(inputs):
            return None
        points = lesson.rows.inputs[inputs].T.astype(np.float64)
        held_out = lesson.held_out(lambda rows: cls._of(inputs, points[rows], labels[rows], n_classes))
        return cls._of(inputs, points, labels, n_classes), held_out

    @classmethod
    def _of(cls, inputs: Ints, points: Floats, labels: Ints, n_classes: int) -> Self:
        (n_rows, width), sizes = points.shape, np.bincount(labels, minlength=n_classes)
        by_class = np.split(points[labels.argsort(kind="stable")], sizes.cumsum()[:-1])
        means = np.array([own.sum(axis=0) / (len(own) + ROWS_AT_ORIGIN) for own in by_class])
        scatters = np.array([(own - mean).T @ (own - mean) for own, mean in zip(by_class, means, strict=True)])
        pooled = scatters.sum(axis=0) / n_rows
        pooled += np.diag(DIAGONAL_SHARE * width / n_rows * np.diag(pooled) + LEAST_VARIANCE)
        pooled_rows = width / 2 + 2  # imagined in each class, with the pooled shape
        roots = np.linalg.cholesky((scatters + pooled_rows * pooled) / (sizes[:, None, None] + pooled_rows))
        whiten = np.linalg.inv(roots)
        log_scales = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1).astype(np.float32)
        return cls(inputs, Affine.of(whiten.reshape(-1, width), -(whiten @ means[:, :, None]).ravel()), log_scales)

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        require(0 < sizes["whitened"] == sizes["classes"] * sizes["quantities"], "whiten")
        return cls(**fields)
