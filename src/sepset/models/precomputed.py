"""Probabilities that a model of the user's has already worked out, as a scorer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame, Name
from sepset.errors import RowError, listed, quoted
from sepset.models.scorer import Scorer
from sepset.models.scores import log_of_shares
from sepset.runtime.arrays import Bools, Floats, Ints

ROUNDING, MOST_SLACK = 0.0051, 0.1  # what two digits lose in each column, and the most that a row's sum may be off
OVERSHOOT = 1e-6  # of a probability past 0 or 1, as 32 bits may leave it


@dataclass(frozen=True)
class Precomputed(Scorer):
    """A class without a column has a probability of 0 or, if there are only two, what the other leaves."""

    by_class: Sequence[Name]  # its column, or None

    @property
    def columns(self) -> list[Name]:
        return [name for name in self.by_class if name is not None]

    @property
    def n_carried(self) -> int:
        return len(self.by_class)

    def read(self, frame: Frame) -> Floats:
        shares = np.zeros((len(self.by_class), frame.n_rows))
        for label, name in enumerate(self.by_class):
            if name is not None:
                shares[label] = _shares_in(frame, name)
        if len(self.by_class) == 2 and None in self.by_class:
            shares[self.by_class.index(None)] = 1 - shares.sum(axis=0)
        totals = shares.sum(axis=0)
        if len(off := np.flatnonzero(np.abs(totals - 1) > min(ROUNDING * len(shares), MOST_SLACK))):
            raise RowError(
                off[0],
                f"has probabilities that add up to {totals[off[0]]:.4g}, and not to 1, in {listed(self.columns)}. "
                "Give each class one column, and name them with `probabilities` if there are others.",
            )
        return log_of_shares(shares)

    def offsets(self, rows: Examples) -> Floats:
        return rows.carried.T.copy()

    def parts(self, rows: Examples) -> dict[str, Floats]:
        return {"your probabilities": self.offsets(rows)}

    @property
    def sources(self) -> Ints:
        return np.zeros(0, np.int64)

    def blanked(self, sources: Bools) -> Scorer:
        return self


def _shares_in(frame: Frame, name: Name) -> Floats:
    column = frame.column(name)
    shares = np.full(frame.n_rows, np.nan) if frame.uncertain([name]) else column.quantities()
    if len(wrong := np.flatnonzero(~(np.abs(shares - 0.5) <= 0.5 + OVERSHOOT))):
        row, found = wrong[0], shares[wrong[0]]
        if np.isnan(found):
            raise RowError(row, f"of column {quoted(name)} is empty or not a number, and must be a probability.")
        advice = "Divide percentages by 100" if np.nanmin(shares) >= 0 else "Turn scores into probabilities first"
        raise RowError(row, f"of column {quoted(name)} is {found:g}, and a probability is from 0 to 1. {advice}.")
    return np.clip(shares, 0, 1)
