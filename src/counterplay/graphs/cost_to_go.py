"""The penalty on a graph's risk of detection, and estimates of the cost that is still to come.

Three quick estimates of the cost to go each fill the graph with cheap techniques. GREEDY takes the
cheapest that is one step away. BRIDGED makes for the cheapest that it can reach, through dearer ones if it
must. HOPEFUL takes whatever is within two steps.
"""

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import inlined, kernel
from counterplay.graphs.growth import Logits, Moves, legal_moves
from counterplay.graphs.space import NONE, Graphs, Space, SpaceArrays, costs_of

GREEDY, BRIDGED, HOPEFUL = range(3)
MISSING = 200.0  # the cost of a node that nothing in reach can supply
FULL_POWER = 80.0
LEAST_BOOST, MOST_BOOST = 0.6, 1.6
FLAT_SLOPE, BEND, BEND_ENDS = 0.2, 1 / 12, 10.0


class StealthPenalty:
    """A graph's weight falls as its chance of passing unseen, to a power that the stealth sets.

    The power is 1 at stealth 0.5, which thus gives realistic attacks on the condition of no alert.
    `boost` scales the power at full stealth, and fades out below it.
    """

    def __init__(self, space: Space, detection: Floats, stealth: float, size: int, boost: float) -> None:
        power = 2 * stealth if stealth <= 0.5 else FULL_POWER ** (2 * stealth - 1)
        self.space, self.mix = space, np.float32(power / FULL_POWER)
        self.gate = min(power, 1.0)  # The learnt correction fades out with the stealth.
        self.costs = (power * boost**self.mix * costs_of(detection)).astype(np.float32)
        self.by_cost = self.costs.argsort(kind="stable")
        empty = Graphs.empty(1, size)
        self.cheapest = self.cost_to_go(empty, legal_moves(space.arrays, empty))[1][BRIDGED, 0]

    def cost_to_go(self, graphs: Graphs, moves: Moves) -> tuple[Logits, Logits, Logits]:
        return cost_to_go(self.space.arrays, self.space.hops, self.costs, self.by_cost, graphs.nodes, moves)

    def excess(self, graphs: Graphs) -> Logits:
        """What they have cost so far, less the cheapest whole graph in sight at the start."""
        return np.asarray(np.append(self.costs, np.float32(0))[graphs.nodes].sum(1) - self.cheapest)

    def of(self, excess: Logits) -> Logits:
        """Towards full stealth it flattens at the bottom, or the few best graphs would keep recurring."""
        bent = excess.clip(0, BEND_ENDS)
        flattened = FLAT_SLOPE * excess + BEND * bent * (2 * excess - bent)
        return np.asarray(excess + self.mix * (flattened - excess))


@kernel
def cost_to_go(
    arrays: SpaceArrays, hops: Floats, costs: Logits, by_cost: Ints, nodes: Ints, moves: Moves
) -> tuple[Logits, Logits, Logits]:
    """The cost still to come, as [estimate, move] above the graph's best move and as [estimate, graph] for
    that move. Last, by move, its node's cost above that of the last node taken.

    BRIDGED's row holds the lower of it and GREEDY, since both are real ways to finish.
    """
    tactics = len(hops)
    totals, over = np.empty((3, len(moves.nodes)), np.float32), np.zeros(len(moves.nodes), np.float32)
    # A table for each tactic that a move may add, and one more for a move that adds only an edge.
    taken = np.zeros((tactics + 1, len(costs)), np.bool_)
    rest, last, known = np.empty(tactics + 1), np.empty(tactics + 1), np.empty(tactics + 1, np.bool_)
    away, bests = np.empty(tactics), np.empty((3, len(nodes)), np.float32)
    for row in range(len(nodes)):
        for way in range(3):
            known[:] = False
            bests[way, row] = np.inf
            for move in range(moves.starts[row], moves.starts[row + 1]):
                node, is_new = moves.nodes[move], moves.heads[move] == NONE
                at = arrays.tactic_of[node] if is_new else tactics
                if not known[at]:
                    known[at] = True
                    rest[at], last[at] = _fill(
                        arrays, hops, way, costs, by_cost, nodes[row], at, taken[at], away
                    )
                total = rest[at] + (
                    costs[node] if is_new and not taken[at, arrays.technique_of[node]] else last[at]
                )
                totals[way, move] = min(total, totals[GREEDY, move]) if way == BRIDGED else total
                bests[way, row] = min(bests[way, row], totals[way, move])
                if way == HOPEFUL and is_new:
                    over[move] = costs[node] - last[at]
        for way in range(3):
            for move in range(moves.starts[row], moves.starts[row + 1]):
                totals[way, move] -= bests[way, row]
    return totals, bests, over


@inlined
def _fill(
    arrays: SpaceArrays,
    hops: Floats,
    way: int,
    costs: Logits,
    by_cost: Ints,
    nodes: Ints,
    added: int,
    taken: Bools,
    away: Floats,
) -> tuple[float, float]:
    """The cost of all empty slots but the last, whose techniques end up in `taken`, and that of the last.

    `away` keeps how many steps each tactic is from the graph, which also holds the tactic `added`.
    """
    for at in range(len(taken)):
        taken[at] = False
    for tactic in range(len(away)):
        away[tactic] = hops[added, tactic] if added < len(away) else np.inf
    wanted, total = 0, 0.0
    for node in nodes:
        if node == NONE:
            wanted += 1
        else:
            taken[arrays.technique_of[node]] = True
            _hold(hops, arrays.tactic_of[node], away)
    while True:
        reach = 1 if way == GREEDY else 2 if way == HOPEFUL else max(wanted - 1, 1)
        node = _cheapest(arrays, hops, by_cost, taken, away, reach, NONE)
        if node != NONE and way == BRIDGED and away[arrays.tactic_of[node]] > 1:
            node = _cheapest(arrays, hops, by_cost, taken, away, 1, arrays.tactic_of[node])
        if node == NONE:
            return total + MISSING * (wanted - 1), MISSING
        if wanted <= 1:
            return total, costs[node]
        taken[arrays.technique_of[node]] = True
        total, wanted = total + costs[node], wanted - 1
        if way != HOPEFUL:
            _hold(hops, arrays.tactic_of[node], away)


@inlined
def _cheapest(
    arrays: SpaceArrays, hops: Floats, by_cost: Ints, taken: Bools, away: Floats, reach: int, goal: int
) -> int:
    """Within `reach` steps and, unless `goal` is NONE, nearer to that tactic than the graph is."""
    for node in by_cost:
        tactic = arrays.tactic_of[node]
        is_nearer = goal == NONE or hops[tactic, goal] < away[goal]
        if away[tactic] <= reach and is_nearer and not taken[arrays.technique_of[node]]:
            return int(node)
    return NONE


@inlined
def _hold(hops: Floats, tactic: int, away: Floats) -> None:
    for other in range(len(away)):
        away[other] = min(away[other], hops[tactic, other])
