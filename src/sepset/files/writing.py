"""Batches of answers to CSV, Parquet or a workbook, by extension."""

import io
import tempfile
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import BinaryIO

import polars as pl

from sepset.errors import InputError
from sepset.files.flat_cells import flat
from sepset.files.workbook_out import write_workbook
from sepset.runtime.fork_state import require_thread_pool
from sepset.runtime.saving import FilePath, replacing

_FORMULA = r"^[=+\-@\t\r]"
_HARMLESS = r"^[+-]*$|^[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?%?$"


def write_csv(batches: Iterable[pl.DataFrame], file: BinaryIO, separator: str = ",") -> None:
    for number, batch in enumerate(batches):
        table = pl.DataFrame([_inert(column) if column.dtype == pl.String else column for column in map(flat, batch)])
        table.columns = _inert(pl.Series(table.columns)).to_list()
        text = io.BytesIO()  # polars would write around `file`, and report a closed pipe in its own way
        table.write_csv(text, include_header=number == 0, separator=separator)
        file.write(text.getbuffer())


def _inert(cells: pl.Series) -> pl.Series:
    """A spreadsheet would run text such as =1+1, unless an apostrophe comes first."""
    risky = cells.str.contains(_FORMULA)
    return (
        ("'" + cells).zip_with(risky & ~cells.str.contains(_HARMLESS), cells).alias(cells.name)
        if risky.any()
        else cells
    )


def _write_parquet(batches: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    with tempfile.TemporaryDirectory(prefix="sepset-") as folder:  # polars cannot append to a Parquet file
        parts = []
        for number, batch in enumerate(batches):
            parts.append(Path(folder, f"{number}.arrow"))
            batch.write_ipc(parts[-1], compression="lz4")
        try:
            pl.scan_ipc(parts).sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(None, str(error).splitlines()[0]) from None


WRITERS: dict[str, Callable[[Iterable[pl.DataFrame], BinaryIO], None]] = {
    ".tsv": lambda batches, file: write_csv(batches, file, "\t"),
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".xlsx": write_workbook,
    **dict.fromkeys([".csv", ".txt", ""], write_csv),
}


def check_extension(path: FilePath) -> None:
    if Path(path).suffix.lower() not in WRITERS:
        raise InputError(
            f"Answers cannot be written as {Path(path).suffix}. End the name with .csv, .tsv, .parquet or .xlsx."
        )


def write_table(batches: Iterable[pl.DataFrame], path: FilePath, *, numerals: Collection[str] = ()) -> None:
    """A workbook of what `predict_file` returns also gets a sheet for people, and one that explains the columns.

    There, plain numbers in the text of the `numerals` columns, such as a CSV file's IDs, become numbers.
    """
    require_thread_pool("Writing a table")
    check_extension(path)
    write = WRITERS[Path(path).suffix.lower()]
    with replacing(path) as file:
        (partial(write_workbook, numerals=numerals) if write is write_workbook else write)(batches, file)
