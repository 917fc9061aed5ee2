"""The interception game by double oracle (Jain et al.).

Solve over the routes and placements found so far, add each side's response, and stop when the bounds
from the two exact responses meet. Quick responses do most of the work; exact ones certify it.
"""

import math
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.core.progress import Progress
from counterplay.decoys import defender
from counterplay.decoys.allowance import Allowance
from counterplay.decoys.arena import Arena, usable_edges
from counterplay.decoys.attacker import Attacker, Response
from counterplay.decoys.coverage_lp import warm_start
from counterplay.decoys.master import Equilibrium, Master
from counterplay.decoys.mix import NO_DECOYS, Mix, Placement

# A gap this small, as a share of the loss with no decoys, is rounding.
EXACT = 1e-9
SECONDS_SPENT_ON_EXACTNESS = 0.5
NARROW_BEAM, WIDE_BEAM = 2, 16
RESTARTS = 8
MOST_SECONDS_A_SEARCH = 1.0


class Solution(NamedTuple):
    mix: Mix
    response: Response  # the attacker's best, against the mix
    value: float
    lower_bound: float  # no mix loses less
    undefended: float  # the loss with no decoys
    floor: float  # the loss with a decoy wherever one may go


def solve_game(arena: Arena, decoys: int, allowance: Allowance, progress: Progress) -> Solution:
    attacker = Attacker(arena, allowance)
    response = attacker.good_response(NO_DECOYS, beam=1)
    loss = float(arena.shares @ response.losses)
    everywhere = Mix([tuple(usable_edges(arena).tolist())], np.ones(1))
    floor_response = attacker.good_response(everywhere, beam=1)
    floor = float(arena.shares @ floor_response.losses)
    undefended = Solution(NO_DECOYS, response, loss, floor, loss, floor)
    if decoys == 0 or loss <= floor:
        return undefended._replace(lower_bound=loss)
    if decoys >= len(everywhere.placements[0]):
        return Solution(everywhere, floor_response, floor, floor, loss, floor)
    return _DoubleOracle(attacker, undefended, decoys, progress).run()


class _DoubleOracle:
    def __init__(self, attacker: Attacker, undefended: Solution, decoys: int, progress: Progress) -> None:
        self.attacker, self.decoys, self.progress = attacker, decoys, progress
        self.shares, self.allowance = attacker.arena.shares, attacker.allowance
        self.best = undefended
        self.master = Master(attacker.arena, undefended.response.losses, 1, self.allowance)
        start = warm_start(attacker, undefended.response, decoys, progress)
        self.master.add_routes(start.routes)
        for placement in start.placements:
            self.master.add_placement(placement)
        self.lower_bound = max(start.lower_bound, undefended.lower_bound)
        self.focus = sorted({edge for placement in start.placements for edge in placement})
        self.restarts = np.random.default_rng(0)
        # The mix that has done best against quick responses, in case the allowance runs out.
        self.likely_best = (math.inf, NO_DECOYS)

    def run(self) -> Solution:
        while self._step(self.master.solve()):
            self.progress("Placing decoys", self.allowance.used)
        return self.best._replace(lower_bound=min(self.lower_bound, self.best.value))

    @property
    def _tolerance(self) -> float:
        """The last digits of a hard game cost the most, so the gap aimed for widens as work goes on."""
        share = 0.0
        if self.allowance.seconds_used > SECONDS_SPENT_ON_EXACTNESS:
            share = 1e-3 if self.allowance.used < 0.5 else 1e-2
        return max(EXACT * self.best.undefended, share * self.lower_bound)

    def _step(self, found: Equilibrium) -> bool:
        """Add responses to `found`. Returns whether to go on."""
        value, margin = float(self.shares @ found.losses), self._tolerance / 3
        self.lower_bound = max(self.lower_bound, defender.quick_bound(found.threat, self.decoys))
        grew = value - self.lower_bound > margin and self._add_good_placements(found, value - margin)
        response = self.attacker.good_response(found.mix, NARROW_BEAM)
        grew |= self._add_routes(response, found, margin)
        if not grew or self.shares @ response.losses < self.likely_best[0]:
            response = self.attacker.good_response(found.mix, WIDE_BEAM)
            grew |= self._add_routes(response, found, margin)
            if (estimate := float(self.shares @ response.losses)) < self.likely_best[0]:
                self.likely_best = (estimate, found.mix)
        spent = self.allowance.used >= 1
        if grew and not spent:
            return True

        # A mix cut short may have no use for some decoys yet, so the busiest known edges get them.
        spare = np.argsort(-self.attacker.crowding, kind="stable") if spent else np.empty(0, np.int64)
        spare = spare[np.isin(spare, usable_edges(self.attacker.arena))][: 2 * self.decoys]
        response = self._certify(
            (self.likely_best[1] if grew else found.mix).topped_up(self.decoys, spare.tolist())
        )
        if self.best.value - self.lower_bound <= self._tolerance:
            return False
        if not spent and self._add_routes(response, found, margin):
            return True
        grew = self._add_best_placement(found, value - EXACT * self.best.undefended / 3)
        return grew and not spent

    def _add_routes(self, response: Response, found: Equilibrium, margin: float) -> bool:
        new = self.master.add_better_routes(response, found.losses + margin)
        self.attacker.avoid(new)
        return bool(new)

    def _certify(self, mix: Mix) -> Response:
        response = self.attacker.best_response(mix)
        if (value := float(self.shares @ response.losses)) < self.best.value - EXACT * self.best.undefended:
            self.best = self.best._replace(mix=mix, response=response, value=value)
        return response

    def _add_good_placements(self, found: Equilibrium, to_beat: float) -> bool:
        """Try the edges that the coverage LP chose first: a mix on those often meets its bound."""
        threat = found.threat
        focused = threat._replace(catches=threat.catches * np.isin(threat.edges, self.focus))
        placements = found.mix.placements
        return self._improve_on(placements, focused, to_beat) or self._improve_on(placements, threat, to_beat)

    def _improve_on(self, placements: list[Placement], threat: defender.Threat, to_beat: float) -> bool:
        grew = False
        for start in [
            (),
            *(placements[index] for index in self.restarts.permutation(len(placements))[:RESTARTS]),
        ]:
            kept = np.flatnonzero(np.isin(threat.edges, start))
            chosen = np.append(kept, np.full(self.decoys - len(kept), -1))
            if defender.improve(threat, chosen) < to_beat:
                grew |= self._add_placement(threat, chosen)
            self.allowance.spend(1e5 + 10 * self.decoys * len(threat.routes))
        return grew

    def _add_best_placement(self, found: Equilibrium, to_beat: float) -> bool:
        if not len(found.threat.edges):
            return False
        threat = defender.without_spares(found.threat, self.decoys)
        limit = self.allowance.portion(0.25, MOST_SECONDS_A_SEARCH)
        chosen, bound, ticks = defender.branch_and_bound(
            threat, *defender.dominance(threat), min(self.decoys, len(threat.edges)), to_beat, limit
        )
        self.allowance.spend(ticks)
        self.lower_bound = max(self.lower_bound, bound)
        return bool(chosen[0] >= 0) and self._add_placement(threat, chosen)

    def _add_placement(self, threat: defender.Threat, chosen: Ints) -> bool:
        return self.master.add_placement(tuple(sorted(threat.edges[chosen[chosen >= 0]].tolist())))
