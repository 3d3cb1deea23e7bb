"""A first pass over a training file, which counts its labels and settles each column's type."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from sepset.encoding.column_types import NUMBER, ColumnType
from sepset.encoding.deciding import Hints, decide_types, has_decimal_codes, sample_size, words_type
from sepset.encoding.frames import Frame, Name
from sepset.encoding.notation import GAP_WORDS
from sepset.encoding.spellings import warn_of_case_variants
from sepset.encoding.vocabulary import MOST_VALUES
from sepset.errors import InputError
from sepset.files.cell_text import as_text
from sepset.files.json_cells import is_uncertain, possible_values
from sepset.files.missing_labels import find_missing_labels
from sepset.files.table_file import BatchStart, TableFile
from sepset.files.typed_rows import Field, LabelField, TypedRows, Votes, vote_columns
from sepset.limits import MAX_ROWS
from sepset.runtime.hashing import Stream, uniforms

_WHOLE = r"^(0|-?[1-9]\d{0,14})(\.0*)?$"
_FRACTION = r"^-?\d*([.,]\d+)?([eE][+-]?\d+)?$"
FEW_LABELS = 20  # so few fractions, such as grades 1.1 and 1.2, are names rather than measurements


class Training(NamedTuple):
    rows: TypedRows
    types: dict[Name, ColumnType]
    label_counts: list[tuple[BatchStart, pl.DataFrame]]  # by batch: each label as spelled, its count and its first row
    is_uncertain: bool


def survey(
    table: TableFile, label: str | None, votes: Collection[str], ignore: Collection[str], hints: Hints, seed: int = 0
) -> Training:
    """The table's own options for reading go before the `hints`. `label` and `votes` may both be left out."""
    by_label = vote_columns(table, votes) if votes else {} if label is None else {"": table.column(label, "the label")}
    left_out = {*by_label.values(), *table.columns(ignore, "`ignore`")}
    names = [name for name in table.names if name not in left_out]
    if not names:
        raise InputError(f"{table.title}: There are no columns but the label. If there should be, pass `delimiter`.")
    label, counts, uncertain = by_label.get(""), [], set[str]()
    sample, labels = _Sample(names, seed), pl.Series(label, dtype=pl.String)
    for start, batch in table.batches(keep=True):  # the fit reads them up to four times more
        sample.offer(batch, start.rows_before)
        uncertain |= {name for name in [*names, *filter(None, [label])] if is_uncertain(batch[name])}
        with table.naming_errors(pl.int_range(start.rows_before + 1, start.rows_before + batch.height + 1, eager=True)):
            values = {name: possible_values(as_text(batch[name])) for name in uncertain}  # refuses any that is not JSON
        if label is not None and len(labels) <= MOST_VALUES:
            labels = (
                pl.concat([labels, values.get(label, as_text(batch[label]))]).drop_nulls().unique(maintain_order=True)
            )
            rows = as_text(batch[label]).to_frame("label").with_row_index("row", start.rows_before + 1)
            counts.append((start, rows.group_by("label").agg(pl.len(), pl.col("row").min())))

    notation, ignore_case = (
        hints.notation.overruled_by(table.reading.notation),
        hints.ignore_case or table.reading.ignore_case,
    )
    hints = replace(
        hints, notation=notation, ignore_case=ignore_case, usual_decimal=table.usual_decimal, must_settle=True
    )
    with table.naming_errors():
        types = decide_types(sample.frame(uncertain), names, hints)
    target: LabelField | Votes | None = by_label or None
    if label is not None:
        markers = find_missing_labels(table, labels, sample.rows[0], types)
        target = LabelField(label, label_type(table, labels.filter(~labels.is_in(list(markers))), hints), (), markers)
    rows_read = TypedRows(table, {name: Field(name, types[name]) for name in names}, target)
    return Training(rows_read, types, counts, bool(uncertain))


class _Sample:
    """The rows that a fit in memory would decide the types from: those with the lowest random numbers."""

    def __init__(self, names: list[str], seed: int) -> None:
        self.names, self.seed, self.size = names, seed, sample_size(MAX_ROWS, len(names))
        self.rows: list[pl.DataFrame] = []
        self.numbers = np.zeros(0)

    def offer(self, batch: pl.DataFrame, rows_before: int) -> None:
        numbers = np.concatenate(
            [self.numbers, uniforms(self.seed, Stream.DESIGN, rows_before + np.arange(batch.height))]
        )
        kept = (
            np.sort(np.argpartition(numbers, self.size)[: self.size])
            if len(numbers) > self.size
            else np.arange(len(numbers))
        )
        offered = pl.concat([*self.rows, pl.DataFrame([batch[name] for name in self.names])])
        # The round trip lets go of the batch, whose text the chosen rows would otherwise share.
        chosen = (
            offered
            if len(kept) == len(numbers)
            else pl.read_ipc(offered[kept].write_ipc(None, compat_level=pl.CompatLevel.oldest()).getvalue())
        )
        self.rows, self.numbers = [chosen], numbers[kept]

    def frame(self, uncertain: Collection[str]) -> Frame:
        """Its columns need not be of one length: an uncertain one is all the values that it may have."""
        (rows,) = self.rows
        columns = {name: as_text(cells) if cells.dtype.is_nested() else cells for name, cells in rows.to_dict().items()}
        columns |= {name: possible_values(columns[name]) for name in uncertain if name in columns}
        return Frame.of_columns({name: Frame({name: cells}).raw(name) for name, cells in columns.items()})


def label_type(table: TableFile, labels: pl.Series, hints: Hints) -> ColumnType:
    filled = labels.filter(~labels.str.to_lowercase().is_in(list(GAP_WORDS)) | (labels == "none"))  # as in none, 1, 2
    has_fractions = len(filled) > FEW_LABELS and filled.str.contains(r"[.,]\d*[1-9]").any()
    are_numbers = len(filled) and filled.str.contains(_FRACTION if has_fractions else _WHOLE).all()
    if are_numbers and not has_decimal_codes(filled.to_list()):
        return ColumnType(NUMBER, replace(hints.notation, decimal=hints.notation.decimal or hints.usual_decimal))
    if not hints.ignore_case and len(labels) <= MOST_VALUES:
        warn_of_case_variants(labels.name, labels.to_list(), f"{table.title}: ")
    return words_type(labels.to_list(), hints.ignore_case)
