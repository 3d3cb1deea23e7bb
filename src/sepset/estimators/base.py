"""What the estimators share: every way of predicting, and of learning more rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from sepset import parameters
from sepset.encoding.frames import Frame
from sepset.encoding.labels import Classes, Labels
from sepset.errors import InputError, listed
from sepset.estimators.lazy import takes_lazy_frames
from sepset.fitted import fitting
from sepset.fitted.answer_frame import answer_frame, decision_frame
from sepset.fitted.chunks.passes import Chunks, WholeTable
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Plan
from sepset.models.scores import probabilities
from sepset.parameters import Rates
from sepset.ranking.odds import best_labels
from sepset.runtime.arrays import Array, Bools, Floats
from sepset.runtime.saving import FilePath
from sepset.storage.model_file import write_model


class ConformalEstimator(ClassifierMixin, BaseEstimator, ABC):
    """A failed call leaves the estimator as it was: the fitted model is replaced last, and never changed."""

    randomize: bool
    classes: Iterable[Any] | None
    _model: FittedModel

    @abstractmethod
    def _frame(self, X: Any) -> Frame:
        """The first rows, if they are in memory."""

    @abstractmethod
    def _plan(self, chunks: Chunks) -> Plan:
        """The parameters, checked against the columns of the first rows."""

    def _chunks(self, X: Any, y: Any) -> Chunks:
        return self._whole_table(self._frame(X), y)

    def fit(self, X: Any, y: Any) -> Self:
        """Design the soft model on a sample of the rows, and count them all. Rows of X and y pair by position.

        `y` holds labels or dicts of their probabilities, or is a frame with a column of probabilities or of vote
        counts for each label.
        """
        return self._fit(self._chunks(X, y), self.classes)

    def partial_fit(self, X: Any, y: Any, classes: Iterable[Any] | None = None, *, rank: bool = True) -> Self:
        """Add rows, keeping whatever the design rows decided. The first call is a `fit`.

        Pass `rank=False` for rows that were picked rather than sampled, such as those that the model was least sure
        of. They then improve the scores, and have no say in which scores are good enough.
        """
        parameters.flag("rank", rank)
        if not self.__sklearn_is_fitted__():
            if not rank:
                raise InputError("With rank=False no row would be ranked. First `fit` on rows that were not picked.")
            return self._fit(self._chunks(X, y), self.classes if classes is None else classes)
        self._check_same(classes)
        self._model = self.fitted_model().with_rows(X, y, rank)
        return self

    def predict_online(self, X: Any, y: Any, classes: Iterable[Any] | None = None) -> Floats:
        """P-values as `predict_p` gives them, each row being learned after it is predicted.

        It can start from no rows at all, given `classes`; the default soft model is then naive Bayes. With
        `randomize`, tie-breaks follow from `random_state` and the number of rows seen.
        """
        if self.__sklearn_is_fitted__():
            self._check_same(classes)
            p_values, self._model = self.fitted_model().predict_online(X, y)
            return p_values
        table = self._whole_table(self._frame(X), y)
        plan = self._plan(table)
        empty = fitting.start_empty(plan, table, self.classes if classes is None else classes)
        p_values, model = empty.predict_online(X, y)
        plan.review(model)
        self._adopt(model)
        return p_values

    @takes_lazy_frames
    def predict_p(self, X: Any, *, random_state: Any = None) -> Floats:
        """The p-value of every label for every row, as (rows, classes), in the order of `classes_`.

        With `randomize`, ties are broken afresh in every call unless it is given a `random_state`.
        """
        return self.fitted_model().p_values(X, random_state)

    @takes_lazy_frames
    def predict_set(
        self,
        X: Any,
        confidence_level: Rates | None = None,
        *,
        allow_empty: bool | None = None,
        random_state: Any = None,
    ) -> Bools:
        """Whether each label is in each row's set, as (rows, classes): `p > 1 - confidence_level`.

        The level and `allow_empty` are the estimator's own, unless given.
        """
        model = self.fitted_model().overruled(confidence_level=confidence_level, allow_empty=allow_empty)
        return model.sets(X, random_state)

    @takes_lazy_frames
    def predict_frame(
        self,
        X: Any,
        confidence_level: Rates | None = None,
        *,
        allow_empty: bool | None = None,
        with_probabilities: bool = False,
        random_state: Any = None,
    ) -> Any:
        """A frame of the same kind as X, with one row per row of X.

        `prediction` is the label from `predict`, and `confidence` is 1 minus the largest p-value of another
        label. `credibility` is the largest p-value: a low one means that no label fits the row well. `set` lists
        the labels whose p-value exceeds the error rate, with a null where a label never seen is possible too.
        A column `p_<label>` follows for each class, with its p-value. `with_probabilities` adds
        `probability_<label>`, from `predict_proba`.
        """
        model = self.fitted_model().overruled(confidence_level=confidence_level, allow_empty=allow_empty)
        parameters.flag("with_probabilities", with_probabilities)
        return answer_frame(X, self.classes_, model.set_answers(X, random_state), with_probabilities)

    @takes_lazy_frames
    def decide(self, X: Any, max_error: Rates = 0.05, assurance: float = parameters.ASSURANCE) -> Any:
        """A frame whose `decision` is a label, or null for a row that should go to a person.

        With probability `assurance` over the training rows, at most `max_error` of the decisions on new rows are
        wrong. A dict, such as {"bad": 0.2, "good": 0.02}, limits the errors among the rows decided as each label,
        and a label that it leaves out is never decided. The frame also has each row's `likeliest` label, and the
        `probability` on which it was judged.
        """
        model = self.fitted_model()
        decisions = model.decisions(X, [parameters.promise(max_error, assurance, model.classes)])
        return decision_frame(X, self.classes_, decisions)

    @takes_lazy_frames
    def predict_proba_interval(self, X: Any) -> Floats:
        """Venn-Abers bounds on each class's probability, as (rows, classes, 2): the lower, and then the upper.

        They correct the model's probabilities by how the ranked rows turned out, and are far apart where few ranked
        rows had a like score.
        """
        return self.fitted_model().probability_bounds(X)

    @takes_lazy_frames
    def predict(self, X: Any) -> Array:
        """The soft model's best label. It carries no guarantee."""
        best = best_labels(self.fitted_model().scores(X))
        return self.classes_[best]

    @takes_lazy_frames
    def predict_proba(self, X: Any) -> Floats:
        """The soft model's probabilities, as (rows, classes). They carry no guarantee."""
        return probabilities(self.fitted_model().scores(X))

    @takes_lazy_frames
    def predict_typicality(self, X: Any) -> Floats:
        """For each row, a p-value for its being like the training rows. It needs no label.

        Of rows that are, at most 5% get 0.05 or less, and so on. Credibility is another thing: a row of nonsense may
        fit some label very well.
        """
        return self.fitted_model().typicality(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`; for uncertain labels, the probability or share of votes that it gets."""
        best = best_labels(self.fitted_model().scores(X))
        hits = Labels.for_rows(Frame.of_any(X), y).chance_of(self._model.classes, best)
        return float(np.average(hits, weights=sample_weight))

    def save(self, path: FilePath) -> None:
        """Write a model file for `sepset.load` and the command line. A failure leaves any earlier file whole."""
        write_model(self.fitted_model(), path)

    @classmethod
    def from_fitted_model(cls, model: FittedModel) -> Self:
        estimator = cls(**model.parameters)
        estimator._adopt(model)
        return estimator

    def fitted_model(self) -> FittedModel:
        """What was learned, with the parameters as they now stand. Jobs such as `evaluate` work on this."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call `fit` first.")
        return self._model.with_parameters(**self._current_parameters())

    def _current_parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._model.parameters}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = bool(self.randomize)
        return tags

    def _whole_table(self, frame: Frame, y: Any) -> WholeTable:
        return WholeTable(frame, Labels.for_rows(frame, y, parameters.vote_model(vars(self))))

    def _fit(self, chunks: Chunks, classes: Iterable[Any] | None) -> Self:
        self._adopt(fitting.fit(self._plan(chunks), chunks, classes))
        return self

    def _adopt(self, model: FittedModel) -> None:
        self._model, self.classes_, self.design_rows_ = model, model.classes.values, model.design_rows

    def _check_same(self, classes: Iterable[Any] | None) -> None:
        known = self._model.classes
        if classes is not None and sorted(known.find(Classes.declared(classes).values)) != list(range(len(known))):
            raise InputError(f"classes differs from the model's ({listed(known.values)}). Fit again to change them.")


class TableEstimator(ConformalEstimator):
    """An estimator that reads raw columns itself, with text, categories and missing values."""

    def _frame(self, X: Any) -> Frame:
        frame = X if isinstance(X, Frame) else Frame(X)
        if not frame.names:
            raise InputError(f"X has 0 feature(s) (shape=({frame.n_rows}, 0)) while a minimum of 1 is required.")
        return frame

    def _adopt(self, model: FittedModel) -> None:
        super()._adopt(model)
        inputs = model.schema.inputs
        self.n_features_in_ = len(inputs)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in inputs):
            self.feature_names_in_ = np.array(inputs, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        return tags
