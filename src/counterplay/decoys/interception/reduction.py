"""Two ways to a smaller graph with the same game, and back from its answers.

Contraction joins the nodes between which the attacker moves freely. That leaves many parallel arcs that are
alike in every way, and folding makes them one. By symmetry, both sides may as well choose among them evenly.
Their sites then form a bundle, and a placement only says how many decoys each bundle gets.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.decoys.graph import adjacency
from counterplay.decoys.interception.attacker import UNLIMITED, Response, highest
from counterplay.decoys.interception.game_graph import GameGraph, Route
from counterplay.decoys.interception.traffic import Demands, traffic
from counterplay.decoys.mix import Mix, Sites, merged

WORTH_A_PASS = 0.05  # of the arcs, that the last pass removed


class Contraction:
    """`small` is a game with the same value as `graph`'s."""

    def __init__(self, graph: GameGraph, *, keeps_sites: bool = False) -> None:
        self.graph = graph
        self._merged: _Merged = _contract(graph, keeps_sites=keeps_sites)
        self.small, self.origin = self._merged.graph, self._merged.origin

    def losses(self, response: Response) -> Floats:
        """Of each entry of `graph`."""
        return response.losses[self._merged.entry_of]

    def expanded(self, response: Response, most: int = UNLIMITED) -> Response:
        """The same routes in `graph`, for each entry that was merged into theirs, or the `most` worst."""
        graph, origin, entry_of = self.graph, self.origin, self._merged.entry_of
        losses, routes, trees = self.losses(response), [], dict[int, Ints]()
        with_routes = np.flatnonzero(np.isin(entry_of, [route.entry for route in response.routes]))
        members: dict[int, list[int]] = defaultdict(list)
        for entry in highest(with_routes, graph.shares * losses, most).tolist():
            members[int(entry_of[entry])].append(entry)
        for route in (route for route in response.routes if route.entry in members):
            target = self._target(route)
            for entry in members[route.entry]:
                arcs, here = [], int(graph.entries[entry])
                for arc in origin[list(route.arcs)].tolist():
                    arcs += [*self._free_way(here, int(graph.tails[arc]), trees), arc]
                    here = int(graph.heads[arc])
                arcs += self._free_way(here, target, trees)
                routes.append(Route(entry, _without_loops(graph, int(graph.entries[entry]), arcs)))
        return Response(losses, routes)

    def spread(self, steps: list[tuple[Route, float, list[Ints]]]) -> tuple[Floats, Demands]:
        """The stake that crosses each arc between the nodes of `small`, and what must be carried within them.

        Each route comes with its stake, and with the arcs of `small` among which each of its steps is drawn.
        """
        graph, loads, demands = self.graph, np.zeros(len(self.graph.tails)), []
        for route, stake, choices in steps:
            members = self._members(route)
            here, shares = graph.entries[members], graph.shares[members]
            weights = stake * shares / shares.sum()
            for arcs in (self.origin[choice] for choice in choices):
                loads[arcs] += stake / len(arcs)
                demands.append(
                    np.broadcast_arrays(here[:, None], graph.tails[arcs], weights[:, None] / len(arcs))
                )
                here, weights = graph.heads[arcs], np.full(len(arcs), stake / len(arcs))
            demands.append(np.broadcast_arrays(here, self._target(route), weights))
        return loads, Demands(*(np.concatenate([part[at].ravel() for part in demands]) for at in range(3)))

    def carried(self, demands: Demands, lengths: Ints) -> tuple[Floats, int]:
        """The load on each arc of `graph`, and the number of arcs that were looked at."""
        loads = np.zeros(len(lengths))
        loads[self._free_arcs], looked = traffic(self._free, demands, lengths[self._free_arcs])
        return loads, looked

    @cached_property
    def _free_arcs(self) -> Ints:
        return np.sort(self._merged.joints)

    @cached_property
    def _free(self) -> GameGraph:
        return self.graph.only(self._free_arcs)

    @cached_property
    def _backwards(self) -> object:
        return adjacency(self._free.heads, self._free.tails, len(self.graph.values))

    def _members(self, route: Route) -> Ints:
        return np.flatnonzero(self._merged.entry_of == route.entry)

    def _target(self, route: Route) -> int:
        end = self.small.heads[route.arcs[-1]] if route.arcs else self.small.entries[route.entry]
        return int(np.argmax(self.graph.values * (self._merged.group == end)))

    def _free_way(self, start: int, end: int, trees: dict[int, Ints]) -> Iterator[int]:
        free = self._free
        while start != end:
            if end not in trees:
                trees[end] = breadth_first_order(self._backwards, end)[1]
            head = int(trees[end][start])
            first = free.in_starts[head]
            yield int(
                self._free_arcs[first + np.argmax(free.tails[first : free.in_starts[head + 1]] == start)]
            )
            start = head


def _without_loops(graph: GameGraph, start: int, arcs: list[int]) -> tuple[int, ...]:
    leaving = dict(zip(graph.tails[arcs].tolist(), arcs, strict=True))  # The last way out of a node wins.
    path, end = [], graph.heads[arcs[-1]] if arcs else start
    while start != end:
        path.append(leaving[start])
        start = int(graph.heads[path[-1]])
    return tuple(path)


class _Merged(NamedTuple):
    graph: GameGraph
    origin: Ints  # [arc]: its number in the whole graph
    group: Ints  # [node of the whole graph]: the node that it is part of
    entry_of: Ints  # [entry of the whole graph]: likewise
    joints: Ints  # the arcs of the whole graph that are free, and lie within one node


def _contract(graph: GameGraph, *, keeps_sites: bool = False) -> _Merged:
    """Unless it `keeps_sites`, it drops those that a best plan can do without."""
    small = _Merged(graph, *(np.arange(len(of)) for of in (graph.tails, graph.values, graph.entries, ())))
    while True:
        before = len(small.origin)
        for forwards in (True, False):
            if not keeps_sites:
                small = small._replace(graph=_without_weaker_sites(small.graph, forwards))
            small = _merge(small, forwards)
        if len(small.origin) >= (1 - WORTH_A_PASS) * before:
            return small


def _only_way(graph: GameGraph, forwards: bool) -> Bools:
    """Arcs that every route takes after their tail or, looking backwards, before their head."""
    ends, is_special = (graph.tails, graph.values > 0) if forwards else (graph.heads, graph.is_entry())
    return np.asarray((np.bincount(ends, minlength=len(is_special))[ends] == 1) & ~is_special[ends])


def _without_weaker_sites(graph: GameGraph, forwards: bool) -> GameGraph:
    """A decoy is needless where one that never fails, and costs no more, could meet all the same routes."""
    near, far = (graph.tails, graph.heads) if forwards else (graph.heads, graph.tails)
    costs, sure = graph.costs[graph.site_of], _only_way(graph, forwards) & (graph.catches == 1)
    rival_cost = np.full(len(graph.values), np.inf)
    rival_cost[near[sure]] = costs[sure]
    is_alone = np.bincount(graph.site_of)[graph.site_of] == 1
    return graph._replace(catches=np.where(is_alone & (rival_cost[far] <= costs), 0.0, graph.catches))


def _merge(small: _Merged, forwards: bool) -> _Merged:
    """Join the ends of a free arc that is the only way, and the nodes of a cycle of free arcs."""
    graph = small.graph
    is_free = graph.is_free()
    both_ways = is_free & _only_way(graph, forwards)
    tails = np.append(graph.tails[is_free], graph.heads[both_ways])
    heads = np.append(graph.heads[is_free], graph.tails[both_ways])
    count, group = connected_components(adjacency(tails, heads, len(graph.values)), connection="strong")
    group, values = group.astype(np.int64), np.zeros(count)
    np.maximum.at(values, group, graph.values)
    entries, entry_of = np.unique(group[graph.entries], return_inverse=True)
    joined = graph._replace(
        tails=group[graph.tails],
        heads=group[graph.heads],
        values=values,
        entries=entries,
        shares=np.bincount(entry_of, graph.shares).astype(np.float64),
    )
    kept = np.flatnonzero(joined.tails != joined.heads)
    kept = kept[np.argsort(joined.heads[kept], kind="stable")]
    joints = np.append(small.joints, small.origin[is_free & (joined.tails == joined.heads)])
    return _Merged(
        joined.only(kept), small.origin[kept], group[small.group], entry_of[small.entry_of], joints
    )


class Folding(NamedTuple):
    graph: GameGraph  # its sites are the bundles, and one more that takes no decoy
    members: list[list[int]]  # [bundle]: its sites
    twin_starts: Ints  # [arc + 1]
    twins: Ints  # the arcs that each arc stands for

    def twins_of(self, arc: int) -> Ints:
        return self.twins[self.twin_starts[arc] : self.twin_starts[arc + 1]]

    def folded(self, placements: list[Sites]) -> list[Sites]:
        bundle_of = {site: bundle for bundle, sites in enumerate(self.members) for site in sites}
        return [tuple(sorted(bundle_of[site] for site in sites if site in bundle_of)) for sites in placements]

    def unfolded(self, mix: Mix) -> Mix:
        """Each placement must be `settled`. The decoys of its part-filled bundle go round that bundle."""
        placements, chances = [], []
        for bundles, chance in zip(mix.placements, mix.chances.tolist(), strict=True):
            held = [(self.members[bundle], count) for bundle, count in Counter(bundles).items()]
            turns = max([len(sites) // math.gcd(len(sites), count) for sites, count in held], default=1)
            for turn in range(turns):
                taken = (
                    sites[(turn * count + at) % len(sites)] for sites, count in held for at in range(count)
                )
                placements.append(tuple(sorted(taken)))
                chances.append(chance / turns)
        return merged(placements, np.array(chances))


def settled(bundles: Sites, graph: GameGraph) -> Sites:
    """Pour part-filled bundles into one another until one at most is left, so that it unfolds exactly.

    A route meets two decoys less often that way, so best placements are of this kind anyway.
    """
    counts = Counter(bundles)
    partial = [bundle for bundle in counts if counts[bundle] < graph.copies[bundle]]
    spare = sum(counts[bundle] * graph.costs[bundle] for bundle in partial)
    for bundle in sorted(partial, key=lambda bundle: -counts[bundle] / graph.copies[bundle]):
        counts[bundle] = min(graph.copies[bundle], int(spare / graph.costs[bundle] + 1e-13))
        spare = spare - counts[bundle] * graph.costs[bundle] if counts[bundle] == graph.copies[bundle] else 0
    return bundles if len(partial) < 2 else tuple(sorted(counts.elements()))


def fold(graph: GameGraph) -> Folding:
    arcs_at: dict[int, dict[tuple[float, ...], int]] = defaultdict(dict)  # by site, each distinct arc
    for arc in np.flatnonzero(graph.catches).tolist():
        shape = graph.tails[arc], graph.heads[arc], graph.passes[arc], graph.catches[arc]
        arcs_at[int(graph.site_of[arc])].setdefault(shape, arc)
    alike: dict[object, list[int]] = defaultdict(list)
    for site, arcs in sorted(arcs_at.items()):
        # A route that could cross two arcs of a bundle would choose whether they are of the same site.
        ends = (graph.edge_of, graph.heads, graph.tails)
        is_crossed_once = any(len(set(end[list(arcs.values())].tolist())) == 1 for end in ends)
        alike[(graph.costs[site], *sorted(arcs)) if is_crossed_once else site].append(site)
    members = list(alike.values())

    bundle_of = np.where(graph.catches > 0, -1, len(members))
    for bundle, sites in enumerate(members):
        bundle_of[[arc for site in sites for arc in arcs_at[site].values()]] = bundle
    keys = np.stack([graph.catches, graph.passes, bundle_of, graph.tails, graph.heads])
    twins = np.lexsort(keys)
    twins = twins[bundle_of[twins] >= 0]
    firsts = np.flatnonzero(np.diff(keys[:, twins], prepend=-1).any(0))
    folded = graph._replace(
        site_of=bundle_of,
        costs=np.array([*(graph.costs[sites[0]] for sites in members), 1.0]),
        copies=np.array([*map(len, members), 1]),
    )
    return Folding(folded.only(twins[firsts]), members, np.append(firsts, len(twins)), twins)
