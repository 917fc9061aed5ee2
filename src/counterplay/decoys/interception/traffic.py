"""Spread traffic between nodes evenly over all their shortest paths, as Brandes's betweenness does."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import kernel
from counterplay.decoys.interception.game_graph import GameGraph

FAR = 2**60


class Demands(NamedTuple):
    sources: Ints
    sinks: Ints
    amounts: Floats


def traffic(graph: GameGraph, demands: Demands, lengths: Ints) -> tuple[Floats, int]:
    """The load on each arc, and the number of arcs that were looked at. What cannot arrive is left out."""
    by_sink = csr_array((demands.amounts, (demands.sinks, demands.sources)), shape=(len(graph.values),) * 2)
    starts, sources = by_sink.indptr.astype(np.int64), by_sink.indices.astype(np.int64)
    return _spread(graph, lengths, starts, sources, by_sink.data)


@kernel
def _spread(
    graph: GameGraph, lengths: Ints, starts: Ints, sources: Ints, amounts: Floats
) -> tuple[Floats, int]:
    nodes, looked = len(graph.values), 0
    loads, settled = np.zeros(len(graph.tails)), np.empty(nodes, np.int64)
    distance, paths, passing = np.full(nodes, FAR), np.zeros(nodes), np.zeros(nodes)
    # Lengths are small whole numbers, so the queue is a ring of linked lists, one for each distance (Dial).
    ring = 1 + (lengths.max() if len(lengths) else 0)
    queued, behind = np.empty(len(lengths) + 1, np.int64), np.empty(len(lengths) + 1, np.int64)
    for sink in range(nodes):
        waiting = 0
        for at in range(starts[sink], starts[sink + 1]):
            if sources[at] != sink and amounts[at] > 0:
                passing[sources[at]] = amounts[at]
                waiting += 1
        if not waiting:
            continue
        last = np.full(ring, -1)
        last[0], queued[0], behind[0], distance[sink], paths[sink] = 0, sink, -1, 0, 1.0
        now, pushed, popped, done = 0, 1, 0, 0
        while waiting and popped < pushed:
            while last[now % ring] < 0:
                now += 1
            node, last[now % ring] = queued[last[now % ring]], behind[last[now % ring]]
            popped += 1
            if distance[node] < now:
                continue
            settled[done], done, waiting = node, done + 1, waiting - (passing[node] > 0)
            looked += graph.in_starts[node + 1] - graph.in_starts[node]
            for arc in range(graph.in_starts[node], graph.in_starts[node + 1]):
                tail, far = graph.tails[arc], now + lengths[arc]
                if far < distance[tail]:
                    queued[pushed], behind[pushed], last[far % ring] = tail, last[far % ring], pushed
                    distance[tail], paths[tail], pushed = far, 0.0, pushed + 1
                if far == distance[tail]:
                    paths[tail] = min(paths[tail] + paths[node], 1e300)
        for at in range(done - 1, -1, -1):
            node = settled[at]
            for arc in range(graph.in_starts[node], graph.in_starts[node + 1]):
                tail = graph.tails[arc]
                if passing[tail] > 0 and distance[tail] == distance[node] + lengths[arc]:
                    carried = passing[tail] * (paths[node] / paths[tail])
                    loads[arc] += carried
                    passing[node] += carried
        for at in range(pushed):
            distance[queued[at]], passing[queued[at]] = FAR, 0.0
        for at in range(starts[sink], starts[sink + 1]):
            passing[sources[at]] = 0.0
    return loads, looked
