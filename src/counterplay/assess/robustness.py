"""Whether the advice on detections survives a lower and a higher reading of the scores."""

from collections.abc import Callable

import msgspec

from counterplay.chains.fix import FixPlan
from counterplay.knowledge.coverage import Coverage

# Three times the odds is about one step on DeTT&CT's scale: 0.35, 0.6, 0.8.
ODDS = {"low": 1 / 3, "high": 3.0}
TOP, ENOUGH = 3, 0.9


class Reading(msgspec.Struct, frozen=True):
    name: str
    odds: float  # what the odds of each detection are multiplied by
    unseen_before: float
    unseen_after: float  # with the plan that we advise
    best_after: float  # with the best plan for this reading
    gap: float  # of that best plan
    techniques: tuple[str, ...]  # of that best plan
    dropped: tuple[str, ...]  # of our top picks, those that it lacks

    @property
    def share_of_gain(self) -> float:
        best_gain = self.unseen_before - self.best_after
        return min((self.unseen_before - self.unseen_after) / best_gain, 1.0) if best_gain > 0 else 1.0


class Robustness(msgspec.Struct, frozen=True):
    survives: bool  # Under both readings, the top picks stay and the plan keeps most of the best gain.
    top: tuple[str, ...]
    readings: tuple[Reading, ...]


def robustness(
    coverage: Coverage, plan: FixPlan, fix: Callable[[Coverage], FixPlan], unseen: Callable[[Coverage], float]
) -> Robustness | None:
    if not plan.picks:
        return None
    readings = []
    for name, odds in ODDS.items():
        shifted = coverage.with_detection(
            {id_: odds * d / (1 - d + odds * d) for id_, d in coverage.detection.items()}
        )
        best = fix(shifted)
        ours = unseen(shifted.raised(plan.chances))
        dropped = tuple(id_ for id_ in plan.techniques[:TOP] if id_ not in best.techniques)
        figures = best.unseen_before, ours, best.unseen_after, best.gap
        readings.append(Reading(name, odds, *figures, best.techniques, dropped))
    survives = all(not reading.dropped and reading.share_of_gain >= ENOUGH for reading in readings)
    return Robustness(survives, plan.techniques[:TOP], tuple(readings))
