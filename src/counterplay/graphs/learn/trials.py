"""One trial of the paper's training: a round of Q-learning under one setting of its grid."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from counterplay.core.arrays import Floats
from counterplay.core.estimates import estimate_of
from counterplay.core.progress import Progress
from counterplay.core.training.checkpoints import require_finite
from counterplay.core.training.state import seeded
from counterplay.graphs.batch import Graphs
from counterplay.graphs.growth import Policy, grow_many, uniform_policy
from counterplay.graphs.learn.dqn import Learner, boltzmann
from counterplay.graphs.learn.judge import Judge
from counterplay.graphs.learn.networks import Critic, QNetwork
from counterplay.graphs.learn.stored import load_part
from counterplay.graphs.model import Gcdq, RewardTerm, Round, SweepPoint, Trial
from counterplay.graphs.space import Space, detection_rates
from counterplay.graphs.sweep import TEMPERATURES, diversity_of, knee_of

FAKES_TEMPERATURE = 0.025
SWEPT_GRAPHS = 1000  # at each temperature; a short run takes fewer


class Setup(NamedTuple):
    """What all the trials of a run share."""

    space: Space
    detection: Floats  # by node
    training: Graphs
    validation: Graphs
    settings: Gcdq
    grid: Sequence[Gcdq]  # by trial
    terms: Sequence[RewardTerm]
    device: torch.device


class Place(NamedTuple):
    """Of a trial in its run, counted from 0."""

    round: int
    trial: int


class Outcome(NamedTuple):
    alone: Round  # as if this had been its round's only trial
    weights: dict[str, torch.Tensor]  # as "q..." and "critic..."
    judge: dict[str, Any]  # as the trial left it


class Trainer:
    """A round's trials all start from `weights` and `judged`, so they can run in any order, anywhere."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.space, self.settings = setup, setup.space, setup.settings
        with seeded(self.settings.seed):
            critic = Critic(self.space, self.settings.discriminator).to(setup.device)
        self.judge = Judge(critic, setup.training, setup.validation)
        self.weights: dict[str, torch.Tensor] = {}  # the best of each round, as "1.q..." and "1.critic..."
        self.judged: dict[str, Any] = {}  # the judge as the present round began, and its loss
        self.learner: Learner | None = None

    @property
    def epoch(self) -> int:
        return len(self.learner.curves) if self.learner else 0

    def advance(self, at: Place) -> Outcome | None:
        """One epoch. A round's first one trains the judge too, and a trial's last gives its outcome."""
        draw = np.random.default_rng([self.settings.seed, *at, self.epoch])
        if self.learner is None:
            if at.trial == 0:
                self._train_judge(at.round, draw)
            self.judge.load_state_dict(self.judged["judge"])
            self.learner = self._new_learner(at)
        self.learner.epoch(draw)
        if self.settings.schedule == "together":
            self.judge.step(self.learner.remembered(), draw)
        return self._outcome(self.learner, draw) if self.epoch == self.settings.epochs else None

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "judged": self.judged,
            "judge": self.judge.state_dict(),
            "learner": self.learner and self.learner.state_dict(),
        }

    def restore(self, state: dict[str, Any], at: Place) -> None:
        self.weights, self.judged = state["weights"], state["judged"]
        self.judge.load_state_dict(state["judge"])
        if state["learner"]:
            self.learner = self._new_learner(at)
            self.learner.load_state_dict(state["learner"])

    def _network(self, rounds: int) -> QNetwork:
        """The best of the last of so many rounds, or a fresh one."""
        with seeded(self.settings.seed):
            network = QNetwork(self.space).to(self.setup.device)
        if rounds:
            load_part(network, self.weights, f"{rounds}.q.")
        return network

    def _new_learner(self, at: Place) -> Learner:
        network, setup = self._network(at.round), self.setup
        return Learner(network, self.judge.critic, setup.detection, setup.terms, setup.grid[at.trial])

    def _sample(self, policy: Policy, draw: np.random.Generator) -> Graphs:
        count = min(SWEPT_GRAPHS, max(self.settings.epochs, 20))
        return grow_many(self.space.rules, policy, count, self.settings.nodes, int(draw.integers(2**63)), 1)

    def _train_judge(self, rounds: int, draw: np.random.Generator) -> None:
        policy = boltzmann(self._network(rounds), FAKES_TEMPERATURE) if rounds else uniform_policy
        if rounds:
            load_part(self.judge.critic, self.weights, f"{rounds}.critic.")
        loss = self.judge.fit(self._sample(policy, draw), self.settings.epochs, draw)
        self.judged = {"judge": self.judge.state_dict(), "loss": loss}

    def _outcome(self, learner: Learner, draw: np.random.Generator) -> Outcome:
        require_finite(learner.curves[-1][2])
        sweep = tuple(self._measure(learner, temperature, draw) for temperature in TEMPERATURES)
        tried = learner.settings
        trial = Trial(tried.learning_rate, tried.final_temperature, tried.detection_weight, knee_of(sweep))
        curves = tuple((round(a, 4), round(b, 4), float(f"{c:.3g}")) for a, b, c in learner.curves)
        weights = {
            f"{name}.{key}": tensor.clone()
            for name, network in (("q", learner.local), ("critic", learner.critic))
            for key, tensor in network.state_dict().items()
        }
        return Outcome(Round((trial,), sweep, curves, self.judged["loss"]), weights, self.judge.state_dict())

    def _measure(self, learner: Learner, temperature: float, draw: np.random.Generator) -> SweepPoint:
        graphs = self._sample(boltzmann(learner.local, temperature), draw)
        detection = estimate_of(detection_rates(graphs, self.setup.detection))
        return SweepPoint(temperature, diversity_of(graphs), detection, learner.critic.mean_reward(graphs))


def finish_trial(
    setup: Setup, state: dict[str, Any], begun: Place, at: Place, _progress: Progress
) -> Outcome:
    """Run the trial `at` to its end, from the state of a trainer that was at work on the trial `begun`."""
    trainer = Trainer(setup)
    # An optimiser keeps the tensors that it is given, and a worker may be asked for a trial again.
    trainer.restore(copy.deepcopy(state) if at == begun else state | {"learner": None}, at)
    while (outcome := trainer.advance(at)) is None:
        pass
    return outcome
