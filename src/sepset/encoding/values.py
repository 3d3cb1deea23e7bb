"""What makes two cells the same value.

A value's code is a 64-bit hash of it, so there is no vocabulary to build, share or merge: rows encoded in
different threads, chunks or processes agree. Every kind of gap has the code 0. `1`, `1.0` and `"1"` have one
code, while `"01"` and `"1.0"` are text and keep their own.
"""

import datetime as dt
import math
import numbers
import sys
from decimal import Decimal
from enum import Enum
from typing import Any

import numpy as np

from sepset.runtime.arrays import Array, Codes, Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, int64, kernel, read_only
from sepset.runtime.hashing import chain, scramble

MISSING = np.uint64(0)
UNSEEN = np.uint64(0x5EB5E75EB5E75EB5)  # stands for any value that no row has had
EXACT_INTEGERS = 2**53
FNV_START, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)  # of the hash FNV-1a
LOWER_CASE = 0x20  # the bit that makes an ASCII letter so
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # the last that 64 bits hold exactly

Plain = str | float | int


def plain(value: Any) -> Plain:
    """A Python object as text or a number: NaN for a gap, and seconds for a time."""
    if type(value) in (str, float):
        return value
    if value is None or _is_pandas_gap(value):
        return math.nan
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(seconds(np.array([value]))[0])
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value) if -(2**63) <= int(value) < 2**63 else str(value)
    if isinstance(value, np.float32 | np.float16):
        return float(widened(np.array([value]))[0])
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    if isinstance(value, dt.datetime):
        return plain((value if value.tzinfo else value.replace(tzinfo=dt.UTC)) - _EPOCH)
    if isinstance(value, dt.date):
        return plain(dt.datetime.combine(value, dt.time()))
    if isinstance(value, dt.timedelta):
        return ((value.days * 86_400 + value.seconds) * 10**6 + value.microseconds) / 10**6
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)


def storable(label: Any) -> Any:
    """A pandas interval or period as its text, which is the same value to the encoder. Anything else as it is."""
    pandas = sys.modules.get("pandas")
    return str(label) if pandas is not None and isinstance(label, pandas.Interval | pandas.Period) else label


def _is_pandas_gap(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def seconds(times: Array) -> Floats:
    """NumPy dates or durations as seconds. They go through microseconds, so that every unit gives the same float."""
    microseconds = times.astype(f"{times.dtype.kind}8[us]")
    return np.where(np.isnat(microseconds), np.nan, microseconds.astype(np.int64) / 1e6)


def widened(floats: Array) -> Floats:
    """Floats of 32 bits as the 64-bit ones that are written the same, so that 0.1 stays 0.1."""
    if floats.itemsize == 2:
        return floats.astype(str).astype(np.float64)
    out = np.empty(len(floats))
    _fill_shortest(read_only(floats, np.float32), out)
    return out


@kernel
def _fill_shortest(floats: Array, out: Floats) -> None:
    check_shapes(len(floats) == len(out))
    for i in range(len(floats)):
        value = out[i] = np.float64(floats[i])
        if 1e-13 < abs(value) < 2.0**24 and value != np.floor(value):
            leading = int64(np.floor(math.log10(abs(value))))
            for decimals in range(max(5 - leading, 1), 9 - leading):  # six to nine digits in all
                rounded = np.rint(value * _POWERS_OF_TEN[decimals]) / _POWERS_OF_TEN[decimals]
                if np.float32(rounded) == floats[i]:
                    out[i] = rounded
                    break


def quantity(value: Plain) -> float:
    """The number that a value stands for, or NaN."""
    try:
        return float(value)
    except ValueError:
        return math.nan


@inlined
def _integer_code(value: int) -> Any:
    return chain(1, int64(value))


@inlined
def _float_code(value: float) -> Any:
    if value != value:
        return MISSING
    if -(2.0**63) <= value < 2.0**63 and value == int64(value):
        return _integer_code(int64(value))
    return chain(2, np.float64(value).view(np.uint64))


@inlined
def _text_code(data: Array, start: int, end: int) -> Any:
    if start < end and 45 <= data[start] <= 57:
        code = _written_number_code(data, start, end)
        if code != MISSING:
            return code
    key = FNV_START
    for i in range(start, end):
        key = (key ^ np.uint64(data[np.uint64(i)])) * FNV_PRIME
    return scramble(key)


@inlined
def _written_number_code(data: Array, start: int, end: int) -> Any:
    """The code of a decimal number written in its shortest form, or MISSING for any other text."""
    negative = data[start] == ord("-")
    first = start + negative
    if not 0 < end - first <= 18:
        return MISSING
    digits, point = 0, -1
    for i in range(first, end):
        if data[i] == ord(".") and point < 0 and i > first:
            point = i
        elif ord("0") <= data[i] <= ord("9"):
            digits = 10 * digits + (int64(data[i]) - ord("0"))
        else:
            return MISSING
    if data[first] == ord("0") and point != first + 1 and end - start > 1:
        return MISSING
    if point < 0:
        return _integer_code(-digits if negative else digits)
    if digits % 10 == 0 or point == end - 1 or digits >= 10**15:
        return MISSING
    return _float_code((-digits if negative else digits) / 10.0 ** (end - 1 - point))


@kernel
def code_integers(values: Ints, out: Codes) -> None:
    check_shapes(len(out) == len(values))
    for i in range(len(values)):
        out[i] = _integer_code(values[i])


@kernel
def code_floats(values: Floats, out: Codes) -> None:
    check_shapes(len(out) == len(values))
    for i in range(len(values)):
        out[i] = _float_code(values[i])


@kernel
def code_texts(data: Array, starts: Ints, ends: Ints, out: Codes) -> None:
    """Text i is the UTF-8 in `data[starts[i] : ends[i]]`, or a gap where `ends[i]` is negative."""
    check_shapes(len(starts) == len(ends) == len(out))
    for i in range(len(starts)):
        check_shapes(starts[i] >= 0 and ends[i] <= len(data))
        out[i] = MISSING if ends[i] < 0 else _text_code(data, starts[i], ends[i])


@kernel
def outline_texts(data: Array, starts: Ints, ends: Ints, out: Codes) -> None:
    """A hash that ignores case and spaces, of texts laid out as in `code_texts`.

    One that has no letter, or is not all ASCII, gets MISSING.
    """
    check_shapes(len(starts) == len(ends) == len(out))
    for i in range(len(starts)):
        check_shapes(starts[i] >= 0 and ends[i] <= len(data))
        key, has_letter, is_ascii = FNV_START, False, True
        for position in range(starts[i], ends[i]):
            byte = data[np.uint64(position)]
            has_letter |= ord("a") <= byte | LOWER_CASE <= ord("z")
            is_ascii &= byte < 128
            key = (key ^ np.uint64(byte | LOWER_CASE)) * FNV_PRIME if byte > ord(" ") else key
        out[i] = key if has_letter and is_ascii else MISSING


@kernel
def are_tidy(data: Array, starts: Ints, ends: Ints) -> bool:
    """For texts laid out as in `code_texts`. It may say no of some that are."""
    check_shapes(len(starts) == len(ends))
    low, high, doubtful = len(data), 0, False
    for i in range(len(starts)):
        start, end = starts[i], ends[i]
        check_shapes(start >= 0 and end <= len(data))
        if end > start:
            first, last = data[np.uint64(start)], data[np.uint64(end - 1)]
            doubtful |= (first <= ord(" ")) | (last <= ord(" ")) | ((first == ord("?")) & (end == start + 1))
            low, high = min(low, start), max(high, end)
        else:
            doubtful |= end == start
    used = data[low:high]
    for i in range(len(used)):  # in UTF-8, other spaces and combining marks start with these bytes
        doubtful |= (used[i] == 0xC2) | (used[i] >= 0xCC)
    return not doubtful
