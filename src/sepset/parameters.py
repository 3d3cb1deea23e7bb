"""Checks of the estimators' parameters."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.deciding import Hints
from sepset.encoding.frames import Name
from sepset.encoding.labels import Classes
from sepset.encoding.notation import Notation
from sepset.encoding.votes import VoteModel
from sepset.errors import InputError, listed, near_match, quoted, warn
from sepset.limits import MAX_DRAWS
from sepset.runtime.arrays import Floats

# 1 - 0.9 falls just short of 0.1, yet a p-value of 0.1 is outside the 90% set.
ROUNDING = 1e-12
LEAST_ERROR = 1e-9  # anything less is 0 but for rounding
ASSURANCE = 0.9
PRECOMPUTED = "precomputed"

Rates = float | Mapping[Any, float]  # one for all the labels, or one for each


class Promise(NamedTuple):
    """With a chance of `assurance`, no more than each share of the decisions are wrong."""

    max_errors: dict[int | None, float]  # by the number of a class, or under None for all together
    assurance: float


def error_rate(confidence_level: Any) -> float:
    """What a p-value must exceed for its label to be in the set."""
    level = _rate("The confidence level", confidence_level)
    if level < 0.5:
        warn(
            f"At a confidence level of {level:g}, most sets will miss the true label. "
            f"If that is the error rate you want, ask for {1 - level:g}."
        )
    return 1 - level + ROUNDING


def least_error_rate(confidence_level: Any) -> float:
    """Of one level, or of a level for each class."""
    has_several = isinstance(confidence_level, Mapping) and confidence_level
    return min(map(error_rate, confidence_level.values())) if has_several else error_rate(confidence_level)


def error_rates(confidence_level: Any, classes: Classes) -> float | Floats:
    """One for all the classes, or from a dict one for each."""
    if not isinstance(confidence_level, Mapping):
        return error_rate(confidence_level)
    levels = _by_class("confidence_level", confidence_level, classes)
    if absent := [label for k, label in enumerate(classes.values) if k not in levels]:
        raise InputError(f"confidence_level needs a level for every class, and has none for {listed(absent)}.")
    return np.array([error_rate(levels[k]) for k in range(len(classes))])


def promise(max_error: Any, assurance: Any, classes: Classes) -> Promise:
    given = _by_class("max_error", max_error, classes) if isinstance(max_error, Mapping) else {None: max_error}
    max_errors = {label: _rate("max_error", share) for label, share in given.items()}
    if (most := max(max_errors.values())) > 0.5:
        warn(
            f"With max_error={most:g}, most decisions may be wrong. "
            f"If that is the share that should be right, ask for {1 - most:g}."
        )
    if (chance := _rate("assurance", assurance)) < 0.5:
        warn(
            f"With assurance={chance:g}, the promise may well fail. "
            f"If that is the risk you accept, ask for {1 - chance:g}."
        )
    return Promise(dict(max_errors), chance)


def _rate(option: str, value: Any) -> float:
    if not _is_number(value) or not 0 < value < 1:
        hint = f" Did you mean {value / 100:g}?" if _is_number(value) and 1 < value < 100 else ""
        raise InputError(f"{option} must be between 0 and 1, and is {quoted(value)}.{hint}")
    return float(str(value) if isinstance(value, np.floating) else value)


def _by_class(option: str, by_label: Mapping[Any, Any], classes: Classes) -> dict[int, Any]:
    by_class = {}
    for label, value in by_label.items():
        if (k := classes.position_of(label)) is None:
            raise InputError(
                f"{option} names {quoted(label)}, which is not among the classes ({listed(classes.values)})."
                f"{near_match(label, classes.values)}"
            )
        if k in by_class:
            raise InputError(f"{option} names the class {quoted(classes.values[k])} twice.")
        by_class[k] = value
    if not by_class:
        raise InputError(f"{option} must be a rate, or a dict of rates by label, and is an empty dict.")
    return dict(sorted(by_class.items()))


def ranked_rows_needed(error: float) -> int:
    """The fewest ranked rows with which a p-value can be as low as `error`."""
    return math.ceil(1 / error) - 1


def one_of(option: str, value: Any, choices: Collection[str], other: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        hint = near_match(value, choices) if isinstance(value, str) else ""
        raise InputError(f"{option} must be one of {listed(choices)}{other}, and is {quoted(value)}.{hint}")
    return value


def flag(option: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{option} must be True or False, and is {quoted(value)}.")
    return bool(value)


def non_negative(option: str, value: Any) -> float:
    if not _is_number(value) or not 0 <= value < 1e12:
        raise InputError(f"{option} must be a number from 0 to 1e12, and is {quoted(value)}.")
    return float(value)


def whole_number(option: str, value: Any, least: int) -> int:
    if not _is_number(value) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number of at least {least}, and is {quoted(value)}.")
    return int(value)


def draw_count(draws: Any) -> int | None:
    """None for "auto"."""
    if isinstance(draws, str) and draws == "auto":
        return None
    if not _is_number(draws) or not isinstance(draws, Integral) or not 1 <= int(draws) <= MAX_DRAWS:
        raise InputError(f'draws must be "auto" or a whole number from 1 to {MAX_DRAWS:,}, and is {quoted(draws)}.')
    return int(draws)


def allowance(share: Any) -> float:
    if not _is_number(share) or not 0 <= share < 1:
        raise InputError(f"allowance must be at least 0 and below 1, and is {quoted(share)}.")
    return float(share)


def vote_model(given: Mapping[str, Any]) -> VoteModel:
    smoothing, accuracy = given["vote_smoothing"], given["voter_accuracy"]
    if accuracy is not None and not (_is_number(accuracy) and 0 < accuracy < 1):
        raise InputError(f"voter_accuracy must be between 0 and 1, or None, and is {quoted(accuracy)}.")
    return VoteModel(non_negative("vote_smoothing", smoothing), accuracy)


def is_precomputed(given: Mapping[str, Any]) -> bool:
    return isinstance(estimator := given.get("estimator"), str) and estimator == PRECOMPUTED


def keeps_repeats(given: Mapping[str, Any]) -> bool:
    return one_of("repeats", given["repeats"], ("once", "keep")) == "keep"


def column_name(option: str, value: Any, columns: Collection[Name]) -> Name | None:
    return None if value is None else column_names(option, [value], columns)[0]


def notation(given: Mapping[str, Any]) -> Notation | None:
    """None where nothing is given."""
    decimal, dates = given.get("decimal"), given.get("dates")
    return None if decimal is None and dates is None else Notation.given(decimal, dates)


def reading_hints(given: Mapping[str, Any], numeric: Collection[Name]) -> Hints:
    ignore_case = flag("ignore_case", given.get("ignore_case", False))
    return Hints(notation(given) or Notation(), ignore_case, numeric, subject=given.get("subject"))


def column_names(option: str, value: Any, columns: Collection[Name]) -> list[Name]:
    """One name or several, each a column of X."""
    names = list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
    known = set(columns)
    for name in names:
        if name.__hash__ is None or name not in known:
            raise InputError(f"{option} names {quoted(name)}, which is not a column of X.{near_match(name, columns)}")
    return list(dict.fromkeys(names))


def starred_columns(pattern: str, columns: Iterable[Name]) -> dict[str, str]:
    """Those that fit a pattern such as "p_*", each under what its `*` stands for."""
    before, star, after = pattern.partition("*")
    fitting = re.compile(f"{re.escape(before)}(.+){re.escape(after)}", re.IGNORECASE)
    matches = (fitting.fullmatch(name) for name in columns if star and isinstance(name, str))
    return {match[1]: match[0] for match in matches if match}


def seed_from(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state) % 2**60
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**60))
    if random_state is not None and not isinstance(random_state, np.random.RandomState):
        raise InputError(f"random_state must be an integer, a NumPy generator or None, and is {quoted(random_state)}.")
    from sklearn.utils import check_random_state  # slow to import

    return int(check_random_state(random_state).randint(2**60, dtype=np.int64))


def thread_count(n_jobs: Any) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of threads, -1 for every core, or None, and is {quoted(n_jobs)}.")
    if n_jobs is None or int(n_jobs) > 0:
        return int(n_jobs or 1)
    from joblib import effective_n_jobs  # slow to import

    return effective_n_jobs(n_jobs)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
