"""The defender's response to a mix of routes: a quick one, and the exact one with its bound."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats, Ints, starts_of
from counterplay.core.jit import inlined, kernel
from counterplay.decoys.interception.game_graph import GameGraph
from counterplay.decoys.mix import LEEWAY


class RouteMix(NamedTuple):
    """The attacker's mix, as the sites that could catch it. A candidate is a position in `sites`."""

    stakes: Floats  # [route]: its chance, times the loss that it brings with no decoy
    sites: Ints  # [candidate], rising
    costs: Floats  # [candidate]: of one decoy
    copies: Ints  # [candidate]: the decoys that fill it
    starts: Ints  # [candidate + 1], into `routes` and `catches`
    routes: Ints  # the routes that cross each candidate, rising
    catches: Floats  # the chance that the candidate, when full, catches each

    def only(self, candidates: Ints) -> RouteMix:
        spans = [np.arange(self.starts[at], self.starts[at + 1]) for at in candidates.tolist()]
        crossings = np.concatenate([np.empty(0, np.int64), *spans])
        own = self.sites[candidates], self.costs[candidates], self.copies[candidates]
        return RouteMix(self.stakes, *own, starts_of(spans), self.routes[crossings], self.catches[crossings])

    def most_decoys(self, budget: float) -> int:
        return most_decoys(np.repeat(self.costs, self.copies), budget)


def route_mix(stakes: Floats, catches_on: list[dict[int, float]], graph: GameGraph) -> RouteMix:
    crossing: dict[int, list[int]] = defaultdict(list)
    for route, catches in enumerate(catches_on):
        for site in catches:
            crossing[site].append(route)
    sites = sorted(crossing)
    return RouteMix(
        stakes=stakes,
        sites=np.array(sites, np.int64),
        costs=graph.costs[sites],
        copies=graph.copies[sites],
        starts=starts_of(crossing[site] for site in sites),
        routes=np.array([route for site in sites for route in crossing[site]], np.int64),
        catches=np.array([catches_on[route][site] for site in sites for route in crossing[site]], np.float64),
    )


def with_bystanders(attacks: RouteMix, gains: Floats, costs: Floats) -> RouteMix:
    """More candidates, with site numbers below 0, each of which stops a stake of its own."""
    each, ones = np.arange(len(gains)), np.ones(len(gains), np.int64)
    more = (
        gains,
        -1 - each,
        costs,
        ones,
        attacks.starts[-1] + 1 + each,
        len(attacks.stakes) + each,
        1.0 * ones,
    )
    return RouteMix(*(np.append(old, new) for old, new in zip(attacks, more, strict=True)))


def most_decoys(costs: Floats, budget: float) -> int:
    return int(np.searchsorted(np.sort(costs).cumsum(), budget * LEEWAY, "right"))


@inlined
def _next_catch(attacks: RouteMix, candidate: int, held: int, crossing: int) -> float:
    """Of a route that has got past the `held` decoys that the candidate has."""
    catch = float(attacks.catches[crossing])
    return catch / (int(attacks.copies[candidate]) - held * catch) if attacks.copies[candidate] > 1 else catch


@inlined
def _gain(attacks: RouteMix, left: Floats, candidate: int, held: int) -> float:
    met = 0.0
    for at in range(attacks.starts[candidate], attacks.starts[candidate + 1]):
        met += left[attacks.routes[at]] * _next_catch(attacks, candidate, held, at)
    return met


@inlined
def _place(attacks: RouteMix, left: Floats, candidate: int, held: int) -> None:
    for at in range(attacks.starts[candidate], attacks.starts[candidate + 1]):
        left[attacks.routes[at]] *= 1 - _next_catch(attacks, candidate, held, at)


def gains_apart(attacks: RouteMix) -> Floats:
    """Of filling each candidate, and no other."""
    candidate_of = np.repeat(np.arange(len(attacks.sites)), np.diff(attacks.starts))
    return np.bincount(candidate_of, attacks.stakes[attacks.routes] * attacks.catches).astype(np.float64)


def quick_bound(attacks: RouteMix, budget: float) -> float:
    """No placement leaves less loss, since decoys never catch more together than apart."""
    gains, costs = gains_apart(attacks), attacks.costs * attacks.copies
    order = np.argsort(-gains / costs)
    spent, caught = (np.append(0, amounts[order].cumsum()) for amounts in (costs, gains))
    return float(attacks.stakes.sum() - np.interp(budget, spent, caught))


@kernel
def improve(attacks: RouteMix, chosen: Ints, budget: float) -> float:
    """Move one decoy of `chosen` at a time (-1: not placed) while that helps. Returns the loss left."""
    left, held = attacks.stakes.copy(), np.zeros(len(attacks.sites), np.int64)
    loss, moved = left.sum(), True
    while moved:
        moved = False
        for slot in range(len(chosen) - 1, -1, -1):
            room, mine = budget * LEEWAY, chosen[slot]
            for route in range(len(left)):
                left[route] = attacks.stakes[route]
            for candidate in range(len(held)):
                held[candidate] = 0
            for other in range(len(chosen)):
                if other != slot and chosen[other] >= 0:
                    _place(attacks, left, chosen[other], held[chosen[other]])
                    held[chosen[other]] += 1
                    room -= attacks.costs[chosen[other]]
            best = gain = _gain(attacks, left, mine, held[mine]) if mine >= 0 else 0.0
            for candidate in range(len(attacks.sites)):
                if held[candidate] < attacks.copies[candidate] and attacks.costs[candidate] <= room:
                    offered = _gain(attacks, left, candidate, held[candidate])
                    merit = offered if mine >= 0 else offered / attacks.costs[candidate]
                    if merit > best * (1 + 1e-9):
                        best, gain, chosen[slot], moved = merit, offered, candidate, True
            loss = left.sum() - gain
    return float(loss)


def without_spares(attacks: RouteMix, budget: float) -> RouteMix:
    """Of candidates that cost the same and cross the same routes, only the most effective can be needed."""
    least, most = _catch_range(attacks)
    alike: Counter[object] = Counter()
    kept = []
    for candidate in np.argsort(-most, kind="stable").tolist():
        span, cost = slice(*attacks.starts[candidate : candidate + 2]), attacks.costs[candidate]
        uneven = b"" if least[candidate] == most[candidate] else attacks.catches[span].tobytes()
        alike[kind := (attacks.routes[span].tobytes(), cost, attacks.copies[candidate], uneven)] += 1
        kept += [candidate] if alike[kind] * cost <= budget * LEEWAY else []
    return attacks.only(np.array(sorted(kept), np.int64))


def _catch_range(attacks: RouteMix) -> tuple[Floats, Floats]:
    firsts = attacks.starts[:-1]
    return np.minimum.reduceat(attacks.catches, firsts), np.maximum.reduceat(attacks.catches, firsts)


def dominance(attacks: RouteMix) -> tuple[Ints, Ints]:
    """For each candidate, those that cost no less and catch no more on any route, as (starts, candidates)."""
    counts, (least, most) = np.diff(attacks.starts), _catch_range(attacks)
    crosses = csr_array((np.ones(len(attacks.routes)), attacks.routes, attacks.starts))
    shared = (crosses @ crosses.T).tocoo()
    better, worse = shared.row, shared.col
    # The rank breaks ties, so that no two dominate each other.
    rank = np.argsort(np.lexsort((-np.arange(len(counts)), -attacks.costs, counts, least)))
    holds = (shared.data == counts[worse]) & (rank[better] > rank[worse])
    holds &= (least[better] >= most[worse]) & (attacks.costs[better] <= attacks.costs[worse])
    holds &= (attacks.copies[better] == 1) & (attacks.copies[worse] == 1)
    return np.searchsorted(better[holds], np.arange(len(counts) + 1)), worse[holds].astype(np.int64)


@kernel
def branch_and_bound(
    attacks: RouteMix,
    weaker_starts: Ints,
    weaker: Ints,
    decoys: int,
    budget: float,
    to_beat: float,
    tick_limit: int,
) -> tuple[Ints, float, int]:
    """Search for the placement that leaves the least loss, if that is under `to_beat`.

    Returns it (-1 where a decoy is not placed), a loss that no placement goes below, and the ticks spent.
    """
    candidates = len(attacks.sites)
    left = np.empty((decoys + 1, len(attacks.stakes)))
    order, yields = np.empty((decoys, candidates), np.int64), np.empty((decoys, candidates))  # gain / cost
    size, cursor = np.zeros(decoys, np.int64), np.zeros(decoys, np.int64)
    loss, room = np.zeros(decoys + 1), np.zeros(decoys + 1)
    barred_at = np.full(candidates, decoys)  # the depth at which a candidate was filled or passed over
    held, best, bound = np.zeros(candidates, np.int64), np.full(decoys, -1), to_beat
    for route in range(len(attacks.stakes)):
        left[0, route] = attacks.stakes[route]
    loss[0], room[0] = attacks.stakes.sum(), budget * LEEWAY
    depth, entering, ticks = 0, True, 0
    while depth >= 0:
        if entering:
            count = 0
            for candidate in range(candidates):
                if barred_at[candidate] >= depth:
                    barred_at[candidate] = decoys
                    gain = _gain(attacks, left[depth], candidate, held[candidate]) / attacks.costs[candidate]
                    ticks += 10 + attacks.starts[candidate + 1] - attacks.starts[candidate]
                    if gain > 0 and attacks.costs[candidate] <= room[depth]:
                        at = count
                        while at > 0 and yields[depth, at - 1] < gain:
                            order[depth, at], yields[depth, at] = order[depth, at - 1], yields[depth, at - 1]
                            at -= 1
                        ticks += count - at
                        order[depth, at], yields[depth, at] = candidate, gain
                        count += 1
            size[depth], cursor[depth], entering = count, -1, False
            ticks += candidates
        else:
            # Any plan with a weaker site in place of the one just explored was covered there.
            passed = order[depth, cursor[depth]]
            held[passed], barred_at[passed] = held[passed] - 1, depth
            for at in range(weaker_starts[passed], weaker_starts[passed + 1]):
                barred_at[weaker[at]] = min(barred_at[weaker[at]], depth)

        at = cursor[depth] + 1
        while at < size[depth] and barred_at[order[depth, at]] <= depth:
            at += 1
        cursor[depth] = at
        hope, spare = loss[depth], room[depth]
        for later in range(at, size[depth]):
            other = order[depth, later]
            if barred_at[other] > depth:
                paid = min(spare, attacks.costs[other] * (attacks.copies[other] - held[other]))
                hope, spare = hope - paid * yields[depth, later], spare - paid
                if spare <= 0:
                    break
        if at == size[depth] or max(hope, 0.0) >= to_beat or ticks > tick_limit:
            bound = min(bound, max(hope, 0.0))
            depth -= 1
            continue

        taken = order[depth, at]
        held[taken], cost = held[taken] + 1, attacks.costs[taken]
        if held[taken] == attacks.copies[taken]:
            barred_at[taken] = depth
        loss[depth + 1], room[depth + 1] = loss[depth] - cost * yields[depth, at], room[depth] - cost
        if loss[depth + 1] < to_beat:
            to_beat = loss[depth + 1]
            bound = min(bound, to_beat)
            for slot in range(decoys):
                best[slot] = order[slot, cursor[slot]] if slot <= depth else -1
        if depth + 1 < decoys:
            for route in range(len(attacks.stakes)):
                left[depth + 1, route] = left[depth, route]
            _place(attacks, left[depth + 1], taken, held[taken] - 1)
            depth, entering = depth + 1, True
    return best, bound, ticks
