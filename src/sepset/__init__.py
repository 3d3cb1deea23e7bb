"""Classification with a guarantee: sets of labels that hold the true one at the rate you ask for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sepset.errors import GuaranteeWarning, InputError, NewValuesWarning, SepsetWarning, ShiftWarning, TableWarning
from sepset.runtime import fork_state  # noqa: F401 (its fork hooks must be registered before any fork)

if TYPE_CHECKING:
    from sepset import datasets, metrics, plots
    from sepset.estimators.classifier import ConformalClassifier
    from sepset.estimators.loading import load
    from sepset.estimators.split import SplitConformalClassifier
    from sepset.estimators.streaming import StreamingConformalClassifier
    from sepset.files.reading import Reading
    from sepset.files.table_file import TableFile
    from sepset.files.writing import write_table
    from sepset.jobs.evaluation import evaluate
    from sepset.jobs.explanation import explain
    from sepset.jobs.monitoring import monitor
    from sepset.jobs.on_files import fit_file, predict_file, read_table, update_file
    from sepset.jobs.votes import labels_from_votes
    from sepset.models.structure import Structure

__all__ = [
    "ConformalClassifier", "GuaranteeWarning", "InputError", "NewValuesWarning", "Reading", "SepsetWarning",
    "ShiftWarning", "SplitConformalClassifier", "StreamingConformalClassifier", "Structure", "TableFile",
    "TableWarning", "datasets", "evaluate", "explain", "fit_file", "labels_from_votes", "load", "metrics", "monitor",
    "plots", "predict_file", "read_table", "update_file", "write_table",
]  # fmt: skip

# Names load on first use, so that `sepset --help` does not wait for NumPy, numba and scikit-learn.
_HOMES = {
    "estimators.classifier": ["ConformalClassifier"],
    "estimators.loading": ["load"],
    "estimators.split": ["SplitConformalClassifier"],
    "estimators.streaming": ["StreamingConformalClassifier"],
    "files.reading": ["Reading"],
    "files.table_file": ["TableFile"],
    "files.writing": ["write_table"],
    "jobs.evaluation": ["evaluate"],
    "jobs.explanation": ["explain"],
    "jobs.monitoring": ["monitor"],
    "jobs.on_files": ["fit_file", "predict_file", "read_table", "update_file"],
    "jobs.votes": ["labels_from_votes"],
    "models.structure": ["Structure"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"sepset.{home}"), name)
    if name in __all__:
        return import_module(f"sepset.{name}")
    raise AttributeError(f"module 'sepset' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
