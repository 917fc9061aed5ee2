"""A graph with attributes, as GraphML or as DOT."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

from counterplay.core.text import printable
from counterplay.decoys.network import Network
from counterplay.decoys.results import DecoyPlan
from counterplay.graphs.results import AttackGraph
from counterplay.knowledge.attack import Attack

Attributes = dict[str, str | float | bool | None]  # None and empty text are left out.

ROLE_SHAPES = {"entry": "invhouse", "target": "doubleoctagon"}


class Link(NamedTuple):
    source: str
    target: str
    attributes: Attributes
    directed: bool = True


class Graph(NamedTuple):
    nodes: dict[str, Attributes]
    links: list[Link]


def graph_of_attacks(graphs: Sequence[AttackGraph], attack: Attack) -> Graph:
    whole = Graph({}, [])
    for number, graph in enumerate(graphs, 1):
        for at, node in enumerate(graph.nodes):
            whole.nodes[f"{number}.{at + 1}"] = {
                "label": f"{node.technique} {attack.full_name(node.technique)}",
                "technique": node.technique,
                "tactic": node.tactic,
            }
        whole.links.extend(Link(f"{number}.{a + 1}", f"{number}.{b + 1}", {}) for a, b in graph.edges)
    return whole


def graph_of_plan(network: Network, plan: DecoyPlan) -> Graph:
    """With the attributes that `read_network` takes, and each edge's part in the plan."""
    coverage = plan.edge_chances()
    today, attacked = (
        set(plan.deploy.edge_indexes),
        {at for route in plan.attacks for at in route.edge_indexes},
    )
    nodes: dict[str, Attributes] = {
        str(node.id): {
            "label": node.name,
            "role": "target" if node.is_target else "entry" if node.is_entry else None,
            "value": node.value if node.is_target or node.value != 1 else None,
            "weight": node.weight,
        }
        for node in network.nodes
    }
    links = []
    for at, edge in enumerate(network.edges):
        own = {
            key: getattr(edge, key)
            for key in ("technique", "efficacy", "allowed", "deployed", "cost", "site")
        }
        key = "detection_by_coverage" if edge.detection_from == "coverage" else "detection"
        own |= {key: edge.detection if edge.detection or edge.detection_from else None, "kind": edge.label}
        own |= {"decoy_chance": coverage.get(at, 0.0), "decoy_today": at in today, "attacked": at in attacked}
        links.append(Link(str(edge.source), str(edge.target), own, edge.directed))
    return Graph(nodes, links)


def graphml_text(graph: Graph) -> str:
    keys: dict[str, str] = {}

    def data(owner: str, attributes: Attributes) -> str:
        parts = []
        for name, value in _stated(attributes).items():
            if (key := f"{owner}_{name}") not in keys:
                type_ = {str: "string", bool: "boolean"}.get(type(value), "double")
                keys[key] = f'<key id="{key}" for="{owner}" attr.name="{name}" attr.type="{type_}"/>'
            parts.append(f'<data key="{key}">{escape(_text(value))}</data>')
        return "".join(parts)

    is_directed = any(link.directed for link in graph.links)
    body = [
        f"<node id={quoteattr(id_)}>{data('node', attributes)}</node>"
        for id_, attributes in graph.nodes.items()
    ]
    for link in graph.links:
        ends = f"source={quoteattr(link.source)} target={quoteattr(link.target)}"
        way = ' directed="false"' * (link.directed != is_directed)
        body.append(f"<edge {ends}{way}>{data('edge', link.attributes)}</edge>")
    lines = [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">',
        *keys.values(),
        f'<graph edgedefault="{"directed" if is_directed else "undirected"}">',
        *body,
        "</graph>\n</graphml>\n",
    ]
    return printable("\n".join(lines))


def dot_text(graph: Graph) -> str:
    """Nodes are numbered, since only a label is safe for any name."""
    number = {id_: at for at, id_ in enumerate(graph.nodes)}
    lines = ["digraph {", "  rankdir=LR", "  node [shape=box]"]
    for id_, attributes in graph.nodes.items():
        look: Attributes = {"shape": ROLE_SHAPES.get(str(attributes.get("role"))), "weight": None}
        lines.append(f"  {number[id_]} {_dot_list(attributes | look)}")
    for link in graph.links:
        chance = float(link.attributes.get("decoy_chance") or 0)
        look = {
            "dir": None if link.directed else "both",
            "label": f"{chance:.0%}" if chance else None,
            "color": "blue" if chance else "red" if link.attributes.get("attacked") else None,
            "penwidth": 3 if link.attributes.get("decoy_today") else None,
        }
        lines.append(f"  {number[link.source]} -> {number[link.target]} {_dot_list(link.attributes | look)}")
    return printable("\n".join([*lines, "}\n"]))


def _dot_list(attributes: Attributes) -> str:
    """Graphviz reads backslashes and XML entities in a label as instructions."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": " ", "\r": " "})
    pairs = (f'{name}="{_text(value).translate(escapes)}"' for name, value in _stated(attributes).items())
    return f"[{', '.join(pairs)}]"


def _stated(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None and value != ""}


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
