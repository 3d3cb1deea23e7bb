"""Finding the implementations of an interface, so that adding one takes a file and no list."""

import inspect
import pkgutil
from importlib import import_module
from typing import Any


def implementations(package: str, interface: Any) -> list[Any]:
    """The subclasses of `interface` that the modules of `package` define, in the order of the modules' names."""
    found = []
    for listed in pkgutil.iter_modules(import_module(package).__path__):
        module = import_module(f"{package}.{listed.name}")
        classes = (value for value in vars(module).values() if inspect.isclass(value))
        found += [own for own in classes if own.__module__ == module.__name__ and issubclass(own, interface)]
    return found
