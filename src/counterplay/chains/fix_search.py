"""The best set of techniques to raise: greedy for a first plan, then branch and bound."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from counterplay.chains.fix_kernels import group_logs, relax
from counterplay.chains.fix_problem import SLACK, Problem, with_picks
from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.progress import Progress

# Work is counted in kernel steps rather than seconds, so that every machine finds the same plan.
WORK_LIMIT = 100_000_000
CLOSE, CLOSE_WORK = 0.01, 0.2  # A gap below the first is worth only this share of the limit.
NODE_WORK = 20_000
ROOT_STEPS, NODE_STEPS = 60, 10
STRIDE = 0.7  # how far a step of the bundle method moves the share of the steepest technique
TOLERANCE = 1e-9  # on the log of the chance of no alert


class Found(NamedTuple):
    raised: Bools
    greedy: Bools
    lower_bound: float | None  # on the unseen chance; None where the plan is proved best


def search(problem: Problem, progress: Progress) -> Found:
    return _Search(problem).run(progress)


class _Node(NamedTuple):
    bound: float  # on the log of the chance of no alert, for every plan below this node
    serial: int
    raised: Bools
    free: Ints
    point: Floats  # the relaxed plan to start from


class _Search:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.best, self.best_log = np.zeros(len(problem.effort), np.bool_), math.inf
        self.work = 0
        self.serials = itertools.count()

    def run(self, progress: Progress) -> Found:
        problem, nothing = self.problem, self.best
        greedy = nothing
        while len(candidates := np.flatnonzero(problem.open_picks(greedy))):
            greedy = with_picks(greedy, np.array([problem.best_pick(greedy, candidates, per_effort=True)]))
        self._offer(greedy)
        free = np.flatnonzero(problem.open_picks(nothing))
        queue = [_Node(-math.inf, next(self.serials), nothing, free, greedy[free].astype(float))]
        while queue and queue[0].bound < self._enough:
            floor, reached = (problem.unseen(math.exp(log)) for log in (queue[0].bound, self.best_log))
            if self.work > WORK_LIMIT * (CLOSE_WORK if reached - floor < CLOSE * floor else 1):
                return Found(self.best, greedy, floor)
            progress("Choosing detections", self.work / WORK_LIMIT)
            for child in self._expand(heapq.heappop(queue)):
                heapq.heappush(queue, child)
        return Found(self.best, greedy, None)

    @property
    def _enough(self) -> float:
        return self.best_log - TOLERANCE

    def _offer(self, plan: Bools) -> None:
        self.work += 2 * len(self.problem.terms.group)
        if (reached := math.log(self.problem.quiet(plan))) < self._enough:
            self.best, self.best_log = plan, reached

    def _expand(self, node: _Node) -> list[_Node]:
        problem, raised, budget = self.problem, node.raised, self.problem.budget
        fits = problem.open_picks(raised)[node.free]
        free, point = node.free[fits], node.point[fits]
        effort = problem.effort[free]
        left = budget - problem.effort[raised].sum() + SLACK
        self.work += NODE_WORK + 4 * len(problem.terms.group)
        if effort.sum() <= left:
            self._offer(with_picks(raised, free))
            return []

        # Any split of the stages is open to the attacker, so each gives a bound. This one is the tightest.
        share = raised.astype(np.float64)
        share[free] = point
        split = problem.split_at(group_logs(problem.terms, share))
        steps = NODE_STEPS if node.serial else ROOT_STEPS
        bound, reduced, point, work = relax(
            problem.terms, split, raised, free, left, point, self._enough, steps, STRIDE
        )
        self.work += work
        if bound >= self._enough:
            return []
        wanted = np.lexsort((reduced, -point))
        self._offer(with_picks(raised, free[wanted[np.cumsum(effort[wanted]) <= left]]))

        # A technique is settled where going against its reduced cost would lift the bound past the best plan.
        settled = bound + np.abs(reduced) >= self._enough
        raised = with_picks(raised, free[settled & (reduced < 0)])
        free, point, reduced = free[~settled], point[~settled], reduced[~settled]
        if problem.effort[raised].sum() > budget + SLACK:
            return []
        if not len(free):
            self._offer(raised)
            return []
        pick = np.lexsort((reduced, -np.minimum(point, 2 * (1 - point))))[0]
        rest = np.arange(len(free)) != pick
        return [
            _Node(max(node.bound, bound + max(cost, 0)), next(self.serials), plan, free[rest], point[rest])
            for plan, cost in ((with_picks(raised, free[[pick]]), reduced[pick]), (raised, -reduced[pick]))
            if problem.effort[plan].sum() <= budget + SLACK
        ]
