"""The learned model's scorer: a weighted sum of terms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from sepset.encoding.examples import Examples
from sepset.models.learned.affine import LANES, whole
from sepset.models.learned.imputer import Filling, Imputer
from sepset.models.learned.inputs import Inputs
from sepset.models.learned.stand_in import StandIn
from sepset.models.learned.term import BLOCK, Block, Term
from sepset.models.learned.terms import TERMS
from sepset.models.scorer import Scorer
from sepset.runtime.arrays import Array, Bools, Codes, Floats, Ints
from sepset.runtime.forms import MODERATE, ArrayOf, Fields, ListOf, Maybe, OneOf, Sizes, Storable, Stored, require
from sepset.runtime.hashing import marked_patterns
from sepset.runtime.recent import Recent
from sepset.runtime.threads import spans

FILLINGS_KEPT = 256
TINY = 1e-300  # keeps a logarithm finite


@dataclass(frozen=True)
class Mixture(Scorer, Storable):
    inputs: Inputs
    terms: list[Term]
    weights: Floats
    intercept: Floats
    imputer: Imputer | None  # None where gaps take the worst case
    stand_in: StandIn | None = None
    filling: Filling | None = None  # for the columns that are blanked

    is_calibrated = True
    form = Fields(
        inputs=Stored(Inputs),
        terms=ListOf(OneOf({kind.name: kind for kind in TERMS}), "terms"),
        weights=ArrayOf("f8", "terms"),
        intercept=ArrayOf("f8", "classes", within=MODERATE),
        imputer=Maybe(Stored(Imputer)),
        stand_in=Maybe(Stored(StandIn)),
    )

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        mixture = cls(**fields)
        require(sizes["inputs"] or not mixture.terms, "inputs")
        with np.errstate(all="raise", under="ignore"):
            trial = mixture.offsets(Examples.of_codes(np.ones((sizes["sources"], 1), np.uint64)))
        require(np.isfinite(trial).all(), "terms")
        return mixture

    @property
    def sources(self) -> Ints:
        return self.inputs.sources if self.terms else self.inputs.sources[:0]

    def blanked(self, sources: Bools) -> Self:
        columns = sources[self.sources]
        return replace(self, filling=self._filling_for(columns)) if columns.any() else self

    def offsets(self, rows: Examples) -> Floats:
        offsets, codes = np.tile(self.intercept, (rows.size, 1)), np.ascontiguousarray(rows.codes)
        for block in spans(rows.size if self.terms else 0, BLOCK):
            scores = sum(self.term_scores(codes, block)) if self.filling is None else self._blanked_scores(codes, block)
            offsets[block] += np.transpose(scores)
        return offsets

    def _blanked_scores(self, codes: Codes, rows: slice) -> Array:
        """An average of probabilities, over the ways to guess the blanked cells and the stand-in."""
        assert self.filling is not None
        n_ways, blank = self.filling.n_ways, self.filling.is_blank
        ways = [np.asarray(sum(self.term_scores(codes, rows, way))) for way in range(n_ways)]
        trust = 0.0 if self.stand_in is None else self.stand_in.trust(blank)
        shares = [(1 - trust) / n_ways] * n_ways
        if self.stand_in is not None and trust:
            block = self.inputs.read(codes, rows)
            self.filling.fill(block)
            ways.append(self.stand_in(block, blank)[:, : rows.stop - rows.start])
            shares.append(trust)
        if len(ways) == 1:
            return ways[0]
        return np.log(
            sum(
                share * scipy.special.softmax(way.astype(np.float64), axis=0)
                for share, way in zip(shares, ways, strict=True)
            )
            + TINY
        )

    def parts(self, rows: Examples) -> dict[str, Floats]:
        if not (self.terms and rows.size):
            return {}
        scores = self.term_scores(np.ascontiguousarray(rows.codes), slice(0, rows.size))
        return {term.description: own.T for term, own in zip(self.terms, scores, strict=True)}

    def term_scores(self, codes: Codes, rows: slice, way: int = 0) -> list[Array]:
        """Each term's weighted scores, as (classes, rows)."""
        block, n_rows = self.inputs.read(codes, rows), rows.stop - rows.start
        if self.filling is not None:
            self.filling.fill(block, way)
        elif self.imputer is not None and not block.levels[self.inputs.gapless, :n_rows].all():
            self._fill_gaps(block, n_rows)
        pairs = zip(self.weights.astype(np.float32), self.terms, strict=True)
        bare = block._replace(levels=np.ascontiguousarray(block.levels[:, :n_rows]))
        return [weight * term(block if term.reads_inputs else bare)[:, :n_rows] for weight, term in pairs]

    def _fill_gaps(self, block: Block, n_rows: int) -> None:
        """The terms know nothing of gaps in a quantity that had none in the design rows."""
        gaps = (block.levels[:, :n_rows] == 0) & self.inputs.gapless[:, None]
        for alike, columns in marked_patterns(gaps, skip_unmarked=True):
            padded = alike[np.arange(whole(len(alike), LANES)) % len(alike)]
            own = Block._make(array.take(padded, axis=1) for array in block)
            self._filling_for(columns).fill(own)
            block.levels[:, padded], block.inputs[:, padded] = own

    def _filling_for(self, columns: Bools) -> Filling:
        assert self.imputer is not None
        filling = self._fillings.get(columns.tobytes()) or self.imputer.filling(self.inputs, columns)
        return self._fillings.keep(columns.tobytes(), filling, FILLINGS_KEPT)

    @cached_property
    def _fillings(self) -> Recent[Filling]:
        return Recent()
