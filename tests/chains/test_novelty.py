import msgspec
import numpy as np
import pytest

import counterplay as cp
from counterplay.chains.profile import inferred_techniques
from counterplay.knowledge import likeness
from counterplay.knowledge.likeness import likeness_of
from counterplay.reproduce.chains.holdout import weighted_factors
from tests.support.graphs import two_families


@pytest.fixture(scope="module")
def coverage(examples):
    return cp.read_coverage(examples / "coverage.csv")


def test_an_actor_gains_the_techniques_of_its_own_family():
    attack = two_families()
    actors = list(attack.actors.values())
    for actor, gained in zip(actors, inferred_techniques(attack, actors, 1 / 3), strict=True):
        assert len(gained) == 3 and not set(gained) & set(actor.uses)
        assert len({int(id_[-1]) % 2 for id_ in (*gained, *actor.uses)}) == 1


def test_an_actor_is_scored_as_if_the_fit_had_left_it_out(monkeypatch):
    monkeypatch.setattr(likeness, "RECENCY", 0)
    fitted = likeness_of(two_families())
    kernel = (fitted.traits @ fitted.traits.T) ** likeness.SHARPNESS
    refitted = kernel[0, 1:] @ np.linalg.solve(kernel[1:, 1:] + likeness.RIDGE * np.eye(79), fitted.used[1:])
    np.testing.assert_allclose(fitted.of_known([0])[0], refitted, atol=1e-9)


def test_novelty_is_the_plain_model_on_a_wider_repertoire(coverage):
    attack = coverage.attack
    actor = cp.rank_chains(coverage, threats="APT1", novelty=0.5, awareness=1).actors[0]
    uses = (*attack.actors[actor.id].uses, *actor.inferred)
    wider = msgspec.structs.replace(attack.actors[actor.id], uses=uses)
    plain = msgspec.structs.replace(attack, actors=attack.actors | {actor.id: wider})
    same = cp.rank_chains(
        msgspec.structs.replace(coverage, attack=plain), threats="APT1", novelty=0, awareness=1
    )
    assert actor.inferred and actor.unseen == pytest.approx(same.unseen, rel=0.01)


def test_novelty_adds_no_habit_and_never_flatters(coverage):
    reaches = [cp.rank_chains(coverage, novelty=novelty).reach for novelty in (0, 0.15, 1)]
    habit, half, aware = (
        [level.still_unseen[-1] for level in levels] for levels in zip(*reaches, strict=True)
    )
    assert habit == pytest.approx([habit[0]] * 3)
    assert half[0] < half[1] < half[2] and aware[0] < aware[1] < aware[2]


@pytest.mark.parametrize("branches", [0, 1, 5])
def test_an_inferred_chain_can_be_played(coverage, branches):
    assessment = cp.run_assessment(
        coverage, threats="APT1", novelty=3, awareness=1, play=cp.PlaySettings(branches)
    )
    assert set(assessment.chains.actors[0].chain) & set(assessment.chains.actors[0].inferred)
    assert assessment.play.today.reached.value > 0.9 * assessment.play.today_by_habit.reached.value > 0


def test_what_is_not_documented_is_marked_everywhere(coverage):
    attack, options = coverage.attack, {"threats": "APT29", "novelty": 1, "play": cp.PlaySettings(0)}
    for actor in cp.rank_chains(coverage, novelty=1).actors:
        documented = attack.repertoire(attack.actors[actor.id])
        assert [step.inferred for step in actor.steps] == [id_ not in documented for id_ in actor.chain]
    documented = attack.repertoire(attack.actors["G0016"])
    for pick in cp.fix_first(coverage, threats="APT1", novelty=3, awareness=1, budget=8).picks:
        assert not (pick.actors and pick.inferred_for)
    assert any(
        pick.inferred_for for pick in cp.fix_first(coverage, threats="APT1", novelty=3, awareness=1).picks
    )
    attempts = [
        at for at in cp.net_from_chain(coverage, **options).transitions if at.name.endswith("/attempt")
    ]
    marks = ["(inferred)" in at.description for at in attempts]
    assert any(marks) and marks == [at.name.split("/")[1] not in documented for at in attempts]


def test_no_novelty_adds_nothing(coverage):
    assert not any(actor.inferred for actor in cp.rank_chains(coverage, novelty=0).actors)
    with pytest.raises(cp.InputError, match="the novelty is negative"):
        cp.rank_chains(coverage, novelty=-1)


def test_the_peers_least_squares_step_is_numpys():
    draw = np.random.default_rng(0)
    used, others = (draw.random((1, 30)) < 0.3) * 1.0, draw.normal(size=(30, 4))
    roots = np.sqrt(np.where(used[0], 1, 0.1))
    rows = np.vstack([others * roots[:, None], np.sqrt(2) * np.eye(4)])
    expected = np.linalg.lstsq(rows, np.append(used[0] * roots, np.zeros(4)))[0]
    np.testing.assert_allclose(weighted_factors(used, others, unused=0.1, ridge=2)[0], expected)
