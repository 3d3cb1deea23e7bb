from sepset.ranking.measure import Measure, Movement
from sepset.runtime.arrays import Floats
from sepset.runtime.compiled import inlined


class Conflicts(Measure):
    """The fewer identical rows with another label, the better (probabilistic paper, section 4.1).

    With one table of all the columns, those rows are what a label's rivals weigh.
    """

    name = "conflicts"
    movement = Movement(damped=True)
    compares_whole_rows = True

    @staticmethod
    @inlined
    def conformity(scores: Floats, label: int, against: float) -> float:
        return -against
