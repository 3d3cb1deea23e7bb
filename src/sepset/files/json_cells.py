"""Uncertain cells in files: JSON objects such as {"flu": 0.7, "cold": 0.3}."""

import ast
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import polars as pl

from sepset.errors import RowError, quoted

_OPENING = r"""^\{\s*(["']|-?[\d.]+\s*:|None\s*:|True\s*:|False\s*:)"""  # other text in braces is a category


def is_uncertain(cells: pl.Series) -> bool:
    if cells.dtype == pl.Struct:
        return True
    return cells.dtype == pl.String and cells.str.starts_with("{").any() and cells.str.contains(_OPENING).any()


def _parse(text: str) -> dict[Any, Any] | None:
    """pandas writes a dict as Python prints it, which is taken too."""
    for parse in (json.loads, ast.literal_eval):
        try:
            found = parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
        return found if isinstance(found, dict) else None
    return None


def _options(cells: pl.Series) -> dict[str, list[tuple[str | None, Any]]]:
    """For each distinct cell, its values as text, and their probabilities."""
    distinct, options = cells.drop_nulls().unique(maintain_order=True), {}
    for cell, is_object in zip(distinct, distinct.str.contains(_OPENING), strict=True):
        parsed = _parse(cell) if is_object else {cell: 1.0}
        if parsed is None:
            row = (cells == cell).arg_true()[0]
            raise RowError(
                row, f'of column {quoted(cells.name)} is not JSON such as {{"flu": 0.7, "cold": 0.3}}: {quoted(cell)}.'
            )
        texts = ("" if key is None else str(key).strip() for key in parsed)
        options[cell] = [
            (None if text in ("", "?") else text, chance) for text, chance in zip(texts, parsed.values(), strict=True)
        ]
    return options


def possible_values(cells: pl.Series) -> pl.Series:
    return pl.Series(cells.name, [value for options in _options(cells).values() for value, _ in options], pl.String)


def as_dicts(cells: pl.Series, typed: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`typed` reads the values as it would read plain cells."""
    options, dicts = _options(cells), dict[str | None, Any]()
    values = iter(
        typed(pl.Series(cells.name, [value for own in options.values() for value, _ in own], pl.String)).to_list()
    )
    for cell, own in options.items():
        merged: dict[Any, Any] = {}
        for (_, chance), value in zip(own, values, strict=False):  # two spellings may turn out to be one value
            is_sum = isinstance(merged.get(value), int | float) and isinstance(chance, int | float)
            merged[value] = merged[value] + chance if is_sum else chance
        dicts[cell] = None if merged == {None: 1.0} else merged
    return pl.Series(cells.name, [dicts.get(cell) for cell in cells], pl.Object)


def as_lists(cells: pl.Series) -> list[Any]:
    """A column of sets, as sepset writes them."""
    lists = cells.to_list()
    for row, cell in enumerate(lists):
        with suppress(ValueError, TypeError, RecursionError):
            lists[row] = cell = json.loads(cell)
        if not isinstance(cell, list):
            raise RowError(row, f'of column {quoted(cells.name)} is not a set of labels, such as ["bad", "good"].')
    return lists
