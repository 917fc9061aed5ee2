"""What known attacks suggest for a graph's next move.

Each source has a profile: how often its sparse graphs hold each node and take each step between tactics.
A growing graph resembles some sources more than others, and their profiles are mixed by that likeness.
"""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.growth import Logits
from counterplay.graphs.model import Thinning
from counterplay.graphs.results import NoGraphs
from counterplay.graphs.sources import Dense
from counterplay.graphs.space import Space
from counterplay.graphs.thinning import thin

GRAPHS_A_PROFILE = 24
SHARPNESS = np.array([1.0, 0.4, 0.0], np.float32)  # from the likest sources alone to all of them
SMOOTHING = 0.1  # the share of the mean profile in each source's, when judging likeness
SHORT_GRAPHS_FADE = 8  # a source counts by (its graphs' nodes / the nodes wanted) to this power
RULED_OUT = -1e30
LEAST_LOG_WEIGHT = -40  # smaller weights are denormal numbers, which slow a product a hundredfold


class Library:
    def __init__(self, space: Space, sources: Sequence[Dense], size: int, thinning: Thinning) -> None:
        self.space, self.size = space, size
        self.steps = np.flatnonzero(space.allowed)
        draw, profiles, weights = np.random.default_rng(size), [], []
        for first in range(0, len(sources), 100):
            some = sources[first : first + 100]
            graphs = thin(space, some, size, GRAPHS_A_PROFILE, thinning, draw).graphs
            fullness = (graphs.nodes != NONE).mean(1, dtype=np.float32).reshape(len(some), 1, -1)
            weights.append(fullness**SHORT_GRAPHS_FADE)
            profiles.append(
                (weights[-1] @ self._tallies(graphs).reshape(len(some), GRAPHS_A_PROFILE, -1))[:, 0]
            )
        weight = np.concatenate(weights).sum((1, 2)) if weights else np.zeros(0)
        if np.count_nonzero(weight) < 2:
            raise NoGraphs(f"{space.attack.title} has too little software to learn what attacks look like.")
        self.rows = np.flatnonzero(weight)  # the sources that give any graph
        self.profiles = np.concatenate(profiles)[self.rows] / weight[self.rows, None]
        self.log_prior = np.log(weight[self.rows])
        usual = weight[self.rows] @ self.profiles / weight.sum()
        self.log_likelihood = np.log(self.profiles + SMOOTHING * usual + np.float32(1e-6)).T.copy()

    def suggestions(self, graphs: Graphs, own: Ints | None, seen: Logits | None) -> tuple[Logits, Logits]:
        """Expected counts, as [sharpness, graph, node] and [sharpness, graph, from tactic, to tactic].

        `own` names the source that each graph came from, which must not help to predict it.
        `seen` weighs, by node, what the graph is known to hold in the end.
        """
        tallies, nodes = self._tallies(graphs), len(self.space.nodes)
        if seen is not None:
            tallies[:, :nodes] += seen
        likeness = SHARPNESS[:, None, None] * (tallies @ self.log_likelihood) + self.log_prior
        if own is not None:
            likeness[:, self.rows == own[:, None]] = RULED_OUT
        weights = np.exp(np.maximum(likeness - likeness.max(2, keepdims=True), LEAST_LOG_WEIGHT))
        mixed = weights @ self.profiles / weights.sum(2, keepdims=True)
        steps = np.zeros((*mixed.shape[:2], self.space.allowed.size), np.float32)
        steps[..., self.steps] = mixed[..., nodes:]
        return mixed[..., :nodes], steps.reshape(*mixed.shape[:2], *self.space.allowed.shape)

    def _tallies(self, graphs: Graphs) -> Logits:
        """[graph, node or allowed step]."""
        tactics, count, nodes = self.space.tactics_in(graphs), self.space.tactics, len(self.space.nodes)
        tallies = np.zeros((graphs.total, nodes + len(self.steps)), np.float32)
        rows, slots = np.nonzero(graphs.nodes != NONE)
        tallies[rows, graphs.nodes[rows, slots]] = 1
        begun = rows[slots == 0]
        rows, tails, heads = np.nonzero(graphs.steps)
        taken = np.append(
            count * count + tactics[begun, 0], tactics[rows, tails] * count + tactics[rows, heads]
        )
        tallies[np.append(begun, rows), nodes + np.searchsorted(self.steps, taken)] = 1
        return tallies
