import random

import pytest
from msgspec.structs import replace

import counterplay as cp
from counterplay.nets.model.flow import Flow, phases_by_name
from tests.support.nets import race, random_net, sketch, solve_exactly, staged_net

HOWS = ("sequence", "alternatives", "parallel")


def expected(how, first, second):
    """The chances of the lead's goal and of another player's, from those of the parts."""
    (a, b), (c, d) = ((part["A"], part["B"]) for part in (first, second))
    return {
        "sequence": (a * c, b + a * d),
        "alternatives": ((a + c) / 2, (b + d) / 2),
        "parallel": (a * c, 1 - (1 - b) * (1 - d)),
    }[how]


def duel(draw, seed):
    """Nets with several tokens, flags, bounds and strategies, in which only A and B can win."""
    net = staged_net(draw) if seed % 2 else random_net(draw).with_player("C", goals=())
    return replace(net, cost="linear", players=tuple(replace(at, prize=100) for at in net.players))


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("seed", range(12))
def test_composed_values_follow_from_the_parts(how, seed):
    draw = random.Random(seed)
    parts = duel(draw, seed), duel(draw, seed // 2)
    (first, paid, time), (second, more_paid, more_time) = map(solve_exactly, parts)
    solved = cp.solve(cp.compose_nets(parts, how, player="A"))
    chances = [solved.players[name].goal_probability for name in "AB"]
    assert chances == pytest.approx(expected(how, first, second), abs=1e-9)
    rewards = [solved.players[name].reward for name in "AB"]
    if how == "sequence":
        goes_on = first["A"]
        assert solved.duration == pytest.approx(time + goes_on * more_time)
        assert rewards == pytest.approx(
            [paid["A"] + goes_on * (more_paid["A"] - 100), paid["B"] + goes_on * more_paid["B"]]
        )
    if how == "alternatives":
        assert solved.duration == pytest.approx(1 + (time + more_time) / 2)
        assert rewards == pytest.approx([(paid[name] + more_paid[name]) / 2 for name in "AB"])


def test_parallel_parts_take_the_longer_of_their_times():
    def wait(rate):
        return sketch(f"go {rate}: start > goal", players=[cp.Player("A", goals=("goal",))])

    assert cp.solve(cp.compose_nets([wait(2), wait(3)], "parallel")).duration == pytest.approx(
        1 / 2 + 1 / 3 - 1 / 5
    )


@pytest.mark.parametrize("how", HOWS)
def test_a_part_acts_only_in_its_turn(how):
    """B's transition needs no token, so it could fire before its part starts or after it is passed."""
    players = [cp.Player("A", goals=("goal",)), cp.Player("B", goals=("caught",))]
    part, chances = (
        sketch("go 3: start > goal", "patrol 1: > caught", players=players),
        {"A": 0.75, "B": 0.25},
    )
    played = cp.simulate(cp.compose_nets([part, part], how), episodes=20_000).players
    assert [played[name].goal_probability for name in "AB"] == pytest.approx(
        expected(how, chances, chances), abs=0.015
    )


def test_the_attacker_can_pick_the_better_alternative():
    net = cp.compose_nets([race(rate=1), race(rate=9)], "alternatives", names=["hard", "easy"])
    picky = cp.Strategy("A", (cp.Rule({"choose/hard": 0}, {"start": 1}),))
    assert cp.solve(net, strategies=[picky]).players["A"].goal_probability == pytest.approx(0.75)


def test_composed_nets_compose_again_and_keep_their_phases(examples):
    capec = cp.read_capec(examples / "capec.json")
    lure, reuse = (cp.net_from_capec(number, capec=capec) for number in (9001, 9002))
    one, other = (cp.solve(net).players["Attacker"].goal_probability for net in (lure, reuse))
    either = cp.compose_nets([lure, reuse], "alternatives", names=["a", "b"])
    whole = cp.compose_nets([either, cp.compose_nets([reuse] * 2, "parallel")], names=["in", "on"])
    assert cp.solve(whole).players["Attacker"].goal_probability == pytest.approx((one + other) / 2 * other**2)
    assert cp.check_net(whole).findings == ()
    assert {"in:choose", "in:a:Explore", "in:b:Exploit"} <= phases_by_name(Flow(whole)).keys()


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (sketch("t 1: start > end"), "part 'part2': no player has a goal"),
        (sketch("t 1: start > end", players=[cp.Player("Z", goals=("end",))]), "no player 'A'"),
        (race().with_player("A", goals=("start",)), "marked at the start"),
        (race().with_player("A", prize=5), "the prize of 'A' is '5', and in 'part1'"),
        (race(cost="exponential"), "the cost is 'exponential'"),
        (None, "two nets or more"),
    ],
)
def test_parts_that_do_not_fit_are_named(other, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.compose_nets([race(), other] if other else [race()])


def test_strategies_in_parallel_have_a_limit():
    with pytest.raises(cp.InputError, match="limit is 10,000"):
        cp.compose_nets([race(cp.Rule({"win": 2}))] * 14, "parallel")
