"""The loss against the number of decoys."""

import numpy as np

from counterplay.core.progress import Progress, silent
from counterplay.decoys.interception.place import Interception
from counterplay.decoys.interception.work_budget import WorkBudget
from counterplay.decoys.network import Network
from counterplay.decoys.results import DecoyPlan, LossPoint

MOST_POINTS = 12


def loss_curve(
    network: Network, plan: DecoyPlan, work: float = 1.0, progress: Progress = silent
) -> tuple[LossPoint, ...]:
    """The loss for other numbers of decoys around `plan`'s, each with its gap. They share `work`."""
    game = Interception(network)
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
            found = game.rotating(float(count), WorkBudget(work / len(counts)), silent)
            value, bound = found.value, found.lower_bound
        values.append(value)
        bounds.append(bound)
    # A plan for fewer decoys serves for more, and a bound for more holds for fewer.
    lowest, floors = np.minimum.accumulate(values), np.maximum.accumulate(bounds[::-1])[::-1]
    return tuple(
        map(LossPoint, counts, lowest.tolist(), np.maximum(lowest - floors, 0).tolist(), strict=True)
    )
