"""What a player sees and does, step by step, over many episodes."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import bare_kernel
from counterplay.nets.model.match import Match
from counterplay.nets.simulation import firing
from counterplay.nets.simulation.choices import follow_strategies
from counterplay.nets.simulation.context import RunContext
from counterplay.nets.simulation.firing import (
    Start,
    State,
    can_go_on,
    draw,
    fire,
    is_won,
    line_up,
    restart,
    winner,
)
from counterplay.nets.simulation.packed import PackedNet, pack

MOST_CELLS = 8_000_000


class Trace(NamedTuple):
    """A row for each moment at which the player could act."""

    steps: Ints  # firings so far; 0 starts an episode
    views: Ints  # [row, observed place]
    rates: Floats  # [row, controlled transition], once it has acted


def trace(match: Match, player: str, rows: int, effort: RunContext) -> Trace:
    net, (packed, order) = match.net, pack(match)
    place = {item.name: at for at, item in enumerate(net.places)}
    position = {item.name: at for at, item in enumerate(order)}
    watched = np.array([place[name] for name in net.player(player).observes], np.int64)
    own = np.array([position[item.name] for item in net.controlled_by(player)], np.int64)
    rows = min(rows, MOST_CELLS // (len(watched) + len(own) + 1) + 1)
    out = Trace(
        np.zeros(rows, np.int64), np.zeros((rows, len(watched)), np.int64), np.zeros((rows, len(own)))
    )
    state, start, stream = firing.new_state(packed), firing.start_of(packed), np.uint64(effort.seed())
    filled = _fill(packed, state, start, watched, own, out, effort.max_steps, stream)
    return Trace(*(array[:filled] for array in out))  # type: ignore[arg-type]


def distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and each row's number among them. Much faster than `np.unique` along an axis."""
    salts = np.random.default_rng(0).integers(2**63, size=rows.shape[1])
    _, firsts, numbers = np.unique(rows @ salts, return_index=True, return_inverse=True)
    return rows[firsts], numbers


@bare_kernel
def _fill(
    net: PackedNet,
    state: State,
    start: Start,
    watched: Ints,
    own: Ints,
    out: Trace,
    max_steps: int,
    stream: np.uint64,
) -> int:
    key_count, steps = restart(net, state, start, len(state.trail)), 0
    if is_won(net, state.marking) or not can_go_on(net, state, key_count):
        return 0
    for row in range(len(out.steps)):
        follow_strategies(net, state)
        out.steps[row] = steps
        for at in range(len(watched)):
            out.views[row, at] = state.marking[watched[at]]
        for at in range(len(own)):
            out.rates[row, at] = state.rates[own[at]]
        stream, uniform = draw(stream)
        total, steps = line_up(net, state, key_count), steps + 1
        if total > 0:
            key_count = fire(net, state, key_count, winner(state, total, uniform))
        if (
            total <= 0
            or steps == max_steps
            or is_won(net, state.marking)
            or not can_go_on(net, state, key_count)
        ):
            key_count, steps = restart(net, state, start, len(state.trail)), 0
    return len(out.steps)
