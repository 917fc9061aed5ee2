import msgspec
import numpy as np
import pynvml
import pytest
import torch

import counterplay as cp
from counterplay.core.training import device
from counterplay.core.training.state import seeded
from counterplay.decoys.learn.batch import Batch, GameFamily
from counterplay.decoys.learn.placer import Placer
from counterplay.decoys.learn.predict import Predictor
from counterplay.decoys.learn.responses import TEMPERATURES, pulled_back, soft_response
from counterplay.decoys.path_reward.game import make_game
from counterplay.decoys.path_reward.scores import grade
from tests.support.decoys import all_paths, brute_force_reward, network, reward_of_mix

SMALL = cp.learn.Design(width=8, layers=3)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def stop(_text, share):
    if share > 0.6:
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def graph(examples):
    return cp.read_network(examples / "attack-graph.csv")


@pytest.fixture(scope="module")
def games(graph):
    return cp.learn.decoy_games(graph, 3000)


@pytest.fixture(scope="module")
def model():
    return cp.learn.train_decoy_model(
        cp.learn.random_games(100, 32, nodes=(8, 12)), SMALL, cp.learn.Training(2, 32)
    )


@pytest.mark.parametrize(
    ("architecture", "features", "embed"),
    [("transformer", "matrix", True), ("gatv2", "roles", True), ("gcn", "roles", False)],
)
def test_each_of_the_papers_networks_beats_the_mean_mix(games, architecture, features, embed):
    design = cp.learn.Design(architecture, features, embed, width=16, layers=2)
    score = cp.learn.score_decoy_model(
        cp.learn.train_decoy_model(games[:2500], design, cp.learn.Training(3, 64)), games[2500:]
    )
    assert score.model.least_cross_entropy < score.model.cross_entropy < score.mean_mix.cross_entropy - 0.05
    assert score.model.accuracy > score.mean_mix.accuracy


def test_one_model_serves_larger_topologies_than_it_saw(model):
    score = cp.learn.score_decoy_model(model, cp.learn.random_games(30, 16, nodes=(13, 20), held_out=True))
    assert score.model.regret_share < min(0.25, score.mean_mix.regret_share)


def test_the_pay_off_teaches_without_labels():
    blind = [
        msgspec.structs.replace(item, coverage=item.coverage * np.nan, value=item.value * np.nan)
        for item in cp.learn.random_games(100, 32, nodes=(8, 12))
    ]
    trained = cp.learn.train_decoy_model(blind, SMALL, cp.learn.Training(2, 32, "payoff"))
    score = cp.learn.score_decoy_model(trained, cp.learn.random_games(30, 16, nodes=(8, 12), held_out=True))
    assert score.model.regret_share < 0.2


def test_a_prediction_has_its_true_gap(model, graph):
    plan = cp.learn.predict_decoy(model, graph)
    mix = [(item.probability, item.edge_indexes) for item in plan.placements]
    assert plan.value == pytest.approx(reward_of_mix(graph, mix, cp.Payoffs()))
    assert plan.value + plan.gap == pytest.approx(brute_force_reward(graph, 1, cp.Payoffs()))


def test_a_prediction_keeps_off_forbidden_edges(model):
    edges = [("in", "a", {"allowed": False}), ("a", "t"), ("in", "t", {"allowed": False})]
    plan = cp.learn.predict_decoy(model, network(edges, {"in": 1}, {"t": 5}))
    assert {edge for item in plan.placements for edge in item.edges} == {("a", "t")}


def test_topologies_side_by_side_do_not_affect_each_other():
    sets, placer, cpu = cp.learn.random_games(3, 4, nodes=(8, 14)), Placer(SMALL, 0), torch.device("cpu")
    families, values = (
        [GameFamily(item.network, item.payoffs) for item in sets],
        [item.node_values for item in sets],
    )
    together = placer(Batch(families, values, cpu))[-1].chances[:-3]
    apart = [placer(Batch([b], [v], cpu))[-1].chances[:-1] for b, v in zip(families, values, strict=True)]
    assert torch.allclose(together, torch.cat(apart), atol=1e-5)


@pytest.mark.parametrize("temperature", TEMPERATURES)
def test_a_soft_response_and_its_gradient_are_those_of_a_softmax_over_all_paths(graph, temperature):
    topology, (given, gradient) = (
        GameFamily(graph, cp.Payoffs()).topology,
        np.random.default_rng(0).normal(0, temperature, (2, len(graph.edges))),
    )
    costs, flows = torch.tensor(given, requires_grad=True), 0
    for share, paths in all_paths(graph):
        crosses = torch.tensor(
            [[float(at in edges) for at in range(len(given))] for _, edges in [*paths, (0, [])]]
        )
        flows = flows + share * torch.softmax(crosses.double() @ costs / -temperature, 0) @ crosses.double()
    flows.backward(torch.tensor(gradient))
    by_arc = [numbers[None, topology.edge_of].copy() for numbers in (given, gradient)]
    found = (
        soft_response(topology, by_arc[0], temperature),
        pulled_back(topology, by_arc[0], temperature, by_arc[1]),
    )
    for ours, wanted in zip(found, (flows, costs.grad), strict=True):
        assert ours[0] == pytest.approx(wanted.detach().numpy()[topology.edge_of], abs=1e-6)


def test_grades_by_hand():
    fork = network([("in", "a"), ("in", "b")], {"in": 1}, {"a": 1, "b": 1})
    payoffs = cp.Payoffs(capture=0, escape=4, attack_cost=0, placement_cost=0)
    played = make_game(GameFamily(fork, payoffs).topology, np.ones((1, 3)), payoffs, 1)
    found = grade(played, np.array([[0.5, 0.5]]), np.array([-2.0]), np.array([[0.25, 0.75]]))
    assert np.ravel(found) == pytest.approx([1, -np.log(0.25 * 0.75) / 2, 1, 2, np.log(2), 1])


@pytest.mark.parametrize(
    ("optimizer", "schedule"),
    [
        ("soap", "one-cycle"),
        ("lamb", "one-cycle"),
        ("adam", "plateau"),
        ("adamw", "cosine-restarts"),
        ("lion", "plateau"),
    ],
)
def test_a_resumed_run_ends_as_an_unbroken_one(games, tmp_path, optimizer, schedule):
    run = games[:400], SMALL, cp.learn.Training(4, 25, optimizer=optimizer, schedule=schedule)
    checkpoints, seen = cp.learn.CheckpointFile(tmp_path / "checkpoint"), []

    with pytest.raises(KeyboardInterrupt):
        cp.learn.train_decoy_model(*run, checkpoints=checkpoints, progress=stop)
    with pytest.raises(cp.InputError, match="other data or settings"):
        cp.learn.train_decoy_model(games[:401], *run[1:], checkpoints=checkpoints)
    resumed = cp.learn.train_decoy_model(
        *run, checkpoints=checkpoints, progress=lambda _, at: seen.append(at)
    )
    unbroken = cp.learn.train_decoy_model(*run)
    assert min(seen) == 0.5
    assert resumed.losses == pytest.approx(unbroken.losses, abs=1e-5)
    found, wanted = (cp.learn.score_decoy_model(item, games[-99:]).model for item in (resumed, unbroken))
    assert found.cross_entropy == pytest.approx(wanted.cross_entropy, abs=1e-4)


def test_a_model_of_one_topology_refuses_another(games):
    trained = cp.learn.train_decoy_model(
        games[:50], cp.learn.Design(features="matrix", width=4, layers=1), cp.learn.Training(1)
    )
    with pytest.raises(cp.InputError, match="another topology"):
        cp.learn.score_decoy_model(trained, cp.learn.random_games(1, 2))


def test_weights_that_do_not_fit_are_refused(model):
    with pytest.raises(cp.InputError, match="do not fit"):
        Predictor(msgspec.structs.replace(model, design=cp.learn.Design(width=12)))


def test_power_is_given_only_where_a_gpu_reports_it(monkeypatch):
    def unsupported(_device):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    monkeypatch.setattr(torch.cuda, "power_draw", lambda _device: 250_000)
    assert [device.watts_of(torch.device(name)) for name in ("cuda", "cpu")] == [250, None]
    monkeypatch.setattr(torch.cuda, "power_draw", unsupported)
    assert device.watts_of(torch.device("cuda")) is None


@needs_cuda
def test_cuda_gives_the_cpus_answer(model, graph):
    on_cpu, on_cuda = (cp.learn.predict_decoy(model, graph, device=name).value for name in ("cpu", "cuda"))
    assert on_cuda == pytest.approx(on_cpu, abs=1e-2)


@needs_cuda
@pytest.mark.parametrize(
    ("design", "loss"),
    [
        (SMALL, "labels"),
        (SMALL, "payoff"),
        (cp.learn.Design(features="matrix", width=8, layers=2), "labels"),
        (cp.learn.Design("gatv2", "roles", width=8, layers=2), "labels"),
    ],
)
def test_cuda_trains_as_the_cpu_does_and_its_model_runs_there(games, design, loss):
    run = games[:400], design, cp.learn.Training(3, 50, loss, "adam")
    on_cpu, on_cuda = (cp.learn.train_decoy_model(*run, device=name) for name in ("cpu", "cuda"))
    assert on_cuda.losses == pytest.approx(on_cpu.losses, rel=1e-2)
    family, values = GameFamily(games.network, games.payoffs), games.node_values[-99:]
    here, there = (Predictor(on_cuda, name).coverage(family, values) for name in ("cpu", "cuda"))
    assert here == pytest.approx(there, abs=1e-4)


@needs_cuda
@pytest.mark.parametrize("optimizer", ["soap", "lamb"])
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_resumes_on_the_other_device(games, tmp_path, optimizer, first, second):
    run = games[:400], SMALL, cp.learn.Training(4, 25, optimizer=optimizer)
    checkpoints = cp.learn.CheckpointFile(tmp_path / "checkpoint")
    with pytest.raises(KeyboardInterrupt):
        cp.learn.train_decoy_model(*run, device=first, checkpoints=checkpoints, progress=stop)
    resumed = cp.learn.train_decoy_model(*run, device=second, checkpoints=checkpoints)
    assert resumed.losses == pytest.approx(cp.learn.train_decoy_model(*run, device=first).losses, rel=2e-2)


@needs_cuda
def test_seeding_leaves_the_gpus_random_numbers_alone():
    before = torch.cuda.get_rng_state()
    with seeded(12345):
        assert torch.equal(torch.cuda.get_rng_state(), before)
