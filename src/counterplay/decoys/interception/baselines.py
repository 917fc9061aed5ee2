"""The usual rules of thumb, to hold a plan against: random, betweenness, greedy and the minimum cut."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from counterplay.core.arrays import Bools, Ints
from counterplay.decoys.graph import reachable
from counterplay.decoys.interception import defender
from counterplay.decoys.interception.attacker import Attacker
from counterplay.decoys.interception.game_graph import GameGraph
from counterplay.decoys.interception.traffic import Demands, traffic
from counterplay.decoys.mix import LEEWAY, NO_DECOYS, Mix, Sites, affordable, fixed_mix, systematic

MOST_TARGETS = 200  # The most valuable stand in for the rest.


def at_random(graph: GameGraph, budget: float, draw: np.random.Generator) -> Sites:
    return _first_of(draw.permutation(graph.usable_sites()), graph, budget)


def by_betweenness(graph: GameGraph, budget: float) -> Sites:
    """The sites on the most shortest paths from an entry to a target, for their cost.

    A path weighs its entry's share times its target's value.
    """
    targets = np.argsort(-graph.values, kind="stable")[: min(np.count_nonzero(graph.values), MOST_TARGETS)]
    sources, sinks = (ends.ravel() for ends in np.meshgrid(graph.entries, targets))
    demands = Demands(sources, sinks, np.outer(graph.values[targets], graph.shares).ravel())
    loads, _ = traffic(graph, demands, np.ones_like(graph.tails))
    scores, sites = np.bincount(graph.site_of, loads * graph.catches), graph.usable_sites()
    return _first_of(sites[np.argsort(-scores[sites] / graph.costs[sites], kind="stable")], graph, budget)


def greedily(attacker: Attacker, budget: float) -> Sites:
    """Put each decoy where it stops the most of the attacker's best routes, and let the attacker reroute."""
    graph, chosen, left = attacker.graph, list[int](), budget * LEEWAY
    while True:
        losses, routes = attacker.good_response(fixed_mix(chosen), beam=1)
        stakes = (graph.shares * losses)[[route.entry for route in routes]]
        attacks = defender.route_mix(stakes, list(map(graph.catches_on, routes)), graph)
        merits = defender.gains_apart(attacks) / attacks.costs
        merits *= (attacks.costs <= left) & ~np.isin(attacks.sites, chosen)
        if not merits.any():
            return tuple(sorted(chosen))
        chosen.append(int(attacks.sites[merits.argmax()]))
        left -= graph.costs[chosen[-1]]


def rotating_over(sites: Sites, graph: GameGraph, budget: float) -> Mix:
    """Every site of the cut equally often: Washburn and Wood's answer for one entry and one target."""
    if not sites:
        return NO_DECOYS
    cut = np.array(sorted(sites, key=lambda site: graph.costs[site]))
    mix = systematic(cut, np.full(len(cut), min(budget / graph.costs[cut].sum(), 1.0)))
    return mix.topped_up(graph.costs, budget, ())


def _first_of(sites: Ints, graph: GameGraph, budget: float) -> Sites:
    enough = 100 + 10 * defender.most_decoys(graph.costs[sites], budget)
    return affordable(sites[:enough].tolist(), graph.costs, budget)


class Cut(NamedTuple):
    """The fewest decoys found that touch every route on which a decoy may go."""

    sites: Sites
    is_least: bool


def minimum_cut(graph: GameGraph) -> Cut:
    """Routes start wherever the attacker gets to with no site on the way, and end likewise."""
    graph = graph.only(np.flatnonzero(graph.passes > 0))
    closed, source, sink = graph.catches == 0, len(graph.values), len(graph.values) + 1
    early = reachable(graph.tails[closed], graph.heads[closed], graph.is_entry())
    late = reachable(graph.heads[closed], graph.tails[closed], graph.values > 0)
    from_source, to_sink = early[graph.tails], late[graph.heads]
    kept = (from_source | ~late[graph.tails]) & (to_sink | ~early[graph.heads])
    kept &= ~(closed & (from_source | to_sink))
    tails, heads = np.where(from_source, source, graph.tails), np.where(to_sink, sink, graph.heads)

    # A site of several arcs becomes one arc of capacity 1, between two nodes of its own.
    sizes = np.bincount(graph.site_of[kept & ~closed], minlength=len(graph.costs))
    shared, is_shared = np.flatnonzero(sizes > 1), kept & ~closed & (sizes[graph.site_of] > 1)
    gates, plain = sink + 1 + 2 * np.arange(len(shared)), kept & ~is_shared
    gate_of, size = gates[np.searchsorted(shared, graph.site_of[is_shared])], sink + 1 + 2 * len(shared)
    starts = np.concatenate([tails[plain], gates, tails[is_shared], gate_of + 1])
    ends = np.concatenate([heads[plain], gates + 1, gate_of, heads[is_shared]])
    site_of = np.concatenate(
        [np.where(closed, -1, graph.site_of)[plain], shared, np.full(2 * len(gate_of), -1)]
    )
    uncuttable = np.count_nonzero(sizes) + 1
    capacities = csr_array((np.where(site_of < 0, uncuttable, 1), (starts, ends)), shape=(size, size))
    capacities.data = capacities.data.clip(max=uncuttable).astype(np.int32)

    left = (capacities - maximum_flow(capacities, source, sink).flow).tocoo()
    near = reachable(left.row[left.data > 0], left.col[left.data > 0], np.arange(size) == source)
    sites = np.unique(site_of[near[starts] & ~near[ends]])
    return Cut(
        tuple(sites.tolist()), not len(sites) or (not (early & late).any() and _are_stars(graph, is_shared))
    )


def cut_for_all_kinds(graph: GameGraph, nodes: int) -> Cut:
    """One cut lets a kind go on to another's targets, so each kind's own cuts together may be smaller."""
    joint, kind_of = minimum_cut(graph), graph.tails // nodes
    if joint.is_least or len(graph.values) == nodes:
        return joint
    own = [minimum_cut(graph.only(np.flatnonzero(kind_of == kind))) for kind in np.unique(kind_of)]
    sites = min(joint.sites, tuple(sorted({site for cut in own for site in cut.sites})), key=len)
    return Cut(sites, any(cut.is_least and len(cut.sites) == len(sites) for cut in own))


def _are_stars(graph: GameGraph, arcs: Bools) -> bool:
    """Whether each site's arcs meet in one node. If not, its stand-in lets false routes through."""
    sites = graph.site_of[arcs]
    meetings = np.append(graph.tails[arcs], graph.heads[arcs]) * len(graph.costs) + np.tile(sites, 2)
    found, counts = np.unique(meetings, return_counts=True)
    site_of = found % len(graph.costs)
    return len(np.unique(site_of[counts == np.bincount(sites)[site_of]])) == len(np.unique(sites))
