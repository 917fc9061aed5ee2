"""Whether the advice on detections survives a lower and a higher reading of the scores."""

from counterplay.assess.results import Robustness, Scenario
from counterplay.chains.fix import plan_fixes
from counterplay.chains.model import AttackerModel
from counterplay.chains.results import FixPlan
from counterplay.core.progress import Progress
from counterplay.knowledge.coverage import Coverage

# Three times the odds is about one step on DeTT&CT's scale: 0.35, 0.6, 0.8.
ODDS = {"low": 1 / 3, "high": 3.0}
TOP, ENOUGH = 3, 0.9


def robustness(
    coverage: Coverage, model: AttackerModel, plan: FixPlan, progress: Progress
) -> Robustness | None:
    if not plan.picks:
        return None
    readings = []
    for name, odds in ODDS.items():
        shifted = coverage.with_detection(
            {id_: odds * d / (1 - d + odds * d) for id_, d in coverage.detection.items()}
        )
        best = plan_fixes(shifted, model, plan.budget, plan.to, plan.excluded, progress)
        ours = model.unseen(model.miss(shifted.raised(plan.chances).detection))
        dropped = tuple(id_ for id_ in plan.techniques[:TOP] if id_ not in best.techniques)
        figures = best.unseen_before, ours, best.unseen_after, best.gap
        readings.append(Scenario(name, odds, *figures, best.techniques, dropped))
    survives = all(not reading.dropped and reading.share_of_gain >= ENOUGH for reading in readings)
    return Robustness(survives, plan.techniques[:TOP], tuple(readings))
