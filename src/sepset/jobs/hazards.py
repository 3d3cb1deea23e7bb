"""What in a table could make a model look better on held-out rows than it will be on new ones."""

from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.column_types import ColumnType
from sepset.encoding.deciding import Hints, decide_types, sample_size
from sepset.encoding.frames import Frame, Name
from sepset.encoding.given_rows import given_frame, given_types
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.schema import Schema
from sepset.errors import SepsetWarning, suppress_warnings
from sepset.fitted.chunks.chunk import DesignRows
from sepset.fitted.chunks.passes import WholeTable
from sepset.fitted.design_rows import design_positions
from sepset.fitted.identifiers import likely_subject, running_numbers
from sepset.fitted.repeats.sifting import nothing_seen, sift
from sepset.runtime.arrays import Bools, Ints
from sepset.runtime.hashing import distinct

MOST_EXAMINED, EXAMINED_CELLS = 100_000, 20_000_000
FOR_GIVEAWAYS, FEWEST_DISAGREEMENTS = 5_000, 15  # rows, and pairs of them that chance would have disagree
GIVES_AWAY, NEARLY_GIVES_AWAY = 0.01, 0.09  # the shares of those pairs that still disagree
MOSTLY_PAIRED = 0.8


class Hazards(NamedTuple):
    units: Ints  # by row, a number that is equal for rows that must be held out together
    is_copy: Bools  # by row: of an earlier one
    subject: Name | None  # the column that the user named
    likely_subject: Name | None
    running_numbers: list[Name]
    giveaways: list[Name]
    near_giveaways: list[Name]

    @classmethod
    def of_probabilities(cls, frame: Frame, subject: Name | None) -> Hazards:
        """Those are meant to give the label away, and equal ones need not be copies."""
        units = np.arange(frame.n_rows) if subject is None else distinct(frame.column(subject).codes())[1]
        return cls(units, np.zeros(frame.n_rows, np.bool_), subject, None, [], [], [])

    @classmethod
    def of(cls, X: Any, frame: Frame, classes: Classes, truth: Ints, subject: Name | None) -> Hazards:
        """`frame` is X, if that is a table."""
        frame = Frame(X) if frame.names else given_frame(X)
        n_rows, readable = frame.n_rows, list(given_types(frame))
        n_examined = min(MOST_EXAMINED, EXAMINED_CELLS // max(len(readable), 1))
        rows = DesignRows(frame, truth).take(design_positions(n_rows, n_examined, 0), readable)
        types = _types(rows, readable)
        for own in (frame, rows.frame):
            own.read_as(types)
        schema = Schema(frame.names, [], None, types=types, unread=set(frame.names) - set(readable))

        units, is_copy = np.arange(n_rows), np.zeros(n_rows, np.bool_)
        if (seen := nothing_seen(schema, rows)) is not None:
            sifted = sift(WholeTable(frame, Labels(classes.values, truth)), schema, classes, seen, rows)
            if len(sifted.copies):
                first, same = distinct(sifted.keys)
                is_copy[sifted.copies] = True
                units = np.where(np.isin(same, same[is_copy]), first[same], units)
                rows = DesignRows(frame, truth).take(np.flatnonzero(~is_copy)[:n_examined], readable)
        if subject is not None:
            units = distinct(frame.column(subject).codes())[1]

        names = [name for name in readable if name != subject]
        running = running_numbers(rows.frame, rows.labels, names) if len(names) > 1 else []
        likely = likely_subject(rows.frame, rows.labels, names) if subject is None else None
        suspects = [name for name in names if name != likely and name not in running] if len(names) > 1 else []
        tie = likely if subject is None else subject
        if tie is not None:  # one row of each subject, or whatever its rows share would seem to give the label away
            rows = rows.take(distinct(rows.frame.column(tie).codes())[0], readable)
        left = _disagreements(rows, suspects)
        giveaways = [name for name, share in left.items() if share <= GIVES_AWAY]
        near_giveaways = [name for name, share in left.items() if GIVES_AWAY < share <= NEARLY_GIVES_AWAY]
        return cls(units, is_copy, subject, likely, running, giveaways, near_giveaways)


def _types(rows: DesignRows, names: list[Name]) -> dict[Name, ColumnType]:
    n_rows = len(rows.labels)
    with suppress_warnings(SepsetWarning):  # the model says what it cannot read
        sample = rows.take(design_positions(n_rows, sample_size(n_rows, len(names)), 0), names)
        return decide_types(sample.frame, names, Hints())


def _disagreements(rows: DesignRows, names: list[Name]) -> dict[Name, float]:
    """By column, how often rows that are neighbours in it differ in their label, as a share of what chance gives."""
    shuffled = np.random.default_rng(0).permutation(len(rows.labels))[:FOR_GIVEAWAYS]  # the table may be sorted
    labels = rows.labels[shuffled]
    sizes = np.bincount(labels)
    by_chance = len(labels) * (1 - ((sizes / len(labels)) ** 2).sum())

    def disagreements(name: Name) -> float:
        column, is_quantity = rows.frame.column(name).take(shuffled), rows.frame.types[name].is_quantity
        values = column.quantities() if is_quantity else column.codes()
        order = values.argsort(kind="stable")
        differ, same_value = np.diff(labels[order]) != 0, values[order][1:] == values[order][:-1]
        if same_value.mean() >= MOSTLY_PAIRED:
            return float(np.count_nonzero(differ & same_value) / same_value.mean())
        return float(np.count_nonzero(differ) - (np.count_nonzero(sizes) - 1)) if is_quantity else by_chance

    return {name: disagreements(name) / by_chance for name in names} if by_chance >= FEWEST_DISAGREEMENTS else {}
