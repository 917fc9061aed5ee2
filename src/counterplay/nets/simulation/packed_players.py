"""The players as arrays: their goals, their rules, and what agents and neural policies see and do."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, starts_of
from counterplay.nets.model.actions import Actions, Update, Weights, names_of
from counterplay.nets.model.flow import Flow
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Player, Rule
from counterplay.nets.simulation.records import (
    GUARD,
    TERM,
    UNBOUNDED,
    Indexes,
    Records,
    entries,
    set_spans,
    spans,
)

# `goals` and `watched` lie in `places`.
SEAT = np.dtype(
    [*spans("goals", "watched", "controls", "layers", "updates"), ("first_test", "i4"), ("per_firing", "u4")]
    + [(flag, "?") for flag in ("is_agent", "is_discrete", "adds", "by_cost", "multiplies")],
    align=True,
)
# A rate that an agent or a policy may change. `cues` lie in `places`.
CONTROL = np.dtype([("index", "u4"), *spans("cues"), ("max_rate", "f8")], align=True)
LAYER = np.dtype([("start", "i8"), ("inputs", "i8"), ("outputs", "i8")])
# A condition of a rule, and where to go from it: to another test, to NO_RULE, or to FIRST_RULE - rule.
TEST = np.dtype([*GUARD.descr[:1], ("on_pass", "i4"), ("on_fail", "i4"), *GUARD.descr[-2:]], align=True)
NO_RULE, FIRST_RULE = -1, -2
NO_UPDATE = (0, np.nan)


class PackedPlayers(NamedTuple):
    seats: Records  # [player]
    payoffs: Floats  # [player, winner]
    places: Indexes
    tests: Records
    setting_starts: Indexes  # [rule + 1], into `settings`
    settings: Records
    changing: Indexes  # the transitions whose rates some strategy or agent may change
    controls: Records
    updates: Records  # two for each discrete action; `index` counts from the player's first control
    layers: Records
    # With None, Numba compiles a kernel without the networks' code: a sixth faster, and in half the time.
    weights: Weights | None


def pack_players(
    match: Match, agents: Mapping[str, Actions], place: dict[str, int], position: dict[str, int]
) -> PackedPlayers:
    net = match.net
    actors = [_actor(match, player, agents.get(player.name)) for player in net.players]
    rules = [rule for player in net.players for rule in player.strategy]
    goals, watched = [player.goals for player in net.players], [actor.watched for actor in actors]
    cues = [row for actor in actors for row in actor.cues.values()]
    layers = [layer for actor in actors for layer in actor.layers]

    seats, controls = np.zeros(len(actors), SEAT), np.zeros(len(cues), CONTROL)
    set_spans(seats, goals=goals, watched=watched, controls=[actor.cues for actor in actors])
    set_spans(seats, layers=[actor.layers for actor in actors], updates=[actor.updates for actor in actors])
    set_spans(controls, cues=cues)
    for end in ("start", "end"):
        seats[f"watched_{end}"] += sum(map(len, goals))
        controls[f"cues_{end}"] += sum(map(len, goals + watched))
    max_rates = {item.name: item.max_rate for item in net.transitions}
    controls["index"] = [position[name] for actor in actors for name in actor.cues]
    controls["max_rate"] = [max_rates[name] for actor in actors for name in actor.cues]
    seats["is_agent"] = [player.name in agents for player in net.players]
    seats["is_discrete"] = [actor.actions.is_discrete for actor in actors]
    seats["adds"] = [actor.actions.kind == "changes" for actor in actors]
    seats["by_cost"] = [actor.actions.by_cost and net.cost == "exponential" for actor in actors]
    seats["multiplies"] = [actor.actions.update == "multiply" for actor in actors]
    seats["per_firing"] = [actor.actions.per_firing for actor in actors]
    tests, seats["first_test"] = _rule_tests(net.players, place)
    settings = entries((rule.rates for rule in rules), position, TERM)
    weight_starts = starts_of(layer.ravel() for layer in layers)

    return PackedPlayers(
        seats=seats,
        payoffs=payoffs_of(net.players),
        places=np.array([place[name] for row in goals + watched + cues for name in row], np.uint32),
        tests=tests,
        setting_starts=starts_of(rule.rates for rule in rules).astype(np.uint32),
        settings=settings,
        changing=np.union1d(settings["index"], controls["index"]),
        controls=controls,
        updates=np.array([update for actor in actors for update in actor.updates], TERM),
        layers=np.array(
            [(at, len(layer) - 1, layer.shape[1]) for at, layer in zip(weight_starts, layers, strict=False)],
            LAYER,
        ),
        weights=np.concatenate(layers, axis=None, dtype=np.float32) if layers else None,
    )


def payoffs_of(players: Sequence[Player]) -> Floats:
    own = np.eye(len(players))
    rows = [player.prize * (row - (player.aim == "deny")) for player, row in zip(players, own, strict=True)]
    return np.array(rows, np.float64).reshape(own.shape)


def rule_limits(rule: Rule) -> dict[str, tuple[int, int]]:
    return {name: (tokens, UNBOUNDED if tokens else 0) for name, tokens in rule.when.items()}


class _Actor(NamedTuple):
    """An agent or a policy. A player with rules has an empty one."""

    actions: Actions = Actions()
    watched: tuple[str, ...] = ()
    cues: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  (by control, in order)
    updates: Sequence[Update] = ()
    layers: Sequence[Weights] = ()


def _actor(match: Match, player: Player, actions: Actions | None) -> _Actor:
    layers: Sequence[Weights] = ()
    if actions is not None:
        watched, names = player.observes, names_of(match.net.controlled_by(player.name))
    elif policy := match.policies.get(player.name):
        actions, watched, names, layers = policy.actions, policy.observes, policy.controls, policy.layers
    else:
        return _Actor()
    cues = Flow(match.net).cues(player.name) if actions.cued else {}
    updates = [update for row in actions.updates(len(names)) for update in (*row, NO_UPDATE, NO_UPDATE)[:2]]
    return _Actor(actions, watched, {name: cues.get(name, ()) for name in names}, updates, layers)


def _rule_tests(players: Sequence[Player], place: dict[str, int]) -> tuple[Records, list[int]]:
    """The rules as a branching program, and where each player's starts.

    Neighbouring rules that begin alike share those tests, so a sorted table is walked like a trie.
    """
    rows = [[*rule_limits(rule).items()] for player in players for rule in player.strategy]
    starts = starts_of(rows).tolist()
    tests = np.zeros(starts[-1], TEST)

    def entry(rule: int, passed: int, end: int) -> int:
        if rule == end:
            return NO_RULE
        return int(starts[rule]) + passed if passed < len(rows[rule]) else FIRST_RULE - rule

    firsts, first = [], 0
    for player in players:
        end = first + len(player.strategy)
        for rule in reversed(range(first, end)):
            pairs = zip(rows[rule], rows[rule + 1] if rule + 1 < end else (), strict=False)
            shared = len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])
            for at, (name, span) in enumerate(rows[rule]):
                on_fail = (
                    tests["on_fail"][starts[rule + 1] + at] if at < shared else entry(rule + 1, shared, end)
                )
                tests[starts[rule] + at] = (place[name], entry(rule, at + 1, end), on_fail, *span)
        firsts.append(entry(first, 0, end))
        first = end
    return tests, firsts
