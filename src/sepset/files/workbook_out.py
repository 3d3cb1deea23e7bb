"""Answers as a workbook: a sheet for programs, a sheet for people, and one that explains both."""

import io
import re
import tempfile
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import polars as pl

from sepset.errors import quoted
from sepset.files import plain_words
from sepset.files.answers import Answers, Legend
from sepset.files.flat_cells import flat
from sepset.files.plain_words import Shown
from sepset.limits import check_limit

FOR_PEOPLE, ABOUT = "Answers", "About"
_SHEET_DIGITS = 15
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767
_WAY_OUT = "Write CSV or Parquet instead."
# A number that a spreadsheet would show as written.
_NUMERAL = re.compile(r"-?(0|[1-9]\d{0,14})|-?(0|[1-9]\d{0,6})\.\d{0,7}[1-9]")
_TIMES = {pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Date: "yyyy-mm-dd", pl.Time: "hh:mm:ss"}
_SHARE = '[>=0.9995]">99.9%";[<0.0005]"<0.1%";0.0%'  # rounding must not claim certainty
_WIDEST, _FILTER_BUTTON, _ABOUT_WIDTHS, _LINE_HEIGHT = 56, 4, (22, 90), 15  # in characters, and the last in points
_BLUE = "#1F5FA8"


def write_workbook(batches: Iterable[pl.DataFrame], file: BinaryIO, numerals: Collection[str] = ()) -> None:
    """Plain frames give only the sheet for programs. It is the first and the open one, as programs expect."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    content = io.BytesIO()
    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with tempfile.TemporaryDirectory(prefix="sepset-") as folder:  # which a failure would otherwise leave files in
        book = Workbook(content, options | {"tmpdir": folder})
        try:
            if isinstance(batches, Answers):
                _write_answers(book, batches, numerals)
            else:
                sheet = _Sheet(book, numerals)
                for batch in batches:
                    sheet.add(_as_they_are(batch))
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        finally:
            for own in book.worksheets():
                with suppress(OSError):
                    own.row_data_fh.close()
    file.write(content.getbuffer())


def _write_answers(book: Any, answers: Answers, numerals: Collection[str]) -> None:
    for_programs, for_people, names = _Sheet(book, numerals), _Sheet(book, numerals, FOR_PEOPLE), []
    for batch in answers.batches:
        names = batch.table.columns
        for_programs.add(_as_they_are(batch.table))
        for_people.add(plain_words.columns_for_people(batch, answers.legend))
    for_people.add_filter()
    pointer = f'This sheet is for programs. "{FOR_PEOPLE}" says the same in words, and "{ABOUT}" explains the columns.'
    for_programs.sheet.data_validation(0, 0, 0, max(len(names) - 1, 0), {"validate": "any", "input_message": pointer})
    _write_about(book, answers.legend, for_programs, names)


def _as_they_are(batch: pl.DataFrame) -> list[Shown]:
    return [Shown(column.name, column) for column in batch]


def _new_sheet(book: Any, name: str | None) -> Any:
    sheet = book.add_worksheet(name)
    sheet.add_write_handler(str, lambda sheet, *where_and_text: sheet.write_string(*where_and_text))  # never a formula
    if name is not None:
        sheet.set_tab_color(_BLUE)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    return sheet


class _Sheet:
    """A table, written batch by batch. The first sets its widths."""

    def __init__(self, book: Any, numerals: Collection[str], name: str | None = None) -> None:
        self.sheet, self.n_rows, self._n_columns, self._numerals = _new_sheet(book, name), 0, 0, numerals
        aligned = {} if name is None else {"align": "left"}  # or a number would run into the text on its right
        self._times = {kind: book.add_format({"num_format": layout} | aligned) for kind, layout in _TIMES.items()}
        self._share, self._plain = book.add_format({"num_format": _SHARE} | aligned), book.add_format(aligned)
        self._heading = book.add_format({"bold": True} | ({"bg_color": _BLUE, "font_color": "white"} if name else {}))
        self.sheet.freeze_panes(1, 0)
        self.sheet.repeat_rows(0)

    def add(self, shown: Sequence[Shown]) -> None:
        columns = [flat(own.cells) for own in shown]
        check_limit(
            self.n_rows + max(map(len, columns), default=0), _SHEET_ROWS, "rows or more for the workbook", _WAY_OUT
        )
        check_limit(len(columns), _SHEET_COLUMNS, "columns for the workbook", _WAY_OUT)
        if not self._n_columns:
            self._start([own.heading for own in shown], columns)
        cells = [_sheet_cells(column, column.name in self._numerals) for column in columns]
        styles = [
            self._share if own.is_share else self._times.get(own.cells.dtype.base_type(), self._plain) for own in shown
        ]
        for row in zip(*cells, strict=True):
            self.n_rows += 1
            for position, (cell, style) in enumerate(zip(row, styles, strict=True)):
                self.sheet.write(self.n_rows, position, cell, style)

    def add_filter(self) -> None:
        self.sheet.autofilter(0, 0, self.n_rows, max(self._n_columns - 1, 0))

    def _start(self, headings: list[str], columns: list[pl.Series]) -> None:
        self._n_columns = len(headings)
        self.sheet.write_row(0, 0, headings, self._heading)
        for position, (heading, column) in enumerate(zip(headings, columns, strict=True)):
            texts = ["0.12345678"] if column.dtype.is_float() else map(str, column.unique())
            width = max(len(heading) + _FILTER_BUTTON, max(map(len, texts), default=0) + 2)
            self.sheet.set_column(position, position, min(width, _WIDEST))


def _write_about(book: Any, legend: Legend, for_programs: _Sheet, names: list[str]) -> None:
    sheet, row = _new_sheet(book, ABOUT), 0
    title = book.add_format({"bold": True, "font_size": 13, "font_color": _BLUE})
    styles = [book.add_format({"text_wrap": True, "valign": "top", "bold": is_bold}) for is_bold in (True, False)]
    sheet.hide_gridlines(2)
    for position, width in enumerate(_ABOUT_WIDTHS):
        sheet.set_column(position, position, width)
    sections = {
        "What this is": plain_words.about_this_file(legend, for_programs.n_rows),
        f"For people: {FOR_PEOPLE}": plain_words.meanings_for_people(legend, names),
        f"For programs: {for_programs.sheet.name}": plain_words.meanings_for_programs(legend, names),
    }
    for heading, lines in sections.items():
        sheet.write(row, 0, heading, title)
        for row, line in enumerate(lines, row + 1):  # noqa: B020
            sheet.set_row(row, _LINE_HEIGHT * (len(line[1]) // _ABOUT_WIDTHS[1] + 1) + 3)
            for position, (text, style) in enumerate(zip(line, styles, strict=True)):
                sheet.write(row, position, text, style)
        row += 2


def _sheet_cells(column: pl.Series, holds_numerals: bool) -> list[Any]:
    """A whole number that a spreadsheet would round becomes text."""
    if column.dtype in (pl.Categorical, pl.Enum):
        column = column.cast(pl.String)
    cells = column.to_list()
    if column.dtype == pl.String:
        longest = max(map(len, filter(None, cells)), default=0)
        check_limit(longest, _SHEET_CELL, f"characters in a cell of {quoted(column.name)}", _WAY_OUT)
        return [float(cell) if holds_numerals and cell and _NUMERAL.fullmatch(cell) else cell for cell in cells]
    if column.dtype.is_integer() or column.dtype.is_decimal():
        return [str(cell) if cell is not None and abs(cell) >= 10**_SHEET_DIGITS else cell for cell in cells]
    return cells
