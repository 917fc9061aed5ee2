"""Recipes, running again, `diff` and `report`."""

import hashlib
import json
import shutil
from pathlib import Path

import msgspec
import pytest

import counterplay as cp
from tests.support.assessments import STORED

QUICK = "--threat APT29 --budget 2 --json"


def test_a_recipe_is_found_and_its_paths_start_from_its_folder_and_options_override_it(
    cli, tmp_path, monkeypatch
):
    code, out, _ = cli("assess examples/assess.toml --awareness 0 --threat FIN7 --json")
    first = json.loads(out)
    assert (code, first["chains"]["awareness"], first["chains"]["platforms"]) == (0, 0, ["Windows"])
    assert (first["settings"]["threats"], first["spending"]["prices"]["decoy"]) == (["FIN7"], 3)
    assert (tmp_path / "examples/counterplay-report/report.html").exists()
    monkeypatch.chdir(tmp_path / "examples")
    assert json.loads(cli("assess --awareness 0 --threat FIN7 --json")[1])["chains"] == first["chains"]


def test_an_assessment_records_its_inputs_and_gives_the_same_numbers_again(cli, tmp_path):
    command = (
        f"assess --coverage examples/coverage.csv --network examples/network.json --spend 3 --seed 4 {QUICK}"
    )
    first = json.loads(cli(f"{command} --exports --out a")[1])
    digest = hashlib.sha256((tmp_path / "examples/coverage.csv").read_bytes()).hexdigest()
    assert first["inputs"][0] == {"option": "coverage", "name": "examples/coverage.csv", "sha256": digest}
    assert (first["inputs"][-1]["name"], first["settings"]["seed"]) == ("ATT&CK Enterprise v18.1", 4)
    assert len(list((tmp_path / "a").iterdir())) == 6
    assert json.loads(cli("assess a/assessment.json --out b --workers 1 --json")[1]) == first
    assert cli("assess a/assessment.json --out a")[0] == 2
    (tmp_path / "examples/coverage.csv").write_text("technique,detection\nT1105,1\n")
    assert "examples/coverage.csv" in cli("assess a/assessment.json --out c")[2].partition("have changed")[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('coverge = "a.csv"', "Did you mean 'coverage'"),
        ("[a]\nto = 1\n[b]\nTo = 0.5", "set twice"),
        ('decoys = "many"', "decoys"),
        ("coverage = a.csv", "not valid TOML"),
        ("version = 2", "upgrade"),
    ],
)
def test_a_wrong_recipe_is_refused(write, text, cause):
    with pytest.raises(cp.InputError, match=cause):
        cp.read_recipe(write(text))


def test_a_recipe_as_people_type_it(write, tmp_path):
    text = '[Inputs]\nCoverage = "c.csv"\n[assumptions]\n'
    text += 'threats = "APT29"\ngive-up = 1\nto = "90%"\ntarget = {db = 5}'
    expected = cp.Recipe(
        coverage=(str(tmp_path / "c.csv"),), threat=("APT29",), give_up=1, to=0.9, target=("db=5",)
    )
    assert msgspec.structs.replace(cp.read_recipe(write(text)), out=expected.out) == expected


@pytest.fixture(scope="module")
def quarters(tmp_path_factory):
    """The second follows the first's top advice and loses a detection. The third also assumes more."""
    folder, scores = tmp_path_factory.mktemp("quarters"), {"T1105": 0.5, "T1071.001": 0.6}

    def assess(name, **options):
        found = cp.run_assessment(
            cp.coverage_from_scores(scores), threats=["APT29"], budget=2, to=0.8, exclude="T1105", **options
        )
        cp.write_report(found, folder / name)
        return found

    pick = assess("first", awareness=0).fixes.techniques[0]
    scores |= {pick: 0.8, "T1105": 0}
    assess("second", awareness=0)
    assess("third", awareness=0.5)
    return folder, pick, scores


def test_diff_gives_each_changes_effect(cli, quarters):
    folder, pick, scores = quarters
    found = json.loads(cli(f"diff {folder}/first {folder}/second/assessment.json --json")[1])
    effects = {item["technique"]: item["effect"] for item in found["techniques"]}
    without_loss = cp.rank_chains(
        cp.coverage_from_scores(scores | {"T1105": 0.5}), threats=["APT29"], awareness=0
    )
    assert effects["T1105"] == pytest.approx(found["unseen_new"] - without_loss.unseen)
    assert effects[pick] < 0 < effects["T1105"]
    assert found["by_coverage"] == pytest.approx(found["unseen_new"] - found["unseen_old"])
    assert (found["by_assumptions"], found["settings"], found["fixes_done"]) == (0, [], [pick])


def test_diff_keeps_a_changed_assumption_apart_from_the_detections(cli, quarters):
    found = json.loads(cli(f"diff {quarters[0]}/second {quarters[0]}/third --json")[1])
    assert (found["by_coverage"], found["settings"]) == (0, [{"name": "awareness", "old": 0, "new": 0.5}])
    assert found["by_assumptions"] == pytest.approx(found["unseen_new"] - found["unseen_old"])
    assert "Setting awareness: 0.0 -> 0.5" in cli(f"diff {quarters[0]}/first {quarters[0]}/third")[1]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("diff {0}/second {0}/third --fail-if-worse", 1),
        ("diff {0}/third {0}/second --fail-if-worse", 0),
        ("diff {0}/third {0}/third --fail-if-worse --fail-above 100%", 0),
        ("diff {0}/third {0}/third --fail-above 1%", 1),
        ("diff {0}/third {0}/third --fail-above 5", 2),
        ("chains rank --coverage examples/coverage.csv --fail-above 0.1", 1),
        ("assess --coverage examples/coverage.csv --threat APT29 --budget 1 --fail-above 0.1", 1),
    ],
)
def test_exit_codes_for_a_teams_ci(cli, quarters, command, code):
    ended, out, _ = cli(command.format(quarters[0]) + " --json")
    assert ended == code
    assert code == 2 or json.loads(out)


def test_report_draws_the_same_page_and_leaves_the_assessment_alone(cli, quarters, tmp_path):
    saved = Path(shutil.copy(quarters[0] / "first/assessment.json", tmp_path))
    before = saved.read_bytes()
    assert cli("report assessment.json")[0] == 0
    assert (tmp_path / "report.html").read_text() == (quarters[0] / "first/report.html").read_text()
    assert saved.read_bytes() == before
    edited = json.loads(before)
    edited["chains"]["actors"] = []
    saved.write_text(json.dumps(edited))
    assert [
        cli(command)[0] for command in ("report assessment.json", "diff assessment.json assessment.json")
    ] == [2, 0]


def test_the_first_releases_assessment_can_be_drawn_and_compared(cli, quarters):
    stored = STORED / "assessment-1.json"
    assert cli(f"report {stored} --out old.html")[0] == 0
    assert cli(f"diff {stored} {quarters[0]}/third")[0] == 0
    code, out, err = cli(f"diff {stored} {stored} --fail-if-worse")
    assert (code, "model changed" in out, "assess both again" in err) == (0, False, True)


def test_an_earlier_models_recipe_runs_again_with_todays_defaults_and_says_so(cli):
    stored = STORED / "assessment-1-recipe.json"
    code, out, err = cli(f"assess {stored} --out again --json")
    recipe = json.loads(out)["recipe"]
    assert (code, recipe["awareness"], recipe["to"]) == (0, cp.Recipe().awareness, None)
    assert recipe["threat"] == ["APT29", "FIN7"]
    assert "model has changed" in err and "--awareness 0.5 and --to 0.8" in err

    code, out, _ = cli(f"diff {stored} again --fail-if-worse --json")
    found = json.loads(out)
    assert (code, found["model_changed"], found["techniques"]) == (0, True, [])

    assert "pass --awareness 0.5." in cli(f"assess {stored} --to 0.8 --out kept")[2]
    assert cp.read_recipe("kept").to == 0.8


def test_a_changed_scale_is_not_credited_to_the_detections():
    old, new = (
        cp.run_assessment(cp.coverage_from_scores({"T1105": 1}, scale=scale), threats=["APT29"], budget=0)
        for scale in ("presence", "presence=0.9")
    )
    found = cp.diff_assessments(old, new)
    assert (found.by_coverage, [change.name for change in found.settings]) == (None, ["scale"])
