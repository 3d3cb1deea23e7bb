"""Which rows design the model. That follows from the seed and the rows' positions."""

import math

import numpy as np

from sepset.runtime.arrays import Ints
from sepset.runtime.hashing import Stream, uniforms
from sepset.runtime.threads import spans


def design_size(n_rows: int, share: float, most: int, fewest_ranked: int, min_size: int = 0) -> int:
    """About `share` of the rows. The rest are one short of a multiple of `fewest_ranked + 1`, to waste no coverage."""
    step = fewest_ranked + 1
    n_ranked = max(round((1 - share) * n_rows / step), 1) * step - 1
    if n_ranked > n_rows - min_size:  # too few rows for the level, or for `min_size` design rows beside them
        n_ranked = math.ceil((1 - share) * n_rows)
    return min(n_rows - n_ranked, most)


def design_positions(n_rows: int, size: int, seed: int) -> Ints:
    """The `size` positions with the lowest random numbers, in rising order."""
    chosen = np.empty(0, np.int64)
    for block in spans(n_rows if size else 0, 2**18):
        chosen = np.concatenate([chosen, np.arange(block.start, block.stop)])
        if len(chosen) > size:
            chosen = chosen[np.argpartition(uniforms(seed, Stream.DESIGN, chosen), size)[:size]]
    return np.sort(chosen)
