"""Input past a limit is refused, and damaged input is refused by name or read: it never crashes a reader."""

import gzip
import json
import os
import subprocess
import sys
import zipfile

import pytest
import yaml
from hypothesis import example, given, settings, strategies as st

import counterplay as cp
from counterplay.core.io.markup import parse_yaml
from tests.formats.test_bloodhound import LAB
from tests.formats.test_other_networks import SCENARIO
from tests.support.directories import files, zipped
from tests.support.workbooks import workbook

RULE = "title: a\nlogsource: {}\ndetection: "
LAUGHS = "\n  a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
ENTITIES = '<!DOCTYPE g [<!ENTITY a "aaaa">]><graphml>&a;</graphml>'
# Each case runs in a process that cannot take a gigabyte beyond what it has after its imports.
CAPPED = """
import resource, sys, counterplay as cp
readers = {"coverage": cp.read_coverage, "network": cp.read_network}
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name in sys.argv[1:]:
    try:
        readers[name.partition("-")[0]](name)
    except cp.InputError as error:
        print(error)
"""


def far_apart(book):
    for row in range(1, 400):
        book["a"].cell(row, 16384, "x")


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_input_past_a_limit_is_refused_under_a_cap_on_memory(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "network-zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.json", b'{"data": [' + b" " * 2**28)
    spaces = gzip.compress(b" " * 2**24)
    cases = {
        "coverage-gzip": spaces * 200,
        "network-gzip": gzip.compress(b'{"data": [') + spaces * 200,
        "coverage-deep": RULE + "[" * 10**6,
        "coverage-aliases": RULE + LAUGHS,
        "coverage-cells": workbook(far_apart, a=[]),
        "network-deep": "<graphml>" + "<a>" * 10**6,
        "network-entities": ENTITIES,
    }
    names = ["network-zip", *(write(content, name).name for name, content in cases.items())]
    ran = subprocess.run([sys.executable, "-c", CAPPED, *names], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert [
        ("limit" in line or "refused" in line or "nesting" in line) for line in ran.stdout.splitlines()
    ] == [True] * len(names)


TEXTS = st.text("ab: -#'\"\n", max_size=4)
YAML = st.recursive(
    st.none() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(YAML, st.booleans())
def test_yaml_reads_as_pyyaml_wrote_it(value, in_flow):
    document = {"once": value, "again": value}  # which PyYAML writes with an alias
    assert parse_yaml(yaml.safe_dump(document, default_flow_style=in_flow)) == [document]


def test_yaml_merges_keys():
    assert parse_yaml("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")[0]["b"] == {"x": "1", "y": "3"}


def samples(examples):
    def shipped(name):
        return (examples / name).read_bytes()

    gml = b'graph [ directed 1 node [ id 0 label "a" role "entry" ]'
    gml += b' node [ id 1 label "b" role "target" value 2 ]'
    node, edge = (
        {"id": "a", "kinds": ["K"], "properties": {"name": "n"}},
        {"start": {"value": "a"}, "kind": "K"},
    )
    opengraph = {"graph": {"nodes": [node], "edges": [edge | {"end": {"match_by": "name", "value": "m"}}]}}
    collection = {name: text.encode() for name, text in files(**LAB).items()}
    return {
        "dettect": (cp.read_coverage, {"a": shipped("dettect.yaml")}),
        "sigma": (cp.read_coverage, {"a": shipped("sigma/new-task.yml")}),
        "workbook": (cp.read_coverage, {"a": workbook(a=[["technique", "detection"], ["T1105", 0.5]])}),
        "gml": (cp.read_network, {"a": gml + b" edge [ source 0 target 1 ] ]"}),
        "nasim": (cp.read_network, {"a": SCENARIO.encode()}),
        "mulval": (
            cp.read_network,
            {name: shipped(f"mulval/{name}") for name in ("ARCS.CSV", "VERTICES.CSV")},
        ),
        "sharphound": (cp.read_network, collection),
        "opengraph": (cp.read_network, collection | {"g.json": json.dumps(opengraph).encode()}),
        "zip": (cp.read_network, {"a": zipped(collection)}),
    }


PIECES = [
    *(bytes([byte]) for byte in b'[]{}",:-&*!#\n 09\\\xff\x00'),
    b"",
    b"null",
    b"1e999",
    b"9" * 5000,
    b"\\ud800",
    "²".encode(),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 10**6), st.integers(0, 12), st.sampled_from(PIECES)),
    min_size=1,
    max_size=3,
)


@pytest.mark.parametrize(
    "kind", ["dettect", "sigma", "workbook", "gml", "nasim", "mulval", "sharphound", "opengraph", "zip"]
)
def test_damage_never_crashes_a_reader(examples, tmp_path, kind):
    read, originals = samples(examples)[kind]
    outcomes = set()

    @settings(max_examples=int(os.environ.get("COUNTERPLAY_FUZZ", 60)))
    @given(EDITS)
    @example([(0, 5209, 1, b'"')])  # a flag that Python's zip reader lacks
    def damaged(edits):
        contents = dict(originals)
        for which, at, length, piece in edits:
            name = sorted(contents)[which % len(contents)]
            at %= len(contents[name]) + 1
            contents[name] = contents[name][:at] + piece + contents[name][at + length :]
        for name, content in contents.items():
            (tmp_path / name).write_bytes(content)
        try:
            outcomes.add(repr(read([tmp_path / name for name in contents])))
        except cp.InputError as error:
            assert error.file
            outcomes.add("refused")

    damaged()
    assert "refused" in outcomes
