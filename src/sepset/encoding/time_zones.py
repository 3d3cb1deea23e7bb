"""Conversion between epoch seconds and local time, which is wall-clock time counted in seconds since 1970."""

import datetime as dt
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from sepset.errors import InputError, quoted
from sepset.runtime.arrays import Floats

#: In place of a zone's name: each timestamp is read in its own UTC offset.
OWN_OFFSET = "own offset"
SECONDS_PER_DAY = 86_400
MAX_DIRECT_LOOKUPS = 16  # for so few values, grouping them by day is slower
_SECONDS_RANGE = (-6.2e10, 2.5e11)  # within the range of `datetime`
# Many zones have the same offsets in any one period. These are tried first.
_PREFERRED_ZONES = (
    "UTC",
    *(f"Etc/GMT{hours:+}" for hours in range(-14, 13) if hours),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "Asia/Kolkata"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney"),
)


def load_time_zone(name: str) -> dt.tzinfo:
    """`name` is an IANA name or, as Arrow allows, an offset such as +02:00."""
    if name == "UTC":
        return dt.UTC
    try:
        if name.startswith(("+", "-")):
            return dt.datetime.strptime(name, "%z").tzinfo or dt.UTC
        return ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise InputError(f"The time zone {quoted(name)} is unknown. Install or update the tzdata package.") from None


def compute_utc_offsets(epoch_seconds: Floats, zone: dt.tzinfo) -> Floats:
    """Return the offset of `zone` at each instant, in seconds. It is looked up per day, except on transition days."""
    if (fixed_offset := zone.utcoffset(None)) is not None:
        return np.full(len(epoch_seconds), fixed_offset.total_seconds())
    if len(epoch_seconds) <= MAX_DIRECT_LOOKUPS:
        return _look_up_offsets(epoch_seconds, zone)
    seconds = np.clip(np.nan_to_num(epoch_seconds), *_SECONDS_RANGE)
    days, day_indices = np.unique(seconds // SECONDS_PER_DAY, return_inverse=True)
    at_start, at_end = (_look_up_offsets(bound * SECONDS_PER_DAY, zone) for bound in (days, days + 1))
    offsets, is_transition_day = at_start[day_indices], (at_start != at_end)[day_indices]
    offsets[is_transition_day] = _look_up_offsets(seconds[is_transition_day], zone)
    return offsets


def convert_to_local_time(seconds: Floats, utc_offsets: Floats, zone_name: str | None) -> Floats:
    """`seconds` are epoch seconds where there is an offset, and already local time where `utc_offsets` is NaN."""
    has_offset = ~np.isnan(utc_offsets)
    if zone_name is not None and zone_name != OWN_OFFSET and has_offset.any():
        utc_offsets = compute_utc_offsets(seconds, load_time_zone(zone_name))
    return _add_offsets(seconds, np.where(has_offset, utc_offsets, 0))


def convert_to_epoch_seconds(local_seconds: Floats, zone_name: str | None) -> Floats:
    """Invert `convert_to_local_time`. Of the two instants in a repeated hour, either may be returned."""
    if zone_name is None or zone_name == OWN_OFFSET:
        return local_seconds
    zone = load_time_zone(zone_name)
    estimate = local_seconds - compute_utc_offsets(local_seconds, zone)
    return _add_offsets(local_seconds, -compute_utc_offsets(estimate, zone))


def infer_time_zone(epoch_seconds: Floats, utc_offsets: Floats, declared_name: str | None) -> str:
    """Return a zone that has `utc_offsets` at `epoch_seconds`, trying `declared_name` first, or else OWN_OFFSET."""
    probes = np.unique(utc_offsets, return_index=True)[1]  # one instant per offset rules out most zones

    def matches_offsets(name: str) -> bool:
        zone = load_time_zone(name)
        return np.array_equal(_look_up_offsets(epoch_seconds[probes], zone), utc_offsets[probes]) and np.array_equal(
            compute_utc_offsets(epoch_seconds, zone), utc_offsets
        )

    if name := next(filter(matches_offsets, [declared_name or "UTC", *_PREFERRED_ZONES]), None):
        return name
    region_names = sorted(name for name in available_timezones() if "/" in name)  # not "localtime", which varies
    return next(filter(matches_offsets, region_names), OWN_OFFSET)


def _look_up_offsets(epoch_seconds: Floats, zone: dt.tzinfo) -> Floats:
    epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
    seconds = np.fmin(np.fmax(epoch_seconds, _SECONDS_RANGE[0]), _SECONDS_RANGE[1]).tolist()  # also replaces NaN
    offsets = [(epoch + dt.timedelta(seconds=value)).astimezone(zone).utcoffset() for value in seconds]
    return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])


def _add_offsets(seconds: Floats, offsets: Floats) -> Floats:
    """Add in whole microseconds, so that the result equals the same time parsed without an offset."""
    return np.where(offsets == 0, seconds, (np.round(seconds * 1e6) + offsets * 1e6) / 1e6)
