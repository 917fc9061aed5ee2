import csv
import json
import re

import networkx as nx
import pygraphviz
import pytest
from jsonschema import Draft202012Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

import counterplay as cp
from tests.support.chains import make_attack

COVERAGE = "--coverage examples/coverage.csv"
NAMES = ["=cmd|'/c calc'!A1", 'a"b\\N<x>&amp;\\', "x;@SUM(1)", "é\x01"]


@pytest.fixture
def hostile():
    nodes = [
        cp.Node(name, is_entry=at == 0, is_target=at == 3, value=1 + 4 * (at == 3))
        for at, name in enumerate(NAMES)
    ]
    edges = [cp.Edge(NAMES[0], NAMES[at], detection=0.2) for at in (1, 2)]
    network = cp.Network(
        tuple(nodes), (*edges, *(cp.Edge(NAMES[at], NAMES[3], allowed=False) for at in (1, 2)))
    )
    return network, cp.place_decoys(network, 2)


def test_layers_hold_the_results_under_format_4_5(cli, tmp_path):
    ranking = json.loads(cli(f"chains rank {COVERAGE} --json --layer exposure")[1])
    plan = json.loads(cli(f"chains fix {COVERAGE} --budget 4 --json --layer fix")[1])
    exposure, fix = (json.loads((tmp_path / name).read_text()) for name in ("exposure", "fix"))
    for layer in (exposure, fix):
        assert (layer["versions"]["layer"], layer["versions"]["attack"]) == ("4.5", "18")
        assert (layer["domain"], bool(layer["name"])) == ("enterprise-attack", True)
        assert layer["gradient"]["minValue"] < layer["gradient"]["maxValue"]
        assert all(re.fullmatch("#[0-9a-f]{8}", colour) for colour in layer["gradient"]["colors"])
        keys = [(row["techniqueID"], row.get("tactic")) for row in layer["techniques"]]
        assert len(set(keys)) == len(keys)
    scores = {
        r["techniqueID"]: r["score"] / 100
        for r in exposure["techniques"]
        if "score" in r and r["tactic"] == "execution"
    }
    assert scores == pytest.approx(ranking["exposure"]["execution"], rel=0.01)
    assert [row["techniqueID"] for row in fix["techniques"] if "score" in row] == plan["techniques"]
    late = [row for row in fix["techniques"] if row.get("comment", "").startswith("Last line of defence")]
    assert [row["techniqueID"] for row in late if "color" in row] == plan["last_line"]["techniques"] != []
    assert "not detections" in cli("coverage show fix")[2]


@pytest.mark.parametrize("command", ["rank", "generate --count 3"])
def test_flows_pass_the_projects_schemas(cli, tmp_path, corpus, command):
    assert cli(f"chains {command} {COVERAGE} --flow flow.json")[0] == 0
    folder = corpus / "flows/stix"
    schemas = {path.stem: json.loads(path.read_text()) for path in (folder / "oasis-open").rglob("*.json")}
    registry = Registry().with_resources(
        (item["$id"], DRAFT202012.create_resource(item)) for item in schemas.values()
    )
    extension = json.loads((folder / "attack-flow-schema-2.0.0.json").read_text())
    objects = json.loads((tmp_path / "flow.json").read_text())["objects"]
    for item in objects:
        schema = extension if item["type"].startswith("attack-") else schemas[item["type"]]
        Draft202012Validator(schema, registry=registry).validate(item)
    assert [item["type"] for item in objects].count("attack-flow") == 1


def test_a_generated_graph_reads_back_from_each_export(examples, tmp_path):
    coverage = cp.read_coverage(examples / "coverage.csv")
    generated = cp.generate_graphs(coverage, 1)
    cp.export(generated, coverage, **{name: tmp_path / name for name in ("flow", "graphml", "dot")})
    graph, (flow,), drawn = (
        generated.graphs[0],
        cp.learn.read_flows(tmp_path / "flow"),
        nx.read_graphml(tmp_path / "graphml"),
    )
    steps = {(graph.nodes[a], graph.nodes[b]) for a, b in graph.edges}
    assert {(flow.nodes[a], flow.nodes[b]) for a, b in flow.edges} == steps
    assert {tuple(drawn.nodes[end]["technique"] for end in edge) for edge in drawn.edges} == {
        (a.technique, b.technique) for a, b in steps
    }
    assert pygraphviz.AGraph(str(tmp_path / "dot")).number_of_edges() == len(steps)


def test_a_plans_graphml_is_the_same_game_and_names_stay_text(hostile, tmp_path):
    network, plan = hostile
    cp.export(plan, network, graphml=tmp_path / "g", dot=tmp_path / "d")
    assert cp.place_decoys(cp.read_network(tmp_path / "g"), 1).value == pytest.approx(5 * 0.8 / 2)
    assert sorted(chance for *_, chance in nx.read_graphml(tmp_path / "g").edges(data="decoy_chance")) == [
        0,
        0,
        1,
        1,
    ]
    drawing = pygraphviz.AGraph(str(tmp_path / "d")).draw(format="svg", prog="dot").decode()
    assert r"a&quot;b\N&lt;x&gt;&amp;amp;\</text>" in drawing


def test_no_ticket_holds_a_formula_under_any_separator(hostile, tmp_path):
    cp.export(hostile[1], hostile[0], tickets=tmp_path / "t")
    lines = (tmp_path / "t").read_text("utf-8-sig").splitlines()
    assert len(lines) == 3
    for separator in ",;":
        assert not [
            cell
            for row in csv.reader(lines, delimiter=separator)
            for cell in row
            if cell.startswith(tuple("=+-@"))
        ]


def test_tickets_follow_the_plan(cli, tmp_path):
    plan = json.loads(cli(f"chains fix {COVERAGE} --budget 3 --json --tickets t.csv")[1])
    rows = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert [(row["Kind"], row["ATT&CK ID"]) for row in rows] == [
        *(("detection", id_) for id_ in plan["techniques"]),
        *(("last line", id_) for id_ in plan["last_line"]["techniques"]),
    ]


def test_a_pick_of_both_plans_has_one_row_in_the_layer(tmp_path):
    attack = make_attack({"T1001": ["collection", "impact"]}, {"G1": ["T1001"]})
    coverage = cp.coverage_from_scores({}, attack=attack)
    cp.export(cp.fix_first(coverage, threats="G1"), coverage, layer=tmp_path / "fix")
    (row,) = json.loads((tmp_path / "fix").read_text())["techniques"]
    assert row["score"] > 0 and "Fix 1" in row["comment"] and "Last line of defence 1" in row["comment"]


@pytest.mark.parametrize(
    "command",
    [
        f"chains fix {COVERAGE} --tickets examples/coverage.csv",
        f"chains rank {COVERAGE} --layer same --flow ./same",
        "decoys place examples/mulval --tickets examples/mulval/ARCS.CSV",
    ],
)
def test_an_export_overwrites_no_input_and_no_other_export(cli, tmp_path, command):
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert cli(command)[0] == 2
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
