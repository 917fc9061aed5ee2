"""Fix-first: the detections that lower the unseen chance most, with the attacker adapting."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from counterplay.chains import level
from counterplay.chains.fix_problem import Problem, with_picks
from counterplay.chains.fix_search import search
from counterplay.chains.model import AttackerModel, NoStages, build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.rank import traced
from counterplay.chains.results import Alternative, FixPlan, Pick
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Bools, Floats
from counterplay.core.errors import require_range
from counterplay.core.progress import Progress, silent
from counterplay.knowledge.attack import Attack, Technique, Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.measured import reach_basis, within_reach
from counterplay.knowledge.remap import named_techniques
from counterplay.knowledge.scales import TESTS_ALONE

# Picks that pay off together end up close in the order, so a long plan is searched only this far each way.
PARTNER_REACH = 10


@checked
def fix_first(
    coverage: Coverage,
    *,
    budget: float = defaults.FIX_BUDGET,
    to: float | None = None,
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
        to: The chance that every new detection reaches, up to its technique's ceiling. By default each
            reaches that ceiling or, with none, what detections of its technique were measured to reach.
        exclude: Techniques never to recommend. A parent stands for its sub-techniques too.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Keep only the techniques of these platforms.
        awareness: The share of attacks in which the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
        progress: Called with what is being done, and the share of it that is done.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty)
    plan = plan_fixes(coverage, build_model(coverage.attack, profile), budget, to, tuple(exclude), progress)
    return with_last_line(plan, coverage, profile, progress)


def with_last_line(
    plan: FixPlan, coverage: Coverage, profile: AttackerProfile, progress: Progress
) -> FixPlan:
    try:
        model = build_model(coverage.attack, profile, late=True)
    except NoStages:
        return plan
    budget = min(plan.budget, defaults.LAST_LINE_BUDGET)
    late = plan_fixes(coverage, model, budget, plan.to, plan.excluded, progress)
    notes = tuple(dict.fromkeys([*plan.notes, *_how_to_enter(coverage, late.picks)]))
    return msgspec.structs.replace(plan, notes=notes, last_line=msgspec.structs.replace(late, notes=()))


def plan_fixes(
    coverage: Coverage,
    model: AttackerModel,
    budget: float,
    to: float | None,
    exclude: tuple[str, ...],
    progress: Progress,
) -> FixPlan:
    require_range("the budget", budget, 0)
    reachable = coverage.raised(reachable_chances(coverage, to, exclude))
    effort = np.array([coverage.effort.get(id_, 1.0) for id_ in model.techniques], np.float64)
    before, after = (model.miss(each) for each in (coverage, reachable))
    problem = Problem(model, before, after, effort, budget)
    basis = reach_basis(coverage.attack) if to is None else {}
    unstated: dict[str, str] = {id_: basis[id_] for id_ in basis.keys() - coverage.ceiling.keys()}
    plans = _Plans(coverage, reachable.detection, unstated, model, problem, before)

    found = search(problem, progress)
    order = plans.best_order(plans.without_idle_picks(np.flatnonzero(found.raised).tolist()))
    picks: tuple[Pick, ...] = ()
    for position in range(len(order)):
        progress("Explaining the picks", position / len(order))
        picks += (plans.explain(order, position),)
    fixed = np.where(plans.mask(order)[:, None], after, before)
    today, then = model.unseen(before), model.unseen(fixed)
    return FixPlan(
        level.mean(today),
        level.mean(then),
        0.0 if found.lower_bound is None else max(level.mean(then) - found.lower_bound, 0.0),
        plans.unseen(np.flatnonzero(found.greedy).tolist()),
        tuple(pick.technique for pick in picks),
        picks,
        traced(model, fixed).reach(),
        budget,
        to,
        tuple(sorted(excluded_techniques(coverage.attack, exclude))),
        (*model.notes, *_how_to_enter(coverage, picks), *_to_test_again(coverage, picks)),
        *level.interval(today),
        *level.interval(then),
    )


def reachable_chances(
    coverage: Coverage, to: float | None, exclude: Iterable[str], *, parents: bool = False
) -> dict[str, float]:
    """What a new detection would raise each technique to.

    No one detection covers a technique that has sub-techniques, so only with `parents` can those rise.
    """
    attack = coverage.attack
    if to is None:
        reach = within_reach(attack) | coverage.ceiling
    else:
        require_range("the chance to raise to (`to=`)", to, 0, 1)
        reach = {id_: min(to, coverage.ceiling.get(id_, 1.0)) for id_ in attack.techniques}
    kept = excluded_techniques(attack, exclude).union(() if parents else attack.children)
    return {id_: now if id_ in kept else max(now, reach[id_]) for id_, now in coverage.detection.items()}


@dataclass(frozen=True)
class _Plans:
    """Scores and explains lists of technique indexes with the exact model."""

    coverage: Coverage
    reachable: dict[str, float]
    basis: dict[str, str]  # of each reachable chance that the user did not state
    model: AttackerModel
    problem: Problem
    before: Floats

    def mask(self, plan: list[int]) -> Bools:
        return with_picks(np.zeros(len(self.model.techniques), np.bool_), np.array(plan, np.int64))

    def unseen(self, plan: list[int]) -> float:
        return self.problem.unseen(self.problem.quiet(self.mask(plan)))

    def without_idle_picks(self, plan: list[int]) -> list[int]:
        reached = self.unseen(plan)
        for pick in reversed(plan):
            if self.unseen(fewer := _without(plan, pick)) <= reached * (1 + 1e-12):
                plan = fewer
        return plan

    def best_order(self, plan: list[int]) -> list[int]:
        """The largest gain per effort first."""
        order: list[int] = []
        while left := [pick for pick in plan if pick not in order]:
            order.append(self.problem.best_pick(self.mask(order), np.array(left), per_effort=True))
        return order

    @cached_property
    def _least_seen_first(self) -> list[tuple[str, set[str], Bools]]:
        """Each actor's name, its documented techniques, and all that it is taken to use."""
        model = self.model
        rows = np.argsort(-(model.unseen_by_actor(self.before) @ level.WEIGHTS), kind="stable")
        repertoire = self.coverage.attack.repertoire
        return [(model.actors[row].name, repertoire(model.actors[row]), model.offered[row]) for row in rows]

    def explain(self, order: list[int], position: int) -> Pick:
        attack, model, pick = self.coverage.attack, self.model, order[position]
        technique = attack.techniques[id_ := model.techniques[pick]]
        after, actors = self.unseen(order[: position + 1]), self._least_seen_first
        return Pick(
            technique=id_,
            name=attack.full_name(id_),
            stages=tuple(stage.name for stage in model.stages if stage.key in technique.tactics),
            detection_before=self.coverage.detection[id_],
            detection_after=self.reachable[id_],
            effort=float(self.problem.effort[pick]),
            gain=self.unseen(order[:position]) - after,
            unseen_after=after,
            unseen_without=self.unseen(_without(order, pick)),
            together_with=tuple(model.techniques[other] for other in self._partners(order, pick)),
            actors=tuple(name for name, documented, _ in actors if id_ in documented),
            log_sources=_log_sources(technique, model.platforms),
            strategies=technique.strategies,
            alternative=self._alternative(order, pick),
            inferred_for=tuple(
                name for name, documented, offered in actors if offered[pick] and id_ not in documented
            ),
            basis=self.basis.get(id_, "stated"),
        )

    def _share_bought(self, plan: list[int], pick: int) -> float:
        """The share of the remaining unseen chance that `pick` removes when it comes last."""
        before = self.unseen(_without(plan, pick))
        return 1 - self.unseen(plan) / before if before else 0.0

    def _partners(self, plan: list[int], pick: int) -> list[int]:
        serves = self.model.serves
        bought, at = self._share_bought(plan, pick), plan.index(pick)
        return [
            other
            for other in _without(plan[max(0, at - PARTNER_REACH) : at + PARTNER_REACH + 1], pick)
            if serves[:, other] @ serves[:, pick]
            and self._share_bought(_without(plan, other), pick) < bought / 2
        ]

    def _alternative(self, plan: list[int], pick: int) -> Alternative | None:
        others = _without(plan, pick)
        candidates = np.flatnonzero(self.problem.open_picks(self.mask(others)) & ~self.mask(plan))
        if not len(candidates):
            return None
        best = self.problem.best_pick(self.mask(others), candidates, per_effort=False)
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


def excluded_techniques(attack: Attack, exclude: Iterable[str]) -> set[str]:
    named = named_techniques(attack, exclude, "exclude")
    return set(named).union(*(attack.children.get(parent, ()) for parent in named))


def _to_test_again(coverage: Coverage, picks: tuple[Pick, ...]) -> list[str]:
    if picks and coverage.scale == TESTS_ALONE:
        return ["To record a finished detection, test it, and add the results with their date to your tests."]
    tested = [pick.technique for pick in picks if pick.technique in coverage.tested]
    return [
        f"Test these again once their detections are finished, and date the results: {', '.join(tested)}. "
        "Until then their old tests count against the chance that you enter."
    ] * bool(tested)


def _how_to_enter(coverage: Coverage, picks: tuple[Pick, ...]) -> list[str]:
    if not picks or coverage.scale.is_chance or coverage.scale == TESTS_ALONE:
        return []
    return [
        f"To record a finished detection on the scale {coverage.scale.name}, state its chance with a "
        "percent sign: as the score in a sheet, or as a metadata item named detection in a layer."
    ]
