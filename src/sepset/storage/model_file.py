"""A model file is an uncompressed ZIP archive of JSON and raw arrays. Reading one never runs code."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sepset.errors import InputError, quoted
from sepset.fitted.model import FittedModel
from sepset.runtime.arrays import Array
from sepset.runtime.forms import DamagedError, require
from sepset.runtime.saving import FilePath, replacing
from sepset.storage.format import MODEL, VERSION
from sepset.storage.migrations import MIGRATIONS
from sepset.storage.restoring import model_from
from sepset.storage.writing import fields_of

MANIFEST = "sepset.json"
ARRAY_TYPES = ("b1", "i1", "u1", "u2", "u8", "i4", "i8", "f4", "f8")
# What reading raises when a file's content is of the wrong kind in a way that no check has named.
SYMPTOMS = (ArithmeticError, AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError)


def write_model(model: FittedModel, path: FilePath) -> None:
    arrays: list[Array] = []

    def reference(array: Array) -> dict[str, Any]:
        arrays.append(array.astype(array.dtype.newbyteorder("<"), copy=False))
        return {"array": len(arrays) - 1, "type": array.dtype.str[1:], "shape": array.shape}

    content = {"format": "sepset", "version": VERSION, "model": MODEL.write(fields_of(model))}
    manifest = json.dumps(content, default=reference)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # Entries carry no time, so that the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest)
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(f"arrays/{number}"), array.reshape(-1).view("u1").data)


def is_model_file(path: FilePath) -> bool:
    """Judged by its start, so that one that is cut short still counts."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(64)
    return start.startswith(b"PK\x03\x04") and start[30:].startswith(MANIFEST.encode())


def read_model(path: FilePath) -> FittedModel:
    size = Path(path).stat().st_size  # a missing file is an OSError, as elsewhere in Python
    if not is_model_file(path):
        raise InputError(f"{path} is not a sepset model file. `sepset fit` and `save` make those.")
    try:
        with zipfile.ZipFile(path) as archive:
            read_entry = _entry_reader(archive, size)
            manifest = json.loads(read_entry(MANIFEST))
            version = manifest["version"]
            if version in (*MIGRATIONS, VERSION):
                content = _with_arrays(manifest["model"], read_entry)
                for earlier in range(version, VERSION):
                    content = MIGRATIONS[earlier](content)
                return model_from(MODEL.read(content, {}))
    except (DamagedError, zipfile.BadZipFile, *SYMPTOMS) as error:
        cause = type(error).__name__ if isinstance(error, SYMPTOMS) else str(error)[:60]
        raise InputError(f"{path} is damaged or cut short ({cause}). Restore it from a copy, or fit again.") from None
    raise InputError(
        f"{path} is a model file of version {quoted(version)}, and this sepset reads versions up to {VERSION}. "
        "Upgrade sepset to open a newer file."
    )


def _entry_reader(archive: zipfile.ZipFile, size: int) -> Callable[[str], bytes]:
    """Each entry can be read once, so that memory stays in proportion to the file."""
    entries = {entry.filename: entry for entry in archive.infolist()}
    require(all(entry.compress_type == zipfile.ZIP_STORED for entry in entries.values()), "it is compressed")
    require(sum(entry.compress_size for entry in entries.values()) <= size, "its parts overlap")
    return lambda name: archive.read(entries.pop(name))


def _with_arrays(node: Any, read_entry: Callable[[str], bytes]) -> Any:
    """The JSON, with each reference to an array replaced by the array."""
    if isinstance(node, list):
        return [_with_arrays(item, read_entry) for item in node]
    if not isinstance(node, dict):
        return node
    if node.keys() != {"array", "type", "shape"}:
        return {name: _with_arrays(field, read_entry) for name, field in node.items()}
    dtype, shape = node["type"], node["shape"]
    require(dtype in ARRAY_TYPES and all(type(size) is int and 0 <= size < 2**31 for size in shape), "an array's type")
    raw = np.frombuffer(read_entry(f"arrays/{node['array']}"), "u1" if dtype == "b1" else "<" + dtype)
    return raw.reshape(shape).astype(dtype)
