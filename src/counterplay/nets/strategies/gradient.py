"""The default method: tune a table by its gradient, from a coarse one to a fine one."""

import math
from contextlib import suppress
from itertools import pairwise

from counterplay.core.arrays import Floats
from counterplay.nets.exact.graph import Graph, OutOfReach
from counterplay.nets.exact.markov import Markov
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Rule, Strategy
from counterplay.nets.simulation.context import RunContext
from counterplay.nets.strategies.climb import Climb
from counterplay.nets.strategies.referee import Gain, sampled_gain
from counterplay.nets.strategies.tables import DETAILS, Tables, strategy_for

WORTH_SAMPLING = 2e-3  # of the prize. Sampling would not find a smaller gain in a finer table.
SMALL_GRAPH_EDGES = 150_000
NOT_WORTH_A_RULE = 1e-6  # of the prize
JUMP_WORK = 12_000_000  # edges times jumps


def gradient_strategy(match: Match, player: str, room: float | None, effort: RunContext) -> Strategy:
    """A table is kept only if it clearly beats the last, and the first must beat changing nothing.

    `room` is the most that any strategy could gain, where that is known.
    """
    tables, may_be_exact = Tables(match, player, effort), True
    tried: set[str] = set()
    left, prize = math.inf if room is None else room, match.net.player(player).prize
    best: tuple[Rule, ...] = ()
    for number, detail in enumerate(DETAILS, 1):
        if not Gain(left).is_clear(match, player):
            break
        rules = tables.refine(best, detail)
        if (rows := repr([rule.when for rule in rules])) in tried:
            continue
        climb = Climb(match.playing(Strategy(player, rules)), [player], effort, may_be_exact=may_be_exact)
        if tried and not climb.graph and left < WORTH_SAMPLING * prize:
            break
        may_be_exact, task = climb.graph is not None, f"Tuning table {number} of {len(DETAILS)}"
        if climb.graph:
            values, gain = _search_exactly(climb, climb.graph, task, is_first=not tried)
        else:
            values, gain = _search_by_sampling(climb, task, is_first=not tried)
        if gain.is_clear(match, player):
            best, left = climb.levels.rules_of(player, values), left - gain.value
        tried.add(rows)
    return strategy_for(match.net, player, tables.prune(best))


def _search_by_sampling(climb: Climb, task: str, *, is_first: bool) -> tuple[Floats, Gain]:
    climbs = climb.from_all_starts(task) if is_first else climb.run(task)
    gains = [
        sampled_gain(climb.match, climb.playing(values), climb.players[0], climb.effort) for values in climbs
    ]
    return max(zip(climbs, gains, strict=True), key=lambda found: found[1])


def _search_exactly(climb: Climb, graph: Graph, task: str, *, is_first: bool) -> tuple[Floats, Gain]:
    """Climb, then try jumps that no gradient makes: a rule from another climb, or a rate at an extreme."""
    levels, (player,) = graph.levels, climb.players
    objective, own = levels.reward_of(player), levels.settings_of(player)
    starts = (len(levels.order) + levels.packed.players.setting_starts).tolist()
    rules = [slice(first, end) for first, end in pairwise(starts) if own.start <= first < own.stop]
    best, chain = levels.values, Markov(graph, levels.values)
    before = reward = chain.value(objective)
    # The chain knows no step limit, so it would take rates so slow that real episodes are cut short.
    most_firings = max(climb.effort.max_steps / 20, chain.visits.sum())

    def jump(jumps: list[tuple[Floats, slice]], allowed_loss: float = 0.0) -> None:
        nonlocal best, reward
        for donor, part in jumps[: 2 + JUMP_WORK // (len(graph.edges) + SMALL_GRAPH_EDGES // 20)]:
            values = best.copy()
            values[part] = donor[part]
            if (values == best).all():
                continue
            with suppress(OutOfReach):
                chain = Markov(graph, values)
                if (
                    chain.visits.sum() <= most_firings
                    and (tried := chain.value(objective)) > reward - allowed_loss
                ):
                    best, reward = values, tried

    is_small = len(graph.edges) <= SMALL_GRAPH_EDGES
    climbs = climb.from_all_starts(task) if is_small or is_first else climb.run(task)
    jump([(donor, part) for part in (own, *rules) for donor in climbs])
    extremes = 0 * levels.most, levels.most, levels.packed.rates[levels.transitions]
    jump([(levels.most, own)])
    jump([(donor, slice(level, level + 1)) for level in range(own.start, own.stop) for donor in extremes])
    if is_small and Gain(reward - before).is_clear(climb.match, player):
        jump([(donor, own) for donor in climb.run(task, best)])
    # A rule that goes back to what it was can be pruned, and a short table is easier to read.
    jump([(levels.values, rule) for rule in rules], NOT_WORTH_A_RULE * levels.net.player(player).prize)
    return best, Gain(reward - before)
