"""The defender's response to a mix of routes: a quick one, and the exact one with its bound."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from counterplay.core.arrays import Floats, Ints, starts_of
from counterplay.core.jit import inlined, kernel


class Threat(NamedTuple):
    """The attacker's mix, as the edges that could catch it. A candidate is a position in `edges`."""

    stakes: Floats  # [route]: its chance, times the loss that it brings with no decoy
    edges: Ints  # [candidate], rising
    catches: Floats  # [candidate]
    starts: Ints  # [candidate + 1], into `routes`
    routes: Ints  # the routes that cross each candidate, rising


@inlined
def _gain(threat: Threat, left: Floats, candidate: int) -> float:
    met = 0.0
    for at in range(threat.starts[candidate], threat.starts[candidate + 1]):
        met += left[threat.routes[at]]
    return met * float(threat.catches[candidate])


@inlined
def _place(threat: Threat, left: Floats, candidate: int) -> None:
    for at in range(threat.starts[candidate], threat.starts[candidate + 1]):
        left[threat.routes[at]] *= 1 - threat.catches[candidate]


def quick_bound(threat: Threat, decoys: int) -> float:
    """No placement leaves less loss, since decoys never catch more together than apart."""
    candidate_of = np.repeat(np.arange(len(threat.edges)), np.diff(threat.starts))
    apart = np.bincount(candidate_of, threat.stakes[threat.routes]) * threat.catches
    return float(threat.stakes.sum() - np.sort(apart)[::-1][:decoys].sum())


@kernel
def improve(threat: Threat, chosen: Ints) -> float:
    """Move one decoy of `chosen` at a time (-1: not placed) while that helps. Returns the loss left."""
    left = threat.stakes.copy()
    taken = np.zeros(len(threat.edges) + 1, np.bool_)
    loss, moved = 0.0, True
    while moved:
        moved = False
        for slot in range(len(chosen) - 1, -1, -1):
            for route in range(len(left)):
                left[route] = threat.stakes[route]
            for other in range(len(chosen)):
                taken[chosen[other]] = True
                if other != slot and chosen[other] >= 0:
                    _place(threat, left, chosen[other])
            held = chosen[slot]
            best = _gain(threat, left, held) if held >= 0 else 0.0
            for candidate in range(len(threat.edges)):
                gain = _gain(threat, left, candidate)
                if gain > best * (1 + 1e-9) and not taken[candidate]:
                    best, chosen[slot], moved = gain, candidate, True
            taken[held] = False
            loss = left.sum() - best
    return loss


def without_spares(threat: Threat, decoys: int) -> Threat:
    """Of the candidates that cross the same routes, only the `decoys` most effective can be needed."""
    crossings = np.split(threat.routes, threat.starts[1:-1])
    alike: Counter[bytes] = Counter()
    kept = []
    for candidate in np.argsort(-threat.catches, kind="stable").tolist():
        alike[routes := crossings[candidate].tobytes()] += 1
        kept += [candidate] if alike[routes] <= decoys else []
    kept.sort()
    crossings = [crossings[candidate] for candidate in kept]
    return Threat(
        threat.stakes,
        threat.edges[kept],
        threat.catches[kept],
        starts_of(crossings),
        np.concatenate(crossings),
    )


def dominance(threat: Threat) -> tuple[Ints, Ints]:
    """For each candidate, those that catch no more than it does on any route, as (starts, candidates)."""
    counts = np.diff(threat.starts)
    crosses = csr_array((np.ones(len(threat.routes)), threat.routes, threat.starts))
    shared = (crosses @ crosses.T).tocoo()
    better, worse = shared.row, shared.col
    rank = np.argsort(
        np.lexsort((-np.arange(len(counts)), counts, threat.catches))
    )  # Breaks ties, so that no two dominate each other.
    holds = (shared.data == counts[worse]) & (rank[better] > rank[worse])
    return np.searchsorted(better[holds], np.arange(len(counts) + 1)), worse[holds].astype(np.int64)


@kernel
def branch_and_bound(
    threat: Threat, weaker_starts: Ints, weaker: Ints, decoys: int, to_beat: float, tick_limit: int
) -> tuple[Ints, float, int]:
    """Search for the placement that leaves the least loss, if that is under `to_beat`.

    Returns it (-1 where a decoy is not placed), a loss that no placement goes below, and the ticks spent.
    """
    candidates = len(threat.edges)
    left = np.empty((decoys + 1, len(threat.stakes)))
    order, gains = np.empty((decoys, candidates), np.int64), np.empty((decoys, candidates))
    size, cursor, loss = np.zeros(decoys, np.int64), np.zeros(decoys, np.int64), np.zeros(decoys + 1)
    barred_at = np.full(candidates, decoys)  # the depth at which a candidate was taken or passed over
    best, bound = np.full(decoys, -1), to_beat
    for route in range(len(threat.stakes)):
        left[0, route] = threat.stakes[route]
    loss[0] = threat.stakes.sum()
    depth, entering, ticks = 0, True, 0
    while depth >= 0:
        if entering:
            count = 0
            for candidate in range(candidates):
                if barred_at[candidate] >= depth:
                    barred_at[candidate] = decoys
                    gain = _gain(threat, left[depth], candidate)
                    ticks += 10 + threat.starts[candidate + 1] - threat.starts[candidate]
                    if gain > 0:
                        at = count
                        while at > 0 and gains[depth, at - 1] < gain:
                            order[depth, at], gains[depth, at] = order[depth, at - 1], gains[depth, at - 1]
                            at -= 1
                        ticks += count - at
                        order[depth, at], gains[depth, at] = candidate, gain
                        count += 1
            size[depth], cursor[depth], entering = count, -1, False
            ticks += candidates
        else:
            # Any plan with a weaker edge in place of the one just explored was covered there.
            passed = order[depth, cursor[depth]]
            for at in range(weaker_starts[passed], weaker_starts[passed + 1]):
                barred_at[weaker[at]] = min(barred_at[weaker[at]], depth)

        at = cursor[depth] + 1
        while at < size[depth] and barred_at[order[depth, at]] <= depth:
            at += 1
        cursor[depth] = at
        hope, spare = loss[depth], decoys - depth
        for later in range(at, size[depth]):
            if spare and barred_at[order[depth, later]] > depth:
                hope -= gains[depth, later]
                spare -= 1
                if not spare:
                    break
        if at == size[depth] or max(hope, 0.0) >= to_beat or ticks > tick_limit:
            bound = min(bound, max(hope, 0.0))
            depth -= 1
            continue

        barred_at[order[depth, at]] = depth
        loss[depth + 1] = loss[depth] - gains[depth, at]
        if loss[depth + 1] < to_beat:
            to_beat = loss[depth + 1]
            bound = min(bound, to_beat)
            for slot in range(decoys):
                best[slot] = order[slot, cursor[slot]] if slot <= depth else -1
        if depth + 1 < decoys:
            for route in range(len(threat.stakes)):
                left[depth + 1, route] = left[depth, route]
            _place(threat, left[depth + 1], order[depth, at])
            depth, entering = depth + 1, True
    return best, bound, ticks
