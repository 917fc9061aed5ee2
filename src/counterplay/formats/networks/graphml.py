"""GraphML, with key defaults, nested graphs, and directed and undirected edges side by side."""

from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, quoted, require_choice
from counterplay.core.io.markup import parse_xml, tag_of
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

OWN = {"node": ("id",), "edge": ("source", "target")}  # These are the element's, whatever its data says.


def graphml_items(text: str) -> Items:
    root = _parse(text)
    keys = root.findall("{*}key")
    names = {key.get("id", ""): key.get("attr.name") or key.get("id", "") for key in keys}
    defaults = {
        kind: {
            names[key.get("id", "")]: default
            for key in keys
            if key.get("for", "all") in (kind, "all") and (default := key.findtext("{*}default")) is not None
        }
        for kind in ("node", "edge")
    }

    has_drawn_labels = root.find(".//{*}NodeLabel") is not None

    def attributes(element: Element, kind: str) -> dict[str, str]:
        own: dict[str, str] = {}
        for child in element:
            if tag_of(child) != "data":
                continue
            key, value = child.get("key", ""), (child.text or "").strip()
            name = names.get(key, key)
            if value and own.setdefault(name, value) != value and name in (*NODE_KEYS, *EDGE_KEYS):
                ends = " to ".join(quoted(element.get(end)) for end in OWN[kind])
                raise InputError(
                    f"{kind} {ends}: {name} is both {quoted(own[name])} and {quoted(value)}. Keep one."
                )
        # yEd keeps the name that its user sees inside the node's drawing.
        if has_drawn_labels and kind == "node" and "label" not in own:
            drawn = (" ".join((at.text or "").split()) for at in element.iterfind("{*}data//{*}NodeLabel"))
            own |= {"label": label} if (label := next(filter(None, drawn), "")) else {}
        found = defaults[kind] | own
        return {name: value for name, value in found.items() if name.casefold() not in OWN[kind]}

    nodes, edges, ways, notes = list[Item](), list[dict[str, str | None]](), list[bool](), list[str]()
    drawn: dict[int, Heads] = {}
    has_arrows = root.find(".//{*}Arrows") is not None
    for graph in root.iterfind(".//{*}graph"):
        way = cells.folded(graph.get("edgedefault", "undirected"))
        require_choice("edgedefault", way, ("directed", "undirected"))
        if graph.get("edgedefault") is None and not notes:
            notes.append("The graph has no edgedefault, so its edges run both ways.")
        for node in graph.findall("{*}node"):
            id_ = node.get("id")
            nodes.append(Item(f"node {quoted(id_)}", {**attributes(node, "node"), "id": id_}))
        for edge in graph.findall("{*}edge"):
            stated = edge.get("directed")
            directed = (
                way == "directed"
                if stated is None
                else cells.yes_or_no(f"{_place(len(edges))}: directed", stated)
            )
            if has_arrows and (arrows := edge.find("{*}data//{*}Arrows")) is not None:
                tail, head = (cells.folded(arrows.get(end) or NO_HEAD) for end in OWN["edge"])
                drawn[len(edges)] = tail, head
            edges.append(
                {**attributes(edge, "edge"), "source": edge.get("source"), "target": edge.get("target")}
            )
            ways.append(directed)
    return directed_as_stated(
        Items(nodes, links_of(edges, ways, _place), notes, edges_may_repeat=True), drawn
    )


def _place(at: int) -> str:
    return f"edge {at + 1}"


def _parse(text: str) -> Element:
    root = parse_xml(text)
    if (tag := tag_of(root)) != "graphml":
        raise InputError(f"this XML is not GraphML: its root element is {quoted(tag)}.")
    if root.find(".//{*}hyperedge") is not None:
        raise InputError("hyperedge: an edge must join exactly two nodes. Split it into edges.")
    if len(graphs := root.findall("{*}graph")) > 1:
        raise InputError(f"the file holds {len(graphs)} separate graphs. Save one on its own.")
    return root
