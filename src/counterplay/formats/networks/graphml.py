"""GraphML, with key defaults, nested graphs, and directed and undirected edges side by side."""

from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, quoted
from counterplay.core.markup import parse_xml, tag_of
from counterplay.formats import cells
from counterplay.formats.networks.attributes import Item, Items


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

    def attributes(element: Element, kind: str, *own: str) -> dict[str, str | None]:
        data = {
            names.get(item.get("key", ""), item.get("key", "")): (item.text or "").strip()
            for item in element.findall("{*}data")
        }
        # yEd keeps the name that its user sees inside the node's drawing.
        drawn = element.findtext("{*}data//{*}NodeLabel")
        others = {
            name: value for name, value in (defaults[kind] | data).items() if name.casefold() not in own
        }
        return {**({"label": drawn} if drawn else {}), **others, **{name: element.get(name) for name in own}}

    items = Items([], [], [], edges_may_repeat=True)
    for graph in root.iterfind(".//{*}graph"):
        by_default = cells.folded(graph.get("edgedefault")) == "directed"
        if graph.get("edgedefault") is None and not items.notes:
            items.notes.append("The graph has no edgedefault, so its edges run both ways.")
        for node in graph.findall("{*}node"):
            items.nodes.append(Item(f"node {quoted(node.get('id'))}", attributes(node, "node", "id")))
        for edge in graph.findall("{*}edge"):
            place = f"edge {len(items.edges) + 1}"
            directed = cells.yes_or_no(f"{place}: directed", edge.get("directed", by_default))
            items.edges.append(Item(place, attributes(edge, "edge", "source", "target"), directed))
    return items


def _parse(text: str) -> Element:
    root = parse_xml(text)
    if (tag := tag_of(root)) != "graphml":
        raise InputError(f"this XML is not GraphML: its root element is {quoted(tag)}.")
    if root.find(".//{*}hyperedge") is not None:
        raise InputError("hyperedge: an edge must join exactly two nodes. Split it into edges.")
    if len(graphs := root.findall("{*}graph")) > 1:
        raise InputError(f"the file holds {len(graphs)} separate graphs. Save one on its own.")
    return root
