"""One game of path reward, from a network to a plan."""

import math
from typing import Literal

import numpy as np

from counterplay.core import defaults
from counterplay.core.arrays import Floats
from counterplay.core.progress import Progress
from counterplay.decoys.mix import Mix, systematic
from counterplay.decoys.network import Network
from counterplay.decoys.path_reward.compact_lp import solve_lp
from counterplay.decoys.path_reward.exploitability import conceded, secured
from counterplay.decoys.path_reward.game import Game, Payoffs, build_topology, make_game, node_values
from counterplay.decoys.path_reward.matrix import fictitious_play
from counterplay.decoys.path_reward.paths import cheapest_onward, cheapest_path
from counterplay.decoys.results import AttackRoute, DecoyPlan
from counterplay.decoys.sites import SiteMap, attack_route, placements_of, worst_first

Method = Literal["lp", "fictitious-play"]


def path_reward_plan(
    network: Network, decoys: int, payoffs: Payoffs, method: Method, seconds: float | None, progress: Progress
) -> DecoyPlan:
    topology, notes = build_topology(network)
    game = make_game(topology, node_values(network), payoffs, decoys)
    if method == "lp":
        profile = solve_lp(game, math.inf if seconds is None else seconds, progress)
    else:
        profile = fictitious_play(game, defaults.FICTITIOUS_ROUNDS)
    return plan_of(network, game, profile.coverage, float(conceded(game, profile.flow)), notes, decoys)


def plan_of(
    network: Network, game: Game, coverage: Floats, ceiling: float, notes: list[str], decoys: int
) -> DecoyPlan:
    """The value is that of the placements as they are printed."""
    used = np.flatnonzero(coverage > 0)
    mix = systematic(game.topology.edge_of[used], coverage[used])
    coverage = coverage_of(game, mix)
    value, attacks = float(secured(game, coverage)), best_attacks(network, game, coverage)
    placements = placements_of(SiteMap(network, use_names=False), mix)
    if not attacks:
        notes = [*notes, "Against this mix, the attacker can do no better than to back off."]
    return DecoyPlan(
        decoys=decoys,
        value=value,
        gap=max(ceiling - value, 0.0),
        undefended=float(secured(game, 0 * coverage)),
        placements=placements,
        deploy=placements[0],
        attacks=attacks,
        notes=(*network.notes, *notes),
        game="path-reward",
    )


def coverage_of(game: Game, mix: Mix) -> Floats:
    covered = mix.coverage()
    return np.array([covered.get(edge, 0.0) for edge in game.topology.edge_of.tolist()], np.float64)


def best_attacks(network: Network, game: Game, coverage: Floats) -> tuple[AttackRoute, ...]:
    """From each entry at which the attacker does not back off."""
    topology, costs, attacks = game.topology, game.bare + game.gain * coverage, []
    onward = cheapest_onward(topology, costs)
    for entry, share in zip(topology.entries.tolist(), topology.shares, strict=True):
        if onward[entry] < -1e-7 * np.abs(game.bare).max(initial=0):
            arcs = cheapest_path(topology, costs, onward, entry)
            nodes = np.append(entry, topology.heads[arcs])
            attacks.append(attack_route(network, nodes, topology.edge_of[arcs], share, -onward[entry]))
    return worst_first(attacks)
