"""Learning later rows: at once, or online. Copies of rows that the model has had are left out either way."""

from dataclasses import dataclass, replace

import numpy as np

from sepset.encoding.new_values import noting_new_values
from sepset.encoding.records import Records
from sepset.errors import InputError, warn
from sepset.fitted.anomalous_rows import AnomalousRows
from sepset.fitted.batch_check import FEWEST, LEARNED, BatchCheck
from sepset.fitted.chunks.passes import Chunks, WholeTable
from sepset.fitted.predictor import Predictor
from sepset.fitted.protocol import predict_online
from sepset.fitted.repeats.seen import SeenRows
from sepset.fitted.repeats.sifting import note_copies, sift
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.hashing import distinct
from sepset.uncertainty.questions import PValues


@dataclass(frozen=True)
class Learner:
    """The parts of a fitted model that change as it learns. Each step gives a new one."""

    predictor: Predictor
    seen: SeenRows | None
    keeps_repeats: bool
    threads: int

    def with_rows(self, chunks: Chunks, rank: bool) -> Learner:
        """Unless it may `rank` them, the rows are only counted."""
        predictor, blueprint = self.predictor, self.predictor.blueprint
        if not rank:
            self._check_can_count_unranked()
        chunks.check_supports(blueprint.schema, blueprint.rules.hard_model is not None)
        copies, seen = self._copies_among(chunks)
        if 0 < len(copies) == chunks.census(blueprint.schema).n_rows:
            return self
        chunks = chunks.without(copies)
        with noting_new_values():
            more = chunks.summary(
                replace(blueprint, ranks_rows=rank), self.threads, predictor.summary.n_rows, None, predictor.spellings
            )
        if not rank:
            # Their gaps and far-out numbers are no precedent, since no ranked row vouches for those.
            more.vocabulary.n_gaps = np.sign(more.vocabulary.n_gaps)
            more.vocabulary.n_beyond[:] = 0
            if n_skipped := more.n_rows - more.class_sizes.sum():
                warn(
                    f"Skipped {n_skipped:,} row(s) of subjects that are set aside for ranking, and never learned from."
                )
        return self._advanced(predictor.extended(more), seen, chunks)

    def online(self, table: WholeTable, randomize: bool) -> tuple[Floats, Learner]:
        """A copy gets the p-values of the row that it copies or, if that was learned before, its own at the start."""
        copies, seen = self._copies_among(table)
        new_rows = table.without(copies)
        records = self._next_records(new_rows)
        with noting_new_values():
            p_values, predictor = predict_online(self.predictor, records, randomize)
        if records.alternatives is not None:
            p_values = p_values[records.alternatives.example_of_row]
        if len(copies):
            p_values = self._with_copies(table, copies, p_values)
        return p_values, self._advanced(predictor, seen, new_rows)

    def _check_can_count_unranked(self) -> None:
        rules = self.predictor.blueprint.rules
        if rules.hard_model is not None:
            raise InputError("A hard model must hold for every row that it counts, so it takes none that were picked.")
        if not len(rules.soft_model.factors.weights):
            raise InputError(
                "This model has no count tables, so rows that are not ranked would teach it nothing. Fit again, "
                "with them among the rows that the scores are learned from."
            )

    def _copies_among(self, chunks: Chunks) -> tuple[Ints, SeenRows | None]:
        """Also what the model will have seen after the other rows."""
        blueprint = self.predictor.blueprint
        if self.seen is None or self.keeps_repeats or chunks.census(blueprint.schema).has_uncertain_cells:
            return np.zeros(0, np.int64), self.seen
        sifted = sift(chunks, blueprint.schema, blueprint.classes, self.seen)
        note_copies(len(sifted.copies), len(sifted.keys), self.seen, self.predictor.summary.n_rows)
        return sifted.copies, sifted.seen

    def _with_copies(self, table: WholeTable, copies: Ints, of_others: Floats) -> Floats:
        assert self.seen is not None
        predictor, blueprint = self.predictor, self.predictor.blueprint
        first, same = distinct(table.row_keys(self.seen.columns, blueprint.schema, blueprint.classes))
        p_values = np.insert(of_others, copies - np.arange(len(copies)), 0, axis=0)
        if len(had := np.intersect1d(first, copies)):
            records = blueprint.records(table.frame.take(had), spellings=predictor.spellings)
            p_values[had] = predictor.answer(PValues(), records, np.ones(len(had)), self.threads).p_values
        p_values[copies] = p_values[first[same[copies]]]
        return p_values

    def _next_records(self, table: WholeTable) -> Records:
        predictor = self.predictor
        return predictor.blueprint.records(table.frame, table.labels, predictor.summary.n_rows, predictor.spellings)

    def _advanced(self, after: Predictor, seen: SeenRows | None, new_rows: Chunks) -> Learner:
        before = self.predictor
        if isinstance(new_rows, WholeTable):
            AnomalousRows(after).retain_input_rows(new_rows.frame, first_position=before.summary.n_rows)
        if (n_rows := after.summary.n_rows - before.summary.n_rows) >= FEWEST:
            check = BatchCheck(before)
            check.add_counts(after.precedents.counts - before.precedents.counts, n_rows)
            check.warn(effect=LEARNED)
        return Learner(after, seen, self.keeps_repeats, self.threads)
