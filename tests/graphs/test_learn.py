from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

import counterplay as cp
from counterplay.core.training.state import seeded
from counterplay.graphs.growth import grow_many, uniform_policy
from counterplay.graphs.learn import conditioned, gcdq
from counterplay.graphs.learn.discriminator import Discriminator, DiscriminatorTrainer
from counterplay.graphs.learn.dqn import Learner, temperature_at
from counterplay.graphs.learn.networks import QNetwork
from counterplay.graphs.results import GraphNode, Incident
from counterplay.graphs.space import build_space
from counterplay.graphs.training_data import TrainingData
from counterplay.reproduce.chains.generators import random_coverage
from tests.support.graphs import is_valid, two_families

STORED = Path(__file__).parents[1] / "stored"
ATTACK = two_families()
SPACE, COVERAGE = build_space(ATTACK), random_coverage(ATTACK, 0, 0)


def random_graphs(count, size=4):
    return grow_many(SPACE.arrays, uniform_policy, count, size, 0, 1)


def test_the_temperature_and_the_reward_follow_their_equations():
    settings = cp.learn.Gcdq(nodes=4, final_temperature=0.005, discriminator_weight=1, detection_weight=0.5)
    assert [temperature_at(at, settings) for at in (0, 2000 / 3, 1334, 1999)] == pytest.approx(
        [2, 0.1, 0.005, 0.005]
    )
    term = cp.learn.RewardTerm("size", 2, lambda graph, _added: len(graph.nodes) / 4)
    discriminator, stages = Discriminator(SPACE, "gcn"), random_graphs(30).stages()[0]
    rewards = Learner(
        QNetwork(SPACE), discriminator, SPACE.by_node(COVERAGE.detection), [term], settings
    ).rewards_of(stages)[0]
    pairs = zip(SPACE.records(stages.undone()[0]), SPACE.records(stages), strict=True)
    for reward, realism, (old, new) in zip(rewards, discriminator.chances(stages), pairs, strict=True):
        alert = sum(COVERAGE.detection[node.technique] for node in set(new.nodes) - set(old.nodes))
        assert reward == pytest.approx((realism + 0.5 * (1 - alert) + 2 * len(new.nodes) / 4) / 3.5)


@pytest.mark.parametrize("kind", ["gcn", "both"])
def test_the_discriminator_learns_what_is_real(kind):
    data, fakes = TrainingData(SPACE, None, (), "walk"), random_graphs(400)
    with seeded(0):
        trainer = DiscriminatorTrainer(
            Discriminator(SPACE, kind),
            *(data.examples(part, 4).graphs for part in ("training", "validation")),
        )
    assert trainer.fit(fakes, 2000, np.random.default_rng(0)) < 0.45
    assert trainer.discriminator.mean_reward(data.examples("test", 4).graphs).mean > 0.6
    assert trainer.discriminator.mean_reward(fakes).mean < 0.45


def test_the_papers_generator_learns_to_evade():
    model = cp.learn.train_gcdq(COVERAGE, cp.learn.Gcdq(nodes=4, epochs=400, rounds=1, learning_rate=3e-3))
    cold, hot = model.rounds[0].sweep[0], model.rounds[0].sweep[-1]
    assert cold.detection.mean < model.floor + 0.1 < hot.detection.mean - 0.3
    assert cold.diversity < model.rounds[0].knee.diversity <= hot.diversity + 0.01
    result = cp.learn.evaluate_generator(COVERAGE, 100, model=model, temperature=cold.temperature)
    assert result.detection.mean == pytest.approx(cold.detection.mean, abs=0.02)
    assert result.memorised.mean <= result.within_one_source.mean


def test_a_term_steers_the_generator_from_dear_techniques():
    costs = {id_: int(id_[-1]) % 2 for id_ in ATTACK.techniques}
    settings = cp.learn.Gcdq(nodes=4, epochs=150, rounds=1, detection_weight=0)
    model = cp.learn.train_gcdq(COVERAGE, settings, terms=[cp.learn.RewardTerm.of_costs("effort", 1, costs)])
    graphs = cp.generate_graphs(COVERAGE, 50, model=model, temperature=0.01).graphs
    assert np.mean([costs[node.technique] for graph in graphs for node in graph.nodes]) < 0.05
    with pytest.raises(cp.InputError, match="the reward of the term wild is 2"):
        cp.learn.train_gcdq(COVERAGE, settings, terms=[cp.learn.RewardTerm("wild", 1, lambda *_: 2)])


def test_the_conditioned_generator_learns_families_and_stealth():
    def scores(epochs):
        model = cp.learn.train_generator(ATTACK, cp.learn.Conditioned(nodes=4, epochs=epochs))
        graphs = cp.generate_graphs(COVERAGE, 200, model=model, stealth=0).graphs
        stealthy = cp.generate_graphs(COVERAGE, 200, model=model, stealth=1)
        assert stealthy.detection.mean < stealthy.floor + 0.06
        return np.mean([len({int(node.technique[-1]) % 2 for node in graph.nodes}) == 1 for graph in graphs])

    assert scores(1) < 0.4 < 0.9 < scores(60)


class Stop(Exception):
    pass


def stop_after(share):
    def progress(_task, done):
        if done > share:
            raise Stop

    return progress


GRID_RUN = cp.learn.Gcdq(nodes=4, epochs=6, grid=True, discriminator="both", schedule="together")


@pytest.mark.parametrize(
    ("train", "on", "settings"),
    [
        (cp.learn.train_gcdq, COVERAGE, GRID_RUN),
        (cp.learn.train_generator, ATTACK, cp.learn.Conditioned(nodes=4, epochs=6)),
    ],
)
def test_a_stopped_run_ends_as_if_it_had_not_stopped(train, on, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(
        gcdq,
        "GRID",
        {"learning_rate": (0.01, 0.001), "final_temperature": (0.01,), "detection_weight": (1.0,)},
    )
    for module in (gcdq, conditioned):
        monkeypatch.setattr(module, "SAVE_EVERY", 4)
    whole, checkpoints = train(on, settings), cp.learn.CheckpointFile(tmp_path / "run")
    for share in (0.2, 0.45, 0.55, 0.7, 0.9):
        with pytest.raises(Stop):
            train(on, settings, checkpoints=checkpoints, progress=stop_after(share))
    shares = []
    resumed = train(on, settings, checkpoints=checkpoints, progress=lambda _, share: shares.append(share))
    assert shares[0] > 0.6 and resumed.rounds == whole.rounds
    np.testing.assert_equal(resumed.weights, whole.weights)
    for done in whole.rounds:
        merits = [
            (at.knee.diversity > 0.5, at.knee.discriminator.mean - at.knee.detection.mean)
            for at in done.trials
        ]
        assert len(merits) == 2 and merits[0] == max(merits)
    with pytest.raises(cp.InputError, match="other data or settings"):
        train(on, msgspec.structs.replace(settings, seed=1), checkpoints=checkpoints)


def test_a_learned_order_lets_graphs_go_backward(tmp_path):
    def backward(at):
        nodes = tuple(GraphNode(f"T10{tactic}{at % 8}", f"t{tactic}") for tactic in (3, 2, 1, 0))
        return Incident(nodes, ((0, 1), (1, 2), (2, 3)), f"incident {at}")

    incidents = [backward(at) for at in range(300)]
    learned = cp.learn.learn_order(incidents, ATTACK)
    rule, _, ours = learned.scores
    assert (learned.backward, rule.allowed.mean, ours.allowed.mean) == (1, 0, 1) and ours.bits.mean < 0.1
    settings = cp.learn.Conditioned(nodes=4, epochs=20, order="learned", thinning="spine")
    cp.learn.write_graph_model(
        cp.learn.train_generator(ATTACK, settings, incidents=incidents), tmp_path / "model"
    )
    graphs = cp.generate_graphs(COVERAGE, model=cp.learn.read_graph_model(tmp_path / "model")).graphs
    assert all(is_valid(graph, ATTACK, learned.order) and not is_valid(graph, ATTACK) for graph in graphs)


def test_training_says_what_it_could_not_use_and_holds_out_nothing_that_it_saw():
    held_out = TrainingData(SPACE, None, (), "walk").sources(["test"])[0].name
    backward = Incident(
        (GraphNode("T1010", "t1"), GraphNode("T1000", "t0")), ((0, 1),), f"The {held_out} case"
    )
    model = cp.learn.train_generator(ATTACK, cp.learn.Conditioned(nodes=4, epochs=1), incidents=[backward])
    assert model.notes == (
        "0 of 1 incidents give valid graphs of 4 nodes. More would under `order='learned'`.",
    )
    assert held_out not in [
        at.name for at in TrainingData(SPACE, None, (backward,), "walk").sources(["test"])
    ]


def test_an_order_is_scored_on_incidents_that_it_has_not_seen():
    def looping(tactic):
        return Incident((GraphNode("T1000", "t0"), GraphNode("T1001", f"t{tactic}")), ((0, 1),) * 500, "")

    assert cp.learn.learn_order([looping(1), looping(2)], ATTACK).scores[-1].allowed.mean == 0


@pytest.mark.parametrize("name", ["graph-model-1", "graph-model-1-paper"])
def test_stored_models_still_work(name):
    model = cp.learn.read_graph_model(STORED / f"{name}.safetensors")
    result = cp.generate_graphs(
        COVERAGE, 50, model=model, **({"temperature": 0.001} if model.rounds else {"stealth": 1})
    )
    assert result.detection.mean < result.floor + 0.1


def test_a_papers_model_is_held_to_its_release_and_coverage():
    model = cp.learn.read_graph_model(STORED / "graph-model-1-paper.safetensors")
    assert "another coverage" in cp.generate_graphs(random_coverage(ATTACK, 0, 1), model=model).notes[0]
    with pytest.raises(cp.InputError, match="as `attack=`"):
        cp.generate_graphs(cp.coverage_from_scores({"T1059": 1}), model=model)
    with pytest.raises(cp.InputError, match="not `stealth=`"):
        cp.generate_graphs(COVERAGE, model=model, stealth=1)


@pytest.mark.parametrize("name", ["graph-model-1", "graph-model-1-paper"])
def test_damaged_models_are_refused(name, tmp_path):
    model = cp.learn.read_graph_model(STORED / f"{name}.safetensors")
    first, *_ = model.weights
    for change in ({first: np.zeros(3, np.float32)}, {first: model.weights[first] * np.nan}):
        cp.learn.write_graph_model(
            msgspec.structs.replace(model, weights=model.weights | change), tmp_path / "model"
        )
        with pytest.raises(cp.InputError, match="Train it again"):
            cp.learn.evaluate_generator(COVERAGE, 10, model=cp.learn.read_graph_model(tmp_path / "model"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_models_trained_on_cuda_run_on_the_cpu():
    for model in (
        cp.learn.train_gcdq(COVERAGE, cp.learn.Gcdq(nodes=4, epochs=20, discriminator="both"), device="cuda"),
        cp.learn.train_generator(ATTACK, cp.learn.Conditioned(nodes=4, epochs=5), device="cuda"),
    ):
        for device in ("cpu", "cuda"):
            assert all(
                is_valid(at, ATTACK) for at in cp.generate_graphs(COVERAGE, model=model, device=device).graphs
            )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_run_resumes_on_the_other_device(tmp_path, monkeypatch, first, second):
    def stop(_text, share):
        if share > 0.6:
            raise KeyboardInterrupt

    for module, train, run in (
        (gcdq, cp.learn.train_gcdq, (COVERAGE, cp.learn.Gcdq(nodes=4, epochs=20))),
        (conditioned, cp.learn.train_generator, (ATTACK, cp.learn.Conditioned(nodes=4, epochs=6))),
    ):
        monkeypatch.setattr(module, "SAVE_EVERY", 2)
        checkpoints, seen = cp.learn.CheckpointFile(tmp_path / module.__name__), []
        with pytest.raises(KeyboardInterrupt):
            train(*run, device=first, checkpoints=checkpoints, progress=stop)
        model = train(
            *run, device=second, checkpoints=checkpoints, progress=lambda _, at, seen=seen: seen.append(at)
        )
        assert min(seen) >= 0.5
        assert all(
            is_valid(at, ATTACK) for at in cp.generate_graphs(COVERAGE, model=model, device=first).graphs
        )
