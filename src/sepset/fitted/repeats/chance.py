"""How likely two rows are to be identical by chance, judged from a sample."""

import numpy as np

from sepset.runtime.arrays import Bools, Codes, Floats
from sepset.runtime.hashing import KeyIndex, distinct, row_keys

PAIRED_CELLS, FEWEST_PAIRED = 40_000, 200  # on which the chance for two random rows is judged
COARSE = 0.02  # in a column where fewer pairs agree, rows that agree elsewhere would hardly ever agree too


def pair_chance(codes: Codes) -> float:
    """That two of the (columns, rows) agree in every column, if the columns were independent."""
    return float(np.exp(np.log(_agreement(codes)).sum()))


def _agreement(codes: Codes) -> Floats:
    """By column, the share of the pairs of rows that agree, erring upward."""
    most = max(PAIRED_CELLS // max(len(codes), 1), FEWEST_PAIRED)
    ordered = np.sort(codes[:, :: -(-codes.shape[1] // most) or 1], axis=1)
    n_rows = ordered.shape[1]
    starts_run = np.ones(ordered.shape, np.bool_)
    starts_run[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    n_equal_before = np.arange(n_rows) - np.maximum.accumulate(starts_run * np.arange(n_rows), axis=1)
    return (n_equal_before.sum(axis=1) + 1) / (n_rows * (n_rows - 1) / 2 + 1)


def commonness(sample: Codes, rows: Codes) -> Floats:
    """For each of `rows`, the chance that another row has all its values, if the columns were independent.

    The `sample` has no two rows alike, and may hold the row itself.
    """
    logs = np.zeros(rows.shape[1])
    for known, own in zip(sample, rows, strict=True):
        index = KeyIndex()
        counts = np.bincount(index.add(known))
        # For a value seen once or never, Good and Turing's estimate of how often it recurs.
        of_rare = min((2 * np.count_nonzero(counts == 2) + 1) / (np.count_nonzero(counts == 1) + 1), 1)
        logs += np.log(np.maximum(np.append(counts, 0) - 1, of_rare) / len(known))[index.find(own, absent=-1)]
    return np.exp(logs)


def near_twins(sample: Codes) -> Bools:
    """Which rows of the `sample` differ from another in just one column, in which they could well have agreed."""
    found = np.zeros(sample.shape[1], np.bool_)
    cells = [row_keys(own[None], start=np.full(len(own), column)) for column, own in enumerate(sample)]
    whole = np.sum(cells, axis=0, dtype=np.uint64)
    for column in np.flatnonzero(_agreement(sample) >= COARSE).tolist():
        _, alike = distinct(whole - cells[column])
        found |= np.bincount(alike)[alike] > 1
    return found
