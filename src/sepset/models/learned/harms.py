"""How much is lost by guessing each column that has rare gaps, which decides whether a mixture needs a stand-in."""

from dataclasses import replace
from itertools import compress

import numpy as np
import scipy

from sepset.encoding.examples import Examples
from sepset.encoding.values import MISSING
from sepset.encoding.vocabulary import RARE_GAPS
from sepset.models.learned.design import Design
from sepset.models.learned.mixture import Mixture
from sepset.models.learned.stand_in import StandIn
from sepset.models.learned.term import Lesson
from sepset.runtime.arrays import Floats

TRIED_ROWS = 128


def with_stand_in(mixture: Mixture, design: Design, lesson: Lesson) -> Mixture:
    """The `lesson` is of the `design` rows."""
    read = mixture.inputs.sources
    gaps = design.codes[read] == MISSING
    gaps[gaps.mean(axis=1) >= RARE_GAPS] = False  # those are a category, and are not blanked
    if not gaps.any():
        return mixture
    rows, harms = Examples.of_codes(design.codes[:, :TRIED_ROWS]), np.zeros(len(read))

    def probabilities(scorer: Mixture) -> Floats:
        return scipy.special.softmax(scorer.offsets(rows) - mixture.intercept + np.log(lesson.shares), axis=1)

    as_recorded, names = probabilities(mixture), [design.encoder.names[source] for source in read.tolist()]
    for name in dict.fromkeys(compress(names, gaps.any(axis=1))):
        sources = design.encoder.marks([name])
        moved = np.abs(probabilities(mixture.blanked(sources)) - as_recorded).sum(axis=1).mean() / 2
        harms[sources[read]] = moved / np.count_nonzero(sources[read])
    return replace(mixture, stand_in=StandIn.fit(lesson, gaps, harms))
