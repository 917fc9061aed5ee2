"""The wheel as a user installs it: into a fresh environment, with no constraints, and read-only."""

import shutil
import sys

import pytest

from tests.support.installed import ROOT, User, build_wheel, clean_copy, find_python, read_only, run

NET, GRAPH = ROOT / "examples/phishing.toml", ROOT / "examples/attack-graph.csv"
PLAY_IN_PETTINGZOO = f"""
import counterplay as cp
from pettingzoo.test import parallel_api_test
parallel_api_test(cp.NetParallelEnv(cp.read_net({str(NET)!r})), num_cycles=50)
"""
SIMULATE_ON_A_CLUSTER = f"""
import counterplay as cp
from distributed import LocalCluster
net = cp.read_net({str(NET)!r})
with LocalCluster(n_workers=1, processes=False, protocol="tcp://", dashboard_address=None) as at:
    assert cp.simulate(net, scheduler=at.scheduler_address).players == cp.simulate(net).players
print("The same")
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    return build_wheel(clean_copy(folder / "source"), folder / "dist")


@pytest.fixture
def install(wheel, tmp_path):
    """On the Python that is asked for or, where the machine has only one, on that."""
    venv = tmp_path / "venv"

    def installed(version, extra=""):
        run(find_python(version) or sys.executable, "-m", "venv", venv)
        # Isolated, or a PYTHONPATH that names the checkout would pass for an installed Counterplay.
        run(venv / "bin/python", "-I", "-m", "pip", "install", "--no-compile", f"{wheel}{extra}")
        return User(tmp_path), venv / "bin"

    yield installed
    shutil.rmtree(venv, ignore_errors=True)  # PyTorch takes gigabytes.


def test_the_base_runs_the_main_job_with_nowhere_to_write_but_the_temporary_folder(install, tmp_path):
    user, programs = install("3.15")
    counterplay = programs / "counterplay"
    with read_only(programs.parent, user.home, user.work):
        user.demo(counterplay, "--out", tmp_path / "out")
        assert "Compiling kernels" not in user.demo(counterplay)
        told = user.run(counterplay, "assess", ROOT / "examples/assess.toml", "--out", tmp_path / "own")
        assert "Expected loss" in told and (tmp_path / "own/report.html").exists()
        assert "'torch>=" in user.run(counterplay, "chains", "train", "--out", tmp_path / "model", exits=2)
    assert any(user.temporary.rglob("*.nbc"))


def test_the_extra_learn_trains_with_each_engine(install):
    user, programs = install("3.14", "[learn]")
    for command, printed in (
        (f"decoys dataset {GRAPH} --games 50 --out games.npz", "Wrote"),
        ("decoys train games.npz --architecture gatv2 --width 8 --epochs 1 --out decoy", "Wrote"),
        (f"decoys predict {GRAPH} --model {ROOT}/tests/stored/decoy-model-1.safetensors", "gap"),
        ("chains train --epochs 2 --out generator", "Wrote"),
        (f"net optimize {NET} --player Attacker --method ppo --steps 500 --out policy", "Wrote"),
    ):
        told = user.run(programs / "counterplay", *command.split())
        assert printed in told and "nanobind" not in told


def test_the_extra_cluster_simulates_on_dask(install):
    user, programs = install("3.14", "[cluster]")
    with read_only(programs.parent):
        assert "The same" in user.run(programs / "python", "-c", SIMULATE_ON_A_CLUSTER)
    assert any(user.home.rglob("*.nbc"))


@pytest.mark.skipif(not find_python("3.14"), reason="PettingZoo needs Python 3.14, which is not installed")
def test_the_extra_pettingzoo_passes_its_own_check(install):
    user, programs = install("3.14", "[pettingzoo]")
    assert "Passed Parallel API test" in user.run(programs / "python", "-c", PLAY_IN_PETTINGZOO)
