"""Cells that only new rows lack: the largest p-value over their completions (probabilistic paper, section 2.3).

This assumes nothing about why a cell is missing. It is for privileged columns, and for gaps without precedent under
`gaps="worst_case"` or a hard model.
"""

import math
from dataclasses import dataclass

import numpy as np

from sepset.encoding.encoder import Encoder
from sepset.encoding.examples import Examples
from sepset.encoding.values import MISSING, UNSEEN
from sepset.encoding.vocabulary import Vocabulary
from sepset.ranking.ranker import NewRows, Ranker
from sepset.runtime.arrays import Bools, Codes, Floats
from sepset.runtime.grids import every_combination
from sepset.runtime.hashing import distinct, marked_patterns
from sepset.runtime.threads import spans
from sepset.uncertainty.questions import Answer, Question

MOST_COMPLETIONS = 4096
WORTH_MERGING = 0.9  # a batch with a smaller share of distinct rows has each of them answered once


@dataclass(frozen=True)
class Completions:
    encoder: Encoder
    vocabulary: Vocabulary
    completed: Bools  # by source: whether a gap in it is completed
    privileged: Bools  # by source

    def needed(self, codes: Codes) -> Bools:
        """(sources, rows)."""
        return (codes == MISSING) & self.completed[:, None]

    def answer(self, question: Question, ranker: Ranker, rows: Examples, tie_breaks: Floats) -> Answer:
        """For certain rows, with or without gaps."""
        if rows.size > 1:
            first, same = distinct(rows.keys(tie_breaks.view(np.uint64)))
            if len(first) < WORTH_MERGING * rows.size:
                return self._answer_each(question, ranker, rows.take(first), tie_breaks[first]).take(same)
        return self._answer_each(question, ranker, rows, tie_breaks)

    def _answer_each(self, question: Question, ranker: Ranker, rows: Examples, tie_breaks: Floats) -> Answer:
        if rows.codes.all() or not (needed := self.needed(rows.codes)).any():
            return _whole_answer(question, ranker, ranker.locate(rows, tie_breaks))
        rules = ranker.rules
        if (group := rules.group_source) is not None:
            # One completion is a group with no rows, for which nothing can be ruled out.
            rows = rows._replace(codes=rows.codes.copy())
            rows.codes[group, needed[group]], needed[group] = UNSEEN, False
        answer = Answer.blank(rows.size, rules.soft_model.n_classes, rules.per_class)
        for alike, free in marked_patterns(needed):
            answer.put(alike, self._answer_without(free, question, ranker, rows.take(alike), tie_breaks[alike]))
        return answer

    def _answer_without(
        self, free: Bools, question: Question, ranker: Ranker, rows: Examples, tie_breaks: Floats
    ) -> Answer:
        """For rows that all lack the `free` sources."""
        new = ranker.locate(rows, tie_breaks)
        if not free.any():
            return _whole_answer(question, ranker, new)
        if (absent := free & self.privileged).any():  # tables that need such a cell have nothing to say
            scores = ranker.logs.scores_without(new.cells, new.offsets, ranker.rules.soft_model.touched_factors(absent))
        else:
            scores = question.scores(ranker, new)
        if not question.needs_ranks:
            return Answer.of(ranker, new, question.p_values(ranker, new), scores)
        values = [self._values(source) for source in np.flatnonzero(free).tolist()]
        if math.prod(map(len, values)) > MOST_COMPLETIONS:
            return Answer.of(ranker, new, ranker.upper_bound(new, free), scores)
        largest = _largest_p_values(question, ranker, rows, tie_breaks, free, every_combination(values))
        return Answer.of(ranker, new, largest, scores)

    def _values(self, source: int) -> Codes:
        """A vocabulary that is not complete has more than MOST_COMPLETIONS, and so is never enumerated."""
        if (edges := self.encoder.sources[source].edges) is not None:
            return np.arange(len(edges) + 2, dtype=np.uint64)
        # Where no row has had a gap, "missing" is itself a value never seen.
        unseen = [UNSEEN] if self.vocabulary.has_gaps[source] else []
        return np.array([MISSING, *unseen, *self.vocabulary.values[source]], np.uint64)


def _whole_answer(question: Question, ranker: Ranker, new: NewRows) -> Answer:
    return Answer.of(ranker, new, question.p_values(ranker, new), question.scores(ranker, new))


def _largest_p_values(
    question: Question, ranker: Ranker, rows: Examples, tie_breaks: Floats, free: Bools, grid: Codes
) -> Floats:
    """Over each way in the `grid` to fill the `free` sources."""
    model, n_ways = ranker.rules.soft_model, grid.shape[1]
    largest = np.empty((rows.size, model.n_classes))
    for span in spans(rows.size, max(1, model.block_rows(len(free)) // n_ways)):
        owners = np.arange(span.start, span.stop).repeat(n_ways)
        completed = rows.take(owners)
        completed.codes[free] = np.tile(grid, span.stop - span.start)
        p_values = question.p_values(ranker, ranker.locate(completed, tie_breaks[owners]))
        largest[span] = p_values.reshape(-1, n_ways, model.n_classes).max(axis=1)
    return largest
