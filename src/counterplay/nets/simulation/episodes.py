"""The episode loop, and the kernel that plays whole episodes with it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag
from counterplay.core.jit import bare_kernel, inlined, pasted
from counterplay.nets.simulation.choices import follow_strategy, has_strategies, matching_rule
from counterplay.nets.simulation.firing import (
    AT_GOAL,
    RUNNING,
    STUCK,
    TRUNCATED,
    Start,
    State,
    can_go_on,
    draw,
    fire,
    has_won,
    is_won,
    note_firing,
    pay_out,
    priority_of,
    restart,
    scramble,
    start_race,
    thin,
    winner,
)
from counterplay.nets.simulation.packed import THIN_ABOVE, PackedNet, signed


@pasted  # With `inlined`, the loop would take 2% more instructions.
def play_on[Notes](
    net: PackedNet,
    state: State,
    key_count: int,
    stream: np.uint64,
    max_steps: int,
    notes: Notes,
    on_rule: Callable[[PackedNet, State, Notes, int], None],
    on_race: Callable[[State, Notes, int, float], None],
    ceilings: Floats | None,
    stop: StopFlag | None,
    can_start: bool = False,
) -> tuple[int, int, np.uint64, int, float]:
    """Let the players follow their strategies and fire the winner of the race, up to `max_steps` >= 1 times.

    Every kernel that plays a net does so through this loop. Each is compiled with its own two hooks, which
    write to `notes`: `on_rule` gets a rule before it applies, and `on_race` the winner and the total rate.
    With `ceilings`, a large race is run by thinning, which gives no total. `can_start` spares a check, where
    the caller knows that something can fire.

    Returns AT_GOAL, STUCK or RUNNING, the new `key_count` and `stream`, the firings, and the time they took.
    """
    steps, duration, ending = 0, 0.0, RUNNING
    seen_change = has_strategies(net)
    while True:
        if seen_change and ((can_start and steps == 0) or can_go_on(net, state, key_count)):
            for player in range(len(state.rewards)):
                rule = matching_rule(net, state, player)
                if rule >= 0:
                    on_rule(net, state, notes, rule)
                follow_strategy(net, state, player, rule)
        index, wait, total = -1, 0.0, 0.0
        if key_count > THIN_ABOVE:
            stream, index, wait = thin(net, state, key_count, ceilings, stream)
        if index < 0:
            stream, uniform = draw(stream)
            total = start_race(net, state, key_count)
            if total <= 0:
                ending = STUCK
                break
            # The mean wait has the same expectation as a drawn one, and less noise.
            index, wait = signed(winner(state, total, uniform)), wait + 1 / total
        on_race(state, notes, index, total)
        key_count = fire(net, state, key_count, index)
        note_firing(state, steps, index)
        steps += 1
        if priority_of(net.priorities, index) == 0:
            duration += wait
        if net.transitions[index].marks_goal:
            ending = AT_GOAL
            break
        if steps == max_steps or _is_set(stop):
            break
        seen_change = net.transitions[index].is_observed
    return ending, key_count, stream, steps, duration


@inlined
def play_one_firing(
    net: PackedNet, state: State, key_count: int, stream: np.uint64
) -> tuple[int, int, np.uint64]:
    """From a state in which something can fire.

    Returns the ending, which is STUCK also if nothing can fire next, and the new `key_count` and `stream`.
    """
    ending, key_count, stream, _, _ = play_on(
        net, state, key_count, stream, 1, None, _ignore, _ignore, None, None, True
    )
    if ending == RUNNING and not can_go_on(net, state, key_count):
        ending = STUCK
    return ending, key_count, stream


@inlined
def _is_set(stop: StopFlag | None) -> bool:
    if stop is None:
        return False
    return stop[0]  # type: ignore[no-any-return]


@inlined
def _ignore(_first: object, _second: object, _third: object, _fourth: object) -> None:
    """A hook that takes no notes."""


class Tally(NamedTuple):
    """Sums over episodes. Rows of `rewards` and `duration` hold the sum and the sum of squares."""

    rewards: Floats  # [2, player]
    duration: Floats  # [2]
    wins: Ints  # [player]
    fired: Ints  # [transition]
    endings: Ints  # how many episodes ended at a goal, with nothing to fire, and at the step limit


def new_tally(net: PackedNet) -> Tally:
    players = len(net.players.info)
    wins, fired, endings = (np.zeros(size, np.int64) for size in (players, len(net.rates), 3))
    return Tally(np.zeros((2, players)), np.zeros(2), wins, fired, endings)


@bare_kernel
def play_episodes(
    net: PackedNet,
    state: State,
    tally: Tally,
    start: Start,
    episodes: int,
    max_steps: int,
    seed: np.uint64,
    stop: StopFlag,
) -> None:
    """Play `episodes` episodes from `start`, and add them to `tally`."""
    won_at_start = is_won(net, start.marking)
    steps = len(state.history)
    for episode in range(episodes):
        # A stream for each episode lets two runs that differ a little meet the same luck.
        stream = scramble(seed + np.uint64(episode))
        key_count = restart(net, state, start, steps)
        steps, duration, ending = 0, 0.0, AT_GOAL
        if not won_at_start:
            ending, key_count, _, steps, duration = play_on(
                net, state, key_count, stream, max_steps, tally, _ignore, _count, net.key_ceilings, stop
            )
        if ending == RUNNING:
            ending = TRUNCATED if can_go_on(net, state, key_count) else STUCK

        tally.endings[ending] += 1
        tally.duration[0] += duration
        tally.duration[1] += duration * duration
        if ending == AT_GOAL:
            pay_out(net, state)
        for player in range(len(state.rewards)):
            tally.wins[player] += has_won(net, state.marking, player)
            tally.rewards[0, player] += state.rewards[player]
            tally.rewards[1, player] += state.rewards[player] ** 2


@inlined
def _count(_state: State, tally: Tally, fired: int, _total: float) -> None:
    tally.fired[fired] += 1
