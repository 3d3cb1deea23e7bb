"""From the scores of all classes to the odds of one label: what every measure is made from."""

import math

import numpy as np

from sepset.models.scores import IMPOSSIBLE, LOG_ZERO
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, kernel, subroutine

TIE = 1e-9  # scores this close are equal: far above the rounding of any sum, so its order cannot matter
CERTAIN = -LOG_ZERO  # the log-odds of a label that has no possible rival
LONELY = 3 * LOG_ZERO  # below every conformity: for a row that is the only one of its class
NEGLIGIBLE = 40  # a score this far below the best adds nothing to a sum in double precision


@subroutine
def rivals(scores: Floats, label: int) -> float:
    """The logarithm of the summed weight of every class but `label`."""
    top = best_rival(scores, label)
    if len(scores) <= 2 or top < IMPOSSIBLE:
        return top
    total = 0.0
    for k in range(len(scores)):
        if k != label and scores[k] > top - NEGLIGIBLE:
            total += math.exp(scores[k] - top)
    return top + math.log(total)


@inlined
def best_rival(scores: Floats, label: int) -> float:
    top = LOG_ZERO
    for k in range(len(scores)):
        if k != label:
            top = max(top, scores[k])
    return top if top >= IMPOSSIBLE else LOG_ZERO


@subroutine
def all_rivals(scores: Floats, out: Floats) -> None:
    """`rivals` of every label, in time linear in their number."""
    best = best_label(scores)
    top, total = scores[best], 0.0
    for k in range(len(scores)):
        out[k] = math.exp(scores[k] - top) if top >= IMPOSSIBLE else 0.0
        total += out[k]
    for k in range(len(scores)):
        out[k] = top + math.log(total - out[k]) if k != best and top >= IMPOSSIBLE else LOG_ZERO
    out[best] = rivals(scores, best)


@inlined
def best_label(scores: Floats) -> int:
    """The first of the labels that tie for the highest score."""
    top, best = best_rival(scores, -1), 0
    while best < len(scores) - 1 and scores[best] < top - TIE and top >= IMPOSSIBLE:
        best += 1
    return best


@inlined
def log_odds(score: float, against: float) -> float:
    if score < IMPOSSIBLE:
        return -CERTAIN
    return CERTAIN if against < IMPOSSIBLE else score - against


def best_labels(scores: Floats) -> Ints:
    best = np.empty(len(scores), np.int64)
    _fill_best_labels(scores, best)
    return best


@kernel
def _fill_best_labels(scores: Floats, best: Ints) -> None:
    check_shapes(len(best) == len(scores))
    for row in range(len(scores)):
        best[row] = best_label(scores[row])


def likeliest(scores: Floats) -> tuple[Ints, Floats]:
    """Each row's best label, and its log-odds."""
    best, odds = best_labels(scores), np.empty(len(scores))
    _fill_odds(scores, best, odds)
    return best, odds


@kernel
def _fill_odds(scores: Floats, labels: Ints, odds: Floats) -> None:
    check_shapes(len(labels) == len(odds) == len(scores))
    for row in range(len(scores)):
        check_shapes(labels[row] < scores.shape[1])
        odds[row] = log_odds(scores[row, labels[row]], rivals(scores[row], labels[row]))
