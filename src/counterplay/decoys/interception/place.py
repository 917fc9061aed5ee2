"""One game of interception, from a network to a plan."""

import copy
from functools import cached_property

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.progress import Progress, silent
from counterplay.core.text import amount, counted
from counterplay.decoys.interception import baselines
from counterplay.decoys.interception.attacker import MOST_ROUTES, Attacker, Response
from counterplay.decoys.interception.baselines import Cut, cut_for_all_kinds, minimum_cut
from counterplay.decoys.interception.dependence import Misses
from counterplay.decoys.interception.double_oracle import WIDE_BEAM, BoundedMix
from counterplay.decoys.interception.entry_aggregation import needs_aggregation, solve_aggregated
from counterplay.decoys.interception.fixed import best_fixed
from counterplay.decoys.interception.game_graph import GameGraph, build_graph
from counterplay.decoys.interception.reduction import Contraction
from counterplay.decoys.interception.solve import solve_game
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import LEEWAY, NO_DECOYS, Mix, affordable
from counterplay.decoys.network import Network, validate_network
from counterplay.decoys.results import AttackRoute, Cover, DecoyPlan
from counterplay.decoys.sites import SiteMap, attack_route, placement_of, placements_of, worst_first

SHARE_A_TRY, FINEST_SAVING = 0.05, 0.01


class Interception:
    """A network made ready for the solvers, which work on `small`, its contraction."""

    def __init__(self, network: Network, *, is_priced: bool = False) -> None:
        validate_network(network)
        self.network, self.sites, self.is_priced = network, SiteMap(network), is_priced
        graph, self.notes = build_graph(self.sites, is_priced=is_priced)
        self.misses, detection = Misses(graph, network), network.columns.detection.floats()
        self.whole = graph._replace(passes=graph.passes * self.misses.on(slice(None), detection))
        self.notes += self.misses.notes(detection)
        if (entries := len(self.whole.entries)) > MOST_ROUTES:
            self.notes.append(
                f"{entries:,} entries reach a target. Routes are listed for the {MOST_ROUTES:,} worst."
            )
        self.contraction = Contraction(self.whole)
        self.small = self.contraction.small
        self.needs_aggregation = needs_aggregation(self.small)

    @cached_property
    def cut(self) -> Cut:
        return minimum_cut(self.small)

    def with_detection(self, detection: Floats) -> Interception:
        """For `rotating` alone. The contraction holds only while no edge detects more than it does here."""
        changed, missed = copy.copy(self), self.misses.on(self.contraction.origin, detection)
        passes = missed * self.sites.passes_decoys_in_place[self.small.edge_of]
        changed.small, changed.cut = self.small._replace(passes=passes), self.cut
        return changed

    def rotating(self, budget: float, work_budget: WorkBudget, progress: Progress) -> BoundedMix:
        def solve(graph: GameGraph, work_budget: WorkBudget) -> BoundedMix:
            return solve_game(graph, budget, self.cut.sites, work_budget, progress)

        return (
            solve_aggregated(self.small, budget, solve, work_budget)
            if self.needs_aggregation
            else solve(self.small, work_budget)
        )

    def spent(self, found: BoundedMix) -> float:
        return max(float(self.whole.costs[list(sites)].sum()) for sites in found.mix.placements)

    def made_frugal(self, found: BoundedMix, work_budget: WorkBudget) -> BoundedMix:
        """Once more decoys cannot help, fewer may do as well. For no loss at all, no fewer than the cut."""
        cheapest = float(self.small.costs[self.small.usable_sites()].min(initial=np.inf))
        too_little = (len(self.cut.sites) - 1) * cheapest if self.cut.is_least and not found.floor else 0
        while _is_at_floor(found) and (enough := self.spent(found)) > 0:
            if enough - too_little <= max(cheapest, self.is_priced * FINEST_SAVING * enough):
                break
            middle = (too_little + enough) / 2 if self.is_priced else (too_little + enough) // 2
            less = self.rotating(middle, work_budget.part(SHARE_A_TRY), silent)._replace(floor=found.floor)
            found, too_little = (less, too_little) if _is_at_floor(less) else (found, middle)
        return found

    def fixed(
        self, budget: float, rotating: BoundedMix, work_budget: WorkBudget, progress: Progress
    ) -> BoundedMix:
        def solve(graph: GameGraph, work_budget: WorkBudget, mixed: BoundedMix | None = None) -> BoundedMix:
            starts = [
                baselines.greedily(Attacker(graph, work_budget), budget),
                baselines.by_betweenness(graph, budget),
                affordable(self.cut.sites, graph.costs, budget),
            ]
            mixed = mixed or solve_game(graph, budget, self.cut.sites, work_budget.part(0.5), progress)
            return best_fixed(graph, budget, mixed, starts, work_budget, progress)

        if not self.needs_aggregation:
            return solve(self.small, work_budget, rotating)
        found = solve_aggregated(self.small, budget, solve, work_budget)
        return found._replace(lower_bound=max(found.lower_bound, rotating.lower_bound))

    def score(self, mix: Mix, work_budget: WorkBudget) -> tuple[float, float, Response]:
        """A loss that the attacker cannot pass, by how much the true one may be lower, and the routes."""
        used = np.isin(self.whole.site_of, list(mix.coverage()))
        contraction = Contraction(self.whole._replace(catches=self.whole.catches * used), keeps_sites=True)
        attacker = Attacker(contraction.small, work_budget)
        best, good = attacker.best_response(mix), attacker.good_response(mix, WIDE_BEAM)
        value = float(contraction.small.shares @ best.losses)
        if len(best.routes) == np.count_nonzero(best.losses):
            return value, 0.0, contraction.expanded(best, MOST_ROUTES)
        return (
            value,
            value - float(contraction.small.shares @ good.losses),
            contraction.expanded(good, MOST_ROUTES),
        )

    def cover(self) -> Cover:
        """Of the routes that some attacker takes, and that have no decoy in place."""
        whole, is_used = self.whole, self.whole.shares > 0
        bare = whole.only(np.flatnonzero(~self.sites.is_held[whole.edge_of]))
        bare = bare._replace(entries=whole.entries[is_used], shares=whole.shares[is_used])
        closed = bare.only(np.flatnonzero(bare.catches == 0))
        uncoverable = self.described(
            closed, Attacker(closed, WorkBudget(0), MOST_ROUTES).good_response(NO_DECOYS, beam=1)
        )
        # The contraction drops a site that lies beside a route with none, but the cover must touch it.
        is_plain = whole.catches.all() and is_used.all() and not self.network.attackers
        cut = self.cut if is_plain else cut_for_all_kinds(bare, len(self.network.nodes))
        return Cover(len(cut.sites), cut.is_least, placement_of(self.sites, cut.sites), uncoverable)

    def described(self, graph: GameGraph, response: Response) -> tuple[AttackRoute, ...]:
        """`graph` is the whole one, or some of its arcs."""
        kinds, attacks = self.network.kinds(), []
        for entry, arcs in response.routes:
            copies, nodes = np.divmod(
                [graph.entries[entry], *graph.heads[list(arcs)]], len(self.network.nodes)
            )
            figures = graph.shares[entry], response.losses[entry]
            edges = graph.edge_of[list(arcs)]
            attacks.append(attack_route(self.network, nodes, edges, *figures, kinds[copies[0]].name))
        return worst_first(attacks)


def interception_plan(
    network: Network,
    decoys: int,
    budget: float | None,
    fixed: bool,
    work_budget: WorkBudget,
    progress: Progress,
) -> DecoyPlan:
    game = Interception(network, is_priced=budget is not None)
    limit = float(decoys if budget is None else budget)
    rotating = game.rotating(limit, work_budget.part(0.5) if fixed else work_budget, progress)
    found = rotating = game.made_frugal(rotating, work_budget)
    if fixed:
        found = game.fixed(limit, rotating, work_budget.part(0.5), progress)
    placements = placements_of(game.sites, found.mix)
    return DecoyPlan(
        decoys=decoys if budget is None else max(map(len, found.mix.placements)),
        value=found.value,
        gap=float(found.value - found.lower_bound),
        undefended=found.undefended,
        placements=placements,
        deploy=placements[0],
        attacks=game.described(game.whole, game.contraction.expanded(found.response, MOST_ROUTES)),
        notes=(*network.notes, *game.notes, *_notes(game, found, limit, fixed)),
        budget=budget,
        cost=None if budget is None else game.spent(found),
        cover=game.cover(),
        rotating_value=min(rotating.value, found.value) if fixed else None,
    )


def _is_at_floor(found: BoundedMix) -> bool:
    return found.value <= found.floor * (1 + 1e-9)


def _notes(game: Interception, found: BoundedMix, limit: float, is_fixed: bool) -> list[str]:
    used, gap = game.spent(found), found.value - found.lower_bound
    costs = game.whole.costs[game.whole.usable_sites()]
    if found.undefended == 0:
        return ["There is nothing to lose: every route alerts for certain, or ends at a target worth 0."]
    if game.is_priced and len(costs) and limit * LEEWAY < costs.min():
        return [f"The budget pays for no decoy: the cheapest on any route costs {amount(costs.min())}."]
    if _is_at_floor(found) and used == 0 < limit:
        which = "that the budget pays for " if game.is_priced else ""
        return [f"No decoy {which}lowers the loss: the attacker's best routes cannot be covered."]
    if _is_at_floor(found) and used * LEEWAY < limit:
        if game.is_priced:
            return [f"The plan spends only {amount(used)}; the rest would not lower the loss."]
        return [f"The plan uses only {counted(int(used), 'decoy')}; more would not lower the loss."]
    if gap > 0.01 * found.value or (used == 0 < limit and (not is_fixed or gap > 1e-6 * found.value)):
        return [
            f"This {'placement' if is_fixed else 'mix'} is not proved best: the best loses between "
            f"{amount(found.lower_bound)} and {amount(found.value)}. "
            "A longer `time_limit=` may narrow that."
        ]
    if used == 0 < limit:
        return ["No fixed placement lowers the loss: an attacker who knows it has a way round."]
    return []
