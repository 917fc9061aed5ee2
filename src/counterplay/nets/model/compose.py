"""Nets joined in sequence, as alternatives or in parallel. The parts share players and nothing else."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Literal, NamedTuple, get_args

from msgspec.structs import replace

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, Problems, listed, quoted, require_choice
from counterplay.core.text import name_key
from counterplay.nets.model.match import find_player
from counterplay.nets.model.net import DEFAULT, Net, Place, Player, Rule, Transition
from counterplay.nets.model.validate import validate_net

How = Literal["sequence", "alternatives", "parallel"]

START, REACHED = "start", "reached"
MOST_RULES = 10_000
JOINED_BY = {"sequence": ", then ", "alternatives": ", or ", "parallel": ", and "}
MEANINGS = {
    "sequence": "{} must pass each part in turn.",
    "alternatives": "{} picks one part, at first each with the same chance, and does not turn back.",
    "parallel": "{} must pass every part, and all run at once.",
}


class _Joined(NamedTuple):
    places: list[Place]
    transitions: list[Transition]
    goals: tuple[str, ...]  # the lead's
    seen: tuple[str, ...]  # by the lead, beyond what it sees in the parts


@checked
def compose_nets(
    nets: Sequence[Net],
    how: How = "sequence",
    *,
    player: str | None = None,
    names: Sequence[str] | None = None,
) -> Net:
    """Join nets into one. A part is passed when `player` reaches a goal in it.

    Another player's goal in any part ends the episode. The parts share players, and no places.

    Args:
        nets: Two nets or more.
        how: With "sequence" the player must pass each part in turn, with "alternatives" it picks one, and
            with "parallel" it must pass all of them, which run at once.
        player: Whose goal passes a part. By default it is the attacker, or else the first player with a goal.
        names: A label for each part, by default from the net's name. What a part holds is renamed
            "label:name".

    Returns:
        The joined net.
    """
    require_choice("how", how, get_args(How))
    if len(nets) < 2:
        raise InputError("it takes two nets or more to compose.")
    if names is not None and len(names) != len(nets):
        raise InputError(f"there are {len(nets)} nets and {len(names)} names. Give each net one.")
    labels = _labels([net.name for net in nets] if names is None else names)
    with Problems() as problems:
        for label, net in zip(labels, nets, strict=True):
            with problems.at(f"part {quoted(label)}"):
                validate_net(net)
                player = _lead(net, player)
    assert player is not None
    _require_agreement(labels, nets)
    parts = [Part(label, net, player) for label, net in zip(labels, nets, strict=True)]
    joined = {"sequence": _in_sequence, "alternatives": _as_alternatives, "parallel": _in_parallel}[how](
        parts
    )
    roles = dict.fromkeys(each.name for net in nets for each in net.players)
    return Net(
        tuple(joined.places),
        tuple(joined.transitions),
        tuple(_player(name, parts, joined, how) for name in roles),
        name=JOINED_BY[how].join(net.name or label for net, label in zip(nets, labels, strict=True)),
        cost=nets[0].cost,
        notes=(MEANINGS[how].format(player), *_notes(parts)),
    )


def _labels(names: Sequence[str]) -> list[str]:
    labels: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        label = "-".join(re.findall(r"[\w.-]+", name))[:40] or f"part{number}"
        while label in labels:
            label += f"-{number}"
        labels[label] = None
    return list(labels)


def _lead(net: Net, wanted: str | None) -> str:
    with_goals = [each.name for each in net.players if each.goals]
    if not with_goals:
        raise InputError("no player has a goal, so nothing says when it is passed. Add one in its TOML.")
    usual = min(with_goals, key=lambda name: name_key(name) != "attacker")
    lead = find_player(net, usual if wanted is None else wanted)
    if lead not in with_goals:
        raise InputError(f"{quoted(lead)} has no goal in it. Add one, or choose another `player=`.")
    goals = {goal for each in net.players for goal in each.goals}
    if marked := [quoted(place.name) for place in net.places if place.tokens and place.name in goals]:
        raise InputError(f"the goal {listed(marked)} is marked at the start. Take its tokens away.")
    return lead


def _require_agreement(labels: list[str], nets: Sequence[Net]) -> None:
    first: dict[str, tuple[str, Player]] = {}
    with Problems() as problems:
        for label, net in zip(labels, nets, strict=True):
            differences: list[tuple[str, str, object, object]] = [
                ("the cost", labels[0], net.cost, nets[0].cost)
            ]
            for player in net.players:
                where, known = first.setdefault(name_key(player.name), (label, player))
                differences += [
                    (f"the {key} of {quoted(player.name)}", where, getattr(player, key), getattr(known, key))
                    for key in ("name", "prize", "aim")
                    if where != label
                ]
            for what, where, here, there in differences:
                if here != there:
                    cause = f"{what} is {quoted(here)}, and in {quoted(where)} it is {quoted(there)}."
                    problems.add(f"part {quoted(label)}", f"{cause} Make them the same.")


def _in_sequence(parts: list[Part]) -> _Joined:
    onwards = [*(part.opening for part in parts[1:]), None]
    return _Joined(
        [place for part in parts for place in part.places(is_open=part is parts[0])],
        [item for part, onward in zip(parts, onwards, strict=True) for item in part.transitions(onward)],
        parts[-1].goals,
        tuple(goal for part in parts[:-1] for goal in part.goals),
    )


def _as_alternatives(parts: list[Part]) -> _Joined:
    choices = [
        Transition(
            f"choose/{part.label}",
            1 / len(parts),
            f"{part.lead} picks {part.label}",
            {START: 1},
            part.opening,
            player=part.lead,
            rate_source=DEFAULT,
        )
        for part in parts
    ]
    return _Joined(
        [
            Place(START, "No part is chosen yet", 1),
            *(place for part in parts for place in part.places(is_open=False)),
        ],
        [*choices, *(item for part in parts for item in part.transitions(None))],
        tuple(goal for part in parts for goal in part.goals),
        (START,),
    )


def _in_parallel(parts: list[Part]) -> _Joined:
    passed = [Place(f"passed/{part.label}", f"{part.label} is passed") for part in parts]
    join = Transition("join/all", 1, "", {place.name: 1 for place in passed}, {REACHED: 1}, priority=1)
    return _Joined(
        [
            *(place for part in parts for place in part.places(is_open=True)),
            *passed,
            Place(REACHED, "Every part is passed"),
        ],
        [
            *(
                item
                for part, end in zip(parts, passed, strict=True)
                for item in part.transitions({end.name: 1})
            ),
            join,
        ],
        (REACHED,),
        tuple(goal for part in parts for goal in part.goals),
    )


def _player(name: str, parts: list[Part], joined: _Joined, how: How) -> Player:
    roles = [(part, each) for part in parts for each in part.net.players if each.name == name]
    is_lead = name == parts[0].lead
    seen = [
        place for part, each in roles for place in (*each.observes, *(part.gate if each.strategy else ()))
    ]
    tables = [rules for part in parts if (rules := part.rules(name))]
    return replace(
        roles[0][1],
        observes=tuple(dict.fromkeys([*seen, *(joined.seen if is_lead else ())])),
        goals=joined.goals if is_lead else tuple(goal for _, each in roles for goal in each.goals),
        strategy=_all_at_once(name, tables)
        if how == "parallel"
        else tuple(rule for rules in tables for rule in rules),
    )


def _all_at_once(player: str, tables: list[list[Rule]]) -> tuple[Rule, ...]:
    """Only a player's first matching rule applies, so it needs one for each mix of the parts' rules."""
    if len(tables) > 1 and (size := math.prod(len(rules) + 1 for rules in tables) - 1) > MOST_RULES:
        raise InputError(
            f"the strategies of {quoted(player)} would need {size:,} rules to run in parallel, and the "
            f"limit is {MOST_RULES:,}. Compose the nets without them, then use `net optimize`."
        )
    mixes = list(product(*([*rules, Rule({})] for rules in tables)))[:-1]
    return tuple(
        Rule(
            {name: rate for rule in mix for name, rate in rule.rates.items()},
            {place: tokens for rule in mix for place, tokens in rule.when.items()},
        )
        for mix in mixes
    )


def _notes(parts: list[Part]) -> list[str]:
    labels: dict[str, list[str]] = defaultdict(list)
    for part in parts:
        others = {goal for each in part.net.players if each.name != part.lead for goal in each.goals}
        ties = [
            at.name for at in part.net.transitions if part.passes(at) and not others.isdisjoint(at.outputs)
        ]
        tie = f"Passing it by {listed(ties)} also marks another player's goal, which ends the episode there."
        for note in (*part.net.notes, *[tie] * bool(ties)):
            labels[note].append(part.label)
    return [f"{listed(where)}: {note}" for note, where in labels.items()]


class Part:
    """Its places and transitions are named "label:name". It is passed when `lead` reaches a goal in it."""

    def __init__(self, label: str, net: Net, lead: str) -> None:
        self.label, self.lead, self.net = label, lead, _renamed(net, f"{label}:")
        self.goals = self.net.player(lead).goals
        # Tokens alone cannot hold back a rule, or a transition that has no input.
        has_rules = any(player.strategy for player in net.players)
        needs_gate = has_rules or not all(item.inputs for item in net.transitions)
        self.gate = {f"running/{label}": 1} if needs_gate else {}
        self.opening = {place.name: place.tokens for place in self.net.places if place.tokens} | self.gate

    def places(self, *, is_open: bool) -> list[Place]:
        gates = [Place(name, f"{self.label} is under way", 1) for name in self.gate]
        return [place if is_open else replace(place, tokens=0) for place in (*self.net.places, *gates)]

    def transitions(self, onward: Mapping[str, int] | None) -> list[Transition]:
        """The firing that passes the part also marks `onward`. With None, it ends the episode."""
        stops = {} if onward is None or self._stops_by_itself() else dict.fromkeys(self.goals, 1)
        joined = []
        for item in self.net.transitions:
            inputs, outputs = item.inputs, item.outputs
            if onward is not None and self.passes(item):
                inputs, outputs = inputs | self.gate, {**outputs, **onward}
            elif not inputs:
                inputs, outputs = self.gate, outputs | self.gate
            joined.append(replace(item, inputs=inputs, outputs=outputs, inhibitors=item.inhibitors | stops))
        return joined

    def rules(self, player: str) -> list[Rule]:
        rules = (rule for each in self.net.players if each.name == player for rule in each.strategy)
        return [replace(rule, when=self.gate | rule.when) for rule in rules]

    def passes(self, item: Transition) -> bool:
        return any(item.token_changes.get(goal, 0) > 0 for goal in self.goals)

    def _stops_by_itself(self) -> bool:
        """Whether one token does all the moving, and the goal takes it. Nothing can then fire afterwards."""
        moving = {place for item in self.net.transitions for place in item.inputs}

        def movers(tokens: Mapping[str, int]) -> int:
            return sum(count for place, count in tokens.items() if place in moving)

        return movers(self.opening) <= 1 and all(
            item.inputs and movers(item.outputs) <= 1 - self.passes(item) for item in self.net.transitions
        )


def _renamed(net: Net, prefix: str) -> Net:
    def keys[Value](table: Mapping[str, Value]) -> dict[str, Value]:
        return {prefix + name: value for name, value in table.items()}

    def names(items: Iterable[str]) -> tuple[str, ...]:
        return tuple(prefix + name for name in items)

    def transition(item: Transition) -> Transition:
        arcs = {kind: keys(getattr(item, kind)) for kind in ("inputs", "outputs", "inhibitors", "modifiers")}
        return replace(item, name=prefix + item.name, **arcs)

    def player(item: Player) -> Player:
        rules = tuple(Rule(keys(rule.rates), keys(rule.when)) for rule in item.strategy)
        return replace(item, observes=names(item.observes), goals=names(item.goals), strategy=rules)

    return replace(
        net,
        places=tuple(replace(place, name=prefix + place.name) for place in net.places),
        transitions=tuple(map(transition, net.transitions)),
        players=tuple(map(player, net.players)),
    )
