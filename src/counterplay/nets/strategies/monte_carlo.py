"""The paper's baseline (Bland): Monte Carlo control in which every rate is 0 or its maximum."""

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Strategy
from counterplay.nets.simulation.context import RunContext
from counterplay.nets.simulation.rates import RateVector
from counterplay.nets.simulation.sampling import Sampler
from counterplay.nets.strategies.tables import Tables, strategy_for

ROUNDS = 10_000
GROUP = 6  # A rule with more rates than this is learned in groups, since each combination needs trying.
EXPLORATION = 0.15
MEMORY = 0.9995  # Old returns were earned beside other, worse choices.


def monte_carlo_strategy(match: Match, player: str, steps: int, effort: RunContext) -> Strategy:
    """Epsilon-greedy over each rule's combinations of rates, by their mean returns."""
    tables = Tables(match, player, effort)
    levels = RateVector(match.playing(Strategy(player, tables.refine((), "cues"))))
    own, objective, random = levels.settings_of(player), levels.reward_of(player), effort.random
    bits = np.array(
        [at % GROUP for rule in levels.rules_of(player, levels.values) for at in range(len(rule.rates))]
    )
    groups, firsts = np.cumsum(bits == 0) - 1, own.start + np.flatnonzero(bits == 0)
    combinations, rows = 2 ** np.bincount(groups), np.arange(len(firsts))
    returns, uses = np.zeros((2, len(firsts), 2**GROUP))
    sampler, values = Sampler(levels, levels.mask_of(player), effort), levels.values.copy()

    def choose(exploring: float) -> Ints:
        means = np.divide(returns, uses, out=np.full(uses.shape, -np.inf), where=uses > 0)
        chosen = np.where(
            random.random(len(rows)) < exploring, random.integers(combinations), means.argmax(axis=1)
        )
        values[own] = levels.most[own] * (chosen[groups] >> bits & 1)
        return chosen

    for done in range(ROUNDS):
        effort.progress("Trying combinations of rates", done / ROUNDS)
        chosen = choose(max(EXPLORATION, 1 - 3 * done / ROUNDS))
        sample = sampler.sample(values, objective, max(1, steps // ROUNDS))
        returns, uses = returns * MEMORY, uses * MEMORY
        returns[rows, chosen] += sample.returns[firsts]
        uses[rows, chosen] += sample.uses[firsts]
    choose(0)
    return strategy_for(match.net, player, levels.rules_of(player, values))
