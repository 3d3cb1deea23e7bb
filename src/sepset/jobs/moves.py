"""What moved, in words: a signal's levels since its evidence began to rise, beside the ranked rows'."""

from typing import Any, NamedTuple

import numpy as np

from sepset.errors import listed, quoted
from sepset.fitted.signals import COLUMN, FIT, SHARES, TYPICALITY, Signal
from sepset.runtime.arrays import Ints


class Move(NamedTuple):
    kind: str  # "column", "class shares", "predictions", "fit" or "typicality"
    names: list[Any]  # the column, or the classes
    row: Any  # at which its own evidence was enough for an alarm
    words: str


def move_of(signal: Signal, before: Ints, since: Ints, row: Any, is_labelled: bool) -> Move:
    was, now = (counts / max(int(counts.sum()), 1) for counts in (before, since))
    surprise = (now - was) / np.sqrt((was + now) / 2 * (1 - (was + now) / 2) + 1e-9)
    level, n_ordered = int(surprise.argmax()), signal.n_ordered
    lower = (now - was)[:n_ordered].cumsum()  # how much more lies below each cut
    is_lower = bool(lower.max(initial=0) > -lower.min(initial=0))
    if signal.kind == TYPICALITY:
        return Move(
            signal.kind, [], row, f"The rows are {'more alike' if is_lower else 'less typical'} than in training."
        )
    if signal.kind == FIT:
        rows = f"Rows {'of' if is_labelled else 'predicted as'} {listed(signal.name)}"
        return Move(
            signal.kind, signal.name, row, f"{rows} get a {'lower' if is_lower else 'higher'} probability for it."
        )
    change = f"{now[level]:.0%} of the rows, against {was[level]:.0%} in training"
    if signal.kind != COLUMN:
        names, verb = signal.levels[level], "are" if signal.kind == SHARES else "are predicted as"
        return Move(signal.kind, names, row, f"More rows {verb} {listed(names)}: {change}.")
    column = f"Column {quoted(signal.name)} has"
    if level >= n_ordered:
        return Move(signal.kind, [signal.name], row, f"{column} {signal.levels[level]} in {change}.")
    is_both_ways = min(lower.max(), -lower.min()) > np.abs(lower).max() / 2
    how = "another spread of" if is_both_ways else "lower" if is_lower else "higher"
    return Move(signal.kind, [signal.name], row, f"{column} {how} values than in training.")
