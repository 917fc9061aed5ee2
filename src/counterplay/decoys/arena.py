"""The part of a network that lies between an entry and a target, as arrays."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, listed
from counterplay.decoys.network import Network, validate_network


class Arena(NamedTuple):
    """An arc is one direction of an edge. Arcs are sorted by head, for searches that start at the targets."""

    in_starts: Ints  # [node + 1]: the arcs into each node
    tails: Ints  # [arc]
    heads: Ints  # [arc]
    edge_of: Ints  # [arc]
    passes: Floats  # [arc]: 1 - detection
    catches: Floats  # [edge]: a decoy's efficacy; 0 where none may go
    values: Floats  # [node]: 0 except at targets
    entries: Ints  # the entries that reach a target
    shares: Floats  # [entry]: these sum to less than 1 where other entries reach nothing


def build_arena(network: Network) -> tuple[Arena, list[str]]:
    """The arena, and notes on what the attacker cannot reach."""
    validate_network(network)
    nodes, edges = network.nodes, network.edges
    tails, heads, edge_of = arcs_of(network)
    is_entry, is_target = np.array([[node.is_entry, node.is_target] for node in nodes]).T
    values = np.array([node.value for node in nodes], np.float64)
    reached, reaching = _reachable(tails, heads, is_entry), _reachable(heads, tails, is_target)
    entries = np.flatnonzero(is_entry & reaching)
    if not len(entries):
        raise InputError(
            f"no entry ({_names(network, is_entry)}) reaches any target ({_names(network, is_target)}). "
            "Edges run from source to target; check their direction, or pass --undirected."
        )
    notes = [
        f"{what}: {_names(network, which)}."
        for what, which in (
            ("Entries that reach no target, and so keep their weight and cost nothing", is_entry & ~reaching),
            ("Targets that no entry reaches", is_target & ~reached),
            ("Entries that are targets too, where no decoy can step in", is_entry & is_target),
            ("Nodes on no route from an entry to a target", ~(reached & reaching | is_entry | is_target)),
            ("Nodes whose value is no loss, as they are not targets", ~is_target & (values != 1)),
        )
        if which.any()
    ]

    useful = np.flatnonzero(reached[tails] & reaching[heads] & (tails != heads))
    arcs = useful[np.argsort(heads[useful], kind="stable")]
    shares = network.entry_shares()
    arena = Arena(
        in_starts=np.searchsorted(heads[arcs], np.arange(len(nodes) + 1)),
        tails=tails[arcs],
        heads=heads[arcs],
        edge_of=edge_of[arcs],
        passes=np.array([1 - edge.detection for edge in edges], np.float64)[edge_of[arcs]],
        catches=np.array([edge.efficacy if edge.allowed else 0 for edge in edges], np.float64),
        values=values * is_target,
        entries=entries,
        shares=np.array([shares[nodes[entry].id] for entry in entries], np.float64),
    )
    return arena, notes


def arcs_of(network: Network) -> tuple[Ints, Ints, Ints]:
    """Each arc's tail, head and edge. An undirected edge gives two arcs."""
    edges = network.edges
    sources = np.array([network.index[edge.source] for edge in edges], np.int64)
    targets = np.array([network.index[edge.target] for edge in edges], np.int64)
    two_way = np.flatnonzero([not edge.directed for edge in edges])
    tails, heads = np.append(sources, targets[two_way]), np.append(targets, sources[two_way])
    return tails, heads, np.append(np.arange(len(edges)), two_way)


def usable_edges(arena: Arena) -> Ints:
    """The edges on which a decoy could catch anything."""
    return np.unique(arena.edge_of[arena.catches[arena.edge_of] > 0])


def fewest_hops(tails: Ints, heads: Ints, start: Bools) -> Ints:
    """The node before each one on a shortest way from any of `start`; negative where there is none."""
    graph = csr_array((np.ones(len(tails)), (tails, heads)), shape=(len(start), len(start)))
    found = dijkstra(
        graph, indices=np.flatnonzero(start), unweighted=True, min_only=True, return_predecessors=True
    )
    return np.asarray(found[1], np.int64)


def _reachable(tails: Ints, heads: Ints, start: Bools) -> Bools:
    return start | (fewest_hops(tails, heads, start) >= 0)


def _names(network: Network, which: Bools) -> str:
    return listed(network.nodes[index].name for index in np.flatnonzero(which))
