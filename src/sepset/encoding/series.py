"""Columns out of pandas, polars and pyarrow, without a copy wherever their memory allows it."""

import datetime as dt
import json
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from sepset.encoding.columns import (
    Column,
    Indexed,
    Numbers,
    Objects,
    Texts,
    ZonedInstants,
    from_numpy,
    from_objects,
    object_array,
)
from sepset.encoding.time_zones import load_time_zone
from sepset.encoding.values import EXACT_INTEGERS
from sepset.runtime.fork_state import is_thread_pool_lost

FEW_TEXTS = 64  # fewer than this come out of polars quicker as a list


def from_series(series: Any) -> Column:
    if libraries.is_pandas_series(series):
        return _from_pandas(series.array)
    return _from_polars(series) if libraries.is_polars_series(series) else _from_arrow(series)


def _from_pandas(array: Any) -> Column:
    dtype = array.dtype
    if getattr(dtype, "storage", "") == "pyarrow":
        return _from_arrow(array.__arrow_array__())
    if dtype.name == "category":  # a gap has position -1
        return _with_gap(_from_pandas(dtype.categories.array), array.codes)
    if dtype.kind == "M":
        return _attach_time_zone(from_numpy(array.to_numpy("datetime64[us]")), getattr(dtype, "tz", None))
    numbers = getattr(dtype, "numpy_dtype", None)
    if dtype.kind in "biuf" and numbers is not None and hasattr(array, "isna") and not _is_plain_numpy(array):
        return _with_gaps(array.to_numpy(numbers, na_value=0), array.isna())
    return from_numpy(np.asarray(array))


def _attach_time_zone(column: Column, zone: dt.tzinfo | str | None) -> Column:
    if zone is None:
        return column
    return ZonedInstants(column.quantities(), load_time_zone(zone) if isinstance(zone, str) else zone)


def _is_plain_numpy(array: Any) -> bool:
    return type(array).__name__ == "NumpyExtensionArray"


def _from_polars(series: Any) -> Column:
    pl, dtype = nw.dependencies.get_polars(), series.dtype
    if dtype.is_float() or dtype in (pl.Datetime, pl.Date, pl.Duration):
        return _attach_time_zone(from_numpy(series.to_numpy()), getattr(dtype, "time_zone", None))
    if is_thread_pool_lost() and not hasattr(dtype, "ext_name"):  # the faster conversions below use the pool
        return from_objects(series.to_list())
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return _polars_texts(series if dtype == pl.String else series.cast(pl.String))
    if dtype == pl.Boolean or (dtype.is_integer() and "128" not in str(dtype)):
        if not series.null_count():
            return from_numpy(series.to_numpy())
        return _with_gaps(series.fill_null(strategy="zero").to_numpy(), series.is_null().to_numpy())
    if hasattr(dtype, "ext_name") and dtype.ext_name().startswith("pandas."):  # from a Parquet file
        return _from_pandas_extension(
            dtype.ext_name(), json.loads(dtype.ext_metadata()), series.ext.storage().to_list()
        )
    return from_objects(series.to_list())


def _from_pandas_extension(name: str, details: dict[str, str], stored: list[Any]) -> Column:
    """Periods and intervals, as pandas prints them."""
    import pandas as pd

    def restored(cell: Any) -> Any:
        if name == "pandas.period":
            return pd.Period(ordinal=cell, freq=details["freq"])
        return pd.Interval(cell["left"], cell["right"], details["closed"])

    return from_objects([None if cell is None else str(restored(cell)) for cell in stored])


def _from_arrow(chunks: Any) -> Column:
    import pyarrow as pa

    array = chunks if isinstance(chunks, pa.Array) else chunks.chunk(0) if chunks.num_chunks == 1 else None
    kind, types = chunks.type, pa.types
    if types.is_large_string(kind) or types.is_string(kind) or kind == "string_view":
        chunks = chunks if types.is_large_string(kind) else chunks.cast(pa.large_string())
        return _arrow_texts(array if array is not None and array.type == chunks.type else _one_array(chunks))
    if types.is_dictionary(kind):
        if array is None:  # each chunk has a dictionary of its own
            return _joined_dictionaries(chunks)
        return _with_gap(_from_arrow(array.dictionary), array.indices.cast(pa.int64()).fill_null(-1).to_numpy())
    array = _one_array(chunks)
    if getattr(kind, "extension_name", "").startswith("pandas."):
        return _from_pandas(kind.to_pandas_dtype().__from_arrow__(array))
    if types.is_floating(kind) or types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind):
        return _attach_time_zone(from_numpy(array.to_numpy(zero_copy_only=False)), getattr(kind, "tz", None))
    if types.is_integer(kind) or types.is_boolean(kind):
        filled = array.fill_null(False if types.is_boolean(kind) else 0) if array.null_count else array
        return _with_gaps(filled.to_numpy(zero_copy_only=False), array.is_null().to_numpy(zero_copy_only=False))
    return from_objects(array.to_pylist())


def _one_array(chunks: Any) -> Any:
    import pyarrow as pa

    if isinstance(chunks, pa.Array):
        return chunks
    return pa.concat_arrays(chunks.chunks) if chunks.num_chunks else pa.array([], chunks.type)


def _joined_dictionaries(chunks: Any) -> Column:
    parts = [_from_arrow(chunk) for chunk in chunks.chunks]
    if all(isinstance(part, Indexed) for part in parts) and parts:
        return Indexed.joined(parts)  # type: ignore[arg-type]
    return from_objects([])


def _with_gap(values: Column, positions: np.ndarray) -> Column:
    """Position -1 is a gap."""
    return Indexed(Objects(object_array([*values.as_objects(), None])), positions)


def _with_gaps(values: np.ndarray, is_gap: np.ndarray) -> Column:
    """Numbers, of which the marked ones are to be gaps."""
    if not is_gap.any():
        return from_numpy(values)
    if values.dtype.kind == "b":
        return Indexed(Objects(object_array([False, True, None])), np.where(is_gap, 2, values))
    if values.dtype.kind in "iu" and max(int(values.max()), -int(values.min())) > EXACT_INTEGERS:
        return from_objects(np.where(is_gap, np.array(None), values.astype(object)).tolist())
    return Numbers(np.where(is_gap, np.nan, from_numpy(values).quantities()))


def _arrow_texts(array: Any) -> Texts:
    _, offsets, data = array.buffers()
    if not len(array):
        return Texts.of([])
    bounds = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    ends = np.where(array.is_null().to_numpy(zero_copy_only=False), -1, bounds[1:]) if array.null_count else bounds[1:]
    return Texts(np.frombuffer(data or b"", np.uint8), bounds[:-1], ends, origin=array)


def _polars_texts(series: Any) -> Column:
    if len(series) < FEW_TEXTS:
        return from_objects(series.to_list())
    bounds = np.zeros(len(series) + 1, np.int64)
    np.cumsum(series.str.len_bytes().fill_null(0).to_numpy(), dtype=np.int64, out=bounds[1:])
    data = series.str.join("").cast(bytes).item()
    ends = np.where(series.is_null().to_numpy(), -1, bounds[1:]) if series.null_count() else bounds[1:]
    return Texts(np.frombuffer(data, np.uint8), bounds[:-1], ends, origin=series)
