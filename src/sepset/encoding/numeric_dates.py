"""Bare numbers in a date column: 2015, 201503, 20150331, or epoch seconds."""

import numpy as np

from sepset.encoding.time_zones import SECONDS_PER_DAY
from sepset.runtime.arrays import Bools, Floats

MIN_YEAR, MAX_YEAR = 1000, 2999
MIN_TEXT_EPOCH_SECONDS = 1e8  # 1973
MAX_EPOCH_SECONDS = 1e11  # the year 5138; a larger number has another unit


def parse_numeric_dates(numbers: Floats, is_text: Bools | bool) -> tuple[Floats, Bools]:
    """Return seconds since 1970, or NaN for a number that is no date, and which values are epoch seconds.

    A period is its first day. Typed numbers near 0 can be epoch seconds, since `read_table` returns such dates.
    """
    magnitudes = np.abs(numbers)
    is_plausible = np.where(
        is_text, magnitudes >= MIN_TEXT_EPOCH_SECONDS, (magnitudes >= SECONDS_PER_DAY) | (numbers == 0)
    )
    calendar_seconds = _parse_calendar_digits(numbers)
    is_epoch = np.isnan(calendar_seconds) & is_plausible & (magnitudes < MAX_EPOCH_SECONDS)
    return np.where(is_epoch, numbers, calendar_seconds), is_epoch


def _parse_calendar_digits(numbers: Floats) -> Floats:
    """Parse YYYY, YYYYMM and YYYYMMDD."""
    digits = np.where((numbers == np.floor(numbers)) & (numbers > 0) & (numbers < 1e8), numbers, 0).astype(np.int64)
    digits = np.where(digits < 10**4, digits * 100 + 1, digits)
    digits = np.where(digits < 10**6, digits * 100 + 1, digits)
    years, months, days = digits // 10**4, digits // 100 % 100, digits % 100
    month_starts = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = month_starts.astype("datetime64[D]") + (days - 1).astype("timedelta64[D]")
    is_valid = (years >= MIN_YEAR) & (years <= MAX_YEAR) & (months >= 1) & (months <= 12)
    is_valid &= dates.astype("datetime64[M]") == month_starts
    return np.where(is_valid, dates.astype(np.int64) * float(SECONDS_PER_DAY), np.nan)
