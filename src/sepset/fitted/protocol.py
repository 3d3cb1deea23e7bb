"""The online protocol (hypergraphical paper, protocol 1) for every kind of model."""

from dataclasses import replace

import numpy as np

from sepset.encoding.examples import Examples
from sepset.encoding.records import Encoded, Records
from sepset.encoding.values import MISSING
from sepset.fitted.predictor import FEWEST_TO_SPELL, MOST_LIVE, Predictor
from sepset.fitted.summary import Summary
from sepset.ranking.exact.online import stream_p_values
from sepset.ranking.hard.ranker import HardRanker
from sepset.runtime.arrays import Bools, Floats
from sepset.runtime.hashing import Stream, uniforms
from sepset.runtime.progress import report
from sepset.uncertainty.precedents import marked_cells
from sepset.uncertainty.questions import PValues

FEWEST_AT_ONCE, MOST_AT_ONCE = 1024, 2**15
REGROWTH = 16  # after a short run of plain rows, the next look ahead is at most this many times as long


def predict_online(predictor: Predictor, records: Records, randomize: bool) -> tuple[Floats, Predictor]:
    """The p-values of each example before it is learned, and the predictor after the last."""
    blueprint = predictor.blueprint
    positions = records.first_position + np.arange(records.size)
    tie_breaks = uniforms(blueprint.rules.seed, Stream.TIES, positions) if randomize else np.ones(records.size)
    if 0 < records.size <= MOST_LIVE:
        more = Summary.of(blueprint, records, slice(0, records.size), threads=1)
        if predictor.takes_as_recorded(more):
            at_once, after = predictor.learned_in_turn(more, tie_breaks)
            if at_once is not None:
                return at_once, after
    p_values, n_done, ahead = np.empty((records.size, len(blueprint.classes))), 0, FEWEST_AT_ONCE
    while n_done < records.size:
        report("Predicting and learning", n_done, records.size)
        if predictor.blanks and predictor.spellings is None:  # until then, no value could be told to be new
            ahead = FEWEST_TO_SPELL - predictor.summary.n_rows
        plain, may_be_blanked = _plain_rows(predictor, records, slice(n_done, min(n_done + ahead, records.size)))
        run = _p_values_of_run(predictor, plain, tie_breaks[n_done : n_done + plain.size])
        n_learned, stop = n_done, n_done + max(len(run), 1)
        if not len(run):
            one = slice(n_done, stop)
            run = predictor.answer_encoded(PValues(), _as_new(predictor, records, one), tie_breaks[one]).p_values
            may_be_blanked = may_be_blanked[:0]
        p_values[n_done:stop] = run
        # Blanking needs the counts and the ranked rows as they stood at that row, but not their sorted scores.
        for row in (n_done + np.flatnonzero(may_be_blanked[: len(run)])).tolist():
            predictor, n_learned, one = _learned(predictor, records, slice(n_learned, row)), row, slice(row, row + 1)
            p_values[one] = predictor.protected(p_values[one], _as_new(predictor, records, one), tie_breaks[one])
        predictor, n_done = _learned(predictor, records, slice(n_learned, stop)), stop
        ahead = min(max(FEWEST_AT_ONCE, predictor.summary.n_rows // 4), MOST_AT_ONCE, REGROWTH * len(run))
    report("Predicting and learning", n_done, n_done)
    return p_values, predictor


def _learned(predictor: Predictor, records: Records, span: slice) -> Predictor:
    if span.start == span.stop:
        return predictor
    return predictor.extended(Summary.of(predictor.blueprint, records, span, threads=1))


def _as_new(predictor: Predictor, records: Records, span: slice) -> Encoded:
    return _encoded(predictor, replace(records, labels=None), span)


def _encoded(predictor: Predictor, records: Records, span: slice) -> Encoded:
    """A value that was learned on the way is no longer a stranger."""
    new = records.encode(predictor.blueprint.encoder, span)
    spellings = predictor.spellings if predictor.blanks else None
    return new._replace(strangers={} if spellings is None else spellings.strangers(new.examples.codes))


def _plain_rows(predictor: Predictor, records: Records, span: slice) -> tuple[Examples, Bools]:
    """The examples of `span` before the first that may need draws or completions, and which may need blanking."""
    new = _encoded(predictor, records, span)
    stream = new.examples
    awkward = (stream.codes[predictor.completed(stream.size)] == MISSING).any(axis=0)
    awkward |= predictor.uncertain is not None
    awkward[new.uncertain_rows] = True
    marks = marked_cells(new, predictor.precedents.odd_cells(new), predictor.blankable(stream.size))
    may_be_blanked = np.zeros(stream.size, np.bool_) if marks is None else np.asarray(marks.any(axis=0))
    return stream.take(slice(int(np.append(awkward, True).argmax()))), may_be_blanked


def _p_values_of_run(predictor: Predictor, stream: Examples, tie_breaks: Floats) -> Floats:
    """For as many of the first rows as can be taken without a new predictor: perhaps none."""
    rules, summary = predictor.blueprint.rules, predictor.summary
    if not stream.size or rules.needs_frozen_view:
        return np.empty((0, rules.soft_model.n_classes))
    if rules.hard_model is None:
        return stream_p_values(rules, summary.tables, summary.class_sizes, summary.ranked(), stream, tie_breaks)[0]
    assert isinstance(predictor.ranker, HardRanker)
    return predictor.ranker.leading_p_values(stream, tie_breaks)
