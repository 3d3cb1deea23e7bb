"""What a reader must be told to read numbers and dates, where one cell does not show it."""

from dataclasses import dataclass, replace
from typing import Any

from sepset.errors import InputError, listed, quoted

NUMBER, MONEY, PERCENTAGE, DATE, TIME_OF_DAY, DURATION = QUANTITIES = (
    "number", "money", "percentage", "date", "time of day", "duration"
)  # fmt: skip
DECIMALS = (".", ",")
MAGNITUDE = "magnitude"  # as a unit: k, M and B are thousands, millions and billions
MINUTES_SECONDS = "mm:ss"  # as a unit: 4:30 is minutes and seconds
UNIT_SUFFIXES = ("s", "m", "d", "w")
UNITS = (*UNIT_SUFFIXES, MAGNITUDE, MINUTES_SECONDS)
DAY_FIRST, MONTH_FIRST, YEAR_FIRST = DATE_ORDERS = ("day-first", "month-first", "year-first")
USUAL_FIRST_YEAR = 1940
#: Among quantities, and in any case, these are gaps. Among words they are words.
GAP_WORDS = frozenset(
    {"", "?", "na", "n/a", "nan", "nat", "none", "null", "nil", "<na>", "-", "--", "."}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)


class AmbiguityError(InputError):
    """A cell can be read in two ways, and nothing says which."""


@dataclass(frozen=True)
class Notation:
    """Of a column. It matters only to cells that could be read in two ways; None is where nothing has told."""

    decimal: str | None = None
    dates: str | None = None
    first_year: int = USUAL_FIRST_YEAR  # of the hundred that a two-digit year may stand for
    percent_is_unit: bool = False  # whether 7% is 7, as in a column that counts in percent, rather than 0.07
    unit: str | None = None  # one of UNITS
    time_zone: str | None = None  # in which timestamps are read; None if the training timestamps had no offset
    accepts_any_kind: bool = False  # as model files before version 3 do: any quantity parses, and times are in UTC

    @classmethod
    def given(cls, decimal: Any, dates: Any) -> Notation:
        if decimal not in (None, *DECIMALS):
            raise InputError(f'`decimal` must be "." or ",", and is {quoted(decimal)}.')
        if dates not in (None, *DATE_ORDERS):
            raise InputError(f"`dates` must be one of {listed(DATE_ORDERS)}, and is {quoted(dates)}.")
        return cls(decimal, dates)

    def overruled_by(self, other: Notation) -> Notation:
        return replace(self, decimal=other.decimal or self.decimal, dates=other.dates or self.dates)
