"""How each worker answers each true class, after Dawid and Skene, and so how likely each item's votes are.

A worker's confusions are shrunk toward the crowd's, with the odds of a right answer scaled to that worker's skill. The
crowd's are shrunk toward errors that fall evenly. An item is left out of all that its own votes are judged by, or a
worker with few votes would be vouched for by those very votes.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sepset.crowd.ballots import Ballots
from sepset.limits import MAX_VOTE_CELLS, check_limit
from sepset.runtime.arrays import Floats, Ints
from sepset.runtime.compiled import check_shapes, inlined, kernel, uint32

# How many votes each prior is worth.
CONFUSION_PRIOR, SKILL_PRIOR, CROWD_PRIOR, ACCURACY_PRIOR = 30.0, 8.0, 10.0, 4.0
PRIOR_ACCURACY = 0.8
LEAST_LIKELIHOOD, VOTES_PER_SCALING = 1e-200, 4  # beside an item's likeliest class; both keep products in range


class Habits(NamedTuple):
    """A habit is a worker together with a label that they have used. Only those take memory."""

    starts: Ints  # by item
    habits: Ints  # by vote
    workers: Ints  # by habit
    labels: Ints  # by habit
    counts: Floats  # votes, as (items, classes)


class Tallies(NamedTuple):
    """Expected numbers of votes. In the first four, the last axis is the true class."""

    by_habit: Floats
    by_worker: Floats
    by_label: Floats
    overall: Floats
    hits: Floats  # by worker: votes that are right
    usual_hits: Floats  # by worker: those that the crowd would have had right, on the same items
    sizes: Floats  # by worker
    usual_accuracy: Floats  # the crowd's, by class
    accuracy: float


class Workers:
    def __init__(self, ballots: Ballots) -> None:
        n_classes, n_workers = ballots.n_classes, ballots.n_workers
        habits, of_vote = np.unique(ballots.workers * n_classes + ballots.labels, return_inverse=True)
        check_limit(len(habits) * n_classes, MAX_VOTE_CELLS, "workers' confusions to estimate", "Merge some labels.")
        self._layout = Habits(ballots.starts, of_vote, habits // n_classes, habits % n_classes, ballots.counts)
        self._habits = ballots.by_item(of_vote, len(habits)).T
        self._of_workers, self._of_labels = (
            sparse.csr_array((np.ones(len(habits)), (owners, np.arange(len(habits)))), (size, len(habits)))
            for owners, size in ((self._layout.workers, n_workers), (self._layout.labels, n_classes))
        )

    def tallies(self, beliefs: Floats) -> Tallies:
        """If the items' true labels have these (items, classes) probabilities."""
        workers, labels = self._layout.workers, self._layout.labels
        by_habit = self._habits @ beliefs
        by_worker, by_label = self._of_workers @ by_habit, self._of_labels @ by_habit
        hits = np.bincount(workers, by_habit[np.arange(len(labels)), labels]).astype(np.float64)
        sizes = by_worker.sum(axis=1)
        accuracy = (hits.sum() + ACCURACY_PRIOR * PRIOR_ACCURACY) / (sizes.sum() + ACCURACY_PRIOR)
        overall = by_label.sum(axis=0)
        usual = (by_label.diagonal() + CROWD_PRIOR * accuracy) / (overall + CROWD_PRIOR)
        usual_hits = (by_worker * usual).sum(axis=1)
        return Tallies(by_habit, by_worker, by_label, overall, hits, usual_hits, sizes, usual, float(accuracy))

    def likelihoods(self, beliefs: Floats) -> Floats:
        """Of each item's votes under each true class, as (items, classes), with each item's largest scaled to 1."""
        out = np.empty_like(beliefs)
        _fill_likelihoods(self._layout, self.tallies(beliefs), beliefs, out)
        return out

    def reliabilities(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """By worker, the chance of a right vote, and what it would be if they gave the same labels blindly."""
        tallies, labels = self.tallies(beliefs), self._layout.labels
        workers, sizes = self._layout.workers, tallies.sizes
        blind_hits = np.bincount(workers, tallies.by_habit.sum(axis=1) * tallies.by_worker[workers, labels]) / sizes
        prior_blind = tallies.by_label.sum(axis=1) @ tallies.overall / sizes.sum() ** 2
        return (
            (tallies.hits + SKILL_PRIOR * tallies.accuracy) / (sizes + SKILL_PRIOR),
            (blind_hits + SKILL_PRIOR * prior_blind) / (sizes + SKILL_PRIOR),
        )


@kernel
def _fill_likelihoods(layout: Habits, tallies: Tallies, beliefs: Floats, out: Floats) -> None:
    n_items, n_classes = beliefs.shape
    n_habits, n_workers = len(layout.labels), len(tallies.sizes)
    check_shapes(out.shape == beliefs.shape and layout.counts.shape == beliefs.shape)
    check_shapes(len(layout.starts) == n_items + 1 and layout.starts[n_items] == len(layout.habits))
    check_shapes(tallies.by_habit.shape == (n_habits, n_classes) and len(layout.workers) == n_habits)
    check_shapes(tallies.by_worker.shape == (n_workers, n_classes) and tallies.by_label.shape == (n_classes, n_classes))
    check_shapes(len(tallies.overall) == len(tallies.usual_accuracy) == n_classes)
    check_shapes(len(tallies.hits) == len(tallies.usual_hits) == n_workers)
    even_error = (1 - tallies.accuracy) / max(n_classes - 1, 1)
    prior_hits, prior_misses = SKILL_PRIOR * tallies.accuracy, SKILL_PRIOR * (1 - tallies.accuracy)
    overall, usual_accuracy = tallies.overall, tallies.usual_accuracy
    for item in range(n_items):
        own, likelihood, usual_hit = beliefs[item], out[item], 0.0
        n_votes = layout.starts[item + 1] - layout.starts[item]
        for k in range(n_classes):
            likelihood[k] = 1.0
            usual_hit += own[k] * usual_accuracy[k]
        for vote in range(layout.starts[item], layout.starts[item + 1]):
            habit = uint32(layout.habits[vote])
            worker, label = uint32(layout.workers[habit]), uint32(layout.labels[habit])
            n_alike, n_others = layout.counts[item, label], tallies.sizes[worker] - 1
            hits, usual_hits = tallies.hits[worker] - own[label], tallies.usual_hits[worker] - usual_hit
            skill = (hits + prior_hits) / (n_others - hits + prior_misses)
            skill /= (usual_hits + prior_hits) / (n_others - usual_hits + prior_misses)
            of_habit, of_worker, of_label = tallies.by_habit[habit], tallies.by_worker[worker], tallies.by_label[label]
            for k in range(n_classes):
                even, gain = (tallies.accuracy, skill) if k == label else (even_error, 1.0)
                # The prior of the worker's confusion is the first of these over the second, which saves two divisions.
                above = (of_label[k] - n_alike * own[k] + CROWD_PRIOR * even) * gain
                below = (overall[k] - n_votes * own[k] + CROWD_PRIOR) * (1 + (skill - 1) * usual_accuracy[k])
                likelihood[k] *= ((of_habit[k] - own[k]) * below + CONFUSION_PRIOR * above) / (
                    (of_worker[k] - own[k] + CONFUSION_PRIOR) * below
                )
            if (vote - layout.starts[item]) % VOTES_PER_SCALING == VOTES_PER_SCALING - 1:
                _scale(likelihood)
        _scale(likelihood)


@inlined
def _scale(likelihood: Floats) -> None:
    largest = 0.0
    for k in range(len(likelihood)):
        largest = max(largest, likelihood[k])
    scale = 1 / largest
    for k in range(len(likelihood)):
        likelihood[k] = max(likelihood[k] * scale, LEAST_LIKELIHOOD)
