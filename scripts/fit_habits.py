"""Fit the attacker's habits to threat reports, and write them into the package."""

import gzip
import json
import os
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import msgspec
import numpy as np

from counterplay.chains.model import AttackerModel, build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.core.arrays import Floats
from counterplay.core.io.outputs import write_atomically
from counterplay.knowledge.attack import LATE_TACTICS, UNSCORED_TACTICS, built_in_attack, without_campaigns
from counterplay.knowledge.habits import Habits, Length, fingerprint
from counterplay.knowledge.intrusion import meanings, techniques_of

TABLE = Path(__file__).parents[1] / "src/counterplay/knowledge/data/habits.json"
CREDIT = (
    "Fitted to the threat reports that the Center for Threat-Informed Defense gathered for its Technique "
    "Inference Engine (Apache-2.0)."
)
FEWEST_TECHNIQUES = 5
LENGTHS = 3
PRIOR = 0.2  # the weight of ATT&CK's counts beside the reports' in how common a technique is
ROUNDS = 12  # Stopping early keeps the lifts of rare techniques near 1.
STRETCH = 1.0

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
    # ATT&CK's campaigns are the default backtest, so they stay out of the fit.
    attack, flat = without_campaigns(built_in_attack()), Habits((Length(1, {"": 1}),), {})
    models = [
        build_model(attack, AttackerProfile(novelty=0), late=late, habits=flat) for late in (False, True)
    ]
    uses = [_uses(reports, model) for model in models]
    counts = [
        used @ (model.serves / model.serves.sum(axis=0)).T for used, model in zip(uses, models, strict=True)
    ]
    belongs = _lengths(counts[0])
    shares, lift, steps = (
        belongs.mean(axis=0),
        dict[str, float](),
        [dict[str, float]() for _ in range(LENGTHS)],
    )
    for model, used, count in zip(models, uses, counts, strict=True):
        means = _mean_steps(belongs, count)
        lifts = _lifts(
            model,
            used.mean(axis=0),
            np.array([attack.prevalence[at] for at in model.techniques]),
            shares,
            means,
        )
        lift |= {id_: float(f"{value:.3g}") for id_, value in zip(model.techniques, lifts, strict=True)}
        for row, mean in zip(steps, means, strict=True):
            row |= {
                stage.key: round(float(value) * STRETCH, 3)
                for stage, value in zip(model.stages, mean, strict=True)
            }
    lengths = tuple(Length(round(float(share), 3), row) for share, row in zip(shares, steps, strict=True))
    return Habits(lengths, dict(sorted(lift.items())), frozenset(fingerprint(scored(at)) for at in reports))


def _uses(reports: Sequence[Report], model: AttackerModel) -> Floats:
    """[report, technique]. A bare parent is spread over what it may mean."""
    column, uses = (
        {id_: at for at, id_ in enumerate(model.techniques)},
        np.zeros((len(reports), len(model.techniques))),
    )
    attack = without_campaigns(built_in_attack())
    for row, report in zip(uses, reports, strict=True):
        for id_, share in (item for named in sorted(report) for item in meanings(attack, named).items()):
            if id_ in column:
                row[column[id_]] += share
    return uses


def _lengths(counts: Floats) -> Floats:
    """[report, length]: how far it belongs there, by EM for a mixture of Poisson counts."""
    belongs = np.zeros((len(counts), LENGTHS))
    for length, rows in enumerate(np.array_split(np.argsort(counts.sum(axis=1), kind="stable"), LENGTHS)):
        belongs[rows, length] = 1
    for _ in range(200):
        means = _mean_steps(belongs, counts)
        logs = counts @ np.log(means).T - means.sum(axis=1) + np.log(belongs.mean(axis=0))
        belongs = np.exp(logs - logs.max(axis=1, keepdims=True))
        belongs /= belongs.sum(axis=1, keepdims=True)
    return belongs


def _mean_steps(belongs: Floats, counts: Floats) -> Floats:
    """[length, stage], with one average report added to each length."""
    return np.asarray((belongs.T @ counts + counts.mean(axis=0)) / (belongs.sum(axis=0)[:, None] + 1))


def _lifts(model: AttackerModel, seen: Floats, users: Floats, shares: Floats, steps: Floats) -> Floats:
    """Scale each technique until the groups together use it about as often as the reports do."""
    wanted, lifts = (1 - PRIOR) * seen + PRIOR * users * seen.sum() / users.sum(), np.ones(len(seen))
    for _ in range(ROUNDS):
        habit = model.habit * lifts
        used = shares @ -np.expm1(-steps @ (habit / habit.sum(axis=2, keepdims=True))).mean(axis=0)
        lifts *= np.clip((wanted + 1e-4) / (used + 1e-4), 0.5, 2) ** 0.7
    # Only ratios within a stage count. A technique that is new, and so has no lift, should be a typical one.
    return np.asarray(lifts / np.median(lifts))


def table_text(habits: Habits) -> str:
    table = {"credit": CREDIT, **msgspec.to_builtins(habits, order="deterministic")}
    return (
        "{\n"
        + ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in table.items())
        + "\n}\n"
    )


if __name__ == "__main__":
    write_atomically({TABLE: table_text(fit(read_reports(Path(os.environ["COUNTERPLAY_CORPUS"]))))})
