"""The worst chain's net, solved exactly: how an attacker that adapts shifts, and where monitoring pays most.

The stages are independent, so each is a small net of its own, and the attacker's chance is their product.
"""

import math

import highspy
import numpy as np

from counterplay.assess.results import Adaptation, StageShift, Watch
from counterplay.builders.chain import Phase, net_of
from counterplay.builders.settings import PlaySettings
from counterplay.builders.stages import ATTACKER, DEFENDER, alert_rate, stage_chances
from counterplay.core import defaults
from counterplay.core.arrays import Floats
from counterplay.core.linear import add_columns, add_row
from counterplay.knowledge.coverage import Coverage
from counterplay.nets.exact.graph import build_graph
from counterplay.nets.exact.markov import Markov
from counterplay.nets.exact.optimum import Optimum
from counterplay.nets.model.match import Match

MOST_BRANCHES = 8  # A stage has a state for each set of failed techniques.
MOST_CUTS = 60
CLOSE_ENOUGH = 2e-3  # of the attacker's chance
SMALLEST_ADDED = 1e-3


class _Stage:
    def __init__(self, coverage: Coverage, phase: Phase, play: PlaySettings, techniques: list[str]) -> None:
        net = net_of(coverage, [phase], play)
        self.by_habit, _ = stage_chances(phase.as_stage(coverage), play)
        self.graph = graph = build_graph(Match(net, {}), defaults.MAX_STATES, free=[ATTACKER, DEFENDER])
        self.phase, self.passing = phase, graph.rate_vector.goal_of(ATTACKER)
        self.columns = np.array([techniques.index(technique) for technique in phase.habit], np.int32)
        rate_id = {item.name: at for at, item in enumerate(graph.rate_vector.order)}
        self._alerts, self._attempts = (
            [rate_id[phase.name(technique, kind)] for technique in phase.habit]
            for kind in ("detect", "attempt")
        )

    def best_play(self, added: Floats) -> Markov:
        """The attacker sees its stage and its failures, which is all that bears on its choice."""
        values = self.graph.rate_vector.values.copy()
        values[self._alerts] += added[self.columns]
        return Optimum(self.graph, ATTACKER, values).free_play(self.passing)

    def tangent(self, added: Floats) -> tuple[float, Floats]:
        """The log of the chance of passing, and its slopes by this stage's added rates."""
        play = self.best_play(added)
        chance = play.value(self.passing)
        return math.log(chance), play.gradient(self.passing)[self._alerts] / chance

    def shift(self, added: Floats) -> StageShift:
        graph, habit = self.graph, self.phase.habit
        opening = slice(graph.edge_starts[graph.start], graph.edge_starts[graph.start + 1])

        def outcome(play: Markov) -> tuple[tuple[str, ...], float]:
            tried = graph.edges["rate_id"][opening][play.rates[opening] > 0]
            first = (
                technique
                for technique, rate_id in zip(habit, self._attempts, strict=True)
                if rate_id in tried
            )
            return tuple(first), play.value(self.passing)

        before, after = outcome(self.best_play(0 * added)), outcome(self.best_play(added))
        return StageShift(
            self.phase.stage.key, max(habit, key=habit.__getitem__), self.by_habit, *before, *after
        )


def adapt(
    coverage: Coverage, phases: list[Phase], play: PlaySettings, budget: float, excluded: tuple[str, ...]
) -> Adaptation | None:
    """None where a stage has too many branches, or where no attempt can work."""
    if max(len(phase.habit) for phase in phases) > MOST_BRANCHES or play.success < 1e-9:
        return None
    techniques = list(dict.fromkeys(technique for phase in phases for technique in phase.habit))
    stages = [_Stage(coverage, phase, play, techniques) for phase in phases]
    rates = np.array([alert_rate(coverage.detection[technique]) for technique in techniques])
    highest = [
        0.0 if technique in excluded else alert_rate(coverage.ceiling.get(technique, 1.0))
        for technique in techniques
    ]
    added, floor = _spread(stages, np.maximum(highest - rates, 0), budget)
    shifts = tuple(stage.shift(added) for stage in stages)
    watches = [
        Watch(technique, more, coverage.detection[technique], (rate + more) / (1 + rate + more))
        for technique, rate, more in zip(techniques, rates.tolist(), added.tolist(), strict=True)
        if more
    ]
    once_watched = math.prod(shift.once_watched for shift in shifts)
    return Adaptation(
        by_habit=math.prod(shift.by_habit for shift in shifts),
        adapting=math.prod(shift.adapting for shift in shifts),
        once_watched=once_watched,
        gap=max(once_watched - floor, 0.0),
        budget=budget,
        watches=tuple(sorted(watches, key=lambda watch: -watch.added_rate)),
        stages=shifts,
        names={technique: coverage.attack.full_name(technique) for technique in techniques},
    )


def _spread(stages: list[_Stage], room: Floats, budget: float) -> tuple[Floats, float]:
    """The added rates that leave the attacker least, and a floor under what any leave it.

    The log of each stage's chance is convex in the added rates, so its tangents bound it (Kelley).
    """
    count = len(room)
    lp = highspy.Highs()  # The cuts stop at a far wider gap than its own tolerances, so those will do.
    lp.silent()
    add_columns(lp, np.zeros(count), 0, room)
    add_row(lp, dict.fromkeys(range(count), 1), 0, budget)
    add_columns(lp, np.ones(len(stages)), -math.inf, math.inf)
    added = best = np.zeros(count)
    least, floor = math.inf, -math.inf
    for _ in range(MOST_CUTS):
        total = 0.0
        for column, stage in enumerate(stages, count):
            height, slopes = stage.tangent(added)
            weights = dict(zip(stage.columns.tolist(), (-slopes).tolist(), strict=True)) | {column: 1}
            add_row(lp, weights, float(height - slopes @ added[stage.columns]), math.inf)
            total += height
        best, least = (added, total) if total < least else (best, least)
        lp.run()
        if lp.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            break
        floor, added = lp.getObjectiveValue(), np.array(lp.getSolution().col_value[:count])
        added[added < SMALLEST_ADDED] = 0
        if least - floor < CLOSE_ENOUGH:
            break
    return best, math.exp(floor)
