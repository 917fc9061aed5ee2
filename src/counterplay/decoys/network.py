"""A network with the attacker's ways in and the things worth reaching."""

import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Literal

import msgspec

from counterplay.core.arguments import Checked, checked
from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted, require_range
from counterplay.core.shapes import Each

NodeId = str | int
Numbers = Annotated[dict[NodeId, float], Each(1.0)]
NewNumbers = Annotated[Mapping[NodeId, float | None], Each(None)]

MAX_VALUE = 1e100


class Node(msgspec.Struct, frozen=True, gc=False):
    id: NodeId
    is_entry: bool = False
    is_target: bool = False
    value: float = 1.0  # what the defender loses if this target is reached unseen
    weight: float | None = None  # an entry's share; None where all are equal
    label: str = ""
    alias: str = ""  # another ID that it answers to

    @property
    def name(self) -> str:
        return self.label or str(self.id)


class Edge(msgspec.Struct, frozen=True, gc=False):
    source: NodeId
    target: NodeId
    directed: bool = True  # An undirected edge runs both ways, and one decoy covers both.
    detection: float = 0.0  # the chance that crossing it alerts, with no decoy
    efficacy: float = 1.0  # the chance that a decoy on it alerts
    allowed: bool = True  # whether a decoy may go here
    technique: str = ""  # one ID, or several from which the attacker chooses
    label: str = ""  # tells parallel edges apart
    cost: float | None = None  # of a decoy on it or on its site, under a budget; 1 where none is stated
    site: str = ""  # One decoy covers all edges of a site.
    deployed: bool = False  # whether a decoy is here already
    decoy: str = ""  # what to deploy here, in words, with {source} and {target} for the ends' names
    detection_from: Literal["", "network", "coverage"] = ""  # Coverage leaves the network's alone, even a 0.


class AttackerKind(Checked, frozen=True):
    name: str
    entries: Numbers  # weights
    targets: Numbers  # values
    weight: float = 1.0  # its share of attacks


class Network(Checked, frozen=True, dict=True):
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    notes: tuple[str, ...] = ()
    source: str | None = None  # the file's name
    attackers: tuple[AttackerKind, ...] = ()  # With none, the nodes' own roles describe the one kind.
    is_cut_to_roles: bool = False  # whether it lacks edges that other entries or targets would need

    def __repr__(self) -> str:
        return f"<Network of {len(self.nodes)} nodes and {len(self.edges)} edges>"

    @cached_property
    def index(self) -> dict[NodeId, int]:
        return {node.id: position for position, node in enumerate(self.nodes)}

    def kinds(self) -> tuple[AttackerKind, ...]:
        if self.attackers:
            return self.attackers
        entries = {
            node.id: 1.0 if node.weight is None else node.weight for node in self.nodes if node.is_entry
        }
        return (AttackerKind("", entries, {node.id: node.value for node in self.nodes if node.is_target}),)

    def describe(self, edge: Edge, *, as_decoy: bool = False) -> str:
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
        """Replace the entries, the targets or both. A weight or value of None keeps the node's own."""
        if self.is_cut_to_roles and (entries or targets):
            raise InputError("this large network was cut to its roles. Give the new ones to `read_network`.")
        weights = {self.find(name).id: weight for name, weight in entries.items()}
        values = {self.find(name).id: value for name, value in targets.items()}

        def recast(node: Node) -> Node:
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
        """These kinds replace the nodes' roles. A target is then shown with the most that any kind takes."""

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
        for edge in network.edges:
            if edge.source not in network.index or edge.target not in network.index:
                problems.add(f"edge {edge.source} -> {edge.target}", "one of its ends is not a node.")
            if not (0 <= edge.detection <= 1 and 0 <= edge.efficacy <= 1):
                problems.add(f"edge {edge.source} -> {edge.target}", "detection and efficacy must be 0 to 1.")
        for kind in network.attackers:
            with problems.at(f"attacker {quoted(kind.name)}"):
                _validate_kind(network, kind)
        if network.attackers and all(kind.weight == 0 for kind in network.attackers):
            problems.add("attackers", "every kind has weight 0. Give at least one a weight above 0.")


def _validate_kind(network: Network, kind: AttackerKind) -> None:
    require_range("its weight", kind.weight, 0, MAX_VALUE)
    for id_, number in (*kind.entries.items(), *kind.targets.items()):
        require_range(f"the number for {quoted(id_)}", number, 0, MAX_VALUE)
        if id_ not in network.index:
            raise InputError(f"there is no node {quoted(id_)}.")
    if not any(kind.entries.values()) or not kind.targets:
        raise InputError("it needs a target, and an entry with a weight above 0.")
