"""How nets and their results show themselves, in a terminal and in a notebook."""

import inspect
import re
from annotationlib import Format

import msgspec
import numpy as np
import pytest
from defusedxml.ElementTree import fromstring

import counterplay as cp

HOSTILE = "<script>alert(1)</script>\x1b" + "x" * 150
PUBLIC = [
    item
    for name in cp.__all__
    if re.search(r"\.(nets|draw|capec|catalogue)\b", getattr(item := getattr(cp, name), "__module__", ""))
]


def two_sided(name):
    return cp.Net(
        (cp.Place("start", tokens=1), cp.Place("in"), cp.Place("out")),
        (
            cp.Transition(name, 1, inputs="start", outputs="in", player=name),
            cp.Transition("stop", 1, inputs="start", outputs="out", player="Defender"),
        ),
        (cp.Player(name, goals="in"), cp.Player("Defender", goals="out")),
        name=name,
    )


SHOWN = {
    "net": lambda net: net,
    "strategy": lambda _: cp.Strategy(HOSTILE, [cp.Rule({HOSTILE: 2})] * 500),
    "policy": lambda _: cp.Policy(HOSTILE, (), HOSTILE, cp.Actions(), (np.zeros((2, 1), np.float32),)),
    "simulation": lambda net: cp.simulate(net, episodes=100),
    "solution": cp.solve,
    "sensitivity": cp.sensitivity,
    "optimized": lambda net: cp.optimize(net, HOSTILE, method="static", episodes=100),
}


@pytest.mark.parametrize("kind", SHOWN)
def test_it_is_brief_and_the_users_text_stays_text(kind):
    shown = SHOWN[kind](two_sided(HOSTILE))
    assert len(repr(shown)) < 500
    assert repr(shown).isprintable()
    page = fromstring(f"<div>{shown._repr_html_()}</div>")
    assert not [*page.iter("script")]
    assert any("<script>" in (cell.text or "") for cell in page.iter("td"))


def test_capec_and_its_catalogue_list_their_patterns(examples):
    capec = cp.read_capec(examples / "capec.json")
    for shown in (capec, cp.simulate_catalogue(capec, episodes=10)):
        assert len(repr(shown)) < 500
        assert capec.with_flows[0].name in shown._repr_html_()


@pytest.mark.parametrize("item", [*PUBLIC, cp.learn.reproduce_nets], ids=lambda item: item.__name__)
def test_a_docstring_names_every_argument(item):
    if isinstance(item, type) and issubclass(item, msgspec.Struct):
        names = item.__struct_fields__
    else:
        function = item.__init__ if isinstance(item, type) else item
        names = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    assert set(names) - {"self", "options"} <= set(re.findall(r"^ +(\w+): ", item.__doc__, re.MULTILINE))
