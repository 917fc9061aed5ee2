"""The paper's simulator: the reward matrix, and fictitious play on it."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.core.errors import InputError
from counterplay.core.jit import kernel
from counterplay.decoys.path_reward.game import Game, Profile, Topology

MOST_CELLS = 20_000_000


class Paths(NamedTuple):
    """The attacker's actions. Each entry's first is to back off, which crosses nothing."""

    crosses: Floats  # [arc, path]: 1 or 0
    starts: Ints  # [entry + 1]


def list_paths(topology: Topology) -> Paths:
    arcs, heads = len(topology.tails), topology.heads.tolist()
    counts = topology.is_target.astype(np.float64).tolist()
    for tail, head in zip(topology.tails.tolist(), heads, strict=True):
        counts[tail] += counts[head]
    total = sum(1 + counts[entry] for entry in topology.entries)
    if total * (arcs + 1) > MOST_CELLS:
        raise InputError(
            f"the reward matrix would have {arcs + 1:,} by {total:,.0f} cells, and the limit is "
            f"{MOST_CELLS:,}. The default method lists no paths."
        )
    crosses, starts, column = np.zeros((arcs, int(total))), [0], 0
    for entry in topology.entries.tolist():
        column += 1
        unfinished: list[tuple[int, list[int]]] = [(entry, [])]
        while unfinished:
            node, path = unfinished.pop()
            if topology.is_target[node]:
                crosses[path, column] = 1
                column += 1
            onward = range(topology.first_out[node], topology.end_out[node])
            unfinished += [(heads[arc], [*path, arc]) for arc in onward]
        starts.append(column)
    return Paths(crosses, np.array(starts))


def reward_matrices(games: Game, paths: Paths) -> Floats:
    """[game, action, path]: the defender's pay-off for one decoy on each arc and, last, for none."""
    matrices = np.empty((len(games.bare), len(paths.crosses) + 1, paths.crosses.shape[1]))
    _fill(matrices, games.bare, games.gain, games.placement_cost, paths.crosses)
    return matrices


@kernel
def _fill(matrices: Floats, bare: Floats, gain: Floats, placement_cost: float, crosses: Floats) -> None:
    arcs, paths = crosses.shape
    for game in range(len(matrices)):
        unguarded = matrices[game, arcs]
        for path in range(paths):
            unguarded[path] = 0.0
        for arc in range(arcs):
            crossing, step = crosses[arc], bare[game, arc]
            for path in range(paths):
                unguarded[path] += step * crossing[path]
        for arc in range(arcs):
            row, crossing, added = matrices[game, arc], crosses[arc], gain[game, arc]
            for path in range(paths):
                row[path] = unguarded[path] + added * crossing[path] - placement_cost


def fictitious_play(game: Game, rounds: int) -> Profile:
    """In turn, each side answers all that the other has played. The result is their mean plays."""
    paths = list_paths(game.topology)
    (matrix,) = reward_matrices(game._replace(bare=game.bare[None], gain=game.gain[None]), paths)
    placed, taken = _play(matrix, paths.starts, game.topology.shares, game.decoys, rounds)
    return Profile(placed / rounds, paths.crosses @ taken / rounds)


@kernel
def _play(matrix: Floats, starts: Ints, shares: Floats, decoys: int, rounds: int) -> tuple[Floats, Floats]:
    """Decoys add up, so a best placement is the best few rows, each measured against placing none."""
    arcs, paths = len(matrix) - 1, matrix.shape[1]
    placed, taken = np.zeros(arcs), np.zeros(paths)
    earned, paid, last_placed = np.zeros(arcs), np.zeros(paths), np.full(arcs, -1)
    for number in range(rounds):
        for path in range(paths):
            paid[path] += matrix[arcs, path]
        for entry in range(len(shares)):
            choice = starts[entry]
            for path in range(starts[entry], starts[entry + 1]):
                choice = path if paid[path] < paid[choice] else choice
            taken[choice] += shares[entry]
            for arc in range(arcs):
                earned[arc] += shares[entry] * (matrix[arc, choice] - matrix[arcs, choice] - matrix[arc, 0])
        for _ in range(decoys):
            best, most = -1, 0.0
            for arc in range(arcs):
                net = earned[arc] + (number + 1) * matrix[arc, 0]
                if net > most and last_placed[arc] < number:
                    best, most = arc, net
            if best < 0:
                break
            placed[best], last_placed[best] = placed[best] + 1, number
            for path in range(paths):
                paid[path] += matrix[best, path] - matrix[arcs, path]
    return placed, taken
