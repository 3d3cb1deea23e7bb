"""LightGBM's text form of a model, as `Trees`. It holds whole arrays, where the JSON form has an object per node."""

import re

import numpy as np

from sepset.models.learned.term import Lesson
from sepset.models.learned.trees import TOP_LEVEL, Trees
from sepset.runtime.arrays import Array, Ints
from sepset.runtime.forms import starts_of

GAPS_GO_LEFT, ZERO_IS_MISSING, MISSING_KIND = 0b10, 0b0100, 0b1100  # bits of a split's decision_type


def trees_from(text: str, lesson: Lesson, per_round: int) -> Trees:
    """Of a model of `tree_inputs`. A round has a tree for each class, or one for the second of two."""

    def field(name: str, dtype: type) -> Array:
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), dtype)

    n_leaves = field("num_leaves", np.int64)
    split_starts, leaf_starts = starts_of(n_leaves - 1, np.int64), starts_of(n_leaves, np.int64)
    n_splits, tree_of = split_starts[-1], np.arange(len(n_leaves)).repeat(n_leaves - 1)

    def children(side: str) -> Ints:
        """Numbered among all the splits and then all the leaves. LightGBM has ~leaf for a leaf."""
        own = field(side, np.int64)
        return np.where(own >= 0, split_starts[tree_of] + own, n_splits + leaf_starts[tree_of] + ~own)

    inputs, kinds = field("split_feature", np.int64), field("decision_type", np.int64)
    last_left = np.clip(np.floor(field("threshold", np.float64)), -1, TOP_LEVEL).astype(np.int64)
    zero_goes_left = np.where(kinds & MISSING_KIND == ZERO_IS_MISSING, kinds & GAPS_GO_LEFT > 0, last_left >= 0)
    # A row goes onward if its level is in a range, and that is the side to which 0 does not go.
    left, right, indicated = children("left_child"), children("right_child"), lesson.input_levels[inputs]
    following, onward = np.where(zero_goes_left, [left, right], [right, left])
    lowest = np.where(zero_goes_left, np.maximum(last_left + 1, 1), 1)
    highest = np.where(zero_goes_left, TOP_LEVEL, last_left)
    lowest, highest = np.where(indicated < 0, [lowest, highest], indicated)

    n_nodes = 2 * n_leaves - 1
    roots, places = starts_of(n_nodes, np.int32)[:-1], _depth_first(following, onward, n_nodes.sum())
    at = places + np.concatenate([roots.repeat(n_leaves - 1), roots.repeat(n_leaves)])
    nodes, votes = np.zeros((len(at), 4), np.uint16), np.zeros(len(at), np.float32)
    nodes[at[:n_splits]] = np.column_stack([lesson.input_columns[inputs], lowest, highest - lowest, places[onward]])
    nodes[at[n_splits:], 2:] = np.column_stack([np.full(leaf_starts[-1], TOP_LEVEL), places[n_splits:]])
    votes[at[n_splits:]] = field("leaf_value", np.float64)
    classes = np.arange(len(roots)) % per_round + (per_round == 1)
    return Trees(roots, nodes, np.arange(len(at) + 1, dtype=np.int32), classes.repeat(n_nodes).astype(np.uint16), votes)


def _depth_first(following: Ints, onward: Ints, n_nodes: int) -> Ints:
    """Each node's place in its tree, where a split's `following` child comes next. Splits are numbered first."""
    n_splits, depths = len(following), list[Ints]()
    splits = np.setdiff1d(np.arange(n_splits), np.concatenate([following, onward]))
    while len(splits):
        depths.append(splits)
        below = np.concatenate([following[splits], onward[splits]])
        splits = below[below < n_splits]
    sizes, places = np.ones(n_nodes, np.int64), np.zeros(n_nodes, np.int64)
    for splits in reversed(depths):
        sizes[splits] += sizes[following[splits]] + sizes[onward[splits]]
    for splits in depths:
        places[following[splits]] = places[splits] + 1
        places[onward[splits]] = places[splits] + 1 + sizes[following[splits]]
    return places
