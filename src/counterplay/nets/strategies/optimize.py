"""One player's best strategy, by any of the methods."""

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, quoted, require_choice, require_range
from counterplay.core.progress import Progress, silent
from counterplay.nets.envs.arena import Credit
from counterplay.nets.exact.graph import OutOfReach, build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.exact.optimum import Optimum
from counterplay.nets.exact.solve import solve_match
from counterplay.nets.model.actions import Actions
from counterplay.nets.model.match import AnyStrategy, Match, facing
from counterplay.nets.model.net import Aim, ChangeCost, Net, Strategy
from counterplay.nets.results import Optimized
from counterplay.nets.simulation.context import RunContext
from counterplay.nets.strategies.gradient import gradient_strategy
from counterplay.nets.strategies.monte_carlo import monte_carlo_strategy
from counterplay.nets.strategies.moves import sample_moves
from counterplay.nets.strategies.referee import sampled_gain
from counterplay.nets.strategies.tables import strategy_for

Method = Literal["gradient", "ppo", "dqn", "monte-carlo", "static"]

DEFAULT_STEPS = {"ppo": 1_500_000, "dqn": 1_500_000, "monte-carlo": 100_000_000}
DEFAULT_ACTIONS = {"ppo": Actions("changes", by_cost=True, cued=True), "dqn": Actions("update")}
# The bound and the exact reward are extras, and are not worth a long wait.
MOST_STATES_FOR_EXTRAS = 300_000


class Range(NamedTuple):
    """What a player earns by changing nothing, and the most that it could earn."""

    static: float
    bound: float


@checked
def optimize(
    net: Net,
    player: str,
    *,
    method: Method = "gradient",
    opponents: Iterable[AnyStrategy] = (),
    cost: ChangeCost | None = None,
    aim: Aim | None = None,
    episodes: int = defaults.FINAL_EPISODES,
    steps: int | None = None,
    actions: Actions | None = None,
    rollouts: int = defaults.ROLLOUTS,
    credit: Credit = "action",
    max_steps: int = defaults.MAX_STEPS,
    max_states: int = defaults.MAX_STATES,
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> Optimized:
    """Find a strategy for `player`, while the others keep to `opponents` or to the net's own strategies."""
    _check_options(method, episodes, steps, actions)
    match, player = facing(net, player, opponents, cost, aim)
    effort = RunContext(seed, workers, max_steps, max_states, progress)
    static = match.playing(Strategy(player))
    within = reward_range(match, player, effort)

    started, notes = time.perf_counter(), []
    strategy: AnyStrategy = strategy_for(net, player)
    if method == "gradient":
        strategy = gradient_strategy(static, player, within.bound - within.static if within else None, effort)
        own = strategy_for(net, player, net.player(player).strategy)
        if own.rules and sampled_gain(match.playing(strategy), match, player, effort).is_clear(match, player):
            strategy, notes = (
                own,
                ["The strategy in the net is better than any that was found, so it is kept."],
            )
    elif method == "monte-carlo":
        strategy = monte_carlo_strategy(static, player, int(steps or DEFAULT_STEPS[method]), effort)
    elif method != "static":
        from counterplay.nets.learn.train import train

        actions = actions or DEFAULT_ACTIONS[method]
        strategy = train(
            static, player, actions, int(steps or DEFAULT_STEPS[method]), rollouts, credit, effort
        )
    seconds = time.perf_counter() - started

    played = match.playing(strategy)
    final = effort.play(played, episodes)
    outcome, exact = final.players[player], exact_rewards(played, effort) if within else None
    if within:
        static_reward, static_stderr = within.static, 0.0
    else:
        unchanged = effort.play(static, episodes).players[player]
        static_reward, static_stderr = unchanged.reward, unchanged.stderr
    reward = exact[player] if exact else outcome.reward
    return Optimized(
        strategy=strategy,
        player=player,
        method=method,
        cost=match.net.cost,
        aim=match.net.player(player).aim,
        reward=outcome.reward,
        stderr=outcome.stderr,
        exact_reward=exact[player] if exact else None,
        static_reward=static_reward,
        static_stderr=static_stderr,
        bound=within.bound if within else None,
        gap=max(within.bound - reward, 0.0) if within else None,
        players=final.players,
        moves=sample_moves(played, player, effort),
        episodes=final.episodes,
        seconds=seconds,
        seed=seed,
        notes=(*final.notes, *notes),
    )


def reward_range(match: Match, player: str, effort: RunContext) -> Range | None:
    effort.progress("Bounding the reward", 0.0)
    most_states = min(effort.max_states, MOST_STATES_FOR_EXTRAS)
    try:
        graph = build_graph(match.playing(Strategy(player)), most_states, free=[player])
        static = Markov(graph, graph.levels.values).value(graph.levels.reward_of(player))
        return Range(static, max(static, Optimum(graph, player, graph.levels.values).bound()))
    except OutOfReach:
        return None


def exact_rewards(match: Match, effort: RunContext) -> dict[str, float] | None:
    try:
        solution = solve_match(match, min(effort.max_states, MOST_STATES_FOR_EXTRAS))
    except OutOfReach:
        return None
    return {name: outcome.reward for name, outcome in solution.players.items()}


def _check_options(method: Method, episodes: int, steps: int | None, actions: Actions | None) -> None:
    require_choice("the method", method, get_args(Method))
    require_range("episodes", episodes, 2, 1e15)
    if steps is not None:
        require_range("steps", steps, 1, 1e15)
        if method not in DEFAULT_STEPS:
            raise InputError(f"the method {quoted(method)} takes no number of steps.")
    if actions and (method not in DEFAULT_ACTIONS or actions.is_discrete != (method == "dqn")):
        raise InputError(
            "dqn takes the actions update or pair, ppo takes rates or changes, and the rest take none."
        )
