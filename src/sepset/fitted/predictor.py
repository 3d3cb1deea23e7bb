"""The answers that follow from a summary, for encoded rows. Learning more rows gives a new predictor."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sepset.encoding.examples import Examples, UncertainExamples
from sepset.encoding.records import Encoded, Records
from sepset.encoding.spellings import Spellings
from sepset.encoding.values import MISSING
from sepset.fitted.summary import Summary
from sepset.fitted.typicality import Typicality
from sepset.models.counts import CountTables
from sepset.models.scorer import Scorer
from sepset.ranking.choice import ranker_for, ranks_exactly
from sepset.ranking.counted import Counted, DistinctRows
from sepset.ranking.exact.live import LiveRanker
from sepset.ranking.frozen import FrozenView
from sepset.ranking.ranker import Ranker
from sepset.ranking.rules import Rules
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.hashing import Stream
from sepset.runtime.progress import tracked
from sepset.runtime.recent import Recent
from sepset.runtime.threads import in_threads, spans
from sepset.uncertainty.blanking import Blanking, Pool
from sepset.uncertainty.completions import Completions
from sepset.uncertainty.draws import merged_answer
from sepset.uncertainty.possibilities import Doubts, batches, likeliest_answer, unmatched
from sepset.uncertainty.precedents import OddCells, Oddity, Precedents, marked_cells
from sepset.uncertainty.questions import Answer, PValues, Question

DRAWN_AT_ONCE = 2**24  # numbers held for the new rows that share one run through the draws
FEWEST_TO_SPELL = 20  # rows
MOST_LIVE = 32  # rows of a call that are ranked and learned without sorting the ranked rows again
FEWEST_IN_BLOCK, BLOCKS_PER_THREAD = 256, 4

#: Is shown each block of new rows.
Watch = Callable[[Encoded, OddCells], None]


class Predictor:
    """Unless it `protects` rows without precedent, it takes every cell as recorded, and a gap as a category.

    `scorers` are those that blanking made for the predictors before this one.
    """

    _live: LiveRanker | None = None  # for a few rows at a time; it is handed on as they are learned

    def __init__(self, summary: Summary, protects: bool = True, scorers: Recent[Scorer] | None = None) -> None:
        self.summary, self.blueprint, self.uncertain = summary, summary.blueprint, summary.uncertain()
        blueprint, self._protects, self._scorers = self.blueprint, protects, scorers
        self.blanks = protects and blueprint.rules.blanking_cap > 0
        n_design = len(blueprint.design_examples)
        self.precedents = Precedents(summary.vocabulary, blueprint.soft_model, summary.tables, summary.n_rows, n_design)
        self._merge = self.blueprint.merge.given(self.uncertain is not None and self.uncertain.labels_only)
        # One draw of the labels is a table like any other.
        self._redraws = self.uncertain is not None and not (self.uncertain.labels_only and self._merge.changes_nothing)
        self._ranker: Ranker | None = None
        self._certain_rows: DistinctRows | None = None  # kept where each draw adds its own rows to them
        self._frozen_view: FrozenView | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.summary, self._protects)

    @cached_property
    def spellings(self) -> Spellings | None:
        """None while the rows are too few to have shown how values are spelled."""
        if self.summary.n_rows < FEWEST_TO_SPELL:
            return None
        schema = self.blueprint.schema
        return Spellings(self.summary.vocabulary, self.blueprint.encoder.names, schema.subject, not schema.is_wrapped)

    @cached_property
    def completions(self) -> Completions:
        blueprint = self.blueprint
        return Completions(blueprint.encoder, self.summary.vocabulary, self.completed(), blueprint.privileged)

    @cached_property
    def _blankable(self) -> Bools:
        return self.blankable()

    def completed(self, n_more: int = 0) -> Bools:
        """By source: whether a gap in it takes the worst case, now or perhaps within `n_more` rows."""
        lacks_precedent = self.precedents.rare(n_more)[Oddity.GAP] | ~self.summary.vocabulary.has_gaps
        lacks_precedent &= ~self.blueprint.is_subject & (not self.blanks and not self.blueprint.schema.is_wrapped)
        return (self.blueprint.privileged | lacks_precedent) & self._protects

    def blankable(self, n_more: int = 0) -> Bools:
        """(oddities, sources): those that are blanked, now or perhaps within `n_more` rows."""
        wanted = self.precedents.rare(n_more)
        wanted[Oddity.GAP, list(self.blueprint.hard_gaps)] = True
        wanted[Oddity.UNSEEN] |= self.blueprint.is_likely_subject
        wanted[Oddity.GAP] &= ~self.blueprint.privileged
        return wanted & ~self.blueprint.never_blanked & self.blanks

    @property
    def n_ranked(self) -> int:
        return self.summary.ranked().size + (0 if self.uncertain is None else self.uncertain.size)

    @cached_property
    def doubts(self) -> Doubts:
        """Among the ranked examples."""
        return Doubts.of(self.uncertain, self.n_ranked, len(self.blueprint.encoder.sources))

    @cached_property
    def typicality(self) -> Typicality:
        return Typicality(self.blueprint, self.ranked_rows())

    @cached_property
    def _blanking(self) -> Blanking:
        blueprint = self.blueprint
        ranked = blueprint.witnesses or Pool(self.ranked_rows())
        return Blanking(blueprint.rules, *self.counts, ranked, blueprint.newcomers, self._scorers)

    @cached_property
    def counts(self) -> tuple[CountTables, Ints]:
        """The tables and the classes' sizes. If training rows are uncertain, as the first draw completes them."""
        counted = self.summary if self.uncertain is None else self._counted(self.blueprint.rules, 0)
        return counted.tables, counted.class_sizes

    def ranked_rows(self) -> Examples:
        """If training rows are uncertain, as the first draw completes them."""
        certain, uncertain = self.summary.ranked(), self.uncertain
        return certain if uncertain is None else Examples.joined([certain, uncertain.drawn(0)])

    def extended(self, more: Summary) -> Predictor:
        return self.learned_in_turn(more)[1]

    def learned_in_turn(self, more: Summary, tie_breaks: Floats | None = None) -> tuple[Floats | None, Predictor]:
        """The next predictor and, if they come without a sort, the p-values as recorded of each row before its turn."""
        total, p_values = self.summary.copy(), None
        more.vocabulary.redact(self.blueprint.identifies_subjects)
        total.merge(more)
        after = Predictor(total, self._protects, self._scorers or Recent())
        if self.spellings is not None and not any(more.vocabulary.values.values()):
            after.spellings = self.spellings
        are_few = 0 < more.n_rows <= MOST_LIVE and more.ranked().size == more.n_rows
        if are_few and (live := self._take_live(is_needed=tie_breaks is not None)):
            p_values = live.learn(more.ranked(), total.tables, tie_breaks)
            after._live = None if p_values is None else live
        return p_values, after

    def takes_as_recorded(self, more: Summary) -> bool:
        """Whether it is sure that none of those rows has a cell to blank or to complete."""
        own = more.vocabulary
        if self.blanks and any(own.values.values()):
            return False
        if not (own.n_gaps.any() or own.n_beyond.any()):
            return True
        gaps, beyond, _ = self.blankable(more.n_rows)
        return not (own.n_gaps[gaps | self.completed(more.n_rows)].any() or own.n_beyond[beyond].any())

    def _take_live(self, is_needed: bool) -> LiveRanker | None:
        """A model that has never been asked anything may never be, so it sorts nothing for that."""
        live = self.__dict__.pop("_live", None)  # in one step, so that no two threads both get it
        is_wanted = live is None and (is_needed or self._ranker is not None)
        if is_wanted and self.uncertain is None and ranks_exactly(self.blueprint.rules):
            return LiveRanker(self._counted(self.blueprint.rules, 0))
        return live

    def _ranker_of(self, new: Examples) -> Ranker:
        live = self._live
        return self.ranker if live is None or new.size > MOST_LIVE or self.completions.needed(new.codes).any() else live

    @cached_property
    def per_class(self) -> Predictor:
        """One that ranks the same rows within each class."""
        blueprint = replace(self.blueprint, rules=replace(self.blueprint.rules, per_class=True, open_classes=False))
        return Predictor(replace(self.summary, blueprint=blueprint), self._protects)

    def warm_up(self, threads: int = 1) -> None:
        """Score and sort the ranked rows now, rather than in the first prediction."""
        if self._redraws:
            self._certain(threads)
        elif self._ranker is None:
            self._ranker = ranker_for(self._counted(self.blueprint.rules, 0, threads))

    @property
    def ranker(self) -> Ranker:
        """If training rows are uncertain, that of the first draw."""
        self.warm_up()
        return self._ranker or ranker_for(self._counted(self.blueprint.rules, 0))

    @property
    def frozen_view(self) -> FrozenView:
        """Likewise."""
        if self._frozen_view is None:
            self._frozen_view = FrozenView(self._counted(self.blueprint.rules, 0))
        return self._frozen_view

    def _certain(self, threads: int) -> DistinctRows:
        rows = self._certain_rows
        if rows is None:
            rows = DistinctRows.of(self.blueprint.rules, self.summary.tables, self.summary.ranked(), threads)
            self._certain_rows = rows if self._redraws else None
        return rows

    def _counted(self, rules: Rules, draw: int, threads: int = 1) -> Counted:
        """The training rows as one draw completes them."""
        summary, certain = self.summary, self._certain(threads)
        if self.uncertain is None:
            return Counted(rules, summary.tables, summary.class_sizes, certain)
        drawn, tables = self.uncertain.drawn(draw), summary.tables.copy()
        if rules.subjects is None:
            tables.add(drawn.codes, drawn.labels)
        class_sizes = summary.class_sizes + np.bincount(drawn.labels, minlength=len(summary.class_sizes))
        return Counted(rules, tables, class_sizes, certain.joined(DistinctRows.of(rules, tables, drawn)))

    def answer(
        self, question: Question, records: Records, tie_breaks: Floats, threads: int, watch: Watch | None = None
    ) -> Answer:
        """One answer per example."""
        blueprint, size = self.blueprint, records.size
        if size > MOST_LIVE:
            self.warm_up(threads)
        if self._redraws:  # every block pays for all the draws, so blocks are large and threads share out the draws
            per_row = len(blueprint.encoder.sources) + blueprint.soft_model.n_tables
            per_row += len(blueprint.classes) * (blueprint.merge.n_kept + 3)
            step, block_threads, draw_threads = max(1024, DRAWN_AT_ONCE // per_row), 1, threads
        else:
            even_share = -(-size // (BLOCKS_PER_THREAD * threads))
            step, block_threads, draw_threads = min(blueprint.block_rows, max(FEWEST_IN_BLOCK, even_share)), threads, 1

        def answer_block(span: slice) -> Answer:
            new = records.encode(blueprint.encoder, span)
            return self.answer_encoded(question, new, tie_breaks[span], draw_threads, watch)

        if size <= step:
            return answer_block(slice(0, size))
        blueprint.encoder.prepare(records.frame, block_threads)
        whole, blocks = Answer.blank(size, len(blueprint.classes), blueprint.rules.per_class), spans(size, step)
        filling = in_threads(lambda span: whole.put(span, answer_block(span)), blocks, block_threads)
        list(tracked(filling, "Predicting", len(blocks)))
        return whole

    def answer_encoded(
        self, question: Question, new: Encoded, tie_breaks: Floats, threads: int = 1, watch: Watch | None = None
    ) -> Answer:
        answer, odd = self._as_recorded(question, new, tie_breaks, threads), self.precedents.odd_cells(new)
        if watch is not None:
            watch(new, odd)
        marks = self.blanked_cells(new, odd)
        if marks is not None:
            self._blank(answer, question, new, marks, tie_breaks)
        return answer

    def protected(self, p_values: Floats, new: Encoded, tie_breaks: Floats) -> Floats:
        """The p-values of some rows, given those that they get as recorded."""
        answer = Answer.blank(len(p_values), p_values.shape[1], self.blueprint.rules.per_class)
        answer.p_values[:] = p_values
        if (marks := self.blanked_cells(new, self.precedents.odd_cells(new))) is not None:
            self._blanking.protect(answer, PValues(), new, marks, tie_breaks)
        return answer.p_values

    def answer_masked(self, question: Question, records: Records, mask: Bools) -> Answer:
        """Answer with the sources in `mask` masked in every row, and in the calibration rows."""
        blueprint = self.blueprint
        answer = Answer.blank(records.size, len(blueprint.classes), blueprint.rules.per_class)
        for block in spans(records.size, blueprint.block_rows):
            new = records.encode(blueprint.encoder, block)
            part, marks = answer.take(np.arange(block.start, block.stop)), mask[:, None].repeat(new.examples.size, 1)
            if question.needs_ranks:
                self._blanking.protect(part, question, new, marks, np.ones(new.examples.size))
            if question.needs_scores:
                part.scores[:] = self._blanking.scores(new.examples, marks)
            answer.put(block, part)
        return answer

    def blanked_cells(self, new: Encoded, odd: OddCells) -> Bools | None:
        """(sources, rows), or None if there are none. A row with a cell to blank has its unknown cells blanked too."""
        marks = marked_cells(new, odd, self._blankable)
        if marks is None:
            return None
        unknown = self.completions.needed(new.examples.codes)
        if new.uncertain is not None:
            unknown[:, new.uncertain_rows] |= new.uncertain.open_cells()
        marks = self.blueprint.with_twins(marks)
        return marks | (unknown & marks.any(axis=0) & ~self.blueprint.never_blanked[:, None])

    def _blank(self, answer: Answer, question: Question, new: Encoded, marks: Bools, tie_breaks: Floats) -> None:
        rows = new.examples
        if question.needs_ranks:
            self._blanking.protect(answer, question, new, marks, tie_breaks)
        if question.needs_scores and not self.blueprint.schema.is_wrapped:
            # A gap says something only in a column where training rows had one.
            gaps = marks & (rows.codes == MISSING)
            unheard_of = gaps[~self.summary.vocabulary.has_gaps & ~self.blueprint.privileged].any(axis=0)
            unheard_of[new.uncertain_rows] = False
            if unheard_of.any():
                answer.scores[unheard_of] = self._blanking.scores(rows.take(unheard_of), gaps[:, unheard_of])

    def _as_recorded(self, question: Question, encoded: Encoded, tie_breaks: Floats, threads: int) -> Answer:
        """Examples that are uncertain as the ranked examples are get drawn with them. Others are enumerated."""
        new, uncertain = encoded.examples, encoded.uncertain
        if uncertain is None or not (odd := unmatched(uncertain, self.doubts, self._merge)).any():
            return self._drawn_answer(question, new, uncertain, tie_breaks, threads)
        blueprint, rows = self.blueprint, encoded.uncertain_rows
        answer = Answer.blank(new.size, len(blueprint.classes), blueprint.rules.per_class)
        if len(rest := np.setdiff1d(np.arange(new.size), rows[odd])):
            matched = None if odd.all() else uncertain.take(np.flatnonzero(~odd))
            answer.put(rest, self._drawn_answer(question, new.take(rest), matched, tie_breaks[rest], threads))
        of_each = question.before(blueprint.merge)
        for batch in batches(uncertain, np.flatnonzero(odd), 4 * blueprint.block_rows):

            def ask(completed: Examples, owners: Ints, own_rows: Ints = rows[batch]) -> Answer:
                return self._drawn_answer(of_each, completed, None, tie_breaks[own_rows[owners]], threads)

            merged = likeliest_answer(blueprint.rules, blueprint.merge, blueprint.encoder, uncertain.take(batch), ask)
            answer.put(rows[batch], merged)
        return answer

    def _drawn_answer(
        self, question: Question, new: Examples, uncertain: UncertainExamples | None, tie_breaks: Floats, threads: int
    ) -> Answer:
        if self.uncertain is None or not self._redraws:
            return self.completions.answer(question, self._ranker_of(new), new, tie_breaks)
        self.warm_up()
        rules, of_each = self.blueprint.rules, question.before(self._merge)
        # Draws leave most rows as they are, and those need their offsets worked out only once.
        rules = replace(rules, soft_model=rules.soft_model.remembering([new, self.uncertain.versions]))
        if uncertain is not None:
            uncertain = uncertain.keyed_by_content(Stream.NEW_DRAWS.key(rules.seed))

        def ask(draw: int, completed: Examples) -> Answer:
            return self.completions.answer(of_each, ranker_for(self._counted(rules, draw)), completed, tie_breaks)

        return merged_answer(rules, self._merge, new, uncertain, ask, threads)


def _restore(summary: Summary, protects: bool) -> Predictor:
    # joblib may hand back read-only memory maps, for which every kernel would be compiled again.
    return Predictor(copy.deepcopy(summary), protects)
