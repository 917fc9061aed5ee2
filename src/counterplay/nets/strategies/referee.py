"""Which of two matches a player does better in."""

from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.core.estimates import estimate_of
from counterplay.core.progress import silent
from counterplay.nets.model.match import Match
from counterplay.nets.simulation.context import RunContext
from counterplay.nets.simulation.simulate import play_match

BATCHES = 32
FIRINGS = 30_000_000  # for each match
TRIAL_EPISODES = 200
WORTHWHILE = 5e-5  # of the prize


class Gain(NamedTuple):
    value: float
    stderr: float = 0.0

    def is_clear(self, match: Match, player: str) -> bool:
        return self.value > max(3 * self.stderr, WORTHWHILE * match.net.player(player).prize)


def sampled_gain(before: Match, after: Match, player: str, effort: RunContext) -> Gain:
    """Both matches meet the same luck, so the difference is much sharper than either reward."""

    def play(match: Match, episodes: int, seed: int) -> tuple[float, int]:
        result = play_match(
            match, episodes, max_steps=effort.max_steps, seed=seed, workers=effort.workers, progress=silent
        )
        return result.players[player].reward, result.firings

    length = (
        1 + max(play(match, TRIAL_EPISODES, effort.seed())[1] for match in (before, after)) / TRIAL_EPISODES
    )
    episodes, gains = max(2, int(min(FIRINGS / length, 2e6) / BATCHES)), np.zeros(BATCHES)
    for batch in range(BATCHES):
        effort.progress("Comparing strategies", batch / BATCHES)
        seed = effort.seed()
        gains[batch] = play(after, episodes, seed)[0] - play(before, episodes, seed)[0]
    return Gain(*msgspec.structs.astuple(estimate_of(gains)))
