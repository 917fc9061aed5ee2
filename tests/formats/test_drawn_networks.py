"""Networks as drawing tools save them: labels that repeat, and arrowheads."""

from pathlib import Path

import pytest

import counterplay as cp

CASES = Path(__file__).parents[1] / "cases/networks"
ROLES = {"entries": ["laptop"], "targets": ["db"]}
FORWARD, BACK, BOTH = ("a", "b", True), ("b", "a", True), ("a", "b", False)
GRAPHML = """<graphml xmlns:y="y"><key id="d" for="edge" attr.name="allowed"><default>no</default></key>
<graph edgedefault="{}"><node id="a"/><node id="b"/><edge source="a" target="b">{}</edge></graph></graphml>"""
GML = '{}\ngraph [ directed 1 node [ id 0 label "a" ] node [ id 1 label "b" ] edge [ source 0 target 1 {} ] ]'


@pytest.fixture
def way(write):
    def read(content):
        (edge,) = cp.read_network(write(content), entries=["a"], targets=["b"]).edges
        return edge.source, edge.target, edge.directed

    return read


@pytest.mark.parametrize(
    "content",
    [
        (CASES / "same-label.graphml").read_text(),
        'graph [ directed 1 node [ id 0 label "laptop" ] node [ id 1 label "switch" ]'
        ' node [ id 2 label "Switch" ] node [ id 3 label "db" ] edge [ source 0 target 1 ]'
        " edge [ source 0 target 2 ] edge [ source 1 target 3 ] edge [ source 2 target 3 ] ]",
        "id,label,source,target\nlaptop\ndb\nswitch\nb,switch\n,,laptop,switch\n,,laptop,b\n,,switch,db\n,,b,db\n",
    ],
    ids=["graphml", "gml", "csv"],
)
def test_nodes_with_one_label_are_told_apart(write, content):
    network = cp.read_network(write(content), **ROLES)
    assert len({network.describe(edge).casefold() for edge in network.edges}) == 4
    assert all(network.find(node.name) == node for node in network.nodes)


def test_a_shared_label_names_no_node():
    with pytest.raises(cp.InputError, match="could be the nodes n1, n2"):
        cp.read_network(CASES / "same-label.graphml", entries=["switch"], targets=["db"])


def test_a_two_headed_arrow_is_a_second_route():
    network = cp.read_network(CASES / "yed-arrows.graphml", **ROLES)
    assert cp.place_decoys(network, 1).value == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("tail", "head", "expected"),
    [
        ("none", "standard", FORWARD),
        ("white_delta", "none", BACK),
        ("standard", "delta", BOTH),
        ("none", "none", BOTH),
        ("crows_foot_many", "none", BOTH),
    ],
)
def test_yeds_arrowheads(way, tail, head, expected):
    drawing = f'<data key="g"><y:BezierEdge><y:Arrows source="{tail}" target="{head}"/></y:BezierEdge></data>'
    assert way(GRAPHML.format("directed", drawing)) == expected
    assert way(GRAPHML.format("undirected", drawing)) == BOTH
    heads = [f'{end}Arrow "{kind}"' for end, kind in (("source", tail), ("target", head)) if kind != "none"]
    assert way(GML.format('Creator "yFiles"', f"graphics [ {' '.join(heads)} ]")) == expected


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("graphics [ width 2 ]", FORWARD),
        ('graphics [ arrow "last" ]', FORWARD),
        ('graphics [ arrow "first" ]', BACK),
        ('graphics [ arrow "both" ]', BOTH),
        ("directed 0", BOTH),
    ],
)
def test_other_tools_gml(way, more, expected):
    assert way(GML.format("", more)) == expected


def test_an_edge_may_state_its_own_direction(way):
    assert way({"directed": True, "links": [{"source": "a", "target": "b", "directed": False}]}) == BOTH
    assert way(GRAPHML.format("directed", '<data key="directed">false</data>')) == BOTH


def test_empty_data_takes_its_keys_default(write):
    path = write(GRAPHML.format("directed", '<data key="d"/>'))
    assert not cp.read_network(path, entries=["a"], targets=["b"]).edges[0].allowed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (GRAPHML.format("none", ""), "edgedefault is 'none'"),
        (GRAPHML.format("directed", '<data key="d">no</data><data key="d">yes</data>'), "allowed is both"),
        (GML.format("", 'graphics [ arrow "some" ]'), "arrow is 'some'"),
        (GML.format("", 'directed "none"'), "edge 1: directed is 'none'"),
        ({"multigraph": "none", "links": [{"source": "a", "target": "b"}]}, "multigraph is 'none'"),
    ],
)
def test_an_unknown_word_is_refused(way, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        way(content)
