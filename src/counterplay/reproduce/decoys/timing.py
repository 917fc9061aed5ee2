"""The paper's Section 5.4: the time and power that each method takes for the same games."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from counterplay.core import defaults
from counterplay.core.arrays import Floats
from counterplay.core.training.checkpoints import DeviceName
from counterplay.decoys.path_reward.dataset import DecoyGames, solve_exactly
from counterplay.decoys.path_reward.game import build_topology, make_game
from counterplay.decoys.path_reward.matrix import fictitious_play
from counterplay.decoys.path_reward.model import DecoyModel
from counterplay.decoys.path_reward.scores import grade, summarise
from counterplay.reproduce.decoys.results import Timing

SLOW_SHARE = 0.02  # of the games, for fictitious play
PARTS = 10
POWER_SECONDS = 1.25  # A GPU reports its mean power over the last second, so a part must fill that.


def timings(model: DecoyModel, test: DecoyGames, device: DeviceName) -> tuple[Timing, ...]:
    """Each method starts from the nodes' values."""
    from counterplay.core.training.device import watts_of
    from counterplay.decoys.learn.batch import GameFamily
    from counterplay.decoys.learn.predict import Predictor

    topology, _ = build_topology(test.network)
    predictor, board = Predictor(model, device), GameFamily(test.network, test.payoffs)

    def exact(values: Floats) -> Floats:
        return solve_exactly(make_game(topology, values, test.payoffs, 1)).coverage

    def played(values: Floats) -> Floats:
        games = (make_game(topology, row, test.payoffs, 1) for row in values)
        return np.array([fictitious_play(game, defaults.FICTITIOUS_ROUNDS).coverage for game in games])

    def timed(
        method: str, solve: Callable[[Floats], Floats], games: DecoyGames, power: Callable[[], float | None]
    ) -> Timing:
        solve(games.node_values[:1])
        answers, times, rates, drawn = [], [], [], []
        least_seconds = POWER_SECONDS if power() else 0.0
        for values in np.array_split(games.node_values, PARTS):
            started, solved = time.perf_counter(), len(values)
            answers.append(solve(values))
            while time.perf_counter() - started < least_seconds:
                solved += len(solve(values))
            times.append(1e6 * (time.perf_counter() - started) / solved)
            if watts := power():
                drawn.append(watts)
                rates.append(1e6 / times[-1] / watts)
        played = make_game(topology, games.node_values, games.payoffs, 1)
        grades = grade(played, games.coverage[:, topology.edge_of], games.value, np.vstack(answers))
        spread = statistics.median(times), min(times), max(times)
        rate = statistics.median(rates) if rates else None
        return Timing(method, len(games), *spread, rate, tuple(drawn), summarise([grades]))

    return (
        timed("fictitious play", played, test[: max(int(SLOW_SHARE * len(test)), PARTS)], lambda: None),
        timed(
            "Graph Transformer",
            lambda values: predictor.coverage(board, values),
            test,
            lambda: watts_of(predictor.device),
        ),
        timed("exact", exact, test, lambda: None),
    )
