"""Answers as a frame of the caller's kind."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import scipy

from sepset.encoding.columns import object_array
from sepset.encoding.values import storable
from sepset.fitted.calibrated import Decisions
from sepset.models.scores import probabilities
from sepset.runtime.arrays import Array, Bools, Floats, Ints


class SetAnswers(NamedTuple):
    """By row."""

    best: Ints
    scores: Floats
    p_values: Floats
    members: Bools  # a column per class, and a last one for a label never seen


class LabelColumn(NamedTuple):
    positions: Ints  # among the classes; one past them is a null


class SetColumn(NamedTuple):
    members: Bools


def default_backend() -> Any:
    """For answers that have no frame of the caller's to be like."""
    return nw.Implementation.PANDAS if find_spec("pandas") else nw.Implementation.POLARS


def answer_frame(X: Any, classes: Array, answers: SetAnswers, with_probabilities: bool = False) -> Any:
    best, scores, p_values, members = answers
    others = p_values.copy()
    others[np.arange(len(best)), best] = 0
    columns: dict[str, Any] = {
        "prediction": LabelColumn(best),
        "confidence": 1 - others.max(axis=1),
        "credibility": p_values.max(axis=1),
        "set": SetColumn(members),
        **by_label("p", classes, p_values),
        **(by_label("probability", classes, probabilities(scores)) if with_probabilities else {}),
    }
    return _frame_like(X, classes, columns)


def decision_frame(X: Any, classes: Array, decisions: Decisions) -> Any:
    """Under the first promise."""
    columns = {
        "decision": LabelColumn(np.where(decisions.is_decided[:, 0], decisions.likeliest, len(classes))),
        "likeliest": LabelColumn(decisions.likeliest),
        "probability": scipy.special.expit(decisions.sureness),
    }
    return _frame_like(X, classes, columns, nullable="decision")


def by_label(prefix: str, classes: Array, values: Floats) -> dict[str, Floats]:
    return {f"{prefix}_{label}": values[:, k] for k, label in enumerate(classes.tolist())}


def _frame_like(X: Any, classes: Array, columns: Mapping[str, Any], nullable: str | None = None) -> Any:
    """A pandas frame or series passes on its index. The `nullable` column has one type, with or without nulls."""
    is_native = nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_series(X)
    backend: Any = nw.from_native(X, allow_series=True).implementation if is_native else default_backend()
    if not backend.is_pandas_like():
        return nw.from_dict({name: _series(own, classes, backend) for name, own in columns.items()}).to_native()
    pandas, cells = backend.to_native_namespace(), dict(columns)
    for name, column in columns.items():
        if isinstance(column, SetColumn):
            sets, of_row = _distinct_sets(column.members, classes)
            cells[name] = object_array([sets[i].copy() for i in of_row.tolist()])
        elif name == nullable:
            cells[name] = pandas.Series(_choices(classes)[column.positions], dtype=object)
        elif isinstance(column, LabelColumn):
            cells[name] = classes[column.positions]
    frame = pandas.DataFrame(cells)
    if is_native:
        frame.index = X.index
    return frame


def _series(column: Any, classes: Array, backend: Any) -> Any:
    if isinstance(column, np.ndarray):
        return nw.new_series("", column, backend=backend)
    classes = object_array(list(map(storable, classes.tolist())))  # there is no type for a label such as an interval
    labels = nw.new_series("", _choices(classes).tolist(), backend=backend)
    if isinstance(column, LabelColumn):
        return labels[column.positions]
    sets, of_row = _distinct_sets(column.members, classes)
    return nw.new_series("", sets, nw.List(labels.dtype), backend=backend)[of_row]


def _choices(classes: Array) -> Array:
    return object_array([*classes.tolist(), None])


def _distinct_sets(members: Bools, classes: Array) -> tuple[list[list[Any]], Ints]:
    """As lists of labels, and which of them each row has."""
    packed, choices = np.packbits(members, axis=1), _choices(classes)
    _, first, of_row = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return [choices[members[row]].tolist() for row in first], of_row
