"""From lines of cells, as a text file or a sheet has them, to a header and batches of rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

import polars as pl

from sepset.encoding.notation import GAP_WORDS
from sepset.errors import InputError, listed
from sepset.files.reading import Reading
from sepset.limits import MAX_COLUMNS, check_limit

Line = tuple[int, list[str]]  # its number, and its cells
HEAD = 50  # lines in which to look for the header
FEWEST_TO_JUDGE = 5  # rows below a header, from which to tell that it is not one, or not all of it
_NUMERIC = re.compile(r"[-+($€£]*[.,]?\d[\d.,:/ -]*([eE][+-]?\d+|[%)€])?")


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


@dataclass(frozen=True)
class Header:
    names: list[str]  # empty where a column has no name
    last_line: int  # before the data
    cells: list[str] | None  # of its first line, if the file has a header

    @classmethod
    def find(cls, lines: Iterable[Line], reading: Reading) -> Header:
        """`lines` start at `header_row`, if that is given. If not, a header that is in doubt is refused."""
        head = [(number, [cell.strip() for cell in cells]) for number, cells in lines if filled(cells)]
        if not head:
            where = "" if reading.header_row is None else f" from line {reading.header_row} on"
            raise InputError(f"The file is empty{where}.")
        check_limit(len(head[0][1]), MAX_COLUMNS, "columns", "Leave some out.")
        if reading.no_header:
            return cls([str(number) for number in range(1, len(head[0][1]) + 1)], head[0][0] - 1, None)
        if reading.header_row is None:
            head = _without_titles(head)
            if reading.header_rows == 1:
                _check_is_whole_header(head)
        own = head[: reading.header_rows]
        names = _joined_names([cells for _, cells in own])
        check_limit(len(names), MAX_COLUMNS, "columns", "Leave some out.")
        return cls(names, own[-1][0], own[0][1])

    def batch(self, lines: Iterable[Line]) -> pl.DataFrame:
        width, rows = len(self.names), []
        named = max(position for position, name in enumerate(self.names) if name) + 1
        for number, cells in lines:
            if not "".join(cells).strip():
                continue
            if len(cells) != width:
                if len(cells) < named or filled(cells[width:]):
                    raise self._ragged(number, len(cells), named)
                cells = (cells + [""] * width)[:width]
            if self.is_repeated_by(cells):
                raise InputError(f"Line {number:,} repeats the header, as when files are joined. Remove that line.")
            rows.append(cells)
        return pl.DataFrame(rows, schema=self.schema, orient="row")

    def _ragged(self, number: int, n_cells: int, n_names: int) -> InputError:
        first = "the first row has" if self.cells is None else "the header has"
        may_be_header = self.cells is not None and n_cells > n_names and number <= self.last_line + FEWEST_TO_JUDGE
        hint = f" If it is the true header, pass header_row={number}." * may_be_header
        return InputError(f"Line {number:,} has {n_cells} cell(s), and {first} {n_names}. Mend or remove it.{hint}")

    @property
    def schema(self) -> dict[str, type[pl.String]]:
        """By position, since some names may be empty."""
        return dict.fromkeys(map(str, range(len(self.names))), pl.String)

    def is_repeated_by(self, cells: Sequence[str | None]) -> bool:
        if self.cells is None:
            return False
        return all((cell or "").strip(" \ufeff") == own for cell, own in zip(cells, self.cells, strict=False))


def unique_names(names: list[str]) -> list[str]:
    """A repeat of "age" becomes "age.1", as it does in pandas, so that a model fits either reading of the file."""
    taken, last_used, unique = set(names), dict[str, int](), []
    for name in names:
        own = name
        while name and name in last_used and own in taken:
            last_used[name] += 1
            own = f"{name}.{last_used[name]}"
        last_used.setdefault(name, 0)
        taken.add(own)
        unique.append(own)
    return unique


def _without_titles(head: list[Line]) -> list[Line]:
    """A title fills less of the table's width than a header would. The upper row of a header of two may, too."""
    fullest = sorted(filled(cells) for _, cells in head)[len(head) * 3 // 4]
    return head[next(i for i, (_, cells) in enumerate(head) if filled(cells) + (not cells[0]) > fullest / 2) :]


def _joined_names(rows: list[list[str]]) -> list[str]:
    """A name in an upper row goes on over the blanks to its right, as a merged cell does."""
    *upper, names = zip(*zip_longest(*rows, fillvalue=""), strict=True)
    for row in reversed(upper):
        above, joined = "", []
        for own, below in zip(row, names, strict=True):
            above = own or above
            joined.append(f"{above} {below}".strip() if below else own)
        names = tuple(joined)
    return list(names)


def _check_is_whole_header(head: list[Line]) -> None:
    if len(head) < FEWEST_TO_JUDGE + 2:
        return
    (number, first), (next_number, second) = head[:2]
    columns = [_Column(*cells) for cells in zip_longest(*(cells for _, cells in head), fillvalue="")]
    if _is_data(columns):
        raise InputError(
            f"Line {number} looks like a row of data, not a header: it has {listed(filter(None, first), 4)}. "
            f"If the file has no header, pass no_header=True. If that is its header, pass header_row={number}."
        )
    if _goes_on(columns):
        raise InputError(
            f"Lines {number} and {next_number} both look like headers: "
            f"the second has {listed(filter(None, second), 4)}. "
            f"If the header takes both, pass header_rows=2. If it is one of them, pass header_row={number} or "
            f"header_row={next_number}."
        )


class _Column:
    """Its first two cells, and what is below them."""

    def __init__(self, first: str, second: str, *below: str) -> None:
        self.first, self.second = first, second
        self.below = [cell for cell in below if cell.lower() not in GAP_WORDS]
        self.is_numeric = len(self.below) >= FEWEST_TO_JUDGE and all(map(_NUMERIC.fullmatch, self.below))
        # A column of one word may be a tick box, which holds its own name.
        self.is_categorical = not self.is_numeric and 1 < len(set(self.below)) <= len(self.below) / 2

    @property
    def starts_with_data(self) -> bool:
        if self.first in ("?", ""):
            return self.first == "?"
        return bool(_NUMERIC.fullmatch(self.first)) if self.is_numeric else self.first in (self.second, *self.below)


def _is_data(columns: list[_Column]) -> bool:
    """Years, wavelengths and pandas's 0, 1, 2 are numbers too, but in a header they rise from left to right."""
    telling = [column for column in columns if column.is_numeric or column.is_categorical]
    like_data = [column for column in telling if column.starts_with_data]
    numbers = [float(c.first) for c in like_data if c.is_numeric and re.fullmatch(r"-?\d+(\.\d+)?", c.first)]
    dates = [c.first for c in like_data if c.is_numeric and re.search(r"\d[/-]\d", c.first)]
    rises = len(numbers) > 1 and all(left < right for left, right in pairwise(numbers))
    is_series = (rises and not any(column.is_categorical for column in like_data)) or len(dates) > len(telling) / 2
    return len(like_data) >= max(0.8 * len(telling), 2) and not is_series


def _goes_on(columns: list[_Column]) -> bool:
    """The second line has only words, and they name columns that the first does not, or head columns of numbers."""
    words = [column for column in columns if column.second.lower() not in GAP_WORDS]
    if any(_NUMERIC.fullmatch(column.second) for column in words):
        return False
    n_above_numbers, n_numeric = sum(column.is_numeric for column in words), sum(c.is_numeric for c in columns)
    n_unnamed = sum(not column.first and column is not columns[0] for column in words)
    has_blank_under_name = any(column.first and not column.second for column in columns)
    return n_above_numbers >= max(2, n_numeric / 2) or n_unnamed >= (
        1 if has_blank_under_name or n_above_numbers else 2
    )
