"""Random attack graphs, to train and score a model that serves any topology."""

from functools import partial

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.chunks import StopFlag, run_each
from counterplay.core.cluster.run import connected
from counterplay.core.errors import require_range, require_seed
from counterplay.core.progress import Progress, silent
from counterplay.decoys.network import Edge, Network, Node
from counterplay.decoys.path_reward.dataset import DEFAULT_PAYOFFS, DecoyGames, decoy_games
from counterplay.decoys.path_reward.game import Payoffs


def random_topology(
    draw: np.random.Generator, nodes: int, *, entries: int, targets: int, edges: int, span: int
) -> Network:
    """Entries come first and targets last. An edge leads at most `span` nodes on. All lie on routes."""
    last_tail, links = nodes - targets - 1, set()

    def head_for(tail: int) -> int:
        first = max(tail + 1, entries)
        return int(draw.integers(first, min(first + span, nodes)))

    for head in range(entries, nodes):
        last = min(head - 1, last_tail)
        links.add((int(draw.integers(max(last - span + 1, 0), last + 1)), head))
    links |= {
        (tail, head_for(tail)) for tail in sorted({*range(last_tail + 1)} - {tail for tail, _ in links})
    }
    for tail in draw.integers(0, last_tail + 1, 4 * edges).tolist():
        if len(links) < edges:
            links.add((tail, head_for(tail)))
    values, weights = draw.integers(5, 16, nodes).tolist(), draw.integers(1, 5, nodes).tolist()
    return Network(
        tuple(
            Node(at, at < entries, at > last_tail, float(values[at]), float(weights[at]))
            for at in range(nodes)
        ),
        tuple(Edge(*link) for link in sorted(links)),
    )


@checked
def random_games(
    topologies: int,
    games: int,
    *,
    nodes: tuple[int, int] = defaults.TOPOLOGY_NODES,
    payoffs: Payoffs = DEFAULT_PAYOFFS,
    seed: int = defaults.SEED,
    held_out: bool = False,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> list[DecoyGames]:
    """Solve games of path reward on random networks, each with 1 to 3 entries and 1 to 4 targets.

    Args:
        topologies: The number of networks.
        games: The number of games on each.
        nodes: The fewest and the most nodes of a network.
        payoffs: The pay-offs of path reward.
        seed: The seed of the networks and of their games.
        held_out: Whether to draw from other random numbers, which no seed for training gives.
        scheduler: The address of a Dask scheduler on whose cluster the games are solved.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        A set of games for each network.
    """
    require_range("the number of topologies", topologies, 1, 1e6)
    require_range("the fewest nodes", nodes[0], 8, 1e4)
    require_range("the most nodes", nodes[1], nodes[0], 1e4)
    require_seed(seed)
    draw, sets = np.random.default_rng([seed, held_out]), []
    drawn = (_draw_case(draw, nodes) for _ in range(topologies))
    with connected(scheduler) as cluster:
        for solved in run_each(partial(_solve_case, games, payoffs), drawn, workers=1, cluster=cluster):
            sets.append(solved)
            progress("Drawing topologies", len(sets) / topologies)
    return sets


def _draw_case(draw: np.random.Generator, nodes: tuple[int, int]) -> tuple[Network, int]:
    """A topology, and the seed of its games."""
    size = int(draw.integers(nodes[0], nodes[1] + 1))
    network = random_topology(
        draw,
        size,
        entries=int(draw.integers(1, 4)),
        targets=int(draw.integers(1, 5)),
        edges=int(size * draw.uniform(1.4, 2.4)),
        span=max(3, int(size * draw.uniform(0.15, 0.5))),
    )
    return network, int(draw.integers(2**31))


def _solve_case(games: int, payoffs: Payoffs, case: tuple[Network, int], _stop: StopFlag) -> DecoyGames:
    network, seed = case
    return decoy_games(network, games, payoffs=payoffs, seed=seed, workers=1)
