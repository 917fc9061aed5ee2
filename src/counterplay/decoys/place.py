"""Where the decoys go, in either game."""

from typing import Literal, get_args

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, in_file, require_choice, require_range, require_seed
from counterplay.core.progress import Progress, silent
from counterplay.decoys.interception.place import interception_plan
from counterplay.decoys.interception.work_budget import WORK_SECONDS, work_budget_for
from counterplay.decoys.network import MAX_VALUE, Network
from counterplay.decoys.path_reward.game import Payoffs
from counterplay.decoys.path_reward.place import Method, path_reward_plan
from counterplay.decoys.results import DecoyPlan
from counterplay.decoys.sites import draws_from

GameName = Literal["interception", "path-reward"]

MAX_PERIODS = 100_000


@checked
def place_decoys(
    network: Network,
    decoys: int | None = None,
    *,
    game: GameName = "interception",
    budget: float | None = None,
    fixed: bool = False,
    periods: int = 0,
    payoffs: Payoffs | None = None,
    method: Method = "lp",
    seed: int | None = None,
    time_limit: float | None = None,
    work: float = WORK_SECONDS,
    progress: Progress = silent,
) -> DecoyPlan:
    """Work out where decoys should go, against an attacker who knows how they are chosen.

    A search that stops early still returns its best plan, with a gap that says how much better one could be.

    Args:
        network: The network, or a NetworkX graph.
        decoys: The most decoys that stand at one time. It is 3 unless `budget` is given.
        game: "interception", in which the first alert ends an attack, or "path-reward", in which every step
            has a pay-off.
        budget: What the decoys may cost together, in place of `decoys`.
        fixed: Whether to find one placement that never moves, in place of a mix that rotates.
        periods: For how many periods to draw a schedule of placements.
        payoffs: The pay-offs of path reward.
        method: How path reward is solved: exactly by "lp", or by "fictitious-play".
        seed: Makes the draws repeatable. The attacker must not know them, so by default they are fresh.
            Nothing else is random.
        time_limit: The seconds on the clock after which the search stops, in place of `work`.
        work: How long a hard game of interception is searched. One unit is about a second, but it is counted
            in steps, so that every machine gives the same result.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        The mix of placements, one draw from it to deploy, and the attacker's best routes against it.
    """
    check_game_options(game, decoys, budget, payoffs, time_limit)
    require_range("periods", periods, 0, MAX_PERIODS)
    require_seed(seed)
    require_choice("the method", method, get_args(Method))
    if game == "interception" and method != "lp":
        raise InputError("`method=` belongs to `game='path-reward'`.")
    if game == "path-reward" and fixed:
        raise InputError("`fixed=` belongs to `game='interception'`.")
    if fixed and periods:
        raise InputError("a fixed placement has no schedule. Give `fixed=` or `periods=`, not both.")
    if method != "lp" and time_limit is not None:
        raise InputError("fictitious play runs a fixed number of rounds. Drop `time_limit=`.")
    count = defaults.DECOYS if decoys is None else decoys
    with in_file(network.source):
        if game == "interception":
            plan = interception_plan(
                network, count, budget, fixed, work_budget_for(work, time_limit), progress
            )
        else:
            plan = path_reward_plan(network, count, payoffs or Payoffs(), method, time_limit, progress)
    draws = draws_from(plan.placements, max(periods, 1), seed)
    return msgspec.structs.replace(plan, deploy=draws[0], schedule=draws[:periods])


def check_game_options(
    game: GameName,
    decoys: int | None,
    budget: float | None,
    payoffs: Payoffs | None,
    time_limit: float | None,
) -> None:
    require_choice("the game", game, get_args(GameName))
    require_range("the number of decoys", decoys or 0, 0, MAX_VALUE)
    require_range("the budget", budget or 0, 0, MAX_VALUE)
    require_range("the time limit", time_limit or 0, 0)
    if decoys is not None and budget is not None:
        raise InputError(
            "give `decoys=` or `budget=`, not both. A budget buys as many decoys as it pays for."
        )
    if game == "path-reward" and budget is not None:
        raise InputError("`budget=` belongs to `game='interception'`. Path reward has `placement_cost=`.")
    if payoffs and game == "interception":
        raise InputError("capture, escape, attack cost and placement cost belong to `game='path-reward'`.")
