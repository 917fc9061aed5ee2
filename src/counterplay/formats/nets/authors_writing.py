"""A net in the PNPSC authors' JSON, which holds less than ours."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator

from counterplay.core.errors import Problems, listed, quoted
from counterplay.core.io.seals import BLANK
from counterplay.formats.nets.authors_json import implied_max_rate, split_names
from counterplay.formats.tables import cells
from counterplay.nets.model.net import CHANGE_COST, PRIZE, Net, Player, Transition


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
        "transitions": [_transition(item) for item in net.transitions],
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


def _transition(item: Transition) -> dict[str, object]:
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
    return {'a name with a comma or outer spaces, or one that means "none"': split_names(name) != [name]}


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
        "a max_rate": item.max_rate != implied_max_rate(item.rate, item.player),
        "a change_cost": item.change_cost != CHANGE_COST,
        "paid_by": item.payers != ((item.player,) if item.player else ()),
    }
