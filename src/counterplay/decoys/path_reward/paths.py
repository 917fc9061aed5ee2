"""The attacker's cheapest paths, for the solvers. A path's cost is what it pays the defender."""

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import inlined, kernel
from counterplay.decoys.path_reward.game import Topology


@inlined
def sweep_back(topology: Topology, costs: Floats, onward: Floats) -> None:
    """Fill `onward` with the cost of the cheapest way from each node to a target."""
    for node in range(len(onward)):
        onward[node] = 0.0 if topology.is_target[node] else np.inf
    for arc in range(len(costs)):
        tail = np.uint64(topology.tails[arc])
        onward[tail] = min(onward[tail], costs[arc] + onward[np.uint64(topology.heads[arc])])


@inlined
def trace(topology: Topology, costs: Floats, onward: Floats, node: int, path: Ints) -> int:
    """Write the arcs of the cheapest way from `node` into `path`. Returns their number."""
    length = 0
    while not (topology.is_target[node] and onward[node] == 0):
        arc = topology.first_out[node]
        while arc + 1 < topology.end_out[node] and costs[arc] + onward[topology.heads[arc]] > onward[node]:
            arc += 1
        path[length], node = arc, topology.heads[arc]
        length += 1
    return length


@kernel
def cheapest_onward(topology: Topology, costs: Floats) -> Floats:
    onward = np.empty(len(topology.is_target))
    sweep_back(topology, costs, onward)
    return onward


@kernel
def cheapest_path(topology: Topology, costs: Floats, onward: Floats, node: int) -> Ints:
    path = np.empty(len(onward), np.int64)
    return path[: trace(topology, costs, onward, node, path)].copy()


@kernel
def cheapest_so_far(topology: Topology, costs: Floats, at_entries: Floats) -> Floats:
    """The cheapest way to each node, where setting out from an entry costs `at_entries`."""
    so_far = np.full(len(topology.is_target), np.inf)
    for at in range(len(at_entries)):
        so_far[topology.entries[at]] = at_entries[at]
    for arc in range(len(costs) - 1, -1, -1):
        head = topology.heads[arc]
        so_far[head] = min(so_far[head], so_far[topology.tails[arc]] + costs[arc])
    return so_far
