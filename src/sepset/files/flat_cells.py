"""Text in place of the types that CSV files and workbooks lack."""

import json

import polars as pl

from sepset.encoding.series import from_series
from sepset.files.cell_text import as_text

_TEXT_ONLY = (pl.Duration, pl.Binary)


def flat(column: pl.Series) -> pl.Series:
    column = _without_extension(column)
    return _as_json(column) if column.dtype.is_nested() else as_text(column) if column.dtype in _TEXT_ONLY else column


def _without_extension(column: pl.Series) -> pl.Series:
    if not hasattr(column.dtype, "ext_name"):
        return column
    return pl.Series(
        column.name, [None if cell is None else str(cell) for cell in from_series(column).objects()], pl.String
    )


def _as_json(column: pl.Series) -> pl.Series:
    keys = column.to_frame().select(pl.struct(pl.first()).struct.json_encode()).to_series()
    distinct = keys.unique()
    spelled = [json.dumps(json.loads(key)[column.name], ensure_ascii=False) for key in distinct]
    return keys.replace_strict(distinct, pl.Series(spelled, dtype=pl.String)) if len(keys) else keys
