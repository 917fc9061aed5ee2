import math
import random
from statistics import fmean

import msgspec
import numpy as np
import pytest

import counterplay as cp
from counterplay.chains import held_out, replay
from counterplay.knowledge.attack import Actor, ThreatLayer, built_in_attack, without_campaigns
from counterplay.knowledge.habits import fingerprint, fitted_habits
from tests.support.chains import make_attack

TACTICS = {f"T100{number}": ["execution"] for number in range(1, 10)} | {
    "T1001.001": ["execution"],
    "T1001.002": ["execution"],
    "T1010": ["impact"],
}
USES = {
    "G1": ["T1001", "T1001.001", "T1002", "T1003", "T1010"],
    "G2": ["T1001.001", "T1002", "T1004", "T1010"],
    "G3": ["T1001.001", "T1002", "T1010"],
}
ATTACK = make_attack(TACTICS, USES)
OPTIONS = {"threats": list(USES), "novelty": 0, "to": 0.8, "budget": 1}


def covered(attack=ATTACK, **chances):
    scores = dict.fromkeys(attack.techniques, 0) | {id_.replace("_", "."): d for id_, d in chances.items()}
    return cp.coverage_from_scores(scores, attack=attack)


def set_of(**intrusions):
    return cp.IntrusionSet("ours", [cp.Intrusion(name, ids.split()) for name, ids in intrusions.items()])


def with_campaigns(**uses):
    campaigns = {id_: Actor(id_, id_, "campaign", uses=tuple(ids.split())) for id_, ids in uses.items()}
    group = msgspec.structs.replace(ATTACK.actors["G1"], campaigns=tuple(campaigns))
    return msgspec.structs.replace(ATTACK, actors=ATTACK.actors | campaigns | {"G1": group})


def test_a_case_worked_by_hand():
    # The list takes T1001.001 (3 actors x 0.8), and a plan for the layer can only take T1004.
    result = cp.backtest_plan(
        covered(T1002=0.5),
        set_of(a="T1001 T1002 T1005", b="T1001 T1001.001 T1004 T1005 T1010", c="T1002 T1004 T1006"),
        **OPTIONS | {"threats": ThreatLayer("mine", "mine", ("T1004",))},
    )
    assert [pick.technique for pick in (*result.plan, *result.popularity_list)] == ["T1004", "T1001.001"]
    (scored,) = result.sets
    # Today 0.5, 1 and 0.5 are missed. Ours leaves 0.5, 0.2 and 0.1. The bare T1001 is 3/4 T1001.001, so the
    # list leaves 0.5 x (1/4 + 3/4 x 0.2), 0.2 and 0.5.
    assert (scored.attacks, scored.ours, scored.popular) == pytest.approx((3, 0.8 / 2, 0.9 / 2))
    residuals = [0.3 + 0.05 * 0.5, 0 + 0.05 * 1, -0.4 + 0.05 * 0.5]
    assert scored.stderr == pytest.approx(math.sqrt(sum(at**2 for at in residuals) / (3 * 2)) / (2 / 3))
    assert (scored.verdict, scored.effective_attacks) == ("noise", pytest.approx(4 / 1.5))
    by_name = {item.name: item for item in scored.intrusions}
    a, b, c = (by_name[name] for name in "abc")
    assert scored.intrusions[0] is b and b.techniques == ("T1001.001", "T1004", "T1005")
    assert (a.meets_ours, a.meets_popular, c.meets_ours) == ((), ("T1001.001",), ("T1004",))
    # One chance of an alert keeps its mean. Two are missed together more often than their product says.
    assert (a.today.unseen, b.after_ours.unseen) == pytest.approx((0.5, 0.2), abs=1e-3)
    assert 0.11 < c.after_ours.unseen < 0.2 and c.after_ours.low < c.after_ours.unseen < c.after_ours.high
    assert scored.after_ours.unseen == pytest.approx(fmean(at.after_ours.unseen for at in (a, b, c)))


def test_the_scores_on_campaigns_equal_the_protocol_in_plain_code():
    attack, draw = built_in_attack(), random.Random(0)
    coverage = cp.coverage_from_scores({id_: draw.choice([0, 0, 0.1, 0.3]) for id_ in attack.techniques})
    result = cp.backtest_plan(coverage, to=0.8, threats="APT29")
    d, unscored = coverage.detection, {"reconnaissance", "resource-development", "exfiltration", "impact"}
    counts = [id_ for id_, technique in attack.techniques.items() if set(technique.tactics) - unscored]
    users = {id_: [at.kind for at in attack.actors.values() if id_ in at.uses] for id_ in attack.techniques}
    attacks = set()
    for used in (set(at.uses).intersection(counts) for at in attack.actors.values() if at.kind == "campaign"):
        attacks.add(frozenset(used - {id_[:5] for id_ in used if "." in id_}))
    attacks = [each for each in attacks if len(each) >= 5]

    def missed(plan):
        def chance(named):
            family = [id_ for id_ in users if id_.startswith(named)]
            return fmean([0.8 if at in plan else d[at] for at in family], [len(users[at]) for at in family])

        return fmean(math.prod(1 - chance(named) for named in each) for each in attacks)

    worth = {id_: sum(kind != "campaign" for kind in users[id_]) * (0.8 - d[id_]) for id_ in counts}
    popular = sorted(worth, key=lambda id_: (-worth[id_], id_))[:10]
    assert [pick.technique for pick in result.popularity_list] == popular
    (scored,) = result.sets
    assert scored.attacks == len(attacks) > 30
    assert scored.ours == pytest.approx(missed([pick.technique for pick in result.plan]) / missed([]))
    assert scored.popular == pytest.approx(missed(popular) / missed([]))


def test_the_standard_error_agrees_with_a_bootstrap():
    rng = np.random.default_rng(0)
    before = rng.beta(0.6, 2, 300)
    ours = before * 0.2 ** rng.poisson(1.2, 300)
    popular = np.where(rng.random(300) < 0.5, ours, before * 0.2 ** rng.poisson(0.8, 300))
    rows = rng.integers(0, 300, (4000, 300))
    differences = (ours - popular)[rows].sum(axis=1) / before[rows].sum(axis=1)
    assert replay.paired_stderr(before, ours, popular) == pytest.approx(differences.std(), rel=0.05)


@pytest.mark.parametrize(
    ("before", "ours", "popular", "verdict"),
    [
        ([1] * 6, [0.2] * 5 + [0.3], [1] * 6, "ours"),
        ([1] * 6, [1] * 6, [0.2] * 5 + [0.3], "popular"),
        ([1] * 6, [0.2] * 6, [0.2] * 6, "noise"),
        ([1] * 3, [0.2, 0.2, 0.6], [1, 1, 0.7], "noise"),  # 2.4 standard errors, but of three attacks
        ([1, 1], [0.2, 0.2], [1, 1], "too few"),
        ([1] + [1e-9] * 20, [0.2] + [1e-9] * 20, [1] + [1e-9] * 20, "too few"),
        ([1e-200] * 6, [2e-201] * 6, [1e-200] * 6, "ours"),
        ([0, 0], [0, 0], [0, 0], "too few"),
    ],
)
def test_a_winner_needs_enough_evidence(before, ours, popular, verdict):
    assert replay.verdict(*(np.array(at, float) for at in (before, ours, popular))) == verdict


def test_one_attack_has_no_standard_error_and_a_sure_alert_no_gain():
    (scored,) = cp.backtest_plan(covered(T1005=1), set_of(a="T1002 T1005 T1006"), **OPTIONS).sets
    assert (scored.ours, scored.popular, scored.stderr, scored.verdict) == (1, 1, None, "too few")


@pytest.mark.parametrize(
    ("changes", "options", "picks"),
    [
        ({}, {"budget": 3}, {"T1001.001": 0.8, "T1002": 0.8, "T1001": 0.8}),
        ({}, {"exclude": ["T1001"]}, {"T1002": 0.8, "T1003": 0.8}),
        ({"ceiling": {"T1001.001": 0.2, "T1002": 0.5}}, {}, {"T1002": 0.5, "T1001": 0.8}),
        ({"effort": {"T1002": 2, "T1001": 0.5}}, {}, {"T1001.001": 0.8, "T1001": 0.8}),
        ({}, {"to": 0}, {}),
    ],
)
def test_the_list_is_bound_as_the_plan_is(changes, options, picks):
    coverage = msgspec.structs.replace(covered(), **changes)
    listed = replay.popularity_list(coverage, **{"budget": 2, "to": 0.8} | options)
    assert list(listed.items()) == list(picks.items())


def test_the_list_keeps_to_the_platforms():
    coverage = cp.coverage_from_scores({"T1105": 0.1})
    picks = replay.popularity_list(coverage, 10, None, platforms=["iaas"])
    assert len(picks) == 10 and all("IaaS" in coverage.attack.techniques[id_].platforms for id_ in picks)


CAMPAIGNS = {
    "C1": "T1005 T1006 T1007 T1008 T1009",
    "C2": "T1004 T1006 T1007 T1008 T1009",
    "C3": "T1003 T1006 T1007 T1008 T1009",
    "C4": "T1006 T1007 T1008 T1009 T1010",
}


def test_neither_plan_learns_from_the_campaigns_that_score_it():
    attack, options = with_campaigns(**CAMPAIGNS), OPTIONS | {"budget": 3}
    assert "T1006" in replay.popularity_list(covered(attack), 3, 0.8)  # That must not carry over.
    result, blind = cp.backtest_plan(covered(attack), **options), covered(without_campaigns(attack))
    assert tuple(pick.technique for pick in result.plan) == cp.fix_first(blind, **options).techniques
    assert [pick.technique for pick in result.popularity_list] == ["T1001.001", "T1002", "T1001"]
    assert result.without_campaigns and result.sets[0].attacks == 3
    assert result.notes[-1].endswith("fewer than 5 scored techniques: C4.")


def test_a_named_campaign_shapes_the_plan_and_is_not_scored():
    result = cp.backtest_plan(covered(with_campaigns(**CAMPAIGNS)), **OPTIONS | {"threats": "c1"})
    assert result.plan[0].technique in CAMPAIGNS["C1"]
    assert sorted(item.name for item in result.sets[0].intrusions) == ["C2", "C3"]
    assert result.notes[-1].endswith("just these techniques: C1.")


def test_own_incidents_test_the_very_plan_of_fix_first():
    coverage, options = covered(with_campaigns(**CAMPAIGNS)), OPTIONS | {"budget": 4}
    result = cp.backtest_plan(coverage, set_of(a="T1002 T1005 T1006"), **options)
    assert {at.technique: at.detection_after for at in result.plan} == cp.fix_first(
        coverage, **options
    ).chances
    assert not result.without_campaigns


def test_whatever_is_left_out_is_named(monkeypatch):
    fitted = frozenset([fingerprint(["T1003", "T1005", "T1007"])])
    monkeypatch.setattr(
        held_out, "fitted_habits", lambda: msgspec.structs.replace(fitted_habits(), fitted_to=fitted)
    )
    attack = msgspec.structs.replace(ATTACK, revoked={"T1900": "T1006"}, deprecated=("T1901",))
    given = set_of(
        good="T1002 T1005 T1900 T1901 T1902",
        again="T1006 T1005 T1002 T1010",
        report="T1007 T1005 T1003",
        actor="T1004 T1002 T1001.001",
        late="T1010",
        short="T1002 T1005",
    )
    result = cp.backtest_plan(covered(attack), given, **OPTIONS)
    (scored,) = result.sets
    assert scored.attacks == 1
    assert {item.name: item.is_scored for item in scored.intrusions} == {"good": True, "short": False}
    assert [note.rpartition(": ")[2] for note in result.notes] == [
        *("T1900 -> T1006.", "T1901 in good.", "T1902 in good.", "again (as good).", "report."),
        *("actor (as G2).", "late.", "short."),
    ]


def test_a_short_incident_on_its_own_gets_an_answer():
    result = cp.backtest_plan(covered(), set_of(short="T1001.001 T1005"), **OPTIONS)
    assert (result.sets[0].attacks, result.sets[0].popular) == (1, pytest.approx(0.2))


def test_with_nothing_to_replay_it_says_why():
    with pytest.raises(cp.InputError, match=r"has no campaign with 5 .*`intrusions=`"):
        cp.backtest_plan(covered(), **OPTIONS)
    with pytest.raises(cp.InputError, match="are the test, and without them no group"):
        cp.backtest_plan(covered(with_campaigns(**CAMPAIGNS)))
    with pytest.raises(cp.InputError, match=r"(?s)no intrusion is left.*a \(as G2\)"):
        cp.backtest_plan(covered(), set_of(a="T1004 T1002 T1001.001"), **OPTIONS)


def test_the_reports_of_the_fit_are_recognised(corpus):
    from scripts.fit_habits import read_reports

    reports = [
        at
        for at in read_reports(corpus)
        if fingerprint(held_out.scored_techniques(built_in_attack(), at)) in fitted_habits().fitted_to
    ]
    given = cp.IntrusionSet("reports", [cp.Intrusion(str(at), ids) for at, ids in enumerate(reports)])
    assert len(reports) > 300
    with pytest.raises(cp.InputError, match="habits were fitted to"):
        held_out.cases_of(given, built_in_attack(), ())
