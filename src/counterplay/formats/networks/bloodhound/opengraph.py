"""BloodHound's OpenGraph: nodes and edges of any kind, whose ends may lie in other files."""

from collections import defaultdict
from typing import Any, Literal

import msgspec

from counterplay.core.errors import InputError, Problems, in_file, listed, quoted
from counterplay.core.io.files import convert
from counterplay.formats.networks.bloodhound.directory import Directory
from counterplay.formats.networks.bloodhound.kinds import NOT_TRAVERSABLE, TRAVERSABLE
from counterplay.formats.tables import cells


class _Matcher(msgspec.Struct):
    key: str
    value: Any
    operator: Literal["equals"] = "equals"


class _End(msgspec.Struct):
    value: str | int | None = None
    match_by: Literal["id", "name", "property"] | None = None
    kind: str | None = None
    property_matchers: list[_Matcher] | None = None


class _Node(msgspec.Struct):
    id: str | int
    kinds: list[str] | None = None
    properties: dict[str, Any] | None = None


class _Edge(msgspec.Struct):
    start: _End
    end: _End
    kind: str
    properties: dict[str, Any] | None = None


class _Graph(msgspec.Struct):
    nodes: list[_Node] | None = None
    edges: list[_Edge] | None = None


class _File(msgspec.Struct):
    graph: _Graph


def is_opengraph(document: Any) -> bool:
    """Node-link JSON has a `graph` too, for the graph's own attributes."""
    is_wrapped = isinstance(document, dict) and isinstance(document.get("graph"), dict)
    return is_wrapped and {"nodes", "edges", "links"}.isdisjoint(document) and _has_lists(document["graph"])


def _has_lists(graph: dict[str, Any]) -> bool:
    return "nodes" in graph or "edges" in graph


def add_opengraph(directory: Directory, documents: dict[str, Any]) -> None:
    """`documents` are by file name. All nodes come first, as an edge may name one of another file."""
    graphs = {}
    for name, document in documents.items():
        with in_file(name):
            graphs[name] = convert(document, _File).graph
    finder = _Finder(directory)
    for graph in graphs.values():
        for node in graph.nodes or ():
            finder.add(node)
    for name, graph in graphs.items():
        with in_file(name), Problems() as problems:
            for index, edge in enumerate(graph.edges or ()):
                with problems.at(f"graph.edges[{index}]"):
                    _add_edge(directory, edge, finder.find(edge.start), finder.find(edge.end))
    if finder.outside:
        directory.notes.append(
            f"Ends of edges that no file describes, kept as nodes: {listed(finder.outside)}."
        )
    if own := sorted(directory.kinds.ids[kind] for kind in directory.own_kinds):
        directory.notes.append(
            f"OpenGraph's own kinds of edge, all taken as steps of an attacker: {listed(own)}."
        )


def _add_edge(directory: Directory, edge: _Edge, start: int, end: int) -> None:
    if cells.folded((edge.properties or {}).get("traversable")) in cells.NO:
        directory.passed_over["edges marked as not traversable"] += 1
        return
    directory.link(start, end, edge.kind)
    if (kind := directory.kinds[edge.kind]) >= len(TRAVERSABLE) + len(NOT_TRAVERSABLE):
        directory.own_kinds.add(kind)


class _Finder:
    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.outside: dict[str, None] = {}
        self._kinds: dict[int, set[str]] = defaultdict(set)
        self._by_property: dict[tuple[str, str], set[int]] = defaultdict(set)
        for at, name in directory.names.items():
            self._by_property["name", cells.folded(name)].add(at)
        for at, type_ in directory.types.items():
            self._kinds[at] = {type_.removesuffix("s"), "base"}

    def add(self, node: _Node) -> None:
        at, properties = self.directory.objects[str(node.id)], node.properties or {}
        self._kinds[at].update(map(cells.folded, node.kinds or ()))
        for key, value in properties.items():
            self._by_property[cells.folded(key), cells.folded(value)].add(at)
        if name := properties.get("name") or properties.get("displayname"):
            self.directory.names.setdefault(at, str(name))
        if "tag_tier_zero" in self._kinds[at]:
            self.directory.tagged_tier_zero.add(at)

    def find(self, end: _End) -> int:
        wanted = [(cells.folded(item.key), item.value) for item in end.property_matchers or ()]
        if end.match_by != "property" and end.value not in (None, ""):
            wanted = [("name" if end.match_by == "name" else "objectid", end.value)]
        if not wanted:
            raise InputError("an end has neither a value nor property_matchers.")
        if wanted[0][0] == "objectid":
            at = self.directory.objects[id_ := str(wanted[0][1])]
            self.outside |= {} if at in self._kinds else {id_: None}
            return at
        matches = sorted((self._by_property[key, cells.folded(value)] for key, value in wanted), key=len)
        found = [
            at
            for at in matches[0].intersection(*matches[1:])
            if not end.kind or cells.folded(end.kind) in self._kinds[at]
        ]
        name = ", ".join(str(value) for _, value in wanted)
        if len(found) > 1:
            ids = listed(sorted(self.directory.objects.ids[at] for at in found))
            raise InputError(f"{quoted(name)} could be the nodes {ids}. Match it by id.")
        if not found:
            # Namesakes of another kind are other nodes.
            self.outside[name := f"{name} ({end.kind})" if end.kind and matches[0] else name] = None
            return self.directory.objects[name]
        return found[0]
