"""From the nodes and edges that any format lists, with their attributes as written, to a Network."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from counterplay.core.errors import MOST_PROBLEMS_SHOWN, InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import spelling
from counterplay.decoys.network import Edge, Network, Node, NodeId
from counterplay.formats.networks.names import told_apart
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import column_key

NODE_KEYS = ("id", "role", "value", "weight", "label", "name", "alias")
EDGE_KEYS = ("source", "target", "detection", "efficacy", "allowed", "technique", "cost", "site", "deployed")
ROLES = ("entry", "target")
# Other roles, such as "server", are only descriptions. These would lose an entry or a target.
ROLE_WORDS = re.compile(
    r".*\b(entry|entrypoint|target|crown.?jewels?|foothold)\b.*"
    r"|goal|objective|start|source|sink|initial access"
)

AN_OBJECT, AN_END = object(), "`an end`"

_key = lru_cache(maxsize=1024)(column_key)


class Item(NamedTuple):
    place: str
    attributes: Mapping[str, Any]


# An edge's other attributes as written, in pairs, and whether it is directed. Most edges share theirs.
Details = tuple[tuple[tuple[str, Any], ...], bool]


class Links(NamedTuple):
    """Edges in columns, as there may be millions. Every value is hashable; see `plain`."""

    sources: list[Any]
    targets: list[Any]
    details: list[Details]
    place: Callable[[int], str]


class Items(NamedTuple):
    nodes: list[Item]
    links: Links
    notes: list[str]
    nodes_are_declared: bool = True
    edges_may_repeat: bool = False  # Otherwise an edge that is listed twice, alike in every way, is one edge.


def plain(value: Any) -> Any:
    return AN_OBJECT if type(value) is dict else str(value) if type(value) in (list, bool) else value


def links_of(edges: Iterable[Mapping[str, Any]], directed: bool, place: Callable[[int], str]) -> Links:
    """From a mapping for each edge, with its `source` and `target`."""
    links, shared = Links([], [], [], place), dict[Details, Details]()
    for edge in edges:
        rest = dict(edge) if "source" in edge and "target" in edge else _tidy(edge)
        source, target = rest.pop("source", ""), rest.pop("target", "")
        links.sources.append(source if type(source) in (str, int) else plain(source))
        links.targets.append(target if type(target) in (str, int) else plain(target))
        try:
            links.details.append(shared.setdefault(details := (tuple(rest.items()), directed), details))
        except TypeError:
            links.details.append(
                (tuple((key, str(value)) for key, value in rest.items() if value is not None), directed)
            )
    return links


def build_network(items: Items, *, undirected: bool) -> Network:
    nodes, links = _Nodes(), items.links
    targets_by_valued: dict[bool, list[str]] = {False: [], True: []}
    with Problems() as problems:
        for item in items.nodes:
            with problems.at(item.place):
                nodes.declare(
                    node := _node(given := _tidy(item.attributes)), exactly=items.nodes_are_declared
                )
                if node.is_target:
                    targets_by_valued["value" in given].append(item.place)
        for place in targets_by_valued[False] if targets_by_valued[True] else ():
            problems.add(place, "this target has no value, and others have. Give each one.")
        # A list of only the entries and targets is a short cut. In a fuller one, a missing name is a slip.
        is_complete = items.nodes_are_declared and any(
            not (n.is_entry or n.is_target) for n in nodes.by_id.values()
        )
        names = chain.from_iterable(zip(links.sources, links.targets, strict=True))
        ids, bad_ends = _once_each(
            names,
            lambda name: nodes.find(_node_id(name, AN_END), may_add=not is_complete),
        )
        templates = _Templates(nodes.merged, undirected)
        kind_of, bad_details = _once_each(links.details, templates.number)
        for at, row in enumerate(zip(*links[:3], strict=True)) if bad_ends or bad_details else ():
            if error := bad_ends.get(row[0]) or bad_ends.get(row[1]) or bad_details.get(row[2]):
                end = "`source`" if row[0] in bad_ends else "`target`"
                problems.add(links.place(at), error.problems[0].replace(AN_END, end, 1))
    if not links.sources:
        raise InputError("the network has no edges.")

    sources, targets = (list(map(ids.__getitem__, ends)) for ends in links[:2])
    kinds = list(map(kind_of.__getitem__, links.details))
    fields = [msgspec.structs.astuple(edge)[2:] for edge in templates.edges]
    edges = [
        Edge(source, target, *fields[kind])
        for source, target, kind in zip(sources, targets, kinds, strict=True)
    ]
    repeats = _settle_twins(edges, kinds, links.place, may_repeat=items.edges_may_repeat)

    written = (dict(pairs) for pairs, _ in kind_of)
    notes = [
        *items.notes,
        *_unused("Node", [item.attributes for item in items.nodes], NODE_KEYS),
        *_unused("Edge", written, EDGE_KEYS),
    ]
    if nodes.merged:
        notes.append(f"Names that differ only in case or spacing, read as one: {listed(nodes.merged)}.")
    if repeats:
        notes.append(f"Edges that repeat an earlier one, counted once: {listed(map(links.place, repeats))}.")
        edges = [edge for at, edge in enumerate(edges) if at not in repeats]
    return Network(told_apart(nodes.by_id.values()), tuple(edges), tuple(notes))


def _once_each(
    values: Iterable[Any], read: Callable[[Any], Any]
) -> tuple[dict[Any, Any], dict[Any, InputError]]:
    """What each distinct value reads as, and the errors of those that cannot be read."""
    found, errors = {}, {}
    for value in dict.fromkeys(values):
        try:
            found[value] = read(value)
        except InputError as error:
            errors[value] = error
    return found, errors


class _Templates:
    """Edges without their ends. Any other attribute, such as a port, tells two of them apart."""

    def __init__(self, merged: dict[str, None], undirected: bool) -> None:
        self.edges: list[Edge] = []
        self._merged, self._undirected = merged, undirected
        self._numbers: dict[object, int] = {}
        self._sites: dict[str, str] = {}  # by spelling

    def number(self, details: Details) -> int:
        attributes = _tidy(dict(details[0]))
        edge = _edge(details[1] and not self._undirected, attributes)
        if edge.site and (site := self._sites.setdefault(spelling(edge.site), edge.site)) != edge.site:
            self._merged[f"{edge.site} = {site}"] = None
            edge = msgspec.structs.replace(edge, site=site)
        others = sorted((key, str(value)) for key, value in attributes.items() if key not in EDGE_KEYS)
        if (number := self._numbers.setdefault((edge, *others), len(self.edges))) == len(self.edges):
            self.edges.append(edge)
        return number


def _settle_twins(
    edges: list[Edge], kinds: list[int], place: Callable[[int], str], *, may_repeat: bool
) -> dict[int, None]:
    """Label each parallel edge with its place in the file. Returns those that only repeat an earlier one."""
    ends = [
        (edge.source, edge.target) if edge.directed else frozenset((edge.source, edge.target))
        for edge in edges
    ]
    counts, repeats = Counter(ends), dict[int, None]()
    twins = [at for at, pair in enumerate(ends) if counts[pair] > 1] if len(counts) < len(ends) else []
    firsts: dict[object, int] = {}
    for at in () if may_repeat else twins:
        if firsts.setdefault((ends[at], kinds[at]), at) != at:
            repeats[at] = None
            counts[ends[at]] -= 1
    for at in twins:
        if counts[ends[at]] > 1:
            edges[at] = msgspec.structs.replace(edges[at], label=place(at))
    return repeats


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
        if node := self._by_spelling.get(key := spelling(id_)):
            self.merged[f"{id_} = {node.id}"] = None
            return node.id
        if not may_add:
            self._slips += 1
            hint = did_you_mean(str(id_), self.by_id) if self._slips <= MOST_PROBLEMS_SHOWN else ""
            raise InputError(f"{quoted(id_)} is not among the nodes.{hint} Mend the name, or add the node.")
        self.by_id[str(id_)] = self._by_spelling[key] = Node(id_)
        return id_


def _tidy(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are absent or empty, which alone take the defaults."""
    return {
        _key(str(key)): value for key, value in attributes.items() if value is not None and str(value).strip()
    }


def _stated(attributes: dict[str, Any], key: str) -> bool:
    """For attributes where "none" or a dash can only mean that there is none."""
    if cells.is_error(attributes.get(key)):
        raise InputError(f"{key} is {attributes[key]}, which a failed formula leaves. Write its value.")
    return key in attributes and not cells.is_blank(attributes[key])


def _node_id(id_: Any, what: str) -> NodeId:
    if type(id_) in (int, float) and id_ % 1 == 0:
        return int(id_)
    if id_ is AN_OBJECT or id_ is None or not str(id_).strip():
        raise InputError(
            f"{what} must name a node, but it is {'an object' if id_ is AN_OBJECT else 'missing'}."
        )
    if "\ufffd" in str(id_):  # Names that lose letters may fall together.
        raise InputError(f"{what} is {quoted(id_)}, with letters that were lost. Save the file as UTF-8.")
    if cells.is_error(id_):
        raise InputError(f"{what} is {id_}, which a failed formula leaves. Write the node's name.")
    return str(id_).strip()


def _node(attributes: dict[str, Any]) -> Node:
    role = cells.folded(attributes["role"]) if _stated(attributes, "role") else ""
    if role and role not in ROLES and (hint := did_you_mean(role, ROLES)):
        raise InputError(f"the role is {quoted(attributes['role'])}.{hint}")
    if role not in ROLES and ROLE_WORDS.fullmatch(role):
        raise InputError(f"the role is {quoted(attributes['role'])}. Write entry, target or nothing.")
    has_value = _stated(attributes, "value") if role == "entry" else "value" in attributes
    return Node(
        id=_node_id(plain(attributes.get("id")), "`id`"),
        is_entry=role == "entry",
        is_target=role == "target",
        value=cells.non_negative("value", attributes["value"]) if has_value else 1.0,
        weight=cells.non_negative("weight", attributes["weight"]) if _stated(attributes, "weight") else None,
        label=str(attributes.get("label", attributes.get("name", ""))).strip(),
        alias=str(attributes.get("alias", "")).strip(),
    )


def _edge(directed: bool, attributes: dict[str, Any]) -> Edge:
    detection, has_technique = attributes.get("detection"), _stated(attributes, "technique")
    # Beside a technique, "n/a" could mean either no alerts or the technique's chance.
    is_none = detection is None or cells.folded(detection) == "none"
    is_zero = is_none or (cells.is_blank(detection) and not has_technique)
    has_site = _stated(attributes, "site") or not cells.is_no_name(attributes.get("site", ""))
    return Edge(
        "",
        "",
        directed,
        detection=0.0 if is_zero else cells.chance("detection", detection),
        detection_from="network" if detection is not None and has_technique else "",
        efficacy=cells.chance("efficacy", attributes.get("efficacy", 1.0)),
        allowed=cells.yes_or_no("allowed", attributes.get("allowed", "yes")),
        technique=str(attributes["technique"]).strip() if has_technique else "",
        cost=cells.non_negative("cost", attributes["cost"]) if "cost" in attributes else None,
        site=_site(attributes["site"]) if has_site else "",
        deployed=_stated(attributes, "deployed") and cells.yes_or_no("deployed", attributes["deployed"]),
    )


def _site(name: object) -> str:
    if cells.folded(name) in ("yes", "no", "true", "false"):
        raise InputError(f"site is {quoted(name)}; write the name that its edges share, or leave it blank.")
    return " ".join(str(name).split())


def _unused(kind: str, items: Iterable[Mapping[str, Any]], known: tuple[str, ...]) -> list[str]:
    written = {
        (key, str(value))
        for item in items
        for key, value in item.items()
        if key != "id" and value not in (None, "")
    }
    unused = sorted({str(key) for key, _ in written if _key(str(key)) not in (*known, "key")})
    roles = {cells.folded(value) for key, value in written if kind == "Node" and _key(str(key)) == "role"}
    notes = [f"{kind} attributes with no part in the loss: {listed(unused)}."] if unused else []
    if other_roles := sorted(roles - {*ROLES, *cells.BLANKS}):
        notes.append(f"Roles other than entry and target, read as no role: {listed(other_roles)}.")
    return notes
