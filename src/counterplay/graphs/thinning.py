"""Sparse graphs drawn from dense ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.core.jit import kernel
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.growth import make_move, moves_from, pick_by_weight
from counterplay.graphs.model import Thinning
from counterplay.graphs.results import NoGraphs
from counterplay.graphs.sources import Dense
from counterplay.graphs.space import Rules, Space

ONWARD = {"walk": 0.25, "spine": 1.0}
TRIES = 4  # for each graph wanted of a source


class Examples(NamedTuple):
    graphs: Graphs
    sources: Ints  # where each graph's dense graph stands in the list given

    def sample(self, count: int, draw: np.random.Generator) -> Examples:
        """That many at most, and none twice."""
        rows = draw.permutation(self.graphs.total)[:count]
        return Examples(self.graphs.take(rows), self.sources[rows])


def thin(
    space: Space,
    sources: Sequence[Dense],
    size: int,
    each: int,
    thinning: Thinning,
    draw: np.random.Generator,
) -> Examples:
    """`each` graphs of each source. One that has no move left stays short."""
    graphs = Graphs.empty(len(sources) * each, size)
    for at, source in enumerate(sources):
        nodes, steps = graphs.take(slice(at * each, (at + 1) * each))
        _walk(
            space.rules, source.holds, source.links, ONWARD[thinning], thinning == "spine", nodes, steps, draw
        )
    return Examples(graphs, np.repeat(np.arange(len(sources)), each))


def whole_examples(
    space: Space,
    sources: Sequence[Dense],
    size: int,
    each: int,
    thinning: Thinning,
    draw: np.random.Generator,
) -> Examples:
    """Up to `each` graphs of the full size from each source."""
    graphs, of = thin(space, sources, size, each * TRIES, thinning, draw)
    whole = graphs.whole.reshape(len(sources), each * TRIES)
    kept = (whole & (whole.cumsum(1) <= each)).ravel()
    if not kept.any():
        raise NoGraphs(
            f"{space.attack.title} has too little software that gives graphs of {size} nodes to train and "
            "test on. Ask for fewer nodes."
        )
    return Examples(graphs.take(kept), of[kept])


@kernel
def _walk(
    rules: Rules,
    holds: Bools,
    links: Bools,
    onward: float,
    any_tactic: bool,
    all_nodes: Ints,
    all_steps: Any,
    draw: np.random.Generator,
) -> None:
    heads, found = np.empty(len(holds), np.int64), np.empty(len(holds), np.int64)
    weights, in_tactic = np.empty(len(holds)), np.empty(len(rules.starts))
    can_move = np.empty(all_nodes.shape[1])
    for row in range(len(all_nodes)):
        nodes, steps, tail, count = all_nodes[row], all_steps[row], NONE, 0
        while count < len(nodes):
            if count == 0 or draw.random() < onward:
                options = 0
                in_tactic[:] = 0
                for node in found[: moves_from(rules, nodes, steps, tail, heads, found, 0)]:
                    if holds[node] and (tail == NONE or links[nodes[tail], node]):
                        found[options] = node
                        in_tactic[rules.tactic_of[node]] += 1
                        options += 1
                liking = rules.weights[NONE if tail == NONE else rules.tactic_of[nodes[tail]]]
                for at in range(options):
                    tactic = rules.tactic_of[found[at]]
                    weights[at] = (1.0 if any_tactic and count else liking[tactic]) / in_tactic[tactic]
                if options:
                    tail = make_move(
                        nodes, steps, tail, found[pick_by_weight(weights, 0, options, draw.random())]
                    )
                    if tail == count:
                        can_move[tail] = 1
                        count += 1
                    continue
                # Moves only run out, so a node with none never gets one, and the walk must end.
                can_move[tail] = 0
            tail = pick_by_weight(can_move, 0, count, draw.random())
            if tail == NONE:
                break
