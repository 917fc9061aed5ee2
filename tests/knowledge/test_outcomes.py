"""What tests do to a coverage: against a simulation of the model, and as properties."""

import random
from datetime import date, timedelta

import msgspec
import numpy as np
import pytest
from scipy.special import ndtr, ndtri

import counterplay as cp
from counterplay.knowledge.attack import built_in_attack
from counterplay.knowledge.coverage import Evidence, correlations
from counterplay.knowledge.evidence import after_more_tests, coverage_of
from counterplay.knowledge.measured import measured, technique_effects
from counterplay.knowledge.outcomes import Outcome
from counterplay.knowledge.rules import Rule

ATTACK = built_in_attack()
A, B, C, D = "T1105", "T1047", "T1082", "T1140"
FAMILY = "T1566", "T1566.001", "T1566.002"
DAY = date(2024, 1, 1)


def rules(id_, count=1, *platforms):
    return [Rule(f"{id_} {at}", "file", "Sigma", f"{id_} {at}", (id_,), platforms) for at in range(count)]


def runs(id_, alerts, misses, platform=None, day=None):
    return [Outcome(id_, alerted, platform, day) for alerted in [True] * alerts + [False] * misses]


def covered(tests, own_rules=(), stated=None):
    scores = (cp.coverage_from_scores(stated),) if stated else ()
    return coverage_of(Evidence(scores, tuple(own_rules), outcomes=tuple(tests)), ATTACK)


def test_tests_alone_agree_with_a_simulation_of_the_model():
    """Draw teams, and keep those whose tests came out alike."""
    figures, draw, size = measured(), np.random.default_rng(0), 1_000_000
    ids, shared = [A, B, C], figures.level_and_scale
    own = (1 - shared) * (figures.repeat - figures.level) / (1 - figures.level)
    effects = np.array([technique_effects(ATTACK, figures)[id_] for id_ in ids])
    means = ndtri(figures.scales["count"][0]) + effects * np.sqrt((1 - shared) / (1 - figures.level))
    level = draw.normal(size=(size, 1))
    skills = (means + shared**0.5 * level + own**0.5 * draw.normal(size=(size, 3))) / np.sqrt(
        1 - shared - own
    )
    is_alike = (draw.binomial([4, 2], ndtr(skills[:, :2])) == [1, 2]).all(axis=1)
    level, skills = level[is_alike, 0], skills[is_alike]

    coverage = covered(runs(A, 1, 3) + runs(B, 2, 0))
    assert [coverage.detection[id_] for id_ in ids] == pytest.approx(ndtr(skills).mean(axis=0), abs=0.004)
    through_level = [np.cov(at, level)[0, 1] ** 2 / level.var() / (1 + at.var()) for at in skills.T]
    assert correlations(coverage, ids) == pytest.approx(through_level, abs=0.01)


def test_a_stated_chance_moves_by_bayes_rule():
    repeat, shared = measured().repeat, np.linspace(-8, 8, 2001)
    chance = ndtr((ndtri(0.8) + repeat**0.5 * shared) / (1 - repeat) ** 0.5)
    weight = np.exp(-(shared**2) / 2) * chance * (1 - chance) ** 3
    detection = covered(runs(A, 1, 3), stated={A: 0.8, B: 0.6}).detection
    assert detection[A] == pytest.approx(np.average(chance, weights=weight), abs=1e-4)
    assert (detection[B], detection[C]) == (0.6, 0)


def test_results_outweigh_tags_in_both_directions():
    own = rules(A, 30) + rules(C, 3)
    before, after = covered([], own), covered(runs(A, 0, 1) + runs(B, 1, 0), own)
    assert after.detection[A] < before.detection[A] - 0.05
    assert before.detection[B] == after.detection[D] == 0 < 0.2 < after.detection[B]
    assert after.estimated == {C}
    assert covered(runs(A, 1, 3), own).detection[A] < covered(runs(A, 2, 0), own).detection[A] - 0.3


@pytest.mark.parametrize(("chance", "alerts", "misses"), [(0, 60, 20), (1, 20, 60), (0.5, 2000, 2000)])
def test_many_tests_settle_any_chance(chance, alerts, misses):
    detection = covered(runs(A, alerts, misses), stated={A: chance}).detection
    assert detection[A] == pytest.approx(alerts / (alerts + misses), abs=0.03)


def test_a_newer_round_outweighs_an_older_one():
    def rounds(first, second, days):
        return covered(runs(A, *first, day=DAY) + runs(A, *second, day=DAY + timedelta(days))).detection[A]

    even = covered(runs(A, 3, 3)).detection[A]
    assert rounds((3, 0), (0, 3), 365) < 0.25 < rounds((3, 0), (0, 3), 7) < even
    assert even == rounds((3, 0), (0, 3), 0) < rounds((0, 3), (3, 0), 7) < 0.7 < rounds((0, 3), (3, 0), 365)


def test_tests_move_the_rest_and_narrow_the_interval():
    ids = [id_ for id_, _ in ATTACK.prevalence.most_common(100)]
    own = [rule for id_ in ids for rule in rules(id_, 5)]
    before = covered([], own)
    low, even, high = (
        covered([test for id_ in ids[70:] for test in runs(id_, alerts, 3 - alerts)], own)
        for alerts in (0, 1, 3)
    )
    assert low.detection[A] < before.detection[A] - 0.1 < before.detection[A] + 0.1 < high.detection[A]
    assert max(even.doubt.values()) < 0.1
    wide, narrow = (at.unseen_high - at.unseen_low for at in map(cp.rank_chains, (before, even)))
    assert narrow < wide / 2


@pytest.mark.parametrize("seed", range(40))
def test_an_alert_a_rule_or_a_higher_stated_chance_never_lowers_any_chance(seed):
    draw, ids = random.Random(seed), [A, B, C, *FAMILY]

    def a_test(alerted):
        day = draw.choice([None, DAY + timedelta(draw.randrange(400))])
        return Outcome(draw.choice(ids), alerted, draw.choice(["Windows", "Linux"]), day)

    def lowest_change(old, new):
        pairs = [
            (old.detection, new.detection),
            *((at, new.by_platform[name]) for name, at in old.by_platform.items()),
        ]
        return min(then[id_] - now[id_] for now, then in pairs for id_ in now)

    tests = [a_test(draw.random() < 0.5) for _ in range(draw.randrange(1, 12))]
    own = [rule for id_ in draw.sample(ids, seed % 4) for rule in rules(id_, draw.randrange(1, 5), "Windows")]
    stated = {id_: draw.choice([0, 0.1, 0.5, 0.99, 1]) for id_ in draw.sample([A, B, C], seed % 3)}
    before = covered(tests, own, stated)
    assert lowest_change(before, covered([*tests, a_test(True)], own, stated)) > -1e-5
    assert lowest_change(covered([*tests, a_test(False)], own, stated), before) > -1e-5
    if own:
        assert lowest_change(before, covered(tests, own + rules(draw.choice(ids)), stated)) > -1e-5
    if stated:
        higher = stated | {id_: min(chance + 0.2, 1) for id_, chance in stated.items() if chance}
        assert lowest_change(before, covered(tests, own, higher)) > -1e-5


def test_a_test_gives_no_credit_on_another_platform():
    own = rules(A, 5, "Windows") + rules(C, 5, "Windows") + rules(C, 1, "Linux")
    for platform in "Windows", None:
        there = covered(runs(A, 2, 0, platform) + runs(B, 2, 0, platform), own).by_platform
        assert min(there["Windows"][A], there["Windows"][B]) > 0.5
        assert there["Linux"][A] == there["Linux"][B] == 0
    assert covered(runs(C, 0, 2), own).by_platform["Linux"][C] < covered([], own).by_platform["Linux"][C] / 2

    alone = covered(runs(A, 2, 0, "Windows") + runs(A, 0, 1, "Linux"))
    assert min(alone.by_platform["Windows"].values()) > 0 == max(alone.by_platform["Linux"].values())
    assert "no test alerted" in alone.notes[1]


def test_a_parent_follows_its_sub_techniques_and_lends_them_nothing():
    parent, child, _ = FAMILY
    for tests in runs(child, 0, 3), runs(child, 3, 0):
        detection = covered(tests, stated={child: 0.6}).detection
        assert detection[parent] == pytest.approx(detection[child] / len(ATTACK.children[parent]))
    detection = covered(runs(parent, 3, 0), stated={A: 0.5}).detection
    assert detection[parent] > 0.5 > detection[child] == 0


def test_a_chance_stated_on_a_scale_stays_as_stated(write):
    sheet = write(f"technique,rules\n{A},80%\n{B},3\n", "sheet")
    coverage = cp.read_coverage(sheet, tests=write(f"technique,detected\n{C},no\n{D},no\n"))
    assert coverage.detection[A] == 0.8
    assert coverage.detection[B] < cp.read_coverage(sheet).detection[B]


def test_entering_a_picks_chance_delivers_its_gain_and_a_tested_pick_is_to_be_tested_again():
    own, tests = rules(A, 3) + rules(B, 3), runs(A, 0, 2) + runs(B, 1, 1)
    plan = cp.fix_first(covered(tests, own), budget=3, exclude=[A, B])
    assert cp.rank_chains(covered(tests, own, plan.chances)).unseen <= plan.unseen_after + 1e-9
    plan = cp.fix_first(covered(tests, own))
    assert A in plan.techniques
    assert plan.notes[-1].startswith("Test these again") and A in plan.notes[-1]


def test_misses_with_no_rule_lower_the_rest_and_are_noted():
    before, after = covered([], rules(A, 3)), covered(runs(B, 0, 1), rules(A, 3))
    assert after.detection[A] < before.detection[A]
    assert f"lower the team's level too: {B}." in after.notes[1]


def test_tests_that_belie_stated_chances_are_noted():
    notes = covered(runs(A, 1, 9), stated={A: 0.8, B: 0.8}).notes
    assert "promise 8 of 10 tests an alert, and 1 had one" in notes[1]


@pytest.mark.parametrize("own", [(), rules(A, 2) + rules(B, 4)])
def test_a_forecast_of_further_tests_is_what_they_then_give(own):
    tests = runs(A, 1, 1) + runs(D, 0, 1)
    forecast = after_more_tests(covered(tests, own), 2, 1).detection
    for id_ in A, B, C:
        assert forecast[id_] == pytest.approx(covered(tests + runs(id_, 2, 1), own).detection[id_])


def test_an_assessment_of_tests_alone_says_what_it_rests_on(cli, tmp_path):
    assert cli("assess --tests examples/tests.csv --threat APT29 --out q1")[0] == 0
    coverage = cp.read_assessment(tmp_path / "q1/assessment.json").coverage
    assert (coverage.source, coverage.scale) == ("tests.csv", "tests")
    assert msgspec.to_builtins(coverage.tested["T1059.001"]) == {"runs": 3, "alerts": 1}
    assert set(coverage.estimated) == ATTACK.techniques.keys() - coverage.tested.keys()
    page = (tmp_path / "q1/report.html").read_text()
    assert "Your tests cover 4 of" in page
    assert not any(text in page for text in ("Scale count", "The file rates", "A scale turned"))
    shown = cli("coverage show --tests examples/tests.csv")[1]
    assert (shown.count("estimated"), shown.count("tests, 1 of 3")) == (len(coverage.estimated), 1)
