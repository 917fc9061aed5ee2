"""Attack graphs: training, generation and the measures between graphs."""

import itertools
import statistics
from importlib.util import find_spec

import networkx as nx
import numpy as np

import counterplay as cp
from benchmarks.measure import COUNTERPLAY, coverage_file, heading, process, row, spread, timed
from counterplay.graphs import measures
from counterplay.graphs.space import build_space
from counterplay.graphs.training_data import TrainingData
from counterplay.reproduce.chains.generators import random_coverage

SEED = 2027
PAIRED, PEER_PAIRS, PEER_EPOCHS = 176, 30, 100


def run(corpus, scratch):
    attack = cp.read_attack(corpus / "attack/enterprise-12.1.json.gz" if corpus else None)
    _training(random_coverage(attack, SEED, 0))
    _generation(corpus, scratch)
    _measures(attack)


def _training(coverage):
    from counterplay.graphs.learn.discriminator import Discriminator
    from counterplay.graphs.learn.dqn import Learner, temperature_at
    from counterplay.graphs.learn.networks import QNetwork

    heading("One round of 2,000 epochs", "What", "Seconds")
    settings, space = cp.learn.Gcdq(rounds=1), build_space(coverage.attack)
    cp.learn.train_gcdq(coverage, cp.learn.Gcdq(rounds=1, epochs=2))
    row(
        "`train_gcdq`, with the discriminator and the sweep",
        spread([cp.learn.train_gcdq(coverage, settings).seconds], 1),
    )
    if not find_spec("torch_geometric"):
        row("The same in PyTorch Geometric", "not run: install it, with PyTorch 2.15")
        return
    from benchmarks.plain_gcdq import PlainLoop

    detection, draw = space.by_node(coverage.detection), np.random.default_rng(SEED)
    ours, plain = (
        Learner(QNetwork(space), Discriminator(space, "gcn"), detection, (), settings),
        PlainLoop(space, detection),
    )
    seconds = np.zeros(2)
    # They take turns, so that both meet the same machine.
    for first in range(0, settings.epochs, PEER_EPOCHS):
        for _ in range(PEER_EPOCHS):
            seconds[0] += timed(lambda: ours.epoch(draw))[0]
        for epoch in range(first, first + PEER_EPOCHS):
            seconds[1] += timed(lambda at=epoch: plain.epoch(temperature_at(at, settings)))[0]
    row("Its epochs alone", f"{seconds[0]:.1f}")
    row(
        "The same epochs in PyTorch Geometric, a graph at a time",
        f"{seconds[1]:.1f} ({seconds[1] / seconds[0]:.1f} times)",
    )


def _generation(corpus, scratch):
    heading("Generation", "Generator", "Nodes", "Graphs", "Graphs a second")
    coverage = random_coverage(cp.read_attack(), SEED, 0)
    paper = cp.learn.train_gcdq(coverage, cp.learn.Gcdq(rounds=1, epochs=200))
    cases = [(f"Built in, stealth {at}", 6, 10_000, {"stealth": at}) for at in (0, 0.7, 1)]
    cases += [
        ("Built in, stealth 0.7", 6, 1000, {}),
        ("Built in, two techniques seen", 6, 3000, {"seen": ["T1566", "T1003"]}),
        ("Built in, stealth 0.7", 20, 200, {}),
        ("The paper's", 6, 3000, {"model": paper}),
    ]
    for label, nodes, count, options in cases:
        seconds = [
            timed(lambda n=n, at=nodes, how=options: cp.generate_graphs(coverage, n, nodes=at, **how))[0]
            for n in (1, *[count] * 3)
        ]
        row(label, nodes, f"{count:,}", spread([count / at for at in seconds[1:]], 0))
    heading("Commands, whole process", "Command", "Seconds", "Peak MB")
    chains, covered = [COUNTERPLAY, "chains"], ["--coverage", coverage_file(corpus)]
    row("`chains generate`", *process([*chains, "generate", *covered], runs=3))
    row(
        "The same, first run",
        *process([*chains, "generate", *covered], runs=1, warm=False, NUMBA_CACHE_DIR=str(scratch)),
    )
    row(
        "`chains generate --count 20000 --json`",
        *process([*chains, "generate", *covered, "--count", 20_000, "--json"], runs=1, warm=False),
    )
    row("`chains evaluate`", *process([*chains, "evaluate", *covered], runs=1))
    if corpus:
        row("`chains order`, 28 files", *process([*chains, "order", corpus / "flows"], runs=3))


def _measures(attack):
    heading(
        "176 x 176 pairs of real graphs",
        "Measure",
        "6 nodes, s",
        "20 nodes, s",
        "NetworkX or NumPy, 6 nodes, s",
    )
    data, draw = TrainingData(build_space(attack), None, (), "walk"), np.random.default_rng(SEED)
    space, orderings = data.space, np.array([*itertools.permutations(range(6))])
    sides = {
        size: [data.examples(part, size).sample(PAIRED, draw).graphs for part in ("training", "test")]
        for size in (6, 20)
    }

    def drawn(graph):
        found = nx.DiGraph(graph.edges)
        nx.set_node_attributes(found, dict(enumerate(node.technique for node in graph.nodes)), "technique")
        return found

    def techniques(graph):
        return set(nx.get_node_attributes(graph, "technique").values())

    def least_norm(one, other):
        reordered = nx.to_numpy_array(other)[orderings[:, :, None], orderings[:, None, :]]
        return np.linalg.norm(nx.to_numpy_array(one) - reordered, axis=(1, 2)).min()

    rivals = {
        "Edit distance": (
            lambda *pair: measures.edit_distance(space, *pair),
            lambda *pair: nx.graph_edit_distance(*pair, dict.__eq__),
        ),
        "Frobenius": (measures.frobenius, least_norm),
        "Spectral": (
            measures.spectral_distance,
            lambda *pair: abs(
                np.subtract(*(nx.laplacian_spectrum(at.to_undirected()) for at in pair))
            ).mean(),
        ),
        "Jaccard": (
            lambda *pair: measures.jaccard(space, *pair),
            lambda one, other: (
                len(techniques(one) & techniques(other)) / len(techniques(one) | techniques(other))
            ),
        ),
    }
    pairs = [*zip(*([*map(drawn, space.records(side))][:PEER_PAIRS] for side in sides[6]), strict=True)]
    for name, (ours, peer) in rivals.items():
        ours(*sides[6])
        seconds = [timed(lambda at=at, work=ours: work(*at))[0] for at in sides.values()]
        each = statistics.fmean(timed(lambda at=at, work=peer: work(*at))[0] for at in pairs)
        row(name, *(f"{at:.3f}" for at in seconds), f"{each * PAIRED**2:.1f}, from {PEER_PAIRS} pairs")
