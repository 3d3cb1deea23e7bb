"""Values that a model has met only in another guise: Yes for yes, "2.0" for 2, 32 bits for 64."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from sepset.encoding import new_values
from sepset.encoding.column_types import TRUTHS, tidied
from sepset.encoding.columns import Column, Texts
from sepset.encoding.frames import Name
from sepset.encoding.values import MISSING, Plain
from sepset.encoding.vocabulary import CellsAt, Vocabulary
from sepset.errors import listed, quoted, warn
from sepset.runtime.arrays import Bools, Codes, Ints
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.hashing import GOLDEN, KeyIndex, Slots, distinct, slot_of

_NUMERAL = re.compile(r"[+-]?[0-9]{1,300}([.,][0-9]+)?")
ZERO_PADDED_NUMERAL = re.compile(r"[+-]?0[0-9]+(?P<fraction>[.,][0-9]+)?")
SINGLE_PRECISION = 2**23  # past this, 32 bits hold no fraction

#: By source, the rows whose value is not in the vocabulary.
Strangers = dict[int, Ints]


def essence(value: Plain) -> Hashable:
    """Equal for the guises of one value."""
    if isinstance(value, str):
        text = value.strip().lower() if value.isascii() else tidied(value).casefold()  # the same, but quicker
        if text[:1] not in "+-0123456789" or not (numeral := _NUMERAL.fullmatch(text)):
            return TRUTHS.get(text, text)
        value = float(text.replace(",", ".")) if numeral[1] else int(text)
    return float(np.float32(value)) if abs(value) < SINGLE_PRECISION and value % 1 else value


class Guises:
    """Finds which of some known values a stranger stands for, if only one fits."""

    def __init__(self, known: Iterable[Plain]) -> None:
        self._positions: dict[Hashable, int | None] = {}
        self._decimal_code_positions = set[int]()
        for position, value in enumerate(known):
            key = essence(value)
            self._positions[key] = None if key in self._positions else position
            if isinstance(value, str) and (code := ZERO_PADDED_NUMERAL.fullmatch(value)) and code["fraction"]:
                self._decimal_code_positions.add(position)

    @cached_property
    def _outlines(self) -> KeyIndex:
        words = [*TRUTHS, *(key for key in self._positions if isinstance(key, str))]
        return KeyIndex(np.append(Texts.of(words).outlines(), MISSING))

    def worth_a_look(self, strangers: Column) -> Ints:
        """The only ones that could stand for a known value. Finding them is far quicker than each one's essence."""
        return np.flatnonzero(self._outlines.find(strangers.outlines(), absent=-1) >= 0)

    def position_of(self, stranger: Plain) -> int | None:
        position = self._positions.get(essence(stranger))
        if position is None or not isinstance(stranger, str):
            return position
        is_code = position in self._decimal_code_positions or ZERO_PADDED_NUMERAL.fullmatch(stranger)
        return None if is_code else position  # 007 is not 07, and 7.1 is not 007.1


def warn_of_case_variants(column: Name, values: Iterable[Plain | None], prefix: str = "") -> None:
    spellings: dict[str, list[str]] = {}
    for word in (value for value in values if isinstance(value, str)):
        spellings.setdefault(word.casefold(), []).append(word)
    if variants := next((group for group in spellings.values() if len(group) > 1), None):
        warn(
            f"{prefix}In column {quoted(column)}, {listed(variants)} differ only in case, and are kept apart. "
            "To merge such values, pass ignore_case=True."
        )


class Spellings:
    """For every categorical source of a model at once, but the subject's. Unless it `mends`, it only looks."""

    def __init__(self, vocabulary: Vocabulary, names: Sequence[Name], subject: Name, mends: bool) -> None:
        self._vocabulary, self._names, self._mends = vocabulary, names, mends
        sources = [source for source, known in vocabulary.values.items() if known and names[source] != subject]
        self.sources, self._sources = set(sources), np.array(sources, np.int64)
        self._guises: dict[int, tuple[Guises, list[tuple[int, Plain]]]] = {}

    @cached_property
    def _index(self) -> KeyIndex:
        """Each source's codes are moved by an amount of its own, so that one index serves them all."""
        known = (self._vocabulary.values[source] for source in self._sources.tolist())
        keys = [np.fromiter(own, np.uint64, len(own)) + salt for own, salt in zip(known, self._salts, strict=True)]
        return KeyIndex(np.concatenate([np.zeros(0, np.uint64), *keys]))

    @cached_property
    def _salts(self) -> Codes:
        return GOLDEN * self._sources.astype(np.uint64)

    def strangers(self, codes: Codes) -> Strangers:
        """Among the (sources, rows) `codes`."""
        is_stranger = np.empty((len(self._sources), codes.shape[1]), np.bool_)
        if not _mark_strangers(self._index.slots, self._sources, self._salts, codes, is_stranger):
            return {}
        slots = np.flatnonzero(is_stranger.any(axis=1))
        return {int(self._sources[slot]): np.flatnonzero(is_stranger[slot]) for slot in slots}

    def mend(self, codes: Codes, cells_at: CellsAt) -> Strangers:
        """Give each stranger the code of the value that it stands for. Returns those that stand for none."""
        strangers = self.strangers(codes)
        for source, rows in strangers.items() if self._mends else ():
            own = codes[source, rows]
            codes[source, rows] = self._mended(source, own, cells_at(source, rows))
            strangers[source] = rows[codes[source, rows] == own]
        return strangers

    def mend_source(self, source: int, codes: Codes, cells: Column) -> None:
        """The same for one source's codes."""
        if known := self._vocabulary.values.get(source):
            rows = np.flatnonzero(~np.isin(codes, np.array([MISSING, *known], np.uint64)))
            codes[rows] = self._mended(source, codes[rows], cells.take(rows))

    def _mended(self, source: int, strangers: Codes, cells: Column) -> Codes:
        if source not in self._guises:
            known = [(code, value) for code, value in self._vocabulary.values[source].items() if value is not None]
            self._guises[source] = Guises(value for _, value in known), known
        (guises, known), (first, same) = self._guises[source], distinct(strangers)
        codes, cells, counts = strangers[first], cells.take(first), np.bincount(same)
        doubtful, respelled = guises.worth_a_look(cells), []
        for i, value in zip(doubtful.tolist(), cells.take(doubtful).plain_values(), strict=True):
            if (position := guises.position_of(value)) is not None:
                codes[i], spelling = known[position]
                if isinstance(essence(spelling), str) and tidied(str(value)) != tidied(str(spelling)):
                    respelled.append((value, int(counts[i])))
        is_twin = self._names.index(self._names[source]) < source  # of a quantity, whose new values are no news
        if known and self._vocabulary.is_complete(source) and not is_twin:  # a redacted source's values are not shown
            unseen = np.flatnonzero(codes == strangers[first])
            commonest = unseen[(-counts[unseen]).argsort(kind="stable")[: new_values.MOST_KEPT]]
            counted = zip(cells.take(commonest).plain_values(), counts[commonest].tolist(), strict=True)
            new_values.note_values(new_values.UNSEEN, self._names[source], counted)
        new_values.note_values(new_values.RESPELLED, self._names[source], respelled)
        return codes[same]


@kernel
def _mark_strangers(known: Slots, sources: Ints, salts: Codes, codes: Codes, out: Bools) -> bool:
    check_shapes(out.shape == (len(sources), codes.shape[1]) and len(salts) == len(sources))
    found = False
    for slot in range(len(sources)):
        check_shapes(sources[slot] < len(codes))
        own = codes[sources[slot]]
        for row in range(len(own)):
            out[slot, row] = (own[row] != MISSING) & (known.numbers[slot_of(known, own[row] + salts[slot])] < 0)
            found |= out[slot, row]
    return found
