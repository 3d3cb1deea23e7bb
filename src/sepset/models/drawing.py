"""A picture of a junction tree."""

import textwrap
from typing import Any

from sepset.models.junction_tree import Cluster, JunctionTree


def draw_tree(tree: JunctionTree, ax: Any = None) -> Any:
    """The root is on the left, and each leaf has a row of its own."""
    depths, children = [0] * len(tree.clusters), [list[int]() for _ in tree.clusters]
    for i, parent in list(enumerate(tree.parents))[1:]:
        depths[i] = depths[parent] + 1
        children[parent].append(i)
    heights, waiting, n_leaves = [0.0] * len(depths), [0], 0
    while waiting:
        i = waiting.pop()
        waiting += children[i][::-1]
        heights[i], n_leaves = n_leaves, n_leaves + (not children[i])
    for i in reversed(range(len(depths))):
        heights[i] = (heights[children[i][0]] + heights[children[i][-1]]) / 2 if children[i] else heights[i]
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(
            figsize=(min(2.9 * (max(depths) + 1), 60), min(0.75 * n_leaves + 0.5, 60)), layout="constrained"
        )
    style = {"ha": "center", "va": "center", "parse_math": False}
    for i, (cluster, parent) in enumerate(zip(tree.clusters, tree.parents, strict=True)):
        box = {
            "boxstyle": "round",
            "facecolor": "#cfe3f7" if tree.label in cluster else "#f2f2f2",
            "edgecolor": "#555555",
        }
        ax.text(depths[i], heights[i], _spelled(cluster, 22), fontsize=8, bbox=box, **style)
        if parent >= 0:
            bend = depths[parent] + 0.33
            line = ([depths[parent], bend, bend, depths[i]], [heights[parent]] * 2 + [heights[i]] * 2)
            ax.plot(*line, color="#888888", linewidth=1, linestyle="-" if tree.separator(i) else ":")
            plain = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.text(
                depths[i] - 0.48,
                heights[i],
                _spelled(tree.separator(i), 14),
                fontsize=6.5,
                style="italic",
                bbox=plain,
                **style,
            )
    ax.set(xlim=(-0.5, max(depths) + 0.5), ylim=(n_leaves - 0.4, -0.6))
    ax.set_axis_off()
    return ax


def _spelled(names: Cluster, width: int) -> str:
    return textwrap.fill(", ".join(map(str, names)), width, break_long_words=False)
