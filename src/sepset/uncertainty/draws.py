"""Uncertain input: complete it at random many times, and merge the p-values (probabilistic paper, section 3)."""

from collections.abc import Callable

import numpy as np

from sepset.encoding.examples import Examples, UncertainExamples
from sepset.models.scores import log_of_shares, probabilities
from sepset.ranking.rules import Rules
from sepset.runtime.progress import tracked
from sepset.runtime.threads import in_threads
from sepset.uncertainty.merging import Largest, Merge
from sepset.uncertainty.questions import Answer

#: The answer for some certain rows, with the training rows as the draw of that number completes them.
AnswerOfDraw = Callable[[int, Examples], Answer]


def merged_answer(
    rules: Rules, merge: Merge, new: Examples, uncertain: UncertainExamples | None, ask: AnswerOfDraw, threads: int
) -> Answer:
    """Only the largest few p-values are kept as the draws go by, and no draw's rows outlive it."""
    rows = None if uncertain is None else new.positions.searchsorted(uncertain.positions)

    def answer(draw: int) -> Answer:
        if uncertain is None:
            return ask(draw, new)
        codes = new.codes.copy()
        codes[:, rows] = uncertain.drawn(draw).codes
        return ask(draw, new._replace(codes=codes))

    shape = (new.size, rules.soft_model.n_classes)
    p_values, new_label = Largest(shape, merge.n_kept), Largest(shape[:1], merge.n_kept)
    shares, n_ranked = np.zeros(shape), np.array(np.iinfo(np.int64).max)
    for drawn in tracked(in_threads(answer, range(merge.draws), threads), "Drawing", merge.draws):
        p_values.add(drawn.p_values)
        new_label.add(drawn.new_label)
        shares += probabilities(drawn.scores)
        n_ranked = np.minimum(n_ranked, drawn.n_ranked)
    return Answer(
        p_values=merge.merged(p_values.least),
        new_label=merge.merged(new_label.least) * rules.open_classes,
        scores=log_of_shares(shares / merge.draws),
        n_ranked=n_ranked,
        was_merged=np.ones(new.size, np.bool_),
    )
