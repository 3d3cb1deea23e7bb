"""Splitting work among threads. No result depends on how it was split."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context


def spans(size: int, step: int, start: int = 0) -> list[slice]:
    return [slice(low, min(low + step, size)) for low in range(start, size, step)]


def in_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """The results of `work`, in the order of `items`."""
    if threads == 1 or len(items) <= 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(min(threads, len(items)))
    try:
        contexts = [copy_context() for _ in items]  # so that progress is still heard
        yield from pool.map(lambda context, item: context.run(work, item), contexts, items)
    finally:
        pool.shutdown(cancel_futures=True)
