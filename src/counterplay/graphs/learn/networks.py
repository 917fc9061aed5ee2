"""The paper's Q-network (A.2) and discriminator (A.3).

The graphs are tiny, so the Q-network's layers are dense products over a whole batch.
"""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

from counterplay.core.estimates import Estimate, ratio_estimate
from counterplay.core.training.message_passing import Links, convolve
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.growth import Logits, Moves
from counterplay.graphs.model import Discriminator
from counterplay.graphs.space import Space

WIDTH, SLOPE = 32, 0.1
Q_LAYERS = (2 * WIDTH, 64, 128, 128, 128, 1)


class _OnGraphs(nn.Module):
    """Nodes are one-hot in technique and tactic. Messages pass both ways along an edge."""

    codes: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space, self.inputs = space, len(space.techniques) + space.tactics
        techniques = np.eye(len(space.techniques), dtype=np.float32)[space.rules.technique_of]
        codes = torch.from_numpy(np.hstack([techniques, space.node_by_tactic]))
        self.register_buffer("codes", codes, persistent=False)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.codes.device)

    def initialise(self) -> None:
        for name, parameter in self.named_parameters():
            nn.init.zeros_(parameter) if name.endswith("bias") else nn.init.xavier_uniform_(parameter)


class QNetwork(_OnGraphs):
    def __init__(self, space: Space) -> None:
        super().__init__(space)
        sizes = (self.inputs, WIDTH, WIDTH)
        self.own = nn.ModuleList(nn.Linear(size, WIDTH) for size in sizes)
        self.neighbours = nn.ModuleList(nn.Linear(size, WIDTH, bias=False) for size in sizes)
        self.layers = nn.ModuleList(nn.Linear(*sides) for sides in pairwise(Q_LAYERS))
        self.initialise()

    @cached_property
    def parts(self) -> tuple[list[tuple[Any, Any]], ...]:
        """Each layer's weight and bias. Looking them up in a module takes longer than a small product."""
        return tuple(
            [(at.weight, at.bias) for at in part] for part in (self.own, self.neighbours, self.layers)
        )

    def fixed(self) -> QFunction:
        return QFunction(self)


class QFunction:
    """Q under the network's present weights. What no graph changes is worked out once."""

    def __init__(self, network: QNetwork) -> None:
        codes, (self.own, self.neighbours, layers) = network.codes, network.parts
        (first, self.first_bias), *self.layers = layers
        self.device, (self.as_tail, self.as_head) = codes.device, first.chunk(2, 1)
        self.node_own, self.node_message = linear(codes, *self.own[0]), linear(codes, *self.neighbours[0])
        alone = leaky_relu(self.node_own, SLOPE)
        for weight, bias in self.own[1:]:
            alone = leaky_relu(linear(alone, weight, bias), SLOPE)
        # The last row is the zero vector that stands for a first node's tail.
        self.proposals = torch.cat([alone, alone.new_zeros(1, WIDTH)])

    def __call__(self, graphs: Graphs, moves: Moves) -> Tensor:
        slots, first_slot = graphs.nodes.size, moves.rows * graphs.size
        tails = np.where(moves.tails == NONE, slots + len(self.proposals) - 1, first_slot + moves.tails)
        heads = np.where(moves.heads == NONE, slots + moves.nodes, first_slot + moves.heads)
        embedded = torch.cat([self._embed(graphs), self.proposals])
        # The first layer splits into a tail's half and a head's half, so it runs once a node, not a pair.
        state = linear(embedded, self.as_tail, self.first_bias).index_select(0, self._tensor(tails))
        state += linear(embedded, self.as_head).index_select(0, self._tensor(heads))
        for weight, bias in self.layers:
            state = linear(leaky_relu(state, SLOPE, inplace=True), weight, bias)
        return state[:, 0]

    def values(self, graphs: Graphs, moves: Moves) -> Logits:
        with torch.inference_mode():
            return self(graphs, moves).cpu().numpy()

    def _embed(self, graphs: Graphs) -> Tensor:
        linked = _linked(graphs)
        mean, nodes = (
            self._tensor(linked / np.maximum(linked.sum(2, keepdims=True), 1)),
            self._tensor(graphs.nodes),
        )
        state = leaky_relu(torch.baddbmm(self.node_own[nodes], mean, self.node_message[nodes]), SLOPE)
        for (weight, bias), neighbours in zip(self.own[1:], self.neighbours[1:], strict=True):
            state = leaky_relu(
                torch.baddbmm(linear(state, weight, bias), mean, linear(state, *neighbours)), SLOPE
            )
        return state.flatten(0, 1)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class Critic(_OnGraphs):
    """The discriminator. Under "both", a second judge sees the shape and the tactics alone."""

    def __init__(self, space: Space, kind: Discriminator) -> None:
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
        """The logit that each graph is real, as [graph, judge]."""
        rows, *slots = np.nonzero(_linked(graphs))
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
        """D(s). The judges count equally, so that a generator has to pass both."""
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


def _linked(graphs: Graphs) -> Logits:
    edges = graphs.edges
    return (edges | edges.transpose(0, 2, 1)).astype(np.float32)
