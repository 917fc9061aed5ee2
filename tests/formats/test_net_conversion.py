import json
import random

import pytest
from hypothesis import example, given, strategies as st
from msgspec.structs import replace

import counterplay as cp
from counterplay.core.io.markup import parse_xml
from counterplay.formats.nets.authors_json import net_from_authors_json, net_to_authors_json
from counterplay.formats.nets.pnml.reading import net_from_pnml
from counterplay.formats.nets.pnml.writing import net_to_pnml
from tests.support.nets import race, random_net, with_priorities

ROUND_TRIPS = {
    "pnml": lambda net: net_from_pnml(parse_xml(net_to_pnml(net))),
    "json": lambda net: net_from_authors_json(json.loads(net_to_authors_json(net))),
}


def again(net, tmp_path, *formats):
    for name in formats:
        cp.write_net(net, tmp_path / "net", format=name)
        net = cp.read_net(tmp_path / "net")
    return net


@pytest.mark.parametrize("seed", range(10))
def test_pnml_holds_the_whole_net(tmp_path, seed):
    draw = random.Random(seed)
    net = replace(with_priorities(random_net(draw), draw), name="A & <b>", notes=("\x01\r",))
    assert again(net, tmp_path, "pnml", "toml", "pnml") == net


@pytest.mark.parametrize("format_name", ROUND_TRIPS)
@given(name=st.text(max_size=4), other=st.sampled_from(["_place1", "b", "t"]))
@example(name="None", other="b")
@example(name="a=b", other="b")
@example(name="t", other="b")
def test_any_name_comes_back_or_is_refused(format_name, name, other):
    item = cp.Transition("t", 1, name, {name: 1}, modifiers={name: 0.5})
    net = cp.Net((cp.Place(name, name), cp.Place(other + "x" * (name == other))), (item,), name=name)
    try:
        back = ROUND_TRIPS[format_name](net)
    except cp.InputError as error:
        assert "cannot hold" in str(error)
    else:
        assert back == net


def test_other_tools_can_read_the_standard_part(tmp_path, examples):
    notes = cp.write_net(cp.read_net(examples / "phishing.toml"), tmp_path / "net", format="pnml")
    root = parse_xml((tmp_path / "net").read_text())
    (arc,) = root.iterfind(".//{*}arc[@source='alerts'][@target='contain']")
    assert arc.findtext("{*}inscription/{*}text") == "2"
    assert root.findtext(".//{*}transition[@id='contain']/{*}rate/{*}value") == "8.0"
    assert "players, strategies, rate modifiers, firing costs" in notes[0]


def test_the_authors_json_as_they_spell_it(tmp_path):
    assert again(race(), tmp_path, "json") == race()
    saved = json.loads((tmp_path / "net").read_text())
    assert saved["places"][1] == {
        "name": "goal",
        "marking": 0,
        "player_observable": "",
        "description": "",
        "goal": "A",
    }
    assert [(at["input"], at["output"], at["player_control"]) for at in saved["transitions"]] == [
        ("start", "goal", "A"),
        ("start", "", "None"),
    ]
    assert "no input or no output: lose" in cp.write_net(race(), tmp_path / "net", format="json")[0]


def changed(part, **changes):
    first, *others = getattr(race(), part)
    return replace(race(), **{part: (replace(first, **changes), *others)})


@pytest.mark.parametrize(
    ("net", "lack"),
    [
        (changed("places", bound=2), "place 'start': .* a bound"),
        (changed("transitions", outputs={"goal": 2}), "transition 'win': .* arc weight"),
        (changed("transitions", inhibitors={"goal": 2}), "inhibitor threshold"),
        (changed("transitions", player=None, priority=1), "immediate"),
        (changed("transitions", fire_cost=1), "fire_cost"),
        (changed("transitions", max_rate=5), "max_rate"),
        (changed("transitions", change_cost=1), "change_cost"),
        (changed("transitions", paid_by=()), "paid_by"),
        (changed("players", prize=1), "player 'A': .* prize"),
        (changed("players", aim="deny"), "aim"),
        (race(cp.Rule({"win": 2})), "a strategy"),
        (race(cost="exponential"), "exponential"),
    ],
)
def test_the_authors_json_refuses_by_name(tmp_path, net, lack):
    with pytest.raises(cp.InputError, match=lack):
        cp.write_net(net, tmp_path / "net", format="json")
    assert not (tmp_path / "net").exists()


def test_without_a_format_any_name_gets_toml(tmp_path):
    cp.write_net(race(cost="exponential"), tmp_path / "net.json")
    assert (tmp_path / "net.json").read_text().startswith('format = "counterplay-net"')


@pytest.mark.parametrize("name", ["capec63", "capec66", "capec163", "example_net"])
def test_the_published_nets_go_round(corpus, tmp_path, name):
    net = cp.read_net(corpus / f"nets/{name}.json")
    assert again(net, tmp_path, "toml", "pnml", "json") == net
