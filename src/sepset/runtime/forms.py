"""Forms describe what a model file holds. One description writes a value, reads it back and checks it.

A stored value is JSON with NumPy arrays among it. Sizes are given by name, such as "classes": the first field to use
a name sets it, and every later one must agree. Kernels do not check indices, so forms check each before they meet it.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sepset.runtime.arrays import Array

Sizes = dict[str, int]
Size = int | str  # a number, or the name of one
MODERATE = (-1e15, 1e15)  # sums and products of such numbers stay finite


class DamagedError(Exception):
    """Its arguments are the path to the faulty field."""

    def __str__(self) -> str:
        return ".".join(self.args)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise DamagedError(what)


def _settle(size: Size, found: int, sizes: Sizes) -> None:
    require(found == (sizes.setdefault(size, found) if isinstance(size, str) else size), "size")


def _check_range(least: Any, most: Any, within: tuple[float, float | str], sizes: Sizes) -> None:
    start, stop = within
    require(start <= least and most < (sizes[stop] if isinstance(stop, str) else stop), "range")


class Form(ABC):
    @abstractmethod
    def write(self, value: Any) -> Any: ...

    @abstractmethod
    def read(self, stored: Any, sizes: Sizes) -> Any: ...


@dataclass(frozen=True)
class Scalar(Form):
    """A JSON boolean, number or text. The end of `within` is not in it."""

    kind: type
    within: tuple[float, float | str] | None = None
    choices: Collection[str] | None = None

    def write(self, value: Any) -> Any:
        return self.kind(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        require(type(stored) is self.kind and (self.choices is None or stored in self.choices), "value")
        if self.within is not None:
            _check_range(stored, stored, self.within, sizes)
        return stored


FLAG = Scalar(bool)


class ArrayOf(Form):
    """Finite numbers of one NumPy type, such as "f8". An array of lengths sets the size that it `adds_up_to`."""

    def __init__(
        self, dtype: str, *axes: Size, within: tuple[float, float | str] | None = None, adds_up_to: str | None = None
    ) -> None:
        self.dtype, self.axes, self.within, self.adds_up_to = np.dtype(dtype), axes, within, adds_up_to

    def write(self, value: Any) -> Array:
        return np.ascontiguousarray(value, self.dtype)

    def read(self, stored: Any, sizes: Sizes) -> Array:
        require(isinstance(stored, np.ndarray) and stored.dtype == self.dtype and stored.ndim == len(self.axes), "type")
        for axis, length in zip(self.axes, stored.shape, strict=True):
            _settle(axis, length, sizes)
        require(self.dtype.kind != "f" or np.isfinite(stored).all(), "range")
        if self.within is not None and stored.size:
            _check_range(stored.min().item(), stored.max().item(), self.within, sizes)
        if self.adds_up_to is not None:
            _settle(self.adds_up_to, int(stored.sum(dtype=np.int64)), sizes)
        return np.ascontiguousarray(stored)


def lengths(of: str, adds_up_to: str, least: int = 0) -> ArrayOf:
    """How many entries each of some lists has, where the lists are stored end to end."""
    return ArrayOf("i4", of, within=(least, 2**31), adds_up_to=adds_up_to)


def starts_of(lengths: Array, dtype: type) -> Array:
    """Where each such list starts, and where the last one ends."""
    return np.concatenate([[0], lengths.cumsum(dtype=np.int64)]).astype(dtype)


@dataclass(frozen=True)
class ListOf(Form):
    """A size that is first named inside an item holds for that item alone."""

    item: Form
    length: Size | None = None

    def write(self, value: Any) -> list[Any]:
        return [self.item.write(item) for item in value]

    def read(self, stored: Any, sizes: Sizes) -> list[Any]:
        require(type(stored) is list, "type")
        if self.length is not None:
            _settle(self.length, len(stored), sizes)
        return [self.item.read(item, sizes.copy()) for item in stored]


@dataclass(frozen=True)
class Maybe(Form):
    item: Form

    def write(self, value: Any) -> Any:
        return None if value is None else self.item.write(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return None if stored is None else self.item.read(stored, sizes)


@dataclass(frozen=True)
class Apart(Form):
    """An item whose sizes are its own, but for those that are `shared`."""

    item: Form
    shared: Collection[str]

    def write(self, value: Any) -> Any:
        return self.item.write(value)

    def read(self, stored: Any, sizes: Sizes) -> Any:
        return self.item.read(stored, {name: sizes[name] for name in self.shared})


class Fields(Form):
    """A dict with just these keys, which are read in this order."""

    def __init__(self, **forms: Form) -> None:
        self.forms = forms

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        return {name: form.write(value[name]) for name, form in self.forms.items()}

    def read(self, stored: Any, sizes: Sizes) -> dict[str, Any]:
        require(type(stored) is dict and stored.keys() == self.forms.keys(), "fields")
        fields = {}
        for name, form in self.forms.items():
            try:
                fields[name] = form.read(stored[name], sizes)
            except DamagedError as error:
                raise DamagedError(name, *error.args) from None
        return fields


class Either(Form):
    """Whichever of some sets of fields has the keys of the value."""

    def __init__(self, *choices: Fields) -> None:
        self.choices = {frozenset(choice.forms): choice for choice in choices}

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        return self.choices[frozenset(value)].write(value)

    def read(self, stored: Any, sizes: Sizes) -> dict[str, Any]:
        require(type(stored) is dict and frozenset(stored) in self.choices, "fields")
        return self.choices[frozenset(stored)].read(stored, sizes)


class Storable(ABC):
    """An object that says how it is stored, and checks whatever its form cannot."""

    form: ClassVar[Fields]

    def stored(self) -> Mapping[str, Any]:
        """The fields of the form. Unless overridden, they are the attributes of those names."""
        return {name: getattr(self, name) for name in self.form.forms}

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        return cls(**fields)


@dataclass(frozen=True)
class Stored(Form):
    kind: type[Storable]

    def write(self, value: Storable) -> dict[str, Any]:
        return self.kind.form.write(value.stored())

    def read(self, stored: Any, sizes: Sizes) -> Storable:
        return self.kind.restored(self.kind.form.read(stored, sizes), sizes)


@dataclass(frozen=True)
class OneOf(Form):
    """One of several kinds of object, whose name goes in the field "kind"."""

    kinds: Mapping[str, type[Storable]]

    def write(self, value: Storable) -> dict[str, Any]:
        name = next(name for name, kind in self.kinds.items() if kind is type(value))
        return {"kind": name, **Stored(type(value)).write(value)}

    def read(self, stored: Any, sizes: Sizes) -> Storable:
        require(type(stored) is dict and stored.get("kind") in list(self.kinds), "kind")
        fields = {name: field for name, field in stored.items() if name != "kind"}
        return Stored(self.kinds[stored["kind"]]).read(fields, sizes)
