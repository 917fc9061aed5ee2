"""Sums, softmaxes and convolutions over a graph's links. The first axis of a tensor is the node or link."""

from typing import NamedTuple, Self

import torch
from torch import Tensor


class Links(NamedTuple):
    """A message passes from each sender to its receiver."""

    senders: Tensor
    receivers: Tensor

    def with_loops(self, nodes: int) -> Self:
        """With exactly one link from each node to itself."""
        loops, is_kept = torch.arange(nodes, device=self.senders.device), self.senders != self.receivers
        return type(self)(*(torch.cat([ends[is_kept], loops]) for ends in self))


def sum_into(rows: Tensor, index: Tensor, size: int) -> Tensor:
    return rows.new_zeros((size, *rows.shape[1:])).index_add(0, index, rows)


def max_into(rows: Tensor, index: Tensor, size: int) -> Tensor:
    """The most in each group, or 0 in an empty one."""
    spread = _like(index, rows).expand_as(rows)
    return rows.new_zeros((size, *rows.shape[1:])).scatter_reduce(0, spread, rows, "amax", include_self=False)


def softmax_within(logits: Tensor, index: Tensor, size: int) -> Tensor:
    """A softmax over the rows of each group."""
    weights = (logits - max_into(logits.detach(), index, size).index_select(0, index)).exp()
    return weights / sum_into(weights, index, size).index_select(0, index)


def convolve(states: Tensor, links: Links) -> Tensor:
    """Kipf and Welling's D^-1/2 (A + I) D^-1/2 X. The caller applies the layer's weights."""
    senders, receivers = links.with_loops(len(states))
    scale = _like(torch.bincount(receivers).rsqrt().to(states.dtype), states)
    return scale * sum_into((scale * states).index_select(0, senders), receivers, len(states))


def _like(column: Tensor, rows: Tensor) -> Tensor:
    return column.view(-1, *[1] * (rows.dim() - 1))
