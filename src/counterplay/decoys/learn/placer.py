"""The network: from a batch of games to the chance of each action."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from counterplay.core.training.message_passing import Links, max_into, softmax_within, sum_into
from counterplay.decoys.learn.batch import MOST_TARGETS, Batch
from counterplay.decoys.learn.layers import NodeLayer, SwiGLU, TransformerLayer
from counterplay.decoys.learn.responses import TEMPERATURES
from counterplay.decoys.path_reward.model import Design

FREQUENCIES = 4
RESPONSE_FEATURES = 6 + 3 * len(TEMPERATURES)
REWARD_SPAN = 0.5  # in mean gains. Paths that pay the defender much more than the worst one hardly matter.


class Guess(NamedTuple):
    chances: Tensor  # [action, game]
    responses: Tensor | None  # the attacker's, where the next round needed them


class NodeEmbedder(nn.Module):
    """Equations 2 and 3."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.value = nn.Linear(1 + 2 * FREQUENCIES * design.embed, design.width)
        self.entry, self.target = nn.Embedding(2, design.width), nn.Embedding(MOST_TARGETS + 1, design.width)
        self.raw_roles = nn.Linear(2, design.width)

    def forward(self, batch: Batch) -> Tensor:
        values, design = batch.values[..., None], self.design
        if design.embed:
            angles = values * (math.pi / 4 * 2 ** torch.arange(FREQUENCIES, device=batch.device))
            values = torch.cat([values, angles.sin(), angles.cos()], -1)
        embedded: Tensor = self.value(values)
        if design.features == "values":
            return embedded
        # On another topology, a target's number would mean nothing.
        target = batch.target_number.clamp(max=1 if design.features == "responses" else MOST_TARGETS)
        if design.embed:
            return torch.add(embedded, (self.entry(batch.is_entry) + self.target(target))[:, None])
        return torch.add(
            embedded, self.raw_roles(torch.stack([batch.is_entry, target > 0], -1).float())[:, None]
        )


class Placer(nn.Module):
    """Under the features "responses", one layer runs in rounds: each sees the answer to the last guess."""

    def __init__(self, design: Design, paths: int) -> None:
        super().__init__()
        self.design, width = design, design.width
        self.embedder, self.ends = NodeEmbedder(design), nn.Linear(2 * width, width)
        rounds, layers = (design.layers, 1) if design.features == "responses" else (1, design.layers)
        self.layers = nn.ModuleList(
            TransformerLayer(width)
            if design.architecture == "transformer"
            else NodeLayer(width, attends=design.architecture == "gatv2")
            for _ in range(layers)
        )
        self.readouts = nn.ModuleList(nn.Linear(width, 2) for _ in range(rounds))
        if design.features == "responses":
            self.listeners = nn.ModuleList(nn.Linear(RESPONSE_FEATURES, width) for _ in range(rounds))
        elif design.features == "matrix":
            self.unguarded, self.guarded = nn.Linear(paths, width), nn.Linear(paths, width)
        if design.architecture != "transformer":
            self.ends_block = SwiGLU(width)

    def forward(self, batch: Batch) -> list[Guess]:
        """The last guess is the answer."""
        # Every arc forwards and then backwards, since a decoy's worth depends on both sides of it.
        links = Links(torch.cat([batch.tails, batch.heads]), torch.cat([batch.heads, batch.tails]))
        nodes = self.embedder(batch)
        arcs = self._from_ends(nodes, batch)
        if self.design.features == "responses":
            return self._in_rounds(nodes, arcs, links, batch)
        if self.design.features == "matrix":
            danger = torch.exp(batch.reward_matrix() / -REWARD_SPAN)
            arcs = arcs + self.unguarded(danger[-1]) + self.guarded(danger[-1] - danger[:-1])
        for layer in self.layers:
            nodes, arcs = layer(nodes, arcs, links)
        if self.design.architecture != "transformer":
            arcs = self.ends_block(self._from_ends(nodes, batch))
        return [Guess(_chances(self.readouts[0](arcs), batch), None)]

    def _from_ends(self, nodes: Tensor, batch: Batch) -> Tensor:
        ends = torch.cat([nodes.index_select(0, batch.tails), nodes.index_select(0, batch.heads)], -1)
        joined: Tensor = self.ends(ends)
        return joined

    def _in_rounds(self, nodes: Tensor, arcs: Tensor, links: Links, batch: Batch) -> list[Guess]:
        guesses: list[Guess] = []
        coverage, logits = torch.zeros_like(batch.gain), arcs.new_zeros((*arcs.shape[:2], 2)).float()
        for listener, readout in zip(self.listeners, self.readouts, strict=True):
            responses = batch.responses(coverage)
            if guesses:
                guesses[-1] = guesses[-1]._replace(responses=responses)
            nodes, arcs = self.layers[0](nodes, arcs + listener(_features(batch, coverage, responses)), links)
            logits = logits + readout(arcs)
            guesses.append(Guess(_chances(logits, batch), None))
            coverage = guesses[-1].chances[: len(arcs)]
        return guesses


def _features(batch: Batch, coverage: Tensor, flows: Tensor) -> Tensor:
    worth = flows * batch.gain[..., None]
    best = max_into(worth, batch.graph_of_arc, batch.graphs).clamp(min=0).index_select(0, batch.graph_of_arc)
    own = [batch.gain, batch.bare, batch.price.clamp(max=2), 3 * coverage, 3 * coverage * batch.gain]
    own.append(torch.log(coverage + 1e-4) / 5)
    return torch.cat([torch.stack(own, -1), 2 * flows, 2 * worth, 2 * worth / (best + 1e-6)], -1)


def _chances(logits: Tensor, batch: Batch) -> Tensor:
    """Each arc has a logit of its own, and a vote on placing no decoy."""
    own, votes = logits.float().unbind(-1)
    none = sum_into(votes, batch.graph_of_arc, batch.graphs) / torch.bincount(batch.graph_of_arc)[:, None]
    actions = torch.cat([own.masked_fill(~batch.is_open[:, None], -torch.inf), none])
    return softmax_within(actions, batch.graph_of_action, batch.graphs)
