"""A table of votes, matched with the table of the items' cells."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.crowd.ballots import UNKNOWN, Ballots
from sepset.crowd.given_truth import names_a_column, numbered_truth, placed_truth
from sepset.crowd.layouts import CastVotes, VoteColumns, cast_votes
from sepset.crowd.matching import Items
from sepset.encoding.columns import Column, object_array
from sepset.encoding.frames import Frame, Name
from sepset.encoding.labels import Classes
from sepset.errors import InputError, near_match, quoted, warn
from sepset.limits import MAX_VOTE_CELLS, check_limit
from sepset.runtime.arrays import Ints
from sepset.runtime.hashing import distinct, row_keys

STRAY_VOTES, USUAL_VOTES, MOST_STRAYS = 2, 20, 50
MOST_CHANGED = 0.2  # the share of the votes that may be a worker's second thoughts


@dataclass(frozen=True)
class Poll:
    """The first items are the table's `rows`. Without a table, all are."""

    ballots: Ballots
    classes: Classes
    worker_names: list[Any]
    item_names: Column  # by row of the table, or by item if there is none
    rows: Ints  # those that have a vote or a true label
    features: list[Name]  # the table's columns, but for the item and the truth

    @property
    def unvoted(self) -> Ints:
        return np.setdiff1d(np.arange(len(self.item_names)), self.rows, assume_unique=True)

    @property
    def true_labels(self) -> list[Any]:
        """Of the `rows`, with None where there is none."""
        return object_array([*self.classes.values.tolist(), None])[self.ballots.truth[: len(self.rows)]].tolist()

    @classmethod
    def of(
        cls,
        votes: Frame,
        table: Frame | None,
        columns: VoteColumns,
        truth: Any,
        ignore_case: bool = False,
        known: Classes | None = None,
    ) -> Poll:
        """Labels are spelled as the `known` classes of a model are, which are then among the poll's."""
        truth_column = truth if names_a_column(truth) else None
        cast = cast_votes(votes, columns, truth_column, ignore_case)
        _warn_of_slips(cast)
        items, classes = Items.of(votes, table, columns, cast), _all_classes(cast.classes, known)
        n_items, n_rows = items.numbers.size, len(items.names)
        true_labels = np.full(n_items, UNKNOWN)
        if truth is not None:
            true_labels, classes = numbered_truth(*_placed(truth, votes, table, columns, items), n_items, classes)
        check_limit(n_items * len(classes), MAX_VOTE_CELLS, "items times labels", "Take the items in parts.")

        kept = _one_each(items.of_row[cast.rows], cast)
        of_vote, is_used = items.of_row[cast.rows[kept]], true_labels != UNKNOWN
        is_used[n_rows:] = False  # outside the table, a true label is of use only beside votes
        is_used[of_vote] = True
        ballots = Ballots.of(
            items=(is_used.cumsum() - 1)[of_vote],
            workers=cast.workers[kept],
            labels=np.array(list(map(classes.position_of, cast.classes.values)))[cast.labels[kept]],
            truth=true_labels[is_used],
            n_workers=len(cast.worker_names),
            n_classes=len(classes),
        )
        not_features = (columns.table_item, truth_column)
        features = [] if table is None else [name for name in table.names if name not in not_features]
        return cls(ballots, classes, cast.worker_names, items.names, np.flatnonzero(is_used[:n_rows]), features)


def _warn_of_slips(cast: CastVotes) -> None:
    """A label that was typed otherwise once or twice would be a class of its own."""
    labels, counts = cast.classes.values, np.bincount(cast.labels, minlength=len(cast.classes))
    usual = [label for label in labels[counts > USUAL_VOTES] if isinstance(label, str)]
    for at in np.flatnonzero(counts <= STRAY_VOTES)[:MOST_STRAYS]:
        if hint := near_match(labels[at], usual):
            warn(f"The label {quoted(labels[at])} has {counts[at]} vote(s), and is taken for a class.{hint}")
            return


def _all_classes(voted: Classes, known: Classes | None) -> Classes:
    return voted if known is None else known.including(own for own in voted.values if known.position_of(own) is None)


def _placed(truth: Any, votes: Frame, table: Frame | None, columns: VoteColumns, items: Items) -> tuple[Ints, Column]:
    """A column of the table goes before one of the votes."""
    if names_a_column(truth) and truth in votes.positions and (table is None or truth not in table.positions):
        return items.of_row, votes.raw(truth)
    if table is None:
        table = votes if columns.label is None else Frame(np.empty((len(items.names), 0)))
    return placed_truth(truth, table, items.numbers, columns.item)


def _one_each(items: Ints, cast: CastVotes) -> Ints:
    """The votes to keep: each named worker's last on each item, since a worker does not err afresh."""
    is_anonymous = np.array([name is None for name in cast.worker_names])[cast.workers]
    voters = np.where(is_anonymous, len(cast.worker_names) + np.arange(len(items)), cast.workers)
    first, same = distinct(row_keys(voters[None].astype(np.uint64), start=items)[::-1])
    last = len(items) - 1 - first
    if n_repeated := len(items) - len(last):
        n_changed = np.count_nonzero(cast.labels != cast.labels[last][same[::-1]])
        if n_changed > MOST_CHANGED * len(items):
            raise InputError(
                f"In {n_changed:,} of {len(items):,} votes, a worker gives an item more than one label. If the votes "
                "answer several questions, keep one. If `worker` does not tell the workers apart, leave it out."
            )
        warn(
            f"{n_repeated:,} vote(s) are followed by another of the same worker on the same item, "
            f"{n_changed:,} with a different label. Only the last counts."
        )
    return last[::-1]
