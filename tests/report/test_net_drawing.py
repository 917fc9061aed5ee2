import msgspec
from defusedxml.ElementTree import parse

import counterplay as cp
from tests.support.nets import race, sketch

SVG = "{http://www.w3.org/2000/svg}"


def drawn(net, tmp_path, **options):
    cp.draw_net(net, tmp_path / "net.svg", **options)
    root = parse(tmp_path / "net.svg").getroot()
    return root, [text.text for text in root.iter(f"{SVG}text")]


def test_phases_players_and_a_strategy_are_shown(examples, tmp_path):
    net = cp.net_from_chain(cp.read_coverage(examples / "coverage.csv"))
    attempt = net.controlled_by("Attacker")[0].name
    eager = cp.Strategy("Attacker", (cp.Rule({attempt: 7.5}, {"initial-access": 1}),))
    root, texts = drawn(net, tmp_path, strategies=[eager])
    phases = [text.text for text in root.iter(f"{SVG}text") if text.get("class") == "phase"]
    assert (phases[0], phases[-1], len(phases)) == ("initial-access", "command-and-control", 10)
    assert {"Attacker", "Defender", "\u2192 7.5 on initial-access"} <= set(texts)
    shapes = [group.get("class") or "" for group in root.iter(f"{SVG}g")]
    assert sum(kind.startswith("transition") for kind in shapes) == len(net.transitions)
    assert sum(kind.startswith("place") and "repeated" not in kind for kind in shapes) == len(net.places)


def test_arrows_point_the_way_that_tokens_move(tmp_path):
    root, _ = drawn(sketch("there 1: start > b", "back 1: b > start"), tmp_path)
    arcs = [
        (arc.get("class"), "marker-start" in arc.attrib, "marker-end" in arc.attrib)
        for arc in root.iter(f"{SVG}path")
        if arc.get("class")
    ]
    assert sorted(arcs) == [("back", True, False), *[("flow", False, True)] * 3]


def test_users_text_stays_text(tmp_path):
    hostile = '</text><script>alert(1)</script>\x01"'
    net = msgspec.structs.replace(race(), name=hostile, places=(*race().places, cp.Place(hostile, hostile)))
    root, texts = drawn(net, tmp_path)
    assert not [*root.iter(f"{SVG}script")]
    assert hostile.replace("\x01", "\\x01") in texts
