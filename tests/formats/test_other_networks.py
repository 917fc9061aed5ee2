"""MulVAL, NASim, GML, and nodes beside edges."""

import networkx as nx
import pytest

import counterplay as cp
from tests.support.workbooks import workbook

SCENARIO = """
subnets: [1, 2]
topology: [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
sensitive_hosts: {"(2, 1)": 50}
exploits:
  a: {service: ssh, os: linux, prob: 0.5}
  b: {service: http, os: None}
host_configurations:
  (1, 0): {os: windows, services: [http, ssh]}
  (2, 0): {os: linux, services: [ssh]}
  (2, 1):
    os: linux
    services: [ssh]
    firewall:
      (1, 0): [ssh]
firewall:
  (0, 1): [http]
  (1, 0): []
  (1, 2): [ssh]
  (2, 1): [ssh]
"""


def pairs(network):
    return sorted((edge.source, edge.target) for edge in network.edges)


def roles(network):
    return [node.id for node in network.nodes if node.is_entry], [n.id for n in network.nodes if n.is_target]


@pytest.fixture
def mulval(examples, write, tmp_path):
    def with_more(vertices="", arcs="", change=lambda text: text):
        (tmp_path / "graph").mkdir(exist_ok=True)
        write((examples / "mulval/VERTICES.CSV").read_text() + vertices, "graph/b.csv")
        write(change((examples / "mulval/ARCS.CSV").read_text() + arcs), "graph/a.csv")
        return cp.read_network(tmp_path / "graph")

    return with_more


def test_mulval_runs_from_the_attacker_to_the_goal(mulval):
    network = mulval()
    assert roles(network) == (["attackerLocated(internet)"], ["execCode(db,root)"])
    assert cp.place_decoys(network, 0).attacks[0].path == (
        "attackerLocated(internet)",
        "netAccess(web,tcp,443)",
        "execCode(web,www)",
        "netAccess(db,tcp,5432)",
        "execCode(db,root)",
    )
    assert (len(network.edges), {edge.detection for edge in network.edges}) == (4, {0})
    assert network.edges[0].label == "remote exploit of a server program, FLAW-2"


def test_an_and_of_two_derived_facts_takes_either_and_says_so(mulval):
    network = mulval(arcs="2,8,-1\n")
    assert ("netAccess(web,tcp,443)", "execCode(db,root)") in pairs(network)
    assert "joins several derived facts" in " ".join(network.notes)


def test_a_fact_that_needs_no_attacker_is_no_join(mulval):
    network = mulval('14,"canRun(db)","OR"\n15,"RULE 9 (x)","AND"\n', "2,14,-1\n14,15,-1\n15,5,-1\n")
    assert pairs(network) == pairs(mulval())
    assert "joins" not in " ".join(network.notes)


def test_a_goal_in_a_cycle_is_still_the_target(mulval):
    assert roles(mulval('14,"RULE 5 (back)","AND"\n', "8,14,-1\n14,1,-1\n"))[1] == ["execCode(db,root)"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (
            lambda text: "".join(f"{b},{a}\n" for a, b, _ in (row.split(",") for row in text.split())),
            "conclusion",
        ),
        (lambda text: text + "2,99,-1\n", "no vertex 99"),
        (lambda text: text[:42], "lost or damaged"),
    ],
)
def test_wrong_arcs_are_refused(mulval, change, cause):
    with pytest.raises(cp.InputError, match=cause):
        mulval(change=change)


def test_half_a_mulval_graph_asks_for_the_folder(examples):
    for name in ("VERTICES.CSV", "ARCS.CSV"):
        with pytest.raises(cp.InputError, match="Name the folder"):
            cp.read_network(examples / "mulval" / name)


def test_nasim_obeys_both_firewalls_and_the_operating_system(write):
    network = cp.read_network(write(SCENARIO))
    assert pairs(network) == [
        ("(1, 0)", "(2, 0)"),
        ("(2, 0)", "(2, 1)"),
        ("(2, 1)", "(2, 0)"),
        ("internet", "(1, 0)"),
    ]
    assert roles(network) == (["internet"], ["(2, 1)"])
    assert cp.place_decoys(network, 0).value == 50


def test_a_nasim_honeypot_is_a_decoy_in_place(write):
    network = cp.read_network(write(SCENARIO.replace("[ssh]}\n  (2, 1)", "[ssh], value: -100}\n  (2, 1)")))
    assert cp.place_decoys(network, 0).value == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("(0, 1):", "(0, len('a')):", "two numbers"),
        ("exploits:", "os: [linux, window]\nexploits:", "no os 'windows'"),
        ("[1, 2]", "[1]", "2 by 2"),
        ("  (1, 2): [ssh]\n", "", "no rule"),
        ('"(2, 1)"', '"(2, 7)"', "no host"),
    ],
)
def test_a_wrong_scenario_is_refused(write, old, new, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_network(write(SCENARIO.replace(old, new)))


def test_the_tiny_scenario_has_the_steps_of_its_own_optimal_path(corpus):
    network = cp.read_network(corpus / "networks/nasim/tiny.yaml")
    assert pairs(network) == [
        ("(1, 0)", "(3, 0)"),
        ("(2, 0)", "(1, 0)"),
        ("(2, 0)", "(3, 0)"),
        ("(3, 0)", "(2, 0)"),
        ("internet", "(1, 0)"),
    ]


def test_gml_from_networkx_keeps_names_directions_and_attributes(write):
    graph = nx.DiGraph()
    graph.add_node(1, role="entry")
    graph.add_edge(1, 'é "x" & [y]', detection=0.25)
    graph.add_edge('é "x" & [y]', 0)
    graph.nodes[0].update(role="target", value=8)
    network = cp.read_network(write("\n".join(nx.generate_gml(graph))))
    assert pairs(network) == [("1", 'é "x" & [y]'), ('é "x" & [y]', "0")]
    assert cp.place_decoys(network, 0).value == 6


def test_gml_keeps_every_technique_of_an_edge(write):
    graph = nx.DiGraph([("a", "b", {"technique": ["T1105", "T1047"]})])
    network = cp.read_network(write("\n".join(nx.generate_gml(graph))), entries=["a"], targets=["b"])
    assert network.edges[0].technique == "T1105 T1047"


def test_gml_may_repeat_labels_and_edges(write):
    nodes = 'node [ id 0 label "None" ] node [ id 1 label "None" graphics [ x 1 ] ] # a remark\n'
    text = f'Creator "me"\ngraph\n[ {nodes} edge [ source 0 target 1 ] edge [ source 1 target 0 ] ]'
    assert cp.place_decoys(cp.read_network(write(text), entries=[0], targets=[1]), 1).value == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("graph [ node [ id 0 ]", "truncated"),
        ('graph [\n label "a ]', "line 2"),
        ("graph [" + " a [" * 200, "nested"),
    ],
    ids=["cut", "quote", "deep"],
)
def test_damaged_gml_is_refused(write, text, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_network(write(text))


def test_the_zoos_gml_agrees_with_networkx_once_that_is_told_its_quirks(corpus):
    path = corpus / "networks/topologyzoo/Cogentco.gml"
    graph = nx.parse_gml(path.read_text().replace("graph [", "graph [ multigraph 1", 1), label="id")
    network = cp.read_network(path, entries=["Timisoara"], targets=["Bucharest"])
    assert sorted(map(sorted, pairs(network))) == sorted(sorted(edge[:2]) for edge in graph.edges)


NODES = [
    ["Our hosts"],
    [],
    ["Id", "Label", "Role", "Value"],
    ["a", "Laptop", "entry"],
    ["b"],
    ["c", "DB", "target", 9],
]
EDGES = [["Source", "Target", "Type"], ["A", "b", "Directed"], ["c", "b", "Undirected"]]


def test_nodes_beside_edges_in_files_a_folder_or_a_workbook(write, tmp_path):
    (tmp_path / "net").mkdir()
    both = [
        write("\n".join(";".join(map(str, row)) for row in rows), f"net/{at}.csv")
        for at, rows in enumerate((NODES, EDGES))
    ]
    book = write(workbook(About=[["Drawn in May"]], Links=EDGES, Hosts=NODES))
    mixed = [write(workbook(Hosts=NODES), "hosts.xlsx"), both[1]]
    for path in (both, both[::-1], mixed, tmp_path / "net", book):
        route = cp.place_decoys(cp.read_network(path), 0).attacks[0]
        assert (route.names, route.loss) == (("Laptop", "b", "DB"), 9)


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"old": EDGES, "new": EDGES}, "could each hold the edges"),
        ({"n": NODES}, "source and target"),
        ({"n": NODES, "e": [*EDGES, ["a", "d"]]}, "'e', line 4: 'd' is not among the nodes"),
    ],
)
def test_sheets_that_do_not_make_one_network_are_refused(write, sheets, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_network(write(workbook(**sheets)))


def test_a_slip_in_nasims_firewall_closes_no_route(write):
    text = SCENARIO.replace("(1, 2): [ssh]", "(1, 2): [shh]") + "services: [ssh, http]\n"
    with pytest.raises(cp.InputError, match=r"firewall \(1, 2\): there is no service 'shh'"):
        cp.read_network(write(text))
