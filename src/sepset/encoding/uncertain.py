"""A column in which some cells are dicts of probabilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from sepset.encoding.columns import Column, Objects, Rows, from_objects
from sepset.encoding.options import Options
from sepset.errors import RowError, quoted
from sepset.runtime.arrays import Codes, Floats


@dataclass(frozen=True)
class Uncertain(Column):
    """Each row has one or more of `values`. As a plain column, it shows the first."""

    values: Column
    options: Options

    def __len__(self) -> int:
        return len(self.options.starts) - 1

    def take(self, rows: Rows) -> Uncertain:
        options, entries = self.options.take(rows)
        return Uncertain(self.values.take(entries), options)

    @property
    def first(self) -> Column:
        return self.values.take(self.options.starts[:-1])

    def codes(self) -> Codes:
        return self.first.codes()

    def objects(self) -> list[Any]:
        return self.first.objects()

    def quantities(self) -> Floats:
        return self.first.quantities()

    def drawn(self, keys: Codes, draw: int) -> Column:
        return self.values.take(self.options.pick(keys, draw))


def with_dicts_read(column: Column, where: object) -> Column:
    """`where` names the column for errors."""
    if not isinstance(column, Objects):  # only cells that cannot be hashed are left as that
        return column
    cells = column.objects()
    kinds = set(map(type, cells))
    mappings = {kind for kind in kinds if issubclass(kind, Mapping)}
    if unusable := {kind for kind in kinds - mappings if kind.__hash__ is None}:
        row = next(row for row, cell in enumerate(cells) if type(cell) in unusable)
        raise RowError(
            row,
            f"of {where} holds a {type(cells[row]).__name__}. "
            "A cell must be text, a number, a date, a gap or a dict of probabilities.",
        )
    if not mappings:
        return column
    dicts = [cell if type(cell) in mappings else {cell: 1.0} for cell in cells]
    sites = np.repeat(np.arange(len(dicts)), list(map(len, dicts)))
    weights = list(chain.from_iterable(cell.values() for cell in dicts))
    if odd := {kind for kind in set(map(type, weights)) if not issubclass(kind, Real)}:
        # polars and pyarrow give every dict of a column all of its keys, with None for those it lacked.
        weights = [0.0 if weight is None else weight for weight in weights]
        for entry in (entry for entry, weight in enumerate(weights) if type(weight) in odd):
            raise RowError(sites[entry], f"of {where} has {quoted(weights[entry])} where a probability belongs.")
    values = from_objects(list(chain.from_iterable(dicts)))
    options, kept = Options.checked(
        sites,
        np.array(weights, np.float64),
        values.codes(),
        len(dicts),
        lambda row, wrong: RowError(row, f"of {where} {wrong}"),
    )
    return values.take(kept) if len(kept) == len(dicts) else Uncertain(values.take(kept), options)
