"""A matrix product that gives every row the same bits in any batch, which BLAS does not promise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.runtime.arrays import Array
from sepset.runtime.compiled import check_shapes, fused_kernel, inlined
from sepset.runtime.forms import ArrayOf, Fields, Form, Size, Sizes, require

TILE = 4
STRETCH = 256  # rows multiplied at a time, which stay in the processor's cache
LANES = 16  # blocks are a multiple of this many rows wide, so that all rows take the vectorised path
NEGLIGIBLE = 1e-20  # smaller weights become 0, since they would lead to slow subnormal numbers


@dataclass(frozen=True)
class Affine:
    """`weights @ inputs + bias`, for inputs of (inputs, rows)."""

    padded: Array  # the weights, filled with zeros to whole tiles on both sides
    bias: Array
    n_inputs: int

    @classmethod
    def of(cls, weights: Array, bias: Array | float = 0.0) -> Affine:
        n_outputs, n_inputs = weights.shape
        padded = np.zeros((whole(n_outputs, TILE), whole(n_inputs, TILE)), np.float32)
        padded[:n_outputs, :n_inputs] = np.where(np.abs(weights) < NEGLIGIBLE, 0, weights)
        return cls(padded, np.full(n_outputs, bias, np.float32), n_inputs)

    @property
    def weights(self) -> Array:
        return self.padded[: len(self.bias), : self.n_inputs]

    def __call__(self, inputs: Array, floor: float = -np.inf) -> Array:
        out = np.empty((len(self.padded), inputs.shape[1]), np.float32)
        _multiply(self.padded, self.bias, self.n_inputs, inputs, np.float32(floor), out)
        return out[: len(self.bias)]


class AffineForm(Form):
    def __init__(self, n_outputs: Size, n_inputs: Size) -> None:
        self.fields = Fields(weights=ArrayOf("f4", n_outputs, n_inputs), bias=ArrayOf("f4", n_outputs))

    def write(self, value: Affine) -> dict[str, Any]:
        return self.fields.write({"weights": value.weights, "bias": value.bias})

    def read(self, stored: Any, sizes: Sizes) -> Affine:
        fields = self.fields.read(stored, sizes)
        require(fields["weights"].size, "weights")
        return Affine.of(**fields)


def whole(size: int, step: int) -> int:
    return -(-size // step) * step


@inlined
def _tile(weights: Array, i: int) -> tuple[float, float, float, float]:
    return weights[i], weights[i + 1], weights[i + 2], weights[i + 3]


@fused_kernel
def _multiply(weights: Array, bias: Array, n_inputs: int, inputs: Array, floor: np.float32, out: Array) -> None:
    check_shapes(len(inputs) == n_inputs <= weights.shape[1] and out.shape == (len(weights), inputs.shape[1]))
    check_shapes(len(weights) % TILE == weights.shape[1] % TILE == 0 and len(bias) > 0)
    last = len(inputs) - 1  # stands in for the padding, whose weights are 0
    for first in range(0, out.shape[1], STRETCH):
        rows = slice(first, min(first + STRETCH, out.shape[1]))
        for o in range(0, len(out), TILE):
            for tile in range(TILE):
                out[o + tile][rows] = bias[min(o + tile, len(bias) - 1)]
            a, b, c, d = out[o][rows], out[o + 1][rows], out[o + 2][rows], out[o + 3][rows]
            for i in range(0, len(inputs), TILE):
                p, q = inputs[i][rows], inputs[min(i + 1, last)][rows]
                r, s = inputs[min(i + 2, last)][rows], inputs[min(i + 3, last)][rows]
                a0, a1, a2, a3 = _tile(weights[o], i)
                b0, b1, b2, b3 = _tile(weights[o + 1], i)
                c0, c1, c2, c3 = _tile(weights[o + 2], i)
                d0, d1, d2, d3 = _tile(weights[o + 3], i)
                for row in range(len(a)):
                    w, x, y, z = p[row], q[row], r[row], s[row]
                    a[row] = a[row] + a0 * w + a1 * x + a2 * y + a3 * z
                    b[row] = b[row] + b0 * w + b1 * x + b2 * y + b3 * z
                    c[row] = c[row] + c0 * w + c1 * x + c2 * y + c3 * z
                    d[row] = d[row] + d0 * w + d1 * x + d2 * y + d3 * z
            for row in range(len(a)):
                a[row], b[row] = max(a[row], floor), max(b[row], floor)
                c[row], d[row] = max(c[row], floor), max(d[row], floor)
