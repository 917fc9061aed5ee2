"""A net as PNML: the standard's place/transition net, with PIPE's labels for rates and capacities."""

import json
import re
from itertools import count
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from counterplay.core.errors import Problems, listed, quoted
from counterplay.formats.nets.pnml.labels import TOOL, TOOL_VERSION
from counterplay.formats.nets.pnml.reading import NET_EXTRAS, PLACE_EXTRAS, TRANSITION_EXTRAS
from counterplay.nets.model.net import Net, Place, Transition

GRAMMAR = "http://www.pnml.org/version-2009/grammar/"
# XML has no way to write these, or turns them into something else.
UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
PLAIN_ID = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)  # The IDs that we make up start with "_".


def net_to_pnml(net: Net) -> str:
    _require_writable_names(net)
    root = Element("pnml", xmlns=f"{GRAMMAR}pnml")
    whole = SubElement(root, "net", id="_net", type=f"{GRAMMAR}ptnet")
    _label(whole, "name", net.name)
    _add_extras(whole, net, NET_EXTRAS)
    page, serials = SubElement(whole, "page", id="_page"), count(1)
    taken: set[str] = set()

    def add_node(kind: str, name: str) -> tuple[Element, str]:
        key = name if PLAIN_ID.fullmatch(name) and name not in taken else f"_{kind}{next(serials)}"
        taken.add(key)
        _label(node := SubElement(page, kind, id=key), "name", name)
        return node, key

    ids, arcs = {}, []
    for place in net.places:
        node, ids[place.name] = add_node("place", place.name)
        _label(node, "initialMarking", place.tokens)
        _label(node, "capacity", place.bound, "value")
        _add_extras(node, place, PLACE_EXTRAS)
    for item in net.transitions:
        node, key = add_node("transition", item.name)
        _label(node, "rate", repr(float(item.rate)), "value")
        _label(node, "timed", "false" if item.priority else "true", "value")
        _label(node, "priority", item.priority, "value")
        _add_extras(node, item, TRANSITION_EXTRAS)
        arcs += [(ids[name], key, tokens, False) for name, tokens in item.inputs.items()]
        arcs += [(key, ids[name], tokens, False) for name, tokens in item.outputs.items()]
        arcs += [(ids[name], key, tokens, True) for name, tokens in item.inhibitors.items()]
    for source, target, tokens, inhibits in arcs:
        arc = SubElement(page, "arc", id=f"_arc{next(serials)}", source=source, target=target)
        _label(arc, "inscription", tokens, "text", "value")  # Storm takes a weight in <text> alone for 1.
        if inhibits:
            # In the spellings of TAPAAL, PIPE and pm4py: a tool that misses its own reads a normal arc.
            arc.set("type", "inhibitor")
            SubElement(arc, "type", value="inhibitor")
            _label(arc, "arctype", "inhibitor")
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def pnml_notes(net: Net) -> list[str]:
    """What shapes the play, and only Counterplay will read back."""
    parts = {
        "players": net.players,
        "strategies": any(player.strategy for player in net.players),
        "rate modifiers": any(item.modifiers for item in net.transitions),
        "firing costs": any(item.fire_cost for item in net.transitions),
    }
    ours = [name for name, is_used in parts.items() if is_used]
    return [f"Saved in <toolspecific> blocks, which other tools pass over: {listed(ours)}."] * bool(ours)


def _require_writable_names(net: Net) -> None:
    named = [("net", net.name)] * bool(net.name)
    named += [("place", place.name) for place in net.places]
    named += [("transition", item.name) for item in net.transitions]
    with Problems() as problems:
        for kind, name in named:
            if not name or name != name.strip() or UNWRITABLE.search(name):
                problems.add(
                    f"{kind} {quoted(name)}",
                    "PNML cannot hold an empty name, or outer spaces or control characters. Rename it.",
                )


def _label(parent: Element, name: str, value: object, *spellings: str) -> None:
    """A label that is 0 or empty is left out."""
    if value:
        label = SubElement(parent, name)
        for inner in spellings or ["text"]:
            SubElement(label, inner).text = str(value)


def _add_extras(parent: Element, record: Net | Place | Transition, keys: tuple[str, ...]) -> None:
    fields = {key: value for key, value in msgspec.to_builtins(record).items() if key in keys}
    if fields or isinstance(record, Net):
        SubElement(parent, "toolspecific", tool=TOOL, version=TOOL_VERSION).text = json.dumps(fields)
