"""The one rule of validity, as the moves by which real and generated graphs alike grow.

A move places the first node, or adds an edge from a node of the graph to a new node or an old one.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.core.jit import inlined, kernel
from counterplay.core.progress import Progress, silent
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.results import NoGraphs
from counterplay.graphs.space import Rules

Logits = NDArray[np.float32]

SLOT_PAIRS_A_CHUNK = 9216  # 256 graphs of six nodes
MOST_ATTEMPTS = 200


class Moves(NamedTuple):
    """Every legal move of some graphs."""

    starts: Ints  # [graph + 1], into the others
    rows: Ints
    tails: Ints  # a slot, or NONE for a first node
    heads: Ints  # the slot of a node that is there already, or NONE
    nodes: Ints


Policy = Callable[[Graphs, Moves], Logits]


def uniform_policy(_graphs: Graphs, moves: Moves) -> Logits:
    return np.zeros(len(moves.nodes), np.float32)


def legal_moves(rules: Rules, graphs: Graphs) -> Moves:
    return Moves(*_legal_moves(rules, *graphs))


def grow(rules: Rules, policy: Policy, count: int, size: int, draw: np.random.Generator) -> Graphs:
    """Boltzmann sampling from `policy` (eq. 8). A graph with no move left stays short."""
    graphs, growing = Graphs.empty(count, size), np.arange(count)
    while len(growing):
        now = graphs.take(growing)
        moves = legal_moves(rules, now)
        chosen = _sample(moves.starts, policy(now, moves), draw.random(len(growing)))
        growing = _advance(*graphs, growing, chosen, moves.tails, moves.nodes)
    return graphs


def grow_many(
    rules: Rules,
    policy: Policy,
    count: int,
    size: int,
    seed: int,
    workers: int | None,
    progress: Progress = silent,
) -> Graphs:
    """`count` whole graphs. They do not depend on the number of workers."""

    def chunk(wanted: int, draw: np.random.Generator, _stop: StopFlag) -> Graphs:
        found = Graphs.empty(0, size)
        for attempt in range(MOST_ATTEMPTS):
            graphs = grow(rules, policy, chunk_size if attempt else wanted, size, draw)
            found = Graphs.joined([found, graphs.take(graphs.whole)])
            if found.total >= wanted:
                return found.take(slice(wanted))
        raise NoGraphs(
            f"too few graphs reach {size} nodes with all that was asked. Try another number of nodes."
        )

    chunk_size, parts = max(SLOT_PAIRS_A_CHUNK // size**2, 8), []
    # The chunks fill the cores. With BLAS's own threads as well, two cores are slower than one.
    with _thread_pools().limit(limits=1, user_api="blas"):
        for part in run_chunks(chunk, total=count, chunk_size=chunk_size, seed=seed, workers=workers):
            parts.append(part)
            progress("Generating graphs", len(parts) * chunk_size / count)
    return Graphs.joined(parts)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@inlined
def moves_from(rules: Rules, nodes: Ints, steps: Any, tail: int, heads: Ints, found: Ints, at: int) -> int:
    """Write the legal moves from the slot `tail` into `heads` and `found` from `at`, and return their end."""
    weights = rules.weights[NONE if tail == NONE else rules.tactic_of[nodes[tail]]]
    for tactic in range(len(weights)):
        if weights[tactic] > 0:
            for node in range(rules.starts[tactic], rules.starts[tactic + 1]):
                head = NONE
                for slot in range(len(nodes)):
                    if nodes[slot] == NONE:
                        break
                    if rules.technique_of[nodes[slot]] == rules.technique_of[node]:
                        head = slot
                if head == NONE or (
                    nodes[head] == node and head != 0 and head != tail and not steps[tail, head]
                ):
                    heads[at], found[at] = head, node
                    at += 1
    return at


@inlined
def make_move(nodes: Ints, steps: Any, tail: int, node: int) -> int:
    """Returns the node's slot."""
    head, latest = 0, 0
    while nodes[head] != NONE and nodes[head] != node:
        head += 1
    nodes[head] = node
    if tail != NONE:
        for step in steps.flat:
            latest = max(latest, step)
        steps[tail, head] = latest + 1
    return head


@kernel
def _legal_moves(rules: Rules, nodes: Ints, steps: Any) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    counts, widest = np.zeros(len(nodes), np.int64), 0
    for row in range(len(nodes)):
        for node in nodes[row]:
            counts[row] += node != NONE
        widest += max(counts[row], 1) * len(rules.tactic_of)
    starts = np.zeros(len(nodes) + 1, np.int64)
    rows, tails = np.empty(widest, np.int64), np.empty(widest, np.int64)
    heads, found = np.empty(widest, np.int64), np.empty(widest, np.int64)
    end = 0
    for row in range(len(nodes)):
        for tail in range(0 if counts[row] else NONE, counts[row]):
            first, end = end, moves_from(rules, nodes[row], steps[row], tail, heads, found, end)
            for move in range(first, end):
                rows[move], tails[move] = row, tail
        starts[row + 1] = end
    return starts, rows[:end], tails[:end], heads[:end], found[:end]


@inlined
def pick_by_weight(weights: Any, first: int, end: int, uniform: float) -> int:
    """NONE if no weight is above 0."""
    total, chosen = 0.0, NONE
    for at in range(first, end):
        total += weights[at]
    left = uniform * total
    for at in range(first, end):
        if weights[at] > 0 and left >= 0:
            chosen, left = at, left - weights[at]
    return chosen


@kernel
def _sample(starts: Ints, logits: Logits, uniforms: Floats) -> Ints:
    chosen, weights = np.empty(len(uniforms), np.int64), np.empty(len(logits), np.float32)
    for row in range(len(uniforms)):
        highest = np.float32(-3e38)
        for move in range(starts[row], starts[row + 1]):
            highest = max(highest, logits[move])
        for move in range(starts[row], starts[row + 1]):
            weights[move] = np.exp(logits[move] - highest)
        chosen[row] = pick_by_weight(weights, starts[row], starts[row + 1], uniforms[row])
    return chosen


@kernel
def _advance(nodes: Ints, steps: Any, growing: Ints, chosen: Ints, tails: Ints, found: Ints) -> Ints:
    """Make the chosen moves, and return the rows that still grow."""
    kept = 0
    for at in range(len(growing)):
        row, move = growing[at], chosen[at]
        if move != NONE:
            make_move(nodes[row], steps[row], tails[move], found[move])
            if nodes[row, -1] == NONE:
                growing[kept] = row
                kept += 1
    return growing[:kept]
