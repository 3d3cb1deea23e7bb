"""How to read a file, where the file itself does not say."""

import os
from dataclasses import dataclass

from sepset.encoding.notation import Notation
from sepset.errors import InputError, quoted
from sepset.runtime.saving import FilePath


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Options for reading tables.

    Parameters
    ----------
    no_header
        The first line is data. Columns are then named 1, 2, 3 and so on.
    header_row
        The line or row at which the header starts, from 1, where notes above it could be taken for it.
    header_rows
        How many rows the header takes. Their names are joined.
    encoding
        Of text files, such as cp1252, latin-1 or utf-16.
    delimiter
        Between the cells of a text file, if it is not found by itself. "tab" stands for a tab.
    decimal
        The decimal mark, "." or ",", for numbers such as 1,234 that could be read either way.
    dates
        day-first, month-first or year-first, for dates such as 01/02/2024 that could be read either way.
    sheet
        The sheet of a workbook, if not the first. One file can also name its own, as in book.xlsx#History.
    ignore_case
        Merge values that differ only in case, such as Yes and yes.
    """

    no_header: bool = False
    header_row: int | None = None
    header_rows: int = 1
    encoding: str = "utf-8"
    delimiter: str | None = None
    decimal: str | None = None
    dates: str | None = None
    sheet: str | None = None
    ignore_case: bool = False

    def __post_init__(self) -> None:
        for name, number in (("header_row", self.header_row), ("header_rows", self.header_rows)):
            if number is not None and not (isinstance(number, int) and 1 <= number < 2**31):
                raise InputError(f"`{name}` must be a whole number from 1, and is {quoted(number)}.")

    @property
    def notation(self) -> Notation:
        return Notation.given(self.decimal, self.dates)


def file_and_sheet(path: FilePath) -> tuple[str, str | None]:
    """From a name such as book.xlsx#History, unless a file really has that name."""
    name = os.fspath(path)
    if not os.path.exists(name):
        for at in (at for at, character in enumerate(name) if character == "#" and os.path.isfile(name[:at])):
            return name[:at], name[at + 1 :]
    return name, None
