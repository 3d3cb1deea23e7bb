"""Columns whose gaps are common, and yet no precedent: the model's errors gather in the rows that have them.

If such a column went blank, every new row would be as hard as those are, and coverage would fall to theirs.
"""

import numpy as np
import scipy

from sepset.encoding.values import MISSING
from sepset.fitted.predictor import Predictor
from sepset.ranking.counted import Counted
from sepset.ranking.frozen import FrozenView, conformities
from sepset.ranking.strata import sampled
from sepset.runtime.arrays import Ints
from sepset.uncertainty.precedents import Oddity

MOST_JUDGED, FEWEST_ERRORS = 2_000, 10  # ranked rows in each stratum, and those among them that count as errors
MORE_ERRORS, UNLIKELY = 1.5, 0.02


def sources_with_hard_gaps(predictor: Predictor, error: float) -> Ints:
    """The ranked rows may decide this, since blanking only ever raises a p-value."""
    summary, rules = predictor.summary, predictor.blueprint.rules
    common = np.flatnonzero(summary.vocabulary.has_gaps & ~predictor.precedents.rare()[Oddity.GAP])
    if not len(common) or summary.ranked().size < 3 * FEWEST_ERRORS:
        return common[:0]
    rows = sampled(rules, summary.ranked(), MOST_JUDGED)
    view = FrozenView(Counted.of(rules, summary.tables, summary.class_sizes, rows))
    own = conformities(rules, view.ranked_scores)[np.arange(len(view.examples)), view.ranked.labels]
    is_error = own <= np.quantile(own, min(max(error, FEWEST_ERRORS / len(own)), 1))
    gaps = rows.codes[common][:, view.examples] == MISSING
    n_gaps, n_errors, rate = gaps.sum(axis=1), gaps[:, is_error].sum(axis=1), is_error.mean()
    return common[
        (n_errors > MORE_ERRORS * rate * n_gaps) & (scipy.special.bdtrc(n_errors - 1, n_gaps, rate) < UNLIKELY)
    ]
