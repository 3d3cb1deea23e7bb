import numpy as np

from sepset.models.scores import IMPOSSIBLE, log_of_shares
from sepset.ranking.measure import Measure
from sepset.ranking.odds import CERTAIN, TIE
from sepset.runtime.arrays import Floats


class Adaptive(Measure):
    """How little of the probability lies with likelier labels (*Classification with Valid and Adaptive Coverage*).

    A set then takes labels, likeliest first, until their probabilities add up to more than a threshold. The label that
    crosses it is always taken, so no set is empty and none is left to chance.
    """

    name = "adaptive"

    @staticmethod
    def conformities(scores: Floats) -> Floats:
        """As the log-odds of the others against the likelier ones, in which sums near 1 stay apart."""
        order = np.argsort(-scores, axis=1)
        falling = np.maximum(np.take_along_axis(scores, order, axis=1), IMPOSSIBLE)
        falling -= falling[:, :1].copy()
        weights = np.exp(falling)
        likelier, others = weights[:, :-1].cumsum(axis=1), weights[:, :0:-1].cumsum(axis=1)[:, ::-1]
        # A label that ties with the one before it shares that one's conformity.
        odds = np.where(np.diff(falling) < -TIE, log_of_shares(others / likelier), CERTAIN)
        odds = np.minimum.accumulate(np.column_stack([np.full(len(scores), CERTAIN), odds]), axis=1)
        conformities = np.empty(scores.shape)
        np.put_along_axis(conformities, order, odds, axis=1)
        return conformities
