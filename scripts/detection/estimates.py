"""What the fits share: log-loss, resampling, and matching a probit to a rate."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from counterplay.core.arrays import Floats
from scripts.detection.corpus import Names

RESAMPLES = 400


@dataclass(frozen=True)
class Figure:
    value: float
    error: float  # one standard error

    def __str__(self) -> str:
        return f"{self.value:.3f} +- {self.error:.3f}"


def log_loss(alerts: Floats, chances: Floats | float, clip: float = 0.01) -> Floats:
    """For each outcome. Without `clip`, one alert at a chance of 0 would make the mean infinite."""
    kept = np.clip(chances, clip, 1 - clip)
    return np.asarray(-alerts * np.log(kept) - (1 - alerts) * np.log1p(-kept))


def resamples(groups: Names) -> Floats:
    """[resample, item]: bootstrap weights, drawn for whole groups since their items are alike."""
    names, group = np.unique(groups, return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), RESAMPLES)
    return drawn[:, group].astype(np.float64)


def ratio(above: Floats, below: Floats, groups: Names) -> Figure:
    """One sum over another, with its bootstrap error."""
    weights = resamples(groups)
    return Figure(float(above.sum() / below.sum()), float(np.std(weights @ above / (weights @ below))))


def shift_to_rate(probits: Floats, alerts: Floats) -> float:
    """What to add to each step's probit so as to predict the overall rate of `alerts`, [team, step]."""
    hits, tries = np.nansum(alerts), np.isfinite(alerts).sum(axis=0)
    rate = (hits + 0.5) / (tries.sum() + 1)  # never 0 or 1
    return float(brentq(lambda shift: np.average(ndtr(probits + shift), weights=tries) - rate, -10, 10))
