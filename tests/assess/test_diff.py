import random

import msgspec
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.assess.refit import on_later_scales
from counterplay.knowledge.coverage import Row, build_coverage, combine
from counterplay.knowledge.scales import Scale
from tests.support.assessments import as_first_model
from tests.support.chains import make_attack
from tests.support.scales import with_rules

FIRST = {"count": "count=0.7,0.65", "presence": "presence=0.3"}
IDS = ["T1001", "T1001.001", "T1001.002", "T1002"]
SMALL = make_attack(dict.fromkeys(IDS, "a"), {"G1": IDS})


def with_coverage(assessment, coverage, **options):
    """`run_assessment` would spend its time on parts that `diff` does not explain."""
    chains = cp.rank_chains(coverage, **options)
    return msgspec.structs.replace(assessment, coverage=coverage.summary(), chains=chains, inputs=())


def from_sources(sources, attack=SMALL, *, is_first=False):
    """Each source is a scale and its scores, where text such as "30%" states a chance."""

    def built(scale, scores):
        rows = [
            Row(id_, id_, chance=int(score[:-1]) / 100) if isinstance(score, str) else Row(id_, id_, score)
            for id_, score in scores.items()
        ]
        return build_coverage(rows, Scale.parse(FIRST.get(scale, scale) if is_first else scale), attack)

    return combine([built(*source) for source in sources])


def changes(old_sources, new_sources):
    old, new = from_sources(old_sources, is_first=True).summary(), from_sources(new_sources).summary()
    moved = on_later_scales(old, old.detection, new)
    return {
        id_: (chance, new.detection[id_]) for id_, chance in moved.items() if chance != new.detection[id_]
    }


def source(scale, scores):
    stated = st.sampled_from(["30%", "32%", "70%"])
    return st.tuples(st.just(scale), st.dictionaries(st.sampled_from(IDS), scores | stated))


@settings(max_examples=400)
@given(
    st.lists(
        source("count", st.integers(0, 6) | st.integers(0, 300))
        | source("presence", st.integers(0, 1))
        | source("dettect", st.integers(0, 5))
        | source("probability", st.floats(0, 1)),
        min_size=1,
        max_size=3,
    )
)
def test_a_refit_alone_changes_no_technique(sources):
    assert changes(sources, sources) == {}


@pytest.mark.parametrize("others", [[], [("dettect", {"T1001": 2})]])
def test_a_lost_rule_shows_through_a_refit(others):
    found = changes([("count", {"T1002": 5}), *others], [("count", {"T1002": 4}), *others])
    assert found == {"T1002": pytest.approx((with_rules(5), with_rules(4)))}


def test_more_rules_are_a_gain_although_the_saved_chance_fell():
    found = changes([("count", {"T1002": 2})], [("count", {"T1002": 5})])
    assert found == {"T1002": pytest.approx((with_rules(2), with_rules(5)))}


def test_stated_chances_are_compared_as_they_are():
    sources = [("probability", {"T1002": 0.7}), ("dettect", {"T1001": 2})]
    assert changes(sources, [("probability", {"T1002": 0.5}), sources[1]]) == {"T1002": (0.7, 0.5)}


@pytest.mark.parametrize("awareness", [0, 0.25, 1])
def test_each_of_hundreds_of_effects_is_exact(demo, awareness):
    draw, ids = random.Random(0), list(demo.coverage.detection)
    first, second = ({id_: draw.choice([0, 0.2, 0.2, 0.6, 1]) for id_ in ids} for _ in range(2))
    old, new = (
        with_coverage(demo, cp.coverage_from_scores(at), awareness=awareness, platforms=("Windows", "Linux"))
        for at in (first, second)
    )
    found = cp.diff_assessments(old, new)
    assert len(found.techniques) > 300
    assert (found.by_coverage, found.by_assumptions) == (
        pytest.approx(found.unseen_new - found.unseen_old),
        0,
    )
    for change in (*found.techniques[:4], *found.techniques[50::100]):
        undone = cp.coverage_from_scores(second | {change.technique: change.old})
        unseen = cp.rank_chains(undone, awareness=awareness, platforms=("Windows", "Linux")).unseen
        assert change.effect == pytest.approx(found.unseen_new - unseen, abs=1e-12)


def test_a_chance_that_no_longer_rests_on_a_scale_is_a_change_of_coverage(demo):
    def assessed(stated):
        sources = [("count", {"T1105": 2, "T1047": 3}), ("probability", stated)]
        return with_coverage(demo, from_sources(sources, cp.read_attack()), threats="APT29")

    found = cp.diff_assessments(assessed({}), assessed({"T1105": 0.9}))
    assert found.by_assumptions == 0
    assert [item.effect for item in found.techniques] == [pytest.approx(found.unseen_new - found.unseen_old)]


def test_the_last_line_and_its_advice_are_compared_too():
    old = cp.run_assessment(cp.coverage_from_scores({}), threats="FIN7", budget=1)
    done = old.fixes.last_line.chances
    found = cp.diff_assessments(
        old, cp.run_assessment(cp.coverage_from_scores(done), threats="FIN7", budget=1)
    )
    assert (found.fixes_done, found.by_coverage) == (tuple(done), 0)
    assert found.last_line.new == pytest.approx(old.fixes.last_line.unseen_after)


def test_across_the_change_of_model_the_same_files_are_the_same_coverage(demo):
    stricter = msgspec.structs.replace(demo.coverage, detection=demo.coverage.detection | {"T1105": 0.99})
    old = as_first_model(msgspec.structs.replace(demo, coverage=stricter))
    assert cp.diff_assessments(old, demo).techniques == ()
    (change,) = cp.diff_assessments(msgspec.structs.replace(old, inputs=()), demo).techniques
    assert change.technique == "T1105"


@pytest.mark.parametrize(
    ("rules", "options", "code"),
    [
        (5, "--fail-if-worse --fail-above 1%", 0),
        (9, "--fail-if-worse --fail-above 1%", 0),
        (5, "--fail-above 0.01%", 1),  # The old share was above it too.
        (1, "--fail-if-worse", 1),
        (1, "--fail-above 1%", 1),
        (1, "--fail-above 100%", 0),
    ],
)
def test_across_the_change_of_model_only_a_real_loss_fails(cli, demo, rules, options, code):
    def assessed(scale, count):
        coverage = cp.coverage_from_scores({"T1105": count, "T1059.001": 3}, scale=scale)
        return with_coverage(demo, coverage, threats="APT29")

    old, new = as_first_model(assessed(FIRST["count"], 5)), assessed("count", rules)
    for name, assessment in (("old", old), ("new", new)):
        cp.write_report(assessment, name)
    ended, out, _ = cli(f"diff old new {options}")
    assert (ended, "The model changed" in out) == (code, True)
    for found in (cp.diff_assessments(new, old), cp.diff_assessments(old, new)):
        assert (found.model_changed, found.by_coverage, found.by_assumptions) == (True, None, None)
        assert [(at.technique, at.effect) for at in found.techniques] == [("T1105", None)] * (rules != 5)
    assert (found.is_worse, found.actors) == (rules < 5, ())
