"""Messages and progress, all on standard error."""

import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sepset.cli.option_names import as_options
from sepset.errors import SepsetWarning
from sepset.runtime.progress import COMPILING, listening

PATIENCE = 0.7  # seconds of work before a bar appears


def printable(text: object) -> str:
    """Control characters are shown as escapes, so that a cell cannot steer the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in str(text))


def say(kind: str, message: str) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


class _Bars:
    """One bar per stage of work that lasts, if standard error is a terminal."""

    def __init__(self) -> None:
        self.progress: Any = None
        self.started: dict[str, float] = {}
        self.tasks: dict[str, Any] = {}
        self.announced = False
        self.lock = threading.Lock()

    def __call__(self, stage: str, done: int, total: int) -> None:
        with self.lock:
            self._hear(stage, done, total)

    def _hear(self, stage: str, done: int, total: int) -> None:
        if stage == COMPILING:
            if not self.announced:
                say("note", "Compiling kernels. That takes some seconds, and happens only once.")
            self.announced = True
        elif done >= total:
            self._finish(stage)
        elif sys.stderr.isatty() and time.monotonic() - self.started.setdefault(stage, time.monotonic()) > PATIENCE:
            self._show(stage, done, total)

    def _show(self, stage: str, done: int, total: int) -> None:
        if self.progress is None:
            from rich.console import Console
            from rich.progress import Progress

            self.progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.progress.start()
        if stage not in self.tasks:
            self.tasks[stage] = self.progress.add_task(stage)
        self.progress.update(self.tasks[stage], completed=done, total=total)

    def _finish(self, stage: str) -> None:
        self.started.pop(stage, None)
        if stage in self.tasks:
            self.progress.remove_task(self.tasks.pop(stage))
        if not self.tasks:
            self.close()

    def close(self) -> None:
        if self.progress is not None:
            self.progress.stop()
            self.progress = None


@contextmanager
def reporting() -> Iterator[None]:
    """Show progress, and each distinct warning as one line."""
    bars, said = _Bars(), set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say("note", as_options(str(message)))

    with warnings.catch_warnings(), listening(bars):
        warnings.simplefilter("always", SepsetWarning)
        warnings.showwarning = show
        try:
            yield
        finally:
            bars.close()
