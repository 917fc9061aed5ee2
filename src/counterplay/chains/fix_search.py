"""The best set of techniques to raise: greedy for a first plan, then branch and bound."""

import heapq
import itertools
import math
from typing import NamedTuple

import numpy as np

from counterplay.chains.fix_kernels import Terms, group_logs, open_terms, project, tangent
from counterplay.chains.fix_problem import SLACK, Problem, with_picks
from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.progress import Progress

# Work is counted in kernel steps rather than seconds, so that every machine finds the same plan.
WORK_LIMIT = 100_000_000
CLOSE, CLOSE_WORK = 0.01, 0.2  # A gap below the first is worth only this share of the limit.
NODE_WORK = 20_000
ROOT_STEPS, NODE_STEPS = 60, 10
STRIDE = 0.7  # how far a step of the bundle method moves the share of the steepest technique
TINY = 1e-20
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
        bound, reduced, point, work = _relax(
            problem.terms, split, raised, free, left, point, self._enough, steps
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


def _relax(
    terms: Terms,
    split: Floats,
    raised: Bools,
    free: Ints,
    budget: float,
    centre: Floats,
    enough: float,
    steps: int,
) -> tuple[float, Floats, Floats, int]:
    """Bound the log of the mean chance over all plans that add some of `free` to `raised` within `budget`.

    A proximal bundle method with one aggregate plane, started at `centre`. It stops once the bound reaches
    `enough`. Returns the bound, each free technique's reduced cost, its share in the relaxed plan,
    and the work done.
    """
    item_of = np.full(len(raised), -1)
    item_of[free] = np.arange(len(free))
    live = np.flatnonzero(open_terms(terms, raised, item_of, budget) & split.any(axis=1)[terms.group])
    start, effort = group_logs(terms, raised.astype(np.float64)), terms.effort[free]
    point, wanted, slope = centre.copy(), centre.copy(), np.zeros(len(free))
    best, best_reduced, height, pull, work = -math.inf, slope, 0.0, 0.0, 0
    for step in range(steps):
        value, new_slope = tangent(terms, split, start, live, item_of, point, wanted)
        work += len(live) + 2 * len(terms.link_row) + 5 * len(terms.log_weight)
        pull = pull or STRIDE / (np.abs(new_slope).max() + TINY)
        lead = value - height - slope @ point
        spread = np.square(new_slope - slope) @ (wanted > 0) * pull + TINY
        blend = min(max(lead / spread, 0.0), 2 / (step + 2)) if step else 1.0
        slope = slope + blend * (new_slope - slope)
        height += blend * (value - float(new_slope @ point) - height)
        least, reduced = _knapsack(slope, effort, budget)
        if height + least > best:
            best, best_reduced = height + least, reduced
            if best >= enough:
                break
        if step % 5 == 4:
            centre = point.copy()
        wish = centre - pull * slope
        wanted = wish - project(wish, effort, budget, point) * effort
    return best, best_reduced, point, work


def _knapsack(slope: Floats, effort: Floats, budget: float) -> tuple[float, Floats]:
    """The least of slope . x over fractional plans, and each item's reduced cost there."""
    order = np.argsort(slope / (effort + TINY))
    beyond = order[np.cumsum(effort[order]) > budget]
    price = max(-slope[beyond[0]] / effort[beyond[0]], 0.0) if len(beyond) else 0.0
    reduced = slope + price * effort
    return float(np.minimum(reduced, 0.0).sum() - price * budget), reduced
