"""The interception game by double oracle (Jain et al.).

Solve over the routes and placements found so far, add each side's response, and stop when the bounds
from the two exact responses meet. Quick responses do most of the work; exact ones certify it.
"""

import math
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.core.progress import Progress
from counterplay.decoys.interception import defender
from counterplay.decoys.interception.attacker import Attacker, Response
from counterplay.decoys.interception.defender import RouteMix
from counterplay.decoys.interception.game_graph import Route
from counterplay.decoys.interception.master import Master, MasterOptimum
from counterplay.decoys.interception.reduction import settled
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.mix import NO_DECOYS, Mix, Sites

# A gap this small, as a share of the loss with no decoys, is rounding.
EXACT = 1e-9
SECONDS_SPENT_ON_EXACTNESS = 0.5
WIDEST_GAP = 0.01  # of the loss
NARROW_BEAM, WIDE_BEAM = 2, 16
RESTARTS = 8
STEADINESS = 0.8
MOST_SECONDS_A_SEARCH = 1.0


class BoundedMix(NamedTuple):
    mix: Mix
    response: Response  # the attacker's best, against the mix
    value: float
    lower_bound: float  # no mix loses less
    undefended: float  # the loss with no decoys
    floor: float  # the loss with a decoy wherever one may go


def tolerance(found: BoundedMix, work_budget: WorkBudget, *, is_rough: bool = False) -> float:
    """The last digits of a hard game cost the most, so the gap aimed for widens as work goes on."""
    share = 0.0
    if work_budget.seconds_used > SECONDS_SPENT_ON_EXACTNESS:
        share = WIDEST_GAP if is_rough or work_budget.used >= 0.5 else WIDEST_GAP / 10
    return max(EXACT * found.undefended, share * found.lower_bound)


def best_placement(
    attacks: RouteMix, budget: float, to_beat: float, work_budget: WorkBudget
) -> tuple[Sites, float]:
    """The best placement if it leaves less than `to_beat`, and a loss that no placement goes below."""
    if not len(attacks.sites):
        return (), float(attacks.stakes.sum())
    attacks, limit = (
        defender.without_spares(attacks, budget),
        work_budget.portion(0.25, MOST_SECONDS_A_SEARCH),
    )
    chosen, bound, ticks = defender.branch_and_bound(
        attacks, *defender.dominance(attacks), attacks.most_decoys(budget), budget, to_beat, limit
    )
    work_budget.spend(1e6 + ticks)
    return _sites(attacks, chosen), min(bound, float(attacks.stakes.sum()))


def _sites(attacks: RouteMix, chosen: Ints) -> Sites:
    return tuple(sorted(attacks.sites[chosen[chosen >= 0]].tolist()))


class DoubleOracle:
    """It improves on `best`, until its gap is within the tolerance divided by `sharpness`."""

    def __init__(
        self,
        attacker: Attacker,
        undefended: Response,
        best: BoundedMix,
        budget: float,
        progress: Progress,
        sharpness: float = 1,
        *,
        is_rough: bool = False,
    ) -> None:
        self.attacker, self.best, self.budget, self.progress = attacker, best, budget, progress
        self.graph, self.work_budget, self.sharpness = attacker.graph, attacker.work_budget, sharpness
        self.is_rough = is_rough
        self.master = Master(self.graph, undefended.losses, self.work_budget)
        self.master.add_routes(undefended.routes)
        # The attacker's mix that has done best against the placements found for it, and that loss.
        self.steady, self.steady_loss = np.zeros(0), -math.inf
        self.restarts = np.random.default_rng(0)
        # The mix that has done best against quick responses, in case the work budget runs out.
        self.likely_best = (math.inf, NO_DECOYS)

    def run(self, placements: list[Sites], routes: list[Route]) -> BoundedMix:
        self.master.add_routes(routes)
        for placement in placements:
            self._add_placement(placement)
        while self._step():
            self.progress("Placing decoys", self.work_budget.used)
        return self.best

    @property
    def _tolerance(self) -> float:
        return tolerance(self.best, self.work_budget, is_rough=self.is_rough) / self.sharpness

    def _step(self) -> bool:
        """Solve the game so far, and add responses to its answer. Returns whether to go on."""
        found, shares = self.master.solve(), self.graph.shares
        value, margin = float(shares @ found.losses), self._tolerance / 3
        grew = value - self.best.lower_bound > margin and self._add_good_placements(found, value - margin)
        response = self.attacker.good_response(found.mix, NARROW_BEAM)
        grew |= self._add_routes(response, found, margin)
        if not grew or shares @ response.losses < self.likely_best[0]:
            response = self.attacker.good_response(found.mix, WIDE_BEAM)
            grew |= self._add_routes(response, found, margin)
            if (estimate := float(shares @ response.losses)) < self.likely_best[0]:
                self.likely_best = (estimate, found.mix)
        spent = self.work_budget.used >= 1
        if grew and not spent:
            return True

        response = self._certify(self._topped_up(self.likely_best[1] if grew else found.mix, spent))
        if self.best.value - self.best.lower_bound <= self._tolerance:
            return False
        if not spent and self._add_routes(response, found, margin):
            return True
        return self._add_best_placement(found, value - margin) and not spent

    def strongest_attack(self) -> tuple[RouteMix, list[Route]]:
        known = list(self.master.catches_on)
        return self.master.attacks(self.steady), [known[row] for row in np.flatnonzero(self.steady)]

    def _add_best_placement(self, found: MasterOptimum, to_beat: float) -> bool:
        for stakes in (self.steady, found.stakes):
            attacks = self.master.attacks(stakes)
            placement, bound = best_placement(attacks, self.budget, to_beat, self.work_budget)
            if bound >= self.best.lower_bound or stakes is self.steady:
                self.steady, self.steady_loss = stakes, bound
            self._raise_bound(bound)
            if bound >= to_beat or (placement and self._add_placement(placement)):
                return bound < to_beat
        return False

    def _raise_bound(self, bound: float) -> None:
        self.best = self.best._replace(lower_bound=max(self.best.lower_bound, bound))

    def _topped_up(self, mix: Mix, is_cut_short: bool) -> Mix:
        """A mix that is cut short may leave decoys over, which the busiest known sites get."""
        graph = self.graph
        spare = (
            np.argsort(-self.attacker.congestion, kind="stable") if is_cut_short else np.empty(0, np.int64)
        )
        spare = spare[np.isin(spare, graph.usable_sites())]
        spare = spare[: 2 * defender.most_decoys(graph.costs[spare], self.budget)]
        return mix if graph.copies.max() > 1 else mix.topped_up(graph.costs, self.budget, spare.tolist())

    def _add_routes(self, response: Response, found: MasterOptimum, margin: float) -> bool:
        new = self.master.add_better_routes(response, found.losses + margin)
        self.attacker.avoid(new)
        return bool(new)

    def _certify(self, mix: Mix) -> Response:
        response = self.attacker.best_response(mix)
        value = float(self.graph.shares @ response.losses)
        if value < self.best.value - EXACT * self.best.undefended / self.sharpness / 3:
            self.best = self.best._replace(mix=mix, response=response, value=value)
        return response

    def _add_good_placements(self, found: MasterOptimum, to_beat: float) -> bool:
        """The LP's attacker jumps between corners, so answer a blend of it and the steady one (Wentges)."""
        while self.steady_loss < to_beat:
            steady = np.pad(self.steady, (0, len(found.stakes) - len(self.steady)))
            is_near = not len(self.steady) or to_beat - self.steady_loss < self._tolerance / 3
            blend = found.stakes if is_near else STEADINESS * steady + (1 - STEADINESS) * found.stakes
            loss, grew = self._answer(self.master.attacks(blend), found.mix.placements, to_beat)
            if loss <= self.steady_loss:
                return grew
            self.steady, self.steady_loss = blend, loss
            if grew or is_near:
                return grew
        return False

    def _answer(self, attacks: RouteMix, starts: list[Sites], to_beat: float) -> tuple[float, bool]:
        """The least loss that local search finds, and whether any placement is new."""
        self._raise_bound(defender.quick_bound(attacks, self.budget))
        least, grew, decoys = math.inf, False, attacks.most_decoys(self.budget)
        candidate_of = {site: candidate for candidate, site in enumerate(attacks.sites.tolist())}
        for start in [(), *(starts[at] for at in self.restarts.permutation(len(starts))[:RESTARTS])]:
            kept = [candidate_of[site] for site in start if site in candidate_of]
            chosen = np.array(kept + [-1] * (decoys - len(kept)), np.int64)
            if (loss := defender.improve(attacks, chosen, self.budget)) < to_beat:
                grew |= self._add_placement(_sites(attacks, chosen))
            least = min(least, loss)
            self.work_budget.spend(1e5 + 10 * decoys * len(attacks.routes))
        return least, grew

    def _add_placement(self, placement: Sites) -> bool:
        return self.master.add_placement(settled(placement, self.graph))
