"""Record what PyTorch Geometric's layers compute, as the tests' independent answer for ours.

It needs torch-geometric 2.8.1, which imports under PyTorch 2.15 and not under 2.16. There, run
`python -m scripts.build_layer_reference`.
"""

import numpy as np
import torch
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATv2Conv, GCNConv, SAGEConv
from torch_geometric.utils import softmax

from counterplay.graphs.growth import grow_many, legal_moves, uniform_policy
from counterplay.graphs.learn.discriminator import Discriminator
from counterplay.graphs.learn.networks import QNetwork
from tests.support.layers import (
    GAMES,
    NODES,
    RECEIVERS,
    REFERENCE,
    SENDERS,
    SPACE,
    WIDTH,
    normal,
    shaken,
    with_gradient,
)


def main():
    graphs = grow_many(SPACE.arrays, uniform_policy, 3, 4, 0, 1).stages()[0]
    logits = 30 * normal(len(RECEIVERS), GAMES) - 200
    np.savez_compressed(
        REFERENCE,
        gcn=_on_each_game(shaken(GCNConv(WIDTH, WIDTH))),
        gatv2=_on_each_game(shaken(GATv2Conv(WIDTH, WIDTH // 4, 4))),
        softmax=with_gradient(lambda given: softmax(given, RECEIVERS, num_nodes=NODES), logits),
        nodes=graphs.nodes,
        steps=graphs.steps,
        q=torch.cat(list(_q_values(graphs.undone()[0]))).detach(),
        verdicts=torch.cat(list(_verdicts(graphs))).detach(),
    )


def _on_each_game(layer):
    edges = torch.stack([SENDERS, RECEIVERS])
    return with_gradient(
        lambda nodes: torch.stack([layer(game, edges) for game in nodes.unbind(1)], 1),
        normal(NODES, GAMES, WIDTH),
    )


def _q_values(states):
    network, moves = shaken(QNetwork(SPACE)), legal_moves(SPACE.arrays, states)
    for row, graph in enumerate(SPACE.records(states)):
        state = _one_hot([*graph.nodes, *SPACE.nodes])
        for own, neighbours in zip(network.own, network.neighbours, strict=True):
            layer = SAGEConv(own.in_features, 32)
            layer.lin_l.weight, layer.lin_l.bias, layer.lin_r.weight = neighbours.weight, own.bias, own.weight
            state = leaky_relu(layer(state, _both_ways(graph)), 0.1)
        span = slice(*moves.starts[row : row + 2])
        heads = [[*graph.nodes, *SPACE.nodes].index(SPACE.nodes[node]) for node in moves.nodes[span]]
        tails = state[moves.tails[span]] if graph.nodes else torch.zeros(len(heads), 32)
        pairs = torch.cat([tails, state[heads]], 1)
        for layer in network.layers[:-1]:
            pairs = leaky_relu(layer(pairs), 0.1)
        yield network.layers[-1](pairs)[:, 0]


def _verdicts(graphs):
    discriminator = shaken(Discriminator(SPACE, "gcn"))
    for graph in SPACE.records(graphs):
        state = _one_hot(graph.nodes)
        for own in (discriminator.first, discriminator.second):
            layer = GCNConv(own.in_features, 32)
            layer.lin.weight, layer.bias = own.weight, own.bias
            state = layer(state, _both_ways(graph)).relu()
        yield discriminator.verdict(state.mean(0)).sigmoid()


def _both_ways(graph):
    edges = torch.tensor(graph.edges, dtype=torch.long).reshape(-1, 2).t()
    return torch.cat([edges, edges.flip(0)], 1)


def _one_hot(nodes):
    codes = torch.zeros(len(nodes), len(SPACE.techniques) + 4)
    for row, node in enumerate(nodes):
        codes[row, [SPACE.techniques.index(node.technique), len(SPACE.techniques) + int(node.tactic[1:])]] = 1
    return codes


if __name__ == "__main__":
    main()
