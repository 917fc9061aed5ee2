import pytest
from hypothesis import given, strategies as st

from counterplay.knowledge.attack import built_in_attack
from counterplay.knowledge.coverage import Evidence
from counterplay.knowledge.evidence import coverage_of
from counterplay.knowledge.measured import measured
from counterplay.knowledge.rules import Rule, credits, rule_chances
from counterplay.knowledge.scales import Scale
from tests.support.scales import PRESENT, with_rules

ATTACK, PART = built_in_attack(), measured().parent_credit


def rule(tags, *platforms):
    return Rule("A", "a.yml", "Sigma", "a", tuple(tags.split()), platforms)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("T1110", {"T1110": 1} | {f"T1110.00{at}": PART for at in (1, 2, 3, 4)}),
        ("T1110 T1110.003", {"T1110.003": 1}),
        ("T1086 T1059.001", {"T1059.001": 1}),
        ("T1086 T1059", {"T1059.001": 1}),
        ("T1685 T1685.001", {"T1562.002": 1}),
        ("T1685", {"T1562": 1, "T1562.001": 1, "T1562.006": 1}),
    ],
)
def test_credits(tags, expected):
    assert credits(rule(tags), ATTACK) == expected


def test_a_bare_parent_earns_nothing_for_another_platforms_sub_technique():
    earned = credits(rule("T1059", "Windows"), ATTACK)
    assert (earned["T1059.001"], earned.get("T1059.002")) == (PART, None)


@pytest.mark.parametrize(
    ("scale", "times", "expected"),
    [("count", 2, with_rules(2 * PART)), ("presence", 2, 2 * PART * PRESENT), ("presence", 1000, PRESENT)],
)
def test_parts_of_rules_add_up(scale, times, expected):
    chances = rule_chances([rule("T1110")] * times, Scale.parse(scale), ATTACK)
    assert 0 < chances["T1110.003"] == pytest.approx(expected)


RULES = st.builds(
    lambda tags, platforms: rule(" ".join(tags), *platforms),
    st.lists(st.sampled_from(["T1059", "T1059.001", "T1086", "T1059.004", "T1685", "T1562"]), min_size=1),
    st.lists(st.sampled_from(["Windows", "Linux"]), min_size=1, unique=True),
)


@given(st.lists(RULES, min_size=2, max_size=6), st.sampled_from(["count", "presence"]))
def test_one_more_rule_never_lowers_a_chance(rules, scale):
    before, after = (
        coverage_of(Evidence(rules=tuple(some), scale=Scale.parse(scale)), ATTACK)
        for some in (rules[1:], rules)
    )
    for old, new in (
        (before.detection, after.detection),
        (before.by_platform["Linux"], after.by_platform["Linux"]),
    ):
        assert all(new[id_] >= chance for id_, chance in old.items())
