"""A user's statement of which columns depend on each other directly."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from os import PathLike
from typing import Any

from sepset.errors import InputError, near_match, quoted
from sepset.models.drawing import draw_tree
from sepset.models.junction_tree import Cluster, JunctionTree
from sepset.models.networks import read_network


class Structure:
    """A hypergraphical structure: clusters of columns, one or more of which hold the label.

    Parameters
    ----------
    clusters
        Lists of column names. Columns that share no cluster are independent, given the others. Clusters that
        cannot be arranged in a junction tree are merged into larger ones that can.
    label
        The name that stands for `y` in the clusters.

    Examples
    --------
    >>> Structure([["fever", "cough", "disease"], ["age", "disease"]], label="disease")
    Structure([['fever', 'cough', 'disease'], ['age', 'disease']], label='disease')
    """

    def __init__(self, clusters: Iterable[Iterable[Hashable]], label: Hashable) -> None:
        self.clusters: tuple[Cluster, ...] = tuple(
            _names(cluster, "Each cluster must be a list of names") for cluster in _items(clusters)
        )
        self.label = _names([label], "The label must be a name")[0]
        names = dict.fromkeys(name for cluster in self.clusters for name in cluster)
        if label not in names:
            raise InputError(f"The label {quoted(label)} is not in the structure.{near_match(label, names)}")
        self.columns = [name for name in names if name != label]

    @classmethod
    def from_edges(cls, parent_child_pairs: Iterable[tuple[Hashable, Hashable]], label: Hashable) -> Structure:
        """The structure of a Bayesian network: each node forms a cluster with its parents, which marries them.

        >>> print(Structure.from_edges([("smoker", "disease"), ("age", "disease"), ("disease", "cough")], "disease"))
        Junction tree of 2 cluster(s), of which 2 hold the label 'disease' (*)
        * age, smoker, disease
          * cough, disease  [disease]
        """
        pairs = []
        for pair in _items(parent_child_pairs):
            names = _names(pair, "Each edge must be a (parent, child) pair", size=2)
            pairs.append((names[0], names[-1]))
        return cls(_families([], pairs), label)

    @classmethod
    def from_network(cls, path: str | PathLike[str], label: Hashable) -> Structure:
        """The structure of a BIF, BIFXML or Hugin NET file. Its probabilities are not used. Needs pyAgrum."""
        return cls(_families(*read_network(path)), label)

    def draw(self, ax: Any = None) -> Any:
        """The junction tree on a matplotlib axis, which is returned. Clusters that hold the label are blue."""
        return draw_tree(self.junction_tree, ax)

    @cached_property
    def junction_tree(self) -> JunctionTree:
        return JunctionTree.of(self.clusters, self.label)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> Hashable:
        return frozenset(map(frozenset, self.clusters)), self.label

    def __repr__(self) -> str:
        return f"Structure({[list(cluster) for cluster in self.clusters]!r}, label={self.label!r})"

    def __str__(self) -> str:
        """The junction tree, with each cluster's separator from the one it hangs from."""
        tree, lines = self.junction_tree, list[tuple[list[int], str]]()
        for i, (cluster, parent) in enumerate(zip(tree.clusters, tree.parents, strict=True)):
            path = [*lines[parent][0], i] if parent >= 0 else []
            names, shared = ", ".join(map(str, cluster)), ", ".join(map(str, tree.separator(i)))
            lines.append(
                (
                    path,
                    f"{'  ' * len(path)}{'*' if self.label in cluster else '-'} {names}" + f"  [{shared}]" * bool(path),
                )
            )
        n_labelled = len(tree.around_label())
        title = f"Junction tree of {len(lines)} cluster(s), of which {n_labelled} hold the label {self.label!r} (*)"
        return "\n".join([title, *(line for _, line in sorted(lines))])


def _families(nodes: Iterable[Hashable], edges: Iterable[tuple[Hashable, Hashable]]) -> list[Cluster]:
    import networkx as nx

    graph = nx.DiGraph()
    graph.add_nodes_from(nodes)
    graph.add_edges_from(map(tuple, edges))
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [quoted(parent) for parent, _ in nx.find_cycle(graph)]
        raise InputError(f"The edges have a cycle, {' -> '.join([*cycle, cycle[0]])}. A Bayesian network has none.")
    return [(*graph.predecessors(node), node) for node in graph if graph.in_degree(node) or not graph.out_degree(node)]


def _items(listing: Any) -> Iterable[Any]:
    if isinstance(listing, str) or not isinstance(listing, Iterable):
        raise InputError(f"A structure is made from a list of clusters or of edges, not from {quoted(listing)}.")
    return listing


def _names(given: Any, rule: str, size: int | None = None) -> Cluster:
    """Without repeats."""
    try:
        names = sorted(given, key=str) if isinstance(given, set | frozenset) and size is None else list(given)
        if not isinstance(given, str) and size in (None, len(names)) and None not in names:
            return tuple(dict.fromkeys(names))
    except TypeError:
        pass
    raise InputError(f"{rule}, not {quoted(given)}.")
