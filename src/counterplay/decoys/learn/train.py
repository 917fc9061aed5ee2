"""Train a network on solved games, or on the game's own pay-off."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
import torch
from pytorch_optimizer import SOAP, Lamb, Lion
from torch import Tensor
from torch.optim import lr_scheduler
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from counterplay.core.arguments import checked
from counterplay.core.arrays import Ints
from counterplay.core.errors import InputError
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import (
    Checkpoint,
    Checkpoints,
    DeviceName,
    Resumable,
    fingerprint,
    require_finite,
)
from counterplay.core.training.device import arrays_of, choose_device
from counterplay.core.training.message_passing import max_into
from counterplay.core.training.state import packed, seeded, unpacked
from counterplay.decoys.learn.batch import Batch, GameFamily
from counterplay.decoys.learn.placer import Guess, Placer
from counterplay.decoys.path_reward.dataset import PER_GAME, DecoyGames, sets_for_a_model
from counterplay.decoys.path_reward.model import DecoyModel, Design, Training, shape_of

OPTIMIZERS: dict[str, tuple[Callable[..., torch.optim.Optimizer], float]] = {
    "lamb": (Lamb, 1.5e-2),
    "adam": (torch.optim.Adam, 4e-3),
    "adamw": (torch.optim.AdamW, 4e-3),
    "lion": (Lion, 1e-3),
    "soap": (partial(SOAP, weight_decay=0.0), 1.2e-2),
}
SAVED_PARTS = ("placer", "average", "optimizer", "schedule")
TOPOLOGIES_A_BATCH = 8
EARLY_GUESSES = 0.3  # their weight in the loss, all together
PAYOFF_TEMPERATURE = 2  # which of the soft responses the pay-off is taken against


@checked
def train_decoy_model(
    games: DecoyGames | Sequence[DecoyGames],
    design: Design = Design(),  # noqa: B008
    training: Training = Training(),  # noqa: B008
    *,
    device: DeviceName = "auto",
    checkpoints: Checkpoints | None = None,
    progress: Progress = silent,
) -> DecoyModel:
    """Train a neural network to place one decoy in the game of path reward.

    Args:
        games: One set of solved games with one decoy, or several sets.
        design: The shape of the neural network.
        training: How it is trained.
        device: "cpu", "cuda", or "auto" for a GPU where there is one.
        checkpoints: Where each epoch is saved. A run that is found there goes on from its last epoch, and
            ends as if it had never stopped.
        progress: A function that is told the task and the share of it that is done.

    Returns:
        The trained model.
    """
    sets = sets_for_a_model(games)
    if design.features != "responses":
        sets = [_as_one(sets)]
    trainer = _Trainer(sets, design, training, choose_device(device))
    shapes = [shape_of(family.topology).encode() for family in trainer.families]
    settings = msgspec.json.encode([design, training, [item.payoffs for item in sets]])
    run = Resumable(checkpoints, fingerprint(settings, *shapes, *(item.node_values for item in sets)))
    if run.saved:
        trainer.restore(run.saved)
    for epoch in range(len(run.losses), training.epochs):
        run.losses.append(trainer.epoch(epoch, progress))
        run.save(trainer.state)
    return DecoyModel(
        design=design,
        training=training,
        payoffs=sets[0].payoffs,
        topology=None if design.features == "responses" else shapes[0].decode(),
        paths=trainer.paths,
        losses=tuple(run.losses),
        seconds=run.seconds,
        weights=arrays_of(trainer.average.module.state_dict()),
    )


def _as_one(sets: list[DecoyGames]) -> DecoyGames:
    first, *others = ((item.network.nodes, item.network.edges, item.payoffs) for item in sets)
    if any(first != other for other in others):
        raise InputError("only the features 'responses' serve several networks or pay-offs.")
    arrays = {name: np.concatenate([getattr(item, name) for item in sets]) for name in PER_GAME}
    return msgspec.structs.replace(sets[0], **arrays)


class _Trainer:
    def __init__(
        self, sets: list[DecoyGames], design: Design, training: Training, device: torch.device
    ) -> None:
        self.sets, self.training, self.device = sets, training, device
        self.families = [GameFamily(item.network, item.payoffs) for item in sets]
        self.paths = self.families[0].paths.crosses.shape[1] if design.features == "matrix" else 0
        with seeded(training.seed):
            self.placer = Placer(design, self.paths).to(device)
        self.steps = sum(1 for _ in self._batches(0))
        # In a short run, a long memory would keep the first, random weights.
        decay = min(training.ema, max(1 - 30 / (self.steps * training.epochs), 0.0))
        blend = get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
        self.average = AveragedModel(self.placer, multi_avg_fn=blend)
        kind, usual_rate = OPTIMIZERS[training.optimizer]
        self.optimizer = kind(self.placer.parameters(), lr=training.learning_rate or usual_rate)
        self.schedule = _schedule(self.optimizer, training, self.steps)

    def epoch(self, number: int, progress: Progress) -> float:
        total = 0.0
        for step, parts in enumerate(self._batches(number)):
            families = [self.families[at] for at, _ in parts]
            batch = Batch(families, [self.sets[at].node_values[rows] for at, rows in parts], self.device)
            guesses = self.placer(batch)
            if self.training.loss == "labels":
                coverages = [
                    self.sets[at].coverage[rows][:, self.families[at].topology.edge_of] for at, rows in parts
                ]
                labels = batch.actions(coverages)
                losses = [
                    -(labels * torch.log(guess.chances + 1e-12)).sum(0).mean() / batch.graphs
                    for guess in guesses
                ]
            else:
                losses = [_shortfall(batch, guess) for guess in guesses]
            self._descend(losses[-1] + EARLY_GUESSES * sum(losses[:-1]) / len(losses))
            total += losses[-1].item()
            progress(
                f"Epoch {number + 1} of {self.training.epochs}",
                (number + step / self.steps) / self.training.epochs,
            )
        require_finite(total)
        if self.training.schedule == "plateau":
            self.schedule.step(total)
        return total / self.steps

    def _descend(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.placer.parameters(), 1.0, foreach=True)
        self.optimizer.step()
        self.average.update_parameters(self.placer)
        if self.training.schedule != "plateau":
            self.schedule.step()

    def _batches(self, epoch: int) -> Iterator[list[tuple[int, Ints]]]:
        """Each is some sets, with as many games of each. A set's last part is filled from its first."""
        draw = np.random.default_rng([self.training.seed, epoch])
        together = min(len(self.sets), TOPOLOGIES_A_BATCH)
        size = min(max(self.training.batch // together, 1), max(map(len, self.sets)))
        parts = [
            (at, rows)
            for at, item in enumerate(self.sets)
            for rows in np.resize(draw.permutation(len(item)), (math.ceil(len(item) / size), size))
        ]
        order = draw.permutation(len(parts))
        for first in range(0, len(parts), together):
            yield [parts[at] for at in order[first : first + together]]

    def state(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return packed({part: getattr(self, part).state_dict() for part in SAVED_PARTS})

    def restore(self, saved: Checkpoint) -> None:
        with unpacked(saved) as state:
            for part in SAVED_PARTS:
                getattr(self, part).load_state_dict(state[part])


def _shortfall(batch: Batch, guess: Guess) -> Tensor:
    """What the best decoy would earn above the guess, against the attacker's answer to the guess.

    The answer is held still, which makes this loss's gradient that of the pay-off itself. No label is used.
    """
    coverage = guess.chances[: len(batch.gain)]
    responses = batch.responses(coverage) if guess.responses is None else guess.responses
    earned = responses[..., PAYOFF_TEMPERATURE].detach() * batch.gain - batch.price
    best = max_into(earned, batch.graph_of_arc, batch.graphs).clamp(min=0)  # No decoy earns 0.
    return (best.sum(0) - (earned * coverage).sum(0)).mean() / batch.graphs


def _schedule(optimizer: torch.optim.Optimizer, training: Training, steps: int) -> Any:
    if training.schedule == "one-cycle":
        most, total = optimizer.defaults["lr"], max(steps * training.epochs, 20)
        return lr_scheduler.OneCycleLR(optimizer, most, total, pct_start=0.1, cycle_momentum=False)
    if training.schedule == "cosine-restarts":
        return lr_scheduler.CosineAnnealingWarmRestarts(optimizer, math.ceil(steps * training.epochs / 7), 2)
    return lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=1, threshold=0.01)
