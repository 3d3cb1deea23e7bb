"""How far a ranked row's conformity can move, given a bound on the change in one class's score."""

import math
from typing import NamedTuple

from sepset.ranking.odds import TIE
from sepset.runtime.compiled import inlined

LARGEST_EXPONENT = 600.0  # its exponential is still finite


class Bound(NamedTuple):
    """The score of the candidate's class changes by `-fall` to `rise`."""

    rise: float
    fall: float
    growth: float  # at least exp(rise) - 1
    slack: float  # what a conformity can move for other reasons, with room for ties


@inlined
def bound_of(rise: float, fall: float, slack: float) -> Bound:
    # Up to 1, x + x² is above exp(x) - 1, and much quicker.
    growth = rise + rise * rise if rise < 1 else math.exp(min(rise, LARGEST_EXPONENT))
    return Bound(rise, fall, growth, slack + 2 * TIE)


@inlined
def narrowed(bound: Bound, rise: float, fall: float) -> Bound:
    """For a row whose own change is from `-fall` to `rise`. It takes no exponential, so loops over rows vectorise."""
    rise, fall = max(rise, 0.0), max(fall, 0.0)
    square = rise * rise
    growth = (
        rise + square + square * square * (1 / 6) if rise < 4 else bound.growth
    )  # up to 4, that is above exp(x) - 1
    return Bound(rise, fall, growth, bound.slack)


@inlined
def moves(pull: float, bound: Bound) -> tuple[float, float]:
    """How far down and how far up a row can go under a damped measure.

    A row of the candidate's class moves with that class's score. For any other row the class is one of the rivals, with
    the share `pull` of their weight. If its score changes by d, their logarithm changes by log(1 + pull (exp(d) - 1)).
    """
    is_own_class = pull < 0
    down = bound.fall if is_own_class else min(bound.rise, pull * bound.growth)
    up = bound.rise if is_own_class else pull * bound.fall
    return down, up


@inlined
def may_cross(gap: float, pull: float, bound: Bound) -> bool:
    """Whether a row that is `gap` above the candidate can reach it, under a damped measure."""
    down, up = moves(pull, bound)
    return (gap <= down + bound.slack) & (-gap <= up + bound.slack)
