"""Sets for a stream whose rows may drift."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np

from sepset import parameters
from sepset.encoding.frames import rows_of
from sepset.encoding.labels import Classes, Labels, label_array
from sepset.errors import InputError, listed
from sepset.estimators import stream_steps
from sepset.estimators.base import TableEstimator
from sepset.estimators.classifier import ConformalClassifier
from sepset.fitted.answer_frame import SetAnswers, answer_frame
from sepset.fitted.chunks.passes import Chunks
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Plan
from sepset.models.structure import Structure
from sepset.runtime.arrays import Array, Bools
from sepset.streams.model import StreamModel


class StreamingConformalClassifier(TableEstimator):
    """Keeps the rate in the long run, on any sequence of rows, as long as it is told their labels.

    It counts each labelled row at once, is fitted afresh on its latest rows from time to time, and makes its sets
    larger or smaller as it misses more or less often than was asked. It can start from no rows, and takes labels that
    it has never seen.

    Parameters
    ----------
    confidence_level
        The rate at which sets hold the true label.
    window
        The most rows that it keeps to learn from, which bounds its memory. Where the older ones mislead, it uses fewer.
    classes
        Labels to start with. Any other is added when it comes, at the cost of a fit.
    repeats
        "once" leaves out rows that the stream has already learned, such as the overlap of a rolling export.
        "keep" learns every row.

    The other parameters are those of `ConformalClassifier`.

    Attributes
    ----------
    classes_
        The labels so far, sorted.
    working_level_
        The level at which it makes sets now.

    Examples
    --------
    >>> from sepset import datasets, metrics
    >>> X, y = datasets.make_led(1500, noise=0.05, random_state=0)
    >>> y[700:] = 9 - y[700:]  # the meaning of every row changes
    >>> sets = StreamingConformalClassifier(0.9, soft_model="naive_bayes").replay(X, y)
    >>> round(metrics.coverage(y, sets), 1)
    0.9
    """

    randomize = False
    _model: StreamModel

    def __init__(
        self,
        confidence_level: float = 0.95,
        *,
        window: int = 50_000,
        soft_model: str | Structure = "auto",
        classes: Iterable[Any] | None = None,
        repeats: str = "once",
        numeric: str | Iterable[Hashable] = "auto",
        decimal: str | None = None,
        dates: str | None = None,
        ignore_case: bool = False,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.confidence_level = confidence_level
        self.window = window
        self.soft_model = soft_model
        self.classes = classes
        self.repeats = repeats
        self.numeric = numeric
        self.decimal = decimal
        self.dates = dates
        self.ignore_case = ignore_case
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Start afresh from these rows, which are in the order of time."""
        self._adopt(self._started(X, y))
        return self

    def partial_fit(  # type: ignore[override]
        self, X: Any, y: Any, classes: Iterable[Any] | None = None, *, sets: Any = None
    ) -> Self:
        """Learn the next rows, and move the working level by how often their sets missed.

        Parameters
        ----------
        X, y
            The rows and their labels, in the order of time. Rows that the stream has already learned are left out.
        classes
            Labels to start with, in place of the estimator's `classes`. Later calls may list any known labels.
        sets
            The sets that the rows were issued: the booleans of `predict_set`, or the lists of `predict_frame`. The
            stream logs its own predictions, so this is needed only if a copy of it, in another process, made them.
        """
        declared = None if classes is None else _read_classes(classes)
        if not self.__sklearn_is_fitted__():
            self._adopt(self._started(X, y, declared))
            return self
        if declared is not None and len(unknown := declared[self._model.classes.find(declared) < 0]):
            raise InputError(f"classes has {listed(unknown)}, which the stream lacks. A label is added when y has it.")
        self._adopt(stream_steps.learned(self.fitted_model(), X, y, sets))
        return self

    def replay(self, X: Any, y: Any, delay: int = 0) -> Bools:
        """Go through the rows in order, and return the set that each got, as (rows, classes).

        Each label is learned only after `delay` more rows have been predicted. The model ends as `predict_set` and
        `partial_fit` would leave it, row by row, having learned them all.
        """
        delay = parameters.whole_number("delay", delay, least=0)
        if self.__sklearn_is_fitted__():
            sets, model = stream_steps.replayed(self.fitted_model(), X, y, delay)
        else:
            frame, first = self._frame(X), np.arange(1)
            if not len(Labels.read(y, frame.n_rows).of_entry):
                raise InputError("There are no rows to learn from.")
            model = self._started(frame.take(first), rows_of(y, first))
            sets, model = stream_steps.replayed(model, X, y, delay, n_declared=len(self._declared))
        self._adopt(model)
        return sets

    def predict_set(self, X: Any, confidence_level: Any = None, **options: Any) -> Bools:
        """Whether each label is in each row's set, as (rows, classes). Before any label, every class is."""
        if self.__sklearn_is_fitted__():
            return super().predict_set(X, confidence_level, **options)
        return np.ones((self._frame(X).n_rows, len(self._declared)), np.bool_)

    def predict_frame(
        self, X: Any, confidence_level: Any = None, *, with_probabilities: bool = False, **options: Any
    ) -> Any:
        """As for `ConformalClassifier`. A set that rules nothing out also holds a null, for a label never seen."""
        if self.__sklearn_is_fitted__():
            return super().predict_frame(X, confidence_level, with_probabilities=with_probabilities, **options)
        classes = self._declared if len(self._declared) else label_array([None])
        ones = np.ones((self._frame(X).n_rows, len(classes)))
        members = np.column_stack([ones > 0, np.full(len(ones), len(self._declared) > 0)])
        answers = SetAnswers(np.zeros(len(ones), np.int64), 0 * ones, ones, members)
        return answer_frame(X, classes, answers, parameters.flag("with_probabilities", with_probabilities))

    @property
    def working_level_(self) -> float:
        return min(1 - float(self.fitted_model().set_rule.error), 1.0)

    def fitted_model(self) -> StreamModel:
        model = super().fitted_model()
        assert isinstance(model, StreamModel)
        return model

    @classmethod
    def from_fitted_model(cls, model: FittedModel) -> Self:
        assert isinstance(model, StreamModel)
        estimator = cls(window=model.progress.most_rows)
        estimator.set_params(**{name: model.parameters[name] for name in SHARED})._adopt(model)  # noqa: SLF001
        return estimator

    def _current_parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("confidence_level", "n_jobs", "repeats")}

    @property
    def _declared(self) -> Array:
        return label_array([]) if self.classes is None else Classes.declared(self.classes).values

    def _started(self, X: Any, y: Any, classes: Array | None = None) -> StreamModel:
        parameters.keeps_repeats(vars(self))
        parameters.error_rate(self.confidence_level)
        own = {name: getattr(self, name) for name in SHARED} | {"random_state": parameters.seed_from(self.random_state)}
        own |= {} if classes is None else {"classes": classes.tolist()}
        given = ConformalClassifier(gaps="worst_case").get_params(deep=False) | own  # the level allows for gaps
        return stream_steps.started(given, parameters.whole_number("window", self.window, least=1), self._frame(X), y)

    def _plan(self, chunks: Chunks) -> Plan:
        raise InputError("A stream predicts and learns row by row with `replay`.")


def _read_classes(classes: Any) -> Array:
    if getattr(classes, "ndim", 1) > 1 or any(isinstance(label, list | np.ndarray) for label in classes):
        raise InputError("classes must be a list of labels. Pass the sets that the rows were issued as sets=...")
    return Classes.declared(classes).values


SHARED = [name for name in StreamingConformalClassifier().get_params() if name != "window"]
