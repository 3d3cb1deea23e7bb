"""What a monitor watches: each column, the classes, and typicality. Each gives a row one of a few *levels*.

How the levels are cut never depends on the ranked rows. So if nothing has changed, those and the new rows are
exchangeable in every signal.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sepset.calibration.calibration import log_probabilities
from sepset.encoding.bins import BEYOND
from sepset.encoding.column_types import DATE
from sepset.encoding.examples import Examples
from sepset.encoding.values import MISSING
from sepset.errors import quoted
from sepset.fitted.calibrated import Calibrated
from sepset.fitted.typicality import Strangeness, halved
from sepset.ranking.odds import best_labels
from sepset.runtime.arrays import Bools, Codes, Floats, Ints
from sepset.runtime.hashing import KeyIndex, distinct, row_keys
from sepset.uncertainty.blanking import Pool

COLUMN, SHARES, PREDICTIONS, FIT, TYPICALITY = "column", "class shares", "predictions", "fit", "typicality"
MOST_LEVELS, MOST_NAMED, N_RANGES = 13, 10, 8  # of a signal; of those, for values or classes; and for a quantity
SKIPPED = -1  # as a level, where a signal has nothing to say of a row
FIT_CUTS = np.log([0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95, 0.99, 0.999])  # of a label's probability
STRANGE_CUTS = [0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 3.0]  # as shares of the distance between two halves of a sample


NOT_EXACT = (
    "Monitoring needs exact p-values, and those of an uncertain model or stream are only valid. Use certain rows."
)


class Signal(NamedTuple):
    kind: str
    name: Any  # a column, a class or None
    levels: Sequence[Any]  # words for a column's, and the classes themselves for theirs
    n_ordered: int = 0  # so many of the first levels run from low to high


class Signals:
    """`absent` marks the sources that the new rows lack. Dates are not watched, since later rows have later ones."""

    def __init__(self, calibrated: Calibrated, absent: Bools, is_labelled: bool) -> None:
        predictor, rows = calibrated.predictor, calibrated.independent_rows.pool.rows
        self._blueprint, self._is_labelled = predictor.blueprint, is_labelled
        blueprint, encoder = self._blueprint, self._blueprint.encoder
        self._calibration = calibrated.calibration(absent)
        reference, self.baseline = (
            (blueprint.reference, rows) if blueprint.reference is not None else halved(blueprint, rows)
        )

        is_date = np.array([blueprint.schema.types[name].kind == DATE for name in encoder.names], np.bool_)
        ignored = absent | is_date | blueprint.is_subject
        self._sources = [source for source in sorted(encoder.source_of.values()) if not ignored[source]]
        self._values = {source: _commonest_first(reference[source]) for source in self._sources}
        self.all = [
            self._of_column(source, predictor.summary.vocabulary.values.get(source)) for source in self._sources
        ]

        # Past so many classes, neighbours in their order are watched together.
        labels = blueprint.classes.values.tolist()
        self._class_levels = np.arange(len(labels)) * MOST_LEVELS // max(len(labels), MOST_LEVELS)
        groups = [
            [labels[k] for k in np.flatnonzero(self._class_levels == own)]
            for own in range(min(len(labels), MOST_LEVELS))
        ]
        self.all.append(Signal(SHARES if is_labelled else PREDICTIONS, None, groups))
        self.all += [Signal(FIT, group, (), len(FIT_CUTS) + 1) for group in groups]

        self._strangeness: Strangeness | None = None
        if self._sources and reference.shape[1] > 1:
            self._strangeness = Strangeness(blueprint, reference, ignored)
            apart = Strangeness(blueprint, np.ascontiguousarray(reference[:, ::2]), ignored)(reference[:, 1::2])
            self._strange_cuts = np.multiply(STRANGE_CUTS, max(float(apart.mean()), 1))
            self.all.append(Signal(TYPICALITY, None, (), len(STRANGE_CUTS) + 1))

    def strata(self, rows: Examples) -> Codes:
        """The guarantee holds within each, so a change in their shares alone is no cause for alarm."""
        rules = self._blueprint.rules
        return row_keys(rules.group_keys(rows.codes)[None], rows.labels * (rules.per_class and self._is_labelled))

    def observe(self, rows: Examples) -> tuple[Ints, Floats]:
        """The levels, as (signals, rows), and the log-probability of each row's label or else its prediction."""
        scores = self._calibration.scores(Pool(rows))
        labels = rows.labels if self._is_labelled else best_labels(scores)
        fits = log_probabilities(scores)[labels, np.arange(rows.size)]
        fit, groups = FIT_CUTS.searchsorted(fits), self._class_levels[labels]
        levels = [self._column_levels(source, rows.codes[source]) for source in self._sources]
        levels += [groups, *(np.where(groups == own, fit, SKIPPED) for own in range(self._class_levels[-1] + 1))]
        if self._strangeness is not None:
            levels.append(self._strange_cuts.searchsorted(self._strangeness(rows.codes)))
        return np.array(levels, np.int8).reshape(len(self.all), rows.size), fits

    def _of_column(self, source: int, known: dict[int, Any] | None) -> Signal:
        name = self._blueprint.encoder.names[source]
        if known is None:
            return Signal(
                COLUMN, name, [*[None] * N_RANGES, "gaps", "numbers far outside the training range"], N_RANGES
            )
        named = [known.get(code) for code in self._values[source].keys[:MOST_NAMED].tolist()]
        words = ["one value" if value is None else f"the value {quoted(value)}" for value in named]
        return Signal(
            COLUMN,
            name,
            [*words, *[None] * (MOST_NAMED - len(words)), "less common values", "rare or new values", "gaps"],
        )

    def _column_levels(self, source: int, codes: Codes) -> Ints:
        edges = self._blueprint.encoder.sources[source].edges
        if edges is not None:
            ranges = (np.minimum(codes, BEYOND).astype(np.int64) - 1) * N_RANGES // (len(edges) + 1)
            return np.select([codes == MISSING, codes >= BEYOND], [N_RANGES, N_RANGES + 1], ranges)
        places = self._values[source].find(codes, absent=-1)
        return np.select(
            [codes == MISSING, places < 0], [MOST_NAMED + 2, MOST_NAMED + 1], np.minimum(places, MOST_NAMED)
        )


def _commonest_first(codes: Codes) -> KeyIndex:
    codes = codes[codes != MISSING]
    first, same = distinct(codes)
    return KeyIndex(codes[first[np.argsort(-np.bincount(same), kind="stable")]])
