"""How far the bound on dependent misses lies above the truth, and what it costs in time."""

import itertools
import math
import random
from collections import defaultdict
from functools import cache
from importlib import resources
from pathlib import Path

import msgspec
import networkx as nx
import numpy as np
from scipy.stats import norm

import counterplay as cp
from benchmarks.invented import BYTES_A_USER, write_collection
from benchmarks.large_networks import make_acyclic, make_large
from benchmarks.measure import coverage_file, heading, row, timed
from counterplay.knowledge.measured import measured

TECHNIQUES = ("T1105", "T1047", "T1082", "T1003.001", "T1021.002")
DEMO = Path(str(resources.files("counterplay.assess") / "example"))
CHAIN = Path(__file__).parents[1] / "tests/cases/networks/chain.csv"
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)


@cache
def all_missed(steps, level, repeat):
    """By Gauss-Hermite quadrature, with no code of the solver's. A step is a technique and its chance."""
    shared = level**0.5 * NODES[:, None] + (repeat - level) ** 0.5 * NODES
    by_technique, weights = defaultdict(lambda: 1.0), WEIGHTS / WEIGHTS.sum()
    for technique, chance in steps:
        by_technique[technique] *= norm.cdf((shared - norm.ppf(chance)) / (1 - repeat) ** 0.5)
    return float(math.prod((each @ weights for each in by_technique.values()), start=np.ones(80)) @ weights)


def true_miss(edges, coverage, figures):
    """Of edges as a file gives them, where the attacker makes the best choice of techniques."""
    level = figures.level if coverage.scale.name in ("probability", "percent") else figures.level_and_scale
    taking = [edge.technique for edge in edges if edge.technique and not edge.detection]
    choices = itertools.product(
        *([id_ for id_ in text.split() if id_ in coverage.detection] for text in taking)
    )
    steps = (tuple(sorted((id_, coverage.detection[id_]) for id_ in ids)) for ids in choices)
    missed = max(all_missed(each, level, max(figures.repeat, level)) for each in steps)
    return missed * math.prod(1 - edge.detection for edge in edges)


def run(corpus, scratch):
    _small_networks()
    heading("Loss", "Network", "Decoys", "No coverage", "Independent", "True, at least", "Bound")
    sigma, lone = cp.read_coverage(coverage_file(corpus)), cp.coverage_from_scores({"T1003.001": 0.8})
    cases = [
        ("chain.csv, T1003.001 at 80%", cp.read_network(CHAIN, entries=["n0"], targets=["n6"]), lone),
        ("The demo", cp.read_network(DEMO / "network.csv"), cp.read_coverage(DEMO / "coverage.csv")),
    ]
    paths = sorted(corpus.glob("networks/bloodhound/*.zip")) if corpus else []
    paths += [
        write_collection(scratch / f"invented-{users}", users * BYTES_A_USER, 0) for users in (1000, 5000)
    ]
    paths.append(write_collection(scratch / "tangled-1000", 1000 * BYTES_A_USER, 0, tangled=True))
    for path in paths:
        network = cp.read_network(path)
        cases += [
            (f"{path.stem}, SigmaHQ", network, sigma),
            (f"{path.stem}, T1003.001 at 80%", network, lone),
        ]
    for name, network, coverage in cases:
        for decoys in (0, 3):
            row(name, decoys, *(f"{loss:.3g}" for loss in _losses(network, coverage, decoys)))


def _as_independent(network):
    edges = network.columns
    return msgspec.structs.replace(
        network, edges=edges.replace(detection_from=edges.detection_from.mapped(lambda _: ""))
    )


def _losses(network, coverage, decoys):
    """The truth is that of the best route that any of the three plans lists, against the bound's mix."""
    covered = cp.with_coverage(network, coverage)
    plans = [cp.place_decoys(each, decoys, work=3) for each in (network, _as_independent(covered), covered)]
    worst = defaultdict(float)
    for attack in (attack for plan in plans for attack in plan.attacks):
        loss = _true_loss(network, coverage, plans[-1], attack.edge_indexes, attack.path[-1])
        worst[attack.path[0]] = max(worst[attack.path[0]], attack.share * loss)
    return plans[0].value, plans[1].value, sum(worst.values()), plans[2].value


def _true_loss(network, coverage, plan, indexes, target):
    edges = {at: network.edges[at] for at in indexes}
    past_decoys = sum(
        item.probability * math.prod(1 - edges[at].efficacy for at in edges.keys() & item.edge_indexes)
        for item in plan.placements
    )
    return network.find(target).value * past_decoys * true_miss(edges.values(), coverage, measured())


def _small_networks():
    title = "Bound over the true loss, on 200 random networks of 7 nodes and 12 edges, with one decoy"
    heading(title, "Networks", "Least", "Median", "90th percentile", "Most", "Independent, median")
    for has_cycles in (False, True):
        ratios = np.array([_ratios(random.Random(seed), has_cycles) for seed in range(200)])
        figures = *np.quantile(ratios[:, 0], [0, 0.5, 0.9, 1]), np.median(ratios[:, 1])
        row("With cycles" if has_cycles else "Acyclic", *(f"{figure:.2f}" for figure in figures))


def _ratios(draw, has_cycles):
    ends = [(at, at + 1) for at in range(6)] + [draw.sample(range(7), 2) for _ in range(6)]
    edges = tuple(
        cp.Edge(
            *(pair if has_cycles else sorted(pair)), efficacy=0.9, technique=draw.choice(["", *TECHNIQUES])
        )
        for pair in ends
    )
    network = cp.Network(tuple(cp.Node(at, at == 0, at == 6) for at in range(7)), edges)
    coverage = cp.coverage_from_scores({id_: draw.choice([0, 0.2, 0.5, 0.8]) for id_ in TECHNIQUES})
    covered = cp.with_coverage(network, coverage)
    plan, graph = cp.place_decoys(covered, 1), nx.MultiDiGraph()
    graph.add_edges_from((edge.source, edge.target, at, {}) for at, edge in enumerate(edges))
    routes = ([at for *_, at in path] for path in nx.all_simple_edge_paths(graph, 0, 6))
    truth = max(_true_loss(network, coverage, plan, route, 6) for route in routes)
    return plan.value / truth, cp.place_decoys(_as_independent(covered), 1).value / truth


def run_speed(corpus, _scratch):
    title = "`place_decoys` with 5 decoys, on a million edges with 12 techniques: seconds, loss, gap"
    heading(title, "Network", "Independent", "Bound")
    coverage = cp.read_coverage(coverage_file(corpus))
    ids = random.Random(0).sample(sorted(id_ for id_, chance in coverage.detection.items() if chance), 12)
    for shape, make in (("directory", make_large), ("deep cut", make_large), ("layered", make_acyclic)):
        document, draw = make(shape, 1_000_000, seed=0), random.Random(0)
        roles = {node["id"]: node.get("role") for node in document["nodes"]}
        edges = [cp.Edge(**edge, technique=draw.choice(["", *ids])) for edge in document["edges"]]
        every = sorted(roles.keys() | {end for edge in edges for end in (edge.source, edge.target)})
        nodes = (cp.Node(id_, roles.get(id_) == "entry", roles.get(id_) == "target") for id_ in every)
        covered = cp.with_coverage(cp.Network(tuple(nodes), tuple(edges)), coverage)
        runs = [
            timed(lambda each=each: cp.place_decoys(each, 5)) for each in (_as_independent(covered), covered)
        ]
        row(shape, *(f"{seconds:.1f}, {plan.value:.3g}, {plan.gap:.2g}" for seconds, plan in runs))
