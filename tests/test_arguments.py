"""The public API takes what is plainly meant, and refuses the rest with an InputError."""

import inspect
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pytest

import counterplay as cp
from tests.support.nets import race

NETWORK = cp.Network(
    [cp.Node("vpn", is_entry=True), cp.Node("db", is_target=True, value=9)], cp.Edge("vpn", "db")
)
EAGER = cp.Strategy("A", cp.Rule({}))


@pytest.mark.parametrize(
    ("meant", "spelt_out"),
    [
        (lambda: cp.Player("A", goals="won", observes=["in"]), cp.Player("A", ("in",), ("won",))),
        (
            lambda: cp.Transition("t", 1, inputs=["a", "b"], outputs="out", inhibitors={"c"}, paid_by="Al"),
            cp.Transition(
                "t", 1, inputs={"a": 1, "b": 1}, outputs={"out": 1}, inhibitors={"c": 1}, paid_by=("Al",)
            ),
        ),
        (lambda: cp.Rule({"t": np.float32(2)}, when="door"), cp.Rule({"t": 2}, {"door": 1})),
        (lambda: cp.AttackerKind("spy", "vpn", ["db"]), cp.AttackerKind("spy", {"vpn": 1}, {"db": 1})),
        (
            lambda: cp.Recipe(coverage=Path("a.csv"), threat="APT29"),
            cp.Recipe(coverage=("a.csv",), threat=("APT29",)),
        ),
        (lambda: cp.Actions("update", values=2), cp.Actions("update", (2,))),
        (lambda: NETWORK.with_roles("db", ["vpn"]).kinds()[0].entries, {"db": 1}),
        (lambda: len(NETWORK.with_attackers(cp.AttackerKind("spy", "vpn", "db")).attackers), 1),
        (lambda: cp.decoys_on(NETWORK, [["vpn", "db"]]).placements, ((0,),)),
        (lambda: msgspec.json.encode(cp.simulate(race(), episodes=1e2).episodes), b"100"),
    ],
)
def test_what_is_plainly_meant_is_taken(meant, spelt_out):
    assert meant() == spelt_out


def test_one_strategy_stands_for_a_list_of_one():
    net = race()
    eager = cp.Strategy("A", cp.Rule({net.controlled_by("A")[0].name: 9}))
    assert cp.solve(net, strategies=eager) == cp.solve(net, strategies=[eager]) != cp.solve(net)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cp.solve("net.toml"), r"net is 'net.toml'; it must be a Net\. Get one from `read_net"),
        (lambda: cp.place_decoys(race()), "network is a Net; it must be a Network"),
        (lambda: cp.rank_chains({"T1059": 1}), "coverage_from_scores"),
        (lambda: cp.solve(race(), strategies="eager.toml"), "strategies is 'eager.toml'.*read_strategy"),
        (lambda: cp.solve(race(), strategies=[EAGER, Path("a")]), r"strategies\[1\] is .*read_strategy"),
        (lambda: cp.compose_nets(["a.toml", "b.toml"]), r"nets\[0\] .*read_net"),
        (lambda: cp.evaluate_decoys(NETWORK, ["vpn->db"]), "decoys_on"),
        (lambda: cp.diff_assessments("q1", "q2"), "read_assessment"),
        (lambda: cp.export(NETWORK, NETWORK, layer="layer.json"), "it must be a Ranking or"),
        (lambda: cp.coverage_from_scores(["T1059"]), "scores is .*a mapping"),
        (lambda: cp.Rule(["try"]), "Rule.rates is .*a mapping"),
        (lambda: cp.Transition("t", 1, inputs=["a", "a"]), "Transition.inputs has a name twice"),
        (lambda: cp.Transition("t", "fast"), "Transition.rate is 'fast'; it must be a number"),
        (lambda: cp.Place("p", tokens=1.5), "a whole number"),
        (lambda: cp.Net(["start"], []), r"Net.places\[0\] is 'start'; it must be a Place"),
        (lambda: cp.Network(NETWORK.nodes, [("vpn", "db")]), "it must be an Edge"),
        (lambda: cp.place_decoys(NETWORK, fixed="no"), "True or False"),
        (lambda: cp.NetEnv("net.toml", "A"), "read_net"),
        (lambda: cp.NetVectorEnv(race(), "A", 2, actions="update"), "it must be an Actions"),
        (lambda: cp.learn.train_generator(checkpoints="run.safetensors"), "CheckpointFile"),
        (lambda: cp.learn.RewardTerm.of_costs("effort", 1, ["T1059"]), "a mapping"),
    ],
)
def test_anything_else_is_refused_with_its_mend(call, message):
    with pytest.raises(cp.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("home", "name"),
    [(home, name) for home in (cp, cp.learn) for name in home.__all__ if name.islower() and name != "learn"],
)
def test_no_parameter_of_a_public_function_goes_unchecked(home, name):
    function = getattr(home, name)
    parameters = inspect.signature(function).parameters
    for parameter in parameters.keys() - {"options"}:  # The record that takes those checks them.
        with pytest.raises(cp.InputError, match=f"^{parameter} is an object; it must be"):
            function(**{parameter: object()})


def test_a_public_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(cp.solve)) is cp.solve
