"""A column's type: how its cells are read, from whatever source and in a batch of any size."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from sepset.encoding.columns import Column, Indexed, Instants, Numbers, Objects, Parsed, Texts, object_array
from sepset.encoding.notation import DATE as DATE
from sepset.encoding.notation import DURATION as DURATION
from sepset.encoding.notation import GAP_WORDS, QUANTITIES, Notation
from sepset.encoding.notation import NUMBER as NUMBER
from sepset.encoding.notation import TIME_OF_DAY as TIME_OF_DAY
from sepset.encoding.parsed_cells import ParsedCells, contains_typed_dates, parse_cells
from sepset.encoding.time_zones import convert_to_epoch_seconds, convert_to_local_time
from sepset.encoding.uncertain import Uncertain
from sepset.encoding.values import Plain, plain
from sepset.errors import InputError, warn
from sepset.runtime.arrays import Floats
from sepset.runtime.hashing import distinct

TEXT, CODE, BOOLEAN, VERBATIM = "text", "code", "boolean", "text as given"
KINDS = (TEXT, CODE, BOOLEAN, VERBATIM, *QUANTITIES)
TRUTHS = {"true": 1, "false": 0}
_DAY_COUNT = re.compile(r"[1-7]\d{4}([.,]\d+)?")  # 1927 to 2119


@dataclass(frozen=True)
class ColumnType:
    """Times are read as seconds, and dates as local time in the notation's `time_zone`."""

    kind: str = TEXT
    notation: Notation = field(default_factory=Notation)
    width: int = 0  # of codes that all have one, to which those that have lost their zeros are filled
    spellings: Mapping[str, str] | None = None  # where case is ignored: by a word in lower case, the one to use

    @property
    def is_quantity(self) -> bool:
        return self.kind in QUANTITIES

    @property
    def has_local_dates(self) -> bool:
        return self.kind == DATE and not self.notation.accepts_any_kind

    def overruled_by(self, notation: Notation) -> ColumnType:
        return replace(self, notation=self.notation.overruled_by(notation))

    def read(self, column: Column, where: object) -> Column:
        """`where` names the column for errors. Reading what has been read changes nothing."""
        if isinstance(column, Indexed) and len(column) < len(column.values):
            column = column.take(slice(None))  # only the categories that occur
        if isinstance(column, Uncertain | Indexed):
            return replace(column, values=self.read(column.values, where))
        if self.kind == DATE:
            _refuse_day_counts(column, where)
        if self.kind == VERBATIM or not len(column):
            return column
        if isinstance(column, Numbers) and not self.width and (type(column) is Instants or not self.has_local_dates):
            return column
        if self.is_quantity:
            return self._read_quantities(column, where)
        only_tidies = self.kind != BOOLEAN and not self.width and self.spellings is None
        if only_tidies and isinstance(column, Texts) and column.is_tidy():
            return column
        return _changed(column, self._category)

    def remove_time_zone(self, column: Column, where: object) -> Column:
        """Return cells that are read as `column` is, even after their typed dates have become plain numbers."""
        zone_name = self.notation.time_zone
        if not self.has_local_dates or not (zone_name or contains_typed_dates(column)):
            return Instants(column.values) if isinstance(column, Instants) else column
        local_seconds = self.read(column, where).quantities()
        return Numbers(convert_to_epoch_seconds(local_seconds, zone_name)) if zone_name else Instants(local_seconds)

    def _read_quantities(self, column: Column, where: object) -> Column:
        if isinstance(column, Parsed):
            return column
        is_typed = not isinstance(column, Texts) and not self.has_local_dates
        if is_typed and not any(isinstance(value, str) for value in column.plain_values()):
            return column
        cells = parse_cells(column, self.kind, self.notation, where)
        numbers, is_word = self._convert_to_local_time(cells, where), cells.is_word
        if not is_word.any():
            return Instants(numbers) if self.has_local_dates else Numbers(numbers)
        words = ColumnType().read(column.take(np.flatnonzero(is_word)), where)
        return Parsed(numbers, words, np.where(is_word, is_word.cumsum() - 1, -1))

    def _convert_to_local_time(self, cells: ParsedCells, where: object) -> Floats:
        has_offsets = not np.isnan(cells.utc_offsets).all()
        if not has_offsets and not cells.is_epoch.any():
            return cells.values
        if has_offsets and self.kind == DATE and self.notation.time_zone is None:
            warn(
                f"Timestamps in {where} have a time zone, and the training timestamps had none, so each is read as "
                "its own wall-clock time. If the training timestamps were in another zone, convert these to that zone."
            )
        utc_offsets = np.where(cells.is_epoch, 0, cells.utc_offsets)
        return convert_to_local_time(cells.values, utc_offsets, self.notation.time_zone)

    def _category(self, value: Plain) -> Plain:
        if not isinstance(value, str):
            return f"{int(value):0{self.width}}" if self.width and value >= 0 and value % 1 == 0 else value
        text = tidied(value)
        if text in ("", "?") or (self.kind in (CODE, BOOLEAN) and text.lower() in GAP_WORDS):
            return math.nan
        if self.kind == BOOLEAN:
            return TRUTHS.get(text.lower(), text)
        if self.width and (digits := text.removesuffix(".0")).isdecimal():
            return digits.zfill(self.width)
        return text if self.spellings is None else self.spellings.get(text.casefold(), text.casefold())


def tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def distinct_values(column: Column) -> list[Plain]:
    """In order of appearance, without gaps. Those of an uncertain column are all that it may have."""
    column = column.values if isinstance(column, Uncertain) else column
    values = column.take(distinct(column.codes())[0]).plain_values()
    return [value for value in values if value == value]


def _refuse_day_counts(column: Column, where: object) -> None:
    """A spreadsheet's dates that have lost their format would pass for seconds, all on the first day of 1970."""
    cells = [cell for cell in column.take(slice(0, 20)).plain_values() if cell == cell and cell != ""]
    if cells and all(isinstance(cell, int | str) and _DAY_COUNT.fullmatch(str(cell)) for cell in cells):
        raise InputError(
            f"There are numbers such as {cells[0]} in {where}, which should hold dates. "
            "If they are a spreadsheet's counts of days, format them as dates."
        )


def _changed(column: Column, change: Callable[[Plain], Plain]) -> Column:
    if isinstance(column, Objects):  # these are few, or distinct already
        return Objects(object_array([change(plain(value)) for value in column.objects()]))
    first, positions = distinct(column.codes())
    return Indexed(_changed(Objects(object_array(column.take(first).objects())), change), positions)
