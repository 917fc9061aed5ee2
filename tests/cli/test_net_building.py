from pathlib import Path

import pytest

import counterplay as cp
from tests.support.commands import assert_prints_both_ways

CAPEC, NET, PNML = "--capec examples/capec.json", "examples/phishing.toml", "examples/triage.pnml"


@pytest.mark.parametrize(
    ("command", "keys", "printed"),
    [
        (
            f"net from-capec 9001 {CAPEC} --coverage examples/coverage.csv",
            "out places notes",
            "capec-9001.toml",
        ),
        (f"net from-capec --all {CAPEC} --episodes 99 --rates examples/capec-rates.csv", "patterns", "Lure"),
        (
            f"net compose {NET} {NET} --how alternatives --out both.pnml",
            "format name",
            "Phishing, or Phishing",
        ),
        (f"net convert {PNML} --out triage.toml", "format transitions", "5 places"),
        (f"net simulate {PNML} --episodes 99", "fired duration notes", "Firings an episode"),
        (f"net solve {PNML}", "duration", "Mean duration 3.5"),
        (f"net draw {PNML}", "out", "net.svg"),
    ],
)
def test_each_prints_for_people_and_as_json(cli, command, keys, printed):
    assert_prints_both_ways(cli, command, keys, printed)


def test_the_ending_or_the_option_picks_the_format(cli):
    cli(f"net from-capec 9001 {CAPEC} --detection 50% --steps all --out a.json")
    cli("net convert a.json --out b.PNML")
    cli("net convert b.PNML --out c.json --to toml")
    assert [Path(name).read_text()[0] for name in ("a.json", "b.PNML", "c.json")] == ["{", "<", "f"]
    built = cp.net_from_capec(9001, capec=cp.read_capec("examples/capec.json"), detection=0.5, steps="all")
    assert cp.read_net("c.json").transitions == built.transitions


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (
            f"net convert {NET} --out out.json",
            "phishing.toml: place 'alerts': the authors' JSON cannot hold a bound",
        ),
        (f"net convert {NET} --out {NET}", "overwrite an input"),
        (f"net compose {NET} {PNML} --out out.json", "part 'triage': no player has a goal"),
        (f"net compose {NET} {NET} --out {NET}", "overwrite an input"),
        (f"net from-capec 9001 {CAPEC} --out examples/capec.json", "overwrite an input"),
        (f"net from-capec 5 {CAPEC}", "no pattern '5'"),
        (f"net from-capec {CAPEC}", "or --all"),
        (f"net from-capec 9001 {CAPEC} --episodes 5", "goes with --all"),
        (f"net from-capec --all {CAPEC} --episodes 0 --out out.json", "episodes is 0"),
        (f"net from-capec 9001 {CAPEC} --detection 2", "chance of detection"),
        (f"net from-capec 9001 {CAPEC} --rates examples/coverage.csv", "coverage.csv: there is no header"),
        ("net from-capec 9001", "attack update capec"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, command, cause):
    code, out, err = cli(command)
    assert (code, out, cause in err) == (2, "", True)
    assert [path.name for path in Path().iterdir()] == ["examples"]


def test_capecs_text_cannot_drive_the_terminal(cli, write):
    hostile = Path("examples/capec.json").read_text().replace("Invoice Lure", r"\u001b[2J[/red]<script>")
    code, out, _ = cli(f"net from-capec --all --episodes 9 --capec {write(hostile)}")
    assert (code, "\x1b" in out, "\\x1b[2J[/red]<script>" in out) == (0, False, True)


def test_a_net_that_was_edited_is_not_replaced_by_default(cli, tmp_path):
    command, file = "net from-capec 9001 --capec examples/capec.json", tmp_path / "capec-9001.toml"
    assert cli(command)[0] == 0
    file.write_text(edited := file.read_text() + "# Our own rates.\n")
    assert (cli(command)[0], file.read_text()) == (2, edited)
