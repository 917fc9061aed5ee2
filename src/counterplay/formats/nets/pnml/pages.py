"""One flat net from PNML's pages, reference nodes and WoPeD's subprocesses."""

from collections import defaultdict
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, Problems, listed, quoted
from counterplay.formats.nets.pnml.labels import Labels, kind_of, text_of

# TAPAAL gives each kind of arc an element of its own.
ARC_ELEMENTS = {
    "arc": "",
    "inputarc": "",
    "outputarc": "",
    "inhibitorarc": "inhibitor",
    "transportarc": "transport",
}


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
        for number, labels in enumerate(map(Labels, page.children(kind)), 1):
            with problems.at(f"{kind} number {number} of its page"):
                name = labels.text("id")
                if border is not None and kind == "place" and name in flat.places and name not in own:
                    border.add(name)
                else:
                    _add_node(flat, kind, name, labels)
                own.add(name)
    for element, kind in ARC_ELEMENTS.items():
        for number, labels in enumerate(map(Labels, page.children(element)), 1):
            with problems.at(f"arc number {number} of its page"):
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
