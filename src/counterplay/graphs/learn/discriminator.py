"""The paper's discriminator (A.3), which tells real graphs from generated ones, and its training (3.2.3)."""

import copy
from collections import deque
from statistics import fmean
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, linear

from counterplay.core.estimates import Estimate, ratio_estimate
from counterplay.core.training.device import tensors_of
from counterplay.core.training.message_passing import Links, convolve
from counterplay.graphs.growth import Logits
from counterplay.graphs.learn.networks import WIDTH, GraphNetwork, load_part, undirected
from counterplay.graphs.model import DiscriminatorName, Gcdq, GraphModel
from counterplay.graphs.space import NONE, Graphs, Space

LEARNING_RATE, BATCH = 6e-4, 64
TRAINING_LOSS, VALIDATION_LOSS, AVERAGED_OVER = 0.4, 0.45, 10
MOST_EPOCHS = 2000  # a good generator keeps the loss above the paper's marks for ever


class Discriminator(GraphNetwork):
    """A graph convolution. Under "both", a second head sees the shape and the tactics alone."""

    def __init__(self, space: Space, kind: DiscriminatorName) -> None:
        super().__init__(space)
        self.first, self.second = nn.Linear(self.inputs, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.verdict = nn.Linear(WIDTH, 1)
        self.shape = None
        if kind == "both":
            self.shape = nn.Sequential(
                nn.Linear(space.tactics + 1 + 6, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
            )
            self.shape_verdict = nn.Linear(WIDTH, 1)
        self.initialise()

    def forward(self, graphs: Graphs) -> Tensor:
        """The logit that each graph is real, as [graph, head]."""
        rows, *slots = np.nonzero(undirected(graphs))
        links = Links(*(self.tensor(rows * graphs.size + ends) for ends in slots))
        placed = (graphs.nodes != NONE).astype(np.float32)
        pool = self.tensor((placed / placed.sum(1, keepdims=True))[:, None])
        state = linear(self.codes, self.first.weight)[self.tensor(graphs.nodes.ravel())]
        state = self.second(convolve((convolve(state, links) + self.first.bias).relu(), links)).relu()
        verdicts = [self.verdict(pool @ state.unflatten(0, graphs.nodes.shape))]
        if self.shape:
            verdicts.append(self.shape_verdict(pool @ self.shape(self.tensor(self._shape_features(graphs)))))
        return torch.cat(verdicts, 2)[:, 0]

    def chances(self, graphs: Graphs) -> Logits:
        """D(s). The heads count equally, so that a generator has to pass both."""
        with torch.no_grad():
            return np.asarray(self(graphs).sigmoid().mean(1).cpu().numpy())

    def mean_reward(self, graphs: Graphs) -> Estimate:
        """Over all the moves by which they grew."""
        stages, rows = graphs.stages()
        return ratio_estimate(np.bincount(rows, self.chances(stages)), np.bincount(rows))

    def _shape_features(self, graphs: Graphs) -> Logits:
        tactics, edges = self.space.tactics_in(graphs), graphs.edges
        stride = edges * np.abs(tactics[:, None, :] - tactics[:, :, None])
        size = np.broadcast_to((graphs.nodes != NONE).sum(1, keepdims=True), tactics.shape)
        alike = (tactics[:, None, :] == tactics[:, :, None]).sum(2)
        counts = np.stack([edges.sum(1), edges.sum(2), stride.sum(1), stride.sum(2), alike, size], 2)
        return np.concatenate(
            [np.eye(self.space.tactics + 1)[tactics], np.log1p(counts)], 2, dtype=np.float32
        )


def stored_discriminator(model: GraphModel, space: Space) -> Discriminator:
    discriminator = Discriminator(space, cast(Gcdq, model.settings).discriminator)
    return load_part(discriminator, tensors_of(model.weights), f"{len(model.rounds)}.critic.")


class DiscriminatorTrainer:
    """The discriminator sees graphs at every stage of growth, since it rewards every move."""

    def __init__(self, discriminator: Discriminator, training: Graphs, validation: Graphs) -> None:
        self.discriminator, self.training, self.validation = (
            discriminator,
            training.stages()[0],
            validation.stages()[0],
        )
        self.optimizer = torch.optim.Adam(discriminator.parameters(), LEARNING_RATE, fused=True)

    def fit(self, generated: Graphs, most_epochs: int, draw: np.random.Generator) -> float:
        """Train until both losses reach the paper's marks. Returns the one on validation software."""
        fakes, held_out = (generated.take(slice(half, None, 2)).stages()[0] for half in (0, 1))
        recent: deque[tuple[float, float]] = deque(maxlen=AVERAGED_OVER)
        for _ in range(min(most_epochs, MOST_EPOCHS)):
            trained = self.step(fakes, draw)
            with torch.no_grad():
                recent.append((trained, self._loss(self.validation, held_out, draw).item()))
            training, validation = map(fmean, zip(*recent, strict=True))
            if len(recent) == AVERAGED_OVER and training < TRAINING_LOSS and validation < VALIDATION_LOSS:
                break
        return validation

    def step(self, fakes: Graphs, draw: np.random.Generator) -> float:
        loss = self._loss(self.training, fakes, draw)
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()
        return loss.item()

    def state_dict(self) -> dict[str, Any]:
        return copy.deepcopy(
            {"critic": self.discriminator.state_dict(), "optimizer": self.optimizer.state_dict()}
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.discriminator.load_state_dict(state["critic"])
        self.optimizer.load_state_dict(copy.deepcopy(state["optimizer"]))

    def _loss(self, real: Graphs, fakes: Graphs, draw: np.random.Generator) -> Tensor:
        logits = self.discriminator(
            Graphs.joined(side.take(draw.integers(side.total, size=BATCH)) for side in (real, fakes))
        )
        labels = torch.zeros_like(logits)
        labels[:BATCH] = 1
        return binary_cross_entropy_with_logits(logits, labels)
