"""Long work says how far it is to whoever listens. The library itself prints nothing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, int, int], None]
COMPILING = "Compiling"

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Call `listener(stage, done, total)` as work advances inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: int, total: int) -> None:
    if (listener := _listener.get()) is not None:
        listener(stage, done, total)


def tracked[Item](items: Iterable[Item], stage: str, total: int) -> Iterator[Item]:
    """`total` is 0 where it is not known."""
    report(stage, 0, total or 1)
    try:
        for done, item in enumerate(items, 1):
            yield item
            report(stage, done, total or done + 1)
    finally:
        report(stage, total, total)
