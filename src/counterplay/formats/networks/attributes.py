"""From the nodes and edges that any format lists, with their attributes as written, to a Network."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from counterplay.core.errors import MOST_PROBLEMS_SHOWN, InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import spelling
from counterplay.decoys.network import Edge, Network, Node, NodeId
from counterplay.formats import cells
from counterplay.formats.table import column_key

NODE_KEYS = ("id", "role", "value", "weight", "label", "name", "alias")
EDGE_KEYS = ("source", "target", "detection", "efficacy", "allowed", "technique", "cost", "site", "deployed")
ROLES = ("entry", "target")

_key = lru_cache(maxsize=1024)(column_key)


class Item(NamedTuple):
    place: str
    attributes: Mapping[str, Any]
    directed: bool = True


class Items(NamedTuple):
    nodes: list[Item]
    edges: list[Item]
    notes: list[str]
    nodes_are_declared: bool = True
    edges_may_repeat: bool = False  # Otherwise an edge that is listed twice, alike in every way, is one edge.


def build_network(items: Items, *, undirected: bool) -> Network:
    nodes = _Nodes()
    edges: list[Edge] = []
    places: list[str] = []
    repeats: list[str] = []
    seen: set[object] = set()
    sites: dict[str, str] = {}  # by spelling
    with Problems() as problems:
        for item in items.nodes:
            with problems.at(item.place):
                nodes.declare(_node(_tidy(item.attributes)), exactly=items.nodes_are_declared)
        # A list of only the entries and targets is a short cut. In a fuller one, a missing name is a slip.
        is_complete = items.nodes_are_declared and any(
            not (n.is_entry or n.is_target) for n in nodes.by_id.values()
        )
        for item in items.edges:
            with problems.at(item.place):
                attributes = _tidy(item.attributes)
                ends = [
                    nodes.find(_node_id(attributes, end), may_add=not is_complete)
                    for end in ("source", "target")
                ]
                edge = _edge(ends[0], ends[1], item.directed and not undirected, attributes)
                if edge.site and (site := sites.setdefault(spelling(edge.site), edge.site)) != edge.site:
                    nodes.merged[f"{edge.site} = {site}"] = None
                    edge = msgspec.structs.replace(edge, site=site)
                identity = _identity(edge, attributes)
                if identity in seen and not items.edges_may_repeat:
                    repeats.append(item.place)
                else:
                    seen.add(identity)
                    edges.append(edge)
                    places.append(item.place)
    if not edges:
        raise InputError("the network has no edges.")

    notes = [*items.notes, *_unused("Node", items.nodes, NODE_KEYS), *_unused("Edge", items.edges, EDGE_KEYS)]
    if nodes.merged:
        notes.append(f"Names that differ only in case or spacing, read as one: {listed(nodes.merged)}.")
    if repeats:
        notes.append(f"Edges that repeat an earlier one, counted once: {listed(repeats)}.")
    return Network(tuple(nodes.by_id.values()), _told_apart(edges, places), tuple(notes))


class _Nodes:
    """Typed names vary in letter case, so a name with no exact match takes the spelling that came first."""

    def __init__(self) -> None:
        self.by_id: dict[str, Node] = {}  # by the ID as text, so that 7 and "7" are one node
        self._by_spelling: dict[str, Node] = {}
        self.merged: dict[str, None] = {}
        self._slips = 0

    def declare(self, node: Node, *, exactly: bool) -> None:
        first = self._by_spelling.setdefault(spelling(node.id), node)
        if self.by_id.setdefault(str(node.id), node if exactly else first) != node:
            raise InputError(f"the node {quoted(node.id)} is listed twice, differently. Keep one.")

    def find(self, id_: NodeId, *, may_add: bool) -> NodeId:
        if node := self.by_id.get(str(id_)):
            return node.id
        if node := self._by_spelling.get(spelling(id_)):
            self.merged[f"{id_} = {node.id}"] = None
            return node.id
        if not may_add:
            self._slips += 1
            hint = did_you_mean(str(id_), self.by_id) if self._slips <= MOST_PROBLEMS_SHOWN else ""
            raise InputError(f"{quoted(id_)} is not among the nodes.{hint} Mend the name, or add the node.")
        self.declare(Node(id_), exactly=True)
        return id_


def _told_apart(edges: list[Edge], places: list[str]) -> tuple[Edge, ...]:
    """Label each parallel edge with its place in the file."""
    counts = Counter(map(_ends, edges))
    return tuple(
        msgspec.structs.replace(edge, label=place) if counts[_ends(edge)] > 1 else edge
        for edge, place in zip(edges, places, strict=True)
    )


def _ends(edge: Edge) -> object:
    return (edge.source, edge.target) if edge.directed else frozenset((edge.source, edge.target))


def _tidy(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {_key(str(key)): value for key, value in attributes.items() if value is not None and value != ""}


def _stated(attributes: dict[str, Any], key: str) -> bool:
    return key in attributes and not cells.is_blank(attributes[key])


def _node_id(attributes: dict[str, Any], key: str) -> NodeId:
    id_ = attributes.get(key, "")
    if type(id_) in (int, float) and id_ % 1 == 0:
        return int(id_)
    if isinstance(id_, dict) or not str(id_).strip():
        raise InputError(
            f"`{key}` must name a node, but it is {'an object' if isinstance(id_, dict) else 'missing'}."
        )
    return str(id_).strip()


def _node(attributes: dict[str, Any]) -> Node:
    role = cells.folded(attributes["role"]) if _stated(attributes, "role") else ""
    if role and role not in ROLES and (hint := did_you_mean(role, ROLES)):
        raise InputError(f"the role is {quoted(attributes['role'])}.{hint}")
    return Node(
        id=_node_id(attributes, "id"),
        is_entry=role == "entry",
        is_target=role == "target",
        value=cells.non_negative("value", attributes["value"]) if _stated(attributes, "value") else 1.0,
        weight=cells.non_negative("weight", attributes["weight"]) if _stated(attributes, "weight") else None,
        label=str(attributes.get("label", attributes.get("name", ""))).strip(),
        alias=str(attributes.get("alias", "")).strip(),
    )


def _edge(source: NodeId, target: NodeId, directed: bool, attributes: dict[str, Any]) -> Edge:
    if len(attributes) == 2:  # Most edges of a large network have only their ends.
        return Edge(source, target, directed)
    is_rated = _stated(attributes, "detection")
    return Edge(
        source,
        target,
        directed,
        detection=cells.chance("detection", attributes["detection"]) if is_rated else 0.0,
        keeps_detection=is_rated and _stated(attributes, "technique"),
        efficacy=cells.chance("efficacy", attributes["efficacy"]) if _stated(attributes, "efficacy") else 1.0,
        allowed=cells.yes_or_no("allowed", attributes["allowed"]) if _stated(attributes, "allowed") else True,
        technique=str(attributes["technique"]).strip() if _stated(attributes, "technique") else "",
        cost=cells.non_negative("cost", attributes["cost"]) if _stated(attributes, "cost") else None,
        site=_site(attributes["site"]) if _stated(attributes, "site") else "",
        deployed=_stated(attributes, "deployed") and cells.yes_or_no("deployed", attributes["deployed"]),
    )


def _site(name: object) -> str:
    if cells.folded(name) in ("yes", "no", "true", "false"):
        raise InputError(f"site is {quoted(name)}; write the name that its edges share, or leave it blank.")
    return " ".join(str(name).split())


def _identity(edge: Edge, attributes: dict[str, Any]) -> object:
    """Any other attribute, such as a port, tells two edges between the same nodes apart."""
    others = sorted((key, str(value)) for key, value in attributes.items() if key not in EDGE_KEYS)
    return _ends(edge), *msgspec.structs.astuple(edge)[3:], *others


def _unused(kind: str, items: Iterable[Item], known: tuple[str, ...]) -> list[str]:
    written = {key for item in items for key, value in item.attributes.items() if value not in (None, "")}
    unused = sorted(str(key) for key in written if _key(str(key)) not in (*known, "key"))
    roles = {
        cells.folded(value)
        for item in (items if kind == "Node" else ())
        for key, value in item.attributes.items()
        if _key(str(key)) == "role"
    }
    notes = [f"{kind} attributes with no part in the loss: {listed(unused)}."] if unused else []
    if other_roles := sorted(roles - {*ROLES, *cells.BLANKS}):
        notes.append(f"Roles other than entry and target, read as no role: {listed(other_roles)}.")
    return notes
