"""Weights for terms and tables that were made from the same rows. Terms that do not earn their time are dropped."""

from typing import NamedTuple

import numpy as np

from sepset.models.learned.search import WORTHWHILE, Found
from sepset.models.learned.term import Term
from sepset.models.learned.weights import Fit, fit_weights
from sepset.runtime.arrays import Array, Floats, Ints

LOOSE, FIRM, FIXED = 1.0, 40.0, 1e9  # penalties on leaving the expected weight
OVERLAP = 0.75  # of what the tables know, the terms know this much too, and so give up that much of the tables' share
IDLE = 0.01  # of its usual weight: a term with less is dropped
BENEFIT_OF_DOUBT = 4.0  # nats, for a term that few rows cannot show to be WORTHWHILE
NEWTON_STEPS = 8


class Weighed(NamedTuple):
    shares_weight: float  # of the logarithms of the class shares
    terms: list[Term]
    term_weights: Floats
    table_weights: Floats


class Part(NamedTuple):
    """Scores whose weight is to be fitted, with the prior on that weight."""

    scores: Array  # (classes, rows)
    expected: float
    penalty: float


def weigh_with_capped_share(
    terms: list[Term],
    held_out: list[Array],
    tables: Found,
    tables_share: float,
    labels: Ints,
    shares: Floats,
    threads: int,
) -> Weighed:
    def weigh(kept: list[int], penalty: float = FIXED) -> Fit:
        class_shares = Part(np.broadcast_to(np.log(shares)[:, None], tables.scores.shape), 1, LOOSE)
        # Fitting this weight freely would favour the tables, which were chosen to fit these very rows.
        chosen_tables = Part(tables.scores, tables_share if kept else 1, penalty)
        # Single columns were not chosen, so they may have whatever further weight they earn.
        single_columns = Part(tables.single_scores, 0, FIRM)
        of_terms = [_term_part(terms[i], held_out[i], tables_share, len(kept)) for i in kept]
        scores, expected, penalties = zip(class_shares, chosen_tables, single_columns, *of_terms, strict=True)
        start = np.array(expected, np.float64)
        return fit_weights(
            np.array(scores, np.float32), labels, start, start, np.array(penalties), NEWTON_STEPS, threads
        )

    kept = list(range(len(terms)))
    if kept:  # if even so they earn less than their share, they get less
        tables_share = min(tables_share, weigh(kept, FIRM).weights[1])
    fit = weigh(kept)
    for term in reversed(range(len(terms))):
        others = [other for other in kept if other != term]
        is_idle = _term_weights(fit, kept)[kept.index(term)] < IDLE * terms[term].usual_weight
        must_save = WORTHWHILE * fit.loss - BENEFIT_OF_DOUBT
        if others and (is_idle or must_save > 0):
            without = weigh(others)
            if is_idle or without.loss - fit.loss < must_save:
                kept, fit = others, without
    shares_weight, chosen_weight, singles_weight, *_ = fit.weights
    table_weights = chosen_weight * tables.weights + singles_weight * tables.single_weights
    return Weighed(shares_weight, [terms[i] for i in kept], _term_weights(fit, kept), table_weights)


def _term_part(term: Term, held_out: Array, tables_share: float, n_terms: int) -> Part:
    """The terms split what the tables leave. One whose scores are small needs a large weight, and as much freedom."""
    expected = term.usual_weight * (1 - OVERLAP * tables_share) / n_terms
    return Part(held_out, expected, LOOSE / max(term.usual_weight, 1) ** 2)


def _term_weights(fit: Fit, kept: list[int]) -> Floats:
    return fit.weights[len(fit.weights) - len(kept) :]
