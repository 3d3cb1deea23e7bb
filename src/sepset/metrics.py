"""Criteria for conformal predictors.

Each takes p-values as `predict_p` and `predict_online` give them. Those that take a `confidence_level` also take
the booleans of `predict_set`. They give the mean over rows, or with `cumulative=True` the running sum, whose last
entry is the hypergraphical paper's final value. For all but coverage, smaller is better.

`classes` are the labels of the columns, `model.classes_`. They may be left out if every class occurs in `y`.

>>> p = [[0.80, 0.01, 0.30], [0.02, 0.60, 0.01]]
>>> size(p), multiple(p), coverage(["a", "c"], p, classes=["a", "b", "c"])
(1.5, 0.5, 0.5)
>>> unconfidence(p, cumulative=True).tolist()
[0.3, 0.32]
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import scipy

from sepset.encoding.labels import Classes, Labels, label_array
from sepset.errors import InputError, quoted
from sepset.estimators.pipelines import Unwrapped
from sepset.parameters import Rates, error_rate, error_rates, one_of
from sepset.runtime.arrays import Bools, Floats, Ints

Figure = Any  # a float, or an array of running sums


def multiple(p_values: Any, confidence_level: Rates = 0.95, *, cumulative: bool = False) -> Figure:
    """Whether a set has more than one label: the paper's Mult."""
    return _figure(_sets(p_values, confidence_level).sum(axis=1) > 1, cumulative)


def size(p_values: Any, confidence_level: Rates = 0.95, *, cumulative: bool = False) -> Figure:
    """The number of labels in a set: the paper's Size."""
    return _figure(_sets(p_values, confidence_level).sum(axis=1), cumulative)


def unconfidence(p_values: Any, *, cumulative: bool = False) -> Figure:
    """The second largest p-value: the paper's Unconf."""
    p = _checked(p_values)
    return _figure(np.sort(p, axis=1)[:, -2] if p.shape[1] > 1 else np.zeros(len(p)), cumulative)


def p_sum(p_values: Any, *, cumulative: bool = False) -> Figure:
    """The sum of the p-values: the paper's pSum."""
    return _figure(_checked(p_values).sum(axis=1), cumulative)


def coverage(
    y: Any, p_values: Any, confidence_level: Rates = 0.95, *, classes: Any = None, cumulative: bool = False
) -> Figure:
    """Whether a set holds the true label. A label outside `classes` is not covered."""
    return _figure((_sets(p_values, confidence_level) & is_true(y, p_values, classes)).any(axis=1), cumulative)


def coverage_by_class(
    y: Any, p_values: Any, confidence_level: Rates = 0.95, *, classes: Any = None
) -> dict[Any, float]:
    """The coverage of each label that occurs in `y`."""
    covered = (_sets(p_values, confidence_level) & is_true(y, p_values, classes)).any(axis=1)
    labels = Labels.read(y, np.size(covered))
    shares = np.bincount(labels.of_entry, covered) / np.bincount(labels.of_entry)
    return dict(sorted(zip(labels.values.tolist(), shares.tolist(), strict=True)))


def observed_excess(
    y: Any, p_values: Any, confidence_level: Rates = 0.95, *, classes: Any = None, cumulative: bool = False
) -> Figure:
    """The number of false labels in a set."""
    return size(_false_only(y, p_values, classes), confidence_level, cumulative=cumulative)


def observed_multiple(
    y: Any, p_values: Any, confidence_level: Rates = 0.95, *, classes: Any = None, cumulative: bool = False
) -> Figure:
    """Whether a set holds any false label."""
    return _figure(_sets(_false_only(y, p_values, classes), confidence_level).any(axis=1), cumulative)


def observed_fuzziness(y: Any, p_values: Any, *, classes: Any = None, cumulative: bool = False) -> Figure:
    """The sum of the false labels' p-values."""
    return p_sum(_false_only(y, p_values, classes), cumulative=cumulative)


def observed_unconfidence(y: Any, p_values: Any, *, classes: Any = None, cumulative: bool = False) -> Figure:
    """The largest p-value of a false label."""
    return _figure(_false_only(y, p_values, classes).max(axis=1), cumulative)


CRITERIA: dict[str, Callable[..., Figure]] = {
    criterion.__name__: criterion
    for criterion in (
        multiple, size, unconfidence, p_sum, coverage,
        observed_excess, observed_multiple, observed_fuzziness, observed_unconfidence,
    )
}  # fmt: skip


def by_name(name: str, y: Any, p_values: Any, **options: Any) -> Figure:
    """One of `CRITERIA`, given whichever of `y` and the options it takes."""
    criterion = CRITERIA[one_of("The criterion", name, CRITERIA)]
    taken = signature(criterion).parameters
    return criterion(**{key: value for key, value in {"y": y, "p_values": p_values, **options}.items() if key in taken})


def scorer(name: str, confidence_level: Rates | None = None) -> Callable[[Any, Any, Any], float]:
    """A criterion as `scoring` for `GridSearchCV` and `cross_validate`, on an estimator or a pipeline that ends in one.

    scikit-learn maximises, so all but coverage are negated. The level is the estimator's own unless given.

    >>> from sklearn.model_selection import GridSearchCV
    >>> from sepset import ConformalClassifier, datasets
    >>> grid = {"soft_model": ["exchangeable", "naive_bayes"]}
    >>> search = GridSearchCV(ConformalClassifier(), grid, scoring=scorer("observed_excess"))
    >>> search.fit(*datasets.make_led(300, random_state=0)).best_params_
    {'soft_model': 'naive_bayes'}
    """
    return _Scorer(one_of("The criterion", name, CRITERIA), confidence_level)


@dataclass(frozen=True)
class _Scorer:
    name: str
    confidence_level: Rates | None

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        steps = Unwrapped.of(estimator)
        estimator, X = steps.estimator, steps.transform(X)
        takes_sets = "confidence_level" in signature(CRITERIA[self.name]).parameters
        answers = estimator.predict_set(X, self.confidence_level) if takes_sets else estimator.predict_p(X)
        figure = by_name(self.name, y, answers, classes=estimator.classes_)
        return figure if self.name == "coverage" else -figure


class Reliability(NamedTuple):
    """By group of rows, from the lowest probabilities to the highest."""

    given: Floats  # the mean probability
    observed: Floats  # the share of the rows in which that label was the true one
    low: Floats  # a 95% interval for that
    high: Floats
    n_rows: Ints


def reliability(y: Any, probabilities: Any, *, classes: Any = None, of: Any = None, bins: int = 10) -> Reliability:
    """Of `predict_proba`'s likeliest label, or of the class `of`, in up to `bins` groups of about equal size.

    >>> reliability(["a", "b", "b", "b"], [[0.4, 0.6], [0.4, 0.6], [0.1, 0.9], [0.1, 0.9]]).observed.tolist()
    [0.5, 1.0]
    """
    shares, truth = _checked(probabilities), is_true(y, probabilities, classes)
    if not isinstance(bins, Integral) or bins < 1:
        raise InputError(f"bins must be a whole number of at least 1, and is {quoted(bins)}.")
    label = (
        shares.argmax(axis=1) if of is None else _columns(Labels.read(y, len(shares)), shares, classes).position_of(of)
    )
    if label is None:
        raise InputError(f"`of` names {quoted(of)}, which is not among the classes.")
    given, is_right = shares[np.arange(len(shares)), label], truth[np.arange(len(shares)), label]
    # Equal probabilities stay in one group.
    groups = np.unique(np.sort(given).searchsorted(given) * bins // len(given), return_inverse=True)[1]
    n_rows, hits = np.bincount(groups), np.bincount(groups, is_right)
    return Reliability(np.bincount(groups, given) / n_rows, hits / n_rows, *rate_interval(hits, n_rows - hits), n_rows)


def rate_interval(hits: Any, misses: Any, tail: float = 0.025) -> tuple[Floats, Floats]:
    """Clopper and Pearson's, with that chance of being wrong on each side."""
    low = np.where(hits > 0, scipy.special.betaincinv(hits, misses + 1, tail), 0)
    return low, 1 - np.where(misses > 0, scipy.special.betaincinv(misses, hits + 1, tail), 0)


def is_true(y: Any, p_values: Any, classes: Any = None) -> Bools:
    """(rows, classes): where each row's true label stands."""
    p = _checked(p_values)
    labels = Labels.read(y, len(p))
    if labels.options is not None:
        raise InputError("This criterion needs the true labels, and y is uncertain.")
    return _columns(labels, p, classes).find(labels.values)[labels.of_entry, None] == np.arange(p.shape[1])


def _columns(labels: Labels, p: Floats, classes: Any) -> Classes:
    columns = np.sort(labels.values) if classes is None else label_array(list(classes))
    if len(columns) != p.shape[1]:
        source = "y has" if classes is None else "there are"
        raise InputError(
            f"The p-values have {p.shape[1]} columns and {source} {len(columns)} classes. Pass classes=model.classes_."
        )
    return Classes(columns, closed=True)


def _false_only(y: Any, p_values: Any, classes: Any) -> Floats:
    return _checked(p_values) * ~is_true(y, p_values, classes)


def _checked(p_values: Any) -> Floats:
    p = np.asarray(p_values, np.float64)
    if p.ndim != 2 or not p.size or not (p.min() >= 0 and p.max() <= 1):
        raise InputError(
            f"P-values must be a (rows, classes) array of numbers from 0 to 1. These have shape {p.shape}."
        )
    return p


def _sets(p_values: Any, confidence_level: Rates) -> Bools:
    p = _checked(p_values)
    if not isinstance(confidence_level, Mapping):
        return p > error_rate(confidence_level)
    if len(confidence_level) != p.shape[1]:
        raise InputError(f"The p-values have {p.shape[1]} columns, and there are {len(confidence_level)} levels.")
    return p > error_rates(confidence_level, Classes.declared(list(confidence_level)))


def _figure(by_row: Any, cumulative: bool) -> Figure:
    return by_row.cumsum() if cumulative else float(by_row.mean())
