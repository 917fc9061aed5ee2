"""The part of a network that explains its decoy plan, small enough to draw and to save."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from counterplay.decoys.network import Edge, Network, Node, NodeId
from counterplay.decoys.place import DecoyPlan

MOST_NODES, MOST_EDGES = 45, 90


class ViewEdge(msgspec.Struct, frozen=True):
    edge: Edge
    coverage: float  # the chance that it holds a decoy
    deployed: bool  # in today's draw
    attacked: bool  # on a best response to the mix


class NetworkView(msgspec.Struct, frozen=True):
    total_nodes: int
    total_edges: int
    nodes: tuple[Node, ...]  # those drawn
    edges: tuple[ViewEdge, ...]


def view_network(network: Network, plan: DecoyPlan) -> NetworkView:
    coverage: Counter[int] = Counter()
    for placement in plan.placements:
        coverage.update(dict.fromkeys(placement.edge_indexes, placement.probability))
    attacked = [index for attack in plan.attacks for index in attack.edge_indexes]
    nodes: dict[NodeId, None] = {}
    edges: dict[int, None] = {}

    def take(indexes: Iterable[int]) -> None:
        for index in indexes:
            ends = dict.fromkeys([network.edges[index].source, network.edges[index].target])
            added = sum(end not in nodes for end in ends)
            if len(edges) < MOST_EDGES and len(nodes) + added <= MOST_NODES:
                nodes.update(ends)
                edges[index] = None

    take(plan.deploy.edge_indexes)
    take(attacked)
    take(index for index, _ in coverage.most_common())
    take(_links_to_roles(network, list(nodes)))
    if len(network.nodes) <= MOST_NODES:
        nodes.update(dict.fromkeys(node.id for node in network.nodes))
        take(range(len(network.edges)))

    return NetworkView(
        total_nodes=len(network.nodes),
        total_edges=len(network.edges),
        nodes=tuple(node for node in network.nodes if node.id in nodes),
        edges=tuple(
            ViewEdge(
                network.edges[at], min(coverage[at], 1.0), at in plan.deploy.edge_indexes, at in attacked
            )
            for at in sorted(edges)
        ),
    )


def _ends(edge: Edge) -> tuple[NodeId, NodeId]:
    return edge.source, edge.target


def _links_to_roles(network: Network, shown: list[NodeId]) -> list[int]:
    """Edges that tie each shown node to an entry and a target by the fewest hops, so that nothing floats."""
    links = []
    for forward, roots in (
        (True, [node.id for node in network.nodes if node.is_entry]),
        (False, [node.id for node in network.nodes if node.is_target]),
    ):
        came_by = _fewest_hops(network, roots, forward)
        for node in shown:
            while step := came_by.pop(node, None):
                links.append(step[0])
                node = step[1]
    return links


def _fewest_hops(
    network: Network, roots: list[NodeId], forward: bool
) -> dict[NodeId, tuple[int, NodeId] | None]:
    neighbours: dict[NodeId, list[tuple[int, NodeId]]] = {node.id: [] for node in network.nodes}
    for index, edge in enumerate(network.edges):
        near, far = _ends(edge) if forward else _ends(edge)[::-1]
        neighbours[near].append((index, far))
        if not edge.directed:
            neighbours[far].append((index, near))
    came_by: dict[NodeId, tuple[int, NodeId] | None] = dict.fromkeys(roots)
    queue = list(roots)
    for node in queue:
        for index, far in neighbours[node]:
            if far not in came_by:
                came_by[far] = (index, node)
                queue.append(far)
    return came_by
