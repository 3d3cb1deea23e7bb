from sepset.models.scores import IMPOSSIBLE, LOG_ZERO
from sepset.ranking.measure import Measure, Movement
from sepset.ranking.odds import best_label, best_rival, log_odds, rivals
from sepset.runtime.arrays import Floats
from sepset.runtime.compiled import inlined, subroutine


class SignedPredictability(Measure):
    """How sure the best label is, with a minus sign for every other label (hypergraphical paper, equation 6)."""

    name = "signed_predictability"
    movement = Movement(jumps=True, damped_by_best=True, relative=True)

    @staticmethod
    @subroutine
    def conformity(scores: Floats, label: int, against: float) -> float:
        best = best_label(scores)
        if scores[best] < IMPOSSIBLE:
            return 0.0
        # The best label's log-odds exceed -log(classes), so this is positive.
        size = log_odds(scores[best], rivals(scores, best)) + len(scores)
        return size if label == best else -size

    @staticmethod
    @inlined
    def margin(scores: Floats, label: int) -> float:
        """The sign changes where the label gains or loses the lead."""
        return abs(max(scores[label], LOG_ZERO) - best_rival(scores, label))
