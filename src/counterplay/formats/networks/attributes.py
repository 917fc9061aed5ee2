"""From the nodes and edges that any format lists, with their attributes as written, to a Network."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import name_key
from counterplay.decoys.network import Edge, Network, Node, NodeId
from counterplay.formats import cells

NODE_KEYS = ("id", "role", "value", "weight", "label", "name")
EDGE_KEYS = ("source", "target", "detection", "efficacy", "allowed", "technique")
ROLES = ("entry", "target")

_key = lru_cache(maxsize=1024)(name_key)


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
    nodes: dict[str, Node] = {}  # by the ID as text, so that 7 and "7" are one node
    edges: list[Edge] = []
    undeclared: list[NodeId] = []
    repeats: list[str] = []
    seen: set[object] = set()

    def endpoint(attributes: dict[str, Any], end: str) -> NodeId:
        id_ = _node_id(attributes, end)
        if str(id_) not in nodes:
            nodes[str(id_)] = Node(id_)
            undeclared.append(id_)
        return nodes[str(id_)].id

    with Problems() as problems:
        for item in items.nodes:
            with problems.at(item.place):
                node = _node(_tidy(item.attributes))
                if nodes.setdefault(str(node.id), node) != node:
                    raise InputError(f"the node {quoted(node.id)} is listed twice, differently. Keep one.")
        for item in items.edges:
            with problems.at(item.place):
                attributes = _tidy(item.attributes)
                ends = endpoint(attributes, "source"), endpoint(attributes, "target")
                edge = _edge(*ends, item.directed and not undirected, attributes)
                identity = _identity(edge, attributes)
                if identity in seen and not items.edges_may_repeat:
                    repeats.append(item.place)
                else:
                    seen.add(identity)
                    edges.append(edge)
    if not edges:
        raise InputError("the network has no edges.")

    notes = [*items.notes, *_unused("Node", items.nodes, NODE_KEYS), *_unused("Edge", items.edges, EDGE_KEYS)]
    if undeclared and items.nodes_are_declared:
        notes.append(f"Nodes that only an edge names, added with no role: {listed(undeclared)}.")
    if repeats:
        notes.append(f"Edges that repeat an earlier one, counted once: {listed(repeats)}.")
    return Network(tuple(nodes.values()), tuple(edges), tuple(notes))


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
    )


def _edge(source: NodeId, target: NodeId, directed: bool, attributes: dict[str, Any]) -> Edge:
    return Edge(
        source,
        target,
        directed,
        detection=cells.chance("detection", attributes["detection"])
        if _stated(attributes, "detection")
        else 0.0,
        efficacy=cells.chance("efficacy", attributes["efficacy"]) if _stated(attributes, "efficacy") else 1.0,
        allowed=cells.yes_or_no("allowed", attributes["allowed"]) if _stated(attributes, "allowed") else True,
        technique=str(attributes["technique"]).strip() if _stated(attributes, "technique") else "",
    )


def _identity(edge: Edge, attributes: dict[str, Any]) -> object:
    """Any other attribute, such as a port, tells two edges between the same nodes apart."""
    ends = (edge.source, edge.target) if edge.directed else frozenset((edge.source, edge.target))
    others = sorted((key, str(value)) for key, value in attributes.items() if key not in EDGE_KEYS)
    return ends, edge.detection, edge.efficacy, edge.allowed, edge.technique, *others


def _unused(kind: str, items: Iterable[Item], known: tuple[str, ...]) -> list[str]:
    written = {key for item in items for key, value in item.attributes.items() if value not in (None, "")}
    unused = sorted(str(key) for key in written if _key(str(key)) not in (*known, "key"))
    roles = {
        cells.folded(value)
        for item in items
        for key, value in item.attributes.items()
        if kind == "Node" and _key(str(key)) == "role"
    }
    notes = [f"{kind} attributes that this game does not use: {listed(unused)}."] if unused else []
    if other_roles := sorted(roles - {*ROLES, *cells.BLANKS}):
        notes.append(f"Roles other than entry and target, read as no role: {listed(other_roles)}.")
    return notes
