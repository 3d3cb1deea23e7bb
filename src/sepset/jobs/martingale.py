"""A test martingale: capital that grows by betting that p-values are not uniform."""

import math

import numpy as np

from sepset.runtime.arrays import Floats
from sepset.runtime.compiled import check_shapes, kernel

JUMP_RATES = np.array([1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1])


class Jumpers:
    """The mean of Simple Jumper martingales, one per jump rate."""

    def __init__(self) -> None:
        self._capital = np.tile([1 / 3, 1 / 3, 1 / 3, 0], (len(JUMP_RATES), 1))  # three shares, and a logarithm

    def log_evidence(self, p_values: Floats) -> Floats:
        """After each of the next p-values, to base 10."""
        logs = np.empty((len(JUMP_RATES), len(p_values)))
        for rate, capital, own in zip(JUMP_RATES, self._capital, logs, strict=True):
            _simple_jumper(p_values, rate, capital, own)
        return (np.logaddexp.reduce(logs, axis=0) - math.log(len(logs))) / math.log(10)


@kernel
def _simple_jumper(p_values: Floats, rate: float, state: Floats, logs: Floats) -> None:
    """Capital is shared among bets on low p-values, on nothing and on high ones, and a little is mixed at each step."""
    check_shapes(len(logs) == len(p_values) and len(state) == 4)
    low, level, high, total = state[0], state[1], state[2], state[3]
    for i in range(len(p_values)):
        low = ((1 - rate) * low + rate / 3) * (1.5 - p_values[i])
        level = (1 - rate) * level + rate / 3
        high = ((1 - rate) * high + rate / 3) * (0.5 + p_values[i])
        capital = low + level + high
        low = low / capital
        level = level / capital
        high = high / capital
        total = total + math.log(capital)
        logs[i] = total
    state[0], state[1], state[2], state[3] = low, level, high, total
