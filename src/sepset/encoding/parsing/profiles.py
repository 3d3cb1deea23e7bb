"""Statistics of a column's distinct text values, from which its type and notation are inferred."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from sepset.encoding.notation import (
    DAY_FIRST,
    DURATION,
    MAGNITUDE,
    MINUTES_SECONDS,
    NUMBER,
    TIME_OF_DAY,
    UNIT_SUFFIXES,
    Notation,
)
from sepset.encoding.parsing.dates import date_order
from sepset.encoding.parsing.numbers import MAGNITUDE_EXPONENTS, decimal_evidence, has_currency
from sepset.encoding.parsing.quantities import by_kind, text_series
from sepset.runtime.arrays import Floats
from sepset.runtime.polars_worker import fork_safe

MIN_SUFFIX_SHARE = 0.05  # of the values; a rarer suffix is a typo
MIN_CLEAR_DURATION_SHARE = 0.1  # of the values with a one-letter suffix, for those to be durations too
MIN_MILLIONS_RATIO = 1000  # between the bare numbers and those that end in m, for m to mean millions
_TIME_SUFFIXES = "smhdw"  # in increasing order
_SUFFIXED_NUMBER = re.compile(r"([^A-Za-z]*\d) ?([A-Za-z])")


class TextProfile(NamedTuple):
    notation: Notation  # what the values themselves show
    kind_counts: dict[str, int]  # by parser: the number of values that it was the first to parse
    numbers: Floats  # the values that parse as numbers
    has_currency: bool


@fork_safe
def profile_texts(texts: list[str], column: str) -> TextProfile:
    """`column` names the column in errors."""
    cells = text_series(texts, column)
    notation, is_money = infer_notation(cells), has_currency(cells).any()
    # Whether a value parses does not depend on the notation, so any complete one avoids an AmbiguityError.
    complete_notation = Notation(".", DAY_FIRST).overruled_by(notation)
    parsed = by_kind(cells, complete_notation)
    suffixes = Counter(match[2] for text in texts if (match := _SUFFIXED_NUMBER.fullmatch(text)))
    if suffixes and not _are_time_suffixes(suffixes, parsed):
        notation = replace(notation, unit=_infer_unit(suffixes, parsed, is_money))
        parsed = by_kind(cells, replace(complete_notation, unit=notation.unit))
        parsed = parsed.with_columns(pl.lit(None).alias(DURATION))
    elif parsed[DURATION].count() and _has_minute_clocks(cells):
        notation = replace(notation, unit=MINUTES_SECONDS)
    return TextProfile(notation, parsed.count().row(0, named=True), parsed[NUMBER].drop_nulls().to_numpy(), is_money)


def infer_notation(cells: pl.Series) -> Notation:
    evidence = decimal_evidence(cells)
    return Notation(None if not evidence else "." if evidence > 0 else ",", date_order(cells))


def _has_minute_clocks(cells: pl.Series) -> bool:
    """Return whether 59:30 is minutes and seconds, as it is next to 58:12.5 or to 1:02:15."""
    if cells.str.contains(r"^\d\d?:\d\d\.\d+$").any():
        return True
    two_field_starts, three_field_starts = (
        cells.str.extract(pattern).cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        for pattern in (r"^(\d+):\d\d$", r"^(\d+):\d\d:\d\d")
    )
    return len(three_field_starts) > 0 and max(three_field_starts.max(), 24) < two_field_starts.max(initial=0) < 60


def _are_time_suffixes(suffixes: Counter[str], parsed: pl.DataFrame) -> bool:
    """5m is a duration next to 1h 30m or 90 min, or next to an adjacent unit, as in 45s or 2h. So is 8h alone."""
    time_suffixes = "".join(suffix for suffix in _TIME_SUFFIXES if suffix in suffixes)
    suffixed_count = sum(suffixes[suffix] for suffix in time_suffixes)
    clear_count = parsed[DURATION].count() + parsed[TIME_OF_DAY].count() - suffixed_count
    are_adjacent = len(time_suffixes) > 1 and time_suffixes in _TIME_SUFFIXES
    return "h" in suffixes or are_adjacent or clear_count >= MIN_CLEAR_DURATION_SHARE * suffixes.total()


def _infer_unit(suffixes: Counter[str], parsed: pl.DataFrame, is_money: bool) -> str | None:
    """Return the one unit that the suffixes name, MAGNITUDE for 200k and 1.5M, or None if they are parts of codes."""
    common = {suffix for suffix, count in suffixes.items() if count >= MIN_SUFFIX_SHARE * parsed.height}
    if common == {"m"}:
        return MAGNITUDE if is_money or suffixes.keys() & {"k", "K"} or _is_m_for_millions(parsed) else "m"
    if common <= MAGNITUDE_EXPONENTS.keys() and common & {"k", "K", "M"}:
        return MAGNITUDE
    return common.pop() if len(common) == 1 and common <= set(UNIT_SUFFIXES) else None


def _is_m_for_millions(parsed: pl.DataFrame) -> bool:
    """Return True for 1.5m next to 950000, and False for 1.72m next to 1.80."""
    bare_median, suffixed_median = parsed.select(pl.median(NUMBER), pl.median(DURATION) / 60).row(0)
    return bool(bare_median and suffixed_median and bare_median > MIN_MILLIONS_RATIO * suffixed_median)
