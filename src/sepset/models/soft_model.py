"""The form that every soft model takes:

    score_k(x) = offset_k(x) + sum over factors of  weight * log(N(x, k) + a_k)

where N(x, k) counts the rows of class k that agree with x on the factor's table.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sepset.encoding.bins import MAX_LEVELS
from sepset.encoding.examples import Examples
from sepset.encoding.frames import Frame, Name
from sepset.models.scorer import Remembering, Scorer
from sepset.runtime.arrays import Array, Bools, Floats, Ints

BLOCK_NUMBERS = 2**20  # in the widest array of a block of rows
FEWEST_BLOCK_ROWS, MOST_BLOCK_ROWS = 2**10, 2**15
EVERY_BIN = np.arange(MAX_LEVELS, dtype=np.uint8)  # as a row of `Layout.coarse`, it merges none


class Feature(NamedTuple):
    """A column of the codes as a table sees it: as it is, or with its bins merged by a row of `Layout.coarse`."""

    source: int
    coarse: int = -1


Table = tuple[Feature, ...]


class Factor(NamedTuple):
    """One term of the sum. A separator's `a` is `smoothing` times the number of distinct cells of `per_value_of`."""

    table: Table
    weight: float
    smoothing: float | Floats
    per_value_of: Table | None = None


class Layout(NamedTuple):
    """The features of table t are entries `starts[t]` to `starts[t + 1]`."""

    starts: Ints
    sources: Ints
    coarse_rows: Ints
    coarse: Array  # (maps, MAX_LEVELS): fine bin to coarse bin


class Factors(NamedTuple):
    """The factors of table t are entries `starts[t]` to `starts[t + 1]`."""

    starts: Ints
    tables: Ints
    weights: Floats
    smoothing: Floats  # (factors, classes)
    per_value_of: Ints  # a table, or -1


@dataclass(frozen=True)
class SoftModel:
    layout: Layout
    factors: Factors
    scorer: Scorer | None = None  # which gives the offsets

    @classmethod
    def of(
        cls,
        factors: Sequence[Factor],
        n_classes: int,
        scorer: Scorer | None = None,
        coarse: Array | None = None,
        first_tables: Sequence[Table] = (),
    ) -> SoftModel:
        """`first_tables` are counted too, for a hard model."""
        needed = [*first_tables, *(f.table for f in factors), *(f.per_value_of for f in factors)]
        number = {table: t for t, table in enumerate(table for table in dict.fromkeys(needed) if table is not None)}
        factors = sorted(factors, key=lambda factor: number[factor.table])
        features = [feature for table in number for feature in table]
        tables = _ints([number[factor.table] for factor in factors])
        layout = Layout(
            _ints(np.cumsum([0, *map(len, number)])),
            _ints([feature.source for feature in features]),
            _ints([feature.coarse for feature in features]),
            np.zeros((0, MAX_LEVELS), np.uint8) if coarse is None else coarse,
        )
        smoothing = np.array([np.broadcast_to(factor.smoothing, n_classes) for factor in factors], np.float64)
        packed = Factors(
            _ints(np.searchsorted(tables, np.arange(len(number) + 1))),
            tables,
            np.array([factor.weight for factor in factors], np.float64),
            smoothing.reshape(len(factors), n_classes),
            _ints([-1 if factor.per_value_of is None else number[factor.per_value_of] for factor in factors]),
        )
        return cls(layout, packed, scorer)

    @property
    def n_tables(self) -> int:
        return len(self.layout.starts) - 1

    @property
    def n_classes(self) -> int:
        return self.factors.smoothing.shape[1]

    def features_of(self, table: int) -> Table:
        entries = slice(*self.layout.starts[table : table + 2])
        sources, coarse_rows = self.layout.sources[entries].tolist(), self.layout.coarse_rows[entries].tolist()
        return tuple(map(Feature, sources, coarse_rows, strict=True))

    def table_of_source(self, source: int) -> int | None:
        """The table that counts by that source alone, if there is one."""
        starts = self.layout.starts
        single = np.flatnonzero(np.diff(starts) == 1)
        return next(iter(single[self.layout.sources[starts[single]] == source].tolist()), None)

    def counting_values_of(self, source: int) -> SoftModel:
        """With a table of that source alone, if need be one that adds nothing to any score."""
        if self.table_of_source(source) is not None:
            return self
        starts, sources, coarse_rows, coarse = self.layout
        layout = Layout(_ints([*starts, starts[-1] + 1]), _ints([*sources, source]), _ints([*coarse_rows, -1]), coarse)
        factors = self.factors._replace(starts=_ints([*self.factors.starts, self.factors.starts[-1]]))
        return replace(self, layout=layout, factors=factors)

    def touched_tables(self, sources: Bools) -> Bools:
        """Which tables hold any of the marked sources."""
        marked = np.concatenate([[0], sources[self.layout.sources].cumsum()])
        return np.diff(marked[self.layout.starts]) > 0

    def touched_factors(self, sources: Bools) -> Bools:
        """Likewise for factors. A separator goes with its child cluster."""
        tables = np.append(self.touched_tables(sources), False)
        return tables[self.factors.tables] | tables[self.factors.per_value_of]

    def shares_tables(self, sources: Bools) -> bool:
        """Whether some table holds one of the marked sources together with another source."""
        return bool((self.touched_tables(sources) & self.touched_tables(~sources)).any())

    def scorer_reads(self, sources: Bools) -> bool:
        return self.scorer is not None and bool(sources[self.scorer.sources].any())

    @property
    def is_calibrated(self) -> bool:
        return self.scorer is not None and self.scorer.is_calibrated

    @property
    def n_carried(self) -> int:
        return 0 if self.scorer is None else self.scorer.n_carried

    @property
    def carried_columns(self) -> list[Name]:
        return [] if self.scorer is None else self.scorer.columns

    def carried(self, frame: Frame) -> Floats:
        """What the rows of a frame carry beside their codes, as (n_carried, rows)."""
        return np.empty((0, frame.n_rows)) if self.scorer is None else self.scorer.read(frame)

    def offsets(self, rows: Examples) -> Floats:
        return np.zeros((rows.size, self.n_classes)) if self.scorer is None else self.scorer.offsets(rows)

    def blanked(self, sources: Bools) -> SoftModel:
        """With a scorer that does without the marked sources."""
        return self if self.scorer is None else replace(self, scorer=self.scorer.blanked(sources))

    def remembering(self, rows: Sequence[Examples]) -> SoftModel:
        """The same model, for work that meets these rows many times."""
        return self if self.scorer is None else replace(self, scorer=Remembering(self.scorer, Examples.joined(rows)))

    def block_rows(self, n_sources: int) -> int:
        """How many rows to encode and score at a time."""
        width = max(n_sources, self.n_tables, self.n_classes)
        return min(max(BLOCK_NUMBERS // width, FEWEST_BLOCK_ROWS), MOST_BLOCK_ROWS)


def tree_factors(clusters: Sequence[tuple[Table, Table]], prior: float) -> list[Factor]:
    """Equation 2 of the hypergraphical paper, smoothed, from each cluster that holds the label and its separator."""
    if len(clusters) == 1:
        return [Factor(clusters[0][0], 1.0, prior)]
    factors = [Factor((), 1.0, prior)]  # with the label alone as the root, no cluster is singled out
    for cluster, separator in clusters:
        added = tuple(feature for feature in cluster if feature not in separator)
        factors += [Factor(cluster, 1.0, prior), Factor(separator, -1.0, prior, added)]
    return factors


def _ints(values: Sequence[int] | Array) -> Ints:
    return np.array(values, np.int32)
