import itertools

import msgspec
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.decoys.interception.place import Interception
from tests.support.decoys import brute_force_value, network, random_network

TECHNIQUES = ("T1105", "T1047", "T1082")


def with_bounds_stated(covered):
    """Each arc as an edge that states the chance for which it counts. A site joins an edge's two ways."""
    graph = Interception(covered).whole
    arcs = zip(
        *(each.tolist() for each in (graph.edge_of, graph.tails, graph.heads, graph.passes)), strict=True
    )
    edges = (
        cp.Edge(
            tail, head, True, 1 - passes, covered.edges[at].efficacy, covered.edges[at].allowed, site=f"s{at}"
        )
        for at, tail, head, passes in arcs
    )
    return cp.Network(covered.nodes, tuple(edges))


def test_an_edge_takes_its_techniques_detection_unless_it_states_its_own(write):
    rows = ["T1105,", "T1105,0", "T1105,0.1", "T1105 or T1047,", "Old name (T1086),", "RDP,", ","]
    text = "source,target,technique,detection\n" + "".join(f"in,{at},{row}\n" for at, row in enumerate(rows))
    coverage = cp.coverage_from_scores({"T1105": 0.6, "T1047": 0.2, "T1059.001": 0.9})
    covered = cp.with_coverage(cp.read_network(write(text), entries=["in"], targets=["0"]), coverage)
    assert [edge.detection for edge in covered.edges] == [0.6, 0, 0.1, 0.2, 0.9, 0, 0]
    assert "'RDP'" in " ".join(covered.notes)


def test_the_decoy_goes_where_the_detections_are_blind():
    ways = [("in", "a", {"technique": "T1105"}), ("in", "b", {"technique": "T1047"})]
    game = network([*ways, *((via, "t", {"allowed": False}) for via in "ab")], {"in": 1}, {"t": 10})
    plan = cp.run_assessment(cp.coverage_from_scores({"T1105": 1}), game, decoys=1, budget=0).decoys.plan
    assert (plan.undefended, plan.value, plan.deploy.edges) == (10, 0, (("in", "b"),))


def test_two_detections_that_pay_only_together_are_bought_with_a_decoy():
    ways = [("in", "t", {"technique": id_, "allowed": False}) for id_ in TECHNIQUES[:2]]
    game = network([*ways, ("side", "t")], {"in": 1, "side": 1}, {"t": 10})
    found = cp.share_budget(cp.coverage_from_scores({}), game, cp.Prices(5, detection=1, decoy=3), to=0.8)
    losses = found.loss_today, found.detections_only.loss, found.decoys_only.loss, found.best.loss
    assert losses == pytest.approx((10, 6, 5, 1))
    assert (len(found.best.detections), found.best.decoys, found.best.cost) == (2, 1, 5)


@settings(max_examples=60)
@given(
    st.randoms(use_true_random=True),
    st.sampled_from([2, 3.5, 5]),
    st.sampled_from([1, 2]),
    st.sampled_from([0, 3]),
)
def test_the_best_mix_equals_brute_force_or_is_bounded_by_its_gap(draw, budget, decoy_cost, work):
    game = random_network(draw, imperfect=draw.random() < 0.5)
    choices = [draw.sample(TECHNIQUES, draw.choice([0, 1, 1, 2])) for _ in game.edges]
    edges = (
        msgspec.structs.replace(e, technique=" ".join(ids))
        for e, ids in zip(game.edges, choices, strict=True)
    )
    game = msgspec.structs.replace(game, edges=tuple(edges))
    today = {id_: draw.choice([0, 0.3]) for id_ in TECHNIQUES}

    def loss(bought, decoys):
        coverage = cp.coverage_from_scores(today | dict.fromkeys(bought, 0.8))
        return brute_force_value(with_bounds_stated(cp.with_coverage(game, coverage)), decoys)

    sets = [ids for size in range(int(budget / 1.5) + 1) for ids in itertools.combinations(TECHNIQUES, size)]
    found = cp.share_budget(
        cp.coverage_from_scores(today), game, cp.Prices(budget, 1.5, decoy_cost), to=0.8, work=work
    )
    for spend, best in (
        (found.best, min(loss(ids, int((budget - 1.5 * len(ids)) // decoy_cost)) for ids in sets)),
        (found.detections_only, min(loss(ids, 0) for ids in sets)),
        (found.decoys_only, loss((), int(budget // decoy_cost))),
    ):
        assert spend.loss - spend.gap - 1e-5 <= best <= spend.loss + 1e-5
        assert spend.cost <= budget
        assert not work or spend.gap <= 1e-5
        assert found.best.loss <= spend.loss + 1e-6


def test_efforts_ceilings_exclusions_and_the_edges_costs_count(write):
    coverage = cp.read_coverage(write("technique,detection,ceiling,effort\nT1105,0,50%,2\nT1047,0,,\n"))
    game = network(
        [("in", "a", {"technique": "T1105", "cost": 9}), ("a", "t", {"technique": "T1047", "cost": 4})],
        {"in": 1},
        {"t": 1},
    )
    for exclude, raised in (([], {"T1105": 0.5, "T1047": 0.8}), (["T1047"], {"T1105": 0.5})):
        best = cp.share_budget(coverage, game, cp.Prices(3), to=0.8, exclude=exclude).best
        assert {item.technique: item.after for item in best.detections} == raised
        assert best.loss == cp.place_decoys(cp.with_coverage(game, cp.coverage_from_scores(raised)), 0).value
    assert cp.share_budget(coverage, game, cp.Prices(4), to=0.8).best.loss == 0


def test_the_demos_mix_beats_either_alone(demo):
    found = demo.spending
    assert found.best.loss < min(found.detections_only.loss, found.decoys_only.loss) < found.loss_today


def test_an_exported_network_follows_a_later_coverage(tmp_path):
    game = network([("in", "t", {"technique": "T1105"})], {"in": 1}, {"t": 1})
    first, later = (cp.coverage_from_scores({"T1105": chance}) for chance in (0.9, 0.2))
    covered = cp.with_coverage(game, first)
    cp.export(cp.place_decoys(covered), covered, graphml=tmp_path / "g")
    for again in (covered, cp.read_network(tmp_path / "g")):
        assert cp.with_coverage(again, later).edges[0].detection == 0.2
