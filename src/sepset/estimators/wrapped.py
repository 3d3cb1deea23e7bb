"""A user's own classifier as a scorer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags

from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame, Name
from sepset.encoding.given_rows import edited
from sepset.encoding.labels import Classes, label_array
from sepset.errors import InputError, listed, quoted
from sepset.estimators.pipelines import Unwrapped, fresh_copy
from sepset.models.scorer import Scorer
from sepset.models.scores import log_of_shares
from sepset.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class WrappedEstimator(Scorer):
    """It may read anything in a row, so its scores are worked out as the row is read, and carried from then on."""

    estimator: Any
    classes: Classes
    input_columns: Sequence[Name] = ()  # that it is given, in the order in which it was fitted on them
    filled: Mapping[Name, Frame] = field(default_factory=dict)  # columns in which it is given that one row's cell
    names: Sequence[Name] = ()  # of the sources that can be blanked
    usual: Frame | None = None  # for each of those, a row with a usual cell in it

    def input_of(self, frame: Frame) -> Any:
        return edited(frame, self.filled, self.input_columns)

    def fitted(self, estimator: Any, frame: Frame, labels: Ints) -> WrappedEstimator:
        """Around a fresh copy of the `estimator`, fitted on these rows."""
        fresh = fresh_copy(estimator)
        assert frame.given is not None
        fresh.fit(self.input_of(frame), self.classes.values[labels], **frame.given.fit_params)
        return replace(self, estimator=fresh)

    @property
    def n_carried(self) -> int:
        return len(self.classes)

    def read(self, frame: Frame) -> Floats:
        """A class that the estimator does not know has a probability of 0."""
        scores = np.full((len(self.classes), frame.n_rows), log_of_shares(np.zeros(1)))
        if frame.n_rows:  # scikit-learn's estimators refuse an empty table
            own, positions = self._own_scores(frame), self.classes.find(label_array(list(self.estimator.classes_)))
            scores[positions[positions >= 0]] = own.T[positions >= 0]
        return scores

    def _own_scores(self, frame: Frame) -> Floats:
        """Log-probabilities, give or take a constant per row, in the order of the estimator's classes."""
        has_proba = hasattr(self.estimator, "predict_proba")
        method = "predict_proba" if has_proba else "decision_function"
        try:
            given = np.asarray(getattr(self.estimator, method)(self.input_of(frame)), np.float64)
        except Exception as error:
            if absent := [name for name in frame.added if name in self.input_columns]:
                error.add_note(f"The new rows lack the training column(s) {listed(absent)}.")
            raise
        if not has_proba and given.ndim == 1:  # the second class against the first
            given = np.column_stack([np.zeros(len(given)), given])
        name, shape = type(self.estimator).__name__, (frame.n_rows, len(self.estimator.classes_))
        if given.shape != shape:
            raise InputError(
                f"{name}'s {method} must give a score for each row and class, in the shape {shape}, "
                f"and gave the shape {given.shape}."
            )
        if not np.isfinite(given).all():
            raise InputError(f"{name}'s {method} must give a finite score for each of its classes, and did not.")
        return np.minimum(log_of_shares(given), 0) if has_proba else given - given.max(axis=1, keepdims=True)

    def offsets(self, rows: Examples) -> Floats:
        return rows.carried.T.copy()

    def parts(self, rows: Examples) -> dict[str, Floats]:
        return {f"your {type(self.estimator).__name__}": self.offsets(rows)}

    def blanked(self, sources: Bools) -> Scorer:
        """A usual cell stands in for each, since not every estimator takes gaps."""
        assert self.usual is not None
        blanked = np.flatnonzero(sources[: len(self.names)]).tolist()
        usual = {self.names[source]: self.usual.take(np.array([source])) for source in blanked}
        return replace(self, filled={**self.filled, **usual})

    @property
    def sources(self) -> Ints:
        return np.zeros(0, np.int64)


def select_fitted_columns(columns: Sequence[Name], estimator: Any) -> list[Name]:
    """Return the `columns` that a fitted `estimator` had, in its order, or all of them if its names are others.

    scikit-learn's estimators reject another order, but LightGBM reads columns by position and does not check.
    """
    fitted_names = getattr(estimator, "feature_names_in_", getattr(estimator, "feature_names_", ()))  # or CatBoost's
    for normalize in (str, lambda name: str(name).replace(" ", "_")):  # LightGBM replaces spaces in names
        by_name = {normalize(name): name for name in columns}
        if len(by_name) == len(columns) and len(fitted_names) and by_name.keys() >= set(map(str, fitted_names)):
            return [by_name[str(name)] for name in fitted_names]
    return list(columns)


def input_tags(estimator: Any) -> Any:
    """None for one that does not follow scikit-learn that far."""
    try:
        return get_tags(estimator).input_tags
    except AttributeError:
        return None


def check_estimator(estimator: Any) -> None:
    if not (hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")):
        raise InputError(
            f"The estimator must have predict_proba or decision_function, and is {quoted(estimator)}. "
            'For probabilities that you already have, pass "precomputed".'
        )
    if not isinstance(estimator, FrozenEstimator) and getattr(input_tags(estimator), "pairwise", False):
        raise InputError(
            f"This {type(estimator).__name__} takes a precomputed kernel or distances, whose columns are its training "
            "rows, so sepset cannot set rows aside for it. Fit it on some rows, wrap it in FrozenEstimator, and give "
            "sepset the other rows against those."
        )


def check_scores_are_by_class(estimator: Any) -> None:
    """Three classes have three pairs, so the shape of the scores does not show this."""
    last = Unwrapped.of(estimator).estimator  # a FrozenEstimator passes on what it is asked for
    is_by_pair = getattr(last, "decision_function_shape", None) == "ovo" and len(estimator.classes_) > 2
    if is_by_pair and not hasattr(estimator, "predict_proba"):
        raise InputError(
            'With decision_function_shape="ovo", your estimator scores pairs of classes, and sepset needs a score for '
            'each class. Use decision_function_shape="ovr", which fits the same model.'
        )
