"""The attacker's response to a mix of placements: a quick one, and the exact one.

A path's worth is not a sum over its edges, since two decoys of one placement catch the same attacks.
So a label keeps one chance of survival per placement. The search runs best first from the targets, and
drops a label only where another at its node is at least as good under every placement.
"""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import kernel
from counterplay.decoys.interception.game_graph import GameGraph, Route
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
# Among equally good and equally congested paths, the shortest wins.
CONGESTION_A_STEP = 1e-3


class Response(NamedTuple):
    losses: Floats  # [entry]
    routes: list[Route]  # one for each entry where a route with a loss above 0 was found


class Attacker:
    def __init__(self, graph: GameGraph, work_budget: WorkBudget, most_routes: int = UNLIMITED) -> None:
        """Past `most_routes`, a search traces only the routes with the most at stake."""
        self.graph, self.work_budget, self.most_routes = graph, work_budget, most_routes
        self.congestion = np.zeros(len(graph.costs))

    def avoid(self, routes: list[Route]) -> None:
        """Break later ties away from these routes. Disjoint routes pin the defender down much sooner."""
        for route in routes:
            self.congestion[self.graph.site_of[list(route.arcs)]] += 1

    def good_response(self, mix: Mix, beam: int) -> Response:
        """Keep only `beam` labels a node. Against a single placement, one label is exact."""
        anywhere, everyone = np.ones(len(self.graph.values)), np.arange(len(self.graph.entries))
        return self._search(self._packed(mix), self.congestion, everyone, anywhere, beam, UNLIMITED)

    def loss_against(self, sites: Iterable[int]) -> float:
        """Exact, for a placement that never moves."""
        untraced = Attacker(self.graph, self.work_budget, most_routes=0)
        untraced.congestion = self.congestion
        return float(self.graph.shares @ untraced.good_response(fixed_mix(sites), beam=1).losses)

    def best_response(self, mix: Mix) -> Response:
        """Exact; ties go to short routes. A search that runs out of work gives a bound and no route."""
        graph, packed, nodes = self.graph, self._packed(mix), len(self.graph.values)
        groups = np.array_split(np.arange(len(graph.entries)), min(len(graph.entries), MOST_SEARCHES))
        limit = self.work_budget.portion(0.5 / len(groups), MOST_SECONDS)
        limit += LEAST_TICKS + LEAST_TICKS_AN_ARC * len(graph.tails)
        lengths = -np.log(np.maximum(graph.passes, 1e-300))
        by_tail = csr_array((lengths, graph.tails, graph.in_starts), shape=(nodes, nodes)).T.tocsr()
        losses, routes = np.zeros(len(graph.entries)), []
        for group in groups:
            arrival = np.exp(-dijkstra(by_tail, indices=graph.entries[group], min_only=True))
            found = self._search(packed, np.zeros_like(self.congestion), group, arrival, UNLIMITED, limit)
            losses[group] = found.losses
            routes += [route._replace(entry=int(group[route.entry])) for route in found.routes]
        return Response(losses, routes)

    def _packed(self, mix: Mix) -> PackedMix:
        width = len(mix.placements)
        sites = np.array([site for placement in mix.placements for site in placement], np.int64)
        holders = np.repeat(np.arange(width), [len(placement) for placement in mix.placements])
        pairs, counts = np.unique(sites * width + holders, return_counts=True)
        sites, holders = np.divmod(pairs, width)
        starts = np.append(0, np.bincount(sites, minlength=len(self.graph.costs)).cumsum())
        return PackedMix(starts, holders, counts / self.graph.copies[sites], mix.chances)

    def _search(
        self, mix: PackedMix, congestion: Floats, group: Ints, arrival: Floats, beam: int, limit: int
    ) -> Response:
        losses, first_labels, arc_of, next_label, ticks = search_labels(
            self.graph, mix, congestion, self.graph.entries[group], arrival, beam, limit
        )
        self.work_budget.spend(ticks)
        routes = []
        stakes = self.graph.shares[group] * losses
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


class PackedMix(NamedTuple):
    starts: Ints  # [site + 1], into `holders`
    holders: Ints  # the placements that hold each site
    fills: Floats  # [holder]: the share of the site's copies that it holds
    chances: Floats  # [placement]


@kernel
def search_labels(
    graph: GameGraph,
    mix: PackedMix,
    congestion: Floats,
    entries: Ints,
    arrival: Floats,
    beam: int,
    tick_limit: int,
) -> tuple[Floats, Ints, Ints, Ints, int]:
    """`arrival[node]` bounds the chance of getting there from `entries`, and steers the search.

    Returns each entry's loss and first label (-1 for none), each label's arc (negative at a target)
    and next label, and the ticks spent.
    """
    width, nodes = len(mix.chances), len(graph.values)
    position = np.full(nodes, -1)
    for at in range(len(entries)):
        position[entries[at]] = at
    losses, first_labels, waiting = np.zeros(len(entries)), np.full(len(entries), -1), len(entries)

    # A label's survival is its scale times a profile. Labels share a profile until they cross a decoy.
    profiles, totals = [mix.chances], [mix.chances.sum()]
    scale_of, profile_of, arc_of, next_label, earlier_here = [0.0], [0], [-1], [-1], [-1]
    newest_here, count_here = np.full(nodes, -1), np.zeros(nodes, np.int64)
    crossed = np.empty(width)

    # An item: minus its promise, its congestion, the arc to cross (or -1 - the target), the label to extend.
    heap = [(-0.0, 0.0, 0, 0) for _ in range(0)]
    for node in range(nodes):
        if graph.values[node] * arrival[node] > 0:
            heapq.heappush(heap, (-graph.values[node] * totals[0] * arrival[node], 0.0, -1 - node, 0))
    ticks = 5 * nodes
    while heap and waiting and ticks < tick_limit:
        _, congested, arc, parent = heapq.heappop(heap)
        node = graph.tails[arc] if arc >= 0 else -1 - arc
        if count_here[node] >= beam:
            continue
        scale = scale_of[parent] * graph.passes[arc] if arc >= 0 else graph.values[node]
        profile = profile_of[parent]
        survival = profiles[profile]
        site = graph.site_of[arc] if arc >= 0 and graph.catches[arc] > 0 else -1
        if site >= 0 and mix.starts[site] < mix.starts[site + 1]:
            for column in range(width):
                crossed[column] = survival[column]
            for at in range(mix.starts[site], mix.starts[site + 1]):
                crossed[mix.holders[at]] *= 1 - graph.catches[arc] * mix.fills[at]
            profile, survival = len(profiles), crossed

        other, dominated = newest_here[node], False
        while other >= 0 and not dominated:
            rival, rival_scale, column = profiles[profile_of[other]], scale_of[other], 0
            if profile_of[other] == profile:
                dominated = rival_scale >= scale
            else:
                while column < width and rival_scale * rival[column] >= scale * survival[column]:
                    column += 1
                dominated = column == width
            other = earlier_here[other]
            ticks += 25 + column
        if dominated:
            continue

        if profile == len(profiles):
            profiles.append(crossed.copy())
            totals.append(crossed.sum())
            ticks += 100 + 20 * width  # More than its time, so that the limit also holds memory down.
        label = len(scale_of)
        scale_of.append(scale)
        profile_of.append(profile)
        arc_of.append(arc)
        next_label.append(parent)
        earlier_here.append(newest_here[node])
        newest_here[node] = label
        count_here[node] += 1
        if position[node] >= 0 and first_labels[position[node]] < 0:
            losses[position[node]], first_labels[position[node]] = scale * totals[profile], label
            waiting -= 1

        for into in range(graph.in_starts[node], graph.in_starts[node + 1]):
            tail, site, passing = graph.tails[into], graph.site_of[into], scale * graph.passes[into]
            seen = newest_here[tail]
            if count_here[tail] >= beam or (
                seen >= 0 and profile_of[seen] == profile and scale_of[seen] >= passing
            ):
                continue
            met = 0.0
            for at in range(mix.starts[site], mix.starts[site + 1]):
                met += survival[mix.holders[at]] * mix.fills[at]
            promise = arrival[tail] * passing * (totals[profile] - met * graph.catches[into])
            if promise > 0:
                heapq.heappush(
                    heap, (-promise, congested + congestion[site] + CONGESTION_A_STEP, into, label)
                )
                ticks += 200

    for at in range(len(entries)):
        if heap and first_labels[at] < 0:
            losses[at] = -heap[0][0]
    return losses, first_labels, np.array(arc_of), np.array(next_label), ticks
