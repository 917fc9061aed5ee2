"""Damaged files are read or refused with a message. Nothing else may happen."""

import json
import os
import random
import re
import time

import pytest

import counterplay as cp
from counterplay.formats.mitre.capec import steps_of

ROUNDS = int(os.environ.get("COUNTERPLAY_FUZZ_ROUNDS", "60"))
PIECES = re.compile(r"<[^<>]*>|\w+|\s+|.", re.DOTALL)
ODD = [
    *("", "0", "-1", "1.5", "1e999", "nan", "9" * 400, "null", "true", "[]", "{}", '""', "*", ",", "\u0130"),
    *("Default,1", "\\ud800", "&#0;", "<li>", "</td>", "<h3>", "<page>", "<net/>", "<value/>", "optional:"),
]
VALUES = [None, True, -1, 1e300, 10**30, "", "x", "\ud800", [], [None], ["x"], {}, {"x": 1}, {"": [""]}]


def damaged(text, draw):
    pieces = PIECES.findall(text)
    for _ in range(draw.randint(1, 2)):
        at = draw.randrange(len(pieces))
        same_kind = [piece for piece in pieces if piece[:1].isalnum() == pieces[at][:1].isalnum()]
        pieces[at] = draw.choice(draw.choice([ODD, same_kind]))
    return "".join(pieces)


def with_an_odd_value(text, draw):
    document = node = json.loads(text)
    while True:
        key = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (node[key] and isinstance(node[key], dict | list)) or draw.random() < 0.1:
            node[key] = draw.choice(VALUES)
            return json.dumps(document)
        node = node[key]


@pytest.mark.parametrize("kind", ["pnml", "our pnml", "toml", "json", "capec", "rates"])
def test_damage_is_read_or_refused(examples, write, tmp_path, kind):
    capec, saved = cp.read_capec(examples / "capec.json"), tmp_path / "saved"
    if kind == "json":
        cp.write_net(cp.net_from_capec(9002, capec=capec), saved, format="json")
    else:
        cp.write_net(
            cp.read_net(examples / "phishing.toml"), saved, format="toml" if kind == "toml" else "pnml"
        )
    names = {"pnml": "triage.pnml", "capec": "capec.json", "rates": "capec-rates.csv"}
    text = (examples / names[kind] if kind in names else saved).read_text()
    read = {
        "capec": lambda path: cp.net_from_capec(9001, capec=cp.read_capec(path)),
        "rates": lambda path: cp.net_from_capec(9001, capec=capec, rates=path),
    }.get(kind, cp.read_net)
    draw, refused = random.Random(kind), 0
    for _ in range(ROUNDS):
        damage = draw.choice([damaged, with_an_odd_value]) if kind in ("json", "capec") else damaged
        try:
            net = read(write(damage(text, draw)))
            cp.write_net(net, saved, format="pnml")
        except cp.InputError:
            refused += 1
        else:
            assert cp.read_net(saved).transitions == net.transitions
    assert 0 < refused < ROUNDS


@pytest.mark.parametrize("piece", ["<li>", "<b>", "<table >", "<td ", "<xhtml:p ", " "])
def test_a_repetitive_flow_is_read_in_linear_time(piece):
    started = time.process_time()
    with pytest.raises(cp.InputError, match=r"never closed|belongs to no"):
        steps_of(f"<h3>Explore</h3><li>{piece * 50_000}</li>stray")
    assert time.process_time() - started < 2
