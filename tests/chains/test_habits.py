import numpy as np
import pytest

import counterplay as cp
from benchmarks import backtest
from counterplay.knowledge.attack import built_in_attack
from counterplay.knowledge.habits import fitted_habits
from scripts import fit_habits


def test_the_fit_recovers_the_lengths_of_simulated_attacks():
    draw, means = np.random.default_rng(0), np.outer([0.5, 2, 6], [1, 2, 0.5, 1, 3])
    counts = draw.poisson(means[draw.choice(3, 5000, p=[0.5, 0.3, 0.2])]).astype(float)
    belongs = fit_habits.lengths_of(counts)
    assert belongs.mean(axis=0) == pytest.approx([0.5, 0.3, 0.2], abs=0.03)
    assert fit_habits.mean_steps(belongs, counts) == pytest.approx(means, rel=0.15)


def test_a_technique_that_reports_favour_becomes_a_habit():
    usual = [{"T1078", "T1047", "T1105", "T1040", "T1570", "T1005", "T1041", "T1486"}] * 30
    lifts = [fit_habits.fit([frozenset(at | more) for at in usual]).lift for more in (set(), {"T1113"})]
    assert lifts[1]["T1113"] > 3 * lifts[0]["T1113"]


def test_the_shipped_habits_are_the_fit(corpus):
    refitted, shipped = fit_habits.fit(fit_habits.read_reports(corpus)), fitted_habits()
    stages = built_in_attack().tactics
    assert refitted.fitted_to == shipped.fitted_to and refitted.lift == pytest.approx(shipped.lift, rel=0.02)
    assert refitted.steps(stages) == pytest.approx(shipped.steps(stages), abs=0.002)


def test_the_advice_beats_the_popularity_list(corpus):
    reports, coverages = fit_habits.read_reports(corpus), list(backtest.read_coverages(corpus).values())
    held_out = [fit_habits.scored(report) for report in reports if fit_habits.is_held_out(report)]
    habits = fit_habits.fit([report for report in reports if not fit_habits.is_held_out(report)])
    plans = backtest.advice(coverages, habits)
    on_reports, *_ = backtest.over_the_list(
        lambda coverage: backtest.missed(coverage, held_out), coverages, plans
    )
    on_gaps, _, lists_own = backtest.over_the_list(backtest.yardstick, coverages, plans)
    assert on_reports < 0.95 and on_gaps < 0.9 and lists_own == pytest.approx(0.773, abs=0.001)


def test_another_domain_is_told_what_was_measured_elsewhere(corpus):
    ics = cp.read_attack(corpus / "attack/ics-18.1.json.gz")
    plan = cp.fix_first(cp.coverage_from_scores({}, attack=ics), threats=["Sandworm Team"], budget=3)
    assert plan.unseen_after < 1 and any("Enterprise domain" in note for note in plan.notes)
