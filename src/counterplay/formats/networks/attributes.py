"""From the nodes and edges that any format lists, with their attributes as written, to a Network."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from counterplay.core.arrays import Ints
from counterplay.core.columns import Column
from counterplay.core.errors import MOST_PROBLEMS_SHOWN, InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.text import spelling
from counterplay.decoys.edges import DEFAULTS, EdgeColumns, NodeId
from counterplay.decoys.network import Network, Node
from counterplay.formats.networks.items import (
    AN_OBJECT,
    EDGE_KEYS,
    ENDS,
    NODE_KEYS,
    ColumnReader,
    Items,
    Links,
    is_given,
    plain,
    tidy,
)
from counterplay.formats.tables import cells
from counterplay.formats.tables.table import column_key

ROLES = ("entry", "target")
# Other roles, such as "server", are only descriptions. These would lose an entry or a target.
ROLE_WORDS = re.compile(
    r".*\b(entry|entrypoint|target|crown.?jewels?|foothold)\b.*"
    r"|goal|objective|start|source|sink|initial access"
)
AN_END = "`an end`"


def build_network(items: Items, *, undirected: bool) -> Network:
    nodes, links = _Nodes(), items.links
    targets_by_valued: dict[bool, list[str]] = {False: [], True: []}
    with Problems() as problems:
        for item in items.nodes:
            with problems.at(item.place):
                nodes.declare(node := _node(given := tidy(item.attributes)), exactly=items.nodes_are_declared)
                if node.is_target:
                    targets_by_valued["value" in given].append(item.place)
        for place in targets_by_valued[False] if targets_by_valued[True] else ():
            problems.add(place, "this target has no value, and others have. Give each one.")
        # A list of only the entries and targets is a short cut. In a fuller one, a missing name is a slip.
        is_complete = items.nodes_are_declared and any(
            not (n.is_entry or n.is_target) for n in nodes.by_id.values()
        )
        reader, given_by_key = ColumnReader(), _by_key(links)
        ends, faults = _ends(links, partial(nodes.find, may_add=not is_complete))
        fields = _fields(given_by_key, len(links.directed), reader, nodes.merged)
        for row, cause in sorted((dict(reader.failures()) | faults).items()):
            problems.add(links.place(row), cause)
    if not len(links.directed):
        raise InputError("the network has no edges.")

    directed = Column([False, True], (links.directed & (not undirected)).astype(np.int32)).compacted()
    edges = EdgeColumns(*ends, directed=directed, **fields)
    others = [column for key, column in given_by_key.items() if key not in EDGE_KEYS]
    edges, repeats = _settle_twins(edges, others, links, may_repeat=items.edges_may_repeat)

    written = [
        key for key, column in links.attributes if column.mask(lambda cell: cell not in (None, "")).any()
    ]
    written += [key for pairs in links.rest.values for key, text in pairs if text]
    notes = [*items.notes, *_notes_on_nodes(items), *_unused("Edge", written, EDGE_KEYS)]
    if nodes.merged:
        notes.append(f"Names that differ only in case or spacing, read as one: {listed(nodes.merged)}.")
    if len(repeats):
        notes.append(f"Edges that repeat an earlier one, counted once: {listed(map(links.place, repeats))}.")
    return Network(told_apart(nodes.by_id.values()), edges, tuple(notes))


def _ends(links: Links, find: Callable[[NodeId], NodeId]) -> tuple[list[Column[NodeId]], dict[int, str]]:
    """Sources and targets, with the same codes, and each row's fault. New nodes come in the file's order."""
    both, reader, faults = links.sources.followed_by(links.targets), ColumnReader(), dict[int, str]()
    names = Column(both.values, both.codes.reshape(2, -1).T.ravel()).compacted()
    ids: Column[NodeId] = reader.read(names, lambda name: find(_node_id(name, AN_END)), "")
    found = Column.of(ids.values)
    for at, cause in reader.failures():
        faults.setdefault(at // 2, cause.replace(AN_END, f"`{ENDS[at % 2]}`", 1))
    return [Column(found.values, found.codes[names.codes[start::2]]) for start in (0, 1)], faults


def _by_key(links: Links) -> dict[str, Column[Any]]:
    """With None for what is empty. Of two spellings of a key, the later counts."""
    columns: dict[str, Column[Any]] = {}
    for name, column in links.attributes:
        if (key := column_key(str(name))) not in columns:
            columns[key] = Column.filled(None, len(column))
        rows = column.mask(is_given)
        columns[key] = columns[key].overlaid(rows, column.take(rows))
    return columns


def _fields(
    given: dict[str, Column[Any]], length: int, reader: ColumnReader, merged: dict[str, None]
) -> dict[str, Column[Any]]:
    """The edges' fields, apart from their ends and ways. A row's first fault in this order is reported."""
    absent, sites = Column.filled(None, length), dict[str, str]()

    def read(key: str, rule: Callable[[Any], Any]) -> Column[Any]:
        column, default = given.get(key, absent).compacted(), DEFAULTS[key]
        return reader.read(column, lambda value: default if value is None else rule(value), default)

    def site(value: object) -> str:
        name = _site(value)
        if (first := sites.setdefault(spelling(name), name)) != name:
            merged[f"{name} = {first}"] = None
        return first

    technique = read("technique", lambda value: str(value).strip() * _is_stated("technique", value))
    read("site", partial(_is_stated, "site"))
    stated = given.get("detection", absent).compacted().beside(technique.mapped(bool).compacted())
    return {
        "technique": technique,
        "detection": reader.read(stated, lambda pair: _detection(*pair), 0.0),
        "detection_from": stated.mapped(lambda pair: "network" if pair[0] is not None and pair[1] else ""),
        "efficacy": read("efficacy", partial(cells.chance, "efficacy")),
        "allowed": read("allowed", partial(cells.yes_or_no, "allowed")),
        "cost": read("cost", partial(cells.non_negative, "cost")),
        "site": read("site", site),
        "deployed": read("deployed", lambda v: _is_stated("deployed", v) and cells.yes_or_no("deployed", v)),
    }


def _settle_twins(
    edges: EdgeColumns, others: list[Column[Any]], links: Links, *, may_repeat: bool
) -> tuple[EdgeColumns, Ints]:
    """Label each parallel edge with its place in the file, and drop those that only repeat an earlier one.

    Any of the `others`, such as a port, tells two edges apart. Also returns the rows that were dropped.
    """
    tails, heads, directed = edges.source.codes, edges.target.codes, edges.directed.mask()
    is_turned = ~directed & (heads < tails)
    pairs = np.where(is_turned, heads, tails).astype(np.int64) * len(edges.source.values)
    pairs = 2 * (pairs + np.where(is_turned, tails, heads)) + directed
    twins = _repeated(pairs)
    is_repeat = np.full(len(twins), not may_repeat)
    if is_repeat.any():
        rest = links.rest.take(twins).compacted().mapped(lambda each: frozenset(tidy(dict(each)).items()))
        alike = [column.take(twins) for column in list(edges.columns())[2:]]
        alike += [
            rest,
            *(c.take(twins).compacted().mapped(lambda v: v is not None and str(v)) for c in others),
        ]
        kinds = np.unique(pairs[twins], return_inverse=True)[1]
        for column in map(Column.compacted, alike):
            if len(column.values) > 1:
                kinds = np.unique(kinds * len(column.values) + column.codes, return_inverse=True)[1]
        is_repeat[np.unique(kinds, return_index=True)[1]] = False
    kept, repeats = twins[~is_repeat], twins[is_repeat]
    parallel = kept[_repeated(pairs[kept])]
    labels = Column.of(list(map(links.place, parallel.tolist())))
    edges = edges.replace(label=edges.label.overlaid(parallel, labels))
    return edges.take(np.delete(np.arange(len(edges)), repeats)) if len(repeats) else edges, repeats


def _repeated(keys: Ints) -> Ints:
    """The rows whose key is also another's."""
    rising = np.sort(keys)
    if not len(twice := rising[1:][rising[1:] == rising[:-1]]):
        return np.empty(0, np.int64)
    return np.flatnonzero(twice.take(np.searchsorted(twice, keys), mode="clip") == keys)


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
        if node := self.by_id.get(name := str(id_)):
            return node.id
        if node := self._by_spelling.get(key := spelling(id_)):
            self.merged[f"{id_} = {node.id}"] = None
            return node.id
        if not may_add:
            self._slips += 1
            hint = did_you_mean(name, self.by_id) if self._slips <= MOST_PROBLEMS_SHOWN else ""
            raise InputError(f"{quoted(id_)} is not among the nodes.{hint} Mend the name, or add the node.")
        self.by_id[name] = self._by_spelling[key] = Node(id_)
        return id_


def _is_stated(key: str, value: object) -> bool:
    """For attributes where "none" or a dash can only mean that there is none."""
    if cells.is_error(value):
        raise InputError(f"{key} is {value}, which a failed formula leaves. Write its value.")
    return value is not None and not cells.is_blank(value)


def _node_id(id_: Any, what: str) -> NodeId:
    if type(id_) in (int, float) and id_ % 1 == 0:
        return int(id_)
    if id_ is AN_OBJECT or id_ is None or not (name := str(id_).strip()):
        raise InputError(
            f"{what} must name a node, but it is {'an object' if id_ is AN_OBJECT else 'missing'}."
        )
    if "\ufffd" in name:  # Names that lose letters may fall together.
        raise InputError(f"{what} is {quoted(id_)}, with letters that were lost. Save the file as UTF-8.")
    if cells.is_error(id_):
        raise InputError(f"{what} is {id_}, which a failed formula leaves. Write the node's name.")
    return name


def _node(attributes: dict[str, Any]) -> Node:
    role = cells.folded(attributes["role"]) if _is_stated("role", attributes.get("role")) else ""
    if role and role not in ROLES and (hint := did_you_mean(role, ROLES)):
        raise InputError(f"the role is {quoted(attributes['role'])}.{hint}")
    if role not in ROLES and ROLE_WORDS.fullmatch(role):
        raise InputError(f"the role is {quoted(attributes['role'])}. Write entry, target or nothing.")
    has_value = _is_stated("value", attributes.get("value")) if role == "entry" else "value" in attributes
    weight = attributes.get("weight")
    return Node(
        id=_node_id(plain(attributes.get("id")), "`id`"),
        is_entry=role == "entry",
        is_target=role == "target",
        value=cells.non_negative("value", attributes["value"]) if has_value else 1.0,
        weight=cells.non_negative("weight", weight) if _is_stated("weight", weight) else None,
        label=str(attributes.get("label", attributes.get("name", ""))).strip(),
        alias=str(attributes.get("alias", "")).strip(),
    )


def _detection(value: object, has_technique: bool) -> float:
    # Beside a technique, "n/a" could mean either no alerts or the technique's chance.
    is_zero = value is None or cells.folded(value) == "none" or (cells.is_blank(value) and not has_technique)
    return 0.0 if is_zero else cells.chance("detection", value)


def _site(name: object) -> str:
    if cells.is_no_name(name):
        return ""
    if cells.folded(name) in ("yes", "no", "true", "false"):
        raise InputError(f"site is {quoted(name)}; write the name that its edges share, or leave it blank.")
    return " ".join(str(name).split())


def _unused(kind: str, written: Iterable[object], known: tuple[str, ...]) -> list[str]:
    unused = sorted(key for key in set(map(str, written)) - {"id"} if column_key(key) not in (*known, "key"))
    return [f"{kind} attributes with no part in the loss: {listed(unused)}."] if unused else []


def _notes_on_nodes(items: Items) -> list[str]:
    written = {
        (key, str(value))
        for item in items.nodes
        for key, value in item.attributes.items()
        if key != "id" and value not in (None, "")
    }
    notes = _unused("Node", (key for key, _ in written), NODE_KEYS)
    roles = {cells.folded(value) for key, value in written if column_key(str(key)) == "role"}
    if other_roles := sorted(roles - {*ROLES, *cells.BLANKS}):
        notes.append(f"Roles other than entry and target, read as no role: {listed(other_roles)}.")
    return notes


def told_apart(nodes: Collection[Node]) -> tuple[Node, ...]:
    """A label that is also another node's label or ID gains its own node's ID, as in "switch (n2)"."""
    if not any(node.label for node in nodes):
        return tuple(nodes)
    uses = Counter(name for node in nodes for name in {spelling(node.id), spelling(node.name)})
    return tuple(
        # As an alias, the bare label is still refused for its true cause: it could be either node.
        msgspec.structs.replace(node, label=f"{node.label} ({node.id})", alias=node.alias or node.label)
        if node.name != str(node.id) and uses[spelling(node.label)] > 1
        else node
        for node in nodes
    )
