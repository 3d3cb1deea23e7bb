"""Decision trees over levels, as plain arrays: what the forest and the boosted trees share."""

from typing import Any, NamedTuple

import numpy as np

from sepset.encoding.bins import MAX_LEVELS
from sepset.models.learned.term import Lesson
from sepset.runtime.arrays import Array, Ints
from sepset.runtime.compiled import check_shapes, int64, kernel, uint32
from sepset.runtime.forms import ArrayOf, Form, lengths, require, starts_of

STRIDE = 5  # steps down a tree between looks at which rows have arrived
ROWS_AT_ONCE = 1024
TOP_LEVEL = MAX_LEVELS - 1
COLUMN, LOWEST, SPAN, ONWARD = range(4)

#: The trees' shapes in a model file. Each term stores its votes in its own way.
SHAPE_FIELDS: dict[str, Form] = {
    "n_nodes": lengths("trees", adds_up_to="nodes", least=1),
    "columns": ArrayOf("u2", "nodes"),
    "lowest": ArrayOf("u1", "nodes"),
    "highest": ArrayOf("u1", "nodes"),
    "onward": ArrayOf("u2", "nodes"),
}


class Trees(NamedTuple):
    """A row goes to a node's ONWARD if its level in COLUMN is from LOWEST to LOWEST + SPAN, and else to the next node.

    Nodes count from their tree's root. A leaf takes every level, and leads to itself.
    """

    roots: Ints
    nodes: Array  # (nodes, 4), so that a step reads one place in memory
    starts: Ints  # by node: where its `classes` and `votes` are
    classes: Array
    votes: Array

    @classmethod
    def joined(cls, parts: list[Trees]) -> Trees:
        n_nodes = np.concatenate([part.n_nodes for part in parts])
        return cls(
            roots=starts_of(n_nodes, np.int32)[:-1],
            nodes=np.concatenate([part.nodes for part in parts]),
            starts=starts_of(np.concatenate([np.diff(part.starts) for part in parts]), np.int32),
            classes=np.concatenate([part.classes for part in parts]),
            votes=np.concatenate([part.votes for part in parts]),
        )

    @property
    def n_nodes(self) -> Ints:
        return np.diff(self.roots, append=len(self.nodes))

    def total_votes(self, levels: Array, n_classes: int) -> Array:
        """(classes, rows)."""
        votes = np.zeros((n_classes, levels.shape[1]), np.float32)
        _vote(self, levels, np.empty((3, ROWS_AT_ONCE), np.uint32), votes)
        return votes

    def stored_shapes(self) -> dict[str, Array]:
        nodes = self.nodes
        return {
            "n_nodes": self.n_nodes,
            "columns": nodes[:, COLUMN],
            "lowest": nodes[:, LOWEST],
            "highest": np.minimum(nodes[:, LOWEST] + nodes[:, SPAN], TOP_LEVEL),
            "onward": nodes[:, ONWARD],
        }


def restored_shapes(fields: dict[str, Any], n_columns: int) -> tuple[Ints, Array]:
    """The roots and the nodes."""
    n_nodes, lowest, highest, onward = (fields[name] for name in ("n_nodes", "lowest", "highest", "onward"))
    roots = starts_of(n_nodes, np.int32)[:-1]
    own_number = np.arange(len(onward)) - roots.repeat(n_nodes)
    takes_every_level = (lowest == 0) & (highest == TOP_LEVEL)
    # Then every row stays within its tree, and arrives at a leaf.
    leads_on = (own_number < onward) & (onward < n_nodes.repeat(n_nodes)) & (lowest <= highest)
    require(len(roots) and (leads_on | ((onward == own_number) & takes_every_level)).all(), "trees")
    require(fields["columns"].max() < n_columns, "columns")
    return roots, np.column_stack([fields["columns"], lowest, highest - lowest, onward]).astype(np.uint16)


def tree_inputs(lesson: Lesson) -> Array:
    """What a library grows trees on, as (rows, inputs): bins for quantities, and indicators."""
    levels = lesson.rows.levels[lesson.input_columns].T
    return np.where(lesson.input_levels < 0, levels, levels == lesson.input_levels)


@kernel
def _vote(trees: Trees, levels: Array, scratch: Array, votes: Array) -> None:
    """Many rows take a step at a time, so that the processor overlaps them. Now and then those at leaves drop out."""
    check_shapes(len(scratch) == 3 and scratch.shape[1] > 0 and votes.shape[1] == levels.shape[1])
    rows, at, leaves = scratch[0], scratch[1], scratch[2]
    for first in range(0, levels.shape[1], len(at)):
        n_rows = min(len(at), levels.shape[1] - first)
        for root in trees.roots:
            nodes, starts, n_moving = trees.nodes[root:], trees.starts[root:], n_rows
            for i in range(n_rows):
                rows[i], at[i] = i, 0
            while n_moving:
                for _ in range(STRIDE):
                    for i in range(n_moving):
                        node = at[i]
                        check_shapes(nodes[node, COLUMN] < len(levels))
                        level = uint32(levels[nodes[node, COLUMN], uint32(first + rows[i])])
                        in_span = uint32(level - uint32(nodes[node, LOWEST])) <= nodes[node, SPAN]  # or it wraps round
                        at[i] = node + 1 + in_span * (int64(nodes[node, ONWARD]) - int64(node) - 1)
                still = 0
                for i in range(n_moving):
                    row, node = rows[i], at[i]
                    leaves[row], rows[uint32(still)], at[uint32(still)] = node, row, node
                    still += nodes[node, ONWARD] != node
                n_moving = still
            for row in range(n_rows):
                for entry in range(uint32(starts[leaves[row]]), uint32(starts[leaves[row] + uint32(1)])):
                    check_shapes(trees.classes[entry] < len(votes))
                    votes[trees.classes[entry], uint32(first + row)] += trees.votes[entry]
