"""The fit of the built-in figures: on simulated data, where the truth is known, and on the corpus."""

import gzip
import json
from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import ndtr

from counterplay.knowledge.attack import built_in_attack, parent_of
from scripts import fit_detection
from scripts.detection import checks, counts
from scripts.detection.corpus import Firings, LabRun, Round, read_lab_run, read_rounds
from scripts.detection.dependence import all_missed, fit_dependence
from scripts.detection.ease import fit_ease, reach_tables

ATTACK = built_in_attack()


def round_of(techniques, alerts, name="1"):
    tactics = np.array([ATTACK.techniques[id_].tactics[0] for id_ in techniques])
    return Round(name, np.array(techniques), tactics, np.full(len(techniques), "1"), alerts * 1.0)


def write_evidence(folder, files):
    (folder / "evidence").mkdir()
    for name, text in files.items():
        (folder / "evidence" / f"{name}.gz").write_bytes(gzip.compress(text.encode()))


def test_an_automated_test_that_the_lab_does_not_list_is_a_miss(tmp_path):
    hit = {"atomic_attack_guid": "a", "platform": "Windows", "sigma_rules": [{"rule_link": "rules/one.yml"}]}
    files = {
        "atomic_index_windows.csv": "Technique #,Test GUID,Executor Name\n"
        "T1105,a,sh\nT1105,a,sh\nT1105,b,sh\nT1047,c,sh\nT1047,d,manual\nT1685,e,sh\n",
        "rule_tags.csv": "set,key,level,product,techniques\nsigma,one.yml,low,windows,T1105\n"
        "sigma,two.yml,low,,T1105\nescu,three,low,windows,T1047\nsigma,four.yml,low,linux,T1105\n"
        "sigma,five.yml,informational,windows,T1105\n",
        "attack_rule_map.json": json.dumps(
            [hit, hit | {"atomic_attack_guid": "b", "platform": "Linux"}, hit | {"atomic_attack_guid": "c"}]
        ),
    }
    write_evidence(tmp_path, files)
    run = read_lab_run(tmp_path, ATTACK)
    assert np.array([run.rules, run.alerts, run.tagged_alerts]).tolist() == [[2, 2, 0], [1, 0, 1], [1, 0, 0]]


def test_a_round_has_live_ids_and_no_outcome_where_a_step_did_not_apply(tmp_path):
    rows = "1,a,1,1.A,Execution,T1086,1\n1,a,1,1.B,Discovery,T1057,0\n1,b,1,1.B,Discovery,T1057,1\n"
    text = f"round,vendor,scenario,substep,tactic,technique,alert\n{rows}1,b,1,1.C,Execution,T1061,1\n"
    write_evidence(tmp_path, {"evaluations_rounds_1_to_4.csv": text})
    (found,) = read_rounds(tmp_path, ATTACK, "alert")
    assert found.techniques.tolist() == ["T1059.001", "T1057"]
    np.testing.assert_array_equal(found.alerts, [[1, 0], [np.nan, 1]])


def test_a_known_curve_is_recovered():
    rng = np.random.default_rng(1)
    rules = rng.integers(0, 12, 8000) * 1.0
    alerts = (rng.random(8000) < 0.6 * (1 - 0.7**rules)) * 1.0
    run = LabRun((np.arange(8000) % 500).astype(str), rules, alerts, alerts)
    for figure, truth in zip(counts.fit_count(run, alerts), (0.6, 0.7), strict=True):
        assert abs(figure.value - truth) < 3 * figure.error < 0.08
    assert counts.fit_presence(run).value == pytest.approx(alerts[rules > 0].mean())


def test_a_known_credit_for_a_bare_parent_is_recovered():
    rng = np.random.default_rng(2)
    techniques = np.array([f"T{at % 300}" + ".001" * (at % 300 < 200) for at in range(6000)])
    rules = rng.integers(0, 12, (6000, 2))
    fired = rng.binomial(rules, [0.2, 0.05])
    fired[np.char.find(techniques, ".") < 0] = 0  # The tests of parents say nothing of it.
    credit = counts.fit_parent_credit(Firings(techniques, rules, fired, fired.any(axis=1)))
    assert abs(credit.value - 0.25) < 3 * credit.error < 0.04


def test_a_techniques_own_tests_do_not_reach_its_held_out_chance():
    techniques, rules = np.repeat(np.arange(20), 5).astype(str), np.repeat(np.arange(20) + 1.0, 5)
    alerts, own = (np.arange(100) % 3 == 0) * 1.0, techniques == "7"
    before, after = (
        counts.cross_validated(LabRun(techniques, rules, seen, seen))
        for seen in (alerts, np.maximum(alerts, own))
    )
    for model in before:
        assert before[model][own].tolist() == after[model][own].tolist()
        assert before[model][~own].sum() < after[model][~own].sum()


@pytest.mark.parametrize(("level", "repeat"), [(0, 0), (0.3, 0.6)])
def test_known_correlations_are_recovered(level, repeat):
    rng, teams = np.random.default_rng(2), 1000
    techniques = np.repeat(list(ATTACK.techniques)[::30], 3)
    probits = rng.normal(0.3, 0.6, len(techniques))
    latent = (
        level**0.5 * rng.normal(size=(teams, 1))
        + (repeat - level) ** 0.5 * np.repeat(rng.normal(size=(teams, len(techniques) // 3)), 3, axis=1)
        + (1 - repeat) ** 0.5 * rng.normal(size=(teams, len(techniques)))
    )
    alerts = np.where(rng.random(latent.shape) < 0.1, np.nan, latent < probits)
    found = fit_dependence([(round_of(techniques, alerts), probits)])
    for figure, truth in zip(found, (level, repeat), strict=True):
        assert abs(figure.value - truth) < 3 * figure.error < 0.05


def test_runs_of_misses_agree_with_a_list_of_every_run():
    round_ = round_of(["T1005", "T1113", "T1057", "T1082", "T1047", "T1105"], np.zeros((1, 6)))
    missed = np.random.default_rng(3).random(6)
    by_tactic = [missed[:2], missed[2:4], missed[4:5], missed[5:]]
    means = [np.mean([np.prod(run) for run in product(*three)]) for three in combinations(by_tactic, 3)]
    assert all_missed(round_, missed[None], np.ones(6), 3) == pytest.approx([np.mean(means)])


@pytest.fixture(scope="module")
def simulated():
    """Two rounds of different levels, the true effect of each technique, and the fit."""
    rng = np.random.default_rng(4)
    ids = [id_ for id_, technique in ATTACK.techniques.items() if len(technique.tactics) == 1][::4]
    ids = [id_ for id_ in ids if id_ not in ("T1057", "T1082")]
    tactics = {tactic.key: rng.normal(0, 0.5) for tactic in ATTACK.tactics}
    parents = {id_: rng.normal(0, 0.4) for id_ in ATTACK.techniques}
    truth = {
        id_: tactics[ATTACK.techniques[id_].tactics[0]] + parents[parent_of(id_)] + rng.normal(0, 0.3)
        for id_ in ids
    }
    # Two techniques of one tactic that are equally easy: one is tested once a round, the other often.
    steps = [*ids, *ids, "T1057", *["T1082"] * 10]
    rounds = []
    for name, level in ("1", -0.5), ("2", 0.5):
        probits = level + np.array([truth.get(id_, 1.5) for id_ in steps]) + rng.normal(0, 0.4, len(steps))
        rounds.append(round_of(steps, rng.random((30, len(steps))) < ndtr(probits), name))
    return truth, fit_ease(rounds, ATTACK, {})


def test_known_effects_are_recovered(simulated):
    truth, ease = simulated
    found = ease.probits([ATTACK.techniques[id_] for id_ in truth])
    assert np.abs(ndtr(found) - ndtr((0.5 + np.array([*truth.values()])) / np.hypot(1, 0.4))).mean() < 0.06
    assert ease.variances["procedure"] ** 0.5 == pytest.approx(0.4, abs=0.05)


def test_a_technique_with_few_tests_stays_nearer_to_its_tactic(simulated):
    reach, errors = reach_tables(simulated[1], ATTACK, 0)
    assert reach["tactics"]["discovery"] < reach["techniques"]["T1057"] < reach["techniques"]["T1082"]
    assert errors["tactics"]["discovery"] > errors["techniques"]["T1057"] > errors["techniques"]["T1082"]


def test_the_script_asks_for_the_corpus(monkeypatch, tmp_path):
    monkeypatch.setenv("COUNTERPLAY_CORPUS", str(tmp_path))
    with pytest.raises(SystemExit, match="COUNTERPLAY_CORPUS must name"):
        fit_detection.main()


def test_the_shipped_figures_are_those_of_a_refit(corpus):
    assert json.loads(fit_detection.TABLE.read_text()) == fit_detection.fit(corpus)[0]


def test_the_count_scale_beats_a_constant_on_held_out_techniques(corpus):
    run = read_lab_run(corpus, ATTACK)
    loss = {model: counts.mean_loss(run, held).value for model, held in counts.cross_validated(run).items()}
    assert loss["count"] < loss["constant"] < 0.65


@pytest.fixture(scope="module")
def held(corpus):
    return checks.hold_out(read_rounds(corpus, ATTACK, "alert"), ATTACK, {})


@pytest.mark.parametrize("first", [0, -checks.RECENT])
def test_runs_of_misses_in_held_out_rounds_are_within_a_factor_of_two(held, first):
    for length in checks.RUN_LENGTHS:
        assert 0.5 < checks.runs_ratio(held[first:], length, dependent=True).value < 2
    assert checks.repeats_ratio(held[first:], dependent=True).value == pytest.approx(1, abs=0.1)


def test_independence_understates_long_runs_in_recent_rounds(held):
    assert checks.runs_ratio(held[-checks.RECENT :], 8, dependent=False).value > 2


def test_techniques_effects_carry_over_to_a_held_out_round(held):
    gain = checks.mean_loss(held, checks.losses(held, by_technique=False) - checks.losses(held))
    assert gain.value > 2 * gain.error


def test_one_scenario_as_tests_predicts_the_other_better_than_the_teams_rate(corpus):
    held = checks.hold_out(read_rounds(corpus, ATTACK, "alert"), ATTACK, {})
    rate, ours = checks.tested_losses(held[-1], ATTACK)
    assert checks.mean_loss(held[-1:], rate - ours).value > 0.03
