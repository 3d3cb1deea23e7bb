"""Decisions and probability bounds for any new rows, whatever their cells lack.

A value that is unknown, such as a privileged one, is masked in the row and in the calibration rows. A row with a rare
anomaly (a missing value, an unseen category or an out-of-range number) is decided from its scores with those columns
masked as well. The deployed rule is tested for both situations in which anomalous rows occur:

- They are as rare as in training. The primary test has the anomalous calibration rows' masked scores, and an anomalous
  row must reach its threshold.
- A column has changed, and every row is anomalous. The fallback test masks that column in every calibration row, and an
  anomalous row's threshold is one that passed there.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sepset.calibration.calibration import Calibration
from sepset.calibration.independent_rows import IndependentRows
from sepset.calibration.selective import Limit, SelectiveTest
from sepset.encoding.examples import Examples
from sepset.encoding.records import Encoded, Records
from sepset.encoding.values import MISSING
from sepset.fitted.anomalous_rows import AnomalousRows
from sepset.fitted.predictor import Predictor, Watch
from sepset.parameters import Promise
from sepset.ranking.odds import likeliest
from sepset.runtime.arrays import Bools, Floats, Ints
from sepset.runtime.hashing import marked_patterns
from sepset.runtime.progress import tracked
from sepset.runtime.recent import Recent
from sepset.runtime.threads import in_threads, spans
from sepset.uncertainty.blanking import Pool
from sepset.uncertainty.precedents import marked_cells

SCORES_KEPT = 20_000_000  # by all the patterns of columns that are kept ready


class Decisions(NamedTuple):
    likeliest: Ints  # by row
    sureness: Floats  # by row: that label's log-odds
    is_decided: Bools  # (rows, promises)

    def take(self, rows: Ints, axis: int = 0) -> Decisions:
        return Decisions._make(array.take(rows, axis) for array in self)


class Obstacles(NamedTuple):
    """What kept some rows from being decided, under the first promise."""

    limits: list[Limit]  # that the rows met
    n_sure: int  # rows whose unmasked scores reach the threshold
    n_doubted: Ints  # by source: those of them that were not decided with it masked

    @classmethod
    def joined(cls, parts: Sequence[Obstacles]) -> Obstacles:
        limits = list(dict.fromkeys(limit for part in parts for limit in part.limits))
        return cls(limits, sum(part.n_sure for part in parts), np.sum([part.n_doubted for part in parts], axis=0))


class Judged(NamedTuple):
    """Some new rows, and the cells without which they are judged, each as (sources, rows)."""

    new: Encoded
    unknown: Bools
    doubted: Bools  # the mask of each anomalous row
    is_hopeless: Bools  # by row: it lacks a cell, and nothing may be assumed about why


class Calibrated:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self._blueprint, self._patterns = predictor, predictor.blueprint, Recent[Calibration]()
        self._anomalous_rows = AnomalousRows(predictor)
        self._primary_tests, self._fallback_tests = Recent[SelectiveTest](), Recent[SelectiveTest]()

    def __reduce__(self) -> tuple[type, tuple[Predictor]]:
        return Calibrated, (self.predictor,)

    def decisions(
        self, records: Records, promises: Sequence[Promise], threads: int, watch: Watch | None
    ) -> tuple[Decisions, Obstacles]:
        def decide(judged: Judged) -> tuple[Decisions, Obstacles]:
            size, limits = judged.new.examples.size, []
            decisions = Decisions(np.empty(size, np.int64), np.empty(size), np.empty((size, len(promises)), np.bool_))
            passes_primary_test = np.empty(size, np.bool_)

            def apply_thresholds(rows: Ints, mask: Bools, thresholds: list[Floats]) -> None:
                labels, sureness = likeliest(self.calibration(mask).scores(self._pool(judged.new, rows, mask)))
                decisions.likeliest[rows], decisions.sureness[rows] = labels, sureness
                reaches_threshold = sureness[:, None] >= np.column_stack(thresholds)[labels]
                decisions.is_decided[rows] = reaches_threshold & ~judged.is_hopeless[rows, None]

            for rows, unknown in marked_patterns(judged.unknown):
                primary = self._get_primary_test(unknown)
                minimums = [primary.get_thresholds(promise) for promise in promises]
                apply_thresholds(rows, unknown, minimums)
                passes_primary_test[rows] = decisions.is_decided[rows, 0]
                limits += primary.get_limits(promises[0])
                for anomalous_rows, mask in marked_patterns(judged.doubted[:, rows], skip_unmarked=True):
                    fallback = self._get_fallback_test(mask)
                    thresholds = list(map(fallback.get_thresholds, promises, minimums, strict=True))
                    apply_thresholds(rows[anomalous_rows], mask, thresholds)
            n_doubted = judged.doubted[:, passes_primary_test & ~decisions.is_decided[:, 0]].sum(axis=1)
            return decisions, Obstacles(limits, int(passes_primary_test.sum()), n_doubted)

        parts, obstacles = zip(*self._in_blocks(decide, records, threads, watch), strict=True)
        return Decisions._make(map(np.concatenate, zip(*parts, strict=True))), Obstacles.joined(obstacles)

    def bounds(self, records: Records, threads: int, watch: Watch | None) -> Floats:
        """(rows, classes, 2)."""

        def bound(judged: Judged) -> Floats:
            bounds = np.empty((judged.new.examples.size, len(self._blueprint.classes), 2))
            for alike, blank in marked_patterns(judged.unknown):
                bounds[alike] = self.calibration(blank).bounds(self._pool(judged.new, alike, blank))
            for alike, blank in marked_patterns(judged.doubted, skip_unmarked=True):
                second = self.calibration(blank).bounds(self._pool(judged.new, alike, blank))
                bounds[alike, :, 0] = np.minimum(bounds[alike, :, 0], second[:, :, 0])
                bounds[alike, :, 1] = np.maximum(bounds[alike, :, 1], second[:, :, 1])
            bounds[judged.is_hopeless] = 0, 1
            return bounds

        return np.concatenate(self._in_blocks(bound, records, threads, watch))

    def _in_blocks[Result](
        self, work: Callable[[Judged], Result], records: Records, threads: int, watch: Watch | None
    ) -> list[Result]:
        encoder, blocks = self._blueprint.encoder, spans(records.size, self._blueprint.block_rows) or [slice(0, 0)]

        def on_block(span: slice) -> Result:
            return work(self._judged(records.encode(encoder, span), watch))

        first = on_block(blocks[0])  # alone, so that the threads find the columns read and the ranked rows scored
        return [first, *tracked(in_threads(on_block, blocks[1:], threads), "Predicting", len(blocks) - 1)]

    def _judged(self, new: Encoded, watch: Watch | None) -> Judged:
        predictor, blueprint = self.predictor, self._blueprint
        odd, lacking = predictor.precedents.odd_cells(new), predictor.completions.needed(new.examples.codes)
        if watch is not None:
            watch(new, odd)
        unknown = lacking & blueprint.privileged[:, None]
        is_hopeless = np.asarray(lacking[self._worst_case].any(axis=0))
        if new.uncertain is not None and predictor.blanks:
            unknown[:, new.uncertain_rows] |= new.uncertain.open_cells()
        else:
            is_hopeless[new.uncertain_rows] = True
        marks = marked_cells(new, odd, self._anomalous_rows.masked_anomalies)
        doubted = np.zeros_like(unknown) if marks is None else blueprint.with_twins(marks) & ~unknown
        return Judged(new, unknown, doubted | (unknown & doubted.any(axis=0)), is_hopeless)

    def _pool(self, new: Encoded, rows: Ints, blank: Bools) -> Pool:
        """An estimator of the user's must be given the rows again, with those cells changed."""
        is_read_again = self._blueprint.witnesses is not None and blank.any()
        examples = new.examples if len(rows) == new.examples.size else new.examples.take(rows)
        return Pool(examples, new.frame_of(rows) if is_read_again else None)

    def calibration(self, blank: Bools) -> Calibration:
        if not blank.any():
            return self._as_recorded
        key = blank.tobytes()
        calibration = self._patterns.get(key) or Calibration(self._select_rows(blank), blank)
        return self._patterns.keep(key, calibration, _get_cache_size(calibration))

    def _select_rows(self, mask: Bools) -> IndependentRows:
        newcomers = self._blueprint.newcomers
        return self._newcomers if newcomers is not None and mask[newcomers.source] else self._witnesses

    def _get_primary_test(self, unknown: Bools) -> SelectiveTest:
        return self._get_test(self._primary_tests, unknown, rescores_anomalous_rows=True)

    def _get_fallback_test(self, mask: Bools) -> SelectiveTest:
        return self._get_test(self._fallback_tests, mask, rescores_anomalous_rows=False)

    def _get_test(self, cache: Recent[SelectiveTest], mask: Bools, rescores_anomalous_rows: bool) -> SelectiveTest:
        if (test := cache.get(mask.tobytes())) is not None:
            return test
        calibration = self.calibration(mask)
        examples, scores = calibration.examples, calibration.example_scores
        anomaly_masks = self._anomalous_rows.find_masks(examples.codes) & ~mask[:, None]
        is_anomalous = anomaly_masks.any(axis=0)
        if rescores_anomalous_rows:
            scores = self._rescore_masked(examples, scores, anomaly_masks | (mask[:, None] & is_anomalous))
        is_never_decided = (examples.codes[self._worst_case & ~mask] == MISSING).any(axis=0)
        test = SelectiveTest(scores, examples.labels, is_anomalous | is_never_decided, calibration.model.is_calibrated)
        return cache.keep(mask.tobytes(), test, _get_cache_size(calibration))

    def _rescore_masked(self, examples: Examples, scores: Floats, masks: Bools) -> Floats:
        """Return the `scores` of some calibration rows, with each row that has a mask scored as a new row would be."""
        scores = scores.copy()
        for rows, pool in self._find_pools(examples, np.flatnonzero(masks.any(axis=0))):
            for pool_rows, mask in marked_patterns(masks[:, rows]):
                scoring = self._select_rows(mask)
                masked_model = scoring.model.blanked(mask)
                scores[rows[pool_rows]] = scoring.compute_scores(pool.take(pool_rows), masked_model, mask)
        return scores

    def _find_pools(self, examples: Examples, rows: Ints) -> Iterator[tuple[Ints, Pool]]:
        """Yield subsets of the `rows`, each with a pool that can be scored under a mask."""
        if self._blueprint.witnesses is None:
            yield rows, Pool(examples.take(rows))
        for pool in self.predictor.summary.input_pools:
            _, indices, pool_rows = np.intersect1d(examples.positions[rows], pool.rows.positions, return_indices=True)
            yield rows[indices], pool.take(pool_rows)

    @cached_property
    def _worst_case(self) -> Bools:
        """By source: whether nothing may be assumed about a gap in it."""
        return self.predictor.completions.completed & ~self._blueprint.privileged

    @cached_property
    def _as_recorded(self) -> Calibration:
        return Calibration(self.independent_rows, np.zeros(len(self._blueprint.encoder.sources), np.bool_))

    @cached_property
    def independent_rows(self) -> IndependentRows:
        return IndependentRows(self._blueprint.rules, *self.predictor.counts, Pool(self.predictor.ranked_rows()))

    @cached_property
    def _witnesses(self) -> IndependentRows:
        kept = self._blueprint.witnesses
        return (
            self.independent_rows
            if kept is None
            else IndependentRows(self._blueprint.rules, *self.predictor.counts, kept)
        )

    @cached_property
    def _newcomers(self) -> IndependentRows:
        newcomers, (_, class_sizes) = self._blueprint.newcomers, self.predictor.counts
        assert newcomers is not None
        return IndependentRows(*newcomers.ranking(self._blueprint.rules), class_sizes, newcomers.pool)


def _get_cache_size(calibration: Calibration) -> int:
    return SCORES_KEPT // max(calibration.example_scores.size, 1) + 1
