"""The defender's response to a mix of routes: a quick one, and the exact one with its bound."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats, Ints, starts_of
from counterplay.core.jit import inlined, kernel
from counterplay.decoys.interception.arena import Arena
from counterplay.decoys.mix import LEEWAY


class Threat(NamedTuple):
    """The attacker's mix, as the sites that could catch it. A candidate is a position in `sites`."""

    stakes: Floats  # [route]: its chance, times the loss that it brings with no decoy
    sites: Ints  # [candidate], rising
    costs: Floats  # [candidate]: of one decoy
    copies: Ints  # [candidate]: the decoys that fill it
    starts: Ints  # [candidate + 1], into `routes` and `catches`
    routes: Ints  # the routes that cross each candidate, rising
    catches: Floats  # the chance that the candidate, when full, catches each

    def only(self, candidates: Ints) -> Threat:
        spans = [np.arange(self.starts[at], self.starts[at + 1]) for at in candidates.tolist()]
        crossings = np.concatenate([np.empty(0, np.int64), *spans])
        own = self.sites[candidates], self.costs[candidates], self.copies[candidates]
        return Threat(self.stakes, *own, starts_of(spans), self.routes[crossings], self.catches[crossings])

    def most_decoys(self, budget: float) -> int:
        return most_decoys(np.repeat(self.costs, self.copies), budget)


def threat_of(stakes: Floats, catches_on: list[dict[int, float]], arena: Arena) -> Threat:
    crossing: dict[int, list[int]] = defaultdict(list)
    for route, catches in enumerate(catches_on):
        for site in catches:
            crossing[site].append(route)
    sites = sorted(crossing)
    return Threat(
        stakes=stakes,
        sites=np.array(sites, np.int64),
        costs=arena.costs[sites],
        copies=arena.copies[sites],
        starts=starts_of(crossing[site] for site in sites),
        routes=np.array([route for site in sites for route in crossing[site]], np.int64),
        catches=np.array([catches_on[route][site] for site in sites for route in crossing[site]], np.float64),
    )


def with_bystanders(threat: Threat, gains: Floats, costs: Floats) -> Threat:
    """More candidates, with site numbers below 0, each of which stops a stake of its own."""
    each, ones = np.arange(len(gains)), np.ones(len(gains), np.int64)
    more = gains, -1 - each, costs, ones, threat.starts[-1] + 1 + each, len(threat.stakes) + each, 1.0 * ones
    return Threat(*(np.append(old, new) for old, new in zip(threat, more, strict=True)))


def most_decoys(costs: Floats, budget: float) -> int:
    return int(np.searchsorted(np.sort(costs).cumsum(), budget * LEEWAY, "right"))


@inlined
def _next_catch(threat: Threat, candidate: int, held: int, crossing: int) -> float:
    """Of a route that has got past the `held` decoys that the candidate has."""
    catch = float(threat.catches[crossing])
    return catch / (int(threat.copies[candidate]) - held * catch) if threat.copies[candidate] > 1 else catch


@inlined
def _gain(threat: Threat, left: Floats, candidate: int, held: int) -> float:
    met = 0.0
    for at in range(threat.starts[candidate], threat.starts[candidate + 1]):
        met += left[threat.routes[at]] * _next_catch(threat, candidate, held, at)
    return met


@inlined
def _place(threat: Threat, left: Floats, candidate: int, held: int) -> None:
    for at in range(threat.starts[candidate], threat.starts[candidate + 1]):
        left[threat.routes[at]] *= 1 - _next_catch(threat, candidate, held, at)


def gains_apart(threat: Threat) -> Floats:
    """Of filling each candidate, and no other."""
    candidate_of = np.repeat(np.arange(len(threat.sites)), np.diff(threat.starts))
    return np.bincount(candidate_of, threat.stakes[threat.routes] * threat.catches).astype(np.float64)


def quick_bound(threat: Threat, budget: float) -> float:
    """No placement leaves less loss, since decoys never catch more together than apart."""
    gains, costs = gains_apart(threat), threat.costs * threat.copies
    order = np.argsort(-gains / costs)
    spent, caught = (np.append(0, amounts[order].cumsum()) for amounts in (costs, gains))
    return float(threat.stakes.sum() - np.interp(budget, spent, caught))


@kernel
def improve(threat: Threat, chosen: Ints, budget: float) -> float:
    """Move one decoy of `chosen` at a time (-1: not placed) while that helps. Returns the loss left."""
    left, held = threat.stakes.copy(), np.zeros(len(threat.sites), np.int64)
    loss, moved = left.sum(), True
    while moved:
        moved = False
        for slot in range(len(chosen) - 1, -1, -1):
            room, mine = budget * LEEWAY, chosen[slot]
            for route in range(len(left)):
                left[route] = threat.stakes[route]
            for candidate in range(len(held)):
                held[candidate] = 0
            for other in range(len(chosen)):
                if other != slot and chosen[other] >= 0:
                    _place(threat, left, chosen[other], held[chosen[other]])
                    held[chosen[other]] += 1
                    room -= threat.costs[chosen[other]]
            best = gain = _gain(threat, left, mine, held[mine]) if mine >= 0 else 0.0
            for candidate in range(len(threat.sites)):
                if held[candidate] < threat.copies[candidate] and threat.costs[candidate] <= room:
                    offered = _gain(threat, left, candidate, held[candidate])
                    merit = offered if mine >= 0 else offered / threat.costs[candidate]
                    if merit > best * (1 + 1e-9):
                        best, gain, chosen[slot], moved = merit, offered, candidate, True
            loss = left.sum() - gain
    return float(loss)


def without_spares(threat: Threat, budget: float) -> Threat:
    """Of candidates that cost the same and cross the same routes, only the most effective can be needed."""
    least, most = _catch_range(threat)
    alike: Counter[object] = Counter()
    kept = []
    for candidate in np.argsort(-most, kind="stable").tolist():
        span, cost = slice(*threat.starts[candidate : candidate + 2]), threat.costs[candidate]
        uneven = b"" if least[candidate] == most[candidate] else threat.catches[span].tobytes()
        alike[kind := (threat.routes[span].tobytes(), cost, threat.copies[candidate], uneven)] += 1
        kept += [candidate] if alike[kind] * cost <= budget * LEEWAY else []
    return threat.only(np.array(sorted(kept), np.int64))


def _catch_range(threat: Threat) -> tuple[Floats, Floats]:
    firsts = threat.starts[:-1]
    return np.minimum.reduceat(threat.catches, firsts), np.maximum.reduceat(threat.catches, firsts)


def dominance(threat: Threat) -> tuple[Ints, Ints]:
    """For each candidate, those that cost no less and catch no more on any route, as (starts, candidates)."""
    counts, (least, most) = np.diff(threat.starts), _catch_range(threat)
    crosses = csr_array((np.ones(len(threat.routes)), threat.routes, threat.starts))
    shared = (crosses @ crosses.T).tocoo()
    better, worse = shared.row, shared.col
    # The rank breaks ties, so that no two dominate each other.
    rank = np.argsort(np.lexsort((-np.arange(len(counts)), -threat.costs, counts, least)))
    holds = (shared.data == counts[worse]) & (rank[better] > rank[worse])
    holds &= (least[better] >= most[worse]) & (threat.costs[better] <= threat.costs[worse])
    holds &= (threat.copies[better] == 1) & (threat.copies[worse] == 1)
    return np.searchsorted(better[holds], np.arange(len(counts) + 1)), worse[holds].astype(np.int64)


@kernel
def branch_and_bound(
    threat: Threat,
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
    candidates = len(threat.sites)
    left = np.empty((decoys + 1, len(threat.stakes)))
    order, yields = np.empty((decoys, candidates), np.int64), np.empty((decoys, candidates))  # gain / cost
    size, cursor = np.zeros(decoys, np.int64), np.zeros(decoys, np.int64)
    loss, room = np.zeros(decoys + 1), np.zeros(decoys + 1)
    barred_at = np.full(candidates, decoys)  # the depth at which a candidate was filled or passed over
    held, best, bound = np.zeros(candidates, np.int64), np.full(decoys, -1), to_beat
    for route in range(len(threat.stakes)):
        left[0, route] = threat.stakes[route]
    loss[0], room[0] = threat.stakes.sum(), budget * LEEWAY
    depth, entering, ticks = 0, True, 0
    while depth >= 0:
        if entering:
            count = 0
            for candidate in range(candidates):
                if barred_at[candidate] >= depth:
                    barred_at[candidate] = decoys
                    gain = _gain(threat, left[depth], candidate, held[candidate]) / threat.costs[candidate]
                    ticks += 10 + threat.starts[candidate + 1] - threat.starts[candidate]
                    if gain > 0 and threat.costs[candidate] <= room[depth]:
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
                paid = min(spare, threat.costs[other] * (threat.copies[other] - held[other]))
                hope, spare = hope - paid * yields[depth, later], spare - paid
                if spare <= 0:
                    break
        if at == size[depth] or max(hope, 0.0) >= to_beat or ticks > tick_limit:
            bound = min(bound, max(hope, 0.0))
            depth -= 1
            continue

        taken = order[depth, at]
        held[taken], cost = held[taken] + 1, threat.costs[taken]
        if held[taken] == threat.copies[taken]:
            barred_at[taken] = depth
        loss[depth + 1], room[depth + 1] = loss[depth] - cost * yields[depth, at], room[depth] - cost
        if loss[depth + 1] < to_beat:
            to_beat = loss[depth + 1]
            bound = min(bound, to_beat)
            for slot in range(decoys):
                best[slot] = order[slot, cursor[slot]] if slot <= depth else -1
        if depth + 1 < decoys:
            for route in range(len(threat.stakes)):
                left[depth + 1, route] = left[depth, route]
            _place(threat, left[depth + 1], taken, held[taken] - 1)
            depth, entering = depth + 1, True
    return best, bound, ticks
