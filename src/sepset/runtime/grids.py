"""Every combination of some columns' values."""

import math
from collections.abc import Sequence

import numpy as np

from sepset.runtime.arrays import Codes


def every_combination(values: Sequence[Codes]) -> Codes:
    """As (columns, combinations), with the last column changing fastest. `np.meshgrid` stops at 32 columns."""
    grid = np.empty((len(values), math.prod(map(len, values))), np.uint64)
    runs = 1  # how many times a column goes through its values
    for column, own in zip(grid, values, strict=True):
        column.reshape(runs, len(own), -1)[:] = own[:, None]
        runs *= len(own)
    return grid
