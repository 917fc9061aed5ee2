"""Fit the attacker's habits to threat reports, and write them into the package."""

import gzip
import json
import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np

from counterplay.chains.build import build_model
from counterplay.chains.held_out import campaigns_of
from counterplay.chains.model import AttackerModel
from counterplay.chains.profile import AttackerProfile
from counterplay.core.arrays import Floats
from counterplay.core.io.outputs import write_atomically
from counterplay.knowledge.attack import (
    LATE_TACTICS,
    UNSCORED_TACTICS,
    Attack,
    built_in_attack,
    without_campaigns,
)
from counterplay.knowledge.habits import Habits, Length, fingerprint
from counterplay.knowledge.intrusion import meanings, techniques_of
from counterplay.knowledge.platforms import COMPANIONS

TABLE = Path(__file__).parents[1] / "src/counterplay/knowledge/data/habits.json"
CREDIT = (
    "Fitted to the threat reports that the Center for Threat-Informed Defense gathered for its Technique "
    "Inference Engine (Apache-2.0)."
)
FEWEST_TECHNIQUES = 5
ALIKE = 0.6  # the Jaccard overlap above which a report is taken to describe a campaign
LENGTHS = 3
PRIOR = 0.2  # the weight of ATT&CK's counts beside the reports' in how common a technique is
ROUNDS = 12  # of scaling; more gained nothing in cross-validation
RARE = 0.01  # Techniques in a smaller share of the reports than this are hardly scaled.

Report = frozenset[str]


def read_reports(corpus: Path) -> list[Report]:
    """Each with its late techniques too. Of those that agree up to exfiltration, the first is kept."""
    attack, reports = built_in_attack(), dict[Report, Report]()
    records = json.loads(gzip.decompress((corpus / "evidence/intrusion_reports.json.gz").read_bytes()))
    for record in records["reports"]:
        whole = techniques_of(attack, record["mitre_techniques"], set(UNSCORED_TACTICS) - set(LATE_TACTICS))
        reports.setdefault(scored(whole), whole)
    return [whole for early, whole in reports.items() if len(early) >= FEWEST_TECHNIQUES]


def scored(report: Report) -> Report:
    return techniques_of(built_in_attack(), report, UNSCORED_TACTICS)


def is_held_out(report: Report) -> bool:
    """A third of the reports played no part in any choice of the model's form or settings."""
    return sha256(" ".join(sorted(scored(report))).encode()).digest()[0] % 3 == 0


def fit(reports: Sequence[Report]) -> Habits:
    # ATT&CK's campaigns are the default backtest, so they stay out of the fit, and so do reports on them.
    campaigns = [scored(frozenset(at.techniques)) for at in campaigns_of(built_in_attack()).intrusions]
    reports = [report for report in reports if not _retells(scored(report), campaigns)]
    attack, flat = without_campaigns(built_in_attack()), Habits((Length(1, {"": 1}),), {})
    early, late = (
        build_model(
            attack, AttackerProfile(platforms=tuple(COMPANIONS), novelty=0), late=is_late, habits=flat
        )
        for is_late in (False, True)
    )
    belongs = lengths_of(_counts(_uses(reports, early, attack), early))
    shares, lift, steps = belongs.mean(axis=0), dict[str, float](), dict[str, Floats]()
    for model in (early, late):
        uses, users = (
            _uses(reports, model, attack),
            np.array([attack.prevalence[at] for at in model.techniques]),
        )
        means = mean_steps(belongs, _counts(uses, model))
        steps |= {stage.key: mean for stage, mean in zip(model.stages, means.T, strict=True)}
        lift |= dict(
            zip(model.techniques, _lifts(model, uses.mean(axis=0), users, shares, means), strict=True)
        )
    return Habits(
        tuple(
            Length(round(float(share), 3), {key: round(float(means[at]), 3) for key, means in steps.items()})
            for at, share in enumerate(shares)
        ),
        {id_: float(f"{value:.3g}") for id_, value in lift.items()},
        frozenset(fingerprint(scored(report)) for report in reports),
    )


def _retells(report: Report, campaigns: Sequence[Report]) -> bool:
    return any(len(report & campaign) > ALIKE * len(report | campaign) for campaign in campaigns)


def _uses(reports: Sequence[Report], model: AttackerModel, attack: Attack) -> Floats:
    """[report, technique]. A bare parent is spread over what it may mean."""
    column = {id_: at for at, id_ in enumerate(model.techniques)}
    uses = np.zeros((len(reports), len(column)))
    for row, report in zip(uses, reports, strict=True):
        for id_, share in (item for named in sorted(report) for item in meanings(attack, named).items()):
            if id_ in column:
                row[column[id_]] += share
    return uses


def _counts(uses: Floats, model: AttackerModel) -> Floats:
    """[report, stage]. A technique is shared out among its stages."""
    return np.asarray(uses @ (model.serves / model.serves.sum(axis=0)).T)


def lengths_of(counts: Floats) -> Floats:
    """[report, length]: how far it belongs there, by EM for a mixture of Poisson counts."""
    belongs = np.zeros((len(counts), LENGTHS))
    for length, rows in enumerate(np.array_split(np.argsort(counts.sum(axis=1), kind="stable"), LENGTHS)):
        belongs[rows, length] = 1
    for _ in range(200):
        means = mean_steps(belongs, counts)
        logs = counts @ np.log(means).T - means.sum(axis=1) + np.log(belongs.mean(axis=0))
        belongs = np.exp(logs - logs.max(axis=1, keepdims=True))
        belongs /= belongs.sum(axis=1, keepdims=True)
    return belongs


def mean_steps(belongs: Floats, counts: Floats) -> Floats:
    """[length, stage], with one average report added to each length."""
    return np.asarray((belongs.T @ counts + counts.mean(axis=0)) / (belongs.sum(axis=0)[:, None] + 1))


def _lifts(model: AttackerModel, seen: Floats, users: Floats, shares: Floats, steps: Floats) -> Floats:
    """Scale each technique until the groups together use it about as often as the reports do."""
    wanted, lifts = (1 - PRIOR) * seen + PRIOR * users * seen.sum() / users.sum(), np.ones(len(seen))
    for _ in range(ROUNDS):
        habit = model.habit * lifts
        drawn = -np.expm1(-steps @ (habit / habit.sum(axis=2, keepdims=True).clip(1e-300)))
        used = shares @ np.average(drawn, axis=0, weights=model.weight)
        lifts *= np.clip((wanted + RARE) / (used + RARE), 0.5, 2) ** 0.7
    # Only ratios within a stage count. A technique that is new, and so has no lift, should be a typical one.
    return np.asarray(lifts / np.median(lifts))


def table_text(habits: Habits) -> str:
    table = {"credit": CREDIT, **msgspec.to_builtins(habits, order="deterministic")}
    return (
        "{\n"
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
        + "\n}\n"
    )


def describe(reports: Sequence[Report], habits: Habits, resamples: int = 50) -> None:
    """Print the fit, with standard errors from resampled reports."""

    def figures(fitted: Habits) -> Floats:
        steps = np.array([list(length.steps.values()) for length in fitted.lengths])
        return np.concatenate([fitted.shares, steps.sum(axis=1), fitted.shares @ steps])

    draw = np.random.default_rng(0)
    again = [
        fit([reports[at] for at in draw.integers(len(reports), size=len(reports))]) for _ in range(resamples)
    ]
    names = [
        *(f"{what} of length {number}" for what in ("share", "steps") for number in range(1, LENGTHS + 1)),
        *(f"steps in {key}" for key in habits.lengths[0].steps),
    ]
    print(f"{len(habits.fitted_to)} of {len(reports)} reports")
    for name, value, error in zip(
        names, figures(habits), np.std(list(map(figures, again)), axis=0), strict=True
    ):
        print(f"{name}: {value:.2f} +- {error:.2f}")


if __name__ == "__main__":
    all_reports = read_reports(Path(os.environ["COUNTERPLAY_CORPUS"]))
    write_atomically({TABLE: table_text(shipped := fit(all_reports))})
    describe(all_reports, shipped)
