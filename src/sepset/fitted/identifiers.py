"""Columns that say which row or which subject this is, rather than what it is like."""

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sepset.encoding.column_types import DATE, NUMBER, ColumnType
from sepset.encoding.columns import Column
from sepset.encoding.exclusions import SEQUENTIAL_ID
from sepset.encoding.frames import Frame, Name
from sepset.encoding.values import MISSING
from sepset.errors import listed
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.hashing import distinct

FEWEST_ROWS, FEWEST_BATCHES, FIRST_LOOK = 20, 100, 200
UNIQUE, IN_ORDER = 0.98, 0.9  # shares of a running number's values and steps; the rest are slips
MISSING_CLASHES = 15  # so many equal pairs, had the numbers been measured, and there are none
YEARS, EPOCH_SECONDS, MINUTE = (1700, 2100), (1e8, 5e9), 60
LONGEST_ID = 64

FEWEST_SUBJECTS, LARGEST_SUBJECT = 12, 0.15  # the second is a share of the rows
USUAL_SUBJECTS, USUAL_ROWS = 30, 50  # at least, and at most for each
LEAST_PAIRED = 0.15  # the share of the rows that follow another of their subject
# The agreement beyond chance, from 0 to 1, that is asked of a column that is much like an ID, of other whole numbers
# that come in small groups, and of any other column.
TIED, CLOSELY_TIED, SETTLED = 0.25, 0.5, 0.9
SIGNIFICANT = 5  # standard deviations
DENSE, LONG_NUMBER = 1 / 3, 10_000  # IDs fill this share of their range, or are all at least so large
_ID_NAME = re.compile(r"(?i:(?<![a-z])(id|key|no|nr|number|code|patient|subject|user|customer)(?![a-z]))|[a-z]I[Dd]\b")


def running_numbers(rows: Frame, labels: Ints, names: Iterable[Name]) -> list[Name]:
    """Numbers that count the rows or, in a table that is sorted by label, small batches of them."""
    is_sorted = 0 < np.count_nonzero(np.diff(labels)) < 2 * np.count_nonzero(np.bincount(labels))
    numbers = {name: rows.column(name).quantities() for name in names if rows.types[name].kind == NUMBER}
    return [name for name, own in numbers.items() if _is_running(own) or (is_sorted and _counts_batches(own))]


def about_running_numbers(names: list[Name]) -> str:
    """To end a sentence."""
    return f"{SEQUENTIAL_ID}, which says where a row stands in the table and nothing of a new row: {listed(names)}."


def _counts_batches(numbers: Floats) -> bool:
    if not (np.abs(numbers) < 2**53).all() or np.any(numbers % 1):
        return False
    steps = np.diff(numbers)
    n_batches = np.count_nonzero(steps)
    if n_batches < max(FEWEST_BATCHES, len(numbers) / USUAL_ROWS) or _are_times(np.unique(numbers)):
        return False
    return bool(steps.min() >= 0 and n_batches >= DENSE * steps.sum())


def _is_running(numbers: Floats) -> bool:
    """Whole and unique, and either in the rows' order or too close together to be unique by chance."""
    known = numbers[np.isfinite(numbers)]
    first = known[:FIRST_LOOK]
    if (
        len(known) < FEWEST_ROWS
        or np.any(first % 1)
        or len(np.unique(first)) < UNIQUE * len(first)
        or np.any(known % 1)
    ):
        return False
    values = np.unique(known)
    if len(values) < UNIQUE * len(known) or _are_times(values):
        return False
    rising, n_clashes = np.mean(known[1:] > known[:-1]), len(known) - len(values)
    if max(rising, 1 - rising) >= IN_ORDER:
        return True
    with np.errstate(over="ignore"):
        expected = float((0.5 / np.diff(values)).sum())
    return expected >= MISSING_CLASHES * (1 + n_clashes)


def _are_times(values: Floats) -> bool:
    """Whether some different rising numbers are years, or dates as seconds."""
    are_seconds = EPOCH_SECONDS[0] < values[0] < EPOCH_SECONDS[1] and np.median(np.diff(values)) >= MINUTE
    return bool(are_seconds or YEARS[0] <= values[0] <= values[-1] <= YEARS[1])


def row_identifiers(rows: Frame, names: list[Name]) -> list[Name]:
    """Running numbers, and single words that all differ. A copy of a row may have been given new ones."""

    def is_identifier(column: Column, kind: ColumnType) -> bool:
        return (
            _is_running(column.quantities())
            if kind.kind == NUMBER
            else not kind.is_quantity and _is_unique_word(column)
        )

    return [name for name in names if is_identifier(rows.column(name), rows.types[name])]


def _is_unique_word(column: Column) -> bool:
    first = column.take(slice(0, FIRST_LOOK))
    if len(column) < FEWEST_ROWS or any(len(distinct(own.codes())[0]) < len(own) for own in (first, column)):
        return False
    return all(len(text := str(value)) <= LONGEST_ID and " " not in text for value in first.objects())


class Tie(NamedTuple):
    """How a column ties rows together. The best candidate for the subject compares highest."""

    is_name: bool  # rather than a measurement that happens to tell subjects apart
    strength: float  # agreement beyond chance, times the rows that it concerns


def likely_subject(rows: Frame, labels: Ints, names: Iterable[Name]) -> Name | None:
    """A column with many values, each in a few rows whose labels agree far more often than others' do.

    A model can learn such labels by heart, from that column or from whatever else a subject's rows share.
    """
    ties = {name: tie for name in names if (tie := _tie(name, rows.column(name), rows.types[name], labels))}
    return max(ties, key=ties.__getitem__, default=None)


def _tie(name: Name, column: Column, kind: ColumnType, labels: Ints) -> Tie | None:
    glimpse = column.take(np.arange(0, len(labels), len(labels) // FIRST_LOOK + 1)).codes()
    if glimpse.all() and len(np.unique(glimpse)) < 1 / LARGEST_SUBJECT:  # spares most columns a full reading
        return None
    codes = column.codes()
    filled = np.flatnonzero(codes != MISSING)
    first, values = distinct(codes[filled])
    n_pairs = len(filled) - len(first)
    if len(first) < FEWEST_SUBJECTS or n_pairs < LEAST_PAIRED * len(labels):
        return None
    if np.bincount(values).max() > LARGEST_SUBJECT * len(filled):
        return None
    numbers = column.quantities()[filled] if kind.is_quantity else values
    # Equal values are paired at random. In file order, neighbors would agree in any table that is sorted by label.
    shuffled = np.random.default_rng(0).permutation(len(numbers))
    order = shuffled[numbers[shuffled].argsort(kind="stable")]
    in_order = labels[filled[order]]
    agree, is_pair = in_order[1:] == in_order[:-1], np.diff(values[order]) == 0
    chance = float(((np.bincount(in_order) / len(in_order)) ** 2).sum())
    agreement = _beyond(agree[is_pair], chance)
    if agreement < TIED:
        return None
    is_grouped = bool(np.count_nonzero(np.diff(values) == 0) > IN_ORDER * n_pairs)
    in_use = np.unique(numbers).astype(np.float64)
    are_whole = kind.kind != DATE and np.isfinite(in_use).all() and not np.any(in_use % 1) and not _are_times(in_use)
    is_name = not kind.is_quantity or bool(are_whole and (is_grouped or _are_handed_out(name, in_use)))
    # A measurement predicts the label as well for the next value up, and a subject's number does not. That cannot
    # be seen in a table that was sorted by label and then numbered.
    if kind.is_quantity and not (is_name and is_grouped and agreement >= SETTLED):
        agreement = _beyond(agree[is_pair], max(chance, float(agree[~is_pair].mean())), n_usual=len(first))
    has_usual_sizes = len(first) >= USUAL_SUBJECTS and (is_grouped or len(filled) <= USUAL_ROWS * len(first))
    needed = SETTLED if not (has_usual_sizes and (is_name or are_whole)) else TIED if is_name else CLOSELY_TIED
    return Tie(is_name, agreement * n_pairs) if agreement >= needed else None


def _are_handed_out(name: Name, values: Floats) -> bool:
    """Whether some different rising whole numbers look like IDs."""
    is_dense = len(values) >= DENSE * (values[-1] - values[0])
    return bool(is_dense or values[0] >= LONG_NUMBER or _ID_NAME.search(str(name)))


def _beyond(agree: Bools, usual: float, n_usual: float = math.inf) -> float:
    """The share of the way from the `usual` agreement to full agreement, or 0 where chance could explain it.

    `n_usual` is the number of pairs from which that was measured.
    """
    excess, variance = float(agree.mean()) - usual, usual * (1 - usual) * (1 / len(agree) + 1 / n_usual)
    return excess / (1 - usual) if excess > SIGNIFICANT * math.sqrt(variance) else 0.0
