"""The two layouts of votes: a row per vote, and a column per rater."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.column_types import ColumnType, tidied
from sepset.encoding.columns import Column, Objects, object_array
from sepset.encoding.deciding import words_type
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Classes, label_array
from sepset.encoding.spellings import warn_of_case_variants
from sepset.encoding.uncertain import Uncertain
from sepset.encoding.values import MISSING
from sepset.errors import InputError, RowError, listed, near_match, quoted, warn
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.hashing import distinct

NO_LABEL = -1
NO_RATING = ("NA", "NaN", "nan")  # as R and NumPy write the gaps of a column per rater
FEWEST_TO_DIFFER = 10  # votes, of a rater who shares no label with the others


class VoteColumns(NamedTuple):
    """With a `label` there is a row per vote, and without one a column per rater."""

    item: Name = None
    table_item: Name = None  # the table's name for it
    worker: Name = None
    label: Name = None
    raters: Sequence[Name] | None = None  # unless given, all the other columns


class CastVotes(NamedTuple):
    """By vote. A cell or row with no label is no vote."""

    rows: Ints  # of the table of votes
    workers: Ints
    labels: Ints
    worker_names: list[Any]  # None stands for all whose name is missing
    classes: Classes


def column_of(votes: Frame, name: Name, option: str) -> Column:
    if name.__hash__ is None or name not in votes.positions:
        hint = near_match(name, votes.names) or f" They have {listed(votes.names)}."
        raise InputError(f"`{option}` names {quoted(name)}, which is not a column of the votes.{hint}")
    if isinstance(column := votes.raw(name), Uncertain):
        raise InputError(f"Column {quoted(name)} of the votes holds dicts. Each of its cells must be one value.")
    return column


def keys_of(names: Column) -> Codes:
    """Equal for cells that name the same item or worker, whatever spaces are around them."""
    return ColumnType().read(names, "a column of names").codes()


def cast_votes(votes: Frame, columns: VoteColumns, truth: Name, ignore_case: bool) -> CastVotes:
    """`truth` is the name of a column that is no rater's, if there is one."""
    item, _, worker, label, raters = columns
    named = [name for name in (item, worker, label, truth) if name is not None]
    if len(set(map(str, named))) < len(named):
        raise InputError("`item`, `worker`, `label` and `truth` must each name a different column.")
    if label is not None and raters is None and item is not None:
        return _from_long_form(votes, worker, label, ignore_case)
    if label is not None or worker is not None:
        raise InputError(
            "For a row per vote, pass `item`, `worker` and `label`. "
            "For a column per rater, pass neither `worker` nor `label`, and `raters` if there are other columns."
        )
    raters = [name for name in votes.names if name not in named] if raters is None else raters
    if not len(raters):
        raise InputError("The votes have no column for a rater.")
    if item is not None:  # before the columns are judged as raters', since they may be no such thing
        check_once_each(
            column_of(votes, item, "item"), "the votes", " If each row is one vote, pass `worker` and `label`."
        )
    return _from_raters(votes, list(raters), ignore_case)


def _from_long_form(votes: Frame, worker: Name | None, label: Name, ignore_case: bool) -> CastVotes:
    names = None if worker is None else column_of(votes, worker, "worker")
    (labels,), classes = _numbered_labels([column_of(votes, label, "label")], label, ignore_case)
    rows = np.flatnonzero(labels != NO_LABEL)
    if names is None:
        return CastVotes(rows, np.zeros(len(rows), np.int64), labels[rows], [None], classes)
    keys = keys_of(names)[rows]
    first, workers = distinct(keys)
    named = zip(names.take(rows[first]).as_objects(), keys[first], strict=True)
    return CastVotes(rows, workers, labels[rows], [None if key == MISSING else name for name, key in named], classes)


def _from_raters(votes: Frame, raters: Sequence[Name], ignore_case: bool) -> CastVotes:
    columns = [column_of(votes, name, "raters") for name in raters]
    for name, column in zip(raters, columns, strict=True):
        codes = column.codes()
        n_filled, n_values = np.count_nonzero(codes != MISSING), len(distinct(codes[codes != MISSING])[0])
        if n_values > 0.9 * n_filled > 0.9 * 20 and n_filled > votes.n_rows / 2:
            raise _no_rater(name, "is different in nearly every row")
    by_rater, classes = _numbered_labels(columns, raters[0], ignore_case, NO_RATING)
    rows = [np.flatnonzero(labels != NO_LABEL) for labels in by_rater]
    active = [rater for rater, own in enumerate(rows) if len(own)]
    labels = [by_rater[rater][rows[rater]] for rater in active]
    n_users = np.bincount(np.concatenate(list(map(np.unique, labels))))
    for rater, own in zip(active, labels, strict=True):
        if len(active) > 1 and len(own) >= FEWEST_TO_DIFFER and (n_users[own] == 1).all():
            raise _no_rater(raters[rater], f"holds {listed(classes.values[np.unique(own)], 3)}, which no other does")
    workers = np.arange(len(active)).repeat(list(map(len, labels)))
    return CastVotes(np.concatenate(rows), workers, np.concatenate(labels), [raters[at] for at in active], classes)


def _no_rater(name: Name, what: str) -> InputError:
    return InputError(
        f"Column {quoted(name)} of the votes is taken for a rater's, and {what}. Name the raters' columns in `raters`, "
        "and the item's in `item`. If each row is one vote, pass `worker` and `label`."
    )


def tidy_labels(column: Column, gaps: Sequence[str] = ()) -> tuple[list[Any], Ints]:
    """A column's different labels, with None for a gap, and which of them each cell has."""

    def tidy(value: Any, code: np.uint64) -> Any:
        if isinstance(value, str):
            return None if tidied(value) in ("", "?", *gaps) else tidied(value)
        if isinstance(value, float) and value.is_integer():  # a gap turns a column's whole numbers into floats
            return int(value)
        return None if code == MISSING else value

    codes = column.codes()
    first, numbers = distinct(codes)
    return list(map(tidy, column.take(first).as_objects(), codes[first], strict=True)), numbers


def _numbered_labels(
    columns: list[Column], name: Name, ignore_case: bool, gaps: Sequence[str] = ()
) -> tuple[list[Ints], Classes]:
    """By column, each cell's class or NO_LABEL."""
    read = [tidy_labels(column, gaps) for column in columns]
    values = [value for own, _ in read for value in own]
    if ignore_case:
        spellings = words_type(values, ignore_case).spellings or {}
        values = [spellings.get(value.casefold(), value) if isinstance(value, str) else value for value in values]
    if any(isinstance(value, str) for value in values):  # a rater who used only the numbers among them
        values = [value if value is None else str(value) for value in values]
    codes = Objects(object_array(values)).codes()
    found = [values[at] for at in distinct(codes)[0] if values[at] is not None]
    if not found:
        raise InputError("There are no votes: every label is missing.")
    warn_of_case_variants(name, found)
    classes = _classes(found, sum(map(len, columns)))
    numbers = np.split(classes.find(object_array(values)), np.cumsum([len(own) for own, _ in read])[:-1])
    if gaps and any(np.isin(Objects(object_array(gaps)).codes(), column.codes()).any() for column in columns):
        warn(f"Among the raters' labels, {listed(gaps)} are taken to mean that the rater gave none.")
    return [own[cells] for own, (_, cells) in zip(numbers, read, strict=True)], classes


def _classes(found: list[Any], n_cells: int) -> Classes:
    if fractions := [value for value in found if isinstance(value, float)]:
        raise InputError(f"The votes hold {listed(fractions, 3)}. Each must be a class, and not a quantity.")
    if len(found) > max(20, 0.9 * n_cells):
        raise InputError(f"The votes have {len(found):,} different labels, as an ID has. Labels must repeat.")
    return Classes.declared(label_array(found))


def check_once_each(names: Column, where: str, way_out: str = " Each item needs one row.") -> None:
    keys = keys_of(names)
    first, same = distinct(keys)
    for row in np.flatnonzero(keys == MISSING)[:1]:
        raise RowError(row, f"of {where} has no item.")
    for row in np.flatnonzero(first[same] != np.arange(len(keys)))[:1]:
        name = quoted(names.take(slice(row, row + 1)).objects()[0])
        raise RowError(row, f"of {where} repeats the item {name}.{way_out}")
