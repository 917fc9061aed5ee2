"""Exponents for Hoelder's inequality: along any route, their reciprocals sum to at most 1.

Each marked arc has a weight, and its exponent is the weight of the heaviest route through it over its own.
That is safe whatever the weights. With equal ones it is the most marked arcs on a route through the arc.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import kernel
from counterplay.decoys.interception.game_graph import GameGraph

# An arc weighs less if it can be further than this from both ends of a route. Otherwise one long detour
# would make the first and last steps of every short route worthless.
FULL_WEIGHT_DEPTH = 8
ROUNDS = 2  # The second hands out what the first left over on the lighter routes.


class RouteCounts:
    """No route visits a node twice, so it passes once through each strongly connected component."""

    def __init__(self, graph: GameGraph, is_marked: Bools, nodes_a_kind: int) -> None:
        self.arcs, nodes = len(graph.tails), len(graph.values)
        kind_of = graph.entries // nodes_a_kind
        is_only_entry = np.zeros(nodes, np.bool_)
        is_only_entry[graph.entries] = np.bincount(kind_of)[kind_of] == 1
        is_used = ~is_only_entry[graph.heads]
        tails, heads = graph.tails[is_used], graph.heads[is_used]
        starts = np.append(0, np.bincount(heads, minlength=nodes).cumsum())
        backwards = csr_array((np.ones(len(tails)), tails.copy(), starts), shape=(nodes, nodes))
        backwards.sum_duplicates()  # SciPy's search for components needs it.
        self._size, component = connected_components(backwards, connection="strong")
        self._component = component.astype(np.int64)

        # The arcs between components, each with its position among the marked arcs, or else -1.
        mark_of = np.where(is_marked, is_marked.cumsum() - 1, -1)[is_used]
        near, far = self._component[tails], self._component[heads]
        between = np.flatnonzero(near != far)
        between = between[_in_order(near[between], far[between], self._size)]
        self._between = near[between], far[between], mark_of[between]

        self._tails, self._heads = graph.tails[is_marked], graph.heads[is_marked]
        self._from, self._to = self._component[self._tails], self._component[self._heads]
        self._is_used, self._is_inner = is_used[is_marked], self._from == self._to
        ones = np.ones(len(self._tails))
        depth = np.minimum(*self._heaviest(ones > 0, ones)[:2])
        self._weights = (FULL_WEIGHT_DEPTH / np.maximum(depth, FULL_WEIGHT_DEPTH)) ** 2
        self._weights /= _fewest_on_a_route(graph, is_marked) ** 2  # Short routes hold most of the loss.

    def exponents(self, which: Bools) -> Floats:
        """Of some of the marked arcs, as if there were no others."""
        weights = self._weights[which]
        for _ in range(ROUNDS):
            up_to, onwards, in_both = self._heaviest(which, weights)
            weights = weights / np.maximum(up_to + onwards - in_both, weights)
        return np.where(self._is_used[which], np.round(1 / weights, 11), 1.0)

    def _heaviest(self, which: Bools, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """The most weight up to the end of each arc, the most from its start, and what both include."""
        start, end, is_inner = self._from[which], self._to[which], self._is_inner[which]
        within = self._most_within(
            self._tails[which][is_inner], self._heads[which][is_inner], weights[is_inner]
        )
        near, far, mark_of = self._between
        by_mark = np.zeros(len(which) + 1)
        by_mark[:-1][which] = weights
        on_arcs = by_mark[mark_of]
        before = _longest(near, far, on_arcs, within, forwards=True)
        after = _longest(far, near, on_arcs, within, forwards=False)
        own = np.where(is_inner, 0.0, weights)
        return before[start] + own, after[end] + own, np.where(is_inner, within[start], own)

    def _most_within(self, tails: Ints, heads: Ints, weights: Floats) -> Floats:
        """[component]: the most weight on a route, which leaves a node once and enters it once."""

        def one_a_node(nodes: Ints, weights: Floats) -> Floats:
            heaviest = np.zeros(len(self._component))
            np.maximum.at(heaviest, nodes, weights)
            return np.bincount(self._component, heaviest)

        by_tail = np.bincount(tails)[tails] >= np.bincount(heads)[heads]
        at_hubs = one_a_node(tails, weights * by_tail) + one_a_node(heads, weights * ~by_tail)
        top = np.zeros(self._size)
        np.maximum.at(top, self._component[tails], weights)
        steps = top * (np.bincount(self._component) - 1)
        return np.asarray(
            np.min([one_a_node(tails, weights), one_a_node(heads, weights), at_hubs, steps], axis=0)
        )


def _fewest_on_a_route(graph: GameGraph, is_marked: Bools) -> Floats:
    """Through each marked arc."""
    shape = (len(graph.values),) * 2
    backwards = csr_array(
        (is_marked.astype(np.float64), graph.tails, graph.in_starts), shape=shape, copy=True
    )
    before = dijkstra(backwards.T.tocsr(), indices=graph.entries, min_only=True)
    after = dijkstra(backwards, indices=np.flatnonzero(graph.values), min_only=True)
    fewest = before[graph.tails[is_marked]] + 1 + after[graph.heads[is_marked]]
    return np.asarray(np.minimum(fewest, shape[0]))  # It is infinite where no target is worth anything.


@kernel
def _in_order(tails: Ints, heads: Ints, nodes: int) -> Ints:
    """The arcs of an acyclic graph, each after all that lead to it."""
    waiting, first, following = np.zeros(nodes, np.int64), np.full(nodes, -1), np.empty_like(tails)
    for arc in range(len(tails)):
        waiting[heads[arc]] += 1
        following[arc], first[tails[arc]] = first[tails[arc]], arc
    ready = [node for node in range(nodes) if waiting[node] == 0]
    order, done = np.empty_like(tails), 0
    while ready:
        arc = first[ready.pop()]
        while arc >= 0:
            order[done], done = arc, done + 1
            waiting[heads[arc]] -= 1
            if waiting[heads[arc]] == 0:
                ready.append(heads[arc])
            arc = following[arc]
    return order


@kernel
def _longest(near: Ints, far: Ints, weights: Floats, within: Floats, forwards: bool) -> Floats:
    """[node]: the heaviest path that ends with it, where nodes weigh `within`."""
    longest = within.copy()
    for step in range(len(near)):
        arc = step if forwards else len(near) - 1 - step
        longest[far[arc]] = max(longest[far[arc]], longest[near[arc]] + weights[arc] + within[far[arc]])
    return longest
