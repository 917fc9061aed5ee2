import itertools
import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.core.estimates import Estimate, pair_estimate
from counterplay.graphs import measures
from counterplay.graphs.floor import detection_floor
from counterplay.graphs.growth import grow, grow_many, uniform_policy
from counterplay.graphs.learn.trials import TEMPERATURES, knee_of
from counterplay.graphs.measures import diversity_among, diversity_of
from counterplay.graphs.model import SweepPoint
from counterplay.graphs.results import GraphNode, Order
from counterplay.graphs.space import build_space
from counterplay.graphs.training_data import Examples, dense_graphs, software_of, thin, whole_examples
from tests.support.graphs import (
    as_networkx,
    brute_force_floor,
    is_valid,
    random_release,
    release,
    two_families,
)

SEEDS = st.integers(0, 2**32)


def random_order(attack, draw):
    def row():
        return tuple(float(draw.random() < 0.3) for _ in attack.tactics)

    return Order(tuple(at.key for at in attack.tactics), tuple(row() for _ in attack.tactics), row())


def random_graphs(count, size, seed=0):
    space = build_space(two_families())
    return space, grow_many(space.arrays, uniform_policy, count, size, seed, 1)


@given(SEEDS, st.sampled_from(["walk", "spine"]), st.booleans())
def test_real_and_generated_graphs_obey_one_rule(seed, thinning, learned):
    draw = random.Random(seed)
    attack = random_release(draw)
    order = random_order(attack, draw) if learned else None
    space, numbers = build_space(attack, order), np.random.default_rng(seed)
    real = thin(space, dense_graphs(space, software_of(attack)), 4, 3, thinning, numbers)
    for graph, source in zip(space.records(real.graphs), real.sources, strict=True):
        assert {node.technique for node in graph.nodes} <= set(attack.actors[f"S{source}"].uses)
    for graphs in (real.graphs, grow(space.arrays, uniform_policy, 10, 4, numbers)):
        assert all(is_valid(graph, attack, order) for graph in space.records(graphs) if graph.nodes)


def test_the_walk_takes_the_nearest_tactic_and_goes_on_a_quarter_of_the_time():
    attack = release(
        {"T1000": [0], "T1001": [1], "T1002": [2], "T1003": [8]}, [["T1000", "T1001", "T1002", "T1003"]]
    )
    space = build_space(attack)
    sources, draw = dense_graphs(space, software_of(attack)), np.random.default_rng(0)
    shapes = Counter(at.edges for at in space.records(thin(space, sources, 3, 8000, "walk", draw).graphs))
    # It goes on from the second node at once, or picks either node afresh.
    assert shapes[(0, 1), (1, 2)] / 8000 == pytest.approx(0.25 + 0.75 / 2, abs=0.02)
    assert set(shapes) == {((0, 1), (1, 2)), ((0, 1), (0, 2))}
    with pytest.raises(cp.InputError, match="graphs of 6 nodes"):
        whole_examples(space, sources, 6, 2, "walk", draw)


def test_the_papers_release_gives_the_known_counts(corpus):
    attack = cp.read_attack(corpus / "attack/enterprise-12.1.json.gz")
    space = build_space(attack)
    sources = dense_graphs(space, software_of(attack))
    real = whole_examples(space, sources, 6, 2, "walk", np.random.default_rng(0))
    assert (space.tactics, len(space.techniques), len(sources)) == (14, 193, 620)
    assert len(set(real.sources)) == pytest.approx(380, abs=10)
    others = real.sources[:, None] != real.sources
    assert measures.jaccard(space, real.graphs, real.graphs)[others].mean() == pytest.approx(0.10, abs=0.01)


@settings(max_examples=150)
@given(SEEDS, st.integers(2, 5), st.integers(0, 2), st.booleans())
def test_the_floor_is_that_of_brute_force(seed, size, known, learned):
    draw = random.Random(seed)
    attack = random_release(draw)
    order = random_order(attack, draw) if learned else None
    detection = {
        id_: draw.choice([0, 1, draw.random(), draw.random(), draw.random()]) for id_ in attack.techniques
    }
    space, seen = build_space(attack, order), draw.sample(list(attack.techniques), known)
    expected = brute_force_floor(attack, detection, size, seen, order)
    if expected is None:
        with pytest.raises(cp.InputError, match="no valid graph"):
            detection_floor(space, space.by_node(detection), size, seen)
    else:
        assert detection_floor(space, space.by_node(detection), size, seen) == pytest.approx(
            expected, abs=1e-8
        )


def test_a_graph_keeps_its_history():
    space, graphs = random_graphs(30, 6)
    stages, rows = graphs.stages()
    before, tails, nodes = stages.undone()
    earlier, later = space.records(before), space.records(stages)
    for row, tail, node, old, new in zip(rows, tails, nodes, earlier, later, strict=True):
        head = new.nodes.index(space.nodes[node])
        assert set(new.edges) - set(old.edges) == ({(tail, head)} if old.nodes else set())
        assert new.nodes == tuple(dict.fromkeys([*old.nodes, space.nodes[node]]))
        assert set(new.edges) <= set(space.records(graphs)[row].edges)
    assert stages.whole.sum() == 30


def test_the_measures_are_those_of_networkx_and_brute_force():
    space, graphs = random_graphs(7, 5)
    drawn = [as_networkx(graph) for graph in space.records(graphs)]
    edits, norms = measures.edit_distance(space, graphs, graphs), measures.frobenius(graphs, graphs)
    jaccard, spectral = measures.jaccard(space, graphs, graphs), measures.spectral_distance(graphs, graphs)
    for (row, one), (column, other) in itertools.combinations_with_replacement(enumerate(drawn), 2):
        labels = [set(nx.get_node_attributes(at, "technique").values()) for at in (one, other)]
        spectra = [nx.laplacian_spectrum(at.to_undirected()) for at in (one, other)]
        least = min(
            np.linalg.norm(nx.to_numpy_array(one, range(5)) - nx.to_numpy_array(other, ordering))
            for ordering in itertools.permutations(range(5))
        )
        assert (
            edits[0][row, column] == edits[1][column, row] == nx.graph_edit_distance(one, other, dict.__eq__)
        )
        assert norms[0][row, column] == norms[1][row, column] == pytest.approx(least)
        assert jaccard[row, column] == pytest.approx(len(labels[0] & labels[1]) / len(labels[0] | labels[1]))
        assert spectral[row, column] == pytest.approx(np.abs(spectra[0] - spectra[1]).mean(), abs=1e-9)


def test_the_bounds_for_large_graphs_hold_the_exact_distance(monkeypatch):
    space, graphs = random_graphs(25, 7)
    exact = measures.edit_distance(space, graphs, graphs)[0]
    monkeypatch.setattr(measures, "EXACT_UP_TO", 0)
    low, high = measures.edit_distance(space, graphs, graphs)
    assert (low <= exact).all() and (exact <= high).all()
    assert high.mean() < 1.2 * exact.mean() < 1.7 * low.mean()


def test_graphs_are_the_same_exactly_when_networkx_says_so():
    space = build_space(release({f"T100{at}": [at // 2] for at in range(6)}, []))
    graphs = grow_many(space.arrays, uniform_policy, 60, 4, 0, 1)
    drawn, keys = [as_networkx(graph) for graph in space.records(graphs)], graphs.keys()
    for one, other in itertools.combinations(range(60), 2):
        assert (keys[one] == keys[other]) == nx.is_isomorphic(drawn[one], drawn[other], dict.__eq__)
    assert diversity_of(graphs) == diversity_among(keys, 176).mean == len(set(keys)) / 60 < 0.9
    assert diversity_among([b"a", b"a", b"a", b"b", b"c"], 2).mean == 0.75


def test_distances_between_samples():
    space, graphs = random_graphs(40, 3)
    one, other = (Examples(graphs.take(slice(at, at + 20)), np.arange(20)) for at in (0, 20))
    counts = [
        Counter(node.technique for at in space.records(side.graphs) for node in at.nodes)
        for side in (one, other)
    ]
    chains = [
        np.mean([at.edges == ((0, 1), (1, 2)) for at in space.records(side.graphs)]) for side in (one, other)
    ]
    assert measures.technique_distance(space, one, other).mean == pytest.approx(
        (counts[0] - counts[1]).total() / 60
    )
    assert measures.shape_distance(one, other).mean == pytest.approx(abs(chains[0] - chains[1]))


def test_the_error_of_a_mean_over_pairs_matches_its_spread():
    draw, clusters = np.random.default_rng(0), np.arange(60) // 3
    found = [
        pair_estimate(draw.normal(size=20)[clusters, None] + draw.normal(size=30), clusters, np.arange(30))
        for _ in range(400)
    ]
    assert np.mean([at.stderr for at in found]) == pytest.approx(np.std([at.mean for at in found]), rel=0.1)


def test_the_knee_is_where_diversity_levels_off():
    diversities = (0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.97, 1, 1, 1)
    sweep = [
        SweepPoint(*at, Estimate(0, 0), Estimate(0, 0)) for at in zip(TEMPERATURES, diversities, strict=True)
    ]
    assert knee_of(sweep).temperature == 0.025


def test_merging_counts_shared_nodes_and_edges():
    a, b, c = (GraphNode(name, "t") for name in "abc")
    merged = cp.merge_graphs([cp.AttackGraph((a, b), ((0, 1),)), cp.AttackGraph((c, a, b), ((0, 1), (1, 2)))])
    assert (merged.nodes, merged.node_shares) == ((a, b, c), (1, 1, 0.5))
    assert (merged.edges, merged.edge_shares) == (((0, 1), (2, 0)), (1, 0.5))
