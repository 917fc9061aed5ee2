import pytest

import counterplay as cp
from tests.support.nets import sketch

A = cp.Player("A", goals=("goal",))
WIN = "win 1: start > goal"


def found(net, **options):
    return {(finding.kind, *finding.names) for finding in cp.check_net(net, **options).findings}


@pytest.mark.parametrize(
    ("arcs", "expected"),
    [
        ([WIN, "quit 1: start > out"], set()),
        ([WIN, "shut 0 A: start > out"], set()),
        ([WIN, "never 0: start > out"], {("dead-transition", "never")}),
        (
            ["a 1: start > a", "b 1: start > b", "both 1: a b > goal"],
            {("dead-transition", "both"), ("unreachable-goal", "goal")},
        ),
        (["win 1: start > goal flag"], {("unread-flag", "flag")}),
        ([WIN, "drop 1: start >"], {("lost-token", "drop")}),
        ([WIN, "pump 1: start > start heap"], {("unbounded-place", "heap"), ("unread-flag", "heap")}),
        ([WIN, "fall 1: start > a", "there 1: a > b", "back 1: b > a"], {("endless-loop", "there", "back")}),
        ([WIN, "there 1: start > b", "back 1: b > start"], set()),
        (["win 1: empty > goal"], {("nothing-fires",)}),
    ],
)
def test_each_slip_is_found_alone(arcs, expected):
    net = sketch(*arcs, players=[A])
    assert found(net) == expected
    assert cp.check_net(net).can_run == (expected != {("nothing-fires",)})


def test_a_failure_that_leaves_only_its_flag_loses_the_token():
    net = sketch(
        "try 1: start > on",
        "win 1: on > goal",
        "fail 1: on > failed",
        players=[A],
        **{"try": {"inhibitors": {"failed": 1}}},
    )
    assert found(net) == {("lost-token", "fail")}


def test_a_shadowed_rule_is_found():
    rules = cp.Rule({"win": 2}), cp.Rule({"win": 3}, {"start": 1})
    net = sketch("win 1 A: start > goal", players=[cp.Player("A", ("start",), ("goal",), strategy=rules)])
    assert found(net) == {("unused-rule", "2 of A")}


def test_past_the_limit_the_arcs_are_still_read():
    net = sketch("come 1: start > start queue", "go 1: queue > done", "win 1: never > goal", players=[A])
    assert not cp.check_net(net, max_states=100).is_complete
    assert found(net, max_states=100) == {
        ("dead-transition", "win"),
        ("unreachable-goal", "goal"),
        ("maybe-unbounded-place", "queue", "done"),
    }


def test_five_dining_philosophers_have_243_markings():
    arcs = [
        arc
        for me in range(5)
        for left, right in [(f"fork{me}", f"fork{(me + 1) % 5}")]
        for arc in (
            f"left{me} 1: think{me} {left} > has-left{me}",
            f"right{me} 1: think{me} {right} > has-right{me}",
            f"then-right{me} 1: has-left{me} {right} > eat{me}",
            f"then-left{me} 1: has-right{me} {left} > eat{me}",
            f"end{me} 1: eat{me} > think{me} {left} {right}",
        )
    ]
    net = sketch(*arcs, marked=" ".join(f"think{me} fork{me}" for me in range(5)))
    report = cp.check_net(net, count_markings=True)
    assert (report.markings, report.findings) == (243, ())


def test_the_slips_of_capec63(corpus):
    report = cp.check_net(cp.read_net(corpus / "nets/capec63.json"), count_markings=True)
    singles = {(finding.kind, *finding.names) for finding in report.findings if len(finding.names) == 1}
    assert singles == {("lost-token", "cT13"), ("unread-flag", "cP19"), ("dead-transition", "dT8")}
    assert report.markings is None


def test_a_chains_net_has_no_slip(examples):
    net = cp.net_from_chain(cp.read_coverage(examples / "coverage.csv"))
    assert found(net) == set()


def test_nothing_counts_behind_a_transition_that_no_rate_can_open():
    arcs = "shut 1 A: start > mid", "win 1: mid > goal", "quit 1: start > out"
    net = sketch(*arcs, players=[A], shut={"modifiers": {"start": -10}})
    assert found(net) == {
        ("dead-transition", "shut"),
        ("dead-transition", "win"),
        ("unreachable-goal", "goal"),
    }
    assert cp.check_net(net, count_markings=True).markings == 2


def test_a_closed_exit_is_no_part_of_a_loop():
    net = sketch("there 1: start > mid", "back 1: mid > start", "exit 0 A: start > goal", players=[A])
    assert found(net) == {("endless-loop", "there", "back")}
