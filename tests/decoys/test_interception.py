import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from benchmarks.networks import SHAPES, make_network
from counterplay.decoys.interception import attacker, defender
from counterplay.decoys.interception.curve import loss_curve
from tests.support.decoys import brute_force_value, loss_of_plan, network, random_network


@settings(max_examples=400)
@given(st.randoms(use_true_random=True), st.integers(0, 4), st.booleans())
def test_it_equals_brute_force(draw, decoys, imperfect):
    game = random_network(draw, imperfect=imperfect)
    plan = cp.place_decoys(game, decoys)
    assert plan.value == pytest.approx(brute_force_value(game, decoys), abs=1e-6)
    assert plan.value == pytest.approx(loss_of_plan(game, plan), abs=1e-9)
    assert plan.value == pytest.approx(sum(attack.share * attack.loss for attack in plan.attacks), abs=1e-9)
    assert 0 <= plan.gap <= 1e-6
    assert sum(item.probability for item in plan.placements) == pytest.approx(1)
    assert plan.deploy in plan.placements
    for item in plan.placements:
        assert item.probability > 0 and len(set(item.edge_indexes)) == len(item.edges) <= decoys
        assert all(game.edges[index].allowed for index in item.edge_indexes)


@given(st.randoms(use_true_random=True), st.integers(1, 3), st.booleans())
def test_a_search_cut_short_keeps_honest_bounds(draw, decoys, starve_attacker):
    game = random_network(draw, imperfect=True)
    with pytest.MonkeyPatch.context() as patch:
        if starve_attacker:
            patch.setattr(attacker, "LEAST_TICKS", 1500)
            patch.setattr(attacker, "LEAST_TICKS_AN_ARC", 0)
        plan = cp.place_decoys(game, decoys, work=0)
    assert plan.value - plan.gap - 1e-7 <= brute_force_value(game, decoys) <= loss_of_plan(game, plan) + 1e-7
    assert loss_of_plan(game, plan) <= plan.value + 1e-9


@given(
    st.randoms(use_true_random=True), st.sampled_from([1.5, 2.0, 3.5, 5.0]), st.sampled_from([0, 600, 10**9])
)
def test_the_defenders_search_equals_brute_force_or_bounds_it(draw, budget, ticks):
    crossings = [
        {r: draw.choice([0.4, 0.8, 1.0]) for r in sorted(draw.sample(range(6), draw.randint(1, 3)))}
        for _ in range(7)
    ]
    stakes, costs = [draw.random() for _ in range(6)], [draw.choice([1, 1, 1.5]) for _ in crossings]
    copies = [draw.choice([1, 1, 3]) for _ in crossings]
    attacks = defender.RouteMix(
        np.array(stakes),
        np.arange(7),
        np.array(costs, float),
        np.array(copies),
        np.cumsum([0, *map(len, crossings)]),
        np.array([route for crossed in crossings for route in crossed]),
        np.array([catch for crossed in crossings for catch in crossed.values()]),
    )

    def left(counts):
        fills = list(zip(crossings, np.divide(counts, copies), strict=True))
        return sum(
            s * math.prod(1 - crossed.get(r, 0) * fill for crossed, fill in fills)
            for r, s in enumerate(stakes)
        )

    options = itertools.product(*(range(count + 1) for count in copies))
    least = min(left(counts) for counts in options if np.dot(counts, costs) <= budget)
    chosen, bound, _ = defender.branch_and_bound(
        attacks, *defender.dominance(attacks), attacks.most_decoys(budget), budget, sum(stakes), ticks
    )
    assert max(bound, defender.quick_bound(attacks, budget)) <= least + 1e-12
    if ticks == 10**9:
        assert (bound, left(np.bincount(chosen[chosen >= 0], minlength=7))) == pytest.approx((least, least))


@pytest.mark.parametrize("seed", range(5))
def test_one_entry_and_target_give_washburn_and_woods_value(seed):
    graph = nx.gnm_random_graph(200, 2400, seed=seed, directed=True)
    plan = cp.place_decoys(network(list(graph.edges), {0: 1}, {1: 10}), 3)
    assert plan.value == pytest.approx(10 * (1 - 3 / nx.edge_connectivity(graph, 0, 1)))


@pytest.mark.parametrize("shape", SHAPES)
def test_larger_networks_close_their_gap(shape):
    plan = cp.place_decoys(cp.network_from_node_link(make_network(shape, 300, seed=5)), 5)
    assert plan.gap <= 1e-3 * plan.value


def test_an_entry_that_reaches_nothing_keeps_its_weight():
    plan = cp.place_decoys(network([("a", "t"), ("lost", "x")], {"a": 1, "lost": 3}, {"t": 8}), 0)
    assert plan.value == 2
    assert "lost" in plan.notes[0] and plan.notes[1].endswith("target: x.")


def test_weights_on_only_some_entries_are_refused():
    with pytest.raises(cp.InputError, match="the entries b have no weight"):
        cp.place_decoys(network([("a", "t"), ("b", "t")], {"a": 0.2, "b": None}, {"t": 1}))


def test_the_draw_follows_the_mix_and_is_fresh_without_a_seed():
    game = network([("a", "small"), ("a", "large")], {"a": 1}, {"small": 1, "large": 3})
    draws = [cp.place_decoys(game, 1, seed=seed).deploy.edges for seed in range(300)]
    assert draws.count((("a", "large"),)) / 300 == pytest.approx(0.75, abs=0.07)
    assert draws[:20] == [cp.place_decoys(game, 1, seed=seed).deploy.edges for seed in range(20)]
    assert len({cp.place_decoys(game, 1).deploy for _ in range(100)}) == 2


def test_spare_decoys_are_put_to_use():
    game = network([("a", "large"), ("a", "small")], {"a": 1}, {"large": 4, "small": 3})
    game = cp.Network(game.nodes, (game.edges[0], cp.Edge("a", "small", allowed=False)))
    assert [(item.probability, item.edges) for item in cp.place_decoys(game, 1).placements] == [
        (1, (("a", "large"),))
    ]


@pytest.mark.parametrize("decoys", [3, 4, 99])
def test_no_more_decoys_than_help(examples, decoys):
    plan = cp.place_decoys(cp.read_network(examples / "network.json"), decoys)
    assert (plan.value, len(plan.deploy.edges)) == (0, 3)


def test_a_long_route_of_fallible_decoys_is_proved():
    line = network([(at, at + 1, True, 0, 0.5) for at in range(3000)], {0: 1}, {3000: 1})
    plan = cp.place_decoys(line, 10)
    assert (plan.value, plan.gap) == pytest.approx((0.5**10, 0), abs=1e-8)


def test_an_unfinished_search_claims_nothing():
    plan = cp.place_decoys(network([("a", "t")] * 50, {"a": 1}, {"t": 1}), 1, work=0)
    assert plan.value - plan.gap <= 0.98 < plan.value
    assert plan.notes[0].startswith("This mix is not proved best")


def test_the_loss_curve(examples):
    game = cp.read_network(examples / "network.json")
    curve = loss_curve(game, cp.place_decoys(game, 2))
    assert [point.value for point in curve] == pytest.approx(
        [brute_force_value(game, k) for k in range(7)], abs=1e-6
    )
