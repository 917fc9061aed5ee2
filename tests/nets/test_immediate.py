import random

import msgspec
import numpy as np
import pytest

import counterplay as cp
from tests.support.nets import random_net, sketch, solve_exactly, staged_net, with_priorities

PLAYERS = (cp.Player("A", ("start", "fork"), ("won",)), cp.Player("B", goals=("lost",)))
# After a mean wait of 1/2, only the two of priority 2 race, and `win` takes 3 parts of 4.
FORK = sketch(
    "go 2 A: start > fork",
    "win 3: fork > won",
    "lose 1: fork > lost",
    "low 1000: fork > lost",
    "timed 1000: fork > lost",
    players=PLAYERS,
    win={"priority": 2},
    lose={"priority": 2},
    low={"priority": 1},
)


def test_the_highest_priority_races_by_weight_and_takes_no_time():
    solved, played = cp.solve(FORK), cp.simulate(FORK, episodes=20_000)
    assert (solved.players["A"].goal_probability, solved.duration) == pytest.approx((0.75, 0.5))
    assert played.players["A"].goal_probability == pytest.approx(0.75, abs=0.015)
    assert (played.fired["low"], played.fired["timed"], played.duration) == (0, 0, 0.5)


def test_pre_emption_reaches_across_the_net_and_shapes_the_markings():
    net = sketch("now 1: a > b", "later 1: c > d", marked="a c", now={"priority": 1})
    assert cp.check_net(net, count_markings=True).markings == 3  # Never a with d.
    assert {at.names for at in cp.check_net(FORK).findings} == {("low",), ("timed",)}


def test_a_disabled_immediate_transition_pre_empts_nothing():
    details = {"priority": 1, "inhibitors": {"flag": 1}}
    net = sketch(
        "win 4: start > won", "lose 1: start > lost", players=PLAYERS[1:], marked="start flag", lose=details
    )
    assert (cp.solve(net).players["B"].goal_probability, cp.simulate(net, episodes=9).duration) == (0, 0.25)


def test_a_crowded_net_obeys_priority():
    arcs = [f"t{at} 5: p{at} > lost" for at in range(40)]
    marked = " ".join(["start", "fork", *(f"p{at}" for at in range(40))])
    net = sketch(*arcs, "win 0.01: start > won", players=PLAYERS, marked=marked, win={"priority": 1})
    assert cp.simulate(net, episodes=200).players["A"].goal_probability == 1


@pytest.mark.parametrize("seed", range(24))
def test_both_engines_agree_with_brute_force(seed):
    draw = random.Random(seed)
    net = with_priorities(staged_net(draw) if seed % 2 else random_net(draw), draw)
    solved = cp.solve(net, reduce=False) if seed % 2 else None
    if solved and solved.endless:  # A loop of immediate transitions; the reference cannot solve those.
        assert cp.solve(net).endless == pytest.approx(solved.endless)
        return
    goals, rewards, duration = solve_exactly(net)
    solved, played = cp.solve(net), cp.simulate(net, episodes=20_000, seed=seed)
    assert solved.duration == pytest.approx(duration, abs=1e-9)
    assert played.duration == pytest.approx(duration, abs=5 * played.duration_stderr + 1e-3)
    for name, outcome in solved.players.items():
        assert (outcome.goal_probability, outcome.reward) == pytest.approx(
            (goals[name], rewards[name]), abs=1e-9
        )
        assert played.players[name].goal_probability == pytest.approx(goals[name], abs=0.02)


def test_weights_have_slopes():
    slopes = {at.transition: at.slope["A"] for at in cp.sensitivity(FORK).rates}
    assert slopes == pytest.approx({"win": 1 / 16, "lose": -3 / 16, "go": 0, "low": 0, "timed": 0})


@pytest.mark.parametrize("fault", [{"player": "A"}, {"modifiers": {"start": 1}}, {"rate": 0}])
def test_a_weight_is_fixed(fault):
    faulty = msgspec.structs.replace(FORK.transitions[1], **fault)
    with pytest.raises(cp.InputError, match=r"transition 'win': an immediate transition has a fixed weight"):
        cp.solve(msgspec.structs.replace(FORK, transitions=(FORK.transitions[0], faulty)))


def test_a_net_that_never_ends_is_played_less_by_default():
    ring = sketch("there 1: start > far", "back 1: far > start")
    played = cp.simulate(ring, max_steps=10)
    assert (played.episodes, played.firings, "`episodes=`" in played.notes[-1]) == (1000, 10_000, True)
    assert cp.simulate(ring, episodes=2000, max_steps=10).episodes == 2000


def test_an_environment_plays_by_the_same_rule():
    env = cp.NetVectorEnv(FORK, "A", num_envs=4000)
    env.reset(seed=0)
    keep = np.full(env.action_space.shape, 2, np.float32)
    env.step(keep)
    _, rewards, terminated, _, _ = env.step(keep)
    assert (terminated.all(), rewards.mean()) == (True, pytest.approx(75, abs=3))
