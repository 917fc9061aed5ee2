"""The LP over each site's coverage. It bounds the loss from below, and starts the double oracle off.

It counts a route as caught once for every decoy on it, so it is exact where no placement need hold two.
"""

import math
from typing import NamedTuple

import numpy as np

from counterplay.core.linear import NEGLIGIBLE
from counterplay.core.progress import Progress
from counterplay.decoys.interception.arena import Route
from counterplay.decoys.interception.attacker import Attacker, Response
from counterplay.decoys.interception.defender import quick_bound
from counterplay.decoys.interception.master import Master
from counterplay.decoys.mix import Sites, affordable, systematic

SHARE_OF_ALLOWANCE = 0.5
SAMPLED_ORDERS = 2


class WarmStart(NamedTuple):
    routes: list[Route]
    placements: list[Sites]
    lower_bound: float


def warm_start(attacker: Attacker, undefended: Response, budget: float, progress: Progress) -> WarmStart:
    arena, work_budget = attacker.arena, attacker.work_budget
    master = Master(arena, undefended.losses, work_budget, budget)
    new = master.add_routes(undefended.routes)
    least, coverage = math.inf, {}
    while True:
        attacker.avoid(new)
        for site in (site for route in new for site in master.catches_on[route]):
            master.add_placement((site,))
        found = master.solve()
        for beam in (1, 3):
            response = attacker.good_response(found.mix, beam)
            if new := master.add_better_routes(response, found.losses + NEGLIGIBLE * undefended.losses):
                break
        if (loss := float(arena.shares @ response.losses)) < least or not new:
            least, coverage = loss, found.mix.coverage()
        progress("Placing decoys", work_budget.used)
        if not new or work_budget.used > SHARE_OF_ALLOWANCE:
            break
    orders, placements = np.random.default_rng(0), []
    for _ in range(SAMPLED_ORDERS):
        sites = orders.permutation(np.array(list(coverage), np.int64))
        sites = sites[
            np.argsort(arena.costs[sites], kind="stable")
        ]  # Then all placements cost about the same.
        for sampled in systematic(sites, np.array([coverage[site] for site in sites])).placements:
            placements.append(
                affordable(sorted(sampled, key=lambda site: -coverage[site]), arena.costs, budget)
            )
    return WarmStart(list(master.catches_on), placements, quick_bound(master.threat(found.stakes), budget))
