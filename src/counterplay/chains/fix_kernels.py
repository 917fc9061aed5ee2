"""Compiled inner loops of the fix-first search.

Take one actor, aware or not, at one length and one level. The log of its chance of no alert is a sum of
terms, and each term lowers it once all of the term's techniques are raised. With the least of their shares in
the place of "all", the sum is convex, and so is the log of the mean chance. Every tangent plane of that
relaxation, and every average of them, is a lower bound on all plans.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import kernel

TINY = 1e-20


class Terms(NamedTuple):
    """A group is a pool or a menu, a row is an actor that is aware or not, and a lane a length at a level."""

    base: Floats  # [group, lane]: the log of the chance of passing it today
    starts: Ints  # [term], into `members`
    ends: Ints
    members: Ints  # techniques
    group: Ints  # [term], rising
    change: Floats  # [term, lane]
    link_row: Ints  # [link], rising
    link_group: Ints
    log_weight: Floats  # [row, lane]
    effort: Floats  # [technique]


@kernel
def group_logs(terms: Terms, share: Floats) -> Floats:
    """[group, lane], with each technique raised by its `share`."""
    logs = terms.base.copy()
    for term, group in enumerate(terms.group):
        least = 1.0
        for at in range(terms.starts[term], terms.ends[term]):
            least = min(least, share[terms.members[at]])
        for lane in range(logs.shape[1] if least else 0):
            logs[group, lane] += least * terms.change[term, lane]
    return logs


@kernel
def _chances(terms: Terms, taken: Floats, logs: Floats) -> Floats:
    """[row, lane]: its part of the mean chance. `taken` is 1 where the attacker's split uses a group."""
    rows = terms.log_weight.copy()
    for link, row in enumerate(terms.link_row):
        group = terms.link_group[link]
        for lane in range(rows.shape[1]):
            rows[row, lane] += taken[group, lane] * logs[group, lane]
    return np.exp(rows)


@kernel
def quiet_with_each(terms: Terms, taken: Floats, logs: Floats, raised: Bools) -> tuple[float, Floats]:
    """The mean chance of no alert at `logs`, and with each other technique raised on top of `raised`.

    The attacker keeps its split of the stages, so the latter are lower bounds.
    """
    chances, lanes = _chances(terms, taken, logs), logs.shape[1]
    last = np.full(len(terms.group), -1)  # the one technique that a term still lacks
    factors = np.empty(terms.change.shape)
    for term, group in enumerate(terms.group):
        lacked = 0
        for technique in terms.members[terms.starts[term] : terms.ends[term]]:
            if not raised[technique]:
                lacked += 1
                last[term] = technique if lacked == 1 else -1
        for lane in range(lanes if last[term] >= 0 else 0):
            factors[term, lane] = np.exp(terms.change[term, lane]) if taken[group, lane] else 1.0
    firsts = np.searchsorted(terms.group, np.arange(len(logs) + 1))
    total = chances.sum()
    with_each, owner = np.full(len(raised), total), np.full(len(raised), -1)
    left = np.empty((len(raised), lanes))
    for link, row in enumerate(terms.link_row):
        for term in range(firsts[terms.link_group[link]], firsts[terms.link_group[link] + 1]):
            technique = last[term]
            if technique >= 0:
                source = left[technique] if owner[technique] == row else chances[row]
                owner[technique], fall = row, 0.0
                for lane in range(lanes):
                    fall += source[lane] * (1 - factors[term, lane])
                    left[technique, lane] = source[lane] * factors[term, lane]
                with_each[technique] -= fall
    return total, with_each


@kernel
def _project(wish: Floats, effort: Floats, budget: float, point: Floats) -> float:
    """Set `point` to clip(wish - price * effort, 0, 1) at the lowest price that fits the budget."""
    low = high = 0.0
    for item in range(len(wish)):
        if effort[item] > 0:
            high = max(high, wish[item] / effort[item])
    for _ in range(30):
        price = (low + high) / 2
        spent = 0.0
        for item in range(len(wish)):
            point[item] = min(max(wish[item] - price * effort[item], 0.0), 1.0)
            spent += point[item] * effort[item]
        if spent > budget:
            low = price
        else:
            high = price
    return price


@kernel
def _knapsack(slope: Floats, effort: Floats, budget: float) -> tuple[float, Floats]:
    """The least of slope . x over fractional plans, and each item's reduced cost there."""
    price = 0.0
    left = budget
    for item in np.argsort(slope / (effort + TINY)):
        left -= effort[item]
        if left < 0:
            price = max(-slope[item] / effort[item], 0.0)
            break
    reduced = slope + price * effort
    return float(np.minimum(reduced, 0.0).sum() - price * budget), reduced


@kernel
def _open_terms(terms: Terms, taken: Floats, raised: Bools, item_of: Ints, budget: float) -> Ints:
    """Those that some plan within `budget` can still complete."""
    is_open = np.zeros(len(terms.group), np.bool_)
    for term, group in enumerate(terms.group):
        cost, lacks = 0.0, False
        for technique in terms.members[terms.starts[term] : terms.ends[term]]:
            if not raised[technique]:
                lacks = True
                cost += terms.effort[technique] if item_of[technique] >= 0 else np.inf
        is_open[term] = lacks and cost <= budget and taken[group].any()
    return np.flatnonzero(is_open)


@kernel
def relax(
    terms: Terms,
    taken: Floats,
    raised: Bools,
    free: Ints,
    budget: float,
    centre: Floats,
    enough: float,
    steps: int,
    stride: float,
) -> tuple[float, Floats, Floats, int]:
    """Bound the log of the mean chance over all plans that add some of `free` to `raised` within `budget`.

    A proximal bundle method with one aggregate plane, started at `centre`. It stops once the bound reaches
    `enough`. Returns the bound, each free technique's reduced cost, its share in the relaxed plan,
    and the work done.
    """
    item_of = np.full(len(raised), -1)
    item_of[free] = np.arange(len(free))
    live = _open_terms(terms, taken, raised, item_of, budget)
    start, effort = group_logs(terms, raised.astype(np.float64)), terms.effort[free]
    lanes, weakest = start.shape[1], np.empty(len(live), np.int64)
    point, wish = centre.copy(), centre.copy()
    slope, new_slope = np.zeros(len(free)), np.zeros(len(free))
    best, best_reduced = -np.inf, np.zeros(len(free))
    height, price, pull, work = 0.0, 0.0, 0.0, 0
    for step in range(steps):
        logs, wanted = start.copy(), wish - price * effort
        for at, term in enumerate(live):
            item = -1
            for member in range(terms.starts[term], terms.ends[term]):
                other = item_of[terms.members[member]]
                if other >= 0 and (item < 0 or wanted[other] < wanted[item]):
                    item = other
            weakest[at], share, group = item, point[item], terms.group[term]
            for lane in range(lanes if share else 0):
                logs[group, lane] += share * terms.change[term, lane]
        chances = _chances(terms, taken, logs)
        total = chances.sum()
        weight = np.zeros(logs.shape)
        for link, row in enumerate(terms.link_row):
            group = terms.link_group[link]
            for lane in range(lanes):
                weight[group, lane] += taken[group, lane] * chances[row, lane]
        new_slope[:] = 0.0
        for at, term in enumerate(live):
            group, fall = terms.group[term], 0.0
            for lane in range(lanes):
                fall += weight[group, lane] * terms.change[term, lane]
            new_slope[weakest[at]] += fall / total
        new_height = np.log(total) - (new_slope * point).sum()
        work += len(live) + 2 * len(terms.link_row) + 5 * len(terms.log_weight)

        if step == 0:
            pull = stride / (np.abs(new_slope).max() + TINY)
        lead = np.log(total) - height - (slope * point).sum()
        spread = (((new_slope - slope) ** 2) * (wanted > 0)).sum() * pull + TINY
        blend = 1.0 if step == 0 else min(max(lead / spread, 0.0), 2 / (step + 2))
        slope += blend * (new_slope - slope)
        height += blend * (new_height - height)
        least, reduced = _knapsack(slope, effort, budget)
        if height + least > best:
            best, best_reduced = height + least, reduced
            if best >= enough:
                break
        if step % 5 == 4:
            centre = point.copy()
        wish = centre - pull * slope
        price = _project(wish, effort, budget, point)
    return best, best_reduced, point, work
