import math
import random

import msgspec
import numpy as np
import pytest

import counterplay as cp
from counterplay.nets.model.match import set_up
from counterplay.nets.simulation.simulate import RunContext
from counterplay.nets.strategies.evaluation import reward_range
from tests.support.nets import race, sketch, staged_net

QUICK = {"episodes": 20_000}


def guessing_game(sees):
    """A hidden coin leaves a hint that is right four times in five, and that no transition reads."""
    return sketch(
        "heads 4: start > heads hint ready",
        "quiet-heads 1: start > heads ready",
        "tails 4: start > tails ready",
        "false-tails 1: start > tails hint ready",
        "say-heads 1 A: ready > said-heads",
        "say-tails 1 A: ready > said-tails",
        "right-heads 1: said-heads heads > goal",
        "right-tails 1: said-tails tails > goal",
        players=[cp.Player("A", tuple(sees.split()), ("goal",))],
    )


@pytest.mark.parametrize("cost", ["linear", "exponential"])
def test_it_finds_the_best_rate_of_a_race_and_the_bound_is_tight(cost):
    net = race(cost=cost).with_player("A", prize=5 if cost == "linear" else 100)
    rates = np.linspace(1, 10, 9001)
    price = (rates - 1 if cost == "linear" else 1.75**rates - 1.75) / 10
    best = max(net.players[0].prize * rates / (rates + 3) - price)
    found = cp.optimize(net, "A", **QUICK)
    assert best - 2e-3 < found.exact_reward <= best + 1e-6 <= found.bound + 2e-6 < best + 0.1
    assert found.reward == pytest.approx(found.exact_reward, abs=4 * found.stderr)


@pytest.mark.parametrize(("sees", "chance"), [("ready", 0.5), ("ready hint", 0.8), ("ready heads", 1)])
def test_a_strategy_uses_what_its_player_sees_and_nothing_else(sees, chance):
    found = cp.optimize(guessing_game(sees), "A", **QUICK)
    assert found.exact_reward == pytest.approx(100 * chance, abs=0.15)
    assert found.bound > 99.8
    assert {place for rule in found.strategy.rules for place in rule.when} <= set(sees.split())


@pytest.mark.parametrize("max_states", [10**6, 1])
def test_it_opens_a_branch_whose_rate_starts_at_0(max_states):
    found = cp.optimize(race(rate=0), "A", max_states=max_states, **QUICK)
    assert found.strategy.rules == (cp.Rule({"win": 10}, {"start": 1}),)
    assert (found.bound is None) == (max_states == 1)


@pytest.mark.parametrize("max_states", [10**6, 1])
def test_where_no_change_pays_it_changes_nothing(max_states):
    found = cp.optimize(race().with_player("A", prize=0.1), "A", max_states=max_states, **QUICK)
    assert (found.strategy.rules, found.moves) == ((), ())


@pytest.mark.parametrize("seed", range(12))
def test_it_lies_between_changing_nothing_and_the_bound(seed):
    net = staged_net(random.Random(seed)).with_player("A", strategy=())
    found = cp.optimize(net, "A", aim="deny" if seed % 3 == 0 else None, seed=seed, **QUICK)
    assert found.static_reward - 1e-9 <= found.exact_reward <= found.bound + 1e-9


@pytest.mark.parametrize("seed", range(40))
def test_no_strategy_that_sees_everything_beats_the_bound(seed):
    draw = random.Random(seed)
    net = staged_net(draw)
    net = net.with_player(
        "A", observes=tuple(place.name for place in net.places), prize=draw.choice([3, 100])
    )
    bound = reward_range(set_up(net), "A", RunContext()).bound
    rules = [cp.Rule({}, {f"s{at}": 1, f"f{at % 4}": flag}) for at in range(5) for flag in (0, 1)]
    own, best = net.controlled_by("A"), -math.inf
    for _ in range(60):
        at, tried = draw.randrange(len(rules)), list(rules)
        rates = {
            item.name: draw.choice([0, 10, draw.uniform(0, 6)])
            for item in own
            if f"s{at // 2}" in item.inputs
        }
        tried[at] = cp.Rule(rates, rules[at].when)
        if (reward := cp.solve(net, strategies=[cp.Strategy("A", tuple(tried))]).players["A"].reward) > best:
            best, rules = reward, tried
    assert best <= bound + 1e-9


def test_a_defender_pays_at_the_last_place_that_it_sees_the_attack_pass():
    net = sketch(
        "leave 9: start > out",
        "enter 1: start > door",
        "sneak 1: door > hall",
        "steal 1: hall > loot",
        "catch 1 D: hall > caught",
        players=[cp.Player("A", goals=("loot",)), cp.Player("D", ("start", "door"), ("caught",))],
    )
    found = cp.optimize(net, "d", **QUICK)
    assert found.strategy.rules == (cp.Rule({"catch": 10}, {"door": 1}),)
    (move,) = found.moves
    assert (move.marking, move.share) == ({"door": 1}, pytest.approx(0.1, abs=0.01))


def test_the_aim_changes_the_strategy():
    net = sketch(
        "steal 1: start > loot",
        "scare 1 D: start > out",
        "catch 1 D: start > caught",
        players=[cp.Player("A", goals=("loot",)), cp.Player("D", goals=("caught",))],
    )
    rates = [
        cp.optimize(net, "D", aim=aim, **QUICK).strategy.rules[0].rates["scare"] for aim in ("goal", "deny")
    ]
    assert rates == [0, 10]


def test_it_answers_the_opponent_that_it_is_given():
    net = pennies()
    for side in ("left", "right"):
        habit = cp.Strategy("D", (cp.Rule({f"guard-{side}": 0}),))
        found = cp.optimize(net, "A", opponents=[habit], **QUICK)
        assert found.exact_reward > 99
        assert found.strategy.rules[0].rates.get(f"go-{side}", 1) > 0


def test_monte_carlo_keeps_to_the_extremes_and_finds_their_best():
    net = sketch(
        "good 1 A: start > goal",
        "bad 5 A: start > out",
        "quit 3: start > out",
        players=[cp.Player("A", (), ("goal",))],
    )
    found = cp.optimize(net, "A", method="monte-carlo", steps=1e6, **QUICK)
    assert found.strategy.rules == (cp.Rule({"good": 10, "bad": 0}),)


def test_a_seed_gives_one_strategy_for_any_number_of_workers():
    net = race().with_player("A", prize=5)
    one, two = (cp.optimize(net, "A", max_states=1, workers=workers, **QUICK) for workers in (1, 2))
    assert msgspec.structs.replace(one, seconds=0) == msgspec.structs.replace(two, seconds=0)


@pytest.mark.parametrize(
    ("name", "cost", "target"),
    [
        ("capec63", "linear", 18.37),
        ("capec66", "exponential", 42.45),
        ("capec163", "exponential", 34.22),
    ],
)
def test_it_reaches_the_reference_rewards(corpus, name, cost, target):
    found = cp.optimize(
        cp.read_net(corpus / f"nets/{name}.json"), "Attacker", cost=cost, max_states=30_000, **QUICK
    )
    assert target <= found.exact_reward <= found.bound


def pennies(left=1):
    """The attacker wins on the side that is not guarded. Changes are free."""
    free = {"change_cost": 0}
    return sketch(
        "guard-left 3 D: start > guarded-left ready",
        "guard-right 1 D: start > guarded-right ready",
        "go-left 1 A: ready > left",
        "go-right 2 A: ready > right",
        f"in-left {left}: left guarded-right > goal",
        f"slip {1 - left}: left guarded-right > caught",
        "in-right 1: right guarded-left > goal",
        "stop-left 1: left guarded-left > caught",
        "stop-right 1: right guarded-right > caught",
        players=[cp.Player("A", ("ready",), ("goal",)), cp.Player("D", ("start",), ("caught",))],
        **dict.fromkeys(("guard-left", "guard-right", "go-left", "go-right"), free),
    )


@pytest.mark.parametrize("left", [1, 0.5])
def test_matching_pennies_has_its_mixed_equilibrium(left):
    net = pennies(left)
    found = cp.find_equilibrium(net, **QUICK)
    exact = cp.solve(net, strategies=found.strategies).players
    assert exact["A"].reward == pytest.approx(100 * left / (1 + left), abs=0.5)
    for name, side in found.players.items():
        others = [strategy for strategy in found.strategies if strategy.player != name]
        pure = [cp.Strategy(name, (cp.Rule({item.name: 0}),)) for item in net.controlled_by(name)]
        best = max(cp.solve(net, strategies=[each, *others]).players[name].reward for each in pure)
        assert side.gain == pytest.approx(best - exact[name].reward, abs=0.02)
        assert side.gain <= min(side.gain_bound + 1e-9, 1.5)


def test_in_a_contest_both_rates_settle_at_the_closed_form():
    """Tullock's contest: each side's rate is the prize over four times the price."""
    players = [cp.Player(name, goals=(f"goal{name}",), prize=2) for name in "AD"]
    found = cp.find_equilibrium(
        sketch("a 1 A: start > goalA", "d 2 D: start > goalD", players=players), **QUICK
    )
    assert [[*each.rules[0].rates.values()] for each in found.strategies] == [
        [pytest.approx(5, abs=0.15)]
    ] * 2
    assert found.is_settled


LOCKED = {"modifiers": {"lock": -2}}
RETRIES = [arc for at in range(4) for arc in (f"on{at} 0 A: s{at} > s{at + 1}", f"back{at} 5: s{at} > s0")]


@pytest.mark.parametrize(
    ("arcs", "details", "cost", "reachable"),
    [
        (["go 1: s0 > s1", "back 1: s1 > s0", "win 0 A: s1 > s4"], {}, "linear", 98.9),
        (["a 0 A: s0 > s1", "b 0 A: s1 > s4"], {}, "linear", 99.9),
        (
            ["a 1 A: s0 > s1", "b 1 A: s1 > s4", "q 1: s0 >", "r 1: s1 >"],
            {"a": LOCKED, "b": LOCKED},
            "linear",
            77,
        ),
        (RETRIES, {}, "linear", 95),
        (["a 1 A: s0 > s4", "q 3: s0 >"], {"a": {"max_rate": 1000}}, "exponential", 65),
        (["a 1 A: s0 > s4", "q 3: s0 >"], {"a": {"max_rate": 1e6}}, "linear", 89),
        (["a 1e-4 A: s0 > s4", "q 3e-4: s0 >"], {"a": {"change_cost": 1000}}, "linear", 89),
    ],
    ids=["endless", "unopposed", "locked", "slow loop", "steep", "wide range", "tiny rates"],
)
def test_awkward_nets_are_solved_too(arcs, details, cost, reachable):
    net = sketch(*arcs, marked="s0 lock", players=[cp.Player("A", ("s0",), ("s4",))], **details)
    found = cp.optimize(net, "A", cost=cost, episodes=2000)
    assert reachable <= found.exact_reward <= found.bound + 1e-9
    assert found.reward == pytest.approx(found.exact_reward, abs=4 * found.stderr + 1e-6)
