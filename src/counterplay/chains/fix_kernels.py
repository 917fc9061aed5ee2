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


class Terms(NamedTuple):
    """A group is a pool or a menu, a row is an actor that is aware or not, and a lane a length at a level."""

    base: Floats  # [group, lane]: the log of the chance of passing it today
    starts: Ints  # [term], into `members`
    ends: Ints
    members: Ints  # techniques
    group: Ints  # [term], rising
    firsts: Ints  # [group + 1], into the terms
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
    for row in range(len(rows)):
        for lane in range(rows.shape[1]):
            rows[row, lane] = np.exp(rows[row, lane])
    return rows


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
    firsts, total = terms.firsts, chances.sum()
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
def open_terms(terms: Terms, raised: Bools, item_of: Ints, budget: float) -> Bools:
    """[term]: whether some plan within `budget` can still complete it. `item_of` is -1 where not free."""
    is_open = np.zeros(len(terms.group), np.bool_)
    for term in range(len(is_open)):
        cost, lacks = 0.0, False
        for technique in terms.members[terms.starts[term] : terms.ends[term]]:
            if not raised[technique]:
                lacks = True
                cost += terms.effort[technique] if item_of[technique] >= 0 else np.inf
        is_open[term] = lacks and cost <= budget
    return is_open


@kernel
def tangent(
    terms: Terms, taken: Floats, start: Floats, live: Ints, item_of: Ints, point: Floats, wanted: Floats
) -> tuple[float, Floats]:
    """The log of the relaxed mean chance at `point`, and its slopes. `wanted` breaks ties."""
    logs, lanes, weakest = start.copy(), start.shape[1], np.empty(len(live), np.int64)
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
    total, weight, slope = chances.sum(), np.zeros(logs.shape), np.zeros(len(point))
    for link, row in enumerate(terms.link_row):
        group = terms.link_group[link]
        for lane in range(lanes):
            weight[group, lane] += taken[group, lane] * chances[row, lane]
    for at, term in enumerate(live):
        group, fall = terms.group[term], 0.0
        for lane in range(lanes):
            fall += weight[group, lane] * terms.change[term, lane]
        slope[weakest[at]] += fall / total
    return np.log(total), slope


@kernel
def project(wish: Floats, effort: Floats, budget: float, point: Floats) -> float:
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
