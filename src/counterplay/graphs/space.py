"""The nodes that a graph may hold, and the tactics that an edge may join."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.order import matrix_order
from counterplay.graphs.results import AttackGraph, GraphNode, Order
from counterplay.knowledge.attack import Attack, parent_of

# A sure detection would cost infinity. This leaves a chance of 1e-13 to pass it.
HIGHEST_COST = 30.0


class Rules(NamedTuple):
    """A Space as kernels take it. Nodes are sorted by tactic."""

    technique_of: Ints
    tactic_of: Ints
    starts: Ints  # [tactic + 1], into the nodes
    weights: Floats  # [tactic + 1, tactic], as in an Order; the last row is for the first node


@dataclass(frozen=True, eq=False)
class Space:
    attack: Attack
    techniques: list[str]  # parents only, as in the paper
    nodes: list[GraphNode]
    rules: Rules

    @cached_property
    def number_of(self) -> dict[GraphNode, int]:
        return {node: number for number, node in enumerate(self.nodes)}

    @cached_property
    def allowed(self) -> Bools:
        return self.rules.weights > 0

    @cached_property
    def node_by_tactic(self) -> NDArray[np.float32]:
        return np.eye(self.tactics, dtype=np.float32)[self.rules.tactic_of]

    @cached_property
    def hops(self) -> Floats:
        """[from, to]: the fewest steps between tactics. Going round to the same one counts as impossible."""
        hops: Floats = np.ascontiguousarray(shortest_path(self.allowed[:-1]))
        np.fill_diagonal(hops, np.where(self.allowed.diagonal(), 1, np.inf))
        return hops

    @property
    def tactics(self) -> int:
        return len(self.attack.tactics)

    def by_node(self, values: Mapping[str, float]) -> Floats:
        return np.array([values[node.technique] for node in self.nodes], np.float64)

    def nodes_of(self, technique: str) -> Bools:
        return np.asarray(self.rules.technique_of == self.techniques.index(technique))

    def tactics_in(self, graphs: Graphs) -> Ints:
        """[graph, slot]. An empty slot has the tactic after the last, like a first node's tail."""
        return np.append(self.rules.tactic_of, self.tactics)[graphs.nodes]

    def techniques_in(self, graphs: Graphs) -> Bools:
        """[graph, technique]."""
        held = np.zeros((graphs.total, len(self.techniques) + 1), np.bool_)
        np.put_along_axis(held, np.append(self.rules.technique_of, NONE)[graphs.nodes], True, 1)
        return held[:, :-1]

    def records(self, graphs: Graphs) -> list[AttackGraph]:
        edges: list[list[tuple[int, int]]] = [[] for _ in range(graphs.total)]
        for row, tail, head in np.argwhere(graphs.steps).tolist():
            edges[row].append((tail, head))
        return [
            AttackGraph(tuple(self.nodes[node] for node in nodes if node != NONE), tuple(own))
            for nodes, own in zip(graphs.nodes.tolist(), edges, strict=True)
        ]


def build_space(
    attack: Attack, order: Order | None = None, platforms: tuple[str, ...] = (), without: Collection[str] = ()
) -> Space:
    """`without` names tactics to leave empty."""
    order, keys = order or matrix_order(attack), tuple(tactic.key for tactic in attack.tactics)
    if order.tactics != keys:
        raise InputError(f"the order was learned on other tactics than those of {attack.title}.")
    parents = [
        item for id_, item in attack.techniques.items() if parent_of(id_) == id_ and item.runs_on(platforms)
    ]
    nodes = [
        GraphNode(item.id, key)
        for key in keys
        if key not in without
        for item in parents
        if key in item.tactics
    ]
    number = {id_: at for at, id_ in enumerate(sorted({node.technique for node in nodes}))}
    tactic_of = np.array([keys.index(node.tactic) for node in nodes], np.int64)
    starts = np.searchsorted(tactic_of, np.arange(len(keys) + 1))
    weights = np.array([*order.steps, order.first], np.float64) * (np.diff(starts) > 0)
    technique_of = np.array([number[node.technique] for node in nodes], np.int64)
    return Space(attack, list(number), nodes, Rules(technique_of, tactic_of, starts, weights))


def detection_rates(graphs: Graphs, detection: Floats) -> Floats:
    """The chance that any technique of a graph raises an alert. `detection` is by node."""
    return np.asarray(1 - np.append(1 - detection, 1.0)[graphs.nodes].prod(1))


def costs_of(detection: Floats) -> Floats:
    """-log(1 - d), which adds up along a graph."""
    return -np.log(np.maximum(1 - detection, np.exp(-HIGHEST_COST)))
