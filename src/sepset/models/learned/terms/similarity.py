"""Kernel ridge regression: a row is scored by its similarity to some landmark rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from sepset.models.learned.affine import Affine, AffineForm
from sepset.models.learned.term import Block, Lesson, Term
from sepset.models.learned.terms.forest import column_importance
from sepset.runtime.arrays import Array, Floats
from sepset.runtime.forms import FLAG, Fields

LANDMARKS, MOST_ROWS = 512, 8_000
TRIAL_LANDMARKS, TRIAL_ROWS = 200, 1_200  # on which the width is chosen
SHAPES = (
    (0.25, False),
    (1.0, False),
    (3.0, False),
    (8.0, False),
    (0.5, True),
    (4.0, True),
)  # sharpness, and whether rough
RIDGES = (1e-3, 1e-2, 0.1, 1.0)
FARTHEST = -30.0  # in log similarity


@dataclass(frozen=True)
class Similarity(Term):
    """The log similarity -|x - a|^2 is 2 a.x - |a|^2 - |x|^2."""

    closeness: Affine
    length: Affine  # of the squared inputs
    votes: Affine
    is_rough: bool  # whether similarity falls with the distance, rather than with its square

    name, description, cost = "similarity", "similarity to known rows", 15
    usual_weight = 5.0  # its scores are differences of probabilities, not of logarithms
    form = Fields(
        closeness=AffineForm("landmarks", "inputs"),
        length=AffineForm(1, "inputs"),
        votes=AffineForm("classes", "landmarks"),
        is_rough=FLAG,
    )

    def __call__(self, rows: Block) -> Array:
        similar = self.closeness(rows.inputs)
        similar -= self.length(rows.inputs * rows.inputs)
        return self.votes(_similarity(similar, self.is_rough))

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array]:
        inputs = lesson.rows.inputs[:, :MOST_ROWS].T.astype(np.float64)
        targets = lesson.one_hot.T[:MOST_ROWS] - lesson.shares
        scales = column_importance(lesson)[lesson.input_columns] * np.where(lesson.input_levels < 0, 0.5, 1)
        scales /= 2 * scales @ inputs.var(axis=0) + 1e-12

        def trial(shape: tuple[float, bool]) -> float:
            return regress(
                inputs[:TRIAL_ROWS] * np.sqrt(shape[0] * scales), targets[:TRIAL_ROWS], TRIAL_LANDMARKS, shape[1]
            ).error

        sharpness, is_rough = min(SHAPES, key=trial)
        scales *= sharpness
        found = regress(inputs * np.sqrt(scales), targets, LANDMARKS, is_rough)
        landmarks = inputs[:LANDMARKS]
        closeness = Affine.of(2 * landmarks * scales, -(landmarks**2) @ scales)
        term = cls(closeness, Affine.of(scales[None]), Affine.of(found.votes.T), is_rough)
        return term, np.hstack([found.held_out.T, lesson.scores(term, np.arange(len(inputs), len(lesson.labels)))])


def _similarity(closeness: Array, is_rough: bool) -> Array:
    """From minus the squared distance, in place."""
    if is_rough:
        np.negative(np.sqrt(np.abs(closeness, out=closeness), out=closeness), out=closeness)
    return np.exp(np.maximum(closeness, FARTHEST, out=closeness), out=closeness)


class Regression(NamedTuple):
    error: float
    held_out: Floats
    votes: Floats


def regress(points: Floats, targets: Floats, n_landmarks: int, is_rough: bool) -> Regression:
    """With the ridge whose leave-one-out error, which has a closed form, is least."""
    lengths = (points * points).sum(axis=1)
    similar = _similarity(2 * points @ points[:n_landmarks].T - lengths[:, None] - lengths[:n_landmarks], is_rough)
    root = scipy.linalg.cholesky(
        similar[:n_landmarks] + 1e-6 * np.eye(similar.shape[1]), lower=True, check_finite=False
    )
    features = scipy.linalg.solve_triangular(root, similar.T, lower=True, check_finite=False).T
    strengths, directions = scipy.linalg.eigh(features.T @ features, driver="evd", check_finite=False)
    features = features @ directions
    projections, squares, fits = features.T @ targets, features * features, []
    for ridge in RIDGES:
        slopes = projections / (strengths + ridge)[:, None]
        residuals = (targets - features @ slopes) / (1 - squares @ (1 / (strengths + ridge)))[:, None]
        fits.append(Regression(float((residuals**2).sum()), targets - residuals, slopes))
    best = min(fits, key=lambda fit: fit.error)
    return best._replace(
        votes=scipy.linalg.solve_triangular(root, directions @ best.votes, trans="T", lower=True, check_finite=False)
    )
