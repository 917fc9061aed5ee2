"""A PNML net's structure: its pages flattened into one, and its arcs gathered by transition."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted, require_range
from counterplay.formats.nets.pnml.labels import Labels, TokenCounts, kind_of, number, text_of
from counterplay.formats.tables import cells

# TAPAAL gives each kind of arc an element of its own.
ARC_ELEMENTS = {
    "arc": "",
    "inputarc": "",
    "outputarc": "",
    "inhibitorarc": "inhibitor",
    "transportarc": "transport",
}

KINDS = {
    **dict.fromkeys(("normal", "regular", "timed"), "normal"),
    **dict.fromkeys(("inhibitor", "inhibition", "tapninhibitor"), "inhibitor"),
    **dict.fromkeys(("read", "test"), "read"),
}
ANY_AGE = re.compile(r"\[\s*0\s*,\s*inf\s*\)")  # TAPAAL's interval that every token meets
MOST_HINTS = 10


@dataclass
class Arc:
    labels: Labels
    kind: str  # as its element shows it
    id: str
    source: str
    target: str

    def __str__(self) -> str:
        return f"arc from {quoted(self.source)} to {quoted(self.target)}"


@dataclass
class FlatNet:
    """Nodes are by ID."""

    places: dict[str, Labels] = field(default_factory=dict)
    transitions: dict[str, Labels] = field(default_factory=dict)
    arcs: list[Arc] = field(default_factory=list)
    pages: list[Labels] = field(default_factory=list)
    references: dict[str, str] = field(default_factory=dict)
    subprocesses: dict[str, set[str]] = field(default_factory=dict)  # each, and the places on its border


def flatten(net: Labels) -> FlatNet:
    flat = FlatNet()
    with Problems() as problems:
        _gather(net, flat, problems, None)
    with Problems() as problems:
        for name in flat.references:
            with problems.at(f"reference {quoted(name)}"):
                _resolve(flat.references, name)
    for arc in flat.arcs:
        arc.source, arc.target = (flat.references.get(end, end) for end in (arc.source, arc.target))
    _open_subprocesses(flat)
    return flat


def _gather(page: Labels, flat: FlatNet, problems: Problems, border: set[str] | None) -> None:
    """In a subprocess, `border` gathers the places that it draws again under their outer IDs."""
    flat.pages.append(page)
    own: set[str] = set()
    for kind in ("place", "transition", "referenceplace", "referencetransition"):
        for position, labels in enumerate(map(Labels, page.children(kind)), 1):
            with problems.at(f"{kind} number {position} of its page"):
                name = labels.text("id")
                if border is not None and kind == "place" and name in flat.places and name not in own:
                    border.add(name)
                else:
                    _add_node(flat, kind, name, labels)
                own.add(name)
    for element, kind in ARC_ELEMENTS.items():
        for position, labels in enumerate(map(Labels, page.children(element)), 1):
            with problems.at(f"arc number {position} of its page"):
                flat.arcs.append(Arc(labels, kind, *map(labels.text, ("id", "source", "target"))))
    for inner in map(Labels, page.children("page")):
        name = inner.text("id")
        inner.children("name")
        _gather(inner, flat, problems, border)
        for content in map(Labels, inner.children("net")):
            before, redrawn = len(flat.transitions), set[str]()
            content.texts("id", "type", "name")
            _gather(content, flat, problems, redrawn)
            if len(flat.transitions) > before:  # An empty subprocess stays a plain transition.
                flat.subprocesses[name] = redrawn


def _add_node(flat: FlatNet, kind: str, name: str, labels: Labels) -> None:
    if not name:
        raise InputError("it has no id. Give it one.")
    if name in flat.places or name in flat.transitions or name in flat.references:
        raise InputError(f"another node has the id {quoted(name)}. Give each its own.")
    if kind.startswith("reference"):
        flat.references[name] = labels.text("ref")
    else:
        (flat.places if kind == "place" else flat.transitions)[name] = labels


def _resolve(references: dict[str, str], name: str) -> None:
    """Point a chain of references straight at its node."""
    passed: dict[str, None] = {}
    while name in references:
        if name in passed:
            references.update(dict.fromkeys(passed, ""))  # One message will do for the whole circle.
            raise InputError("its references run in a circle. Point one at a node.")
        passed[name] = None
        name = references[name]
    references.update(dict.fromkeys(passed, name))


def _open_subprocesses(flat: FlatNet) -> None:
    """A subprocess's page takes the place of its transition. To keep both would add a short cut."""
    opened, neighbours = set(flat.subprocesses), defaultdict(set)
    for arc in flat.arcs:
        neighbours[arc.source].add(arc.target)
        neighbours[arc.target].add(arc.source)
    with Problems() as problems:
        for name, border in flat.subprocesses.items():
            if name not in flat.transitions:
                problems.add(f"page {quoted(name)}", "it holds a net, but no transition has its id.")
            elif odd := sorted(border ^ neighbours[name]):
                problems.add(
                    f"subprocess {quoted(name)}",
                    f"its page must repeat just the places beside it, and they differ in {listed(odd)}.",
                )
    flat.transitions = {name: labels for name, labels in flat.transitions.items() if name not in opened}
    flat.arcs = [arc for arc in flat.arcs if opened.isdisjoint((arc.source, arc.target))]


def woped_setting(blocks: list[Element], name: str) -> str:
    return next((text_of(child) for block in blocks for child in block if kind_of(child) == name), "")


@dataclass
class Arcs:
    """One transition's, by the ID of the place."""

    inputs: Counter[str] = field(default_factory=Counter)
    outputs: Counter[str] = field(default_factory=Counter)
    inhibitors: dict[str, int] = field(default_factory=dict)
    reads: dict[str, int] = field(default_factory=dict)

    def settle_reads(self) -> None:
        """A token that is only read is taken and put back."""
        for place, tokens in self.reads.items():
            if (more := tokens - self.inputs[place]) > 0:
                self.inputs[place] += more
                self.outputs[place] += more


def gather_arcs(flat: FlatNet, counts: TokenCounts, problems: Problems, unread: set[str]) -> dict[str, Arcs]:
    """Parallel arcs add up."""
    gathered = {name: Arcs() for name in flat.transitions}
    seen: set[tuple[str, str, str, str]] = set()
    hints = MOST_HINTS
    for arc in flat.arcs:
        with problems.at(str(arc)):
            for end in (arc.source, arc.target):
                if end not in flat.places and end not in flat.transitions:
                    hints -= 1
                    hint = did_you_mean(end, [*flat.places, *flat.transitions]) if hints >= 0 else ""
                    raise InputError(f"no place or transition has the id {quoted(end)}.{hint}")
            kind, weight = _kind(arc), _weight(arc, counts)
            unread |= arc.labels.unread()
            if (key := (arc.id, kind, arc.source, arc.target)) in seen:
                raise InputError("it stands twice. Keep one, with the weight that you mean.")
            seen.add(key)
            _attach(arc, kind, weight, gathered)
    for arcs in gathered.values():
        arcs.settle_reads()
    return gathered


def _kind(arc: Arc) -> str:
    spelt = [text for text in (arc.kind, *arc.labels.texts("type", "arctype")) if text]
    for text in spelt:
        if cells.folded(text) not in KINDS:
            raise InputError(
                f"an arc of type {quoted(text)} cannot be represented. Use normal or inhibitor arcs."
            )
    kinds = {KINDS[cells.folded(text)] for text in spelt} or {"normal"}
    if len(kinds) > 1:
        raise InputError(f"its type is both {' and '.join(sorted(kinds))}. Keep one.")
    return kinds.pop()


def _weight(arc: Arc, counts: TokenCounts) -> int:
    if arc.labels.is_true("tagged"):
        raise InputError("tagged tokens cannot be represented. Remove the tag.")
    chance = woped_setting(arc.labels.tool("WoPeD"), "probability")
    if chance and number("WoPeD's probability", chance) not in (0, 1):  # Those two mean that none was set.
        raise InputError(
            f"WoPeD's probability {quoted(chance)} cannot be represented. Give the transitions rates."
        )
    texts = [text for text in arc.labels.texts("inscription", "weight") if not ANY_AGE.fullmatch(text)]
    for text in texts:
        if text.startswith(("[", "(")) and "," in text:
            raise InputError(f"the time interval {quoted(text)} cannot be represented: tokens have no age.")
    weight, *others = {counts.count("weight", text, 1) for text in texts} or {1}
    if others:
        raise InputError(f"its weight is both {weight} and {others[0]}. Keep one.")
    require_range("weight", weight, 1)
    return weight


def _attach(arc: Arc, kind: str, weight: int, gathered: dict[str, Arcs]) -> None:
    is_output = arc.source in gathered
    if is_output == (arc.target in gathered):
        raise InputError(
            f"it joins two {'transitions' if is_output else 'places'}. An arc joins one of each."
        )
    arcs, place = (gathered[arc.source], arc.target) if is_output else (gathered[arc.target], arc.source)
    if kind == "normal":
        (arcs.outputs if is_output else arcs.inputs)[place] += weight
    elif kind == "read":
        arcs.reads[place] = max(weight, arcs.reads.get(place, 0))
    elif is_output:
        raise InputError("an inhibitor arc runs from a place to a transition. Turn it round.")
    else:
        arcs.inhibitors[place] = min(weight, arcs.inhibitors.get(place, weight))
