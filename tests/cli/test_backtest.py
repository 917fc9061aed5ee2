import json
from pathlib import Path

import msgspec
import pytest

import counterplay as cp
from tests.support.chains import make_attack

COMMAND = "chains backtest --coverage examples/coverage.csv --budget 2 --threat APT29"


def test_the_json_is_the_functions_result_with_a_set_for_each_path(cli):
    Path("one.txt").write_text("T1566.001, T1105")
    options = "--to 70% --exclude T1059 --platform Windows --awareness 0.1 --novelty 0"
    code, out, _ = cli(f"{COMMAND} {options} --incidents examples/incidents.csv --incidents one.txt --json")
    result = cp.backtest_plan(
        cp.read_coverage("examples/coverage.csv"),
        map(cp.read_intrusions, ["examples/incidents.csv", "one.txt"]),
        budget=2,
        threats="APT29",
        to=0.7,
        exclude="T1059",
        platforms="Windows",
        awareness=0.1,
        novelty=0,
    )
    assert (code, json.loads(out)) == (0, json.loads(msgspec.json.encode(result)))
    sets = [(at["name"], at["attacks"], at["stderr"] is None) for at in json.loads(out)["sets"]]
    assert sets == [("incidents.csv", 5, False), ("one.txt", 1, True)]
    assert len(repr(result)) < 600 and "<td>incidents.csv" in result._repr_html_()


def test_campaigns_come_with_the_answer_first_and_both_plans(cli):
    code, out, _ = cli(f"{COMMAND} --top 3")
    assert code == 0 and out.startswith("On ATT&CK's campaigns (")
    for words in (
        "as if ATT&CK had recorded no campaign",
        "Our plan:",
        "popular techniques:",
        "--json lists",
    ):
        assert words in out


@pytest.fixture
def small(cli, monkeypatch):
    """A release with no campaign, where the list takes T1001 and a plan for G3 takes T1002."""
    tactics = {f"T100{number}": ["execution"] for number in range(1, 10)}
    attack = make_attack(tactics, {"G1": ["T1001"], "G2": ["T1001"], "G3": ["T1002"]})
    monkeypatch.setattr(cp, "read_attack", lambda _: attack)
    Path("small.csv").write_text("technique,detection\nT1009,100%\n")
    return lambda more: cli(f"chains backtest --coverage small.csv --threat G3 --budget 1 --to 0.8 {more}")


@pytest.mark.parametrize(
    ("used", "answer", "figures"),
    [
        ("T1002", "our plan beats the list", "leaves 20% and the list 100%"),
        ("T1001", "the list of popular techniques beats our plan", "leaves 100% and the list 20%"),
        ("T1003", "within noise", "leaves 100% and the list 100%"),
        ("T1009", "certain to alert", "On average  0%"),
    ],
)
def test_the_first_line_says_who_wins(small, used, answer, figures):
    rows = (f"{last},{used} T1004 T100{last}\n" for last in range(5, 9))
    Path("year.csv").write_text("incident,techniques\n" + "".join(rows))
    _, out, _ = small("--incidents year.csv")
    assert answer in out.splitlines()[0] and figures in out


def test_a_name_cannot_drive_the_terminal(small):
    Path("year.csv").write_text("incident,techniques\n\x1b[2J[red]x,T1001 T1005 T1999\n")
    code, out, err = small("--incidents year.csv")
    assert code == 0 and "too little evidence" in out
    assert "\x1b" not in out + err and r"\x1b[2J[red]x" in out and r"T1999 in \x1b" in err


def test_a_release_with_no_campaigns_names_the_option(small):
    code, _, err = small("")
    assert code == 2 and "has no campaign" in err and "with --incidents." in err
