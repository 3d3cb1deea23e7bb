"""Writing a file so that a failure leaves whatever was there before."""

import glob
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from sepset.errors import InputError

FilePath = str | PathLike[str]
NEW_SECONDS = 0.2


def check_output(path: FilePath, inputs: Iterable[FilePath] = ()) -> None:
    """Refuse, before any work is done, an output that would replace an input or could not be written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.")
    if not target.parent.is_dir():
        raise InputError(f"The output's folder, {target.parent}, does not exist.")
    if target.is_file() and any(os.path.exists(source) and target.samefile(source) for source in inputs):
        raise InputError(f"The output {path} is also an input, and would replace it. Name another file.")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    start = f".{target.name[:100]}."
    draft = target.with_name(f"{start}{secrets.token_hex(4)}.part")
    try:
        for earlier in target.parent.glob(f"{glob.escape(start)}{'[0-9a-f]' * 8}.part"):
            _remove_if_abandoned(earlier)
        with draft.open("xb") as file:
            with suppress(OSError):  # some network drives have no locks, and then no draft is ever cleared
                _lock(file)
            if target.exists():
                _copy_permissions(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # which cannot move an open file
                file.close()
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _copy_permissions(source: Path, target: Path) -> None:
    """Copy the mode and, where the user is a member of it, the group, so that a shared file stays shared."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(target, -1, source.stat().st_gid)
    shutil.copymode(source, target)


@contextmanager
def lock_for_update(path: FilePath) -> Iterator[None]:
    """Exclude other processes that update the existing file at `path`, whichever user runs them."""
    from filelock import FileLock  # slow to import

    target = Path(path).resolve(strict=True)
    # Acquiring opens the lock file for writing. It holds no data, and the directory controls who can reach it.
    with FileLock(target.with_name(f".{target.name}.lock"), mode=0o666):
        yield


def _lock(file: BinaryIO) -> None:
    """Raises OSError if another holds it. A lock ends with its process. Windows needs none: it keeps an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_if_abandoned(draft: Path) -> None:
    """As a killed process leaves one. An empty draft that is new may not have been locked yet."""
    with suppress(OSError):
        with draft.open("rb") as file:
            _lock(file)
        if draft.stat().st_size or time.time() - draft.stat().st_mtime > NEW_SECONDS:
            draft.unlink()
