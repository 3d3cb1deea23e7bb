"""A cache that threads may share, and that holds no reference to its owner."""

from collections import OrderedDict
from threading import Lock


class Recent[Value]:
    def __init__(self) -> None:
        self._values, self._lock = OrderedDict[bytes, Value](), Lock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Recent, ()  # a copy starts empty

    def get(self, key: bytes) -> Value | None:
        return self._values.get(key)

    def keep(self, key: bytes, value: Value, most: int) -> Value:
        """Those that were kept longest ago make way, until there are at `most` so many."""
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            while len(self._values) > most:
                self._values.popitem(last=False)
        return value
