"""How easy each technique is to detect: a probit model with nested random effects.

The share of a round's teams that alert on a step is Phi(round + slope x log(1 + public rules) + tactic +
parent + technique + technique in that round + procedure). All teams of a round face the same steps, so their
own levels fall into the round's. The fit is by penalised quasi-likelihood (Breslow and Clayton, 1993).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from counterplay.core.arrays import Floats
from counterplay.knowledge.attack import Attack, Technique, parent_of
from scripts.detection.corpus import Round
from scripts.detection.estimates import Figure, log_loss, shift_to_rate

LASTING = ("tactic", "parent", "technique")  # the effects that carry over to another round
PASSING = ("technique in a round", "procedure")
VAGUE = 25.0  # the prior variance of a round's level and of the slope
TOLERANCE, MOST_STEPS = 1e-3, 200

Effect = tuple[str, str]  # its kind, and which one of that kind


@dataclass(frozen=True)
class Ease:
    """The posterior of the effects, which is normal."""

    rules: Mapping[str, int]
    columns: dict[Effect, int]
    mean: Floats
    covariance: Floats
    variances: dict[str, float]  # of each kind of effect

    def names(self, kind: str) -> list[str]:
        return [name for its_kind, name in self.columns if its_kind == kind]

    @property
    def slope(self) -> Figure:
        column = self.columns["slope", ""]
        return Figure(float(self.mean[column]), float(self.covariance[column, column] ** 0.5))

    def posterior(self, techniques: Sequence[Technique]) -> tuple[Floats, Floats]:
        """The mean and the error of each technique's probit in the latest round, over new procedures."""
        latest = max(key for key in self.columns if key[0] == "round")
        terms = [_terms(technique, self.rules) | {latest: 1.0} for technique in techniques]
        design = _design(terms, self.columns)
        untested = [
            sum(self.variances[key[0]] * weight**2 for key, weight in row.items() if key not in self.columns)
            for row in terms
        ]
        variance = ((design @ self.covariance) * design).sum(axis=1) + untested
        spread = np.sqrt(1 + sum(self.variances[kind] for kind in PASSING))
        return design @ self.mean / spread, np.sqrt(variance) / spread

    def probits(self, techniques: Sequence[Technique]) -> Floats:
        """Of each technique's chance of an alert, averaged over the posterior."""
        mean, error = self.posterior(techniques)
        return np.asarray(mean / np.sqrt(1 + error**2))


def _terms(technique: Technique, rules: Mapping[str, int]) -> dict[Effect, float]:
    return {
        ("slope", ""): float(np.log1p(rules.get(technique.id, 0))),
        **{("tactic", tactic): 1 / len(technique.tactics) for tactic in technique.tactics},
        ("parent", parent_of(technique.id)): 1.0,
        ("technique", technique.id): 1.0,
    }


def _design(terms: Sequence[dict[Effect, float]], columns: dict[Effect, int]) -> Floats:
    design = np.zeros((len(terms), len(columns)))
    for row, weights in zip(design, terms, strict=True):
        for key in weights.keys() & columns.keys():
            row[columns[key]] = weights[key]
    return design


def fit_ease(rounds: Sequence[Round], attack: Attack, rules: Mapping[str, int]) -> Ease:
    """`rules` counts each technique's public rules. If it is empty, the model has no such term."""
    terms = [
        _terms(attack.techniques[id_], rules)
        | {("round", round_.name): 1.0, ("technique in a round", f"{id_} {round_.name}"): 1.0}
        for round_ in rounds
        for id_ in round_.techniques
    ]
    columns = {key: column for column, key in enumerate(sorted({key for row in terms for key in row}))}
    design, kinds = _design(terms, columns), np.array([kind for kind, _ in columns])
    rate = np.concatenate([np.nanmean(round_.alerts, axis=0) for round_ in rounds])
    teams = np.concatenate([np.isfinite(round_.alerts).sum(axis=0) for round_ in rounds])

    variances = dict.fromkeys(LASTING + PASSING, 0.1)
    probit = np.zeros(len(rate))
    for _ in range(MOST_STEPS):
        chance, density = ndtr(probit), np.exp(-(probit**2) / 2) / np.sqrt(2 * np.pi)
        working = probit + (rate - chance) / density
        # Each step has a procedure of its own, so that effect joins the noise and needs no column.
        weight = 1 / (chance * (1 - chance) / (teams * density**2) + variances["procedure"])
        prior = np.array([variances.get(kind, VAGUE) for kind in kinds])
        covariance = np.linalg.inv((design.T * weight) @ design + np.diag(1 / prior))
        mean = covariance @ (design.T @ (weight * working))
        procedure = variances["procedure"] * weight * (working - design @ mean)

        # MacKay's update: the effects' sum of squares, over how many of them the data determine.
        determined = 1 - np.diag(covariance) / prior
        leverage = weight * ((design @ covariance) * design).sum(axis=1)
        sums = {
            kind: (np.sum(mean[kinds == kind] ** 2), np.sum(determined[kinds == kind])) for kind in variances
        } | {"procedure": (np.sum(procedure**2), variances["procedure"] * np.sum(weight * (1 - leverage)))}
        variances = {kind: max(float(squares / count), 1e-4) for kind, (squares, count) in sums.items()}

        before, probit = probit, design @ mean + procedure
        if np.abs(probit - before).max() < TOLERANCE:
            return Ease(rules, columns, mean, covariance, variances)
    raise ArithmeticError("the fit of the techniques' effects did not converge")


def step_probits(ease: Ease, round_: Round, attack: Attack) -> Floats:
    """For each step of any round, moved so as to predict that round's overall rate."""
    probits = ease.probits([attack.techniques[id_] for id_ in round_.techniques])
    return probits + shift_to_rate(probits, round_.alerts)


def reach_tables(ease: Ease, attack: Attack, shift: float) -> tuple[dict[str, Any], dict[str, Any]]:
    """The figures of `Reach`, and their errors. `shift` leads from the latest round to the reference level.

    A figure is one error below its estimate, so that doubt about a technique counts against it.
    """

    def figure(technique: Technique) -> tuple[float, float]:
        (mean,), (error,) = ease.posterior([technique])
        low, high = ndtr([mean + shift - error, mean + shift + error]).tolist()
        return round(low, 2), round((high - low) / 2, 2)

    return _tables(ease, attack, figure)


def effect_table(ease: Ease, attack: Attack) -> dict[str, Any]:
    """`Measured.effects`: each estimate itself, less the mean over the tested techniques."""
    mean = ease.probits([attack.techniques[id_] for id_ in ease.names("technique")]).mean()
    return _tables(ease, attack, lambda one: (round(float(ease.probits([one])[0] - mean), 2), 0.0))[0]


def _tables(
    ease: Ease, attack: Attack, figure: Callable[[Technique], tuple[float, float]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    def stand_in(id_: str, tactics: tuple[str, ...]) -> Technique:
        return Technique(f"{id_}.untested", "", tactics)

    known = attack.techniques
    tables = {
        "techniques": {id_: figure(known[id_]) for id_ in ease.names("technique")},
        "parents": {
            id_: figure(stand_in(id_, known[id_].tactics))
            for id_ in ease.names("parent")
            if id_ in attack.children
        },
        "tactics": {key: figure(stand_in("", (key,))) for key in ease.names("tactic")},
    }
    overall = figure(stand_in("", ("untested",)))
    values, errors = (
        {"overall": overall[part]}
        | {name: {key: pair[part] for key, pair in table.items()} for name, table in tables.items()}
        for part in (0, 1)
    )
    return values, errors


def step_losses(round_: Round, probits: Floats) -> Floats:
    """Each step's log-loss, summed over the teams. A team's level is taken from its other scenario."""
    losses = np.zeros(len(probits))
    for scenario in np.unique(round_.scenarios):
        here = round_.scenarios == scenario
        for alerts in round_.alerts:
            level = shift_to_rate(probits[~here], alerts[None, ~here])
            losses[here] += np.nan_to_num(log_loss(alerts[here], ndtr(probits[here] + level)))
    return losses
