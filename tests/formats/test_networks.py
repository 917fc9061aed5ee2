import networkx as nx
import pytest

import counterplay as cp

NODES = (cp.Node("a", is_entry=True), cp.Node("b"), cp.Node("c", is_target=True, value=50))
EDGES = (cp.Edge("a", "b", detection=0.25), cp.Edge("b", "c", efficacy=0.5, allowed=False))
ROLES = {"entries": ["a"], "targets": ["c=50"]}


def graph():
    made = nx.DiGraph()
    made.add_nodes_from([("a", {"role": "entry"}), "b", ("c", {"role": "Target", "value": 50})])
    made.add_edges_from([("a", "b", {"detection": 0.25}), ("b", "c", {"efficacy": 0.5, "allowed": False})])
    return made


@pytest.mark.parametrize(
    ("content", "roles"),
    [
        (nx.node_link_data(graph(), edges="edges"), {}),
        (nx.node_link_data(graph(), edges="links"), {}),
        ("\n".join(nx.generate_graphml(graph())), {}),
        ("source,target,detection,efficacy,allowed\na,b,0.25\nb,c,,0.5,no\n", ROLES),
        (
            "Our LAN\n\nFrom;To;Detection (%);Efficacy;Allowed\na; b;25;;YES\nB;c;;0,5;FALSE\na;b;25;;yes\n",
            ROLES,
        ),
        (
            "id,role,value,source,target,detection,efficacy,allowed\na,entry\nb\nc,target,50\n,,,a,b,25%\n,,,b,c,,.5,0",
            {},
        ),
    ],
)
def test_every_format_gives_the_same_network(write, content, roles):
    network = cp.read_network(write(content), **roles)
    assert (network.nodes, network.edges) == (NODES, EDGES)


def test_graphml_defaults_labels_and_mixed_directions(write):
    text = """<graphml><key id="d" for="edge" attr.name="detection"><default>0.1</default></key>
      <key id="l" for="node" attr.name="label"/><graph edgedefault="undirected">
      <node id="0"><data key="l">New York</data></node><node id="1"/>
      <edge source="0" target="1"/><edge source="0" target="1" directed="true"><data key="d">0.5</data></edge>
      </graph></graphml>"""
    network = cp.read_network(write(text), entries=["new york"], targets={"1": 7})
    assert [(edge.directed, edge.detection) for edge in network.edges] == [(False, 0.1), (True, 0.5)]
    assert network.nodes == (
        cp.Node("0", is_entry=True, label="New York"),
        cp.Node("1", is_target=True, value=7),
    )


def test_edges_that_differ_are_parallel_and_the_rest_is_noted(write):
    network = cp.read_network(write("source,target,port\na,c,22\na,c,445\na,c,22\n"), **ROLES)
    assert list(map(network.describe, network.edges)) == ["a -> c (line 2)", "a -> c (line 3)"]
    assert all(part in " ".join(network.notes) for part in ("port", "line 4"))


def test_options_replace_the_files_roles_and_keep_its_values(write):
    network = cp.read_network(write(nx.node_link_data(graph(), edges="edges")), entries=["b"], targets=["c"])
    assert [(node.is_entry, node.is_target, node.value) for node in network.nodes] == [
        (0, 0, 1),
        (1, 0, 1),
        (0, 1, 50),
    ]


def test_numbers_and_equals_signs_in_ids(write):
    document = {
        "directed": True,
        "nodes": [{"id": 1}, {"id": "CN=db"}],
        "edges": [{"source": "1", "target": "CN=db"}],
    }
    network = cp.read_network(write(document), entries=["1"], targets=["CN=db"])
    assert cp.place_decoys(network, 1).deploy.edges == ((1, "CN=db"),)


def test_csv_edges_are_directed_unless_asked(write):
    path = write("source,target\nc,a\n")
    assert cp.place_decoys(cp.read_network(path, **ROLES, undirected=True), 0).value == 50
    with pytest.raises(
        cp.InputError, match=r"input: no entry \(a\) reaches any target \(c\).*undirected=True"
    ):
        cp.place_decoys(cp.read_network(path, **ROLES))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("source,target\na,\n", "line 2: `target` must name a node"),
        ("source,target,detection\na,c,30\n", "line 2: detection is '30'"),
        ("source,target\n", "no edges"),
        ("a,c\n", "columns source and target"),
        ("source,target\naa,c\n", "no node 'a'. Did you mean 'aa'"),
        ('id,value,source,target\nc,"1,500"\n,,a,c', "thousands or decimals"),
        ({"nodes": [{"id": "a", "role": "entyr"}], "edges": []}, r"nodes\[0\].*Did you mean 'entry'"),
        ({"nodes": [{"id": "c", "value": -1}], "edges": []}, "value is negative"),
        ({"nodes": [{"id": "c", "value": 1}, {"id": "c", "value": 2}], "edges": []}, "listed twice"),
        ("id;value;source;target\nc;250.000\n;;a;c", "line 2.*thousands or decimals"),
        ({"nodes": [{"id": "web"}], "edges": [{"source": "webb", "target": "web"}]}, "Did you mean 'web'"),
        ('// our network\n{"edges": []}', "line 1, column 1: this is not valid JSON"),
        ({"edges": [["a", "c"]]}, "list of objects"),
        ({"techniques": []}, "but a Navigator layer"),
        ("<graphml><graph>", "truncated"),
        ("<pnml/>", "not GraphML"),
        ('<!DOCTYPE g [<!ENTITY a "aaaa">]><graphml>&a;</graphml>', "entities"),
    ],
)
def test_what_is_wrong_is_named(write, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_network(write(content), **ROLES)


def test_a_real_graphml_map(corpus):
    path = corpus / "networks/topologyzoo/Abilene.graphml"
    network = cp.read_network(path, entries=["New York"], targets=["Seattle"])
    ends = (network.find(name).id for name in ("New York", "Seattle"))
    assert cp.place_decoys(network, 1).value == pytest.approx(
        1 - 1 / nx.edge_connectivity(nx.read_graphml(path), *ends)
    )


def test_files_of_one_name_are_told_apart_without_their_absolute_path(tmp_path):
    for folder, text in (("a", "source,target\nvpn,db\n"), ("b", "owner,phone\nit,1\n")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "export.csv").write_text(text)
    notes = " ".join(cp.read_network(tmp_path, entries="vpn", targets="db").notes)
    assert "'b/export.csv'" in notes and tmp_path.name not in notes
