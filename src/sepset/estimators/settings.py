"""Fitting by an estimator's parameters alone. Importing scikit-learn would take a short command as long as the rest."""

from collections.abc import Mapping
from typing import Any

from sepset import parameters
from sepset.encoding.frames import Frame
from sepset.encoding.labels import Labels
from sepset.encoding.votes import VOTE_SMOOTHING
from sepset.estimators.precomputed_plan import PrecomputedPlan
from sepset.estimators.table_plan import TablePlan
from sepset.fitted import fitting
from sepset.fitted.chunks.passes import Chunks, WholeTable
from sepset.fitted.model import FittedModel
from sepset.fitted.plan import Plan

# The estimators' defaults for what a command may leave unsaid. A test holds them to the constructors'.
_SHARED = {
    "confidence_level": 0.95,
    "allow_empty": True,
    "draws": "auto",
    "allowance": 0.2,
    "vote_smoothing": VOTE_SMOOTHING,
}
_OF_TABLES = {"leave_one_out": True, "decimal": None, "dates": None, "ignore_case": False}
_OF_PROBABILITIES = {"design_share": 0.75, "gaps": "blank"}


def with_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    return {**_SHARED, **(_OF_PROBABILITIES if parameters.is_precomputed(given) else _OF_TABLES), **given}


def fit_with(given: dict[str, Any], X: Frame | Chunks, y: Any) -> FittedModel:
    """`given` are all the parameters of a `ConformalClassifier`, or of a split one on precomputed probabilities."""
    chunks = X if isinstance(X, Chunks) else WholeTable(X, Labels.for_rows(X, y, parameters.vote_model(given)))
    if parameters.is_precomputed(given):
        plan: Plan = PrecomputedPlan.of(given, chunks.names, X if isinstance(X, Frame) else None)
    else:
        plan = TablePlan.of(given, chunks.names)
    return fitting.fit(plan, chunks, given["classes"])
