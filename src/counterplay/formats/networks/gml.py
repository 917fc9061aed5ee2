"""GML, as the Topology Zoo, NetworkX, igraph and yEd write it. Labels may repeat, and edges too."""

import html
import re
from typing import Any

from counterplay.core.errors import InputError, quoted, require_choice
from counterplay.core.io.files import MAX_DEPTH
from counterplay.core.text import spelling
from counterplay.formats.networks.items import (
    EDGE_KEYS,
    NO_HEAD,
    NODE_KEYS,
    Heads,
    Item,
    Items,
    directed_as_stated,
    links_of,
)
from counterplay.formats.tables import cells

START = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE | re.IGNORECASE)
TOKEN = re.compile(r'#.*|"[^"]*"|[\[\]"]|[^\s\[\]"]+')
NETWORKX_LIST_START = "_networkx_list_start"
WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
KEY = re.compile(r"[^\W\d][\w.-]*")
HEAD_KEYS = {"sourcearrow": "first", "targetarrow": "last"}  # each, and what `arrow` calls that end

_Block = list[tuple[str, Any]]  # A value is text, a number or a block.


def looks_like_gml(text: str) -> bool:
    return bool(START.search(text[: 2**16]))


def gml_items(text: str) -> Items:
    graphs = _blocks(top := _parse(text), "graph")
    if len(graphs) != 1:
        raise InputError(f"the file holds {len(graphs)} graphs. Save one on its own.")
    stated = _scalars(graphs[0]).get("directed")
    directed = stated is not None and cells.yes_or_no("directed", stated)
    nodes, edges = ([_scalars(block) for block in _blocks(graphs[0], key)] for key in ("node", "edge"))
    _name_by_labels(nodes, edges)
    items = Items(
        [Item(f"node {number}", node) for number, node in enumerate(nodes, 1)],
        links_of(edges, directed, lambda at: f"edge {at + 1}"),
        ["The graph does not say directed 1, so every edge runs both ways."] * (stated is None),
        edges_may_repeat=True,
    )
    is_from_yed = cells.folded(_scalars(top).get("creator")) == "yfiles"
    return directed_as_stated(items, _arrowheads(_blocks(graphs[0], "edge"), is_from_yed))


def _arrowheads(edges: list[_Block], is_from_yed: bool) -> dict[int, Heads]:
    drawings = {
        at: _scalars(value)
        for at, edge in enumerate(edges)
        for key, value in edge
        if key == "graphics" and isinstance(value, list)
    }
    # yEd writes nothing for an end with no head. Other tools' drawings may say nothing of heads at all.
    if not is_from_yed and not any(drawing.keys() & {"arrow", *HEAD_KEYS} for drawing in drawings.values()):
        return {}
    heads = {}
    for at, drawing in drawings.items():
        ends = cells.folded(drawing.get("arrow", "none"))
        require_choice(f"edge {at + 1}: arrow", ends, ("none", "first", "last", "both"))
        tail, head = (
            cells.folded(drawing.get(key, "standard" if ends in (end, "both") else NO_HEAD))
            for key, end in HEAD_KEYS.items()
        )
        heads[at] = tail, head
    return heads


def _name_by_labels(nodes: list[dict[str, Any]], edges: list[dict[str, Any]]) -> None:
    """A GML ID is only a running number, so the labels are the names wherever they tell the nodes apart."""
    labels = {str(node.get("id")): str(node.get("label", "")).strip() for node in nodes}
    if len(set(map(spelling, labels.values())) - {""}) < len(nodes):
        return
    for index, edge in enumerate(edges, 1):
        for end in ("source", "target"):
            if str(edge.get(end)) not in labels:
                raise InputError(f"edge {index}: its {end}, {quoted(edge.get(end))}, is no node's id.")
            edge[end] = labels[str(edge[end])]
    for node in nodes:
        node |= {"alias": node.get("id"), "id": labels[str(node.get("id"))], "label": ""}


def _blocks(block: _Block, key: str) -> list[_Block]:
    found = [value for name, value in block if name == key]
    if not all(isinstance(value, list) for value in found):
        raise InputError(f"`{key}` must be followed by a block in [ and ].")
    return found


def _scalars(block: _Block) -> dict[str, Any]:
    scalars: dict[str, Any] = {}
    for key, value in block:
        if isinstance(value, list) or value == NETWORKX_LIST_START:
            continue
        if key == "technique" and key in scalars:  # A list is written as a repeated key.
            scalars[key] = f"{scalars[key]} {value}"
        elif scalars.setdefault(key, value) != value and key in (*NODE_KEYS, *EDGE_KEYS):
            raise InputError(f"a block has two values for {key}: {quoted(scalars[key])} and {quoted(value)}.")
    return scalars


def _parse(text: str) -> _Block:
    open_blocks: list[_Block] = [[]]
    key = None
    for found in TOKEN.finditer(text):
        token, cause = found[0], ""
        if token[0] == "#":
            continue
        if token == '"':
            cause = "a quote is left open"
        elif key is None and token == "]" and len(open_blocks) > 1:
            open_blocks.pop()
        elif key is None and KEY.fullmatch(token):
            key = token.casefold()
        elif key is None or token == "]":
            cause = f"{quoted(token)} stands where a {'key' if key is None else 'value'} belongs"
        else:
            value: Any = [] if token == "[" else _value(token)
            open_blocks[-1].append((key, value))
            key = None
            if isinstance(value, list):
                open_blocks.append(value)
                cause = f"it is nested more than the limit of {MAX_DEPTH} levels deep" * (
                    len(open_blocks) > MAX_DEPTH
                )
        if cause:
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(f"line {line}: this is not valid GML: {cause}.")
    if key is not None or len(open_blocks) > 1:
        raise InputError("the GML ends early: the file is truncated.")
    return open_blocks[0]


def _value(token: str) -> str | int:
    if token[0] == '"':
        return html.unescape(token[1:-1])
    return int(token) if WHOLE_NUMBER.fullmatch(token) else token
