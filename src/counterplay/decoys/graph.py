"""A network's arcs, and which of them lie between an entry and a target."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, listed
from counterplay.decoys.network import AttackerKind, Network

if TYPE_CHECKING:  # The readers import this module, and most of them never need SciPy.
    from scipy.sparse import csr_array


class Arcs(NamedTuple):
    """An arc is one direction of an edge."""

    tails: Ints
    heads: Ints
    edge_of: Ints

    def only(self, which: Ints | Bools) -> Arcs:
        return Arcs(self.tails[which], self.heads[which], self.edge_of[which])


class Reach(NamedTuple):
    """What one kind of attacker can use."""

    arcs: Arcs
    entries: Ints  # those that reach a target
    shares: Floats  # [entry]: these sum to less than 1 where other entries reach nothing
    is_target: Bools  # [node]
    values: Floats  # [node]: 0 except at targets
    notes: list[str]


def arcs_of(network: Network) -> Arcs:
    (sources, targets), two_way = network.ends, np.flatnonzero(~network.columns.directed.mask())
    tails, heads = np.append(sources, targets[two_way]), np.append(targets, sources[two_way])
    return Arcs(tails, heads, np.append(np.arange(len(sources)), two_way))


def reach_of(network: Network, arcs: Arcs, kind: AttackerKind, *, stops_at_best: bool = False) -> Reach:
    """An interceptable attacker `stops_at_best`: it gains nothing beyond a target worth the most."""
    is_entry, is_target = np.zeros((2, len(network.nodes)), np.bool_)
    weights, values = np.zeros((2, len(network.nodes)))
    for marks, numbers, given in ((is_entry, weights, kind.entries), (is_target, values, kind.targets)):
        positions = [network.index[id_] for id_ in given]
        marks[positions], numbers[positions] = True, list(given.values())
    reached, reaching = (
        reachable(arcs.tails, arcs.heads, is_entry),
        reachable(arcs.heads, arcs.tails, is_target),
    )
    whose = f" ({kind.name})" if kind.name else ""
    notes = [
        f"{what}{whose}: {names_of(network, which)}."
        for what, which in (
            ("Entries that reach no target, and so keep their weight and cost nothing", is_entry & ~reaching),
            ("Targets that no entry reaches", is_target & ~reached),
            ("Entries that are targets too, where no decoy can step in", is_entry & is_target),
            ("Nodes on no route from an entry to a target", ~(reached & reaching | is_entry | is_target)),
        )
        if which.any()
    ]
    if stops_at_best:
        arcs = arcs.only(~(is_target & (values == values.max()))[arcs.tails])
        reached = reachable(arcs.tails, arcs.heads, is_entry)
    entries, useful = np.flatnonzero(is_entry & reaching), reached[arcs.tails] & reaching[arcs.heads]
    return Reach(arcs.only(useful), entries, weights[entries] / weights.sum(), is_target, values, notes)


def require_a_route(network: Network, entries: Ints) -> None:
    if not len(entries):
        is_entry, is_target = np.array([[node.is_entry, node.is_target] for node in network.nodes]).T
        is_derived = network.columns.decoy.mask().any() or network.is_cut_to_roles
        mend = (
            ""
            if is_derived
            else " Edges run from source to target; check their direction, or pass `undirected=True`."
        )
        raise InputError(
            f"no entry ({names_of(network, is_entry)}) reaches any target ({names_of(network, is_target)})."
            + mend,
            *network.notes,
        )


def adjacency(tails: Ints, heads: Ints, nodes: int) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(tails)), (tails, heads)), shape=(nodes, nodes))


def fewest_hops(tails: Ints, heads: Ints, start: Bools) -> Ints:
    """The node before each one on a shortest way from any of `start`; negative where there is none."""
    from scipy.sparse.csgraph import dijkstra

    graph, sources = adjacency(tails, heads, len(start)), np.flatnonzero(start)
    found = dijkstra(graph, indices=sources, unweighted=True, min_only=True, return_predecessors=True)
    return np.asarray(found[1], np.int64)


def reachable(tails: Ints, heads: Ints, start: Bools) -> Bools:
    return start | (fewest_hops(tails, heads, start) >= 0)


def names_of(network: Network, which: Bools) -> str:
    names = [network.nodes[index].name for index in np.flatnonzero(which).tolist()]
    return listed(names, 12 if len(names) <= 12 else 5)
