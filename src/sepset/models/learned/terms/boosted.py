"""Gradient-boosted trees that LightGBM grows, a set for each fold, kept as plain arrays and averaged."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sepset.errors import warn
from sepset.models.learned.contrasts import Contrasts
from sepset.models.learned.lightgbm_text import trees_from
from sepset.models.learned.term import FOLDS, Block, Lesson, Term
from sepset.models.learned.trees import (
    COLUMN,
    LOWEST,
    ONWARD,
    SHAPE_FIELDS,
    SPAN,
    Trees,
    restored_shapes,
    tree_inputs,
)
from sepset.runtime.arrays import Array, Bools
from sepset.runtime.compiled import check_shapes, kernel
from sepset.runtime.forms import MODERATE, ArrayOf, Fields, Sizes, Stored, require
from sepset.runtime.threads import in_threads

FEWEST_ROWS = 300
FEWEST_ROUNDS, MOST_ROUNDS, PATIENCE, LEAST_GAIN = 10, 300, 8, 3e-4  # the last is in nats per row
MOST_WORK, COLUMNS_LIKE_A_ROW = 800_000_000, 20  # trees times rows times (columns and so many more), in one fold
MOST_NODES = 256  # in a tree, so that a row's place in it fits in a byte
FEWEST_SWEPT, SWEPT_AT_ONCE = 32, 2_048  # rows
SETTINGS = {
    "learning_rate": 0.25,  # high, since averaging the folds smooths the steps
    "num_leaves": 48,
    "min_data_in_leaf": 5,
    "min_gain_to_split": 0.1,
    "lambda_l2": 5.0,
    "max_delta_step": 2.0,
    "feature_fraction": 0.5,
    "zero_as_missing": True,  # a gap's level, which may then go either way
    "min_data_in_bin": 1,
    "num_threads": 1,  # with more, the trees would depend on how many
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Boosted(Term):
    trees: Trees  # every node has one vote, and those of a tree are all for one class
    contrasts: Contrasts  # further columns that the trees read
    n_classes: int

    name, description, usual_weight, cost = "boosted", "boosted trees", 1.0, 60
    reads_inputs, shares_out_folds = False, True
    form = Fields(
        **SHAPE_FIELDS,
        classes=ArrayOf("u2", "trees", within=(0, "classes")),
        votes=ArrayOf("f4", "nodes", within=MODERATE),
        contrasts=Stored(Contrasts),
    )

    def __call__(self, rows: Block) -> Array:
        return votes_of(self.trees, self.contrasts.added_to(rows.levels), self.n_classes)

    @classmethod
    def fit(cls, lesson: Lesson) -> tuple[Self, Array] | None:
        (n_columns, n_rows), n_classes = lesson.rows.levels.shape, len(lesson.shares)
        work_per_round = _trees_per_round(lesson) * n_rows * (n_columns + COLUMNS_LIKE_A_ROW)
        n_rounds = min(MOST_WORK // work_per_round, MOST_ROUNDS)
        if n_rows < FEWEST_ROWS or n_rounds < FEWEST_ROUNDS or not _has_lightgbm():
            return None
        contrasts = Contrasts.of(lesson)
        lesson = contrasts.extended(lesson)
        X, folds = tree_inputs(lesson), [lesson.folds == fold for fold in range(FOLDS if lesson.needs_held_out else 1)]
        parts = list(in_threads(lambda own: grow(lesson, X, own, n_rounds)[0], folds, lesson.threads))
        held_out = np.zeros((n_classes, n_rows), np.float32)
        for own, part in zip(folds, parts, strict=True):
            held_out[:, own] = votes_of(part, lesson.rows.levels.compress(own, axis=1), n_classes)
        trees = Trees.joined(parts)
        return cls(trees._replace(votes=trees.votes / np.float32(len(parts))), contrasts, n_classes), held_out

    def stored(self) -> dict[str, Any]:
        trees = self.trees
        own = {"classes": trees.classes[trees.roots], "votes": trees.votes, "contrasts": self.contrasts}
        return trees.stored_shapes() | own

    @classmethod
    def restored(cls, fields: dict[str, Any], sizes: Sizes) -> Self:
        require((fields["n_nodes"] <= MOST_NODES).all(), "trees")
        shapes = restored_shapes(fields, sizes["columns"] + sizes["contrasts"])
        starts, classes = np.arange(sizes["nodes"] + 1, dtype=np.int32), fields["classes"].repeat(fields["n_nodes"])
        return cls(Trees(*shapes, starts, classes, fields["votes"]), fields["contrasts"], sizes["classes"])


def votes_of(trees: Trees, levels: Array, n_classes: int) -> Array:
    """(classes, rows). Both ways add the same numbers in the same order."""
    if levels.shape[1] < FEWEST_SWEPT:
        return trees.total_votes(levels, n_classes)
    votes = np.zeros((n_classes, levels.shape[1]), np.float32)
    _sweep(trees, levels, np.empty(SWEPT_AT_ONCE, np.uint8), votes)
    return votes


def _trees_per_round(lesson: Lesson) -> int:
    return 1 if len(lesson.shares) == 2 else len(lesson.shares)


def _has_lightgbm() -> bool:
    try:
        import lightgbm  # noqa: F401
    except OSError:
        warn(
            "LightGBM could not be loaded, so the model has no boosted trees, and its sets may be larger. It needs "
            "OpenMP: `brew install libomp` on macOS, or the package libgomp1 on Debian and Ubuntu."
        )
        return False
    return True


def grow(lesson: Lesson, X: Array, is_held_out: Bools, n_rounds: int) -> tuple[Trees, Any]:
    """Trees that add to the class shares, until the held-out rows stop gaining. With LightGBM's own model of them."""
    import lightgbm

    per_round, logs = _trees_per_round(lesson), np.log(lesson.shares)
    objective, start = ("binary", logs[1] - logs[0]) if per_round == 1 else ("multiclass", logs[None])
    settings = {**SETTINGS, "objective": objective, "num_class": per_round, "seed": lesson.seed % 2**31}

    def rows(marked: Bools, reference: Any = None) -> Any:
        starts = np.repeat(start, np.count_nonzero(marked), axis=0)
        return lightgbm.Dataset(X[marked].astype(np.float32), lesson.labels[marked], reference, init_score=starts)

    learned, stopping = rows(~is_held_out), lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=LEAST_GAIN)
    booster = lightgbm.train(
        settings, learned, n_rounds, [rows(is_held_out, learned)], callbacks=[stopping], keep_training_booster=True
    )
    return trees_from(booster.model_to_string(), lesson, per_round), booster


@kernel
def _sweep(trees: Trees, levels: Array, at: Array, votes: Array) -> None:
    """Each split looks at every row, and moves those that are at it. On bytes, that beats following rows down."""
    check_shapes(len(at) > 0 and votes.shape[1] == levels.shape[1] and len(trees.votes) == len(trees.nodes))
    for first in range(0, levels.shape[1], len(at)):
        last = min(first + len(at), levels.shape[1])
        places = at[: last - first]
        for tree in range(len(trees.roots)):
            root, end = trees.roots[tree], trees.roots[tree + 1] if tree + 1 < len(trees.roots) else len(trees.nodes)
            check_shapes(end - root <= MOST_NODES and trees.classes[root] < len(votes))
            places[:] = 0
            for number in range(end - root):
                node = trees.nodes[root + number]
                if node[ONWARD] != number:
                    check_shapes(node[COLUMN] < len(levels))
                    own, lowest, span = levels[node[COLUMN]][first:last], np.uint8(node[LOWEST]), np.uint8(node[SPAN])
                    here, onward, following = np.uint8(number), np.uint8(node[ONWARD]), np.uint8(number + 1)
                    for row in range(len(places)):
                        goes_to = onward if np.uint8(own[row] - lowest) <= span else following
                        places[row] = goes_to if places[row] == here else places[row]
            of_nodes, totals = trees.votes[root:end], votes[trees.classes[root]][first:last]
            for row in range(len(places)):
                totals[row] += of_nodes[places[row]]
