"""Numbers, money and percentages. A pattern says whether a cell is one, and polars converts its digits."""

import polars as pl

from sepset.encoding.notation import MAGNITUDE, UNIT_SUFFIXES, AmbiguityError, Notation
from sepset.errors import quoted

MAGNITUDE_EXPONENTS = {"k": "e3", "K": "e3", "m": "e6", "M": "e6", "b": "e9", "B": "e9"}
_SPACES = r"[ '’]"  # noqa: RUF001 (NFKC has made the other spaces plain ones)
_CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr\.?|zł|Kč)"
_GROUPED_AMOUNT = r"^[-+(]?[$£¥₹][^.]*,"  # nobody means a decimal comma by $1,200


def _figures(mark: str, separator: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{separator}|{_SPACES})\d{{3}})+|[1-9]\d?(?:{separator}\d\d)+{separator}\d{{3}}"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:{mark}\d*)?|{mark}\d+)(?:[eE][+-]?\d+)?$|^[+-]?(?i:inf|infinity)$"


_FIGURES = {".": _figures(r"\.", ","), ",": _figures(",", r"\.")}  # the second grouping is India's


def has_currency(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_CURRENCY)


def _bare(cells: pl.Series) -> pl.Series:
    """Without currency or percent, and with a minus in front for brackets and for one that trails."""
    text = pl.first().str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    text = text.str.replace(rf"\s*{_CURRENCY}\s*|\s*%(\)?)$", "${1}")
    text = text.str.replace(r"^\(\s*([^-+].*?)\s*\)$|^([^-+].*)-$", "-${1}${2}")
    return cells.to_frame("cells").select(text).to_series().alias(cells.name)


def _split_suffixes(cells: pl.Series, letters: str) -> tuple[pl.Series, pl.Series]:
    """Return the cells without a last letter that is in the character class `letters`, and those letters."""
    has_suffix = cells.str.contains(rf"\d ?[{letters}]$")
    amounts = cells.str.head(-1).str.strip_chars_end().zip_with(has_suffix, cells)
    return amounts, cells.str.tail(1).set(~has_suffix, None)


def decimal_evidence(cells: pl.Series) -> int:
    """How many more cells need a decimal point than a decimal comma."""
    marked = cells.filter(cells.str.contains("[.,]"))
    bare = _bare(_split_suffixes(marked, "A-Za-z")[0])
    point, comma = (bare.str.contains(_FIGURES[mark]) for mark in ".,")
    comma &= ~(point & marked.str.contains(_GROUPED_AMOUNT))
    return int((point & ~comma).sum()) - int((comma & ~point).sum())


def numbers(cells: pl.Series, notation: Notation) -> pl.Series:
    """With nulls for cells that are none. A cell that makes sense with only one decimal mark is read with it."""
    amounts, exponents = cells, None
    if notation.unit == MAGNITUDE:
        amounts, suffixes = _split_suffixes(cells, "".join(MAGNITUDE_EXPONENTS))
        exponents = suffixes.replace_strict(MAGNITUDE_EXPONENTS, default="")
    elif notation.unit in UNIT_SUFFIXES:
        amounts = _split_suffixes(cells, notation.unit)[0]
    bare, own = _bare(amounts), notation.decimal or "."
    other = "," if own == "." else "."
    fits_own, fits_other = bare.str.contains(_FIGURES[own]), bare.str.contains(_FIGURES[other])
    _check_clear(cells, bare, fits_own, fits_other, notation)
    digits = _digits(bare, own).zip_with(fits_own, _digits(bare, other)).set(~(fits_own | fits_other), None)
    if exponents is not None:
        digits += exponents
    if not notation.percent_is_unit:  # dividing by 100 would not give the float that 0.07 does
        digits = (digits + "e-2").zip_with(cells.str.contains("%", literal=True), digits)
    return digits.cast(pl.Float64, strict=False)


def _digits(bare: pl.Series, mark: str) -> pl.Series:
    separator = "," if mark == "." else r"\."
    return bare.str.replace_all(f"{_SPACES}|{separator}", "").str.replace(",", ".", literal=True)


def _check_clear(
    cells: pl.Series, bare: pl.Series, fits_own: pl.Series, fits_other: pl.Series, notation: Notation
) -> None:
    either = fits_own & fits_other & bare.str.contains("[.,]")
    if notation.decimal is None:  # 1.234 is taken as programs write it
        either &= bare.str.contains(",", literal=True)
    elif (fits_other & ~fits_own).sum() <= (fits_own & ~fits_other).sum():  # nothing speaks against the known mark
        return
    if either.any():
        raise unclear_number(cells.filter(either)[0], cells.name)


def unclear_number(cell: str, column: str) -> AmbiguityError:
    mark = "comma" if "," in cell else "point"
    return AmbiguityError(
        f"{quoted(cell)} in {column} could have a decimal {mark} or a thousands separator. "
        'Say which is the decimal mark with decimal="," or decimal=".".'
    )
