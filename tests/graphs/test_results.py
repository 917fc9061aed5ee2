"""Results explain and show themselves, and graphs go to NetworkX."""

import inspect
import re
import sys

import networkx as nx
import pytest

import counterplay as cp
from counterplay.graphs.results import GraphNode, Incident
from counterplay.reproduce.chains.generators import random_coverage
from counterplay.reproduce.chains.results import ChainsReproduction
from counterplay.reproduce.decoys.results import DecoysReproduction
from tests.support.graphs import two_families

A, B, C = (GraphNode(technique, "execution") for technique in ("T1059", "T1106", "T1204"))
PUBLIC = [
    *(cp.AttackGraph, cp.Generated, cp.generate_graphs, cp.merge_graphs),
    *(cp.learn.Conditioned, cp.learn.Gcdq, cp.learn.GraphModel, cp.learn.RewardTerm),
    *(cp.learn.train_generator, cp.learn.train_gcdq, cp.learn.CheckpointFile),
    *(cp.learn.evaluate_generator, cp.learn.GraphEvaluation, cp.learn.learn_order, cp.learn.LearnedOrder),
    *(cp.learn.read_flows, cp.learn.read_reward_terms, cp.learn.read_graph_model, cp.learn.write_graph_model),
    *(cp.learn.reproduce_chains, cp.learn.reproduce_decoys, ChainsReproduction, DecoysReproduction),
]


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_a_docstring_names_every_argument(public):
    names = getattr(public, "__struct_fields__", None) or inspect.signature(public).parameters
    assert re.findall(r"^    (\w+): ", inspect.getdoc(public), re.MULTILINE) == list(names)


def test_results_have_a_short_repr_and_a_table(examples):
    coverage = random_coverage(two_families(), 0, 0)
    generated = cp.generate_graphs(coverage, 300, nodes=4)
    evaluation = cp.learn.evaluate_generator(coverage, 20, nodes=4)
    order = cp.learn.learn_order(cp.learn.read_flows(examples / "flows.json"))
    model = cp.learn.train_gcdq(coverage, cp.learn.Gcdq(nodes=4, epochs=2, rounds=1))
    merged = cp.merge_graphs(generated.graphs)
    for result, shown in [
        (generated, generated.graphs[0].nodes[0].technique),
        (generated.graphs[0], generated.graphs[0].nodes[0].tactic),
        (merged, merged.nodes[0].technique),
        (evaluation, f"{evaluation.real.jaccard:.4g}"),
        (order, f"{order.scores[0].bits:.4g}"),
        (model, f"{model.floor:.4g}"),
    ]:
        assert repr(result).startswith(type(result).__name__) and len(repr(result)) < 500
        assert f"<td>{shown}" in result._repr_html_()


def test_a_graph_shows_its_steps_and_no_markup():
    graph = cp.AttackGraph((A, GraphNode("<i>", "impact")), ((0, 1),))
    assert repr(graph) == "AttackGraph(nodes=[T1059, <i>], edges=[0->1])"
    assert "<i>" not in graph._repr_html_()


def test_networkx_keeps_a_technique_that_recurs_and_a_node_with_no_step():
    graph = Incident((A, B, A, C), ((0, 1), (1, 2)), "twice").to_networkx()
    assert isinstance(graph, nx.DiGraph) and list(graph.edges) == [(0, 1), (1, 2)]
    assert dict(graph.nodes("technique")) == {0: "T1059", 1: "T1106", 2: "T1059", 3: "T1204"}


def test_networkx_gets_the_shares_of_a_merged_graph():
    graph = cp.merge_graphs([cp.AttackGraph((A, other), ((0, 1),)) for other in (B, B, B, C)]).to_networkx()
    assert graph.nodes[1] == {"technique": "T1106", "tactic": "execution", "share": 0.75}
    assert list(graph.edges(data="share")) == [(0, 1, 0.75), (0, 2, 0.25)]


def test_without_networkx(monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(cp.InputError, match="pip install networkx"):
        cp.AttackGraph((A,), ()).to_networkx()
