"""Weka's ARFF. Its lines are split by the standard library, and its cells are then read as any file's text is.

SciPy's reader has no strings, sparse rows or weights, and no other is kept up.
"""

import csv
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from sepset.errors import InputError, quoted, warn
from sepset.files.delimited import open_text
from sepset.files.headers import Header, Line
from sepset.files.reading import Reading
from sepset.limits import MAX_COLUMNS, check_limit

SPACES = " \t"
_WEIGHT = re.compile(r",\s*\{\s*([\d.eE+-]+)\s*\}$")
_COMMENT = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?<![^\s}'"])%.*""")  # or else quoted text, to be kept


class Arff:
    def __init__(self, path: Path, reading: Reading) -> None:
        self.names: list[str] = []
        self._zeros: list[str] = []  # by attribute: what a sparse row has where it says nothing
        with open_text(path, reading.encoding) as text:
            lines = (
                (number, (_COMMENT.sub(r"\1", line) if "%" in line else line).strip())
                for number, line in enumerate(text, 1)
            )
            lines = ((number, line) for number, line in lines if line)
            self._read_attributes(lines)
            self._cells = Header(self.names, 0, None).batch(self._rows(lines, path.name))

    def batches(self, start: Any = None) -> Iterator[tuple[Any, pl.DataFrame]]:
        yield None, self._cells

    def _read_attributes(self, lines: Iterable[tuple[int, str]]) -> None:
        for number, line in lines:
            keyword, *words = _tokens(line, number) or [""]
            if keyword.lower() == "@data" and self.names:
                return
            if keyword.lower() == "@attribute" and len(words) > 1 and words[1].lower() != "relational":
                self.names.append(words[0].strip())
                self._zeros.append(words[1] if "{" in line.partition(words[0])[2] else "0")
                check_limit(len(self.names), MAX_COLUMNS, "columns", "Leave some out.")
            elif keyword.lower() != "@relation":
                raise InputError(
                    f"The file is not readable ARFF: line {number:,}, {quoted(line)}, is no plain attribute."
                )
        raise InputError("The file is not readable ARFF: it has no @data line.")

    def _rows(self, lines: Iterable[tuple[int, str]], title: str) -> Iterator[Line]:
        has_weights = False
        for number, line in lines:
            if "{" in line and (weight := _WEIGHT.search(line)):
                line, has_weights = line[: weight.start()], has_weights or weight[1] not in ("1", "1.0")
            if line.startswith("{"):
                cells = self._sparse_row(_tokens(line, number), number)
            elif "," not in line or '"' in line:
                cells = _tokens(line, number, "," if "," in line else SPACES)
            else:  # the same, and much quicker
                cells = next(csv.reader([line], quotechar="'", escapechar="\\", skipinitialspace=True))
            if len(cells) != len(self.names):
                raise InputError(
                    f"Line {number:,} has {len(cells)} cell(s), and there are {len(self.names)} attributes."
                )
            yield number, cells
        if has_weights:
            warn(f"{title}: The rows have weights, which sepset does not use: each row counts once.")

    def _sparse_row(self, tokens: list[str], number: int) -> list[str]:
        cells, positions = self._zeros.copy(), tokens[::2]
        if len(tokens) % 2 or not all(at.isdecimal() and int(at) < len(cells) for at in positions):
            raise InputError(f"Line {number:,} is not a sparse row of ARFF, such as {{0 1.5, 3 yes}}.")
        for position, cell in zip(positions, tokens[1::2], strict=True):
            cells[int(position)] = cell
        return cells


def _tokens(line: str, number: int, between: str = SPACES + ",{}") -> list[str]:
    """As in Weka, commas and braces usually part words just as spaces do."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace, lexer.whitespace_split = between, True
    lexer.commenters, lexer.escapedquotes = "", "'\""
    try:
        return list(lexer)
    except ValueError:
        raise InputError(f"Line {number:,} cannot be read (a quote is never closed).") from None
