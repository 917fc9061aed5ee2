import pytest

import counterplay as cp
from tests.support.scales import PRESENT, with_rules


def listed(coverage):
    return {id_: pytest.approx(coverage.detection[id_]) for id_ in coverage.listed}


@pytest.mark.parametrize(
    "text",
    [
        "technique,detection\nT1059.001,0.8\nT1105,0.25\n",
        "Technique;Detection\r\nt1059.001;0,8\r\n;\r\nT1105;0,25",
        "Our coverage, by technique\n\n Detection \tTECHNIQUE ID\n80%\tT1059.001\n25 %\tT1105\n",
        "sep=;\ntechnique;detection\nT1059.001;80\nT1105;25\nTotal;105\n",
        'technique,detection (%)\n"PowerShell, mostly (T1059.001)",80\nT1105,25\nT1105,90\n',
        "technique,sub-technique,detection\nT1059,T1059.001,80%\nT1105,,0.25\nT1047,,n/a\n",
        "# a comment\rtechnique|detection\rT1086|8E-1\rtechnique|detection\rT1105|.25\r",
        "T1059.001,80%\nT1105,25%\n",
        "Technique ID,Sub-technique,detection\nT1059,PowerShell,0.8\nT1105,n/a,0.25\n",
        "technique,sub-technique ID,detection\nT1059,.001,0.8\nT1105,,0.25\n",
        "MITRE ATT&CK ID,detection\nT1059-001,0.8\n#T1047,0.9\nT1105,0.25\n",
        "# technique,detection,technique notes\nT1059 .001,0.8\nT1105,0.25,does not cover T1570\n",
        "Gap,Detection\nT1059.001,0.8\nT1105,0.25\n",
    ],
)
def test_sheets_as_people_keep_them(write, text):
    assert listed(cp.read_coverage(write(text))) == {"T1059.001": 0.8, "T1105": 0.25}


def test_one_value_throughout_a_detection_column_is_still_a_chance(write):
    assert listed(cp.read_coverage(write("technique,detection\nT1105,1\nT1047,1\n"))) == {
        "T1105": 1,
        "T1047": 1,
    }


@pytest.mark.parametrize(
    "text", ["T1105,A rule\nT1105,Another\n", "technique,covered\nT1105,yes\nT1047,no\n"]
)
def test_a_list_means_presence(write, text):
    detection = cp.read_coverage(write(text)).detection
    assert (detection["T1105"], detection["T1047"]) == (PRESENT, 0)


def test_rows_are_rules_on_the_count_scale(write):
    coverage = cp.read_coverage(write("T1105,A rule\nT1105,Another\n"), scale="count")
    assert listed(coverage) == {"T1105": with_rules(2)}


def test_a_percent_sign_states_a_chance_on_any_scale(write):
    assert listed(cp.read_coverage(write("technique,rules\nT1105,1\nT1047,80%\n"))) == {
        "T1105": with_rules(1),
        "T1047": 0.8,
    }


def test_ceiling_and_effort_pass_down_to_sub_techniques(write):
    coverage = cp.read_coverage(
        write("technique,detection,ceiling,effort\nT1136,0.1,50,2\nT1136.001,,70%,\n")
    )
    assert (coverage.ceiling["T1136.002"], coverage.ceiling["T1136.001"], coverage.effort["T1136.001"]) == (
        0.5,
        0.7,
        2,
    )
    assert coverage.detection["T1136.001"] == 0.1


@pytest.mark.parametrize("text", ["T1105,A rule\n", "technique,rule\nT1105,A rule\n"])
def test_a_list_can_take_a_stated_chance(write, text):
    assert listed(cp.read_coverage(write(text + "T1047,80%\n"))) == {"T1105": PRESENT, "T1047": 0.8}


def test_lists_and_ranges_of_sub_techniques(write):
    coverage = cp.read_coverage(write("technique,detection\nT1059.001/.003,1\nT1566.001-003,1\n"))
    assert coverage.listed == {"T1059.001", "T1059.003", "T1566.001", "T1566.002", "T1566.003"}


def test_units_in_headings_and_unused_columns(write):
    coverage = cp.read_coverage(write("technique,detection,Effort (days),owner\nT1105,0.3,5,SOC\n"))
    assert (coverage.effort, "Columns not used: 'owner'." in coverage.notes) == ({"T1105": 5}, True)


def test_rows_that_are_not_used_are_named(write):
    notes = " ".join(cp.read_coverage(write("Title\ntechnique,detection\nT1105,1\nT105,1\nT1047,\n")).notes)
    assert all(part in notes for part in ("header: line 1.", "not used: line 4.", "T1047"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("technique,detection\nT1105,high\nT1047,-0.1x\n", r"(?s)line 2 \(T1105\).*'high'.*line 3"),
        ("technique,detection\nT1105,-0.1\n", "line 2.*negative"),
        ("technique,detection\nT1105,nan%\n", "not a number"),
        ("technique,detection\nT1105,150\n", "between 0 and 100"),
        ("technique,detection\nT1105,0.5\nT1047,80\n", "line 3: detection is 80, but line 2 has 0.5"),
        ("technique,detection\nT1105,2\nT1047,5\n", "`scale="),
        ("technique,score\nT1105,20\nT1047,50\n", "`scale="),
        ("technique,detection\nT1105,0,8\n", "line 2: the row has 3 cells"),
        ('technique,detection\nT1105,"0.8\nT1047,0.2\n', "line 2: a quote"),
        ("technique,detection,Detection\nT1105,1,0\n", "two columns"),
        ("technique,status\nT1105,planned\n", "no detection column"),
        ("T1105,low\nT1047,high\n", "not a number"),
        ("T1105,Missing\nT1047,Detected\n", "not a number"),
        ("Name,Status\nIngress (T1105),Not detected\n", "no detection column"),
        ("technique,detection,cieling\nT1105,0,0.5\n", "Did you mean 'ceiling'"),
        ("technique,sub-technique,detection\nT1059,Fish,0.5\n", "line 2: T1059 has no sub-technique 'Fish'"),
        ("technique,score\nT1105,80%\nT1082,60\nT1033,50%\n", "`scale="),
        ("technique,detection\nT1105,80%\nT1082,1\nT1033,50%\n", "`scale="),
        ("technique,detection %\nT1105,0.5\n", "ambiguous"),
        ("technique,detection,effort\nT1105,0,-1\n", "effort is negative"),
        ("technique,detection\n", "no row holds"),
        ("source,target\na,b\n", "no row holds"),
        ("technique,detection\nT0859,0.5\n", "`attack="),
        ("file_type: technique-administration\ntechniques:\n- technique_id: T1105\n", "no technique has"),
        ("Some notes\nWe should look at T1105 one day\n", "not a coverage sheet"),
        ("source,target,technique,detection\na,b,T1105,0.5\n", "network"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(write, text, cause):
    with pytest.raises(cp.InputError, match=cause) as raised:
        cp.read_coverage(path := write(text))
    assert str(raised.value).startswith(str(path))


def test_real_sheets(corpus):
    car = cp.read_coverage(corpus / "coverage/sheets/car_analytic_coverage.csv", scale="count")
    assert (car.detection["T1001.003"], car.detection["T1001.001"]) == (pytest.approx(with_rules(4)), 0)
    assert (
        cp.read_coverage(corpus / "coverage/sheets/dettectinator_no_header.csv").detection["T1574.011"]
        == PRESENT
    )
