"""Split conformal prediction around any scikit-learn classifier, or on probabilities that are already worked out."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from sklearn.frozen import FrozenEstimator

from sepset import parameters
from sepset.encoding.frames import Frame, one_column_table
from sepset.encoding.given_rows import given_frame, given_types
from sepset.encoding.votes import VOTE_SMOOTHING
from sepset.errors import InputError, listed
from sepset.estimators.base import ConformalEstimator
from sepset.estimators.precomputed_plan import PrecomputedPlan
from sepset.estimators.split_plan import SplitPlan
from sepset.estimators.wrapped import WrappedEstimator, input_tags
from sepset.fitted.chunks.passes import Chunks, WholeTable
from sepset.fitted.chunks.sources import streamed_chunks
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Plan
from sepset.parameters import Rates
from sepset.runtime.arrays import Array


class SplitConformalClassifier(ConformalEstimator):
    """Sets of labels around a model of your own, with certain or uncertain labels.

    A clone of `estimator` is fitted on the design rows, and new rows are ranked among the rest.

    Parameters
    ----------
    estimator
        A scikit-learn classifier with `predict_proba` or `decision_function`, to which X is passed as it is. A
        `FrozenEstimator` is used as it stands, and then every row is ranked: none may be one it was fitted on.
        With "precomputed", X holds your model's probabilities for such rows, a column per class.
    probabilities
        With "precomputed", the columns that hold them: a pattern such as "p_*", a list, or a dict by label. Without
        it they are found by their names. An array's are in the order of `classes`, or else of the sorted labels.
    design_share
        About what share of the rows fit the estimator.
    measure
        "probability", "adaptive" or "signed_predictability".
    per_group
        As for `ConformalClassifier`. The estimator is given that column too, unless it cannot take it.
    subject
        As for `ConformalClassifier`. The estimator is not given that column.
    gaps
        With "blank", a row with a cell that has no precedent is also ranked with a usual value put in that column, in
        it and in the ranked rows. A running number is replaced likewise. "as_given" changes no cell.

    The other parameters are those of `ConformalClassifier`.

    Attributes
    ----------
    estimator_
        The fitted estimator.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sepset.datasets import make_led
    >>> X, y = make_led(2000, noise=0.02, random_state=0)
    >>> model = SplitConformalClassifier(LogisticRegression(), confidence_level=0.9).fit(X, y)
    >>> model.predict_frame([[1, 0, 1, 0, 0, 1, 0]])["set"].to_list()
    [[7]]
    """

    def __init__(
        self,
        estimator: Any,
        confidence_level: Rates = 0.95,
        *,
        probabilities: str | Iterable[Hashable] | Mapping[Any, Hashable] | None = None,
        design_share: float = 0.75,
        measure: str = "probability",
        randomize: bool = False,
        allow_empty: bool = True,
        per_class: bool = False,
        per_group: Hashable | None = None,
        classes: Iterable[Any] | None = None,
        subject: Hashable | None = None,
        repeats: str = "once",
        gaps: str = "blank",
        draws: int | str = "auto",
        allowance: float = 0.2,
        merge: str = "scaled",
        vote_smoothing: float = VOTE_SMOOTHING,
        voter_accuracy: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.confidence_level = confidence_level
        self.probabilities = probabilities
        self.design_share = design_share
        self.measure = measure
        self.randomize = randomize
        self.allow_empty = allow_empty
        self.per_class = per_class
        self.per_group = per_group
        self.classes = classes
        self.subject = subject
        self.repeats = repeats
        self.gaps = gaps
        self.draws = draws
        self.allowance = allowance
        self.merge = merge
        self.vote_smoothing = vote_smoothing
        self.voter_accuracy = voter_accuracy
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, **fit_params: Any) -> Self:
        """`fit_params`, such as `sample_weight` or `cat_features`, go to the estimator's `fit`.

        One with an entry for each row is cut down to the design rows. Weights have no say in how rows are ranked.
        """
        if not fit_params:
            return super().fit(X, y)
        if self._is_precomputed or isinstance(self.estimator, FrozenEstimator):
            raise InputError(f"Your model is not fitted here, so {listed(fit_params)} would have no effect.")
        return self._fit(self._whole_table(self._frame(X, fit_params), y), self.classes)

    @property
    def _is_precomputed(self) -> bool:
        return parameters.is_precomputed(vars(self))

    def _frame(self, X: Any, fit_params: Mapping[str, Any] | None = None) -> Frame:
        if self._is_precomputed:
            return X if isinstance(X, Frame) else Frame(one_column_table(X))
        frame = given_frame(X, fit_params)
        return frame.read_as(given_types(frame))

    def _chunks(self, X: Any, y: Any) -> Chunks:
        return (streamed_chunks(X, y) if self._is_precomputed else None) or super()._chunks(X, y)

    def _plan(self, chunks: Chunks) -> Plan:
        given, frame = self.get_params(deep=False), chunks.frame if isinstance(chunks, WholeTable) else None
        if self._is_precomputed:
            return PrecomputedPlan.of(given, chunks.names, frame)
        assert frame is not None
        return SplitPlan.of(given, frame)

    def _adopt(self, model: FittedModel) -> None:
        super()._adopt(model)
        scorer = model.blueprint.soft_model.scorer
        self.estimator_: Any = scorer.estimator if isinstance(scorer, WrappedEstimator) else self.estimator

    @property
    def n_features_in_(self) -> int:
        return len(self._model.schema.inputs) if self._is_precomputed else self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(input_tags(self.estimator) or tags.input_tags, pairwise=False)
        return tags
