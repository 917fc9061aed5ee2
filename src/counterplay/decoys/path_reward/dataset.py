"""Many games on one topology, each with its exact answer."""

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.core.cluster.run import connected
from counterplay.core.errors import InputError, in_file, require_range
from counterplay.core.progress import Progress, silent
from counterplay.core.results import Result
from counterplay.decoys.network import MAX_VALUE, Network
from counterplay.decoys.path_reward.exploitability import Certificate, certify
from counterplay.decoys.path_reward.game import (
    Game,
    Payoffs,
    Profile,
    Topology,
    build_topology,
    make_game,
    node_values,
)
from counterplay.decoys.path_reward.simplex import solve_batch

DEFAULT_PAYOFFS = Payoffs()
PER_GAME = ("node_values", "coverage", "value")
MAX_BYTES = 4 * 2**30
CELLS_A_CHUNK, LEAST_CHUNK = 100_000, 16
EXACT = 1e-9  # of the largest pay-off of a step


class DecoyGames(Result, frozen=True, eq=False):
    """Solved games of path reward that differ only in their nodes' values. A slice gives some of them.

    Attributes:
        network: The network that they share. The arrays keep the order of its nodes and edges.
        payoffs: The pay-offs of path reward.
        decoys: The number of decoys in each game.
        node_values: The value of each node, as [game, node].
        coverage: The chance of a decoy on each edge at an equilibrium, as [game, edge].
        value: The defender's pay-off in each game.
        seed: The seed from which the values were drawn.
        gap: The largest gap of any game.
        resolved: How many first answers failed their certificate, and were solved again by HiGHS.
        seconds: The time that solving and certifying took.
        notes: What was assumed or passed over.
    """

    network: Network
    payoffs: Payoffs
    decoys: int
    node_values: Floats
    coverage: Floats
    value: Floats
    seed: int
    gap: float
    resolved: int
    seconds: float
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, which: slice) -> DecoyGames:
        parts = {name: getattr(self, name)[which] for name in PER_GAME}
        return msgspec.structs.replace(self, **parts)

    def __repr__(self) -> str:
        return f"<{len(self):,} games on a network of {len(self.network.nodes)} nodes>"


class Answers(NamedTuple):
    coverage: Floats  # [game, arc]
    certificate: Certificate
    resolved: int


def solve_exactly(games: Game) -> Answers:
    profile = solve_batch(games)
    certificate = certify(games, profile)
    scale = np.maximum(np.abs(games.bare), games.gain).max(-1, initial=0)
    failed = np.flatnonzero(~(certificate.gap <= EXACT * scale))
    if len(failed):
        from counterplay.decoys.path_reward.compact_lp import solve_lp

        for game in failed.tolist():
            profile.coverage[game], profile.flow[game] = solve_lp(games.at(game))
        again = certify(games.at(failed), Profile(profile.coverage[failed], profile.flow[failed]))
        certificate.value[failed], certificate.ceiling[failed] = again
    return Answers(profile.coverage, certificate, len(failed))


@checked
def decoy_games(
    network: Network,
    games: int,
    *,
    decoys: int = 1,
    payoffs: Payoffs = DEFAULT_PAYOFFS,
    low: float = defaults.LOWEST_VALUE,
    high: float = defaults.HIGHEST_VALUE,
    seed: int = defaults.SEED,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> DecoyGames:
    """Draw values for all nodes but the targets, many times over, and solve each game of path reward.

    Args:
        network: The network, or a NetworkX graph.
        games: The number of games.
        decoys: The number of decoys in each game.
        payoffs: The pay-offs of path reward.
        low: The lowest value that is drawn.
        high: The highest value that is drawn. All between are equally likely.
        seed: The seed of the values.
        workers: How many games are solved side by side. By default it is one for each core.
        scheduler: The address of a Dask scheduler on whose cluster the games are solved.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        The games, each with its exact answer.
    """
    require_range("the number of games", games, 1)
    require_range("the number of decoys", decoys, 0)
    require_range("the lowest value", low, 0, MAX_VALUE)
    require_range("the highest value", high, low, MAX_VALUE)
    with in_file(network.source):
        (topology, notes), own_values = build_topology(network), node_values(network)
    nodes, edges = len(network.nodes), len(network.edges)
    if games > (most := MAX_BYTES // (8 * (nodes + edges + 1))):
        raise InputError(
            f"a data set holds at most {MAX_BYTES // 2**30} GB, which is {most:,} games of this network. "
            "Make several, each with its own `seed=`."
        )
    label = partial(_label, topology, own_values, payoffs, decoys, (low, high))
    values, coverage, value = np.empty((games, nodes)), np.zeros((games, edges)), np.empty(games)
    size = max(CELLS_A_CHUNK // edges, LEAST_CHUNK)
    with connected(scheduler) as cluster:
        if not cluster:
            solve_batch(make_game(topology, values[:0], payoffs, decoys))  # Loads the kernel off the clock.
        started, done, gap, resolved = time.perf_counter(), 0, 0.0, 0
        chunks = run_chunks(label, total=games, chunk_size=size, seed=seed, workers=workers, cluster=cluster)
        for drawn, answers in chunks:
            rows = slice(done, done := done + len(drawn))
            values[rows], value[rows] = drawn, answers.certificate.value
            coverage[rows, topology.edge_of] = answers.coverage
            gap, resolved = max(gap, float(answers.certificate.gap.max())), resolved + answers.resolved
            progress("Solving games", done / games)
        seconds = time.perf_counter() - started
    return DecoyGames(
        network,
        payoffs,
        decoys,
        values,
        coverage,
        value,
        seed,
        gap,
        resolved,
        seconds,
        (*network.notes, *notes),
    )


def _label(
    topology: Topology,
    own_values: Floats,
    payoffs: Payoffs,
    decoys: int,
    span: tuple[float, float],
    games: int,
    generator: np.random.Generator,
    _stop: StopFlag,
) -> tuple[Floats, Answers]:
    values = np.where(topology.is_target, own_values, generator.uniform(*span, (games, len(own_values))))
    return values, solve_exactly(make_game(topology, values, payoffs, decoys))


def sets_for_a_model(games: DecoyGames | Sequence[DecoyGames]) -> list[DecoyGames]:
    sets = [games] if isinstance(games, DecoyGames) else list(games)
    if not sets or not all(map(len, sets)):
        raise InputError("there are no games.")
    if any(item.decoys != 1 for item in sets):
        raise InputError("a model places one decoy. Make the data set with `decoys=1`.")
    return sets
