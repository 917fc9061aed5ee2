"""Any strategy as a table of what it does, like the paper's Tables 1 and 2."""

from collections.abc import Iterable

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Ints
from counterplay.nets.model.match import AnyStrategy, Match, find_player, set_up
from counterplay.nets.model.net import Net
from counterplay.nets.results import Move, RateChange
from counterplay.nets.simulation.context import RunContext
from counterplay.nets.simulation.tracing import distinct_rows, trace

TRACED_STEPS = 300_000
SMALLEST_SHOWN = 1e-3  # of a rate's range


@checked
def moves_of(
    net: Net,
    player: str,
    *,
    strategies: Iterable[AnyStrategy] = (),
    seed: int = defaults.SEED,
) -> tuple[Move, ...]:
    """The changes that a player makes in sampled play, in the order that they come."""
    return sample_moves(set_up(net, strategies), find_player(net, player), RunContext(seed))


def sample_moves(match: Match, player: str, effort: RunContext) -> tuple[Move, ...]:
    """Views that call for the same changes are merged, under the places that all of them have marked."""
    own = match.net.controlled_by(player)
    observes = match.net.player(player).observes
    steps, views, after = trace(match, player, TRACED_STEPS, effort)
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
