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
from counterplay.graphs.growth import MovePolicy, grow_many, uniform_policy
from counterplay.graphs.learn.discriminator import Discriminator, DiscriminatorTrainer
from counterplay.graphs.learn.dqn import Learner, boltzmann
from counterplay.graphs.learn.networks import QNetwork, load_part
from counterplay.graphs.measures import diversity_of
from counterplay.graphs.model import Gcdq, RewardTerm, Round, SweepPoint, Trial
from counterplay.graphs.space import Graphs, Space, detection_rates

FAKES_TEMPERATURE = 0.025
SWEPT_GRAPHS = 1000  # at each temperature; a short run takes fewer
TEMPERATURES = (0.001, 0.0025, 0.005, 0.0075, 0.01, 0.015, 0.025, 0.05, 0.1, 1.0)


class TrialSetup(NamedTuple):
    """What all the trials of a run share."""

    space: Space
    detection: Floats  # by node
    training: Graphs
    validation: Graphs
    settings: Gcdq
    grid: Sequence[Gcdq]  # by trial
    terms: Sequence[RewardTerm]
    device: torch.device


class TrialIndex(NamedTuple):
    """Where a trial stands in its run, counted from 0."""

    round: int
    trial: int


class TrialResult(NamedTuple):
    alone: Round  # as if this had been its round's only trial
    weights: dict[str, torch.Tensor]  # named as in stored models: "q...", and the discriminator's "critic..."
    discriminator_state: dict[str, Any]  # with its optimiser's, as the trial left them


class Trainer:
    """A round's trials all start from `weights` and `round_start`, so they can run in any order, anywhere."""

    def __init__(self, setup: TrialSetup) -> None:
        self.setup, self.space, self.settings = setup, setup.space, setup.settings
        with seeded(self.settings.seed):
            discriminator = Discriminator(self.space, self.settings.discriminator).to(setup.device)
        self.discriminator_trainer = DiscriminatorTrainer(discriminator, setup.training, setup.validation)
        self.weights: dict[str, torch.Tensor] = {}  # the best of each round, as "1.q..." and "1.critic..."
        self.round_start: dict[str, Any] = {}  # the discriminator's state as the round began, and its loss
        self.learner: Learner | None = None

    @property
    def epoch(self) -> int:
        return len(self.learner.curves) if self.learner else 0

    def advance(self, at: TrialIndex) -> TrialResult | None:
        """One epoch. A round's first trains the discriminator too, and a trial's last gives its result."""
        draw = np.random.default_rng([self.settings.seed, *at, self.epoch])
        if self.learner is None:
            if at.trial == 0:
                self._train_discriminator(at.round, draw)
            self.discriminator_trainer.load_state_dict(self.round_start["judge"])
            self.learner = self._new_learner(at)
        self.learner.epoch(draw)
        if self.settings.schedule == "together":
            self.discriminator_trainer.step(self.learner.remembered(), draw)
        return self._result(self.learner, draw) if self.epoch == self.settings.epochs else None

    def state(self) -> dict[str, Any]:
        """Its keys are those of stored checkpoints, where "judge" is the discriminator's trainer."""
        return {
            "weights": self.weights,
            "judged": self.round_start,
            "judge": self.discriminator_trainer.state_dict(),
            "learner": self.learner and self.learner.state_dict(),
        }

    def restore(self, state: dict[str, Any], at: TrialIndex) -> None:
        self.weights, self.round_start = state["weights"], state["judged"]
        self.discriminator_trainer.load_state_dict(state["judge"])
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

    def _new_learner(self, at: TrialIndex) -> Learner:
        network, setup = self._network(at.round), self.setup
        return Learner(
            network,
            self.discriminator_trainer.discriminator,
            setup.detection,
            setup.terms,
            setup.grid[at.trial],
        )

    def _sample(self, policy: MovePolicy, draw: np.random.Generator) -> Graphs:
        count = min(SWEPT_GRAPHS, max(self.settings.epochs, 20))
        return grow_many(self.space.arrays, policy, count, self.settings.nodes, int(draw.integers(2**63)), 1)

    def _train_discriminator(self, rounds: int, draw: np.random.Generator) -> None:
        policy = boltzmann(self._network(rounds), FAKES_TEMPERATURE) if rounds else uniform_policy
        if rounds:
            load_part(self.discriminator_trainer.discriminator, self.weights, f"{rounds}.critic.")
        loss = self.discriminator_trainer.fit(self._sample(policy, draw), self.settings.epochs, draw)
        self.round_start = {"judge": self.discriminator_trainer.state_dict(), "loss": loss}

    def _result(self, learner: Learner, draw: np.random.Generator) -> TrialResult:
        require_finite(learner.curves[-1][2])
        sweep = tuple(self._measure(learner, temperature, draw) for temperature in TEMPERATURES)
        tried = learner.settings
        trial = Trial(tried.learning_rate, tried.final_temperature, tried.detection_weight, knee_of(sweep))
        curves = tuple((round(a, 4), round(b, 4), float(f"{c:.3g}")) for a, b, c in learner.curves)
        weights = {
            f"{name}.{key}": tensor.clone()
            for name, network in (("q", learner.local), ("critic", learner.discriminator))
            for key, tensor in network.state_dict().items()
        }
        return TrialResult(
            Round((trial,), sweep, curves, self.round_start["loss"]),
            weights,
            self.discriminator_trainer.state_dict(),
        )

    def _measure(self, learner: Learner, temperature: float, draw: np.random.Generator) -> SweepPoint:
        graphs = self._sample(boltzmann(learner.local, temperature), draw)
        detection = estimate_of(detection_rates(graphs, self.setup.detection))
        return SweepPoint(
            temperature, diversity_of(graphs), detection, learner.discriminator.mean_reward(graphs)
        )


def finish_trial(
    setup: TrialSetup, state: dict[str, Any], begun: TrialIndex, at: TrialIndex, _progress: Progress
) -> TrialResult:
    """Run the trial `at` to its end, from the state of a trainer that was at work on the trial `begun`."""
    trainer = Trainer(setup)
    # An optimiser keeps the tensors that it is given, and a worker may be asked for a trial again.
    trainer.restore(copy.deepcopy(state) if at == begun else state | {"learner": None}, at)
    while (result := trainer.advance(at)) is None:
        pass
    return result


def knee_of(sweep: Sequence[SweepPoint]) -> SweepPoint:
    """The point furthest above the chord of diversity over log temperature. Ties go to the more diverse."""
    heat = np.log([point.temperature for point in sweep])
    diversity = np.array([point.diversity for point in sweep])
    above = diversity - np.interp(heat, heat[[0, -1]], diversity[[0, -1]])
    return sweep[int((above + 1e-9 * diversity).argmax())]
