"""A cluster that cannot do the work is an error that says why, and none is used unless it is named."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import counterplay as cp
from counterplay.core import chunks
from counterplay.core.cluster import link as cluster_link, run as cluster_run
from counterplay.core.cluster.run import connected
from counterplay.core.progress import silent
from tests.support.cluster import Processes, nap

SIMULATE = "net simulate examples/phishing.toml --episodes 99"


@pytest.fixture
def port():
    """Ours, and not listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address_of(port):
    return f"tcp://127.0.0.1:{port.getsockname()[1]}"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def processes(shared):
    yield shared
    for worker in shared.workers:
        shared.kill(worker)


def refusal(cli, command):
    code, out, error = cli(command)
    assert (code, out) == (2, "")
    return error


@pytest.mark.parametrize("address", ["''", "127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", "scheduler.json"])
def test_an_address_needs_a_host_and_a_port(cli, address):
    assert "such as tcp://HOST:8786" in refusal(cli, f"{SIMULATE} --scheduler {address}")


@pytest.mark.parametrize("listens", [False, True])
def test_a_port_that_is_closed_or_silent(cli, port, listens, monkeypatch):
    monkeypatch.setattr(cluster_link, "CONNECT_SECONDS", 0.3)
    if listens:
        port.listen()
    assert "no Dask scheduler answers" in refusal(cli, f"{SIMULATE} --scheduler {address_of(port)}")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("net from-capec 9001 --capec examples/capec.json", "goes with --all"),
        ("chains train --out model", "only the preset paper"),
        ("chains train --out model --coverage examples/coverage.csv", "Add --grid"),
    ],
)
def test_work_that_cannot_be_shared_out(cli, port, command, cause):
    assert cause in refusal(cli, f"{command} --scheduler {address_of(port)}")


def test_without_the_extra(cli, port, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[cluster]'" in refusal(cli, f"{SIMULATE} --scheduler {address_of(port)}")


def test_dasks_own_settings_name_no_scheduler(port, examples, monkeypatch):
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", address_of(port))
    script = "import sys, counterplay.cli as c; sys.exit(c.run(sys.argv[1:]) or 'dask' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", script, *SIMULATE.split()], cwd=examples.parent).returncode == 0
    )


def test_a_scheduler_with_no_workers(cli, processes, monkeypatch):
    monkeypatch.setattr(cluster_run, "FIRST_WAIT_SECONDS", 0.1)
    assert "has no workers" in refusal(cli, f"{SIMULATE} --scheduler {processes.address}")


def test_a_worker_with_no_counterplay(cli, processes):
    processes.have_workers(1, first_on_path=processes.no_counterplay)
    assert "cannot load Counterplay" in refusal(cli, f"{SIMULATE} --scheduler {processes.address}")


@pytest.fixture
def other_counterplay(tmp_path):
    other = tmp_path / "other/counterplay"
    shutil.copytree(Path(cp.__file__).parent, other, ignore=shutil.ignore_patterns("__pycache__"))
    with (other / "nets/results.py").open("a") as file:
        file.write("SEED = 1\n")
    return other.parent


def test_a_worker_with_another_counterplay(cli, processes, other_counterplay):
    processes.have_workers(1, first_on_path=other_counterplay)
    assert "has a different Counterplay" in refusal(cli, f"{SIMULATE} --scheduler {processes.address}")


@pytest.mark.parametrize("cause", ["cannot load Counterplay", "has a different Counterplay"])
def test_an_unfit_worker_that_joins_later(processes, other_counterplay, cause):
    processes.have_workers(1)
    with connected(processes.address) as cluster:
        path = processes.no_counterplay if "load" in cause else other_counterplay
        processes.have_workers(2, first_on_path=path)
        with pytest.raises(cp.InputError, match=cause):
            list(chunks.run_sweep(nap, [0.2] * 20, cluster=cluster, progress=silent))


def test_a_worker_that_lacks_a_module_and_then_the_loss_of_all(processes, monkeypatch):
    monkeypatch.setattr(cluster_run, "LATER_WAIT_SECONDS", 0.0)
    processes.have_workers(1)
    with (
        pytest.raises(cp.InputError, match="lacks absent"),
        connected(processes.address, learn_modules=("absent",)),
    ):
        pass
    with connected(processes.address) as cluster:
        sweep = chunks.run_sweep(nap, [0.0, 60.0], cluster=cluster, progress=silent)
        next(sweep)
        processes.kill(processes.workers[0])
        with pytest.raises(cp.InputError, match="lost all its workers"):
            next(sweep)


def test_a_scheduler_that_dies_mid_run(tmp_path):
    with Processes(tmp_path) as processes:
        processes.have_workers(1)
        with connected(processes.address) as cluster:
            sweep = chunks.run_sweep(nap, [0.0, 60.0], cluster=cluster, progress=silent)
            next(sweep)
            processes.kill(processes.scheduler)
            with pytest.raises(cp.InputError, match="is lost"):
                next(sweep)
