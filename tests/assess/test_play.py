import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.builders.stages import Branch, Stage, stage_chances, staged_net

CHANCES = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 1)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1e-4, 0.3, 10]), CHANCES), max_size=4), CHANCES, CHANCES, CHANCES
)
def test_the_integral_is_the_exact_solvers_answer(others, success, give_up, block):
    stage = Stage("stage", "", [Branch(f"b{at}", "", *each) for at, each in enumerate([(0.2, 0.5), *others])])
    solved = cp.solve(staged_net([stage], success=success, give_up=give_up, block=block)).players
    passed, blocks = stage_chances(stage, cp.PlaySettings(0, success, give_up, block))
    wanted = solved["Attacker"].goal_probability, solved["Defender"].goal_probability
    assert (passed, sum(blocks.values())) == pytest.approx(wanted, abs=1e-11)


def test_with_every_technique_on_offer_the_play_agrees_with_the_simulator(examples):
    coverage, play = cp.read_coverage(examples / "coverage.csv"), cp.PlaySettings(branches=0)
    found = cp.run_assessment(coverage, threats="APT29", play=play, budget=0)
    net, episodes = cp.net_from_chain(coverage, threats="APT29", play=play), 200_000
    staged = {stage.tactic for stage in found.play.today.stages}
    chain = [step for step in found.chains.actors[0].steps if step.tactic in staged]
    leading = cp.Strategy(
        "Attacker", cp.Rule({f"{step.tactic}/{step.technique}/attempt": 10 for step in chain})
    )
    for outcome, strategies in ((found.play.today_by_habit, []), (found.play.today, [leading])):
        played = cp.simulate(net, episodes=episodes, strategies=strategies).players
        for share, player in ((outcome.reached, "Attacker"), (outcome.blocked, "Defender")):
            assert share.value == pytest.approx(played[player].goal_probability, abs=4 * 0.5 / episodes**0.5)


def test_the_page_has_one_figure_for_an_attack_by_habit(demo):
    assert demo.play.today_by_habit.reached.value == pytest.approx(demo.adaptation.by_habit, rel=1e-12)
