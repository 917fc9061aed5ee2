"""Where a decoy can go: a named site, or an edge that belongs to none.

The solvers know sites and nodes only by number. The functions here name them again for a plan.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import counted
from counterplay.decoys.mix import Mix, Sites
from counterplay.decoys.network import MAX_VALUE, Network
from counterplay.decoys.results import AttackRoute, Placement


class SiteMap:
    """A site has the number of its first edge."""

    def __init__(self, network: Network, *, use_names: bool = True) -> None:
        self.network, edges = network, network.columns
        self._is_named: Bools = edges.site.mask() & use_names
        self.of_edge: Ints = np.arange(len(edges))
        if self._is_named.any():
            names = edges.site.compacted()
            self.of_edge = np.where(self._is_named, names.first_rows()[names.codes], self.of_edge)
        allowed, deployed = edges.allowed.mask(), edges.deployed.mask()
        self.is_held: Bools = deployed | (allowed & np.isin(self.of_edge, self.of_edge[deployed]))
        self.is_open: Bools = allowed & ~self.is_held

    @cached_property
    def passes_decoys_in_place(self) -> Floats:
        """[edge]: the chance."""
        return np.asarray(1 - self.network.columns.efficacy.floats() * self.is_held)

    @cached_property
    def _by_site(self) -> tuple[Ints, Ints]:
        """The open edges of named sites, sorted by site, and the site of each."""
        edges = np.flatnonzero(self._is_named & self.is_open)
        edges = edges[np.argsort(self.of_edge[edges], kind="stable")]
        return edges, self.of_edge[edges]

    def edges_of(self, site: int) -> list[int]:
        """The edges that a new decoy there covers."""
        if not self._is_named[site]:
            return [site] if self.is_open[site] else []
        edges, sites = self._by_site
        first, end = np.searchsorted(sites, self.of_edge[site] + np.arange(2))
        return list(edges[first:end].tolist())

    def describe(self, site: int) -> str:
        if self._is_named[site]:
            return f"{self.network.columns.site[site]} ({counted(len(self.edges_of(site)), 'edge')})"
        return self.network.describe(self.network.edges[site], as_decoy=True)

    def costs(self) -> Floats:
        """A site's cost need stand on only one of its edges."""
        edges = self.network.columns
        is_stated = edges.is_stated("cost")
        sites, stated = self.of_edge[is_stated], edges.cost.floats()[is_stated]
        costs = np.ones(len(edges))
        costs[sites] = stated
        costs = costs[self.of_edge]
        with Problems() as problems:
            for site in np.unique(sites[(stated < costs[sites]) | (stated > costs[sites])]).tolist():
                found = listed(np.unique(stated[sites == site]))
                problems.add(f"site {quoted(edges.site[site])}", f"its edges cost {found}. Give one cost.")
                costs[self.of_edge == site] = stated[sites == site].min()
            is_priced = (costs > 0) & (costs <= MAX_VALUE)
            for site in np.unique(self.of_edge[self.is_open & ~is_priced]).tolist():
                problems.add(
                    self.describe(site),
                    f"its cost is {costs[site]:g}. Give a cost above 0, or mark a free decoy as deployed.",
                )
        return np.where(is_priced, costs, 1.0)

    def require_open(self, site: int) -> None:
        if not self.edges_of(site):
            raise InputError(f"the network allows no decoy on {self.describe(site)}.")


def placement_of(sites: SiteMap, chosen: Sites, chance: float = 1.0) -> Placement:
    indexes = tuple(sorted(edge for site in chosen for edge in sites.edges_of(site)))
    edges = sites.network.columns
    ends = tuple((edges.source[at], edges.target[at]) for at in indexes)
    return Placement(chance, ends, indexes, tuple(map(sites.describe, chosen)))


def placements_of(sites: SiteMap, mix: Mix) -> tuple[Placement, ...]:
    listed = (placement_of(sites, *item) for item in zip(mix.placements, mix.chances.tolist(), strict=True))
    return tuple(sorted(listed, key=lambda item: (-round(item.probability, 9), item.edge_indexes)))


def draws_from(placements: Sequence[Placement], count: int, seed: int | None) -> tuple[Placement, ...]:
    """Each draw is independent. In an evened-out schedule, past periods would give the next one away."""
    chances = [placement.probability for placement in placements]
    return tuple(placements[at] for at in np.random.default_rng(seed).choice(len(chances), count, p=chances))


def attack_route(
    network: Network, nodes: Ints, edges: Ints, share: float, loss: float, attacker: str = ""
) -> AttackRoute:
    path = [network.nodes[node] for node in nodes.tolist()]
    ids, names = tuple(node.id for node in path), tuple(node.name for node in path)
    return AttackRoute(float(share), float(loss), ids, names, tuple(edges.tolist()), attacker)


def worst_first(attacks: list[AttackRoute]) -> tuple[AttackRoute, ...]:
    return tuple(sorted(attacks, key=lambda attack: -attack.share * attack.loss))
