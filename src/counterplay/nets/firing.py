"""The firing rule, and the kernel that plays episodes with it. Anything that plays a net builds on these."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.packed import Indexes, PackedNet

EXPONENTIAL_BASE = 1.75

ONE = np.uint32(1)


class State(NamedTuple):
    """One episode under way."""

    marking: Ints  # [place + 1]
    rates: Floats  # [transition]: base rates, as the players have set them
    rewards: Floats  # [player]
    keys: Indexes  # the marked places that have transitions filed under them
    slot: Indexes  # [place + 1]: where a place is in `keys`
    racing: Indexes  # the transitions in the race
    cumulative: Floats  # their rates, summed


class Tally(NamedTuple):
    """Sums over episodes. Rows of `rewards` and `duration` hold the sum and the sum of squares."""

    rewards: Floats  # [2, player]
    duration: Floats  # [2]
    wins: Ints  # [player]
    fired: Ints  # [transition]
    endings: Ints  # how many episodes ended at a goal, with nothing to fire, and at the step limit


AT_GOAL, STUCK, TRUNCATED = range(3)


def new_state(net: PackedNet) -> State:
    places, transitions = len(net.initial), len(net.rates)
    keys, slot, racing = (np.zeros(size, np.uint32) for size in (places + 1, places, transitions + 1))
    rewards = np.zeros(len(net.prizes))
    return State(net.initial.copy(), net.rates.copy(), rewards, keys, slot, racing, np.zeros(transitions + 1))


def new_tally(net: PackedNet) -> Tally:
    wins, fired, endings = (np.zeros(size, np.int64) for size in (len(net.prizes), len(net.rates), 3))
    return Tally(np.zeros((2, len(net.prizes))), np.zeros(2), wins, fired, endings)


@inlined
def draw(stream: np.uint64) -> tuple[np.uint64, float]:
    """SplitMix64 (Steele, Lea and Flood): the stream's next state, and a uniform number in (0, 1].

    Calling out to a NumPy Generator instead costs an eighth of the simulator's speed.
    """
    stream += np.uint64(0x9E3779B97F4A7C15)
    bits = (stream ^ (stream >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return stream, float(np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53


@inlined
def _guards_hold(net: PackedNet, state: State, start: int, end: int) -> bool:
    holds = True
    for at in range(start, end):
        guard = net.guards[at]
        tokens = state.marking[guard.place]
        if tokens < guard.low or tokens > guard.high:
            holds = False
            break
    return holds


@inlined
def line_up(net: PackedNet, state: State, key_count: int) -> float:
    """Enter the transitions of the marked keys in the race. Returns their total rate.

    A disabled transition races at rate 0, and so never wins.
    """
    count, total = 0, 0.0
    for at in range(key_count):
        key = state.keys[at]
        for index in range(net.filed_starts[key], net.filed_starts[key + ONE]):
            transition = net.transitions[index]
            rate = state.rates[index]
            if transition.is_plain:
                total += rate
            elif _guards_hold(net, state, transition.guards_start, transition.guards_end):
                for term in range(transition.modifiers_start, transition.modifiers_end):
                    # min(), unlike a test, compiles without a branch.
                    marked = min(float(state.marking[net.modifiers[term].index]), 1.0)
                    rate += net.modifiers[term].value * marked
                total += rate if rate > transition.rounding else 0.0
            state.racing[np.uint32(count)] = index
            state.cumulative[np.uint32(count)] = total
            count += 1
    return total


@inlined
def winner(state: State, total: float, uniform: float) -> int:
    """Of racing exponential clocks, each rings first with a chance in proportion to its rate."""
    drawn = uniform * total
    at = np.uint64(0)
    while state.cumulative[at] < drawn:
        at += np.uint64(1)
    return int(state.racing[at])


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
            key_count = _add_key(net, state, key_count, place)
    if transition.has_cost:
        for player in range(len(state.rewards)):
            state.rewards[player] -= net.fire_costs[index, player]
    return key_count


@inlined
def _add_key(net: PackedNet, state: State, key_count: int, place: int) -> int:
    state.keys[np.uint32(key_count)] = place
    state.slot[place] = key_count
    return key_count + bool(net.filed_starts[place] != net.filed_starts[place + ONE])


@inlined
def set_rate(net: PackedNet, state: State, index: int, rate: float) -> None:
    """Change a rate, at the cost of the paper's (1) or (2)."""
    old = state.rates[index]
    if rate != old:
        exponential = net.exponential and rate > old
        change = EXPONENTIAL_BASE**rate - EXPONENTIAL_BASE**old if exponential else abs(rate - old)
        for player in range(len(state.rewards)):
            state.rewards[player] -= net.change_costs[index, player] * change
        state.rates[index] = rate


@inlined
def follow_strategies(net: PackedNet, state: State) -> None:
    for player in range(len(state.rewards)):
        for rule in range(net.rule_starts[player], net.rule_starts[player + 1]):
            if _guards_hold(net, state, net.when_starts[rule], net.when_starts[rule + ONE]):
                for at in range(net.setting_starts[rule], net.setting_starts[rule + ONE]):
                    set_rate(net, state, net.settings[at].index, net.settings[at].value)
                break


@inlined
def has_won(net: PackedNet, state: State, player: int) -> bool:
    won = False
    for at in range(net.goal_starts[player], net.goal_starts[player + 1]):
        won |= state.marking[net.goal_places[at]] > 0
    return won


@bare_kernel
def play(
    net: PackedNet,
    state: State,
    tally: Tally,
    first_keys: Indexes,
    episodes: int,
    max_steps: int,
    stream: np.uint64,
    stop: StopFlag,
) -> None:
    """Play `episodes` episodes and add them to `tally`. `first_keys` lists the places marked at the start."""
    has_rules = len(net.settings) > 0
    won_at_start = False
    for player in range(len(state.rewards)):
        won_at_start |= has_won(net, state, player)
    for _ in range(episodes):
        for place in range(len(net.initial)):
            state.marking[place] = net.initial[place]
        for at in range(len(net.settings)):
            state.rates[net.settings[at].index] = net.rates[net.settings[at].index]
        key_count = 0
        for at in range(len(first_keys)):
            key_count = _add_key(net, state, key_count, first_keys[at])

        steps, duration, ending = 0, 0.0, AT_GOAL
        seen_change = has_rules
        while not won_at_start:
            if seen_change:  # On an unchanged view, a strategy would only repeat itself.
                follow_strategies(net, state)
            stream, uniform = draw(stream)
            total = line_up(net, state, key_count)
            if total <= 0 or steps == max_steps or stop[0]:
                ending = STUCK if total <= 0 else TRUNCATED
                break
            index = winner(state, total, uniform)
            key_count = fire(net, state, key_count, index)
            tally.fired[index] += 1
            steps += 1
            duration += 1 / total  # The mean wait has the same expectation as a drawn one, and less noise.
            if net.transitions[index].marks_goal:
                break
            seen_change = net.transitions[index].is_observed

        tally.endings[ending] += 1
        tally.duration[0] += duration
        tally.duration[1] += duration * duration
        for player in range(len(state.rewards)):
            won = has_won(net, state, player)
            reward = state.rewards[player] + net.prizes[player] * won
            state.rewards[player] = 0.0
            tally.wins[player] += won
            tally.rewards[0, player] += reward
            tally.rewards[1, player] += reward * reward
