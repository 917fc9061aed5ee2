import itertools
import json

import msgspec
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.chains import fix_search
from counterplay.knowledge.attack import ThreatLayer
from counterplay.knowledge.measured import within_reach
from tests.support.chains import brute_force_fix, make_attack, plain_unseen, random_attack


def random_case(draw):
    attack = random_attack(draw)
    ids = list(attack.techniques)
    coverage = cp.coverage_from_scores(
        {id_: draw.choice([0, 0, 0.3, draw.random(), 1]) for id_ in ids[1:]}, attack=attack
    )
    if draw.random() < 0.5:
        effort = {id_: draw.choice([0, 0.5, 1, 1, 2, 3]) for id_ in ids}
        coverage = msgspec.structs.replace(
            coverage, effort=effort, ceiling={id_: draw.random() for id_ in ids[::3]}
        )
    coverage = msgspec.structs.replace(coverage, scaled=frozenset(ids[: draw.choice([0, 2, 9])]))
    return coverage, {
        "awareness": draw.choice([0, 0.5, 1]),
        "budget": draw.randint(0, 5),
        "to": draw.choice([0.8, 1]),
    }


@settings(max_examples=200)
@given(st.randoms(use_true_random=True))
def test_it_equals_brute_force(draw):
    coverage, options = random_case(draw)
    actors = list(coverage.attack.actors)
    plan = cp.fix_first(coverage, threats=actors, novelty=0, **options)
    raised = coverage.detection | {pick.technique: pick.detection_after for pick in plan.picks}
    assert plan.unseen_after == pytest.approx(
        brute_force_fix(coverage, actors, **options), rel=1e-8, abs=1e-12
    )
    assert plan.unseen_after == pytest.approx(
        plain_unseen(coverage.attack, actors, raised, options["awareness"], coverage.scaled)
    )
    assert plan.gap == 0
    assert plan.unseen_after <= plan.unseen_greedy * (1 + 1e-8)
    assert sum(pick.effort for pick in plan.picks) <= options["budget"]
    assert sum(pick.gain for pick in plan.picks) == pytest.approx(plan.unseen_before - plan.unseen_after)


def test_a_search_cut_short_keeps_an_honest_gap(monkeypatch):
    coverage, options = (
        cp.coverage_from_scores({}),
        {"threats": ["APT28", "FIN7", "Turla"], "awareness": 1, "budget": 12, "to": 0.8},
    )
    best = cp.fix_first(coverage, **options)
    monkeypatch.setattr(fix_search, "WORK_LIMIT", 1)
    cut = cp.fix_first(coverage, **options)
    assert best.gap == 0 < cut.gap
    assert cut.unseen_after - cut.gap <= best.unseen_after <= cut.unseen_after <= cut.unseen_greedy


def test_it_closes_a_stage_that_needs_several_techniques_at_once():
    tactics = {"T1001": "a", "T1002": "a", "T1003": "a", "T1004": "b", "T1005": "c", "T1006": "d"}
    scores = {"T1004": 0.75, "T1005": 0.75, "T1006": 0.7}
    coverage = cp.coverage_from_scores(scores, attack=make_attack(tactics, {"G1": list(tactics)}))
    plan = cp.fix_first(coverage, threats="G1", awareness=1, budget=3, to=0.8)
    assert sorted(plan.techniques) == ["T1001", "T1002", "T1003"]
    assert plan.unseen_after < 0.8 * plan.unseen_greedy
    assert set(plan.picks[0].together_with) == set(plan.techniques[1:])
    assert plan.picks[0].alternative.technique == "T1006"


def test_sure_alerts_on_everything_leave_nothing_unseen():
    coverage = cp.coverage_from_scores(
        {"T1001": 0.5}, attack=make_attack({"T1001": "ab", "T1002": "b"}, {"G1": ["T1001", "T1002"]})
    )
    plan = cp.fix_first(coverage, threats="G1", to=1)
    assert (plan.unseen_after, plan.after_high, len(plan.picks)) == (0, 0, 2)


def test_each_technique_reaches_its_own_chance_unless_the_user_says(write):
    coverage = cp.read_coverage(write("technique,detection,ceiling\nT1082,0,0.95\nT1105,0,0.6\n"))
    own, reach = cp.fix_first(coverage), within_reach(coverage.attack) | {"T1082": 0.95, "T1105": 0.6}
    assert "T1082" in own.chances and own.chances.items() <= reach.items()
    assert {pick.technique for pick in own.picks if pick.basis == "stated"} <= {"T1082", "T1105"}
    stated = cp.fix_first(coverage, to=0.7).chances
    assert stated.pop("T1105") == 0.6 and set(stated.values()) == {0.7}


def test_a_parent_with_sub_techniques_is_never_advised():
    coverage = cp.coverage_from_scores({})
    plan = cp.fix_first(coverage, budget=2, threats=[ThreatLayer("own", "own", ("T1059", "T1003", "T1027"))])
    assert plan.picks and coverage.attack.children.keys().isdisjoint(plan.techniques)


def test_the_last_line_has_its_own_picks():
    plan = cp.fix_first(cp.coverage_from_scores({}), platforms=["Windows"])
    late = plan.last_line
    assert "T1490" in late.techniques and late.unseen_after < late.unseen_before == pytest.approx(1)
    assert {stage for pick in late.picks for stage in pick.stages} == {"Exfiltration", "Impact"}
    entered = cp.fix_first(cp.coverage_from_scores(late.chances), platforms=["Windows"])
    assert entered.last_line.unseen_before <= late.unseen_after + 1e-12
    assert entered.techniques == plan.techniques


def test_each_pick_explains_itself(examples):
    coverage = cp.read_coverage(examples / "coverage.csv")
    pick = cp.fix_first(coverage, budget=1, platforms=["Windows"]).picks[0]
    runner_up = cp.fix_first(coverage, budget=1, platforms=["Windows"], exclude=[pick.technique])
    assert (pick.alternative.technique,) == runner_up.techniques
    assert pick.alternative.unseen_after == pytest.approx(runner_up.unseen_after)
    assert "WinEventLog:Sysmon" in pick.log_sources
    assert not any(source.startswith("auditd") for source in pick.log_sources)
    assert pick.actors and pick.strategies


def test_excluding_a_parent_excludes_its_children():
    coverage = cp.coverage_from_scores({})
    assert "T1059.003" in cp.fix_first(coverage).techniques
    assert not [
        id_ for id_ in cp.fix_first(coverage, exclude=["t1059,T1105"]).techniques if id_[:5] in "T1059 T1105"
    ]
    with pytest.raises(cp.InputError, match="cannot exclude T9999"):
        cp.fix_first(coverage, exclude=["T9999"])


def test_entering_the_picks_in_a_sheet_delivers_the_gain(write, examples):
    text = (examples / "coverage.csv").read_text()
    plan = cp.fix_first(cp.read_coverage(write(text)))
    text = "".join(row for row in text.splitlines(True) if row.split(",")[0] not in plan.techniques)
    text += "".join(f"{pick.technique},{pick.detection_after}\n" for pick in plan.picks)
    assert (
        cp.rank_chains(cp.read_coverage(write(text))).unseen <= plan.unseen_after + 1e-12 < plan.unseen_before
    )


@pytest.mark.parametrize("scale", ["count", "presence", "dettect"])
def test_entering_the_picks_in_a_layer_delivers_the_gain(write, scale):
    rows = [{"techniqueID": id_, "score": 2} for id_ in ("T1059", "T1021.002", "T1685", "T1086", "T1105")]
    plan = cp.fix_first(cp.read_coverage(write({"techniques": rows}), scale=scale))
    assert "metadata item named detection" in plan.notes[-1]
    rows += [
        {"techniqueID": id_, "metadata": [{"name": "detection", "value": f"{chance:.0%}"}]}
        for id_, chance in plan.chances.items()
    ]
    entered = cp.read_coverage(write(json.dumps({"techniques": rows})), scale=scale)
    assert cp.rank_chains(entered).unseen <= plan.unseen_after + 1e-12 < plan.unseen_before


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_with_novelty_it_equals_every_pair(draw):
    attack = random_attack(draw)
    scores = {id_: draw.random() for id_ in attack.techniques}
    options = {"threats": attack.actors, "novelty": 1, "awareness": draw.choice([0.5, 1])}

    def unseen(pair):
        raised = scores | {id_: max(scores[id_], 0.8) for id_ in pair}
        return cp.rank_chains(cp.coverage_from_scores(raised, attack=attack), **options).unseen

    plan = cp.fix_first(cp.coverage_from_scores(scores, attack=attack), budget=2, to=0.8, **options)
    assert plan.unseen_after == pytest.approx(min(map(unseen, itertools.combinations(scores, 2))))
