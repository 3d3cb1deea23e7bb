"""A file's rows as a model takes them: under its names for the columns, with the labels apart."""

import datetime as dt
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sepset.encoding.column_types import ColumnType
from sepset.encoding.columns import Column, Numbers
from sepset.encoding.deciding import most_shown
from sepset.encoding.notation import DATE, DURATION, NUMBER, TIME_OF_DAY, Notation
from sepset.encoding.parsing.profiles import infer_notation
from sepset.encoding.series import from_series
from sepset.encoding.spellings import Guises
from sepset.encoding.time_zones import OWN_OFFSET, convert_to_epoch_seconds
from sepset.encoding.values import Plain
from sepset.encoding.votes import FOR_RATERS
from sepset.errors import InputError, RowError, listed, quoted, warn
from sepset.files.cell_text import as_text, number_text, plain_number_text
from sepset.files.json_cells import as_dicts, is_uncertain
from sepset.files.table_file import BatchStart, TableFile
from sepset.parameters import starred_columns

MOST_SHOWING = 10_000  # distinct cells of a column, from which to see how a file writes its quantities


class Batch(NamedTuple):
    X: pl.DataFrame
    y: Any  # a series, a frame of votes, or None
    raw: pl.DataFrame  # every column as the file has it
    rows: pl.Series  # numbered from 1


class Field(NamedTuple):
    """A column of the file, and how to read it. Without a type it is passed on as it is."""

    column: str
    type: ColumnType | None


@dataclass(frozen=True)
class LabelField:
    """Labels are read as they are written, unless they are numbers, or guises of a model's `known` ones."""

    column: str
    type: ColumnType
    known: Collection[Plain] = ()
    missing_markers: Collection[str] = ()  # labels that mean that a row has none

    @cached_property
    def _guises(self) -> tuple[Guises, list[Plain]]:
        return Guises(self.known), list(self.known)

    def read(self, cells: pl.Series) -> pl.Series:
        texts = as_text(cells)
        labels = _typed(texts.set(texts.is_in(list(self.missing_markers)), None), self.type, plain_number_text)
        if labels.dtype == pl.String and self.known:
            (guises, known), spelled = self._guises, set(map(str, self.known))
            found = {text: guises.position_of(text) for text in labels.drop_nulls().unique() if text not in spelled}
            labels = labels.replace({text: str(known[at]) for text, at in found.items() if at is not None})
        is_whole = labels.dtype.is_float() and ((labels % 1 == 0) & (labels.abs() < 2**53)).all()
        return labels.cast(pl.Int64) if is_whole else labels


Votes = dict[str, str]  # the column of each label


class TypedRows:
    """`fields` are by the model's names for them. Rows that should have a `label` and do not are skipped."""

    def __init__(self, table: TableFile, fields: Mapping[str, Field], label: LabelField | Votes | None) -> None:
        self.table, self.fields, self.label = table, fields, label
        self._reported = False
        self._skipped_labels = set[str]()  # as they are written

    def batches(self) -> Iterator[Batch]:
        n_skipped, first_skipped = 0, 0
        for start, raw in self.table.batches():
            batch = self._batch(start, raw)
            if batch.X.height < raw.height:
                skipped = set(range(start.rows_before + 1, start.rows_before + raw.height + 1)).difference(batch.rows)
                n_skipped, first_skipped = n_skipped + len(skipped), first_skipped or min(skipped)
            yield batch
        if not self._reported:
            self.report_skipped(n_skipped, first_skipped)

    def pair_at(self, start: BatchStart) -> tuple[pl.DataFrame, Any]:
        return self._batch(*next(self.table.batches(start)))[:2]

    def whole(self) -> Batch:
        X, y, raw, rows = zip(*self.batches(), strict=True)
        labels = None if self.label is None else _joined_frames(y) if isinstance(self.label, dict) else _joined(y)
        columns = {
            name: _joined([part[name] for part in X], partial(_format_quantity, kind))
            for name, (_, kind) in self.fields.items()
        }
        return Batch(pl.DataFrame(columns), labels, pl.concat(raw), pl.concat(rows))

    def export_features(self, batch: Batch, keep_dates: bool) -> pl.DataFrame:
        """Return `batch.X` for a caller that does not have the column types."""
        return batch.X.with_columns(
            _export_dates(batch.X[name], kind, keep_dates)
            for name, (column, kind) in self.fields.items()
            if kind is not None and batch.X[name].dtype == pl.Datetime and batch.raw[column].dtype == pl.String
        )

    def labels(self, raw: pl.DataFrame) -> tuple[Any, pl.Series]:
        """The labels, and which rows have one."""
        if isinstance(self.label, LabelField):
            cells = raw[self.label.column]
            labels = as_dicts(as_text(cells), self.label.read) if is_uncertain(cells) else self.label.read(cells)
            if labels.null_count() > cells.null_count():
                self._skipped_labels.update(as_text(cells).filter(labels.is_null()).drop_nulls().unique())
            return labels, labels.is_not_null()
        assert self.label is not None
        counts = ColumnType(NUMBER, self.table.reading.notation)
        y = pl.DataFrame({label: _typed(as_text(raw[column]), counts) for label, column in self.label.items()})
        for votes in (votes for votes in y if not votes.dtype.is_numeric()):
            row = (votes.cast(pl.Float64, strict=False).is_null() & votes.is_not_null()).arg_max()
            raise RowError(
                row or 0, f"of column {quoted(self.label[votes.name])} is not a number of votes. {FOR_RATERS}"
            )
        return y, y.select(pl.any_horizontal(pl.all().fill_null(0) != 0)).to_series()

    def _batch(self, start: BatchStart, raw: pl.DataFrame) -> Batch:
        rows, y = pl.int_range(start.rows_before + 1, start.rows_before + raw.height + 1, eager=True), None
        if self.label is not None:
            with self.table.naming_errors(rows):
                y, labelled = self.labels(raw)
            if not labelled.all():
                raw, rows, y = raw.filter(labelled), rows.filter(labelled), y.filter(labelled)
        with self.table.naming_errors(rows):
            X = pl.DataFrame({name: _read(raw[column], kind) for name, (column, kind) in self.fields.items()})
        return Batch(X, y, raw, rows)

    def report_skipped(self, count: int, first: int) -> None:
        self._reported = True
        if count:
            labels = sorted(self._skipped_labels)
            markers = f" The label {listed(labels)} is read as missing." if labels else ""
            warn(f"{self.table.title}: Skipped {count:,} row(s) with no label; the first is row {first:,}.{markers}")


def as_written_in(table: TableFile, fields: Mapping[str, Field]) -> dict[str, Field]:
    """A model's fields, for a later file that may write its numbers and dates otherwise than the training rows did.

    A file has one writer. So what its own cells show goes before the model's notation, and for all its columns.
    """
    with table.naming_errors():
        _, first = next(table.batches())
    saved = {name: kind for name, (column, kind) in fields.items() if kind and kind.is_quantity}
    shown = {
        name: infer_notation(cells.unique(maintain_order=True).drop_nulls().head(MOST_SHOWING))
        for name in saved
        if (cells := first[fields[name].column]).dtype == pl.String
    }
    overall = most_shown(shown.values())
    pairs = [(saved[name].notation, own) for name, own in shown.items()]
    differing = Notation(
        overall.decimal if any(own.decimal and was.decimal not in (None, own.decimal) for was, own in pairs) else None,
        overall.dates if any(own.dates and was.dates not in (None, own.dates) for was, own in pairs) else None,
    )
    adjusted = dict(fields)
    for name, kind in saved.items():
        notation = Notation(table.usual_decimal)
        for weightier in (overall, kind.notation, differing, shown.get(name, Notation()), table.reading.notation):
            notation = notation.overruled_by(weightier)
        adjusted[name] = Field(fields[name].column, kind.overruled_by(notation))
    return adjusted


def vote_columns(table: TableFile, names: Collection[str]) -> Votes:
    """With a `*` in a name, what it stands for is the label. Otherwise the whole name is."""
    votes: Votes = {}
    for name in table.separated(names):
        votes |= starred_columns(name, table.names) or {(column := table.column(name, "`votes`")): column}
    if len(votes) < 2:
        raise InputError("`votes` needs a column for each label. Name them all, or use a pattern such as 'votes_*'.")
    return votes


def _export_dates(cells: pl.Series, kind: ColumnType, keep_dates: bool) -> pl.Series:
    """Convert a batch's date column from local time to datetimes in its zone or else to epoch seconds."""
    zone_name = None if kind.notation.time_zone == OWN_OFFSET else kind.notation.time_zone
    if keep_dates and zone_name is None:
        return cells
    seconds = convert_to_epoch_seconds(from_series(cells).quantities(), zone_name)
    exported = pl.Series(cells.name, seconds, nan_to_null=True)
    return _convert_to_datetimes(exported).dt.convert_time_zone(zone_name) if keep_dates and zone_name else exported


def _convert_to_datetimes(seconds: pl.Series) -> pl.Series:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))


def _format_quantity(kind: ColumnType | None, value: float | dt.datetime) -> str | None:
    """Return text that a column of `kind` reads as `value`, for a column that also holds words."""
    if isinstance(value, dt.datetime):
        return value.isoformat(timespec="microseconds")
    if kind is None or kind.kind not in (DATE, TIME_OF_DAY, DURATION) or not math.isfinite(value):
        return number_text(value)
    if kind.kind == DATE:
        return str(np.datetime64(round(value * 1e6), "us"))
    return f"{np.format_float_positional(value, trim='-')} seconds"


def _read(cells: pl.Series, kind: ColumnType | None) -> pl.Series:
    """Only text that spells quantities is read here, since the file's own notation may be needed for it."""
    if kind is not None and is_uncertain(cells):
        return as_dicts(as_text(cells), lambda values: _parse_feature(values, kind))
    if cells.dtype.is_nested():
        return as_text(cells)
    return cells if kind is None or cells.dtype != pl.String else _parse_feature(cells, kind)


def _parse_feature(cells: pl.Series, kind: ColumnType) -> pl.Series:
    """Dates become datetimes, since the model could take their seconds for years or convert them a second time."""
    parsed = _typed(cells, kind, partial(_format_quantity, kind))
    return _convert_to_datetimes(parsed) if kind.kind == DATE and parsed.dtype == pl.Float64 else parsed


def _typed(cells: pl.Series, kind: ColumnType, spell: Any = number_text) -> pl.Series:
    """Floats if every cell is a quantity. Otherwise text, in which `spell` writes the numbers."""
    if not kind.is_quantity and kind.spellings is None:
        return cells
    column: Column = kind.read(from_series(cells), f"column {quoted(cells.name)}")
    if isinstance(column, Numbers):
        return pl.Series(cells.name, column.quantities(), nan_to_null=True)
    values = column.plain_values()
    if kind.is_quantity and not any(isinstance(value, str) for value in values):
        return pl.Series(cells.name, np.array(values, np.float64), nan_to_null=True)
    return pl.Series(cells.name, [value if isinstance(value, str) else spell(value) for value in values], pl.String)


def _joined_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.DataFrame([_joined(parts) for parts in zip(*(one.get_columns() for one in frames), strict=True)])


def _joined(parts: Collection[pl.Series], spell: Any = plain_number_text) -> pl.Series:
    kinds, name = {part.dtype for part in parts}, next(iter(parts)).name
    if len(kinds) == 1 and pl.Object not in kinds:
        return pl.concat(parts)
    cells = [cell for part in parts for cell in part.to_list()]
    if pl.Object in kinds:
        return pl.Series(name, cells, pl.Object)
    if pl.String in kinds:
        return pl.Series(
            name, [cell if cell is None or isinstance(cell, str) else spell(cell) for cell in cells], pl.String
        )
    return pl.concat(part.cast(pl.Float64) for part in parts)
