"""The firing rule. Anything that plays or explores a net builds on these helpers."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import inlined
from counterplay.nets.model.actions import Weights
from counterplay.nets.simulation.packed import Indexes, PackedNet, signed

ONE = np.uint32(1)
AT_GOAL, STUCK, TRUNCATED, RUNNING = range(4)


class State(NamedTuple):
    """One episode under way, and room to work in."""

    marking: Ints  # [place + 1]
    rates: Floats  # [transition]: base rates, as the players have set them
    rewards: Floats  # [player]
    keys: Indexes  # the marked places that have transitions filed under them
    slot: Indexes  # [place + 1]: where a place is in `keys`
    racing: Indexes  # the transitions in the race
    cumulative: Floats  # their rates, summed
    history: Indexes  # the first few transitions fired
    activations: Weights  # [2, width]: a policy's layers in turn


class Start(NamedTuple):
    """Where episodes begin."""

    marking: Ints
    rates: Floats
    keys: Indexes  # holds at least the marked keys


def start_of(net: PackedNet) -> Start:
    return Start(net.initial, net.rates, np.flatnonzero(net.initial).astype(np.uint32))


def new_state(net: PackedNet) -> State:
    places, transitions = len(net.initial), len(net.rates)
    # Undoing a firing costs about as much as copying 32 places.
    sizes = places + 1, places, transitions + 1, places // 32 + 1
    keys, slot, racing, history = (np.zeros(size, np.uint32) for size in sizes)
    layers = net.players.layers
    activations = np.zeros((2, max([0, *layers["inputs"], *layers["outputs"]])), np.float32)
    rewards, cumulative = np.zeros(len(net.players.info)), np.zeros(transitions + 1)
    return State(
        net.initial.copy(), net.rates.copy(), rewards, keys, slot, racing, cumulative, history, activations
    )


@inlined
def scramble(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def draw(stream: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64 (Steele, Lea and Flood): the stream's next state, and a uniform number in (0, 1].

    Calling out to a NumPy Generator instead costs an eighth of the simulator's speed.
    """
    stream += np.uint64(0x9E3779B97F4A7C15)
    return stream, float(np.int64(scramble(stream) >> np.uint64(11)) + 1) * 2.0**-53


@inlined
def guards_hold(net: PackedNet, state: State, index: int) -> bool:
    """Whether a transition whose key is marked is enabled."""
    for at in range(net.transitions[index].guards_start, net.transitions[index].guards_end):
        guard = net.guards[at]
        tokens = state.marking[guard.place]
        if tokens < guard.low or tokens > guard.high:
            return False
    return True


@inlined
def modified(net: PackedNet, state: State, index: int, rate: float) -> float:
    for at in range(net.transitions[index].modifiers_start, net.transitions[index].modifiers_end):
        # min(), unlike a test, compiles without a branch.
        rate += net.modifiers[at].value * min(float(state.marking[net.modifiers[at].index]), 1.0)
    return rate


@inlined
def effective(net: PackedNet, index: int, rate: float) -> float:
    return rate if rate > net.transitions[index].rounding else 0.0


@inlined
def priority_of(priorities: Ints | None, index: int) -> int:
    if priorities is None:
        return 0
    return priorities[index]  # type: ignore[no-any-return]


@inlined
def top_priority(net: PackedNet, state: State, key_count: int, priorities: Ints | None) -> int:
    """The highest priority of any enabled transition. It pre-empts all below it."""
    if priorities is None:
        return 0
    top = 0
    for at in range(key_count):
        key = state.keys[at]
        for index in range(net.filed_starts[key], net.filed_starts[key + ONE]):
            if priorities[index] > top and guards_hold(net, state, index):
                top = priorities[index]
    return top


@inlined
def start_race(net: PackedNet, state: State, key_count: int, first: int = 0) -> float:
    """Enter the transitions of the marked keys in the race. Returns their total rate.

    A disabled transition races at rate 0, and so never wins.
    """
    count, total, top = 0, 0.0, top_priority(net, state, key_count, net.priorities)
    for at in range(first, key_count):
        key = state.keys[at]
        for index in range(net.filed_starts[key], net.filed_starts[key + ONE]):
            if priority_of(net.priorities, index) < top:
                continue
            if net.transitions[index].is_plain:
                total += state.rates[index]
            elif guards_hold(net, state, index):
                total += effective(net, index, modified(net, state, index, state.rates[index]))
            state.racing[np.uint32(count)] = index
            state.cumulative[np.uint32(count)] = total
            count += 1
    return total


@inlined
def can_go_on(net: PackedNet, state: State, key_count: int) -> bool:
    """Whether something could fire, at some choice of the players' rates."""
    for at in range(key_count):
        key = state.keys[at]
        for index in range(net.filed_starts[key], net.filed_starts[key + ONE]):
            if guards_hold(net, state, index) and (
                net.transitions[index].is_controlled
                or effective(net, index, modified(net, state, index, state.rates[index])) > 0
            ):
                return True
    return False


@inlined
def winner(state: State, total: float, uniform: float) -> int:
    """Of racing exponential clocks, each rings first with a chance in proportion to its rate."""
    drawn = uniform * total
    at = np.uint64(0)
    while state.cumulative[at] < drawn:
        at += np.uint64(1)
    return state.racing[at]  # type: ignore[no-any-return]


@inlined
def thin(
    net: PackedNet, state: State, key_count: int, ceilings: Floats | None, stream: np.uint64
) -> tuple[np.uint64, int, float]:
    """Run a large race without visiting every key. Returns the stream, the winner or -1, and the mean wait.

    Each key gets a clock at the top ceiling, and a ring counts in proportion to the key's true rate
    (Lewis and Shedler). Clocks have no memory, so after too many false rings a plain race can take over.
    """
    if ceilings is None:
        return stream, -1, 0.0
    for rings in range(1, 4 * key_count + 1):
        stream, uniform = draw(stream)
        spot = (1 - uniform) * key_count
        at = int(spot)
        height = (at + 1 - spot) * net.top_ceiling
        if height < ceilings[state.keys[np.uint32(at)]] and height <= start_race(net, state, at + 1, at):
            return stream, signed(winner(state, height, 1.0)), rings / (key_count * net.top_ceiling)
    return stream, -1, 4 / net.top_ceiling


@inlined
def fire(net: PackedNet, state: State, key_count: int, index: int) -> int:
    """Move the tokens and charge the firing cost. Returns the new number of marked keys."""
    transition = net.transitions[index]
    for at in range(transition.moves_start, transition.moves_end):
        place = net.moves[at].place
        before = state.marking[place]
        after = before + net.moves[at].tokens
        state.marking[place] = after
        if after == 0:
            if net.filed_starts[place] != net.filed_starts[place + ONE]:
                key_count -= 1
                last = state.keys[np.uint32(key_count)]
                state.keys[state.slot[place]] = last
                state.slot[last] = state.slot[place]
        elif before == 0:
            key_count = add_key(net, state, key_count, place)
    if transition.has_cost:
        for player in range(len(state.rewards)):
            state.rewards[player] -= net.fire_costs[index, player]
    return key_count


@inlined
def add_key(net: PackedNet, state: State, key_count: int, place: int) -> int:
    state.keys[np.uint32(key_count)] = place
    state.slot[place] = key_count
    return key_count + bool(net.filed_starts[place] != net.filed_starts[place + ONE])


@inlined
def note_firing(state: State, steps: int, index: int) -> None:
    state.history[np.uint32(min(steps, len(state.history) - 1))] = index


@inlined
def restart(net: PackedNet, state: State, start: Start, steps: int) -> int:
    """Go back to `start` after `steps` noted firings. Returns the number of marked keys."""
    if steps < len(state.history):
        for step in range(steps):
            transition = net.transitions[state.history[step]]
            for at in range(transition.moves_start, transition.moves_end):
                state.marking[net.moves[at].place] = start.marking[net.moves[at].place]
    else:
        for place in range(len(start.marking)):
            state.marking[place] = start.marking[place]
    for at in range(len(net.players.changing)):
        state.rates[net.players.changing[at]] = start.rates[net.players.changing[at]]
    for player in range(len(state.rewards)):
        state.rewards[player] = 0.0
    key_count = 0
    for at in range(len(start.keys)):
        key_count = add_key(net, state, key_count, start.keys[at])
    return key_count


@inlined
def has_won(net: PackedNet, marking: Ints, player: int) -> bool:
    won = False
    for at in range(net.players.info[player].goals_start, net.players.info[player].goals_end):
        won |= marking[net.players.places[at]] > 0
    return won


@inlined
def is_won(net: PackedNet, marking: Ints) -> bool:
    won = False
    for player in range(len(net.players.info)):
        won |= has_won(net, marking, player)
    return won


@inlined
def pay_out(net: PackedNet, state: State) -> None:
    for won in range(len(state.rewards)):
        if has_won(net, state.marking, won):
            for player in range(len(state.rewards)):
                state.rewards[player] += net.players.payoffs[player, won]
