"""The fewest decoys that touch every route on which a decoy may go: a minimum cut."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from counterplay.core.arrays import Bools
from counterplay.decoys.graph import reachable
from counterplay.decoys.interception.arena import Arena
from counterplay.decoys.mix import Sites


class Cut(NamedTuple):
    sites: Sites
    is_least: bool


def minimum_cut(arena: Arena) -> Cut:
    """Routes start wherever the attacker gets to with no site on the way, and end likewise."""
    arena = arena.only(np.flatnonzero(arena.passes > 0))
    closed, source, sink = arena.catches == 0, len(arena.values), len(arena.values) + 1
    early = reachable(arena.tails[closed], arena.heads[closed], arena.is_entry())
    late = reachable(arena.heads[closed], arena.tails[closed], arena.values > 0)
    from_source, to_sink = early[arena.tails], late[arena.heads]
    kept = (from_source | ~late[arena.tails]) & (to_sink | ~early[arena.heads])
    kept &= ~(closed & (from_source | to_sink))
    tails, heads = np.where(from_source, source, arena.tails), np.where(to_sink, sink, arena.heads)

    # A site of several arcs becomes one arc of capacity 1, between two nodes of its own.
    sizes = np.bincount(arena.site_of[kept & ~closed], minlength=len(arena.costs))
    shared, is_shared = np.flatnonzero(sizes > 1), kept & ~closed & (sizes[arena.site_of] > 1)
    gates, plain = sink + 1 + 2 * np.arange(len(shared)), kept & ~is_shared
    gate_of, size = gates[np.searchsorted(shared, arena.site_of[is_shared])], sink + 1 + 2 * len(shared)
    starts = np.concatenate([tails[plain], gates, tails[is_shared], gate_of + 1])
    ends = np.concatenate([heads[plain], gates + 1, gate_of, heads[is_shared]])
    site_of = np.concatenate(
        [np.where(closed, -1, arena.site_of)[plain], shared, np.full(2 * len(gate_of), -1)]
    )
    uncuttable = np.count_nonzero(sizes) + 1
    graph = csr_array((np.where(site_of < 0, uncuttable, 1), (starts, ends)), shape=(size, size))
    graph.data = graph.data.clip(max=uncuttable).astype(np.int32)

    left = (graph - maximum_flow(graph, source, sink).flow).tocoo()
    near = reachable(left.row[left.data > 0], left.col[left.data > 0], np.arange(size) == source)
    sites = np.unique(site_of[near[starts] & ~near[ends]])
    return Cut(
        tuple(sites.tolist()), not len(sites) or (not (early & late).any() and _are_stars(arena, is_shared))
    )


def cut_for_all_kinds(arena: Arena, nodes: int) -> Cut:
    """One cut lets a kind go on to another's targets, so each kind's own cuts together may be smaller."""
    joint, kind_of = minimum_cut(arena), arena.tails // nodes
    if joint.is_least or len(arena.values) == nodes:
        return joint
    own = [minimum_cut(arena.only(np.flatnonzero(kind_of == kind))) for kind in np.unique(kind_of)]
    sites = min(joint.sites, tuple(sorted({site for cut in own for site in cut.sites})), key=len)
    return Cut(sites, any(cut.is_least and len(cut.sites) == len(sites) for cut in own))


def _are_stars(arena: Arena, arcs: Bools) -> bool:
    """Whether each site's arcs meet in one node. If not, its stand-in lets false routes through."""
    sites = arena.site_of[arcs]
    meetings = np.append(arena.tails[arcs], arena.heads[arcs]) * len(arena.costs) + np.tile(sites, 2)
    found, counts = np.unique(meetings, return_counts=True)
    site_of = found % len(arena.costs)
    return len(np.unique(site_of[counts == np.bincount(sites)[site_of]])) == len(np.unique(sites))
