"""Exponents for Hoelder's inequality: along any route, their reciprocals sum to at most 1.

Each marked arc has a weight, and its exponent is the weight of the heaviest route through it over its own.
That is safe whatever the weights. With equal ones it is the most marked arcs on a route through the arc.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import kernel
from counterplay.decoys.interception.game_graph import GameGraph

# An arc weighs less if it can be further than this from both ends of a route. Otherwise one long detour
# would make the first and last steps of every short route worthless.
FULL_WEIGHT_DEPTH = 6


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
        self._weights = np.ones(len(self._tails))
        depth = np.minimum(*self._heaviest(np.ones(len(self._tails), np.bool_))[:2])
        self._weights = (FULL_WEIGHT_DEPTH / np.maximum(depth, FULL_WEIGHT_DEPTH)) ** 2

    def exponents(self, which: Bools) -> Floats:
        """Of some of the marked arcs, as if there were no others."""
        up_to, onwards, in_both = self._heaviest(which)
        return np.where(self._is_used[which], (up_to + onwards - in_both) / self._weights[which], 1.0)

    def _heaviest(self, which: Bools) -> tuple[Floats, Floats, Floats]:
        """The most weight up to the end of each arc, the most from its start, and what both include."""
        inner = np.flatnonzero(which & self._is_inner)
        within = np.zeros(self._size)
        within[self._from[inner]] = self._weights[inner]  # They are equal within a component.
        within *= self._most_on_a_route(self._tails[inner], self._heads[inner])
        near, far, mark_of = self._between
        weights = np.append(self._weights * which, 0.0)[mark_of]
        before = _longest(near, far, weights, within, forwards=True)
        after = _longest(far, near, weights, within, forwards=False)
        start, end, is_inner = self._from[which], self._to[which], self._is_inner[which]
        own = np.where(is_inner, 0.0, self._weights[which])
        return before[start] + own, after[end] + own, np.where(is_inner, within[start], own)

    def _most_on_a_route(self, tails: Ints, heads: Ints) -> Ints:
        """[component]: of these arcs within it. A route leaves a node once, and enters it once."""

        def distinct(nodes: Ints) -> Ints:
            is_among = np.zeros(len(self._component), np.bool_)
            is_among[nodes] = True
            return np.bincount(self._component[is_among], minlength=self._size)

        by_tail = np.bincount(tails)[tails] >= np.bincount(heads)[heads]
        at_hubs = distinct(tails[by_tail]) + distinct(heads[~by_tail])
        steps = distinct(np.append(tails, heads)) - 1
        return np.asarray(np.min([distinct(tails), distinct(heads), at_hubs, steps], axis=0).clip(0))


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
