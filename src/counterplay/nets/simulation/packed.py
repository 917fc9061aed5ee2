"""A net as arrays of fixed types, so that one compiled kernel serves every net.

Indexes are unsigned, which spares the kernel Numba's check for negative ones.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.nets.model.actions import Actions
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Net, Transition
from counterplay.nets.simulation.packed_players import PackedPlayers, pack_players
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

CROWD = 12  # With more marked keys than this, a race is faster by thinning.

MOVE = np.dtype([("place", "u4"), ("tokens", "i4")], align=True)
# Where a transition's guards, modifiers and moves lie, and what its firing may call for.
TRANSITION = np.dtype(
    [*spans("guards", "modifiers", "moves"), ("key", "u4")]
    + [(flag, "?") for flag in ("is_plain", "marks_goal", "is_observed", "has_cost", "is_controlled")]
    + [("rounding", "f8")],  # A rate this small is what is left when modifiers cancel it: it is 0.
    align=True,
)


class PackedNet(NamedTuple):
    """Each transition is filed under one of its inputs, its key, so only marked keys need a visit.

    Transitions are sorted by key. Those with no input are filed under an extra place that is always marked.
    """

    initial: Ints  # [place + 1]
    filed_starts: Indexes  # [place + 2]: the transitions filed under each place
    # The most that those transitions' rates can add up to. None leaves `thin` out of the compiled kernel.
    key_ceilings: Floats | None
    top_ceiling: float
    priorities: Ints | None  # [transition]. None, where all are timed, leaves their code out too.
    transitions: Records
    guards: Records
    modifiers: Records
    moves: Records
    rates: Floats  # [transition]
    fire_costs: Floats  # [transition, player]
    change_costs: Floats  # [transition, player]
    exponential: bool
    players: PackedPlayers


def pack(match: Match, agents: Mapping[str, Actions] = {}) -> tuple[PackedNet, list[Transition]]:
    """The arrays, and the transitions in the order that they hold them. `agents` act from outside."""
    net = match.net
    place = {item.name: index for index, item in enumerate(net.places)}
    bounds = bounds_of(net)
    consumers = Counter(name for item in net.transitions for name in item.inputs)

    def key(transition: Transition) -> str | None:
        # An input that few transitions share is the least likely to be marked in vain.
        return min(transition.inputs, key=consumers.__getitem__, default=None)

    def key_index(transition: Transition) -> int:
        return len(place) if (name := key(transition)) is None else place[name]

    order = sorted(net.transitions, key=key_index)
    changes = [item.token_changes for item in order]
    # Visiting the key already shows that it is marked.
    guards = [
        {
            name: span
            for name, span in limits(item, bounds).items()
            if (name, span) != (key(item), (1, UNBOUNDED))
        }
        for item in order
    ]
    goals = {name for player in net.players for name in player.goals}
    watched = {name for player in net.players for rule in player.strategy for name in rule.when}
    pays = np.array([[player.name in item.payers for player in net.players] for item in order], np.float64)
    fire_costs = pays * np.array([[item.fire_cost] for item in order])

    transitions = np.zeros(len(order), TRANSITION)
    set_spans(transitions, guards=guards, modifiers=[item.modifiers for item in order], moves=changes)
    transitions["key"] = [*map(key_index, order)]
    transitions["is_plain"] = [not (item.modifiers or row) for item, row in zip(order, guards, strict=True)]
    transitions["marks_goal"] = [
        any(change[name] > 0 for name in goals & change.keys()) for change in changes
    ]
    # On an unchanged view, rules would only repeat themselves. A policy also sees its own last change.
    transitions["is_observed"] = [bool(match.policies) or not watched.isdisjoint(row) for row in changes]
    transitions["has_cost"] = fire_costs.any(axis=1)
    transitions["is_controlled"] = [item.player is not None for item in order]
    transitions["rounding"] = [
        -1e-12 * sum(min(added, 0) for added in item.modifiers.values()) for item in order
    ]

    players = pack_players(match, agents, place, {item.name: at for at, item in enumerate(order)})
    ceilings = _key_ceilings(order, transitions["key"], players.changing)
    keys = {*map(key, order)}
    forks = sum(max(0, len(keys & item.outputs.keys()) - 1) for item in order)
    may_crowd = forks + sum(item.tokens for item in net.places if item.name in keys) > 2 * CROWD
    priorities = np.array([item.priority for item in order], np.int64)

    packed = PackedNet(
        initial=np.array([*(item.tokens for item in net.places), 1], np.int64),
        filed_starts=np.searchsorted(transitions["key"], np.arange(len(place) + 2)).astype(np.uint32),
        # Thinning looks at one key at a time, so it would miss what pre-empts that key.
        key_ceilings=ceilings if may_crowd and not priorities.any() else None,
        top_ceiling=float(ceilings.max()),
        priorities=priorities if priorities.any() else None,
        transitions=transitions,
        guards=np.array([(place[name], *span) for row in guards for name, span in row.items()], GUARD),
        modifiers=entries((item.modifiers for item in order), place, TERM),
        moves=entries(changes, place, MOVE),
        rates=np.array([item.rate for item in order], np.float64),
        fire_costs=fire_costs,
        change_costs=pays * np.array([[item.change_cost] for item in order]),
        exponential=net.cost == "exponential",
        players=players,
    )
    return packed, order


def _key_ceilings(order: list[Transition], keys: Indexes, changing: Indexes) -> Floats:
    rates = np.array([item.rate for item in order], np.float64)
    rates[changing] = [order[at].max_rate for at in changing]
    added = [sum(max(value, 0) for value in item.modifiers.values()) for item in order]
    return np.asarray(np.bincount(keys, rates + added) * (1 + 1e-9), np.float64)


def bounds_of(net: Net) -> dict[str, int]:
    return {item.name: item.bound for item in net.places if item.bound is not None}


def limits(transition: Transition, bounds: dict[str, int]) -> dict[str, tuple[int, int]]:
    """The enabling rule, as the least and most tokens that each place may hold."""
    most = {name: threshold - 1 for name, threshold in transition.inhibitors.items()}
    for name, tokens in transition.token_changes.items():
        if tokens > 0 and name in bounds:
            most[name] = min(most.get(name, UNBOUNDED), bounds[name] - tokens)
    return {
        name: (transition.inputs.get(name, 0), most.get(name, UNBOUNDED))
        for name in [*transition.inputs, *most]
    }
