"""Polars LazyFrames and Dask DataFrames as chunks."""

from typing import Any

from narwhals import dependencies as libraries

from sepset.encoding.frames import Name
from sepset.errors import InputError, near_match, quoted
from sepset.fitted.chunks.chunk import in_memory_only
from sepset.fitted.chunks.passes import Chunks
from sepset.runtime.fork_state import require_thread_pool

CHUNK_CELLS, FEWEST_IN_CHUNK = 2**22, 1024


def streamed_chunks(X: Any, y: Any) -> Chunks | None:
    """None for a table in memory. For the others, `y` may also be the name of one of their columns."""
    if isinstance(X, Chunks):
        return X
    is_dask = libraries.is_dask_dataframe(X)
    if not is_dask and not libraries.is_polars_lazyframe(X):
        return None
    if not is_dask:
        require_thread_pool("Fitting on a polars LazyFrame")
    names = list(X.columns if is_dask else X.collect_schema())
    if isinstance(y, str):
        if y not in names:
            raise InputError(f"y names {quoted(y)}, which is not a column of X.{near_match(y, names)}")
        names.remove(y)
        if is_dask:
            X, y = X[names], X[y]
    return (_dask_chunks if is_dask else _lazy_chunks)(X, y, names)


def _lazy_chunks(X: Any, y: Any, names: list[Name]) -> Chunks:
    import polars as pl

    label, column = y, y
    if not isinstance(y, str):
        y = (
            y.lazy()
            if isinstance(y, pl.LazyFrame | pl.DataFrame)
            else pl.Series(getattr(y, "name", None) or "", y).to_frame().lazy()
        )
        if len(y.collect_schema()) != 1:
            raise in_memory_only("a frame of probabilities or votes")
        sizes = [frame.select(pl.len()).collect().item() for frame in (X, y)]
        if sizes[0] != sizes[1]:
            raise InputError(f"X has {sizes[0]:,} rows and y has {sizes[1]:,}: inconsistent numbers of samples.")
        label, column = y.collect_schema().names()[0] or None, "\0label"
        X = pl.concat([X, y.select(pl.first().alias(column))], how="horizontal")
    step = max(FEWEST_IN_CHUNK, CHUNK_CELLS // max(len(names), 8))
    return Chunks(
        names, label, lambda: ((batch.select(names), batch[column]) for batch in X.collect_batches(chunk_size=step))
    )


def _dask_chunks(X: Any, y: Any, names: list[Name]) -> Chunks:
    from sepset.fitted.chunks.on_dask import DaskChunks

    if not hasattr(y, "to_delayed") or y.npartitions != X.npartitions:
        raise InputError("With a Dask DataFrame, y must be the name of a column, or a Dask Series partitioned as X is.")
    # Left unoptimised, X and y keep their partitions, and share the tasks that read them.
    pairs = list(zip(X.to_delayed(optimize_graph=False), y.to_delayed(optimize_graph=False), strict=True))
    return DaskChunks(names, getattr(y, "name", None), lambda: pairs)
