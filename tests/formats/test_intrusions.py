import gzip
import json
import zipfile

import openpyxl
import pytest

import counterplay as cp
from counterplay.chains.held_out import cases_of
from tests.formats.test_attack_flow import as_builder, as_stix

ONE = {"input": {"T1566.001", "T1059.001", "T1105"}}
TWO = {"Mail": {"T1566.001", "T1059.001"}, "Web": {"T1190", "T1105"}}


def read(path):
    return {item.name: set(item.techniques) for item in cp.read_intrusions(path).intrusions}


def layer(name, *ids):
    return {"name": name, "techniques": [{"techniqueID": id_, "score": 1} for id_ in ids]}


@pytest.mark.parametrize(
    "content",
    [
        "T1566.001\nT1059.001\nT1105\n",
        "t1566.001, T1059.001; T1105",
        "T1566.001 T1059/001\nT1105",
        "T1566.001,T1059.001\nT1105\n",
        "What we saw in March\n\n- T1566.001 a mail, with a macro\n- PowerShell (T1059.001)\n- T1105\n",
        "1. T1566.001, T1059.001\n2. T1105\n# T1003 was a false alarm\n",
        "Initial Access: T1566.001\nExecution: T1059.001, T1105\n",
        "Initial Access\nT1566.001\n\nExecution\nT1059.001\nT1105\n",
        "technique\nT1566.001\nT1059.001\nT1105\n",
        "ID,Name\nT1566.001,Spearphishing Attachment\nT1059.001,PowerShell\nT1105,A download\n",
        "host,technique,note\nws1,T1566.001,\nws1,T1059.001,not T1003\nws2,T1105,\n",
        ["T1566.001", "T1059.001", "T1105"],
        layer("layer", "T1566.001", "T1059.001", "T1105"),
    ],
)
def test_a_list_is_one_intrusion(write, content):
    assert read(write(content)) == ONE


@pytest.mark.parametrize(
    "content",
    [
        "incident,technique\nMail,T1566.001\nWeb,T1190\nmail ,T1059.001\nWeb,T1105\n",
        'Our year\n\nTTPs;Case ID\n"T1566.001; T1059.001";Mail\nT1190, T1105;Web\n',
        "campaign,incident,technique\nX,Mail,T1566.001 T1059.001\nX,Web,T1190 T1105\n",
        "name,techniques\nMail,T1566.001 T1059.001\nWeb,T1190 T1105\n",
        "Incident,Initial Access,Execution,Command and Control\nMail,T1566.001,T1059.001,\nWeb,T1190,,T1105",
        "incident,technique,sub-technique\nMail,T1566,001\nMail,T1059,PowerShell\nWeb,T1190,\nWeb,T1105,\n",
        [layer(name, *ids) for name, ids in TWO.items()],
    ],
)
def test_names_tell_intrusions_apart(write, content):
    assert read(write(content)) == TWO


def test_a_workbook_may_merge_an_incidents_name_over_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [
        ["Incident", "Technique"],
        ["Mail", "T1566.001"],
        [None, "T1059.001"],
        ["Web", "T1190 T1105"],
    ]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "year.xlsx")
    assert read(tmp_path / "year.xlsx") == TWO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Mail,T1566\nMail,T1059\nWeb,T1190\n", "words before the IDs"),
        ("Mail: T1566, T1059\nWeb: T1190, T1105\n", "words before the IDs"),
        ("101,T1566 T1059\n102,T1190 T1105\n", "words before the IDs"),
        ("Mail\nT1566\nT1059\n\nWeb\nT1190\n", "line 1, line 5 could name"),
        ("# Incident 1\nT1566\n# Incident 2\nT1190\n", "line 1, line 3 could name"),
        ("Mail,Web\nT1566,T1190\nT1059,T1105\n", "line 1 could name"),
        ("what,techniques\nMail,T1566 T1059\nWeb,T1190 T1105\n", "'what' may or may not"),
        ("incident,technique\nMail,T1566\n,T1059\n", "line 3: the column 'incident' is empty"),
        ("incident,technique\nMail,Phishing\n", "no ATT&CK technique ID"),
        ("# T1566\n", "only in comments"),
        ("<a>T1566</a>", "this is XML"),
        ({"nodes": []}, "but a network"),
        ({"type": "bundle", "objects": []}, "no attack-flow object"),
        (as_stix(scope="attack-tree"), "attack tree"),
        (layer("Plant", "T0866") | {"domain": "ics-attack"}, "`attack=`"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(write, content, message):
    with pytest.raises(cp.InputError, match=message) as caught:
        cp.read_intrusions(path := write(content))
    assert caught.value.file == str(path)


def test_notes_name_the_lines_that_are_not_used(write):
    notes = cp.read_intrusions(write("T1566\nT1059, T105\nsomething with certutil\n")).notes
    assert [note.rpartition(": ")[2] for note in notes] == ["line 3.", "line 2."]


@pytest.mark.parametrize("document", [as_stix(), as_builder()])
def test_a_flow_gives_its_ids_as_written(write, document):
    path = write(gzip.compress(json.dumps(document).encode()))
    assert read(path) == {"Ours": {"T1566.001", "T1053.005", "T1086", "T1685.005"}}
    assert "1 action with no technique ID" in cp.read_intrusions(path).notes[0]


def test_a_flow_needs_no_edges_and_an_emulation_is_marked(write):
    blocks = {key: ("action", id_, None, []) for key, id_ in zip("ab", ["T1190", "T1105"], strict=True)}
    found = cp.read_intrusions(write(as_stix(blocks, "emulation-plan"))).intrusions
    assert found == (cp.Intrusion("Ours", ("T1190", "T1105"), is_real=False),)


def test_a_folder_or_a_zip_names_what_it_passes_over(tmp_path):
    files = {
        "a.txt": "T1190",
        "march/b.json": json.dumps(layer("Mail", "T1566")),
        "notes.md": "We never saw T1003.",
        "other.json": "{}",
        "readme.txt": "Our incidents",
    }
    with zipfile.ZipFile(tmp_path / "year.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        archive.extractall(tmp_path / "year")
    for path in (tmp_path / "year", tmp_path / "year.zip"):
        assert read(path) == {"a.txt": {"T1190"}, "Mail": {"T1566"}}
        assert cp.read_intrusions(path).notes[0].endswith(": notes.md, other.json, readme.txt.")
    (tmp_path / "year/cut.afb").write_text('{"objects": [')
    with pytest.raises(cp.InputError, match=r"cut\.afb: .*truncated"):
        cp.read_intrusions(tmp_path / "year")


def test_the_published_flows_give_25_intrusions_to_score(corpus):
    cases, _ = cases_of(cp.read_intrusions(corpus / "flows"), cp.read_attack(), ())
    assert sum(case.is_scored for case in cases) == 25
