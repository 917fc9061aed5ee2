"""Which rates move the outcome most."""

from collections.abc import Iterable

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.core.errors import InputError
from counterplay.core.progress import Progress, silent
from counterplay.nets.exact.graph import OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.model.match import AnyStrategy, set_up
from counterplay.nets.model.net import Net
from counterplay.nets.results import Influence, Sensitivity
from counterplay.nets.simulation.rates import Objective, RateVector
from counterplay.nets.simulation.sampling import Sampler
from counterplay.nets.simulation.simulate import RunContext

BATCHES, FIRINGS_A_BATCH = 40, 2_000_000


@checked
def sensitivity(
    net: Net,
    *,
    strategies: Iterable[AnyStrategy] = (),
    max_steps: int = defaults.MAX_STEPS,
    max_states: int = defaults.MAX_STATES,
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> Sensitivity:
    """Rank the rates above 0 by how far they move each player's chance of its goal.

    It shows which estimates are worth getting right. The strategies are held as they are.

    Args:
        net: The net, in which some player has a goal.
        strategies: Strategies of rules that replace the net's own, at most one for each player.
        max_steps: An episode is cut after this many firings.
        max_states: The most states to list. In a larger net, the slopes are sampled.
        seed: The same seed gives the same result.
        workers: The number of threads, by default one for each core. The result does not depend on it.
        progress: Called with a description of the work and the share that is done.

    Returns:
        The slope of each chance by each rate, with the largest effect first.
    """
    match, context = set_up(net, strategies), RunContext(seed, workers, max_steps, max_states, progress)
    players = [player.name for player in net.players if player.goals]
    if not players:
        raise InputError("no player has a goal, so there is no outcome for a rate to move.")
    if match.policies:
        raise InputError(
            "a neural strategy reacts to its own rates, so it cannot be held. Give one with rules."
        )
    try:
        graph = build_graph(match, max_states, progress=progress)
        vector, chain = graph.rate_vector, Markov(graph, graph.rate_vector.values)
        slopes = np.array([chain.gradient(vector.goal_of(name)) for name in players])
        errors, is_exact = np.zeros_like(slopes), True
    except OutOfReach:
        vector, is_exact = RateVector(match), False
        slopes, errors = np.stack(
            [_sampled(vector, vector.goal_of(name), context) for name in players], axis=1
        )

    def by_player(values: Floats) -> dict[str, float]:
        return dict(zip(players, values.tolist(), strict=True))

    rates = [
        Influence(
            item.name,
            item.rate,
            *map(by_player, (slopes[:, at], errors[:, at], slopes[:, at] * item.rate / 10)),
        )
        for at, item in enumerate(vector.order)
        if item.rate > 0
    ]
    rates.sort(key=lambda influence: -max(map(abs, influence.effect.values())))
    notes = net.notes
    if idle := len(vector.order) - len(rates):
        notes += (
            f"Rates of 0 are not ranked, and there are {idle}. `net optimize` shows where raising one pays.",
        )
    return Sensitivity(tuple(rates), is_exact, seed, notes)


def _sampled(vector: RateVector, objective: Objective, context: RunContext) -> Floats:
    """The slopes, and their standard errors."""
    sampler = Sampler(vector, np.arange(len(vector.values)) < len(vector.order), context)
    sampler.sample(vector.values, objective, FIRINGS_A_BATCH)  # for the baselines
    batches = []
    for batch in range(BATCHES):
        context.progress("Sampling slopes", batch / BATCHES)
        batches.append(sampler.sample(vector.values, objective, FIRINGS_A_BATCH).slopes)
    return np.array([np.mean(batches, axis=0), np.std(batches, axis=0, ddof=1) / BATCHES**0.5])
