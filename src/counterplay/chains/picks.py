"""A chosen set of techniques as picks: their order, what each buys, and what could stand in for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from counterplay.chains import level
from counterplay.chains.fix_problem import Problem, with_picks
from counterplay.chains.model import AttackerModel
from counterplay.chains.offers import Offers, rules_near
from counterplay.chains.results import Alternative, NamedRule, Pick
from counterplay.core.arrays import Bools, Floats
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.rules import Rule

# Picks that pay off together end up close in the order, so a long plan is searched only this far each way.
PARTNER_REACH = 10
MOST_NEAR = 5


@dataclass(frozen=True)
class Plans:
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
            log_sources=tuple(sorted({at.log for at in technique.channels_on(model.platforms)})),
            strategies=technique.strategies,
            alternative=self._alternative(order, pick),
            inferred_for=tuple(
                name for name, documented, offered in actors if offered[pick] and id_ not in documented
            ),
            basis=self.offers.basis.get(id_, "stated") if self.offers.rules is None else "rules",
            platform=platform,
            used_on=self._used_on(pick),
            rules=tuple(_with_parts((self.offers.rules or {}).get(id_, ()))),
            own_rules=_named(rules_near(coverage, id_, platform)[:MOST_NEAR]),
        )

    def _use(self, pick: int) -> Floats:
        """[setting]: its share of the pick's use."""
        model = self.model
        use = model.weight * (model.habit[:, :, pick].sum(axis=1) + 1e-6 * model.offered[:, pick])
        return np.bincount(model.setting_of, use / use.sum(), len(model.settings)).astype(np.float64)

    def _used_on(self, pick: int) -> dict[str, float]:
        shares: dict[str, float] = defaultdict(float)
        for name, share in zip(self.model.platform_of[pick], self._use(pick).tolist(), strict=True):
            shares[name] += share
        return {name: share for name, share in shares.items() if name and share}

    def _largest_rise(self, pick: int) -> tuple[str | None, float, float]:
        """The platform on which the pick matters most, and its chances there today and with it."""
        model, taken = self.model, self.taken([pick])
        was, then = (model.detection(each)[pick] for each in (self.offers.today, taken))
        setting = int((self._use(pick) * (then - was)).argmax())
        platform = model.platform_of[pick][setting] if taken.by_platform else None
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


def _with_parts(rules: Iterable[Rule]) -> Iterator[NamedRule]:
    """A correlation cannot fire without the rules that it joins."""
    for rule in rules:
        yield NamedRule(rule.title, rule.file)
        yield from (NamedRule(f"A part of {rule.title}", file) for file in rule.part_files)


def _without(plan: list[int], pick: int) -> list[int]:
    return [other for other in plan if other != pick]
