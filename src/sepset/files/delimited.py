"""CSV, TSV and their kin."""

import codecs
import csv
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import Any, TextIO

import clevercsv
import polars as pl

from sepset.errors import InputError, quoted
from sepset.files.headers import HEAD, Header
from sepset.files.quoting import RowSplitter
from sepset.files.reading import Reading

BLOCK = 2**23  # characters read at a time
SAMPLE = 2**15  # characters in which to find the delimiter


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        text: TextIO = (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding=codec)
    except LookupError:
        raise InputError(f"`encoding` {quoted(encoding)} is unknown. Try utf-8, cp1252, latin-1 or utf-16.") from None
    try:
        with text:
            yield text
    except UnicodeError:
        raise InputError(
            f'The file is not {encoding.upper()} text. Name its encoding, as in encoding="cp1252" or encoding="utf-16".'
        ) from None


class Delimited:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.encoding, self.block = path, reading.encoding, BLOCK
        with open_text(path, self.encoding) as text:
            skipped = sum(1 for _ in islice(text, (reading.header_row or 1) - 1))
            head = text.read(BLOCK // 4)
            if "\0" in head:
                raise UnicodeError
            self.delimiter = _given(reading.delimiter) if reading.delimiter else _sniff(head, path)
            self.head = head + text.readline(BLOCK)
            splitter = RowSplitter(self.delimiter, _estimate_width(self.head, self.delimiter), self.head)
            rows = splitter.split_rows(chain(io.StringIO(self.head), text), skipped)
            self.header = Header.find(islice((row for row in rows if any(row[1])), HEAD), reading)
        self.names = self.header.names
        self._splitter = RowSplitter(self.delimiter, len(self.names), self.head)

    def batches(self, start: Any = None) -> Iterator[tuple[Any, pl.DataFrame]]:
        with open_text(self.path, self.encoding) as text:
            if start is None:
                line = _skip_lines(text, self.header.last_line)
            else:
                _, line = text.seek(start[0]), start[1]
            while (bookmark := (text.tell(), line)) and (block := text.read(self.block) + text.readline()):
                last_line = line + block.count("\n") + (not block.endswith("\n"))
                batch = self._tidy_batch(block)
                if batch is None:
                    batch, last_line = self._split_block(block, text, line, last_line)
                yield bookmark, batch
                line = last_line

    def _split_block(self, block: str, text: TextIO, line: int, last_line: int) -> tuple[pl.DataFrame, int]:
        """Return the rows that start in `block`, and the number of their last line, after which `text` is left."""
        block_end, rows = text.tell(), []
        following_lines, lookahead = iter(text.readline, ""), count()
        lines = chain(io.StringIO(block), (next_line for next_line, _ in zip(following_lines, lookahead, strict=False)))
        for row in self._splitter.split_rows(lines, line):
            rows.append(row)
            if row[0] >= last_line:  # a quoted cell may have run on past the block
                break
        extra_line_count = rows[-1][0] - last_line
        if next(lookahead) > extra_line_count:  # the search for a closing quote read rows of the next block
            text.seek(block_end)
            _skip_lines(text, extra_line_count)
        return self.header.batch(rows), rows[-1][0]

    def _tidy_batch(self, block: str) -> pl.DataFrame | None:
        """The block as polars reads it, ten times quicker, if that is surely how the splitter would read it."""
        quotes = block.count('"')
        if self.delimiter == " ":
            return None
        try:
            batch = pl.read_csv(block.encode(), has_header=False, separator=self.delimiter, schema=self.header.schema)
        except pl.exceptions.PolarsError:
            return None
        if quotes and not self._splitter.follows_rfc_4180(block, batch.height):
            return None
        if batch[:, -1].has_nulls():  # polars pads a short row, so count the delimiters
            inside = (
                batch.select(pl.all().str.count_matches(self.delimiter, literal=True).sum()).row(0) if quotes else ()
            )
            if block.count(self.delimiter) - sum(inside) != batch.height * (batch.width - 1):
                return None
        suspects = batch.filter(batch[:, -1].fill_null("").str.strip_chars() == (self.header.cells or [""])[-1])
        return None if any(map(self.header.is_repeated_by, suspects.iter_rows())) else batch


def _skip_lines(text: TextIO, line_count: int) -> int:
    """Return the number of lines skipped. Iterating the file itself would disable `tell`."""
    return sum(1 for _ in islice(iter(text.readline, ""), line_count))


def _estimate_width(head: str, delimiter: str) -> int:
    """Return the usual number of fields in the first rows, for use until the header is known."""
    lines = [line.rstrip(" ") for line in head[: csv.field_size_limit()].split("\n")[:HEAD] if line.strip()]
    unquoted_lines = [line for line in lines if '"' not in line and delimiter in line]
    rows = csv.reader(unquoted_lines or lines, delimiter=delimiter, skipinitialspace=True)
    return mode([len(fields) for fields in rows] or [1])


def _given(delimiter: str) -> str:
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f'`delimiter` must be one character or "tab", and is {quoted(delimiter)}.')
    return delimiter


def _sniff(head: str, path: Path) -> str:
    lines = head[:SAMPLE].splitlines(keepends=True)[:HEAD]
    sample = "".join(takewhile(lambda line: line.endswith("\n"), lines)) or head[:SAMPLE]
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if suffixes & {".tsv", ".tab"} and "\t" in sample:
        return "\t"
    choices = [",", ";", "\t", "|"] + ([] if suffixes & {".csv", ".tsv"} else [" "])
    dialect = clevercsv.Detector().detect(sample, delimiters=choices)
    return (dialect and dialect.delimiter) or ","
