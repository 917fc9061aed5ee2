import random

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.graphs.evaluate import within_one_source
from counterplay.graphs.generate import BUILT_IN_WEIGHTS, built_in_model
from counterplay.graphs.growth import grow, holding, uniform_policy
from counterplay.graphs.space import build_space
from counterplay.graphs.training_data import TrainingData, whole_examples
from counterplay.knowledge.attack import parent_of
from counterplay.reproduce.chains.generators import random_coverage
from tests.support.graphs import brute_force_floor, is_valid, random_release


@pytest.fixture(scope="module")
def coverage():
    return random_coverage(cp.read_attack(), 99, 0)


def test_the_built_in_weights_are_those_of_the_default_training():
    stored = cp.learn.read_graph_model(BUILT_IN_WEIGHTS)
    assert (stored.settings, stored.attack) == (built_in_model().settings, built_in_model().attack)
    assert len(BUILT_IN_WEIGHTS.read_bytes()) < 2e6


@pytest.mark.parametrize(("nodes", "stealth"), [(2, 1), (6, 0), (6, 0.5), (6, 1), (20, 0), (20, 1)])
def test_graphs_are_valid_and_never_beat_the_floor(coverage, nodes, stealth):
    result = cp.generate_graphs(coverage, 20, nodes=nodes, stealth=stealth)
    assert len(result.graphs) == 20
    for graph in result.graphs:
        assert len(graph.nodes) == nodes and is_valid(graph, coverage.attack) and graph.synthetic
        missed = np.prod([1 - coverage.detection[node.technique] for node in graph.nodes])
        assert result.floor - 1e-9 <= graph.detection == pytest.approx(1 - missed)


def test_stealth_lowers_detection_to_near_the_floor(coverage):
    results = [cp.generate_graphs(coverage, 176, stealth=stealth) for stealth in (0, 0.5, 0.75, 1)]
    means = [result.detection.mean for result in results]
    assert means == sorted(means, reverse=True)
    assert means[-1] < results[-1].floor + 0.06 and results[-1].diversity > 0.8


def test_without_stealth_graphs_pass_for_held_out_software(coverage):
    real, stealthy = (cp.learn.evaluate_generator(coverage, 400, stealth=stealth) for stealth in (0, 1))
    assert real.generated.jaccard.mean > 0.085 > 0.05 > stealthy.generated.jaccard.mean
    assert real.generated.auc.mean < 0.65 < 0.95 < stealthy.generated.auc.mean
    assert (
        stealthy.within_one_source.mean
        == 0
        < real.within_one_source.mean
        < real.held_out_within_one_source.mean
    )
    assert cp.learn.evaluate_generator(coverage, 20, stealth=1).generated.auc is None


def test_a_copier_is_caught(coverage):
    data = TrainingData(build_space(coverage.attack), None, (), "walk")
    fresh = whole_examples(data.space, data.sources(["training"]), 6, 1, "walk", np.random.default_rng(1))
    assert within_one_source(data, ["training"], fresh).mean == 1


def test_later_software_is_none_that_the_model_learnt_from(corpus):
    today = cp.read_attack()
    earlier = random_coverage(cp.read_attack(corpus / "attack/enterprise-12.1.json.gz"), 0, 0)
    own = msgspec.structs.replace(built_in_model(), attack=earlier.attack.title)
    unlearnt, added = (
        cp.learn.evaluate_generator(earlier, 10, later=today, model=at).held_out_sources for at in (None, own)
    )
    assert 20 < unlearnt < added / 2
    with pytest.raises(cp.InputError, match="no later release"):
        cp.learn.evaluate_generator(earlier, later=earlier.attack)


def test_the_seed_alone_decides(coverage):
    one, two, other = (
        cp.generate_graphs(coverage, 150, seed=seed, workers=n) for seed, n in ((1, 1), (1, 2), (2, 1))
    )
    assert one == two != other


def test_a_documented_graph_names_an_actor_that_uses_it(coverage):
    attack, graphs = coverage.attack, cp.generate_graphs(coverage, 30, stealth=0.6).graphs
    repertoires = {id_: set(map(parent_of, attack.repertoire(actor))) for id_, actor in attack.actors.items()}
    for graph in graphs:
        users = [id_ for id_, own in repertoires.items() if {node.technique for node in graph.nodes} <= own]
        assert graph.documented_for in (users or [None])
    assert {bool(graph.documented_for) for graph in graphs} == {True, False}


@pytest.mark.parametrize("stealth", [0, 0.5, 1])
def test_a_partial_graph_is_completed(coverage, stealth):
    result = cp.generate_graphs(coverage, 40, seen=["Spearphishing (t1566.001)", "T1486"], stealth=stealth)
    assert result.seen == ("T1566", "T1486")
    for graph in result.graphs:
        assert is_valid(graph, coverage.attack) and {"T1566", "T1486"} <= {
            node.technique for node in graph.nodes
        }
        assert graph.detection >= result.floor - 1e-9


def test_what_was_seen_changes_what_else_is_likely(coverage):
    def share(seen):
        graphs = cp.generate_graphs(coverage, 200, seen=seen, stealth=0).graphs
        return np.mean([any(node.technique == "T1204" for node in graph.nodes) for graph in graphs])

    assert share(["T1566"]) > 2 * share([])


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(2, 5))
def test_completion_finds_a_graph_exactly_when_there_is_one(seed, size):
    draw = random.Random(seed)
    attack = random_release(draw)
    space, seen = build_space(attack), draw.sample(list(attack.techniques), 2)
    graphs = grow(space.arrays, holding(space, seen, uniform_policy), 300, size, np.random.default_rng(seed))
    whole = space.records(graphs.take(graphs.whole))
    assert all(set(seen) <= {node.technique for node in graph.nodes} for graph in whole)
    assert bool(whole) == (
        brute_force_floor(attack, dict.fromkeys(attack.techniques, 0), size, seen) is not None
    )


@pytest.mark.parametrize("chance", [0, 1])
def test_no_coverage_and_perfect_coverage(coverage, chance):
    result = cp.generate_graphs(
        cp.coverage_from_scores(dict.fromkeys(coverage.detection, chance)), 20, stealth=1
    )
    assert (result.floor, result.detection.mean, result.diversity) == (chance, chance, 1)


def test_a_platform_limits_the_techniques(coverage):
    names = cp.generate_graphs(coverage, 50, platforms="esxi", stealth=1).names
    assert all("ESXi" in coverage.attack.techniques[id_].platforms for id_ in names)


@pytest.mark.parametrize("bundle", ["ics-18.1", "mobile-17.1"])
def test_other_domains(corpus, bundle):
    covered = random_coverage(cp.read_attack(corpus / f"attack/{bundle}.json.gz"), 0, 0)
    for model in (None, cp.learn.train_gcdq(covered, cp.learn.Gcdq(epochs=5, rounds=1))):
        assert all(
            is_valid(graph, covered.attack) for graph in cp.generate_graphs(covered, model=model).graphs
        )
    result = cp.learn.evaluate_generator(covered, 100, stealth=1)
    assert result.excess < 0.08 and "rough" in result.notes[-1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"count": 0}, "the count is 0"),
        ({"nodes": 21}, "between 2 and 20"),
        ({"stealth": 1.5}, "the stealth is 1.5"),
        ({"temperature": 0.1}, "Use `stealth=`"),
        ({"seen": "phishing"}, "by its ID"),
        ({"seen": "T9999"}, "not in ATT&CK"),
        ({"seen": ["T1566", "T1486"], "nodes": 3}, "holds T1566, T1486.*more nodes"),
        ({"seen": "T1566 T1486 T1059", "nodes": 2}, "Raise `nodes=`"),
        ({"seen": "T1047", "platforms": "Linux"}, "none of the chosen platforms"),
    ],
)
def test_bad_requests_name_the_cause(coverage, options, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.generate_graphs(coverage, **options)
