"""NetworkX's graphs, and their node-link JSON."""

from itertools import chain
from typing import Any, Protocol

import msgspec

from counterplay.core.columns import Column
from counterplay.core.errors import InputError, quoted
from counterplay.core.io.files import convert, parse_json
from counterplay.decoys.network import AttackerKind, Network, NodeId
from counterplay.formats.kinds import but_it_is
from counterplay.formats.networks.attributes import build_network
from counterplay.formats.networks.items import Item, Items, directed_as_stated, links_of
from counterplay.formats.tables import cells

# `Network.to_networkx` writes these fields of an edge too. In anyone else's graph they mean something else.
OWN_FIELDS = ("label", "decoy", "detection_from")

_Arc = tuple[Any, Any, dict[str, Any]]


class NetworkXGraph(Protocol):
    """What is read of one. NetworkX is optional, so its own classes cannot be named."""

    graph: dict[str, Any]
    nodes: Any
    edges: Any

    def is_directed(self) -> bool: ...
    def is_multigraph(self) -> bool: ...
    def has_edge(self, *ends_and_key: Any) -> bool: ...


def node_link_items(document: Any) -> Items:
    top = {cells.folded(key): value for key, value in document.items()} if isinstance(document, dict) else {}
    lists = [key for key in ("edges", "links") if top.get(key) is not None]
    if not lists:
        kind = "" if "nodes" in top else but_it_is(document)
        raise InputError(f"this is not a node-link network{kind}: it has no `edges` or `links`.")
    # As in NetworkX, a graph that does not say so is undirected.
    is_stated = top.get("directed") is not None
    directed = is_stated and cells.yes_or_no("directed", top["directed"])
    nodes, (first, *second) = _objects(top, "nodes"), (_objects(top, key) for key in lists)

    def place(at: int) -> str:
        return f"{lists[0]}[{at}]" if at < len(first) else f"{lists[1]}[{at - len(first)}]"

    items = Items(
        nodes=[Item(f"nodes[{index}]", node) for index, node in enumerate(nodes)],
        links=links_of(list(chain(first, *second)), directed, place),
        notes=[] if is_stated else ['The file does not say "directed": true, so every edge runs both ways.'],
        edges_may_repeat=top.get("multigraph") is not None
        and cells.yes_or_no("multigraph", top["multigraph"]),
    )
    return directed_as_stated(items, {})


def _objects(top: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = top.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        example = '{"id": "web"}' if key == "nodes" else '{"source": "web", "target": "db"}'
        raise InputError(f"{key}: it must be a list of objects such as {example}.")
    return entries


def networkx_network(graph: NetworkXGraph) -> Network:
    if "counterplay" in graph.graph and graph.is_multigraph() and graph.is_directed():
        return _restored(graph)
    return _built(graph, list(graph.edges(data=True)), ())


def _built(graph: NetworkXGraph, arcs: list[_Arc], skipped: tuple[str, ...]) -> Network:
    def kept(attributes: dict[str, Any], **own: object) -> dict[str, Any]:
        return {key: value for key, value in attributes.items() if key not in skipped} | own

    def place(at: int) -> str:
        return f"edge {at + 1} ({arcs[at][0]} -> {arcs[at][1]})"

    nodes = [
        Item(f"node {quoted(id_)}", kept(each, id=id_, label=each.get("label", each.get("name"))))
        for id_, each in graph.nodes(data=True)
    ]
    edges = [kept(each, source=source, target=target) for source, target, each in arcs]
    items = Items(nodes, links_of(edges, graph.is_directed(), place), [], edges_may_repeat=True)
    return build_network(directed_as_stated(items, {}), undirected=False)


def _restored(graph: NetworkXGraph) -> Network:
    """From `Network.to_networkx`, with whatever has been changed since."""
    keyed = sorted(graph.edges(keys=True, data=True), key=lambda arc: arc[2] if type(arc[2]) is int else -1)
    arcs = [
        (source, target, each)
        for source, target, key, each in keyed
        if not (each.get("way_back") and graph.has_edge(target, source, key))
    ]
    network = _built(graph, arcs, (*OWN_FIELDS, "way_back", "also_entry"))
    rest = convert(parse_json(str(graph.graph["counterplay"])), Network)

    def by_id(numbers: dict[NodeId, float]) -> dict[NodeId, float]:
        """The keys of JSON are text."""
        return {network.find(name).id: number for name, number in numbers.items()}

    also_entries = {str(id_) for id_, is_entry in graph.nodes(data="also_entry") if is_entry}
    own = {name: Column.of([str(each.get(name, "")) for *_, each in arcs]) for name in OWN_FIELDS}
    return msgspec.structs.replace(
        rest,
        nodes=tuple(
            msgspec.structs.replace(node, is_entry=True) if str(node.id) in also_entries else node
            for node in network.nodes
        ),
        edges=network.columns.replace(**own),
        notes=(*rest.notes, *network.notes),
        attackers=tuple(
            AttackerKind(kind.name, by_id(kind.entries), by_id(kind.targets), kind.weight)
            for kind in rest.attackers
        ),
    )
