"""The calibration rows that `decide` would score with some columns masked, had they been new rows."""

from functools import cached_property

import numpy as np

from sepset.encoding.frames import Frame
from sepset.encoding.given_rows import drop_column
from sepset.encoding.values import MISSING
from sepset.encoding.vocabulary import RARE_GAPS
from sepset.fitted.predictor import Predictor
from sepset.runtime.arrays import Bools, Codes
from sepset.runtime.hashing import distinct
from sepset.uncertainty.blanking import Pool
from sepset.uncertainty.precedents import Oddity, marked_codes

#: More rows can make a common anomaly rare, so input rows are retained up to a higher frequency than is masked.
MAX_RETAINED_FREQUENCY = 2 * RARE_GAPS


class AnomalousRows:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self._blueprint = predictor, predictor.blueprint

    @cached_property
    def masked_anomalies(self) -> Bools:
        """Of shape (anomaly_kind_count, source_count). Masking common ones would cost too many decisions."""
        return self._select_anomalies(RARE_GAPS)

    def find_masks(self, codes: Codes, anomalies: Bools | None = None) -> Bools:
        """Mark the values of some calibration rows that have one of the `anomalies`, or else of `masked_anomalies`."""
        anomalies = (self.masked_anomalies if anomalies is None else anomalies).copy()
        anomalies[Oddity.BEYOND] &= self._predictor.summary.vocabulary.n_beyond > 0  # a category's code is any number
        masks = marked_codes(codes, anomalies)
        for source in np.flatnonzero(anomalies[Oddity.UNSEEN]).tolist():
            if source in self._singleton_categories:
                masks[source] |= np.isin(codes[source], self._singleton_categories[source])
        return self._blueprint.with_twins(masks)

    def retain_input_rows(self, frame: Frame, first_position: int) -> None:
        """Add the anomalous calibration rows of the newly learned `frame` to the summary, as the caller passed them.

        Only a wrapped estimator needs them: it cannot score a masked row from its codes.
        """
        if self._blueprint.witnesses is None:
            return
        summary = self._predictor.summary
        rows = summary.ranked()
        rows = rows.take(rows.positions >= first_position)
        if not rows.size:
            return
        rows = rows.take(np.flatnonzero(self.find_masks(rows.codes, self._retained_anomalies).any(axis=0)))
        if rows.size:
            input_rows = drop_column(frame.take(rows.positions - first_position), self._blueprint.schema.subject)
            summary.input_pools.append(Pool(rows, input_rows))

    @cached_property
    def _retained_anomalies(self) -> Bools:
        return self._select_anomalies(MAX_RETAINED_FREQUENCY)

    def _select_anomalies(self, max_frequency: float) -> Bools:
        precedents = self._predictor.precedents
        is_rare = precedents.counts < max_frequency * precedents.out_of
        is_rare[Oddity.UNSEEN] |= self._blueprint.is_likely_subject
        return is_rare & self._predictor.blankable()

    @cached_property
    def _singleton_categories(self) -> dict[int, Codes]:
        """By source, the categories that only one calibration row is known to have. A new row's would be unseen."""
        codes = self._predictor.ranked_rows().codes
        model, reference = self._blueprint.soft_model, self._blueprint.reference
        (tables, _), singletons = self._predictor.counts, {}
        sources = np.flatnonzero(self._retained_anomalies[Oddity.UNSEEN])
        for source in np.intersect1d(self._blueprint.encoder.categorical, sources).tolist():
            first_rows, categories = distinct(codes[source])
            candidates = codes[:, first_rows[np.bincount(categories) == 1]]
            if candidates.size:
                source_tables = model.touched_tables(np.arange(len(codes)) == source)
                cells = tables.locate(np.ascontiguousarray(candidates))[:, source_tables]
                is_repeated = (tables.counts[cells].sum(axis=2) > 1).any(axis=1)
                seen = [MISSING] if reference is None else np.append(reference[source], MISSING)
                singletons[source] = np.setdiff1d(candidates[source, ~is_repeated], seen)
        return singletons
