"""A trained network and its settings, as records that need no PyTorch."""

from typing import Literal, get_args

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import Checked
from counterplay.core.errors import InputError, require_choice, require_range, require_seed
from counterplay.core.results import Result, html_table
from counterplay.core.training.checkpoints import Tensors, fingerprint
from counterplay.decoys.path_reward.game import Payoffs, Topology

Architecture = Literal["transformer", "gatv2", "gcn"]
Features = Literal["values", "roles", "matrix", "responses"]
Loss = Literal["labels", "payoff"]
Optimizer = Literal["lamb", "adam", "adamw", "lion", "soap"]
Schedule = Literal["one-cycle", "cosine-restarts", "plateau"]

ATTENTION_HEADS = 4


class Design(Checked, frozen=True, forbid_unknown_fields=True):
    """The shape of a neural network that places one decoy.

    Attributes:
        architecture: The kind of layer: "transformer", "gatv2" or "gcn".
        features: What the network sees: the nodes' "values", their "roles" too, the reward "matrix" too, or
            the attacker's "responses" to its mix so far. Only the last serves any topology.
        embed: Whether numbers pass through Fourier features and embedding tables first.
        width: The size of each hidden state, a multiple of 4. 0 picks one that suits the features.
        layers: The number of layers. 0 picks one that suits the features.
    """

    architecture: Architecture = "transformer"
    features: Features = "responses"
    embed: bool = True
    width: int = 0
    layers: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        width, layers = defaults.ROUNDS_MODEL if self.features == "responses" else defaults.LAYERED_MODEL
        msgspec.structs.force_setattr(self, "width", self.width or width)
        msgspec.structs.force_setattr(self, "layers", self.layers or layers)
        require_choice("the architecture", self.architecture, get_args(Architecture))
        require_choice("the features", self.features, get_args(Features))
        require_range("the width", self.width, ATTENTION_HEADS, 1024)
        require_range("layers", self.layers, 1, 64)
        if self.width % ATTENTION_HEADS:
            raise InputError(f"the width is {self.width}; it must be a multiple of {ATTENTION_HEADS}.")
        if self.architecture != "transformer" and self.features in ("matrix", "responses"):
            raise InputError(f"{self.architecture} takes no edge features. Use `features='roles'` or values.")


class Training(Checked, frozen=True, forbid_unknown_fields=True):
    """How a neural network that places one decoy is trained.

    Attributes:
        epochs: The number of passes over the games.
        batch: The number of games in one step.
        loss: Whether to learn from the exact mixes ("labels") or from the game's own "payoff".
        optimizer: "lamb", "adam", "adamw", "lion" or "soap".
        schedule: How the learning rate changes: "one-cycle", "cosine-restarts" or "plateau".
        learning_rate: By default, one that suits the optimiser.
        ema: The decay of the weights' running mean. 0 keeps the last weights.
        seed: The seed of the first weights and of the order of the games.
    """

    epochs: int = defaults.MODEL_EPOCHS
    batch: int = defaults.MODEL_BATCH
    loss: Loss = "labels"
    optimizer: Optimizer = "soap"
    schedule: Schedule = "one-cycle"
    learning_rate: float | None = None
    ema: float = defaults.MODEL_EMA
    seed: int = defaults.SEED

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("epochs", self.epochs, 1, 1e6)
        require_range("the batch", self.batch, 1, 1e6)
        require_choice("the loss", self.loss, get_args(Loss))
        require_choice("the optimizer", self.optimizer, get_args(Optimizer))
        require_choice("the schedule", self.schedule, get_args(Schedule))
        require_range("the learning rate", 1 if self.learning_rate is None else self.learning_rate, 1e-9, 1)
        require_range("ema", self.ema, 0, 0.99999)
        require_seed(self.seed)


class DecoyModel(Result, frozen=True, eq=False):
    """A trained neural network that places one decoy in the game of path reward.

    Attributes:
        design: Its shape.
        training: How it was trained.
        payoffs: The pay-offs of the games that it learnt from.
        topology: The fingerprint of the only topology that it serves, or None if it serves any.
        paths: The number of columns in its reward matrix, where it sees one.
        losses: The training loss of each epoch.
        seconds: The time that training took.
        weights: Its weights as NumPy arrays, by name.
    """

    design: Design
    training: Training
    payoffs: Payoffs
    topology: str | None
    paths: int
    losses: tuple[float, ...]
    seconds: float
    weights: Tensors

    def __repr__(self) -> str:
        return (
            f"<DecoyModel: {self.design.architecture} on {self.design.features}, {len(self.losses)} epochs>"
        )

    def _repr_html_(self) -> str:
        return super()._repr_html_() + html_table([self.design]) + html_table([self.training])


def shape_of(topology: Topology) -> str:
    return fingerprint(topology.tails, topology.heads, topology.entries, np.flatnonzero(topology.is_target))
