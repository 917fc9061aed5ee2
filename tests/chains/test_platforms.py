import itertools

import msgspec
import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.chains.build import build_model
from counterplay.chains.profile import AttackerProfile
from counterplay.knowledge.coverage import Evidence
from counterplay.knowledge.evidence import coverage_of
from counterplay.knowledge.rules import Rule
from tests.support.chains import plain_unseen, random_attack

HOSTS = ("Linux", "Windows")


def rule(technique, *platforms, title=None):
    title = title or f"{technique} {platforms}"
    return Rule(title, f"{title}.yml", "Sigma", title, (technique,), platforms)


def with_rules(*rules, attack=None):
    return coverage_of(Evidence(rules=rules), attack or cp.read_attack())


def random_team(draw):
    attack = random_attack(draw)
    techniques = {
        id_: msgspec.structs.replace(item, platforms=draw.choice([HOSTS, HOSTS[:1], HOSTS[1:]]))
        for id_, item in attack.techniques.items()
    }
    used = next(iter(attack.prevalence))
    techniques[used] = msgspec.structs.replace(techniques[used], platforms=HOSTS)
    rules = [rule(draw.choice(list(techniques)), draw.choice(HOSTS), title=str(at)) for at in range(12)]
    return with_rules(*rules, attack=msgspec.structs.replace(attack, techniques=techniques))


@settings(max_examples=50)
@given(st.randoms(use_true_random=True), st.floats(0, 1))
def test_it_is_a_mixture_of_attacks_on_one_platform_each(draw, awareness):
    coverage = random_team(draw)
    attack = coverage.attack
    model = build_model(attack, AttackerProfile(tuple(attack.actors), HOSTS, awareness, 0))
    expected = 0
    for actor, setting, weight in zip(model.actor_of, model.setting_of, model.weight, strict=True):
        (name,), id_ = model.settings[setting], model.actors[actor].id
        expected += weight * plain_unseen(
            attack, [id_], coverage.by_platform[name], awareness, coverage.scaled, name
        )
    ranking = cp.rank_chains(coverage, threats=attack.actors, platforms=HOSTS, awareness=awareness, novelty=0)
    assert ranking.unseen == pytest.approx(expected / len(attack.actors))
    by_habit, _, aware = (level.still_unseen[-1] for level in ranking.reach)
    assert ranking.unseen == pytest.approx((1 - awareness) * by_habit + awareness * aware)


@settings(max_examples=30)
@given(st.randoms(use_true_random=True), st.sampled_from([0, 0.5, 1]))
def test_the_plan_equals_every_pair(draw, awareness):
    coverage = random_team(draw)
    options = {"threats": coverage.attack.actors, "platforms": HOSTS, "awareness": awareness}
    pairs = itertools.combinations(coverage.detection, 2)
    best = min(cp.rank_chains(coverage.raised(dict.fromkeys(pair, 0.3)), **options).unseen for pair in pairs)
    plan = cp.fix_first(coverage, budget=2, to=0.3, **options)
    assert (plan.unseen_after, plan.gap) == pytest.approx((best, 0))


def test_a_rule_counts_only_where_it_runs():
    coverage = with_rules(*(rule(id_, "Windows") for id_ in cp.read_attack().techniques))
    assert cp.rank_chains(coverage, platforms="Linux").unseen == pytest.approx(1)
    assert cp.rank_chains(coverage).unseen < 0.5
    assert coverage.on("linux").detection["T1105"] == 0 < coverage.on("Windows").detection["T1105"]


def test_a_chain_keeps_to_platforms_that_fit_together():
    nothing = cp.coverage_from_scores({})
    actors = cp.rank_chains(nothing).actors
    for actor in actors:
        assert all(nothing.attack.techniques[id_].runs_on(actor.platforms) for id_ in actor.chain)
        assert not {"Windows", "Linux"} <= set(actor.platforms)
    where = {actor.name: actor.platforms[0] for actor in actors}
    assert (where["Wizard Spider"], where["Rocke"]) == ("Windows", "Linux")


@pytest.mark.parametrize(
    ("coverage", "shown"),
    [
        (lambda: with_rules(rule("T1105", "macOS")), ("macOS",)),
        (lambda: with_rules(rule("T1105", "Linux"), rule("T1071", "Linux", "Windows", "macOS")), ("Linux",)),
        (lambda: with_rules(rule("T1105", "Windows"), rule("T1530", "IaaS")), ("IaaS", "Windows")),
        (lambda: cp.coverage_from_scores({"T1105": 0.5, "T1601.001": 0.5, "T1053.003": 0}), ("Windows",)),
        (lambda: cp.coverage_from_scores({"T1059.004": 0.5, "T1053.003": 0.1}), ("Linux", "Windows")),
    ],
)
def test_the_plan_is_for_the_platforms_that_the_files_show(coverage, shown):
    ranking = cp.rank_chains(coverage(), novelty=0)
    assert ranking.platforms == shown and ", ".join(shown) in ranking.notes[0]


def test_the_demo_is_not_told_to_defend_routers(demo):
    assert demo.chains.platforms == ("Linux", "Windows")


def test_sigmahq_windows_rules_see_nothing_on_linux(corpus):
    everything = cp.read_coverage(corpus / "coverage/rules/sigma.zip")
    windows = with_rules(*(at for at in everything.rules if "/windows/" in at.file))
    assert len(windows.rules) > 1500 and cp.rank_chains(windows, platforms="Linux").unseen > 0.95


def test_entering_the_picks_beside_rules_for_the_cloud_adds_no_platform():
    rules = (rule("T1078.004", "Identity Provider"),)
    plan = cp.fix_first(with_rules(*rules), budget=4)
    entered = coverage_of(Evidence((cp.coverage_from_scores(plan.chances),), rules), cp.read_attack())
    ranking = cp.rank_chains(entered)
    assert ranking.platforms == ("Identity Provider",) and ranking.unseen <= plan.unseen_after + 1e-12


def test_generated_graphs_meet_only_the_rules_of_their_platform():
    coverage = with_rules(*(rule(id_, "Windows") for id_ in cp.read_attack().techniques))
    linux, windows = (cp.generate_graphs(coverage, 5, platforms=[name]).graphs for name in HOSTS)
    assert max(at.detection for at in linux) == 0 < min(at.detection for at in windows)


def test_the_play_does_not_credit_rules_that_were_enabled_elsewhere():
    library = cp.Library(tuple(rule(id_, "Windows") for id_ in cp.read_attack().techniques))
    found = cp.run_assessment(
        with_rules(rule("T1530", "IaaS")), threats="Rocke", platforms=HOSTS, library=library
    )
    assert found.chains.actors[0].platforms[0] == "Linux" and found.fixes.picks
    assert found.play.after_fixes == found.play.today


def test_a_score_that_the_rules_beat_hardly_narrows_the_doubt():
    attack = cp.read_attack()
    rules = tuple(rule(id_, "Windows") for id_ in attack.techniques)
    tiny = cp.coverage_from_scores(dict.fromkeys(attack.techniques, 0.001))
    alone, both = (
        cp.rank_chains(coverage_of(Evidence(scores, rules), attack), platforms="Windows").unseen
        for scores in ((), (tiny,))
    )
    assert both == pytest.approx(alone, rel=0.01)
