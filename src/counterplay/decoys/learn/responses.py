"""Edge features whose size does not depend on the graph: how an attacker would answer the mix so far.

The attacker takes each path with a chance that falls exponentially with its cost, at several temperatures.
"""

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.jit import kernel
from counterplay.decoys.path_reward.game import Topology
from counterplay.decoys.path_reward.paths import sweep_back

TEMPERATURES = (0.32, 0.08, 0.02, 0.005)  # in mean gains of a decoy
NUDGE = 1e-6


@kernel
def soft_response(topology: Topology, costs: Floats, temperature: float) -> Floats:
    """From costs [game, arc], the chance that the attacker crosses each arc."""
    nodes, (games, arcs) = len(topology.is_target), costs.shape
    flows, weights = np.empty((games, arcs)), np.empty(arcs)
    onward, ways, mass = np.empty(nodes), np.empty(nodes), np.empty(nodes)
    for game in range(games):
        # Weights are relative to the cheapest way on, so that none overflows.
        sweep_back(topology, costs[game], onward)
        for node in range(nodes):
            ways[node] = np.exp(onward[node] / temperature) if topology.is_target[node] else 0.0
            mass[node] = 0.0
        for arc in range(arcs):
            tail, head = topology.tails[arc], topology.heads[arc]
            detour = (costs[game, arc] + onward[head] - onward[tail]) / temperature
            weights[arc] = np.exp(-detour) if detour < 40 else 0.0
            ways[tail] += weights[arc] * ways[head]
        for at in range(len(topology.entries)):
            entry = topology.entries[at]
            mass[entry] = topology.shares[at] / (ways[entry] + np.exp(onward[entry] / temperature))
        for arc in range(arcs - 1, -1, -1):
            carried = mass[topology.tails[arc]] * weights[arc]
            mass[topology.heads[arc]] += carried
            flows[game, arc] = carried * ways[topology.heads[arc]]
    return flows


def pulled_back(topology: Topology, costs: Floats, temperature: float, gradient: Floats) -> Floats:
    """From a gradient by the flows to that by the costs.

    The flows are themselves a gradient, so their Jacobian is symmetric, and one difference gives the product.
    """
    step = NUDGE * temperature / np.abs(gradient).max(1, keepdims=True).clip(1e-30)
    above, below = (soft_response(topology, costs + sign * step * gradient, temperature) for sign in (1, -1))
    return np.asarray((above - below) / (2 * step))
