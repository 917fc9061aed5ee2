"""Many attack graphs as arrays, each with the order in which it grew."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Bools, Ints

NONE = -1


class Graphs(NamedTuple):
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
