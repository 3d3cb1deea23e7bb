"""Which row of the table each vote is for."""

from typing import NamedTuple

import numpy as np
from narwhals import dependencies as libraries

from sepset.crowd.ballots import UNKNOWN
from sepset.crowd.layouts import CastVotes, VoteColumns, check_once_each, column_of, keys_of
from sepset.encoding.columns import Column, Numbers
from sepset.encoding.frames import Frame, Name
from sepset.encoding.row_order import check_same_order, has_default_index, index_of
from sepset.encoding.spellings import Guises
from sepset.encoding.uncertain import Uncertain
from sepset.encoding.values import MISSING, plain
from sepset.errors import InputError, RowError, listed, quoted
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.hashing import KeyIndex, distinct


class Items(NamedTuple):
    """Numbered with the table's rows first. Without a table, they are in order of appearance."""

    names: Column  # of the table's rows, or else of all
    numbers: KeyIndex
    of_row: Ints  # by row of the votes

    @classmethod
    def of(cls, votes: Frame, table: Frame | None, columns: VoteColumns, cast: CastVotes) -> Items:
        voted_names = _item_names_of_votes(votes, table, columns)
        voted_keys = keys_of(voted_names)
        for row in cast.rows[voted_keys[cast.rows] == MISSING][:1]:
            raise RowError(row, "of the votes has a label, and no item.")
        if table is not None and columns.item is not None:
            names = _item_names_of_table(table, columns, voted_keys)
        elif columns.label is None:  # a row per item already
            names = voted_names
        else:
            names = voted_names.take(cast.rows[distinct(voted_keys[cast.rows])[0]])
        numbers = KeyIndex(keys_of(names) if table is None else _matched_keys(names, voted_names, voted_keys))
        of_row = numbers.add(voted_keys)
        if of_row[cast.rows].min() >= len(names):
            raise InputError(
                f"No vote is for a row of the table. Its items are {listed(names.objects(), 2)}, "
                f"and the votes are for {listed(dict.fromkeys(voted_names.objects()), 2)}."
            )
        return cls(names, numbers, of_row)


def _item_names_of_votes(votes: Frame, table: Frame | None, columns: VoteColumns) -> Column:
    if columns.item is not None:
        return column_of(votes, columns.item, "item")
    if table is not None and table.n_rows != votes.n_rows:
        raise InputError(
            f"The table has {table.n_rows:,} rows and the votes have {votes.n_rows:,}. "
            "To match them by a column, pass `item`."
        )
    if table is not None and libraries.is_pandas_dataframe(votes.native):
        check_same_order(table, votes.native, "votes")
    return Numbers(np.arange(votes.n_rows))


def _item_names_of_table(table: Frame, columns: VoteColumns, voted_keys: Codes) -> Column:
    """Its column of that name, or else its index."""
    name, index = columns.table_item, index_of(table.native)
    if name in table.positions:
        names = table.raw(name)
    else:
        names = Numbers(np.arange(table.n_rows)) if index is None else index
        keys, voted = keys_of(names), KeyIndex(voted_keys)
        is_named = index is not None and table.native.index.name == name
        only_counts = index is None or has_default_index(table.native)
        n_found = int(np.count_nonzero(voted.find(keys, absent=UNKNOWN) != UNKNOWN))
        # Numbers from 0 match other numbers by accident, so they must match exactly, and no column may fit as well.
        fits = n_found == voted.size if only_counts else n_found > 0
        better = None if is_named else _column_of_items(table, voted, keys, n_found)
        if not is_named and (better is not None or not fits):
            pair = f"({quoted(columns.item)}, {quoted(better)})"
            hint = " Its index does not hold the items either." if better is None else f" Did you mean item={pair}?"
            raise InputError(f"X has no column {quoted(name)}, by which to match the votes.{hint}")
    check_once_each(names, "the table")
    return names


def _column_of_items(table: Frame, voted: KeyIndex, by_index: Codes, n_by_index: int) -> Name:
    """One that matches the votes at least as well as the index, and otherwise."""
    for name in table.names:
        if isinstance(column := table.raw(name), Uncertain):
            continue
        codes = column.codes()
        n_found = np.count_nonzero(voted.find(codes, absent=UNKNOWN) != UNKNOWN)
        if n_found >= max(n_by_index, 1) and len(distinct(codes)[0]) == len(codes) and (codes != by_index).any():
            return name
    return None


def _matched_keys(names: Column, voted_names: Column, voted_keys: Codes) -> Codes:
    """Of the table's items. One that has no vote takes those of another guise, such as 7.0 for 7, if only one fits."""
    keys = keys_of(names).copy()
    first = distinct(voted_keys)[0]
    unvoted = np.flatnonzero(KeyIndex(voted_keys[first]).find(keys, absent=UNKNOWN) == UNKNOWN)
    if len(unvoted) and len(strays := first[KeyIndex(keys).find(voted_keys[first], absent=UNKNOWN) == UNKNOWN]):
        guises, taken = Guises(names.take(unvoted).plain_values()), set[int]()
        for stray, name in zip(strays, voted_names.take(strays).objects(), strict=True):
            if name is not None and (at := guises.position_of(plain(name))) is not None and at not in taken:
                keys[unvoted[at]] = voted_keys[stray]
                taken.add(at)
    return keys
