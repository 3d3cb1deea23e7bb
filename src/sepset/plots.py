"""Figures of validity and efficiency.

Each draws on the matplotlib axis `ax`, or on a new one, and returns it. Further keywords, such as `label` and
`color`, go to the line. `y` and `classes` are as in `sepset.metrics`.
"""

from typing import Any

import numpy as np

from sepset import metrics
from sepset.parameters import ROUNDING, one_of
from sepset.runtime.arrays import Floats


def validity(y: Any, p_values: Any, *, classes: Any = None, ax: Any = None, **line: Any) -> Any:
    """The share of sets that miss the true label, against the error rate asked for. It should not pass the diagonal."""
    truth = (np.asarray(p_values, np.float64) * metrics.is_true(y, p_values, classes)).sum(axis=1)
    errors, ax = np.linspace(0, 1, 1001), _axis(ax)
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":", linewidth=1)
    return _draw(ax, errors, 1 - _share_above(truth, errors), "error rate asked for", "error rate observed", line)


def cumulative(
    p_values: Any,
    criterion: str = "unconfidence",
    *,
    y: Any = None,
    classes: Any = None,
    confidence_level: float = 0.95,
    ax: Any = None,
    **line: Any,
) -> Any:
    """The running sum of one of `metrics.CRITERIA`, against the number of rows."""
    sums = metrics.by_name(criterion, y, p_values, classes=classes, confidence_level=confidence_level, cumulative=True)
    return _draw(
        _axis(ax), np.arange(1, len(sums) + 1), sums, "rows", f"cumulative {criterion.replace('_', ' ')}", line
    )


def size_against_level(
    p_values: Any, criterion: str = "size", *, lowest: float = 0.8, ax: Any = None, **line: Any
) -> Any:
    """The mean "size" of the sets, or the share that are "multiple", at each confidence level from `lowest` up."""
    metrics.p_sum(p_values)  # checks them
    p, levels = np.asarray(p_values, np.float64), np.linspace(lowest, 1, 501)[:-1]
    if one_of("criterion", criterion, ["size", "multiple"]) == "size":
        heights, title = p.shape[1] * _share_above(p.ravel(), 1 - levels), "labels per set"
    else:
        seconds = np.sort(p, axis=1)[:, -2] if p.shape[1] > 1 else np.zeros(len(p))
        heights, title = _share_above(seconds, 1 - levels), "share of sets with several labels"
    return _draw(_axis(ax), levels, heights, "confidence level", title, line)


def reliability(
    y: Any, probabilities: Any, *, classes: Any = None, of: Any = None, bins: int = 10, ax: Any = None, **line: Any
) -> Any:
    """How often the likeliest label is right, against its probability; or how often the class `of` is the true one.

    Each point is an equal share of the rows, with a 95% interval. Below the diagonal the model is too sure.
    """
    points, ax = metrics.reliability(y, probabilities, classes=classes, of=of, bins=bins), _axis(ax)
    ax.plot([0, 1], [0, 1], color="grey", linestyle=":", linewidth=1)
    titles = "probability given", "share that were right" if of is None else "share that had the class"
    _draw(ax, points.given, points.observed, *titles, {"marker": "o", "markersize": 4, **line})
    ax.vlines(points.given, points.low, points.high, color=ax.lines[-1].get_color(), alpha=0.35)
    return ax


def _share_above(values: Floats, errors: Floats) -> Floats:
    return 1 - np.sort(values).searchsorted(errors + ROUNDING, side="right") / len(values)


def _axis(ax: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _draw(ax: Any, x: Any, y: Any, x_title: str, y_title: str, line: dict[str, Any]) -> Any:
    ax.plot(x, y, **line)
    ax.set(xlabel=x_title, ylabel=y_title)
    if "label" in line:
        for text in ax.legend().get_texts():
            text.set_parse_math(False)
    return ax
