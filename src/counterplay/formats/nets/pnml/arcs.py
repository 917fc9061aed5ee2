"""A PNML net's arcs, gathered by transition."""

import re
from collections import Counter
from dataclasses import dataclass, field

from counterplay.core.errors import InputError, Problems, did_you_mean, quoted, require_range
from counterplay.formats.nets.pnml.labels import TokenCounts, number
from counterplay.formats.nets.pnml.pages import Arc, FlatNet, woped_setting
from counterplay.formats.tables import cells

KINDS = {
    **dict.fromkeys(("normal", "regular", "timed"), "normal"),
    **dict.fromkeys(("inhibitor", "inhibition", "tapninhibitor"), "inhibitor"),
    **dict.fromkeys(("read", "test"), "read"),
}
ANY_AGE = re.compile(r"\[\s*0\s*,\s*inf\s*\)")  # TAPAAL's interval that every token meets
MOST_HINTS = 10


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
