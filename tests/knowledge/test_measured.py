import msgspec
import numpy as np
import pytest

import counterplay as cp
from counterplay.knowledge.attack import Technique, built_in_attack
from counterplay.knowledge.measured import measured, missed_at, reach_basis, within_reach
from counterplay.knowledge.scales import DEFAULT_FIGURES, Scale

LEVELS, WEIGHTS = np.polynomial.hermite_e.hermegauss(61)
WEIGHTS /= WEIGHTS.sum()


def matrix(tactics_by_id, revoked=None):
    techniques = {id_: Technique(id_, id_, tactics) for id_, tactics in tactics_by_id.items()}
    return msgspec.structs.replace(built_in_attack(), techniques=techniques, revoked=revoked or {})


@pytest.mark.parametrize("correlation", [0, 0.25, 0.6])
def test_a_level_leaves_the_mean_chance_as_it_is(correlation):
    detection = np.array([0.9, 0, 0.01, 0.37, 1, 0.37])
    assert WEIGHTS @ missed_at(detection, correlation, LEVELS) == pytest.approx(1 - detection, abs=1e-8)


def test_two_even_chances_are_both_missed_as_sheppards_formula_says():
    both = WEIGHTS @ missed_at(np.array([0.5, 0.5]), 0.5, LEVELS).prod(axis=1)
    assert both == pytest.approx(1 / 4 + np.arcsin(0.5) / (2 * np.pi))


def test_more_in_common_means_more_correlation():
    assert 0 < measured().level < measured().level_and_scale < measured().repeat < 1


def test_a_technique_takes_the_figure_of_the_nearest_thing_that_was_tested():
    reach, tactics = measured().reach, measured().reach.tactics
    attack = matrix(
        {
            "T1003.001": ("made-up",),
            "T1003.999": ("made-up",),
            "T9001": ("collection",),
            "T9002": ("collection", "execution"),
            "T9003": ("made-up",),
            "T9004": (),
        }
    )
    assert list(within_reach(attack).values()) == [
        reach.techniques["T1003.001"],
        reach.parents["T1003"],
        tactics["collection"],
        pytest.approx((tactics["collection"] + tactics["execution"]) / 2, abs=0.0051),
        reach.overall,
        reach.overall,
    ]
    assert " ".join(reach_basis(attack).values()) == "technique parent tactic tactic overall overall"


def test_techniques_that_a_later_release_merges_pass_on_the_lower_figure():
    attack = matrix({"T9001": ("execution",)}, revoked={"T1005": "T9001", "T1003.001": "T9001"})
    assert within_reach(attack) == {"T9001": measured().reach.techniques["T1005"]}


def test_techniques_differ_in_what_is_within_reach():
    reach = within_reach(built_in_attack())
    assert max(reach["T1005"], reach["T1573.001"]) < 0.4 < 0.85 < reach["T1003.001"]
    assert reach["T1566.003"] < 0.6 < np.median(list(reach.values())) < 0.8


@pytest.mark.parametrize("name", ["enterprise-12.1", "ics-18.1", "mobile-17.1"])
def test_every_technique_of_a_real_matrix_has_a_whole_percentage(corpus, name):
    attack = cp.read_attack(corpus / f"attack/{name}.json.gz")
    reach = within_reach(attack)
    assert reach.keys() == attack.techniques.keys()
    assert all(0 < chance < 1 and float(f"{chance:.2f}") == chance for chance in reach.values())


def test_the_manual_gives_the_default_scales(examples):
    page = (examples.parent / "docs/coverage.md").read_text(encoding="utf-8")
    assert [name for name in DEFAULT_FIGURES if f"`{Scale.parse(name)}`" not in page] == []
