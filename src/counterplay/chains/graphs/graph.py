"""Attack graphs as users see them."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from counterplay.core.errors import InputError


class NoGraphs(InputError):
    """The request is sound, but this release has too little on these platforms to give such graphs."""


class GraphNode(msgspec.Struct, frozen=True):
    technique: str
    tactic: str


class AttackGraph(msgspec.Struct, frozen=True):
    nodes: tuple[GraphNode, ...]  # the attack starts at the first
    edges: tuple[tuple[int, int], ...]


class Incident(AttackGraph, frozen=True):
    """A real attack in its true order. A technique may recur in it."""

    name: str
    notes: tuple[str, ...] = ()


class MergedGraph(AttackGraph, frozen=True):
    """The most shared nodes come first."""

    node_shares: tuple[float, ...]  # of the sparse graphs that hold each node
    edge_shares: tuple[float, ...]


def merge_graphs(graphs: Sequence[AttackGraph]) -> MergedGraph:
    """One dense graph that holds every node and edge of `graphs`."""
    nodes = Counter(node for graph in graphs for node in dict.fromkeys(graph.nodes))
    place = {node: at for at, (node, _) in enumerate(nodes.most_common())}
    edges = Counter(
        edge
        for graph in graphs
        for edge in {(place[graph.nodes[tail]], place[graph.nodes[head]]) for tail, head in graph.edges}
    )
    return MergedGraph(
        nodes=tuple(place),
        edges=tuple(sorted(edges)),
        node_shares=tuple(nodes[node] / len(graphs) for node in place),
        edge_shares=tuple(edges[edge] / len(graphs) for edge in sorted(edges)),
    )
