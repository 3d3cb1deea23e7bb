"""Text as quantities of any kind. Each cell is read on its own, given its column's notation."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import polars as pl

from sepset.encoding.notation import DATE, DURATION, GAP_WORDS, MINUTES_SECONDS, NUMBER, TIME_OF_DAY, Notation
from sepset.encoding.numeric_dates import parse_numeric_dates
from sepset.encoding.parsing.dates import instants, parse_utc_offsets, times_of_day
from sepset.encoding.parsing.durations import durations
from sepset.encoding.parsing.numbers import numbers
from sepset.runtime.arrays import Bools, Floats
from sepset.runtime.polars_worker import fork_safe

_LONG_DIGITS = r"^[+-]?\d{16,}$"  # more than a float can tell apart
LONGEST = 64  # bytes; no quantity is written longer

#: In the order in which they are tried.
PARSERS: dict[str, Callable[[pl.Series, Notation], pl.Series]] = {
    NUMBER: numbers,
    DATE: instants,
    TIME_OF_DAY: lambda cells, _: times_of_day(cells),
    DURATION: durations,
}
#: By a column's kind, the PARSERS that apply. The other kinds use the one for numbers.
_PARSER_KINDS = {DATE: [DATE], TIME_OF_DAY: [TIME_OF_DAY, DURATION], DURATION: [TIME_OF_DAY, DURATION]}


def text_series(texts: Any, column: str) -> pl.Series:
    """From a list, or from polars's or Arrow's own text. The series is named for errors."""
    try:
        return pl.Series(column, texts, dtype=pl.String)
    except UnicodeEncodeError:  # Python's text may hold what UTF-8 cannot, which is no quantity in any case
        return pl.Series(column, [text and text.encode(errors="replace").decode() for text in texts], dtype=pl.String)


@fork_safe
def read_quantities(texts: Any, column: str, kind: str, notation: Notation) -> tuple[Floats, Bools, Floats, Bools]:
    """Return the fields of `ParsedCells`. Text of another kind, such as a date among numbers, is a word."""
    cells = text_series(texts, column)
    parser_kinds = list(PARSERS) if notation.accepts_any_kind else _PARSER_KINDS.get(kind, [NUMBER])
    if notation.decimal == "," and NUMBER in parser_kinds:
        cast_numbers = cells.clear(len(cells)).cast(pl.Float64)
    else:
        cast_numbers = cells.cast(pl.Float64, strict=False)
    values, is_word = cast_numbers.to_numpy(writable=True), np.zeros(len(cells), np.bool_)
    utc_offsets, is_epoch = np.full(len(cells), np.nan), np.zeros(len(cells), np.bool_)
    if cast_numbers.count() < cells.count():
        rest = (cast_numbers.is_null() & cells.is_not_null()).arg_true()
        spelled = cells.gather(rest).str.strip_chars()
        distinct = spelled.unique(maintain_order=True)
        found = by_kind(distinct, notation, parser_kinds).select(pl.coalesce(pl.all())).to_series()
        is_gap = distinct.str.to_lowercase().is_in(list(GAP_WORDS))
        which = spelled.replace_strict(distinct, pl.int_range(len(distinct), eager=True)).to_numpy()
        values[rest.to_numpy()] = found.to_numpy()[which]
        is_word[rest.to_numpy()] = (found.is_null() & ~is_gap).to_numpy()[which]
        if NUMBER not in parser_kinds and kind != DURATION:
            utc_offsets[rest.to_numpy()] = parse_utc_offsets(distinct.set(found.is_null(), None)).to_numpy()[which]
    if NUMBER not in parser_kinds and (cast_numbers.count() or is_word.any()):
        bare_numbers = cells.str.strip_chars().cast(pl.Float64, strict=False).to_numpy()
        is_bare = ~np.isnan(bare_numbers)
        if kind == DATE:
            values[is_bare], is_epoch[is_bare] = parse_numeric_dates(bare_numbers[is_bare], is_text=True)
        else:  # only 0 needs no unit
            values[is_bare] = np.where(bare_numbers[is_bare] == 0, 0, np.nan)
        is_word[is_bare] = np.isnan(values[is_bare])
    if (np.abs(values) >= 1e15).any():
        is_word |= cells.str.contains(_LONG_DIGITS).fill_null(False).to_numpy()
    return values, is_word, utc_offsets, is_epoch


def by_kind(cells: pl.Series, notation: Notation, kinds: Collection[str] = tuple(PARSERS)) -> pl.DataFrame:
    """A column for each of the `kinds`, with the values of the cells that its parser was the first to read."""
    left = (cells.str.contains(r"\d|^[+-]?(?i:inf)") & (cells.str.len_bytes() <= LONGEST)).arg_true()
    if notation.unit == MINUTES_SECONDS:  # with a fraction, the parsers take the first field for minutes
        cells = cells.str.replace(r"^[+-]?\d\d?:\d\d$", "${0}.0")
    found = {}
    for kind in kinds:
        found[kind] = cells.clear(len(cells)).cast(pl.Float64)
        if len(left):
            values = PARSERS[kind](cells.gather(left), notation)
            found[kind], left = found[kind].scatter(left, values), left.filter(values.is_null())
    return pl.DataFrame(found)
