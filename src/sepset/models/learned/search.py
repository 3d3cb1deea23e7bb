"""Which count tables to keep: start from single columns, and grow the useful ones by a column at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sepset.models.learned.gains import growth_gains, table_scores
from sepset.models.learned.weights import Fit, fit_weights
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.hashing import distinct, row_keys
from sepset.runtime.progress import tracked
from sepset.runtime.threads import in_threads

ROUNDS = 8
PER_ROUND = 8
PARENTS = 32  # the heaviest tables, which may grow in a round, as may the newest
WIDEST = 8
MOST_FEATURES = 128
PENALTY = 35.0
WORTHWHILE = 0.003  # the share of the log loss that a frozen term must save
ROUND_WORK = 30_000_000  # rows times features times parents
CONVINCING = 8.0  # the gain that chance seldom reaches; few rows must do with less

ROWS_PER_CELL = 5
SOLITARY = -1

FeatureNumbers = tuple[int, ...]  # a table


@dataclass(frozen=True)
class Found:
    tables: list[FeatureNumbers]
    weights: Floats
    scores: Array  # (classes, rows), of the tables
    single_weights: Floats  # the same before any table was grown
    single_scores: Array
    shares_weight: float
    term_weights: Floats


class Search:
    """`levels` numbers each feature's values from 0. Features of one source never share a table.

    Those of source SOLITARY stay single: with others, their many values would make a table grow with the rows.
    """

    def __init__(self, levels: Ints, sources: Ints, labels: Ints, shares: Floats, threads: int) -> None:
        self.levels, self.sources, self.labels, self.threads = levels, sources, labels, threads
        self.logs = np.log1p(np.arange(len(labels) + 1) / shares[:, None]).astype(np.float32)
        self.tables: list[FeatureNumbers] = []
        self.cells: list[Ints] = []
        self.shares, self.n_given = shares, 1
        self.parts, self.centre = np.empty((0, len(shares), len(labels)), np.float32), np.zeros(0)
        everyone = np.zeros(len(labels), np.int32)
        proba = np.tile(shares.astype(np.float32)[:, None], len(labels))
        alone = growth_gains(
            everyone, table_scores(everyone, labels, self.logs), levels, labels, proba, self.logs, PENALTY
        )
        self.by_use = np.argsort(-alone, kind="stable")

    def run(self, term_scores: Sequence[Array] = (), term_weights: Sequence[float] = ()) -> Found:
        """Given the scores of terms that never saw these rows, the tables are chosen to mend them.

        `term_weights` are what the terms would get without any table.
        """
        self.n_given = 1 + len(term_scores)  # the class shares and the terms come before the tables
        room = self.n_given + min(len(self.levels), MOST_FEATURES) + ROUNDS * PER_ROUND
        self.parts, self.centre = np.empty((room, *self.parts.shape[1:]), np.float32), np.zeros(room)
        self.parts[0], self.centre[: self.n_given] = np.log(self.shares)[:, None], [1.0, *term_weights]
        for place, scores in enumerate(term_scores, 1):
            self.parts[place] = scores
        features = np.sort(self.by_use[:MOST_FEATURES])
        for feature in features.tolist():
            self._add((feature,), self.levels[feature])
        # Spare rows mean a large table. A cluster whose cells seldom repeat would go on growing with it.
        most_cells = len(self.labels) // (ROWS_PER_CELL if term_scores else 1)
        singles = fit = self._refit(np.zeros(0), steps=6)
        for _ in tracked(range(ROUNDS), "Choosing tables", ROUNDS):
            if not self._grow(features, fit, most_cells):
                break
            before, fit = fit, self._refit(fit.weights, steps=2)
            if term_scores and before.loss - fit.loss < WORTHWHILE * fit.loss / 2:
                break
        fit = self._refit(fit.weights, steps=4)
        for term in range(self.n_given - 1, 0, -1):  # the tables may have made a term needless
            kept, self.parts[term] = (self.parts[term].copy(), self.centre[term]), 0
            self.centre[term] = 0
            without = self._refit(np.where(np.arange(len(fit.weights)) == term, 0, fit.weights), steps=3)
            if without.loss - fit.loss < WORTHWHILE * fit.loss:
                fit = without
            else:
                self.parts[term], self.centre[term] = kept
        weights = fit.weights
        both = np.array([weights, np.pad(singles.weights, (0, len(weights) - len(singles.weights)))])[:, self.n_given :]
        scores = np.tensordot(both.astype(np.float32), self.parts[self.n_given : len(weights)], 1)
        return Found(self.tables, both[0], scores[0], both[1], scores[1], weights[0], weights[1 : self.n_given])

    def _add(self, cluster: FeatureNumbers, cells: Ints) -> None:
        self.parts[self.n_given + len(self.tables)] = table_scores(cells, self.labels, self.logs)
        self.tables.append(cluster)
        self.cells.append(cells)

    def _refit(self, known: Floats, steps: int) -> Fit:
        size = self.n_given + len(self.tables)
        centre = self.centre[:size]
        start = np.concatenate([known, centre[len(known) :]])
        return fit_weights(self.parts[:size], self.labels, start, centre, np.full(size, PENALTY), steps, self.threads)

    def _gains(self, cells: Ints, scores: Array, features: Ints, fit: Fit) -> Floats:
        return growth_gains(cells, scores, self.levels[features], self.labels, fit.proba, self.logs, PENALTY)

    def _grow(self, features: Ints, fit: Fit, most_cells: int) -> bool:
        n_parents = min(PARENTS, max(ROUND_WORK // max(len(self.labels) * len(features), 1), PER_ROUND))
        heaviest = np.argsort(-fit.weights[self.n_given :], kind="stable")[:n_parents].tolist()
        known, plans = set(self.tables), []
        for table in sorted({*heaviest, *range(len(self.tables))[-PER_ROUND:]}):
            cluster = self.tables[table]
            if self.sources[cluster[0]] == SOLITARY:
                continue
            free = features[~np.isin(self.sources[features], [SOLITARY, *self.sources[list(cluster)]])].tolist()
            children = {feature: tuple(sorted((*cluster, feature))) for feature in free if len(cluster) < WIDEST}
            children = {feature: child for feature, child in children.items() if child not in known}
            known.update(children.values())
            plans.append((table, children))

        def judge(plan: tuple[int, dict[int, FeatureNumbers]]) -> list[tuple[float, int, int, FeatureNumbers]]:
            table, children = plan
            gains = self._gains(self.cells[table], self.parts[self.n_given + table], np.array([*children], int), fit)
            return [
                (-gain, table, *child)
                for gain, child in zip(gains, children.items(), strict=True)
                if gain > min(CONVINCING, len(self.labels) / 400)
            ]

        size = len(self.tables)
        options = sorted(option for options in in_threads(judge, plans, self.threads) for option in options)
        for _, table, feature, child in options[: 8 * PER_ROUND]:
            pairs = row_keys(self.levels[feature : feature + 1].astype(np.uint64), start=self.cells[table])
            first, cells = distinct(pairs)
            if len(first) <= most_cells:
                self._add(child, cells)
            if len(self.tables) == size + PER_ROUND:
                break
        return len(self.tables) > size
