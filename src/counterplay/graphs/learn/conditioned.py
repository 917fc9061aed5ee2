"""Training for the conditioned generator: realism by likelihood, then stealth by trajectory balance."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats, Ints
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import (
    Checkpoints,
    DeviceName,
    Resumable,
    fingerprint,
    require_finite,
)
from counterplay.core.training.device import arrays_of, choose_device
from counterplay.core.training.state import packed, seeded, unpacked
from counterplay.graphs.conditioned import ConditionedPolicy, MoveFeatures, SourceProfiles, apply
from counterplay.graphs.cost_to_go import LEAST_BOOST, MOST_BOOST
from counterplay.graphs.growth import Moves, grow, legal_moves
from counterplay.graphs.model import MOST_NODES, SHAPES, Conditioned, GraphModel
from counterplay.graphs.results import Incident
from counterplay.graphs.space import Graphs
from counterplay.graphs.training_data import TrainingData, thin
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.releases import default_attack

NODES_A_BATCH = 384  # of real graphs
COVERAGES_A_BATCH, GRAPHS_A_COVERAGE = 4, 8
OTHER_SIZES = 0.2  # the share of batches whose graphs have any size, and not the one asked for
SAVE_EVERY = 100


@checked
def train_generator(
    attack: Attack | None = None,
    settings: Conditioned = Conditioned(),  # noqa: B008
    *,
    incidents: Sequence[Incident] = (),
    device: DeviceName = "auto",
    checkpoints: Checkpoints | None = None,
    progress: Progress = silent,
) -> GraphModel:
    """Train a generator like the built-in one, which serves any coverage and any stealth.

    Args:
        attack: The release of ATT&CK to use; by default the one that `read_attack()` gives.
        settings: The size of the graphs, and how to train.
        incidents: Real incidents from `read_flows`, to learn from beside ATT&CK's software.
        device: Where PyTorch runs: "cpu", "cuda", or "auto" for a GPU if there is one.
        checkpoints: Where to save the training as it goes, such as a `CheckpointFile`. A run that is saved
            there goes on, and ends as if it had never stopped.
        progress: Called with a description of the work and the share of it that is done.

    Returns:
        The model, for `generate_graphs` or `write_graph_model`.
    """
    data = TrainingData.for_training(attack or default_attack(), settings, incidents)
    trainer = _Trainer(data, settings, choose_device(device))
    examples = data.examples("training", settings.nodes).graphs
    run = Resumable(checkpoints, fingerprint(msgspec.json.encode(settings), *examples))
    parts: dict[str, Any] = {"weights": trainer.weights, "optimizer": trainer.optimizer}
    if run.saved:
        with unpacked(run.saved) as state:
            for name, part in parts.items():
                part.load_state_dict(state[name])
    for epoch in range(len(run.losses), 2 * settings.epochs):
        run.losses.append(trainer.epoch(epoch))
        progress(
            f"Learning {'realism' if epoch < settings.epochs else 'stealth'}", epoch / settings.epochs / 2
        )
        if len(run.losses) % SAVE_EVERY == 0:
            run.save(lambda: packed({name: part.state_dict() for name, part in parts.items()}))
    return GraphModel(
        settings=settings,
        attack=data.space.attack.title,
        order=data.order,
        incidents=data.incidents,
        seconds=run.seconds,
        weights=arrays_of(trainer.named),
        notes=data.notes(settings.nodes),
    )


class _Trainer:
    def __init__(self, data: TrainingData, settings: Conditioned, device: torch.device) -> None:
        self.data, self.space, self.settings, self.device = data, data.space, settings, device
        self.sources = data.sources(["training"])
        self.profiles: dict[int, SourceProfiles] = {}
        with seeded(settings.seed):
            self.weights = torch.nn.ParameterList(_first_weights(*item) for item in SHAPES.items()).to(device)
        self.named: dict[str, Tensor] = dict(zip(SHAPES, self.weights, strict=True))
        self.optimizer = torch.optim.Adam(self.weights)

    def epoch(self, number: int) -> float:
        draw, settings = np.random.default_rng([self.settings.seed, number]), self.settings
        size = int(draw.integers(2, MOST_NODES + 1)) if draw.random() < OTHER_SIZES else settings.nodes
        if size not in self.profiles:
            self.profiles[size] = SourceProfiles(self.space, self.sources, size, settings.thinning)
        loss = (self._realism_loss if number < settings.epochs else self._stealth_loss)(size, draw)
        require_finite(loss.item())
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - number / settings.epochs % 1)
        self.optimizer.step()
        return loss.item()

    def _realism_loss(self, size: int, draw: np.random.Generator) -> Tensor:
        """The surprise at real graphs' moves, each predicted without its own source."""
        profiles = self.profiles[size]
        chances = np.exp(profiles.log_prior.astype(np.float64))
        picked = draw.choice(profiles.rows, NODES_A_BATCH * 6 // size**2 + 1, p=chances / chances.sum())
        graphs = thin(
            self.space, [self.sources[at] for at in picked], size, 1, self.settings.thinning, draw
        ).graphs
        kept = graphs.whole if graphs.whole.any() else slice(None)
        before, moves, made, rows = self._replayed(graphs.take(kept))
        features = MoveFeatures(self.space, before, moves).realism(
            *profiles.suggestions(before, picked[kept][rows], None)
        )
        return -self._log_chances(
            apply(self.named, "realism", self._tensor(features), torch.relu), moves, made
        ).mean()

    def _stealth_loss(self, size: int, draw: np.random.Generator) -> Tensor:
        """Under one coverage, the log of each graph's chance over its reward should be the same."""
        weights, losses = arrays_of(self.named), []
        for _ in range(max(COVERAGES_A_BATCH * 6 // size, 1)):
            stealth, boost = min(draw.uniform(0.1, 1.4), 1), draw.uniform(LEAST_BOOST, MOST_BOOST)
            policy = ConditionedPolicy(
                weights, self.profiles[size], self._some_coverage(draw), stealth, None, boost
            )
            graphs = grow(self.space.arrays, policy, GRAPHS_A_COVERAGE, size, draw)
            before, moves, made, rows = self._replayed(graphs)
            realism, features, fixed = policy.stealth_inputs(before, moves)
            logits = self._tensor(fixed) + policy.penalty.gate * apply(
                self.named, "stealth", self._tensor(features), torch.relu
            )
            # Without the second term, a graph would count once for each order in which it can grow.
            orders, penalty = np.log(graphs.stages()[0].ways_back(), dtype=np.float32), policy.penalty
            rewards = (1 - penalty.mix) * realism[made] - penalty.mix * orders
            excess = self._tensor(penalty.of(penalty.excess(graphs))).index_add(
                0, self._tensor(rows), self._log_chances(logits, moves, made) - self._tensor(rewards)
            )
            # A standard deviation, so that a coverage with huge costs does not drown the others.
            losses.append((excess.var() + 1).sqrt())
        return torch.stack(losses).mean()

    def _some_coverage(self, draw: np.random.Generator) -> Floats:
        """Uniform rates as in the paper or, as in real files, a few levels and many blind techniques."""
        rates = draw.random(len(self.space.techniques))
        if draw.random() < 0.5:
            levels = draw.integers(2, 12)
            rates = np.ceil(rates * levels) / levels * draw.uniform(0.3, 0.95)
            rates *= draw.random(len(rates)) > draw.random() ** 2 * 0.8
        return np.asarray(rates[self.space.arrays.technique_of])

    def _replayed(self, graphs: Graphs) -> tuple[Graphs, Moves, Ints, Ints]:
        """Every state that the graphs passed through, its moves, the move made, and the graph's row."""
        stages, rows = graphs.stages()
        before, tails, nodes = stages.undone()
        moves = legal_moves(self.space.arrays, before)
        made = np.flatnonzero((moves.tails == tails[moves.rows]) & (moves.nodes == nodes[moves.rows]))
        return before, moves, made, rows

    def _log_chances(self, logits: Tensor, moves: Moves, made: Ints) -> Tensor:
        rows = self._tensor(moves.rows)
        highest = logits.new_zeros(len(made)).scatter_reduce(
            0, rows, logits.detach(), "amax", include_self=False
        )
        shifted = logits - highest[rows]
        return shifted[self._tensor(made)] - torch.zeros_like(highest).index_add(0, rows, shifted.exp()).log()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _first_weights(name: str, shape: tuple[int, int]) -> Tensor:
    is_hidden = "weight" in name and shape[0] > 1
    return torch.randn(shape) * math.sqrt(2 / shape[1]) if is_hidden else torch.zeros(shape)
