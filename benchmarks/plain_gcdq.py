"""The paper's training loop as it is commonly written: PyTorch Geometric, one graph at a time."""

import copy
import random
from collections import deque
from itertools import pairwise

import torch
from torch import nn
from torch_geometric.nn import GCNConv, SAGEConv


class Generator(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.convolutions = nn.ModuleList(SAGEConv(size, 32) for size in (inputs, 32, 32))
        layers = [
            at for sides in pairwise((64, 64, 128, 128, 128)) for at in (nn.Linear(*sides), nn.LeakyReLU(0.1))
        ]
        self.head = nn.Sequential(*layers, nn.Linear(128, 1))

    def forward(self, features, edges, pairs):
        for convolution in self.convolutions:
            features = nn.functional.leaky_relu(convolution(features, edges), 0.1)
        features = torch.cat([features, features.new_zeros(1, 32)])
        return self.head(features[pairs].flatten(1))[:, 0]


class Discriminator(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.first, self.second, self.verdict = GCNConv(inputs, 32), GCNConv(32, 32), nn.Linear(32, 1)

    def forward(self, features, edges):
        return self.verdict(self.second(self.first(features, edges).relu(), edges).relu().mean(0)).sigmoid()


class PlainLoop:
    """A state is a tuple of nodes and a tuple of edges between their slots."""

    def __init__(self, space, detection):
        self.technique, self.tactic = (torch.tensor(at) for at in space.arrays[:2])
        self.features = torch.cat(
            [nn.functional.one_hot(at) for at in (self.technique, self.tactic)], 1
        ).float()
        self.detection, self.buffer = detection, deque(maxlen=2500)
        self.local, self.discriminator = (
            Generator(self.features.shape[1]),
            Discriminator(self.features.shape[1]),
        )
        self.target = copy.deepcopy(self.local)
        self.optimizer = torch.optim.Adam(self.local.parameters(), 1e-3)

    def epoch(self, temperature):
        for _ in range(5):
            self.play(temperature)
        for _ in range(2):
            self.update()

    @torch.no_grad()
    def play(self, temperature):
        state = (), ()
        while len(state[0]) < 6:
            (nodes, edges), pairs = state, self.pairs(state)
            pair = pairs[torch.multinomial((self.q(self.local, state, pairs) / temperature).softmax(0), 1)]
            tail, head = pair[0].tolist()
            added = (head - len(nodes),) if head >= len(nodes) else ()
            after = nodes + added, edges + (((tail, min(head, len(nodes))),) if nodes else ())
            realism = self.discriminator(self.features[list(after[0])], edge_index(after)).item()
            reward = (0.03 * realism + 1 - sum(self.detection[node] for node in added)) / 1.03
            self.buffer.append((state, pair, reward, after))
            state = after

    def update(self):
        losses = []
        for state, pair, reward, after in random.choices(self.buffer, k=8):
            with torch.no_grad():
                pairs = self.pairs(after)
                best = pairs[self.q(self.local, after, pairs).argmax()][None]
                target = reward + 0.9 * self.q(self.target, after, best)
            losses.append((self.q(self.local, state, pair) - target) ** 2)
        self.optimizer.zero_grad()
        torch.cat(losses).mean().backward()
        self.optimizer.step()
        with torch.no_grad():
            for target, local in zip(self.target.parameters(), self.local.parameters(), strict=True):
                target.lerp_(local, 0.01)

    def q(self, network, state, pairs):
        return network(torch.cat([self.features[list(state[0])], self.features]), edge_index(state), pairs)

    def pairs(self, state):
        """Rows of the graph's nodes followed by the proposals. A first node's tail is the zero vector."""
        nodes, edges = list(state[0]), state[1]
        if not nodes:
            heads = (self.tactic < 6).nonzero()
            return torch.cat([torch.full_like(heads, -1), heads], 1)
        ahead = torch.cat([self.tactic[nodes], self.tactic]) - self.tactic[nodes, None]
        legal = (ahead >= 1) & (ahead <= 3)
        legal[:, len(nodes) :] &= ~torch.isin(self.technique, self.technique[nodes])
        for edge in edges:
            legal[edge] = False
        return legal.nonzero()


def edge_index(state):
    edges = torch.tensor(state[1], dtype=torch.long).reshape(-1, 2).t()
    return torch.cat([edges, edges.flip(0)], 1)
