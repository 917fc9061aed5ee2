"""The scales `count` and `presence`, fitted to a lab's run of Atomic tests against Sigma's rules."""

import numpy as np

from counterplay.core.arrays import Floats
from scripts.detection.corpus import Firings, LabRun
from scripts.detection.estimates import Figure, log_loss, ratio, resamples

PERCENTS = np.arange(1, 100) / 100
FOLDS = 10


def curve(rules: Floats, top: float | Floats, miss: float | Floats) -> Floats:
    return np.asarray(top * (1 - miss**rules))


def best_curves(rules: Floats, alerts: Floats, weights: Floats) -> Floats:
    """[weighting, 2]: the likeliest `top` and `miss` in whole percents, for each row of weights."""
    counts = np.unique(rules[rules > 0])  # every curve says the same of no rules
    of_count = rules[:, None] == counts
    hits, misses = (weights * alerts) @ of_count, (weights * (1 - alerts)) @ of_count
    grid = np.stack(np.meshgrid(PERCENTS, PERCENTS), axis=-1).reshape(-1, 2)
    chances = curve(counts[:, None], grid[:, 0], grid[:, 1])
    return np.asarray(grid[np.argmax(hits @ np.log(chances) + misses @ np.log1p(-chances), axis=1)])


def fit_count(run: LabRun, alerts: Floats) -> tuple[Figure, Figure]:
    best, *others = best_curves(
        run.rules, alerts, np.vstack([np.ones_like(alerts), resamples(run.techniques)])
    )
    top, miss = map(Figure, best.tolist(), np.std(others, axis=0).tolist(), strict=True)
    return top, miss


def fit_presence(run: LabRun) -> Figure:
    has_rule = run.rules > 0
    return ratio(run.alerts[has_rule], np.minimum(run.rules, 1)[has_rule], run.techniques[has_rule])


def fit_parent_credit(firings: Firings) -> Figure:
    """On a sub-technique's tests, the rate at which its parent's rules fire, over that of its own."""
    is_sub = np.char.find(firings.techniques, ".") >= 0
    weights = np.vstack([np.ones(is_sub.sum()), resamples(firings.techniques[is_sub])])
    own, parents = ((weights @ firings.fired[is_sub]) / (weights @ firings.rules[is_sub])).T
    return Figure(float(parents[0] / own[0]), float(np.std(parents[1:] / own[1:])))


def cross_validated(run: LabRun) -> dict[str, Floats]:
    """Each test's chance under each model, when that is fitted without the test's technique."""
    fold = np.unique(run.techniques, return_inverse=True)[1] % FOLDS
    training = (fold != np.arange(FOLDS)[:, None]).astype(np.float64)
    top, miss = best_curves(run.rules, run.alerts, training)[fold].T
    share = np.minimum(run.rules, 1)
    return {
        "count": curve(run.rules, top, miss),
        "presence": (training @ (run.alerts * (share > 0)) / (training @ share))[fold] * share,
        "constant": (training @ run.alerts / training.sum(axis=1))[fold],
    }


def mean_loss(run: LabRun, chances: Floats, clip: float = 0.01) -> Figure:
    return ratio(log_loss(run.alerts, chances, clip), np.ones_like(chances), run.techniques)


def gain(run: LabRun, chances: Floats, baseline: Floats, clip: float = 0.01) -> Figure:
    """How far the log-loss is below the baseline's, test by test."""
    saved = log_loss(run.alerts, baseline, clip) - log_loss(run.alerts, chances, clip)
    return ratio(saved, np.ones_like(saved), run.techniques)
