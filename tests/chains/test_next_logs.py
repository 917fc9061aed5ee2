import csv
import json

import msgspec
import pytest

import counterplay as cp
from counterplay.knowledge.releases import downloaded

RULES = {
    "t1059.001": "product: windows, category: ps_script",
    "t1105": "product: windows, category: network_connection",
    "t1059.003": "product: windows, category: process_creation",
    "t1053.005": "product: windows, service: security",
    "t1078.004": "product: aws, service: cloudtrail",
}
PLAN = {"budget": 3, "threats": ["APT29", "FIN7"]}


@pytest.fixture
def rules(write):
    documents = (
        f"title: Rule {tag}\ntags: [attack.{tag}]\nlogsource: {{{source}}}\n"
        "detection: {a: {b: c}, condition: a}\n"
        for tag, source in RULES.items()
    )
    return write("---\n".join(documents), "rules.yml")


def descriptions(path):
    with path.open(encoding="utf-8-sig") as file:
        return {row["ATT&CK ID"]: row["Description"] for row in csv.DictReader(file)}


def only(technique, coverage, logs):
    """The plan whose one pick is `technique`."""
    coverage = cp.read_coverage(coverage, logs=logs)
    others = [
        id_ for id_ in coverage.attack.techniques if id_ != technique and id_ not in coverage.attack.children
    ]
    return coverage, cp.fix_first(coverage, exclude=others, platforms=["Windows"], **PLAN)


def assert_delivered(plan, rules, write, had, **options):
    for log in plan.next_logs:
        before = cp.read_coverage(rules, logs=write(had))
        coverage = cp.read_coverage(rules, logs=write(f"{had}\n{log.log}"))
        assert plan.unseen_before - cp.rank_chains(coverage, **options).unseen == pytest.approx(log.gain)
        assert len(coverage.rules) - len(before.rules) == log.rules


def test_each_next_log_delivers_its_gain(rules, write):
    plan = cp.fix_first(cp.read_coverage(rules, logs=write("Windows Security")), **PLAN)
    assert [(log.log, log.rules) for log in plan.next_logs] == [("Sysmon", 2), ("PowerShell", 1)]
    assert all(log.gain > 0 for log in plan.next_logs)
    assert_delivered(plan, rules, write, "Windows Security", threats=PLAN["threats"])


def test_a_log_that_shows_a_further_platform_delivers_too(corpus, write):
    rules, had = corpus / "coverage/rules/elastic.zip", "Windows Security\nauditd\nCloudTrail"
    plan = cp.fix_first(cp.read_coverage(rules, logs=write(had)), budget=1)
    assert len(plan.next_logs) >= 3
    assert_delivered(plan, rules, write, had)


def test_with_scores_alone_picks_wait_for_a_log(examples, write):
    def plan_with(logs):
        return cp.fix_first(
            cp.read_coverage(examples / "coverage.csv", logs=logs), platforms=["Windows"], **PLAN
        )

    plain, plan = plan_with(()), plan_with(write("Windows System"))
    assert (plan.unseen_before, plan.techniques) == (plain.unseen_before, plain.techniques)
    assert not plain.next_logs and not any(pick.needs_logs for pick in plain.picks)
    best = plan.next_logs[0]
    waiting = [pick for pick in plan.picks if pick.technique in best.picks]
    assert (best.log, best.rules, best.gain) == ("Sysmon", 0, 0)
    assert waiting and best.picks_gain == pytest.approx(sum(pick.gain for pick in waiting))
    assert all(pick.needs_logs for pick in waiting)
    after = plan_with(write("Windows System\nSysmon"))
    assert not any(pick.needs_logs for pick in after.picks if pick.technique in best.picks)


@pytest.mark.parametrize(
    ("logs", "needs"),
    [
        ("PowerShell", ("Sysmon",)),
        ("Sysmon 7", ("Sysmon 1",)),
        ("EDR", ()),
        ("Security 4688", ()),
        ("auditd", ("Sysmon",)),
    ],
)
def test_the_same_events_from_another_log_will_do(rules, write, logs, needs):
    assert only("T1140", coverage=rules, logs=write(logs))[1].picks[0].needs_logs == needs


def test_a_ticket_gives_event_codes_and_links(rules, write, tmp_path):
    coverage, plan = only("T1059.001", coverage=rules, logs=write("Sysmon 1"))
    cp.export(plan, coverage, tickets=tmp_path / "tickets.csv")
    assert (
        "Log sources whose events you collect: WinEventLog:Sysmon [EventCode=1]. Log sources that you lack: "
        "WinEventLog:PowerShell [EventCode=400, 403, 4103, 4104, 4105, 4106], "
        "WinEventLog:Sysmon [EventCode=7]. "
        "Technique: https://attack.mitre.org/techniques/T1059/001 "
        "Detection strategy: https://attack.mitre.org/detectionstrategies/DET0455 "
    ) in descriptions(tmp_path / "tickets.csv")["T1059.001"]


def test_a_download_without_channels_still_serves(rules, write, tmp_path, monkeypatch):
    stored = json.loads(msgspec.json.encode(cp.read_attack("built-in")))
    for technique in stored["techniques"].values():
        technique.pop("channels", None)
    monkeypatch.setenv("COUNTERPLAY_CACHE", str(tmp_path))
    downloaded("enterprise-attack").write_text(
        json.dumps({"format": "counterplay-attack", "version": 1, **stored})
    )
    coverage, plan = only("T1140", coverage=rules, logs=write("PowerShell"))
    cp.export(plan, coverage, tickets=tmp_path / "tickets.csv")
    assert (
        "Needs a new log: Sysmon. Log sources that you lack: WinEventLog:Sysmon. "
        in descriptions(tmp_path / "tickets.csv")["T1140"]
    )


def test_dead_rules_and_next_logs_are_shown(cli, rules, write, tmp_path):
    logs = write("Windows Security\n<b>ours</b>")
    _, out, notes = cli(f"coverage show {rules} --logs {logs} --covered")
    assert "Dead without Sysmon: 2 rules\n  Rule t1" in out
    assert "4 in all. They lack: Sysmon (2), CloudTrail (1), PowerShell (1)." in notes
    dead = json.loads(cli(f"coverage show {rules} --logs {logs} --json")[1])["dead_rules"]
    assert {rule["title"]: rule["lacks"] for rule in dead}["Rule t1078.004"] == ["CloudTrail"]

    options = f"--coverage {rules} --logs {logs} --budget 2 --threat FIN7"
    out = cli(f"chains fix {options}")[1]
    assert "Needs a new log: Sysmon" in out and "1. Sysmon revives 2 dead rules" in out
    assert "Collect next: Sysmon" in cli(f"assess {options} --out q1")[1]
    page = (tmp_path / "q1/report.html").read_text()
    assert "Which log source next?" in page and "Needs a new log: Sysmon" in page
    assert "&lt;b&gt;ours" in page and "<b>ours" not in page
    assert cp.read_assessment(tmp_path / "q1/assessment.json").coverage.dead_rules[0].lacks
