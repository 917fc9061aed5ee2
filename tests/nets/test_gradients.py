import random

import msgspec
import numpy as np
import pytest

import counterplay as cp
from counterplay.nets.exact.graph import build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.model.match import set_up
from counterplay.nets.simulation.sampling import Sampler
from counterplay.nets.simulation.simulate import RunContext
from tests.support.nets import race, solve_exactly, staged_net


def smooth(seed):
    """A graph, and rates that are clear of every kink."""
    graph = build_graph(set_up(staged_net(random.Random(seed))), 10**6, free=["A", "B"])
    jitter = np.random.default_rng(seed).uniform(2.2, 2.8, len(graph.rate_vector.values))
    return graph, graph.rate_vector.values + jitter * (graph.rate_vector.values > 0)


@pytest.mark.parametrize("seed", range(15))
def test_the_exact_gradient_is_the_finite_difference(seed):
    graph, values = smooth(seed)
    objective, rate_ids = graph.rate_vector.reward_of("A"), np.flatnonzero(values)
    nudges = 1e-5 * np.eye(len(values))[rate_ids]
    differences = [
        (Markov(graph, values + nudge).value(objective) - Markov(graph, values - nudge).value(objective))
        / 2e-5
        for nudge in nudges
    ]
    assert Markov(graph, values).gradient(objective)[rate_ids] == pytest.approx(differences, abs=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_the_sampled_gradient_is_unbiased(seed):
    graph, values = smooth(seed)
    objective, sampler = (
        graph.rate_vector.reward_of("A"),
        Sampler(graph.rate_vector, values > 0, RunContext(seed)),
    )
    settings = np.flatnonzero(values[len(graph.rate_vector.order) :]) + len(graph.rate_vector.order)
    wanted = settings if len(settings) else np.flatnonzero(values)
    batches = np.array([sampler.sample(values, objective, 100_000).slopes[wanted] for _ in range(30)])
    error = abs(batches.mean(axis=0) - Markov(graph, values).gradient(objective)[wanted])
    assert (error <= 5 * batches.std(axis=0) / 30**0.5 + 1e-3).all()


def test_sensitivity_has_its_closed_form():
    slopes = {at.transition: (at.slope["A"], at.effect["A"]) for at in cp.sensitivity(race()).rates}
    assert slopes == {"win": pytest.approx((3 / 16, 0.3 / 16)), "lose": pytest.approx((-1 / 16, -0.3 / 16))}


def test_sensitivity_ranks_the_rates_and_is_sampled_past_the_limit(examples):
    net = cp.read_net(examples / "phishing.toml")
    net = msgspec.structs.replace(
        net, places=tuple(msgspec.structs.replace(at, bound=at.bound or 30) for at in net.places)
    )
    exact, sampled = cp.sensitivity(net), cp.sensitivity(net, max_states=2)
    assert (exact.is_exact, sampled.is_exact, exact.rates[0].transition) == (True, False, "click")
    faster = [
        msgspec.structs.replace(at, rate=at.rate + 1e-6 * (at.name == "click")) for at in net.transitions
    ]
    change = (
        solve_exactly(msgspec.structs.replace(net, transitions=faster))[0]["Attacker"]
        - solve_exactly(net)[0]["Attacker"]
    )
    assert exact.rates[0].slope["Attacker"] == pytest.approx(change / 1e-6, rel=1e-4)
    truth = {at.transition: at.slope["Attacker"] for at in exact.rates}
    for at in sampled.rates:
        assert at.slope["Attacker"] == pytest.approx(truth[at.transition], abs=5 * at.stderr["Attacker"])
