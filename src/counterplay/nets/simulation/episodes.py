"""The kernel that plays whole episodes."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag
from counterplay.core.jit import bare_kernel
from counterplay.nets.simulation.choices import follow_strategies, has_strategies
from counterplay.nets.simulation.firing import (
    AT_GOAL,
    STUCK,
    TRUNCATED,
    Start,
    State,
    can_go_on,
    draw,
    fire,
    has_won,
    is_won,
    line_up,
    note_firing,
    pay_out,
    priority_of,
    restart,
    scramble,
    thin,
    winner,
)
from counterplay.nets.simulation.packed import CROWD, PackedNet, signed


class Tally(NamedTuple):
    """Sums over episodes. Rows of `rewards` and `duration` hold the sum and the sum of squares."""

    rewards: Floats  # [2, player]
    duration: Floats  # [2]
    wins: Ints  # [player]
    fired: Ints  # [transition]
    endings: Ints  # how many episodes ended at a goal, with nothing to fire, and at the step limit


def new_tally(net: PackedNet) -> Tally:
    players = len(net.players.seats)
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
    steps = len(state.trail)
    for episode in range(episodes):
        # A stream for each episode lets two runs that differ a little meet the same luck.
        stream = scramble(seed + np.uint64(episode))
        key_count = restart(net, state, start, steps)
        steps, duration, ending = 0, 0.0, AT_GOAL
        seen_change = has_strategies(net)
        while not won_at_start:
            if seen_change and steps < max_steps and can_go_on(net, state, key_count):
                follow_strategies(net, state)
            index, wait = -1, 0.0
            if key_count > CROWD and steps < max_steps and not stop[0]:
                stream, index, wait = thin(net, state, key_count, net.key_ceilings, stream)
            if index < 0:
                stream, uniform = draw(stream)
                total = line_up(net, state, key_count)
                if total <= 0 or steps == max_steps or stop[0]:
                    ending = TRUNCATED if steps == max_steps and can_go_on(net, state, key_count) else STUCK
                    break
                # The mean wait has the same expectation as a drawn one, and less noise.
                index, wait = signed(winner(state, total, uniform)), wait + 1 / total
            key_count = fire(net, state, key_count, index)
            note_firing(state, steps, index)
            tally.fired[index] += 1
            steps += 1
            if priority_of(net.priorities, index) == 0:
                duration += wait
            if net.transitions[index].marks_goal:
                break
            seen_change = net.transitions[index].is_observed

        tally.endings[ending] += 1
        tally.duration[0] += duration
        tally.duration[1] += duration * duration
        if ending == AT_GOAL:
            pay_out(net, state)
        for player in range(len(state.rewards)):
            tally.wins[player] += has_won(net, state.marking, player)
            tally.rewards[0, player] += state.rewards[player]
            tally.rewards[1, player] += state.rewards[player] ** 2
