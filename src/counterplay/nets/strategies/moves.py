"""What a player sees and does in sampled play: step by step, and summed up as in the paper's Tables 1-2."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats, Ints
from counterplay.core.jit import bare_kernel
from counterplay.nets.model.match import AnyStrategy, Match, find_player, set_up
from counterplay.nets.model.net import Net
from counterplay.nets.results import Move, RateChange
from counterplay.nets.simulation.episodes import play_one_firing
from counterplay.nets.simulation.firing import (
    RUNNING,
    Start,
    State,
    can_go_on,
    is_won,
    new_state,
    restart,
    start_of,
)
from counterplay.nets.simulation.packed import PackedNet, pack
from counterplay.nets.simulation.simulate import RunContext

TRACED_STEPS = 300_000
SMALLEST_SHOWN = 1e-3  # of a rate's range

MOST_CELLS = 8_000_000


@checked
def moves_of(
    net: Net,
    player: str,
    *,
    strategies: Iterable[AnyStrategy] = (),
    seed: int = defaults.SEED,
) -> tuple[Move, ...]:
    """Show what a strategy does, by playing it and noting the rates that it changes.

    Args:
        net: The net to play.
        player: The name of the player to watch.
        strategies: Strategies that replace the net's own, at most one for each player.
        seed: The same seed gives the same result.

    Returns:
        What the player sees and changes, in the order that it comes.
    """
    return sample_moves(set_up(net, strategies), find_player(net, player), RunContext(seed))


def sample_moves(match: Match, player: str, context: RunContext) -> tuple[Move, ...]:
    """Views that call for the same changes are merged, under the places that all of them have marked."""
    own = match.net.controlled_by(player)
    observes = match.net.player(player).observes
    steps, views, after = trace(match, player, TRACED_STEPS, context)
    before = np.where(steps[:, None] == 0, [item.rate for item in own], np.roll(after, 1, axis=0))
    episodes = np.cumsum(steps == 0)
    acting = np.flatnonzero((before != after).any(axis=1))
    seen, numbers = distinct_rows(views[acting])
    smallest = SMALLEST_SHOWN * np.array([item.max_rate for item in own]) * (player in match.policies)
    by_view = np.split(acting[np.argsort(numbers, kind="stable")], np.bincount(numbers).cumsum()[:-1])

    def changes_in(rows: Ints) -> tuple[RateChange, ...]:
        old, new = before[rows].mean(axis=0), after[rows].mean(axis=0)
        moved = np.flatnonzero((abs(new - old) > smallest) & (before[rows] != after[rows]).any(axis=0))
        return tuple(
            RateChange(own[at].name, float(f"{old[at]:.3g}"), float(f"{new[at]:.3g}")) for at in moved
        )

    merged: dict[tuple[RateChange, ...], list[int]] = {}
    for number in range(len(seen)):
        merged.setdefault(changes_in(by_view[number]), []).append(number)
    moves = []
    for changes, members in merged.items():
        rows, shared = np.concatenate([by_view[number] for number in members]), seen[members].min(axis=0)
        marking = {name: int(tokens) for name, tokens in zip(observes, shared, strict=True) if tokens}
        share = len(np.unique(episodes[rows])) / int(episodes[-1])
        moves.append((float(steps[rows].mean()), Move(marking, share, changes)))
    return tuple(move for _, move in sorted(moves, key=lambda timed: timed[0]) if move.changes)


class Trace(NamedTuple):
    """A row for each moment at which the player could act."""

    steps: Ints  # firings so far; 0 starts an episode
    views: Ints  # [row, observed place]
    rates: Floats  # [row, controlled transition], once it has acted


def trace(match: Match, player: str, rows: int, context: RunContext) -> Trace:
    net, (packed, order) = match.net, pack(match)
    place = {item.name: at for at, item in enumerate(net.places)}
    position = {item.name: at for at, item in enumerate(order)}
    watched = np.array([place[name] for name in net.player(player).observes], np.int64)
    own = np.array([position[item.name] for item in net.controlled_by(player)], np.int64)
    rows = min(rows, MOST_CELLS // (len(watched) + len(own) + 1) + 1)
    out = Trace(
        np.zeros(rows, np.int64), np.zeros((rows, len(watched)), np.int64), np.zeros((rows, len(own)))
    )
    state, start, stream = new_state(packed), start_of(packed), np.uint64(context.seed())
    filled = _fill_trace(packed, state, start, watched, own, out, context.max_steps, stream)
    return Trace(*(array[:filled] for array in out))  # type: ignore[arg-type]


def distinct_rows(rows: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and each row's number among them. Much faster than `np.unique` along an axis."""
    salts = np.random.default_rng(0).integers(2**63, size=rows.shape[1])
    _, firsts, numbers = np.unique(rows @ salts, return_index=True, return_inverse=True)
    return rows[firsts], numbers


@bare_kernel
def _fill_trace(
    net: PackedNet,
    state: State,
    start: Start,
    watched: Ints,
    own: Ints,
    out: Trace,
    max_steps: int,
    stream: np.uint64,
) -> int:
    key_count, steps = restart(net, state, start, len(state.history)), 0
    if is_won(net, state.marking) or not can_go_on(net, state, key_count):
        return 0
    for row in range(len(out.steps)):
        out.steps[row] = steps
        for at in range(len(watched)):
            out.views[row, at] = state.marking[watched[at]]
        ending, key_count, stream = play_one_firing(net, state, key_count, stream)
        steps += 1
        for at in range(len(own)):
            out.rates[row, at] = state.rates[own[at]]
        if ending != RUNNING or steps == max_steps:
            key_count, steps = restart(net, state, start, len(state.history)), 0
    return len(out.steps)
