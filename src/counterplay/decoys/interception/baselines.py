"""The usual rules of thumb, to hold a plan against."""

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.decoys.interception import defender
from counterplay.decoys.interception.arena import Arena
from counterplay.decoys.interception.attacker import Attacker
from counterplay.decoys.interception.traffic import Demands, traffic
from counterplay.decoys.mix import LEEWAY, NO_DECOYS, Mix, Sites, affordable, fixed_mix, systematic

MOST_TARGETS = 200  # The most valuable stand in for the rest.


def at_random(arena: Arena, budget: float, draw: np.random.Generator) -> Sites:
    return _first_of(draw.permutation(arena.usable_sites()), arena, budget)


def by_betweenness(arena: Arena, budget: float) -> Sites:
    """The sites on the most shortest paths from an entry to a target, for their cost.

    A path weighs its entry's share times its target's value.
    """
    targets = np.argsort(-arena.values, kind="stable")[: min(np.count_nonzero(arena.values), MOST_TARGETS)]
    sources, sinks = (ends.ravel() for ends in np.meshgrid(arena.entries, targets))
    demands = Demands(sources, sinks, np.outer(arena.values[targets], arena.shares).ravel())
    loads, _ = traffic(arena, demands, np.ones_like(arena.tails))
    scores, sites = np.bincount(arena.site_of, loads * arena.catches), arena.usable_sites()
    return _first_of(sites[np.argsort(-scores[sites] / arena.costs[sites], kind="stable")], arena, budget)


def greedily(attacker: Attacker, budget: float) -> Sites:
    """Put each decoy where it stops the most of the attacker's best routes, and let the attacker reroute."""
    arena, chosen, left = attacker.arena, list[int](), budget * LEEWAY
    while True:
        losses, routes = attacker.good_response(fixed_mix(chosen), beam=1)
        stakes = (arena.shares * losses)[[route.entry for route in routes]]
        threat = defender.threat_of(stakes, list(map(arena.catches_on, routes)), arena)
        merits = defender.gains_apart(threat) / threat.costs
        merits *= (threat.costs <= left) & ~np.isin(threat.sites, chosen)
        if not merits.any():
            return tuple(sorted(chosen))
        chosen.append(int(threat.sites[merits.argmax()]))
        left -= arena.costs[chosen[-1]]


def rotating_over(sites: Sites, arena: Arena, budget: float) -> Mix:
    """Every site of the cut equally often: Washburn and Wood's answer for one entry and one target."""
    if not sites:
        return NO_DECOYS
    cut = np.array(sorted(sites, key=lambda site: arena.costs[site]))
    mix = systematic(cut, np.full(len(cut), min(budget / arena.costs[cut].sum(), 1.0)))
    return mix.topped_up(arena.costs, budget, ())


def _first_of(sites: Ints, arena: Arena, budget: float) -> Sites:
    enough = 100 + 10 * defender.most_decoys(arena.costs[sites], budget)
    return affordable(sites[:enough].tolist(), arena.costs, budget)
