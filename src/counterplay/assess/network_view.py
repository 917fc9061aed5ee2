"""The part of a network that explains its decoy plan, small enough to draw and to save."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from counterplay.assess.results import NetworkView, ViewEdge
from counterplay.decoys.graph import arcs_of, fewest_hops
from counterplay.decoys.network import Edge, Network, NodeId
from counterplay.decoys.results import DecoyPlan
from counterplay.decoys.sites import SiteMap

MOST_NODES, MOST_EDGES, MOST_ATTACKS = 45, 90, 6


# Nodes in order, and the indexes of the edges between them.
_Walk = tuple[Sequence[NodeId], Sequence[int]]


def view_network(network: Network, plan: DecoyPlan) -> NetworkView:
    """A small network whole. Of a large one, the edges that may hold decoys and the routes that join them."""
    coverage = plan.edge_chances()
    decoy_edges = sorted(
        coverage, key=lambda index: (index not in plan.deploy.edge_indexes, -coverage[index])
    )
    walks: list[_Walk] = [(_ends(network.edges[index]), [index]) for index in decoy_edges]
    attacks: list[_Walk] = [(attack.path, attack.edge_indexes) for attack in plan.attacks]
    if len(network.nodes) <= MOST_NODES and len(network.edges) <= MOST_EDGES:
        shown = {node.id for node in network.nodes}
        walks += [(_ends(edge), [index]) for index, edge in enumerate(network.edges)]
    else:
        shown = _nodes_that_matter(network, plan, walks)
        links = _links_to_roles(network, shown)
        for path, _ in links:  # A decoy means little without an entry before it and a target after it.
            if len(shown.intersection(path)) == 1 and len(shown) < MOST_NODES:
                shown.update((path[0], path[-1]))
        walks += attacks + links

    attacked = {index for _, indexes in attacks for index in indexes}
    is_held = SiteMap(network).is_held
    drawn: dict[object, ViewEdge] = {}
    for source, target, indexes in (piece for walk in walks for piece in _between_shown(walk, shown)):
        if len(indexes) == 1:
            at = indexes[0]
            marks = at in plan.deploy.edge_indexes, at in attacked, bool(is_held[at])
            drawn[at] = ViewEdge(network.edges[at], 1, coverage.get(at, 0.0), *marks)
        else:
            route = ViewEdge(Edge(source, target), len(indexes), 0.0, False, attacked.issuperset(indexes))
            drawn.setdefault((source, target), route)
    nodes = tuple(node for node in network.nodes if node.id in shown)
    return NetworkView(len(network.nodes), len(network.edges), nodes, tuple(drawn.values())[:MOST_EDGES])


def _ends(edge: Edge) -> tuple[NodeId, NodeId]:
    return edge.source, edge.target


def _nodes_that_matter(network: Network, plan: DecoyPlan, decoy_edges: list[_Walk]) -> set[NodeId]:
    today, entries = len(plan.deploy.edges), [node for node in network.nodes if node.is_entry]
    targets = sorted((node for node in network.nodes if node.is_target), key=lambda node: -node.value)
    groups = [
        *(ends for ends, _ in decoy_edges[:today]),
        *((attack.path[0], attack.path[-1]) for attack in plan.attacks[:MOST_ATTACKS]),
        *(ends for ends, _ in decoy_edges[today:]),
        *([node.id] for node in targets[:MOST_ATTACKS] + entries[: max(MOST_ATTACKS - len(plan.attacks), 0)]),
    ]
    shown: set[NodeId] = set()
    for group in groups:
        if len(shown.union(group)) <= MOST_NODES:
            shown.update(group)
    return shown


def _between_shown(walk: _Walk, shown: set[NodeId]) -> list[tuple[NodeId, NodeId, Sequence[int]]]:
    nodes, indexes = walk
    stops = [position for position, node in enumerate(nodes) if node in shown]
    return [(nodes[start], nodes[end], indexes[start:end]) for start, end in pairwise(stops)]


def _links_to_roles(network: Network, shown: set[NodeId]) -> list[_Walk]:
    """The fewest hops from an entry to each shown node, and from it to a target, so that nothing floats."""
    tails, heads, edge_of = arcs_of(network)
    is_entry, is_target = np.array([[node.is_entry, node.is_target] for node in network.nodes]).T
    walks: list[_Walk] = []
    for near, far, roots, order in ((tails, heads, is_entry, -1), (heads, tails, is_target, 1)):
        came_from = fewest_hops(near, far, roots)
        on_tree = came_from[far] == near
        edge_into = np.zeros(len(network.nodes), np.int64)
        np.put(edge_into, far[on_tree], edge_of[on_tree])
        for node in sorted(network.index[id_] for id_ in shown):
            path = [node]
            while came_from[path[-1]] >= 0:
                path.append(int(came_from[path[-1]]))
            ids, indexes = [network.nodes[at].id for at in path], edge_into[path[:-1]].tolist()
            walks.append((ids[::order], indexes[::order]))
    return walks
