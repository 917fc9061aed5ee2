import random
import threading
import tracemalloc

import msgspec
import numba
import numpy as np
import pytest

import counterplay as cp
from counterplay.nets.simulation.firing import draw
from tests.support.nets import race, random_net, sketch, solve_exactly

ENDLESS = cp.Net((cp.Place("p"),), (cp.Transition("source", 1, outputs={"p": 1}),), (cp.Player("A"),))


@pytest.mark.parametrize("seed", range(60))
def test_it_agrees_with_the_exact_chain_on_random_nets(seed):
    net = random_net(random.Random(seed))
    goals, rewards, duration = solve_exactly(net)
    result = cp.simulate(net, episodes=200_000, seed=seed)
    assert result.duration == pytest.approx(duration, abs=4.5 * result.duration_stderr + 1e-4)
    for name, outcome in result.players.items():
        assert outcome.goal_probability == pytest.approx(goals[name], abs=4.5 * outcome.goal_stderr + 2e-5)
        assert outcome.reward == pytest.approx(rewards[name], abs=4.5 * outcome.stderr + 2e-3)


@pytest.mark.parametrize(
    ("name", "attacker", "defender"),
    [
        ("capec63", 0.150574601, 0.140816466),
        ("capec66", 0.424579774, 0.335923431),
        ("capec163", 0.335657475, 0.300070337),
        ("example_net", 0.390371745, 0),
    ],
)
def test_the_published_nets_have_their_exact_values(corpus, name, attacker, defender):
    players = cp.simulate(cp.read_net(corpus / f"nets/{name}.json"), episodes=5_000_000).players
    for outcome, exact in ((players["Attacker"], attacker), (players["Defender"], defender)):
        assert outcome.goal_probability == pytest.approx(exact, abs=3.5 * outcome.goal_stderr)
        assert outcome.reward == pytest.approx(100 * outcome.goal_probability)


@pytest.mark.parametrize(
    ("cost", "rate", "price"),
    [
        ("linear", 9, 0.8),
        ("linear", 0, 0.1),
        ("exponential", 0, 0.1),
        ("exponential", 3, (1.75**3 - 1.75) / 10),
    ],
)
def test_change_costs_follow_the_paper(cost, rate, price):
    result = cp.simulate(
        race(), episodes=100_000, strategies=[cp.Strategy("A", (cp.Rule({"win": rate}),))], cost=cost
    )
    outcome = result.players["A"]
    assert outcome.reward == pytest.approx(100 * outcome.goal_probability - price)
    assert outcome.goal_probability == pytest.approx(rate / (rate + 3), abs=4 * outcome.goal_stderr)


def test_the_error_bar_covers_the_truth_as_often_as_it_says():
    intervals = [
        cp.simulate(race(), episodes=2000, seed=seed).players["A"].goal_interval for seed in range(400)
    ]
    assert 0.92 <= sum(low <= 0.25 <= high for low, high in intervals) / 400 <= 0.98


def test_the_random_stream_is_splitmix64():
    first_output_from_seed_zero = 0xE220A8397B1DCDAF
    assert (
        numba.njit(lambda stream: draw(stream))(np.uint64(0))[1]
        == ((first_output_from_seed_zero >> 11) + 1) / 2**53
    )


def test_a_seed_gives_one_answer_for_any_number_of_workers(examples):
    net = cp.read_net(examples / "phishing.toml")

    def run(seed, workers):
        return msgspec.structs.replace(
            cp.simulate(net, episodes=200_001, seed=seed, workers=workers), seconds=0
        )

    assert run(7, 1) == run(7, 2) == run(7, 5)
    assert run(7, 1).players != run(8, 1).players


def test_an_endless_episode_is_cut_and_reported():
    result = cp.simulate(ENDLESS, episodes=10, max_steps=50)
    assert (result.truncated, result.stuck, result.firings) == (10, 0, 500)
    assert "cut at 50 firings" in result.notes[0]


def test_modifiers_that_cancel_a_rate_stop_the_transition():
    places = (cp.Place("m", tokens=1), cp.Place("n", tokens=1))
    net = cp.Net(places, (cp.Transition("t", 1, modifiers={"m": -0.7, "n": -0.3}),))
    assert cp.simulate(net, episodes=1e2).firings == 0


def test_a_goal_marked_at_the_start_ends_the_episode():
    net = msgspec.structs.replace(race(), places=(cp.Place("start", tokens=1), cp.Place("goal", tokens=1)))
    result = cp.simulate(net, episodes=10)
    assert (result.players["A"].reward, result.firings) == (100, 0)


def test_an_interrupt_leaves_no_worker_running():
    def interrupt(_, share):
        if share:
            raise KeyboardInterrupt

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt) as kept:
        cp.simulate(race(), episodes=10**13, progress=interrupt)
    assert kept.traceback and threading.active_count() == before


def test_chunks_are_not_kept():
    def peak(episodes):
        tracemalloc.start()
        cp.simulate(race(), episodes=episodes, workers=2)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    cp.simulate(race(), episodes=2)
    assert peak(20_000_000) < peak(200_000) + 200_000


def test_a_strategy_pays_nothing_once_nothing_can_fire():
    net = race(cp.Rule({"win": 10}, {"start": 0}))
    outcome = cp.simulate(net, episodes=1000).players["A"]
    assert outcome.reward == pytest.approx(100 * outcome.goal_probability)


def test_a_player_that_denies_loses_its_prize_to_the_other():
    players = cp.Player("A", goals=("goal",)), cp.Player("D", goals=("out",), prize=10, aim="deny")
    result = cp.simulate(sketch("win 1: start > goal", "lose 3: start > out", players=players), episodes=1000)
    assert result.players["D"].reward == pytest.approx(-10 * result.players["A"].goal_probability)


@pytest.mark.parametrize("seed", range(20))
def test_the_first_matching_rule_applies_in_a_long_table(seed):
    choose = random.Random(seed)
    marked = {f"p{at}": choose.randint(0, 2) for at in range(5)}
    whens = [{name: choose.randint(0, 2) for name in list(marked)[: choose.randint(2, 5)]} for _ in range(30)]
    whens.sort(key=lambda when: list(when.values()), reverse=seed % 2)
    net = race(*(cp.Rule({"win": 2 + at / 10}, when) for at, when in enumerate(whens)))
    places = (*net.places, *(cp.Place(name, tokens=tokens) for name, tokens in marked.items()))
    net = msgspec.structs.replace(net, places=places).with_player("A", observes=tuple(marked))
    assert cp.solve(net).players["A"].reward == pytest.approx(solve_exactly(net)[1]["A"])


def test_short_episodes_on_a_large_net_start_afresh():
    net = race()
    net = msgspec.structs.replace(net, places=(*net.places, *(cp.Place(f"p{at}") for at in range(500))))
    assert cp.simulate(net, episodes=1000).players == cp.simulate(race(), episodes=1000).players


def test_a_crowded_race_keeps_its_odds_and_its_time():
    rates = [0.01 * at for at in range(1, 41)]
    arcs = [f"t{at} {rate} A: p{at} > {'goal' if at % 2 else 'out'}" for at, rate in enumerate(rates)]
    players = cp.Player("A", goals=("goal",), strategy=(cp.Rule({"t1": 5}),)), cp.Player("B", goals=("out",))
    net = sketch(*arcs, "late 9: p0 never >", marked=" ".join(f"p{at}" for at in range(40)), players=players)
    exact, played = cp.solve(net), cp.simulate(net)
    assert played.duration == pytest.approx(exact.duration, abs=4 * played.duration_stderr)
    assert played.players["A"].reward == pytest.approx(
        exact.players["A"].reward, abs=4 * played.players["A"].stderr
    )
