"""The reachability graph of a match, with its states sorted so that values can be found in one pass."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, quoted, require_range
from counterplay.core.progress import Progress, silent
from counterplay.nets.exact import exploring
from counterplay.nets.exact.exploring import Search, Store, expand
from counterplay.nets.exact.reduction import pack_readers
from counterplay.nets.model.match import Match
from counterplay.nets.simulation.firing import new_state
from counterplay.nets.simulation.packed import PackedNet, Records
from counterplay.nets.simulation.rates import RateVector

FIRST_CAPACITY = 1 << 13
# With these, the limit on states also limits memory on nets whose states are wide.
ENTRIES_A_STATE, EDGES_A_STATE = 32, 12


class OutOfReach(InputError):
    """The exact method cannot handle this match."""


@dataclass(frozen=True)
class Graph:
    """States are grouped in blocks, the strongly connected parts. No edge leads to a later block."""

    rate_vector: RateVector
    start: int
    block_starts: Ints
    edge_starts: Ints
    edges: Records
    won: Bools  # [state, player]
    changes: Records  # each distinct change of a rate, from the rate ID `old` to `new`
    changed: sparse.csr_array  # [state, change]: 1 where the strategies make it
    used_rules: Bools

    @property
    def states(self) -> int:
        return len(self.won)

    def sources(self) -> Ints:
        """[edge]"""
        return np.repeat(np.arange(self.states), np.diff(self.edge_starts))

    def edge_transitions(self) -> Ints:
        return self.rate_vector.transitions.take(self.edges["rate_id"])

    def vanishing(self) -> Bools:
        """[state]: immediate transitions leave it, so no time passes there."""
        is_vanishing, priorities = np.zeros(self.states, np.bool_), self.rate_vector.packed.priorities
        if priorities is not None:
            is_vanishing[self.sources()[priorities[self.edge_transitions()] > 0]] = True
        return is_vanishing


def build_graph(
    match: Match,
    max_states: int,
    *,
    free: Collection[str] = (),
    reduce: bool = True,
    progress: Progress = silent,
) -> Graph:
    """The graph holds for any rates of the players in `free`, and for any rates above 0 of the rest."""
    vector = RateVector(match)
    store, search = _explore(match, vector, max_states, free=free, reduce=reduce, progress=progress)
    counts = store.counts[0]
    states = int(counts["nodes"])
    starts, edges = np.append(0, store.nodes["edges_end"][:states]), store.edges[: counts["edges"]]
    changes, wins = store.changes[: counts["changes"]], store.wins[: counts["wins"]]
    del store

    blocks = strong_components(starts, edges["target"], np.ones(len(edges)))
    order = np.argsort(blocks, kind="stable")
    place = np.argsort(order)
    degrees = np.diff(starts)[order]
    edge_starts = np.append(0, degrees.cumsum())
    edges = edges[np.repeat(starts[order] - edge_starts[:-1], degrees) + np.arange(len(edges))]
    edges["target"] = place[edges["target"]]
    won = np.zeros((states, len(match.net.players)), np.bool_)
    won[place[wins["state"]], wins["player"]] = True
    pairs = changes["old"].astype(np.int64) << 32 | changes["new"]
    _, firsts, kinds = np.unique(pairs, return_index=True, return_inverse=True)
    changed = sparse.csr_array((np.ones(len(kinds)), (place[changes["state"]], kinds)), (states, len(firsts)))
    block_starts = np.append(0, np.bincount(blocks).cumsum())
    return Graph(
        vector,
        int(place[0]),
        block_starts,
        edge_starts,
        edges,
        won,
        changes[firsts],
        changed,
        search.used_rules,
    )


def strong_components(starts: Ints, targets: Ints, weights: Floats) -> Ints:
    """Over the edges whose weight is not 0. Pearce's algorithm numbers a part after all that it leads to."""
    matrix = sparse.csr_array((weights, targets, starts), (len(starts) - 1,) * 2, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return np.asarray(connected_components(matrix, connection="strong")[1], np.int64)


def _explore(
    match: Match,
    vector: RateVector,
    max_states: int,
    *,
    free: Collection[str],
    reduce: bool,
    progress: Progress,
) -> tuple[Store, Search]:
    require_range("the limit on states", max_states, 1, 1e8)
    for player in match.policies:
        raise OutOfReach(
            f"the strategy of {quoted(player)} is a neural network, whose rates cannot be listed as states. "
            "Estimate it with `net simulate`."
        )
    net, order = vector.packed, vector.order
    readers, state = pack_readers(match.net, order, net, free), new_state(net)
    is_free = np.array([item.player in free for item in order])
    # Equal settings of a fixed rate share a rate ID, which merges the states that they lead to.
    shared: dict[tuple[int, float], int] = {}
    setting_ids = [
        rate_id if is_free[index] else shared.setdefault((index, value), rate_id)
        for rate_id, (index, value) in enumerate(net.players.settings.tolist(), len(order))
    ]
    used_rules = np.zeros(len(net.players.setting_starts) - 1, np.bool_)
    room = net.initial.copy(), np.zeros((2, 2 * len(order)))
    free_rates = np.where(is_free, vector.most[: len(order)], -np.inf)
    search = Search(reduce, free_rates, np.array(setting_ids, np.int64), used_rules, *room)

    store = _grown(None, net, max_states)
    while True:
        expand(net, readers, search, state, store, max_states)
        counts = store.counts[0]
        is_wide = (
            counts["entries"] > ENTRIES_A_STATE * max_states or counts["edges"] > EDGES_A_STATE * max_states
        )
        if counts["done"] == counts["nodes"] <= max_states:
            return store, search
        if counts["nodes"] > max_states or is_wide:
            raise OutOfReach(
                f"the net is too large to solve exactly: it passes the limit of {max_states:,} states "
                "(`max_states=`), or the memory that goes with it. Estimate it with `net simulate`."
            )
        progress(f"Listing states ({counts['nodes']:,} so far)", counts["nodes"] / max_states)
        store = _grown(store, net, max_states)


def _grown(store: Store | None, net: PackedNet, max_states: int) -> Store:
    """With room to go on. Untouched pages of an array take no memory, so most are generous."""
    counts = np.zeros(1, exploring.COUNTS) if store is None else store.counts
    headroom = len(net.rates) + len(net.players.info) + 2  # for what one state can add

    width = len(net.initial) + 2 * len(net.rates)

    def grown(name: str, kind: np.dtype[Any], size: int) -> Records:
        old: Records = np.empty(0, kind) if store is None else getattr(store, name)
        used = counts[0][name]
        if len(old) >= size:
            return old
        new = np.empty(size if name == "nodes" else 2 * size, kind)
        new[:used] = old[:used]
        return new

    *used, _, next_edges = counts[0].tolist()
    nodes, entries, edges, changes, wins = (2 * count + FIRST_CAPACITY for count in used)
    nodes = min(nodes, max_states) + headroom
    return Store(
        grown("nodes", exploring.NODE, nodes),
        grown("entries", exploring.ENTRY, entries + (next_edges + 1) * width),
        grown("edges", exploring.EDGE, edges + headroom),
        grown("changes", exploring.CHANGE, changes + headroom),
        grown("wins", exploring.WIN, wins + headroom),
        np.empty(2 * nodes + 1, np.int32),
        counts,
    )
