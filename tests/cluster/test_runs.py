"""Each job on a scheduler with two workers gives what it gives here."""

import json
import shutil
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
import pytest

import counterplay as cp
from counterplay.core import chunks
from counterplay.core.cluster.link import Link
from counterplay.core.cluster.run import connected
from counterplay.core.progress import silent
from counterplay.graphs.learn import gcdq, trials
from counterplay.nets.simulation.simulate import EPISODES_A_CHUNK
from counterplay.reproduce.chains import training as chains_training
from counterplay.reproduce.chains.generators import random_coverage
from counterplay.reproduce.chains.training import GeneratorRun, trained_models
from counterplay.reproduce.nets import run as nets
from tests.support.cluster import Processes, Shared, Stop, meet, nap, refuse, stall_in, where
from tests.support.graphs import two_families

COVERAGE = random_coverage(two_families(), 0, 0)
GRID_RUN = cp.learn.Gcdq(nodes=4, epochs=6, grid=True, discriminator="both", schedule="together")
TERMS = [cp.learn.RewardTerm("size", 1, lambda graph, _added: len(graph.nodes) / 4)]


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as started:
        yield started


@pytest.fixture
def scheduler(processes):
    processes.have_workers(2)
    yield processes.address
    assert list(processes.empty.iterdir()) == []


@pytest.fixture
def tasks(monkeypatch):
    """The items of each task that is sent."""
    sent, submit = [], Link.submit
    monkeypatch.setattr(Link, "submit", lambda *arguments: sent.append(arguments[3]) or submit(*arguments))
    return sent


@pytest.fixture
def small_grid(monkeypatch):
    monkeypatch.setitem(gcdq.GRID, "learning_rate", (0.01, 0.003, 0.001))
    monkeypatch.setitem(gcdq.GRID, "final_temperature", (0.01,))
    monkeypatch.setitem(gcdq.GRID, "detection_weight", (1.0,))


def untimed(result):
    return msgspec.structs.replace(result, seconds=0)


def assert_same_model(one, other):
    assert one.rounds == other.rounds
    np.testing.assert_equal(one.weights, other.weights)


def test_a_worker_killed_mid_run_changes_nothing(scheduler, processes, examples):
    net, episodes, killed_at = cp.read_net(examples / "phishing.toml"), 200 * EPISODES_A_CHUNK + 5, []

    def kill_one(_task, share):
        if share > 0.05 and not killed_at:
            processes.kill(processes.workers[0])
            killed_at.append(share)

    here = cp.simulate(net, episodes=episodes, seed=3)
    there = cp.simulate(net, episodes=episodes, seed=3, scheduler=scheduler, progress=kill_one)
    assert untimed(there) == untimed(here)
    assert killed_at[0] < 0.1 and len(processes.workers) == 1


def test_a_sweep_repeats_the_case_of_a_killed_worker(scheduler, processes):
    doomed, other = processes.workers
    with connected(scheduler) as cluster:
        sweep = chunks.run_sweep(partial(stall_in, doomed.pid), "abc", cluster=cluster, progress=silent)
        first = next(sweep)
        processes.kill(doomed)
        assert sorted([first, *sweep]) == [(case, other.pid) for case in "abc"]


def test_a_worker_that_joins_takes_a_case_while_the_first_is_busy(scheduler, processes, tmp_path):
    processes.kill(processes.workers[1])
    with connected(scheduler) as cluster:
        sweep = chunks.run_sweep(meet, [None, tmp_path, tmp_path], cluster=cluster, progress=silent)
        next(sweep)
        processes.have_workers(2)
        assert {process for _, process in sweep} == {worker.pid for worker in processes.workers}


def test_inputs_reach_each_worker_once_and_items_go_in_batches(scheduler, processes, tasks):
    with connected(scheduler) as cluster:
        work = partial(where, Shared())
        items, workers, arrivals = zip(
            *chunks.run_each(work, range(5000), workers=1, cluster=cluster), strict=True
        )
    assert items == tuple(range(5000))
    assert set(workers) == {worker.pid for worker in processes.workers}
    assert max(arrivals) == 1 and len(tasks) < 500


def test_two_sweeps_never_share_a_process(scheduler):
    with connected(scheduler) as one, connected(scheduler) as other:
        # The first is left with a case still running, as after Ctrl-C.
        left = chunks.run_sweep(nap, [0.0, 0.4], cluster=one, progress=silent)
        spans = [next(left), *chunks.run_sweep(nap, [0.1] * 4, cluster=other, progress=silent), *left]
    in_order = sorted(span for _, span in spans)
    assert len(spans) == 6 and all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(in_order))


def test_bad_input_on_a_worker_is_bad_input_here(scheduler):
    with connected(scheduler) as cluster:
        with pytest.raises(cp.InputError, match="item 7 is bad"):
            list(chunks.run_each(refuse, [7], workers=1, cluster=cluster))
        with pytest.raises(cp.InputError, match="cannot be sent"):
            list(chunks.run_each(refuse, [(at for at in "")], workers=1, cluster=cluster))


@pytest.mark.parametrize(
    "command",
    [
        "net simulate examples/phishing.toml --strategy examples/vigilant-defender.toml --episodes 40000",
        "net from-capec --all --capec examples/capec.json --episodes 2000 --out out",
        "decoys dataset examples/attack-graph.csv --games 20000 --out out/games.npz",
    ],
)
def test_commands_print_and_write_the_same(cli, scheduler, tasks, command):
    def result(option):
        shutil.rmtree("out", ignore_errors=True)
        code, out, _ = cli(f"{command} --seed 5 --json {option}")
        assert (code, bool(tasks)) == (0, bool(option))
        written = {path.name: path.read_text() for path in Path().glob("out/*.toml")}
        if Path("out/games.npz").exists():
            games = cp.learn.read_decoy_games("out/games.npz")
            written["games"] = [at.tobytes() for at in (games.node_values, games.coverage, games.value)]
        return json.loads(out) | {"seconds": 0}, written

    assert result("") == result(f"--scheduler {scheduler}")


def test_random_topologies_get_the_same_labels(scheduler):
    here, there = (cp.learn.random_games(5, 3, seed=2, scheduler=at) for at in (None, scheduler))
    assert [at.network for at in here] == [at.network for at in there]
    np.testing.assert_equal([at.coverage for at in here], [at.coverage for at in there])


@pytest.mark.usefixtures("small_grid")
def test_a_grid_ends_the_same_and_repeats_no_finished_trial(scheduler, tasks, tmp_path, monkeypatch):
    def train(**how):
        return cp.learn.train_gcdq(COVERAGE, GRID_RUN, terms=TERMS, device="cpu", **how)

    def stop(_task, share):
        if share > 0.3:
            raise Stop

    def last_first(*arguments, **how):
        yield from sorted(chunks.run_sweep(*arguments, **how), key=lambda ended: ended[0], reverse=True)

    whole, file = train(), cp.learn.CheckpointFile(tmp_path / "run")
    assert_same_model(train(scheduler=scheduler), whole)
    assert len(tasks) == 6

    with monkeypatch.context() as patch, pytest.raises(Stop):
        patch.setattr(gcdq, "run_sweep", last_first)
        train(scheduler=scheduler, checkpoints=file, progress=stop)
    shutil.copy(file.path, tmp_path / "copy")
    tasks.clear()
    assert_same_model(train(scheduler=scheduler, checkpoints=file), whole)
    assert len(tasks) == 4

    indices, advance = set(), trials.Trainer.advance
    monkeypatch.setattr(trials.Trainer, "advance", lambda self, at: indices.add(at) or advance(self, at))
    assert_same_model(train(checkpoints=cp.learn.CheckpointFile(tmp_path / "copy")), whole)
    assert indices == {(0, 0), (1, 0), (1, 1), (1, 2)}


def test_a_sweep_of_generators_ends_the_same_and_repeats_none(scheduler, tasks, tmp_path, monkeypatch):
    trainings = [GeneratorRun(0, cp.learn.Gcdq(nodes=4, epochs=2, rounds=1, seed=seed)) for seed in (0, 1)]
    trainings.append(GeneratorRun(0, cp.learn.Conditioned(nodes=4, epochs=2)))

    def train(folder, scheduler, progress=silent):
        how = {"device": "cpu", "scheduler": scheduler, "progress": progress}
        return trained_models(trainings, [COVERAGE], tmp_path / folder, **how)

    def stop(_task, _share):
        raise Stop

    here = train("here", None)
    with pytest.raises(Stop):
        train("there", scheduler, stop)
    tasks.clear()
    there = train("there", scheduler)
    assert len(tasks) == 2
    monkeypatch.delattr(chains_training, "train_gcdq")
    for training, again in train("there", None).items():
        assert_same_model(there[training], here[training])
        assert_same_model(again, here[training])


def test_a_sweep_of_strategies_ends_the_same(cli, scheduler, tasks, monkeypatch):
    monkeypatch.setattr(nets, "QUICK_SHARE", 0.002)
    monkeypatch.setattr(nets, "CHECKPOINTS", nets.CHECKPOINTS[:2])
    monkeypatch.setattr(nets, "METHODS", ("dqn", "ppo"))
    shutil.copy("examples/phishing.toml", "capec63.json")

    def result(out, option=""):
        code, printed, _ = cli(f"reproduce nets --quick --nets . --out {out} --json {option}")
        assert code == 0
        strategies = {path.name: path.read_bytes() for path in Path(out, "strategies").iterdir()}
        return [run | {"seconds": 0} for run in json.loads(printed)["runs"]], strategies

    assert result("there", f"--scheduler {scheduler}") == result("here")
    assert len(tasks) == 4
