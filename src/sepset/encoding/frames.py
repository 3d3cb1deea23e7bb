"""The caller's table, whatever its kind, as named columns."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from sepset.encoding.column_types import TEXT, ColumnType
from sepset.encoding.columns import Column, from_numpy, from_objects
from sepset.encoding.series import from_series
from sepset.encoding.uncertain import Uncertain, with_dicts_read
from sepset.errors import InputError, listed, quoted
from sepset.limits import MAX_COLUMNS, check_limit
from sepset.runtime.arrays import Array, Ints
from sepset.runtime.fork_state import is_thread_pool_lost

Name = Hashable
MOST_COPIED = 2**20  # cells of a frame that may be copied to read its numbers at once


class Given(NamedTuple):
    """Rows just as the caller had them."""

    rows: Any
    names: list[Name]  # the model's, for their columns
    fit_params: Mapping[str, Any]  # for the estimator's `fit`; some may have an entry for each row


class Frame:
    """A pandas, polars or pyarrow frame, a dict of columns, one record or a list of them, or an array.

    An array's columns are named 0, 1, 2 and so on. A column that has one of the `types` is read by it.
    """

    def __init__(self, X: Any) -> None:
        self.native: Any = _as_table(X)
        self.is_array = isinstance(self.native, np.ndarray)
        self._own_names = _names_of(self.native)
        self.names: list[Name] = self._own_names
        self.n_rows = len(next(iter(self.native.values()), ())) if isinstance(self.native, dict) else len(self.native)
        self.types: Mapping[Name, ColumnType] = {}
        self.given: Given | None = None  # for a wrapped estimator
        self._raw: dict[int, Column] = {}
        self._typed: dict[Name, Column] = {}
        check_limit(len(self.names), MAX_COLUMNS, "columns", "Leave some out.")
        if len(self.positions) < len(self.names):
            repeated = [name for name, count in Counter(self.names).items() if count > 1]
            raise InputError(f"X has more than one column named {listed(repeated)}. Rename or drop the repeats.")

    @classmethod
    def of_columns(cls, columns: Mapping[Name, Column]) -> Frame:
        frame = cls(np.empty((len(next(iter(columns.values()))), 0)))
        frame.add(columns)
        return frame

    @classmethod
    def unread(cls, X: Any) -> Frame:
        """Rows of any kind, such as texts or a sparse matrix, of which only `given` and `n_rows` are of use."""
        if libraries.is_polars_lazyframe(X) or libraries.is_dask_dataframe(X):
            raise InputError(f"X is a lazy {type(X).__name__}, and a wrapped estimator learns from rows in memory.")
        if not hasattr(X, "__len__") and not hasattr(X, "shape"):
            X = np.asarray(X)
        shape = X.shape if hasattr(X, "shape") else (len(X),)
        if not shape:
            raise InputError(f"X must hold rows, and is {quoted(X)}.")
        frame = cls(np.empty((shape[0], 0)))
        frame.given, frame.numbers = Given(X, [], {}), None
        return frame

    @classmethod
    def of_any(cls, X: Any) -> Frame:
        """With columns if X is a table, and else `unread`."""
        try:
            return cls(X)
        except InputError:
            raise
        except TypeError, ValueError:
            return cls.unread(X)

    @property
    def added(self) -> list[Name]:
        """The columns that X itself does not have."""
        return self.names[len(self._own_names) :]

    def take(self, rows: Ints) -> Frame:
        """Some rows, whose columns are read afresh."""
        part = Frame(rows_of(self.native, rows))
        part.rename(self.names[: len(self._own_names)])
        if self.added:
            part.add({name: self.raw(name).take(rows) for name in self.added})
        return self._passed_on(part, rows)

    def gather(self, columns: Mapping[Name, Column], rows: Ints) -> Frame:
        """A frame of `columns`, which were taken from these `rows`."""
        part = Frame(np.empty((len(rows), 0)))
        part.add(columns)
        return self._passed_on(part, rows)

    def _passed_on(self, part: Frame, rows: Ints) -> Frame:
        if self.given is not None:
            whole, names, fit_params = self.given
            part.given = Given(rows_of(whole, rows), names, parameters_of_rows(fit_params, self.n_rows, rows))
        return part.read_as(self.types)

    def add(self, columns: Mapping[Name, Column]) -> None:
        self._raw.update(enumerate(columns.values(), len(self.names)))
        self.rename([*self.names, *columns])
        self.numbers = None

    @cached_property
    def positions(self) -> dict[Name, int]:
        return {name: position for position, name in enumerate(self.names)}

    def rename(self, names: Sequence[Name]) -> None:
        self.names = list(names)
        self.__dict__.pop("positions", None)

    def read_as(self, types: Mapping[Name, ColumnType]) -> Frame:
        if types is not self.types:
            self.types, self._typed = types, {}
        return self

    def raw(self, name: Name) -> Column:
        position = self.positions[name]
        if position not in self._raw:
            self._raw[position] = with_dicts_read(self._extract(position), _Where(name))
        return self._raw[position]

    def column(self, name: Name) -> Column:
        if name not in self._typed:
            raw = self.raw(name)
            self._typed[name] = self.types[name].read(raw, _Where(name)) if name in self.types else raw
        return self._typed[name]

    def uncertain(self, names: Iterable[Name]) -> dict[Name, Uncertain]:
        if self.numbers is not None:
            return {}
        columns = {name: self.column(name) for name in names}
        return {name: column for name, column in columns.items() if isinstance(column, Uncertain)}

    @cached_property
    def numbers(self) -> Array | None:
        """The whole table as one array, if it is nothing but numbers of one type: no column type changes those."""
        table = self.native
        if any(kind.width for kind in self.types.values()):  # but for codes
            return None
        if libraries.is_pandas_dataframe(table) and 0 < self.n_rows * len(self.names) <= MOST_COPIED:
            if any(kind.kind == TEXT for kind in self.types.values()):  # quicker to see than the frame's own types
                return None
            dtypes = set(table.dtypes.tolist())
            is_uniform = len(dtypes) == 1 and isinstance(dtype := dtypes.pop(), np.dtype) and dtype.kind in "fiub"
            return table.to_numpy() if is_uniform else None
        return table if self.is_array and table.dtype.kind in "fiub" else None

    def _extract(self, position: int) -> Column:
        if self.is_array:
            return from_numpy(self.native[:, position])
        if isinstance(self.native, dict):
            return _from_sequence(self.native[self._own_names[position]])
        if libraries.is_pandas_dataframe(self.native):
            return from_series(self._pandas_columns[position])
        if libraries.is_pyarrow_table(self.native):
            return from_series(self.native.column(position))
        return from_series(self.native.to_series(position))

    @cached_property
    def _pandas_columns(self) -> list[Any]:
        return [series for _, series in self.native.items()]


class _Where:
    """A column's name for an error. It is seldom needed, and takes longer to make than one cell takes to read."""

    def __init__(self, name: Name) -> None:
        self.name = name

    def __str__(self) -> str:
        return f"column {quoted(self.name)}"


def one_column_table(X: Any) -> Any:
    """A series or a flat array as a table. Anything else as it is."""
    if libraries.is_into_series(X) and getattr(X, "name", None) not in (None, ""):
        return {X.name: X}
    is_flat = getattr(X, "ndim", None) == 1 or (isinstance(X, list | tuple) and X and isinstance(X[0], Real))
    return np.asarray(X)[:, None] if is_flat else X


def rows_of(X: Any, rows: Ints) -> Any:
    """Some rows of the caller's table, as a table of the same kind."""
    if _is_dict(X):
        return {name: rows_of(cells, rows) for name, cells in _as_table(X).items()}
    if isinstance(X, list | tuple):
        return [X[row] for row in rows.tolist()]
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    if libraries.is_polars_dataframe(X) and is_thread_pool_lost():  # a whole frame is gathered in the thread pool
        return type(X)([series[rows] for series in X])
    if isinstance(X, np.ndarray) or libraries.is_polars_dataframe(X) or libraries.is_polars_series(X):
        return X[rows]
    if hasattr(X, "take"):  # Arrow
        return X.take(rows)
    from sklearn.utils import _safe_indexing, indexable

    return _safe_indexing(*indexable(X), rows)


def parameters_of_rows(given: Mapping[str, Any], n_rows: int, rows: Ints) -> dict[str, Any]:
    """For a `fit` on some of the rows. As in scikit-learn, a value with an entry for each row is cut down with them."""
    return {
        name: rows_of(value, rows) if _is_sequence(value) and len(value) == n_rows else value
        for name, value in given.items()
    }


def _names_of(table: Any) -> list[Name]:
    if isinstance(table, np.ndarray):
        return list(range(table.shape[1]))
    if libraries.is_pandas_dataframe(table):
        return table.columns.tolist()
    return list(table if isinstance(table, dict) else getattr(table, "column_names", None) or table.columns)


def _as_table(X: Any) -> Any:
    """A pandas, polars or pyarrow frame, a dict of columns, or a 2-D array."""
    if libraries.is_pandas_dataframe(X) or libraries.is_polars_dataframe(X) or libraries.is_pyarrow_table(X):
        return X
    if _is_dict(X):
        return _columns_of(X)
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return {name: [row.get(name) for row in X] for name in dict.fromkeys(name for row in X for name in row)}
    if not isinstance(X, list | np.ndarray) and libraries.is_into_dataframe(X):
        return nw.from_native(X, eager_only=True).to_arrow()
    if hasattr(X, "collect"):
        raise InputError(f"X is a {type(X).__name__}. Pass a pandas, polars or pyarrow frame, or a 2-D array.")
    if isinstance(X, list | tuple):
        X = np.array(X, dtype=object)  # or NumPy would turn the numbers among text into text
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        return {name: X[name] for name in X.dtype.names}
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind != "c":
        return X
    if np.ma.isMaskedArray(X):
        X = np.where(np.ma.getmaskarray(X), np.array(None), X.data)
    from sklearn.utils import check_array  # slow to import, and a saved model seldom needs it

    return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0, input_name="X")


def _is_dict(X: Any) -> bool:
    return isinstance(X, Mapping) and not hasattr(X, "shape")  # one kind of sparse matrix is a dict


def _columns_of(given: Mapping[Name, Any]) -> dict[Name, Any]:
    """A dict holds whole columns, or else the cells of one row."""
    sizes = {name: len(cells) for name, cells in given.items() if _is_sequence(cells)}
    if len(sizes) < len(given) and not sizes:
        return {name: [cell] for name, cell in given.items()}
    if odd := [name for name in given if sizes.get(name) != next(iter(sizes.values()))]:
        raise InputError(
            f"In X, {quoted(next(iter(sizes)))} is a list of {next(iter(sizes.values())):,} cell(s), and {listed(odd)} "
            "is not. A dict must hold a list of one length for every column, or else one cell for each."
        )
    return dict(given)


def _is_sequence(cells: Any) -> bool:
    return hasattr(cells, "__len__") and not isinstance(cells, str | bytes | Mapping) and getattr(cells, "ndim", 1) > 0


def _from_sequence(cells: Any) -> Column:
    if libraries.is_into_series(cells) or hasattr(cells, "to_pylist"):
        return from_series(cells)
    return from_numpy(cells) if isinstance(cells, np.ndarray) and cells.ndim == 1 else from_objects(list(cells))
