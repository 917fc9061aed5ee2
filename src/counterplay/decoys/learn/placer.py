"""The neural network and its layers: from a batch of games to the chance of each action."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, silu

from counterplay.core.training.message_passing import Links, convolve, max_into, softmax_within, sum_into
from counterplay.decoys.learn.batch import MOST_TARGETS, Batch
from counterplay.decoys.learn.responses import TEMPERATURES
from counterplay.decoys.path_reward.model import ATTENTION_HEADS, Design

FREQUENCIES = 4
RESPONSE_FEATURES = 6 + 3 * len(TEMPERATURES)
REWARD_SPAN = 0.5  # in mean gains. Paths that pay the defender much more than the worst one hardly matter.
ATTENTION_SLOPE = 0.2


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


class SwiGLU(nn.Module):
    """A feed-forward block, with layer norm and a skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate, self.up, self.down = (nn.Linear(width, width) for _ in range(3))

    def forward(self, states: Tensor) -> Tensor:
        normed = self.norm(states)
        return torch.add(states, self.down(silu(self.gate(normed)) * self.up(normed)))


class TransformerLayer(nn.Module):
    """Dwivedi and Bresson's layer with edge features. An arc's state is the mean of its two directions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.node_norm, self.arc_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query, self.key, self.value, self.forwards, self.backwards, self.node_out, self.arc_out = (
            nn.Linear(width, width) for _ in range(7)
        )
        self.node_block, self.arc_block = SwiGLU(width), SwiGLU(width)
        # Products with this sum within each head and spread over it, faster than reductions on a short axis.
        self.of_head: Tensor
        of_head = torch.eye(ATTENTION_HEADS).repeat_interleave(width // ATTENTION_HEADS, 1)
        self.register_buffer("of_head", of_head, persistent=False)

    def forward(self, nodes: Tensor, arcs: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        normed, along = self.node_norm(nodes), self.arc_norm(arcs)
        along = torch.cat([self.forwards(along), self.backwards(along)])
        scores = (
            self.query(normed).index_select(0, links.receivers)
            * self.key(normed).index_select(0, links.senders)
            * along
        )
        logits = scores @ (self.of_head.T * (ATTENTION_HEADS / nodes.shape[-1]) ** 0.5)
        attention = softmax_within(logits, links.receivers, len(nodes)).to(scores.dtype) @ self.of_head
        messages = attention * (self.value(normed).index_select(0, links.senders) + along)
        nodes = nodes + self.node_out(sum_into(messages, links.receivers, len(nodes)))
        arcs = arcs + self.arc_out(scores.unflatten(0, (2, -1)).mean(0))
        return self.node_block(nodes), self.arc_block(arcs)


class Gcn(nn.Module):
    """Kipf and Welling's layer. Stored models fix the names of the weights, here and in `Gatv2`."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lin, self.bias = nn.Linear(width, width, bias=False), nn.Parameter(torch.zeros(width))
        nn.init.xavier_uniform_(self.lin.weight)

    def forward(self, nodes: Tensor, links: Links) -> Tensor:
        return convolve(self.lin(nodes), links) + self.bias


class Gatv2(nn.Module):
    """Brody, Alon and Yahav's attention, with the heads side by side."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.lin_l, self.lin_r = nn.Linear(width, width), nn.Linear(width, width)
        self.att = nn.Parameter(torch.empty(1, ATTENTION_HEADS, width // ATTENTION_HEADS))
        self.bias = nn.Parameter(torch.zeros(width))
        for side in (self.lin_l, self.lin_r):
            nn.init.xavier_uniform_(side.weight)
            nn.init.uniform_(side.bias, -(width**-0.5), width**-0.5)
        nn.init.xavier_uniform_(self.att.data[0])

    def forward(self, nodes: Tensor, links: Links) -> Tensor:
        senders, receivers = links.with_loops(len(nodes))
        sent, asked = (
            side(nodes).index_select(0, ends).unflatten(-1, (ATTENTION_HEADS, -1))
            for side, ends in ((self.lin_l, senders), (self.lin_r, receivers))
        )
        logits = (leaky_relu(sent + asked, ATTENTION_SLOPE) * self.att).sum(-1, keepdim=True)
        messages = softmax_within(logits, receivers, len(nodes)) * sent
        return sum_into(messages.flatten(-2), receivers, len(nodes)) + self.bias


class NodeLayer(nn.Module):
    """GATv2 or a GCN, with a skip connection, layer norm and SwiGLU. Arcs have no state."""

    def __init__(self, width: int, *, attends: bool) -> None:
        super().__init__()
        self.norm, self.block = nn.LayerNorm(width), SwiGLU(width)
        self.convolution = Gatv2(width) if attends else Gcn(width)

    def forward(self, nodes: Tensor, arcs: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        return self.block(nodes + self.convolution(self.norm(nodes), links)), arcs
