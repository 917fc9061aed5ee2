"""The paper's training: rounds of Q-learning against a discriminator, over a grid of settings if asked."""

import time
from collections.abc import Sequence
from itertools import product
from typing import Any

import msgspec
import numpy as np
import torch

from counterplay.chains.graphs.batch import Graphs
from counterplay.chains.graphs.floor import detection_floor
from counterplay.chains.graphs.graph import Incident
from counterplay.chains.graphs.growth import Policy, grow_many, uniform_policy
from counterplay.chains.graphs.material import Material
from counterplay.chains.graphs.model import Gcdq, GraphModel, Round, SweepPoint, Trial
from counterplay.chains.graphs.space import detection_rates
from counterplay.chains.graphs.sweep import TEMPERATURES, diversity_of, knee_of
from counterplay.chains.graphs.terms import RewardTerm
from counterplay.chains.learn.dqn import Learner, boltzmann
from counterplay.chains.learn.judge import Judge
from counterplay.chains.learn.networks import Critic, QNetwork
from counterplay.chains.learn.stored import load_part
from counterplay.core.errors import InputError
from counterplay.core.estimates import estimate_of
from counterplay.core.learn.device import arrays_of, choose_device
from counterplay.core.learn.state import packed, seeded, unpacked
from counterplay.core.progress import Progress, silent
from counterplay.core.training import Checkpoint, Checkpoints, DeviceName, fingerprint
from counterplay.knowledge.coverage import Coverage

GRID = {
    "learning_rate": (0.01, 0.003, 0.001, 0.0003, 0.0001),
    "final_temperature": (0.01, 0.005, 0.0025, 0.001),
    "detection_weight": (1.0, 0.5, 0.25),
}
FAKES_TEMPERATURE = 0.025
SWEPT_GRAPHS = 1000  # at each temperature; a short run takes fewer
SAVE_EVERY = 250


def train_gcdq(
    coverage: Coverage,
    settings: Gcdq = Gcdq(),  # noqa: B008
    *,
    incidents: Sequence[Incident] = (),
    terms: Sequence[RewardTerm] = (),
    device: DeviceName = "auto",
    checkpoints: Checkpoints | None = None,
    progress: Progress = silent,
) -> GraphModel:
    """A run that `checkpoints` holds goes on from there, and ends as if it had never stopped."""
    material = Material.for_training(coverage.attack, settings, incidents)
    run = _Run(material, coverage, settings, terms, choose_device(device))
    started, name = time.perf_counter(), run.fingerprint()
    if checkpoints and (saved := checkpoints.load(name)):
        run.restore(saved)
        started -= saved.seconds
    while len(run.rounds) < settings.rounds:
        run.advance()
        progress(f"Round {min(len(run.rounds) + 1, settings.rounds)} of {settings.rounds}", run.share_done)
        if checkpoints and run.epoch % SAVE_EVERY == 0:
            checkpoints.save(Checkpoint(name, (), time.perf_counter() - started, *packed(run.state())))
    return GraphModel(
        settings=settings,
        attack=coverage.attack.title,
        order=material.order,
        incidents=material.incidents,
        seconds=time.perf_counter() - started,
        weights=arrays_of(run.weights),
        notes=material.notes(settings.nodes),
        nodes=tuple(material.space.nodes),
        detection=tuple(run.detection.tolist()),
        floor=run.floor,
        terms={term.name: term.weight for term in terms},
        rounds=tuple(run.rounds),
    )


class _Run:
    def __init__(
        self,
        material: Material,
        coverage: Coverage,
        settings: Gcdq,
        terms: Sequence[RewardTerm],
        device: torch.device,
    ) -> None:
        self.material, self.settings, self.terms, self.device = material, settings, terms, device
        self.space, self.detection = material.space, material.space.by_node(coverage.detection)
        self.floor = detection_floor(self.space, self.detection, settings.nodes)
        real = (material.examples(part, settings.nodes).graphs for part in ("training", "validation"))
        with seeded(settings.seed):
            self.judge = Judge(Critic(self.space, settings.discriminator).to(device), *real)
        points = product(*GRID.values()) if settings.grid else [[getattr(settings, name) for name in GRID]]
        self.grid = [msgspec.structs.replace(settings, **dict(zip(GRID, at, strict=True))) for at in points]
        self.rounds: list[Round] = []
        self.tried: Round | None = None  # the present round's trials so far, with the best one's curves
        self.weights: dict[str, torch.Tensor] = {}  # the best of each round, as "1.q..." and "1.critic..."
        self.judged: dict[str, Any] = {}  # the judge as the present round began, and its loss
        self.learner: Learner | None = None

    @property
    def trial(self) -> int:
        return len(self.tried.trials) if self.tried else 0

    @property
    def epoch(self) -> int:
        return len(self.learner.curves) if self.learner else 0

    @property
    def share_done(self) -> float:
        within = (self.trial + self.epoch / self.settings.epochs) / len(self.grid)
        return (len(self.rounds) + within) / self.settings.rounds

    def advance(self) -> None:
        draw = np.random.default_rng([self.settings.seed, len(self.rounds), self.trial, self.epoch])
        if self.learner is None:
            if self.tried is None:
                self._train_judge(draw)
            self.judge.load_state_dict(self.judged["judge"])
            self.learner = self._new_learner()
        self.learner.epoch(draw)
        if self.settings.schedule == "together":
            self.judge.step(self.learner.remembered(), draw)
        if self.epoch == self.settings.epochs:
            self._end_trial(self.learner, draw)

    def fingerprint(self) -> str:
        probes = self.judge.training.take(slice(2000))
        terms = [
            (
                term.name,
                term.weight,
                [term.reward(at, at.nodes[-1].technique) for at in self.space.records(probes)],
            )
            for term in self.terms
        ]
        facts = msgspec.json.encode([self.settings, self.space.nodes, terms], enc_hook=float)
        return fingerprint(facts, self.detection, self.space.rules.weights, *self.judge.training)

    def state(self) -> dict[str, Any]:
        return {
            "records": msgspec.json.encode([self.rounds, self.tried]).decode(),
            "weights": self.weights,
            "judged": self.judged,
            "judge": self.judge.state_dict(),
            "learner": self.learner and self.learner.state_dict(),
        }

    def restore(self, saved: Checkpoint) -> None:
        with unpacked(saved) as state:
            self.rounds, self.tried = msgspec.json.decode(
                state["records"], type=tuple[list[Round], Round | None]
            )
            self.weights, self.judged = state["weights"], state["judged"]
            self.judge.load_state_dict(state["judge"])
            if state["learner"]:
                self.learner = self._new_learner()
                self.learner.load_state_dict(state["learner"])

    def _network(self) -> QNetwork:
        """The last round's, or a fresh one."""
        with seeded(self.settings.seed):
            network = QNetwork(self.space).to(self.device)
        if self.rounds:
            load_part(network, self.weights, f"{len(self.rounds)}.q.")
        return network

    def _new_learner(self) -> Learner:
        return Learner(self._network(), self.judge.critic, self.detection, self.terms, self.grid[self.trial])

    def _sample(self, policy: Policy, draw: np.random.Generator) -> Graphs:
        count = min(SWEPT_GRAPHS, max(self.settings.epochs, 20))
        return grow_many(self.space.rules, policy, count, self.settings.nodes, int(draw.integers(2**63)), 1)

    def _train_judge(self, draw: np.random.Generator) -> None:
        policy = boltzmann(self._network(), FAKES_TEMPERATURE) if self.rounds else uniform_policy
        if self.rounds:
            load_part(self.judge.critic, self.weights, f"{len(self.rounds)}.critic.")
        loss = self.judge.fit(self._sample(policy, draw), self.settings.epochs, draw)
        self.judged = {"judge": self.judge.state_dict(), "loss": loss}

    def _end_trial(self, learner: Learner, draw: np.random.Generator) -> None:
        if not np.isfinite(learner.curves[-1][2]):
            raise InputError("the training has diverged. Lower --learning-rate, and delete any checkpoint.")
        sweep = tuple(self._measure(learner, temperature, draw) for temperature in TEMPERATURES)
        trial = Trial(**{name: getattr(learner.settings, name) for name in GRID}, knee=knee_of(sweep))
        if self.tried and _merit(self.tried.knee) >= _merit(trial.knee):
            self.tried = msgspec.structs.replace(self.tried, trials=(*self.tried.trials, trial))
        else:
            curves = tuple((round(a, 4), round(b, 4), float(f"{c:.3g}")) for a, b, c in learner.curves)
            others = self.tried.trials if self.tried else ()
            self.tried = Round((trial, *others), sweep, curves, self.judged["loss"])
            for name, network in (("q", learner.local), ("critic", learner.critic)):
                for key, tensor in network.state_dict().items():
                    self.weights[f"{len(self.rounds) + 1}.{name}.{key}"] = tensor.clone()
        self.learner = None
        if self.trial == len(self.grid):
            self.rounds, self.tried = [*self.rounds, self.tried], None

    def _measure(self, learner: Learner, temperature: float, draw: np.random.Generator) -> SweepPoint:
        graphs = self._sample(boltzmann(learner.local, temperature), draw)
        detection = estimate_of(detection_rates(graphs, self.detection))
        return SweepPoint(temperature, diversity_of(graphs), detection, learner.critic.mean_reward(graphs))


def _merit(point: SweepPoint) -> tuple[bool, float]:
    """The detection reward and the discriminator's together, as the paper chooses. A collapse comes last."""
    return point.diversity > 0.5, 1 - point.detection.mean + point.discriminator.mean
