"""The compiled search for the attacker's best path against a mix of placements.

A path's worth is not a sum over its edges, since two decoys of one placement catch the same attacks.
So a label keeps one chance of survival per placement. The search runs best first from the targets, and
drops a label only where another at its node is at least as good under every placement.
"""

import heapq
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import kernel
from counterplay.decoys.interception.arena import Arena

# Among equally good and equally crowded paths, the shortest wins.
CROWDING_A_STEP = 1e-3


class PackedMix(NamedTuple):
    starts: Ints  # [site + 1], into `holders`
    holders: Ints  # the placements that hold each site
    fills: Floats  # [holder]: the share of the site's copies that it holds
    chances: Floats  # [placement]


@kernel
def search_labels(
    arena: Arena, mix: PackedMix, crowding: Floats, entries: Ints, arrival: Floats, beam: int, tick_limit: int
) -> tuple[Floats, Ints, Ints, Ints, int]:
    """`arrival[node]` bounds the chance of getting there from `entries`, and steers the search.

    Returns each entry's loss and first label (-1 for none), each label's arc (negative at a target)
    and next label, and the ticks spent.
    """
    width, nodes = len(mix.chances), len(arena.values)
    position = np.full(nodes, -1)
    for at in range(len(entries)):
        position[entries[at]] = at
    losses, first_labels, waiting = np.zeros(len(entries)), np.full(len(entries), -1), len(entries)

    # A label's survival is its scale times a profile. Labels share a profile until they cross a decoy.
    profiles, totals = [mix.chances], [mix.chances.sum()]
    scale_of, profile_of, arc_of, next_label, earlier_here = [0.0], [0], [-1], [-1], [-1]
    newest_here, count_here = np.full(nodes, -1), np.zeros(nodes, np.int64)
    crossed = np.empty(width)

    # An item: minus its promise, its crowding, the arc to cross (or -1 - the target), the label to extend.
    heap = [(-0.0, 0.0, 0, 0) for _ in range(0)]
    for node in range(nodes):
        if arena.values[node] * arrival[node] > 0:
            heapq.heappush(heap, (-arena.values[node] * totals[0] * arrival[node], 0.0, -1 - node, 0))
    ticks = 5 * nodes
    while heap and waiting and ticks < tick_limit:
        _, crowd, arc, parent = heapq.heappop(heap)
        node = arena.tails[arc] if arc >= 0 else -1 - arc
        if count_here[node] >= beam:
            continue
        scale = scale_of[parent] * arena.passes[arc] if arc >= 0 else arena.values[node]
        profile = profile_of[parent]
        survival = profiles[profile]
        site = arena.site_of[arc] if arc >= 0 and arena.catches[arc] > 0 else -1
        if site >= 0 and mix.starts[site] < mix.starts[site + 1]:
            for column in range(width):
                crossed[column] = survival[column]
            for at in range(mix.starts[site], mix.starts[site + 1]):
                crossed[mix.holders[at]] *= 1 - arena.catches[arc] * mix.fills[at]
            profile, survival = len(profiles), crossed

        other, dominated = newest_here[node], False
        while other >= 0 and not dominated:
            rival, rival_scale, column = profiles[profile_of[other]], scale_of[other], 0
            if profile_of[other] == profile:
                dominated = rival_scale >= scale
            else:
                while column < width and rival_scale * rival[column] >= scale * survival[column]:
                    column += 1
                dominated = column == width
            other = earlier_here[other]
            ticks += 25 + column
        if dominated:
            continue

        if profile == len(profiles):
            profiles.append(crossed.copy())
            totals.append(crossed.sum())
            ticks += 100 + 20 * width  # More than its time, so that the limit also holds memory down.
        label = len(scale_of)
        scale_of.append(scale)
        profile_of.append(profile)
        arc_of.append(arc)
        next_label.append(parent)
        earlier_here.append(newest_here[node])
        newest_here[node] = label
        count_here[node] += 1
        if position[node] >= 0 and first_labels[position[node]] < 0:
            losses[position[node]], first_labels[position[node]] = scale * totals[profile], label
            waiting -= 1

        for into in range(arena.in_starts[node], arena.in_starts[node + 1]):
            tail, site, passing = arena.tails[into], arena.site_of[into], scale * arena.passes[into]
            seen = newest_here[tail]
            if count_here[tail] >= beam or (
                seen >= 0 and profile_of[seen] == profile and scale_of[seen] >= passing
            ):
                continue
            met = 0.0
            for at in range(mix.starts[site], mix.starts[site + 1]):
                met += survival[mix.holders[at]] * mix.fills[at]
            promise = arrival[tail] * passing * (totals[profile] - met * arena.catches[into])
            if promise > 0:
                heapq.heappush(heap, (-promise, crowd + crowding[site] + CROWDING_A_STEP, into, label))
                ticks += 200

    for at in range(len(entries)):
        if heap and first_labels[at] < 0:
            losses[at] = -heap[0][0]
    return losses, first_labels, np.array(arc_of), np.array(next_label), ticks
