"""Rows that share an id are versions of one example (probabilistic paper, section 3.3)."""

from typing import NamedTuple

import numpy as np

from sepset.encoding.column_types import NUMBER, ColumnType
from sepset.encoding.frames import Frame, Name
from sepset.encoding.options import Options
from sepset.encoding.values import MISSING
from sepset.errors import InputError, RowError, quoted
from sepset.runtime.arrays import Ints
from sepset.runtime.hashing import distinct


class Alternatives(NamedTuple):
    options: Options  # by example, in order of first appearance
    rows: Ints  # by entry of `options`
    example_of_row: Ints

    @classmethod
    def read(cls, frame: Frame, names: tuple[Name, Name] | None) -> Alternatives | None:
        """None if the frame has neither of the two columns, and so one row per example."""
        if names is None or not any(name in frame.positions for name in names):
            return None
        for name in (name for name in names if name not in frame.positions):
            raise InputError(f"These rows lack {quoted(name)}, one of the two columns that `alternatives` names.")
        ids = frame.raw(names[0])
        weights = ColumnType(NUMBER).read(frame.raw(names[1]), f"column {quoted(names[1])}").quantities()
        codes = ids.codes()
        for row in np.flatnonzero(codes == MISSING)[:1]:
            raise RowError(int(row), f"of column {quoted(names[0])} is empty. Every row needs the id of its example.")
        first, examples = distinct(codes)

        def fault(example: int, wrong: str) -> RowError:
            name = ids.take(first[example : example + 1]).objects()[0]
            return RowError(
                first[example], f"starts the example {quoted(name)}, which in column {quoted(names[1])} {wrong}"
            )

        options, rows = Options.checked(examples, weights, np.arange(len(codes), dtype=np.uint64), len(first), fault)
        return cls(options, rows, examples)
