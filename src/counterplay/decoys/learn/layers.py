"""The three kinds of layer. Each takes and returns the states of nodes and of arcs."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch_geometric.nn import GATv2Conv, GCNConv
from torch_geometric.utils import softmax

from counterplay.decoys.path_reward.model import ATTENTION_HEADS


class Links(NamedTuple):
    """Every arc forwards and then every arc backwards, since a decoy's worth depends on both sides of it."""

    senders: Tensor
    receivers: Tensor


def sum_into(rows: Tensor, index: Tensor, size: int) -> Tensor:
    return rows.new_zeros((size, *rows.shape[1:])).index_add(0, index, rows)


def max_into(rows: Tensor, index: Tensor, size: int) -> Tensor:
    """The most in each group, or 0 if that is more."""
    spread = index.view(-1, *[1] * (rows.dim() - 1)).expand_as(rows)
    return rows.new_zeros((size, *rows.shape[1:])).scatter_reduce(0, spread, rows, "amax")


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
        attention = softmax(logits, links.receivers, num_nodes=len(nodes)).to(scores.dtype) @ self.of_head
        messages = attention * (self.value(normed).index_select(0, links.senders) + along)
        nodes = nodes + self.node_out(sum_into(messages, links.receivers, len(nodes)))
        arcs = arcs + self.arc_out(scores.unflatten(0, (2, -1)).mean(0))
        return self.node_block(nodes), self.arc_block(arcs)


class NodeLayer(nn.Module):
    """GATv2 or a GCN, with a skip connection, layer norm and SwiGLU. Arcs have no state."""

    def __init__(self, width: int, *, attends: bool) -> None:
        super().__init__()
        self.norm, self.block = nn.LayerNorm(width), SwiGLU(width)
        self.convolution = (
            GATv2Conv(width, width // ATTENTION_HEADS, ATTENTION_HEADS) if attends else GCNConv(width, width)
        )

    def forward(self, nodes: Tensor, arcs: Tensor, links: Links) -> tuple[Tensor, Tensor]:
        games = nodes.shape[1]
        each_game = torch.stack(links)[..., None] * games + torch.arange(games, device=nodes.device)
        passed = self.convolution(self.norm(nodes).flatten(0, 1), each_game.flatten(1))
        return self.block(nodes + passed.view_as(nodes)), arcs
