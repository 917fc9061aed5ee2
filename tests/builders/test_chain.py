import math
import random

import pytest

import counterplay as cp
from tests.support.chains import make_attack, random_attack
from tests.support.nets import solve_exactly

EVERY_ALERT_ENDS_IT = cp.PlaySettings(branches=1, success=1, give_up=0, block=1)


def passing(coverage, threat):
    """The chain's chance of no alert, where each technique is one independent chance of one."""
    chain = cp.rank_chains(coverage, threats=threat).actors[0].chain
    return math.prod(1 - coverage.detection[id_] for id_ in set(chain))


@pytest.mark.parametrize("seed", range(20))
def test_the_nets_exact_value_is_that_of_the_chain(seed):
    draw = random.Random(seed)
    attack = random_attack(draw)
    coverage = cp.coverage_from_scores(
        {id_: 0.99 * draw.random() for id_ in attack.techniques}, attack=attack
    )
    goals, _, _ = solve_exactly(cp.net_from_chain(coverage, threats="G0", play=EVERY_ALERT_ENDS_IT))
    assert goals["Attacker"] == pytest.approx(passing(coverage, "G0"))


def test_a_real_actors_net_simulates_to_its_chain():
    coverage = cp.coverage_from_scores(dict.fromkeys(cp.read_attack().techniques, 0.1))
    net = cp.net_from_chain(coverage, threats="APT29", play=EVERY_ALERT_ENDS_IT)
    outcome = cp.simulate(net).players["Attacker"]
    assert outcome.goal_probability == pytest.approx(passing(coverage, "APT29"), abs=4 * outcome.goal_stderr)


def test_a_technique_of_two_stages_has_one_phase():
    attack = make_attack({"T1001": "ab", "T1002": "c"}, {"G1": ["T1001", "T1002"]})
    net = cp.net_from_chain(cp.coverage_from_scores({"T1001": 0.5}, attack=attack), threats="G1")
    attempts = [item.name for item in net.transitions if item.player == "Attacker"]
    assert attempts == ["a/T1001/attempt", "c/T1002/attempt"]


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
    steps = cp.rank_chains(coverage, threats="APT29", awareness=1).actors[0].steps
    first_stage = {step.technique: step.tactic for step in reversed(steps)}
    assert all([tactic, technique] in attempts for technique, tactic in first_stage.items())
    assert {tactic for tactic, _ in attempts} == set(first_stage.values())
    assert len({technique for _, technique in attempts}) == len(attempts)
    assert sum(tactic == "execution" for tactic, _ in attempts) == 5
    attacker, defender = net.players
    assert all(place.endswith("/alerted") for place in defender.observes)
    assert all(place.endswith("/failed") or "/" not in place for place in attacker.observes)
