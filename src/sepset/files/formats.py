"""Parquet, and the formats by their extensions. A format is a class with `names` and `batches`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from sepset.files.arff import Arff
from sepset.files.reading import Reading
from sepset.files.workbooks import Workbook
from sepset.limits import MAX_COLUMNS, check_limit

BATCH_CELLS = 2**21


class Format(Protocol):
    names: list[str]  # empty where a column has no name

    def batches(self, start: Any = None) -> Iterator[tuple[Any, pl.DataFrame]]:
        """The rows, with one column per name. Each batch comes with a bookmark from which to `start` again."""


class Parquet:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.scan = pl.scan_parquet(path, glob=False)
        # pandas stores a frame's unnamed index under a made-up name.
        self.names = ["" if name.startswith("__index_level_") else name.strip() for name in self.scan.collect_schema()]
        check_limit(len(self.names), MAX_COLUMNS, "columns", "Leave some out.")
        self.step = max(1024, BATCH_CELLS // max(8, len(self.names)))

    def batches(self, start: Any = None) -> Iterator[tuple[Any, pl.DataFrame]]:
        for row in range(start or 0, self.scan.select(pl.len()).collect().item(), self.step):
            yield row, self.scan.slice(row, self.step).collect()


FORMATS: dict[str, Callable[[Path, Reading], Format]] = {
    ".parquet": Parquet,
    ".pq": Parquet,
    ".xlsx": Workbook,
    ".xlsm": Workbook,
    ".xls": Workbook,
    ".ods": Workbook,
    ".arff": Arff,
}
SIGNATURES = {b"PAR1": ".parquet", b"PK\x03\x04": ".xlsx"}  # for standard input, which has no name
