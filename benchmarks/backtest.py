"""Fix-first's advice on real intrusions that played no part in the fit, beside the popularity list."""

import csv
import math
from functools import partial

import numpy as np

import counterplay as cp
from benchmarks.measure import heading, row
from counterplay.chains.build import build_model
from counterplay.chains.fix import plan_fixes
from counterplay.chains.held_out import cases_of
from counterplay.chains.profile import AttackerProfile, threat_actors
from counterplay.chains.replay import missed, popularity_list
from counterplay.core import defaults
from counterplay.core.progress import silent
from counterplay.knowledge.attack import UNSCORED_TACTICS, built_in_attack
from counterplay.knowledge.likeness import usage
from scripts import fit_habits

PICKS, TO, RESAMPLES = 10, 0.8, 1000
ATTACK = built_in_attack()
STAGES = [tactic.key for tactic in ATTACK.tactics if tactic.key not in UNSCORED_TACTICS]


def read_coverages(corpus):
    with (corpus / "evidence/backtest_coverages.csv").open() as file:
        rows = list(csv.DictReader(file))
    names = list(rows[0])[1:]
    return {
        name: cp.coverage_from_scores({at["technique"]: float(at[name]) for at in rows}) for name in names
    }


def read_incidents(corpus):
    cases, _ = cases_of(cp.read_intrusions(corpus / "flows"), ATTACK, ())
    return [case.techniques for case in cases if case.is_scored]


def yardstick(coverage):
    """For each actor, the chance of passing all ten stages, each by the technique that is detected least.

    At a stage with nothing documented, it picks by the count of users. This was the model of release 0.2.
    """
    detection, users, passed = coverage.detection, ATTACK.prevalence, []
    stages = [[id_ for id_ in users if stage in ATTACK.techniques[id_].tactics] for stage in STAGES]
    by_habit = [
        np.average([1 - detection[at] for at in ids], weights=[users[at] for at in ids]) for ids in stages
    ]
    for own in map(ATTACK.repertoire, threat_actors(ATTACK, ())):
        passed.append(
            math.prod(
                max((1 - detection[id_] for id_ in own.intersection(ids)), default=usual)
                for ids, usual in zip(stages, by_habit, strict=True)
            )
        )
    return np.array(passed)


def advice(coverages, habits=None, awareness=defaults.AWARENESS):
    models = (
        build_model(ATTACK, AttackerProfile(awareness=awareness).against(at), habits=habits)
        for at in coverages
    )
    return [
        plan_fixes(*pair, PICKS, TO, (), silent).techniques for pair in zip(coverages, models, strict=True)
    ]


def over_the_list(replay, coverages, plans):
    """The plans' mean score over the popularity list's, its standard error, and the list's own score."""
    ours, listed, today = (
        np.array(
            [replay(at.raised(dict.fromkeys(plan, TO))) for at, plan in zip(coverages, each, strict=True)]
        )
        for each in (plans, [popularity_list(at, PICKS, TO) for at in coverages], [()] * len(coverages))
    )
    count = today.shape[1]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = np.vstack([np.ones(count), draws]).T
    ours, listed = ((after @ weights / (today @ weights)).mean(axis=0) for after in (ours, listed))
    return ours[0] / listed[0], (ours / listed)[1:].std(), listed[0]


def run(corpus, _scratch):
    if corpus is None:
        print("The backtest needs the corpus.")
        return
    named, reports = read_coverages(corpus), fit_habits.read_reports(corpus)
    coverages, flows = list(named.values()), read_incidents(corpus)
    held_out = [fit_habits.scored(report) for report in reports if fit_habits.is_held_out(report)]
    habits = fit_habits.fit([report for report in reports if not fit_habits.is_held_out(report)])

    sets = f"{len(held_out)} held-out reports", f"{len(flows)} flows", "The ten-stage attacker"
    heading("Left unseen, over the popularity list's", "Awareness", *sets)
    for awareness in (0, defaults.AWARENESS, 0.5, 1):
        apart, plans = (advice(coverages, each, awareness) for each in (habits, None))
        scores = [
            over_the_list(partial(missed, attacks=held_out), coverages, apart),
            over_the_list(partial(missed, attacks=flows), coverages, plans),
            over_the_list(yardstick, coverages, plans),
        ]
        row(awareness, *(f"{ratio:.2f} ± {error:.2f}" for ratio, error, _ in scores))
    row("The list's own score", *(f"{own:.3f}" for *_, own in scores))

    everywhere = AttackerProfile(awareness=0).against(cp.coverage_from_scores({}))
    by_habit = build_model(ATTACK, everywhere, habits=habits)
    heading("Unseen by habit, with independent misses", "Coverage", "The model", "Held-out reports")
    for name, coverage in named.items():
        miss, seen = 1 - by_habit.detection(coverage)[:, :, None], missed(coverage, held_out)
        row(
            name,
            f"{by_habit.unseen(miss)[0]:.3f}",
            f"{seen.mean():.3f} ± {seen.std() / len(seen) ** 0.5:.3f}",
        )

    heading(
        "What attacks look like",
        "Attacks",
        "Techniques, quartiles",
        "All ten stages",
        "Lateral movement",
        "Collection",
    )
    for name, attacks in (
        ("The model's", _drawn(by_habit, 5000)),
        *zip(sets, (held_out, flows), strict=False),
    ):
        touched = usage(
            STAGES, [{key for id_ in at for key in ATTACK.techniques[id_].tactics} for at in attacks]
        )
        shares = (
            touched.all(axis=1),
            *(touched[:, STAGES.index(key)] for key in ("lateral-movement", "collection")),
        )
        sizes = np.percentile(list(map(len, attacks)), [25, 50, 75])
        row(name, ", ".join(f"{size:.0f}" for size in sizes), *(f"{share.mean():.0%}" for share in shares))


def _drawn(model, count):
    draw = np.random.default_rng(0)
    rows, lengths = (
        draw.choice(len(model.weight), count, p=model.weight / model.weight.sum()),
        draw.choice(len(model.shares), count, p=model.shares),
    )
    uses = (
        draw.poisson(model.steps[length] @ model.habit[at]) for at, length in zip(rows, lengths, strict=True)
    )
    return [{model.techniques[at] for at in np.flatnonzero(used)} for used in uses if used.any()]
