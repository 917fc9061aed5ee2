"""The interception game by listing every path and every placement. It shares no code with the solver."""

import itertools
import math

import networkx as nx
from scipy.optimize import linprog

import counterplay as cp


def all_paths(network):
    """For each entry: its share, and each path as (target's value, edge indexes)."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(node.id for node in network.nodes)
    for index, edge in enumerate(network.edges):
        graph.add_edge(edge.source, edge.target, key=index)
        if not edge.directed:
            graph.add_edge(edge.target, edge.source, key=index)
    entries = [node for node in network.nodes if node.is_entry]
    weights = [1 if node.weight is None else node.weight for node in entries]
    return [
        (
            weight / sum(weights),
            [
                (target.value, [key for *_, key in path])
                for target in network.nodes
                if target.is_target
                for path in nx.all_simple_edge_paths(graph, entry.id, target.id)
            ],
        )
        for entry, weight in zip(entries, weights, strict=True)
    ]


def loss(network, path, placement):
    value, edges = path
    return value * math.prod(
        (1 - network.edges[at].detection) * (1 - network.edges[at].efficacy * (at in placement))
        for at in edges
    )


def loss_of_plan(network, plan):
    def against_mix(path):
        return sum(item.probability * loss(network, path, item.edge_indexes) for item in plan.placements)

    return sum(share * max(map(against_mix, paths), default=0) for share, paths in all_paths(network))


def brute_force_value(network, decoys):
    allowed = [index for index, edge in enumerate(network.edges) if edge.allowed]
    placements = list(itertools.combinations(allowed, min(decoys, len(allowed))))
    entries = all_paths(network)
    rows = [
        [
            *(loss(network, path, placement) for placement in placements),
            *(-(e == at) for e in range(len(entries))),
        ]
        for at, (_, paths) in enumerate(entries)
        for path in paths
    ]
    costs = [0] * len(placements) + [share for share, _ in entries]
    solved = linprog(costs, rows, [0] * len(rows), [[1] * len(placements) + [0] * len(entries)], [1])
    assert solved.success
    return solved.fun


def random_network(draw, *, imperfect):
    """Has cycles, parallel edges and two-way edges. A chain through every node keeps a target in reach."""
    count = draw.randint(4, 7)
    entries, targets = {0, *draw.sample(range(count - 1), 2)}, {count - 1, draw.randrange(1, count)}
    nodes = [
        cp.Node(n, n in entries, n in targets, draw.randint(1, 20), draw.randint(1, 4)) for n in range(count)
    ]
    ends = [(n, n + 1) for n in range(count - 1)] + [
        draw.sample(range(count), 2) for _ in range(draw.randint(2, 7))
    ]
    edges = [
        cp.Edge(
            *pair,
            directed=draw.random() < 0.8,
            detection=draw.choice([0, 0, 0.2, 0.6]) if imperfect else 0,
            efficacy=draw.choice([1, 0.8, 0.3]) if imperfect else 1,
            allowed=not imperfect or draw.random() < 0.85,
        )
        for pair in ends
    ]
    return cp.Network(tuple(nodes), tuple(edges))
