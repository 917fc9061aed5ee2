"""Where a decoy can go: a named site, or an edge that belongs to none."""

from functools import cached_property

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import counted
from counterplay.decoys.network import MAX_VALUE, Network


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
