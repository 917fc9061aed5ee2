"""A network in columns, and a sheet that Arrow splits, must act like the small ones."""

import pickle
import random
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.formats.networks.attributes import build_network
from counterplay.formats.networks.sheets import edge_table_items
from counterplay.formats.tables import grid
from counterplay.formats.tables.table import Sheet
from tests.support.decoys import random_network

NAMES = [*"abcdabcd", "A", " b", '"c"', '"x,y"', ' "d"', '"two\nlines"', "", "-", "#ops", "#N/A", "source"]
CHANCES = ["", "", "0.5", "20%", "none", " 1 ", "2", "Err:502"]
ASIDES = ["", "  ", ",,", "# a note", "Title", "```", "source,target,detection", "a,b", "a,b,1,extra"]


def outcome(text):
    try:
        return build_network(edge_table_items(Sheet(text)), undirected=False)
    except cp.InputError as error:
        return str(error)


@settings(max_examples=400, deadline=None)
@given(st.randoms(use_true_random=True))
def test_a_large_sheet_gives_the_same_network_or_the_same_refusal(draw):
    names, chances = NAMES[: draw.randint(8, len(NAMES))], CHANCES[: draw.randint(4, len(CHANCES))]
    lines = ["source,target,detection"]
    lines += [",".join(map(draw.choice, (names, names, chances))) for _ in range(draw.randint(0, 8))]
    for aside in draw.sample(ASIDES, draw.randint(0, 2)):
        lines.insert(draw.randint(0, len(lines)), aside)
    text = draw.choice(["\n", "\r\n"]).join(lines).replace(",", draw.choice(",;\t"))
    expected = outcome(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "MANY_LINES", 0)
        assert outcome(text) == expected


@pytest.fixture(scope="module")
def rows():
    return [f"n{at},n{at + 1},{at % 2 / 2}" for at in range(grid.MANY_LINES + 1)]


@pytest.fixture(scope="module")
def large(rows, tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "edges.csv"
    path.write_text("\n".join(["source,target,detection", *rows]))
    return cp.read_network(path, entries="n0", targets="n1")


def test_a_fault_far_down_is_named_by_its_line(rows):
    text = "\n".join(["Title", "source,target,detection", "", *rows, "a,b,often"])
    assert outcome(text).startswith(f"line {len(rows) + 4}: detection is 'often'")


def test_edges_in_columns_act_as_a_tuple(large):
    edges = tuple(cp.Edge(f"n{at}", f"n{at + 1}", detection=at % 2 / 2) for at in range(len(large.edges)))
    assert not isinstance(large.edges, tuple)
    assert large.edges == edges and edges == large.edges and large.edges != edges[1:]
    assert (large.edges[-1], large.edges[7:1:-2]) == (edges[-1], edges[7:1:-2])
    built = msgspec.structs.replace(large, edges=edges)
    assert built == large == pickle.loads(pickle.dumps(large)) and hash(built) == hash(large)
    assert msgspec.convert(msgspec.to_builtins(large, enc_hook=list), cp.Network) == large


def test_no_edge_becomes_an_object_on_the_way_to_a_plan(large, monkeypatch):
    monkeypatch.setattr(type(large.edges), "__iter__", None)
    covered = cp.with_coverage(large, cp.coverage_from_scores({"T1059": 0.5}))
    assert cp.place_decoys(covered, 1).value == 0 and not covered.has_costs


def test_a_small_network_is_plain_data():
    network = cp.with_coverage(
        random_network(random.Random(0), imperfect=True), cp.coverage_from_scores({"T1059": 0.5})
    )
    assert msgspec.json.decode(msgspec.json.encode(network), type=cp.Network) == network


def test_a_small_sheet_loads_no_large_library(write):
    code = (
        "import sys, counterplay as cp; cp.read_network(sys.argv[1], entries='a', targets='b');"
        "print(*{'pyarrow', 'numba', 'scipy', 'networkx'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", code, write("source,target\na,b\n")]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"
