"""How the process ends. The code 1 is kept for a check that failed."""

import os
import subprocess
import sys

import pytest

import counterplay as cp

FAULT = "This is a fault of Counterplay."


def process(*arguments, before="", **how):
    script = f"import sys\n{before}\nfrom counterplay.cli import main\nmain()"
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
    return subprocess.run([sys.executable, "-c", script, *arguments], text=True, **how)


@pytest.mark.parametrize("fault", [EOFError, MemoryError, KeyError, OSError, SystemExit])
def test_a_crash_shows_its_traceback_and_exits_with_70(cli, monkeypatch, fault):
    def crash(*_, **__):
        raise fault("it broke")

    monkeypatch.setitem(vars(cp), "read_attack", crash)
    code, _, err = cli("attack info")
    assert code == 70
    assert "in crash" in err and f"{fault.__name__}: " in err and FAULT in err.splitlines()[-1]


def test_a_library_that_cannot_be_imported_is_a_crash(examples):
    ended = process("net", "solve", examples / "phishing.toml", before="sys.modules['numba'] = None")
    assert (ended.returncode, "ModuleNotFoundError" in ended.stderr, FAULT in ended.stderr) == (
        70,
        True,
        True,
    )


@pytest.mark.parametrize("command", ["--help", "attack info", "chains rank --coverage coverage.csv --json"])
def test_a_closed_pipe_ends_the_run_quietly(examples, command):
    read, write = os.pipe()
    os.close(read)
    with os.fdopen(write, "w") as closed:
        ended = process(*command.split(), stdout=closed, cwd=examples)
    assert ended.returncode == 141
    assert [line for line in ended.stderr.splitlines() if not line.startswith(("Note:", "Compiling"))] == []


def test_a_failed_check_exits_with_1_and_its_whole_output(examples):
    ended = process("chains", "rank", "--coverage", examples / "coverage.csv", "--fail-above", "0", "--json")
    assert (ended.returncode, ended.stdout.endswith("}\n"), FAULT in ended.stderr) == (1, True, False)


def test_exit_handlers_of_libraries_still_run():
    before = "import atexit, counterplay.cli as c; c.run = lambda: atexit.register(print, 'tidied') and 0"
    ended = process(before=before)
    assert (ended.returncode, ended.stdout) == (0, "tidied\n")


def test_training_ends_without_warnings_of_leaks(examples, tmp_path):
    options = "--player Attacker --method ppo --steps 64 --rollouts 0 --episodes 99 --out policy".split()  # noqa: SIM905
    ended = process("net", "optimize", examples / "phishing.toml", *options, cwd=tmp_path)
    assert (ended.returncode, "leaked" in ended.stderr, "Wrote" in ended.stdout) == (0, False, True)
