import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import counterplay as cp
from counterplay.core.text import estimate
from tests.support.commands import assert_prints_both_ways

ROOT = Path(__file__).parents[2]
COVERAGE, NETWORK, NET = "--coverage examples/coverage.csv", "examples/network.json", "examples/phishing.toml"
GRAPH = "examples/attack-graph.csv"


@pytest.mark.parametrize(
    ("command", "keys", "printed"),
    [
        ("demo", "format version chains fixes play decoys", "Report: "),
        (f"assess {COVERAGE} --network {NETWORK} --threat APT29", "format version", "Deploy today"),
        ("attack info", "release tactics techniques", "Enterprise v18.1"),
        ("coverage show examples/coverage.csv", "detection scale notes", "ceiling 60%"),
        (f"chains rank {COVERAGE} --novelty 0 --awareness 1", "unseen unseen_low actors", "The worst chain"),
        (f"chains fix {COVERAGE} --budget 2 --to 90%", "unseen_before unseen_after techniques", "Next best"),
        (f"net simulate {NET} --episodes 99 --cost exponential", "players firings seconds", "Defender"),
        (f"net solve {NET} --cost exponential", "players states", "after reduction"),
        (f"net optimize {NET} --player attacker --out s.toml --episodes 999", "reward stderr bound", "mail"),
        (
            f"net equilibrium {NET} --episodes 999 --deny Defender --out eq",
            "players is_settled",
            "eq/defender.toml",
        ),
        (f"net explain {NET} --strategy examples/vigilant-defender.toml", "moves", "report"),
        (f"net sensitivity {NET}", "rates is_exact", "click"),
        (f"net check {NET} --count-markings", "places transitions findings markings", "bounced"),
        (f"net draw {NET}", "out", "Wrote net.svg"),
        (f"net from-chain {COVERAGE} --out net.toml", "places transitions", "Wrote net.toml"),
        (f"decoys place {NETWORK} --decoys 1 --game interception", "value gap placements", "The mix"),
        (f"decoys place {NETWORK} --budget 1 --periods 3", "schedule cover budget", "The schedule"),
        (f"decoys place {NETWORK} --decoys 2 --fixed", "rotating_value", "costs 4 more"),
        (f"decoys place {NETWORK} --attackers examples/attackers.csv --decoys 1", "attacks", "spy: vpn"),
        (f"decoys place {GRAPH} --game path-reward --capture 3", "value gap placements", "pay-off"),
        (f"decoys place {GRAPH} --game path-reward --method fictitious-play", "value gap", "pay-off"),
        (f"decoys evaluate {NETWORK} --on 'jump->db'", "value regret contenders", "betweenness"),
        (f"decoys evaluate {NETWORK} --placement examples/my-decoys.csv", "value attacks", "yours"),
        (f"decoys dataset {GRAPH} --games 50 --out games.npz", "games gap seconds", "Solved 50 games"),
    ],
)
def test_each_command_prints_for_people_and_as_json(cli, command, keys, printed):
    assert_prints_both_ways(cli, command, keys, printed)


def test_the_terminal_gives_one_headline_with_its_interval_and_the_last_line(cli):
    options = f"{COVERAGE} --threat FIN7"
    plan = json.loads(cli(f"chains fix {options} --json")[1])
    headlines = [
        estimate(at["unseen_before"], at["before_low"], at["before_high"]) for at in (plan, plan["last_line"])
    ]
    assert " to " in headlines[0]
    assert f"Unseen: {headlines[0]} of attacks" in cli(f"chains rank {options}")[1]
    for command in ("chains fix", "assess"):
        parts = cli(f"{command} {options}")[1].split("Last line of defence")
        for part, headline, at in zip(parts, headlines, (plan, plan["last_line"]), strict=True):
            assert f"{headline} today" in part and at["techniques"][0] in part
    assert (
        f"Unseen: {headlines[0]} -> {headlines[0]}." in cli("diff counterplay-report counterplay-report")[1]
    )


def test_options_reach_the_engines(cli):
    _, out, _ = cli(f"decoys place {NETWORK} --decoys 0 --entry vpn --target backup=7 --json")
    assert json.loads(out)["value"] == 7
    cli(f"net from-chain {COVERAGE} --threat FIN7 --success 0 --out net.toml")
    _, out, _ = cli("net simulate net.toml --episodes 1000 --json")
    assert json.loads(out)["players"]["Attacker"]["reward"] == 0
    cli(f"assess {COVERAGE} --network {NETWORK} --decoys 1 --platform linux --exclude T1105 --out o")
    saved = cp.read_assessment("o/assessment.json")
    assert (saved.decoys.plan.decoys, saved.chains.platforms, saved.fixes.excluded) == (
        1,
        ("Linux",),
        ("T1105",),
    )


@pytest.mark.parametrize(
    "command",
    [
        "assess --coverage {} --out out",
        f"assess {COVERAGE} --network {{}} --out out",
        f"assess {COVERAGE} --attack {{}} --out out",
        "net from-chain --coverage {} --out out",
        "net simulate {} --json",
        "net solve {}",
        "net check {}",
        "net draw {} --out out",
        "net optimize {} --player A --out out",
        f"net optimize {NET} --player Attacker --strategy {{}} --out out",
        f"net simulate {NET} --strategy {{}}",
        "decoys place {} --json",
    ],
)
@pytest.mark.parametrize(
    "content", [None, b"", b'{"techniques": [{"techniqueID": "T1', b"\x89PNG\0\0\0", b"[1]", b"hello"]
)
def test_bad_input_names_the_file_and_writes_nothing(cli, command, content):
    if content is not None:
        Path("bad.file").write_bytes(content)
    code, out, err = cli(command.format("bad.file"))
    assert (code, out) == (2, "")
    assert err.startswith("Error: bad.file: ")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"chains fix {COVERAGE} --budget -1",
        f"chains fix {COVERAGE} --to 80",
        f"chains rank {COVERAGE} --awareness nan",
        f"net simulate {NET} --episodes 0",
        f"net simulate {NET} --workers 0",
        f"net simulate {NET} --seed -1",
        f"net solve {NET} --max-states 3",
        f"net optimize {NET} --player Nobody --out s.toml",
        f"net optimize {NET} --player Attacker --out {NET}",
        f"net optimize {NET} --player Attacker --out examples",
        f"net optimize {NET} --player Attacker --out s.toml --steps 5",
        f"net optimize {NET} --player Attacker --out s.toml --method ppo --actions pair",
        f"net optimize {NET} --player Defender --out s.toml --strategy examples/vigilant-defender.toml",
        f"net equilibrium {NET} --rounds 0",
        f"net draw {NET} --out {NET}",
        "reproduce nets --nets examples",
        f"assess {COVERAGE} --monitoring -1",
        f"net from-chain {COVERAGE} --out examples/coverage.csv",
        f"decoys place {NETWORK} --decoys -1",
        f"decoys place {NETWORK} --target db=lots",
        f"assess {COVERAGE} --entry vpn",
        f"assess {COVERAGE} --spend 3",
        f"assess {COVERAGE} --out examples/coverage.csv",
        f"assess {COVERAGE} --block 2",
    ],
)
def test_bad_options_exit_with_2(cli, examples, command):
    code, _, err = cli(command)
    assert (code, "Error: " in err) == (2, True)
    assert Path("examples/coverage.csv").read_text() == (examples / "coverage.csv").read_text()


def test_check_exits_with_1_on_a_net_that_cannot_run(cli):
    Path("broken.toml").write_text(
        Path(NET).read_text().replace('outputs = ["foothold"]', 'outputs = ["typo"]')
    )
    code, out, _ = cli("net check broken.toml --json")
    assert (code, [finding["severity"] for finding in json.loads(out)["findings"]]) == (1, ["error"])


@pytest.mark.parametrize("method", ["gradient", "static", "monte-carlo --steps 50000", "dqn --steps 300"])
def test_a_saved_strategy_earns_what_was_reported(cli, method):
    _, out, _ = cli(f"net optimize {NET} --player Defender --method {method} --out s --episodes 50000 --json")
    _, played, _ = cli(f"net simulate {NET} --strategy s --episodes 50000 --json")
    reported = json.loads(out)
    assert json.loads(played)["players"]["Defender"]["reward"] == pytest.approx(
        reported["reward"], abs=6 * reported["stderr"]
    )


def test_without_pytorch_only_training_is_refused(examples, tmp_path):
    def without(*arguments):
        hide = "import sys; sys.modules.update(torch=None, stable_baselines3=None, matplotlib=None)"
        script = f"{hide}; from counterplay.cli import run; sys.exit(run(sys.argv[1:]))"
        command = [sys.executable, "-c", script, "net", *arguments, ROOT / NET, "--episodes", "99"]
        return subprocess.run(command, capture_output=True, text=True)

    optimize = "optimize", "--player", "Attacker", "--out", tmp_path / "s"
    assert without(*optimize).returncode == 0
    assert without("simulate", "--strategy", ROOT / "tests/stored/policy-1.safetensors").returncode == 0
    refused = without(*optimize, "--method", "ppo")
    assert (refused.returncode, "pip install '.[learn]'" in refused.stderr) == (2, True)


def test_without_pytorch_graphs_are_generated_but_not_scored():
    def without(command):
        hide = "import sys; sys.modules.update(torch=None, sklearn=None)"
        script = f"{hide}; from counterplay.cli import run; sys.exit(run(sys.argv[1:]))"
        command = [sys.executable, "-c", script, "chains", command, *COVERAGE.split()]
        return subprocess.run(command, capture_output=True, text=True, cwd=ROOT)

    assert without("generate").returncode == 0
    assert "pip install '.[learn]'" in without("evaluate").stderr


def test_users_text_cannot_drive_the_terminal(cli, write):
    nodes = [{"id": "\x1b[2J[/red]", "role": "entry"}, {"id": "db\ud800", "role": "target"}]
    path = write(
        {"nodes": nodes, "edges": [{"source": nodes[0]["id"], "target": nodes[1]["id"], "\x1b]0;": 1}]}
    )
    code, out, err = cli(f"decoys place {path}")
    assert (code, "\x1b" in out + err, "\\x1b[2J[/red]" in out) == (0, False, True)


def test_long_work_shows_progress_and_answers_ctrl_c():
    command = [sys.executable, "-m", "counterplay", "net", "simulate", ROOT / NET, "--episodes", str(10**13)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Playing episodes" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert (process.wait(timeout=30), process.stderr.read().split()[-1]) == (130, "Stopped.")
        finally:
            process.kill()


def test_help_loads_no_heavy_library():
    script = "import sys, counterplay.cli as c; c.run(['--help']); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_every_public_name_loads_and_is_documented():
    api = (ROOT / "docs/api.md").read_text()
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", api, re.DOTALL))
    # A command, an option or a keyword of the same name documents something else.
    documented = set(re.findall(r"(?<![\w-])(?<!\w )\w+(?![\w=-])", code))
    names = {getattr(at, name).__name__.rpartition(".")[2] for at in (cp, cp.learn) for name in at.__all__}
    assert names - documented == set()
