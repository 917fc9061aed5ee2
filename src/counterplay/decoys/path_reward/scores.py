"""How good predicted mixes for one decoy are."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.estimates import estimate_of
from counterplay.decoys.path_reward.exploitability import secured
from counterplay.decoys.path_reward.game import Game
from counterplay.decoys.results import Scores

TIE = 1e-6


class Grades(NamedTuple):
    """Each is [game]."""

    is_right: Floats
    cross_entropy: Floats
    regret: Floats
    gain: Floats
    entropy: Floats
    is_tied: Floats


def grade(games: Game, labels: Floats, value: Floats, predicted: Floats) -> Grades:
    """`labels` and `predicted` are [game, arc]. Placing no decoy is one more action."""
    wanted, given = (np.column_stack([mix, (1 - mix.sum(1)).clip(0)]) for mix in (labels, predicted))
    is_best = wanted >= wanted.max(1, keepdims=True) - TIE
    return Grades(
        is_right=1.0 * is_best[np.arange(len(given)), given.argmax(1)],
        cross_entropy=-(wanted * np.log(given.clip(1e-12))).sum(1),
        regret=np.maximum(value - secured(games, predicted), 0),
        gain=value - secured(games, 0 * labels),
        entropy=-(wanted * np.log(wanted.clip(1e-12))).sum(1),
        is_tied=1.0 * (is_best.sum(1) > 1),
    )


def summarise(by_topology: list[Grades]) -> Scores:
    """Games of one topology are alike, so with several, the topology is the unit of the error bars."""
    units = (
        by_topology[0] if len(by_topology) == 1 else Grades(*np.array([np.mean(g, 1) for g in by_topology]).T)
    )

    def estimate(values: Floats) -> tuple[float, float]:
        estimate = estimate_of(values)
        return estimate.mean, estimate.stderr

    gain = float(units.gain.mean()) or 1.0
    share = float(units.regret.mean()) / gain
    return Scores(
        *estimate(units.is_right),
        *estimate(units.cross_entropy),
        *estimate(units.regret),
        share,
        estimate(units.regret - share * units.gain)[1] / gain,
        float(units.entropy.mean()),
        float(units.is_tied.mean()),
    )
