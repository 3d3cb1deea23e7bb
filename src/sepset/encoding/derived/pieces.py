"""Texts as hashed pieces: words, pairs of words, and runs of letters within a word. Case is ignored.

Model files hold the keys that are made here, so any change to them needs a new version of the format.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sepset.encoding.columns import Column, Texts
from sepset.encoding.values import Plain, plain
from sepset.runtime.arrays import Array, Codes, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, read_only
from sepset.runtime.hashing import chain, scramble

MOST_BYTES = 8_192  # of a text; the rest is not read
BYTES_AT_ONCE = 2**16
LONGEST_RUN = 4  # so that a run fits in 64 bits
IS_RUN = np.uint64(1 << 63)  # set in the keys of runs, and in no others

SPACE, LETTER, DIGIT, ALONE = range(4)  # kinds of character; the last is a word in itself
FIRST_ALONE = 0x2E80  # from here on come Chinese, Japanese, Korean and emoji
TELLING_MARKS = "!?%#@&"
EDGE = ord(" ")  # stands before and after a word in its runs


class Pieces(NamedTuple):
    """Those of text i are `keys[starts[i] : starts[i + 1]]`."""

    keys: Codes
    starts: Ints
    wordings: Codes  # by text: equal where the words are, and 0 where there are none


class Cutter(NamedTuple):
    shortest_run: int
    cuts_codes: bool  # whether a word with a digit gives runs too

    def batches(self, texts: Texts) -> Iterator[tuple[slice, Pieces]]:
        """A few texts at a time, since their pieces take many times their memory."""
        data, starts = read_only(texts.data, np.uint8), np.ascontiguousarray(texts.starts, np.int64)
        lengths = np.clip(texts.ends - starts, 0, MOST_BYTES)
        batch_of = (lengths + 1).cumsum() // BYTES_AT_ONCE
        bounds = [0, *(np.flatnonzero(batch_of[1:] > batch_of[:-1]) + 1).tolist(), len(starts)]
        for rows in map(slice, bounds[:-1], bounds[1:], strict=True):
            size = rows.stop - rows.start
            room = _most_pieces(int(lengths[rows].sum()) + size)
            pieces = Pieces(np.empty(room, np.uint64), np.zeros(size + 1, np.int64), np.empty(size, np.uint64))
            _cut(data, starts[rows], lengths[rows], *_characters(), self.shortest_run, self.cuts_codes, pieces)
            yield rows, pieces._replace(keys=pieces.keys[: pieces.starts[-1]])


def _most_pieces(n_bytes: int) -> int:
    return (LONGEST_RUN + 2) * n_bytes


def as_texts(column: Column) -> Texts:
    """A number among the cells is read as it would be written."""
    return column if isinstance(column, Texts) else Texts.of([written(plain(cell)) for cell in column.objects()])


def written(value: Plain) -> str:
    return value if isinstance(value, str) else "" if value != value else str(value).removesuffix(".0")


def words_of(text: str) -> list[str]:
    """In lower case, as they are shown to a person."""

    def kind(character: str) -> int:
        own = _characters()[0][ord(character)] if ord(character) < FIRST_ALONE else ALONE
        return LETTER if own == DIGIT else own

    runs = groupby(text[:MOST_BYTES].lower(), kind)
    return [word for own, run in runs if own != SPACE for word in (run if own == ALONE else ["".join(run)])]


@cache
def _characters() -> tuple[Array, Array]:
    """By code point: its kind, and its lower case."""

    def kind(character: str) -> int:
        category = unicodedata.category(character)
        if category[0] in "LM":
            return LETTER
        if category[0] == "N":
            return DIGIT
        return ALONE if category in ("Sc", "So") or character in TELLING_MARKS else SPACE

    characters = list(map(chr, range(FIRST_ALONE)))
    lower = [ord(character.casefold()[0]) for character in characters]
    return np.array(list(map(kind, characters)), np.uint8), np.array(lower, np.uint16)


@inlined
def _character_at(data: Array, at: int, end: int) -> tuple[int, int]:
    """The code point that starts there in UTF-8, and where the next one does. The text's end is a space."""
    if at >= end:
        return int64(EDGE), at + 1
    point = int64(data[np.uint64(at)])
    if point < 0xC0:
        return point, at + 1
    size = 2 + (point >= 0xE0) + (point >= 0xF0)
    point &= 0xFF >> (size + 1)
    for i in range(at + 1, min(at + size, end)):
        point = point << 6 | data[i] & 0x3F
    return point, min(at + size, end)


@inlined
def _add_runs(window: np.uint64, n_held: int, shortest: int, keys: Codes, n_keys: int) -> int:
    """Those that end with the last of the characters in the `window`, of 16 bits each."""
    for size in range(shortest, min(n_held, LONGEST_RUN) + 1):
        keys[n_keys] = scramble(window << np.uint64(64 - 16 * size)) | IS_RUN
        n_keys += 1
    return n_keys


@kernel
def _cut(
    data: Array, starts: Ints, lengths: Ints, kinds: Array, lower: Array, shortest: int, cuts_codes: bool, out: Pieces
) -> None:
    check_shapes(len(starts) == len(lengths) == len(out.wordings) == len(out.starts) - 1)
    check_shapes(len(kinds) == len(lower) == FIRST_ALONE and shortest >= 2)
    keys, n_keys, nothing = out.keys, 0, np.uint64(0)
    for text in range(len(starts)):
        at, end = starts[text], starts[text] + lengths[text]
        check_shapes(at >= 0 and end <= len(data) and n_keys + (LONGEST_RUN + 2) * (end - at + 1) <= len(keys))
        wording, previous, word, window = nothing, nothing, nothing, np.uint64(EDGE)
        n_letters, first_run, is_code = 0, n_keys, False
        while at <= end:
            point, after = _character_at(data, at, end)
            kind = kinds[point] if point < FIRST_ALONE else ALONE
            if kind in (LETTER, DIGIT):
                word, window = word * np.uint64(0x100000001B3) ^ lower[point], window << np.uint64(16) | lower[point]
                n_letters, is_code, at = n_letters + 1, is_code or kind == DIGIT, after
                n_keys = _add_runs(window, n_letters + 1, shortest, keys, n_keys)
                continue
            if n_letters:  # the word ends, and this character is looked at again
                n_keys = _add_runs(window << np.uint64(16) | np.uint64(EDGE), n_letters + 2, shortest, keys, n_keys)
                n_keys = first_run if is_code and not cuts_codes else n_keys
            else:
                word, at = np.uint64(point if kind == ALONE else 0), after
            if word:
                keys[n_keys], keys[n_keys + 1] = scramble(word) & ~IS_RUN, chain(previous, word) & ~IS_RUN
                wording, previous, n_keys = chain(wording, word), keys[n_keys], n_keys + 2
            word, window, n_letters, first_run, is_code = nothing, np.uint64(EDGE), 0, n_keys, False
        out.starts[text + 1], out.wordings[text] = n_keys, wording
