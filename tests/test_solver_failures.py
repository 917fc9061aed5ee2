"""A solver that fails proves nothing, and a result says what was not worked out."""

import random

import highspy
import msgspec
import pytest
from scipy.optimize import OptimizeResult

import counterplay as cp
from counterplay.assess import synthetic
from counterplay.nets import check
from tests.support.chains import random_attack
from tests.support.nets import sketch


class Failing(highspy.Highs):
    """It ends an integer program in an error, and leaves a bound behind that is too high."""

    def getModelStatus(self):
        return highspy.HighsModelStatus.kSolveError if self.getLp().integrality_ else super().getModelStatus()

    def getInfo(self):
        info = super().getInfo()
        info.mip_dual_bound = 1e9
        return info


def test_a_failed_search_for_unbounded_places_is_noted(monkeypatch):
    net = sketch("come 1: start > start queue", "go 1: queue > done")
    monkeypatch.setattr(check, "linprog", lambda *_, **__: OptimizeResult(success=False, message="Stalled."))
    assert cp.check_net(net, max_states=100).notes[-1].endswith("the solver failed: Stalled.")


def test_the_bound_of_a_failed_solver_closes_no_gap(monkeypatch):
    # One fixed decoy leaves a way open and loses 1, where a rotating one loses a half.
    nodes = cp.Node("in", is_entry=True), cp.Node("a", is_target=True), cp.Node("b", is_target=True)
    network = cp.Network(nodes, [cp.Edge("in", "a"), cp.Edge("in", "b")])
    assert cp.place_decoys(network, 1, fixed=True).gap == pytest.approx(0, abs=1e-5)
    monkeypatch.setattr(highspy, "Highs", Failing)
    plan = cp.place_decoys(network, 1, fixed=True)
    assert (plan.value, plan.gap) == pytest.approx((1, 0.5))


def test_a_failed_solver_does_not_mean_that_no_graph_exists(monkeypatch):
    monkeypatch.setattr(highspy, "Highs", Failing)
    with pytest.raises(RuntimeError, match="HiGHS ended with"):
        cp.generate_graphs(cp.coverage_from_scores({"T1059": 0.5}))


@pytest.mark.parametrize(("seed", "cause"), [(1, "too little software"), (7, "a known actor uses each")])
def test_an_assessment_says_why_it_has_no_synthetic_graphs(seed, cause):
    coverage = cp.coverage_from_scores({"T1000": 0.5}, attack=random_attack(random.Random(seed)))
    assessment = cp.run_assessment(coverage, threats="G0", novelty=0)
    saved = msgspec.convert(msgspec.to_builtins(assessment), cp.Assessment)
    assert saved.synthetic is None and cause in saved.notes[-1]


def test_a_platform_with_no_technique_in_any_stage_gives_a_note():
    graphs, (note,) = synthetic.synthetic_graphs(cp.coverage_from_scores({"T1059": 0.5}), ("PRE",), 0, 1)
    assert graphs is None and note.endswith("too few techniques or too little software on PRE.")


def test_no_other_refusal_of_the_generator_is_swallowed():
    with pytest.raises(cp.InputError, match="workers"):
        synthetic.synthetic_graphs(cp.coverage_from_scores({"T1059": 0.5}), (), 0, workers=0)
