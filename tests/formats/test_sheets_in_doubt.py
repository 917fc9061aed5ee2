"""Sheets that could be misread: each gives the right value, or a message with the cause."""

import io
import re
import zipfile
from pathlib import Path

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font, PatternFill
from openpyxl.styles.colors import Color

import counterplay as cp
from counterplay.formats.tables.capec_rates import read_rate_sheet
from counterplay.formats.tables.technique_costs import read_reward_terms
from tests.support.directories import zipped
from tests.support.scales import PRESENT
from tests.support.workbooks import workbook

CASES = Path(__file__).parents[1] / "cases"
SCORES = [["technique", "detection", "notes"], ["T1105", 0.5, "old"], ["T1047", 0.25, "new"]]
RULES = [["rule", "technique", "severity"], ["a", "T1105", "high"], ["b", "T1047", "low"]]
EDGES = [["source", "target", "efficacy"], ["vpn", "web", 0.5], ["web", "db", 0.25]]


def listed(path, **options):
    coverage = cp.read_coverage(path, **options)
    return pytest.approx({id_: coverage.detection[id_] for id_ in coverage.listed})


def network(path):
    return cp.read_network(path, entries=["vpn"], targets=["db=100"])


def styled(cell, **looks):
    def change(book):
        for name, look in looks.items():
            setattr(book.worksheets[0][cell], name, look)

    return change


def fill(colour):
    return PatternFill("solid", fgColor=colour)


def hide_row(book):
    book.worksheets[0].row_dimensions[2].hidden = True


def hide_column(letter):
    return lambda book: setattr(book.worksheets[0].column_dimensions[letter], "hidden", True)


@pytest.fixture(scope="module")
def office(examples):
    return cp.read_network(examples / "network.json")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("status.csv", {"T1059.001": 0.6, "T1003.001": 0}),
        ("dup.csv", {"T1105": 0.1}),
        ("dettect-export.xlsx", {"T1059": 0.8, "T1059.001": 0, "T1105": 0}),
        ("header-row-51.csv", {}),
    ],
)
def test_coverage_cases_with_a_value(name, expected):
    assert listed(CASES / "coverage" / name) == expected


@pytest.mark.parametrize("scale", [None, "presence"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gaps.csv", "line 3 says 'not covered'"),
        ("colours.xlsx", "colours set line 3, line 4 apart"),
        ("hidden-row.xlsx", r"hidden or filtered out \(line 3\)"),
        ("dettect-export.xlsx#Visibility", "logging is not detection"),
    ],
)
def test_coverage_cases_that_no_scale_mends(name, cause, scale):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_coverage(CASES / "coverage" / name, scale=scale)


@pytest.mark.parametrize(
    "text",
    [
        "T1105\n",
        "technique,notes\nT1105,seen in March\n",
        "T1105,Ingress Tool Transfer\n",
        "technique,title\nT1105,Ingress Tool Transfer\n",
        "technique,score\nT1105,1\n",
        "technique,coverage\nT1105,0.05\n",
        "technique,status\nT1105,active\n",
    ],
)
def test_being_listed_is_coverage_only_where_the_scale_says_so(write, text):
    for content in (text, workbook(a=[line.split(",") for line in text.splitlines()])):
        with pytest.raises(cp.InputError, match="scale="):
            cp.read_coverage(path := write(content))
        assert listed(path, scale="presence") == {"T1105": PRESENT}
        assert listed([path, write("rule,technique\na,T1105\n", "b")], scale="presence") == {"T1105": PRESENT}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rule,technique\nDefender disabled,T1105\n,T1047\nnone,T1082\nTODO,T1033\n", {"T1105": PRESENT}),
        ("rule,technique,detection\na,T1105,0.2\nb,T1105,0.7\n", {"T1105": 0.7}),
        ("technique,detection\nT1105,80%\nT1105,0.4\nT1105,\n", {"T1105": 0.4}),
        ("technique,detection,state\nT1105,0.9,Retired\nT1105,0.5,in production\n", {"T1105": 0.5}),
        (
            "technique,detection,Enabled\nT1059,0.8,WAHR\nT1059.001,0.9,FALSCH\n",
            {"T1059": 0.8, "T1059.001": 0},
        ),
        ("technique,detection,deployed\nT1105,0.9,x\nT1047,0.9,\n", {"T1105": 0.9, "T1047": 0}),
        ("technique,detection,gap\nT1105,0.9,\nT1047,0.9,yes\n", {"T1105": 0.9, "T1047": 0}),
        ("technique,detection,status\nT1105,0.9,live\nT1047,0,thinking\n", {"T1105": 0.9, "T1047": 0}),
        ("technique,detection\nT1059,0.8\nT1059.001,n/a\nT1059.003,\n", {"T1059": 0.8, "T1059.001": 0}),
        ("technique,covered\nT1105,oui\nT1047,non\n", {"T1105": PRESENT, "T1047": 0}),
        ("technique,detection,notes\nT1105,0.5,#REF!\nAverage,#DIV/0!\n", {"T1105": 0.5}),
    ],
)
def test_doubt_never_raises_a_chance(write, text, expected):
    assert listed(write(text)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Detection backlog\nrule,technique\na,T1105\n", "line 1 says 'backlog'"),
        ("rule,technique\na,T1105\nGaps\nb,T1047\n", "line 3 says 'gaps'"),
        ("rule,technique,notes\na,T1105,turned off in May\n", "says 'turned off'"),
        ("T1105,isn't detected\n", "being listed may not mean"),
        ("technique,detection,status\nT1105,0.9,in review\n", "'in review', which may or may not"),
        ("technique,detection,status\nT1105,0.9,live\nT1047,0.9,\n", "an empty cell"),
        ("technique,detection,stage\nT1105,0.9,planned\n", "Name the column status"),
        ("T1105,0.9,retired\n", "Name the column status"),
        ("technique,detection (target)\nT1105,0.9\n", "not what is detected today"),
        ("technique,detection\nT1105,#N/A\n", "line 2.*failed formula"),
        ("technique;detection\n#BEZUG!;0,5\nT1105;0,5\n", "line 2.*failed formula"),
        ("technique,detection,ceiling\nT1105,0.1,none\n", "ceiling is 'none'"),
        ("technique,detection,effort\nT1105,0.1,?\n", r"effort is '\?'"),
        ("technique,covered\nT1105,\u2713\nT1047,x\n", "ticks beside x"),
        ("technique,detection\nT1105,0.1\n\ntechnique,target\nT1047,0.9\n", "line 4: another table"),
        ("note\n" * 1001 + "technique,effort,detection\nT1105,1,\n", "no detection column"),
        (workbook(Gaps=RULES), "only in 'Gaps'"),
        (workbook(styled("A2", font=Font(strike=True)), a=SCORES), "line 2.*struck out"),
        (workbook(styled("B3", font=Font(strike=True)), a=SCORES), "line 3.*struck out"),
        (workbook(styled("A2", font=Font(strike=True)), a=RULES), "line 2.*struck out"),
        (workbook(hide_column("B"), a=SCORES), "'detection' is hidden"),
        (workbook(styled("B2", fill=fill("FFC7CE")), a=RULES), "colours set line 2"),
        (workbook(styled("B2", fill=fill(Color(theme=5))), a=RULES), "colours set line 2"),
        (workbook(styled("B2", font=Font(color=Color(indexed=10))), a=RULES), "colours set line 2"),
        (workbook(styled("B2", fill=fill("C6EFCE")), a=RULES), "colours set line 3"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "book",
)
def test_coverage_in_doubt_is_refused(write, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_coverage(write(content))


def test_words_struck_out_within_a_cell_are_seen(write):
    text = CellRichText(TextBlock(InlineFont(strike=True), "T1082"), " T1105")
    inline = workbook(styled("A2", value=text), a=SCORES)
    # Excel keeps such text among the workbook's shared strings.
    with zipfile.ZipFile(io.BytesIO(workbook(a=SCORES))) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet, kind = "xl/worksheets/sheet1.xml", "application/vnd.openxmlformats-officedocument.spreadsheetml"
    parts[sheet] = re.sub(r'<c r="A2".*?</c>', '<c r="A2" t="s"><v>0</v></c>', parts[sheet])
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>",
        f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}.sharedStrings+xml"/></Types>',
    )
    parts["xl/sharedStrings.xml"] = (
        '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        "<si><r><rPr><strike/></rPr><t>T1082</t></r><r><t>,T1105</t></r></si></sst>"
    )
    for content in (inline, zipped(parts)):
        with pytest.raises(cp.InputError, match=r"line 2.*struck out"):
            cp.read_coverage(write(content))


def test_looks_that_say_nothing_of_coverage_change_nothing(write):
    for change in (styled("C2", font=Font(strike=True)), hide_column("C"), styled("B2", fill=fill("FF0000"))):
        assert listed(write(workbook(change, a=SCORES))) == {"T1105": 0.5, "T1047": 0.25}
    for change in (styled("C2", fill=fill("FF0000")), styled("B2", fill=fill("DDEBF7"))):
        assert listed(write(workbook(change, a=RULES))) == {"T1105": PRESENT, "T1047": PRESENT}
    book = workbook(hide_row, Lookup=[["id", "name"], ["T1003", "x"]], **{"Gap analysis": SCORES})
    assert listed(write(book)) == {"T1105": 0.5, "T1047": 0.25}


def test_sheets_for_each_tactic_give_the_lowest_and_retired_ones_nothing(write):
    sheets = {name: [SCORES[0], ["T1078", d]] for name, d in (("Persistence", 0.9), ("Initial Access", 0.2))}
    assert listed(write(workbook(**sheets, **{"Retired rules": SCORES}))) == {"T1078": 0.2}


def test_no_note_quotes_a_skipped_row(write, office):
    def around(text):
        return write(f"hunter1\n{text}\n# hunter2\n")

    notes = [
        cp.read_coverage(CASES / "coverage/cov-secret.csv").notes,
        cp.read_coverage(around("technique,detection\nT1105,1\nhunter3,")).notes,
        network(around("source,target\nvpn,db")).notes,
        cp.read_placement(around("source,target,notes\nfiles,db\n,,hunter3"), office).notes,
        read_rate_sheet(around("transition,rate\na,1\nhunter3,")).notes,
        read_reward_terms(around("technique,effort\nT1105,1\nhunter3,"), {"effort": 1})[0].notes,
    ]
    assert all("line" in " ".join(each) and "hunter" not in " ".join(each) for each in notes)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8", "utf-8-sig", "utf-16"])
def test_every_reader_names_an_encoding_that_it_assumed(write, office, examples, encoding):
    def saved(text, name="input"):
        return write(f"\u0421\u0435\u0442\u044c\n{text}\n".encode(encoding), name)

    attackers = "attacker,id,role\nspy,vpn,entry\nspy,db,target"
    notes = [
        cp.read_coverage(saved("technique,detection\nT1105,1")).notes,
        network(saved("source,target\nvpn,db")).notes,
        network([saved("id,label\nvpn,a\ndb,b", "a.csv"), write("source,target\nvpn,db", "b.csv")]).notes,
        cp.read_network(examples / "network.json", attackers=saved(attackers)).notes,
        cp.read_placement(saved("source,target\nfiles,db"), office).notes,
        read_rate_sheet(saved("transition,rate\na,1")).notes,
        read_reward_terms(saved("technique,effort\nT1105,1"), {"effort": 1})[0].notes,
    ]
    assert {"windows-1252 was assumed" in " ".join(each) for each in notes} == {encoding == "cp1251"}


@pytest.mark.parametrize(
    ("name", "loss"), [("allowed-blank.csv", 100), ("site-na.csv", 0), ("hash-node.csv", 50)]
)
def test_network_cases_with_a_value(name, loss):
    assert cp.place_decoys(network(CASES / "networks" / name), 1).value == pytest.approx(loss)


def test_the_command_names_the_encoding(cli):
    assert "windows-1252" in "".join(
        cli(f"decoys place {CASES}/networks/cp1251.csv --decoys 1 --entry vpn --target db=100")[1:]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CASES / "networks/allowed-dash.csv", "allowed is 'none'"),
        (CASES / "networks/det-na.csv", "efficacy is 'none'"),
        (CASES / "networks/blank-value.csv", "line 4.*#N/A"),
        (CASES / "networks/thousands.xlsx", "250.000, whose point"),
        ("source\ttarget\tcost\nvpn\tdb\t1.500\n", "whose point"),
        ("source,target,cost\nvpn,db,n/a\n", "cost is 'n/a'"),
        ("source,target,technique,detection\nvpn,db,T1105,-\n", "detection is '-'"),
        ("source,target,allowed\nvpn,a,yes\na,b,no\nb,db,\n", "empty in line 4"),
        ("source,target,allowed\nvpn,a,\u2713\na,db,x\n", "ticks beside x"),
        ("source,target,Decoy allowed?\nvpn,db,no\n", "Did you mean 'allowed'"),
        ("source,target,effectiveness\nvpn,db,0.1\n", "Did you mean 'efficacy'"),
        ("source,target,site\nvpn,a,#NV\na,db,#NV\n", "failed formula"),
        ("source,target,site\nvpn,a,NA\na,db,NA\n", "site NA"),
        ("source,target\nvpn,db\n#N/A,db\n", "line 3.*failed formula"),
        ("source,target\nvpn,db\nvpn,?\n", "line 3.*no node"),
        ("source,target\nvpn,db\n#guest,db\n", "line 3.*a name or start a comment"),
        ("source,target\nvpn,db\ntarget,source\ndb,a\n", "line 3: another table"),
        (
            "id,role,value,source,target\ndb,target,9\ndc,target\n,,,vpn,db\n",
            "line 3: this target has no value",
        ),
        ("id,role,source,target\ndc,Crown jewel\n,,vpn,db\n", "Write entry, target or nothing"),
        ({"edges": [{"source": "vpn", "target": "db", "efficacy": "none"}]}, "efficacy is 'none'"),
        ({"edges": [{"source": "vpn", "target": "db", "technique": "#N/A"}]}, "failed formula"),
        (workbook(hide_row, a=EDGES), "hidden or filtered out"),
        (workbook(styled("B2", font=Font(strike=True)), a=EDGES), "struck out"),
        (workbook(styled("B2", value="=A3"), a=EDGES), "formula that has not been worked out"),
        (
            workbook(lambda book: setattr(book["n"], "sheet_state", "hidden"), e=EDGES, n=[["id", "value"]]),
            "nodes are in a hidden sheet",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "file",
)
def test_a_network_in_doubt_is_refused(write, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        network(content if isinstance(content, Path) else write(content))


def test_what_is_plain_in_a_network_is_read(write):
    text = "source,target,technique,detection,site,allowed\nvpn,a,T1105,none,-,\n"
    text += "a,db,n/a,n/a,none,nein\n# x, y\n"
    edges = network(write(text)).edges
    assert [(e.detection, e.detection_from, e.site, e.allowed) for e in edges] == [
        (0, "network", "", True),
        (0, "", "", False),
    ]
    assert network(write(workbook(a=[["from", "to", "cost"], ["vpn", "db", 1.234]]))).edges[0].cost == 1.234
    files = [
        write("id,label\nvpn,a\n#ops,b\ndb,c\n", "a.csv"),
        write("from,to\nvpn,#ops\n#ops,db\n", "b.csv"),
    ]
    assert [node.label for node in network(files).nodes] == ["a", "b", "c"]


def test_a_total_is_no_node_and_a_garbled_name_is_refused(write):
    text = "id,role,value,source,target\ndb,target,9\n,,,vpn,db\nTotal,,9\n```\n"
    assert {node.id for node in network(write(text)).nodes} == {"vpn", "db"}
    with pytest.raises(cp.InputError, match="letters that were lost"):
        network(write("source,target\nvpn,\ufffd\n\ufffd,db\n"))


def test_a_placement_counts_only_the_decoys_that_are_there(write, office):
    one = cp.read_placement(write("source,target\nfiles,db\n"), office).placements
    for content in (
        "source,target,status\nfiles,db,live\njump,db,planned\n",
        "source,target,notes\nfiles,db\n,,to be continued\n",
        workbook(a=[["source", "target"], ["files", "db"]]),
    ):
        assert cp.read_placement(write(content), office).placements == one
    named = network(write("source,target,site\nvpn,#ops,NA\n#ops,db,#eu\n"))
    assert cp.read_placement(write("site\nNA\n#eu\n"), named).placements == ((0, 1),)
    for path in (
        CASES / "networks/period-only.csv",
        write("source,target,period,deployed\nfiles,db,1,yes\njump,db,2,no\n"),
    ):
        with pytest.raises(cp.InputError, match="period '2' has no decoy"):
            cp.read_placement(path, office)


def test_a_word_is_no_cost_rate_or_value(write, examples):
    with pytest.raises(cp.InputError, match="effort is 'none'"):
        read_reward_terms(write("technique,effort\nT1105,1\nT1047,none\n"), {"effort": 1})
    with pytest.raises(cp.InputError, match="rate is 'none'"):
        read_rate_sheet(write("transition,rate\na,1\nb,none\n"))
    with pytest.raises(cp.InputError, match=r"pattern is '\?'"):
        read_rate_sheet(write("pattern,transition,rate\n?,a,1\n"))
    with pytest.raises(cp.InputError, match="value is 'n/a'"):
        attackers = write("attacker,id,role,value\nspy,vpn,entry,-\nspy,db,target,n/a\n")
        cp.read_network(examples / "network.json", attackers=attackers)
