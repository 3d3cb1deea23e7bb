"""What a model keeps of its rows: counts, a sample to rank against, and the uncertain rows whole.

Summaries of parts add up exactly, so threads, chunks, workers and `partial_fit` all give what one pass would.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from sepset.encoding.examples import Examples, UncertainExamples
from sepset.encoding.records import DESIGN_DRAW, Records
from sepset.encoding.vocabulary import Vocabulary
from sepset.errors import InputError, listed
from sepset.fitted.blueprint import Blueprint
from sepset.limits import MAX_ROWS, check_limit
from sepset.models.counts import CountTables
from sepset.ranking.strata import sampled
from sepset.runtime.arrays import Ints
from sepset.runtime.progress import tracked
from sepset.runtime.threads import in_threads, spans
from sepset.uncertainty.blanking import Pool

MOST_PARTS = 2_000  # of the ranked rows, before they are joined


@dataclass
class Summary:
    blueprint: Blueprint
    tables: CountTables  # of the certain rows
    class_sizes: Ints  # likewise
    vocabulary: Vocabulary
    offered: list[Examples]  # the certain ranked rows are among these
    uncertain_parts: list[UncertainExamples] = field(default_factory=list)
    n_rows: int = 0
    n_waiting: int = 0  # the rows that were offered after the first part
    input_pools: list[Pool] = field(default_factory=list)  # see `AnomalousRows.retain_input_rows`

    @classmethod
    def empty(cls, blueprint: Blueprint) -> Summary:
        n_classes = len(blueprint.classes)
        tables = CountTables.empty(blueprint.soft_model.layout, n_classes)
        vocabulary = Vocabulary.empty(blueprint.encoder)
        ranked = Examples.none(len(blueprint.encoder.sources), blueprint.soft_model.n_carried)
        return cls(blueprint, tables, np.zeros(n_classes, np.int64), vocabulary, [ranked])

    @classmethod
    def of(cls, blueprint: Blueprint, records: Records, span: slice, threads: int) -> Summary:
        """Of the examples in `span`."""
        blueprint.encoder.prepare(records.frame, threads)
        if records.alternatives is None and span.stop - span.start > blueprint.block_rows:
            codes = (
                blueprint.encoder.encode(records.frame, rows)
                for rows in spans(span.stop, blueprint.block_rows, span.start)
            )
            cls.empty(blueprint).tables.check_room_for(codes, span.stop - span.start)

        def summarise(part: slice) -> Summary:
            summary, blocks = cls.empty(blueprint), spans(part.stop, blueprint.block_rows, part.start)
            for block in tracked(blocks, "Counting rows", len(blocks)):
                encoded = records.encode(blueprint.encoder, block, summary.vocabulary)
                summary.add(encoded.examples, encoded.uncertain)
            summary.ranked()
            return summary

        step = max(-(-(span.stop - span.start) // threads), 1024)
        total, *others = in_threads(summarise, spans(span.stop, step, span.start) or [span], threads)
        for other in others:
            total.merge(other)
        return total

    def copy(self) -> Summary:
        return replace(
            self,
            tables=self.tables.copy(),
            class_sizes=self.class_sizes.copy(),
            vocabulary=self.vocabulary.copy(),
            offered=self.offered.copy(),
            uncertain_parts=self.uncertain_parts.copy(),
            input_pools=self.input_pools.copy(),
        )

    def merge(self, other: Summary) -> None:
        """Add a later part."""
        check_limit(self.n_rows + other.n_rows, MAX_ROWS, "rows", "Fit on a sample.")
        self.n_rows += other.n_rows
        self.tables.merge(other.tables)
        self.class_sizes += other.class_sizes
        self.vocabulary.merge(other.vocabulary)
        self.uncertain_parts += other.uncertain_parts
        self._offer(other.ranked())

    def ranked(self) -> Examples:
        """The certain ranked rows, in order of position."""
        if len(self.offered) > 1:
            self.offered, self.n_waiting = [sampled(self.blueprint.rules, Examples.joined(self.offered))], 0
        return self.offered[0]

    def uncertain(self) -> UncertainExamples | None:
        if len(self.uncertain_parts) > 1:
            self.uncertain_parts = [UncertainExamples.joined(self.uncertain_parts)]
        return self.uncertain_parts[0] if self.uncertain_parts else None

    def add(self, examples: Examples, uncertain: UncertainExamples | None) -> None:
        """Later examples, with those of them that are uncertain."""
        self.n_rows += examples.size
        if uncertain is not None:
            is_uncertain = np.isin(examples.positions, uncertain.positions)
            _, is_ranked = self.blueprint.roles(examples.take(is_uncertain))
            drawn_once = uncertain.take(np.flatnonzero(~is_ranked)).drawn(DESIGN_DRAW)
            examples = Examples.joined([examples.take(~is_uncertain), drawn_once])
            if is_ranked.any():
                self.uncertain_parts.append(uncertain.take(np.flatnonzero(is_ranked)))
        if self.blueprint.rules.hard_model is not None:
            self._refuse_gaps()
        is_counted, is_ranked = self.blueprint.roles(examples)
        counted = examples.take(is_counted)
        self.tables.add(counted.codes, counted.labels)
        self.class_sizes += np.bincount(examples.labels[is_counted | is_ranked], minlength=len(self.class_sizes))
        self._offer(examples.take(is_ranked))

    def _refuse_gaps(self) -> None:
        if self.vocabulary.has_gaps.any():
            names = [self.blueprint.encoder.names[source] for source in np.flatnonzero(self.vocabulary.has_gaps)]
            raise InputError(
                f"There are gaps in {listed(names)}. Cells that go missing together would break the hard model. "
                'Use hard_model="exchangeable", with the structure as soft_model.'
            )

    def _offer(self, examples: Examples) -> None:
        self.offered.append(examples)
        self.n_waiting += examples.size
        most_waiting = max(2 * self.blueprint.rules.ranked_cap - self.offered[0].size, self.offered[0].size)
        if self.n_waiting > most_waiting or len(self.offered) > MOST_PARTS:
            self.ranked()
