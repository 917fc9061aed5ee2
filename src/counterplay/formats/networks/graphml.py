"""GraphML, with key defaults, nested graphs, and directed and undirected edges side by side."""

from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, quoted
from counterplay.core.markup import parse_xml, tag_of
from counterplay.formats import cells
from counterplay.formats.networks.attributes import Details, Item, Items, Links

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

    def attributes(element: Element, kind: str) -> dict[str, str]:
        found = dict(defaults[kind])
        for child in element:
            if tag_of(child) == "data":
                key = child.get("key", "")
                found[names.get(key, key)] = (child.text or "").strip()
                # yEd keeps the name that its user sees inside the node's drawing.
                if len(child) and (drawn := child.findtext(".//{*}NodeLabel")):
                    found["label"] = found.get("label") or drawn
        return {name: value for name, value in found.items() if name.casefold() not in OWN[kind]}

    links, shared = Links([], [], [], lambda at: f"edge {at + 1}"), dict[Details, Details]()
    items = Items([], links, [], edges_may_repeat=True)
    for graph in root.iterfind(".//{*}graph"):
        by_default = cells.folded(graph.get("edgedefault")) == "directed"
        if graph.get("edgedefault") is None and not items.notes:
            items.notes.append("The graph has no edgedefault, so its edges run both ways.")
        for node in graph.findall("{*}node"):
            id_ = node.get("id")
            items.nodes.append(Item(f"node {quoted(id_)}", {**attributes(node, "node"), "id": id_}))
        for edge in graph.findall("{*}edge"):
            stated = edge.get("directed")
            directed = (
                by_default
                if stated is None
                else cells.yes_or_no(f"{links.place(len(links.sources))}: directed", stated)
            )
            links.sources.append(edge.get("source"))
            links.targets.append(edge.get("target"))
            details = tuple(attributes(edge, "edge").items()), directed
            links.details.append(shared.setdefault(details, details))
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
