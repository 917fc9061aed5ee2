"""Parallel arcs that are alike in every way, as one. A contraction leaves many.

By symmetry, both sides may as well choose among them evenly. Their sites then form a bundle, and a placement
only says how many decoys each bundle gets.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.decoys.interception.arena import Arena
from counterplay.decoys.mix import Mix, Sites, merged


class Folding(NamedTuple):
    arena: Arena  # its sites are the bundles, and one more that takes no decoy
    members: list[list[int]]  # [bundle]: its sites
    twin_starts: Ints  # [arc + 1]
    twins: Ints  # the arcs that each arc stands for

    def twins_of(self, arc: int) -> Ints:
        return self.twins[self.twin_starts[arc] : self.twin_starts[arc + 1]]

    def folded(self, placements: list[Sites]) -> list[Sites]:
        bundle_of = {site: bundle for bundle, sites in enumerate(self.members) for site in sites}
        return [tuple(sorted(bundle_of[site] for site in sites if site in bundle_of)) for sites in placements]

    def unfolded(self, mix: Mix) -> Mix:
        """Each placement must be `settled`. The decoys of its part-filled bundle go round that bundle."""
        placements, chances = [], []
        for bundles, chance in zip(mix.placements, mix.chances.tolist(), strict=True):
            held = [(self.members[bundle], count) for bundle, count in Counter(bundles).items()]
            turns = max([len(sites) // math.gcd(len(sites), count) for sites, count in held], default=1)
            for turn in range(turns):
                taken = (
                    sites[(turn * count + at) % len(sites)] for sites, count in held for at in range(count)
                )
                placements.append(tuple(sorted(taken)))
                chances.append(chance / turns)
        return merged(placements, np.array(chances))


def settled(bundles: Sites, arena: Arena) -> Sites:
    """Pour part-filled bundles into one another until one at most is left, so that it unfolds exactly.

    A route meets two decoys less often that way, so best placements are of this kind anyway.
    """
    counts = Counter(bundles)
    partial = [bundle for bundle in counts if counts[bundle] < arena.copies[bundle]]
    spare = sum(counts[bundle] * arena.costs[bundle] for bundle in partial)
    for bundle in sorted(partial, key=lambda bundle: -counts[bundle] / arena.copies[bundle]):
        counts[bundle] = min(arena.copies[bundle], int(spare / arena.costs[bundle] + 1e-13))
        spare = spare - counts[bundle] * arena.costs[bundle] if counts[bundle] == arena.copies[bundle] else 0
    return bundles if len(partial) < 2 else tuple(sorted(counts.elements()))


def fold(arena: Arena) -> Folding:
    arcs_at: dict[int, dict[tuple[float, ...], int]] = defaultdict(dict)  # by site, each distinct arc
    for arc in np.flatnonzero(arena.catches).tolist():
        shape = arena.tails[arc], arena.heads[arc], arena.passes[arc], arena.catches[arc]
        arcs_at[int(arena.site_of[arc])].setdefault(shape, arc)
    alike: dict[object, list[int]] = defaultdict(list)
    for site, arcs in sorted(arcs_at.items()):
        # A route that could cross two arcs of a bundle would choose whether they are of the same site.
        ends = (arena.edge_of, arena.heads, arena.tails)
        is_crossed_once = any(len(set(end[list(arcs.values())].tolist())) == 1 for end in ends)
        alike[(arena.costs[site], *sorted(arcs)) if is_crossed_once else site].append(site)
    members = list(alike.values())

    bundle_of = np.where(arena.catches > 0, -1, len(members))
    for bundle, sites in enumerate(members):
        bundle_of[[arc for site in sites for arc in arcs_at[site].values()]] = bundle
    keys = np.stack([arena.catches, arena.passes, bundle_of, arena.tails, arena.heads])
    twins = np.lexsort(keys)
    twins = twins[bundle_of[twins] >= 0]
    firsts = np.flatnonzero(np.diff(keys[:, twins], prepend=-1).any(0))
    folded = arena._replace(
        site_of=bundle_of,
        costs=np.array([*(arena.costs[sites[0]] for sites in members), 1.0]),
        copies=np.array([*map(len, members), 1]),
    )
    return Folding(folded.only(twins[firsts]), members, np.append(firsts, len(twins)), twins)
