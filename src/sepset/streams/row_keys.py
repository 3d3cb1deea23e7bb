"""Hashes by which a stream recognizes a row that it has predicted or learned before."""

from collections.abc import Mapping

import numpy as np

from sepset.encoding.encoder import Encoder
from sepset.encoding.exclusions import IS_ID, SEQUENTIAL_ID, UNINFORMATIVE_TEXT
from sepset.encoding.frames import Frame, Name
from sepset.runtime.arrays import Codes, Ints
from sepset.runtime.hashing import row_keys

#: Row keys have the shape (2, row_count). An ID column tells otherwise equal rows apart, but an export may also
#: renumber its rows, so each row has one key over all its columns and one without the identifiers.
ALL_COLUMNS, WITHOUT_IDENTIFIERS = range(2)


def select_identifiers(exclusion_reasons: Mapping[Name, str]) -> list[Name]:
    """Return the columns that the model does not read because nearly every row has its own value."""
    return [name for name, reason in exclusion_reasons.items() if reason in (IS_ID, SEQUENTIAL_ID, UNINFORMATIVE_TEXT)]


def compute_row_keys(frame: Frame, columns: list[Name], identifiers: list[Name]) -> Codes:
    """The key over all columns does not depend on which of them are `identifiers`, which a refit may change."""
    codes = Encoder.plain(columns).encode(frame, slice(None))
    keys = row_keys(codes)
    return np.array([keys, row_keys(codes[[name not in identifiers for name in columns]]) if identifiers else keys])


def add_labels(keys: Codes, labels: Ints) -> Codes:
    """Return keys that are equal only for rows that also have the same label."""
    return np.array([row_keys(variant[None], start=labels) for variant in keys])
