import pytest

import counterplay as cp
from counterplay.knowledge.log_names import Log, logs_named, table
from counterplay.knowledge.logs import Logs, by_log, names_a_log
from counterplay.knowledge.rules import Rule

SPLUNK = ("Sysmon EventID 1", "Windows Event Log Security 4688", "CrowdStrike ProcessRollup2")
POWERSHELL = ("winlogbeat-*", "logs-windows.powershell*")


def rule(logs, platforms=()):
    return Rule(
        "A rule", "a.yml", "Sigma", "a", ("T1105",), platforms, (logs,) if isinstance(logs, str) else logs
    )


@pytest.mark.parametrize(
    ("reads", "fed_by", "not_by"),
    [
        (
            "windows/process_creation",
            "Sysmon; sysmon event id 1; Security 4688; EDR; CrowdStrike; process creation; process_creation; "
            "windows/process_creation; WinEventLog:Sysmon; Microsoft-Windows-Sysmon/Operational; "
            "Process: Process Creation; DeviceProcessEvents",
            "Sysmon 3; Windows Security; Security 4624; auditd; EDR on Linux; Sysmon for Linux; PowerShell; "
            "linux/process_creation; Sysmon (pilot)",
        ),
        (
            "linux/process_creation",
            "auditd; Sysmon on Linux; EDR (Windows, Linux); process creation",
            "Sysmon; EDR",
        ),
        (
            "windows/registry_set",
            "Sysmon 12-14; Windows Registry Key Modification; EDR",
            "Sysmon 12; Sysmon 1",
        ),
        (
            "windows/security",
            "Windows Security; WinEventLog:Security; Windows event logs",
            "Security 4688; Sysmon",
        ),
        ("windows/security-mitigations", "Microsoft-Windows-Security-Mitigations", "Windows Security"),
        ("windows/ps_script", "PowerShell; PowerShell 4104; script block logging", "PowerShell 4103; Sysmon"),
        ("windows/wmi_event", "Sysmon; WMI Creation", "windows/wmi"),
        (
            "aws/cloudtrail",
            "CloudTrail; AWS:CloudTrail; AWS.CloudTrail; AWS",
            "GuardDuty; CloudTrail ConsoleLogin",
        ),
        (
            "azure/signinlogs",
            "Entra ID sign-ins; Azure AD; SigninLogs",
            "Entra ID audit; Azure Activity; Okta",
        ),
        ("proxy", "web proxy; Zscaler", "firewall"),
        ("linux/clamav", "ClamAV logs", "auditd; Linux logs"),
        (
            SPLUNK,
            "Sysmon; Security 4688; CrowdStrike Falcon; Process Creation",
            "Sysmon 3; Windows Security; EDR",
        ),
        ("Sysmon EventID 1 AND Sysmon EventID 3", "Sysmon; Sysmon 1, 3", "Sysmon 1; Sysmon 3; Security 4688"),
        ("AWS CloudTrail ConsoleLogin", "CloudTrail", "Okta"),
        ("logs-endpoint.events.process-*", "Elastic Defend", "Sysmon; EDR; CrowdStrike; process creation"),
        (POWERSHELL, "PowerShell; winlogbeat", "Windows Security; Sysmon"),
        ("winlogbeat-*", "Windows Security; Sysmon", "Okta"),
        ("Okta.SystemLog", "Okta; saas:okta; okta/okta; logs-okta*", "Entra ID"),
        ("SecurityEvent", "Windows Security", "Sysmon"),
    ],
)
def test_which_names_feed_a_rule(reads, fed_by, not_by):
    names = [*fed_by.split("; "), *not_by.split("; ")]
    assert [name for name in names if Logs.of([name]).feed(rule(reads))] == fed_by.split("; ")


def test_a_product_feeds_its_own_rules_anywhere_unless_the_team_says_where():
    on_linux = rule("logs-endpoint.events.process*", ("Linux",))
    assert Logs.of(["Elastic Defend"]).feed(on_linux)
    assert Logs.of(["Elastic Defend on Windows"]).lacks(on_linux) == ("Elastic Defend on Linux",)


@pytest.mark.parametrize(
    ("had", "reads", "lacks"),
    [
        ("Okta", "windows/registry_set", ("Sysmon",)),
        ("Sysmon 1", "windows/registry_set", ("Sysmon 13",)),
        ("Sysmon 1", "Sysmon EventID 1 AND Sysmon EventID 3", ("Sysmon 3",)),
        ("Windows Security", "Windows Event Log Security 4688", ("Windows Security 4688",)),
        ("Okta", "Sysmon EventID 1 AND Suricata", ("Sysmon", "Suricata")),
        ("Okta", POWERSHELL, ("PowerShell",)),
        ("Okta", "Acme.Audit", ("Acme.Audit",)),
    ],
)
def test_what_a_rule_lacks_would_feed_it(had, reads, lacks):
    assert Logs.of([had]).lacks(rule(reads)) == lacks
    assert Logs.of([had, *lacks]).feed(rule(reads))


@pytest.mark.parametrize("reads", [(), "logs-*", "filebeat-*"])
def test_a_rule_that_names_no_log_lives(reads):
    assert Logs.of(["Okta"]).feed(rule(reads)) and not names_a_log(rule(reads))


@pytest.mark.parametrize(
    ("names", "platforms"),
    [
        ("Sysmon; auditd; CloudTrail", ("IaaS", "Linux", "Windows")),
        ("Okta; EDR", ("Identity Provider", "Windows")),
        ("Okta; process creation", ("Identity Provider", "Windows")),
        ("auditd; process creation", ("Linux",)),
        ("firewall; Zeek; Acme", ()),
    ],
)
def test_the_platforms_that_logs_show(names, platforms):
    assert Logs.of(names.split("; ")).platforms == platforms


def test_no_name_in_the_table_hides_another():
    attack = cp.read_attack("built-in")
    for key, source in table().sources.items():
        for name in (key, *source.names):
            assert [(log.source, log.part) for log in logs_named(name)] == [(key, "")], name
        assert set(source.platforms) <= set(attack.platforms)
        assert {*source.includes, *(source.may_be or ())} <= table().sources.keys()
        assert {
            *source.kinds,
            *(kind for kinds in source.events.values() for kind in kinds),
        } <= table().kinds.keys()
    for kind, names in table().kinds.items():
        for name in (kind, *names):
            assert [Log(log.source, log.part) for log in logs_named(name)] == [Log("", kind)], name


def test_any_log_that_attack_names_can_be_advised_and_read_back():
    none = Logs.of([])
    channels = {
        channel for each in cp.read_attack("built-in").techniques.values() for channel in each.channels
    }
    assert len(channels) > 2000
    for channel in channels:
        assert Logs.of([none.advised([channel], channel.platforms)]).record(channel, channel.platforms), (
            channel
        )


@pytest.mark.parametrize(
    ("name", "least"), [("sigma", 0.98), ("elastic", 0.98), ("splunk", 0.9), ("panther", 0.9)]
)
def test_real_rules_name_logs_that_we_know(corpus, write, name, least):
    path = corpus / f"coverage/rules/{name}.zip"
    dead = cp.read_coverage(path, logs=write("Acme"))
    known = [
        each
        for each in dead.dead_rules
        if any(not log.text for text in each.logs for log in logs_named(text))
    ]
    share = len(known) / (len(dead.rules) + len(dead.dead_rules))
    print(f"{name}: {len(known)} of {len(dead.rules) + len(dead.dead_rules)}, {share:.1%}")
    assert share >= least
    assert not any(map(names_a_log, dead.rules))
    assert not cp.read_coverage(path, logs=write("\n".join(by_log(dead.dead_rules)))).dead_rules
