"""Detecting xlsx formulas that were never calculated. calamine returns only the result that the file stores."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from sepset.errors import InputError

MIN_ZERO_RESULTS = 5  # in one column, for them to be placeholders although other formulas have results
_FORMULA = rb"<f(?:[^>]*/>|[^>]*>[^<]*</f>)"
# A cell whose result is an empty string has the type "str".
_EMPTY_RESULT = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>/]*>' + _FORMULA + rb"(?:<v\s*/>|<v></v>)?</c>")
_STORED_RESULT = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*>' + _FORMULA + rb"<v>([^<]*)</v>")


class SheetXml(NamedTuple):
    content: bytes
    needs_recalculation: bool  # a library sets this flag, and Excel clears it on saving


def read_sheet_xml(path: Path, sheet_name: str) -> SheetXml | None:
    """Return None if the workbook is not an xlsx file."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return None
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet = next(sheet for sheet in workbook.iterfind(".//{*}sheet") if sheet.get("name") == sheet_name)
        relation_id = next(value for key, value in sheet.items() if key.endswith("}id"))
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(str(relation.get("Target")) for relation in relations if relation.get("Id") == relation_id)
        content = archive.read(str(PurePosixPath("/xl") / target).lstrip("/"))
    flags = {settings.get("fullCalcOnLoad") for settings in workbook.iterfind("{*}calcPr")}
    return SheetXml(content, not flags.isdisjoint({"1", "true"}))


def check_empty_results(sheet: SheetXml) -> None:
    if match := _EMPTY_RESULT.search(sheet.content):
        raise InputError(
            f"Cell {match[1].decode()} has a formula with no saved value, as when a program wrote the workbook. "
            "Open it in a spreadsheet and save it."
        )


def check_placeholder_results(sheet: SheetXml, last_header_row: int) -> None:
    """Refuse a column in which every formula has the result 0, which XlsxWriter stores unless it is given one."""
    if not sheet.needs_recalculation or b"<f" not in sheet.content:
        return
    zero_rows, calculated_columns = defaultdict[bytes, list[int]](list), set[bytes]()
    for column, row, result in _STORED_RESULT.findall(sheet.content):
        if result != b"0":
            calculated_columns.add(column)
        elif int(row) > last_header_row:
            zero_rows[column].append(int(row))
    for column, rows in zero_rows.items():
        if column not in calculated_columns and (not calculated_columns or len(rows) >= MIN_ZERO_RESULTS):
            raise InputError(
                f"Cell {column.decode()}{rows[0]} has a formula that was never calculated: a program wrote the "
                "workbook, and stored 0 for every formula in that column. Recalculate it in a spreadsheet and save it."
            )
