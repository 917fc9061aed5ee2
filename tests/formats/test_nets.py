import copy

import msgspec
import pytest
from hypothesis import given, strategies as st

import counterplay as cp
from counterplay.formats.nets.native import net_from_toml, net_to_toml
from tests.support.nets import random_net

AUTHORS = {
    "players": [{"name": "Attacker", "cost": 0}],
    "places": [
        {"name": "a", "marking": 1, "player_observable": "attacker"},
        {"name": "b", "marking": 0, "player_observable": "None", "goal": "Attacker"},
        {"name": "c", "marking": 0, "player_observable": None, "goal": "Blocked"},
    ],
    "transitions": [
        {
            "name": "t",
            "rate": 12,
            "input": "a",
            "output": "b, b,c",
            "inhibitor": "c",
            "control_rate": "a=5,c=1.5",
            "player_control": "Attacker",
            "fire_cost": 10,
        },
    ],
}


def test_the_authors_json(write):
    net = cp.read_net(write(AUTHORS))
    assert net.players == (cp.Player("Attacker", observes=("a",), goals=("b",)),)
    arcs = {"a": 1}, {"b": 2, "c": 1}, {"c": 1}, {"a": 5, "c": 1.5}
    assert net.transitions == (cp.Transition("t", 12, "", *arcs, player="Attacker", max_rate=12),)
    assert all(word in " ".join(net.notes) for word in ("fire_cost", "Blocked"))


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("rate", -1, "transition 't': rate is negative"),
        ("output", "bb", "transition 't', outputs: there is no place 'bb'. Did you mean 'b'"),
        ("control_rate", "a", "place=5"),
        ("player_control", "Nobody", "no player 'Nobody'"),
    ],
)
def test_faults_in_the_authors_json_are_named(write, key, value, cause):
    document = copy.deepcopy(AUTHORS)
    document["transitions"][0][key] = value
    with pytest.raises(cp.InputError, match=cause):
        cp.read_net(write(document))


@given(st.randoms(use_true_random=True), st.text())
def test_toml_holds_the_whole_net(draw, name):
    net = random_net(draw)
    odd = cp.Transition(name, 1, name, inputs={name: 1})
    net = msgspec.structs.replace(net, name=name, transitions=(*net.transitions, odd))
    assert net_from_toml(net_to_toml(net)) == net


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("inhibitors =", "inhibitor =", "transition 'mail'.*Did you mean 'inhibitors'"),
        ("rate = 5", "rate = 50", "above max_rate"),
        ("rate = 5", "rate = nan", "rate is nan"),
        ("rate = 5", "rate =", "line 51"),
        ('name = "call"', 'name = "mail"', "2 transitions have this name"),
        ("bound = 2", "bound = 2\ntokens = 3", "place 'alerts'"),
        ("{ alerts = 2 }", "{ alerts = 0 }", "weight of 'alerts'"),
        ("{ bounced = 1 }", "{ alerts = 1 }", "observes no place 'alerts'"),
        ("{ call = 6 }", "{ report = 6 }", "controls no transition 'report'"),
        ("{ call = 6 }", "{ call = 60 }", "between 0 and 10"),
        ("rate = 8", "rate = 8\nfire_cost = 1", "no player to pay"),
        ("version = 1", "version = 2", "upgrade"),
        ('cost = "linear"', 'cost = "flat"', "linear or exponential"),
        ('format = "counterplay-net"', "", "names no format"),
    ],
)
def test_faults_in_toml_are_named(write, examples, old, new, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_net(write((examples / "phishing.toml").read_text().replace(old, new)))


def test_toml_with_bare_carriage_returns(write, examples):
    path = examples / "phishing.toml"
    assert cp.read_net(write(path.read_text().replace("\n", "\r"))) == cp.read_net(path)


def test_a_strategy_refuses_a_net_that_it_does_not_fit(write, examples):
    with pytest.raises(cp.InputError, match=r"vigilant-defender.toml: .*no player 'Defender'"):
        cp.read_strategy(examples / "vigilant-defender.toml", cp.read_net(write(AUTHORS)))


@pytest.mark.parametrize(
    ("place", "transition", "cause"),
    [
        ({"Marking": 1}, {}, "Did you mean 'marking'"),
        ({}, {"inhibitors": "p"}, "Did you mean 'inhibitor'"),
        ({"goal": "Atacker"}, {}, "Did you mean 'Attacker'"),
        ({"name": "None"}, {"input": "None"}, "Rename it"),
    ],
)
def test_a_slip_in_the_authors_json_does_not_give_the_default(write, place, transition, cause):
    net = {
        "places": [{"name": "p"} | place],
        "transitions": [{"name": "t", "rate": 1, "input": "p", "output": ""} | transition],
        "players": [{"name": "Attacker"}],
    }
    with pytest.raises(cp.InputError, match=cause):
        cp.read_net(write(net))
