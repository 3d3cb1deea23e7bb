"""The true labels that a user has for some rows, in whichever way they say which rows those are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sepset.crowd.ballots import UNKNOWN
from sepset.crowd.layouts import keys_of, tidy_labels
from sepset.encoding.columns import Column, from_objects
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Classes
from sepset.encoding.notation import GAP_WORDS
from sepset.encoding.row_order import check_same_order, has_default_index, index_of
from sepset.errors import InputError, listed, near_match, quoted, warn
from sepset.runtime.arrays import Ints
from sepset.runtime.hashing import KeyIndex


def names_a_column(truth: Any) -> bool:
    return isinstance(truth, str | int)


def placed_truth(truth: Any, table: Frame, items: KeyIndex | None = None, item: Name = None) -> tuple[Ints, Column]:
    """Its cells, and the row or item of each, or UNKNOWN. The first `items` are the table's rows."""
    every_row = np.arange(table.n_rows)
    if names_a_column(truth):
        if truth not in table.positions:
            raise InputError(f"`truth` names {quoted(truth)}, which is not a column.{near_match(truth, table.names)}")
        return every_row, table.raw(truth)
    if isinstance(truth, Mapping):
        names, cells = from_objects(list(truth)), from_objects(list(truth.values()))
        return _places(names, [items or _rows_by_index(table)]), cells
    cells = Frame({"truth": truth}).raw("truth")
    if (index := index_of(truth)) is not None:
        if items is not None and item is not None and truth.index.name == item:
            return _places(index, [items]), cells
        own_index = getattr(table.native, "index", None)
        is_whole = len(cells) == table.n_rows and (has_default_index(truth) or truth.index.equals(own_index))
        if has_default_index(truth) or (own_index is not None and has_default_index(table.native)):
            check_same_order(table, truth, "truth")
        if not is_whole:
            return _places(index, [_rows_by_index(table), *([] if items is None else [items])]), cells
    if len(cells) != table.n_rows:
        raise InputError(
            f"There are {table.n_rows:,} rows, and `truth` has {len(cells):,} labels. "
            "Give it one for each row, with gaps where it is unknown, or give it a dict."
        )
    return every_row, cells


def numbered_truth(places: Ints, cells: Column, size: int, classes: Classes) -> tuple[Ints, Classes]:
    """For each of `size` rows or items, its class or UNKNOWN; and the classes, with any that only the truth has."""
    values, of_cell = tidy_labels(cells)
    used = set(of_cell[places != UNKNOWN].tolist())
    values = [_as_class(value, classes) if at in used else None for at, value in enumerate(values)]
    labels = [value for value in values if value is not None]
    if not labels:
        raise InputError("`truth` has no label for any of these rows.")
    if strangers := [label for label in labels if classes.position_of(label) is None]:
        if len(strangers) == len(labels):
            raise InputError(f"`truth` holds {listed(strangers)}, and the other labels are {listed(classes.values)}.")
        warn(f"`truth` holds {listed(strangers)}, which the other labels lack. Each is taken for a class.")
        classes = classes.including(strangers)
    numbers = np.array([UNKNOWN if value is None else classes.position_of(value) for value in values])[of_cell]
    known, truth = (numbers != UNKNOWN) & (places != UNKNOWN), np.full(size, UNKNOWN)
    truth[places[known]] = numbers[known]
    for at in np.flatnonzero(known & (truth[places] != numbers))[:1]:
        both = classes.values[[numbers[at], truth[places[at]]]]
        raise InputError(f"`truth` gives one item two labels: {listed(both)}.")
    return truth, classes


def _as_class(value: Any, classes: Classes) -> Any:
    if value is not None and (position := classes.position_of(value)) is not None:
        return classes.values[position]
    return None if isinstance(value, str) and value.lower() in GAP_WORDS else value


def _rows_by_index(table: Frame) -> KeyIndex:
    index = index_of(table.native)
    rows = KeyIndex(keys_of(from_objects(list(range(table.n_rows))) if index is None else index))
    return rows if rows.size == table.n_rows else KeyIndex()  # an index that repeats names no row


def _places(names: Column, namings: list[KeyIndex]) -> Ints:
    """By the naming that knows the most of the names."""
    found = [naming.find(keys_of(names), absent=UNKNOWN) for naming in namings]
    best, *others = sorted(found, key=lambda places: np.count_nonzero(places == UNKNOWN))
    if (best == UNKNOWN).all():
        raise InputError(f"`truth` is for {listed(names.objects(), 3)}, which name none of the rows.")
    if any((other != UNKNOWN).sum() == (best != UNKNOWN).sum() and (other != best).any() for other in others):
        raise InputError("The index of `truth` could be X's or the items. For items, pass truth.to_dict().")
    return best
