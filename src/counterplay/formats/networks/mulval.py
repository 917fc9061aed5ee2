"""MulVAL's VERTICES.CSV and ARCS.CSV: a node for each fact, an edge for each rule."""

import re
from collections import defaultdict
from typing import NamedTuple

from counterplay.core.errors import InputError, Problems, in_file, listed, quoted
from counterplay.decoys.network import Edge, Network, Node
from counterplay.formats.tables.table import Line, Sheet, headerless_table

TYPES = ("AND", "OR", "LEAF")
VERTEX_ROW = re.compile(r"""^\W?\d.*[,;\t|][" ]*(AND|OR|LEAF)\b""", re.MULTILINE | re.IGNORECASE)
ARC_ROW = re.compile(r"""^[" ]*\d[\d.]*[" ]*[,;\t|][" ]*\d[\d.]*[" ]*([,;\t|].*)?$""", re.MULTILINE)
NUMBER = re.compile(r"([0-9]{1,18})(\.0*)?")
DECOY = "a decoy that seems to give {target} after {source}"


class _Vertex(NamedTuple):
    fact: str
    type: str

    @property
    def is_entry(self) -> bool:
        return self.type == "LEAF" and self.fact.casefold().startswith("attackerlocated")


def looks_like_vertices(text: str) -> bool:
    rows = VERTEX_ROW.findall(text) if "LEAF" in text.upper() else ()  # The pattern is slow on a large sheet.
    return {"AND", "LEAF"} <= {found.upper() for found in rows}


def looks_like_arcs(text: str) -> bool:
    return bool(ARC_ROW.search(text[: 2**12]))


def mulval_network(vertices_file: tuple[str, str], arcs_file: tuple[str, str]) -> Network:
    """Each file is its name and its text."""
    notes: list[str] = []
    with in_file(vertices_file[0]):
        vertices = _vertices(_rows(vertices_file[1], notes))
    with in_file(arcs_file[0]):
        premises = _premises(_rows(arcs_file[1], notes), vertices)
    given = _given(vertices, premises)
    edges, joins = [], []
    facts = [at for at, vertex in vertices.items() if vertex.type == "OR"]
    for fact, rule in [(at, rule) for at in facts for rule in premises[at]]:
        gained = [at for at in premises[rule] if vertices[at].type == "OR" and at not in given]
        sources = gained or [at for at in premises[rule] if vertices[at].is_entry]
        joins += [vertices[fact].fact] * (len(gained) > 1)
        label = _label(vertices[rule].fact, [vertices[at].fact for at in premises[rule]])
        edges += [Edge(vertices[at].fact, vertices[fact].fact, label=label, decoy=DECOY) for at in sources]
    shown = {
        at: item for at, item in vertices.items() if item.is_entry or (item.type == "OR" and at not in given)
    }
    goals = _goals(vertices, premises)
    nodes = {
        item.fact: Node(item.fact, item.is_entry, at in goals, alias=str(at)) for at, item in shown.items()
    }
    last = listed(vertices[at].fact for at in goals)
    notes.append(f"MulVAL's files mark no goal, so by default the targets are its last facts: {last}.")
    if joins:
        notes.append(
            "Facts whose rule joins several derived facts with AND. Each of those is taken to be enough, "
            f"which can only overstate the loss: {listed(dict.fromkeys(joins))}."
        )
    if static := [vertices[at].fact for at in facts if at in given]:
        notes.append(f"Facts that hold with no attacker, and so are no steps: {listed(static)}.")
    return Network(tuple(nodes.values()), tuple(edge for edge in edges if edge.target in nodes), tuple(notes))


def _rows(text: str, notes: list[str]) -> list[Line]:
    """Someone may have added a header, or a total."""
    table = headerless_table(Sheet(text), lambda row: bool(NUMBER.fullmatch(row[0])))
    notes += table.notes
    if others := [line for line in table.rows if not NUMBER.fullmatch(line.cells[0])]:
        notes.append(f"Rows that start with no number, not used: {listed(others)}.")
    return [line for line in table.rows if NUMBER.fullmatch(line.cells[0])]


def _number(cell: str) -> int:
    if not (found := NUMBER.fullmatch(cell)):
        raise InputError(f"{quoted(cell)} is not the number of a vertex.")
    return int(found[1])


def _vertices(rows: list[Line]) -> dict[int, _Vertex]:
    vertices: dict[int, _Vertex] = {}
    with Problems() as problems:
        for line in rows:
            with problems.at(line.place):
                if (
                    vertex := _Vertex(line.cell(1), line.cell(2).upper())
                ).type not in TYPES or not vertex.fact:
                    raise InputError("a row is a number, a fact in quotes, and AND, OR or LEAF.")
                if vertices.setdefault(_number(line.cells[0]), vertex) != vertex:
                    raise InputError(f"the vertex {line.cells[0]} is listed twice, differently. Keep one.")
    return dict(sorted(vertices.items()))


def _premises(rows: list[Line], vertices: dict[int, _Vertex]) -> dict[int, list[int]]:
    """An arc runs from a conclusion to its premise, against the attack."""
    found: dict[int, dict[int, None]] = {at: {} for at in vertices}
    with Problems() as problems:
        for line in rows:
            with problems.at(line.place):
                conclusion, premise = _number(line.cell(0)), _number(line.cell(1))
                if missing := [at for at in (conclusion, premise) if at not in vertices]:
                    raise InputError(f"VERTICES.CSV has no vertex {listed(missing)}.")
                types = vertices[conclusion].type, vertices[premise].type
                if types not in (("OR", "AND"), ("AND", "OR"), ("AND", "LEAF")):
                    raise InputError(
                        f"an arc runs from {types[0]} to {types[1]}. MulVAL's run from a conclusion to its "
                        "premise: OR to AND, and AND to OR or LEAF."
                    )
                found[conclusion][premise] = None
    if bare := [at for at, vertex in vertices.items() if vertex.type != "LEAF" and not found[at]]:
        raise InputError(
            f"no arc leaves the vertices {listed(bare)}, which are no leaves. A row is lost or damaged."
        )
    return {at: sorted(items) for at, items in found.items()}


def _given(vertices: dict[int, _Vertex], premises: dict[int, list[int]]) -> set[int]:
    """What follows from the configuration alone."""
    conclusions = defaultdict(list)
    for conclusion, items in premises.items():
        for premise in items:
            conclusions[premise].append(conclusion)
    lacking = {at: len(premises[at]) if vertex.type == "AND" else 1 for at, vertex in vertices.items()}
    given = [at for at, vertex in vertices.items() if vertex.type == "LEAF" and not vertex.is_entry]
    for premise in given:
        for conclusion in conclusions[premise]:
            lacking[conclusion] -= 1
            given += [conclusion] * (lacking[conclusion] == 0)
    return set(given)


def _goals(vertices: dict[int, _Vertex], premises: dict[int, list[int]]) -> dict[int, None]:
    """MulVAL writes only what leads to a goal. In a cycle, the goal is the fact that it numbered first."""
    used = {premise for items in premises.values() for premise in items}
    facts = [at for at, vertex in vertices.items() if vertex.type == "OR"]
    goals, explained = dict[int, None](), set[int]()
    for fact in sorted(facts, key=lambda at: at in used):
        if fact not in explained:
            goals[fact], waiting = None, [fact]
            while waiting:
                explained.add(at := waiting.pop())
                waiting += [premise for premise in premises[at] if premise not in explained]
    return goals


def _label(rule: str, premises: list[str]) -> str:
    flaws = [found[1] for fact in premises if (found := re.match(r"vulExists\([^,]*, *'?([^,']+)", fact))]
    return ", ".join([re.sub(r"^RULE \d+ \((.*)\)$", r"\1", rule), *flaws])
