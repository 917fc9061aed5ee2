"""Which tests would most change the plan, by the value of their information.

A test is worth running where its result could move its technique into the plan or out of it. What a new
detection would buy after either result comes from the attacker's model, with the rest of the plan in place.
"""

from collections.abc import Iterable
from itertools import compress
from math import expm1
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.chains import level
from counterplay.chains.build import build_model
from counterplay.chains.fix import best_plan
from counterplay.chains.model import AttackerModel
from counterplay.chains.offers import Offers, offers_of
from counterplay.chains.profile import AttackerProfile
from counterplay.chains.rank import ranking_of
from counterplay.chains.results import FixPlan, NextTest, NextTests
from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Bools, Floats
from counterplay.core.errors import require_range
from counterplay.core.progress import Progress, silent
from counterplay.core.text import percent
from counterplay.knowledge.attack import Threat
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.evidence import after_more_tests
from counterplay.knowledge.platforms import commonest_first
from counterplay.knowledge.rules import Library

SHORTLIST = 50  # beyond those asked for; a technique that unseen attacks rarely use is far from any plan
SCENARIOS = 1000
MOST_RUNS = 3  # of one technique
LEAST_EFFORT = 1e-9

AGAIN = "One result would leave it in doubt. Test it again, by another procedure."
TOO_FEW = "Fewer tests are listed than were asked for, as no other technique could enter the plan."


@checked
def next_tests(
    coverage: Coverage,
    *,
    count: int = defaults.NEXT_TESTS,
    repeats: bool = False,
    budget: float = defaults.FIX_BUDGET,
    to: float | None = None,
    exclude: Iterable[str] = (),
    library: Library | None = None,
    threats: Iterable[Threat] = (),
    platforms: Iterable[str] = (),
    awareness: float = defaults.AWARENESS,
    novelty: float = defaults.NOVELTY,
    progress: Progress = silent,
) -> NextTests:
    """Choose the techniques whose tests would most improve the plan of `fix_first`.

    Args:
        coverage: The team's chance of an alert for each technique, with any tests so far.
        count: How many to list.
        repeats: Let a technique be listed up to three times, once for each test of it. That is the better
            use of a fixed number of single tests.
        budget, to, exclude: The plan's total effort, the chance that its detections reach, and the
            techniques that it never recommends, as for `fix_first`.
        library: Rules that the team could deploy, from `read_library`, which the plan then picks from.
        threats, platforms, awareness, novelty: The attacker, as for `fix_first`.
        progress: Called with what is being done, and the share of it that is done.
    """
    require_range("the count", count, 1)
    profile = AttackerProfile(tuple(threats), tuple(platforms), awareness, novelty).against(coverage)
    model = build_model(coverage.attack, profile)
    excluded = tuple(exclude)
    offers = offers_of(coverage, to, excluded, library, commonest_first(model.platforms))
    plan = best_plan(offers, model, budget, to, excluded, progress)
    return advise(plan, offers, model, count, repeats=repeats)


class Stakes(NamedTuple):
    """A gain is the fall in the log of the unseen chance that a new detection would bring."""

    chance: Floats  # [further tests, alerts among them, candidate]: that the next one alerts
    gain: Floats  # the same, as it is then expected
    effort: Floats  # [candidate]

    @staticmethod
    def of(chance: Floats, last_gains: Floats, effort: Floats) -> Stakes:
        """`last_gains` is [alerts, candidate], after the most tests. Earlier gains are means of those."""
        gain = np.zeros(chance.shape)
        gain[-1] = last_gains
        for runs in reversed(range(len(gain) - 1)):
            gain[runs, :-1] = gain[runs + 1, :-1] + chance[runs, :-1] * np.diff(gain[runs + 1], axis=0)
        return Stakes(chance, gain, effort)


def advise(plan: FixPlan, offers: Offers, model: AttackerModel, count: int, *, repeats: bool) -> NextTests:
    coverage, planned, most = offers.today, offers.taken(plan.techniques), MOST_RUNS if repeats else 1
    after = {
        (runs, alerts): after_more_tests(coverage, alerts, runs - alerts) if runs else coverage
        for runs in range(most + 1)
        for alerts in range(runs + 1)
    }

    def misses(alerts: int) -> tuple[Floats, Floats]:
        """After the most tests, without and with each technique's pick."""
        then = after[most, alerts]
        if offers.rules is None:
            return model.miss(then), model.miss(then.raised(offers.targets))
        return model.miss(then), model.miss(after_more_tests(offers.each, alerts, most - alerts))

    ends, miss = [misses(alerts) for alerts in range(most + 1)], model.miss(planned)
    is_open = (ends[0][1] < ends[0][0]).reshape(len(miss), -1).any(axis=1)
    is_open &= np.isin(model.techniques, list(offers.rules or offers.targets))
    ids = _shortlist(plan, planned, model, is_open)[: max(count, len(plan.picks)) + SHORTLIST]
    columns = np.array([model.techniques.index(id_) for id_ in ids], np.int64)
    chance = np.zeros((most + 1, most + 1, len(ids)))
    for state, then in after.items():
        detection = then.on(commonest_first(model.platforms)).detection
        chance[state] = [detection[id_] for id_ in ids]

    def log_unseen(other: Floats) -> Floats:
        each = model.unseen_with_each(miss, other, columns)
        return np.log([max(level.mean(unseen), np.finfo(float).tiny) for unseen in each])

    gains = np.array([log_unseen(without) - log_unseen(picked) for without, picked in ends])
    effort = np.array([max(coverage.effort.get(id_, 1.0), LEAST_EFFORT) for id_ in ids])
    tests: list[NextTest] = []
    for at, value in most_informative(Stakes.of(chance, gains, effort), plan.budget, count):
        id_, (now, alerted, missed) = ids[at], chance[[0, 1, 1], [0, 1, 0], at].tolist()
        test = NextTest(
            id_,
            coverage.attack.full_name(id_),
            now,
            alerted,
            missed,
            id_ in plan.techniques,
            -expm1(-value),
            "",
        )
        is_repeat = any(earlier.technique == id_ for earlier in tests)
        tests.append(msgspec.structs.replace(test, reason=AGAIN if is_repeat else _reason(test)))
    notes = (*model.notes, *offers.notes, *[TOO_FEW] * (len(tests) < count))
    return NextTests(tuple(test.technique for test in tests), tuple(tests), plan.techniques, notes)


def _shortlist(plan: FixPlan, planned: Coverage, model: AttackerModel, is_open: Bools) -> list[str]:
    """The picks, and then whatever could become one, by its share of the attacks that the plan leaves."""
    stages = ranking_of(planned, model).exposure.values()
    others = [
        id_
        for id_ in compress(model.techniques, is_open)
        if id_ not in plan.techniques and planned.effort.get(id_, 1) <= plan.budget
    ]
    return [*plan.techniques, *sorted(others, key=lambda id_: -sum(at.get(id_, 0) for at in stages))]


def most_informative(stakes: Stakes, budget: float, count: int) -> list[tuple[int, float]]:
    """Candidates, each with what its test adds to the plan's expected gain, given the tests before it.

    Gains are taken to add up, so in each scenario of results a technique belongs in the plan if it buys more
    for its effort than the one that it would displace.
    """
    most, each = len(stakes.gain) - 1, np.arange(len(stakes.effort))
    runs, alerts = np.zeros(len(each), np.int64), np.zeros((SCENARIOS, len(each)), np.int64)
    draw, chosen = np.random.default_rng(0), []
    for _ in range(min(count, most * len(each))):
        chance, gain = stakes.chance[runs, alerts, each], stakes.gain[runs, alerts, each]
        alerted, missed = (
            stakes.gain[np.minimum(runs + 1, most), np.minimum(alerts + new, most), each] for new in (1, 0)
        )
        bar = _bar(gain / stakes.effort, stakes.effort, budget) * stakes.effort
        tested = chance * np.maximum(alerted, bar) + (1 - chance) * np.maximum(missed, bar)
        value = np.maximum((tested - np.maximum(gain, bar)).mean(axis=0), 0).round(12)
        # Where no one result could change the plan, the test that teaches most about a gain comes first.
        spread = (chance * (1 - chance) * (alerted - missed) ** 2).mean(axis=0)
        best = int(np.lexsort((-spread, -value, runs == most))[0])
        chosen.append((best, float(value[best])))
        runs[best] += 1
        alerts[:, best] += draw.random(SCENARIOS) < chance[:, best]
    return chosen


def _bar(rates: Floats, effort: Floats, budget: float) -> Floats:
    """[scenario, candidate]: the gain for each unit of effort of its rival at the edge of the plan."""
    order = np.argsort(-rates, axis=1, kind="stable")
    fitting = (np.cumsum(effort[order], axis=1) <= budget * (1 + 1e-9)).sum(axis=1, keepdims=True)
    ranked = np.pad(np.take_along_axis(rates, order, axis=1), ((0, 0), (0, 1)))
    last_in, first_out = (np.take_along_axis(ranked, at, axis=1) for at in (fitting - 1, fitting))
    return np.where(rates >= last_in, first_out, last_in)


def _reason(test: NextTest) -> str:
    now, alerted, missed = map(percent, (test.detection, test.if_alerts, test.if_misses))
    if not test.value:
        return f"One test is unlikely to change the plan. An alert would raise it from {now} to {alerted}."
    if test.is_pick:
        return (
            f"It is in the plan. An alert would raise it from {now} to {alerted}, and could free its place."
        )
    return f"It is near the plan. A miss would lower it from {now} to {missed}, and could bring it in."
