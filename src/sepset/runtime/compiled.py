"""The one way that sepset compiles a function, and the only module that imports numba.

Kernels release the GIL, are cached on disk and never allocate: callers pass the output arrays. They do not check
indices, so each one that Python calls starts by checking that its arguments' shapes agree.

Six things here are not promised by numba's manual, and `tests/test_compiled.py` pins each of them:

- `_nrt=False` turns off reference counting, which would cost more than the work in the innermost calls;
- the `no_*_wrapper` options skip entry points that nothing uses, which shortens compilation;
- the cache files a function under its `__qualname__`, and looks for changes in its own source file only;
- asking for a cache raises `RuntimeError` where no folder can be written;
- a cached kernel loads without numba's registries, whose import would add a fifth to a short command;
- a corrupt cache file raises from `load_overload`, and `flush` replaces the index with an empty one.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from sepset.runtime.arrays import Array
from sepset.runtime.progress import COMPILING, report

# Casts for use in kernels. A literal that is not cast compiles its callee once more, and an unsigned index
# spares numba's check for negative ones.
int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]
uint32: Callable[[Any], int] = np.uint32  # type: ignore[assignment]

_PACKAGE = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"^from sepset\.([\w.]+) import", re.MULTILINE)


class ShapeError(Exception):
    """A kernel was given arrays that do not fit each other. That is a fault in sepset, not in the user's input."""


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    return _compile(function, cache=True)


def fused_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, in which a product and a sum may be one instruction."""
    return _compile(function, cache=True, fastmath={"contract"})


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function that only kernels call, into its callers."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a larger function that only kernels call."""
    return _compile(function, no_cpython_wrapper=True)


def reduction[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a sum that only kernels call, in whichever order of terms vectorises."""
    return _compile(function, forceinline=True, no_cpython_wrapper=True, fastmath={"reassoc", "contract", "nsz"})


def switch(functions: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """For kernels, `chosen(number, *arguments)`, which calls that one of some compiled functions.

    A kernel that took the function as an argument would be compiled once for each.
    """
    first, *rest = functions
    later = switch(rest) if rest else None

    def first_or_later(number: int, *arguments: Any) -> Any:
        return first(*arguments) if number == 0 else later(number - 1, *arguments)  # type: ignore[misc]

    def last(number: int, *arguments: Any) -> Any:
        return first(*arguments)

    chosen = first_or_later if rest else last
    chosen.__qualname__ = f"switch_{len(rest)}_{first.__name__}"  # compiled code is linked by name
    return inlined(chosen)


def read_only(values: Array, dtype: type) -> Array:
    """A user's array in the one form that kernels take it: numba compiles again for each layout and writability."""
    view: Array = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    # Cached code must not outlive a change to a callee or a constant elsewhere, nor mix checked and unchecked runs.
    digest = _digest_with_imports(Path(function.__code__.co_filename))
    function.__qualname__ += f"_{digest:08x}" + ("_checked" if numba.config.BOUNDSCHECK else "")  # type: ignore[attr-defined]
    # Callees would otherwise inherit fastmath from whichever caller is compiled first.
    options.setdefault("fastmath", False)
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
    try:
        compiled: Any = numba.njit(**options)(function)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        options["cache"] = False
        compiled = numba.njit(**options)(function)
    if options.get("cache"):
        _patch_cache(compiled._cache)  # noqa: SLF001
    return cast(Function, compiled)


def _patch_cache(cache: Any) -> None:
    """Load without numba's registries, which only compilation needs, and treat an unreadable entry as a cache miss."""
    load, save = cache.load_overload, cache.save_overload

    def load_overload(signature: Any, context: Any) -> Any:
        try:
            return load(signature, _Unrefreshed(context))
        except Exception:  # unpickling a truncated or corrupt file can raise any type
            with suppress(OSError):
                cache.flush()
            return None

    def save_overload(signature: Any, result: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # a full disk, or a corrupt index that cannot be replaced
            save(signature, result)

    cache.load_overload, cache.save_overload = load_overload, save_overload


class _Unrefreshed:
    """A target context that ignores the request to load its registries."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def refresh(self) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


@cache
def _digest_with_imports(path: Path) -> int:
    """Of a source file, and of every one of sepset's that it imports, however indirectly."""
    checksums, waiting = dict[Path, int](), [path]
    while waiting:
        if (file := waiting.pop()) not in checksums:
            checksums[file], imported = _checksum_and_imports(file)
            waiting += imported
    return zlib.crc32(str(sorted(checksums.values())).encode())


@cache
def _checksum_and_imports(path: Path) -> tuple[int, list[Path]]:
    """Importing a folder counts as importing every module in it, since it may discover them."""
    source, imported = path.read_bytes(), list[Path]()
    for module in _OWN_IMPORT.findall(source):
        target = _PACKAGE.joinpath(*module.decode().split("."))
        imported += target.glob("*.py") if target.is_dir() else [target.with_suffix(".py")]
    return zlib.crc32(source), imported


@inlined
def check_shapes(agree: bool) -> None:
    if not agree:
        raise ShapeError("A kernel was given arrays whose shapes do not agree.")


class _CompileNotice(event.Listener):
    """numba raises this event only when the cache has no entry."""

    def on_start(self, event: Any) -> None:
        report(COMPILING, 0, 1)

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())  # type: ignore[no-untyped-call]
