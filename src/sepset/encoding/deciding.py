"""Deciding each column's type, once, from a sample of the training rows."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from sepset.encoding import column_types as kinds
from sepset.encoding.column_types import ColumnType, distinct_values, tidied
from sepset.encoding.columns import Column, Durations, Instants, Numbers, Texts
from sepset.encoding.frames import Frame, Name
from sepset.encoding.notation import (
    DATE,
    DURATION,
    GAP_WORDS,
    MONEY,
    NUMBER,
    PERCENTAGE,
    TIME_OF_DAY,
    USUAL_FIRST_YEAR,
    AmbiguityError,
    Notation,
)
from sepset.encoding.numeric_dates import parse_numeric_dates
from sepset.encoding.parsed_cells import DATE_CLASSES, parse_cells
from sepset.encoding.spellings import ZERO_PADDED_NUMERAL
from sepset.encoding.time_zones import SECONDS_PER_DAY, infer_time_zone
from sepset.encoding.uncertain import Uncertain
from sepset.encoding.values import Plain
from sepset.errors import quoted, warn
from sepset.runtime.arrays import Floats
from sepset.runtime.hashing import distinct

if TYPE_CHECKING:
    from sepset.encoding.parsing.profiles import TextProfile

MOST_SAMPLED, FEWEST_SAMPLED, SAMPLED_CELLS = 10_000, 1_000, 2_000_000
QUANTITY_SHARE = 0.8  # of a column's distinct values; the rest are stray words
CODE_SHARE = 0.02  # of them: fewer with a leading zero are slips among numbers
MIN_DATE_RATIO = 0.05  # of dates to numbers such as 2015, for those numbers to be dates too
MOST_FRACTION = 2  # a column whose usual value is larger holds no fractions, so 7% is 7 in it
MOST_SPELLINGS = 4096
MIN_IDENTIFIER_COUNT = 20
MAX_ROWS_PER_IDENTIFIER = 50
# Text with a digit, which starts as some quantity may. It spares the parsers values such as "sku-12" and "A4".
_MAY_BE_QUANTITY = re.compile(
    r"(?=.*\d)(?:[^A-Za-z]|PT?\d|Q\d|[A-Z]{3}|[A-Z]{1,2}\W|kr|zł|Kč"
    r"|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun))"
)
_ZERO_LED = re.compile(r"[+-]?0\d+")
_NUMERAL = re.compile(r"(?P<signed_digits>[+-]?(?P<digits>[0-9]+))(?:[.,][0-9]+)?")
_LONG_DIGITS = re.compile(r"\d{16,}")
_FRACTION = re.compile(r"\d[.,]\d")
_THREE_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


@dataclass(frozen=True)
class Hints:
    """What is known beforehand. A file must settle how its quantities are written; a frame's may stay words."""

    notation: Notation = field(default_factory=Notation)
    ignore_case: bool = False
    numeric: Collection[Name] = ()  # columns that the user says are quantities
    usual_decimal: str | None = None  # where no cell shows it
    must_settle: bool = False
    subject: Name = None


def sample_size(n_rows: int, n_columns: int) -> int:
    return min(n_rows, MOST_SAMPLED, max(SAMPLED_CELLS // max(n_columns, 1), FEWEST_SAMPLED))


def decide_types(sample: Frame, names: Iterable[Name], hints: Hints) -> dict[Name, ColumnType]:
    """The labels play no part. A notation follows the column's own cells if they tell, or else the others'."""
    types, spelled = dict[Name, ColumnType](), dict[Name, list[Plain]]()
    for name in names:
        column = sample.raw(name)
        values = [] if isinstance(column, Numbers) else _tidy_values(column)
        if not any(isinstance(value, str) for value in values):
            types[name] = _native_type(column, f"column {quoted(name)}")
        elif name in hints.numeric or (category := _category_type(values, hints)) is None:
            spelled[name] = values
        elif category.spellings and (name == hints.subject or _may_be_identifiers(len(values), sample.n_rows)):
            types[name] = replace(category, spellings={})  # all in lower case, so that the model stores none of them
        else:
            types[name] = category
    if spelled:
        from sepset.encoding.parsing.profiles import profile_texts

        profiles = {
            name: profile_texts(_select_filled_texts(values), f"column {quoted(name)}")
            for name, values in spelled.items()
        }
        overall = most_shown([profile.notation for profile in profiles.values()])
        for name, profile in profiles.items():
            types[name] = _spelled_type(sample.raw(name), spelled[name], profile, overall, hints, name)
    return {name: types[name] for name in names}


def _may_be_identifiers(value_count: int, row_count: int) -> bool:
    return value_count >= max(MIN_IDENTIFIER_COUNT, row_count / MAX_ROWS_PER_IDENTIFIER)


def most_shown(notations: Collection[Notation]) -> Notation:
    def commonest(choices: Iterable[str | None]) -> str | None:
        counts = Counter(filter(None, choices))
        return max(sorted(counts, reverse=True), key=counts.__getitem__, default=None)

    return Notation(commonest(one.decimal for one in notations), commonest(one.dates for one in notations))


def words_type(values: list[Plain], ignore_case: bool) -> ColumnType:
    if not ignore_case:
        return ColumnType(kinds.TEXT)
    words = [value for value in values[:MOST_SPELLINGS] if isinstance(value, str)]
    return ColumnType(kinds.TEXT, spellings={word.casefold(): word for word in reversed(words)})


def _tidy_values(column: Column) -> list[Plain]:
    values = (tidied(value) if isinstance(value, str) else value for value in distinct_values(column))
    return [value for value in dict.fromkeys(values) if value not in ("", "?")]


def _select_filled_texts(values: list[Plain]) -> list[str]:
    return [value for value in values if isinstance(value, str) and value.lower() not in GAP_WORDS]


def _native_type(column: Column, where: str) -> ColumnType:
    """Of a column with no text."""
    column = column.values if isinstance(column, Uncertain) else column
    numbers = column.quantities()
    if np.isnan(numbers).all():
        return ColumnType(kinds.TEXT)
    (first,) = column.take(np.flatnonzero(~np.isnan(numbers))[:1]).objects()
    if isinstance(first, bool | np.bool_):
        return ColumnType(kinds.BOOLEAN)
    if isinstance(column, Numbers):
        kind = DATE if isinstance(column, Instants) else DURATION if isinstance(column, Durations) else NUMBER
    else:
        kind = _choose_kind(*_count_typed_kinds(column))
    return _fitted_to(column, ColumnType(kind), where)


def _count_typed_kinds(column: Column) -> tuple[Counter[str], Floats]:
    """Return the number of distinct values of each kind that are not text, and those of them that are numbers."""
    counts, numbers = Counter[str](), []
    distinct_cells = Texts.of([]) if isinstance(column, Texts) else column.take(distinct(column.codes())[0])
    for cell, value in zip(distinct_cells.objects(), distinct_cells.plain_values(), strict=True):
        if isinstance(value, str) or value != value:
            continue
        kind = DURATION if isinstance(cell, dt.timedelta | np.timedelta64) else NUMBER
        counts[kind := DATE if isinstance(cell, DATE_CLASSES) else kind] += 1
        if kind == NUMBER:
            numbers.append(value)
    return counts, np.array(numbers, np.float64)


def _choose_kind(counts: Counter[str], numbers: Floats) -> str:
    """Return the most frequent kind. Next to dates, `numbers` such as 2015 are dates; next to durations, so is 1:30."""
    counts = counts.copy()
    numeric_date_count = int(np.isfinite(parse_numeric_dates(numbers, is_text=True)[0]).sum())
    if counts[DATE] >= MIN_DATE_RATIO * numeric_date_count:
        counts.update({DATE: numeric_date_count, NUMBER: -numeric_date_count})
    if counts[DURATION] > counts[NUMBER] + counts[DATE]:
        return DURATION
    counts[TIME_OF_DAY] += counts[DURATION]
    return max((NUMBER, DATE, TIME_OF_DAY), key=counts.__getitem__)


def _category_type(values: list[Plain], hints: Hints) -> ColumnType | None:
    """None where the values may be quantities."""
    texts = _select_filled_texts(values)
    filled = [*texts, *(value for value in values if not isinstance(value, str))]
    if texts and {str(value).lower().removesuffix(".0") for value in filled} <= {*kinds.TRUTHS, "0", "1"}:
        return ColumnType(kinds.BOOLEAN) if any(text.isalpha() for text in texts) else None
    n_words = sum(not _MAY_BE_QUANTITY.match(text) for text in texts)
    if not filled or n_words > (1 - QUANTITY_SHARE) * len(filled) + 1e-9:
        return words_type(values, hints.ignore_case)
    n_zero_led = sum(bool(_ZERO_LED.fullmatch(text)) for text in texts)
    has_zeros = n_zero_led >= CODE_SHARE * len(filled) and not any(map(_FRACTION.search, texts))
    if has_decimal_codes(texts):
        are_numerals = all(map(_NUMERAL.fullmatch, texts))
        return ColumnType(kinds.CODE) if are_numerals else words_type(values, hints.ignore_case)
    if not has_zeros and not any(map(_LONG_DIGITS.fullmatch, texts)):
        return None
    if not all(text.isdecimal() for text in texts):
        return words_type(values, hints.ignore_case)
    widths = set(map(len, texts))
    return ColumnType(kinds.CODE, width=widths.pop() if has_zeros and len(widths) == 1 else 0)


def has_decimal_codes(texts: list[str]) -> bool:
    """Return whether distinct `texts` such as 007.1 are codes, and not measurements that are padded to one width."""
    padded_texts = list(filter(ZERO_PADDED_NUMERAL.fullmatch, texts))
    if len(padded_texts) < max(CODE_SHARE * len(texts), 1):
        return False
    numerals = [match for text in texts if (match := _NUMERAL.fullmatch(text))]
    nonzero_values = [value for match in numerals if (value := float(match[0].replace(",", ".")))]
    if len(set(nonzero_values)) < len(nonzero_values):  # one number has two spellings
        return True
    if not any(map(_FRACTION.search, padded_texts)):
        return False
    is_padded = [len(match["digits"]) > 1 and match["digits"][0] == "0" for match in numerals]
    for group in ("digits", "signed_digits", 0):  # the parts that a format's width may count
        widths = [len(match[group]) for match in numerals]
        if max(compress(widths, is_padded)) == min(widths):
            return False
    return True


def _spelled_type(
    column: Column, values: list[Plain], profile: TextProfile, overall: Notation, hints: Hints, name: Name
) -> ColumnType:
    """Of a column whose text may spell quantities. The table's columns together show the `overall` notation."""
    texts, where = _select_filled_texts(values), f"column {quoted(name)}"
    column = column.values if isinstance(column, Uncertain) else column
    typed_counts, typed_numbers = _count_typed_kinds(column)
    counts = typed_counts + Counter(profile.kind_counts)
    if name not in hints.numeric and counts.total() < QUANTITY_SHARE * (typed_counts.total() + len(texts)):
        return words_type(values, hints.ignore_case)
    kind = _choose_kind(counts, np.concatenate([typed_numbers, profile.numbers]))
    if kind == NUMBER and any("%" in text for text in texts):
        kind = PERCENTAGE
    elif kind == NUMBER and profile.has_currency:
        kind = MONEY
    notation = replace(overall.overruled_by(profile.notation).overruled_by(hints.notation), unit=profile.notation.unit)
    try:
        return _fitted_to(column, ColumnType(kind, _settled(texts, notation, hints, where)), where)
    except AmbiguityError as error:
        if hints.must_settle or name in hints.numeric:
            raise
        warn(f"{error} Until then, its values are read as words.")
        return words_type(values, hints.ignore_case)


def _settled(texts: list[str], notation: Notation, hints: Hints, where: str) -> Notation:
    from sepset.encoding.parsing.numbers import unclear_number

    if notation.decimal is not None or not any("." in text or "," in text for text in texts):
        return notation
    if hints.usual_decimal is not None:
        return replace(notation, decimal=hints.usual_decimal)
    # A program that writes 950 for a whole number would not write 1.250 for one and a quarter.
    dotted = [text for text in texts if _THREE_DECIMALS.fullmatch(text)]
    if hints.must_settle and dotted and any(map(str.isdecimal, texts)):
        raise unclear_number(dotted[0], where)
    return notation


def _fitted_to(column: Column, found: ColumnType, where: str) -> ColumnType:
    """With what the values themselves say of how later ones are meant."""
    if found.kind == DATE:
        found = replace(found, notation=replace(found.notation, time_zone=_find_time_zone(column, found, where)))
    numbers = found.read(column, where).quantities()
    known = numbers[np.isfinite(numbers)]
    if found.kind == DATE and len(known):
        earliest, latest = (
            1970 + int(seconds // (365.2425 * SECONDS_PER_DAY)) for seconds in (known.min(), known.max())
        )
        first_year = int(np.clip(min(max(USUAL_FIRST_YEAR, latest - 99), earliest), 1, 9000))
        return replace(found, notation=replace(found.notation, first_year=first_year))
    if found.kind == NUMBER and len(known) and np.median(np.abs(known)) > MOST_FRACTION:
        return replace(found, notation=replace(found.notation, percent_is_unit=True))
    return found


def _find_time_zone(column: Column, column_type: ColumnType, where: str) -> str | None:
    """Return the zone of a date column, or None if no timestamp has a UTC offset."""
    cells = parse_cells(column, DATE, column_type.notation, where)
    has_offset = ~np.isnan(cells.utc_offsets)
    if not has_offset.any():
        return None
    first_cell = column.take(np.flatnonzero(has_offset)[:1]).as_objects()[0]
    declared_name = getattr(getattr(first_cell, "tzinfo", None), "key", None)  # of a ZoneInfo
    return infer_time_zone(cells.values[has_offset], cells.utc_offsets[has_offset], declared_name)
