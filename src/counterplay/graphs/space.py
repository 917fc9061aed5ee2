"""The nodes that a graph may hold, the tactics that an edge may join, and batches of graphs as arrays."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError
from counterplay.graphs.order import matrix_order
from counterplay.graphs.results import AttackGraph, GraphNode, Order
from counterplay.knowledge.attack import Attack, parent_of

# A sure detection would cost infinity. This leaves a chance of 1e-13 to pass it.
HIGHEST_COST = 30.0
NONE = -1


class SpaceArrays(NamedTuple):
    """A Space as kernels take it. Nodes are sorted by tactic."""

    technique_of: Ints
    tactic_of: Ints
    starts: Ints  # [tactic + 1], into the nodes
    weights: Floats  # [tactic + 1, tactic], as in an Order; the last row is for the first node


@dataclass(frozen=True, eq=False)
class Space:
    """Every pair of a technique and a tactic that one release of ATT&CK offers a graph."""

    attack: Attack
    techniques: list[str]  # parents only, as in the paper
    nodes: list[GraphNode]
    arrays: SpaceArrays

    @cached_property
    def number_of(self) -> dict[GraphNode, int]:
        return {node: number for number, node in enumerate(self.nodes)}

    @cached_property
    def allowed(self) -> Bools:
        return self.arrays.weights > 0

    @cached_property
    def node_by_tactic(self) -> NDArray[np.float32]:
        return np.eye(self.tactics, dtype=np.float32)[self.arrays.tactic_of]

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
        return np.asarray(self.arrays.technique_of == self.techniques.index(technique))

    def tactics_in(self, graphs: Graphs) -> Ints:
        """[graph, slot]. An empty slot has the tactic after the last, like a first node's tail."""
        return np.append(self.arrays.tactic_of, self.tactics)[graphs.nodes]

    def techniques_in(self, graphs: Graphs) -> Bools:
        """[graph, technique]."""
        held = np.zeros((graphs.total, len(self.techniques) + 1), np.bool_)
        np.put_along_axis(held, np.append(self.arrays.technique_of, NONE)[graphs.nodes], True, 1)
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
    return Space(attack, list(number), nodes, SpaceArrays(technique_of, tactic_of, starts, weights))


class Graphs(NamedTuple):
    """Many attack graphs, each with the order in which it grew."""

    nodes: Ints  # [graph, slot]: a node of the Space, or NONE. Slots fill in order.
    steps: NDArray[np.int16]  # [graph, tail, head]: 1 for the first edge added, 2 for the next; 0 for none

    @classmethod
    def empty(cls, count: int, size: int) -> Graphs:
        return cls(np.full((count, size), NONE), np.zeros((count, size, size), np.int16))

    @classmethod
    def joined(cls, parts: Iterable[Graphs]) -> Graphs:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def total(self) -> int:
        return len(self.nodes)

    @property
    def size(self) -> int:
        return int(self.nodes.shape[1])

    @property
    def edges(self) -> Bools:
        return self.steps > 0

    @property
    def whole(self) -> Bools:
        return np.asarray(self.nodes[:, -1] != NONE)

    def take(self, rows: Any) -> Graphs:
        return Graphs(self.nodes[rows], self.steps[rows])

    def stages(self) -> tuple[Graphs, Ints]:
        """Each graph as it stood after each of its moves, and the row that the stage belongs to."""
        moves = self.steps.max((1, 2)) + 1
        rows = np.repeat(np.arange(self.total), moves)
        return self.take(rows).first_moves(np.arange(len(rows)) - (moves.cumsum() - moves)[rows] + 1), rows

    def first_moves(self, moves: Ints) -> Graphs:
        """The first move places the first node, and each later one adds an edge."""
        steps = self.steps * (self.steps < moves[:, None, None])
        placed = np.asarray(steps.any(1))
        placed[:, 0] = moves > 0
        return Graphs(np.where(placed, self.nodes, NONE), steps)

    def last_move(self) -> tuple[Ints, Ints]:
        """The slots of its tail, which is NONE for a first node, and of its head."""
        tails, heads = np.divmod(self.steps.reshape(self.total, self.size**2).argmax(1), self.size)
        return np.where(heads == 0, NONE, tails), heads

    def undone(self) -> tuple[Graphs, Ints, Ints]:
        """The graphs before their last move, and that move's tail slot and node."""
        tails, heads = self.last_move()
        last = self.steps.max((1, 2)).astype(np.int64)
        return self.first_moves(last), tails, self.nodes[np.arange(self.total), heads]

    def ways_back(self) -> Ints:
        """How many of its edges could have been its last move. A whole graph's last move added a node."""
        edges = self.edges
        entering = edges.sum(1)
        leaves = ((entering == 1) & ~edges.any(2)).sum(1)
        return np.asarray(np.maximum(leaves + (entering * (entering > 1)).sum(1) * ~self.whole, 1))

    def keys(self) -> list[bytes]:
        """Equal for graphs with the same nodes and edges, in whatever order they grew."""
        rows, by_node = np.arange(self.total)[:, None, None], self.nodes.argsort(1)
        edges = self.edges[rows, by_node[:, :, None], by_node[:, None, :]]
        return [a.tobytes() + b.tobytes() for a, b in zip(np.sort(self.nodes, 1), edges, strict=True)]


def detection_rates(graphs: Graphs, detection: Floats) -> Floats:
    """The chance that any technique of a graph raises an alert. `detection` is by node."""
    return np.asarray(1 - np.append(1 - detection, 1.0)[graphs.nodes].prod(1))


def costs_of(detection: Floats) -> Floats:
    """-log(1 - d), which adds up along a graph."""
    return -np.log(np.maximum(1 - detection, np.exp(-HIGHEST_COST)))
