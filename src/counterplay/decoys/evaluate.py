"""Hold a user's placement, and the usual rules of thumb, against the best one."""

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import in_file, require_seed
from counterplay.core.estimates import estimate_of
from counterplay.core.progress import Progress, silent
from counterplay.core.text import amount
from counterplay.decoys.interception import baselines
from counterplay.decoys.interception.attacker import Attacker
from counterplay.decoys.interception.place import Interception
from counterplay.decoys.interception.work_budget import WORK_SECONDS, WorkBudget, work_budget_for
from counterplay.decoys.mix import LEEWAY, Mix, affordable, fixed_mix, merged
from counterplay.decoys.network import Network
from counterplay.decoys.own import OwnDecoys, lifted
from counterplay.decoys.path_reward.exploitability import secured
from counterplay.decoys.path_reward.game import Payoffs, build_topology, make_game, node_values
from counterplay.decoys.path_reward.place import best_attacks, coverage_of, path_reward_plan
from counterplay.decoys.place import GameName, check_game_options
from counterplay.decoys.results import AttackRoute, Contender, DecoyEvaluation
from counterplay.decoys.sites import SiteMap, placement_of

RANDOM_DRAWS = 30


@checked
def evaluate_decoys(
    network: Network,
    own: OwnDecoys | None = None,
    *,
    decoys: int | None = None,
    budget: float | None = None,
    game: GameName = "interception",
    payoffs: Payoffs | None = None,
    seed: int = defaults.SEED,
    time_limit: float | None = None,
    work: float = WORK_SECONDS,
    progress: Progress = silent,
) -> DecoyEvaluation:
    """Hold your own decoys, and the usual rules of thumb, against the best placement.

    Args:
        network: The network, or a NetworkX graph.
        own: Your decoys, from `decoys_on` or `read_placement`. Without them, only the others are compared.
        decoys: How many decoys the other contenders get. By default it is as many as you have, or else 3.
        budget: What the other contenders may spend, in place of `decoys`.
        game: "interception", in which the first alert ends an attack, or "path-reward", in which every step
            has a pay-off.
        payoffs: The pay-offs of path reward.
        seed: The seed of the random placements.
        time_limit: The seconds on the clock after which the search stops, in place of `work`.
        work: How long a hard game of interception is searched. One unit is about a second, but it is counted
            in steps, so that every machine gives the same result.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        What each contender loses against an attacker who knows it.
    """
    check_game_options(game, decoys, budget, payoffs, time_limit)
    require_seed(seed)
    if own:
        own.check(network)
        network = lifted(network, own)
    sites = SiteMap(network, use_names=game == "interception")
    mix = _as_mix(own, sites) if own else None
    if decoys is None:
        decoys = max(map(len, mix.placements)) if mix else defaults.DECOYS
    with in_file(network.source):
        if game == "interception":
            work_budget = work_budget_for(work, time_limit)
            found = _interception(network, mix, decoys, budget, seed, work_budget, progress)
        else:
            found = _path_reward(sites, mix, decoys, payoffs or Payoffs(), time_limit, progress)
        notes = [*(own.notes if own else ()), *found.notes]
        costs, limit = (np.ones(len(network.edges)), decoys) if budget is None else (sites.costs(), budget)
    if mix and (spent := max(costs[list(chosen)].sum() for chosen in mix.placements)) > limit * LEEWAY:
        notes.append(f"Your decoys take {amount(spent)}, and the others get only {amount(limit)}.")
    return msgspec.structs.replace(found, notes=tuple(notes))


def _as_mix(own: OwnDecoys, sites: SiteMap) -> Mix:
    placements = [sorted(set(sites.of_edge[list(edges)].tolist())) for edges in own.placements]
    for site in {site for placement in placements for site in placement}:
        sites.require_open(site)
    chances = np.array(own.chances) / sum(own.chances)
    return merged(map(tuple, placements), chances)


def _contender(name: str, sites: SiteMap, mix: Mix, value: float, gap: float = 0.0) -> Contender:
    only = placement_of(sites, mix.placements[0]) if len(mix.placements) == 1 else None
    return Contender(name, value, max(gap, 0.0), placement=only)


def _interception(
    network: Network,
    own: Mix | None,
    decoys: int,
    budget: float | None,
    seed: int,
    work_budget: WorkBudget,
    progress: Progress,
) -> DecoyEvaluation:
    game = Interception(network, is_priced=budget is not None)
    limit = float(decoys if budget is None else budget)
    rotating = game.rotating(limit, work_budget.part(0.5), progress)
    fixed = game.fixed(limit, rotating, work_budget.part(0.25), progress)
    rotating = min(rotating, fixed._replace(lower_bound=rotating.lower_bound), key=lambda found: found.value)
    contenders = [
        _contender(name, game.sites, found.mix, found.value, found.value - found.lower_bound)
        for name, found in (("best rotation", rotating), ("best fixed", fixed))
    ]
    graph, attacker = game.whole, Attacker(game.whole, WorkBudget(0))
    rules = {
        "min-cut, rotated": baselines.rotating_over(game.cut.sites, graph, limit),
        "min-cut": fixed_mix(affordable(game.cut.sites, graph.costs, limit)),
        "greedy": fixed_mix(baselines.greedily(attacker, limit)),
        "betweenness": fixed_mix(baselines.by_betweenness(graph, limit)),
    }
    for done, (name, mix) in enumerate(rules.items()):
        progress("Scoring the rules of thumb", done / len(rules))
        contenders.append(_contender(name, game.sites, mix, *game.score(mix, work_budget.part(0.1))[:2]))
    draw = np.random.default_rng(seed)
    losses = np.array(
        [attacker.loss_against(baselines.at_random(graph, limit, draw)) for _ in range(RANDOM_DRAWS)]
    )
    at_random = estimate_of(losses)
    contenders.append(Contender("random", at_random.mean, stderr=at_random.stderr))

    value, attacks = None, tuple[AttackRoute, ...]()
    if own:
        value, gap, response = game.score(own, work_budget.part(0.25))
        attacks = game.described(graph, response)
        contenders.insert(0, _contender("yours", game.sites, own, value, gap))
    return DecoyEvaluation(
        game="interception",
        decoys=decoys if budget is None else None,
        budget=budget,
        undefended=rotating.undefended,
        value=value,
        regret=None if value is None else value - rotating.value,
        attacks=attacks,
        contenders=tuple(contenders),
        cost_of_not_rotating=fixed.value - rotating.value,
        notes=(*network.notes, *game.notes),
    )


def _path_reward(
    sites: SiteMap, own: Mix | None, decoys: int, payoffs: Payoffs, seconds: float | None, progress: Progress
) -> DecoyEvaluation:
    network = sites.network
    best = path_reward_plan(network, decoys, payoffs, "lp", seconds, progress)
    contenders = [Contender("best rotation", best.value, best.gap)]
    value, attacks = None, tuple[AttackRoute, ...]()
    if own:
        game = make_game(build_topology(network)[0], node_values(network), payoffs, len(network.edges))
        coverage = coverage_of(game, own)
        idle = sum(own.coverage().values()) - coverage.sum()  # A decoy off all routes is paid for too.
        value = float(secured(game, coverage) - payoffs.placement_cost * idle)
        attacks = best_attacks(network, game, coverage)
        contenders.insert(0, _contender("yours", sites, own, value))
    regret = None if value is None else best.value - value
    return DecoyEvaluation(
        "path-reward",
        decoys,
        None,
        best.undefended,
        value,
        regret,
        attacks,
        tuple(contenders),
        None,
        best.notes,
    )
