"""The vendors' rules, folders that mix them, and where each rule runs."""

import json
import re
import tomllib
import zipfile
from pathlib import Path

import msgspec
import pytest
import yaml

import counterplay as cp
from counterplay.formats.coverage.rules.read import read_rules
from counterplay.knowledge.attack import built_in_attack
from tests.support.directories import zipped
from tests.support.scales import with_rules

ATTACK = built_in_attack()
CASES = Path(__file__).parents[1] / "cases/rules"
VENDORS = {
    "elastic.toml": ("Elastic", ("Identity Provider",), ("filebeat-*", "logs-okta.system-*")),
    "kibana.ndjson": ("Elastic", (), ()),
    "splunk.yml": (
        "Splunk",
        ("Windows",),
        ("Sysmon EventID 1 AND Sysmon EventID 3", "CrowdStrike ProcessRollup2"),
    ),
    "sentinel_rule.yaml": ("Sentinel", ("Identity Provider",), ("SigninLogs",)),
    "sentinel_arm.json": ("Sentinel", (), ()),
    "panther.yml": ("Panther", ("IaaS",), ("AWS.CloudTrail",)),
}
HOSTS = "Linux, Windows, macOS"


def case(name, old="", new=""):
    text = (CASES / name).read_text()
    assert old in text
    return text.replace(old, new)


def sigma(logsource, title="A", detection="{a: 1}"):
    return f"title: {title}\nlogsource: {{{logsource}}}\ndetection: {detection}\ntags: [attack.t1105]\n"


def kibana(**keys):
    return json.dumps({"rule_id": "a", "name": "A", "threat": [{"technique": [{"id": "T1105"}]}]} | keys)


def splunk(**keys):
    return yaml.dump({"name": "A", "search": "a", "mitre_attack_id": ["T1105"]} | keys)


def arm(name="a", **keys):
    properties = {"displayName": "A", "techniques": ["T1105"]} | keys
    return {"type": "Microsoft.SecurityInsights/alertRules", "name": name, "properties": properties}


def panther(**keys):
    reports = {"MITRE ATT&CK": ["TA0011:T1105"]}
    return yaml.dump({"AnalysisType": "rule", "RuleID": "A", "Reports": reports} | keys)


@pytest.fixture
def only(write):
    def read(content):
        (rule,), _ = read_rules(write(content), ATTACK)
        return rule

    return read


@pytest.mark.parametrize("name", VENDORS)
def test_each_format_is_recognised_by_its_content(write, name):
    coverage = cp.read_coverage(path := write(case(name)))
    (rule,) = coverage.rules
    assert (rule.format, rule.platforms, rule.logs, rule.file) == (*VENDORS[name], str(path))
    assert coverage.listed == {"T1110.003"}
    assert coverage.detection["T1110.003"] == pytest.approx(with_rules(1))
    assert coverage.detection["T1110.001"] == 0


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("elastic.toml", "production", "deprecated", "deprecated"),
        ("elastic.toml", "[rule]", "[rule]\nbuilding_block_type = 'default'", "building blocks"),
        ("elastic.toml", "[rule]", "[rule]\nenabled = false", "disabled"),
        ("kibana.ndjson", "true", "false", "disabled"),
        ("kibana.ndjson", "MITRE ATT&CK", "MITRE ATLAS", "with no technique tag"),
        ("splunk.yml", "production", "deprecated", "deprecated"),
        ("splunk.yml", "TTP", "Hunting", "hunting queries"),
        ("splunk.yml", "TTP", "Anomaly", "anomalies"),
        ("sentinel_rule.yaml", "kind: Scheduled", "", "hunting queries"),
        ("sentinel_rule.yaml", "Many accounts fail from one address", "'[Deprecated] A'", "deprecated"),
        ("sentinel_arm.json", "true", "false", "disabled"),
        ("panther.yml", "true", "false", "disabled"),
        ("panther.yml", "Severity: High", "CreateAlert: false", "set to create no alert"),
        ("panther.yml", "AnalysisType: rule", "AnalysisType: policy", "policies"),
    ],
)
def test_a_rule_that_does_not_alert_is_left_out_with_its_cause(write, name, old, new, cause):
    rules, notes = read_rules(write(zipped({name: case(name, old, new), "a.yml": sigma("")})), ATTACK)
    assert [rule.format for rule in rules] == ["Sigma"]
    assert any(note.startswith(f"Rules not counted ({cause}") and name in note for note in notes)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("splunk.yml", "TTP", "Maybe", "type is 'Maybe'"),
        ("sentinel_arm.json", "true", "\"[parameters('on')]\"", "enabled is"),
        ("kibana.ndjson", '"exported_count":1}', '"exported', "line 2, .*truncated"),
        ("elastic.toml", '"query"', "query", "not valid TOML.*line 9"),
        ("elastic.toml", '"query"', "[" * 100_000, "nested too deeply"),
        ("sentinel_arm.json", "alertRules", "automationRules", "holds no rules"),
    ],
    ids=lambda value: value[:20],
)
def test_a_doubtful_or_broken_file_is_refused(write, name, old, new, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_coverage(write(case(name, old, new)))


def test_a_mixed_folder_accounts_for_every_file(write, tmp_path):
    (tmp_path / "rules").mkdir()
    others = {
        "a.py": "",
        "b.py": "",
        "README": "Our rules.",
        "layer.json": case("../coverage/nav-group.json"),
        "scores.csv": "technique,detection\nT1047,1\n",
        "off.yml.bak": sigma(""),
        "pack.yml": "AnalysisType: pack",
        "broken.toml": "[rule]\npassword = hunter2",
        "more.zip": zipped({"deep/rule": sigma("", "Zipped")}),
    }
    for name, content in ({name: case(name) for name in VENDORS} | others).items():
        write(content, f"rules/{name}")
    coverage = cp.read_coverage(tmp_path / "rules")
    assert coverage.detection["T1110.003"] == pytest.approx(with_rules(6))
    assert coverage.listed == {"T1110.003", "T1105"}
    assert ("Zipped", f"{tmp_path}/rules/more.zip/deep/rule") in {(r.title, r.file) for r in coverage.rules}
    assert coverage.notes[1] == "7 rules counted: 2 Elastic, 2 Sentinel, 1 Sigma, 1 Panther, 1 Splunk."
    for ending in (
        "name them, 2 in all: layer.json, scores.csv.",
        "not read, 1 in all: off.yml.bak.",
        "no rule, 1 in all: pack.yml.",
        "cannot be read, 1 in all: broken.toml (line 2).",
        "3 in all: .py (2), README (1).",
        "connectors, 1 in all: kibana.ndjson (1).",
        "every one, 3 in all: kibana.ndjson, rule, sentinel_arm.json.",
    ):
        assert any(note.endswith(ending) for note in coverage.notes), ending


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("name", ["elastic.toml", "sentinel_rule.yaml"])
def test_an_export_speaks_for_its_source(write, only, name, enabled):
    key = only(case(name)).key
    export = {
        "elastic.toml": kibana(rule_id=key, enabled=enabled),
        "sentinel_rule.yaml": arm(alertRuleTemplateName=key, enabled=enabled),
    }[name]
    paths = [CASES / name, write(export, "export"), write(export, "again"), CASES / "macos_only.yml"]
    for order in paths, paths[::-1]:
        rules, _ = read_rules(order, ATTACK)
        assert [(rule.key, rule.title) for rule in rules if rule.format != "Sigma"] == [(key, "A")] * enabled


def test_two_rules_from_one_template_both_count(write):
    rules = [arm(f"{digit * 8}-0000-4000-8000-{'0' * 12}", alertRuleTemplateName="t") for digit in "12"]
    assert len(cp.read_coverage(write({"resources": rules})).rules) == 2


@pytest.mark.parametrize(
    "content",
    [
        [arm()],
        {"value": [arm()]},
        {"$schema": "", "resources": {"named": arm()}},
        {"resources": [{"type": "workspaces", "resources": [arm()]}]},
        {"page": 1, "data": [json.loads(kibana())]},
        yaml.safe_load(sigma("")),
    ],
)
def test_a_rule_is_found_inside_what_an_api_wraps_around_it(write, content):
    assert cp.read_coverage(write(content)).listed == {"T1105"}


def test_a_key_outlasts_edits_and_a_title_keeps_its_case(only):
    assert only(case("splunk.yml", "Many", "Few")).key == only(case("splunk.yml")).key
    before, after = only(sigma("", "Odd Shell")), only(sigma("", "Odd Shell", "{b: 2}"))
    assert (before.title, before.key) == ("Odd Shell", after.key)


@pytest.mark.parametrize(
    ("content", "platforms"),
    [
        (sigma("product: windows, category: dns_query", "Linux Subsystem"), "Windows"),
        (sigma("product: azure, service: signinlogs"), "Identity Provider"),
        (sigma("product: azure, service: activitylogs", "Kubernetes Secret Read"), "Containers, IaaS"),
        (sigma("product: gcp, service: google_workspace.admin"), "Office Suite"),
        (sigma("product: cisco, service: aaa"), "Network Devices"),
        (sigma("product: cisco, service: duo"), "Identity Provider"),
        (sigma("product: github"), "SaaS"),
        (sigma("product: esxi"), "ESXi"),
        (sigma("category: proxy"), HOSTS),
        (sigma("category: antivirus"), HOSTS),
        (sigma("category: webserver"), "Linux, Windows"),
        (sigma("category: webserver", "Juniper Exploit"), "Network Devices"),
        (sigma("category: proxy", "Windows Agent"), "Windows"),
        (sigma("category: process_creation", detection="{Image: a.exe}"), "Windows"),
        (sigma("product: zeek, service: smb_files"), "Windows"),
        (sigma("product: ours"), ""),
        (kibana(index=["logs-endpoint.events.*"]), HOSTS),
        (kibana(index=["logs-endpoint.events.*"], tags=["OS: Linux", "OS: macOS"]), "Linux, macOS"),
        (kibana(index=["endgame-*"], tags=["OS: Linux", "Domain: Container"]), "Containers, Linux"),
        (kibana(index=["logs-cloud_defend.file*"], tags=["OS: Linux"]), "Containers"),
        (kibana(index=["logs-*"], query='any where host.os.type == "macos"'), "macOS"),
        (kibana(query="host.os.type:(linux or macos) and a:windows"), "Linux, macOS"),
        (kibana(tags=["OS: Linux"], query="not host.os.type:windows"), "Linux"),
        (kibana(index=["endgame-*"], query="not host.os.type:windows"), "Linux, macOS"),
        (kibana(index=["filebeat-*"], query="event.dataset:aws.cloudtrail"), "IaaS"),
        (splunk(data_source=["Sysmon for Linux EventID 1"]), "Linux"),
        (splunk(data_source=["Azure Active Directory"]), "Identity Provider"),
        (splunk(data_source=["Windows Active Directory Admon"]), "Windows"),
        (splunk(search="`cloudtrail` a=b"), "IaaS"),
        (splunk(name="MacOS Shell", asset_type="Endpoint"), "macOS"),
        (arm(query="SecurityEvent | union DeviceProcessEvents"), "Windows"),
        (arm(query="DeviceProcessEvents | where FileName == 'a.exe'"), "Windows"),
        (arm(query="DeviceProcessEvents | where FileName in ('a.exe', 'bash')"), HOSTS),
        (panther(LogTypes=["Asana.Audit"]), "SaaS"),
        (panther(LogTypes=["Asana.Audit", "Okta.SystemLog"]), "Identity Provider, SaaS"),
        (panther(LogTypes=["Custom.Ours"]), ""),
        (panther(AnalysisType="scheduled_rule", ScheduledQueries=["Query.Okta.A"]), "Identity Provider"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_where_a_rule_runs(only, content, platforms):
    assert ", ".join(only(content).platforms) == platforms


def test_a_rule_counts_only_where_it_runs():
    on = cp.read_coverage(CASES / "macos_only.yml").by_platform
    assert (on["Windows"]["T1105"], on["macOS"]["T1105"]) == (0, pytest.approx(with_rules(1)))


@pytest.mark.parametrize(
    ("platforms", "expected"),
    [(("Windows", "Azure AD"), ("Azure AD", "Identity Provider")), (("Android",), ())],
)
def test_platforms_follow_the_release(platforms, expected):
    technique = msgspec.structs.replace(ATTACK.techniques["T1105"], platforms=platforms)
    attack = msgspec.structs.replace(ATTACK, techniques={"T1105": technique})
    assert read_rules(CASES / "elastic.toml", attack)[0][0].platforms == expected


@pytest.mark.parametrize(
    ("content", "logs"),
    [
        (sigma("category: process_creation, product: Windows"), "windows/process_creation"),
        (sigma("service: cloudtrail, product: aws"), "aws/cloudtrail"),
        (kibana(query='// from x\nFROM a-*, "b" // c\n METADATA _id | where 1'), "a-* b"),
        (kibana(related_integrations=[{"package": "okta"}]), "okta"),
        (arm(query="// Old | take 1\nlet a = 1d;\nOne\n| project B, C | where D == '(E | '"), "One"),
        (
            arm(query="let a = One | take 1; a | join kind=inner (Two) on B | join Three on B"),
            "One Two Three",
        ),
        (arm(query="union isfuzzy=true One, Two | join (Three | take 1) on A"), "Three One Two"),
        (
            arm(query='let f = (t: string) { table(t) | take 1 }; let a = f("One"); union a, f("Two")'),
            "One Two",
        ),
        (arm(query="_Im_Dns(starttime=ago(1d)) | take 1"), "_Im_Dns"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_a_rule_reads(only, content, logs):
    assert " ".join(only(content).logs) == logs


def test_a_correlation_and_a_collection_read_the_logs_of_their_parts(only):
    rule = only(case("sigma-chained.yml"))
    assert (rule.logs, rule.platforms) == (("windows/security",), ("Windows",))
    parts = [f"logsource: {{product: {name}}}\n" for name in ("linux", "macos")]
    rule = only("---\n".join([f"action: global\nid: a\n{sigma('category: file_event')}", *parts]))
    assert (rule.logs, rule.platforms) == (("linux/file_event", "macos/file_event"), ("Linux", "macOS"))


@pytest.mark.parametrize(("enabled", "expected"), [(True, [("Both", ("Okta.SystemLog",))]), (False, [])])
def test_a_panther_correlation_needs_its_parts_to_run(write, enabled, expected):
    files = {
        "a.yml": panther(Enabled=enabled, CreateAlert=False, LogTypes=["Okta.SystemLog"]),
        "b.yml": panther(
            AnalysisType="correlation_rule", RuleID="Both", Detection=[{"Group": [{"RuleID": "A"}]}]
        ),
        "c.yml": sigma(""),
    }
    rules, _ = read_rules(write(zipped(files)), ATTACK)
    assert [(rule.title, rule.logs) for rule in rules if rule.format == "Panther"] == expected


def plain_tags(kind, text):
    """The IDs of one rule if it alerts, by code that shares nothing with the readers."""
    rule = tomllib.loads(text) if kind == "elastic" else yaml.load(text, yaml.CSafeLoader)
    if kind == "sigma":
        alerts = rule["status"] not in ("deprecated", "unsupported") and rule["level"] != "informational"
        tags = [tag for tag in rule.get("tags", []) if tag.startswith("attack.")]
    elif kind == "elastic":
        alerts = rule["metadata"]["maturity"] != "deprecated" and "building_block_type" not in rule["rule"]
        alerts = alerts and rule["rule"].get("enabled", True)
        tags = re.findall(r"'id': '(T[\d.]+)'", str(rule["rule"].get("threat")))
    elif kind == "splunk":
        alerts = rule["status"] != "deprecated" and rule["type"] in ("TTP", "Correlation")
        tags = rule["tags"].get("mitre_attack_id")
    else:
        alerts = rule["Enabled"] and rule.get("CreateAlert", True)
        tags = (rule.get("Reports") or {}).get("MITRE ATT&CK")
    return set(re.findall(r"T\d{4}(?:\.\d{3})?", str(tags).upper())) if alerts else set()


@pytest.mark.parametrize("kind", ["sigma", "elastic", "splunk", "panther"])
def test_real_sets_match_a_count_by_separate_code(corpus, kind):
    path = corpus / f"coverage/rules/{kind}.zip"
    with zipfile.ZipFile(path) as archive:
        tags = {
            f"{path}/{name}": plain_tags(kind, archive.read(name).decode()) for name in archive.namelist()
        }
    rules, _ = read_rules(path, ATTACK)
    assert {rule.file: set(rule.techniques) for rule in rules} == {at: ids for at, ids in tags.items() if ids}
    assert sum(not rule.platforms for rule in rules) < len(rules) / 100


def test_sigmas_windows_rules_count_nowhere_else(corpus):
    rules, _ = read_rules(corpus / "coverage/rules/sigma.zip", ATTACK)
    assert {rule.platforms for rule in rules if "/rules/windows/" in rule.file} == {("Windows",)}


def test_a_real_export_with_no_tags_says_so(corpus):
    with pytest.raises(cp.InputError, match=r"(?s)no technique tag\), 9 in all.*connectors, 7 in all"):
        cp.read_coverage(corpus / "coverage/rules/kibana_export.ndjson")
