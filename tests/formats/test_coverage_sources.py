"""DeTT&CT, Sigma, workbooks, several sources, threat layers and the template."""

import csv
import json
import math

import pytest
from hypothesis import given, settings, strategies as st

import counterplay as cp
from counterplay.knowledge.coverage import combine
from counterplay.knowledge.habits import fitted_habits
from tests.support.chains import make_attack
from tests.support.directories import zipped
from tests.support.scales import PRESENT, with_rules
from tests.support.workbooks import workbook

ONE, TWO = with_rules(1), with_rules(2)


def listed(path, **options):
    coverage = cp.read_coverage(path, **options)
    return pytest.approx({id_: coverage.detection[id_] for id_ in coverage.listed})


def rule(title, *tags, **keys):
    lines = [f"title: {title}", f"tags: [{', '.join(tags)}]", "logsource: {product: x}", "detection: {a: 1}"]
    return "\n".join([*lines, *(f"{key}: {value}" for key, value in keys.items())]) + "\n"


def test_dettect_takes_the_newest_score_of_the_weakest_system(examples):
    path = examples / "dettect.yaml"
    assert listed(path) == {"T1003.001": 0.15, "T1105": 0.6}
    assert listed(f"{path}#Workstations") == {"T1003.001": 0.8, "T1105": 0.6}
    assert "workstations 4; servers 1" in " ".join(cp.read_coverage(path).notes)


def test_older_dettect_has_flat_scores(write):
    text = """%YAML 1.2\n---\nversion: 1.1\nfile_type: technique-administration\ntechniques:
- {technique_id: t1086, detection: {score: 5}, visibility: {score: 1}}
- {technique_id: T1105, detection: [{applicable_to: [a], score: 4}, {applicable_to: [b], score: -1}]}
- {technique_id: T1047, visibility: {score: 4}}
"""
    assert listed(write(text)) == {"T1059.001": 0.9, "T1105": 0}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("score: 4", "score: 7", r"techniques\[0\] \(T1003.001\).*between -1 and 5"),
        ("2026-06-01", "01/06/2026", "the date is"),
        ("technique-administration", "data-source-administration", "data sources"),
        ("enterprise-attack", "ics-attack", "`attack="),
        ("  - technique_id: T1105\n", "", "stands twice"),
        ("name: example", "name: [example", "not valid YAML"),
    ],
)
def test_a_wrong_dettect_file_is_refused(examples, write, old, new, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_coverage(write((examples / "dettect.yaml").read_text().replace(old, new)))


RULES = {
    "a.yml": rule("a", "attack.execution", "attack.t1059.001", "attack.g0016", "attack.s0002", id=1),
    "copy.yml": rule("a", "attack.t1059.001", id=1),
    "deep/er/b.YAML": rule("b", "attack.T1059.001", "attack.t1086") + "---\n" + rule("c", "attack.t1105"),
    "old.yml": rule("d", "attack.t1047", status="Deprecated"),
    "quiet.yml": rule("e", "attack.t1047", level="informational"),
    "bare.yml": rule("f", "attack.execution"),
    "broken.yml": "title: [",
    "pipeline.yml": "name: other",
    ".github/ci.yml": rule("g", "attack.t1047"),
}


def test_sigma_counts_the_rules_that_alert_and_names_the_rest(write, tmp_path):
    for name, text in RULES.items():
        (tmp_path / "rules" / name).parent.mkdir(parents=True, exist_ok=True)
        write(text, f"rules/{name}")
    (tmp_path / "rules/deep/loop").symlink_to(tmp_path / "rules")
    assert (
        listed(tmp_path / "rules")
        == listed(write(zipped(RULES))).expected
        == {"T1059.001": TWO, "T1105": ONE}
    )
    notes = " ".join(cp.read_coverage(tmp_path / "rules").notes)
    assert all(name in notes for name in ("copy", "old.yml", "quiet", "bare", "broken", "pipeline"))


def test_sigma_rules_from_several_places_add_up(write):
    assert listed([write(rule(name, "attack.t1105"), name) for name in "ab"]) == {"T1105": TWO}


def test_sigma_collections_and_correlations_count_once(write):
    shared = "action: global\ntitle: a\nid: 1\ntags: [attack.t1105]\n"
    part = "---\nlogsource: {product: %s}\ndetection: {a: 1}\n"
    assert listed(write(shared + part % "x" + part % "y")) == {"T1105": ONE}
    many = "---\ntitle: many\ntags: [attack.t1110]\ncorrelation: {type: event_count, rules: [failed]}\n"
    assert listed(write(rule("a", "attack.t1110", name="failed") + many)) == {"T1110": ONE}


def test_a_workbook_is_read_as_it_is_shown(write):
    def dress(book):
        book["Scores"]["B3"].number_format = book["Scores"]["B4"].number_format = "0%"
        book["Scores"].merge_cells("B4:B5")

    scores = [
        ["Our coverage"],
        ["Technique", "Detection %"],
        ["PowerShell\n(T1059.001)", 0.8],
        ["T1105", 0.005],
        ["T1047"],
    ]
    book = workbook(
        dress, Cover=[["See T1105 first"]], Lookup=[["id", "name"], ["T1003", "x"]], Scores=scores
    )
    assert listed(write(book)) == {"T1059.001": 0.8, "T1105": 0.005, "T1047": 0.005}


def test_sheets_with_the_same_columns_are_one_and_others_must_be_named(write):
    header = ["technique", "detection"]
    sheets = {"a": [header, ["T1105", 0.5]], "b": [header, ["T1047", 0.25]]}
    assert listed(write(workbook(**sheets))) == {"T1105": 0.5, "T1047": 0.25}
    path = write(workbook(**sheets, c=[["id", "rules"], ["T1105", 2]]))
    assert listed(f"{path}#C") == {"T1105": TWO}
    with pytest.raises(cp.InputError, match="could each be"):
        cp.read_coverage(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (workbook(a=[["technique", "detection"], ["T1105", "=1/2"]]), "line 2.*formula"),
        (workbook(a=[["Execution", "Persistence", "Discovery"], ["T1047", "T1078", "T1082"]]), "matrix"),
        (workbook(a=[[]]), "empty"),
        (workbook(a=[["x"]])[:-30], "truncated or damaged"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "no Excel workbook"),
        ("rule,technique,status\na,T1105,in review\n", "may or may not be running"),
    ],
    ids=["formula", "matrix", "empty", "cut", "letter", "status"],
)
def test_what_cannot_be_read_from_a_sheet_is_named(write, content, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_coverage(write(content))


def test_a_list_of_rules_counts_those_that_are_on(write):
    text = "Rule,Severity,Enabled,attack1,attack2\na,high,yes,T1105,T1047\n"
    text += "b,low,yes,T1105\nc,low,no,T1105\nd,low,,T1082\n"
    assert listed(write(text), scale="count") == {"T1105": TWO, "T1047": ONE}


def test_several_sources_each_keep_their_scale_and_the_best_counts(examples, write):
    unexplained = write("technique,score\nT1105,90\nT1053.005,10\n")
    paths = [examples / "dettect.yaml", examples / "sigma", unexplained]
    expected = {"T1003.001": 0.15, "T1105": 0.9, "T1053.005": ONE, "T1059.001": ONE, "T1027.010": ONE}
    assert listed(paths, scale="percent") == expected
    assert listed(paths, scale=["auto", "auto", "percent"]) == expected
    with pytest.raises(cp.InputError, match="once for each file"):
        cp.read_coverage(paths, scale=["auto", "percent"])


SOURCE = st.builds(
    lambda scores, scale: cp.coverage_from_scores(scores, scale=scale),
    st.dictionaries(st.sampled_from(["T1003", "T1003.001", "T1003.002", "T1105"]), st.integers(0, 5)),
    st.sampled_from(["count", "dettect", "presence"]),
)


@settings(max_examples=40)
@given(SOURCE, SOURCE)
def test_another_source_never_lowers_a_chance_in_any_order(first, second):
    both = combine([first, second]).detection
    assert both == combine([second, first]).detection
    assert all(both[id_] >= max(chance, second.detection[id_]) for id_, chance in first.detection.items())


def test_a_layer_of_an_actors_techniques_is_that_actor(cli, write):
    attack = cp.read_attack()
    rows = [{"techniqueID": id_, "score": 1} for id_ in attack.repertoire(attack.actors["G0016"])]
    write({"techniques": [*rows, {"techniqueID": "T1106", "showSubtechniques": True}]}, "ours.json")
    command = "chains fix --coverage examples/coverage.csv --novelty 0 --budget 3 --json --threat "
    layer, actor = (json.loads(cli(command + threat)[1]) for threat in ("ours.json", "APT29"))
    assert (layer["techniques"], layer["unseen_after"]) == (actor["techniques"], actor["unseen_after"])


def test_a_threat_layer_may_name_what_no_actor_uses_through_the_whole_assessment(examples, write):
    attack = cp.read_attack()
    unused = next(
        t.id for t in attack.techniques.values() if "execution" in t.tactics and not attack.prevalence[t.id]
    )
    threat = cp.read_threat(write({"techniques": [{"techniqueID": unused, "color": "#ff0000"}]}))
    assessment = cp.run_assessment(cp.read_coverage(examples / "coverage.csv"), threats=[threat], budget=2)
    assert unused in assessment.chains.actors[0].chain
    assert unused in assessment.fixes.techniques


def test_the_template_starts_with_what_matters_and_reads_back_once_filled_in(cli, tmp_path):
    assert cli("coverage template --out t.csv")[0] == 0
    rows = list(csv.reader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    importance = [float(row[-1]) for row in rows[1:]]
    assert importance == sorted(importance, reverse=True)
    assert importance[0] < 100 and {row[0]: float(row[-1]) for row in rows[1:]}["T1486"] > 0  # of impact
    assert {row[0] for row in rows[1:]} == cp.read_attack().techniques.keys()
    rows[1][1] = "60%"
    with (tmp_path / "t.csv").open("w") as file:
        csv.writer(file).writerows(rows)
    assert listed(tmp_path / "t.csv") == {rows[1][0]: 0.6}
    assert cli("coverage template --out t.csv")[0] == 2


def test_importance_counts_an_attack_once_in_however_many_stages_it_uses_the_technique(tmp_path):
    tactics = {"T1001": ["execution", "discovery", "impact"], "T1002": ["exfiltration"]}
    attack, habits = make_attack(tactics, {"G1": tactics}), fitted_habits()
    cp.write_template(tmp_path / "t.csv", threats="G1", attack=attack)
    for row in csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()):
        unused = [math.exp(-sum(at.steps[key] for key in tactics[row["technique"]])) for at in habits.lengths]
        assert float(row["importance"]) == pytest.approx(100 * (1 - habits.shares @ unused), abs=0.01)


def test_dettects_own_ics_layer_agrees_with_its_source_file(corpus):
    attack = cp.read_attack(corpus / "attack/ics-18.1.json.gz")
    names = "dettect/techniques-ics-v1.2.yaml", "layers/dettect_detection_ics_v4.4.json"
    source, layer = (cp.read_coverage(corpus / "coverage" / name, attack=attack).detection for name in names)
    assert source == layer
    assert any(source.values())


def test_real_sheets_and_rules(corpus):
    book = cp.read_coverage(corpus / "coverage/sheets/realitynet_AttackCoverage.xlsx").detection
    assert {id_: d for id_, d in book.items() if d} == pytest.approx(
        dict.fromkeys(["T1001", "T1003", "T1003.001"], ONE)
    )
    assert cp.read_coverage(corpus / "coverage/sheets/car_analytic_coverage.csv").scale.name == "count"
    rules = cp.read_coverage(corpus / "coverage/sigma")
    assert ("16 Sigma rules counted." in rules.notes, rules.detection["T1562.008"]) == (
        True,
        pytest.approx(TWO),
    )


@pytest.mark.parametrize(
    ("text", "scale", "expected"),
    [
        (
            "rule,technique,false positive rate\nA,T1105,95%\nB,T1047,\n",
            None,
            {"T1105": PRESENT, "T1047": PRESENT},
        ),
        ("rule,technique,disabled\nA,T1105,true\nB,T1047,false\n", None, {"T1047": PRESENT}),
        ("rule,technique,hits\nA,T1105,730\nB,T1047,0\n", "count", {"T1105": ONE, "T1047": ONE}),
        ("name,technique,enabled\nA,T1105,true\nB,T1105,true\n", "count", {"T1105": TWO}),
        (
            "rule,technique,status,enabled\nA,T1105,deprecated,true\nB,T1047,stable,true\n",
            None,
            {"T1047": PRESENT},
        ),
        ("rule,mitre mapping\nT1047 wmi,T1047\nDownload,T1105\n", None, {"T1105": PRESENT, "T1047": PRESENT}),
        ("technique,sub-technique,detection\nT1218,0.01,0.9\n", None, {"T1218.010": 0.9}),
        ('technique,detection\n"T1059 (001, 003)",0.7\n', None, {"T1059.001": 0.7, "T1059.003": 0.7}),
        ("Technique ID,Coverage\nT1105,High\nT1047,low\n", "legend", {"T1105": 0.75, "T1047": 0.15}),
    ],
)
def test_no_column_is_mistaken_for_the_score_or_the_technique(write, text, scale, expected):
    assert listed(write(text), scale=scale) == expected


def test_a_sheet_of_targets_is_never_taken_for_todays_coverage(write):
    def hide(book):
        book["Target"].sheet_state = "hidden"

    sheets = {name: [["technique", "detection"], ["T1105", d]] for name, d in (("Now", 0.1), ("Target", 0.9))}
    assert listed(write(workbook(hide, **sheets))) == {"T1105": 0.1}
    with pytest.raises(cp.InputError, match="disagree on T1105"):
        cp.read_coverage(write(workbook(**sheets)))


def test_a_legends_gap_is_not_detected(write):
    layer = {"techniques": [{"techniqueID": "T1105", "color": "#ff0000"}]}
    path = write(layer | {"legendItems": [{"label": "Detection gap", "color": "#ff0000"}]})
    assert listed(path, scale="presence") == {"T1105": 0}
