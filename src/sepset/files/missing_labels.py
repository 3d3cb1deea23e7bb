"""Deciding which of a file's labels, such as R's NA, stand for a missing value and which are classes."""

from collections.abc import Mapping

import polars as pl

from sepset.encoding.column_types import TEXT, TRUTHS, ColumnType
from sepset.encoding.frames import Name
from sepset.encoding.label_checks import AMBIGUOUS_MARKERS, MISSING_MARKERS, UNAMBIGUOUS_MARKERS, are_region_codes
from sepset.errors import warn
from sepset.files.delimited import Delimited
from sepset.files.table_file import TableFile

MIN_TEXT_COLUMNS = 2  # that hold a marker, for it to count as missing; in one it may be a value, such as Namibia


def find_missing_labels(
    table: TableFile, labels: pl.Series, sample: pl.DataFrame, types: Mapping[Name, ColumnType]
) -> set[str]:
    """Return the markers among the distinct `labels`. `sample` holds rows of the other columns, which have `types`."""
    classes = [label for label in labels if label not in MISSING_MARKERS]
    markers = MISSING_MARKERS.intersection(labels)
    if classes and all(map(_is_number, classes)):
        return set(markers)
    if {label.lower() for label in classes if label != "None"} == TRUTHS.keys():
        return {*markers, "None"}
    missing = {marker for marker in markers & AMBIGUOUS_MARKERS if _marks_missing_values(marker, sample, types)}
    if "NA" in missing and are_region_codes(classes) and not _is_na_unquoted(table, classes):
        missing.remove("NA")
        warn(
            f"{table.title}: The label 'NA' is read as a class, since the other labels look like region codes, "
            "although other columns use NA for missing values. If it marks rows with no label, leave those cells empty."
        )
    if "None" in classes and _marks_missing_values("None", sample, types):
        warn(
            f"{table.title}: The label 'None' is read as a class, although other columns use None for missing values. "
            "If it marks rows with no label, leave those cells empty."
        )
    return missing | (markers & UNAMBIGUOUS_MARKERS)


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()


def _marks_missing_values(marker: str, sample: pl.DataFrame, types: Mapping[Name, ColumnType]) -> bool:
    kinds = [types[cells.name].kind for cells in sample if cells.dtype == pl.String and (cells == marker).any()]
    return len(kinds) >= MIN_TEXT_COLUMNS or any(kind != TEXT for kind in kinds)


def _is_na_unquoted(table: TableFile, classes: list[str]) -> bool:
    """R quotes every string, and writes a missing value as NA without quotes."""
    head = table.format.head if isinstance(table.format, Delimited) else ""
    return '"NA"' not in head and any(f'"{label}"' in head for label in classes)
