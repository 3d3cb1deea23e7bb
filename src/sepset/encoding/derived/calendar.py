"""The parts of a date that come round again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sepset.encoding.columns import Column
from sepset.encoding.derived.derivation import Derivation
from sepset.encoding.time_zones import SECONDS_PER_DAY
from sepset.runtime.arrays import Floats
from sepset.runtime.forms import Fields

HOUR = 3_600  # seconds
FURTHEST = 1e12  # seconds from 1970, past which a number is no date
EPOCH_WEEKDAY = 3  # 1970 began on a Thursday
DAYS_PER_MONTH = 31  # so that a day has the same place in every year


class Cycle(NamedTuple):
    name: str
    days: int


CYCLES = TIME_OF_DAY, WEEKDAY, DAY_OF_MONTH, SEASON = (
    Cycle("time of day", 1), Cycle("weekday", 7), Cycle("day of the month", 31), Cycle("season", 365)
)  # fmt: skip


@dataclass(frozen=True)
class Calendar(Derivation):
    """Its parts are the `CYCLES`: hours from midnight, and days from Monday, from the 1st and from New Year."""

    form = Fields()

    @property
    def n_parts(self) -> int:
        return len(CYCLES)

    def parts(self, column: Column) -> Floats:
        seconds = column.quantities()
        is_date = np.abs(seconds) < FURTHEST
        days, since_midnight = np.divmod(np.floor(np.where(is_date, seconds, 0)).astype(np.int64), SECONDS_PER_DAY)
        dates = days.view("datetime64[D]")
        months = dates.astype("datetime64[M]")
        in_month = (dates - months).view(np.int64)
        in_year = months.view(np.int64) % 12 * DAYS_PER_MONTH + in_month
        return np.where(is_date, [since_midnight / HOUR, (days + EPOCH_WEEKDAY) % 7, in_month, in_year], np.nan)
