"""How well one scenario of the Evaluations, given as a team's tests, predicts the other."""

from typing import Any

import msgspec
import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Evidence
from counterplay.knowledge.evidence import before_tests
from counterplay.knowledge.measured import Measured, Reach, measured
from counterplay.knowledge.outcomes import Outcome
from counterplay.knowledge.tested import with_tests
from scripts.detection.corpus import Round
from scripts.detection.estimates import log_loss


def figures_of(level: float, repeat: float, effects: dict[str, Any]) -> Measured:
    """The built-in doubt about a scale rests partly on the Evaluations' rates, so this adds none."""
    return msgspec.structs.replace(
        measured(), level=level, level_and_scale=level, repeat=repeat, effects=Reach(**effects)
    )


def losses(round_: Round, figures: Measured, attack: Attack) -> Floats:
    """[the team's rate in its tests or our estimate, step]: the log-loss, summed over the teams."""
    summed, nothing = np.zeros((2, len(round_.techniques))), before_tests(Evidence(), attack)
    for scenario in np.unique(round_.scenarios):
        for alerts in round_.alerts:
            scored, given = (
                np.isfinite(alerts) & ((round_.scenarios == scenario) == is_) for is_ in (True, False)
            )
            if scored.any() and given.any():
                tests = map(
                    Outcome, round_.techniques[given].tolist(), (alerts[given] > 0).tolist(), strict=True
                )
                chances = with_tests(nothing, Evidence(outcomes=tuple(tests)), figures=figures).detection
                ours = np.array([chances[id_] for id_ in round_.techniques[scored]])
                summed[:, scored] += [log_loss(alerts[scored], each) for each in (alerts[given].mean(), ours)]
    return summed
