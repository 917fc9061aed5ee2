"""Where the decoys go: the interception game, in the network's own terms."""

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.errors import in_file, require_range
from counterplay.core.progress import Progress, silent
from counterplay.core.text import amount, counted
from counterplay.decoys.allowance import Allowance
from counterplay.decoys.arena import Arena, build_arena
from counterplay.decoys.double_oracle import Solution, solve_game
from counterplay.decoys.network import Network, NodeId

WORK_SECONDS = 20.0
WORK_SECONDS_A_POINT = 0.1
MOST_POINTS = 12


class Placement(msgspec.Struct, frozen=True):
    probability: float
    edges: tuple[tuple[NodeId, NodeId], ...]
    edge_indexes: tuple[int, ...]  # positions in `Network.edges`, which tell parallel edges apart
    descriptions: tuple[str, ...]  # each edge by its nodes' names


class AttackRoute(msgspec.Struct, frozen=True):
    """The attacker's best response from one entry."""

    share: float  # of attacks, that start here
    loss: float  # expected, of one such attack
    path: tuple[NodeId, ...]
    names: tuple[str, ...]  # of the path's nodes
    edge_indexes: tuple[int, ...]


class DecoyPlan(msgspec.Struct, frozen=True):
    decoys: int
    value: float  # the expected loss; no attacker who knows the mix does better
    gap: float  # no mix beats `value` by more than this
    undefended: float  # the expected loss with no decoys
    placements: tuple[Placement, ...]  # the likeliest first
    deploy: Placement  # one draw from the mix
    attacks: tuple[AttackRoute, ...]
    notes: tuple[str, ...]


class LossPoint(msgspec.Struct, frozen=True):
    decoys: int
    value: float
    gap: float


def place_decoys(
    network: Network,
    decoys: int = defaults.DECOYS,
    *,
    seed: int | None = None,
    time_limit: float | None = None,
    work: float = WORK_SECONDS,
    progress: Progress = silent,
) -> DecoyPlan:
    """Solve the interception game for at most `decoys` decoys.

    The attacker must not know the draw, so it is fresh unless `seed` is given; nothing else is random.
    A hard game stops after `work`, counted in steps worth about a second each, or after `time_limit` seconds
    on the clock if that is given. Its best plan is then certified and returned with its gap.
    """
    require_range("the number of decoys", decoys, 0)
    require_range("the time limit", time_limit or 0, 0)
    require_range("seed", seed or 0, 0)
    allowance = Allowance(work) if time_limit is None else Allowance(time_limit, by_clock=True)
    with in_file(network.source):
        arena, notes = build_arena(network)
    solution = _with_fewest_decoys(arena, solve_game(arena, decoys, allowance, progress))
    mix = solution.mix
    placements = [
        _placement(network, edges, chance)
        for edges, chance in zip(mix.placements, mix.chances.tolist(), strict=True)
    ]
    return DecoyPlan(
        decoys=decoys,
        value=solution.value,
        gap=solution.value - solution.lower_bound,
        undefended=solution.undefended,
        placements=tuple(
            sorted(placements, key=lambda item: (-round(item.probability, 9), item.edge_indexes))
        ),
        deploy=placements[np.random.default_rng(seed).choice(len(placements), p=mix.chances)],
        attacks=_attacks(network, arena, solution),
        notes=(*network.notes, *notes, *_notes(solution, decoys)),
    )


def loss_curve(network: Network, plan: DecoyPlan, *, progress: Progress = silent) -> tuple[LossPoint, ...]:
    """The loss for other numbers of decoys around `plan`'s, each solved briefly and given with its gap."""
    arena, _ = build_arena(network)
    most = max(6, min(2 * plan.decoys, len(network.edges)))
    counts = sorted(
        {plan.decoys, *np.linspace(0, most, min(most, MOST_POINTS) + 1).round().astype(int).tolist()}
    )
    values, bounds = [], []
    for done, count in enumerate(counts):
        progress("Loss against the number of decoys", done / len(counts))
        if count == plan.decoys:
            value, bound = plan.value, plan.value - plan.gap
        else:
            solution = solve_game(arena, count, Allowance(WORK_SECONDS_A_POINT), silent)
            value, bound = solution.value, solution.lower_bound
        values.append(value)
        bounds.append(bound)
    # A plan for fewer decoys serves for more, and a bound for more holds for fewer.
    lowest, floors = np.minimum.accumulate(values), np.maximum.accumulate(bounds[::-1])[::-1]
    return tuple(map(LossPoint, counts, lowest.tolist(), np.maximum(lowest - floors, 0).tolist()))


def _is_at_floor(solution: Solution) -> bool:
    return solution.value <= solution.floor * (1 + 1e-9)


def _with_fewest_decoys(arena: Arena, solution: Solution) -> Solution:
    """Once more decoys cannot help, fewer may do as well."""
    too_few = 0
    while _is_at_floor(solution) and (enough := max(map(len, solution.mix.placements))) > too_few + 1:
        count = (too_few + enough) // 2
        fewer = solve_game(arena, count, Allowance(WORK_SECONDS_A_POINT), silent)
        solution, too_few = (fewer, too_few) if _is_at_floor(fewer) else (solution, count)
    return solution


def _placement(network: Network, indexes: tuple[int, ...], chance: float) -> Placement:
    edges = [network.edges[index] for index in indexes]
    return Placement(
        chance,
        tuple((edge.source, edge.target) for edge in edges),
        indexes,
        tuple(map(network.describe, edges)),
    )


def _attacks(network: Network, arena: Arena, solution: Solution) -> tuple[AttackRoute, ...]:
    attacks = []
    for entry, arcs in solution.response.routes:
        nodes = [network.nodes[node] for node in [arena.entries[entry], *arena.heads[list(arcs)]]]
        attacks.append(
            AttackRoute(
                share=float(arena.shares[entry]),
                loss=float(solution.response.losses[entry]),
                path=tuple(node.id for node in nodes),
                names=tuple(node.name for node in nodes),
                edge_indexes=tuple(arena.edge_of[list(arcs)].tolist()),
            )
        )
    return tuple(sorted(attacks, key=lambda attack: -attack.share * attack.loss))


def _notes(solution: Solution, decoys: int) -> list[str]:
    used = max(map(len, solution.mix.placements))
    if solution.undefended == 0:
        return ["There is nothing to lose: every route alerts for certain, or ends at a target worth 0."]
    if _is_at_floor(solution) and used == 0:
        return ["No decoy lowers the loss: the attacker's best routes cannot be covered."]
    if _is_at_floor(solution) and used < decoys:
        return [f"The plan uses only {counted(used, 'decoy')}; more would not lower the loss."]
    if solution.value - solution.lower_bound > 0.01 * solution.value or used == 0 < decoys:
        return [
            f"This mix is not proved best: the best loses between {amount(solution.lower_bound)} and "
            f"{amount(solution.value)}. A longer --time-limit may narrow that."
        ]
    return []
