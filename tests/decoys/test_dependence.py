import itertools
import math
from pathlib import Path

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import norm

import counterplay as cp
from benchmarks.dependence import TECHNIQUES, all_missed, true_miss
from counterplay.decoys.interception import dependence, route_counts
from counterplay.decoys.interception.place import Interception
from counterplay.knowledge import coverage as coverages
from counterplay.knowledge.measured import Measured, measured
from tests.support.decoys import all_paths, in_place, network, random_network

DRAWS = st.randoms(use_true_random=True)
FIGURES = st.builds(Measured, *map(st.sampled_from, ([0, 0.15, 0.3], [0.3, 0.55], [0.4, 0.6, 0.75])))
CHAIN = Path(__file__).parents[1] / "cases/networks/chain.csv"
DUMPING = cp.coverage_from_scores({"T1003.001": 0.8})


def chain():
    return cp.read_network(CHAIN, entries=["n0"], targets=["n6"])


def hops(*fields):
    return network([(at, at + 1, each) for at, each in enumerate(fields)], {0: 1}, {len(fields): 1})


def loss(game, coverage=DUMPING):
    return cp.place_decoys(cp.with_coverage(game, coverage), 0).value


def tagged_network(draw):
    game = random_network(draw, imperfect=draw.random() < 0.5, rich=True)
    tags = (" ".join(draw.sample(TECHNIQUES[:3], draw.choice([0, 1, 1, 1, 2]))) for _ in game.edges)
    edges = (msgspec.structs.replace(edge, technique=tag) for edge, tag in zip(game.edges, tags, strict=True))
    return msgspec.structs.replace(game, edges=tuple(edges))


def test_six_hops_by_one_technique_are_missed_as_often_as_in_a_simulation():
    draw, repeat = np.random.default_rng(0), measured().repeat
    shared, own = draw.normal(size=(400_000, 1)), draw.normal(size=(400_000, 6))
    passed = (repeat**0.5 * shared + (1 - repeat) ** 0.5 * own > norm.ppf(0.8)).all(axis=1)
    assert loss(chain()) == pytest.approx(passed.mean(), abs=4 * passed.std() / len(passed) ** 0.5)


@pytest.mark.parametrize("scale", ["probability", "count"])
@pytest.mark.parametrize("order", [[0], [0] * 16, [0, 1, 2, 3, 4], [0, 1, 0, 1], [0, 0, 1, 1, 2, 2]])
def test_the_bound_is_exact_on_a_row_of_like_steps(order, scale):
    coverage = cp.coverage_from_scores(dict.fromkeys(TECHNIQUES, 3 if scale == "count" else 0.6), scale=scale)
    game = hops(*({"technique": TECHNIQUES[at]} for at in order))
    assert loss(game, coverage) == pytest.approx(true_miss(game.edges, coverage, measured()), rel=1e-5)


def test_the_way_back_along_a_two_way_chain_is_no_longer_route():
    assert loss(hops(*[{"technique": "T1003.001", "directed": False}] * 6)) == pytest.approx(loss(chain()))


@settings(max_examples=200)
@given(DRAWS, FIGURES, st.sampled_from([1, 8]), st.sampled_from([2, 4]))
def test_no_route_gets_past_a_plan_more_often_than_it_says(draw, figures, depth, groups):
    game, scale = tagged_network(draw), draw.choice(["probability", "count"])
    scores = [0, 1, 9] if scale == "count" else [0, 0.2, 0.6, 0.95, 1]
    coverage = cp.coverage_from_scores({id_: draw.choice(scores) for id_ in TECHNIQUES}, scale=scale)
    with pytest.MonkeyPatch.context() as patch:
        for module in (dependence, coverages):
            patch.setattr(module, "measured", lambda: figures)
        # So that a small network is treated as a large one is.
        patch.setattr(route_counts, "FULL_WEIGHT_DEPTH", depth)
        patch.setattr(dependence, "FEWEST_GROUPS", groups)
        patch.setattr(dependence, "ARCS_IN_ALL_PASSES", 0)
        plan = cp.place_decoys(cp.with_coverage(game, coverage), draw.choice([0, 1, 2]))

    def true_loss(route):
        value, edges = route
        held = ((item.probability, in_place(game) | {*item.edge_indexes}) for item in plan.placements)
        past_decoys = sum(
            chance * math.prod(1 - game.edges[at].efficacy for at in edges if at in covered)
            for chance, covered in held
        )
        return value * past_decoys * true_miss([game.edges[at] for at in edges], coverage, figures)

    truth = sum(share * max(map(true_loss, routes), default=0) for share, routes in all_paths(game))
    assert truth <= plan.value * (1 + 1e-4) + 1e-12


@settings(max_examples=300)
@given(DRAWS)
def test_the_exponents_along_any_route_meet_hoelders_condition(draw):
    ends = [(at, at + 1) for at in range(11)] + [
        draw.sample(range(12), 2) for _ in range(draw.randint(0, 12))
    ]
    entries = dict.fromkeys([0, draw.randrange(3)], 1)
    game = network([*ends, *(pair[::-1] for pair in draw.sample(ends, 4))], entries, {11: 2, 7: 1})
    graph = Interception(game).whole
    is_marked = np.array([draw.random() < 0.8 for _ in graph.tails])
    which = np.array([draw.random() < 0.7 for _ in range(is_marked.sum())], np.bool_)
    shares = np.zeros(len(game.edges))
    exponents = route_counts.RouteCounts(graph, is_marked, len(game.nodes)).exponents(which)
    shares[graph.edge_of[is_marked][which]] = 1 / exponents
    routes = [edges for _, own in all_paths(game, beyond_best=False) for _, edges in own]
    assert max(shares[edges].sum() for edges in routes) <= 1 + 1e-9


@settings(max_examples=100)
@given(DRAWS)
def test_a_better_detection_never_counts_for_less_on_any_edge(draw):
    game, today = tagged_network(draw), {id_: draw.choice([0, 0.3, 0.6]) for id_ in TECHNIQUES[:3]}
    raised = today | {draw.choice(TECHNIQUES[:3]): draw.choice([0.61, 0.9, 1])}
    before, after = (
        Interception(cp.with_coverage(game, cp.coverage_from_scores(chances))).whole.passes
        for chances in (today, raised)
    )
    assert (after <= before).all()


@pytest.mark.parametrize(("chance", "steps"), list(itertools.product([0.01, 0.5, 0.99], [2, 16, 100])))
def test_a_norm_agrees_with_another_quadrature(chance, steps):
    expected = all_missed((("T1105", chance),) * steps, 0.3, 0.6) ** (1 / steps)
    assert dependence.bounded_miss(chance, 0.3, 0.6, steps, steps) == pytest.approx(expected, rel=1e-4)


def test_a_detection_that_the_network_states_is_a_chance_of_its_own():
    own = {"technique": "T1003.001", "detection": 0.5}
    plan = cp.place_decoys(cp.with_coverage(hops(own, {"technique": "T1003.001"}, own), DUMPING), 0)
    assert plan.value == pytest.approx(0.5 * 0.2 * 0.5)
    assert "upper bound" not in " ".join(plan.notes)


@pytest.mark.parametrize("repeated", TECHNIQUES[:2])
def test_an_attacker_with_a_choice_repeats_a_technique(repeated):
    coverage = cp.coverage_from_scores(dict.fromkeys(TECHNIQUES, 0.8))
    step, choice = {"technique": repeated}, {"technique": " ".join(TECHNIQUES[:2])}
    assert loss(hops(step, choice, step), coverage) == loss(hops(step, step, step), coverage)


def test_a_revoked_id_repeats_its_successor():
    coverage = cp.coverage_from_scores({"T1059.001": 0.8})
    old, new = {"technique": "T1086"}, {"technique": "T1059.001"}
    assert loss(hops(old, new), coverage) == loss(hops(new, new), coverage)


def test_a_maze_beside_a_short_route_leaves_its_detection_useful():
    dump = {"technique": "T1003.001"}
    maze = [(at, (at + step) % 300, dump) for at in range(300) for step in (1, 7)]
    game = network([("in", "a"), ("a", "t", dump), ("in", 0, dump), *maze, (150, "a")], {"in": 1}, {"t": 1})
    assert 0.2 <= loss(game) < 0.25


def test_the_bound_follows_roles_that_are_given_after_the_coverage():
    covered = cp.with_coverage(chain().with_roles([], ["n1"]), DUMPING)
    assert cp.place_decoys(covered, 0).value == pytest.approx(0.2)
    assert cp.place_decoys(covered.with_roles([], ["n6"]), 0).value == loss(chain())


def test_edges_show_the_stated_chance_and_a_note_says_what_it_counts_as():
    covered = cp.with_coverage(chain(), DUMPING)
    assert {edge.detection for edge in covered.edges} == {0.8}
    for result in (cp.place_decoys(covered, 0), cp.evaluate_decoys(covered, decoys=0)):
        assert result.undefended == loss(chain())
        counts_as = 1 - result.undefended ** (1 / 6)
        assert f"On 6 edges, an average chance of 80% counts as {counts_as:.0%}." in result.notes[-1]


def test_a_network_that_is_written_and_read_again_is_discounted_once(tmp_path):
    covered = cp.with_coverage(chain(), DUMPING)
    cp.export(cp.place_decoys(covered), covered, graphml=tmp_path / "g")
    copies = [
        covered,
        cp.network_from_networkx(covered.to_networkx()),
        msgspec.json.decode(msgspec.json.encode(covered), type=cp.Network),
    ]
    assert {cp.place_decoys(each, 0).value for each in copies} == {loss(chain())}
    assert {loss(each) for each in (*copies, cp.read_network(tmp_path / "g"))} == {loss(chain())}


def test_edges_whose_tags_are_lost_count_as_repeats():
    game = hops(*({"technique": id_} for id_ in TECHNIQUES[:2]))
    covered = cp.with_coverage(game, cp.coverage_from_scores(dict.fromkeys(TECHNIQUES, 0.8)))
    untagged = msgspec.structs.replace(covered, tags=())
    assert cp.place_decoys(untagged, 0).value == pytest.approx(loss(hops(*[{"technique": "T1003.001"}] * 2)))


def test_a_level_that_is_no_correlation_is_refused():
    covered = cp.with_coverage(chain(), DUMPING)
    tags = (msgspec.structs.replace(covered.tags[0], level=1.0),)
    with pytest.raises(cp.InputError, match="below 1"):
        cp.place_decoys(msgspec.structs.replace(covered, tags=tags))


def test_targets_worth_nothing_lose_nothing():
    assert loss(chain().with_roles([], {"n6": 0})) == 0
