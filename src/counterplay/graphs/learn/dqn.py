"""One round of double deep Q-learning, with the settings of the paper's A.4."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from counterplay.core.arrays import Floats, Ints
from counterplay.core.errors import require_range
from counterplay.core.training.checkpoints import DeviceName
from counterplay.core.training.device import choose_device, tensors_of
from counterplay.graphs.growth import MovePolicy, Moves, grow, legal_moves
from counterplay.graphs.learn.discriminator import Discriminator
from counterplay.graphs.learn.networks import QFunction, QNetwork, load_part
from counterplay.graphs.model import Gcdq, GraphModel, RewardTerm
from counterplay.graphs.space import NONE, Graphs, Space, detection_rates

DISCOUNT, POLYAK, BATCH = 0.9, 0.01, 8
BUFFER, WARM_UP_MOVES = 2500, 500
GRAPHS_AN_EPOCH, UPDATES_AN_EPOCH = 5, 2
FIRST_TEMPERATURE, DECAY_POINT = 2.0, 2 / 3


class Learner:
    def __init__(
        self,
        network: QNetwork,
        discriminator: Discriminator,
        detection: Floats,
        terms: Sequence[RewardTerm],
        settings: Gcdq,
    ) -> None:
        self.local, self.discriminator, self.detection = network, discriminator, detection
        self.terms, self.settings, self.space = terms, settings, network.space
        self.target = copy.deepcopy(network, {id(self.space): self.space}).requires_grad_(False)
        self.local_weights: list[torch.Tensor] = list(network.parameters())
        self.target_weights: list[torch.Tensor] = list(self.target.parameters())
        self.optimizer = torch.optim.Adam(self.local_weights, settings.learning_rate, fused=True)
        # A graph knows its last move, so a transition is just the graph after it and the reward.
        self.replay, self.rewards = Graphs.empty(BUFFER, settings.nodes), np.zeros(BUFFER, np.float32)
        self.stored = 0
        self.curves: list[tuple[float, float, float]] = []

    def epoch(self, draw: np.random.Generator) -> None:
        policy = boltzmann(self.local, temperature_at(len(self.curves), self.settings))
        while self.stored < WARM_UP_MOVES:
            self._play(policy, draw)
        unseen, realism = self._play(policy, draw)
        loss = sum(self._update(draw) for _ in range(UPDATES_AN_EPOCH)) / UPDATES_AN_EPOCH
        self.curves.append((unseen, realism, loss))

    def remembered(self) -> Graphs:
        return self.replay.take(slice(self.stored))

    def rewards_of(self, stages: Graphs) -> tuple[Floats, Floats]:
        """Eq. 9 for the last move of each graph, and the discriminator's part alone."""
        before, _, nodes = stages.undone()
        is_new = (before.nodes != stages.nodes).any(1)
        realism = self.discriminator.chances(stages).astype(np.float64)
        total = self.settings.discriminator_weight * realism + self.settings.detection_weight * (
            1 - self.detection[nodes] * is_new
        )
        for term in self.terms:
            for row, graph in enumerate(self.space.records(stages)):
                value = term.reward(graph, graph.nodes[-1].technique if is_new[row] else None)
                require_range(f"the reward of the term {term.name}", value, 0, 1)
                total[row] += term.weight * value
        weights = [self.settings.discriminator_weight, self.settings.detection_weight]
        return total / sum(weights + [term.weight for term in self.terms]), realism

    def state_dict(self) -> dict[str, Any]:
        return {
            **{part: getattr(self, part).state_dict() for part in ("local", "target", "optimizer")},
            "replay": [torch.from_numpy(array) for array in (*self.replay, self.rewards)],
            "stored": self.stored,
            "curves": torch.tensor(self.curves, dtype=torch.float64),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for part in ("local", "target", "optimizer"):
            getattr(self, part).load_state_dict(state[part])
        self.replay.nodes[:], self.replay.steps[:], self.rewards[:] = (at.numpy() for at in state["replay"])
        self.stored, self.curves = state["stored"], [*map(tuple, state["curves"].tolist())]

    def _play(self, policy: MovePolicy, draw: np.random.Generator) -> tuple[float, float]:
        graphs = grow(self.space.arrays, policy, GRAPHS_AN_EPOCH, self.settings.nodes, draw)
        stages, _ = graphs.stages()
        rewards, realism = self.rewards_of(stages)
        positions = (self.stored + np.arange(stages.total)) % BUFFER
        self.replay.nodes[positions], self.replay.steps[positions], self.rewards[positions] = *stages, rewards
        self.stored += stages.total
        return float(1 - detection_rates(graphs, self.detection).mean()), float(realism.mean())

    def _update(self, draw: np.random.Generator) -> float:
        rows = draw.integers(min(self.stored, BUFFER), size=BATCH)
        after = self.replay.take(rows)
        before, tails, nodes = after.undone()
        q, target = self.local.fixed(), self.local.tensor(self.rewards[rows])
        # Van Hasselt's roles. Eq. 4 prints them swapped, and Q then runs to ten times its highest true value.
        with torch.no_grad():
            going, onward = self._best_moves(q, after)
            later = after.take(going)
            target[self.local.tensor(going)] += DISCOUNT * self.target.fixed()(
                later, _moves_in(later, *onward)
            )
        loss = torch.nn.functional.mse_loss(q(before, _moves_in(before, tails, nodes)), target)
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(self.target_weights, self.local_weights, POLYAK)
        return loss.item()

    def _best_moves(self, q: QFunction, graphs: Graphs) -> tuple[Ints, tuple[Ints, Ints]]:
        """The rows that have a move, and the tail and node of the best one in each.

        A whole graph counts too. Eq. 4 has no last step, and Q cannot see a graph's size; with an end, it
        learns to put that off by adding edges.
        """
        moves = legal_moves(self.space.arrays, graphs)
        values, can_move = q.values(graphs, moves), np.flatnonzero(np.diff(moves.starts))
        spans = zip(moves.starts[can_move], moves.starts[can_move + 1], strict=True)
        best = [first + values[first:end].argmax() for first, end in spans]
        return can_move, (moves.tails[best], moves.nodes[best])


def temperature_at(epoch: int, settings: Gcdq) -> float:
    """Eq. 10."""
    fall = settings.final_temperature / FIRST_TEMPERATURE
    return float(FIRST_TEMPERATURE * fall ** min(epoch / (settings.epochs * DECAY_POINT), 1))


def boltzmann(network: QNetwork, temperature: float) -> MovePolicy:
    with torch.no_grad():
        q = network.fixed()
    return lambda graphs, moves: q.values(graphs, moves) / np.float32(temperature)


def stored_policy(model: GraphModel, space: Space, temperature: float, device: DeviceName) -> MovePolicy:
    network = load_part(QNetwork(space), tensors_of(model.weights), f"{len(model.rounds)}.q.")
    return boltzmann(network.to(choose_device(device)), temperature)


def _moves_in(graphs: Graphs, tails: Ints, nodes: Ints) -> Moves:
    """One move in each graph."""
    there = graphs.nodes == nodes[:, None]
    rows = np.arange(graphs.total + 1)
    return Moves(rows, rows[:-1], tails, np.where(there.any(1), there.argmax(1), NONE), nodes)
