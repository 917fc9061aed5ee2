"""Fix-first: the detections that lower the unseen chance most, with the attacker adapting."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from counterplay.chains import level
from counterplay.chains.build import NoStages, build_model
from counterplay.chains.fix_problem import Problem, with_picks
from counterplay.chains.fix_search import search
from counterplay.chains.model import AttackerModel
from counterplay.chains.next_logs import with_logs
from counterplay.chains.offers import Offers, excluded_techniques, offers_of, rules_near
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import Alternative, FixPlan, NamedRule, Pick
from counterplay.chains.trace import traced
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Bools, Floats
from counterplay.core.errors import require_range
from counterplay.core.progress import Progress, silent
from counterplay.knowledge.attack import Technique, Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import commonest_first
from counterplay.knowledge.rules import Library, Rule
from counterplay.knowledge.scales import TESTS_ALONE

# Picks that pay off together end up close in the order, so a long plan is searched only this far each way.
PARTNER_REACH = 10
MOST_NEAR = 5


@checked
def fix_first(
    coverage: Coverage,
    *,
    budget: float = defaults.FIX_BUDGET,
    to: float | None = None,
    exclude: Iterable[str] = (),
    library: Library | None = None,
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
        library: Rules that the team could deploy, from `read_library`. Each pick then names rules to enable.
        threats: Actors by ID, name or alias, or layers from `read_threat`. By default, every group and
            campaign with at least ten techniques.
        platforms: Plan for attacks on these platforms. By default, those that the coverage shows.
        awareness: The share of attacks in which the attacker knows the coverage.
        novelty: Widen each repertoire by this share, with techniques that similar actors use.
        progress: Called with what is being done, and the share of it that is done.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty).against(coverage)
    model = build_model(coverage.attack, profile)
    return whole_plan(coverage, model, profile, budget, to, tuple(exclude), library, progress)


def whole_plan(
    coverage: Coverage,
    model: AttackerModel,
    profile: AttackerProfile,
    budget: float,
    to: float | None,
    exclude: tuple[str, ...],
    library: Library | None,
    progress: Progress,
) -> FixPlan:
    """With its last line of defence."""
    offers = offers_of(coverage, to, exclude, library, commonest_first(model.platforms))
    plan, last_line = best_plan(offers, model, budget, to, exclude, progress), None
    with suppress(NoStages):
        late = build_model(coverage.attack, profile, late=True)
        last_line = best_plan(offers, late, min(budget, defaults.LAST_LINE_BUDGET), to, exclude, progress)
    picks = plan.picks + (last_line.picks if last_line else ())
    notes = (*model.notes, *offers.notes, *(_how_to_enter(coverage) if picks and not library else ()))
    notes += tuple(_to_test_again(coverage, picks))
    plan = msgspec.structs.replace(plan, notes=notes, last_line=last_line)
    return with_logs(plan, coverage, model, profile)


def plan_fixes(
    coverage: Coverage,
    model: AttackerModel,
    budget: float,
    to: float | None,
    exclude: tuple[str, ...],
    progress: Progress,
) -> FixPlan:
    """The picks alone, for those who need many plans."""
    return best_plan(offers_of(coverage, to, exclude, None, ()), model, budget, to, exclude, progress)


def best_plan(
    offers: Offers,
    model: AttackerModel,
    budget: float,
    to: float | None,
    exclude: tuple[str, ...],
    progress: Progress,
) -> FixPlan:
    require_range("the budget", budget, 0)
    coverage = offers.today
    effort = np.array([coverage.effort.get(id_, 1.0) for id_ in model.techniques], np.float64)
    before, after = model.miss(coverage), model.miss(offers.each)
    # Beside tests, a rule for one technique moves our estimate of the others too. That is no offer.
    is_offered = np.isin(model.techniques, list(offers.targets if offers.rules is None else offers.rules))
    after = np.where(is_offered[:, None, None], np.minimum(after, before), before)
    problem = Problem(model, before, after, effort, budget)
    plans = _Plans(offers, model, problem, before)

    found = search(problem, progress)
    order = plans.best_order(plans.without_idle_picks(np.flatnonzero(found.raised).tolist()))
    picks: tuple[Pick, ...] = ()
    for position in range(len(order)):
        progress("Explaining the picks", position / len(order))
        picks += (plans.explain(order, position),)
    fixed = model.miss(plans.taken(order))
    today, then = model.unseen(before), model.unseen(fixed)
    return FixPlan(
        level.mean(today),
        level.mean(then),
        0.0 if found.lower_bound is None else max(plans.unseen(order) - found.lower_bound, 0.0),
        plans.delivered(np.flatnonzero(found.greedy).tolist()),
        tuple(pick.technique for pick in picks),
        picks,
        traced(model, fixed).reach(model),
        budget,
        to,
        tuple(sorted(excluded_techniques(coverage.attack, exclude))),
        (),
        *level.interval(today),
        *level.interval(then),
    )


@dataclass(frozen=True)
class _Plans:
    """Scores and explains lists of technique indexes with the exact model."""

    offers: Offers
    model: AttackerModel
    problem: Problem
    before: Floats
    _taken: dict[frozenset[int], Coverage] = field(default_factory=dict)

    def taken(self, plan: list[int]) -> Coverage:
        if (key := frozenset(plan)) not in self._taken:
            self._taken[key] = self.offers.taken(self.model.techniques[at] for at in sorted(plan))
        return self._taken[key]

    def delivered(self, plan: list[int]) -> float:
        """As `unseen`, with all that the picks' rules add."""
        if self.offers.rules is None:
            return self.unseen(plan)
        return level.mean(self.model.unseen(self.model.miss(self.taken(plan))))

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
        model, repertoire = self.model, self.offers.today.attack.repertoire
        return [
            (
                model.actors[at].name,
                repertoire(model.actors[at]),
                model.offered[model.actor_of == at].any(axis=0),
            )
            for at in np.argsort(-(model.unseen_by_actor(self.before) @ level.WEIGHTS), kind="stable")
        ]

    def explain(self, order: list[int], position: int) -> Pick:
        coverage, model, pick = self.offers.today, self.model, order[position]
        technique = coverage.attack.techniques[id_ := model.techniques[pick]]
        after, actors = self.delivered(order[: position + 1]), self._least_seen_first
        platform, was, then = self._largest_rise(pick)
        return Pick(
            technique=id_,
            name=coverage.attack.full_name(id_),
            stages=tuple(stage.name for stage in model.stages if stage.key in technique.tactics),
            detection_before=was,
            detection_after=then,
            effort=float(self.problem.effort[pick]),
            gain=self.delivered(order[:position]) - after,
            unseen_after=after,
            unseen_without=self.delivered(_without(order, pick)),
            together_with=tuple(model.techniques[other] for other in self._partners(order, pick)),
            actors=tuple(name for name, documented, _ in actors if id_ in documented),
            log_sources=_log_sources(technique, model.platforms),
            strategies=technique.strategies,
            alternative=self._alternative(order, pick),
            inferred_for=tuple(
                name for name, documented, offered in actors if offered[pick] and id_ not in documented
            ),
            basis=self.offers.basis.get(id_, "stated") if self.offers.rules is None else "rules",
            platform=platform,
            rules=_named((self.offers.rules or {}).get(id_, ())),
            own_rules=_named(rules_near(coverage, id_)[:MOST_NEAR]),
        )

    def _largest_rise(self, pick: int) -> tuple[str | None, float, float]:
        """The platform on which the pick matters most, and its chances there today and with it."""
        model, id_, coverages = (
            self.model,
            self.model.techniques[pick],
            (self.offers.today, self.taken([pick])),
        )
        was, then = (
            np.array([at.by_platform.get(name, at.detection)[id_] for name in model.platform_of[pick]])
            for at in coverages
        )
        use = model.weight * (model.habit[:, :, pick].sum(axis=1) + 1e-6 * model.offered[:, pick])
        setting = int((np.bincount(model.setting_of, use, len(was)) * (then - was)).argmax())
        platform = model.platform_of[pick][setting] if coverages[1].by_platform else None
        return platform or None, float(was[setting]), float(then[setting])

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
        if self.unseen([*others, best]) >= self.unseen(others):
            return None
        id_ = self.model.techniques[best]
        return Alternative(id_, self.offers.today.attack.full_name(id_), self.delivered([*others, best]))


def _named(rules: Iterable[Rule]) -> tuple[NamedRule, ...]:
    return tuple(NamedRule(rule.title, rule.file) for rule in rules)


def _without(plan: list[int], pick: int) -> list[int]:
    return [other for other in plan if other != pick]


def _log_sources(technique: Technique, platforms: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        name
        for name, where in technique.log_sources.items()
        if not platforms or not where or set(where).intersection(platforms)
    )


def _to_test_again(coverage: Coverage, picks: tuple[Pick, ...]) -> list[str]:
    if picks and coverage.scale == TESTS_ALONE:
        return ["To record a finished detection, test it, and add the results with their date to your tests."]
    tested = [pick.technique for pick in picks if pick.technique in coverage.tested]
    return [
        f"Test these again once their detections are finished, and date the results: {', '.join(tested)}. "
        "Until then their old tests still count."
    ] * bool(tested)


def _how_to_enter(coverage: Coverage) -> list[str]:
    if coverage.scale.is_chance or coverage.scale == TESTS_ALONE:
        return []
    return [
        f"To record a finished detection on the scale {coverage.scale.name}, state its chance with a "
        "percent sign: as the score in a sheet, or as a metadata item named detection in a layer."
    ]
