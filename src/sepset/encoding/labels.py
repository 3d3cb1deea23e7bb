"""Labels as numbers: positions in the sorted classes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from sepset.encoding.columns import Column, Indexed, Numbers, Objects, from_numpy, object_array
from sepset.encoding.frames import Frame
from sepset.encoding.options import Options
from sepset.encoding.row_order import check_same_order
from sepset.encoding.series import from_series
from sepset.encoding.spellings import Guises
from sepset.encoding.uncertain import Uncertain, with_dicts_read
from sepset.encoding.values import MISSING, plain
from sepset.encoding.votes import FOR_RATERS, VoteModel, label_probabilities
from sepset.errors import InputError, RowError, listed, quoted
from sepset.limits import MAX_CLASSES, check_limit
from sepset.runtime.arrays import Array, Codes, Floats, Ints
from sepset.runtime.hashing import distinct


@dataclass(frozen=True)
class Labels:
    """The caller's `y`: its distinct values, and which of them each row has, or may have."""

    values: Array
    of_entry: Ints
    options: Options | None = None  # by row; without them each row is one entry
    name: Hashable = None
    declared: Array | None = None  # the columns of a frame of probabilities or votes
    are_votes: bool = False

    @classmethod
    def for_rows(cls, frame: Frame, y: Any, votes: VoteModel | None = None, votes_before: bool = False) -> Labels:
        """As `read`, for the rows of a frame."""
        if libraries.is_pandas_dataframe(y) and y.shape[1] > 1:
            check_same_order(frame, y, "y")
        return cls.read(y, frame.n_rows, votes, votes_before)

    @classmethod
    def read(cls, y: Any, n_rows: int, votes: VoteModel | None = None, votes_before: bool = False) -> Labels:
        """`votes_before` says that the model has had counts of votes."""
        if isinstance(y, Labels):
            return y
        is_plain = isinstance(y, list | np.ndarray)  # quicker to tell than that it is no frame
        if not is_plain and libraries.is_into_dataframe(y):
            if y.shape[1] != 1:
                frame = Frame(y)
                probabilities, are_votes = label_probabilities(frame, votes or VoteModel(), votes_before)
                return replace(cls.of_probabilities(frame.names, probabilities, n_rows), are_votes=are_votes)
            y = nw.from_native(y, eager_only=True)[:, 0].to_native()
        name = getattr(y, "name", None) if not is_plain and libraries.is_into_series(y) else None
        return cls._of_column(with_dicts_read(_label_column(y), "y"), n_rows, name or None)

    @classmethod
    def of_probabilities(cls, labels: list[Any], probabilities: Floats, n_rows: int) -> Labels:
        """From (rows, labels)."""
        names, (rows, places) = Objects(object_array(labels)), np.nonzero(probabilities)
        options, kept = Options.checked(
            rows,
            probabilities[rows, places],
            names.codes()[places],
            len(probabilities),
            lambda row, wrong: RowError(row, f"of y {wrong}"),
        )
        values = Indexed(names, places[kept])
        column = values if len(kept) == len(probabilities) else Uncertain(values, options)
        return replace(cls._of_column(column, n_rows), declared=label_array(labels))

    @classmethod
    def _of_column(cls, column: Column, n_rows: int, name: Hashable = None) -> Labels:
        if len(column) != n_rows:
            raise InputError(f"X has {n_rows:,} rows and y has {len(column):,}: inconsistent numbers of samples.")
        column, options = (column.values, column.options) if isinstance(column, Uncertain) else (column, None)
        codes = column.codes()
        if len(gaps := np.flatnonzero(codes == MISSING)):
            raise InputError(
                f"y has {len(gaps):,} missing label(s) (None or NaN), the first in row "
                f"{gaps[0] if options is None else options.site_of_entry[gaps[0]]}. "
                "Drop those rows, or fill in their labels."
            )
        first, of_entry = distinct(codes)
        return cls(label_array(column.take(first).objects()), of_entry, options, name)

    @classmethod
    def each_once(cls, values: Array) -> Labels:
        return cls(values, np.arange(len(values)))

    def take(self, rows: Ints) -> Labels:
        options, entries = (None, rows) if self.options is None else self.options.take(rows)
        return replace(self, of_entry=self.of_entry[entries], options=options)

    def likeliest(self) -> Labels:
        """Each row's, as if it were certain."""
        if self.options is None:
            return self
        by_chance = np.lexsort((-self.options.probabilities, self.options.site_of_entry))
        return replace(self, of_entry=self.of_entry[by_chance[self.options.starts[:-1]]], options=None)

    def drawn(self, seed: int) -> Labels:
        """One for each row, by its probabilities."""
        if self.options is None:
            return self
        keys = np.random.default_rng(seed).integers(2**64, size=len(self.options.sizes), dtype=np.uint64)
        return replace(self, of_entry=self.of_entry[self.options.pick(keys, 0)], options=None)

    def probabilities(self, classes: Classes) -> Floats:
        """(rows, classes)."""
        options = self.options or Options.single(len(self.of_entry))
        shares = np.zeros((len(options.sizes), len(classes)))
        shares[options.site_of_entry, classes.positions_of(self)[self.of_entry]] = options.probabilities
        return shares

    def keys(self, classes: Classes) -> Codes:
        """Equal for rows with the same likeliest label: a row's probabilities change as other rows' votes come in."""
        return classes.positions_of(self)[self.likeliest().of_entry].astype(np.uint64)

    def chance_of(self, classes: Classes, labels: Ints) -> Floats:
        """For each row, the probability that its label is the given class."""
        found = classes.find(self.values)[self.of_entry]
        if self.options is None:
            return (found == labels).astype(np.float64)
        rows = self.options.site_of_entry
        return np.add.reduceat(self.options.probabilities * (found == labels[rows]), self.options.starts[:-1])


@dataclass(frozen=True)
class Classes:
    """The possible labels, sorted. They are `closed` when the user has said that there are no others."""

    values: Array
    closed: bool

    @classmethod
    def declared(cls, classes: Any) -> Classes:
        if isinstance(classes, str) or not hasattr(classes, "__len__") or not len(classes):
            raise InputError(f"classes must list the possible labels, and is {quoted(classes)}.")
        listing = list(classes) if isinstance(classes, set | frozenset | range) else classes
        return cls(_sorted(Labels.read(listing, len(classes)).values), closed=True)

    @classmethod
    def choose(cls, labels: Labels, declared: Any, n_rows: int) -> Classes:
        """Those `declared`, or else the columns of a frame of labels, or else the labels found."""
        if declared is not None or labels.declared is not None:
            return cls.declared(labels.declared if declared is None else declared)
        return cls.found_in(labels.values, n_rows)

    @classmethod
    def found_in(cls, values: Array, n_rows: int) -> Classes:
        if values.dtype.kind == "f" and not (np.isfinite(values).all() and (values == np.round(values)).all()):
            raise InputError(
                "Unknown label type: y is continuous, and labels must be classes. "
                "Cut it into ranges, or list its values in `classes`."
            )
        if len(values) > max(20, 0.9 * n_rows):
            raise InputError(
                f"y has {len(values):,} different values in {n_rows:,} rows, as an ID or a continuous quantity does. "
                "Labels must be classes that repeat."
            )
        return cls(_sorted(values), closed=False)

    def including(self, labels: Iterable[Any]) -> Classes:
        others = label_array(list(labels))
        others = others[self.find(others) < 0].tolist()
        return Classes(_sorted(label_array(self.values.tolist() + others)), self.closed) if others else self

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {code: position for position, code in enumerate(Objects(self.values).codes().tolist())}

    def find(self, values: Array) -> Ints:
        """The position of each value, or -1 where it is no class."""
        column = Numbers(values) if values.dtype in (np.int64, np.float64) else Objects(values)
        return np.array([self._positions.get(code, -1) for code in column.codes().tolist()], np.int32)

    def position_of(self, typed: Any) -> int | None:
        """Of a label as someone may type it, such as "1" for 1."""
        position = int(self.find(label_array([typed]))[0])
        if position < 0 and isinstance(typed, str):
            position = self._spelled.get(typed, -1)
        return position if position >= 0 else self._guises.position_of(plain(typed))

    @cached_property
    def _spelled(self) -> dict[str, int]:
        return {str(label): position for position, label in enumerate(self.values.tolist())}

    @cached_property
    def _guises(self) -> Guises:
        return Guises(map(plain, self.values))

    def are_open(self, per_class: bool) -> bool:
        """Whether the sets must allow for a label that no row has had. Per class, it would have no rows to rank in."""
        return not (self.closed or per_class)

    def positions_of(self, labels: Labels) -> Ints:
        """Of their distinct values, which must all be classes."""
        positions = self.find(labels.values)
        if (positions < 0).any():
            raise InputError(
                f"y holds {listed(labels.values[positions < 0])}, outside the model's classes ({listed(self.values)}). "
                "Fit again with every possible label in `classes`."
            )
        return positions

    def number(self, labels: Labels) -> Column:
        numbers = Numbers(self.positions_of(labels)[labels.of_entry])
        return numbers if labels.options is None else Uncertain(numbers, labels.options)


def label_array(values: list[Any]) -> Array:
    """Booleans and numbers in their NumPy type, and anything else as the objects they are."""
    if values and all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        return np.array(values)
    return object_array(values)


def _sorted(values: Array) -> Array:
    check_limit(len(values), MAX_CLASSES, "different labels", "Labels must be classes: merge the rare ones.")
    try:
        return np.sort(values)
    except TypeError:
        raise InputError(f"The labels mix types that have no order: {listed(values)}. Make them all text.") from None


def _label_column(y: Any) -> Column:
    if y is None:
        raise InputError("This method requires y to be passed, but the target y is None.")
    if not isinstance(y, list | np.ndarray) and libraries.is_into_series(y):
        series = nw.from_native(y, series_only=True)
        if not series.dtype.is_temporal() and not (libraries.is_pandas_series(y) and y.dtype.name == "category"):
            return from_series(y)
        if not series.dtype.is_temporal():  # as they are, where `from_series` would take dates for seconds
            return Indexed(Objects(object_array([*y.cat.categories, None])), y.cat.codes.to_numpy())
        y = series.to_list()  # dates come back as dates
    elif hasattr(y, "to_pylist"):
        y = y.to_pylist()
    values = np.array(y, dtype=object) if isinstance(y, list | tuple) else np.asarray(y)
    if values.ndim == 2 and values.shape[1] > 1:
        raise InputError(
            f"y should be a 1d array, and has shape {values.shape}. "
            f"For probabilities or votes, pass a frame whose columns are named for the labels. {FOR_RATERS}"
        )
    if values.ndim != 1 or values.dtype.kind == "c":
        from sklearn.utils import column_or_1d  # slow to import

        values = column_or_1d(values, warn=True)
    return Objects(values.astype("M8[us]")) if values.dtype.kind == "M" else from_numpy(values)
