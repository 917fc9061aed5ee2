"""The one rule for every command that writes: what it replaces, what it refuses, and who can read it."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import typer

import counterplay as cp
from counterplay.cli import app

COVERAGE, NET, NETWORK = "--coverage examples/coverage.csv", "examples/phishing.toml", "examples/network.json"
ASSESS = f"assess {COVERAGE} --network {NETWORK} --threat FIN7 --budget 2"
CAPEC = "--capec examples/capec.json"
WRITERS = {
    "demo --out .": "report.html",
    f"{ASSESS} --out .": "assessment.json",
    f"{ASSESS} --exports --out .": "tickets.csv",
    "coverage template --out file": "file",
    **{f"chains rank {COVERAGE} --{format_} file": "file" for format_ in ("layer", "flow", "graphml", "dot")},
    f"chains fix {COVERAGE} --budget 1 --tickets file": "file",
    f"chains fix {COVERAGE} --budget 0 --tickets file": "file",
    f"chains generate {COVERAGE} --flow file": "file",
    "chains train --epochs 1 --out file": "file",
    f"decoys place {NETWORK} --graphml file": "file",
    "decoys dataset examples/attack-graph.csv --games 5 --out file": "file",
    "decoys train --random-topologies 2 --games 4 --width 4 --epochs 1 --out file": "file",
    f"net from-chain {COVERAGE} --out file": "file",
    f"net from-capec 9001 {CAPEC} --to json": "capec-9001.json",
    f"net from-capec --all {CAPEC} --episodes 10 --out .": "capec-9001.toml",
    f"net convert {NET} --to pnml --out file": "file",
    f"net compose {NET} {NET} --out file": "file",
    f"net draw {NET} --out file": "file",
    f"net optimize {NET} --player Attacker --method static --out file": "file",
    f"net equilibrium {NET} --rounds 1 --episodes 100 --out .": "attacker.toml",
}


def mode_of(name):
    return Path(name).stat().st_mode & 0o777


@pytest.mark.parametrize("command", WRITERS)
def test_a_command_replaces_only_its_own_unedited_output(cli, command):
    path = Path(WRITERS[command])
    assert [cli(command)[0] for _ in range(2)] == [0, 0]
    for content in (path.read_bytes() + b"\n# tuned", b"technique,detection\nT1105,0.5\n"):
        path.write_bytes(content)
        code, out, err = cli(command)
        assert (code, out, "--force" in err, path.read_bytes()) == (2, "", True, content)
    assert cli(f"{command} --force")[0] == 0
    assert path.read_bytes() != content and not list(Path().glob(".*"))


def test_every_command_that_writes_takes_force():
    def commands(group):
        for command in group.commands.values():
            yield from commands(command) if hasattr(command, "commands") else [command]

    options = [{option.name for option in at.params} for at in commands(typer.main.get_command(app))]
    writers = [names for names in options if names & {"out", "layer", "flow", "tickets"}]
    assert len(writers) > 15 and all("force" in names for names in writers)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{ASSESS} --out q1", "demo --out q1"),
        (f"decoys place {NETWORK} --tickets file", f"chains fix {COVERAGE} --tickets file"),
        (f"net convert {NET} --out file", f"net from-chain {COVERAGE} --out file"),
    ],
)
def test_our_own_output_of_another_kind_is_kept(cli, first, second):
    assert cli(first)[0] == 0
    code, _, err = cli(second)
    assert (code, "--force" in err) == (2, True)


def test_the_page_is_drawn_again_over_itself_but_not_over_an_edited_one(cli):
    assert [cli(command)[0] for command in (f"{ASSESS} --out q", "report q", f"{ASSESS} --out q")] == [0] * 3
    Path("q/report.html").write_text("mine")
    assert [cli(f"report q {more}")[0] for more in ("", "--force")] == [2, 0]


def test_a_reproduction_refuses_before_it_trains(cli):
    Path("decoys.svg").write_text("mine")
    code, _, err = cli("reproduce decoys --quick --out .")
    assert (code, "--force" in err, Path("models").exists()) == (2, True, False)


@pytest.mark.parametrize("out", ["rules/sub/new-task.yml", "elsewhere.yml", "link", "hard"])
def test_not_even_force_replaces_an_input(cli, out):
    shutil.copytree("examples/sigma", "rules/sub")
    shutil.copy("rules/sub/new-task.yml", "elsewhere.yml")
    Path("rules/linked.yml").symlink_to("../elsewhere.yml")
    Path("link").symlink_to("rules/sub/new-task.yml")
    Path("hard").hardlink_to("rules/sub/new-task.yml")
    before = Path(out).read_bytes()
    code, _, err = cli(f"chains rank --coverage rules --layer {out} --force")
    assert (code, "overwrite an input" in err, Path(out).read_bytes()) == (2, True, before)


def test_a_report_inside_the_folder_of_rules_is_written_again(cli):
    command = "assess --coverage examples/sigma --threat FIN7 --budget 1 --out examples/sigma/report"
    assert [cli(command)[0] for _ in range(2)] == [0, 0]


def test_two_exports_cannot_share_a_file(cli):
    code, _, err = cli(f"chains rank {COVERAGE} --layer file --flow ./file")
    assert (code, "two outputs" in err, Path("file").exists()) == (2, True, False)


def test_the_last_runs_exports_go_unless_they_were_edited_or_are_inputs(cli):
    cli(f"{ASSESS} --exports --out q")
    with Path("q/fix-first.layer.json").open("a") as file:
        file.write(" ")
    code, _, err = cli(f"{ASSESS} --threat q/exposure.layer.json --out q")
    assert (code, "not from this run" in err) == (0, True)
    assert sorted(path.name for path in Path("q").iterdir()) == [
        "assessment.json",
        "exposure.layer.json",
        "fix-first.layer.json",
        "report.html",
    ]


def test_what_names_todays_decoys_is_private(cli):
    Path("usual").touch()
    cli(f"{ASSESS} --exports --out q")
    cli("report q --out again.html")
    cli(f"decoys place {NETWORK} --tickets t --graphml g --dot d")
    cli(f"chains fix {COVERAGE} --budget 1 --tickets fixes")
    secrets = "q/report.html", "q/assessment.json", "q/tickets.csv", "again.html", "t", "g", "d"
    assert ({mode_of(name) for name in secrets}, mode_of("fixes")) == ({0o600}, mode_of("usual"))


def test_json_prints_the_saved_assessment(cli):
    assert json.loads(cli(f"{ASSESS} --out q --json")[1]) == json.loads(Path("q/assessment.json").read_text())


def test_no_path_or_control_character_reaches_a_page_or_a_ticket(cli, tmp_path):
    name = "db\x1b[2J\x07\u202e\r\n=1"
    nodes = [{"id": "vpn", "role": "entry"}, {"id": name, "role": "target"}]
    Path("network.json").write_text(
        json.dumps({"nodes": nodes, "edges": [{"source": "vpn", "target": name}]})
    )
    Path("examples/sigma/broken.yml").write_text("about: no rule")
    Path("threat.json").write_text(json.dumps({"techniques": [{"techniqueID": "T1105", "score": 1}]}))
    sources = {"coverage": "examples/sigma", "network": "network.json", "threat": "threat.json"}
    options = " ".join(f"--{option} {tmp_path / path}" for option, path in sources.items())
    assert cli(f"assess {options} --coverage {tmp_path}/examples/coverage.csv --exports --out q")[0] == 0
    with Path("q/tickets.csv").open(newline="") as file:
        tickets = " ".join(cell for row in csv.reader(file) for cell in row)
    for text in (Path("q/report.html").read_bytes().decode().replace("\n", ""), tickets):
        assert "db\\x1b[2J" in text and tmp_path.name not in text
        assert not re.search("[\x00-\x1f\x7f-\x9f\u202e]", text)
    assert cli("assess q/assessment.json --out again")[0] == 0
    assert cp.read_assessment("again").chains == cp.read_assessment("q").chains
