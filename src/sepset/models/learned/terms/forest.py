"""A random forest that scikit-learn grows, kept as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sepset.models.learned.term import Block, Lesson, Term
from sepset.models.learned.trees import SHAPE_FIELDS, TOP_LEVEL, Trees, restored_shapes, tree_inputs
from sepset.runtime.arrays import Array, Floats, Ints
from sepset.runtime.forms import ArrayOf, Fields, Sizes, lengths, starts_of

TREES, ROWS_PER_TREE = 64, 6_000
IMPORTANCE_TREES, IMPORTANCE_ROWS, IMPORTANCE_INPUTS = 16, 2_000, 0.3  # the last is the share tried at a split
SMOOTHING = 0.03


@dataclass(frozen=True)
class Forest(Term):
    trees: Trees
    shares: Array  # of the classes

    name, description, usual_weight, cost = "forest", "a forest", 1.2, 20
    reads_inputs = False
    form = Fields(
        **SHAPE_FIELDS,
        n_votes=lengths("nodes", adds_up_to="votes"),
        classes=ArrayOf("u2", "votes", within=(0, "classes")),
        votes=ArrayOf("f4", "votes", within=(0, 2)),
        shares=ArrayOf("f4", "classes", within=(1e-12, 2)),
    )

    def __call__(self, rows: Block) -> Array:
        votes = self.trees.total_votes(rows.levels, len(self.shares))
        return _evidence(votes / np.float32(len(self.trees.roots)), self.shares)

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array]:
        """A row's held-out score comes from the trees that were not grown on it."""
        n_rows, shares, parts = len(lesson.labels), lesson.shares.astype(np.float32), []
        votes, voters = np.zeros((len(shares), n_rows), np.float32), np.zeros(n_rows, np.float32)
        for tree, rows in grow(lesson, TREES, "sqrt", ROWS_PER_TREE):
            parts.append(_as_arrays(tree, lesson))
            out_of_bag = np.bincount(rows, minlength=n_rows) == 0
            votes += parts[-1].total_votes(lesson.rows.levels, len(shares)) * out_of_bag
            voters += out_of_bag
        return cls(Trees.joined(parts), shares), _evidence(votes / np.maximum(voters, 1), shares)

    def stored(self) -> dict[str, Any]:
        trees = self.trees
        return {
            **trees.stored_shapes(),
            "n_votes": np.diff(trees.starts),
            "classes": trees.classes,
            "votes": trees.votes,
            "shares": self.shares,
        }

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        starts = starts_of(fields["n_votes"], np.int32)
        trees = Trees(*restored_shapes(fields, sizes["columns"]), starts, fields["classes"], fields["votes"])
        return cls(trees, fields["shares"])


def column_importance(lesson: Lesson) -> Floats:
    """By a few quick trees, with a little for every column."""
    importance = sum(
        tree.feature_importances_ for tree, _ in grow(lesson, IMPORTANCE_TREES, IMPORTANCE_INPUTS, IMPORTANCE_ROWS)
    )
    by_input = importance + np.full(len(lesson.input_columns), 1e-3)
    return np.asarray(np.bincount(lesson.input_columns, by_input, len(lesson.rows.levels)), np.float64)


def grow(lesson: Lesson, n_trees: int, features: str | float, most_rows: int) -> Iterator[tuple[Any, Ints]]:
    """Trees, each with the rows that it was grown on."""
    from sklearn import config_context
    from sklearn.tree import DecisionTreeClassifier

    X, n_rows = tree_inputs(lesson), len(lesson.labels)
    random = np.random.RandomState(lesson.seed % 2**32)
    for _ in range(n_trees):
        rows, copies = np.unique(random.randint(n_rows, size=min(n_rows, most_rows)), return_counts=True)
        tree = DecisionTreeClassifier(max_features=features, random_state=random)
        with config_context(skip_parameter_validation=True):
            yield tree.fit(X[rows].astype(np.float32, order="F"), lesson.labels[rows], copies, check_input=False), rows


def _as_arrays(fitted: Any, lesson: Lesson) -> Trees:
    tree = fitted.tree_  # built depth first, so a left child follows its parent
    is_leaf, level = tree.children_right < 0, lesson.input_levels[np.maximum(tree.feature, 0)]
    lowest = np.where(is_leaf, 0, np.where(level < 0, np.floor(tree.threshold) + 1, level))
    span = np.where(is_leaf | (level < 0), TOP_LEVEL, 0)
    onward = np.where(is_leaf, np.arange(len(is_leaf)), tree.children_right)
    nodes = np.column_stack([lesson.input_columns[np.maximum(tree.feature, 0)], lowest, span, onward]).astype(np.uint16)
    values = tree.value[:, 0] * is_leaf[:, None]
    leaves, classes = np.nonzero(values)
    starts = leaves.searchsorted(np.arange(len(nodes) + 1)).astype(np.int32)
    votes = values[leaves, classes].astype(np.float32)
    return Trees(np.zeros(1, np.int32), nodes, starts, fitted.classes_[classes].astype(np.uint16), votes)


def _evidence(proba: Array, shares: Array) -> Array:
    return np.log(proba / shares[:, None] + np.float32(SMOOTHING))
