"""The kernel that moves a batch of episodes on by one step each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.model.actions import Weights
from counterplay.nets.simulation.choices import act, follow_strategies, has_a_say, observe
from counterplay.nets.simulation.episodes import Tally, play_episodes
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
    is_won,
    line_up,
    pay_out,
    restart,
    scramble,
    winner,
)
from counterplay.nets.simulation.packed import Indexes, PackedNet, Record, Records, signed

EPISODE = np.dtype([("stream", "u8"), ("key_count", "i8"), ("steps", "i8"), ("updates", "i8")])
# What a call does: restart the episodes that have ended, step those that have not, or both.
RESTART, STEP = 1, 2


class Batch(NamedTuple):
    """Each array has a row for each episode."""

    episodes: Records
    markings: Ints
    rates: Floats
    keys: Indexes
    slots: Indexes
    actions: Weights  # the agents' actions, side by side
    observations: Weights  # and their observations
    rewards: Floats  # [episode, player]: of the last step
    endings: NDArray[np.int8]


class Rollouts(NamedTuple):
    """What the roll-out reward needs."""

    episodes: int
    credits_actions: bool
    outlooks: Floats  # [episode, player]: the mean outcome of the last roll-outs
    state: State
    tally: Tally
    stop: StopFlag


@bare_kernel
def step_batch(
    net: PackedNet,
    start: Start,
    spare: State,
    batch: Batch,
    rollouts: Rollouts | None,
    first: int,
    end: int,
    max_steps: int,
    skips: bool,
    job: int,
) -> bool:
    """With `skips`, a step runs on until an agent has a say. Does nothing, and says so, on a bad action."""
    if job & STEP and not _are_valid(net, batch.actions):
        return False
    for row in range(first, end):
        is_over = batch.endings[row] != RUNNING
        if not job & (RESTART if is_over else STEP):
            continue
        episode = batch.episodes[row]
        state = State(
            batch.markings[row],
            batch.rates[row],
            batch.rewards[row],
            batch.keys[row],
            batch.slots[row],
            spare.racing,
            spare.cumulative,
            spare.trail,
            spare.signals,
        )
        if is_over:
            episode.key_count = restart(net, state, start, len(state.trail))
            episode.steps = episode.updates = 0
            ending = RUNNING
            if rollouts is not None:  # noqa: SIM102  (Numba prunes only a lone test for None)
                if not rollouts.credits_actions:
                    _look_ahead(net, state, episode, rollouts, row, RUNNING, max_steps)
            _clear(state.rewards)
        else:
            ending = _step(net, state, episode, batch.actions[row], rollouts, row, max_steps, skips)
        batch.endings[row] = ending
        written = 0
        for player in range(len(state.rewards)):
            if net.players.seats[player].is_agent:
                written += observe(net, state, player, batch.observations[row, written:])
    return True


@inlined
def _are_valid(net: PackedNet, actions: Weights) -> bool:
    valid, column = True, 0
    for player in range(len(net.players.seats)):
        seat = net.players.seats[player]
        count = (seat.updates_end - seat.updates_start) // 2
        for _ in range(_action_width(net, player)):
            for row in range(len(actions)):
                value = actions[row, column]
                valid &= (
                    (0 <= value < count and value == int(value))
                    if seat.is_discrete
                    else not math.isnan(value)
                )
            column += 1
    return valid


@inlined
def _action_width(net: PackedNet, player: int) -> int:
    seat = net.players.seats[player]
    return seat.is_agent * (1 if seat.is_discrete else signed(seat.controls_end - seat.controls_start))  # type: ignore[no-any-return]


@inlined
def _clear(values: Floats) -> None:
    for at in range(len(values)):
        values[at] = 0.0


@inlined
def _step(
    net: PackedNet,
    state: State,
    episode: Record,
    actions: Weights,
    rollouts: Rollouts | None,
    row: int,
    max_steps: int,
    skips: bool,
) -> int:
    _clear(state.rewards)
    if episode.steps == 0:
        ending = _ending(net, state, episode, is_won(net, state.marking), max_steps)
        if ending != RUNNING:
            return ending
    by_action = False
    if rollouts is not None:
        by_action = rollouts.credits_actions
        if by_action:
            _look_ahead(net, state, episode, rollouts, row, RUNNING, max_steps)
            _clear(state.rewards)
    wants_more = _let_agents_act(net, state, episode, actions)
    if rollouts is not None and by_action:
        _look_ahead(net, state, episode, rollouts, row, RUNNING, max_steps)
        for player in range(len(state.rewards)):
            rollouts.outlooks[row, player] = state.rewards[player]
    ending = RUNNING if wants_more else _run_on(net, state, episode, max_steps, skips)
    if rollouts is not None:
        if by_action:
            for player in range(len(state.rewards)):
                state.rewards[player] = rollouts.outlooks[row, player]
        else:
            _look_ahead(net, state, episode, rollouts, row, ending, max_steps)
    return ending


@inlined
def _let_agents_act(net: PackedNet, state: State, episode: Record, actions: Weights) -> bool:
    """Returns whether one of them has more updates to make before the firing."""
    episode.updates += 1
    column, wants_more = 0, False
    for player in range(len(state.rewards)):
        if net.players.seats[player].is_agent:
            has_updated = act(net, state, player, actions[column:])
            wants_more |= has_updated and episode.updates < net.players.seats[player].per_firing
            column += _action_width(net, player)
    return wants_more


@inlined
def _run_on(net: PackedNet, state: State, episode: Record, max_steps: int, skips: bool) -> int:
    episode.updates = 0
    while True:
        follow_strategies(net, state)
        episode.stream, uniform = draw(episode.stream)
        total = line_up(net, state, episode.key_count)
        if total <= 0:
            return STUCK
        index = winner(state, total, uniform)
        episode.key_count = fire(net, state, episode.key_count, index)
        episode.steps += 1
        ending = _ending(net, state, episode, net.transitions[index].marks_goal, max_steps)
        pauses = not skips
        for player in range(len(state.rewards)):
            pauses = pauses or (net.players.seats[player].is_agent and has_a_say(net, state, player))
        if ending != RUNNING or pauses:
            return ending


@inlined
def _ending(net: PackedNet, state: State, episode: Record, at_goal: bool, max_steps: int) -> int:
    if at_goal:
        pay_out(net, state)
        return AT_GOAL
    if not can_go_on(net, state, episode.key_count):
        return STUCK
    return TRUNCATED if episode.steps == max_steps else RUNNING


@inlined
def _look_ahead(
    net: PackedNet, state: State, episode: Record, rollouts: Rollouts, row: int, ending: int, max_steps: int
) -> None:
    """Add the change in the mean outcome of playing on with the agents' rates as they now are."""
    outcomes = rollouts.tally.rewards[0]
    _clear(outcomes)
    if ending >= TRUNCATED:
        here = Start(state.marking, state.rates, state.keys[: episode.key_count])
        # Between two firings the seed stays the same, which keeps luck out of the differences.
        seed, count = scramble(~episode.stream), rollouts.episodes
        play_episodes(net, rollouts.state, rollouts.tally, here, count, max_steps, seed, rollouts.stop)
    for player in range(len(outcomes)):
        outlook = outcomes[player] / rollouts.episodes
        state.rewards[player] += outlook - rollouts.outlooks[row, player]
        rollouts.outlooks[row, player] = outlook
