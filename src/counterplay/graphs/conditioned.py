"""The generator for any coverage. It runs on NumPy alone.

It draws graphs about in proportion to `real(graph) ** (1 - mix) * exp(-penalty(graph))`, where a
StealthPenalty sets the mix and the penalty. One small network gives real(move), and a second corrects for
the moves still to come.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.training.checkpoints import Tensors
from counterplay.graphs.cost_to_go import BRIDGED, HOPEFUL, StealthPenalty
from counterplay.graphs.growth import Logits, Moves
from counterplay.graphs.model import LAYERS, Thinning
from counterplay.graphs.results import NoGraphs
from counterplay.graphs.space import NONE, Graphs, Space
from counterplay.graphs.training_data import DenseGraph, thin

MOVES_A_PIECE = 4096
RARE = np.float32(1e-4)
LOG_SCALE = np.float32(0.3)  # brings the logarithm of a share to about -3..0
GRAPHS_A_PROFILE = 24
SHARPNESS = np.array([1.0, 0.4, 0.0], np.float32)  # from the most similar sources alone to all of them
SMOOTHING = 0.1  # the share of the mean profile in each source's, when judging similarity
SHORT_GRAPHS_FADE = 8  # a source counts by (its graphs' nodes / the nodes wanted) to this power
RULED_OUT = -1e30
LEAST_LOG_WEIGHT = -40  # smaller weights are denormal numbers, which slow a product a hundredfold


class ConditionedPolicy:
    """The logit of each move, for one coverage and one level of stealth."""

    def __init__(
        self,
        weights: Tensors,
        profiles: SourceProfiles,
        detection: Floats,
        stealth: float,
        seen: Logits | None = None,
        boost: float = 1,
    ) -> None:
        self.weights, self.profiles, self.seen = weights, profiles, seen
        self.penalty = StealthPenalty(profiles.space, detection, stealth, profiles.size, boost)

    def __call__(self, graphs: Graphs, moves: Moves) -> Logits:
        if not self.penalty.mix:
            return self._realism(MoveFeatures(self.profiles.space, graphs, moves))
        inputs = self.stealth_inputs(graphs, moves)
        return np.asarray(inputs.fixed + self.penalty.gate * _run(self.weights, "stealth", inputs.features))

    def stealth_inputs(self, graphs: Graphs, moves: Moves) -> StealthInputs:
        candidates = MoveFeatures(self.profiles.space, graphs, moves)
        realism = self._realism(candidates) if self.penalty.mix < 1 else np.zeros(len(moves.rows), np.float32)
        features, guess = candidates.stealth(self.penalty, realism)
        return StealthInputs(realism, features, (1 - self.penalty.mix) * realism + guess)

    def _realism(self, candidates: MoveFeatures) -> Logits:
        suggested = self.profiles.suggestions(candidates.graphs, None, self.seen)
        logits = _run(self.weights, "realism", candidates.realism(*suggested)).clip(-60, 60)
        return np.asarray(logits - np.log(candidates.sums(np.exp(logits))).astype(np.float32))


class StealthInputs(NamedTuple):
    """The logit of a move is `fixed + gate * network(features)`."""

    realism: Logits  # the log of its chance at stealth 0
    features: Logits
    fixed: Logits


class SourceProfiles:
    """What known attacks suggest for a graph's next move.

    Each source has a profile: how often its sparse graphs hold each node and take each step between
    tactics. A growing graph resembles some sources more than others, and their profiles are mixed by that
    similarity.
    """

    def __init__(self, space: Space, sources: Sequence[DenseGraph], size: int, thinning: Thinning) -> None:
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
        self.counts = np.concatenate(profiles)[self.rows] / weight[self.rows, None]
        self.log_prior = np.log(weight[self.rows])
        usual = weight[self.rows] @ self.counts / weight.sum()
        self.log_likelihood = np.log(self.counts + SMOOTHING * usual + np.float32(1e-6)).T.copy()

    def suggestions(self, graphs: Graphs, own: Ints | None, seen: Logits | None) -> tuple[Logits, Logits]:
        """Expected counts, as [sharpness, graph, node] and [sharpness, graph, from tactic, to tactic].

        `own` names the source that each graph came from, which must not help to predict it.
        `seen` weighs, by node, what the graph is known to hold in the end.
        """
        tallies, nodes = self._tallies(graphs), len(self.space.nodes)
        if seen is not None:
            tallies[:, :nodes] += seen
        similarity = SHARPNESS[:, None, None] * (tallies @ self.log_likelihood) + self.log_prior
        if own is not None:
            similarity[:, self.rows == own[:, None]] = RULED_OUT
        weights = np.exp(np.maximum(similarity - similarity.max(2, keepdims=True), LEAST_LOG_WEIGHT))
        mixed = weights @ self.counts / weights.sum(2, keepdims=True)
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


class MoveFeatures:
    """What the networks see of the legal moves of some graphs, as [feature, move].

    No feature names a technique, so the same weights serve any release.
    """

    def __init__(self, space: Space, graphs: Graphs, moves: Moves) -> None:
        self.space, self.graphs, self.moves, count = space, graphs, moves, space.tactics
        self.slot_tactics = space.tactics_in(graphs)
        self.tail_tactics = self.slot_tactics[moves.rows, moves.tails]
        self.head_tactics = space.arrays.tactic_of[moves.nodes]
        # Where each move stands in arrays of [graph, node], [graph, tactic], [graph, step] and [graph, slot].
        self.at_node = moves.rows * len(space.nodes) + moves.nodes
        self.at_tactic = moves.rows * count + self.head_tactics
        self.at_step = (moves.rows * (count + 1) + self.tail_tactics) * count + self.head_tactics
        self.at_tail = moves.rows * graphs.size + moves.tails % graphs.size
        self.is_new = moves.heads == NONE
        self.placed = (graphs.nodes != NONE).sum(1)

    @cached_property
    def slots_by_tactic(self) -> Logits:
        return np.asarray(self.slot_tactics[..., None] == np.arange(self.space.tactics), np.float32)

    @cached_property
    def held(self) -> Logits:
        """[graph, tactic]: how many nodes it has there."""
        return np.asarray(self.slots_by_tactic.sum(1))

    @cached_property
    def unused(self) -> Bools:
        """[graph, node]: its technique is not in the graph."""
        return ~self.space.techniques_in(self.graphs)[:, self.space.arrays.technique_of]

    def realism(self, nodes: Logits, steps: Logits) -> Logits:
        """`nodes` and `steps` are what `SourceProfiles.suggestions` gives."""
        graphs, moves, space = self.graphs, self.moves, self.space
        is_last = np.arange(graphs.size) == graphs.last_move()[1][:, None]
        left = (nodes * self.unused) @ space.node_by_tactic  # [sharpness, graph, tactic]
        in_tactic = np.log(nodes + RARE) - np.log(left + 10 * RARE)[..., space.arrays.tactic_of]
        step_shares = np.log(steps + RARE) - np.log(steps.sum(3, keepdims=True) + 10 * RARE)
        edges, weights = graphs.edges.astype(np.float32), space.arrays.weights
        preferred = (weights[:, :, None] > weights[:, None, :]).astype(np.float32)  # [from, other, to]
        nearer_held = np.tensordot(self.held, preferred, (1, 1))
        linked = (edges @ self.slots_by_tactic).reshape(-1, space.tactics)  # [graph and tail, tactic]
        by_tail_and_tactic = self.at_tail * space.tactics + self.head_tactics
        return _stacked(
            *(LOG_SCALE * shares.take(self.at_node) * self.is_new for shares in in_tactic),
            *((LOG_SCALE * shares).take(self.at_step) for shares in step_shares),
            *((LOG_SCALE * np.log(more + RARE)).take(self.at_tactic) for more in left),
            self.is_new,
            moves.tails == NONE,
            moves.tails == 0,
            is_last.take(self.at_tail) & (moves.tails != NONE),
            np.log1p(edges.sum(2)).take(self.at_tail),
            np.log1p(linked).take(by_tail_and_tactic),
            np.log1p(self.held).take(self.at_tactic),
            np.log1p(nearer_held).take(self.at_step),
            np.log1p(preferred.sum(1))[self.tail_tactics, self.head_tactics],
            np.log1p(self.placed).take(moves.rows),
            (self.placed / graphs.size).take(moves.rows),
        )

    def stealth(self, penalty: StealthPenalty, realism: Logits) -> tuple[Logits, Logits]:
        """The features, and a first guess at each move's logit. `realism` is by move."""
        space, moves, mix, wanted = self.space, self.moves, penalty.mix, self.graphs.size - self.placed
        totals, bests, over = penalty.cost_to_go(self.graphs, moves)
        totals, step = np.minimum(totals, np.float32(60)), space.allowed[:-1].astype(np.float32)
        lost = (penalty.excess(self.graphs) + bests[BRIDGED]).clip(-20, 40).take(moves.rows)
        guess = penalty.of(lost) - penalty.of(lost + 0.7 * totals[BRIDGED] + 0.3 * totals[HOPEFUL])
        # An edge alone costs nothing now, but the next node will cost what a realistic one does.
        likely = np.exp(realism) * self.is_new + 1e-30
        usual = np.log(self.sums(likely * np.exp(guess.astype(np.float64))) / self.sums(likely)).astype(
            np.float32
        )
        edges = self.graphs.edges
        spare_edges = (edges.sum((1, 2)) + 1 - self.placed).clip(0)
        features = _stacked(
            usual / 5,
            guess / 10,
            mix * np.tanh(lost / 8),
            *(np.log1p(count).take(moves.rows) for count in (self.graphs.ways_back(), spare_edges)),
            np.log1p(self.sums(~self.is_new)),
            np.log1p(edges.sum(2)).take(self.at_tail),
            *(totals / 10),
            *np.tanh(totals / 3),
            np.tanh(over / 3),
            self.is_new,
            moves.tails == NONE,
            *(np.log1p(self.held @ links).take(self.at_tactic) for links in (step, step.T)),
            np.log1p(self.held).take(self.at_tactic),
            np.log1p(np.isfinite(space.hops).sum(1)).take(self.head_tactics),
            np.log1p(np.diff(moves.starts)).take(moves.rows) / 5,
            (1 / wanted).take(moves.rows),
            np.log(wanted).take(moves.rows),
            LOG_SCALE * realism * (1 - mix),
            np.broadcast_to(mix, len(over)),
            np.broadcast_to(mix**0.25, len(over)),
        )
        return features, np.where(self.is_new, guess, (1 - mix) * usual + mix * guess)

    def sums(self, values: NDArray[Any]) -> Floats:
        """By move: the sum over all moves of its graph."""
        return np.asarray(np.bincount(self.moves.rows, values).take(self.moves.rows), np.float64)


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


def _stacked(*features: NDArray[Any]) -> Logits:
    return np.array(features, np.float32)
