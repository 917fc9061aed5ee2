"""The networks and inputs on which ours and PyTorch Geometric's layers are compared."""

from pathlib import Path

import numpy as np
import torch

from counterplay.graphs.space import build_space
from tests.support.graphs import two_families

REFERENCE = Path(__file__).parents[1] / "reference/pytorch-geometric.npz"
SPACE = build_space(two_families())
WIDTH, NODES, GAMES = 8, 7, 2
# A link twice, a loop twice, links one way only, and node 6 with none.
SENDERS, RECEIVERS = torch.tensor([[0, 0, 1, 2, 2, 2, 3, 4, 5, 5], [1, 1, 0, 2, 2, 3, 1, 1, 4, 0]])


def normal(*shape):
    return torch.from_numpy(np.random.RandomState(sum(shape)).normal(size=shape).astype(np.float32))


def shaken(network):
    """NumPy promises never to change RandomState's numbers."""
    draw = np.random.RandomState(0)
    for parameter in network.parameters():
        parameter.data = torch.from_numpy(draw.normal(0, 0.3, parameter.shape).astype(np.float32))
    return network


def with_gradient(layer, given):
    """The output, and beside it the gradient of its weighted sum."""
    output = layer(given.requires_grad_())
    (gradient,) = torch.autograd.grad(output, given, normal(*output.shape).flip(0))
    return torch.stack([output, gradient]).detach().numpy()
