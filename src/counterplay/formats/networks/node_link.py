"""NetworkX's node-link JSON."""

from typing import Any

from counterplay.core.errors import InputError
from counterplay.formats import cells
from counterplay.formats.kinds import but_it_is
from counterplay.formats.networks.attributes import Item, Items


def node_link_items(document: Any) -> Items:
    top = {cells.folded(key): value for key, value in document.items()} if isinstance(document, dict) else {}
    lists = [key for key in ("edges", "links") if top.get(key) is not None]
    if not lists:
        kind = "" if "nodes" in top else but_it_is(document)
        raise InputError(f"this is not a node-link network{kind}: it has no `edges` or `links`.")
    # As in NetworkX, a graph that does not say so is undirected.
    is_stated = top.get("directed") is not None
    directed = is_stated and cells.yes_or_no("directed", top["directed"])
    return Items(
        nodes=_items(top, "nodes", directed),
        edges=[item for key in lists for item in _items(top, key, directed)],
        notes=[] if is_stated else ['The file does not say "directed": true, so every edge runs both ways.'],
        edges_may_repeat=top.get("multigraph") is True,
    )


def _items(top: dict[str, Any], key: str, directed: bool) -> list[Item]:
    entries = top.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        example = '{"id": "web"}' if key == "nodes" else '{"source": "web", "target": "db"}'
        raise InputError(f"{key}: it must be a list of objects such as {example}.")
    return [Item(f"{key}[{index}]", entry, directed) for index, entry in enumerate(entries)]
