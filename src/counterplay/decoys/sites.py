"""Where a decoy can go: a named site, or an edge that belongs to none."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.core.text import counted
from counterplay.decoys.network import MAX_VALUE, Network


class SiteMap:
    """A site has the number of its first edge."""

    def __init__(self, network: Network, *, use_names: bool = True) -> None:
        self.network, edges = network, network.edges
        self.named: dict[str, list[int]] = defaultdict(list)
        for at, edge in enumerate(edges if use_names else ()):
            if edge.site:
                self.named[edge.site].append(at)
        self.of_edge: Ints = np.arange(len(edges))
        for members in self.named.values():
            self.of_edge[members] = members[0]
        allowed = np.array([edge.allowed for edge in edges], np.bool_)
        deployed = np.array([edge.deployed for edge in edges], np.bool_)
        self.is_held: Bools = deployed | (allowed & np.isin(self.of_edge, self.of_edge[deployed]))
        self.is_open: Bools = allowed & ~self.is_held

    @cached_property
    def passes_decoys_in_place(self) -> Floats:
        """[edge]: the chance."""
        return np.asarray(1 - np.array([edge.efficacy for edge in self.network.edges]) * self.is_held)

    def edges_of(self, site: int) -> list[int]:
        """The edges that a new decoy there covers."""
        return [edge for edge in self.named.get(self.network.edges[site].site, [site]) if self.is_open[edge]]

    def describe(self, site: int) -> str:
        edge = self.network.edges[site]
        if edge.site in self.named:
            return f"{edge.site} ({counted(len(self.edges_of(site)), 'edge')})"
        return self.network.describe(edge, as_decoy=True)

    def costs(self) -> Floats:
        """A site's cost need stand on only one of its edges."""
        edges = self.network.edges
        costs = np.array([1.0 if edge.cost is None else edge.cost for edge in edges], np.float64)
        with Problems() as problems:
            for name, members in self.named.items():
                stated = sorted({costs[at] for at in members if edges[at].cost is not None})
                if len(stated) > 1:
                    problems.add(f"site {quoted(name)}", f"its edges cost {listed(stated)}. Give one cost.")
                costs[members] = stated[0] if stated else 1.0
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
