"""The sets that a stream issued earlier, as its user hands them back."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from sepset.encoding.labels import Classes, label_array
from sepset.errors import InputError, listed, quoted
from sepset.runtime.arrays import Array, Bools

FORMS = "`sets` must be what `predict_set` gave for these rows, or the lists of labels from `predict_frame`"


def issued_sets(sets: Any, labels: Array, n_rows: int) -> Bools:
    """(rows, labels), where `labels` are in the order in which the stream brought them."""
    if libraries.is_into_dataframe(sets):
        frame = nw.from_native(sets, eager_only=True)
        sets = frame["set"].to_list() if "set" in frame.columns else frame.to_numpy()
    elif libraries.is_into_series(sets):
        sets = nw.from_native(sets, series_only=True).to_list()
    if not hasattr(sets, "__len__") or len(sets) != n_rows:
        raise InputError(f"{FORMS}: one for each of the {n_rows:,} row(s).")
    if isinstance(sets, np.ndarray) and sets.dtype == bool and sets.ndim == 2:
        return _from_booleans(sets, labels)
    classes = Classes(labels, closed=True)
    return np.array([_one_set(own, classes) for own in sets], np.bool_).reshape(n_rows, len(labels))


def _from_booleans(sets: Bools, labels: Array) -> Bools:
    """Their columns were the classes of that time, sorted. Classes are only ever added, so the number tells which."""
    width = sets.shape[1]
    if width > len(labels):
        raise InputError(f"{FORMS}. These have {width:,} columns, and there are {len(labels):,} classes.")
    issued = np.zeros((len(sets), len(labels)), np.bool_)
    issued[:, labels[:width].argsort()] = sets
    return issued


def _one_set(given: Any, classes: Classes) -> Bools:
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise InputError(f"{FORMS}, and one of these is {quoted(given)}.")
    # Where the labels are themselves True and False, a list is of labels, and only an array is of booleans.
    may_be_flags = isinstance(given, np.ndarray) or classes.values.dtype != bool
    if may_be_flags and len(given) and all(isinstance(cell, bool | np.bool_) for cell in given):
        return _from_booleans(np.array([given], np.bool_), classes.values)[0]
    members = label_array([label for label in given if label is not None and label == label])
    positions = [classes.position_of(label) for label in members.tolist()]
    if None in positions:
        raise InputError(f"`sets` holds {listed(members)}, and the classes are {listed(classes.values)}.")
    return np.array([k in positions for k in range(len(classes))], np.bool_)
