"""Notes on values that a model has not met, gathered over a whole job and said once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

from sepset.errors import NewValuesWarning, listed, quoted, warn

MOST_KEPT = 1000  # values in all
MOST_COLUMNS, MOST_PER_COLUMN = 5, 3  # in a note
UNSEEN = "Some values are new to the model: {}."
RESPELLED = "Some values are new to the model, and were read as known ones that differ only in case: {}."
NOT_NUMBERS = "Some values in columns of quantities are not numbers, dates or times, and count as missing: {}."

_gathering: ContextVar[NewValues | None] = ContextVar("new values", default=None)


class NewValues:
    def __init__(self) -> None:
        self._counts, self._lock = Counter[tuple[str, Hashable, str]](), Lock()

    @contextmanager
    def gathering(self) -> Iterator[None]:
        token = _gathering.set(self)
        try:
            yield
        finally:
            _gathering.reset(token)

    def add(self, note: str, column: Hashable, counted: Iterable[tuple[object, int]]) -> None:
        with self._lock:
            for value, count in counted:
                key = (note, column, f"{value:.15g}" if isinstance(value, float) else str(value))
                if key in self._counts or len(self._counts) < MOST_KEPT:
                    self._counts[key] += count

    def warn(self, prefix: str = "") -> None:
        found: dict[str, dict[Hashable, list[str]]] = {}
        for note, column, value in sorted(self._counts, key=lambda key: (-self._counts[key], str(key))):
            found.setdefault(note, {}).setdefault(column, []).append(value)
        for note, by_column in found.items():
            places = [f"{listed(values, MOST_PER_COLUMN)} in {_named(name)}" for name, values in by_column.items()]
            more = f"; and in {len(places) - MOST_COLUMNS} more columns" if len(places) > MOST_COLUMNS else ""
            warn(prefix + note.format("; ".join(places[:MOST_COLUMNS]) + more), NewValuesWarning)


def _named(column: Hashable) -> str:
    """An array's columns have only numbers, which would read as one more value."""
    return quoted(column) if isinstance(column, str) else f"column {quoted(column)}"


def note_values(note: str, column: Hashable, counted: Iterable[tuple[object, int]]) -> None:
    if (gatherer := _gathering.get()) is not None:
        gatherer.add(note, column, counted)


@contextmanager
def noting_new_values(prefix: str = "") -> Iterator[None]:
    """Warn of them at the end, unless a larger job is already gathering them."""
    if _gathering.get() is not None:
        yield
        return
    found = NewValues()
    with found.gathering():
        yield
    found.warn(prefix)
