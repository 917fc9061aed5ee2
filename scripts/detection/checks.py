"""The fits, scored on data that they were not fitted to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack
from scripts.detection import counts, outcomes
from scripts.detection.corpus import LabRun, Round, public_rules, read_lab_run, read_rounds
from scripts.detection.dependence import fit_dependence, repeats_missed, runs_missed
from scripts.detection.ease import effect_table, fit_ease, step_losses, step_probits
from scripts.detection.estimates import Figure, ratio

RECENT = 2  # the early rounds have so many misses that they would hide the later ones' errors
RUN_LENGTHS = (3, 5, 8)
UNFITTED_CURVE = 0.7, 0.65


@dataclass(frozen=True)
class HeldOut:
    """A round, and what the other rounds predict of it. Only its overall rate is its own."""

    round: Round
    probits: Floats
    level: float
    repeat: float
    effects: dict[str, Any]
    is_new: Floats  # 1 for each step whose technique no other round has


def hold_out(rounds: Sequence[Round], attack: Attack, rules: Mapping[str, int]) -> list[HeldOut]:
    found = []
    for held in rounds:
        others = [round_ for round_ in rounds if round_ is not held]
        ease = fit_ease(others, attack, rules)
        level, repeat = fit_dependence([(round_, step_probits(ease, round_, attack)) for round_ in others])
        is_new = np.isin(held.techniques, ease.names("technique"), invert=True).astype(np.float64)
        probits, effects = step_probits(ease, held, attack), effect_table(ease, attack)
        found.append(HeldOut(held, probits, level.value, repeat.value, effects, is_new))
    return found


def _over_teams(shares: Sequence[Floats]) -> Figure:
    observed, predicted = np.concatenate(shares).T
    return ratio(observed, predicted, np.arange(len(observed)).astype(str))


def runs_ratio(held: Sequence[HeldOut], length: int, *, dependent: bool) -> Figure:
    """Runs of misses, observed over predicted."""
    return _over_teams([runs_missed(one.round, one.probits, one.level * dependent, length) for one in held])


def repeats_ratio(held: Sequence[HeldOut], *, dependent: bool) -> Figure:
    """Misses of two uses of one technique, observed over predicted."""
    return _over_teams([repeats_missed(one.round, one.probits, one.repeat * dependent) for one in held])


def losses(held: Sequence[HeldOut], *, by_technique: bool = True) -> Floats:
    return np.concatenate([step_losses(one.round, one.probits * by_technique) for one in held])


def mean_loss(held: Sequence[HeldOut], summed: Floats, *, only_new: bool = False) -> Figure:
    """`losses`, or a difference of them, for one team and step. Its error is over techniques."""
    teams = np.concatenate([np.isfinite(one.round.alerts).sum(axis=0) for one in held])
    chosen = np.concatenate([one.is_new for one in held]) if only_new else 1.0
    return ratio(summed * chosen, teams * chosen, np.concatenate([one.round.techniques for one in held]))


def report(corpus: Path, attack: Attack) -> Iterator[str]:
    yield from _scale_lines(read_lab_run(corpus, attack))
    yield "Log-loss of `count` on held-out techniques, by the credit that a bare parent earns"
    for credit in 0, 0.04, 0.1, 0.25, 0.5, 1:
        run = read_lab_run(corpus, attack, credit)
        yield f"  {credit}: {counts.mean_loss(run, counts.cross_validated(run)['count'])}"
    rounds, rules = read_rounds(corpus, attack, "alert"), public_rules(corpus, attack)
    held = hold_out(rounds, attack, {})
    yield from _dependence_lines(held)
    yield from _ease_lines(held, hold_out(rounds, attack, rules))
    yield f"  slope on log(1 + public rules), in all rounds: {fit_ease(rounds, attack, rules).slope}"
    yield from _test_lines(held, attack)


def tested_losses(one: HeldOut, attack: Attack) -> Floats:
    return outcomes.losses(one.round, outcomes.figures_of(one.level, one.repeat, one.effects), attack)


def _test_lines(held: Sequence[HeldOut], attack: Attack) -> Iterator[str]:
    yield "One scenario as tests, log-loss on the other: the team's rate, ours, and the gain"
    summed = {one.round.name: tested_losses(one, attack) for one in held}
    for name, pool in ({"all rounds": held} | {f"round {one.round.name}": [one] for one in held}).items():
        rate, ours = np.concatenate([summed[one.round.name] for one in pool], axis=1)
        yield f"  {name}: {', '.join(str(mean_loss(pool, each)) for each in (rate, ours, rate - ours))}"


def _scale_lines(run: LabRun) -> Iterator[str]:
    chances = counts.cross_validated(run) | {"count=0.7,0.65": counts.curve(run.rules, *UNFITTED_CURVE)}
    yield "The lab's run, by rules tagged: tests, share with any alert, share with a tagged rule's"
    yield f"  0: {(run.rules == 0).sum()}, {run.alerts[run.rules == 0].mean():.2f}, 0.00"
    for low, high in pairwise((0, 1, 3, 6, 11, 31, np.inf)):
        tests = (run.rules > 0) & (low <= run.rules) & (run.rules < high)
        shares = f"{run.alerts[tests].mean():.2f}, {run.tagged_alerts[tests].mean():.2f}"
        yield f"  {low or 'above 0'} to under {high:.0f}: {tests.sum()}, {shares}"
    for clip in 0.01, 0.001:
        yield f"Log-loss on held-out techniques, and the gain on a constant, with chances clipped at {clip}"
        for name, predicted in chances.items():
            gain = counts.gain(run, predicted, chances["constant"], clip)
            yield f"  {name}: {counts.mean_loss(run, predicted, clip)}, {gain}"


def _dependence_lines(held: Sequence[HeldOut]) -> Iterator[str]:
    yield f"Held-out misses, observed over predicted: runs of {RUN_LENGTHS}, and two uses of a technique"
    pools = {"all rounds": held, f"the last {RECENT}": held[-RECENT:]}
    for name, pool in (pools | {f"round {one.round.name}": [one] for one in held}).items():
        for model, dependent in ("dependent", True), ("independent", False):
            ratios = [runs_ratio(pool, length, dependent=dependent) for length in RUN_LENGTHS]
            ratios.append(repeats_ratio(pool, dependent=dependent))
            yield f"  {name}, {model}: {', '.join(map(str, ratios))}"


def _ease_lines(held: Sequence[HeldOut], with_rules: Sequence[HeldOut]) -> Iterator[str]:
    alone, fitted, ruled = losses(held, by_technique=False), losses(held), losses(with_rules)
    yield "Log-loss on held-out rounds: all steps, and those of techniques that no other round has"
    for name, summed in {
        "the team's level alone": alone,
        "with the technique's effects": fitted,
        "their gain": alone - fitted,
        "the further gain from counting public rules": fitted - ruled,
    }.items():
        yield f"  {name}: {mean_loss(held, summed)}, {mean_loss(held, summed, only_new=True)}"
