"""Rows for a wrapped estimator. It gets them as the caller gave them, and sepset reads beside it what it can."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from sepset.encoding.column_types import NUMBER, VERBATIM, ColumnType
from sepset.encoding.columns import Numbers
from sepset.encoding.frames import Frame, Given, Name
from sepset.encoding.uncertain import Uncertain


def given_frame(X: Any, fit_params: Mapping[str, Any] | None = None) -> Frame:
    """With the columns of X if it is a table, or the one of a list of texts. Other rows, such as images, have none."""
    frame = unread = Frame.unread(X)
    with suppress(TypeError, ValueError):
        if is_table(X):
            frame = Frame(X)
        elif frame.n_rows and _is_sequence(X) and isinstance(next(iter(X)), str):
            frame = Frame({0: X})
    assert unread.given is not None
    frame.given = Given(unread.given.rows, frame.names, fit_params or {})
    return frame


def _is_sequence(X: Any) -> bool:
    return isinstance(X, list | tuple | np.ndarray) or libraries.is_into_series(X)


def is_table(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], list | tuple) and not isinstance(next(iter(X[0]), []), list | tuple)
    return libraries.is_into_dataframe(X) or (type(X) is np.ndarray and X.ndim == 2)


def given_types(frame: Frame) -> dict[Name, ColumnType]:
    """Of the columns that hold plain cells. Text is never taken for a quantity, since the estimator may not."""
    types = {}
    for name in frame.names:
        with suppress(TypeError, ValueError):
            if not isinstance(column := frame.raw(name), Uncertain):
                types[name] = ColumnType(NUMBER if isinstance(column, Numbers) else VERBATIM)
    return types


def edited(frame: Frame, filled: Mapping[Name, Frame], columns: Sequence[Name]) -> Any:
    """Return the caller's rows with only the `columns`, in that order, as a table of the same kind.

    Each column in `filled` takes the value of that one-row frame. Rows that have none of the `columns`, such as images,
    are returned unchanged, and the estimator validates them.
    """
    assert frame.given is not None
    positions = {name: position for position, name in enumerate(frame.given.names)}
    cells = {positions[name]: _given_column(donor, name) for name, donor in filled.items() if name in positions}
    kept = [positions[name] for name in columns if name in positions]
    if not kept or (not cells and kept == list(range(len(positions)))):
        return frame.given.rows
    table, first = given_frame(frame.given.rows).native, np.zeros(frame.n_rows, np.intp)
    if isinstance(table, np.ndarray):
        table = table.astype(np.result_type(table, *map(np.asarray, cells.values())))
        for position, cell in cells.items():
            table[:, position] = np.asarray(cell)
        return table[:, kept]
    if libraries.is_pandas_dataframe(table):
        table = table.copy(deep=bool(cells))
        for position, cell in cells.items():
            table.isetitem(position, (cell.array if libraries.is_pandas_series(cell) else np.asarray(cell))[first])
        return table.iloc[:, kept]
    table = nw.from_native(table, eager_only=True)
    for position, cell in cells.items():
        same_library = type(cell) is type(_column(table.to_native(), position))
        values = cell if same_library else nw.new_series("", np.asarray(cell).tolist(), backend=table.implementation)
        table = table.with_columns(nw.from_native(values, series_only=True)[first].alias(table.columns[position]))
    return table[:, kept].to_native()


def drop_column(frame: Frame, name: Name | None) -> Frame:
    """Return the caller's rows without the column `name`, so that a model that retains them has none of its values."""
    assert frame.given is not None
    if name is None or name not in frame.given.names:
        return frame
    names = [other for other in frame.given.names if other != name]
    rows = edited(frame, {}, names)
    result = Frame.unread(rows)
    result.given = Given(rows, names, {})
    return result


def _given_column(frame: Frame, name: Name) -> Any:
    assert frame.given is not None
    return _column(given_frame(frame.given.rows).native, frame.given.names.index(name))


def _column(table: Any, position: int) -> Any:
    if libraries.is_pandas_dataframe(table):
        return table.iloc[:, position]
    return table.column(position) if libraries.is_pyarrow_table(table) else table[:, position]
