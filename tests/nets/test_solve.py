import random

import msgspec
import pytest

import counterplay as cp
from tests.support.nets import race, random_net, sketch, solve_exactly, staged_net

A = cp.Player("A", goals=("goal",))


def figures(solution):
    return [
        solution.duration,
        *(x for at in solution.players.values() for x in (at.goal_probability, at.reward)),
    ]


@pytest.mark.parametrize("seed", range(60))
def test_it_agrees_with_a_plain_solver(seed):
    net = random_net(random.Random(seed))
    goals, rewards, duration = solve_exactly(net)
    expected = [duration, *(x for name in goals for x in (goals[name], rewards[name]))]
    assert figures(cp.solve(net)) == pytest.approx(expected, abs=1e-10)


def test_the_reductions_change_nothing_but_the_size():
    reduced_states = whole_states = 0
    for seed in range(300):
        net = staged_net(random.Random(seed))
        reduced, whole = cp.solve(net), cp.solve(net, reduce=False)
        assert figures(reduced) == pytest.approx(figures(whole), abs=1e-10), seed
        assert reduced.residual < 1e-12
        reduced_states, whole_states = reduced_states + reduced.states, whole_states + whole.states
    assert reduced_states < 0.7 * whole_states


@pytest.mark.parametrize("seed", range(30))
def test_capping_unbounded_flags_agrees_with_simulation(seed):
    net = staged_net(random.Random(seed))
    taken = {place for item in net.transitions for place in item.inputs}
    places = tuple(at if at.name in taken else msgspec.structs.replace(at, bound=None) for at in net.places)
    net = msgspec.structs.replace(net, places=places)
    exact, played = cp.solve(net), cp.simulate(net, episodes=200_000, seed=seed)
    for name, outcome in played.players.items():
        assert outcome.reward == pytest.approx(exact.players[name].reward, abs=4.5 * outcome.stderr + 2e-3)


@pytest.mark.parametrize(
    ("name", "attacker", "defender", "most_states"),
    [
        ("capec63", 0.150574601, 0.140816466, 34_594),
        ("capec66", 0.424579774, 0.335923431, 32_105),
        ("capec163", 0.335657475, 0.300070337, 8_043),
        ("example_net", 0.390371745, 0, 100),
    ],
)
def test_the_published_nets_have_their_values(corpus, name, attacker, defender, most_states):
    solution = cp.solve(cp.read_net(corpus / f"nets/{name}.json"))
    chances = [outcome.goal_probability for outcome in solution.players.values()]
    assert chances == pytest.approx([attacker, defender], abs=1e-9)
    assert solution.states <= most_states


def test_a_race_has_its_closed_form():
    solution = cp.solve(race(), strategies=[cp.Strategy("A", (cp.Rule({"win": 3}),))], cost="exponential")
    assert figures(solution) == pytest.approx([1 / 6, 0.5, 50 - (1.75**3 - 1.75) / 10])
    assert solution.stuck == pytest.approx(0.5)


def test_a_slow_loop_is_the_gamblers_ruin():
    net = sketch(
        "up 1: theirs > mine",
        "down 1: mine > theirs",
        "win 1: > goal",
        marked="mine " * 100 + "theirs " * 300,
        players=[A],
        up={"inputs": {"theirs": 1, "mine": 1}, "outputs": {"mine": 2}},
        down={"inputs": {"theirs": 1, "mine": 1}, "outputs": {"theirs": 2}},
        win={"inputs": {"mine": 400}},
    )
    solution = cp.solve(net)
    assert figures(solution)[:2] == pytest.approx([100 * 300 / 2 + 0.25, 0.25], rel=1e-9)


@pytest.mark.parametrize("loop", [["spin 1: a > a"], ["there 1: a > b", "back 1: b > a"]])
def test_an_endless_loop_is_reported_and_never_wins(loop):
    net = sketch("win 1: start > goal", "fall 3: start > a", *loop, players=[A])
    solution = cp.solve(net)
    assert (solution.players["A"].reward, solution.endless) == pytest.approx((25, 0.75))
    assert (solution.duration, solution.stuck) == (None, 0)


def test_paying_for_ever_is_refused():
    with pytest.raises(cp.InputError, match="pays for ever"):
        cp.solve(sketch("spin 1 A: start > start", players=[A], spin={"fire_cost": 1}))


def test_past_the_limit_it_points_to_simulate():
    queue = sketch("come 2: > queue", "go 1: queue >", players=[A])
    with pytest.raises(cp.InputError, match=r"limit of 50,000 states.*net simulate"):
        cp.solve(queue, max_states=50_000)
    assert cp.solve(race(), max_states=3).states == 3
    with pytest.raises(cp.InputError, match="limit of 2 states"):
        cp.solve(race(), max_states=2)
