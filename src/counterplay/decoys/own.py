"""A placement that the user brings."""

import math
import re
from collections.abc import Collection, Iterable
from functools import cached_property

import msgspec
import numpy as np

from counterplay.core.arguments import Checked, checked
from counterplay.core.arrays import Ints
from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.results import Result, html_table
from counterplay.core.text import spelling
from counterplay.decoys.graph import arcs_of
from counterplay.decoys.network import Network, NodeId

Spot = tuple[NodeId, NodeId] | str  # an edge's ends, the text "source->target", or a site's name


class OwnDecoys(Checked, Result, frozen=True):
    """One placement, or several that rotate. A decoy on an edge of a site covers the whole site.

    Attributes:
        placements: For each placement, the positions in `Network.edges` of its decoys.
        chances: How often each placement is used. They must sum to 1.
        notes: What was assumed or passed over.
    """

    placements: tuple[tuple[int, ...], ...]
    chances: tuple[float, ...] = (1.0,)
    notes: tuple[str, ...] = ()

    def _repr_html_(self) -> str:
        pairs = enumerate(zip(self.placements, self.chances, strict=False), 1)
        rows = {f"placement {at}": f"{chance:.1%}: edges {listed(edges)}" for at, (edges, chance) in pairs}
        return f"<b>OwnDecoys</b>{html_table(rows)}"

    def check(self, network: Network) -> None:
        chances = self.chances
        if (
            len(chances) != len(self.placements)
            or min(chances, default=0) < 0
            or not abs(sum(chances) - 1) < 1e-3
        ):
            raise InputError(f"the placements' chances sum to {math.fsum(chances):g}; they must sum to 1.")
        if not all(0 <= edge < len(network.edges) for edges in self.placements for edge in edges):
            raise InputError("the placement is for another network.")


@checked
def decoys_on(network: Network, spots: Iterable[Spot]) -> OwnDecoys:
    """Describe one placement of your own, for `evaluate_decoys`.

    Args:
        network: The network, or a NetworkX graph.
        spots: Where the decoys are. Each is a pair of nodes, a text such as "vpn->db", or the name of a site.

    Returns:
        The placement, which holds for this network only.
    """
    finder, edges = SpotFinder(network), list[int]()
    with Problems() as problems:
        for spot in spots:
            with problems.at(quoted(spot)):
                edges += finder.edges(spot)
    return OwnDecoys((tuple(edges),))


class SpotFinder:
    def __init__(self, network: Network) -> None:
        self.network = network
        # Each way along each edge as one number, sorted so that a search finds the edges between two nodes.
        tails, heads, edge_of = arcs_of(network)
        keys = self._key(tails, heads)
        order = np.lexsort((edge_of, keys))
        self._keys, self._edge_of = keys[order], edge_of[order]
        self._spellings = network.columns.site.mapped(
            lambda site: spelling(site) if site else None
        ).compacted()
        self._sites = {name: code for code, name in enumerate(self._spellings.values) if name is not None}

    def edges(self, spot: Spot, among: Collection[int] = ()) -> list[int]:
        """A site gives all its edges that take a decoy. `among` settles a choice between parallel edges."""
        if not isinstance(spot, str):
            found = [self._edge_between(*spot, among)]
        elif spelling(spot) in self._sites:
            found = np.flatnonzero(self._spellings.codes == self._sites[spelling(spot)]).tolist()
        elif spot.endswith(")") and spelling(spot) in self._described:
            found = [self._described[spelling(spot)]]
        elif len(ends := re.split(r"\s*(?:->|\u2192| -- )\s*", spot.strip())) == 2:
            found = [self._edge_between(ends[0], ends[1], among)]
        else:
            hint = self._edges_into(spot) or did_you_mean(spot, self._sites)
            raise InputError(f"there is no site {quoted(spot)}.{hint} Name an edge as source->target.")
        edges = self.network.columns
        if not (allowed := [at for at in found if edges.allowed[at] or edges.deployed[at]]):
            raise InputError(f"the network allows no decoy on {self.network.describe(edges[found[0]])}.")
        return allowed

    @cached_property
    def _described(self) -> dict[str, int]:
        """As a plan prints them."""
        edges, describe = enumerate(self.network.edges), self.network.describe
        return {spelling(describe(edge, as_decoy=True)): at for at, edge in edges if edge.allowed}

    def _edges_into(self, name: str) -> str:
        nodes = {
            node.id: node
            for node in self.network.nodes
            if spelling(name) in map(spelling, (node.id, node.name))
        }
        columns = self.network.columns
        edges = columns.take(columns.target.mask(nodes.__contains__) & columns.allowed.mask())
        ways = (f"'{self.network.find(edge.source).name}->{nodes[edge.target].name}'" for edge in edges)
        return f" It is a node, and a decoy can go on {listed(ways, 8)}." if edges else ""

    def _edge_between(self, source: NodeId, target: NodeId, among: Collection[int]) -> int:
        first, second = self.network.find(source), self.network.find(target)
        found = self._between(first.id, second.id)
        if not found:
            back = " One runs the other way." if self._between(second.id, first.id) else ""
            raise InputError(f"no edge runs from {quoted(first.name)} to {quoted(second.name)}.{back}")
        found = [at for at in found if at in among] or found
        if len({self.network.columns.site[at] or at for at in found}) > 1:
            raise InputError(
                f"{len(found)} edges run from {quoted(first.name)} to {quoted(second.name)}. "
                "Give each a site in the network, and name the site."
            )
        return found[0]

    def _between(self, source: NodeId, target: NodeId) -> list[int]:
        key = self._key(*np.array([[self.network.index[source]], [self.network.index[target]]]))
        first, end = np.searchsorted(self._keys, key + np.arange(2))
        return sorted(set(self._edge_of[first:end].tolist()))

    def _key(self, tails: Ints, heads: Ints) -> Ints:
        return tails * (len(self.network.nodes) + 1) + heads  # An end that is no node is -1.


def lifted(network: Network, own: OwnDecoys) -> Network:
    """Decoys in place that the user names are theirs to move, so the network no longer holds them."""
    edges, chosen = network.columns, [at for placement in own.placements for at in placement]
    is_moved = edges.site.mask(({edges.site[at] for at in chosen} - {""}).__contains__)
    is_moved[chosen] = True
    is_moved &= edges.deployed.mask()
    deployed, allowed = edges.deployed.with_value(is_moved, False), edges.allowed.with_value(is_moved, True)
    return msgspec.structs.replace(network, edges=edges.replace(deployed=deployed, allowed=allowed))
