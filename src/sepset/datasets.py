"""The LED display problem, on which both papers experiment."""

from typing import Any

import numpy as np

from sepset.errors import InputError
from sepset.runtime.arrays import Ints

#: Each digit's ideal image: top, upper left, upper right, middle, lower left, lower right, bottom.
LED_DIGITS: Ints = np.array(
    [
        [1, 1, 1, 0, 1, 1, 1],
        [0, 0, 1, 0, 0, 1, 0],
        [1, 0, 1, 1, 1, 0, 1],
        [1, 0, 1, 1, 0, 1, 1],
        [0, 1, 1, 1, 0, 1, 0],
        [1, 1, 0, 1, 0, 1, 1],
        [1, 1, 0, 1, 1, 1, 1],
        [1, 0, 1, 0, 0, 1, 0],
        [1, 1, 1, 1, 1, 1, 1],
        [1, 1, 1, 1, 0, 1, 1],
    ]
)


def make_led(n_samples: int = 1000, *, noise: float = 0.1, random_state: Any = None) -> tuple[Ints, Ints]:
    """Random digits on a seven-segment display, each segment of which is wrong with probability `noise`.

    Returns the segments, as (n_samples, 7) zeros and ones, and the digits.

    >>> X, y = make_led(2, noise=0, random_state=1)
    >>> y.tolist(), X[0].tolist()
    ([4, 5], [0, 1, 1, 1, 0, 1, 0])
    """
    if not 0 <= noise <= 1:
        raise InputError(f"noise is a probability, from 0 to 1, and is {noise!r}.")
    random = np.random.default_rng(random_state)
    digits = random.integers(10, size=n_samples)
    return LED_DIGITS[digits] ^ (random.random((n_samples, 7)) < noise), digits
