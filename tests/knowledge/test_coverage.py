import pytest
from hypothesis import given, strategies as st

import counterplay as cp
from counterplay.knowledge.coverage import Row, build_coverage
from counterplay.knowledge.remap import BEFORE_V19
from counterplay.knowledge.scales import Scale
from tests.support.scales import PRESENT, with_rules

# T1136 has exactly three sub-techniques. T1086 and T1073 are revoked, and T1685 is from v19.
IDS = [
    "T1136",
    "T1136.001",
    "T1136.002",
    "T1059",
    "T1059.001",
    "T1086",
    "T1073",
    "T1574.001",
    "T1685",
    "T1562",
]


def detection(scores, scale="probability"):
    return cp.coverage_from_scores(scores, scale=scale).detection


@pytest.mark.parametrize(
    ("scale", "score", "chance"),
    [
        ("percent", 45, 0.45),
        ("count", 2, with_rules(2)),
        ("count=0.9,0.5", 1, 0.45),
        ("dettect", -1, 0),
        ("dettect", 0, 0),
        ("dettect", 4, 0.8),
        ("presence", 100, PRESENT),
        ("presence=0.5", 1, 0.5),
        ("presence", 0, 0),
    ],
)
def test_scales(scale, score, chance):
    assert detection({"T1105": score}, scale)["T1105"] == pytest.approx(chance)


@pytest.mark.parametrize(
    ("scale", "score"), [("probability", 1.5), ("count", -1), ("count", 1.5), ("dettect", 6)]
)
def test_a_score_off_its_scale_is_refused(scale, score):
    with pytest.raises(cp.InputError, match="T1105: the score"):
        detection({"T1105": score}, scale)


@pytest.mark.parametrize(
    ("scale", "cause"),
    [("precent", "'percent'"), ("count=1", r"like count=0\.\d+,0\.\d+"), ("presence=2", "0 and 1")],
)
def test_a_bad_scale_is_refused(scale, cause):
    with pytest.raises(cp.InputError, match=cause):
        detection({"T1105": 1}, scale)


def test_an_unlisted_parent_takes_the_mean_of_its_children():
    assert detection({"T1136.001": 0.9})["T1136"] == pytest.approx(0.3)


def test_a_rating_passes_down_to_unlisted_children_only():
    found = detection({"T1136": 0.2, "T1136.001": 0.9})
    assert (found["T1136"], found["T1136.001"], found["T1136.002"]) == (0.2, 0.9, 0.2)


def test_a_count_does_not_pass_down_but_lifts_the_parent():
    found = detection({"T1136": 1, "T1136.001": 99, "T1136.002": 99}, "count")
    assert (found["T1136"], found["T1136.003"]) == (pytest.approx(2 * with_rules(99) / 3), 0)


def test_revocations_are_followed_to_the_end_and_counts_add():
    coverage = cp.coverage_from_scores({"T1073": 1, "T1574.002": 2, "T1574.001": 3}, scale="count")
    assert coverage.detection["T1574.001"] == pytest.approx(with_rules(6))
    assert coverage.remapped == {"T1073": ("T1574.001",), "T1574.002": ("T1574.001",)}


def test_ratings_of_an_old_and_a_new_id_give_the_lowest():
    coverage = cp.coverage_from_scores({"T1073": 0.4, "T1574.001": 0.3})
    assert coverage.detection["T1574.001"] == 0.3
    assert "Scores that disagree, where the lowest counts: T1574.001." in coverage.notes


@pytest.mark.parametrize(("is_rule", "chance"), [(False, 0.1), (True, 0.9)])
def test_repeated_ratings_give_the_worst_and_rules_the_best(is_rule, chance):
    rows = [
        Row("", "T1059.001", 0.9, ceiling=1, effort=1, is_rule=is_rule),
        Row("", "T1086", chance=0.1, ceiling=0.95, effort=3, is_rule=is_rule),
    ]
    coverage = build_coverage(rows, Scale.parse("probability"), cp.read_attack())
    found = [table["T1059.001"] for table in (coverage.detection, coverage.ceiling, coverage.effort)]
    assert found == [chance, 0.95, 3]


def test_v19_ids_are_carried_back():
    coverage = cp.coverage_from_scores(dict.fromkeys(BEFORE_V19, 1), scale="presence")
    assert coverage.remapped == BEFORE_V19
    assert coverage.detection["T1562.006"] == coverage.detection["T1070.001"] == PRESENT


def test_every_id_that_was_changed_or_lost_is_in_the_notes():
    coverage = cp.coverage_from_scores({"T1086": 1, "T1689": 1, "T1043": 1, "T9999": 1, "T1059.099": 1})
    assert set(coverage.not_understood) == {"T1043", "T9999", "T1059.099"}
    assert all(id_ in " ".join(coverage.notes) for id_ in [*coverage.not_understood, "T1086", "T1689"])
    assert coverage.detection["T1059.003"] == 0


@given(
    st.dictionaries(st.sampled_from(IDS), st.integers(0, 5)),
    st.sampled_from(IDS),
    st.sampled_from(["count", "presence", "dettect", "percent"]),
)
def test_adding_or_improving_a_detection_never_makes_the_result_worse(scores, improved, scale):
    before = cp.coverage_from_scores(scores, scale=scale)
    # Under a rating, a row below the value that it inherits is a downgrade, so go to the top of the range.
    score = 5 if before.scale.is_rating else scores.get(improved, 0) + 1
    after = cp.coverage_from_scores(scores | {improved: score}, scale=scale)
    assert all(after.detection[id_] >= chance for id_, chance in before.detection.items())
    assert (
        cp.rank_chains(after, threats="APT29").unseen
        <= cp.rank_chains(before, threats="APT29").unseen + 1e-15
    )


@pytest.mark.parametrize(
    ("scale", "basis", "words"),
    [
        ("count", "measured", "(measured on a lab's"),
        ("presence", "measured", "(measured on a lab's"),
        ("dettect", "assumed", "(assumed"),
        ("legend", "assumed", "(assumed"),
        ("count=0.7,0.65", "stated", "0.7 x (1 - 0.65^n) (your own"),
        ("legend=0.1,0.2,0.3", "stated", "(your own"),
        ("percent", "stated", "(your own"),
    ],
)
def test_a_note_says_where_a_scales_figures_come_from(scale, basis, words):
    coverage = cp.coverage_from_scores({"T1105": 1}, scale=scale)
    assert coverage.scale.basis == basis
    assert words in coverage.notes[0]
