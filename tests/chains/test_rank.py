import pytest
from hypothesis import given, strategies as st

import counterplay as cp
from tests.support.chains import make_attack, plain_unseen, random_attack

ATTACK = make_attack(
    {"T1001": "a", "T1002": "a", "T1003": "b", "T1004": "b", "T1005": "b"},
    {"G1": ["T1001", "T1002"], "G2": ["T1001", "T1003", "T1004"], "G3": ["T1001", "T1004"]},
)
NOTHING = cp.coverage_from_scores({})


def test_a_case_worked_by_hand():
    coverage = cp.coverage_from_scores(
        {"T1001": 0.5, "T1002": 0.2, "T1003": 0.1, "T1004": 0.7}, attack=ATTACK
    )
    ranking = cp.rank_chains(coverage, threats="G1")
    documented = 0.5 * 0.8 + 0.5 * (0.75 * 0.5 + 0.25 * 0.8)
    inferred = 0.9 / 3 + 0.3 * 2 / 3
    assert ranking.unseen == pytest.approx(documented * inferred)
    assert [(step.technique, step.inferred) for step in ranking.actors[0].steps] == [
        ("T1002", False),
        ("T1003", True),
    ]
    assert ranking.reach[1].still_unseen == pytest.approx((documented, documented * inferred))
    assert ranking.exposure["b"] == pytest.approx({"T1003": 0.6, "T1004": 0.4})


@pytest.mark.parametrize(("scores", "awareness"), [({}, 1), ({"T1004": 0.55, "T1003": 0.1}, 0)])
def test_ties_go_to_the_more_prevalent(scores, awareness):
    coverage = cp.coverage_from_scores(scores, attack=ATTACK)
    assert cp.rank_chains(coverage, threats="G2", awareness=awareness).actors[0].chain[1] == "T1004"


@given(st.randoms(use_true_random=True), st.floats(0, 1))
def test_it_equals_the_definition(draw, awareness):
    attack = random_attack(draw)
    coverage = cp.coverage_from_scores({id_: draw.random() for id_ in attack.techniques}, attack=attack)
    ranking = cp.rank_chains(coverage, threats=attack.actors, awareness=awareness, novelty=0)
    assert ranking.unseen == pytest.approx(plain_unseen(attack, attack.actors, coverage.detection, awareness))
    assert all(sum(shares.values()) == pytest.approx(1) for shares in ranking.exposure.values())


def test_a_group_has_its_campaigns_techniques(examples):
    coverage = cp.read_coverage(examples / "coverage.csv")
    assert coverage.attack.actors["G0016"].campaigns
    expected = plain_unseen(coverage.attack, ["G0016"], coverage.detection, 0.5)
    assert cp.rank_chains(coverage, threats=["G0016"], novelty=0).unseen == pytest.approx(expected)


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


def test_the_reference_values_for_sigmahq(corpus):
    ranking = cp.rank_chains(
        cp.read_coverage(corpus / "coverage/layers/sigmahq_v4.4_attack19.json"), novelty=0
    )
    assert [float(f"{level.still_unseen[-1]:.1g}") for level in ranking.reach] == [0.00006, 0.0009, 0.02]
