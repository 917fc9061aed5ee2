"""A network with the attacker's ways in and the things worth reaching."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from itertools import repeat
from typing import Annotated, Any

import msgspec
import numpy as np

from counterplay.core.arguments import Checked, checked
from counterplay.core.arrays import Ints
from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted, require_range
from counterplay.core.results import html_table
from counterplay.core.shapes import Each
from counterplay.decoys.edges import Edge as Edge, EdgeColumns, NodeId as NodeId, stated_fields

Numbers = Annotated[dict[NodeId, float], Each(1.0)]
NewNumbers = Annotated[Mapping[NodeId, float | None], Each(None)]

MAX_VALUE = 1e100
MOST_EDGES_AS_TUPLE = 10_000


class Node(msgspec.Struct, frozen=True, gc=False):
    """A host, an account or any other place where an attacker can stand.

    Attributes:
        id: The name by which edges refer to it.
        is_entry: Whether attacks start here.
        is_target: Whether attacks aim to get here.
        value: What the defender loses if this target is reached unseen. In path reward, every node has one.
        weight: This entry's share of attacks. Give one to all entries, or leave all None for equal shares.
        label: A name that is shown in place of the ID.
        alias: Another ID by which it can be named.
    """

    id: NodeId
    is_entry: bool = False
    is_target: bool = False
    value: float = 1.0
    weight: float | None = None
    label: str = ""
    alias: str = ""

    @property
    def name(self) -> str:
        return self.label or str(self.id)


class AttackerKind(Checked, frozen=True):
    """One kind of attacker, with its own ways in and its own prizes.

    Attributes:
        name: What plans call it.
        entries: The weight of each node where it starts. A list of nodes gives each the weight 1.
        targets: What it takes at each node that it aims for. A list of nodes gives each the value 1.
        weight: Its share of attacks, relative to the other kinds' weights.
    """

    name: str
    entries: Numbers
    targets: Numbers
    weight: float = 1.0


class TechniqueTag(msgspec.Struct, frozen=True):
    """What a coverage made of an edge's `technique`. It says which misses go together.

    Attributes:
        text: The words on the edge.
        techniques: The live IDs among which the attacker chooses.
        level: The correlation of a miss with one of another technique.
    """

    text: str
    techniques: tuple[str, ...]
    level: float


class Network(Checked, frozen=True, dict=True):
    """The steps that an attacker can take. `read_network` reads one from files.

    Attributes:
        nodes: Its nodes, as a tuple.
        edges: Its edges, as a tuple. A large network from a reader keeps them in columns, which can be
            indexed, sliced and compared like a tuple. `msgspec.to_builtins` then needs `enc_hook=list`.
        notes: What the reader assumed or passed over.
        source: The name of the file that it came from.
        attackers: The kinds of attacker. With none, the nodes' own roles describe the one kind.
        is_cut_to_roles: Whether it lacks edges that other entries or targets would need.
        tags: What `with_coverage` made of the edges' techniques.
    """

    nodes: tuple[Node, ...]
    edges: Sequence[Edge]
    notes: tuple[str, ...] = ()
    source: str | None = None
    attackers: tuple[AttackerKind, ...] = ()
    is_cut_to_roles: bool = False
    tags: tuple[TechniqueTag, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(edges := self.edges, EdgeColumns):
            super().__post_init__()
            return
        msgspec.structs.force_setattr(self, "edges", ())  # The check of the fields would make every edge.
        super().__post_init__()
        # msgspec encodes no sequence but Python's own, so a tuple serves wherever it costs little.
        is_small = len(edges) <= MOST_EDGES_AS_TUPLE
        msgspec.structs.force_setattr(self, "edges", tuple(edges) if is_small else edges)

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes)} nodes and {len(self.edges)} edges>"

    def _repr_html_(self) -> str:
        return f"<b>{repr(self).strip('<>')}</b>{html_table(self.nodes)}{html_table(self.edges)}"

    @cached_property
    def columns(self) -> EdgeColumns:
        """The edges, with a column for each of their fields."""
        return self.edges if isinstance(self.edges, EdgeColumns) else EdgeColumns.of(self.edges)

    @property
    def has_costs(self) -> bool:
        """Whether any edge states what its decoy costs."""
        return bool(self.columns.is_stated("cost").any())

    @cached_property
    def ends(self) -> tuple[Ints, Ints]:
        """The position in `nodes` of each edge's source and of its target, or -1 where there is none."""
        source, target = self.columns.source, self.columns.target

        def positions(ids: Sequence[NodeId]) -> Ints:
            return np.fromiter(map(self.index.get, ids, repeat(-1)), np.int64, len(ids))

        of_sources = positions(source.values)
        of_targets = of_sources if target.values is source.values else positions(target.values)
        return of_sources[source.codes], of_targets[target.codes]

    @cached_property
    def index(self) -> dict[NodeId, int]:
        """Each node's position in `nodes`, by its ID."""
        return {node.id: position for position, node in enumerate(self.nodes)}

    def kinds(self) -> tuple[AttackerKind, ...]:
        """`attackers`, or else the one kind that the nodes' roles describe."""
        if self.attackers:
            return self.attackers
        entries = {
            node.id: 1.0 if node.weight is None else node.weight for node in self.nodes if node.is_entry
        }
        return (AttackerKind("", entries, {node.id: node.value for node in self.nodes if node.is_target}),)

    def describe(self, edge: Edge, *, as_decoy: bool = False) -> str:
        """An edge in words or, `as_decoy`, what to deploy on it."""
        names = {"source": self.find(edge.source).name, "target": self.find(edge.target).name}
        ends = f" {'->' if edge.directed else '--'} ".join(names.values())
        if edge.decoy and as_decoy:
            ends = re.sub(r"\{(source|target)\}", lambda found: names[found[1]], edge.decoy)
        details = ", ".join(filter(None, (edge.technique, edge.label)))
        return f"{ends} ({details})" if details else ends

    def find(self, name: NodeId) -> Node:
        """A node by its ID or, failing that, by its ID or label in any letter case."""
        if name in self.index:
            return self.nodes[self.index[name]]
        key = str(name).strip().casefold()
        matches = (
            [node for node in self.nodes if str(node.id).casefold() == key]
            or [node for node in self.nodes if node.name.casefold() == key]
            or [node for node in self.nodes if node.alias and node.alias.casefold() == key]
        )
        if len(matches) > 1:
            raise InputError(
                f"{quoted(name)} could be the nodes {listed(n.id for n in matches)}. Name one by ID."
            )
        if not matches:
            hint = did_you_mean(str(name), (node.name for node in self.nodes))
            raise InputError(f"there is no node {quoted(name)}.{hint}")
        return matches[0]

    @checked
    def with_roles(self, entries: NewNumbers, targets: NewNumbers) -> Network:
        """A copy with other entries, other targets or both. An empty argument keeps the present ones.

        Args:
            entries: Nodes, or the weight of each. A weight of None keeps the node's own.
            targets: Nodes, or the value of each. A value of None keeps the node's own.
        """
        if self.is_cut_to_roles and (entries or targets):
            raise InputError("this large network was cut to its roles. Give the new ones to `read_network`.")
        weights = {self.find(name).id: weight for name, weight in entries.items()}
        values = {self.find(name).id: value for name, value in targets.items()}

        def recast(node: Node) -> Node:
            if not (node.is_entry or node.is_target or node.id in weights or node.id in values):
                return node
            weight, value = weights.get(node.id), values.get(node.id)
            return msgspec.structs.replace(
                node,
                is_entry=node.id in weights if weights else node.is_entry,
                is_target=node.id in values if values else node.is_target,
                weight=node.weight if weight is None else weight,
                value=node.value if value is None else value,
            )

        return (
            msgspec.structs.replace(self, nodes=tuple(map(recast, self.nodes))) if weights or values else self
        )

    @checked
    def with_attackers(self, attackers: Iterable[AttackerKind]) -> Network:
        """A copy with several kinds of attacker. A target is then shown with the most that any kind takes.

        Args:
            attackers: The kinds, whose entries and targets replace the nodes' roles.
        """

        def by_id(numbers: Mapping[NodeId, float]) -> dict[NodeId, float]:
            found = {self.find(name).id: float(number) for name, number in numbers.items()}
            if len(found) < len(numbers):
                raise InputError("a node is named twice. Keep one.")
            return found

        kinds, values = [], dict[NodeId, float]()
        with Problems() as problems:
            for kind in attackers:
                with problems.at(f"attacker {quoted(kind.name)}"):
                    kinds.append(
                        AttackerKind(kind.name, by_id(kind.entries), by_id(kind.targets), kind.weight)
                    )
                    values |= {
                        id_: max(value, values.get(id_, 0)) for id_, value in kinds[-1].targets.items()
                    }
        recast = self.with_roles({id_: 1.0 for kind in kinds for id_ in kind.entries}, values)
        return msgspec.structs.replace(recast, attackers=tuple(kinds))

    def to_networkx(self) -> Any:
        """This network as a `networkx.MultiDiGraph`, from which `network_from_networkx` gets it back.

        Nodes and edges have the attributes of the file formats, where those differ from the defaults.
        An edge's key is its position in `edges`. An undirected edge becomes two arcs with that key.
        """
        if find_spec("networkx") is None:
            raise InputError("this needs NetworkX. Where Counterplay is installed, run: pip install networkx")
        rest = msgspec.json.encode(msgspec.structs.replace(self, nodes=(), edges=())).decode()
        graph = import_module("networkx").MultiDiGraph(counterplay=rest)  # As text, it can be saved.
        graph.add_nodes_from((node.id, _attributes_of(node)) for node in self.nodes)
        for at, edge in enumerate(self.edges):
            graph.add_edge(edge.source, edge.target, at, **(stated := stated_fields(edge)))
            if not edge.directed and edge.source != edge.target:
                graph.add_edge(edge.target, edge.source, at, **stated, way_back=True)
        return graph


def _attributes_of(node: Node) -> dict[str, object]:
    attributes = {
        "role": "target" if node.is_target else "entry" if node.is_entry else None,
        "also_entry": (node.is_entry and node.is_target) or None,
        "value": node.value if node.is_target or node.value != 1 else None,
        "weight": node.weight,
        "label": node.label or None,
        "alias": node.alias or None,
    }
    return {name: value for name, value in attributes.items() if value is not None}


def validate_network(network: Network) -> None:
    """Refuse a network on which no game can be played."""
    entries = [node for node in network.nodes if node.is_entry]
    with Problems() as problems:
        if not entries:
            problems.add("nodes", "there is no entry. Give a node the role entry, or pass `entries=`.")
        if not any(node.is_target for node in network.nodes):
            problems.add("nodes", "there is no target. Give a node the role target, or pass `targets=`.")
        if len(network.index) < len(network.nodes):
            problems.add("nodes", "two nodes have the same ID.")
        unweighted = [node.name for node in entries if node.weight is None]
        if 0 < len(unweighted) < len(entries):
            problems.add(
                "nodes", f"the entries {listed(unweighted)} have no weight. Give one to all or to none."
            )
        if entries and all(node.weight == 0 for node in entries):
            problems.add("nodes", "every entry has weight 0. Give at least one a weight above 0.")
        for node in network.nodes:
            if node.is_target or (node.is_entry and node.weight):
                with problems.at(f"node {quoted(node.name)}"):
                    require_range("value", node.value if node.is_target else 0, 0, MAX_VALUE)
                    require_range("weight", node.weight or 0, 0, MAX_VALUE)
        edges, is_loose = network.columns, np.minimum(*network.ends) < 0
        is_chance = edges.detection.mask(_is_chance) & edges.efficacy.mask(_is_chance)
        for at in np.flatnonzero(is_loose | ~is_chance).tolist():
            place = f"edge {edges.source[at]} -> {edges.target[at]}"
            if is_loose[at]:
                problems.add(place, "one of its ends is not a node.")
            if not is_chance[at]:
                problems.add(place, "detection and efficacy must be 0 to 1.")
        for tag in network.tags:
            if not 0 <= tag.level < 1:
                problems.add(f"tag {quoted(tag.text)}", "its level must be at least 0 and below 1.")
        for kind in network.attackers:
            with problems.at(f"attacker {quoted(kind.name)}"):
                _validate_kind(network, kind)
        if network.attackers and all(kind.weight == 0 for kind in network.attackers):
            problems.add("attackers", "every kind has weight 0. Give at least one a weight above 0.")


def _is_chance(number: float) -> bool:
    return 0 <= number <= 1


def _validate_kind(network: Network, kind: AttackerKind) -> None:
    require_range("its weight", kind.weight, 0, MAX_VALUE)
    for id_, number in (*kind.entries.items(), *kind.targets.items()):
        require_range(f"the number for {quoted(id_)}", number, 0, MAX_VALUE)
        if id_ not in network.index:
            raise InputError(f"there is no node {quoted(id_)}.")
    if not any(kind.entries.values()) or not kind.targets:
        raise InputError("it needs a target, and an entry with a weight above 0.")
