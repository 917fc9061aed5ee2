"""What a level of stealth asks of the conditioned generator."""

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.graphs.batch import Graphs
from counterplay.graphs.growth import Logits, Moves, legal_moves
from counterplay.graphs.outlook import BRIDGED, outlook
from counterplay.graphs.space import Space, costs_of

FULL_POWER = 80.0
LEAST_BOOST, MOST_BOOST = 0.6, 1.6
FLAT_SLOPE, BEND, BEND_ENDS = 0.2, 1 / 12, 10.0


class Aim:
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
        self.cheapest = self.outlook(empty, legal_moves(space.rules, empty))[1][BRIDGED, 0]

    def outlook(self, graphs: Graphs, moves: Moves) -> tuple[Logits, Logits, Logits]:
        return outlook(self.space.rules, self.space.hops, self.costs, self.by_cost, graphs.nodes, moves)

    def excess(self, graphs: Graphs) -> Logits:
        """What they have cost so far, less the cheapest whole graph in sight at the start."""
        return np.asarray(np.append(self.costs, np.float32(0))[graphs.nodes].sum(1) - self.cheapest)

    def penalty(self, excess: Logits) -> Logits:
        """Towards full stealth it flattens at the bottom, or the few best graphs would keep recurring."""
        bent = excess.clip(0, BEND_ENDS)
        flattened = FLAT_SLOPE * excess + BEND * bent * (2 * excess - bent)
        return np.asarray(excess + self.mix * (flattened - excess))
