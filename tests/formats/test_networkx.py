import sys

import msgspec
import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st

import counterplay as cp
from benchmarks.invented import write_collection
from tests.support.decoys import random_network


def fork(kind=nx.DiGraph):
    graph = kind([("vpn", "a"), ("vpn", "b"), ("a", "db"), ("b", "db")])
    graph.nodes["vpn"]["role"] = "entry"
    graph.nodes["db"].update(role="target", value=np.float32(10))
    return graph


@given(st.randoms(use_true_random=True))
def test_a_network_comes_back_from_networkx(draw):
    network = random_network(draw, imperfect=True, rich=True)
    assert cp.network_from_networkx(network.to_networkx()) == network


def test_a_directory_keeps_its_decoys_notes_and_coverage(tmp_path):
    directory = cp.read_network(write_collection(tmp_path / "directory", 10**6, 0))
    network = cp.with_coverage(directory, cp.coverage_from_scores({"T1003.001": 0.5}))
    assert {edge.detection_from for edge in network.edges} == {"", "coverage"}
    assert cp.network_from_networkx(network.to_networkx()) == network


def test_changes_to_the_graph_count():
    graph = cp.network_from_networkx(fork()).to_networkx()
    graph.remove_node("b")
    graph.edges["vpn", "a", 0]["detection"] = 0.25
    assert cp.place_decoys(graph, 0).value == pytest.approx(7.5)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_a_graph_stands_for_a_network(kind):
    graph = fork(kind)
    assert cp.place_decoys(graph, 1).value == pytest.approx(5)
    assert cp.evaluate_decoys(graph, cp.decoys_on(graph, ["vpn->a", "vpn->b"])).value == 0
    assert nx.has_path(cp.network_from_networkx(graph).to_networkx(), "db", "vpn") != graph.is_directed()


def test_an_optional_network_may_be_a_graph_too():
    assessment = cp.run_assessment(cp.coverage_from_scores({"T1059": 0.5}), fork(), decoys=1)
    assert assessment.decoys.plan.value == pytest.approx(5)


def test_roles_may_be_given_beside_the_graph():
    network = cp.network_from_networkx(nx.path_graph(3), entries=[0], targets={2: 7})
    assert network.kinds()[0] == cp.AttackerKind("", {0: 1}, {2: 7})


def test_what_cannot_be_read_is_refused(monkeypatch):
    network = cp.network_from_networkx(graph := fork())
    graph.edges["a", "db"]["efficacy"] = 3
    with pytest.raises(cp.InputError, match=r"edge 3 \(a -> db\): efficacy is"):
        cp.place_decoys(graph)
    with pytest.raises(cp.InputError, match="must be a NetworkXGraph"):
        cp.network_from_networkx(msgspec.to_builtins(network))
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(cp.InputError, match="pip install networkx"):
        network.to_networkx()
