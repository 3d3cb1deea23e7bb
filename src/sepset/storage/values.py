"""The user's own values in a model file: labels, column names, cells and parameters."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from sepset.encoding.values import storable
from sepset.errors import InputError, quoted
from sepset.models.structure import Structure
from sepset.runtime.forms import Form, Sizes, require


class Value(Form):
    """What JSON lacks is an object whose one key says what it is."""

    def write(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else storable(value)
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, float):
            return {"float": str(value)}
        if isinstance(value, dt.date):
            return {"datetime" if isinstance(value, dt.datetime) else "date": value.isoformat()}
        if isinstance(value, Structure):
            return {"structure": self.write([value.clusters, value.label])}
        if isinstance(value, Mapping):
            return {"dict": self.write(list(value.items()))}
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            items = [self.write(item) for item in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        raise InputError(f"{quoted(value)} cannot be saved. Labels and column names must be text, numbers or dates.")

    def read(self, stored: Any, sizes: Sizes) -> Any:
        if isinstance(stored, list):
            return [self.read(item, sizes) for item in stored]
        if not isinstance(stored, dict):
            require(not isinstance(stored, np.ndarray), "type")
            return stored
        ((kind, content),) = stored.items()
        return _KINDS[kind](self.read(content, sizes))


_KINDS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "date": dt.date.fromisoformat,
    "datetime": dt.datetime.fromisoformat,
    "structure": lambda parts: Structure(*parts),
    "dict": dict,
    "tuple": tuple,
}
