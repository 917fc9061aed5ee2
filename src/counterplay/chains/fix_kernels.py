"""Compiled inner loops of the fix-first search.

The log of an actor's unseen chance is submodular in the set of raised techniques, so its Lovasz extension
is its convex envelope, and the log of the mean over actors stays convex. Every tangent plane of that
relaxation, and every average of them, is a lower bound on all plans.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.jit import kernel

# Added to each s(a, k), so that a stage that is closed entirely still has a logarithm.
TINY = 1e-20


class Problem(NamedTuple):
    menu_of: Ints  # [actor, stage]
    starts: Ints  # [menu + 1], into `options` and `by_habit`
    options: Ints
    by_habit: Floats  # (1 - awareness) * q of each option
    awareness: Floats  # [menu]
    user_starts: Ints  # [technique + 1], into `user_menus` and `user_habit`
    user_menus: Ints  # the menus that offer each technique
    user_habit: Floats
    before: Floats  # [technique]: 1 - d
    after: Floats  # [technique]: 1 - d, once raised
    effort: Floats  # [technique]


@kernel
def _levels(problem: Problem, raised: Bools) -> tuple[Floats, Floats, Floats]:
    """Per menu: the habit term, and the largest and second largest chance of a miss."""
    menus = len(problem.awareness)
    habit, largest, second = np.zeros(menus), np.zeros(menus), np.zeros(menus)
    for menu in range(menus):
        for at in range(problem.starts[menu], problem.starts[menu + 1]):
            technique = problem.options[at]
            miss = problem.after[technique] if raised[technique] else problem.before[technique]
            habit[menu] += problem.by_habit[at] * miss
            second[menu] = max(second[menu], min(miss, largest[menu]))
            largest[menu] = max(largest[menu], miss)
    return habit, largest, second


@kernel
def unseen_with_each(problem: Problem, raised: Bools) -> tuple[float, Floats]:
    """Mean unseen chance with `raised`, and with each other technique raised on top of those."""
    habit, largest, second = _levels(problem, raised)
    actors, stages = problem.menu_of.shape
    factor = np.ones(len(raised))
    change = np.zeros(len(raised))
    total = 0.0
    for actor in range(actors):
        unseen = 1.0
        for stage in range(stages):
            menu = problem.menu_of[actor, stage]
            aware = problem.awareness[menu]
            survival = aware * largest[menu] + habit[menu] + TINY
            unseen *= survival
            for at in range(problem.starts[menu], problem.starts[menu + 1]):
                technique = problem.options[at]
                before, after = problem.before[technique], problem.after[technique]
                if not raised[technique]:
                    top = max(second[menu], after) if before >= largest[menu] else largest[menu]
                    left = max(habit[menu] - problem.by_habit[at] * (before - after), 0.0)
                    factor[technique] *= (aware * top + left + TINY) / survival
        total += unseen
        for technique in range(len(raised)):
            change[technique] += unseen * factor[technique]
            factor[technique] = 1.0
    return max(total / actors, 1e-300), change / actors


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
def relax(
    problem: Problem,
    raised: Bools,
    free: Ints,
    budget: float,
    centre: Floats,
    enough: float,
    steps: int,
    pull: float,
) -> tuple[float, Floats, Floats, int]:
    """Bound log(unseen) over all plans that add some of `free` to `raised` within `budget`.

    A proximal bundle method with one aggregate plane, started at `centre`. It stops once the bound reaches
    `enough`. Returns the bound, each free technique's reduced cost, its share in the relaxed plan,
    and the work done.
    """
    every = raised.copy()
    every[free] = True
    closed_habit, closed_largest, _ = _levels(problem, every)
    closed = problem.awareness * closed_largest + closed_habit + TINY
    closed_log = np.log(closed)
    actors, stages = problem.menu_of.shape
    effort = problem.effort[free]
    drops = np.empty(len(problem.user_menus))
    weight, actor_log = np.empty(len(closed)), np.empty(actors)
    point, wish = centre.copy(), centre.copy()
    slope, new_slope = np.zeros(len(free)), np.zeros(len(free))
    best, best_reduced = -np.inf, np.zeros(len(free))
    height, price, work = 0.0, 0.0, len(problem.options)
    for step in range(steps):
        # Undo the picks from the least wanted to the most; each one's rise in log s is its Lovasz slope.
        habit, largest, level, at_point = (
            closed_habit.copy(),
            closed_largest.copy(),
            closed_log.copy(),
            closed_log.copy(),
        )
        for item in np.argsort(wish - price * effort):
            technique = free[item]
            before = problem.before[technique]
            for at in range(problem.user_starts[technique], problem.user_starts[technique + 1]):
                menu = problem.user_menus[at]
                habit[menu] += problem.user_habit[at] * (before - problem.after[technique])
                largest[menu] = max(largest[menu], before)
                undone = np.log(problem.awareness[menu] * largest[menu] + habit[menu] + TINY)
                drops[at] = undone - level[menu]
                at_point[menu] += drops[at] * (1 - point[item])
                level[menu] = undone
                work += 1
        work += actors * stages + 10 * len(free)

        for actor in range(actors):
            actor_log[actor] = 0.0
            for stage in range(stages):
                actor_log[actor] += at_point[problem.menu_of[actor, stage]]
        peak = actor_log.max()
        share = np.exp(actor_log - peak)
        total = share.sum()
        weight[:] = 0.0
        for actor in range(actors):
            for stage in range(stages):
                weight[problem.menu_of[actor, stage]] += share[actor] / total
        value = peak + np.log(total / actors)
        for item, technique in enumerate(free):
            new_slope[item] = 0.0
            for at in range(problem.user_starts[technique], problem.user_starts[technique + 1]):
                new_slope[item] -= weight[problem.user_menus[at]] * drops[at]
        new_height = value - (new_slope * point).sum()

        lead = value - height - (slope * point).sum()
        spread = (((new_slope - slope) ** 2) * (wish - price * effort > 0)).sum() * pull + TINY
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
