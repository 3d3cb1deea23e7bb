"""All that is made of a poll: the probabilities, the workers' reliability, and the items that look mislabelled."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sepset.crowd.ballots import UNKNOWN, Ballots
from sepset.crowd.cells import CellScores
from sepset.crowd.inference import MOST_ROUNDS, Inferred, from_votes, with_cells
from sepset.crowd.poll import Poll
from sepset.crowd.shared_errors import weight_of_cells
from sepset.crowd.truth_check import TruthCheck, humbled
from sepset.crowd.workers import Workers
from sepset.encoding.columns import Numbers, object_array
from sepset.encoding.deciding import Hints, decide_types, sample_size
from sepset.encoding.frames import Frame
from sepset.encoding.records import Records
from sepset.errors import GuaranteeWarning, SepsetWarning, suppress_warnings, warn
from sepset.fitted.design_rows import design_positions
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.blas import limit_blas_threads

FEWEST_FOR_CELLS = 30  # items with a second opinion
ABOVE_CHANCE, MOST_COMPARED = 2.0, 50_000  # standard errors, and items
NEGLIGIBLE = 1e-6  # a probability that is not worth a model's memory
CONTRADICTED = 0.1  # the cells' probability of the voted label, as a share of their likeliest one's
NOTABLY_LESS = 0.7  # a weight of the cells that is worth a mention
GUESSING = 0.25  # the share of the way from blind answers to right ones


@dataclass(frozen=True)
class Study:
    poll: Poll
    inferred: Inferred
    probabilities: Floats  # (the poll's rows, classes)
    reliabilities: Floats  # by worker; NaN if the votes cannot show them
    by_chance: Floats  # by worker: the reliability of the same labels given blindly
    truth_check: TruthCheck | None

    @classmethod
    def of(cls, poll: Poll, table: Frame | None, scores: Floats | None, seed: int, threads: int) -> Study:
        """`scores` stand in for a model of the cells: a fitted model's log-probabilities, for the poll's rows."""
        ballots, check = poll.ballots, None
        if not _can_judge_workers(ballots):
            shares = ballots.with_truth(ballots.vote_shares)
            unknown = np.full(ballots.n_workers, np.nan)
            return cls(poll, Inferred(shares, shares), shares[: len(poll.rows)], unknown, unknown, None)
        with limit_blas_threads():
            workers = Workers(ballots)
            inferred = _with_table(poll, workers, from_votes(ballots, workers), table, scores, seed, threads)
            beliefs = inferred.beliefs
            if len(known := np.flatnonzero((ballots.truth != UNKNOWN) & (ballots.sizes > 0))):
                check = TruthCheck.of(beliefs[known], ballots.truth[known])
                beliefs = humbled(beliefs, known, ballots.truth[known]) if check.is_too_sure else beliefs
        beliefs = ballots.with_truth(beliefs)
        kept = np.where(beliefs < NEGLIGIBLE, 0, beliefs)[: len(poll.rows)]
        return cls(poll, inferred, kept / kept.sum(axis=1, keepdims=True), *workers.reliabilities(beliefs), check)

    @property
    def workers(self) -> dict[str, Any]:
        """As columns, with the least reliable first."""
        order, ballots = np.argsort(self.reliabilities, kind="stable"), self.poll.ballots
        return {
            "worker": object_array(self.poll.worker_names)[order].tolist(),
            "votes": np.bincount(ballots.workers)[order],
            "reliability": self.reliabilities[order],
            "by_chance": self.by_chance[order],
        }

    @property
    def contradicted(self) -> dict[str, Any]:
        """As columns: the items whose cells speak strongly against the label that won their votes, strongest first."""
        n_rows, classes = len(self.poll.rows), self.poll.classes.values
        of_votes, of_cells = self.inferred.of_votes[:n_rows], self.inferred.of_cells
        of_cells = np.ones_like(of_votes) if of_cells is None else of_cells
        voted = of_votes.argmax(axis=1)
        support = of_cells[np.arange(n_rows), voted]
        has_won = (of_votes.max(axis=1) > 0.5) & (self.poll.ballots.counts[np.arange(n_rows), voted] > 0)
        found = np.flatnonzero(has_won & (support < CONTRADICTED * of_cells.max(axis=1)))
        found = found[support[found].argsort(kind="stable")]
        return {
            "item": self.poll.item_names.take(self.poll.rows[found]).as_objects(),
            "voted": classes[voted[found]].tolist(),
            "cells_say": classes[of_cells[found].argmax(axis=1)].tolist(),
            "by_votes": of_votes[found, voted[found]],
            "by_cells": support[found],
            "by_both": self.probabilities[found, voted[found]],
        }

    def summary(self) -> list[str]:
        ballots, n_rows = self.poll.ballots, len(self.poll.rows)
        lines = [f"{len(ballots.items):,} votes by {ballots.n_workers:,} worker(s), on {ballots.n_items:,} items."]
        if n_rows < ballots.n_items:
            lines.append(
                f"{ballots.n_items - n_rows:,} of those are not in the table, and only show the workers' skill."
            )
        if not np.isnan(self.reliabilities).any():
            accuracy = np.average(self.reliabilities, weights=np.bincount(ballots.workers))
            n_guessing = np.count_nonzero(self.reliabilities - self.by_chance < GUESSING * (1 - self.by_chance))
            guessing = f", and {n_guessing:,} worker(s) do little better than guessing" if n_guessing else ""
            lines.append(f"About {accuracy:.0%} of the votes seem right{guessing}.")
        if self.inferred.of_cells is not None:
            lines.append(f"The cells contradict the votes on {len(self.contradicted['item']):,} item(s).")
        if weight_of_cells(self.inferred.shared_error) < NOTABLY_LESS:
            lines.append("Workers may go wrong where the cells mislead too, so the cells were given less say.")
        if self.truth_check is None:
            lines.append("No true label checks this: a bias that the workers share would pass unseen.")
        else:
            mended = " So all the probabilities were made less sure." if self.truth_check.is_too_sure else ""
            lines.append(f"{self.truth_check}{mended}")
        return lines


def _can_judge_workers(ballots: Ballots) -> bool:
    """Warns if not."""
    if not ballots.has_second_opinion.any():
        cause = "No item has two votes, or a vote and a true label"
    elif not _agree_beyond_chance(ballots):
        cause = "The workers agree no more often than chance has them"
    else:
        return True
    warn(
        f"{cause}, so nothing shows who is right. Each label gets its share of the votes, and sets will cover a "
        "worker's answer, which need not be the truth.",
        GuaranteeWarning,
    )
    return False


def _agree_beyond_chance(ballots: Ballots) -> bool:
    """Or might: few items get the benefit of the doubt."""
    items = np.flatnonzero(ballots.has_second_opinion)
    items = items[:: -(-len(items) // MOST_COMPARED)]
    opinions = ballots.counts[items] + (np.arange(ballots.n_classes) == ballots.truth[items, None])
    sizes = opinions.sum(axis=1)
    agreement = np.einsum("ik,ik->i", opinions, opinions - 1) / (sizes * (sizes - 1))
    shares = (1 / sizes) @ opinions / len(sizes)
    excess, error = agreement.mean() - shares @ shares, agreement.std() / np.sqrt(len(sizes))
    return bool(len(sizes) < FEWEST_FOR_CELLS or excess >= ABOVE_CHANCE * error)


def _with_table(
    poll: Poll, workers: Workers, start: Inferred, table: Frame | None, scores: Floats | None, seed: int, threads: int
) -> Inferred:
    if scores is not None:
        return with_cells(poll.ballots, workers, start, lambda *_: CellScores.of_model(scores), n_rounds=1)
    n_checked = int(poll.ballots.has_second_opinion.sum())
    if table is None or not poll.features or min(len(poll.rows), n_checked) < FEWEST_FOR_CELLS:
        return start
    cells = _typed_cells(poll, table, seed)

    def read_cells(number: int, labels: Ints) -> CellScores | None:
        return CellScores.held_out(cells, labels[: cells.n_rows], len(poll.classes), seed + number, threads)

    return with_cells(poll.ballots, workers, start, read_cells, MOST_ROUNDS)


def _typed_cells(poll: Poll, table: Frame, seed: int) -> Frame:
    """The features of the poll's rows, with uncertain cells drawn once."""
    records = Records(table, poll.features, Numbers(np.zeros(table.n_rows)), seed=seed)
    cells, _ = records.completed(poll.rows)
    if all(name in table.types for name in poll.features):
        return cells
    sample, _ = records.completed(
        poll.rows[design_positions(cells.n_rows, sample_size(cells.n_rows, len(cells.names)), 0)]
    )
    with suppress_warnings(SepsetWarning):  # the fit that follows says what it cannot read
        return cells.read_as(decide_types(sample, cells.names, Hints()))
