"""Replay real intrusions before and after the plan, beside a list of the most popular techniques."""

from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from counterplay.chains import level, replay
from counterplay.chains.build import build_model
from counterplay.chains.fix import plan_fixes
from counterplay.chains.held_out import Case, blind_to_campaigns, campaigns_of, cases_of
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import Backtest, IntrusionSet, Passing, Raised, Replayed, SetScore
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.core.errors import listed
from counterplay.core.progress import Progress, silent
from counterplay.knowledge.attack import Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.intrusion import meanings
from counterplay.knowledge.platforms import on_main_platforms

Chances = Mapping[str, float]  # what a plan raises each of its picks to


@checked
def backtest_plan(
    coverage: Coverage,
    intrusions: Iterable[IntrusionSet] = (),
    *,
    budget: float = defaults.FIX_BUDGET,
    to: float | None = None,
    exclude: Iterable[str] = (),
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
    progress: Progress = silent,
) -> Backtest:
    """Test the plan of `fix_first` on real intrusions, beside a list of the most popular techniques.

    An intrusion that the plan was made from is never scored, and a note names it.

    Args:
        coverage: The team's chance of an alert for each technique.
        intrusions: Sets from `read_intrusions`, each scored apart. By default ATT&CK's campaigns, and then
            both plans are made as if ATT&CK had recorded none.
        budget, to, exclude, platforms: As for `fix_first`. They bind both plans.
        threats, awareness, novelty: The attacker that our plan is made for, as for `fix_first`.
        progress: Called with what is being done, and the share of it that is done.
    """
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty).against(coverage)
    # An intrusion does not say where it happened, so each technique counts on its commonest platform.
    coverage = on_main_platforms(coverage, profile.platforms)
    sets, exclude, known = list(intrusions), tuple(exclude), coverage
    if on_campaigns := not sets:
        sets = [campaigns_of(coverage.attack)]
        known = msgspec.structs.replace(coverage, attack=blind_to_campaigns(coverage.attack, profile.threats))
    model = build_model(known.attack, profile)
    chosen = [(given.name, *cases_of(given, known.attack, model.actors)) for given in sets]
    ours = plan_fixes(known, model, budget, to, exclude, progress).chances
    popular = replay.popularity_list(known, budget, to, exclude, profile.platforms)
    return Backtest(
        sets=tuple(_scored(name, cases, coverage, ours, popular) for name, cases, _ in chosen),
        plan=_described(coverage, ours),
        popularity_list=_described(coverage, popular),
        without_campaigns=on_campaigns,
        notes=(*model.notes, *_on_platforms(coverage), *(note for _, _, notes in chosen for note in notes)),
    )


def _on_platforms(coverage: Coverage) -> list[str]:
    note = (
        "Every intrusion is replayed as if it had happened on your platforms, "
        f"above all on {listed(coverage.platforms[:1])}, wherever it really did."
    )
    return [note] * bool(coverage.by_platform and coverage.platforms)


def _scored(name: str, cases: list[Case], coverage: Coverage, ours: Chances, popular: Chances) -> SetScore:
    attacks, counts = [case.techniques for case in cases], np.array([case.is_scored for case in cases])
    coverages = coverage, coverage.raised(ours), coverage.raised(popular)
    before, with_ours, with_popular = (replay.missed(each, attacks)[counts] for each in coverages)
    unseen = np.stack([replay.unseen_by_level(each, attacks) for each in coverages], axis=1)
    meant = {named: meanings(coverage.attack, named) for named in set[str]().union(*attacks)}

    def replayed(case: Case, by_plan: Floats) -> Replayed:
        used = set[str]().union(*(meant[named] for named in case.techniques))
        meets_ours, meets_popular = (tuple(id_ for id_ in plan if id_ in used) for plan in (ours, popular))
        techniques = tuple(sorted(case.techniques))
        return Replayed(case.name, techniques, case.is_scored, *_passing(by_plan), meets_ours, meets_popular)

    return SetScore(
        name,
        len(before),
        replay.score(before, with_ours),
        replay.score(before, with_popular),
        replay.paired_stderr(before, with_ours, with_popular),
        replay.verdict(before, with_ours, with_popular),
        replay.effective_attacks(before),
        *_passing(unseen[counts].mean(axis=0)),
        tuple(sorted(map(replayed, cases, unseen, strict=True), key=lambda item: -item.today.unseen)),
    )


def _passing(by_plan: Floats) -> tuple[Passing, Passing, Passing]:
    """Of [today, ours or popular, level]."""
    today, ours, popular = (Passing(level.mean(row), *level.interval(row)) for row in by_plan)
    return today, ours, popular


def _described(coverage: Coverage, plan: Chances) -> tuple[Raised, ...]:
    return tuple(
        Raised(id_, coverage.attack.full_name(id_), coverage.detection[id_], chance)
        for id_, chance in plan.items()
    )
