"""How good a strategy is: its exact reward, a bound on any other's, and its gain over another."""

from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.core.estimates import estimate_of
from counterplay.core.progress import silent
from counterplay.nets.exact.graph import OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.exact.optimum import Optimum
from counterplay.nets.exact.solve import solve_match
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Strategy
from counterplay.nets.simulation.simulate import RunContext, play_match

BATCHES = 32
FIRINGS = 30_000_000  # for each match
TRIAL_EPISODES = 200
WORTHWHILE = 5e-5  # of the prize
# The bound and the exact reward are extras, and are not worth a long wait.
MOST_STATES_FOR_EXTRAS = 300_000


class Gain(NamedTuple):
    value: float
    stderr: float = 0.0

    def is_clear(self, match: Match, player: str) -> bool:
        return self.value > max(3 * self.stderr, WORTHWHILE * match.net.player(player).prize)


def paired_comparison(before: Match, after: Match, player: str, context: RunContext) -> Gain:
    """Both matches meet the same luck, so the difference is much sharper than either reward."""

    def play(match: Match, episodes: int, seed: int) -> tuple[float, int]:
        result = play_match(
            match, episodes, max_steps=context.max_steps, seed=seed, workers=context.workers, progress=silent
        )
        return result.players[player].reward, result.firings

    length = (
        1 + max(play(match, TRIAL_EPISODES, context.seed())[1] for match in (before, after)) / TRIAL_EPISODES
    )
    episodes, gains = max(2, int(min(FIRINGS / length, 2e6) / BATCHES)), np.zeros(BATCHES)
    for batch in range(BATCHES):
        context.progress("Comparing strategies", batch / BATCHES)
        seed = context.seed()
        gains[batch] = play(after, episodes, seed)[0] - play(before, episodes, seed)[0]
    return Gain(*msgspec.structs.astuple(estimate_of(gains)))


class RewardRange(NamedTuple):
    """What a player earns by changing nothing, and the most that it could earn."""

    static: float
    bound: float


def reward_range(match: Match, player: str, context: RunContext) -> RewardRange | None:
    context.progress("Bounding the reward", 0.0)
    most_states = min(context.max_states, MOST_STATES_FOR_EXTRAS)
    try:
        graph = build_graph(match.playing(Strategy(player)), most_states, free=[player])
        static = Markov(graph, graph.rate_vector.values).value(graph.rate_vector.reward_of(player))
        return RewardRange(static, max(static, Optimum(graph, player, graph.rate_vector.values).bound()))
    except OutOfReach:
        return None


def exact_rewards(match: Match, context: RunContext) -> dict[str, float] | None:
    try:
        solution = solve_match(match, min(context.max_states, MOST_STATES_FOR_EXTRAS))
    except OutOfReach:
        return None
    return {name: outcome.reward for name, outcome in solution.players.items()}
