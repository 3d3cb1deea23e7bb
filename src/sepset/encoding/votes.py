"""Labels given as a frame with one column per label, of probabilities or of vote counts."""

import re
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.frames import Frame
from sepset.encoding.values import MISSING
from sepset.errors import InputError, RowError, listed, quoted
from sepset.runtime.arrays import Floats

VOTE_SMOOTHING = 0.02
MOST_COMPARED, RATERS_KAPPA, BEYOND_CHANCE = 5_000, 0.15, 4.0  # rows, Fleiss's kappa, and standard errors
_RATER = re.compile(
    r"(rater|annotator|worker|coder|judge|reader|reviewer|expert|voter|labell?er)[\W_]*(\d+|[a-z])", re.IGNORECASE
)
FOR_RATERS = "For a column per rater, use `labels_from_votes` in Python, or --raters on the command line."


class VoteModel(NamedTuple):
    """How vote counts become probabilities."""

    smoothing: float = 0.0
    accuracy: float | None = None

    def probabilities(self, counts: Floats) -> Floats:
        n_labels = counts.shape[1]
        if self.accuracy is None:  # vote shares, with `smoothing` votes more spread evenly
            weights = counts + self.smoothing / n_labels
        elif self.accuracy * n_labels > 1:  # Bayes's rule, if voters err independently and at random
            odds = self.accuracy * (n_labels - 1) / (1 - self.accuracy)
            weights = odds ** (counts - counts.max(axis=1, keepdims=True, initial=0))
        else:
            raise InputError(f"voter_accuracy must be above 1 in {n_labels}, which guessing would reach.")
        return weights / weights.sum(axis=1, keepdims=True)


def label_probabilities(frame: Frame, votes: VoteModel, votes_before: bool) -> tuple[Floats, bool]:
    """(rows, labels), and whether they come from counts.

    Rows of a single 1 are certain labels, unless the model has had counts before or is told its voters' accuracy.
    """
    cells = _cells(frame)
    weights = np.nan_to_num(cells)
    are_whole = not (weights % 1).any()
    has_several = are_whole and bool((weights.sum(axis=1) > 1).any())
    if has_several and not votes_before:
        _check_are_counts(frame.names, cells)
    for row in np.flatnonzero(~weights.any(axis=1))[:1]:
        raise RowError(int(row), "of y is all zero. Drop the rows that have no label.")
    are_votes = has_several or (are_whole and (votes_before or votes.accuracy is not None))
    return votes.probabilities(weights) if are_votes else weights, are_votes


def _cells(frame: Frame) -> Floats:
    """(rows, labels), with NaN where a cell is empty."""
    cells = np.empty((frame.n_rows, len(frame.names)))
    for position, name in enumerate(frame.names):
        column = frame.column(name)
        values = cells[:, position] = column.quantities()
        for row in np.flatnonzero((column.codes() != MISSING) & (~(values >= 0) | np.isinf(values)))[:1]:
            cell = quoted(column.take(slice(row, row + 1)).objects()[0])
            raise RowError(
                int(row),
                f"of column {quoted(name)} of y is {cell}, not a probability or a number of votes. {FOR_RATERS}",
            )
    return cells


def _check_are_counts(names: list[Any], cells: Floats) -> None:
    """Raters' numbered labels, and indicators of several labels to a row, are whole numbers too."""
    as_shares = "If they are votes for each label after all, divide each row by its total."
    if all(_RATER.fullmatch(str(name)) for name in names):
        raise InputError(
            f"The columns of y, {listed(names)}, are named as raters are, and would become the classes. "
            f"{FOR_RATERS} {as_shares}"
        )
    if np.nanmax(cells) == 1:
        raise InputError(
            "y has only 0s and 1s, with several 1s in a row, as multi-label indicators or raters' answers do. "
            f"A set is for one true label: for several, fit a model for each column. {FOR_RATERS} {as_shares}"
        )
    if _agree_as_raters_do(cells[:: -(-len(cells) // MOST_COMPARED)]):
        raise InputError(
            f"The columns of y, {listed(names)}, agree with each other as raters' labels do, and would become the "
            f"classes. {FOR_RATERS} {as_shares}"
        )


def _agree_as_raters_do(cells: Floats) -> bool:
    """Whether a row's cells are equal far more often than chance has them. Counts seldom are, since labels compete."""
    cells = cells[np.count_nonzero(~np.isnan(cells), axis=1) > 1]
    rows, columns = np.nonzero(~np.isnan(cells))
    values, numbers = np.unique(cells[rows, columns], return_inverse=True)
    if len(values) < 2:
        return False
    pairs, alike = np.unique(rows * len(values) + numbers, return_counts=True)
    sizes = np.bincount(rows)
    agreement = np.bincount(pairs // len(values), alike * (alike - 1)) / (sizes * (sizes - 1))
    shares = np.bincount(numbers, 1 / sizes[rows]) / len(cells)
    kappa = (agreement.mean() - shares @ shares) / (1 - shares @ shares)
    return bool(kappa > max(RATERS_KAPPA, BEYOND_CHANCE / np.sqrt(len(rows))))
