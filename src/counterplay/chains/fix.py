"""Fix-first: the detections that lower the unseen chance most, with the attacker adapting."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from counterplay.chains.fix_kernels import Problem, unseen_with_each
from counterplay.chains.fix_search import SLACK, greedy, make_problem, open_picks, search
from counterplay.chains.model import AttackerModel, build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.rank import reach_by_awareness
from counterplay.chains.results import Alternative, FixPlan, Pick
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Bools, Floats
from counterplay.core.errors import listed, require_range
from counterplay.core.progress import Progress, silent
from counterplay.core.text import percent
from counterplay.knowledge.attack import Attack, Technique, Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.remap import named_techniques

# Picks that pay off together end up close in the order, so a long plan is searched only this far each way.
PARTNER_REACH = 10


@checked
def fix_first(
    coverage: Coverage,
    *,
    budget: float = defaults.FIX_BUDGET,
    to: float = defaults.FIX_TO,
    exclude: Iterable[str] = (),
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
    progress: Progress = silent,
) -> FixPlan:
    """Choose the new detections that lower the unseen chance most, with a proved gap.

    Args:
        coverage: The team's chance of an alert for each technique.
        budget: The total effort. A technique's effort is 1 unless the coverage says otherwise.
        to: The chance that a new detection reaches, or the technique's ceiling if that is lower.
        exclude: Techniques never to recommend. A parent stands for its sub-techniques too.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Keep only the techniques of these platforms.
        awareness: The chance that the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
        progress: Called with what is being done, and the share of it that is done.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty)
    return plan_fixes(coverage, build_model(coverage.attack, profile), budget, to, tuple(exclude), progress)


def plan_fixes(
    coverage: Coverage,
    model: AttackerModel,
    budget: float,
    to: float,
    exclude: tuple[str, ...],
    progress: Progress,
) -> FixPlan:
    require_range("the budget", budget, 0)
    excluded, reachable = _excluded(coverage.attack, exclude), reachable_chances(coverage, to, exclude)
    effort = np.array([coverage.effort.get(id_, 1.0) for id_ in model.techniques], np.float64)
    problem = make_problem(model, model.miss(coverage.detection), model.miss(reachable), effort)
    plans = _Plans(coverage, reachable, model, problem, budget)

    found = search(problem, budget, progress)
    order = plans.best_order(plans.without_idle_picks(np.flatnonzero(found.raised).tolist()))
    after = plans.unseen(order)
    picks: tuple[Pick, ...] = ()
    for position in range(len(order)):
        progress("Explaining the picks", position / len(order))
        picks += (plans.explain(order, position),)
    return FixPlan(
        unseen_before=plans.unseen([]),
        unseen_after=after,
        gap=0.0 if found.lower_bound is None else max(after - found.lower_bound, 0.0),
        unseen_greedy=plans.unseen(np.flatnonzero(greedy(problem, plans.mask([]), budget)[1]).tolist()),
        techniques=tuple(pick.technique for pick in picks),
        picks=picks,
        reach_after=reach_by_awareness(model, plans.miss(order)),
        budget=budget,
        to=to,
        excluded=tuple(sorted(excluded)),
        notes=(*model.notes, *_how_to_enter(coverage, picks)),
    )


def reachable_chances(coverage: Coverage, to: float, exclude: Iterable[str]) -> dict[str, float]:
    """What a new detection would raise each technique to."""
    require_range("the chance to raise to (`to=`)", to, 0, 1)
    excluded = _excluded(coverage.attack, exclude)
    return {
        id_: now if id_ in excluded else max(now, min(to, coverage.ceiling.get(id_, 1.0)))
        for id_, now in coverage.detection.items()
    }


@dataclass(frozen=True)
class _Plans:
    """Scores and explains lists of technique indexes with the exact model."""

    coverage: Coverage
    reachable: dict[str, float]
    model: AttackerModel
    problem: Problem
    budget: float

    def mask(self, plan: list[int]) -> Bools:
        raised = np.zeros(len(self.model.techniques), np.bool_)
        raised[plan] = True
        return raised

    def miss(self, plan: list[int]) -> Floats:
        return np.where(self.mask(plan), self.problem.after, self.problem.before)

    def unseen(self, plan: list[int]) -> float:
        return self.model.unseen(self.miss(plan))

    def without_idle_picks(self, plan: list[int]) -> list[int]:
        reached = self.unseen(plan)
        for pick in reversed(plan):
            if self.unseen(fewer := _without(plan, pick)) <= reached * (1 + 1e-12):
                plan = fewer
        return plan

    def best_order(self, plan: list[int]) -> list[int]:
        """The largest gain per effort first."""
        order: list[int] = []
        left = list(plan)
        while left:
            unseen, with_each = unseen_with_each(self.problem, self.mask(order))
            gain = (unseen - with_each[left]) / (self.problem.effort[left] + SLACK)
            order.append(left.pop(int(gain.argmax())))
        return order

    def explain(self, order: list[int], position: int) -> Pick:
        attack, model, pick = self.coverage.attack, self.model, order[position]
        technique = attack.techniques[model.techniques[pick]]
        unseen_by_actor = model.survival(self.problem.before).prod(axis=1)
        rows = np.argsort(-unseen_by_actor, kind="stable")
        by_threat = [model.actors[row] for row in rows]
        after = self.unseen(order[: position + 1])
        return Pick(
            technique=technique.id,
            name=attack.full_name(technique.id),
            stages=tuple(stage.name for stage in model.stages if stage.key in technique.tactics),
            detection_before=self.coverage.detection[technique.id],
            detection_after=self.reachable[technique.id],
            effort=float(self.problem.effort[pick]),
            gain=self.unseen(order[:position]) - after,
            unseen_after=after,
            unseen_without=self.unseen(_without(order, pick)),
            together_with=tuple(model.techniques[other] for other in self._partners(order, pick)),
            actors=tuple(actor.name for actor in by_threat if technique.id in attack.repertoire(actor)),
            log_sources=_log_sources(technique, model.platforms),
            strategies=technique.strategies,
            alternative=self._alternative(order, pick),
            inferred_for=tuple(model.actors[row].name for row in rows if technique.id in model.widened[row]),
        )

    def _share_bought(self, plan: list[int], pick: int) -> float:
        """The share of the remaining unseen chance that `pick` removes when it comes last."""
        before = self.unseen(_without(plan, pick))
        return 1 - self.unseen(plan) / before if before else 0.0

    def _partners(self, plan: list[int], pick: int) -> list[int]:
        stages = set(self.coverage.attack.techniques[self.model.techniques[pick]].tactics)
        bought, at = self._share_bought(plan, pick), plan.index(pick)
        return [
            other
            for other in _without(plan[max(0, at - PARTNER_REACH) : at + PARTNER_REACH + 1], pick)
            if stages.intersection(self.coverage.attack.techniques[self.model.techniques[other]].tactics)
            and self._share_bought(_without(plan, other), pick) < bought / 2
        ]

    def _alternative(self, plan: list[int], pick: int) -> Alternative | None:
        others = _without(plan, pick)
        candidates = np.flatnonzero(
            open_picks(self.problem, self.mask(others), self.budget) & ~self.mask(plan)
        )
        if not len(candidates):
            return None
        best = int(candidates[unseen_with_each(self.problem, self.mask(others))[1][candidates].argmin()])
        id_, unseen = self.model.techniques[best], self.unseen([*others, best])
        return (
            Alternative(id_, self.coverage.attack.full_name(id_), unseen)
            if unseen < self.unseen(others)
            else None
        )


def _without(plan: list[int], pick: int) -> list[int]:
    return [other for other in plan if other != pick]


def _log_sources(technique: Technique, platforms: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        name
        for name, where in technique.log_sources.items()
        if not platforms or not where or set(where).intersection(platforms)
    )


def _excluded(attack: Attack, exclude: Iterable[str]) -> set[str]:
    named = named_techniques(attack, exclude, "exclude")
    return set(named).union(*(attack.children.get(parent, ()) for parent in named))


def _how_to_enter(coverage: Coverage, picks: tuple[Pick, ...]) -> list[str]:
    if not picks or coverage.scale.name in ("probability", "percent"):
        return []
    chances = listed(dict.fromkeys(percent(pick.detection_after) for pick in picks))
    return [
        f"To record a finished detection on the scale {coverage.scale.name}, state its chance ({chances}) "
        "with a percent sign: as the score in a sheet, or as a metadata item named detection in a layer."
    ]
