"""A table whose labels come from workers' votes: in a file beside it, or in its own columns, one for each rater."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from sepset.crowd.cells import model_scores
from sepset.crowd.layouts import VoteColumns
from sepset.crowd.poll import Poll
from sepset.crowd.study import Study
from sepset.encoding.column_types import ColumnType
from sepset.encoding.deciding import Hints
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Labels
from sepset.errors import InputError, RowError, SepsetWarning, quoted, suppress_warnings, warn
from sepset.files.cell_text import as_text
from sepset.files.table_file import TableFile
from sepset.files.training import label_type
from sepset.files.typed_rows import Batch, LabelField, TypedRows
from sepset.fitted.model import FittedModel

ROW = "\0row"  # names the items where no column does


@dataclass(frozen=True)
class VoteFile:
    """Columns are given as on the command line. Without a `source`, the `raters` are columns of the table."""

    source: TableFile | None
    item: tuple[str, ...] = ()  # its name in the votes, and perhaps another in the table
    worker: str | None = None
    label: str | None = None
    raters: tuple[str, ...] = ()
    truth: str | None = None

    def not_features(self, table: TableFile) -> list[str]:
        """The table's columns that name the item, or hold labels."""
        names = [self._table_item(table), self._table_truth(table)]
        if (namesake := self.label and table.find(self.label)) and namesake not in names:
            warn(f"{table.title}: Column {quoted(namesake)} is left out. If it holds true labels, name it as `truth`.")
            names.append(namesake)
        if self.label is None:
            names += map(table.find, self._rater_columns(self.source or table))
        return list(filter(None, names))

    def study_alone(self) -> Study:
        """Of the votes without a table."""
        assert self.source is not None
        votes, columns, _ = self._read(self.source, _cells(self.source))
        truth = self.truth and self.source.column(self.truth, "`truth`")
        with _naming_errors(self.source):
            poll = Poll.of(votes, None, columns, truth)
        return Study.of(poll, table=None, scores=None, seed=0, threads=1)

    def study(self, rows: TypedRows, model: FittedModel | None, seed: int, threads: int) -> tuple[Batch, Study]:
        """Of the rows that have a vote or a true label. A fitted `model` reads their cells, if there is one."""
        table, source, (X, _, raw, numbers) = rows.table, self.source or rows.table, rows.whole()
        votes, columns, labels = self._read(source, raw if self.source is None else _cells(source))
        item, own_truth = self._table_item(table), self._table_truth(table)
        added = [_item_names(raw, item), *([] if own_truth is None else [labels.read(raw[own_truth])])]
        types: dict[Name, ColumnType] = {name: kind for name, (_, kind) in rows.fields.items() if kind is not None}
        frame = Frame(X.with_columns(added)).read_as(types)
        truth, known = own_truth or self._votes_truth(source), None if model is None else model.classes
        with _naming_errors(source):
            poll = Poll.of(votes, frame, columns._replace(table_item=item or ROW), truth, known=known)
        if len(unvoted := poll.unvoted):
            rows.report_skipped(len(unvoted), numbers[int(unvoted[0])])
            X, raw, numbers = X[poll.rows], raw[poll.rows], numbers[poll.rows]
        with table.naming_errors(numbers):
            scores = None if model is None else model_scores(model, X, poll.classes)
            study = Study.of(poll, frame, scores, seed, threads)
        y = Labels.of_probabilities(poll.classes.values.tolist(), study.probabilities, X.height)
        return Batch(X, replace(y, name=columns.label), raw, numbers), study

    def labelled(self, rows: TypedRows, model: FittedModel | None, seed: int, threads: int) -> Batch:
        """The rows of `study`, with a note on what it found."""
        batch, study = self.study(rows, model, seed, threads)
        self.note(study, rows.table)
        return batch

    def note(self, study: Study, table: TableFile) -> None:
        warn(f"{(self.source or table).title}: {' '.join(study.summary())} `sepset crowd` has the details.")

    def _read(self, source: TableFile, raw: pl.DataFrame) -> tuple[Frame, VoteColumns, LabelField]:
        """The columns that matter, the part of each, and how their labels are read."""
        item = source.column(source.separated(self.item)[0], "`item`") if self.item else None
        worker = self.worker and source.column(self.worker, "`worker`")
        label = self.label and source.column(self.label, "`label`")
        raters = self._rater_columns(source) if self.raters or not (label or worker) else None
        of_labels = [label] if label else raters or []
        labels = _label_field(source, [raw[name] for name in of_labels])
        cells = [_item_names(raw, item), *([as_text(raw[worker])] if worker else [])]
        with source.naming_errors():
            cells += [labels.read(raw[name]) for name in filter(None, [*of_labels, self._votes_truth(source)])]
        votes = Frame(pl.DataFrame({column.name: column for column in cells}))
        return votes, VoteColumns(item or ROW, item or ROW, worker, label, raters), labels

    def _rater_columns(self, source: TableFile) -> list[str]:
        others = [*source.columns(source.separated(self.item)[:1], "`item`"), self._votes_truth(source)]
        return source.columns(self.raters, "`raters`") or [name for name in source.names if name not in others]

    def _table_item(self, table: TableFile) -> str | None:
        if not self.item:
            return None
        names = (self.source or table).separated(self.item)
        if len(names) > 2:
            raise InputError("`item` takes one column, or its two names: in the votes, and in the table.")
        try:
            return table.column(names[-1], "`item`")
        except InputError as error:
            raise InputError(f"{error} If it has another name there, pass --item {names[0]},NAME.") from None

    def _votes_truth(self, source: TableFile) -> str | None:
        return self.truth and source.find(self.truth)

    def _table_truth(self, table: TableFile) -> str | None:
        """None if it is a column of the votes alone."""
        if self.truth is None or (table.find(self.truth) is None and self.source and self._votes_truth(self.source)):
            return None
        return table.column(self.truth, "`truth`")


def _item_names(raw: pl.DataFrame, item: str | None) -> pl.Series:
    return pl.int_range(1, raw.height + 1, eager=True).alias(ROW) if item is None else as_text(raw[item])


def _label_field(source: TableFile, columns: list[pl.Series]) -> LabelField:
    """One way to read them all, or a rater's 1 might not be another's."""
    spelled = pl.concat([pl.Series(dtype=pl.String), *(as_text(own).unique(maintain_order=True) for own in columns)])
    hints = Hints(source.reading.notation, source.reading.ignore_case)
    with suppress_warnings(SepsetWarning):  # the poll tells of labels that differ in case
        return LabelField("", label_type(source, spelled.drop_nulls().unique(maintain_order=True), hints))


def _cells(source: TableFile) -> pl.DataFrame:
    return pl.concat(batch for _, batch in source.batches())


@contextmanager
def _naming_errors(source: TableFile) -> Iterator[None]:
    """An error about a row says itself which table it is of."""
    try:
        yield
    except RowError as error:
        raise InputError(str(RowError(error.row + 1, error.rest))) from None
    except InputError as error:
        raise InputError(f"{source.title}: {error}") from None
