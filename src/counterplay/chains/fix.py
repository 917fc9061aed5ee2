"""Fix-first: the detections that lower the unseen chance most, with the attacker adapting."""

from collections.abc import Iterable
from contextlib import suppress

import msgspec
import numpy as np

from counterplay.chains import level
from counterplay.chains.build import NoStages, build_model
from counterplay.chains.fix_problem import Problem
from counterplay.chains.fix_search import search
from counterplay.chains.model import AttackerModel
from counterplay.chains.next_logs import with_logs
from counterplay.chains.offers import Offers, excluded_techniques, offers_of
from counterplay.chains.picks import Plans
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.results import FixPlan, Pick
from counterplay.chains.trace import traced
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import require_range
from counterplay.core.progress import Progress, silent
from counterplay.knowledge.attack import Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import commonest_first
from counterplay.knowledge.rules import Library
from counterplay.knowledge.scales import TESTS_ALONE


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
    plans = Plans(offers, model, problem, before)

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
