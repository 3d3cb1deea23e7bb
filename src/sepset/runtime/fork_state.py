"""Tracks whether this process was forked from one in which polars had started its threads."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from sepset.errors import InputError

_POLARS_THREAD_NAME = re.compile(r"polars-\d|async-executor")
_has_pool_started = False  # as of the latest fork
_is_pool_lost = False


def is_thread_pool_lost() -> bool:
    """Return whether a polars operation could block forever in this process."""
    return _is_pool_lost


def require_thread_pool(operation: str) -> None:
    if _is_pool_lost:
        raise InputError(
            f"{operation} needs polars' thread pool, which does not survive a fork, and this process was forked after "
            "polars was used. Use multiprocessing's 'spawn' or 'forkserver' start method, or pass the rows as a pandas "
            "or pyarrow frame or as records."
        )


def _has_polars_threads() -> bool:
    """Importing polars does not start the pool. Only Linux lists thread names, so elsewhere an import counts."""
    if "polars" not in sys.modules:
        return False
    names = []
    for path in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has exited
            names.append(path.read_text(errors="replace"))
    return not names or any(map(_POLARS_THREAD_NAME.match, names))


def _record_pool_state() -> None:
    global _has_pool_started
    _has_pool_started = _has_pool_started or _has_polars_threads()


def _mark_pool_lost() -> None:
    global _is_pool_lost
    _is_pool_lost = _has_pool_started


if sys.platform != "win32":
    os.register_at_fork(before=_record_pool_state, after_in_child=_mark_pool_lost)
