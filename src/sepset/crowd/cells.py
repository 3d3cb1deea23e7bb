"""What a row's own cells say of its label, from models that never saw that row's votes."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from sepset.encoding.frames import Frame
from sepset.encoding.labels import Classes
from sepset.encoding.new_values import NewValues
from sepset.errors import SepsetWarning, suppress_warnings
from sepset.fitted.chunks.chunk import DesignRows
from sepset.fitted.model import FittedModel
from sepset.models.learned.design import Design
from sepset.models.learned.recipe import held_out_terms
from sepset.models.learned.sources import Describer
from sepset.models.learned.term import BLOCK
from sepset.models.scores import probabilities
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.threads import in_threads, spans

MOST_TAUGHT, TAUGHT_CELLS, FEWEST_TAUGHT = 20_000, 5_000_000, 2_000  # rows, and rows times columns
WEIGHED_CELLS, FEWEST_WEIGHED = 50_000, 1_000  # rows times classes, and rows
WEIGHT_PENALTY, LOOSE, FIRM = 4.0, 0.3, 10.0  # on leaving the expected weights; the last two for the intercepts
MOST_STEPS = 30
LEAST_PROBABILITY = 1e-6  # that a fitted model's word is taken for


class CellScores(NamedTuple):
    """Several opinions of each row, as (opinions, rows, classes), whose weights are still to be fitted."""

    parts: Array
    intercept_penalty: float = LOOSE

    @classmethod
    def held_out(cls, frame: Frame, labels: Ints, n_classes: int, seed: int, threads: int) -> CellScores | None:
        """From the default model's terms, taught these labels. None where no column can help."""
        order = np.random.default_rng(seed).permutation(len(labels))  # tables are often sorted
        n_taught = int(np.clip(TAUGHT_CELLS // len(frame.names), FEWEST_TAUGHT, MOST_TAUGHT))
        taught, others = np.sort(order[:n_taught]), np.sort(order[n_taught:])
        shuffled = taught.searchsorted(order[:n_taught])
        rows = DesignRows(frame, labels.astype(np.int32)).take(taught)
        with suppress_warnings(SepsetWarning), NewValues().gathering():  # the fit that follows reports on the columns
            design = Design.of(Describer(*rows, n_classes, teachers=shuffled, threads=threads), frame.names)
            if not len(design.codes):
                return None
            encoder, mixture, held_out = held_out_terms(design.take(shuffled), seed, threads)
            if not held_out:
                return None
            parts = np.empty((len(held_out), len(labels), n_classes), np.float32)
            parts[:, taught[shuffled]] = np.transpose(held_out, (0, 2, 1))

            def score(span: slice) -> None:
                codes = encoder.encode(frame, others[span])
                scores = mixture.term_scores(codes, slice(0, codes.shape[1]))
                parts[:, others[span]] = np.transpose(scores, (0, 2, 1))

            list(in_threads(score, spans(len(others), BLOCK), threads))
        return cls(parts)

    @classmethod
    def of_model(cls, scores: Floats) -> CellScores:
        """From `model_scores`, which already know the classes' shares."""
        return cls(scores[None], FIRM)

    def log_probabilities(self, likelihoods: Floats) -> Floats:
        """(rows, classes), under the weights with which the votes, of these `likelihoods`, are likeliest.

        That allows for the workers' errors, which make the cells look less telling than they are.
        """
        n_parts, n_rows, n_classes = self.parts.shape
        step = -(-n_rows // max(WEIGHED_CELLS // n_classes, FEWEST_WEIGHED))
        parts, likelihoods = self.parts[:, ::step].astype(np.float64), likelihoods[::step]
        expected = np.concatenate([np.full(n_parts, 1 / n_parts), np.zeros(n_classes)])
        penalties = np.repeat([WEIGHT_PENALTY, self.intercept_penalty], [n_parts, n_classes])

        def loss_and_slope(weights: Floats) -> tuple[float, Floats]:
            prior = np.exp(_combined(parts, weights))
            joint = prior * likelihoods
            chance = joint.sum(axis=1, keepdims=True)
            excess, strain = prior - joint / chance, weights - expected
            slope = np.concatenate([np.tensordot(parts, excess, 2), excess.sum(axis=0)])
            return penalties @ strain**2 / 2 - np.log(chance).sum(), slope + penalties * strain

        bounds = [(0, None)] * n_parts + [(None, None)] * n_classes
        options = {"maxiter": MOST_STEPS}
        best = scipy.optimize.minimize(
            loss_and_slope, expected, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return _combined(self.parts, best.x)


def model_scores(model: FittedModel, X: Any, classes: Classes) -> Floats:
    """A fitted model's log-probabilities, as (rows, classes). The `classes` include its own."""
    with suppress_warnings(SepsetWarning), NewValues().gathering():  # the job that follows reports unseen categories
        own = probabilities(model.scores(X))
    shares = np.zeros((len(own), len(classes)))
    shares[:, classes.find(model.classes.values)] = own
    return np.log(np.maximum(shares, LEAST_PROBABILITY))


def _combined(parts: Array, weights: Floats) -> Floats:
    """The `weights` of the parts are followed by an intercept for each class."""
    scores = np.tensordot(weights[: len(parts)].astype(parts.dtype), parts, 1)
    return scipy.special.log_softmax(scores + weights[len(parts) :], axis=1)
