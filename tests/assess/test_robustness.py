import pytest

import counterplay as cp


def test_each_reading_is_the_plan_for_the_scale_with_those_odds():
    scores = dict.fromkeys(list(cp.read_attack().techniques)[::2], 1)
    scores |= dict.fromkeys(cp.read_attack().children, 1)  # so that no parent is a mean
    options = {"threats": ["APT29"], "budget": 4}
    found = cp.run_assessment(cp.coverage_from_scores(scores, scale="presence=0.5"), **options).robustness
    for reading, chance in zip(found.readings, (0.25, 0.75), strict=True):
        plan = cp.fix_first(cp.coverage_from_scores(scores, scale=f"presence={chance}"), **options)
        assert (reading.unseen_before, reading.best_after) == pytest.approx(
            (plan.unseen_before, plan.unseen_after)
        )
        assert reading.best_after <= reading.unseen_after * (1 + 1e-9)


def test_advice_that_rests_on_one_score_does_not_survive():
    """Under the high reading it is detected better than a new detection would be."""
    techniques = cp.read_attack().techniques
    scores = dict.fromkeys(techniques, 0.8) | {"T1105": 0.7}
    found = cp.run_assessment(cp.coverage_from_scores(scores), threats=["APT29"], budget=1).robustness
    assert (found.top, found.survives, found.readings[1].dropped) == (("T1105",), False, ("T1105",))
