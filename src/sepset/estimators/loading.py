"""An estimator from a model file."""

from sepset import parameters
from sepset.estimators.classifier import ConformalClassifier
from sepset.estimators.split import SplitConformalClassifier
from sepset.estimators.streaming import StreamingConformalClassifier
from sepset.runtime.saving import FilePath
from sepset.storage.model_file import read_model
from sepset.streams.model import StreamModel


def load(path: FilePath) -> ConformalClassifier | SplitConformalClassifier | StreamingConformalClassifier:
    """The model in a file that `save` or `sepset fit` wrote. It predicts and learns on as the saved one would."""
    model = read_model(path)
    if isinstance(model, StreamModel):
        return StreamingConformalClassifier.from_fitted_model(model)
    if parameters.is_precomputed(model.parameters):
        return SplitConformalClassifier.from_fitted_model(model)
    return ConformalClassifier.from_fitted_model(model)
