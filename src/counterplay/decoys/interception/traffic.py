"""Spread traffic between nodes evenly over all their shortest paths, as Brandes's betweenness does."""

import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import kernel
from counterplay.decoys.interception.arena import Arena


def traffic(arena: Arena, sources: Ints, sinks: Ints, amounts: Floats) -> tuple[Floats, int]:
    """The load on each arc, and the number of arcs that were looked at. What cannot arrive is left out."""
    demands = csr_array((amounts, (sinks, sources)), shape=(len(arena.values),) * 2)
    return _spread(arena, demands.indptr.astype(np.int64), demands.indices.astype(np.int64), demands.data)


@kernel
def _spread(arena: Arena, starts: Ints, sources: Ints, amounts: Floats) -> tuple[Floats, int]:
    nodes, looked = len(arena.values), 0
    loads, queue = np.zeros(len(arena.tails)), np.empty(nodes, np.int64)
    hops, paths, passing = np.full(nodes, -1), np.zeros(nodes), np.zeros(nodes)
    for sink in range(nodes):
        waiting = 0
        for at in range(starts[sink], starts[sink + 1]):
            if sources[at] != sink and amounts[at] > 0:
                passing[sources[at]] = amounts[at]
                waiting += 1
        queue[0], hops[sink], paths[sink], done, found, furthest = sink, 0, 1.0, 0, 1, 0
        while done < found and (waiting or hops[queue[done]] < furthest):
            node = queue[done]
            done += 1
            looked += arena.in_starts[node + 1] - arena.in_starts[node]
            for arc in range(arena.in_starts[node], arena.in_starts[node + 1]):
                tail = arena.tails[arc]
                if hops[tail] < 0:
                    queue[found], hops[tail], paths[tail] = tail, hops[node] + 1, 0.0
                    found += 1
                    if passing[tail] > 0:
                        waiting, furthest = waiting - 1, hops[tail]
                if hops[tail] == hops[node] + 1:
                    paths[tail] = min(paths[tail] + paths[node], 1e300)
        for at in range(done - 1, -1, -1):
            node = queue[at]
            for arc in range(arena.in_starts[node], arena.in_starts[node + 1]):
                tail = arena.tails[arc]
                if passing[tail] > 0 and hops[tail] == hops[node] + 1:
                    carried = passing[tail] * (paths[node] / paths[tail])
                    loads[arc] += carried
                    passing[node] += carried
        for at in range(found):
            hops[queue[at]], passing[queue[at]] = -1, 0.0
        for at in range(starts[sink], starts[sink + 1]):
            passing[sources[at]] = 0.0
    return loads, looked
