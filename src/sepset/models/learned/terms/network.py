"""Small neural networks, one per fold, trained side by side and then averaged."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from sepset.models.learned.affine import Affine, AffineForm
from sepset.models.learned.term import FOLDS, Block, Lesson, Term
from sepset.runtime.arrays import Array
from sepset.runtime.compiled import check_shapes, fused_kernel
from sepset.runtime.forms import Fields, ListOf, Sizes, require

WIDTHS = (64, 48, 32)
BATCH, ROWS_FOR_DOUBLE_BATCH = 128, 8000
EPOCHS, FEWEST_STEPS, MOST_STEPS, WARM_UP_STEPS = 40, 100, 2000, 10
RATE, DECAY, SPARSITY = 0.01, 0.3, 0.1
MEAN_UPTAKE, SQUARE_UPTAKE, EPSILON = 0.1, 0.02, 1e-6  # Adam's 1 - beta1, 1 - beta2 and epsilon
VALUES, SLOPES, MEANS, SQUARES = range(4)


@dataclass(frozen=True)
class Network(Term):
    nets: list[list[Affine]]  # each one's layers

    name, description, cost = "network", "neural networks", 40
    usual_weight = 0.3  # it is sure of itself
    form = Fields(nets=ListOf(ListOf(AffineForm("outputs", "width"))))

    def __call__(self, rows: Block) -> Array:
        outputs = []
        for *hidden, last in self.nets:
            values = rows.inputs
            for layer in hidden:
                values = layer(values, floor=0)
            outputs.append(last(values))
        return np.sum(outputs, axis=0)

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array]:
        inputs = lesson.rows.inputs.T.copy()
        centre = inputs.mean(axis=0)
        inputs -= centre
        nets = Nets([inputs.shape[1], *WIDTHS, len(lesson.shares)], np.random.default_rng(lesson.seed))
        nets.train(inputs, lesson)
        held_out = np.empty((len(inputs), len(lesson.shares)), np.float32)
        for fold in range(FOLDS):
            held_out[lesson.folds == fold] = nets.forward(inputs[lesson.folds == fold], slice(fold, fold + 1))[-1][0]
        # The first layer takes over the centring, and the last the averaging.
        nets.biases[0] -= centre[None, None] @ nets.weights[0]
        nets.weights[-1] /= FOLDS
        nets.biases[-1] /= FOLDS
        layers = list(zip(nets.weights, nets.biases, strict=True))
        return cls([[Affine.of(w[fold].T, b[fold, 0]) for w, b in layers] for fold in range(FOLDS)]), held_out.T

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        require(fields["nets"], "nets")
        for layers in fields["nets"]:
            given = [sizes["inputs"], *(len(layer.bias) for layer in layers)]
            require(layers and given == [*(layer.n_inputs for layer in layers), sizes["classes"]], "layers")
        return cls(**fields)


class Nets:
    """Weights are (folds, inputs, outputs). All parameters are views of one vector, and so are their slopes."""

    def __init__(self, sizes: list[int], random: np.random.Generator) -> None:
        shapes = [(FOLDS, a, b) for a, b in pairwise(sizes)] + [(FOLDS, 1, b) for b in sizes[1:]]
        ends, depth = np.cumsum(np.prod(shapes, axis=1)), len(sizes) - 1
        self.random, self.state, self.n_weights = random, np.zeros((4, ends[-1]), np.float32), int(ends[depth - 1])
        values, slopes = (
            [part.reshape(shape) for part, shape in zip(np.split(self.state[row], ends[:-1]), shapes, strict=True)]
            for row in (VALUES, SLOPES)
        )
        self.weights, self.biases = values[:depth], values[depth:]
        self.weight_slopes, self.bias_slopes = slopes[:depth], slopes[depth:]
        for weights in self.weights[:-1]:  # the last layer starts at 0, and so at the class shares
            weights[:] = random.standard_normal(weights.shape) / np.sqrt(weights.shape[1])

    def forward(self, inputs: Array, folds: slice = slice(None)) -> list[Array]:
        """The inputs, and each layer's outputs."""
        values = [inputs]
        for weights, bias in zip(self.weights, self.biases, strict=True):
            if len(values) > 1:
                np.maximum(values[-1], 0, out=values[-1])
            values.append(values[-1] @ weights[folds])
            values[-1] += bias[folds]
        return values

    def find_slopes(self, inputs: Array, targets: Array, shares: Array, row_weights: Array) -> None:
        """Of the log loss, with the rows weighed as (folds, rows). A net's outputs add to the log of the `shares`."""
        *values, logits = self.forward(inputs)
        error, ones = np.empty_like(logits), np.ones((1, len(inputs)), np.float32)
        _fill_errors(logits, shares, targets, row_weights, error)
        for layer in reversed(range(len(values))):
            np.matmul(values[layer].swapaxes(-1, -2), error, out=self.weight_slopes[layer])
            np.matmul(ones, error, out=self.bias_slopes[layer])
            if layer:
                error = error @ self.weights[layer].swapaxes(1, 2)
                error *= values[layer] > 0

    def descend(self, rate: float, step: int) -> None:
        """Adam with weight decay, and then a group lasso on the first layer, so that useless inputs drop out."""
        _adam(self.state, self.n_weights, np.float32(rate), np.float32(1 / (1 - (1 - SQUARE_UPTAKE) ** step)))
        _shrink_inputs(self.weights[0], np.float32(rate * SPARSITY))

    def train(self, inputs: Array, lesson: Lesson) -> None:
        """Every net sees the same batch, and ignores the rows of its own fold."""
        n_rows, targets, shares = len(inputs), lesson.one_hot.T.copy(), lesson.shares.astype(np.float32)
        batch = min(n_rows, 2 * BATCH if n_rows > ROWS_FOR_DOUBLE_BATCH else BATCH)
        steps = int(np.clip(EPOCHS * n_rows / batch, FEWEST_STEPS, MOST_STEPS))
        order = np.concatenate([self.random.permutation(n_rows) for _ in range(steps * batch // n_rows + 1)])
        row_weights = ((lesson.folds != np.arange(FOLDS)[:, None]) / batch).astype(np.float32)
        for step in range(1, steps + 1):
            rows = order[(step - 1) * batch : step * batch]
            self.find_slopes(inputs[rows], targets[rows], shares, row_weights.take(rows, axis=1))
            self.descend(RATE * min(step / WARM_UP_STEPS, 1 - step / (steps + 1)), step)


@fused_kernel
def _fill_errors(logits: Array, shares: Array, targets: Array, row_weights: Array, out: Array) -> None:
    """The weighted slope of the log loss in each logit: its probability, less its target."""
    check_shapes(logits.shape == out.shape and logits.shape[:2] == row_weights.shape)
    check_shapes(logits.shape[1:] == targets.shape and 0 < len(shares) == targets.shape[1])
    for fold in range(len(logits)):
        for row in range(len(targets)):
            own, error, top, total = logits[fold, row], out[fold, row], logits[fold, row, 0], np.float32(0)
            for k in range(len(own)):
                top = max(top, own[k])
            for k in range(len(own)):
                error[k] = shares[k] * np.exp(max(own[k] - top, np.float32(-20)))
                total += error[k]
            for k in range(len(own)):
                error[k] = (error[k] / total - targets[row, k]) * row_weights[fold, row]


@fused_kernel
def _adam(state: Array, n_weights: int, rate: np.float32, correction: np.float32) -> None:
    """Biases, which follow the first `n_weights` values, do not decay. The warm-up stands in for correcting `means`."""
    check_shapes(len(state) == 4)
    values, slopes, means, squares = state[VALUES], state[SLOPES], state[MEANS], state[SQUARES]
    for i in range(len(values)):
        slope = slopes[i] + np.float32(1e-15)  # keeps idle parameters clear of slow subnormal numbers
        means[i] += np.float32(MEAN_UPTAKE) * (slope - means[i])
        squares[i] += np.float32(SQUARE_UPTAKE) * (slope * slope - squares[i])
        decay = np.float32(DECAY) * values[i] if i < n_weights else np.float32(0)
        values[i] -= rate * (means[i] / (np.sqrt(squares[i] * correction) + np.float32(EPSILON)) + decay)


@fused_kernel
def _shrink_inputs(weights: Array, step: np.float32) -> None:
    """Take `step` off the root mean square of each input's weights."""
    for fold in range(len(weights)):
        for i in range(weights.shape[1]):
            own, square = weights[fold, i], np.float32(1e-18)
            for j in range(len(own)):
                square += own[j] * own[j]
            scale = max(np.float32(1) - step / np.sqrt(square / np.float32(len(own))), np.float32(0))
            for j in range(len(own)):
                own[j] *= scale
