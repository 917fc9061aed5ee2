"""A net from PNML: its places, and its transitions with their rates, weights and priorities."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from counterplay.core.errors import InputError, Problems, listed, quoted, require_range
from counterplay.core.io.files import convert
from counterplay.core.io.markup import tag_of
from counterplay.formats.nets.pnml.labels import (
    COLOURS,
    Labels,
    TokenCounts,
    kind_of,
    number,
    text_of,
    whole_number,
)
from counterplay.formats.nets.pnml.structure import Arcs, FlatNet, flatten, gather_arcs, woped_setting
from counterplay.formats.tables import cells
from counterplay.nets.model.net import DEFAULT, Net, Place, Transition

# The fields that PNML has no label for. They are saved in a <toolspecific> block.
NET_EXTRAS = ("players", "cost", "notes")
PLACE_EXTRAS = ("description",)
TRANSITION_EXTRAS = (
    *("description", "modifiers", "player", "max_rate"),
    *("fire_cost", "change_cost", "paid_by", "rate_source"),
)

HIGH_LEVEL = re.compile(r"symmetricnet|highlevel|hlpn|hlcore", re.IGNORECASE)
OTHER_ROOTS = {"graphml": "a GraphML network", "project": "a GreatSPN project. Export the net as PNML"}
NO_PLAYERS = (
    "PNML names no players or goals, so an episode ends only when nothing can fire. "
    "To add them, convert the net to TOML."
)

RATE_NOT_MEAN = "The parameter of an exponential law is read as its rate, as pm4py writes it, not its mean."


def net_from_pnml(root: Element) -> Net:
    net = _the_net(root)
    counts = TokenCounts(token.get("id", "") for token in net.children("token") + net.children("tokenclass"))
    reader = _Reader(net, flatten(net), counts)
    reader.unread |= {f"<{kind_of(child)}>" for child in root} - {"<net>"}
    return reader.read()


def _the_net(root: Element) -> Labels:
    if kind_of(root) != "pnml":
        other = OTHER_ROOTS.get(kind_of(root))
        cause = f" but {other}" if other else f": its root is <{tag_of(root)[:60]}>"
        raise InputError(f"this is XML, but not PNML{cause}.")
    nets = [Labels(child) for child in root if kind_of(child) == "net"]
    if not nets:
        raise InputError("the PNML holds no <net>.")
    if len(nets) > 1:
        names = listed(quoted(net.text("id")) for net in nets)
        raise InputError(f"the file holds {len(nets)} nets ({names}). Save the one that you mean alone.")
    if HIGH_LEVEL.search(kind := nets[0].text("type")):
        raise InputError(f"the net's type is {quoted(kind.rpartition('/')[2])}, and {COLOURS}")
    return nets[0]


class _Reader:
    def __init__(self, net: Labels, flat: FlatNet, counts: TokenCounts) -> None:
        self.net, self.flat, self.counts = net, flat, counts
        self.unread: set[str] = set()

    def read(self) -> Net:
        net, flat = self.net, self.flat
        parameters = {
            item.get(key, ""): item.get("expression", "")
            for item in net.children("definition")
            for key in ("name", "id")
            if item.get(key)
        }
        places, timings, extras = {}, {}, {}
        with Problems() as problems:
            place_names, names = (
                _names("place", flat.places, problems),
                _names("transition", flat.transitions, problems),
            )
            for key, labels in flat.places.items():
                with problems.at(f"place {quoted(key)}"):
                    places[key] = self._place(labels, place_names[key])
            for key, labels in flat.transitions.items():
                with problems.at(f"transition {quoted(key)}"):
                    timings[key] = _timing_of(labels, parameters)
                    extras[key] = self._extras(labels, names[key], TRANSITION_EXTRAS)
            arcs = gather_arcs(flat, self.counts, problems, self.unread)
        # Storm counts the priorities of immediate transitions from 0, and PIPE from 1.
        shift = any(timing.is_immediate and timing.priority == 0 for timing in timings.values())
        transitions = []
        with Problems() as problems:
            for key, timing in timings.items():
                with problems.at(f"transition {quoted(key)}"):
                    transitions.append(_transition(extras[key], timing, shift, arcs[key], places))
        ours = net.ours(*NET_EXTRAS)
        whole = convert((ours or {}) | {"name": net.text("name"), "places": (), "transitions": ()}, Net)
        notes = (*whole.notes, *self._notes(timings), *[NO_PLAYERS] * (ours is None))
        return Net(tuple(places.values()), tuple(transitions), whole.players, whole.name, whole.cost, notes)

    def _extras(self, labels: Labels, name: str, keys: tuple[str, ...]) -> dict[str, Any]:
        """Read last, since what is then left has been passed over."""
        shown = labels.text("name")
        fields = {"description": "" if shown == name else shown} | (labels.ours(*keys) or {})
        self.unread |= labels.unread()
        return fields | {"name": name}

    def _place(self, labels: Labels, name: str) -> Place:
        if (invariant := labels.text("invariant")) and "inf" not in invariant:
            raise InputError(f"the invariant {quoted(invariant)} cannot be represented: tokens have no age.")
        tokens = self.counts.count("initialMarking", labels.text("initialmarking"), 0)
        capacity = self.counts.count("capacity", labels.text("capacity"), 0)
        fields = {"tokens": tokens, "bound": None if capacity in (0, -1) else capacity}
        return convert(self._extras(labels, name, PLACE_EXTRAS) | fields, Place)

    def _notes(self, timings: dict[str, Timing]) -> list[str]:
        notes = list(dict.fromkeys(timing.note for timing in timings.values() if timing.note))
        if rateless := [key for key, timing in timings.items() if timing.rate is None]:
            which = (
                "any transition, so each has"
                if len(rateless) == len(timings)
                else f"{listed(rateless, 5)}: each has"
            )
            notes.append(f"The file gives no rate for {which} the default, 1.")
        if len({timing.priority for timing in timings.values() if not timing.is_immediate}) > 1:
            notes.append("The priorities of timed transitions are not used: they race by their rates alone.")
        if self.flat.subprocesses:
            notes.append(
                f"These subprocesses were replaced by their pages: {listed(self.flat.subprocesses)}."
            )
        if self.net.children("finalmarkings"):
            notes.append("The final marking is no goal here: play goes on until nothing can fire.")
        self.net.text("id")
        for page in self.flat.pages:
            page.tool("WoPeD")  # Its windows and its organisation chart.
            self.unread |= page.unread()
        return notes + [f"Passed over: {listed(sorted(self.unread))}."] * bool(self.unread)


def _names(kind: str, nodes: dict[str, Labels], problems: Problems) -> dict[str, str]:
    """A node goes by its label where that tells it from every other, and otherwise by its ID."""
    shown = dict.fromkeys(nodes, "")
    for key, labels in nodes.items():
        with problems.at(f"{kind} {quoted(key)}"):
            shown[key] = labels.text("name")
    uses = Counter(shown.values())
    if "" not in uses and len(uses) == len(nodes):
        return shown
    return {
        key: name if name and uses[name] == 1 and name not in nodes else key for key, name in shown.items()
    }


def _transition(
    extras: dict[str, Any], timing: Timing, shift: int, arcs: Arcs, places: dict[str, Place]
) -> Transition:
    # Where a capacity lets it be enabled only once at a time, many servers act as one.
    is_single = any((places[key].bound or 2 * tokens) < 2 * tokens for key, tokens in arcs.inputs.items())
    if timing.has_many_servers and not is_single:
        raise InputError(
            "infinite-server semantics, where the rate grows with the tokens, cannot be represented. "
            "Make it a single server, or give an input place a capacity of 1."
        )
    fields: dict[str, Any] = {
        kind: {places[key].name: tokens for key, tokens in getattr(arcs, kind).items()}
        for kind in ("inputs", "outputs", "inhibitors")
    }
    fields |= {"rate": 1.0, "rate_source": DEFAULT} if timing.rate is None else {"rate": timing.rate}
    fields["priority"] = timing.priority + shift if timing.is_immediate else 0
    return convert(extras | fields, Transition)


class Timing(NamedTuple):
    rate: float | None  # or weight; None where the file gives none
    is_immediate: bool
    priority: int  # as the file counts it
    has_many_servers: bool = False
    note: str = ""


def _timing_of(labels: Labels, parameters: Mapping[str, str]) -> Timing:
    """`parameters` are PIPE's named rates."""
    if (service := woped_setting(labels.tool("WoPeD"), "time")) and number("WoPeD's time", service):
        raise _other_law(f"WoPeD's service time of {quoted(service)}")
    if labels.is_true("urgent"):
        raise _other_law("TAPAAL's urgency")
    if (law := labels.text("distribution")) and cells.folded(law) != "exponential":
        raise _other_law(f"the delay law {quoted(law)}")
    properties = {
        cells.folded(item.get("key")): text_of(item)
        for block in labels.tool("StochasticPetriNet")
        for item in block
    }
    if properties:
        return _from_properties(properties)
    rate = labels.text("rate")
    rate = parameters.get(labels.text("parameter") or rate, rate)
    return Timing(
        number("rate", rate) if rate else None,
        not cells.yes_or_no("timed", labels.text("timed") or "yes"),
        _priority(labels.text("priority")),
        labels.is_true("infiniteserver"),
    )


def _from_properties(properties: dict[str, str]) -> Timing:
    law, priority = properties.get("distributiontype", ""), _priority(properties.get("priority", ""))
    if cells.folded(law) == "immediate":
        weight = properties.get("weight")
        return Timing(number("weight", weight) if weight else None, True, priority)
    if cells.folded(law) != "exponential":
        raise _other_law(f"the delay law {quoted(law)}")
    rate = number("distributionParameters", properties.get("distributionparameters", ""))
    return Timing(rate, False, priority, note=RATE_NOT_MEAN)


def _priority(text: str) -> int:
    priority = whole_number("priority", text or "0")
    require_range("priority", priority, 0)
    return priority


def _other_law(what: str) -> InputError:
    return InputError(f"{what} cannot be represented. Make the transition exponential or immediate.")
