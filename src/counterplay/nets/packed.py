"""A net as arrays of fixed types, so that one compiled kernel serves every net.

Indexes are unsigned, which spares the kernel Numba's check for negative ones.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats, Ints, starts_of
from counterplay.nets.net import Net, Transition

Records = NDArray[Any]
Indexes = NDArray[np.uint32]

UNBOUNDED = np.iinfo(np.int64).max

# Holds where low <= tokens in the place <= high.
GUARD = np.dtype([("place", "u4"), ("low", "i8"), ("high", "i8")], align=True)
# A rate modifier (of a place), a rate to set (of a transition), or a share of a cost (of a player).
TERM = np.dtype([("index", "u4"), ("value", "f8")], align=True)
MOVE = np.dtype([("place", "u4"), ("tokens", "i4")], align=True)
# Where a transition's guards, modifiers and moves lie, and what its firing may call for.
TRANSITION = np.dtype(
    [(f"{part}_{end}", "u4") for part in ("guards", "modifiers", "moves") for end in ("start", "end")]
    + [("is_plain", "?"), ("marks_goal", "?"), ("is_observed", "?"), ("has_cost", "?")]
    + [("rounding", "f8")],  # A rate this small is what is left when modifiers cancel it: it is 0.
    align=True,
)


class PackedNet(NamedTuple):
    """Each transition is filed under one of its inputs, its key, so only marked keys need a visit.

    Transitions are sorted by key. Those with no input are filed under an extra place that is always marked.
    """

    initial: Ints  # [place + 1]
    filed_starts: Indexes  # [place + 2]: the transitions filed under each place
    transitions: Records
    guards: Records
    modifiers: Records
    moves: Records
    rates: Floats  # [transition]
    fire_costs: Floats  # [transition, player]
    change_costs: Floats  # [transition, player]
    exponential: bool
    goal_places: Indexes
    goal_starts: Indexes  # [player + 1], into `goal_places`
    prizes: Floats  # [player]
    rule_starts: Indexes  # [player + 1]
    when_starts: Indexes  # [rule + 1], into `guards`
    setting_starts: Indexes  # [rule + 1], into `settings`
    settings: Records


def pack(net: Net) -> tuple[PackedNet, list[Transition]]:
    """The arrays, and the transitions in the order that the arrays hold them."""
    place = {item.name: index for index, item in enumerate(net.places)}
    bounds = {item.name: item.bound for item in net.places if item.bound is not None}
    consumers = Counter(name for item in net.transitions for name in item.inputs)

    def key(transition: Transition) -> str | None:
        # An input that few transitions share is the least likely to be marked in vain.
        return min(transition.inputs, key=consumers.__getitem__, default=None)

    def key_index(transition: Transition) -> int:
        return len(place) if (name := key(transition)) is None else place[name]

    order = sorted(net.transitions, key=key_index)
    position = {item.name: index for index, item in enumerate(order)}
    changes = [_token_changes(item) for item in order]
    rules = [rule for player in net.players for rule in player.strategy]
    guards = [_limits(item, key(item), bounds) for item in order] + [
        {name: (tokens, UNBOUNDED if tokens else 0) for name, tokens in rule.when.items()} for rule in rules
    ]
    guard_starts = _starts(guards)
    goals = {name for player in net.players for name in player.goals}
    watched = {name for rule in rules for name in rule.when}
    pays = np.array([[player.name in item.payers for player in net.players] for item in order], np.float64)
    fire_costs = pays * np.array([[item.fire_cost] for item in order])

    transitions = np.zeros(len(order), TRANSITION)
    for part, starts in (
        ("guards", guard_starts[: len(order) + 1]),
        ("modifiers", _starts(item.modifiers for item in order)),
        ("moves", _starts(changes)),
    ):
        transitions[f"{part}_start"], transitions[f"{part}_end"] = starts[:-1], starts[1:]
    transitions["is_plain"] = [not (item.modifiers or row) for item, row in zip(order, guards, strict=False)]
    transitions["marks_goal"] = [
        any(change[name] > 0 for name in goals & change.keys()) for change in changes
    ]
    transitions["is_observed"] = [not watched.isdisjoint(change) for change in changes]
    transitions["rounding"] = [
        -1e-12 * sum(min(added, 0) for added in item.modifiers.values()) for item in order
    ]
    transitions["has_cost"] = fire_costs.any(axis=1)

    packed = PackedNet(
        initial=np.array([*(item.tokens for item in net.places), 1], np.int64),
        filed_starts=np.searchsorted([*map(key_index, order)], np.arange(len(place) + 2)).astype(np.uint32),
        transitions=transitions,
        guards=np.array([(place[name], *span) for row in guards for name, span in row.items()], GUARD),
        modifiers=_entries((item.modifiers for item in order), place, TERM),
        moves=_entries(changes, place, MOVE),
        rates=np.array([item.rate for item in order], np.float64),
        fire_costs=fire_costs,
        change_costs=pays * np.array([[item.change_cost] for item in order]),
        exponential=net.cost == "exponential",
        goal_places=np.array([place[name] for player in net.players for name in player.goals], np.uint32),
        goal_starts=_starts(player.goals for player in net.players),
        prizes=np.array([player.prize for player in net.players], np.float64),
        rule_starts=_starts(player.strategy for player in net.players),
        when_starts=guard_starts[len(order) :].copy(),
        setting_starts=_starts(rule.rates for rule in rules),
        settings=_entries((rule.rates for rule in rules), position, TERM),
    )
    return packed, order


def _starts(rows: Iterable[Any]) -> Indexes:
    return starts_of(rows).astype(np.uint32)


def _entries(rows: Iterable[dict[str, Any]], index: dict[str, int], dtype: np.dtype[Any]) -> Records:
    return np.array([(index[name], value) for row in rows for name, value in row.items()], dtype)


def _token_changes(transition: Transition) -> dict[str, int]:
    """Net changes, removals first. A token that is taken and put back does not move."""
    change = Counter(transition.outputs)
    change.subtract(transition.inputs)
    return {name: tokens for name, tokens in sorted(change.items(), key=lambda item: item[1]) if tokens}


def _limits(transition: Transition, key: str | None, bounds: dict[str, int]) -> dict[str, tuple[int, int]]:
    """The enabling rule, as the least and most tokens that each place may hold."""
    most = {name: threshold - 1 for name, threshold in transition.inhibitors.items()}
    for name, tokens in _token_changes(transition).items():
        if tokens > 0 and name in bounds:
            most[name] = min(most.get(name, UNBOUNDED), bounds[name] - tokens)
    limits = {
        name: (transition.inputs.get(name, 0), most.get(name, UNBOUNDED))
        for name in [*transition.inputs, *most]
    }
    if key is not None and limits[key] == (1, UNBOUNDED):
        del limits[key]  # Visiting the key already shows that it is marked.
    return limits
