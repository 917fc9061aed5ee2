"""The attacker's response to a mix of placements: a quick one, and the exact one."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from counterplay.core.arrays import Floats, Ints
from counterplay.decoys.interception.arena import Arena, Route
from counterplay.decoys.interception.label_search import PackedMix, search_labels
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import Mix, fixed_mix

UNLIMITED = 2**62
# One exact search takes no longer than this, which also bounds its memory.
MOST_SECONDS = 5.0
# An exact response may always take this much, so that a small game is never cut short.
LEAST_TICKS, LEAST_TICKS_AN_ARC = 5_000_000, 1000
# A search for fewer entries is steered better, but each one may cross the whole network.
MOST_SEARCHES = 8
MOST_ROUTES = 1000  # that a plan lists


class Response(NamedTuple):
    losses: Floats  # [entry]
    routes: list[Route]  # one for each entry where a route with a loss above 0 was found


class Attacker:
    def __init__(self, arena: Arena, work_budget: WorkBudget, most_routes: int = UNLIMITED) -> None:
        """Past `most_routes`, a search traces only the routes with the most at stake."""
        self.arena, self.work_budget, self.most_routes = arena, work_budget, most_routes
        self.crowding = np.zeros(len(arena.costs))

    def avoid(self, routes: list[Route]) -> None:
        """Break later ties away from these routes. Disjoint routes pin the defender down much sooner."""
        for route in routes:
            self.crowding[self.arena.site_of[list(route.arcs)]] += 1

    def good_response(self, mix: Mix, beam: int) -> Response:
        """Keep only `beam` labels a node. Against a single placement, one label is exact."""
        anywhere, everyone = np.ones(len(self.arena.values)), np.arange(len(self.arena.entries))
        return self._search(self._packed(mix), self.crowding, everyone, anywhere, beam, UNLIMITED)

    def loss_against(self, sites: Iterable[int]) -> float:
        """Exact, for a placement that never moves."""
        untraced = Attacker(self.arena, self.work_budget, most_routes=0)
        untraced.crowding = self.crowding
        return float(self.arena.shares @ untraced.good_response(fixed_mix(sites), beam=1).losses)

    def best_response(self, mix: Mix) -> Response:
        """Exact; ties go to short routes. A search that runs out of work gives a bound and no route."""
        arena, packed, nodes = self.arena, self._packed(mix), len(self.arena.values)
        groups = np.array_split(np.arange(len(arena.entries)), min(len(arena.entries), MOST_SEARCHES))
        limit = self.work_budget.portion(0.5 / len(groups), MOST_SECONDS)
        limit += LEAST_TICKS + LEAST_TICKS_AN_ARC * len(arena.tails)
        lengths = -np.log(np.maximum(arena.passes, 1e-300))
        graph = csr_array((lengths, arena.tails, arena.in_starts), shape=(nodes, nodes)).T.tocsr()
        losses, routes = np.zeros(len(arena.entries)), []
        for group in groups:
            arrival = np.exp(-dijkstra(graph, indices=arena.entries[group], min_only=True))
            found = self._search(packed, np.zeros_like(self.crowding), group, arrival, UNLIMITED, limit)
            losses[group] = found.losses
            routes += [route._replace(entry=int(group[route.entry])) for route in found.routes]
        return Response(losses, routes)

    def _packed(self, mix: Mix) -> PackedMix:
        width = len(mix.placements)
        sites = np.array([site for placement in mix.placements for site in placement], np.int64)
        holders = np.repeat(np.arange(width), [len(placement) for placement in mix.placements])
        pairs, counts = np.unique(sites * width + holders, return_counts=True)
        sites, holders = np.divmod(pairs, width)
        starts = np.append(0, np.bincount(sites, minlength=len(self.arena.costs)).cumsum())
        return PackedMix(starts, holders, counts / self.arena.copies[sites], mix.chances)

    def _search(
        self, mix: PackedMix, crowding: Floats, group: Ints, arrival: Floats, beam: int, limit: int
    ) -> Response:
        losses, first_labels, arc_of, next_label, ticks = search_labels(
            self.arena, mix, crowding, self.arena.entries[group], arrival, beam, limit
        )
        self.work_budget.spend(ticks)
        routes = []
        stakes = self.arena.shares[group] * losses
        for position in highest(np.flatnonzero(first_labels >= 0), stakes, self.most_routes).tolist():
            arcs, label = [], first_labels[position]
            while arc_of[label] >= 0:
                arcs.append(int(arc_of[label]))
                label = next_label[label]
            routes.append(Route(position, tuple(arcs)))
        return Response(losses, routes)


def highest(entries: Ints, stakes: Floats, most: int) -> Ints:
    """At most so many of `entries`, in their order."""
    return np.sort(entries[np.argsort(-stakes[entries], kind="stable")[:most]])
