"""Typed cells as text, where they must stand among words."""

import re

import polars as pl

_COULD_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def plain_number_text(number: float) -> str | None:
    """The spelling that the encoder takes for the number itself. NaN is a gap."""
    return None if number != number else repr(number).removesuffix(".0")


def number_text(number: float) -> str | None:
    """A spelling that means the same under either decimal mark."""
    text = plain_number_text(number)
    return f"{text}0" if text and _COULD_BE_THOUSANDS.fullmatch(text) else text


def as_text(column: pl.Series) -> pl.Series:
    """A typed column as a text file would spell it."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.replace(r"\.0$", "")
    if column.dtype == pl.Boolean:
        return column.cast(pl.String).str.to_titlecase()
    if column.dtype == pl.Struct:
        return column.struct.json_encode().set(column.is_null(), None)
    if column.dtype == pl.Binary:
        texts = [None if cell is None else cell.decode(errors="backslashreplace") for cell in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)
