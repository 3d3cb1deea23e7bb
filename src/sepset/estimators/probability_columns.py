"""Which column of precomputed probabilities belongs to which label."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from sepset import parameters
from sepset.encoding.frames import Name
from sepset.encoding.labels import Classes, Labels
from sepset.encoding.spellings import Guises
from sepset.errors import InputError, listed, quoted

LABELS_TRIED = 3  # in the columns' names, to find how those are built
HOW_TO_NAME = 'Name them with `probabilities`, as a pattern such as "p_*" or as a column for each label.'

Columns = dict[Any, Name]  # by label


def candidates(option: Any, names: list[Name]) -> list[Name]:
    """The columns that `probabilities` allows, before the labels are known."""
    if option is None:
        return names
    if not _is_pattern(option, names):
        return parameters.column_names(
            "probabilities", option.values() if isinstance(option, Mapping) else option, names
        )
    if not (found := list[Name](parameters.starred_columns(option, names).values())):
        raise InputError(f"No column fits the pattern {quoted(option)} of `probabilities`. There are {listed(names)}.")
    return found


def columns_by_label(
    option: Any, names: list[Name], classes: Classes, declared: Any, holds_shares: Callable[[Name], bool]
) -> Columns:
    """`names` are the `candidates`. A column may bring a label that is not among the `classes`."""
    if isinstance(option, Mapping):
        if len(set(option.values())) < len(option):
            raise InputError("`probabilities` gives two labels the same column.")
        return _as_labels(option, classes)
    if _is_pattern(option, names):
        return _as_labels(parameters.starred_columns(option, names), classes)
    if names == list(range(len(names))):
        return _by_position(names, classes, declared)
    spelled: dict[str, Name] = {str(name): name for name in names}
    if (pattern := _pattern_of(list(spelled), classes)) is not None:
        found = {label: spelled[name] for label, name in parameters.starred_columns(pattern, spelled).items()}
        # Every name fits a bare "*", so a column that names no known label must look the part.
        return _as_labels(
            {
                label: name
                for label, name in found.items()
                if classes.position_of(label) is not None or holds_shares(name)
            },
            classes,
        )
    if option is not None and len(names) > 1:
        return _by_position(names, classes, declared)
    raise InputError(
        f"No column's name says which label's probability it holds. The labels are {listed(classes.values)}, and the "
        f"columns {listed(names)}. {HOW_TO_NAME}"
    )


def _is_pattern(option: Any, names: list[Name]) -> bool:
    return isinstance(option, str) and "*" in option and option not in names


def _pattern_of(names: list[str], classes: Classes) -> str | None:
    """The one, such as "p_*", by which the names hold the most labels."""
    labels = [str(label).lower().removesuffix(".0") for label in classes.values.tolist()[:LABELS_TRIED]]
    patterns = {"*"} | {
        name.lower().replace(label, "*", 1) for name in names for label in labels if label in name.lower()
    }
    patterns |= {"*".join(name.lower().rsplit(label, 1)) for name in names for label in labels if label in name.lower()}
    n_held = {
        pattern: sum(classes.position_of(label) is not None for label in parameters.starred_columns(pattern, names))
        for pattern in sorted(patterns)
    }
    best = [pattern for pattern, count in n_held.items() if count == max(n_held.values()) > 0]
    if len(best) > 1:
        raise InputError(f"Several sets of columns could be the probabilities: {listed(best)}. {HOW_TO_NAME}")
    return next(iter(best), None)


def _as_labels(by_spelling: Mapping[Any, Name], classes: Classes) -> Columns:
    columns, labels = Columns(), classes.values.tolist()
    squashed = Guises(map(_squashed, labels))
    for spelling, name in by_spelling.items():
        if (position := classes.position_of(spelling)) is None:
            position = squashed.position_of(_squashed(spelling))
        label = _like(spelling, classes) if position is None else labels[position]
        if label in columns:
            raise InputError(f"Both {listed([columns[label], name])} would be the probability of {quoted(label)}.")
        columns[label] = name
    if not any(label in columns for label in labels) and len(labels) > 1:
        raise InputError(
            f"The probabilities are of {listed(columns)}, and the labels are {listed(labels)}. They must be the same."
        )
    return columns


def _squashed(label: Any) -> str:
    """A column's name may spell "very bad" as very_bad."""
    return re.sub(r"(?<=[^\W_])[ _.-](?=[^\W\d_])", "", str(label))


def _like(spelling: Any, classes: Classes) -> Any:
    """A label that no row has, as the type of the others."""
    if isinstance(spelling, str) and classes.values.dtype.kind == "b" and spelling.lower() in ("true", "false"):
        return spelling.lower() == "true"
    if isinstance(spelling, str) and classes.values.dtype.kind in "biuf":
        if not spelling.removeprefix("-").isdecimal():
            raise InputError(
                f"There is a probability of {quoted(spelling)}, and the labels are {listed(classes.values)}. "
                f"{HOW_TO_NAME}"
            )
        return int(spelling)
    return spelling


def _by_position(names: list[Name], classes: Classes, declared: Any) -> Columns:
    """In the order of `classes` as the user gave them, or else sorted, as scikit-learn has them."""
    is_ordered = declared is not None and not isinstance(declared, set | frozenset)
    labels = (Labels.read(list(declared), len(declared)) if is_ordered else classes).values.tolist()
    if classes.values.dtype.kind in "iu" and not classes.closed and (labels[0], labels[-1]) == (0, len(names) - 1):
        labels = list(range(len(names)))  # those between may be too rare to have turned up
    if len(names) == 1 and len(labels) == 2:
        return {labels[1]: names[0]}
    if len(names) != len(labels):
        raise InputError(
            f"There are {len(names):,} columns of probabilities and {len(labels):,} labels ({listed(labels)}). "
            "List the columns' labels, in their order, in `classes`."
        )
    return dict(zip(labels, names, strict=True))
