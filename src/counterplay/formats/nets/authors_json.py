"""The JSON in which the PNPSC paper's authors publish their nets. It holds less than our TOML."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from counterplay.core.errors import InputError, Problems, did_you_mean, listed, quoted
from counterplay.core.io.files import convert
from counterplay.core.io.seals import BLANK
from counterplay.formats.kinds import but_it_is
from counterplay.formats.tables import cells
from counterplay.nets.model.net import CHANGE_COST, MAX_RATE, PRIZE, Net, Place, Player, Transition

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
        if place.name.strip() and not _split_names([place.name]):
            raise InputError(f"place {quoted(place.name)}: in a list of places, that means none. Rename it.")
    spelling = {cells.folded(player.name): player.name.strip() for player in source.players}

    def players_in(names: _Names) -> list[str]:
        return [spelling.get(cells.folded(name), name) for name in _split_names(names)]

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


def _implied_max_rate(rate: float, player: str | None) -> float:
    return max(MAX_RATE, rate) if player else MAX_RATE


def _split_names(names: _Names) -> list[str]:
    """A comma list, where nobody and nothing are spelt null, "" or "None"."""
    parts = names if isinstance(names, list) else (names or "").split(",")
    return [part.strip() for part in parts if cells.folded(part) not in ("", "none", "null")]


def _transition(item: _Transition, controllers: list[str]) -> Transition:
    if len(controllers) > 1:
        raise InputError(f"player_control names {listed(controllers)}, but a transition has one controller.")
    modifiers: dict[str, float] = {}
    for term in _split_names(item.control_rate):
        place, equals, added = (part.strip() for part in term.partition("="))
        if not equals:
            raise InputError(f'control_rate has {quoted(term)}; write it as "place=5".')
        modifiers[place] = modifiers.get(place, 0.0) + cells.number(f"control_rate of {quoted(place)}", added)
    rate, player = cells.number("rate", item.rate), controllers[0] if controllers else None
    return Transition(
        name=item.name.strip(),
        rate=rate,
        description=item.description or "",
        inputs=dict(Counter(_split_names(item.input))),
        outputs=dict(Counter(_split_names(item.output))),
        inhibitors=dict.fromkeys(_split_names(item.inhibitor), 1),
        modifiers=modifiers,
        player=player,
        max_rate=_implied_max_rate(rate, player),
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


def net_to_authors_json(net: Net) -> str:
    with Problems() as problems:
        for where, what in _beyond_the_format(net):
            problems.add(where, f"the authors' JSON cannot hold {what}. Remove it, or write TOML or PNML.")
    observers, winners = defaultdict(list), defaultdict(list)
    for player in net.players:
        for name in player.observes:
            observers[name].append(player.name)
        for name in player.goals:
            winners[name].append(player.name)
    document = {
        # The format has no name or notes. Its readers pass over keys that they do not know.
        **({"name": net.name} if net.name else {}),
        **({"notes": net.notes} if net.notes else {}),
        "seal": BLANK,
        "players": [{"name": player.name, "cost": 0} for player in net.players],
        "places": [
            {
                "name": place.name,
                "marking": place.tokens,
                "player_observable": ",".join(observers[place.name]),
                "description": place.description,
                **({"goal": ",".join(winners[place.name])} if place.name in winners else {}),
            }
            for place in net.places
        ],
        "transitions": [_transition_to_json(item) for item in net.transitions],
    }
    return json.dumps(document, indent=2) + "\n"


def authors_json_notes(net: Net) -> list[str]:
    """What the format can spell, and the authors' own simulator does not play as written."""
    goals = Counter(goal for player in net.players for goal in set(player.goals))
    steps = net.transitions
    parts = {
        "no input or no output": [item.name for item in steps if not (item.inputs and item.outputs)],
        "an input that also inhibits": [item.name for item in steps if item.inputs.keys() & item.inhibitors],
        "a fractional modifier": [item.name for item in steps if any(x % 1 for x in item.modifiers.values())],
        "a goal of several players": [goal for goal, count in goals.items() if count > 1],
    }
    return [
        f"The authors' simulator does not support {what}: {listed(names, 5)}."
        for what, names in parts.items()
        if names
    ]


def _transition_to_json(item: Transition) -> dict[str, object]:
    def figure(value: float) -> float:
        return int(value) if float(value).is_integer() else value

    return {
        "name": item.name,
        "input": ",".join(item.inputs),
        "output": ",".join(item.outputs),
        "inhibitor": ",".join(item.inhibitors),
        "rate": figure(item.rate),
        "control_rate": ",".join(f"{place}={figure(added)}" for place, added in item.modifiers.items()),
        "player_control": item.player or "None",
        "fire_cost": 0,
        "description": item.description,
        **({"rate_source": item.rate_source} if item.rate_source else {}),
    }


def _beyond_the_format(net: Net) -> Iterator[tuple[str, str]]:
    """Each part of the net, and what it has that the format lacks."""
    if net.cost != "linear":
        yield "the net", f"cost = {quoted(net.cost)}"
    spellings = Counter(cells.folded(player.name) for player in net.players)
    for player in net.players:
        lacks = _player_lacks(player) | {
            "two players whose names differ only in case": spellings[cells.folded(player.name)] > 1
        }
        yield from ((f"player {quoted(player.name)}", what) for what, has in lacks.items() if has)
    modifying = {place for item in net.transitions for place in item.modifiers}
    for place in net.places:
        lacks = _name_lacks(place.name) | {
            "a bound": place.bound is not None,
            'a modifier whose place has "=" in its name': "=" in place.name and place.name in modifying,
        }
        yield from ((f"place {quoted(place.name)}", what) for what, has in lacks.items() if has)
    for item in net.transitions:
        yield from (
            (f"transition {quoted(item.name)}", what) for what, has in _transition_lacks(item).items() if has
        )


def _name_lacks(name: str) -> dict[str, bool]:
    return {'a name with a comma or outer spaces, or one that means "none"': _split_names(name) != [name]}


def _player_lacks(player: Player) -> dict[str, bool]:
    return _name_lacks(player.name) | {
        "a strategy": bool(player.strategy),
        f"a prize other than {PRIZE:g}": player.prize != PRIZE,
        f"aim = {quoted(player.aim)}": player.aim != "goal",
    }


def _transition_lacks(item: Transition) -> dict[str, bool]:
    return {
        "a name with outer spaces": item.name != item.name.strip(),
        "an immediate transition": item.priority > 0,
        "an inhibitor threshold above 1": any(tokens > 1 for tokens in item.inhibitors.values()),
        # The authors' simulator counts a place once, however often an arc names it.
        "an arc weight above 1": any(
            tokens > 1 for tokens in (*item.inputs.values(), *item.outputs.values())
        ),
        "a fire_cost that is charged": item.fire_cost != 0,
        "a max_rate": item.max_rate != _implied_max_rate(item.rate, item.player),
        "a change_cost": item.change_cost != CHANGE_COST,
        "paid_by": item.payers != ((item.player,) if item.player else ()),
    }
