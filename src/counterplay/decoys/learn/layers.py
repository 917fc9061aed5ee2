"""The three kinds of layer. Each takes and returns the states of nodes and of arcs."""

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, silu

from counterplay.core.training.message_passing import Links, convolve, softmax_within, sum_into
from counterplay.decoys.path_reward.model import ATTENTION_HEADS

ATTENTION_SLOPE = 0.2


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
