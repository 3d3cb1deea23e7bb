"""What a text's words say of the label: the scores of a linear model on its pieces.

There is a model for each of several folds. A text's wording decides its fold, whose model never learned from that
wording. So a design row's scores are no better than a new row's, and whatever learns from them is not misled.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sepset.encoding.columns import Column, Indexed, Texts
from sepset.encoding.derived.derivation import Derivation
from sepset.encoding.derived.pieces import LONGEST_RUN, Cutter, Pieces, as_texts
from sepset.runtime.arrays import Array, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, kernel, uint32
from sepset.runtime.forms import FLAG, MODERATE, ArrayOf, Fields, ListOf, Scalar, Sizes, require
from sepset.runtime.hashing import KeyIndex, Slots, slot_of

RARITY = 0  # a piece's first weight, which is 0 if that fold's model does not know it; its scores follow


class WordSums(NamedTuple):
    """Over the known pieces of each of some texts."""

    sums: Floats  # (texts, scores)
    sizes: Floats  # the sums of their squared rarities
    known: Floats  # their share of the text's pieces

    @property
    def scores(self) -> Floats:
        """(scores, texts), on one scale for short texts and long ones."""
        return self.sums.T / np.sqrt(np.maximum(self.sizes, 1))


@dataclass(frozen=True, eq=False)
class Words(Derivation):
    """A text with too few known pieces has no scores, as if it were a gap."""

    shortest_run: int
    cuts_codes: bool
    keys: Codes  # of the pieces
    weights: Array  # (folds, pieces, 1 + scores) in bytes, so that their sums are exact
    least_known: float  # the share of a text's pieces
    least_size: float  # of its known pieces, which a mere "N/A" in a column of prose does not reach
    directions: Floats  # (classes, scores): what each score says of each class
    telling: list[list[str]]  # by class: the words that speak most for it

    form = Fields(
        shortest_run=Scalar(int, within=(2, LONGEST_RUN + 1)),
        cuts_codes=FLAG,
        keys=ArrayOf("u8", "pieces"),
        weights=ArrayOf("i1", "folds", "pieces", "weights"),
        least_known=Scalar(float, within=(0, 1)),
        least_size=Scalar(float, within=(0, MODERATE[1])),
        directions=ArrayOf("f8", "classes", "scores", within=MODERATE),
        telling=ListOf(ListOf(Scalar(str)), "classes"),
    )

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        require(sizes["folds"] and sizes["weights"] == 1 + sizes["scores"], "weights")
        return cls(**fields)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self.stored().values())  # without the index, which is larger

    @property
    def n_parts(self) -> int:
        return self.directions.shape[1]

    def parts(self, column: Column) -> Floats:
        if isinstance(column, Indexed) and len(column.values) <= len(column):
            return self.parts(column.values)[:, column.positions]
        found = self.read(column)
        return np.where((found.known > self.least_known) & (found.sizes >= self.least_size), found.scores, np.nan)

    def read(self, column: Column) -> WordSums:
        found = WordSums(np.empty((len(column), self.n_parts)), *np.empty((2, len(column))))
        last_met = np.zeros(len(self.keys), np.int32)
        for rows, pieces in Cutter(self.shortest_run, self.cuts_codes).batches(as_texts(column)):
            own = WordSums._make(array[rows] for array in found)
            _add_up(pieces, self._index.slots, self.weights, rows.start + 1, last_met, own)
        return found

    def leanings(self, words: list[str]) -> Floats:
        """(classes, words): how much each word, in any text, speaks for each class."""
        return self.directions @ self.read(Texts.of(words)).sums.T

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self.keys)


@kernel
def _add_up(pieces: Pieces, index: Slots, weights: Array, first_text: int, last_met: Ints, out: WordSums) -> None:
    """A piece counts once in a text: `last_met` has, by piece, the number of the last text that it was in."""
    n_texts = len(pieces.wordings)
    check_shapes(n_texts == len(pieces.starts) - 1 == len(out.sums) == len(out.sizes) == len(out.known))
    check_shapes(len(weights) > 0 and weights.shape[1] == len(last_met) and weights.shape[2] == 1 + out.sums.shape[1])
    for text in range(n_texts):
        start, stop = pieces.starts[text], pieces.starts[text + 1]
        check_shapes(start >= 0 and stop <= len(pieces.keys))
        of_fold, sums = weights[pieces.wordings[text] % np.uint64(len(weights))], out.sums[text]
        sums[:], squares, n_known = 0, 0, 0
        for key in pieces.keys[start:stop]:
            number = index.numbers[slot_of(index, key)]
            check_shapes(number < len(last_met))
            if number >= 0 and of_fold[uint32(number), RARITY]:
                n_known += 1
                if last_met[uint32(number)] != first_text + text:
                    last_met[uint32(number)], piece = first_text + text, of_fold[uint32(number)]
                    squares += piece[RARITY] * piece[RARITY]
                    for score in range(len(sums)):
                        sums[score] += piece[1 + score]
        out.sizes[text], out.known[text] = squares, n_known / max(stop - start, 1)
