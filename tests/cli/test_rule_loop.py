"""From a team's rules to the rules that it enables next, and back."""

import json
import shutil
from pathlib import Path

import pytest

import counterplay as cp

FAST = "--threat FIN7 --threat Rocke --budget 3 --novelty 0"


def sigma(folder, name, *techniques, product="windows"):
    Path(folder).mkdir(exist_ok=True)
    tags = ", ".join(f"attack.{id_.lower()}" for id_ in techniques)
    Path(folder, f"{name}.yml").write_text(
        f"title: Rule {name}\nlogsource: {{product: {product}, category: process_creation}}\n"
        f"detection: {{one: {{Image: {name}}}, condition: one}}\ntags: [{tags}]\n"
    )


@pytest.fixture
def team(cli):
    sigma("ours", "powershell", "T1059.001")
    sigma("ours", "shadows", "T1490")
    sigma("library", "powershell", "T1059.001")
    sigma("library", "mac", "T1105", product="macos")
    sigma("library", "both", "T1059.003", "T1047")
    for number in range(12):
        sigma("library", f"shell{number}", "T1059.003")
    for number, id_ in enumerate(["T1105", "T1082", "T1140", "T1486"]):
        sigma("library", f"other{number}", id_)
    return cli


def test_enabling_the_named_rules_delivers_the_gain_and_is_marked_done(team):
    _, out, _ = team(f"assess --coverage ours --library library --out before {FAST} --json")
    plan = json.loads(out)["fixes"]
    assert len(plan["picks"]) == 3 and "T1059.003" in plan["techniques"]
    for pick in plan["picks"]:
        assert [at["title"] for at in pick["own_rules"]] == ["Rule powershell"] * (
            pick["technique"] == "T1059.003"
        )
        assert 0 < len(pick["rules"]) < 9 and not {"Rule mac", "Rule powershell"} & {
            at["title"] for at in pick["rules"]
        }
        for rule in pick["rules"]:
            shutil.copy(rule["file"], "ours")
        ranking = cp.rank_chains(cp.read_coverage("ours"), threats=["FIN7", "Rocke"], novelty=0)
        assert ranking.unseen == pytest.approx(pick["unseen_after"])
    assert (
        ranking.unseen == pytest.approx(plan["unseen_after"]) and plan["unseen_after"] < plan["unseen_before"]
    )

    team(f"assess --coverage ours --library library --out after {FAST}")
    code, out, _ = team("diff before after --fail-if-worse --json")
    assert (code, json.loads(out)["fixes_done"]) == (0, plan["techniques"])
    assert "Rule shell0" in Path("before/report.html").read_text()


def test_a_gain_counts_what_a_rule_adds_to_other_techniques(team):
    sigma("one", "both", "T1059.003", "T1047")
    coverage = cp.read_coverage("ours")
    (pick,) = cp.fix_first(coverage, library=cp.read_library("one"), budget=1).picks
    alone = cp.rank_chains(coverage.raised({pick.technique: pick.detection_after})).unseen
    assert pick.unseen_after == pytest.approx(cp.rank_chains(cp.read_coverage(["ours", "one"])).unseen)
    assert pick.unseen_after < alone - 0.001


def test_tickets_name_the_rules_to_enable(team):
    code, out, _ = team(f"chains fix --coverage ours --library library {FAST} --tickets tickets.csv")
    assert code == 0 and "Enable: Rule shell0" in out and "shell0.yml" in Path("tickets.csv").read_text()


def test_a_library_takes_no_target(team):
    code, _, err = team("chains fix --coverage ours --library library --to 0.8")
    assert code == 2 and "takes no --to" in err


@pytest.mark.parametrize("change", ["delete", "retag", "move to macOS"])
def test_the_gate_names_a_lost_rule_although_fewer_attacks_go_unseen(team, change):
    team(f"assess --coverage ours --out before {FAST}")
    Path("ours/shadows.yml").unlink()
    if change != "delete":
        sigma(
            "ours",
            "shadows",
            "T1486" if change == "retag" else "T1490",
            product="windows" if change == "retag" else "macos",
        )
    sigma("ours", "shell", "T1059.003")
    team(f"assess --coverage ours --platform Windows --out after {FAST}")
    code, out, err = team("diff before after --fail-if-worse")
    assert code == 1 and "lost coverage: T1490" in err and "Rule shadows" in out


def test_a_first_rule_for_another_platform_passes_the_gate(team):
    sigma("ours", "decode", "T1140")
    team(f"assess --coverage ours --out before {FAST}")
    sigma("ours", "cron", "T1053.003", product="linux")
    team(f"assess --coverage ours --out after {FAST}")
    code, out, _ = team("diff before after --fail-if-worse --json")
    found = json.loads(out)
    assert (code, found["lost"]) == (0, []) and found["by_coverage"] < 0 < found["by_assumptions"]


def test_coverage_is_shown_for_one_platform(team):
    sigma("ours", "curl", "T1105", product="macos")
    shown = {
        name: json.loads(team(f"coverage show ours --platform {name} --json")[1])["detection"]["T1105"]
        for name in ("windows", "macOS")
    }
    assert shown["windows"] == 0 < shown["macOS"]


@pytest.mark.parametrize(("technique", "options"), [("T1490", "--scale count=0.9,0.1"), ("T1590", "")])
def test_the_gate_sees_a_loss_behind_a_new_scale_and_before_the_intrusion(team, technique, options):
    sigma("ours", "shadows", technique)
    team(f"assess --coverage ours --out before {FAST}")
    Path("ours/shadows.yml").unlink()
    team(f"assess --coverage ours --out after {FAST} {options}")
    code, out, _ = team("diff before after --fail-if-worse")
    assert code == 1 and "Rule shadows" in out


def test_a_correlation_comes_with_its_parts(team):
    Path("joined").mkdir()
    Path("joined/part.yml").write_text(
        "title: One failure\nname: failure\nlogsource: {product: windows, service: security}\n"
        "detection: {one: {EventID: 4625}, condition: one}\n"
    )
    Path("joined/many.yml").write_text(
        "title: Many failures\ntags: [attack.t1110.003]\n"
        "correlation: {type: event_count, rules: [failure], timespan: 5m, condition: {gte: 9}}\n"
    )
    (pick,) = cp.fix_first(cp.read_coverage("ours"), library=cp.read_library("joined")).picks
    assert [Path(rule.file).name for rule in pick.rules] == ["many.yml", "part.yml"]
