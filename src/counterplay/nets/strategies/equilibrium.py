"""Strategies from which no player gains much by departing."""

import time

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, require_range
from counterplay.core.progress import Progress, silent
from counterplay.nets.model.match import Match, controllers, find_player, set_up
from counterplay.nets.model.net import Aim, ChangeCost, Net, Strategy
from counterplay.nets.results import Equilibrium, Side
from counterplay.nets.simulation.simulate import RunContext
from counterplay.nets.strategies.evaluation import Gain, exact_rewards, paired_comparison, reward_range
from counterplay.nets.strategies.gradient import GradientAscent, gradient_strategy
from counterplay.nets.strategies.moves import sample_moves
from counterplay.nets.strategies.tables import RuleTables, strategy_for

SETTLED = 5e-4  # of the prize


class _Response(msgspec.Struct, frozen=True):
    strategy: Strategy
    gain: Gain
    share: float  # the gain, as a share of the prize
    most_gain: float | None  # the most that any response gains


@checked
def find_equilibrium(
    net: Net,
    *,
    cost: ChangeCost | None = None,
    aims: dict[str, Aim] | None = None,
    rounds: int = defaults.ROUNDS,
    episodes: int = defaults.FINAL_EPISODES,
    max_steps: int = defaults.MAX_STEPS,
    max_states: int = defaults.MAX_STATES,
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> Equilibrium:
    """Let every player adapt, until none gains much by changing its strategy alone.

    First all players follow their gradients at once. Then, in each round, the one with most to gain takes its
    best response. Best responses can go round in circles, so the result is the set of strategies at which the
    largest gain was least.

    Args:
        net: The net, in which two players or more control transitions.
        cost: The cost of changing a rate, "linear" or "exponential". By default it is the net's.
        aims: Aims that replace the net's own, by player, such as `{"Defender": "deny"}`.
        rounds: The most rounds of best responses.
        episodes: How many fresh episodes to measure the rewards on.
        max_steps: An episode is cut after this many firings.
        max_states: The most states that an exact method may list. Past that, the search samples and there are
            no bounds.
        seed: The same seed gives the same result.
        workers: The number of threads, by default one for each core. The result does not depend on it.
        progress: Called with a description of the work and the share that is done.

    Returns:
        Each player's strategy and reward, and what it could still gain.
    """
    require_range("rounds", rounds, 1, 1000)
    require_range("episodes", episodes, 2, 1e15)
    match, players = set_up(net, (), cost), controllers(net)
    if len(players) < 2:
        raise InputError(
            "an equilibrium needs two players that control transitions. For one, use `net optimize`."
        )
    for name, aim in (aims or {}).items():
        match = match.aiming(find_player(net, name), aim)
    context, started = RunContext(seed, workers, max_steps, max_states, progress), time.perf_counter()
    match = _ascend_together(match, players, context)

    tried: list[tuple[Match, dict[str, _Response]]] = []
    responses: dict[str, _Response] = {}
    while len(tried) < rounds:
        responses = {name: responses.get(name) or _respond(match, name, context) for name in players}
        tried.append((match, responses))
        largest = max(responses.values(), key=lambda response: response.share)
        if largest.share <= SETTLED:
            break
        match = match.playing(largest.strategy)
        most_gain = None if largest.most_gain is None else max(largest.most_gain - largest.gain.value, 0.0)
        responses = {largest.strategy.player: _Response(largest.strategy, Gain(0.0), 0.0, most_gain)}
    match, responses = min(tried, key=lambda entry: max(response.share for response in entry[1].values()))
    seconds = time.perf_counter() - started

    final = context.play(match, episodes)
    sides = {
        name: Side(
            final.players[name].reward,
            final.players[name].stderr,
            final.players[name].goal_probability,
            *response.gain,
            response.most_gain,
            sample_moves(match, name, context),
        )
        for name, response in responses.items()
    }
    is_settled = all(response.share <= SETTLED for response in responses.values())
    unsettled = (
        "The players did not settle. This is the steadiest profile that was met; see what each still gains."
    )
    return Equilibrium(
        strategies=tuple(strategy_for(net, name, match.net.player(name).strategy) for name in players),
        players=sides,
        is_settled=is_settled,
        rounds=len(tried),
        episodes=final.episodes,
        seconds=seconds,
        seed=seed,
        notes=(*final.notes, *([] if is_settled else [unsettled])),
    )


def _ascend_together(match: Match, players: list[str], context: RunContext) -> Match:
    """A race of rates is a mixed strategy, so this finds equilibria that no best response would."""
    tables = {name: RuleTables(match, name, context) for name in players}
    for name in players:
        match = match.playing(Strategy(name, tables[name].refine((), "cues")))
    ascent = GradientAscent(match, players, context)
    values = ascent.settle("Adapting all players")
    for name in players:
        match = match.playing(Strategy(name, tables[name].prune(ascent.vector.rules_of(name, values))))
    return match


def _respond(match: Match, player: str, context: RunContext) -> _Response:
    within = reward_range(match, player, context)
    most_gain = within.bound - within.static if within else None
    strategy = gradient_strategy(match.playing(Strategy(player)), player, most_gain, context)
    now = exact_rewards(match, context) if within else None
    then = exact_rewards(match.playing(strategy), context) if now else None
    gain = (
        Gain(then[player] - now[player])
        if now and then
        else paired_comparison(match, match.playing(strategy), player, context)
    )
    gain = Gain(max(gain.value, 0.0), gain.stderr)  # Staying put is a response too.
    share = max(gain.value - 2 * gain.stderr, 0.0) / (match.net.player(player).prize or 1.0)
    return _Response(strategy, gain, share, max(within.bound - now[player], 0.0) if within and now else None)
