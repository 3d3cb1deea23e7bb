"""Parsing a quantity column of any layout: text, typed values or a mix of both."""

import datetime as dt
import math
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.columns import Column, Instants, Numbers, Texts, ZonedInstants
from sepset.encoding.notation import DATE, Notation
from sepset.encoding.numeric_dates import parse_numeric_dates
from sepset.encoding.time_zones import compute_utc_offsets
from sepset.runtime.arrays import Bools, Floats
from sepset.runtime.fork_state import is_thread_pool_lost

DATE_CLASSES = (dt.date, np.datetime64)


class ParsedCells(NamedTuple):
    values: Floats  # NaN for missing values and for text that is not of the column's kind
    is_word: Bools  # the cells to keep as they are written
    utc_offsets: Floats  # of timestamps, in seconds; NaN where there is none
    is_epoch: Bools  # the bare numbers in a date column that are epoch seconds


def parse_cells(column: Column, kind: str, notation: Notation, where: object) -> ParsedCells:
    """Parse text as `kind`. `where` names the column in errors."""
    if isinstance(column, Texts):
        texts = column.objects() if column.origin is None or is_thread_pool_lost() else column.origin
        return _parse_texts(texts, kind, notation, where)
    if isinstance(column, Numbers):
        return _convert_typed_cells(column, column.quantities(), kind, notation)
    values = column.plain_values()
    numbers = np.array([math.nan if isinstance(value, str) else value for value in values], np.float64)
    typed = _convert_typed_cells(column, numbers, kind, notation)
    is_text = np.array([isinstance(value, str) for value in values], np.bool_)
    if not is_text.any():
        return typed
    parsed = _parse_texts([value if isinstance(value, str) else None for value in values], kind, notation, where)
    typed.is_word[np.abs(numbers) >= 2**53] = True  # a whole number that its float would not tell from the next
    return ParsedCells._make(np.where(is_text, *pair) for pair in zip(parsed, typed, strict=True))


def contains_typed_dates(column: Column) -> bool:
    if isinstance(column, Numbers | Texts):
        return isinstance(column, Instants)
    return any(isinstance(cell, DATE_CLASSES) for cell in column.objects())


def _parse_texts(texts: Any, kind: str, notation: Notation, where: object) -> ParsedCells:
    from sepset.encoding.parsing.quantities import read_quantities

    return ParsedCells(*read_quantities(texts, str(where), kind, notation))


def _convert_typed_cells(column: Column, numbers: Floats, kind: str, notation: Notation) -> ParsedCells:
    """`numbers` are the cells that are not text, with times as seconds."""
    no_cells, utc_offsets = np.zeros(len(column), np.bool_), np.full(len(column), np.nan)
    if kind != DATE or notation.accepts_any_kind:
        return ParsedCells(numbers, no_cells.copy(), utc_offsets, no_cells)
    if isinstance(column, Instants):
        if isinstance(column, ZonedInstants):
            utc_offsets = np.where(np.isnan(numbers), np.nan, compute_utc_offsets(numbers, column.time_zone))
        return ParsedCells(numbers, no_cells, utc_offsets, no_cells)
    is_bare = ~np.isnan(numbers)
    for index, cell in enumerate([] if isinstance(column, Numbers) else column.objects()):
        if is_bare[index] and isinstance(cell, DATE_CLASSES):
            is_bare[index] = False
            if isinstance(cell, dt.datetime) and (offset := cell.utcoffset()) is not None:
                utc_offsets[index] = offset.total_seconds()
    if not is_bare.any():
        return ParsedCells(numbers, no_cells.copy(), utc_offsets, no_cells)
    dates, is_epoch = parse_numeric_dates(numbers, is_text=False)
    return ParsedCells(np.where(is_bare, dates, numbers), is_bare & np.isnan(dates), utc_offsets, is_bare & is_epoch)
