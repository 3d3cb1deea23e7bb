"""Guesses for blanked columns, from the rest of the row: the conditional mean, as if the inputs were Gaussian."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from sepset.models.learned.affine import Affine
from sepset.models.learned.inputs import Inputs
from sepset.models.learned.term import Block
from sepset.runtime.arrays import Array, Bools, Ints
from sepset.runtime.blas import limit_blas_threads
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.forms import MODERATE, ArrayOf, Fields, Sizes, Storable, require

MOST_ROWS = 8_000
RIDGE_SHARE, LEAST_RIDGE = 0.3, 0.003  # added to the variances; the first, per input per row
WAYS, FEW_COLUMNS = 3, 3
FEW_INPUTS = 32  # BLAS solves so small a system on one thread in any case


@dataclass(frozen=True)
class Imputer(Storable):
    means: Array
    precision: Array  # the inverse of the inputs' covariance, from which the guesses for any columns follow

    form = Fields(means=ArrayOf("f4", "inputs"), precision=ArrayOf("f4", "inputs", "inputs", within=MODERATE))

    @classmethod
    def fit(cls, inputs: Array) -> Self:
        """From the design rows' (inputs, rows)."""
        points = inputs[:, :MOST_ROWS].astype(np.float64)
        (width, n_rows), means = points.shape, points.mean(axis=1)
        points -= means[:, None]
        covariance = points @ points.T / n_rows
        covariance += np.diag(RIDGE_SHARE * width / n_rows * np.diag(covariance) + LEAST_RIDGE)
        return cls(means.astype(np.float32), np.linalg.inv(covariance).astype(np.float32))

    @classmethod
    def restored(cls, fields: dict[str, Array], sizes: Sizes) -> Self:
        require((np.diag(fields["precision"]) > 0).all(), "precision")
        return cls(**fields)

    def filling(self, inputs: Inputs, columns: Bools) -> Filling:
        """For the marked ones of the `inputs`' columns."""
        blank = np.flatnonzero(columns[inputs.input_columns])
        rows = self.precision[blank].astype(np.float64)
        with limit_blas_threads() if len(blank) > FEW_INPUTS else nullcontext():
            slopes = -np.linalg.solve(rows[:, blank], rows)
        slopes[:, blank] = 0
        guess = Affine.of(slopes, self.means[blank] - (slopes * self.means).sum(axis=1))
        blanked = [
            BlankColumn(column, blank[inputs.input_columns[blank] == column], inputs.columns[column].bin_values)
            for column in np.flatnonzero(columns).tolist()
        ]
        return Filling(columns, blank, guess, blanked)


class BlankColumn(NamedTuple):
    number: int
    inputs: Ints
    bin_values: Array | None  # None for categories


class Filling(NamedTuple):
    is_blank: Bools  # by column
    blank: Ints  # inputs
    guess: Affine
    columns: list[BlankColumn]

    @property
    def n_ways(self) -> int:
        """A blend of categories is like no row that the terms have seen. So a few are filled in several ways."""
        has_categories = any(column.bin_values is None for column in self.columns)
        return WAYS if has_categories and len(self.columns) <= FEW_COLUMNS else 1

    def fill(self, rows: Block, way: int = 0) -> None:
        if len(self.blank):
            rows.inputs[self.blank] = self.guess(rows.inputs)
        for place, (number, own, bin_values) in enumerate(self.columns):
            if bin_values is not None:
                _nearest_bins(rows.inputs[own[0]], bin_values, rows.levels[number])
            elif not len(own):
                rows.levels[number] = 0
            elif self.n_ways == 1:
                rows.levels[number] = rows.inputs[own].argmax(axis=0) + 1
            else:
                chosen = _at_quantile(rows.inputs[own], ((way + place) % WAYS + 0.5) / WAYS)
                rows.levels[number], rows.inputs[own] = chosen + 1, np.arange(len(own))[:, None] == chosen


def _at_quantile(chances: Array, quantile: float) -> Ints:
    """For each row of rough (categories, rows) `chances`, a category."""
    so_far = np.maximum(chances, 1e-6).cumsum(axis=0)
    return (so_far < quantile * so_far[-1]).sum(axis=0)


@kernel
def _nearest_bins(guesses: Array, bin_values: Array, levels: Array) -> None:
    """The values rise with the bins, but are 0 for those that no design row was in."""
    check_shapes(len(guesses) == len(levels))
    levels[:] = 1
    below = np.float32(-np.inf)
    for level in range(1, len(bin_values)):
        if bin_values[level] != 0:
            halfway, below = (below + bin_values[level]) / np.float32(2), bin_values[level]
            for row in range(len(levels)):
                levels[row] = level if guesses[row] > halfway else levels[row]
