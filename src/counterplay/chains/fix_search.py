"""The best set of techniques to raise: greedy and swaps for a first plan, then branch and bound."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from counterplay.chains.fix_kernels import Problem, relax, unseen_with_each
from counterplay.chains.model import AttackerModel
from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.progress import Progress

# Work is counted in kernel steps rather than seconds, so that every machine finds the same plan.
WORK_LIMIT = 100_000_000
NODE_WORK = 10_000
ROOT_STEPS, NODE_STEPS = 300, 40
PULL = 3.0  # step length of the bundle method
TOLERANCE = 1e-9  # on log(unseen)
SLACK = 1e-9  # lets efforts such as 0.1 + 0.2 fit a budget of 0.3


class Found(NamedTuple):
    raised: Bools
    lower_bound: float | None  # None where the plan is proved best


def make_problem(model: AttackerModel, before: Floats, after: Floats, effort: Floats) -> Problem:
    aware = model.menu_awareness
    by_habit = (1 - aware[model.menu_of_option]) * model.habit
    by_technique = np.argsort(model.options, kind="stable")
    return Problem(
        menu_of=model.menu_of,
        starts=model.starts,
        options=model.options,
        by_habit=by_habit,
        awareness=aware,
        user_starts=np.searchsorted(model.options[by_technique], np.arange(len(before) + 1)),
        user_menus=model.menu_of_option[by_technique],
        user_habit=by_habit[by_technique],
        before=before,
        after=after,
        effort=effort,
    )


def open_picks(problem: Problem, raised: Bools, budget: float) -> Bools:
    """The techniques that could still be added to `raised`: used, improvable and affordable."""
    left = budget - problem.effort[raised].sum() + SLACK
    useful = (problem.after < problem.before) & (np.diff(problem.user_starts) > 0)
    return np.asarray(useful & ~raised & (problem.effort <= left))


def greedy(problem: Problem, start: Bools, budget: float, *, per_effort: bool = True) -> tuple[float, Bools]:
    """Add the pick that buys most, until nothing fits. Returns the unseen chance and the plan."""
    raised = start.copy()
    while True:
        unseen, with_each = unseen_with_each(problem, raised)
        candidates = np.flatnonzero(open_picks(problem, raised, budget))
        if not len(candidates):
            return unseen, raised
        gain = unseen - with_each[candidates]
        if per_effort:
            gain /= problem.effort[candidates] + SLACK
        raised[candidates[gain.argmax()]] = True


def search(problem: Problem, budget: float, progress: Progress) -> Found:
    return _Search(problem, budget).run(progress)


class _Node(NamedTuple):
    bound: float  # on log(unseen), for every plan below this node
    serial: int
    raised: Bools
    free: Ints
    point: Floats  # the relaxed plan to start from


class _Search:
    def __init__(self, problem: Problem, budget: float) -> None:
        self.problem, self.budget = problem, budget
        self.nothing = np.zeros(len(problem.before), np.bool_)
        self.best, self.best_log = self.nothing, math.inf
        self.work = 0
        self.serials = itertools.count()

    def run(self, progress: Progress) -> Found:
        for per_effort in (True, False):
            self._offer(*greedy(self.problem, self.nothing, self.budget, per_effort=per_effort))
        useful = open_picks(self.problem, self.nothing, self.budget)
        # Closing a whole stage can pay far more than its parts suggest.
        for menus in self.problem.menu_of.T:
            offered = np.repeat(
                np.isin(np.arange(len(self.problem.awareness)), menus), np.diff(self.problem.starts)
            )
            stage = _with(self.nothing, self.problem.options[offered]) & useful
            if self.problem.effort[stage].sum() <= self.budget + SLACK:
                self._offer(*greedy(self.problem, stage, self.budget))
        free = np.flatnonzero(useful)
        queue = [_Node(-math.inf, next(self.serials), self.nothing, free, self.best[free].astype(float))]
        while queue and queue[0].bound < self._enough:
            if self.work > WORK_LIMIT:
                return Found(self.best, math.exp(queue[0].bound))
            progress("Choosing detections", self.work / WORK_LIMIT)
            for child in self._expand(heapq.heappop(queue)):
                heapq.heappush(queue, child)
        return Found(self.best, None)

    @property
    def _enough(self) -> float:
        return self.best_log - TOLERANCE

    def _offer(self, unseen: float, raised: Bools) -> None:
        """Keep a plan if it is the best so far, and see whether single swaps improve it further."""
        while math.log(unseen) < self._enough:
            self.best, self.best_log = raised, math.log(unseen)
            for pick in np.flatnonzero(self.best):
                without = self.best.copy()
                without[pick] = False
                swapped, plan = greedy(self.problem, without, self.budget)
                if swapped < unseen:
                    unseen, raised = swapped, plan

    def _expand(self, node: _Node) -> list[_Node]:
        problem, raised = self.problem, node.raised
        fits = open_picks(problem, raised, self.budget)[node.free]
        free, point = node.free[fits], node.point[fits]
        effort = problem.effort[free]
        left = self.budget - problem.effort[raised].sum() + SLACK
        self.work += NODE_WORK
        if effort.sum() <= left:
            self._try(raised, free)
            return []
        if np.partition(effort, 1)[:2].sum() > left:  # Only one more fits, so try them all at once.
            self._try(raised, free[[unseen_with_each(problem, raised)[1][free].argmin()]])
            return []

        steps = NODE_STEPS if node.serial else ROOT_STEPS
        bound, reduced, point, work = relax(problem, raised, free, left, point, self._enough, steps, PULL)
        self.work += work
        if bound >= self._enough:
            return []
        wanted = np.lexsort((reduced, -point))
        self._try(raised, free[wanted[np.cumsum(effort[wanted]) <= left]])

        # A technique is settled where going against its reduced cost would lift the bound past the best plan.
        settled = bound + np.abs(reduced) >= self._enough
        raised = _with(raised, free[settled & (reduced < 0)])
        free, point, reduced = free[~settled], point[~settled], reduced[~settled]
        if problem.effort[raised].sum() > self.budget + SLACK:
            return []
        if not len(free):
            self._try(raised, free)
            return []
        pick = np.lexsort((reduced, -point))[0]
        rest = np.arange(len(free)) != pick
        return [
            _Node(max(node.bound, bound + max(cost, 0)), next(self.serials), plan, free[rest], point[rest])
            for plan, cost in ((_with(raised, free[[pick]]), reduced[pick]), (raised, -reduced[pick]))
            if problem.effort[plan].sum() <= self.budget + SLACK
        ]

    def _try(self, raised: Bools, more: Ints) -> None:
        plan = _with(raised, more)
        self.work += len(self.problem.options)
        self._offer(unseen_with_each(self.problem, plan)[0], plan)


def _with(raised: Bools, more: Ints) -> Bools:
    plan = raised.copy()
    plan[more] = True
    return plan
