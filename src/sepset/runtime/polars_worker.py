"""Using polars in a forked process.

A child inherits polars' thread pool without its threads, so a task submitted to the pool never completes, and polars
cannot restart the pool. In such a child, `fork_safe` functions run in a worker: a new interpreter that is started on
first use and exits with the child. `multiprocessing` cannot start that worker, since its pools' processes are daemonic.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from multiprocessing.connection import Connection, Pipe
from multiprocessing.spawn import get_executable
from threading import Lock
from typing import Any

from sepset.runtime.fork_state import is_thread_pool_lost


class _WorkerClient:
    """This process's connection to its worker. It handles one call at a time."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None

    def reset_after_fork(self) -> None:
        """Drop the parent's worker and lock, which the child must not share."""
        if self._process is not None:
            self._process.poll()  # it is not a child of this process, so this marks it as finished
        self._lock, self._process, self._connection = Lock(), None, None

    def call_function(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with self._lock:
            try:
                connection = self._connection or self._start_worker()
                connection.send((function, args, kwargs))
                result, error = connection.recv()
            except (EOFError, ConnectionError) as cause:
                self._stop_worker()
                raise RuntimeError(
                    f"The worker that parses text for this forked process exited. It runs {get_executable()!r}; "
                    "if that is not a Python interpreter, call multiprocessing.set_executable."
                ) from cause
            except BaseException:  # after an interrupt, the next call would receive this call's response
                self._stop_worker()
                raise
        if error is not None:
            raise error
        return result

    def _start_worker(self) -> Connection:
        connection, worker_connection = Pipe()
        with worker_connection:
            descriptor = worker_connection.fileno()
            self._process = subprocess.Popen(
                [get_executable(), "-P", "-c", f"import {__name__} as module; module.serve_calls({descriptor})"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[descriptor],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                start_new_session=True,  # Ctrl-C is for the caller to handle
            )
        self._connection = connection
        return connection

    def _stop_worker(self) -> None:
        process, self._process, self._connection = self._process, None, None
        if process is not None:
            process.kill()
            process.wait()


_client = _WorkerClient()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_client.reset_after_fork)


def fork_safe[**Parameters, Result](function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Decorate a module-level function that uses polars. Its arguments and result must be picklable without polars."""

    @wraps(function)
    def dispatch_call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if is_thread_pool_lost():
            return _client.call_function(dispatch_call, args, kwargs)
        return function(*args, **kwargs)

    return dispatch_call


def serve_calls(descriptor: int) -> None:
    """Run the worker's loop until the other end of the socket `descriptor` is closed."""
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError):
        while True:
            function, args, kwargs = connection.recv()
            result, error = None, None
            try:
                result = function(*args, **kwargs)
            except Exception as raised:
                error = raised
            connection.send((result, error))
