import msgspec
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from benchmarks.large_networks import make_acyclic
from counterplay.core import defaults
from counterplay.decoys.path_reward import compact_lp, simplex
from counterplay.decoys.path_reward.exploitability import certify
from counterplay.decoys.path_reward.game import Profile, build_topology, make_game, node_values
from counterplay.decoys.path_reward.matrix import list_paths, reward_matrices
from tests.support.decoys import all_paths, brute_force_reward, network, path_sum, random_dag, reward_of_mix

DRAWS = st.randoms(use_true_random=True)
PAYOFFS = st.sampled_from(
    [cp.Payoffs(), cp.Payoffs(1, 3, 2, 0), cp.Payoffs(2, 1, 0, 9), cp.Payoffs(0, 0, 0, 1)]
)
FORK = network([("a", "t"), ("a", "u")], {"a": 1}, {"t": 4, "u": 4})


def mix_of(plan):
    return [(item.probability, item.edge_indexes) for item in plan.placements]


def revalued(game, values):
    nodes = (
        msgspec.structs.replace(node, value=value) for node, value in zip(game.nodes, values, strict=True)
    )
    return cp.Network(tuple(nodes), game.edges)


@settings(max_examples=300)
@given(DRAWS, st.integers(0, 3), PAYOFFS)
def test_the_lp_equals_brute_force(draw, decoys, payoffs):
    game = random_dag(draw, rich=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compact_lp, "FIRST_ARCS", draw.choice([1, 500]))
        plan = cp.place_decoys(game, decoys, game="path-reward", payoffs=payoffs)
    best = brute_force_reward(game, decoys, payoffs)
    assert (plan.value, reward_of_mix(game, mix_of(plan), payoffs), plan.gap) == pytest.approx(
        (best, best, 0), abs=1e-6
    )
    assert plan.undefended == pytest.approx(brute_force_reward(game, 0, payoffs))
    assert sum(item.probability for item in plan.placements) == pytest.approx(1)
    assert all(len(item.edges) <= decoys for item in plan.placements)


@settings(max_examples=60)
@given(DRAWS, st.integers(0, 3), PAYOFFS)
def test_fictitious_play_brackets_brute_force_closely(draw, decoys, payoffs):
    game = random_dag(draw, rich=True)
    plan = cp.place_decoys(game, decoys, game="path-reward", payoffs=payoffs, method="fictitious-play")
    assert plan.value - 1e-6 <= brute_force_reward(game, decoys, payoffs) <= plan.value + plan.gap + 1e-6
    assert plan.gap < 300 / defaults.FICTITIOUS_ROUNDS**0.5


@given(DRAWS, PAYOFFS)
def test_the_reward_matrix_is_equation_1_summed(draw, payoffs):
    game = random_dag(draw)
    topology, _ = build_topology(game)
    (matrix,) = reward_matrices(
        make_game(topology, node_values(game)[None], payoffs, 1), list_paths(topology)
    )
    paths = [path for _, own in all_paths(game) if own for path in [[], *(edges for _, edges in own)]]
    actions = [{edge} for edge in topology.edge_of] + [set()]
    expected = [
        [path_sum(game, path, on, payoffs) - payoffs.placement_cost * len(on) for on in actions]
        for path in paths
    ]
    assert sorted(matrix.T.tolist()) == sorted(expected)


def test_a_fork_by_hand():
    # Each step pays 1 - 20, or 1 + 40 at a decoy. At a coverage of 19/60 each, the attacker backs off.
    plan = cp.place_decoys(FORK, 1, game="path-reward")
    assert (plan.undefended, plan.value) == pytest.approx((-19, -2 * 38 / 60))
    assert not plan.attacks and "back off" in plan.notes[0]
    result = cp.evaluate_decoys(FORK, cp.decoys_on(FORK, ["a->t"]), game="path-reward")
    assert (result.value, result.regret, result.attacks[0].path) == (
        -21,
        pytest.approx(21 - 76 / 60),
        ("a", "u"),
    )


@pytest.mark.parametrize(
    ("coverage", "flow"),
    [([0.9, 0.9], [0.5, 0.5]), ([-0.1, 0], [0.5, 0.5]), ([0, 0], [0.9, 0.9]), ([0, 0], [-0.1, 0])],
)
def test_an_illegal_strategy_certifies_nothing(coverage, flow):
    game = make_game(build_topology(FORK)[0], node_values(FORK), cp.Payoffs(), 1)
    assert certify(game, Profile(np.array(coverage), np.array(flow))).gap == np.inf


def test_a_flow_that_stops_short_certifies_nothing():
    line = network([("a", "b"), ("b", "t")], {"a": 1}, {"t": 4})
    topology, _ = build_topology(line)
    game = make_game(topology, node_values(line), cp.Payoffs(), 1)
    assert certify(game, Profile(np.zeros(2), 1.0 * (topology.edge_of == 0))).gap == np.inf


def test_a_cycle_is_named_unless_no_route_meets_it():
    edges = [("a", "t"), ("t", "x"), ("x", "y"), ("y", "x")]
    assert cp.place_decoys(network(edges, {"a": 1}, {"t": 1}), game="path-reward").gap < 1e-9
    with pytest.raises(
        cp.InputError, match=r"(a -> b -> c -> a|b -> c -> a -> b|c -> a -> b -> c).*decoys place"
    ):
        cp.place_decoys(
            network([("a", "b"), ("b", "c"), ("c", "a"), ("c", "t")], {"a": 1}, {"t": 1}), game="path-reward"
        )


@pytest.mark.parametrize("shape", ["layered", "random"])
def test_a_larger_game_is_proved_or_keeps_an_honest_gap(shape):
    game = cp.network_from_node_link(make_acyclic(shape, 6000, seed=1))
    plan, hurried = (cp.place_decoys(game, 8, game="path-reward", time_limit=limit) for limit in (None, 0))
    assert plan.gap < 1e-5
    assert hurried.value - 1e-5 <= plan.value <= hurried.value + hurried.gap + 1e-5
    with pytest.raises(cp.InputError, match="lists no paths"):
        cp.place_decoys(game, game="path-reward", method="fictitious-play")


@settings(max_examples=150)
@given(DRAWS, st.integers(0, 3), PAYOFFS, st.sampled_from([1, 10]))
def test_each_game_of_a_data_set_equals_brute_force(draw, decoys, payoffs, high):
    topology = random_dag(draw, rich=True)
    games = cp.learn.decoy_games(topology, 2, decoys=decoys, payoffs=payoffs, high=high)
    assert games.resolved == 0
    for values, coverage, value in zip(games.node_values, games.coverage, games.value, strict=True):
        game = revalued(topology, values)
        mix = [(chance, [edge]) for edge, chance in enumerate(coverage)] + [(1 - coverage.sum(), [])]
        best = brute_force_reward(game, decoys, payoffs)
        assert (value, reward_of_mix(game, mix, payoffs)) == pytest.approx((best, best), abs=1e-7)
        for node, drawn in zip(topology.nodes, values, strict=True):
            assert drawn == node.value if node.is_target else 1 <= drawn <= high


def test_a_game_that_fails_its_certificate_goes_to_highs(monkeypatch):
    (right,) = cp.learn.random_games(1, 20)
    solve_batch = simplex.solve_batch

    def faulty(games):
        profile = solve_batch(games)
        profile.coverage[::4] *= 0.9
        return profile

    monkeypatch.setattr("counterplay.decoys.path_reward.dataset.solve_batch", faulty)
    (mended,) = cp.learn.random_games(1, 20)
    assert (right.resolved, mended.resolved) == (0, 5)
    assert mended.value == pytest.approx(right.value) and mended.gap < 1e-6


def test_a_data_set_does_not_depend_on_the_workers():
    (topology,) = (item.network for item in cp.learn.random_games(1, 1))
    one, many = (cp.learn.decoy_games(topology, 9000, seed=3, workers=workers) for workers in (1, 3))
    assert (one.node_values == many.node_values).all() and (one.coverage == many.coverage).all()


def test_held_out_topologies_differ_and_every_edge_is_on_a_route():
    seen, unseen = (cp.learn.random_games(30, 1, held_out=held_out) for held_out in (False, True))
    assert not {item.network.edges for item in seen} & {item.network.edges for item in unseen}
    assert all(len(build_topology(item.network)[0].tails) == len(item.network.edges) for item in seen)


def test_results_show_themselves_briefly_and_safely():
    edges = [("<in>", at) for at in range(100)] + [(at, "db") for at in range(100)]
    wide = network(edges, {"<in>": 1}, {"db": 10})
    own = cp.decoys_on(wide, edges)
    for shown in (wide, own, cp.place_decoys(wide), cp.evaluate_decoys(wide), cp.learn.decoy_games(wide, 50)):
        assert len(repr(shown)) < 500
        assert "<table" in shown._repr_html_() and "<in>" not in shown._repr_html_()
