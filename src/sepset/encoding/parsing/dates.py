"""Dates, times of day and periods, as seconds. A cell is a day, a clock or both, and polars parses each by layouts."""

from collections.abc import Iterable

import polars as pl

from sepset.encoding.notation import DAY_FIRST, MONTH_FIRST, YEAR_FIRST, AmbiguityError, Notation
from sepset.errors import quoted

_CLOCK = r"\d\d?:\d\d.*"
_DAY_AND_CLOCK = rf"^(?<day>.*?)(?:(?:T|,? +| at )(?<clock>{_CLOCK}))?$"
_OFFSET = r"(?:[Zz]|UTC|GMT|[+-][\d:]+)$"
_QUARTER = r"^(?:(?<year>\d{4})[- ]?Q(?<quarter>[1-4])|Q(?<then_quarter>[1-4])[- ]?(?<then_year>\d{4}))$"
_WEEK = r"^(\d{4})-?W(\d\d)$"
_SPAN = r"^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"  # pandas's weeks

# Layouts by the pattern of the cells that they may be tried on, since "%Y" would also take 24, and "%d %y" 2024.
_NAME = r"[A-Za-z]{3,9}"
_FIXED_LAYOUTS = {
    r"^\d{4}[-/.]\d\d?[-/.]\d\d?$": ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"],
    rf"^({_NAME},? )?\d\d?(st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?\d{{4}}$": [
        *("%d %B %Y", "%d-%B-%Y", "%d/%B/%Y", "%d%B%Y", "%d. %B %Y", "%d %B, %Y", "%A, %d %B %Y", "%A %d %B %Y"),
        *(f"%d{ending} %B %Y" for ending in ("th", "st", "nd", "rd")),
    ],
    rf"^({_NAME},? )?{_NAME}\.?[-/ ]+\d\d?(st|nd|rd|th)?[-/, ]+\d{{4}}$": [
        *("%B %d, %Y", "%B %d %Y", "%B. %d, %Y", "%B-%d-%Y", "%B/%d/%Y", "%A, %B %d, %Y", "%A %B %d %Y"),
        *(f"%B %d{ending}, %Y" for ending in ("th", "st", "nd", "rd")),
    ],
    rf"^\d{{4}}-{_NAME}-\d\d?$": ["%Y-%B-%d"],
    rf"^\d\d?[-/ ]?{_NAME}[-/ ]?\d\d$": ["%d-%B-%y", "%d %B %y", "%d/%B/%y", "%d%B%y"],
    rf"^{_NAME} \d\d?, \d\d$": ["%B %d, %y"],
    r"^\d{4}-W\d\d-\d$": ["%G-W%V-%u"],
}
_MONTH_LAYOUTS = {
    r"^(19|20)\d\d[-/]\d\d$": ["%Y-%m", "%Y/%m"],
    r"^\d\d?[-/](19|20)\d\d$": ["%m/%Y", "%m-%Y"],
    rf"^{_NAME}[- ]\d{{4}}$": ["%B %Y", "%B-%Y"],
    rf"^{_NAME}-\d\d$": ["%B-%y"],
}
_LONG_YEAR, _SHORT_YEAR = r"^\d\d?[-/.]\d\d?[-/.]\d{4}$", r"^\d\d?[-/.]\d\d?[-/.]\d\d$"
_ORDERED_LAYOUTS = {
    DAY_FIRST: {_LONG_YEAR: "%d %m %Y", _SHORT_YEAR: "%d %m %y"},
    MONTH_FIRST: {_LONG_YEAR: "%m %d %Y", _SHORT_YEAR: "%m %d %y"},
    YEAR_FIRST: {_SHORT_YEAR: "%y %m %d"},
}
_CLOCK_LAYOUTS = [
    clock + zone
    for zone in ("", " %#z", " UTC", " GMT")
    for clock in ("%H:%M:%S%.f", "%H:%M", "%I:%M %p", "%I:%M:%S%.f %p")
]
_DAY = 86_400 * 10**6  # microseconds


def instants(cells: pl.Series, notation: Notation) -> pl.Series:
    """Seconds since 1970, with nulls for cells that are no date. A time with no zone is taken as UTC."""
    parts = cells.str.extract_groups(_DAY_AND_CLOCK).struct.unnest()
    distinct = parts["day"].unique().alias(cells.name)
    days = parts["day"].replace_strict(distinct, _days(distinct, notation).cast(pl.Int64), return_dtype=pl.Int64)
    clocks = _microseconds(parts["clock"].set(days.is_null(), None)).set(parts["clock"].is_null(), 0)
    return _seconds(days * _DAY + clocks)


def times_of_day(cells: pl.Series) -> pl.Series:
    """Seconds since midnight, with nulls for cells that are no such time."""
    return _seconds(_microseconds(cells.set(~cells.str.contains(f"^{_CLOCK}$"), None)))


def parse_utc_offsets(cells: pl.Series) -> pl.Series:
    """Return the offsets in seconds of cells that are known to be dates or times, with nulls where there is none."""
    has_offset = cells.str.contains(rf":\d\d[^+-]*{_OFFSET}")
    if not has_offset.any():
        return cells.clear(len(cells)).cast(pl.Float64)
    suffixes = cells.str.tail(len("+00:00")).set(~has_offset, None).str.extract(_OFFSET, 0)
    offsets = {suffix: _parse_utc_offset(suffix) for suffix in suffixes.drop_nulls().unique()}
    return suffixes.replace_strict(offsets, default=None, return_dtype=pl.Float64)


def _parse_utc_offset(suffix: str) -> float:
    """Parse Z, UTC, GMT, +02, +0200 or +02:00."""
    hours, minutes = divmod(int(suffix[1:].replace(":", "").ljust(4, "0")), 100) if suffix[0] in "+-" else (0, 0)
    return (-60.0 if suffix[0] == "-" else 60.0) * (60 * hours + minutes)


def date_order(cells: pl.Series) -> str | None:
    """What the cells show of the order in dates such as 01/02/24, if anything."""
    days = cells.str.extract(_DAY_AND_CLOCK, 1).unique()
    days = days.filter(days.str.contains(f"{_LONG_YEAR}|{_SHORT_YEAR}"))
    if not len(days):
        return None
    read = {order: _in_order(days, order, Notation()) for order in _ORDERED_LAYOUTS}
    n_day, n_month, n_year = (dates.count() for dates in read.values())
    # Days from 1 to 31 would also pass for years, but scatter the dates over three decades.
    if n_year > max(n_day, n_month) or (
        n_year == n_day > 0 and _years(read[DAY_FIRST]) > max(25, 2 * _years(read[YEAR_FIRST]))
    ):
        return YEAR_FIRST
    if n_day != n_month:
        return DAY_FIRST if n_day > n_month else MONTH_FIRST
    return DAY_FIRST if n_day and days.str.contains(".", literal=True).all() else None


def _years(dates: pl.Series) -> float:
    days = dates.drop_nulls().cast(pl.Int64).to_numpy()
    return float(days.max() - days.min()) / 365


def _seconds(microseconds: pl.Series) -> pl.Series:
    return pl.Series(microseconds.to_numpy() / 1e6, nan_to_null=True)  # NumPy's division, as for any other time


def _parsed(cells: pl.Series, pattern: str, layouts: Iterable[str], first_year: int, day: str = "") -> pl.Series:
    """The dates of the cells that match `pattern`, by the first layout that fits each. `day` goes before each cell."""
    wanted, dates = day + cells.set(~cells.str.contains(pattern), None), cells.clear(len(cells)).cast(pl.Date)
    for layout in layouts:
        if dates.count() == wanted.count():
            break
        found = wanted.str.to_date(("%d " if day else "") + layout, strict=False)
        if "%y" in layout:
            year = found.dt.year()
            found = found.dt.offset_by((first_year + (year - first_year) % 100 - year).cast(pl.String) + "y")
        dates = dates.fill_null(found)
    return dates


def _in_order(days: pl.Series, order: str, notation: Notation) -> pl.Series:
    dates = days.clear(len(days)).cast(pl.Date)
    for pattern, layout in _ORDERED_LAYOUTS[order].items():
        layouts = (layout.replace(" ", mark) for mark in "/-.")
        dates = dates.fill_null(_parsed(days, pattern, layouts, notation.first_year))
    return dates


def _days(days: pl.Series, notation: Notation) -> pl.Series:
    """A period is its first day."""
    dates = days.set(days.str.len_bytes() != len("2024-12-31"), None).str.to_date("%Y-%m-%d", strict=False)
    if dates.count() == len(days):
        return dates
    plain = days.str.replace(_SPAN, "${1}").str.replace(_WEEK, "${1}-W${2}-1").str.replace(r"(?i)\bsept\b", "Sep")
    for day, layouts_by_pattern in (("", _FIXED_LAYOUTS), ("1 ", _MONTH_LAYOUTS)):
        for pattern, layouts in layouts_by_pattern.items():
            if plain.str.contains(pattern).any():
                dates = dates.fill_null(_parsed(plain, pattern, layouts, notation.first_year, day))
    return dates.fill_null(_quarters(days)).fill_null(_ordered_days(days, notation))


def _quarters(days: pl.Series) -> pl.Series:
    year, quarter = (pl.coalesce(name, f"then_{name}").cast(pl.Int32) for name in ("year", "quarter"))
    return days.str.extract_groups(_QUARTER).struct.unnest().select(pl.date(year, 3 * quarter - 2, 1)).to_series()


def _ordered_days(days: pl.Series, notation: Notation) -> pl.Series:
    """A day that only one order can make sense of is read in that order. Dots mean that the day is first."""
    own = _in_order(days, notation.dates or DAY_FIRST, notation)
    other = _in_order(days, MONTH_FIRST if notation.dates in (None, DAY_FIRST) else DAY_FIRST, notation)
    either = (own != other).fill_null(False)
    if notation.dates is None:
        either &= ~days.str.contains(".", literal=True)
    if either.any() and (notation.dates is None or other.count() > own.count()):
        raise AmbiguityError(
            f"{quoted(days.filter(either).sort()[0])} in {days.name} could have the day or the month first. "
            'Say which with dates="day-first" or dates="month-first".'
        )
    return own.fill_null(other)


def _microseconds(clocks: pl.Series) -> pl.Series:
    stamps, found = "1970-01-01 " + clocks, clocks.clear(len(clocks)).cast(pl.Int64)
    for layout in _CLOCK_LAYOUTS:
        if found.count() == clocks.count():
            break
        left = stamps.set(found.is_not_null(), None)
        found = found.fill_null(left.str.to_datetime(f"%F {layout}", time_unit="us", strict=False).dt.epoch("us"))
    return found
