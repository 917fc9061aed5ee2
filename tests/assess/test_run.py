import json

import msgspec
import networkx as nx
import pytest

import counterplay as cp
from benchmarks.networks import make_network
from counterplay.report.page import render_page
from tests.support.assessments import STORED


def test_the_demo_is_labelled_and_repeats(demo):
    assert demo.is_example
    assert demo.coverage.not_understood == demo.coverage.remapped == {}
    assert cp.run_demo(workers=1) == demo


def test_the_play_adds_up_and_the_fixes_help(demo):
    for outcome in (demo.play.today, demo.play.after_fixes):
        assert outcome.reached.value + outcome.blocked.value + outcome.abandoned.value == pytest.approx(1)
        assert sum(stage.abandoned.value for stage in outcome.stages) == pytest.approx(
            outcome.abandoned.value
        )
    assert demo.play.after_fixes.reached.value <= demo.play.today.reached.value
    assert demo.play.after_fixes_by_habit.reached.value < demo.play.today_by_habit.reached.value
    assert demo.play.today_by_habit.reached.high < demo.play.today.reached.low


def test_a_saved_assessment_opens_whole(demo, tmp_path):
    page = cp.write_report(demo, tmp_path)
    opened = cp.read_assessment(tmp_path / "assessment.json")
    assert opened == demo
    assert page.read_text(encoding="utf-8").startswith(render_page(opened))


def holds(opened, stored):
    """Whether all that was stored is there. Keys that came later may stand beside it."""
    if isinstance(stored, dict):
        return all(holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored, strict=True))
    return opened == stored


@pytest.mark.parametrize(
    ("name", "version"), [("assessment-1.json", 1), ("assessment-1-recipe.json", 1), ("assessment-2.json", 2)]
)
def test_a_stored_assessment_opens_whole_and_keeps_its_model_when_saved_again(name, version, tmp_path):
    assessment, stored = cp.read_assessment(STORED / name), json.loads((STORED / name).read_text())
    assert (stored.pop("version"), assessment.chains.model) == (version, version)
    stored.pop("seal", None)
    assert holds(json.loads(msgspec.json.encode(assessment.to_document())), stored)
    assert "What to do on Monday" in cp.write_report(assessment, tmp_path).read_text(encoding="utf-8")
    assert json.loads((tmp_path / "assessment.json").read_text())["version"] == 2
    assert cp.read_assessment(tmp_path) == assessment


@pytest.mark.parametrize(("edit", "cause"), [({"version": 3}, "upgrade"), ({"chains": []}, "chains")])
def test_a_later_or_damaged_assessment_is_refused(write, edit, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_assessment(write(json.loads((STORED / "assessment-1.json").read_text()) | edit))


def test_nets_of_format_version_1_still_open():
    net = cp.read_net(STORED / "net-1.toml")
    assert net.players[0].strategy == (cp.Rule({"call": 6}, {"bounced": 1}),)
    assert cp.read_strategy(STORED / "strategy-1.toml", net).rules == (
        cp.Rule({"report": 10}, {"alerts": 1}),
    )


def test_the_stored_policy_of_version_1_still_plays():
    net = cp.read_net(STORED / "net-1.toml")
    policy = cp.read_strategy(STORED / "policy-1.safetensors", net)
    (move, *_) = cp.moves_of(net, "Attacker", strategies=[policy])
    assert [(change.transition, change.after) for change in move.changes] == [("mail", 7), ("call", 0.5)]


def test_a_large_network_is_drawn_in_part_with_todays_decoys():
    network = cp.network_from_node_link(make_network("random", 300, seed=2))
    decoys = cp.run_assessment(cp.coverage_from_scores({}), network, budget=0).decoys
    assert len(decoys.view.nodes) <= 45 < decoys.view.total_nodes
    deployed = {(item.edge.source, item.edge.target) for item in decoys.view.edges if item.deployed}
    assert deployed == set(decoys.plan.deploy.edges)
    assert sum(item.coverage for item in decoys.view.edges) == pytest.approx(3)
    graph = nx.DiGraph((edge.source, edge.target) for edge in network.edges)
    for item in decoys.view.edges:
        assert nx.shortest_path_length(graph, item.edge.source, item.edge.target) <= item.steps


def test_synthetic_graphs_are_undocumented_and_marked(demo):
    stages, graphs = {stage.key for stage in demo.chains.stages}, demo.synthetic.graphs
    assert len(graphs) == 4 and [at.detection for at in graphs] == sorted(at.detection for at in graphs)
    assert all(at.documented_for is None and {node.tactic for node in at.nodes} <= stages for at in graphs)
    assert all(at["synthetic"] for at in demo.to_document()["synthetic"]["graphs"])
