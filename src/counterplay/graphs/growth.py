"""The one rule of validity, as the moves by which real and generated graphs alike grow.

A move places the first node, or adds an edge from a node of the graph to a new node or an old one.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from counterplay.core.arrays import Floats, Ints
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.core.errors import InputError
from counterplay.core.jit import inlined, kernel
from counterplay.core.progress import Progress, silent
from counterplay.graphs.results import NoGraphs
from counterplay.graphs.space import NONE, Graphs, Space, SpaceArrays
from counterplay.knowledge.attack import parent_of
from counterplay.knowledge.remap import named_techniques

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


MovePolicy = Callable[[Graphs, Moves], Logits]


def uniform_policy(_graphs: Graphs, moves: Moves) -> Logits:
    return np.zeros(len(moves.nodes), np.float32)


def legal_moves(arrays: SpaceArrays, graphs: Graphs) -> Moves:
    return Moves(*_legal_moves(arrays, *graphs))


def grow(arrays: SpaceArrays, policy: MovePolicy, count: int, size: int, draw: np.random.Generator) -> Graphs:
    """Boltzmann sampling from `policy` (eq. 8). A graph with no move left stays short."""
    graphs, growing = Graphs.empty(count, size), np.arange(count)
    while len(growing):
        now = graphs.take(growing)
        moves = legal_moves(arrays, now)
        chosen = _sample(moves.starts, policy(now, moves), draw.random(len(growing)))
        growing = _advance(*graphs, growing, chosen, moves.tails, moves.nodes)
    return graphs


def grow_many(
    arrays: SpaceArrays,
    policy: MovePolicy,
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
            graphs = grow(arrays, policy, chunk_size if attempt else wanted, size, draw)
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


def seen_techniques(space: Space, names: Iterable[str]) -> list[str]:
    """As parents, which is what graphs hold."""
    found = list(dict.fromkeys(map(parent_of, named_techniques(space.attack, names, "take as seen"))))
    if absent := [technique for technique in found if technique not in space.techniques]:
        raise InputError(f"cannot take as seen {absent[0]}: it is on none of the chosen platforms or stages.")
    return found


def holding(space: Space, seen: Sequence[str], policy: MovePolicy) -> MovePolicy:
    """`policy`, without the moves that leave too few slots to reach all of `seen`."""
    if not seen:
        return policy
    is_seen = np.array([space.nodes_of(technique) for technique in seen])  # [seen, node]
    in_tactic = is_seen @ space.node_by_tactic > 0
    # between[a, b]: the fewest other nodes on a way from tactic a to tactic b
    between, toll = np.where(space.allowed[:-1], 0, np.inf), in_tactic.sum(0) == 0
    for via in range(space.tactics):
        between = np.minimum(between, between[:, via, None] + toll[via] + between[via])
    helpers = np.where(in_tactic, between[:, None], np.inf).min(2)  # [tactic, seen]
    helpers = np.vstack([helpers, np.full(len(seen), np.inf)])  # An empty slot leads nowhere.
    columns = [space.techniques.index(technique) for technique in seen]

    def restricted(graphs: Graphs, moves: Moves) -> Logits:
        missing = ~space.techniques_in(graphs)[:, columns][moves.rows] & ~is_seen.T[moves.nodes]
        nearest = helpers[space.tactics_in(graphs)].min(1)[moves.rows]
        detour = np.where(missing, np.minimum(nearest, helpers[space.arrays.tactic_of[moves.nodes]]), 0).max(
            1
        )
        empty = (graphs.nodes == NONE).sum(1)[moves.rows] - (moves.heads == NONE)
        return np.where(missing.sum(1) + detour <= empty, policy(graphs, moves), np.float32(-np.inf))

    return restricted


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@inlined
def moves_from(
    arrays: SpaceArrays, nodes: Ints, steps: Any, tail: int, heads: Ints, found: Ints, at: int
) -> int:
    """Write the legal moves from the slot `tail` into `heads` and `found` from `at`, and return their end."""
    weights = arrays.weights[NONE if tail == NONE else arrays.tactic_of[nodes[tail]]]
    for tactic in range(len(weights)):
        if weights[tactic] > 0:
            for node in range(arrays.starts[tactic], arrays.starts[tactic + 1]):
                head = NONE
                for slot in range(len(nodes)):
                    if nodes[slot] == NONE:
                        break
                    if arrays.technique_of[nodes[slot]] == arrays.technique_of[node]:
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
def _legal_moves(arrays: SpaceArrays, nodes: Ints, steps: Any) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    counts, widest = np.zeros(len(nodes), np.int64), 0
    for row in range(len(nodes)):
        for node in nodes[row]:
            counts[row] += node != NONE
        widest += max(counts[row], 1) * len(arrays.tactic_of)
    starts = np.zeros(len(nodes) + 1, np.int64)
    rows, tails = np.empty(widest, np.int64), np.empty(widest, np.int64)
    heads, found = np.empty(widest, np.int64), np.empty(widest, np.int64)
    end = 0
    for row in range(len(nodes)):
        for tail in range(0 if counts[row] else NONE, counts[row]):
            first, end = end, moves_from(arrays, nodes[row], steps[row], tail, heads, found, end)
            for move in range(first, end):
                rows[move], tails[move] = row, tail
        starts[row + 1] = end
    return starts, rows[:end], tails[:end], heads[:end], found[:end]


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
