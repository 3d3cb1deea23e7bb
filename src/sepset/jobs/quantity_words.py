"""Quantities and ranges of them as a person writes them: dates as dates, and times as times."""

import datetime as dt
import math

from sepset.encoding import column_types as kinds
from sepset.encoding.derived import calendar
from sepset.encoding.derived.calendar import DAYS_PER_MONTH, HOUR, Cycle
from sepset.encoding.time_zones import SECONDS_PER_DAY

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
EPOCH = dt.datetime(1970, 1, 1)
FIRST_DATE, LAST_DATE = ((limit - EPOCH).total_seconds() for limit in (dt.datetime.min, dt.datetime(9999, 1, 1)))


def quantity_in_words(value: float, kind: str, digits: int = 10) -> str:
    """Times are in seconds."""
    if kind == kinds.DATE and FIRST_DATE <= value <= LAST_DATE:
        return (EPOCH + dt.timedelta(seconds=math.floor(value))).isoformat(" ").removesuffix(" 00:00:00")
    if kind == kinds.TIME_OF_DAY and 0 <= value < SECONDS_PER_DAY:
        return (EPOCH + dt.timedelta(seconds=math.floor(value))).time().isoformat().removesuffix(":00")
    if kind == kinds.DURATION and abs(value) < LAST_DATE:
        return "-" * (value < 0) + str(dt.timedelta(seconds=abs(value)))
    return f"{value:.{digits}g}"


def range_in_words(low: float | None, high: float | None, kind: str, has_time: bool) -> str:
    """Above `low`, up to `high`. Dates whose cells have no time of day are given without one."""
    ends = [
        end if end is None or kind != kinds.DATE or has_time else end // SECONDS_PER_DAY * SECONDS_PER_DAY
        for end in (low, high)
    ]
    first, last = (None if end is None else quantity_in_words(end, kind, digits=6) for end in ends)
    is_time = kind in (kinds.DATE, kinds.TIME_OF_DAY)
    if first and last:
        return f"after {first} up to {last}" if is_time else f"from {first} to {last}"
    return f"{'after' if is_time else 'above'} {first}" if first else f"up to {last}" if last else "filled in"


def cycle_in_words(low: float | None, high: float | None, cycle: Cycle) -> str:
    """Likewise, for a part of a date."""
    if cycle == calendar.TIME_OF_DAY:
        first, last = (None if end is None else end * HOUR for end in (low, high))
        return f"timed {range_in_words(first, last, kinds.TIME_OF_DAY, has_time=True)}"
    n_days = 12 * DAYS_PER_MONTH if cycle == calendar.SEASON else cycle.days
    days = 0 if low is None else math.floor(low) + 1, n_days - 1 if high is None else math.floor(high)
    return "on " + " to ".join(dict.fromkeys(_day_in_words(day, cycle) for day in days))


def weekday_of(seconds: float) -> str:
    return WEEKDAYS[(int(seconds // SECONDS_PER_DAY) + calendar.EPOCH_WEEKDAY) % 7]


def _day_in_words(day: int, cycle: Cycle) -> str:
    if cycle == calendar.WEEKDAY:
        return WEEKDAYS[day % 7]
    month, of_month = divmod(day, DAYS_PER_MONTH)
    return f"{of_month + 1} {MONTHS[month % 12]}" if cycle == calendar.SEASON else f"day {day + 1}"
