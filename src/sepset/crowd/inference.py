"""Each item's true label, as probabilities: from its votes, and then also from its cells, in rounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sepset.crowd.ballots import Ballots
from sepset.crowd.cells import CellScores
from sepset.crowd.shared_errors import share_in_doubt, shared_error, weight_of_cells
from sepset.crowd.workers import Workers
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.progress import tracked

MOST_STEPS, SETTLED = 60, 2e-4  # and the share of the belief that may still move in a step
MOST_WATCHED = 20_000  # items, to tell that
MOST_ROUNDS, FEW_CHANGES = 3, 0.005  # and the share of the labels that are not worth another round
WEIGHINGS, STEPS_PER_WEIGHING = 3, 3

#: The cells' scores of the first items, from a round's number and the likeliest labels so far. None if they have none.
CellReader = Callable[[int, Ints], CellScores | None]


class Inferred(NamedTuple):
    """The arrays are (items, classes), and make no use of an item's own true label."""

    beliefs: Floats
    of_votes: Floats  # without the cells
    of_cells: Floats | None = None  # probabilities, for the first items
    shared_error: float = 0.0


def from_votes(ballots: Ballots, workers: Workers) -> Inferred:
    beliefs, _ = _settled(ballots, workers, ballots.vote_shares, None, MOST_STEPS)
    return Inferred(beliefs, beliefs)


def with_cells(ballots: Ballots, workers: Workers, start: Inferred, read_cells: CellReader, n_rounds: int) -> Inferred:
    """Better labels teach a better model of the cells, which gives better labels."""
    beliefs, of_cells, taught = start.beliefs, None, None
    likelihoods = workers.likelihoods(ballots.with_truth(beliefs))
    for number in tracked(range(n_rounds), "Weighing votes against cells", n_rounds):
        labels = ballots.with_truth(beliefs).argmax(axis=1)
        if taught is not None and np.mean(labels != taught) < FEW_CHANGES:
            break
        if (scores := read_cells(number, taught := labels)) is None:
            break
        for _ in range(WEIGHINGS):
            of_cells = scores.log_probabilities(ballots.with_truth(likelihoods)[: scores.parts.shape[1]] + 1e-12)
            beliefs, likelihoods = _settled(ballots, workers, beliefs, np.exp(of_cells), STEPS_PER_WEIGHING)
    if of_cells is None:
        return start
    shared, rows = shared_error(ballots, ballots.with_truth(beliefs), of_cells), slice(len(of_cells))
    shares, weight, doubt = _class_shares(beliefs), weight_of_cells(shared), share_in_doubt(shared)
    beliefs[rows] = _normalised(likelihoods[rows] * np.exp(weight * of_cells) * shares ** (1 - weight))
    beliefs = (1 - doubt) * beliefs + doubt * ballots.vote_shares
    return Inferred(beliefs, _normalised(likelihoods * shares), np.exp(of_cells), shared)


def _settled(
    ballots: Ballots, workers: Workers, beliefs: Floats, of_cells: Floats | None, most_steps: int
) -> tuple[Floats, Floats]:
    """The workers' confusions and the beliefs, each from the other in turn. Also gives the votes' likelihoods."""
    for _ in range(most_steps):
        before, known = beliefs, ballots.with_truth(beliefs)
        likelihoods = workers.likelihoods(known)
        beliefs = likelihoods * _class_shares(known)
        if of_cells is not None:
            beliefs[: len(of_cells)] = likelihoods[: len(of_cells)] * of_cells
        some = slice(None, None, -(-len(beliefs) // MOST_WATCHED))
        if np.abs(_normalised(beliefs)[some] - before[some]).sum(axis=1).mean() < SETTLED:
            break
    return beliefs, likelihoods


def _class_shares(beliefs: Floats) -> Floats:
    return (np.einsum("ik->k", beliefs) + 1) / sum(beliefs.shape)


def _normalised(weights: Floats) -> Floats:
    """In place."""
    weights /= np.einsum("ik->i", weights)[:, None]
    return weights
