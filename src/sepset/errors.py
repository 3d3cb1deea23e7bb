"""The error and the warnings that sepset raises, and the wording they share."""

import contextlib
import difflib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import FrameType


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the way out."""


class RowError(InputError):
    """About one row, counted from 0. Readers of files put their own number in its place."""

    def __init__(self, row: int, rest: str) -> None:
        super().__init__(int(row), rest)
        self.row, self.rest = int(row), rest

    def __str__(self) -> str:
        return f"Row {self.row} {self.rest}"


class SepsetWarning(UserWarning):
    """The answer is valid, but a change of input or option would make it more useful."""


class GuaranteeWarning(SepsetWarning):
    """The rows at hand cannot support an informative answer at the level asked for."""


class ShiftWarning(GuaranteeWarning):
    """A batch of rows differs from the training rows by more than chance explains."""


class TableWarning(SepsetWarning):
    """The training rows have copies, a running number or what looks like a subject."""


class NewValuesWarning(SepsetWarning):
    """Some values are not among those that the model has met, or could not be read as their column's type."""


_suppressed_categories: ContextVar[tuple[type[Warning], ...]] = ContextVar("suppressed categories", default=())


@contextlib.contextmanager
def suppress_warnings(*categories: type[Warning]) -> Iterator[None]:
    """Drop sepset's warnings of these `categories`. Unlike `warnings.catch_warnings`, it affects no other thread."""
    token = _suppressed_categories.set((*_suppressed_categories.get(), *categories))
    try:
        yield
    finally:
        _suppressed_categories.reset(token)


def warn(message: str, category: type[Warning] = SepsetWarning) -> None:
    """Warn at the first caller outside this package."""
    if issubclass(category, _suppressed_categories.get()):
        return
    package, level = str(Path(__file__).parent), 1
    frame: FrameType | None = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith((package, contextlib.__file__)):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def quoted(value: object) -> str:
    """A user's value as it appears in a message: escaped, and short."""
    text = repr(value.item() if hasattr(value, "item") and getattr(value, "ndim", None) == 0 else value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def listed(values: Iterable[object], most: int = 6) -> str:
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + rest


def near_match(name: object, known: Iterable[object]) -> str:
    """A hint to end a message about an unknown name, or nothing."""
    spellings = {str(other).casefold(): other for other in known}
    close = difflib.get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.7)
    return f" Did you mean {quoted(spellings[close[0]])}?" if close else ""
