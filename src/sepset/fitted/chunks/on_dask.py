"""Chunks whose work runs on Dask."""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import dask

from sepset.fitted.chunks.chunk import Chunk
from sepset.fitted.chunks.passes import Arguments, Chunks, Pair, merge_into
from sepset.fitted.summary import Summary


class DaskChunks(Chunks):
    """`pairs` are delayed. Dask's scheduler runs the work, and repeats any that a lost worker took with it."""

    FAN_IN = 8

    def _delayed(self, work: Callable[..., Any], shared: Arguments, own: Iterable[Arguments]) -> list[Any]:
        boxed = dask.delayed(_Boxed(shared), traverse=False)
        return [
            dask.delayed(_unboxing)(work, pair, boxed, _Boxed(extra))
            for pair, extra in zip(self.pairs(), own, strict=False)
        ]

    def each(self, work: Callable[..., Any], shared: Arguments, own: Iterable[Arguments], stage: str) -> Iterator[Any]:
        return iter(dask.compute(*self._delayed(work, shared, own)))

    def summed(self, work: Callable[..., Summary], shared: Arguments, own: Iterable[Arguments], stage: str) -> Summary:
        parts = self._delayed(work, shared, own)
        while len(parts) > 1:
            parts = [dask.delayed(_merged)(*parts[i : i + self.FAN_IN]) for i in range(0, len(parts), self.FAN_IN)]
        return parts[0].compute()


class _Boxed:
    """Dask would otherwise look inside, and take lists and dataclasses apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unboxing(work: Callable[..., Any], pair: Pair, shared: _Boxed, own: _Boxed) -> Any:
    return work(Chunk.streamed(*pair), *shared.value, *own.value)


def _merged(first: Summary, *others: Summary) -> Summary:
    total = reduce(merge_into, others, first.copy())  # a task may run twice, so it leaves its inputs alone
    total.ranked()
    return total
