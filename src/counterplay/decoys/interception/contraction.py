"""A smaller arena with the same game."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from counterplay.core.arrays import Bools, Ints
from counterplay.decoys.graph import adjacency
from counterplay.decoys.interception.arena import Arena

WORTH_A_PASS = 0.05  # of the arcs, that the last pass removed


class Contraction(NamedTuple):
    arena: Arena
    origin: Ints  # [arc]: its number in the whole arena
    group: Ints  # [node of the whole arena]: the node that it is part of
    entry_of: Ints  # [entry of the whole arena]: likewise
    joints: Ints  # the arcs of the whole arena that are free, and lie within one node


def contract(arena: Arena, *, keeps_sites: bool = False) -> Contraction:
    """Unless it `keeps_sites`, it drops those that a best plan can do without."""
    small = Contraction(arena, *(np.arange(len(of)) for of in (arena.tails, arena.values, arena.entries, ())))
    while True:
        before = len(small.origin)
        for forwards in (True, False):
            if not keeps_sites:
                small = small._replace(arena=_without_weaker_sites(small.arena, forwards))
            small = _merge(small, forwards)
        if len(small.origin) >= (1 - WORTH_A_PASS) * before:
            return small


def _only_way(arena: Arena, forwards: bool) -> Bools:
    """Arcs that every route takes after their tail or, looking backwards, before their head."""
    ends, is_special = (arena.tails, arena.values > 0) if forwards else (arena.heads, arena.is_entry())
    return np.asarray((np.bincount(ends, minlength=len(is_special))[ends] == 1) & ~is_special[ends])


def _without_weaker_sites(arena: Arena, forwards: bool) -> Arena:
    """A decoy is needless where one that never fails, and costs no more, could meet all the same routes."""
    near, far = (arena.tails, arena.heads) if forwards else (arena.heads, arena.tails)
    costs, sure = arena.costs[arena.site_of], _only_way(arena, forwards) & (arena.catches == 1)
    rival_cost = np.full(len(arena.values), np.inf)
    rival_cost[near[sure]] = costs[sure]
    is_alone = np.bincount(arena.site_of)[arena.site_of] == 1
    return arena._replace(catches=np.where(is_alone & (rival_cost[far] <= costs), 0.0, arena.catches))


def _merge(small: Contraction, forwards: bool) -> Contraction:
    """Join the ends of a free arc that is the only way, and the nodes of a cycle of free arcs."""
    arena = small.arena
    is_free = arena.is_free()
    both_ways = is_free & _only_way(arena, forwards)
    tails = np.append(arena.tails[is_free], arena.heads[both_ways])
    heads = np.append(arena.heads[is_free], arena.tails[both_ways])
    count, group = connected_components(adjacency(tails, heads, len(arena.values)), connection="strong")
    group, values = group.astype(np.int64), np.zeros(count)
    np.maximum.at(values, group, arena.values)
    entries, entry_of = np.unique(group[arena.entries], return_inverse=True)
    joined = arena._replace(
        tails=group[arena.tails],
        heads=group[arena.heads],
        values=values,
        entries=entries,
        shares=np.bincount(entry_of, arena.shares).astype(np.float64),
    )
    kept = np.flatnonzero(joined.tails != joined.heads)
    kept = kept[np.argsort(joined.heads[kept], kind="stable")]
    joints = np.append(small.joints, small.origin[is_free & (joined.tails == joined.heads)])
    return Contraction(
        joined.only(kept), small.origin[kept], group[small.group], entry_of[small.entry_of], joints
    )
