"""An arena seen small, and the way from its answers back to the arena."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from counterplay.core.arrays import Floats, Ints
from counterplay.decoys.graph import adjacency
from counterplay.decoys.interception.arena import Arena, Route
from counterplay.decoys.interception.attacker import UNLIMITED, Response, highest
from counterplay.decoys.interception.contraction import Contraction, contract
from counterplay.decoys.interception.traffic import Demands, traffic


class View:
    """`small` is a game with the same value as `arena`'s."""

    def __init__(self, arena: Arena, *, keeps_sites: bool = False) -> None:
        self.arena = arena
        self._contraction: Contraction = contract(arena, keeps_sites=keeps_sites)
        self.small = self._contraction.arena

    def losses(self, response: Response) -> Floats:
        """Of each entry of `arena`."""
        return response.losses[self._contraction.entry_of]

    def expanded(self, response: Response, most: int = UNLIMITED) -> Response:
        """The same routes in `arena`, for each entry that was merged into theirs, or the `most` worst."""
        arena, origin, entry_of = self.arena, self._contraction.origin, self._contraction.entry_of
        losses, routes, trees = self.losses(response), [], dict[int, Ints]()
        with_routes = np.flatnonzero(np.isin(entry_of, [route.entry for route in response.routes]))
        members: dict[int, list[int]] = defaultdict(list)
        for entry in highest(with_routes, arena.shares * losses, most).tolist():
            members[int(entry_of[entry])].append(entry)
        for route in (route for route in response.routes if route.entry in members):
            target = self._target(route)
            for entry in members[route.entry]:
                arcs, here = [], int(arena.entries[entry])
                for arc in origin[list(route.arcs)].tolist():
                    arcs += [*self._free_way(here, int(arena.tails[arc]), trees), arc]
                    here = int(arena.heads[arc])
                arcs += self._free_way(here, target, trees)
                routes.append(Route(entry, _without_loops(arena, int(arena.entries[entry]), arcs)))
        return Response(losses, routes)

    def spread(self, steps: list[tuple[Route, float, list[Ints]]]) -> tuple[Floats, Demands]:
        """The stake that crosses each arc between the nodes of `small`, and what must be carried within them.

        Each route comes with its stake, and with the arcs of `small` among which each of its steps is drawn.
        """
        arena, loads, demands = self.arena, np.zeros(len(self.arena.tails)), []
        for route, stake, choices in steps:
            members = self._members(route)
            here, shares = arena.entries[members], arena.shares[members]
            weights = stake * shares / shares.sum()
            for arcs in (self._contraction.origin[choice] for choice in choices):
                loads[arcs] += stake / len(arcs)
                demands.append(
                    np.broadcast_arrays(here[:, None], arena.tails[arcs], weights[:, None] / len(arcs))
                )
                here, weights = arena.heads[arcs], np.full(len(arcs), stake / len(arcs))
            demands.append(np.broadcast_arrays(here, self._target(route), weights))
        return loads, Demands(*(np.concatenate([part[at].ravel() for part in demands]) for at in range(3)))

    def carried(self, demands: Demands, lengths: Ints) -> tuple[Floats, int]:
        """The load on each arc of `arena`, and the number of arcs that were looked at."""
        loads = np.zeros(len(lengths))
        loads[self._free_arcs], looked = traffic(self._free, demands, lengths[self._free_arcs])
        return loads, looked

    @cached_property
    def _free_arcs(self) -> Ints:
        return np.sort(self._contraction.joints)

    @cached_property
    def _free(self) -> Arena:
        return self.arena.only(self._free_arcs)

    @cached_property
    def _backwards(self) -> object:
        return adjacency(self._free.heads, self._free.tails, len(self.arena.values))

    def _members(self, route: Route) -> Ints:
        return np.flatnonzero(self._contraction.entry_of == route.entry)

    def _target(self, route: Route) -> int:
        end = self.small.heads[route.arcs[-1]] if route.arcs else self.small.entries[route.entry]
        return int(np.argmax(self.arena.values * (self._contraction.group == end)))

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


def _without_loops(arena: Arena, start: int, arcs: list[int]) -> tuple[int, ...]:
    leaving = dict(zip(arena.tails[arcs].tolist(), arcs, strict=True))  # The last way out of a node wins.
    path, end = [], arena.heads[arcs[-1]] if arcs else start
    while start != end:
        path.append(leaving[start])
        start = int(arena.heads[path[-1]])
    return tuple(path)
