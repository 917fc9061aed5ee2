import re

import openpyxl
import pytest

import counterplay as cp
from counterplay.formats.coverage.logs import read_logs
from counterplay.knowledge.logs import Logs
from counterplay.knowledge.rules import Rule

DATA_SOURCES = """\
version: 1.1
file_type: data-source-administration
systems:
- {{applicable_to: desks, platform: [Windows]}}
- {{applicable_to: servers, platform: [Linux]}}
data_sources:
- data_source_name: Web [DeTT&CT data source]
  data_source: [{{applicable_to: [all]}}]
- data_source_name: Process Creation
  data_source: [{{{}}}]
"""


def fed(logs, *reads):
    return [logs.feed(Rule("A rule", "a.yml", "Sigma", "a", ("T1105",), (), (each,))) for each in reads]


@pytest.mark.parametrize(
    "text",
    [
        "Sysmon 1, 3\nOkta\n",
        "Sysmon 1, 3; Okta",
        "Windows:\n  Sysmon 1, 3\nCloud:\n  Okta\n",
        "Sysmon 1\nSysmon 3 and Okta\n",
        "# Ours\n\n- Sysmon 1, 3  # desks\n- Okta\n",
        "1. Sysmon 1\n2. Sysmon 3\n3. Okta\n4. CloudTrail (planned)\n",
        "- [x] Sysmon 1, 3\n- [x] Okta\n- [ ] CloudTrail\n",
        "Sysmon 1: yes\nSysmon 3: yes\nOkta: yes\nCloudTrail: no\n",
        '"Sysmon 1, 3",yes\nOkta,yes\nCloudTrail,no\n',
        '"Sysmon 1, 3",1\nOkta,1\nCloudTrail,0\n',
        'Log source\n"Sysmon 1, 3"\nOkta\n',
        "Our logs\n\nOwner;Log;Collected?\nAnn;Sysmon 1, 3;x\nBo;Okta;x\nCy;CloudTrail;\n",
        'source,event ID,status\nSysmon,"1, 3",onboarded\nOkta,,active\nCloudTrail,,not collected\n',
        "log,collection status\nSysmon 1,collected\nSysmon 3,collected\nOkta,live\nCloudTrail,planned\n",
    ],
)
def test_lists_and_sheets_as_people_write_them(write, text):
    logs, notes = read_logs([write(text)])
    assert logs.had == Logs.of(["Sysmon 1", "Sysmon 3", "Okta"]).had
    assert any("not counted" in note for note in notes) == ("CloudTrail" in text)
    assert not any("we know" in note for note in notes)


def test_a_workbook_with_platforms_and_a_second_file(tmp_path, write):
    book = openpyxl.Workbook()
    for row in [("Log", "Platform", "Collected"), ("EDR", "Linux, macOS", True), ("EDR", "Windows", False)]:
        book.active.append(row)
    book.save(tmp_path / "logs.xlsx")
    logs, _ = read_logs([tmp_path / "logs.xlsx", write("Okta")])
    assert logs.platforms == ("Identity Provider", "Linux", "macOS")
    assert fed(logs, "linux/process_creation", "windows/process_creation") == [True, False]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("log,status\nSysmon,partly\n", "may or may not be running"),
        ("log,In Splunk\nSysmon,yes\nOkta,no\n", "may not be collected"),
        ("Tool,Collected\nSysmon,x\nOkta,\n", "Name that column log"),
        ("log,collected\nSysmon,no\n", "names no log that is collected"),
        ("T1105,0.5\nT1059.001,0.2\n", "lists techniques"),
        ('{"techniques": []}', "this is JSON"),
        ("file_type: technique-administration\ntechniques: []\n", "not DeTT&CT's data-source-administration"),
        (DATA_SOURCES.format("applicable_to: [phones]"), r"data_sources\[1\].*'phones'"),
        (DATA_SOURCES.format("data_quality: {device_completeness: high}"), "not a number"),
    ],
)
def test_what_is_refused(write, text, cause):
    with pytest.raises(cp.InputError, match=cause):
        read_logs([write(text)])


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("Sysmno", "'Sysmno' is not one that we know.*Did you mean 'Sysmon'"),
        ("Sysmon (pilot)", "is not one that we know.*Did you mean 'Sysmon'"),
        ("Okta staging", "only a part of a log.*'Okta staging'"),
        ("EDR", "Windows alone"),
        ("process creation", "every platform"),
        ("Windows Security", "Off by default.*Windows Security 4688"),
    ],
)
def test_a_name_that_may_surprise_has_a_note(write, name, said):
    assert re.search(said, " ".join(read_logs([write(name)])[1]))


def test_an_unknown_name_feeds_rules_in_the_same_words(write):
    assert fed(read_logs([write("Acme audit logs")])[0], "Acme.Audit", "Acme.Billing") == [True, False]


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ("applicable_to: [desks], products: [Sysmon]", [True, False, False, True]),
        ("applicable_to: [desks], products: [CrowdStrike]", [True, False, False, False]),
        ("applicable_to: [servers], products: [Our agent]", [False, True, False, False]),
        (
            "applicable_to: [all], data_quality: {device_completeness: 1, retention: 0}",
            [True, True, False, True],
        ),
        ("applicable_to: [all], available_for_data_analytics: false", [False] * 4),
        ("applicable_to: [all], data_quality: {device_completeness: 0}", [False] * 4),
        ("applicable_to: [all], data_quality: {data_field_completeness: 0}", [False] * 4),
    ],
)
def test_which_of_dettects_data_sources_count(write, details, expected):
    logs, notes = read_logs([write(DATA_SOURCES.format(details))])
    reads = ("windows/process_creation", "linux/process_creation", "windows/file_event", "Sysmon EventID 1")
    assert fed(logs, *reads, "proxy") == [*expected, True]
    assert logs.platforms == ("Linux", "Windows")
    assert any("not counted: Process Creation" in note for note in notes) == (not any(expected))


def test_dettects_first_format(write):
    text = (
        "version: 1.0\nfile_type: data-source-administration\nplatform: windows\ndata_sources:\n"
        "- {data_source_name: Process monitoring, available_for_data_analytics: True}\n"
        "- {data_source_name: PowerShell logs, available_for_data_analytics: False}\n"
    )
    logs, _ = read_logs([write(text)])
    assert fed(logs, "windows/process_creation", "linux/process_creation", "windows/ps_script") == [
        True,
        False,
        False,
    ]


def test_dettects_own_sample(corpus):
    logs, notes = read_logs([corpus / "coverage/dettect/not_coverage_data-sources.yaml"])
    assert all(
        fed(logs, "windows/registry_set", "linux/process_creation", "windows/security", "proxy", "dns")
    )
    assert not any(fed(logs, "windows/file_event", "macos/process_creation", "aws/cloudtrail"))
    assert not any("we know" in note for note in notes)
