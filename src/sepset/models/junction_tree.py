"""Clusters arranged in a junction tree (hypergraphical paper, section 2.3)."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

Cluster = tuple[Hashable, ...]


@dataclass(frozen=True)
class JunctionTree:
    """Cluster i hangs from the earlier cluster `parents[i]`, or from -1 if it is the root, which holds the label."""

    clusters: tuple[Cluster, ...]
    parents: tuple[int, ...]
    label: Hashable

    @classmethod
    def of(cls, clusters: Iterable[Cluster], label: Hashable) -> JunctionTree:
        """The tree of `clusters`, or of the larger clusters that triangulation gives where they have none."""
        import networkx as nx  # slow to import, and most models have no structure
        from networkx.algorithms.approximation import treewidth_min_fill_in

        # Numbered in sorted order, so that neither the order of the clusters nor string hashing picks the tree.
        clusters = list(clusters)
        names = sorted({name for cluster in clusters for name in cluster}, key=lambda name: (name == label, str(name)))
        number = {name: i for i, name in enumerate(names)}
        graph = nx.empty_graph(len(names))
        graph.add_edges_from(
            sorted(pair for c in clusters for pair in combinations(sorted(map(number.__getitem__, c)), 2))
        )
        _, tree = treewidth_min_fill_in(graph)
        while edge := next(((a, b) for pair in tree.edges for a, b in (pair, pair[::-1]) if b < a), None):
            nx.contracted_nodes(tree, *edge, self_loops=False, copy=False)
        root = min((bag for bag in tree if number[label] in bag), key=sorted)
        edges = list(nx.bfs_edges(tree, root, sort_neighbors=lambda bags: sorted(bags, key=sorted)))
        position = {bag: i for i, bag in enumerate([root, *(child for _, child in edges)])}
        return cls(
            tuple(tuple(names[i] for i in sorted(bag)) for bag in position),
            (-1, *(position[parent] for parent, _ in edges)),
            label,
        )

    @classmethod
    def naive_bayes(cls, columns: Sequence[Hashable], label: Hashable) -> JunctionTree:
        return cls(tuple((column, label) for column in columns), (-1, *[0] * (len(columns) - 1)), label)

    @classmethod
    def single_cluster(cls, columns: Sequence[Hashable], label: Hashable) -> JunctionTree:
        return cls(((*columns, label),), (-1,), label)

    def separator(self, i: int) -> Cluster:
        """What cluster i shares with its parent."""
        parent = set(self.clusters[self.parents[i]]) if self.parents[i] >= 0 else set()
        return tuple(name for name in self.clusters[i] if name in parent)

    def around_label(self) -> list[tuple[Cluster, Cluster]]:
        """The columns of each cluster that holds the label, and of its separator. Only they bear on P(y | x)."""
        return [
            (self._columns(cluster), self._columns(self.separator(i)))
            for i, cluster in enumerate(self.clusters)
            if self.label in cluster
        ]

    def _columns(self, cluster: Cluster) -> Cluster:
        return tuple(name for name in cluster if name != self.label)
