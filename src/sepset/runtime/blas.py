"""Limit native thread pools to one thread, without serializing the Python threads that need the limit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from threadpoolctl import OpenBLASController, ThreadpoolController


class _ThreadPools(NamedTuple):
    """The loaded native libraries, by the scope of their thread limit."""

    thread_local: ThreadpoolController
    process_wide: ThreadpoolController


class _SharedLimit:
    """A reference-counted limit on the process-wide pools: the first holder sets it, and the last one restores it."""

    def __init__(self) -> None:
        self._holder_count = 0
        self._limiter: Any = None
        self.reset_lock()

    def reset_lock(self) -> None:
        self._lock = Lock()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holder_count:
                self._limiter = _get_thread_pools().process_wide.limit(limits=1)
                # threadpoolctl ignores every thread but the one that set the limit, until that thread releases control.
                OpenBLASController.clear_controlling_thread()
            self._holder_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holder_count -= 1
            if not self._holder_count:
                self._limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


_SHARED_LIMIT = _SharedLimit()
if hasattr(os, "register_at_fork"):  # another thread may hold the lock at the moment of a fork
    os.register_at_fork(after_in_child=_SHARED_LIMIT.reset_lock)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run the block on one BLAS thread. BLAS would ignore `n_jobs`, and its rounding depends on its thread count."""
    with _get_thread_pools().thread_local.limit(limits=1), _SHARED_LIMIT:
        yield


@cache
def _get_thread_pools() -> _ThreadPools:
    controller = ThreadpoolController()
    thread_local = controller.select(internal_api=["openmp", "mkl"], threading_layer="openmp")
    other_paths = [pool.filepath for pool in controller.lib_controllers if pool not in thread_local.lib_controllers]
    return _ThreadPools(thread_local, controller.select(filepath=other_paths))
