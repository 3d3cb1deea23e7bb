"""Splitting delimited text in which a quotation mark either encloses a field or is a literal character.

A quoted field may span lines, so a literal mark at the start of a field would merge all rows up to the next mark.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.errors import InputError
from sepset.files.headers import Line

MIN_LITERAL_ROWS = 3  # complete rows after a mark that show it to be literal, without other evidence
CONCLUSIVE_SCORE = 100  # at which the rest of the sample is not read
_END_MARKER = "\uffff"  # a Unicode noncharacter; it follows the last line, where an unclosed field consumes it
_DIGITS = re.compile(r"-?\d+(?:\.\d+)?")


class _Record(NamedTuple):
    """The lines that RFC 4180 takes for one row."""

    lines: list[str]
    fields: list[str]
    error: str | None  # why the fields could not be read


class _SampleEvidence(NamedTuple):
    quoting_score: int  # the records that need quoting, less those that have literal marks
    column_patterns: list[set[str]]  # by column: the values of rows without marks, with numbers masked


class RowSplitter:
    """Splits rows of `width` fields. `sample`, the text at the start of the file, settles ambiguous records."""

    def __init__(self, delimiter: str, width: int, sample: str) -> None:
        self.delimiter, self.width, self._sample = delimiter, width, sample
        separator = rf"\x{ord(delimiter):02x}"
        field = rf'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
        self._strict_pattern = rf"\A{field}(?:[\n{separator}]{field})*\z"
        self._quoted_field = re.compile(r' *"((?:[^"]|"")*+)" *')
        padded_field = rf'(?> *"(?:[^"]++|"")*+" *?(?=[\n{separator}])|[^"\n{separator}]*+)'
        self._valid_record = re.compile(rf"{padded_field}(?:{separator}{padded_field})*+\n")

    def split_rows(self, lines: Iterable[str], line_number: int) -> Iterator[Line]:
        """Yield each row with the number of its last line. `lines` follow line `line_number`, and are read ahead."""
        source, pending = map(self._terminate_line, lines), deque[str]()
        while line := pending.popleft() if pending else next(source, ""):
            if (fields := self._split_unambiguous_line(line)) is not None:
                line_number += 1
                yield line_number, fields
                continue
            record = self._read_record(chain([line], _drain_queue(pending), source))
            if self._has_literal_marks(record, line_number + 1):
                pending.extendleft(reversed(record.lines[1:]))
                line_number += 1
                yield line_number, list(map(self._unquote_field, self._split_literally(line)))
            else:
                line_number += len(record.lines)
                yield line_number, record.fields

    def follows_rfc_4180(self, block: str, row_count: int) -> bool:
        """Return whether `split_rows` would find the same `row_count` rows in `block` as any CSV parser."""
        text = pl.Series([block.removesuffix("\n")])
        if not text.str.contains(self._strict_pattern).item():
            return False
        if block.count("\n") + (not block.endswith("\n")) == row_count:
            return True
        lines = text.str.split("\n").explode(empty_as_null=False)
        is_odd = lines.str.count_matches('"', literal=True).to_numpy() % 2 == 1
        opening_indices, closing_indices = np.flatnonzero(is_odd).reshape(-1, 2).T
        is_wide = lines.str.count_matches(self.delimiter, literal=True).to_numpy() >= self.width - 1
        wide_counts = np.cumsum(is_wide)
        may_span_rows = is_wide[opening_indices] & (wide_counts[closing_indices] > wide_counts[opening_indices])
        return not may_span_rows.any() or self._evidence.quoting_score >= CONCLUSIVE_SCORE

    def _split_unambiguous_line(self, line: str) -> list[str] | None:
        """Return the fields of a line that has no marks or is a valid record, and otherwise None."""
        if '"' not in line:
            return self._split_literally(line)
        if len(line) > csv.field_size_limit() or not self._valid_record.fullmatch(line):
            return None
        fields = next(self._make_reader([line]))
        return fields if self._is_row(fields) else None

    def _has_literal_marks(self, record: _Record, line_number: int) -> bool:
        """Return whether the record's first line is a row of its own, in which marks do not enclose fields."""
        is_valid, is_first_line_row = self._is_valid(record), self._is_row(self._split_literally(record.lines[0]))
        if len(record.lines) == 1 and record.error is None:
            return is_first_line_row
        later_lines = [line for line in record.lines[1:] if line.strip()]
        row_count = sum(map(self._could_be_row, later_lines))
        spans_rows = is_first_line_row and (row_count > len(later_lines) / 2 or not later_lines)
        if is_valid:
            return spans_rows and self._resolve_ambiguity(record)
        if spans_rows and not (record.error and len(later_lines) < MIN_LITERAL_ROWS and self._expects_quoting()):
            return True
        if record.error is not None or row_count:
            cause = record.error or f"a quote is not closed until line {line_number + len(record.lines) - 1:,}"
            raise InputError(f"Line {line_number:,} cannot be read ({cause}). Look for a stray quote or a huge cell.")
        return False

    def _expects_quoting(self) -> bool:
        """Return whether an unclosed mark in the last lines means that the file is truncated."""
        return self._evidence.quoting_score >= (0 if self.delimiter == "," else 1)

    def _resolve_ambiguity(self, record: _Record) -> bool:
        """Return whether a valid multi-line record, whose lines are also rows, is several rows."""
        quoting_score, column_patterns = self._evidence
        if not 0 <= quoting_score < CONCLUSIVE_SCORE:
            return quoting_score < 0
        rows = [self._split_literally(line) for line in record.lines if line.strip()]
        quoted_index = next(index for index, field in enumerate(record.fields) if "\n" in field)
        # These fields are inside the quotes. If they look like their columns' values, they are not part of a text.
        enclosed_fields = chain(list(enumerate(rows[0]))[quoted_index + 1 :], enumerate(rows[-1][:quoted_index]))
        resemble_values = any(
            _mask_numbers(field) in {*column_patterns[index], _mask_numbers(record.fields[index])}
            for index, field in enclosed_fields
            if index < self.width and field.strip()
        )
        is_long = len(rows) > MIN_LITERAL_ROWS
        return (is_long and resemble_values) if quoting_score else (is_long or resemble_values)

    @cached_property
    def _evidence(self) -> _SampleEvidence:
        lines = map(self._terminate_line, self._sample.split("\n"))
        quoting_score, column_patterns = 0, [set[str]() for _ in range(self.width)]
        for line in lines:
            if '"' not in line:
                for patterns, field in zip(column_patterns, self._split_literally(line), strict=False):
                    patterns.add(_mask_numbers(field))
                continue
            record = self._read_record(chain([line], lines))
            rows = [self._split_literally(text) for text in record.lines if text.strip()]
            if self._is_valid(record):
                has_escaped_mark = any('"' in field.strip('"') for field in record.fields)
                quoting_score += (has_escaped_mark and len(rows) <= MIN_LITERAL_ROWS) or not all(
                    map(self._is_row, rows)
                )
            elif record.error is None and self._is_row(rows[0]):
                quoting_score -= 1
            if abs(quoting_score) >= CONCLUSIVE_SCORE:
                break
        return _SampleEvidence(quoting_score, column_patterns)

    def _read_record(self, lines: Iterator[str]) -> _Record:
        consumed: list[str] = []

        def consume_lines() -> Iterator[str]:
            for line in lines:
                consumed.append(line)
                yield line
            yield _END_MARKER

        try:
            fields = next(self._make_reader(consume_lines()))
        except csv.Error as error:
            return _Record(consumed, [], str(error))
        return _Record(consumed, fields, "a quote is never closed" if fields[-1].endswith(_END_MARKER) else None)

    def _terminate_line(self, line: str) -> str:
        """Trailing spaces may be inside a quoted field, so they are removed only if they would be delimiters."""
        return line.rstrip(" \n" if self.delimiter == " " else "\n") + "\n"

    def _make_reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def _split_literally(self, line: str) -> list[str]:
        fields = line.removesuffix("\n").split(self.delimiter)
        return list(filter(None, fields)) if self.delimiter == " " else fields

    def _unquote_field(self, field: str) -> str:
        match = self._quoted_field.fullmatch(field)
        return match[1].replace('""', '"') if match else field

    def _is_valid(self, record: _Record) -> bool:
        return self._is_row(record.fields) and bool(self._valid_record.fullmatch("".join(record.lines)))

    def _is_row(self, fields: list[str]) -> bool:
        return len(fields) >= self.width and not "".join(fields[self.width :]).strip()

    def _could_be_row(self, line: str) -> bool:
        return self._is_row(self._split_literally(line)) or self._is_valid(self._read_record(iter([line])))


def _drain_queue(queue: deque[str]) -> Iterator[str]:
    while queue:
        yield queue.popleft()


def _mask_numbers(field: str) -> str:
    return _DIGITS.sub("0", field.strip())
