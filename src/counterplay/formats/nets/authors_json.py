"""The JSON in which the PNPSC paper's authors publish their nets."""

from collections import Counter
from typing import Any

import msgspec

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.io.files import convert
from counterplay.formats.kinds import but_it_is
from counterplay.formats.tables import cells
from counterplay.nets.model.net import MAX_RATE, Net, Place, Player, Transition

SLIP = 0.8  # A word this like a known one is a misspelling of it.

_Names = str | list[str] | None


class _Place(msgspec.Struct):
    name: str
    marking: int | None = None
    description: str | None = None
    player_observable: _Names = None
    goal: _Names = None


class _Transition(msgspec.Struct):
    name: str
    rate: float | str
    input: _Names
    output: _Names
    description: str | None = None
    inhibitor: _Names = None
    control_rate: _Names = None
    player_control: _Names = None
    fire_cost: float | str | None = None
    rate_source: str | None = None  # ours, as are the net's name and notes


class _Player(msgspec.Struct):
    name: str
    cost: float | None = None


class _Net(msgspec.Struct):
    places: list[_Place]
    transitions: list[_Transition]
    players: list[_Player]
    name: str | None = None
    notes: list[str] | str | None = None


def net_from_authors_json(document: Any) -> Net:
    if not isinstance(document, dict) or "places" not in document:
        raise InputError(f"this is not a net{but_it_is(document)}: it has no `places`.")
    source = convert(document, _Net)
    for place in source.places:
        if place.name.strip() and not split_names([place.name]):
            raise InputError(f"place {quoted(place.name)}: in a list of places, that means none. Rename it.")
    spelling = {cells.folded(player.name): player.name.strip() for player in source.players}

    def players_in(names: _Names) -> list[str]:
        return [spelling.get(cells.folded(name), name) for name in split_names(names)]

    transitions = []
    with Problems() as problems:
        for item in source.transitions:
            with problems.at(f"transition {quoted(item.name)}"):
                transitions.append(_transition(item, players_in(item.player_control)))
        for place in source.places:
            for name in set(players_in(place.player_observable)).difference(spelling.values()):
                problems.add_unknown(f"place {quoted(place.name)}", "player", name, spelling.values())
            for name in set(players_in(place.goal)).difference(spelling.values()):
                if did_you_mean(name, spelling.values(), SLIP):  # Any other word is a label.
                    problems.add_unknown(f"place {quoted(place.name)}", "player", name, spelling.values())
    players = [
        Player(
            name,
            observes=tuple(
                at.name.strip() for at in source.places if name in players_in(at.player_observable)
            ),
            goals=tuple(at.name.strip() for at in source.places if name in players_in(at.goal)),
        )
        for name in (player.name.strip() for player in source.players)
    ]
    labels = {name for place in source.places for name in players_in(place.goal)}.difference(
        spelling.values()
    )
    places = [
        Place(place.name.strip(), place.description or "", place.marking or 0) for place in source.places
    ]
    stored = [source.notes] if isinstance(source.notes, str) else source.notes or []
    notes = (*stored, *_notes(document, source, labels))
    return Net(tuple(places), tuple(transitions), tuple(players), source.name or "", notes=notes)


def implied_max_rate(rate: float, player: str | None) -> float:
    return max(MAX_RATE, rate) if player else MAX_RATE


def split_names(names: _Names) -> list[str]:
    """A comma list, where nobody and nothing are spelt null, "" or "None"."""
    parts = names if isinstance(names, list) else (names or "").split(",")
    return [part.strip() for part in parts if cells.folded(part) not in ("", "none", "null")]


def _transition(item: _Transition, controllers: list[str]) -> Transition:
    if len(controllers) > 1:
        raise InputError(f"player_control names {listed(controllers)}, but a transition has one controller.")
    modifiers: dict[str, float] = {}
    for term in split_names(item.control_rate):
        place, equals, added = (part.strip() for part in term.partition("="))
        if not equals:
            raise InputError(f'control_rate has {quoted(term)}; write it as "place=5".')
        modifiers[place] = modifiers.get(place, 0.0) + cells.number(f"control_rate of {quoted(place)}", added)
    rate, player = cells.number("rate", item.rate), controllers[0] if controllers else None
    return Transition(
        name=item.name.strip(),
        rate=rate,
        description=item.description or "",
        inputs=dict(Counter(split_names(item.input))),
        outputs=dict(Counter(split_names(item.output))),
        inhibitors=dict.fromkeys(split_names(item.inhibitor), 1),
        modifiers=modifiers,
        player=player,
        max_rate=implied_max_rate(rate, player),
        rate_source=item.rate_source or "",
    )


def _notes(document: dict[str, Any], source: _Net, labels: set[str]) -> list[str]:
    notes = []
    if any(item.fire_cost for item in source.transitions):
        notes.append(
            "fire_cost is not charged: the authors' simulator and the paper's results ignore it too."
        )
    if any(player.cost for player in source.players):
        notes.append("A player's cost is not used: every episode starts with nothing spent.")
    if labels:
        notes.append(f"These goals name no player, so they are only labels: {listed(sorted(labels))}.")
    if unknown := _unknown_keys(document):
        notes.append(f"Keys that this format does not define, not used: {listed(sorted(unknown))}.")
    return notes


def _unknown_keys(document: dict[str, Any]) -> set[str]:
    """One that is close to a key which its item lacks is refused, or the default would stand in for it."""
    unknown: set[str] = set()
    with Problems() as problems:
        for section, record in (("places", _Place), ("transitions", _Transition), ("players", _Player)):
            known = set(record.__struct_fields__)
            for keys in dict.fromkeys(frozenset(item) for item in document[section]):
                for key in sorted(keys - known):
                    unknown.add(key)
                    if did_you_mean(key, known - keys, SLIP):
                        problems.add_unknown(section, "key", key, known - keys)
    return unknown
