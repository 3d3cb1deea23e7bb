"""One sheet of a workbook, with each column typed as its cells are."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from sepset.errors import InputError, listed, quoted, warn
from sepset.files.cell_text import number_text, plain_number_text
from sepset.files.formulas import check_empty_results, check_placeholder_results, read_sheet_xml
from sepset.files.headers import HEAD, Header
from sepset.files.reading import Reading


class Workbook:
    def __init__(self, path: Path, reading: Reading) -> None:
        try:
            with path.open("rb") as file:
                sheet = _chosen_sheet(CalamineWorkbook.from_filelike(file), reading.sheet, path.name)
                rows = sheet.to_python(skip_empty_area=False) if sheet else []
        except CalamineError as error:
            raise InputError(f"The file is not a readable workbook ({error}).") from None
        sheet_xml = None if sheet is None else read_sheet_xml(path, sheet.name)
        if sheet_xml is not None:
            check_empty_results(sheet_xml)
        left, first = sheet.start[1] if sheet and sheet.start else 0, (reading.header_row or 1) - 1
        lines = (
            (number, [_as_text(cell) for cell in row[left:]]) for number, row in enumerate(rows[first:], first + 1)
        )
        head = [line for _, line in zip(range(HEAD), (line for line in lines if any(line[1])), strict=False)]
        self.header = Header.find(head, reading)
        self.names = self.header.names
        assert sheet is not None
        if sheet_xml is not None:
            check_placeholder_results(sheet_xml, self.header.last_line)
        _fill_merged(rows, sheet.merged_cell_ranges or [], self.header.last_line)
        self._rows = [row[left:] for row in rows[self.header.last_line :]]
        for number, row in enumerate(self._rows, self.header.last_line + 1):
            if self.header.cells and row[0] == self.header.cells[0]:
                self.header.batch([(number, list(map(_as_text, row)))])  # refuses a repeat of the header
        self._columns = [_typed(cells) for cells in zip(*self._rows, strict=True)]
        self.numerals = [position for position, (_, is_mixed) in enumerate(self._columns) if is_mixed]

    def batches(self, start: Any = None) -> Iterator[tuple[Any, pl.DataFrame]]:
        if self._columns:
            yield None, pl.DataFrame({str(position): cells for position, (cells, _) in enumerate(self._columns)})


def _chosen_sheet(book: Any, name: str | None, title: str) -> Any:
    """Unless it is named, the first visible sheet that has cells. None if no sheet has."""
    if name is not None:
        fits = [own for own in book.sheet_names if own.casefold() == name.strip().casefold()]  # as Excel compares them
        if not fits:
            raise InputError(f"There is no sheet {quoted(name)}. It has {listed(book.sheet_names)}.")
        sheet = _sheet(book, fits[0])
        return None if sheet.start is None else sheet
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    with_cells = (sheet for sheet in (_sheet(book, own) for own in visible) if sheet.start is not None)
    chosen = next(with_cells, None)
    if chosen is not None and next(with_cells, None) is not None:
        others = [other for other in visible if other != chosen.name]
        warn(
            f"{title}: Read the sheet {quoted(chosen.name)}, and not {listed(others)}. "
            f"For another, pass `sheet`, or write the file's name as {title}#{others[-1]}"
        )
    return chosen


def _sheet(book: Any, name: str) -> Any:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # in OpenDocument files
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _fill_merged(rows: list[list[Any]], ranges: list[Any], first_row: int) -> None:
    """Below the header, every row of a merged cell has its value. A cell merged across columns is in the first."""
    for (top, left), (bottom, _) in ranges:
        if top >= first_row and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]


def _typed(cells: tuple[Any, ...]) -> tuple[pl.Series, bool]:
    """Also whether the column is text only because words stand among its numbers."""
    values = [None if isinstance(cell, str) and cell.strip() in ("", "?") else cell for cell in cells]
    kinds = set(map(type, values)) - {type(None)}
    if kinds and kinds <= {int, float}:
        numbers = pl.Series([None if value is None else float(value) for value in values], dtype=pl.Float64)
        is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if is_whole else numbers, False
    if kinds == {dt.date, dt.datetime}:  # calamine gives midnight as a date
        values = [dt.datetime.combine(value, dt.time()) if type(value) is dt.date else value for value in values]
    if kinds in ({bool}, {dt.date}, {dt.datetime}, {dt.date, dt.datetime}, {dt.time}, {dt.timedelta}):
        return pl.Series(values), False
    texts = [number_text(cell) if type(cell) is float else _as_text(cell) for cell in cells]
    return pl.Series(texts, dtype=pl.String), bool(kinds & {int, float})


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return plain_number_text(cell) or ""
    return cell.isoformat() if isinstance(cell, dt.date | dt.time) else str(cell)
