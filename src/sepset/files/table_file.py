"""A file of any format as batches of named, trimmed cells."""

import shutil
import sys
import tempfile
import unicodedata
import weakref
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from sepset.errors import InputError, RowError, listed, near_match, quoted, warn
from sepset.files.arff import Arff
from sepset.files.delimited import Delimited
from sepset.files.formats import FORMATS, SIGNATURES
from sepset.files.headers import unique_names
from sepset.files.reading import Reading, file_and_sheet
from sepset.limits import MAX_CELL_BYTES, check_limit
from sepset.parameters import starred_columns
from sepset.runtime.fork_state import require_thread_pool
from sepset.runtime.saving import FilePath

MOST_KEPT, CELL_BYTES = 2**28, 16  # bytes of a file that is read only once, and that polars adds to a cell
_UNTIDY = r"^$|^[\s?]|\s$|[^\x00-\x7f]"


class BatchStart(NamedTuple):
    """Where a batch starts."""

    bookmark: Any = None
    rows_before: int = 0


class TableFile:
    """A CSV, TSV, Parquet, xlsx or ARFF file, with the options for reading it. `path` is "-" for standard input."""

    def __init__(
        self, path: FilePath, reading: Reading | None = None, *, title: str = "", rows_before: int = 0
    ) -> None:
        """A part of a longer input has that input's `title`, and comes after `rows_before` of its rows."""
        require_thread_pool("Reading a file")
        self.title, self._start = (
            title or ("standard input" if str(path) == "-" else str(path)),
            BatchStart(None, rows_before),
        )
        path, sheet = file_and_sheet(path)
        self.reading = replace(reading or Reading(), sheet=sheet) if sheet else reading or Reading()
        with self.naming_errors():
            self.path = Path(path).absolute() if str(path) != "-" and Path(path).is_file() else self._spool(path)
            with self.path.open("rb") as file:
                suffix = SIGNATURES.get(file.read(4), self.path.suffix.lower())
            self.format = FORMATS.get(suffix, Delimited)(self.path, self.reading)
        written = [unicodedata.normalize("NFC", name) for name in self.format.names if name]
        self.names = unique_names(written)
        if renamed := [name for name, was in zip(self.names, written, strict=True) if name != was]:
            warn(f"{self.title}: Some columns have the same name as an earlier one, and are read as {listed(renamed)}.")
        self._checked_unnamed = False
        self._kept: list[tuple[BatchStart, pl.DataFrame]] | None = None

    @classmethod
    def of(cls, source: TableFile | FilePath) -> TableFile:
        return source if isinstance(source, TableFile) else cls(source)

    @property
    def usual_decimal(self) -> str | None:
        """Where commas part the cells, they are seldom decimal marks too."""
        return "." if isinstance(self.format, Arff) or getattr(self.format, "delimiter", None) == "," else None

    @property
    def numerals(self) -> list[str]:
        """The columns whose text may stand for numbers, rather than for digits that were saved as text."""
        positions = [position for position, name in enumerate(self.format.names) if name]
        untyped = positions if isinstance(self.format, Delimited | Arff) else getattr(self.format, "numerals", [])
        return [name for name, position in zip(self.names, positions, strict=True) if position in untyped]

    def _spool(self, path: FilePath) -> Path:
        """A pipe can be read only once, and fitting reads twice."""
        folder = tempfile.mkdtemp(prefix="sepset-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        spool = Path(folder, "input" + Path(path).suffix)
        with (
            spool.open("wb") as copy,
            open(sys.stdin.fileno() if str(path) == "-" else path, "rb", closefd=str(path) != "-") as pipe,
        ):
            shutil.copyfileobj(pipe, copy)
        return spool

    @contextmanager
    def naming_errors(self, rows: pl.Series | None = None) -> Iterator[None]:
        """Say which file an error is about. `rows` are the file's numbers for the rows at hand."""
        try:
            yield
        except RowError as error:
            raise InputError(
                f"{self.title}: {error if rows is None else RowError(rows[error.row], error.rest)}"
            ) from None
        except InputError as error:
            if str(error).startswith(f"{self.title}: "):
                raise
            raise InputError(f"{self.title}: {error}") from None
        except OSError as error:
            raise InputError(f"{self.title}: {error.strerror or error}.") from None
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, EOFError, zlib.error) as error:
            raise InputError(f"{self.title}: The file is damaged ({str(error).splitlines()[0]}).") from None

    def find(self, name: str) -> str | None:
        """The column called `name`, in whatever case, if only one is."""
        name = unicodedata.normalize("NFC", name.strip())
        fits = [name] if name in self.names else [own for own in self.names if own.casefold() == name.casefold()]
        return fits[0] if len(fits) == 1 else None

    def column(self, name: str, purpose: str) -> str:
        """As `find`, or else by number: 1 is the first column and -1 the last."""
        if (found := self.find(name)) is not None:
            return found
        if name.removeprefix("-").isdecimal() and 0 < abs(int(name)) <= len(self.names):
            return self.names[int(name) - (int(name) > 0)]
        if self.reading.no_header:
            hint = f" Columns are numbered from 1 to {len(self.names)}."
        else:
            header = f" Its header has {listed(self.names)}. If that is not one, pass `header_row` or no_header=True."
            hint = near_match(name, self.names) or header
        raise InputError(f"{self.title}: There is no column {quoted(name)} for {purpose}.{hint}")

    def separated(self, names: Iterable[str]) -> list[str]:
        """Each of `names` is one column, or several with commas between them."""
        names = [names] if isinstance(names, str) else names
        return [part.strip() for name in names for part in ([name] if self.find(name) else name.split(","))]

    def columns(self, names: Iterable[str], purpose: str) -> list[str]:
        """A name may also be a pattern, such as "rater_*"."""
        found = []
        for name in self.separated(names):
            fitting = [] if self.find(name) else list(starred_columns(name, self.names).values())
            found += fitting or [self.column(name, purpose)]
        return list(dict.fromkeys(found))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": None}  # a Dask worker reads its own batch

    def batches(self, start: BatchStart | None = None, keep: bool = False) -> Iterator[tuple[BatchStart, pl.DataFrame]]:
        """At least one. Text is trimmed, with nulls for "?" and empty cells. Rows with nothing in them are left out.

        A single batch is kept for the next call, and with `keep` so are those of a file of moderate size.
        """
        require_thread_pool("Reading a file")
        if self._kept is not None:
            yield from (pair for pair in self._kept if start is None or pair[0].rows_before >= start.rows_before)
            return
        first, rows_before = start or self._start
        kept, n_bytes = list[tuple[BatchStart, pl.DataFrame]](), 0
        with self.naming_errors():
            batches = self.format.batches(first)
            nothing = pl.DataFrame(schema=dict.fromkeys(map(str, range(len(self.format.names))), pl.String))
            for number, (bookmark, cells) in enumerate(chain([next(batches, (None, nothing))], batches)):
                batch = self._named(cells)
                n_bytes += int(batch.estimated_size()) + CELL_BYTES * batch.height * batch.width
                pair = BatchStart(bookmark, rows_before), batch
                kept = [*kept, pair] if not number or (keep and n_bytes <= MOST_KEPT) else []
                yield pair
                rows_before += batch.height
        if start is None and kept:
            self._kept = kept

    def _named(self, cells: pl.DataFrame) -> pl.DataFrame:
        cells.columns = list(map(str, range(cells.width)))  # polars would take some names for patterns
        texts = cells.with_columns(pl.col(pl.Categorical, pl.Enum, pl.Null).cast(pl.String))
        untidy = texts.select(pl.col(pl.String).str.contains(_UNTIDY).any())
        marked = [found.name for found in untidy if found.item()]
        texts = texts.with_columns(pl.col(marked).str.strip_chars().str.normalize("NFC").replace("", None))
        self._check(texts.get_columns())
        names = dict(zip(texts.columns, self.format.names, strict=True))
        named = texts.drop(column for column, name in names.items() if not name)
        if min(named.null_count().row(0)) > 0:
            named = named.filter(pl.any_horizontal(pl.all().is_not_null()))
        named = named.with_columns(pl.col([column for column in marked if names[column]]).replace("?", None))
        named.columns = self.names
        return named

    def _check(self, columns: list[pl.Series]) -> None:
        for number, (column, name) in enumerate(zip(columns, self.format.names, strict=True), 1):
            if not name and column.count() and not self._checked_unnamed:
                self._checked_unnamed = True
                warn(f"{self.title}: Column {number} has no name, as row numbers often do, and is left out.")
            if name and column.dtype == pl.String and column.estimated_size() > MAX_CELL_BYTES:
                longest = column.str.len_bytes().cast(pl.Int64).max()
                check_limit(
                    longest if isinstance(longest, int) else 0,
                    MAX_CELL_BYTES,
                    f"bytes in a cell of {quoted(name)}",
                    "Shorten it.",
                )
