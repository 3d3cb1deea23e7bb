"""How many of a drifting stream's latest rows to fit on. Small forests try each length on the very latest."""

import warnings

import numpy as np

from sepset.encoding.frames import Frame
from sepset.runtime.arrays import Floats, Ints

TRIED_ON, LENGTHS = 200, (200, 600, 2_000, 6_000, 20_000)  # rows
TREES, LEAF, MOST_PER_TREE, MOST_COLUMNS = 24, 3, 4_000, 200
CLEARLY_WORSE = 2.0  # standard errors


def rows_worth_keeping(frame: Frame, labels: Ints, seed: int) -> int:
    """The most that do not predict those clearly worse than some fewer do."""
    n_earlier = len(labels) - TRIED_ON
    lengths = [*(length for length in LENGTHS if 1.5 * length <= n_earlier), n_earlier]
    if len(lengths) == 1:
        return len(labels)
    X = np.column_stack([_as_numbers(frame, name) for name in frame.names[-MOST_COLUMNS:]])
    losses = np.array([_losses(X[-TRIED_ON - length :], labels[-TRIED_ON - length :], seed) for length in lengths])
    excess = losses - losses[losses.mean(axis=1).argmin()]
    is_as_good = excess.mean(axis=1) <= CLEARLY_WORSE * excess.std(axis=1) / np.sqrt(TRIED_ON)
    return lengths[np.flatnonzero(is_as_good)[-1]] + TRIED_ON


def _as_numbers(frame: Frame, name: object) -> Floats:
    """Ranks, which a forest's 32 bits can hold."""
    column = frame.column(name)
    values = column.quantities() if frame.types[name].is_quantity else column.codes()
    return np.unique(values, return_inverse=True)[1].astype(np.float32)


def _losses(X: Floats, labels: Ints, seed: int) -> Floats:
    """Brier's score of each of the last rows, from a forest of the others."""
    from sklearn.ensemble import RandomForestClassifier  # slow to import, and a saved model predicts without it

    forest = RandomForestClassifier(
        TREES, min_samples_leaf=LEAF, max_samples=min(len(X) - TRIED_ON, MOST_PER_TREE), random_state=seed % 2**32
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        shares = forest.fit(X[:-TRIED_ON], labels[:-TRIED_ON]).predict_proba(X[-TRIED_ON:])
    return (shares**2).sum(axis=1) - 2 * (shares * (forest.classes_ == labels[-TRIED_ON:, None])).sum(axis=1)
