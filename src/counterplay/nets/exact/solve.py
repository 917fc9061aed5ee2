"""Exact chances, rewards and time."""

from collections.abc import Iterable

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import quoted
from counterplay.core.progress import Progress, silent
from counterplay.core.text import percent
from counterplay.nets.exact.graph import OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.model.match import AnyStrategy, Match, set_up
from counterplay.nets.model.net import ChangeCost, Net
from counterplay.nets.results import ExactOutcome, Solution
from counterplay.nets.simulation.simulate import require_finite


@checked
def solve(
    net: Net,
    *,
    strategies: Iterable[AnyStrategy] = (),
    cost: ChangeCost | None = None,
    max_states: int = defaults.MAX_STATES,
    reduce: bool = True,
    progress: Progress = silent,
) -> Solution:
    """Work out exactly who wins and what each player earns, by solving the net's Markov chain.

    Args:
        net: The net to solve.
        strategies: Strategies of rules that replace the net's own, at most one for each player.
        cost: The cost of changing a rate, "linear" or "exponential". By default it is the net's.
        max_states: The most states to list. A larger net is refused, and `simulate` can estimate it.
        reduce: Merge the states that differ only in what cannot matter any more. It changes no chance or
            reward.
        progress: Called with a description of the work and the share that is done.

    Returns:
        Each player's reward and chance of its goal, and how episodes end.
    """
    return solve_match(set_up(net, strategies, cost), max_states, reduce=reduce, progress=progress)


def solve_match(
    match: Match, max_states: int, *, reduce: bool = True, progress: Progress = silent
) -> Solution:
    graph = build_graph(match, max_states, reduce=reduce, progress=progress)
    chain, vector = Markov(graph, graph.rate_vector.values), graph.rate_vector
    visits, is_end = chain.visits, chain.totals == 0
    players = {}
    for name in (player.name for player in match.net.players):
        if chain.costs(vector.reward_of(name).costs)[chain.endless].any():
            raise OutOfReach(
                f"{quoted(name)} pays for ever in an endless loop, so its reward has no finite value. "
                "Mend the loop (see `net check`), or cut episodes short with `net simulate`."
            )
        players[name] = ExactOutcome(chain.value(vector.reward_of(name)), chain.value(vector.goal_of(name)))
        require_finite(players[name].reward)
    endless, waits = float(visits[chain.endless].sum()), ~is_end & ~graph.vanishing()
    return Solution(
        players=players,
        states=graph.states,
        duration=None if chain.endless.any() else float(np.sum(visits[waits] / chain.totals[waits])),
        stuck=float(visits[is_end & ~chain.endless & ~graph.won.any(axis=1)].sum()),
        endless=endless,
        residual=abs(1 - float(visits[is_end].sum())),
        notes=(*match.net.notes, *([f"{percent(endless)} of episodes never end."] if endless else [])),
    )
