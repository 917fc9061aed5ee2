"""The part of a network that lies between an entry and a target, as arrays.

Each kind of attacker gets its own copy of the nodes. The copies share their sites, and nothing else.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.text import counted
from counterplay.decoys.graph import arcs_of, names_of, reach_of, require_a_route
from counterplay.decoys.mix import LEEWAY
from counterplay.decoys.sites import SiteMap


class Route(NamedTuple):
    entry: int  # position in `GameGraph.entries`
    arcs: tuple[int, ...]


class GameGraph(NamedTuple):
    """Arcs are sorted by head, for searches that start at the targets."""

    in_starts: Ints  # [node + 1]: the arcs into each node
    tails: Ints  # [arc]
    heads: Ints  # [arc]
    edge_of: Ints  # [arc]
    site_of: Ints  # [arc]
    passes: Floats  # [arc]: the chance of no alert, with no new decoy
    catches: Floats  # [arc]: a new decoy's efficacy; 0 where none may go
    costs: Floats  # [site]: of one decoy
    copies: Ints  # [site]: 1, unless it is a bundle of sites that are alike
    values: Floats  # [node]: 0 except at targets
    entries: Ints  # the entries that reach a target
    shares: Floats  # [entry]: these sum to less than 1 where other entries reach nothing

    def only(self, arcs: Ints) -> GameGraph:
        """`arcs` must come in the order of their heads."""
        kept = {name: getattr(self, name)[arcs] for name in PER_ARC}
        return self._replace(
            in_starts=np.searchsorted(kept["heads"], np.arange(len(self.values) + 1)), **kept
        )

    def usable_sites(self) -> Ints:
        """Those at which a decoy could catch anything."""
        return np.flatnonzero(np.bincount(self.site_of, self.catches))

    def within(self, budget: float) -> GameGraph:
        """Without the sites that cost more."""
        return self._replace(catches=self.catches * (self.costs[self.site_of] <= budget * LEEWAY))

    def is_free(self) -> Bools:
        """[arc]: it never alerts and takes no decoy."""
        return np.asarray((self.passes == 1) & (self.catches == 0))

    def is_entry(self) -> Bools:
        return np.bincount(self.entries, minlength=len(self.values)) > 0

    def worth(self, route: Route) -> float:
        """Its loss with no new decoy."""
        end = self.heads[route.arcs[-1]] if route.arcs else self.entries[route.entry]
        return float(self.values[end] * self.passes[list(route.arcs)].prod())

    def catches_on(self, route: Route) -> dict[int, float]:
        """The chance that a decoy at each of its sites catches it."""
        caught: dict[int, float] = {}
        arcs = list(route.arcs)
        for site, catch in zip(self.site_of[arcs].tolist(), self.catches[arcs].tolist(), strict=True):
            if catch > 0:
                caught[site] = catch + (1 - catch) * caught.get(site, 0.0)
        return caught


PER_ARC = ("tails", "heads", "edge_of", "site_of", "passes", "catches")


def build_graph(sites: SiteMap, *, is_priced: bool = False) -> tuple[GameGraph, list[str]]:
    """The graph, before any edge's own detection, and notes on what plays no part.

    Unless `is_priced`, every decoy costs 1.
    """
    network, arcs = sites.network, arcs_of(sites.network)
    kinds, size = network.kinds(), len(network.nodes)
    arcs = arcs.only(arcs.tails != arcs.heads)
    reaches = [reach_of(network, arcs, kind, stops_at_best=True) for kind in kinds]
    weights = np.array([kind.weight for kind in kinds]) / sum(kind.weight for kind in kinds)
    entries = np.concatenate([reach.entries + copy * size for copy, reach in enumerate(reaches)])
    require_a_route(network, entries)

    edge_of = np.concatenate([reach.arcs.edge_of for reach in reaches])
    unsorted = GameGraph(
        in_starts=np.empty(0, np.int64),
        tails=np.concatenate([reach.arcs.tails + copy * size for copy, reach in enumerate(reaches)]),
        heads=np.concatenate([reach.arcs.heads + copy * size for copy, reach in enumerate(reaches)]),
        edge_of=edge_of,
        site_of=sites.of_edge[edge_of],
        passes=sites.passes_decoys_in_place[edge_of],
        catches=(network.columns.efficacy.floats() * sites.is_open)[edge_of],
        costs=sites.costs() if is_priced else np.ones(len(network.edges)),
        copies=np.ones(len(network.edges), np.int64),
        values=np.concatenate([reach.values for reach in reaches]),
        entries=entries,
        shares=np.concatenate(
            [weight * reach.shares for weight, reach in zip(weights, reaches, strict=True)]
        ),
    )
    notes = [note for reach in reaches for note in reach.notes]
    if (idle := np.array([not node.is_target and node.value != 1 for node in network.nodes])).any():
        notes.append(f"Nodes whose value is no loss, as they are not targets: {names_of(network, idle)}.")
    stated = network.columns.is_stated("cost")
    if stated.any() and not is_priced:
        notes.append("The edges' costs count only under `budget=`.")
    elif stated.any() and len(unpriced := np.setdiff1d(unsorted.usable_sites(), sites.of_edge[stated])):
        more = f" and {len(unpriced) - 1:,} more" * (len(unpriced) > 1)
        notes.append(f"Decoys with no stated cost, taken to cost 1: {sites.describe(unpriced[0])}{more}.")
    if held := int(sites.is_held.sum()):
        notes.append(f"Decoys in place cover {counted(held, 'edge')}. They count in every figure.")
    return unsorted.only(np.argsort(unsorted.heads, kind="stable")), notes
