"""The interception game, from a large graph to a certified mix.

The coverage LP points at the few sites that matter. With decoys only there, the graph shrinks to a game that
is solved quickly, and whose mix is a plan for the whole. Its attacker is then spread over the whole graph.
Either no other site is busy enough to matter, which proves the plan, or the busiest join the few.
"""

from collections.abc import Iterator

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.progress import Progress
from counterplay.decoys.interception import defender
from counterplay.decoys.interception.attacker import Attacker
from counterplay.decoys.interception.double_oracle import (
    WIDEST_GAP,
    BoundedMix,
    DoubleOracle,
    best_placement,
    tolerance,
)
from counterplay.decoys.interception.game_graph import GameGraph
from counterplay.decoys.interception.master import warm_start
from counterplay.decoys.interception.reduction import Contraction, fold
from counterplay.decoys.interception.traffic import Demands
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import LEEWAY, NO_DECOYS, Sites, fixed_mix

MOST_ROUNDS, MOST_SPREADS, FEWEST_ADDED = 30, 24, 3
FAIR_SHARE = 0.5  # of what the mean decoy stops
SHARE_A_SPREAD = 0.15  # of the work budget
WORTH_FOCUSING = 0.25  # the share of the arcs that may be left
ALWAYS_SMALL = 30  # arcs
TICKS_AN_ARC_CONTRACTED, TICKS_AN_ARC_LOOKED_AT = 200, 8


def solve_game(
    graph: GameGraph, budget: float, cut: Sites, work_budget: WorkBudget, progress: Progress
) -> BoundedMix:
    """`cut` is a placement that may leave nothing to gain."""
    graph = graph.within(budget)
    attacker, everywhere = Attacker(graph, work_budget), tuple(graph.usable_sites().tolist())
    best, floor = undefended_play(attacker), attacker.loss_against(everywhere)
    if best.value <= floor:
        return best._replace(lower_bound=best.value, floor=best.value)
    for sites in (cut, everywhere):
        if graph.costs[list(sites)].sum() <= budget * LEEWAY and attacker.loss_against(sites) <= floor:
            response = attacker.good_response(fixed_mix(sites), beam=1)
            return BoundedMix(fixed_mix(sites), response, floor, floor, best.value, floor)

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


def undefended_play(attacker: Attacker) -> BoundedMix:
    response = attacker.good_response(NO_DECOYS, beam=1)
    loss = float(attacker.graph.shares @ response.losses)
    return BoundedMix(NO_DECOYS, response, loss, 0.0, loss, 0.0)


def _is_closed(solution: BoundedMix, work_budget: WorkBudget) -> bool:
    return solution.value - solution.lower_bound <= tolerance(solution, work_budget)


def _solve_within(
    focus: Ints,
    placements: list[Sites],
    best: BoundedMix,
    attacker: Attacker,
    budget: float,
    progress: Progress,
) -> tuple[BoundedMix, Ints]:
    """`best`, with what the game on `focus` adds to either bound, and the sites that should join it."""
    graph, work_budget = attacker.graph, attacker.work_budget
    contraction = Contraction(graph._replace(catches=graph.catches * np.isin(graph.site_of, focus)))
    folding = fold(contraction.small)
    work_budget.spend(1e6 + TICKS_AN_ARC_CONTRACTED * len(graph.tails))
    if len(folding.graph.tails) > max(WORTH_FOCUSING * len(graph.tails), ALWAYS_SMALL):
        return best, focus[:0]

    small_attacker = Attacker(folding.graph, work_budget)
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
        response = contraction.expanded(found.response._replace(routes=routes))
        best = best._replace(mix=folding.unfolded(found.mix), response=response, value=found.value)
    attacks, taken = oracle.strongest_attack()
    if _is_closed(best, work_budget) or not len(attacks.stakes):
        return best, focus[:0]

    steps = []
    for route, stake in zip(taken, attacks.stakes.tolist(), strict=True):
        choices = [folding.twins_of(arc) for arc in route.arcs]
        steps.append((route._replace(arcs=tuple(int(choice[0]) for choice in choices)), stake, choices))
    # About what the last decoy is worth. A site that stops less than that does not weaken the bound.
    fair_gain = FAIR_SHARE * (float(attacks.stakes.sum()) - best.value) / budget
    for gains in _gains_outside(attacker, contraction, *contraction.spread(steps), fair_gain):
        # A decoy outside the focus is taken to catch all that crosses it, on top of what the others catch.
        outside = _worth_having(gains, graph.costs, budget)
        widened = defender.with_bystanders(attacks, gains[outside], graph.costs[outside])
        extra = float(gains[outside].sum())
        to_beat = best.value - tolerance(best, work_budget) / 2 + extra
        _, bound = best_placement(widened, budget, to_beat, work_budget)
        best = best._replace(lower_bound=max(best.lower_bound, bound - extra))
        if _is_closed(best, work_budget):
            break
    # Each added site slows the next round, and the busiest often relieve the rest.
    return best, outside[: max(len(outside) // 2, FEWEST_ADDED)]


def _gains_outside(
    attacker: Attacker, contraction: Contraction, between: Floats, demands: Demands, fair_gain: float
) -> Iterator[Floats]:
    """The stake that each site outside the focus would stop: on shortest paths, then avoiding busy sites.

    A busy site grows longer from round to round. Any mean of the rounds is an attack too.
    """
    graph, work_budget = attacker.graph, attacker.work_budget
    catches, stop_at = graph.catches - contraction.graph.catches, min(work_budget.used + SHARE_A_SPREAD, 1)
    tolls, mean = np.zeros((2, len(graph.costs)))
    for turn in range(MOST_SPREADS):
        within, looked = contraction.carried(demands, 1 + np.ceil(tolls).astype(np.int64)[graph.site_of])
        work_budget.spend(TICKS_AN_ARC_LOOKED_AT * (looked + 10 * len(within)))
        gains = np.bincount(graph.site_of, (between + within) * catches, len(graph.costs)).astype(np.float64)
        mean += (gains - mean) * 2 / (turn + 2)
        is_last = (mean <= fair_gain * graph.costs).all() or work_budget.used >= stop_at or fair_gain <= 0
        if is_last or turn in (0, MOST_SPREADS - 1):
            yield mean
        if is_last:
            return
        tolls = np.maximum(tolls + np.minimum(gains / (fair_gain * graph.costs) - 1, 1) / 2, 0)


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
