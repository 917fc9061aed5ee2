"""What the conditioned generator sees of a move. None of it names a technique, so it serves any release."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Bools, Floats
from counterplay.graphs.aim import Aim
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.growth import Logits, Moves
from counterplay.graphs.outlook import BRIDGED, HOPEFUL
from counterplay.graphs.space import Space

REALISM_FEATURES, STEALTH_FEATURES = 20, 26
RARE = np.float32(1e-4)
LOG_SCALE = np.float32(0.3)  # brings the logarithm of a share to about -3..0


class Scene:
    """Some graphs and their moves. Features are [feature, move]."""

    def __init__(self, space: Space, graphs: Graphs, moves: Moves) -> None:
        self.space, self.graphs, self.moves, count = space, graphs, moves, space.tactics
        self.slot_tactics = space.tactics_in(graphs)
        self.tail_tactics = self.slot_tactics[moves.rows, moves.tails]
        self.head_tactics = space.rules.tactic_of[moves.nodes]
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
        return ~self.space.techniques_in(self.graphs)[:, self.space.rules.technique_of]

    def realism(self, nodes: Logits, steps: Logits) -> Logits:
        """`nodes` and `steps` are a Library's suggestions."""
        graphs, moves, space = self.graphs, self.moves, self.space
        is_last = np.arange(graphs.size) == graphs.last_move()[1][:, None]
        left = (nodes * self.unused) @ space.node_by_tactic  # [sharpness, graph, tactic]
        in_tactic = np.log(nodes + RARE) - np.log(left + 10 * RARE)[..., space.rules.tactic_of]
        step_shares = np.log(steps + RARE) - np.log(steps.sum(3, keepdims=True) + 10 * RARE)
        edges, weights = graphs.edges.astype(np.float32), space.rules.weights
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

    def stealth(self, aim: Aim, realism: Logits) -> tuple[Logits, Logits]:
        """The features, and a first guess at each move's logit. `realism` is by move."""
        space, moves, mix, wanted = self.space, self.moves, aim.mix, self.graphs.size - self.placed
        totals, bests, over = aim.outlook(self.graphs, moves)
        totals, step = np.minimum(totals, np.float32(60)), space.allowed[:-1].astype(np.float32)
        lost = (aim.excess(self.graphs) + bests[BRIDGED]).clip(-20, 40).take(moves.rows)
        guess = aim.penalty(lost) - aim.penalty(lost + 0.7 * totals[BRIDGED] + 0.3 * totals[HOPEFUL])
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


def _stacked(*features: NDArray[Any]) -> Logits:
    return np.array(features, np.float32)
