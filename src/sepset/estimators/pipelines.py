"""Copying estimators, and finding one inside scikit-learn's pipelines and fitted searches."""

from copy import deepcopy
from typing import Any, NamedTuple


def fresh_copy(estimator: Any) -> Any:
    """To be fitted."""
    from sklearn.base import clone  # slow to import, and a saved model needs none of it

    try:
        return clone(estimator)
    except RuntimeError:  # something in it copies a parameter as it is made, as CatBoost does `cat_features`
        return deepcopy(estimator)


class Unwrapped(NamedTuple):
    transformers: list[Any]
    estimator: Any

    @classmethod
    def of(cls, model: Any) -> Unwrapped:
        transformers = []
        while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
            if hasattr(model, "steps"):
                *earlier, model = (step for _, step in model.steps)
                # The others are "passthrough", None, or samplers, which act in `fit` alone.
                transformers += [step for step in earlier if hasattr(step, "transform")]
            else:
                model = model.best_estimator_
        return cls(transformers, model)

    def transform(self, X: Any) -> Any:
        """The rows as the estimator gets them."""
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def names_out(self) -> list[str] | None:
        """Of the columns that `transform` gives, if every transformer can tell."""
        names = None
        for transformer in self.transformers:
            if not hasattr(transformer, "get_feature_names_out"):
                return None
            names = transformer.get_feature_names_out(names)
        return None if names is None else list(map(str, names))
