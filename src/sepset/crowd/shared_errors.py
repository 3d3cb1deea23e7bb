"""Whether workers go wrong where the cells mislead too. Multiplying the two would then count one mistake twice."""

import numpy as np

from sepset.crowd.ballots import Ballots
from sepset.runtime.arrays import Floats

# A `shared_error` that real workers reach, and how much the cells then count. Both were set on votes on music.
USUAL, LEAST_WEIGHT = 0.09, 0.4
IN_DOUBT = (0.25, 0.6)  # between these, stray votes come to be taken for real doubt
PRIOR_VOTES = 20.0  # errors are taken to be shared, until more wrong votes than this show otherwise


def shared_error(ballots: Ballots, beliefs: Floats, of_cells: Floats) -> float:
    """How far the cells lean toward a wrong vote's label, in standard deviations among the items of the true class.

    It is 0 but for chance if workers err regardless of the cells. `of_cells` are log-probabilities of the first items.
    """
    rows = slice(len(of_cells))
    # A lone vote cannot tell: whatever it shares with the cells passes for the truth.
    beliefs, counts = beliefs[rows], ballots.counts[rows] * ballots.has_second_opinion[rows, None]
    sizes = beliefs.sum(axis=0)[:, None] + 1e-9
    means = beliefs.T @ of_cells / sizes  # these four are by true class, and by the label voted for
    variances = beliefs.T @ of_cells**2 / sizes - means**2
    n_votes = beliefs.T @ counts
    leaning = beliefs.T @ (counts * of_cells) - n_votes * means
    is_wrong = ~np.eye(ballots.n_classes, dtype=np.bool_)
    total = (leaning / np.sqrt(np.maximum(variances, 1e-6)))[is_wrong].sum()
    return float((total + PRIOR_VOTES * USUAL) / (n_votes[is_wrong].sum() + PRIOR_VOTES))


def weight_of_cells(shared: float) -> float:
    """The power to which their probabilities are raised: 1 if they are independent of the votes."""
    return 1 - (1 - LEAST_WEIGHT) * min(max(shared, 0) / USUAL, 1) ** 2


def share_in_doubt(shared: float) -> float:
    """Where the votes follow the cells closely, they differ because the item is unclear, and their shares are right."""
    return float(np.interp(shared, IN_DOUBT, (0, 1)))
