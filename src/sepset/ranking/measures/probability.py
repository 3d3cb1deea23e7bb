from sepset.ranking.measure import Measure, Movement
from sepset.ranking.odds import log_odds
from sepset.runtime.arrays import Floats
from sepset.runtime.compiled import inlined


class Probability(Measure):
    """The label's probability (hypergraphical paper, equation 4), as log-odds, in which those near 1 stay apart."""

    name = "probability"
    movement = Movement(damped=True, relative=True)
    is_log_odds = True

    @staticmethod
    @inlined
    def conformity(scores: Floats, label: int, against: float) -> float:
        return log_odds(scores[label], against)
