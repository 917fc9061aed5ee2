"""The generator for any coverage. It runs on NumPy alone.

It draws graphs about in proportion to  real(graph) ** (1 - mix) * exp(-penalty(graph)),  as an Aim sets
them. One small network gives real(move), and a second corrects for the moves still to come.
"""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.training.checkpoints import Tensors
from counterplay.graphs.aim import Aim
from counterplay.graphs.batch import Graphs
from counterplay.graphs.features import REALISM_FEATURES, STEALTH_FEATURES, Scene
from counterplay.graphs.growth import Logits, Moves
from counterplay.graphs.library import Library

MOVES_A_PIECE = 4096
LAYERS = {"realism": (REALISM_FEATURES, 32, 32, 1), "stealth": (STEALTH_FEATURES, 32, 32, 1)}
SHAPES = {
    f"{name}.{part}{at}": shape
    for name, sizes in LAYERS.items()
    for at, (inputs, outputs) in enumerate(pairwise(sizes))
    for part, shape in (("weight", (outputs, inputs)), ("bias", (outputs, 1)))
}


def apply[Array: Any](
    weights: Mapping[str, Array], name: str, features: Array, relu: Callable[[Array], Array]
) -> Any:
    """One of the networks, on NumPy's arrays or PyTorch's."""
    state: Any = features
    for at in range(len(LAYERS[name]) - 1):
        state = weights[f"{name}.weight{at}"] @ (relu(state) if at else state)
        state += weights[f"{name}.bias{at}"]
    return state[0]


def _run(weights: Tensors, name: str, features: Logits) -> Logits:
    """In pieces that stay in the processor's cache."""
    pieces = (
        features[:, first : first + MOVES_A_PIECE]
        for first in range(0, features.shape[1] or 1, MOVES_A_PIECE)
    )
    return np.concatenate([apply(weights, name, piece, _relu) for piece in pieces])


def _relu(state: Logits) -> Logits:
    return np.maximum(state, 0, out=state)


class Steering(NamedTuple):
    """The logit of a move is `fixed + gate * network(features)`."""

    realism: Logits  # the log of its chance at stealth 0
    features: Logits
    fixed: Logits


class ConditionedPolicy:
    def __init__(
        self,
        weights: Tensors,
        library: Library,
        detection: Floats,
        stealth: float,
        seen: Logits | None = None,
        boost: float = 1,
    ) -> None:
        self.weights, self.library, self.seen = weights, library, seen
        self.aim = Aim(library.space, detection, stealth, library.size, boost)

    def __call__(self, graphs: Graphs, moves: Moves) -> Logits:
        if not self.aim.mix:
            return self._realism(Scene(self.library.space, graphs, moves))
        steering = self.steering(graphs, moves)
        return np.asarray(steering.fixed + self.aim.gate * _run(self.weights, "stealth", steering.features))

    def steering(self, graphs: Graphs, moves: Moves) -> Steering:
        scene = Scene(self.library.space, graphs, moves)
        realism = self._realism(scene) if self.aim.mix < 1 else np.zeros(len(moves.rows), np.float32)
        features, guess = scene.stealth(self.aim, realism)
        return Steering(realism, features, (1 - self.aim.mix) * realism + guess)

    def _realism(self, scene: Scene) -> Logits:
        suggested = self.library.suggestions(scene.graphs, None, self.seen)
        logits = _run(self.weights, "realism", scene.realism(*suggested)).clip(-60, 60)
        return np.asarray(logits - np.log(scene.sums(np.exp(logits))).astype(np.float32))
