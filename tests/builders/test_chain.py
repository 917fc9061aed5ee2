import random

import pytest

import counterplay as cp
from tests.support.chains import make_attack, random_attack
from tests.support.nets import solve_exactly

LIKE_THE_CHAIN_MODEL = cp.PlaySettings(branches=0, success=1, give_up=0, block=1)


@pytest.mark.parametrize("seed", range(20))
def test_the_nets_exact_value_equals_the_chain_model(seed):
    draw = random.Random(seed)
    attack = random_attack(draw)
    coverage = cp.coverage_from_scores(
        {id_: 0.99 * draw.random() for id_ in attack.techniques}, attack=attack
    )
    goals, _, _ = solve_exactly(cp.net_from_chain(coverage, threats="G0", play=LIKE_THE_CHAIN_MODEL))
    assert goals["Attacker"] == pytest.approx(cp.rank_chains(coverage, threats="G0", awareness=0).unseen)


def test_a_real_actors_net_simulates_to_the_chain_model(examples):
    coverage = cp.read_coverage(examples / "coverage.csv")
    outcome = cp.simulate(cp.net_from_chain(coverage, threats="APT29", play=LIKE_THE_CHAIN_MODEL)).players[
        "Attacker"
    ]
    unseen = cp.rank_chains(coverage, threats="APT29", awareness=0).unseen
    assert outcome.goal_probability == pytest.approx(unseen, abs=4 * outcome.goal_stderr)


@pytest.mark.parametrize(("detection", "used"), [(0.4, 0.4), (1, 0.99)])
def test_one_attempt_in_closed_form(detection, used):
    coverage = cp.coverage_from_scores(
        {"T1001": detection}, attack=make_attack({"T1001": "a"}, {"G1": ["T1001"]})
    )
    goals, _, _ = solve_exactly(cp.net_from_chain(coverage, threats="G1"))
    assert goals == pytest.approx({"Attacker": (1 - 0.8 * used) * 0.7 / 1.05, "Defender": 0.8 * used / 1.05})


def test_five_branches_include_the_chains_own_and_players_see_only_their_part(examples):
    coverage = cp.read_coverage(examples / "coverage.csv")
    net = cp.net_from_chain(coverage, threats="APT29", awareness=1)
    attempts = [item.name.split("/")[:2] for item in net.transitions if item.player == "Attacker"]
    for step in cp.rank_chains(coverage, threats="APT29", awareness=1).actors[0].steps:
        assert [step.tactic, step.technique] in attempts
    assert sum(tactic == "persistence" for tactic, _ in attempts) == 5
    attacker, defender = net.players
    assert all(place.endswith("/alerted") for place in defender.observes)
    assert all(place.endswith("/failed") or "/" not in place for place in attacker.observes)
