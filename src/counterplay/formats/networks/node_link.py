"""NetworkX's node-link JSON."""

from itertools import chain
from typing import Any

from counterplay.core.errors import InputError
from counterplay.formats.kinds import but_it_is
from counterplay.formats.networks.items import Item, Items, directed_as_stated, links_of
from counterplay.formats.tables import cells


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
