"""Games as tensors. A batch is some topologies side by side, each with the same number of games.

Tensors are [node or arc, game, ...]. Gathering along the first axis then moves whole blocks, which on a CPU
is several times faster than giving each game its own copy of the graph.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from counterplay.core.arrays import Floats, starts_of
from counterplay.core.errors import InputError
from counterplay.decoys.learn.responses import TEMPERATURES, pulled_back, soft_response
from counterplay.decoys.network import Network
from counterplay.decoys.path_reward.game import Payoffs, Topology, build_topology, make_game
from counterplay.decoys.path_reward.matrix import Paths, list_paths, reward_matrices

MOST_TARGETS = 8  # that the model tells apart
SMOOTH_TEMPERATURES = 2  # Gradients through the colder ones are mostly noise.


class GameFamily:
    """What the games of one topology share."""

    def __init__(self, network: Network, payoffs: Payoffs) -> None:
        self.payoffs = payoffs
        self.topology, self.notes = build_topology(network)
        if not len(self.topology.tails):
            raise InputError(
                "every entry is a target with no edge onwards, so there is no place for a decoy."
            )

    @cached_property
    def paths(self) -> Paths:
        return list_paths(self.topology)


class Batch:
    """An action is a decoy on an arc or, after all those, no decoy on each topology."""

    def __init__(
        self, families: Sequence[GameFamily], values: Sequence[Floats], device: torch.device
    ) -> None:
        """`values` holds [game, node] for each family."""
        self.families, self.device, self.graphs = families, device, len(families)
        topologies = [family.topology for family in families]
        self.topology, games, worth = _side_by_side(topologies), [], []
        for family, drawn in zip(families, values, strict=True):
            games.append(make_game(family.topology, drawn, family.payoffs, 1))
            worth.append(drawn / np.maximum(drawn[:, family.topology.heads].mean(1, keepdims=True), 1e-300))
        # Pay-offs are in units of each game's mean gain, so that a model serves any scale.
        units = [game.gain.mean(1, keepdims=True) for game in games]
        self._games, self._units = games, [np.where(unit > 0, unit, 1.0) for unit in units]
        self._bare = np.hstack([game.bare / unit for game, unit in zip(games, self._units, strict=True)])
        self._gain = np.hstack([game.gain / unit for game, unit in zip(games, self._units, strict=True)])
        prices = [game.placement_cost / unit for game, unit in zip(games, self._units, strict=True)]

        self.values, self.bare, self.gain = (
            self.floats(part.T) for part in (np.hstack(worth), self._bare, self._gain)
        )
        self.tails, self.heads = self._ints(self.topology.tails), self._ints(self.topology.heads)
        self.graph_of_arc = self._ints(
            np.repeat(range(self.graphs), [len(part.tails) for part in topologies])
        )
        self.graph_of_action = torch.cat([self.graph_of_arc, self._ints(range(self.graphs))])
        self.price = self.floats(np.hstack(prices).T)[self.graph_of_arc]
        self.is_open = torch.as_tensor(self.topology.is_open, device=device)
        self.is_entry = self._ints(np.bincount(self.topology.entries, minlength=len(self.values)))
        numbers = [part.is_target * part.is_target.cumsum() for part in topologies]
        self.target_number = self._ints(np.concatenate(numbers).clip(max=MOST_TARGETS))

    def floats(self, array: ArrayLike) -> Tensor:
        return torch.as_tensor(np.ascontiguousarray(array, np.float32), device=self.device)

    def actions(self, coverages: Sequence[Floats]) -> Tensor:
        """From [game, arc] for each family to [action, game]."""
        nones = [np.maximum(1 - coverage.sum(1, keepdims=True), 0) for coverage in coverages]
        return self.floats(np.hstack([*coverages, *nones]).T)

    def responses(self, coverage: Tensor) -> Tensor:
        """From [arc, game] to [arc, game, temperature]."""
        responses: Tensor = _Responses.apply(self.bare + self.gain * coverage, self)
        return responses

    def reward_matrix(self) -> Tensor:
        """[action, game, path], above the worst that can happen with no decoy. There must be one family."""
        (family,), (games,) = self.families, self._games
        scaled = games._replace(bare=self._bare, gain=self._gain, placement_cost=0.0)
        matrix = self.floats(reward_matrices(scaled, family.paths)).transpose(0, 1)
        return matrix - matrix[-1].amin(-1, keepdim=True)

    def _ints(self, array: ArrayLike) -> Tensor:
        return torch.as_tensor(np.asarray(array, np.int64), device=self.device)


class _Responses(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, costs: Tensor, batch: Batch) -> Tensor:
        context.batch, context.costs = batch, _by_game(costs)
        flows = np.stack([soft_response(batch.topology, context.costs, heat).T for heat in TEMPERATURES], -1)
        return batch.floats(flows * (flows > 1e-9))  # Denormal numbers would slow every later product.

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        parts = [
            pulled_back(context.batch.topology, context.costs, heat, _by_game(gradients[0][..., at]))
            for at, heat in enumerate(TEMPERATURES[:SMOOTH_TEMPERATURES])
        ]
        return context.batch.floats(np.sum(parts, 0).T), None


def _by_game(by_arc: Tensor) -> Floats:
    return np.ascontiguousarray(by_arc.detach().cpu().numpy().T, np.float64)


def _side_by_side(parts: list[Topology]) -> Topology:
    nodes, arcs = starts_of(part.is_target for part in parts), starts_of(part.tails for part in parts)
    offsets = {"tails": nodes, "heads": nodes, "entries": nodes, "first_out": arcs, "end_out": arcs}
    fields = {
        name: [
            getattr(part, name) + offsets[name][at] if name in offsets else getattr(part, name)
            for at, part in enumerate(parts)
        ]
        for name in Topology._fields
    }
    return Topology(**{name: np.concatenate(arrays) for name, arrays in fields.items()})
