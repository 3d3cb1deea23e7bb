"""The model that a job is given: either estimator, a pipeline that ends in one, or a fitted model."""

from collections.abc import Mapping
from typing import Any

from sepset.encoding.frames import Name
from sepset.errors import InputError
from sepset.estimators.pipelines import Unwrapped
from sepset.fitted.model import FittedModel
from sepset.streams.model import StreamModel


class GivenModel:
    def __init__(self, model: Any, job: str) -> None:
        self.model, self.steps = model, Unwrapped.of(model)
        self._last = self.steps.estimator
        if isinstance(self._last, type) or not (
            isinstance(self._last, FittedModel) or hasattr(self._last, "fitted_model")
        ):
            ending = "" if self._last is model else f" that ends in a {type(self._last).__name__}"
            raise InputError(
                f"{job} takes a ConformalClassifier, a SplitConformalClassifier or a Pipeline that ends in one, "
                f"and was given a {type(model).__name__}{ending}."
            )

    @property
    def is_fitted(self) -> bool:
        return isinstance(self._last, FittedModel) or self._last.__sklearn_is_fitted__()

    @property
    def is_stream(self) -> bool:
        return isinstance(self.fitted, StreamModel) if self.is_fitted else "window" in self.parameters

    @property
    def fitted(self) -> FittedModel:
        """It takes rows once `steps` has transformed them."""
        return self._last if isinstance(self._last, FittedModel) else self._last.fitted_model()

    @property
    def group(self) -> Name | None:
        return self.fitted.group if self.is_fitted else self.parameters.get("per_group")

    @property
    def subject(self) -> Name | None:
        return self.fitted.schema.subject if self.is_fitted else self.parameters["subject"]

    @property
    def alternatives(self) -> tuple[Name, Name] | None:
        return self.fitted.schema.alternatives if self.is_fitted else self.parameters.get("alternatives")

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self.fitted.parameters if self.is_fitted else self._last.get_params(deep=False)
