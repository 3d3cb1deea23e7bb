"""A file's answers in batches, with what it takes to put them in words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl


class Legend(NamedTuple):
    """What was asked."""

    source: str
    label: Any  # the name of its column, if the model knows it
    classes: Sequence[Any]
    confidence_level: float | Mapping[Any, float]
    allow_empty: bool
    max_error: float | Mapping[Any, float] | None
    assurance: float
    carried: Sequence[str]  # as the new rows name them


class AnswerBatch(NamedTuple):
    table: pl.DataFrame  # for programs; the carried columns come first
    rows: pl.Series  # each one's number in its file
    probability: pl.Series  # of the prediction


class Answers(Iterator[pl.DataFrame]):
    """Iterating gives the tables for programs. Writers that speak to people take the `batches` instead."""

    def __init__(self, batches: Iterator[AnswerBatch], legend: Legend) -> None:
        self.batches, self.legend = batches, legend

    def __next__(self) -> pl.DataFrame:
        return next(self.batches).table
