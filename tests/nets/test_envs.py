import copy
import random

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, strategies as st

import counterplay as cp
from tests.support.nets import race, sketch, staged_net

# The paper's actions are rates in their own units, and the checkers advise [-1, 1].
pytestmark = pytest.mark.filterwarnings("error", "ignore:.*symmetric and normalized")

ID = "counterplay.gym:counterplay/Net-v0"
KINDS = [
    cp.Actions(),
    cp.Actions("changes"),
    cp.Actions("changes", by_cost=True, cued=True),
    cp.Actions("update"),
    cp.Actions("update", values=(0, 10), update="set", per_firing=3),
    cp.Actions("pair"),
]


def treadmill(rates=(2, 4)):
    arcs = [f"t{at} {rate} A: start > start" for at, rate in enumerate(rates)]
    return sketch(*arcs, "tick 1: start > start", players=[cp.Player("A", ("start",))])


def stepped(actions, *moves, cost="linear"):
    """The rates after the moves, and what they cost."""
    env = cp.NetEnv(treadmill(), "A", actions=actions, cost=cost)
    env.reset(seed=0)
    steps = [env.step(move) for move in moves]
    return steps[-1][0][1:].tolist(), -sum(step[1] for step in steps)


def mean_return(env, policy, steps):
    """And its standard error, over each copy's first episode."""
    observations, _ = env.reset(seed=1)
    totals, running = np.zeros(env.num_envs), np.ones(env.num_envs, bool)
    for _ in range(steps):
        observations, rewards, terminated, truncated, _ = env.step(policy(observations))
        totals += rewards * running
        running &= ~(terminated | truncated)
    assert not running.any()
    return totals.mean(), totals.std() / env.num_envs**0.5


@pytest.mark.parametrize("actions", KINDS)
@pytest.mark.parametrize("rollouts", [0, 4])
def test_each_passes_its_librarys_checker(examples, actions, rollouts):
    path, options = examples / "phishing.toml", {"actions": actions, "rollouts": rollouts}
    check_env(gymnasium.make(ID, net=path, player="Attacker", **options).unwrapped)
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(
        gymnasium.make_vec(ID, 5, net=path, player="Attacker", **options)
    )
    assert isinstance(vector.unwrapped, cp.NetVectorEnv)
    vector.reset(seed=0)
    assert all(vector.step(vector.action_space.sample())[0] in vector.observation_space for _ in range(50))


@pytest.mark.parametrize("actions", KINDS)
@pytest.mark.parametrize("rollouts", [0, 4])
def test_the_parallel_one_passes_pettingzoos_checkers(examples, actions, rollouts):
    checkers, net = pytest.importorskip("pettingzoo.test"), cp.read_net(examples / "phishing.toml")
    checkers.parallel_api_test(cp.NetParallelEnv(net, actions=actions, rollouts=rollouts))
    checkers.parallel_seed_test(lambda: cp.NetParallelEnv(net, actions=actions, rollouts=rollouts))


def test_the_papers_numbers_of_actions():
    net = treadmill([1] * 16)
    assert [cp.NetEnv(net, "A", actions=cp.Actions(kind)).action_space.n for kind in ("update", "pair")] == [
        65,
        2881,
    ]


@pytest.mark.parametrize(
    ("actions", "move", "rates", "cost"),
    [
        (cp.Actions(), [3, 1], [3, 1], 0.4),
        (cp.Actions(), [99, -5], [10, 0], 1.2),
        (cp.Actions("changes"), [1, -3], [3, 1], 0.4),
        (cp.Actions("changes"), [np.inf, -9], [10, 0], 1.2),
        (cp.Actions("update"), 0, [2, 4], 0),
        (cp.Actions("update"), 2, [1, 4], 0.1),
        (cp.Actions("update"), 8, [2, 10], 0.6),
        (cp.Actions("update", values=(0, 10), update="set"), 2, [10, 4], 0.8),
        (cp.Actions("pair"), 1, [2, 0], 0.4),
        (cp.Actions("pair"), 24, [8, 10], 1.2),
    ],
)
def test_actions_change_rates_as_in_the_paper(actions, move, rates, cost):
    assert stepped(actions, move) == (rates, pytest.approx(cost))


@given(st.lists(st.floats(2, 10, width=32), min_size=1, max_size=8))
def test_an_exponential_rise_costs_the_same_in_any_number_of_steps(stops):
    _, cost = stepped(cp.Actions(), *([stop, 4] for stop in sorted(stops)), cost="exponential")
    assert cost == pytest.approx((1.75 ** max(stops) - 1.75**2) / 10, abs=1e-9)


def test_a_rise_by_cost_costs_what_it_says():
    assert stepped(cp.Actions("changes", by_cost=True), [3, -1], cost="exponential")[1] == pytest.approx(0.4)


def test_several_updates_come_before_one_firing():
    env = cp.NetEnv(race(), "A", actions=cp.Actions("update", per_firing=3))
    for moves in ([3, 3, 3], [3, 0]):
        env.reset(seed=0)
        assert [env.step(move)[2] for move in moves] == [False] * (len(moves) - 1) + [True]


def test_a_cued_agent_acts_only_where_its_rates_are_about_to_race():
    net = sketch(
        "a 1: start > x",
        "b 1: x > y",
        "c 1: y > door",
        "win 1 A: door > goal",
        players=[cp.Player("A", ("door",), ("goal",))],
    )
    env = cp.NetEnv(net, "A", actions=cp.Actions(cued=True))
    env.reset(seed=0)
    assert [(seen.tolist(), reward) for seen, reward, *_ in (env.step([6]), env.step([6]))] == [
        ([1, 1], 0),
        ([0, 6], 99.5),
    ]


def test_nothing_hidden_shows():
    pytest.importorskip("pettingzoo")
    net = sketch(
        "heads 1: start > heads",
        "tails 1 D: start > tails",
        "spin 1 A: >",
        players=[cp.Player("A"), cp.Player("D", ("tails",))],
    )
    env = cp.NetParallelEnv(net)
    for seed in range(10):
        first, first_info = env.reset(seed)
        seen, rewards, _, _, info = env.step({"A": [1], "D": [seed]})
        assert (first["A"].tolist(), seen["A"].tolist(), rewards["A"], first_info["A"], info["A"]) == (
            [1],
            [1],
            0,
            {},
            {},
        )


def test_truncation_is_not_termination():
    env = cp.NetEnv(treadmill(), "A", max_steps=2)
    env.reset(seed=0)
    assert [env.step([2, 4])[2:4] for _ in range(2)] == [(False, False), (False, True)]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([2, 4])
    env = cp.NetEnv(race(), "A", max_steps=1)
    for seed in range(10):
        env.reset(seed=seed)
        assert env.step([3])[2:4] == (True, False)


@pytest.mark.parametrize(
    ("actions", "move"),
    [(cp.Actions(), [np.nan, 1]), (cp.Actions(), [1]), *((cp.Actions("update"), at) for at in (9, -1, 0.5))],
)
def test_a_bad_action_is_refused(actions, move):
    with pytest.raises(cp.InputError, match="action"):
        stepped(actions, move)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("rollouts", "credit"), [(0, "step"), (8, "step"), (8, "action")])
def test_returns_agree_with_the_exact_solver(seed, rollouts, credit):
    """Roll-out rewards add up to the gain over changing nothing."""
    net = staged_net(random.Random(seed)).with_player("A", strategy=())
    env = cp.NetVectorEnv(net, "A", 20_000, rollouts=rollouts, credit=credit)
    rates = {name: float(1 + at % 3) for at, name in enumerate(env.controls)}
    mean, stderr = mean_return(env, lambda _: np.tile([*rates.values()], (env.num_envs, 1)), 150)
    expected = cp.solve(net, strategies=[cp.Strategy("A", (cp.Rule(rates),))]).players["A"].reward
    assert mean == pytest.approx(
        expected - bool(rollouts) * cp.solve(net).players["A"].reward, abs=4.5 * stderr + 1e-3
    )


@pytest.mark.parametrize("actions", KINDS)
def test_a_policy_plays_in_the_kernel_as_it_does_from_outside(examples, actions):
    net, draw = cp.read_net(examples / "phishing.toml"), np.random.default_rng(3)
    env = cp.NetVectorEnv(net, "Attacker", 50_000, actions=actions, cost="exponential")
    first, last = (
        draw.normal(size=(5, 8)).astype("f4"),
        draw.normal(0.1, 0.2, (9, actions.count(2))).astype("f4"),
    )

    def think(seen):
        outputs = np.maximum(seen @ first[:-1] + first[-1], 0) @ last[:-1] + last[-1]
        return outputs.argmax(axis=1) if actions.is_discrete else outputs

    policy = cp.Policy("Attacker", env.observes, env.controls, actions, (first, last))
    inside = cp.simulate(net, strategies=[policy], cost="exponential", episodes=200_000).players["Attacker"]
    mean, stderr = mean_return(env, think, 120)
    assert mean == pytest.approx(inside.reward, abs=4.5 * np.hypot(stderr, inside.stderr))


def test_a_policy_can_be_the_opponent(examples):
    net = cp.read_net(examples / "phishing.toml")
    policy = cp.read_strategy(examples.parent / "tests/stored/policy-1.safetensors", net)
    env = cp.NetVectorEnv(net, "Defender", 50_000, opponents=[policy])
    mean, stderr = mean_return(env, lambda seen: seen[:, 1:], 120)
    assert mean == pytest.approx(
        cp.simulate(net, strategies=[policy]).players["Defender"].reward, abs=4.5 * stderr
    )


def test_copies_and_threads_change_nothing(examples):
    net = cp.read_net(examples / "phishing.toml")
    one, two = (cp.NetVectorEnv(net, "Attacker", 512, rollouts=32, workers=workers) for workers in (1, 2))
    one.reset(seed=5), two.reset(seed=5)
    envs = one, two, copy.deepcopy(two)
    for _ in range(10):
        rewards = [env.step(np.ones((512, 2)))[1].tolist() for env in envs]
        assert rewards[0] == rewards[1] == rewards[2]
