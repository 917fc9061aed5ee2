import math

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.knowledge.habits import fitted_habits
from counterplay.knowledge.measured import measured
from tests.support.chains import make_attack, plain_unseen, random_attack, stages_of

ATTACK = make_attack(
    {"T9001": "a", "T9002": "a", "T9003": "b", "T9004": "b", "T9005": "b"},
    {"G1": ["T9001", "T9002"], "G2": ["T9001", "T9003", "T9004"], "G3": ["T9001", "T9004"]},
)
NOTHING = cp.coverage_from_scores({})


def test_a_case_worked_by_hand():
    """With sure alerts, an attack is unseen if it takes no step by a detected technique."""
    coverage = cp.coverage_from_scores({"T9001": 1, "T9004": 1}, attack=ATTACK)
    ranking = cp.rank_chains(coverage, threats="G1", awareness=0.5)
    shares, steps = fitted_habits().shares, fitted_habits().steps(ranking.stages)[:, 0]

    def with_no_step_among(share):
        empty = shares @ np.exp(-2 * steps)
        return (shares @ np.exp(-share * steps) - empty) / (1 - empty)

    # Three of four steps at the first stage go by T9001. G1 has no second, where two of three go by T9004.
    by_habit, aware = with_no_step_among(3 / 4 + 2 / 3), with_no_step_among(2 / 3)
    assert ranking.unseen == pytest.approx((by_habit + aware) / 2)
    assert (ranking.unseen_low, ranking.unseen_high) == pytest.approx((ranking.unseen,) * 2)
    assert ranking.reach[0].still_unseen == pytest.approx((with_no_step_among(3 / 4), by_habit))
    assert ranking.reach[2].still_unseen == pytest.approx((1, aware))
    steps = ranking.actors[0].steps
    assert [(step.technique, step.inferred) for step in steps] == [("T9002", False), ("T9003", True)]
    assert math.prod(step.survival for step in steps) == pytest.approx(ranking.unseen)


@pytest.mark.parametrize("awareness", [0, 1])
def test_a_technique_that_serves_several_tactics_is_one_chance(awareness):
    attack = make_attack({"T9001": "abc"}, {"G1": ["T9001"]})
    coverage = cp.coverage_from_scores({"T9001": 0.6}, attack=attack)
    assert cp.rank_chains(coverage, threats="G1", awareness=awareness).unseen == pytest.approx(0.4, abs=1e-4)


def test_an_aware_attacker_takes_a_gap_in_any_of_its_tactics():
    attack = make_attack({"T9001": "ab", "T9002": "a", "T9003": "b"}, {"G1": ["T9001", "T9002", "T9003"]})
    coverage = cp.coverage_from_scores({"T9002": 0.9, "T9003": 0.9}, attack=attack)
    worst = cp.rank_chains(coverage, threats="G1", awareness=1).actors[0]
    assert (worst.unseen, worst.chain) == (pytest.approx(1), ("T9001", "T9001"))


def test_ties_go_to_the_more_prevalent():
    coverage = cp.coverage_from_scores({}, attack=ATTACK)
    assert cp.rank_chains(coverage, threats="G2", awareness=1).actors[0].chain[1] == "T9004"


def random_coverage(draw):
    attack = random_attack(draw)
    scores = {id_: draw.choice([0, 1, draw.random(), draw.random()]) for id_ in attack.techniques}
    coverage = cp.coverage_from_scores(scores, attack=attack)
    return msgspec.structs.replace(coverage, scaled=frozenset(draw.sample(list(scores), draw.randint(0, 3))))


@given(st.randoms(use_true_random=True), st.floats(0, 1))
def test_it_equals_the_definition(draw, awareness):
    coverage = random_coverage(draw)
    attack = coverage.attack
    ranking = cp.rank_chains(coverage, threats=attack.actors, awareness=awareness, novelty=0)
    expected = plain_unseen(attack, attack.actors, coverage.detection, awareness, coverage.scaled)
    assert ranking.unseen == pytest.approx(expected)
    assert ranking.unseen_low <= ranking.unseen <= ranking.unseen_high
    by_habit, _, aware = (level.still_unseen[-1] for level in ranking.reach)
    assert ranking.unseen == pytest.approx((1 - awareness) * by_habit + awareness * aware)
    assert by_habit <= aware + 1e-12


@settings(max_examples=50)
@given(st.randoms(use_true_random=True), st.floats(0, 1))
def test_a_better_detection_never_makes_it_worse(draw, awareness):
    coverage = random_coverage(draw)
    better = coverage.raised({draw.choice(list(coverage.detection)): draw.random()})
    before, after = (
        cp.rank_chains(each, threats=each.attack.actors, awareness=awareness) for each in (coverage, better)
    )
    assert after.unseen <= before.unseen + 1e-12 and after.unseen_high <= before.unseen_high + 1e-12


def test_it_agrees_with_simulated_attacks(examples):
    """Each attack draws a team, a length, steps and alerts, so this checks the quadrature too."""
    coverage, draw, count = cp.read_coverage(examples / "coverage.csv"), np.random.default_rng(0), 200_000
    coverage = coverage.raised(dict.fromkeys(coverage.detection, 0.25))
    stages, habits, rho = (
        stages_of(coverage.attack, coverage.attack.actors["G0016"], "Windows"),
        fitted_habits(),
        measured().level,
    )
    means = habits.steps(list(stages))[draw.choice(len(habits.shares), count, p=habits.shares)]
    used, by_stage = {}, {}
    for (tactic, (shares, _)), steps in zip(stages.items(), draw.poisson(means).T, strict=True):
        for id_, times in zip(shares, draw.multinomial(steps, list(shares.values())).T, strict=True):
            by_stage[tactic.key, id_] = times > 0
            used[id_] = used.get(id_, False) | (times > 0)
    level, is_attack = draw.normal(size=count), np.any(list(used.values()), axis=0)
    is_unseen = is_attack.copy()
    for id_, is_used in used.items():
        latent = rho**0.5 * level + (1 - rho) ** 0.5 * draw.normal(size=count)
        is_unseen &= ~is_used | (latent > np.quantile(latent, coverage.detection[id_]))

    ranking = cp.rank_chains(coverage, threats="G0016", platforms="Windows", awareness=0)
    assert ranking.unseen == pytest.approx(is_unseen[is_attack].mean(), rel=0.03)
    for end, at in ((ranking.unseen_low, -1.2816), (ranking.unseen_high, 1.2816)):
        assert end == pytest.approx(is_unseen[is_attack & (abs(level - at) < 0.1)].mean(), abs=0.015)
    for (key, id_), is_used in by_stage.items():
        assert ranking.exposure[key][id_] == pytest.approx(is_used[is_unseen].mean(), abs=0.015)


def test_a_scale_adds_doubt_and_a_further_source_does_no_harm(write):
    counted = cp.coverage_from_scores(dict.fromkeys(NOTHING.detection, 3), scale="count")
    stated = cp.coverage_from_scores(counted.detection)
    wide, narrow = cp.rank_chains(counted), cp.rank_chains(stated)
    assert wide.unseen_low < narrow.unseen_low < narrow.unseen_high < wide.unseen_high
    sheet = write("technique,detection\n" + "".join(f"{id_},30%\n" for id_ in NOTHING.detection), "a.csv")
    both = cp.read_coverage([sheet, write("technique,rules\nT1082,9\n", "b.csv")])
    assert cp.rank_chains(both).unseen < cp.rank_chains(cp.read_coverage(sheet)).unseen


def test_attacks_by_habit_skip_tactics_and_repeat_them():
    steps = {
        key: sum(shares.values()) for key, shares in cp.rank_chains(NOTHING, awareness=0).exposure.items()
    }
    assert steps["lateral-movement"] < 0.5 and steps["discovery"] > 1.3


def test_a_bare_parent_stands_for_its_sub_techniques():
    uses = {"G1": ["T9001"], "G2": ["T9001", "T9001.001"], "G3": ["T9001.002"]}
    attack = make_attack(dict.fromkeys(["T9001", "T9001.001", "T9001.002"], "a"), uses)
    coverage = cp.coverage_from_scores({}, attack=attack)
    assert len(cp.rank_chains(coverage, threats="G1", novelty=0).exposure["a"]) == 3
    assert len(cp.rank_chains(coverage, threats="G2", novelty=0).exposure["a"]) == 2


def test_a_group_has_its_campaigns_techniques(examples):
    coverage = cp.read_coverage(examples / "coverage.csv")
    assert coverage.attack.actors["G0016"].campaigns
    expected = plain_unseen(coverage.attack, ["G0016"], coverage.detection, 0, platform="Windows")
    assert cp.rank_chains(
        coverage, threats=["G0016"], platforms="Windows", awareness=0
    ).unseen == pytest.approx(expected)


def test_threats_by_id_name_or_alias():
    ranking = cp.rank_chains(NOTHING, threats=["g0016", "apt 29", "Cozy Bear", "mimikatz", "G0074"])
    assert sorted(actor.id for actor in ranking.actors) == ["G0016", "G0035", "S0002"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"threats": ["Lazerus Group"]}, "Did you mean 'Lazarus Group'"),
        ({"threats": ["UAC-0056"]}, "G1003.*G1031"),
        ({"platforms": ["Windoze"]}, "Did you mean 'Windows'"),
        ({"platforms": ["PRE"]}, "no actor uses"),
        ({"awareness": 1.5}, "between 0 and 1"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.rank_chains(NOTHING, **options)


def test_a_platform_narrows_the_techniques():
    ranking = cp.rank_chains(NOTHING, platforms=["saas"])
    used = {id_ for shares in ranking.exposure.values() for id_ in shares}
    assert all("SaaS" in NOTHING.attack.techniques[id_].platforms for id_ in used)
    assert "Command and Control" in ranking.notes[0]


def test_sigmahq_is_within_the_range_that_measurements_allow(corpus):
    ranking = cp.rank_chains(cp.read_coverage(corpus / "coverage/layers/sigmahq_v4.4_attack19.json"))
    assert 0.02 < ranking.unseen < 0.28 and ranking.unseen_low < 0.12 < ranking.unseen_high
