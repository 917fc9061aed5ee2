import itertools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from benchmarks.large_networks import SHAPES, make_large
from counterplay.decoys.interception import solve
from counterplay.decoys.interception.place import Interception
from counterplay.decoys.interception.traffic import Demands, traffic
from tests.support.decoys import (
    all_paths,
    all_placements,
    brute_force_value,
    in_place,
    loss,
    loss_of_mix,
    loss_of_plan,
    network,
    random_network,
    sites_of,
    zoned_network,
)

DRAWS = st.randoms(use_true_random=True)
LIMITS = st.sampled_from(
    [{"decoys": 1}, {"decoys": 2}, {"decoys": 4}, {"budget": 2.1}, {"budget": 3}, {"budget": 5}]
)


def any_network(draw):
    if draw.random() < 0.3:
        return zoned_network(draw)
    return random_network(draw, imperfect=draw.random() < 0.5, rich=True)


def assert_is_legal(game, placement, limit):
    assert any(set(placement.edge_indexes) <= edges for edges in all_placements(game, **limit))


def assert_is_a_path(game, attack):
    assert len(set(attack.path)) == len(attack.path) == len(attack.edge_indexes) + 1
    for ends, at in zip(itertools.pairwise(attack.path), attack.edge_indexes, strict=True):
        edge = game.edges[at]
        assert (edge.source, edge.target) in (ends, ends[:: 1 if edge.directed else -1])


@settings(max_examples=400)
@given(DRAWS, LIMITS)
def test_the_mix_equals_brute_force(draw, limit):
    game = any_network(draw)
    plan = cp.place_decoys(game, **limit)
    assert plan.value == pytest.approx(brute_force_value(game, **limit), abs=1e-6)
    assert plan.value == pytest.approx(loss_of_plan(game, plan), abs=1e-8)
    assert plan.value == pytest.approx(sum(attack.share * attack.loss for attack in plan.attacks), abs=1e-8)
    assert 0 <= plan.gap <= 1e-6
    assert_is_legal(game, plan.deploy, limit)
    for attack in plan.attacks:
        assert_is_a_path(game, attack)
        kind = next(kind for kind in game.kinds() if kind.name == attack.attacker)
        path = kind.targets[attack.path[-1]], attack.edge_indexes
        suffered = (
            item.probability * loss(game, path, {*item.edge_indexes, *in_place(game)})
            for item in plan.placements
        )
        assert sum(suffered) == pytest.approx(attack.loss, abs=1e-8)


@settings(max_examples=200)
@given(DRAWS, LIMITS)
def test_the_bound_from_a_few_sites_holds_for_all(draw, limit):
    """With a focus that misses good sites, and no second try, the bounds must still hold the true value."""
    game, real = any_network(draw), solve.warm_start

    def poor_start(*arguments):
        start = real(*arguments)
        placements = [tuple(site for site in sites if site % 3) for sites in start.placements]
        return start._replace(placements=placements, lower_bound=0.0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solve, "warm_start", poor_start)
        plan = cp.place_decoys(game, **limit)
    assert (plan.value, plan.gap) == pytest.approx((brute_force_value(game, **limit), 0), abs=1e-6)


@settings(max_examples=150)
@given(DRAWS, LIMITS)
def test_the_best_fixed_placement_equals_brute_force(draw, limit):
    game = any_network(draw)
    plan = cp.place_decoys(game, fixed=True, **limit)
    least = min(loss_of_mix(game, [(1, edges)]) for edges in all_placements(game, **limit))
    assert len(plan.placements) == 1
    assert_is_legal(game, plan.deploy, limit)
    assert (plan.value, loss_of_plan(game, plan), plan.gap) == pytest.approx((least, least, 0), abs=1e-4)
    assert plan.rotating_value == pytest.approx(brute_force_value(game, **limit), abs=1e-6)


@settings(max_examples=300)
@given(DRAWS)
def test_the_cover_touches_every_route_that_can_be_touched(draw):
    game = any_network(draw)
    cover, sites = cp.place_decoys(game, 0).cover, [edges for edges, _ in sites_of(game)]
    routes = [
        [set(path[1]) for path in paths if loss(game, path, ()) and in_place(game).isdisjoint(path[1])]
        for share, paths in all_paths(game, beyond_best=False)
        if share
    ]
    coverable = [route for own in routes for route in own if route & set().union(*sites)]
    assert all(route & set(cover.placement.edge_indexes) for route in coverable)
    assert len(cover.uncoverable) == sum(any(route not in coverable for route in own) for own in routes)
    assert not any(set(attack.edge_indexes) & edges for attack in cover.uncoverable for edges in sites)
    if cover.is_least and cover.decoys:
        fewer = all_placements(game, cover.decoys - 1)
        assert not any(all(route & edges for route in coverable) for edges in fewer)


def test_a_route_that_takes_no_decoy_is_named_and_the_rest_are_counted():
    edges = [("in", "t", {"allowed": False}), *[pair for via in "abc" for pair in (("in", via), (via, "t"))]]
    cover = cp.place_decoys(network(edges, {"in": 1}, {"t": 1})).cover
    assert (cover.decoys, [attack.path for attack in cover.uncoverable]) == (3, [("in", "t")])


@settings(max_examples=60)
@given(DRAWS, LIMITS)
def test_every_contender_is_scored_as_brute_force_scores_it(draw, limit):
    game = any_network(draw)
    turns = [draw.choice(all_placements(game, **limit)) for _ in range(draw.randint(1, 3))]
    own = cp.OwnDecoys(tuple(map(tuple, turns)), (1 / len(turns),) * len(turns))
    result = cp.evaluate_decoys(game, own, **limit)
    assert result.value == pytest.approx(loss_of_mix(game, list(zip(own.chances, turns, strict=True))))
    assert result.regret == pytest.approx(result.value - brute_force_value(game, **limit), abs=1e-6)
    by_name = {item.name: item for item in result.contenders}
    for item in result.contenders:
        assert by_name["best rotation"].value <= item.value + 1e-6
        if item.placement:
            assert_is_legal(game, item.placement, limit)
            assert item.value == pytest.approx(loss_of_mix(game, [(1, item.placement.edge_indexes)]))
            assert by_name["best fixed"].value <= item.value + 1e-4


def test_the_rules_of_thumb_on_a_bow_tie():
    edges = [(a, "m") for a in "abc"] + [("m", "n"), ("n", "t"), ("n", "u")]
    result = cp.evaluate_decoys(network(edges, dict.fromkeys("abc", 1), {"t": 6, "u": 6}), decoys=1)
    found = {item.name: item.placement.edges for item in result.contenders if item.placement}
    assert found["betweenness"] == found["min-cut"] == found["best fixed"] == (("m", "n"),)
    random = result.contenders[-1]
    assert random.value == pytest.approx((3 * 4 + 0 + 2 * 6) / 6, abs=3 * random.stderr)


def test_a_rotated_min_cut_is_best_for_one_entry_and_target():
    graph = nx.gnm_random_graph(60, 600, seed=1, directed=True)
    result = cp.evaluate_decoys(network(list(graph.edges), {0: 1}, {1: 10}), decoys=3)
    values = {item.name: item.value for item in result.contenders}
    assert values["min-cut, rotated"] == pytest.approx(10 * (1 - 3 / nx.edge_connectivity(graph, 0, 1)))
    assert result.cost_of_not_rotating == pytest.approx(10 - values["min-cut, rotated"])


@pytest.mark.parametrize("seed", range(3))
def test_traffic_is_networkxs_betweenness(seed):
    graph = nx.gnm_random_graph(40, 260, seed=seed, directed=True)
    graph.remove_edges_from(list(graph.out_edges([2, 3])))  # Routes end at the best targets.
    game = network(list(graph.edges), {0: 1, 1: 1}, {2: 1, 3: 1})
    whole, (sources, sinks) = Interception(game).whole, np.array([[0, 0, 1, 1], [2, 3, 2, 3]])
    ends = (np.array([game.index[node] for node in nodes]) for nodes in (sources, sinks))
    lengths = np.random.default_rng(seed).integers(1, 2 + seed, len(game.edges))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, lengths, strict=True)), "length")
    loads, _ = traffic(whole, Demands(*ends, np.ones(4)), lengths[whole.edge_of])
    ours = Counter(
        {
            (game.edges[at].source, game.edges[at].target): load
            for at, load in zip(whole.edge_of, loads, strict=True)
        }
    )
    for source, sink in zip(sources, sinks, strict=True):
        paths = list(nx.all_shortest_paths(graph, source, sink, "length"))
        ours.subtract(
            {
                edge: count / len(paths)
                for edge, count in Counter(e for p in paths for e in itertools.pairwise(p)).items()
            }
        )
    assert max(map(abs, ours.values())) < 1e-12


def test_the_schedule_follows_the_mix():
    game = network([("a", "small"), ("a", "large")], {"a": 1}, {"small": 1, "large": 3})
    plan = cp.place_decoys(game, 1, periods=4000, seed=0)
    is_large = np.array([item.edges == (("a", "large"),) for item in plan.schedule])
    assert plan.schedule[0] == plan.deploy
    assert is_large.mean() == pytest.approx(0.75, abs=0.03)
    assert is_large[1:][~is_large[:-1]].mean() == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("shape", SHAPES)
def test_large_networks_end_within_one_percent(shape):
    game = cp.network_from_node_link(make_large(shape, 10_000, seed=3))
    plan = cp.place_decoys(game, 12, work=4)
    assert plan.gap <= 0.01 * plan.value
    own = cp.OwnDecoys(
        *zip(*((item.edge_indexes, item.probability) for item in plan.placements), strict=True)
    )
    assert cp.evaluate_decoys(game, own, decoys=0).value == pytest.approx(plan.value)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ([{"site": "s", "cost": 1}, {"site": "s", "cost": 3}], "site 's'.*1.0, 3.0"),
        ([{"cost": 0}, {}], "a -> t.*above 0"),
    ],
)
def test_unclear_costs_are_refused_under_a_budget_alone(fields, cause):
    game = network([("a", "t", each) for each in fields], {"a": 1}, {"t": 1})
    assert "only under `budget=`" in cp.place_decoys(game, 1).notes[0]
    with pytest.raises(cp.InputError, match=cause):
        cp.place_decoys(game, budget=2)


def test_a_budget_is_not_spent_on_what_cannot_help():
    main = [(*ends, {"cost": 1, "efficacy": 0.5}) for ends in (("in", "a"), ("a", "t"))]
    watched = [(*ends, {"cost": 10, "efficacy": 0.5, "detection": 0.9}) for ends in (("in", "x"), ("x", "t"))]
    plan = cp.place_decoys(network(main + watched, {"in": 1}, {"t": 100}), budget=40)
    assert (plan.value, plan.cost) == pytest.approx((25, 2))
    assert "spends only 2" in plan.notes[0]


def test_a_forgotten_cost_and_a_budget_that_buys_nothing_are_named():
    game = network([("in", "a", {"cost": 5}), ("a", "t")], {"in": 1}, {"t": 1})
    assert [note.split(": ")[1] for note in cp.place_decoys(game, budget=0.5).notes] == [
        "a -> t.",
        "the cheapest on any route costs 1.",
    ]


def test_kinds_that_share_no_target_need_no_larger_cover():
    edges = [("a", "m", {"site": "s"}), *[("m", end) for end in "tu"]]
    kinds = [cp.AttackerKind(end, {"a": 1}, {end: 1}) for end in "tu"]
    cover = cp.place_decoys(network(edges, {"a": 1}, {"t": 1}).with_attackers(kinds)).cover
    assert (cover.decoys, cover.is_least) == (1, True)


def test_your_decoys_in_place_are_moved_by_the_contenders():
    game = network([("in", "m"), ("m", "t", {"deployed": True}), ("m", "u")], {"in": 1}, {"t": 5, "u": 3})
    result = cp.evaluate_decoys(game, cp.decoys_on(game, ["m->t"]))
    assert (result.decoys, result.undefended, result.value, result.regret) == (1, 5, 3, 3)


def test_a_site_stands_for_all_its_allowed_edges():
    edges = [("in", end, {"site": "Front  door", "allowed": end != "c"}) for end in "abc"]
    game = network(edges, {"in": 1}, dict.fromkeys("abc", 1))
    assert cp.decoys_on(game, ["front door"]).placements == ((0, 1),)
    with pytest.raises(cp.InputError, match="allows no decoy on in -> c"):
        cp.decoys_on(game, ["in->c"])
