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
    """The best mix of placements of at most `decoys` decoys (3 by default), or of what `budget` pays for.

    The attacker must not know the draws, so they are fresh unless `seed` is given; nothing else is random.
    A hard game of interception stops after `work`, counted in steps worth about a second each. Any game stops
    after `time_limit` seconds on the clock. Its best plan is then certified and returned with its gap.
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
