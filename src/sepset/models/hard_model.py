"""A hard model as count tables.

Only the clusters that hold the label are kept. They form a subtree, on which the backward kernel has the same form.
"""

from typing import NamedTuple

import numpy as np

from sepset.models.soft_model import Layout
from sepset.runtime.arrays import Ints


class HardModel(NamedTuple):
    """By cluster, parents first. The first one's separator is the label, with the group if there is one."""

    clusters: Ints  # tables
    separators: Ints  # tables
    parents: Ints
    hosts: Ints  # by table: the first cluster that contains it, or -1

    @classmethod
    def of(cls, clusters: Ints, separators: Ints, layout: Layout) -> HardModel:
        sources_of = [sources.tolist() for sources in np.split(layout.sources, layout.starts[1:-1])]
        holders: dict[int, set[int]] = {}
        for position, table in enumerate(clusters.tolist()):
            for source in sources_of[table]:
                holders.setdefault(source, set()).add(position)

        def host(sources: list[int]) -> int:
            holding_each = [holders.get(source, set()) for source in sources]
            return min(set.intersection(*holding_each), default=-1) if sources else 0

        hosts = np.array(list(map(host, sources_of)), np.int32)
        return cls(clusters, separators, hosts[separators], hosts)
