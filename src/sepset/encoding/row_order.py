"""Rows pair by position. A pandas frame whose index shows that it is in another order than X is refused."""

from typing import Any

import numpy as np
from narwhals import dependencies as libraries

from sepset.encoding.columns import Column
from sepset.encoding.frames import Frame
from sepset.encoding.series import from_series
from sepset.errors import InputError, quoted


def index_of(table: Any) -> Column | None:
    """Of a pandas frame or series, if it has one level."""
    is_pandas = libraries.is_pandas_dataframe(table) or libraries.is_pandas_series(table)
    return from_series(table.index.to_series()) if is_pandas and table.index.nlevels == 1 else None


def has_default_index(table: Any) -> bool:
    """Whether a pandas frame's or series's index only counts its rows from 0."""
    index = table.index
    return index.name is None and index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))


def check_same_order(frame: Frame, other: Any, name: str) -> None:
    """`other` is a pandas frame or series, and has that `name` in messages."""
    X, index = frame.native if frame.given is None else frame.given.rows, other.index
    if len(index) != frame.n_rows or not len(index):
        return
    is_pandas = libraries.is_pandas_dataframe(X) or libraries.is_pandas_series(X)
    names_a_column = index.name is not None and index.name in frame.positions
    if is_pandas and not names_a_column and index.nlevels == X.index.nlevels:
        if index.equals(X.index):
            return
        if index.isin(X.index).all() and X.index.isin(index).all():
            raise _out_of_order(name, "X's index", "X.index")
    if (own := index_of(other)) is None:
        return
    # Numbers might be any column's, so only the one of the index's name is compared with them.
    suspects = [index.name] if names_a_column else [] if index.dtype.kind in "iuf" else frame.names
    codes = own.codes()
    for column in (column for column in suspects if frame.given is None or column in frame.types):
        theirs = frame.raw(column).codes()
        if not np.array_equal(codes, theirs) and theirs[0] in codes and np.array_equal(np.sort(codes), np.sort(theirs)):
            raise _out_of_order(name, f"column {quoted(column)} of X", f"X[{quoted(column)}]")


def _out_of_order(name: str, what: str, keys: str) -> InputError:
    return InputError(
        f"The index of {name} is {what} in another order, and rows pair by position. To pair them by the index, "
        f"pass {name}.loc[{keys}]. If the positions are right, pass {name}.set_axis({keys})."
    )
