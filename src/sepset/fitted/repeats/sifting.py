"""Finding the copies among a table's rows, and among later rows."""

from typing import NamedTuple

import numpy as np

from sepset.encoding.labels import Classes
from sepset.encoding.schema import Schema
from sepset.errors import TableWarning, warn
from sepset.fitted.chunks.chunk import DesignRows
from sepset.fitted.chunks.passes import Chunks
from sepset.fitted.design_rows import design_positions
from sepset.fitted.identifiers import row_identifiers
from sepset.fitted.repeats.chance import pair_chance
from sepset.fitted.repeats.copies import surplus_rows
from sepset.fitted.repeats.seen import SeenRows
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.hashing import distinct, row_keys

MOST_COMPARED = 500_000  # a larger table has all its rows compared only if a sample of them shows copies
SAMPLED, PAIRED = 10_000, 2_000
KEEP = 'To keep them, pass repeats="keep".'


class Sifted(NamedTuple):
    copies: Ints  # their positions, in rising order
    keys: Codes  # of every row; or, in a large table that shows no copies, of a sample
    seen: SeenRows  # without the copies


def nothing_seen(schema: Schema, sample: DesignRows) -> SeenRows | None:
    """None where rows cannot be compared."""
    if schema.unread or schema.alternatives is not None:
        return None
    unique = set(row_identifiers(sample.frame, schema.columns))
    columns = [name for name in schema.columns if name not in unique]
    if not columns:
        return None
    few = sample.take(np.arange(0, len(sample.labels), -(-len(sample.labels) // PAIRED)))
    return SeenRows.none(columns, pair_chance(few.compared(columns)[:-1]))


def sift(chunks: Chunks, schema: Schema, classes: Classes, seen: SeenRows, sample: DesignRows | None = None) -> Sifted:
    """Copies of each other, and of the rows `seen`. Without a `sample` of the rows, one is taken if need be."""
    n_rows, seed = chunks.census(schema).n_rows, 0

    def fetch(positions: Ints) -> Codes:
        return chunks.design_rows(positions, schema, classes, seed).compared(seen.columns)

    if sample is not None and n_rows > MOST_COMPARED:
        codes = sample.compared(seen.columns)
        keys = row_keys(codes[:-1], start=codes[-1])
        if not surplus_rows(keys, codes, lambda rows: codes[:, rows]).any():
            return Sifted(np.zeros(0, np.int64), keys, seen.including(keys))
    keys, is_copy = chunks.row_keys(seen.columns, schema, classes), np.zeros(n_rows, np.bool_)
    if len(distinct(keys)[0]) < n_rows:
        codes = fetch(design_positions(n_rows, SAMPLED, seed)) if sample is None else sample.compared(seen.columns)
        is_copy = surplus_rows(keys, codes, fetch)
    is_copy[~is_copy] = seen.given_again(keys[~is_copy])
    return Sifted(np.flatnonzero(is_copy), keys, seen.including(keys[~is_copy]))


def note_copies(n_copies: int, n_rows: int, before: SeenRows | None, n_before: int) -> None:
    """`before` is what the model remembered of its `n_before` earlier rows."""
    if not n_copies or before is None:
        return
    of_what = "other rows, or rows that the model has already had," if n_before else "other rows"
    message = (
        f"{n_copies:,} of these {n_rows:,} rows repeat {of_what} "
        f"more often than chance explains. Copies would make the sets too small, so they are left out. {KEEP}"
    )
    if before.n_rows < n_before:
        message += (
            f" The model remembers only {before.n_rows:,} of its {n_before:,} rows. "
            "If it has had others of these, fit again on all the rows."
        )
    warn(message, TableWarning)
