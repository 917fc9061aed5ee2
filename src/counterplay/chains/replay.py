"""The arithmetic of a backtest, on any sets of techniques and any plan."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np

from counterplay.chains import level
from counterplay.chains.offers import reachable_chances
from counterplay.chains.results import Verdict
from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import UNSCORED_TACTICS, Attack, find_platforms
from counterplay.knowledge.coverage import Coverage, correlations
from counterplay.knowledge.intrusion import meanings

Attacks = Sequence[Collection[str]]  # each as `techniques_of` gives it

FEWEST_EFFECTIVE = 3
SIGNIFICANCE = 0.05


def missed(coverage: Coverage, attacks: Attacks) -> Floats:
    """[attack]: the plain product of 1 - d, which rests on no fitted constant."""
    return _products(coverage.attack, attacks, lambda id_: np.array(1 - coverage.detection[id_]), ())


def unseen_by_level(coverage: Coverage, attacks: Attacks) -> Floats:
    """[attack, level]: the chance of no alert, for `level.mean` and `level.interval`."""
    ids = list(coverage.detection)
    miss = dict(
        zip(
            ids,
            level.misses(np.array(list(coverage.detection.values())), np.array(correlations(coverage, ids))),
            strict=True,
        )
    )
    return _products(coverage.attack, attacks, miss.__getitem__, level.LEVELS.shape)


def _products(
    attack: Attack, attacks: Attacks, miss: Callable[[str], Floats], shape: tuple[int, ...]
) -> Floats:
    meant = {
        named: sum(share * miss(id_) for id_, share in meanings(attack, named).items())
        for named in set[str]().union(*attacks)
    }
    products = np.ones((len(attacks), *shape))
    for row, techniques in enumerate(attacks):
        for named in sorted(techniques):  # A set's own order would change the last digit from run to run.
            products[row] *= meant[named]
    return np.minimum(products, 1)


def score(before: Floats, after: Floats) -> float:
    """Of two results of `missed`. Where nothing was missed, a plan changes nothing."""
    return float(after.sum() / before.sum()) if before.any() else 1.0


def paired_stderr(before: Floats, ours: Floats, theirs: Floats) -> float | None:
    """Of the difference of two scores, by the delta method. One attack says nothing about the spread."""
    if np.count_nonzero(before) < 2:
        return None
    difference = score(before, ours) - score(before, theirs)
    residuals = (ours - theirs - difference * before) / before.mean()
    return float(residuals.std(ddof=1) / np.sqrt(len(before)))


def effective_attacks(before: Floats) -> float:
    """Kish's effective sample size. A score weighs each attack by its chance of being missed today."""
    return float(1 / np.square(before / before.sum()).sum()) if before.any() else 0.0


def verdict(before: Floats, ours: Floats, popular: Floats) -> Verdict:
    """By a two-sided t-test. The standard error runs low where a few attacks carry all the weight."""
    from scipy.special import stdtrit  # Slow to import, and no other part of this engine needs it.

    count, stderr = effective_attacks(before), paired_stderr(before, ours, popular)
    if stderr is None or round(count) < FEWEST_EFFECTIVE:
        return "too few"
    lead = score(before, popular) - score(before, ours)
    if abs(lead) <= stdtrit(count - 1, 1 - SIGNIFICANCE / 2) * stderr + 1e-12:
        return "noise"
    return "ours" if lead > 0 else "popular"


def popularity_list(
    coverage: Coverage,
    budget: float,
    to: float | None,
    exclude: Iterable[str] = (),
    platforms: Iterable[str] = (),
) -> dict[str, float]:
    """The rule of thumb's picks in order, each with the chance that it is raised to.

    It goes down the techniques by (actors that use it) x (rise), and takes each that it can still afford.
    """
    attack, reach = coverage.attack, reachable_chances(coverage, to, exclude, parents=True)
    chosen = find_platforms(attack, platforms)
    worth = {
        id_: attack.prevalence[id_] * (reach[id_] - coverage.detection[id_])
        for id_, technique in attack.techniques.items()
        if technique.runs_on(chosen) and not set(technique.tactics).issubset(UNSCORED_TACTICS)
    }
    picks, spent = {}, 0.0
    for id_ in sorted(worth, key=lambda id_: (-worth[id_], id_)):
        if worth[id_] > 0 and (total := spent + coverage.effort.get(id_, 1.0)) <= budget * (1 + 1e-9):
            picks[id_], spent = reach[id_], total
    return picks
