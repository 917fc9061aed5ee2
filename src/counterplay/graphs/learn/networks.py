"""The paper's Q-network (A.2), and what it shares with the discriminator.

The graphs are tiny, so the Q-network's layers are dense products over a whole batch.
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear

from counterplay.core.errors import InputError
from counterplay.graphs.growth import Logits, Moves
from counterplay.graphs.space import NONE, Graphs, Space

WIDTH, SLOPE = 32, 0.1
Q_LAYERS = (2 * WIDTH, 64, 128, 128, 128, 1)


class GraphNetwork(nn.Module):
    """Nodes are one-hot in technique and tactic. Messages pass both ways along an edge."""

    codes: Tensor

    def __init__(self, space: Space) -> None:
        super().__init__()
        self.space, self.inputs = space, len(space.techniques) + space.tactics
        techniques = np.eye(len(space.techniques), dtype=np.float32)[space.arrays.technique_of]
        codes = torch.from_numpy(np.hstack([techniques, space.node_by_tactic]))
        self.register_buffer("codes", codes, persistent=False)

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.codes.device)

    def initialise(self) -> None:
        for name, parameter in self.named_parameters():
            nn.init.zeros_(parameter) if name.endswith("bias") else nn.init.xavier_uniform_(parameter)


class QNetwork(GraphNetwork):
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
        linked = undirected(graphs)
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


def undirected(graphs: Graphs) -> Logits:
    edges = graphs.edges
    return (edges | edges.transpose(0, 2, 1)).astype(np.float32)


def load_part[Network: torch.nn.Module](
    network: Network, weights: Mapping[str, torch.Tensor], prefix: str
) -> Network:
    try:
        network.load_state_dict(
            {key.removeprefix(prefix): at for key, at in weights.items() if key.startswith(prefix)}
        )
    except RuntimeError:
        raise InputError("the model's weights do not fit its settings. Train it again.") from None
    return network
