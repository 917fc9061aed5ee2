import csv
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

import counterplay as cp
from counterplay.knowledge.outcomes import Outcome

CASES = Path(__file__).parents[1] / "cases/coverage"
VECTR = "AssessmentGroup,MitreID,Status,Outcome,Alert Triggered,Start Time\n"


def outcomes(path):
    return list(cp.read_coverage(tests=path).evidence.outcomes)


def test_a_plain_sheet_gives_a_test_a_row(write):
    text = "Technique;Detected;Date;OS\nPowerShell (T1086);Yes;2024-03-31;windows\nT1105;missed\nT1047;\n"
    coverage = cp.read_coverage(tests=write(text + "T9999;yes\n"))
    assert coverage.evidence.outcomes == (
        Outcome("T1059.001", True, "Windows", date(2024, 3, 31)),
        Outcome("T1105", False),
    )
    notes = " ".join(coverage.notes)
    for said in "T1086 -> T1059.001", "T9999", "no result, not used, 1 in all: line 4", "outweighs, 2 in all":
        assert said in notes


@pytest.mark.parametrize(
    ("outcome", "triggered", "alerted", "remark"),
    [
        ("Detected", "TBD", True, None),
        ("NotDetected", "TBD", False, None),
        ("Blocked", "Yes", True, None),
        ("Blocked", "No", False, "blocked with no alert"),
        ("Blocked", "TBD", False, "blocked with no alert"),
        ("Detected", "No", False, "disagree"),
        ("NotDetected", "Yes", False, "disagree"),
    ],
)
def test_vectr_counts_only_an_alert(write, outcome, triggered, alerted, remark):
    text = f"{VECTR}Q1,T1105,Completed,{outcome},{triggered},2017-01-17T09:20:25.930Z\n"
    evidence = cp.read_coverage(tests=write(text)).evidence
    assert evidence.outcomes == (Outcome("T1105", alerted, None, date(2017, 1, 17)),)
    assert [remark in note for note in evidence.notes] == [True] * bool(remark)


def test_vectrs_rows_that_were_not_run_or_have_no_id_are_noted(write):
    rows = "Q1,T1105,NotPerformed,Detected,Yes\nQ1,,Completed,Detected,Yes\nQ1,T1047,Completed,TBD,TBD\n"
    evidence = cp.read_coverage(tests=write(f"{VECTR}{rows}Q1,T1082,Completed,Detected,TBD\n")).evidence
    assert evidence.outcomes == (Outcome("T1082", True),)
    assert "no technique ID, not used: line 3." in evidence.notes[0]
    assert "not used, 2 in all: line 2, line 4." in evidence.notes[1]


def test_vectrs_real_file_agrees_with_a_separate_count(corpus):
    path = corpus / "coverage/tests/vectr_demo.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["MitreID"]]
    alerts = {("Detected", "TBD"), ("Detected", "Yes"), ("Blocked", "Yes")}
    assert [(test.technique, test.alerted, str(test.date)) for test in outcomes(path)] == [
        (row["MitreID"], (row["Outcome"], row["Alert Triggered"]) in alerts, row["Start Time"][:10])
        for row in rows
    ]


@pytest.mark.parametrize(
    "column",
    [
        ("01/02/2024", "13/02/2024"),
        ("2/1/2024 10:30", "2/13/2024 9:00 PM"),
        ("1 Feb 2024", '"February 13, 2024"'),
        ("2024/2/1", "20240213"),
    ],
)
def test_dates_are_read_where_the_column_shows_their_order(write, column):
    text = "technique,detected,date\n" + "".join(f"T1105,yes,{cell}\n" for cell in column)
    assert [test.date for test in outcomes(write(text))] == [date(2024, 2, 1), date(2024, 2, 13)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("T1105,yes,01/02/2024", "line 2: the date is '01/02/2024', whose day and month"),
        ("T1105,yes,13/01/2024\nT1105,no,01/13/2024\nT1105,no,01/02/2024", "line 4: .* either way round"),
        ("T1105,yes,last week", "the date is 'last week'"),
        ("T1105,passed", "'passed', which does not say whether"),
        ("T1105,blocked", "'blocked', which does not say whether"),
        ("T1105,50%", "a row for each test"),
        ("T1105,yes,,Windoze", "Did you mean 'Windows'"),
        ("T1105,", "no row holds the result"),
        ("", "A sheet of tests has the columns"),
    ],
)
def test_what_is_in_doubt_gets_a_message(write, rows, message):
    with pytest.raises(cp.InputError, match=message):
        outcomes(write(f"technique,detected,date,platform\n{rows}\n"))


def test_a_workbook_may_have_a_sheet_for_each_round(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "tests.xlsx"
    book.active.append(["Read me first"])
    for month, alerted in (3, False), (9, True):
        sheet = book.create_sheet(f"Round {month}")
        sheet.append(["technique", "detected", "date"])
        sheet.append(["T1105", alerted, datetime(2024, month, 1)])
    book.save(path)
    both = [Outcome("T1105", False, None, date(2024, 3, 1)), Outcome("T1105", True, None, date(2024, 9, 1))]
    assert outcomes(path) == both
    assert outcomes(f"{path}#Round 9") == both[1:]
    assert "'Sheet'" in cp.read_coverage(tests=path).notes[-1]


def test_the_cases_are_read_as_tests():
    detection = cp.read_coverage(tests=CASES / "purple_runs.csv").detection
    assert detection["T1059.001"] < 0.5 < detection["T1003.001"]
    assert outcomes(CASES / "tested_zero.csv") == [Outcome("T1003.001", False)]


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "purple_runs.csv").read_text(),
        f"{VECTR}Q1,T1105,Completed,Detected,TBD\n",
        "technique,detected\nT1105,yes\nT1105,no\n",
        "technique,detected,date\nT1105,yes,2024-03-31\n",
    ],
)
def test_tests_that_are_given_as_coverage_get_a_message(write, text):
    with pytest.raises(cp.InputError, match="Pass them with `tests=`"):
        cp.read_coverage(write(text))
