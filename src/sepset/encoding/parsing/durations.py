"""Durations, as seconds: 36:15:00, 1h 30m, 2 days 03:00:00, and ISO 8601's PT1H30M."""

import datetime as dt
import re

import isodate
import polars as pl
from pytimeparse.timeparse import timeparse

from sepset.encoding.notation import Notation

# A capital alone is left out: 2D and 8W are more often a flat and a shoe.
_LIKELY = r"^[+-]?(\d+:\d\d|[\d.]+\s*([wdhms]|[A-Za-z]{2})|P[\dT])"
_DAYS_BACK = re.compile(r"-(\d+ days?),? \+?(\d+:.*)")  # Python and pandas write minus an hour as -1 day, 23:00:00


def durations(cells: pl.Series, notation: Notation) -> pl.Series:
    """With nulls for cells that are none. Months and years have no fixed length, and are left as words."""
    if not notation.accepts_any_kind:  # pytimeparse takes 149:30:00, but not 149:30
        cells = cells.str.replace(r"^[+-]?\d{3,}:[0-5]\d$", "${0}:00")
    likely = cells.str.contains(_LIKELY).arg_true()
    seconds = pl.Series([_seconds(cell) for cell in cells.gather(likely)], dtype=pl.Float64)
    return cells.clear(len(cells)).cast(pl.Float64).scatter(likely, seconds)


def _seconds(cell: str) -> float | None:
    if parts := _DAYS_BACK.fullmatch(cell):
        days, clock = map(_seconds, parts.groups())
        return None if days is None or clock is None else round(clock - days, 6)
    try:
        found = isodate.parse_duration(cell) if "P" in cell[:2] else timeparse(cell, granularity="minutes")
        if isinstance(found, dt.timedelta):
            return found.total_seconds()
        return round(float(found), 6) if isinstance(found, int | float) else None
    except ValueError, OverflowError:
        return None
