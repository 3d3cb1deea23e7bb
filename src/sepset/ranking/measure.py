"""What a conformity measure must offer. The measures themselves are in `measures/`, one to a file."""

import math
from typing import ClassVar, NamedTuple

from sepset.runtime.arrays import Floats
from sepset.runtime.compiled import inlined


class Movement(NamedTuple):
    """A measure's promise: when one class's score moves by d, a conformity moves by at most d.

    The same goes when several scores all rise, or all fall, by at most d. Counting a row moves scores by known
    amounts, so this is what lets most ranked rows go without being scored again. The fields qualify the promise.
    """

    #: It holds only for moves smaller than the measure's `margin`.
    jumps: bool = False
    #: A conformity moves as its label's log-odds do, or less: with that label's score, and against a rival's,
    #: which counts only for its share among the rivals.
    damped: bool = False
    #: Likewise, but with the log-odds of the row's best label, and in either direction.
    damped_by_best: bool = False
    #: Adding one amount to every score changes nothing.
    relative: bool = False


class Measure:
    """How well a label fits a row, given the row's score for every class. Only the order of conformities matters."""

    name: ClassVar[str]  # as the `measure` parameter, and in model files
    movement: ClassVar[Movement | None] = None  # without one, rows are ranked on the frozen view
    is_log_odds: ClassVar[bool] = False  # of the label, which allows a bound over many completions at once
    compares_whole_rows: ClassVar[bool] = False  # then the soft model is one table of all the columns

    @staticmethod
    @inlined
    def conformity(scores: Floats, label: int, against: float) -> float:
        """Compiled. `against` is `rivals(scores, label)`. The result must be from `-CERTAIN` to `CERTAIN`."""
        return 0.0

    @staticmethod
    def conformities(scores: Floats) -> Floats | None:
        """In place of `conformity`, a measure with no `movement` may give those of all (rows, classes) at once."""
        return None

    @staticmethod
    @inlined
    def margin(scores: Floats, label: int) -> float:
        """Compiled. How far one class's score can move before the conformity may jump."""
        return math.inf
