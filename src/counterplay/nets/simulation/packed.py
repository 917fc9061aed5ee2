"""A net and its players as arrays of fixed types, so that one compiled kernel serves every net.

Indexes are unsigned, which spares the kernel Numba's check for negative ones.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from itertools import takewhile
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats, Ints, starts_of
from counterplay.nets.model.actions import Actions, Update, Weights, names_of
from counterplay.nets.model.flow import Flow
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Net, Player, Rule, Transition

Record = Any  # In a kernel, its fields are attributes.
Records = NDArray[Any]
Indexes = NDArray[np.uint32]

# In a kernel, int() leaves an unsigned number unsigned, and the sum of the two kinds is a float.
signed = cast(Callable[[Any], int], np.int64)

UNBOUNDED = np.iinfo(np.int64).max

# Holds where low <= tokens in the place <= high.
GUARD = np.dtype([("place", "u4"), ("low", "i8"), ("high", "i8")], align=True)
# A rate modifier (of a place), or a rate to set (of a transition).
TERM = np.dtype([("index", "u4"), ("value", "f8")], align=True)


def spans(*parts: str) -> list[tuple[str, str]]:
    """The fields that say where a record's rows of other arrays lie."""
    return [(f"{part}_{end}", "u4") for part in parts for end in ("start", "end")]


def set_spans(records: Records, **rows: Iterable[Sized]) -> None:
    for part, items in rows.items():
        starts = starts_of(items)
        records[f"{part}_start"], records[f"{part}_end"] = starts[:-1], starts[1:]


def entries(rows: Iterable[dict[str, Any]], index: dict[str, int], dtype: np.dtype[Any]) -> Records:
    return np.array([(index[name], value) for row in rows for name, value in row.items()], dtype)


THIN_ABOVE = 12  # With more marked keys than this, a race is faster by thinning.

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
    may_thin = forks + sum(item.tokens for item in net.places if item.name in keys) > 2 * THIN_ABOVE
    priorities = np.array([item.priority for item in order], np.int64)

    packed = PackedNet(
        initial=np.array([*(item.tokens for item in net.places), 1], np.int64),
        filed_starts=np.searchsorted(transitions["key"], np.arange(len(place) + 2)).astype(np.uint32),
        # Thinning looks at one key at a time, so it would miss what pre-empts that key.
        key_ceilings=ceilings if may_thin and not priorities.any() else None,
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


# `goals` and `watched` lie in `places`.
PLAYER = np.dtype(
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
    info: Records  # [player]: where its parts of the other arrays lie, and how it acts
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

    info, controls = np.zeros(len(actors), PLAYER), np.zeros(len(cues), CONTROL)
    set_spans(info, goals=goals, watched=watched, controls=[actor.cues for actor in actors])
    set_spans(info, layers=[actor.layers for actor in actors], updates=[actor.updates for actor in actors])
    set_spans(controls, cues=cues)
    for end in ("start", "end"):
        info[f"watched_{end}"] += sum(map(len, goals))
        controls[f"cues_{end}"] += sum(map(len, goals + watched))
    max_rates = {item.name: item.max_rate for item in net.transitions}
    controls["index"] = [position[name] for actor in actors for name in actor.cues]
    controls["max_rate"] = [max_rates[name] for actor in actors for name in actor.cues]
    info["is_agent"] = [player.name in agents for player in net.players]
    info["is_discrete"] = [actor.actions.is_discrete for actor in actors]
    info["adds"] = [actor.actions.kind == "changes" for actor in actors]
    info["by_cost"] = [actor.actions.by_cost and net.cost == "exponential" for actor in actors]
    info["multiplies"] = [actor.actions.update == "multiply" for actor in actors]
    info["per_firing"] = [actor.actions.per_firing for actor in actors]
    tests, info["first_test"] = _rule_tests(net.players, place)
    settings = entries((rule.rates for rule in rules), position, TERM)
    weight_starts = starts_of(layer.ravel() for layer in layers)

    return PackedPlayers(
        info=info,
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
