import itertools
import math
import random

import msgspec
import pytest

import counterplay as cp
from counterplay.assess.adapt import adapt
from counterplay.builders.chain import phases_of
from counterplay.chains.build import build_model
from counterplay.chains.profile import AttackerProfile

PLAY = cp.PlaySettings(branches=3, give_up=0)


@pytest.fixture(scope="module")
def coverage(examples):
    return cp.read_coverage(examples / "coverage.csv")


def phases(coverage, play):
    return phases_of(
        coverage, build_model(coverage.attack, AttackerProfile(("APT29",))), "G0016", play.branches
    )


def adapted(coverage, budget=5, excluded=(), play=PLAY):
    return adapt(coverage, phases(coverage, play), play, budget, excluded)


def best_order(coverage, detection):
    """With no giving up, the attacker tries each stage's techniques in the best of all orders."""

    def passing(order):
        chance = 0
        for technique in reversed(order):
            unblocked = 1 - PLAY.block * min(detection[technique], 0.99)
            chance = unblocked * (PLAY.success + (1 - PLAY.success) * chance)
        return chance

    return math.prod(
        max(map(passing, itertools.permutations(phase.habit))) for phase in phases(coverage, PLAY)
    )


def test_it_agrees_with_every_order_of_attempts(coverage):
    found = adapted(coverage)
    watched = coverage.detection | {watch.technique: watch.detection_after for watch in found.watches}
    assert found.adapting == pytest.approx(best_order(coverage, coverage.detection))
    assert found.once_watched == pytest.approx(best_order(coverage, watched))
    whole = cp.solve(cp.net_from_chain(coverage, threats="APT29", play=PLAY))
    assert found.by_habit == pytest.approx(whole.players["Attacker"].goal_probability)


def test_no_other_spread_beats_the_floor(coverage):
    found, draw = adapted(coverage), random.Random(0)
    assert sum(watch.added_rate for watch in found.watches) <= 5 + 1e-6
    assert found.gap < 0.01 * found.once_watched
    for _ in range(30):
        added = dict.fromkeys(found.names, 0.0) | {
            watch.technique: watch.added_rate for watch in found.watches
        }
        giver, taker = draw.choice(found.watches).technique, draw.choice(list(added))
        moved = draw.random() * added[giver]
        added[giver] -= moved
        added[taker] += moved
        odds = {id_: 1 / (1 - min(coverage.detection[id_], 0.99)) + more for id_, more in added.items()}
        assert (
            best_order(coverage, {id_: 1 - 1 / odds[id_] for id_ in odds})
            >= found.once_watched - found.gap - 1e-12
        )


def test_exclusions_and_ceilings_hold(coverage):
    first, second = adapted(coverage).watches[:2]
    ceiling = (second.detection_before + second.detection_after) / 2
    capped = msgspec.structs.replace(coverage, ceiling={second.technique: ceiling})
    after = {watch.technique: watch.detection_after for watch in adapted(capped).watches}
    assert first.technique not in [
        at.technique for at in adapted(coverage, excluded=(first.technique,)).watches
    ]
    assert after[second.technique] == pytest.approx(ceiling)


def test_no_budget_changes_nothing_and_too_many_branches_are_left_out(coverage):
    found = adapted(coverage, budget=0)
    assert (found.watches, found.once_watched) == ((), found.adapting)
    assert adapted(coverage, play=cp.PlaySettings(branches=0)) is None
