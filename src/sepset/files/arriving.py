"""A pipe's rows as they come, rather than once it has closed."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sepset.files.delimited import BLOCK, Delimited
from sepset.files.formats import SIGNATURES
from sepset.files.reading import Reading, file_and_sheet
from sepset.files.table_file import TableFile

FIRST_LINES = 10  # in which to find the header and the delimiter
# Literal quotes, which follow a letter or a digit, and closed fields, and then an opening quote.
_UNCLOSED_FIELD = re.compile(rb'(?:[^"]++|(?<=\w)"|"(?:[^"]++|"")*+")*+"(?:[^"]++|"")*+')


def is_pipe(source: str) -> bool:
    path = Path(file_and_sheet(source)[0])
    return source == "-" or (path.exists() and not path.is_file() and not path.is_dir())


def arriving_tables(source: str, reading: Reading) -> Iterator[TableFile]:
    """Each is the header and the whole lines that have come since the last, and must be read before the next."""
    title, suffix = "standard input" if source == "-" else source, Path(source).suffix
    with (
        open(sys.stdin.fileno() if source == "-" else source, "rb", closefd=source != "-") as pipe,
        tempfile.TemporaryDirectory(prefix="sepset-") as folder,
    ):
        path, head, n_rows = Path(folder, f"input{suffix}"), b"", 0
        for text in _whole_lines(pipe.fileno(), FIRST_LINES + (reading.header_row or 0), suffix):
            path.write_bytes(head + text)
            table = TableFile(path, reading, title=title, rows_before=n_rows)
            yield table
            n_rows += sum(batch.height for _, batch in table.batches())
            if not head and isinstance(table.format, Delimited):
                head = b"".join(text.splitlines(keepends=True)[: table.format.header.last_line])
                reading = replace(reading, delimiter=table.format.delimiter)


def _ends_inside_field(text: bytearray) -> bool:
    """Return whether a quoted field continues in the next line. If FIRST_LINES rows follow a quote, it is literal."""
    if not _UNCLOSED_FIELD.fullmatch(text):
        return False
    later_lines = text[text.rfind(b'"') :].splitlines()[1:]
    delimiter_counts = ({line.count(delimiter) for line in later_lines} for delimiter in b",;\t|")
    return len(later_lines) < FIRST_LINES or all(len(counts) > 1 or 0 in counts for counts in delimiter_counts)


def _whole_lines(descriptor: int, fewest_first: int, suffix: str) -> Iterator[bytes]:
    """What is not plain lines of bytes, such as Parquet or UTF-16, comes whole at the end."""
    waiting, fewest, has_yielded = bytearray(), fewest_first, False
    for block in iter(lambda: os.read(descriptor, BLOCK), b""):
        waiting += block
        if not has_yielded and (
            bytes(waiting[:4]) in SIGNATURES or b"\0" in waiting[:200] or suffix in (".gz", ".arff")
        ):
            continue
        end = waiting.rfind(b"\n") + 1
        if waiting.count(b"\n") >= fewest and not _ends_inside_field(waiting[:end]):
            yield bytes(waiting[:end])
            waiting, fewest, has_yielded = waiting[end:], 1, True
    if waiting.strip() or not has_yielded:
        yield bytes(waiting)
