"""The interception game, from a large arena to a certified mix.

The coverage LP points at the few sites that matter. With decoys only there, the arena shrinks to a game that
is solved quickly, and whose mix is a plan for the whole. Its attacker is then spread over the whole arena.
Either no other site is busy enough to matter, which proves the plan, or the busiest join the few.
"""

from collections.abc import Iterator

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.progress import Progress
from counterplay.decoys.interception import defender
from counterplay.decoys.interception.arena import Arena
from counterplay.decoys.interception.attacker import Attacker
from counterplay.decoys.interception.coverage_lp import warm_start
from counterplay.decoys.interception.double_oracle import (
    WIDEST_GAP,
    DoubleOracle,
    Solution,
    best_placement,
    tolerance,
)
from counterplay.decoys.interception.folding import fold
from counterplay.decoys.interception.traffic import Demands
from counterplay.decoys.interception.view import View
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import LEEWAY, NO_DECOYS, Sites, fixed_mix

MOST_ROUNDS, MOST_SPREADS, FEWEST_ADDED = 30, 24, 3
FAIR_SHARE = 0.5  # of what the mean decoy stops
SHARE_A_SPREAD = 0.15  # of the work_budget
WORTH_FOCUSING = 0.25  # the share of the arcs that may be left
ALWAYS_SMALL = 30  # arcs
TICKS_AN_ARC_CONTRACTED, TICKS_AN_ARC_LOOKED_AT = 200, 8


def solve_game(
    arena: Arena, budget: float, cut: Sites, work_budget: WorkBudget, progress: Progress
) -> Solution:
    """`cut` is a placement that may leave nothing to gain."""
    arena = arena.within(budget)
    attacker, everywhere = Attacker(arena, work_budget), tuple(arena.usable_sites().tolist())
    best, floor = undefended_play(attacker), attacker.loss_against(everywhere)
    if best.value <= floor:
        return best._replace(lower_bound=best.value, floor=best.value)
    for sites in (cut, everywhere):
        if arena.costs[list(sites)].sum() <= budget * LEEWAY and attacker.loss_against(sites) <= floor:
            response = attacker.good_response(fixed_mix(sites), beam=1)
            return Solution(fixed_mix(sites), response, floor, floor, best.value, floor)

    undefended, start = best.response, warm_start(attacker, best.response, budget, progress)
    best = best._replace(lower_bound=max(start.lower_bound, floor), floor=floor)
    focus = np.unique(np.array([site for sites in start.placements for site in sites], np.int64))
    placements = start.placements
    for _ in range(MOST_ROUNDS):
        best, busiest = _solve_within(focus, placements, best, attacker, budget, progress)
        if _is_closed(best, work_budget) or not len(busiest) or work_budget.used >= 1:
            break
        focus, placements = np.append(focus, busiest), [*start.placements, *best.mix.placements]
    if not _is_closed(best, work_budget) and (work_budget.used < 1 or best.mix is NO_DECOYS):
        oracle = DoubleOracle(attacker, undefended, best, budget, progress)
        best = oracle.run([*start.placements, *best.mix.placements], start.routes)
    return best._replace(lower_bound=min(best.lower_bound, best.value))


def undefended_play(attacker: Attacker) -> Solution:
    response = attacker.good_response(NO_DECOYS, beam=1)
    loss = float(attacker.arena.shares @ response.losses)
    return Solution(NO_DECOYS, response, loss, 0.0, loss, 0.0)


def _is_closed(solution: Solution, work_budget: WorkBudget) -> bool:
    return solution.value - solution.lower_bound <= tolerance(solution, work_budget)


def _solve_within(
    focus: Ints,
    placements: list[Sites],
    best: Solution,
    attacker: Attacker,
    budget: float,
    progress: Progress,
) -> tuple[Solution, Ints]:
    """`best`, with what the game on `focus` adds to either bound, and the sites that should join it."""
    arena, work_budget = attacker.arena, attacker.work_budget
    view = View(arena._replace(catches=arena.catches * np.isin(arena.site_of, focus)))
    folding = fold(view.small)
    work_budget.spend(1e6 + TICKS_AN_ARC_CONTRACTED * len(arena.tails))
    if len(folding.arena.tails) > max(WORTH_FOCUSING * len(arena.tails), ALWAYS_SMALL):
        return best, focus[:0]

    small_attacker = Attacker(folding.arena, work_budget)
    nothing = undefended_play(small_attacker)._replace(lower_bound=best.lower_bound)
    # While a known plan lacks only its proof, a rough attacker shows the missing sites much sooner.
    is_rough = best.mix is not NO_DECOYS and best.value > (1 + WIDEST_GAP) * best.lower_bound
    sharpness = 1.5 if is_rough else 3
    oracle = DoubleOracle(
        small_attacker, nothing.response, nothing, budget, progress, sharpness, is_rough=is_rough
    )
    found = oracle.run(folding.folded(placements), [])
    if found.value < best.value:
        routes = [
            route._replace(arcs=tuple(int(folding.twins_of(arc)[0]) for arc in route.arcs))
            for route in found.response.routes
        ]
        response = view.expanded(found.response._replace(routes=routes))
        best = best._replace(mix=folding.unfolded(found.mix), response=response, value=found.value)
    threat, attack = oracle.strongest_attack()
    if _is_closed(best, work_budget) or not len(threat.stakes):
        return best, focus[:0]

    steps = []
    for route, stake in zip(attack, threat.stakes.tolist(), strict=True):
        choices = [folding.twins_of(arc) for arc in route.arcs]
        steps.append((route._replace(arcs=tuple(int(choice[0]) for choice in choices)), stake, choices))
    # About what the last decoy is worth. A site that stops less than that does not weaken the bound.
    fair_gain = FAIR_SHARE * (float(threat.stakes.sum()) - best.value) / budget
    for gains in _gains_outside(attacker, view, *view.spread(steps), fair_gain):
        # A decoy outside the focus is taken to catch all that crosses it, on top of what the others catch.
        outside = _worth_having(gains, arena.costs, budget)
        widened = defender.with_bystanders(threat, gains[outside], arena.costs[outside])
        extra = float(gains[outside].sum())
        to_beat = best.value - tolerance(best, work_budget) / 2 + extra
        _, bound = best_placement(widened, budget, to_beat, work_budget)
        best = best._replace(lower_bound=max(best.lower_bound, bound - extra))
        if _is_closed(best, work_budget):
            break
    # Each added site slows the next round, and the busiest often relieve the rest.
    return best, outside[: max(len(outside) // 2, FEWEST_ADDED)]


def _gains_outside(
    attacker: Attacker, view: View, between: Floats, demands: Demands, fair_gain: float
) -> Iterator[Floats]:
    """The stake that each site outside `view` would stop: on shortest paths, then with the crowds thinned.

    A crowded site grows longer from round to round. Any mean of the rounds is an attack too.
    """
    arena, work_budget = attacker.arena, attacker.work_budget
    catches, stop_at = arena.catches - view.arena.catches, min(work_budget.used + SHARE_A_SPREAD, 1)
    tolls, mean = np.zeros((2, len(arena.costs)))
    for turn in range(MOST_SPREADS):
        within, looked = view.carried(demands, 1 + np.ceil(tolls).astype(np.int64)[arena.site_of])
        work_budget.spend(TICKS_AN_ARC_LOOKED_AT * (looked + 10 * len(within)))
        gains = np.bincount(arena.site_of, (between + within) * catches, len(arena.costs)).astype(np.float64)
        mean += (gains - mean) * 2 / (turn + 2)
        is_last = (mean <= fair_gain * arena.costs).all() or work_budget.used >= stop_at or fair_gain <= 0
        if is_last or turn in (0, MOST_SPREADS - 1):
            yield mean
        if is_last:
            return
        tolls = np.maximum(tolls + np.minimum(gains / (fair_gain * arena.costs) - 1, 1) / 2, 0)


def _worth_having(gains: Floats, costs: Floats, budget: float) -> Ints:
    """All but the sites for which the budget could buy only better and cheaper ones."""
    sites = np.flatnonzero(gains)
    kept, cheapest = list[int](), costs[sites].min(initial=np.inf)
    for site in sites[np.argsort(-gains[sites], kind="stable")].tolist():
        paid = costs[kept]
        if paid[paid <= cheapest].sum() >= budget:
            break
        if paid[paid <= costs[site]].sum() < budget:
            kept.append(site)
    return np.array(kept, np.int64)
