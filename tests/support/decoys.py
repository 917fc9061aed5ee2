"""Both games by listing every path and every placement. It shares no code with the solvers."""

import itertools
import math

import networkx as nx
from scipy.optimize import linprog

import counterplay as cp


def network(edges, entries, targets):
    """Each edge is its ends, then its other fields in order or as a dict."""
    ids = dict.fromkeys(end for edge in edges for end in edge[:2])
    nodes = [
        cp.Node(id_, id_ in entries, id_ in targets, targets.get(id_, 1), entries.get(id_)) for id_ in ids
    ]
    built = (
        cp.Edge(*edge[:2], **edge[2]) if isinstance(edge[-1], dict) else cp.Edge(*edge) for edge in edges
    )
    return cp.Network(tuple(nodes), tuple(built))


def all_paths(network, *, beyond_best=True):
    """For each entry of each kind of attacker: its share, and each path as (target's value, edge indexes)."""
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(node.id for node in network.nodes)
    for index, edge in enumerate(network.edges):
        graph.add_edge(edge.source, edge.target, key=index)
        if not edge.directed:
            graph.add_edge(edge.target, edge.source, key=index)
    entries = {node.id: 1 if node.weight is None else node.weight for node in network.nodes if node.is_entry}
    targets = {node.id: node.value for node in network.nodes if node.is_target}
    kinds = network.attackers or [cp.AttackerKind("", entries, targets)]
    return [
        (
            weight / sum(kind.entries.values()) * kind.weight / sum(other.weight for other in kinds),
            [
                (value, [key for *_, key in path])
                for target, value in kind.targets.items()
                for path in nx.all_simple_edge_paths(graph, entry, target)
                if beyond_best or all(kind.targets.get(at) != max(kind.targets.values()) for at, *_ in path)
            ],
        )
        for kind in kinds
        for entry, weight in kind.entries.items()
    ]


def in_place(network):
    sites = {edge.site for edge in network.edges if edge.deployed and edge.site}
    return {
        at for at, edge in enumerate(network.edges) if edge.deployed or (edge.site in sites and edge.allowed)
    }


def sites_of(network):
    """Each as (the edges that a new decoy covers, its cost)."""
    held, groups = in_place(network), {}
    for at, edge in enumerate(network.edges):
        groups.setdefault(edge.site or at, []).append(at)
    return [
        (covered, next((network.edges[at].cost for at in group if network.edges[at].cost), 1))
        for group in groups.values()
        if (covered := {at for at in group if network.edges[at].allowed} - held)
    ]


def all_placements(network, decoys=None, budget=None):
    """Those to which no decoy can be added, as sets of edges."""
    sites = sites_of(network)
    if budget is None:
        chosen = itertools.combinations(sites, min(decoys, len(sites)))
    else:
        subsets = (c for size in range(len(sites) + 1) for c in itertools.combinations(sites, size))
        lefts = ((c, budget + 1e-9 - sum(cost for _, cost in c)) for c in subsets)
        chosen = (
            c for c, left in lefts if 0 <= left < min((s[1] for s in sites if s not in c), default=math.inf)
        )
    return [set().union(*(edges for edges, _ in combination)) for combination in chosen]


def loss(network, path, covered):
    value, edges = path
    return value * math.prod(
        (1 - network.edges[at].detection) * (1 - network.edges[at].efficacy * (at in covered)) for at in edges
    )


def loss_of_mix(network, mix):
    """`mix` holds (chance, edges)."""
    held = in_place(network)

    def against(path):
        return sum(chance * loss(network, path, held | set(edges)) for chance, edges in mix)

    return sum(share * max(map(against, paths), default=0) for share, paths in all_paths(network))


def loss_of_plan(network, plan):
    return loss_of_mix(network, [(item.probability, item.edge_indexes) for item in plan.placements])


def least_worst_case(shares, rows_by_entry, own_costs):
    """The least, over mixes of the columns, of the columns' own cost plus each entry's worst row."""
    count = len(shares)
    rows = [
        [*row, *(-(e == at) for e in range(count))] for at, rows in enumerate(rows_by_entry) for row in rows
    ]
    solved = linprog([*own_costs, *shares], rows, [0] * len(rows), [[1] * len(own_costs) + [0] * count], [1])
    assert solved.success
    return solved.fun


def brute_force_value(network, decoys=None, budget=None):
    placements = [edges | in_place(network) for edges in all_placements(network, decoys, budget)]
    shares, paths = zip(*all_paths(network), strict=True)
    rows = [[[loss(network, path, covered) for covered in placements] for path in own] for own in paths]
    return least_worst_case(shares, rows, [0] * len(placements))


def path_sum(network, edges, covered, payoffs):
    worth = {node.id: node.value for node in network.nodes}
    return sum(
        payoffs.attack_cost
        + worth[network.edges[at].target] * (payoffs.capture if at in covered else -payoffs.escape)
        for at in edges
    )


def brute_force_reward(network, decoys, payoffs):
    edges, held = [min(covered) for covered, _ in sites_of(network)], in_place(network)
    placements = [set(c) for size in range(decoys + 1) for c in itertools.combinations(edges, size)]
    shares, paths = zip(*all_paths(network), strict=True)
    rows = [
        [[-path_sum(network, path, new | held, payoffs) for new in placements] for _, path in own]
        for own in paths
    ]
    return -least_worst_case(shares, rows, [payoffs.placement_cost * len(new) for new in placements])


def reward_of_mix(network, mix, payoffs):
    held = in_place(network)

    def against(path):
        return sum(chance * path_sum(network, path[1], held | set(edges), payoffs) for chance, edges in mix)

    attacks = sum(share * min([0, *map(against, paths)]) for share, paths in all_paths(network))
    return attacks - payoffs.placement_cost * sum(chance * len(edges) for chance, edges in mix)


def random_network(draw, *, imperfect, rich=False):
    """Has cycles, parallel edges and two-way edges. A chain through every node keeps a target in reach.

    `rich` adds costs, sites, decoys in place and kinds of attacker.
    """
    count = draw.randint(4, 7)
    entries, targets = {0, *draw.sample(range(count - 1), 2)}, {count - 1, draw.randrange(1, count)}
    nodes = [
        cp.Node(n, n in entries, n in targets, draw.randint(1, 20), draw.randint(1, 4)) for n in range(count)
    ]
    ends = [(n, n + 1) for n in range(count - 1)] + [
        draw.sample(range(count), 2) for _ in range(draw.randint(2, 5 if rich else 7))
    ]
    prices = {"a": draw.choice([1, 2.5]), "b": 2}
    edges = []
    for pair in ends:
        site = draw.choice(["", "", "", "a", "b"]) if rich else ""
        edges.append(
            cp.Edge(
                *pair,
                directed=draw.random() < 0.8,
                detection=draw.choice([0, 0, 0.2, 0.6]) if imperfect else 0,
                efficacy=draw.choice([1, 0.8, 0.3]) if imperfect else 1,
                allowed=not (imperfect or rich) or draw.random() < 0.8,
                cost=prices.get(site, draw.choice([None, 0.7, 2, 3])) if rich else None,
                site=site,
                deployed=rich and draw.random() < 0.05,
            )
        )
    plain = cp.Network(tuple(nodes), tuple(edges))
    if not rich or draw.random() < 0.5:
        return plain
    other = cp.AttackerKind(
        "other", {draw.randrange(count): 1}, {n: draw.randint(1, 30) for n in draw.sample(range(count), 2)}
    )
    return plain.with_attackers([cp.AttackerKind("first", {0: 2, 1: 1}, {count - 1: 9}, 3), other])


def zoned_network(draw):
    """Two zones of forbidden edges, with several alike ways in, across and out, which the solver bundles."""
    efficacy, cost = draw.choice([1, 1, 0.6]), draw.choice([1, 2])
    inside = [(a, b, {"allowed": False}) for pair in ("ab", "cd") for a, b in (pair, pair[::-1])]
    layers = [
        (["in"], "ab", {}),
        ("ab", "cd", {"efficacy": efficacy, "cost": cost}),
        ("cd", ["t"], {}),
        ("cd", ["u"], {}),
    ]
    links = [
        (draw.choice(tails), draw.choice(heads), fields | {"directed": at != 1 or cost == 1})
        for at, (tails, heads, fields) in enumerate(layers)
        for _ in range(draw.randint(1, 4 if at < 2 else 2))
    ]
    return network(
        inside + links, {"in": 2, draw.choice("ac"): draw.choice([0, 1])}, {"t": 10, "u": draw.randint(3, 12)}
    )


def random_dag(draw, *, rich=False):
    """A path may pass through a target. `rich` adds forbidden edges and decoys in place."""
    count = draw.randint(3, 7)
    entries, targets = {0, draw.randrange(count)}, {count - 1, draw.randrange(1, count)}
    values = draw.choice([[1], [0, 1, 5], range(1, 11)])
    nodes = [
        cp.Node(n, n in entries, n in targets, draw.choice(values), draw.randint(1, 4)) for n in range(count)
    ]
    ends = [(n, n + 1) for n in range(count - 1)] + [
        sorted(draw.sample(range(count), 2)) for _ in range(draw.randint(0, 5))
    ]
    edges = [
        cp.Edge(*pair, allowed=not rich or draw.random() < 0.8, deployed=rich and draw.random() < 0.1)
        for pair in draw.sample(ends, len(ends))
    ]
    return cp.Network(tuple(draw.sample(nodes, count)), tuple(edges))
