"""One player's best strategy, by any of the methods, and the paper's Monte Carlo baseline."""

import time
from collections.abc import Iterable
from typing import Literal, get_args

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Ints
from counterplay.core.errors import InputError, quoted, require_choice, require_range
from counterplay.core.progress import Progress, silent
from counterplay.nets.envs.batch import Credit
from counterplay.nets.model.actions import Actions
from counterplay.nets.model.match import AnyStrategy, Match, facing
from counterplay.nets.model.net import Aim, ChangeCost, Net, Strategy
from counterplay.nets.results import Optimized
from counterplay.nets.simulation.rates import RateVector
from counterplay.nets.simulation.sampling import Sampler
from counterplay.nets.simulation.simulate import RunContext
from counterplay.nets.strategies.evaluation import exact_rewards, paired_comparison, reward_range
from counterplay.nets.strategies.gradient import gradient_strategy
from counterplay.nets.strategies.moves import sample_moves
from counterplay.nets.strategies.tables import RuleTables, strategy_for

Method = Literal["gradient", "ppo", "dqn", "monte-carlo", "static"]

DEFAULT_STEPS = {"ppo": 1_500_000, "dqn": 1_500_000, "monte-carlo": 100_000_000}
DEFAULT_ACTIONS = {"ppo": Actions("changes", by_cost=True, cued=True), "dqn": Actions("update")}

# Of the Monte Carlo baseline.
ROUNDS = 10_000
GROUP = 6  # A rule with more rates than this is learned in groups, since each combination needs trying.
EXPLORATION = 0.15
MEMORY = 0.9995  # Old returns were earned beside other, worse choices.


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
    """Find the best strategy for one player, while the others keep to theirs.

    Args:
        net: The net to play.
        player: The name of the player, who must control a transition.
        method: "gradient" tunes a table of rules. "ppo" and "dqn" train a neural network, and need the extra
            `learn`. "monte-carlo" is the paper's baseline, in which every rate is 0 or its maximum. "static"
            changes nothing.
        opponents: Strategies for the other players, in place of the net's own.
        cost: The cost of changing a rate, "linear" or "exponential". By default it is the net's.
        aim: "goal" to reach the player's own goal, or "deny" to keep the others from theirs. By default it is
            the net's.
        episodes: How many fresh episodes to measure the reward on.
        steps: The training steps of "ppo", "dqn" or "monte-carlo". Each has its own default.
        actions: How the agent of "ppo" or "dqn" changes its rates.
        rollouts: How many times the net is played out for each of that agent's training rewards.
        credit: Whether those roll-outs reward the "action" alone, or the whole "step" as in the paper.
        max_steps: An episode is cut after this many firings.
        max_states: The most states that an exact method may list. Past that, the search samples and there is
            no bound.
        seed: The same seed gives the same result.
        workers: The number of threads, by default one for each core. The result does not depend on it.
        progress: Called with a description of the work and the share that is done.

    Returns:
        The strategy and its reward, with a bound on the reward of any other.
    """
    _check_options(method, episodes, steps, actions)
    match, player = facing(net, player, opponents, cost, aim)
    context = RunContext(seed, workers, max_steps, max_states, progress)
    static = match.playing(Strategy(player))
    within = reward_range(match, player, context)

    started, notes = time.perf_counter(), []
    strategy: AnyStrategy = strategy_for(net, player)
    if method == "gradient":
        strategy = gradient_strategy(
            static, player, within.bound - within.static if within else None, context
        )
        own = strategy_for(net, player, net.player(player).strategy)
        if own.rules and paired_comparison(match.playing(strategy), match, player, context).is_clear(
            match, player
        ):
            strategy, notes = (
                own,
                ["The strategy in the net is better than any that was found, so it is kept."],
            )
    elif method == "monte-carlo":
        strategy = _monte_carlo_strategy(static, player, int(steps or DEFAULT_STEPS[method]), context)
    elif method != "static":
        from counterplay.nets.learn.train import train

        actions = actions or DEFAULT_ACTIONS[method]
        strategy = train(
            static, player, actions, int(steps or DEFAULT_STEPS[method]), rollouts, credit, context
        )
    seconds = time.perf_counter() - started

    played = match.playing(strategy)
    final = context.play(played, episodes)
    outcome, exact = final.players[player], exact_rewards(played, context) if within else None
    if within:
        static_reward, static_stderr = within.static, 0.0
    else:
        unchanged = context.play(static, episodes).players[player]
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
        moves=sample_moves(played, player, context),
        episodes=final.episodes,
        seconds=seconds,
        seed=seed,
        notes=(*final.notes, *notes),
    )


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


def _monte_carlo_strategy(match: Match, player: str, steps: int, context: RunContext) -> Strategy:
    """The paper's baseline (Bland): Monte Carlo control in which every rate is 0 or its maximum.

    It is epsilon-greedy over each rule's combinations of rates, by their mean returns.
    """
    tables = RuleTables(match, player, context)
    vector = RateVector(match.playing(Strategy(player, tables.refine((), "cues"))))
    own, objective, random = vector.settings_of(player), vector.reward_of(player), context.random
    bits = np.array(
        [at % GROUP for rule in vector.rules_of(player, vector.values) for at in range(len(rule.rates))]
    )
    groups, firsts = np.cumsum(bits == 0) - 1, own.start + np.flatnonzero(bits == 0)
    combinations, rows = 2 ** np.bincount(groups), np.arange(len(firsts))
    returns, uses = np.zeros((2, len(firsts), 2**GROUP))
    sampler, values = Sampler(vector, vector.mask_of(player), context), vector.values.copy()

    def choose(exploring: float) -> Ints:
        means = np.divide(returns, uses, out=np.full(uses.shape, -np.inf), where=uses > 0)
        chosen = np.where(
            random.random(len(rows)) < exploring, random.integers(combinations), means.argmax(axis=1)
        )
        values[own] = vector.most[own] * (chosen[groups] >> bits & 1)
        return chosen

    for done in range(ROUNDS):
        context.progress("Trying combinations of rates", done / ROUNDS)
        chosen = choose(max(EXPLORATION, 1 - 3 * done / ROUNDS))
        sample = sampler.sample(values, objective, max(1, steps // ROUNDS))
        returns, uses = returns * MEMORY, uses * MEMORY
        returns[rows, chosen] += sample.returns[firsts]
        uses[rows, chosen] += sample.uses[firsts]
    choose(0)
    return strategy_for(match.net, player, vector.rules_of(player, values))
