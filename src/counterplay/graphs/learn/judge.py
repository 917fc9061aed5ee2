"""The discriminator's training (3.2.3)."""

import copy
from collections import deque
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from counterplay.graphs.batch import Graphs
from counterplay.graphs.learn.networks import Critic

LEARNING_RATE, BATCH = 6e-4, 64
TRAINING_LOSS, VALIDATION_LOSS, AVERAGED_OVER = 0.4, 0.45, 10
MOST_EPOCHS = 2000  # a good generator keeps the loss above the paper's marks for ever


class Judge:
    """It sees graphs at every stage of growth, since it rewards every move."""

    def __init__(self, critic: Critic, training: Graphs, validation: Graphs) -> None:
        self.critic, self.training, self.validation = critic, training.stages()[0], validation.stages()[0]
        self.optimizer = torch.optim.Adam(critic.parameters(), LEARNING_RATE, fused=True)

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
        return copy.deepcopy({"critic": self.critic.state_dict(), "optimizer": self.optimizer.state_dict()})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.critic.load_state_dict(state["critic"])
        self.optimizer.load_state_dict(copy.deepcopy(state["optimizer"]))

    def _loss(self, real: Graphs, fakes: Graphs, draw: np.random.Generator) -> Tensor:
        logits = self.critic(
            Graphs.joined(side.take(draw.integers(side.total, size=BATCH)) for side in (real, fakes))
        )
        labels = torch.zeros_like(logits)
        labels[:BATCH] = 1
        return binary_cross_entropy_with_logits(logits, labels)
