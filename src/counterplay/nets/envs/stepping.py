"""The kernel that moves a batch of episodes on by one step each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag
from counterplay.core.jit import bare_kernel, inlined
from counterplay.nets.model.actions import Weights
from counterplay.nets.simulation.choices import act, may_act, observe
from counterplay.nets.simulation.episodes import Tally, play_episodes, play_one_firing
from counterplay.nets.simulation.firing import (
    AT_GOAL,
    RUNNING,
    STUCK,
    TRUNCATED,
    Start,
    State,
    can_go_on,
    is_won,
    pay_out,
    restart,
    scramble,
)
from counterplay.nets.simulation.packed import Indexes, PackedNet, Record, Records, signed

EPISODE = np.dtype([("stream", "u8"), ("key_count", "i8"), ("steps", "i8"), ("updates", "i8")])
# What a call does: restart the episodes that have ended, step those that have not, or both.
RESTART, STEP = 1, 2


class BatchArrays(NamedTuple):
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
    expected: Floats  # [episode, player]: the mean outcome of the last roll-outs
    state: State
    tally: Tally
    stop: StopFlag


@bare_kernel
def step_batch(
    net: PackedNet,
    start: Start,
    spare: State,
    arrays: BatchArrays,
    rollouts: Rollouts | None,
    first: int,
    end: int,
    max_steps: int,
    skips_to_cues: bool,
    job: int,
) -> bool:
    """With `skips_to_cues`, a step runs on until an agent may act. On a bad action it only returns False."""
    if job & STEP and not _are_valid(net, arrays.actions):
        return False
    for row in range(first, end):
        is_over = arrays.endings[row] != RUNNING
        if not job & (RESTART if is_over else STEP):
            continue
        episode = arrays.episodes[row]
        state = State(
            arrays.markings[row],
            arrays.rates[row],
            arrays.rewards[row],
            arrays.keys[row],
            arrays.slots[row],
            spare.racing,
            spare.cumulative,
            spare.history,
            spare.activations,
        )
        if is_over:
            episode.key_count = restart(net, state, start, len(state.history))
            episode.steps = episode.updates = 0
            ending = RUNNING
            if rollouts is not None:  # noqa: SIM102  (Numba prunes only a lone test for None)
                if not rollouts.credits_actions:
                    _add_rollout_reward(net, state, episode, rollouts, row, RUNNING, max_steps)
            _clear(state.rewards)
        else:
            ending = _step(net, state, episode, arrays.actions[row], rollouts, row, max_steps, skips_to_cues)
        arrays.endings[row] = ending
        written = 0
        for player in range(len(state.rewards)):
            if net.players.info[player].is_agent:
                written += observe(net, state, player, arrays.observations[row, written:])
    return True


@inlined
def _are_valid(net: PackedNet, actions: Weights) -> bool:
    valid, column = True, 0
    for player in range(len(net.players.info)):
        info = net.players.info[player]
        count = (info.updates_end - info.updates_start) // 2
        for _ in range(_action_width(net, player)):
            for row in range(len(actions)):
                value = actions[row, column]
                valid &= (
                    (0 <= value < count and value == int(value))
                    if info.is_discrete
                    else not math.isnan(value)
                )
            column += 1
    return valid


@inlined
def _action_width(net: PackedNet, player: int) -> int:
    info = net.players.info[player]
    return info.is_agent * (1 if info.is_discrete else signed(info.controls_end - info.controls_start))  # type: ignore[no-any-return]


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
    skips_to_cues: bool,
) -> int:
    _clear(state.rewards)
    if episode.steps == 0:
        if is_won(net, state.marking):
            pay_out(net, state)
            return AT_GOAL
        if not can_go_on(net, state, episode.key_count):
            return STUCK
    by_action = False
    if rollouts is not None:
        by_action = rollouts.credits_actions
        if by_action:
            _add_rollout_reward(net, state, episode, rollouts, row, RUNNING, max_steps)
            _clear(state.rewards)
    wants_more = _let_agents_act(net, state, episode, actions)
    if rollouts is not None and by_action:
        _add_rollout_reward(net, state, episode, rollouts, row, RUNNING, max_steps)
        for player in range(len(state.rewards)):
            rollouts.expected[row, player] = state.rewards[player]
    ending = RUNNING if wants_more else _run_on(net, state, episode, max_steps, skips_to_cues)
    if rollouts is not None:
        if by_action:
            for player in range(len(state.rewards)):
                state.rewards[player] = rollouts.expected[row, player]
        else:
            _add_rollout_reward(net, state, episode, rollouts, row, ending, max_steps)
    return ending


@inlined
def _let_agents_act(net: PackedNet, state: State, episode: Record, actions: Weights) -> bool:
    """Returns whether one of them has more updates to make before the firing."""
    episode.updates += 1
    column, wants_more = 0, False
    for player in range(len(state.rewards)):
        if net.players.info[player].is_agent:
            has_updated = act(net, state, player, actions[column:])
            wants_more |= has_updated and episode.updates < net.players.info[player].per_firing
            column += _action_width(net, player)
    return wants_more


@inlined
def _run_on(net: PackedNet, state: State, episode: Record, max_steps: int, skips_to_cues: bool) -> int:
    episode.updates = 0
    while True:
        ending, episode.key_count, episode.stream = play_one_firing(
            net, state, episode.key_count, episode.stream
        )
        episode.steps += 1
        if ending == AT_GOAL:
            pay_out(net, state)
        elif ending == RUNNING and episode.steps == max_steps:
            ending = TRUNCATED
        pauses = not skips_to_cues
        for player in range(len(state.rewards)):
            pauses = pauses or (net.players.info[player].is_agent and may_act(net, state, player))
        if ending != RUNNING or pauses:
            return ending


@inlined
def _add_rollout_reward(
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
        mean = outcomes[player] / rollouts.episodes
        state.rewards[player] += mean - rollouts.expected[row, player]
        rollouts.expected[row, player] = mean
