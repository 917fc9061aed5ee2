"""The LP over each edge's coverage. It bounds the loss from below, and starts the double oracle off.

It counts a route as caught once for every decoy on it, so it is exact where no placement need hold two.
"""

import math
from typing import NamedTuple

import numpy as np

from counterplay.core.progress import Progress
from counterplay.decoys.attacker import Attacker, Response
from counterplay.decoys.defender import quick_bound
from counterplay.decoys.master import NEGLIGIBLE, Master
from counterplay.decoys.mix import Placement, Route

SHARE_OF_ALLOWANCE = 0.5
SAMPLED_ORDERS = 2


class WarmStart(NamedTuple):
    routes: list[Route]
    placements: list[Placement]
    lower_bound: float


def warm_start(attacker: Attacker, undefended: Response, decoys: int, progress: Progress) -> WarmStart:
    arena, allowance = attacker.arena, attacker.allowance
    master = Master(arena, undefended.losses, decoys, allowance)
    new = master.add_routes(undefended.routes)
    least, coverage = math.inf, {}
    while True:
        attacker.avoid(new)
        for edge in (edge for route in new for edge in master.edges_of[route]):
            master.add_placement((edge,))
        found = master.solve()
        for beam in (1, 3):
            response = attacker.good_response(found.mix, beam)
            if new := master.add_better_routes(response, found.losses + NEGLIGIBLE * undefended.losses):
                break
        if (loss := float(arena.shares @ response.losses)) < least or not new:
            least, coverage = loss, found.mix.coverage()
        progress("Placing decoys", allowance.used)
        if not new or allowance.used > SHARE_OF_ALLOWANCE:
            break
    orders = np.random.default_rng(0)
    placements = [
        placement for _ in range(SAMPLED_ORDERS) for placement in systematic(coverage, decoys, orders)
    ]
    return WarmStart(list(master.edges_of), placements, quick_bound(found.threat, decoys))


def systematic(coverage: dict[int, float], decoys: int, orders: np.random.Generator) -> list[Placement]:
    """Systematic sampling: placements that some mix turns into exactly this coverage."""
    edges = orders.permutation(np.array(list(coverage), np.int64))
    ends = np.cumsum([coverage[edge] for edge in edges])
    cuts = np.unique(np.r_[0, np.round(ends % 1, 9), 1])
    combs = np.searchsorted(ends, (cuts[1:] + cuts[:-1])[:, None] / 2 + np.arange(decoys))
    return [tuple(sorted(set(edges[comb[comb < len(edges)]].tolist()))) for comb in combs]
