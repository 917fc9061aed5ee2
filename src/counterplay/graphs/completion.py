"""Graphs that must hold techniques that were seen."""

from collections.abc import Iterable, Sequence

import numpy as np

from counterplay.core.errors import InputError
from counterplay.graphs.batch import NONE, Graphs
from counterplay.graphs.growth import Logits, Moves, Policy
from counterplay.graphs.space import Space
from counterplay.knowledge.attack import parent_of
from counterplay.knowledge.remap import named_techniques


def seen_techniques(space: Space, names: Iterable[str]) -> list[str]:
    """As parents, which is what graphs hold."""
    found = list(dict.fromkeys(map(parent_of, named_techniques(space.attack, names, "take as seen"))))
    if absent := [technique for technique in found if technique not in space.techniques]:
        raise InputError(f"cannot take as seen {absent[0]}: it is on none of the chosen platforms or stages.")
    return found


def holding(space: Space, seen: Sequence[str], policy: Policy) -> Policy:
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
        detour = np.where(missing, np.minimum(nearest, helpers[space.rules.tactic_of[moves.nodes]]), 0).max(1)
        empty = (graphs.nodes == NONE).sum(1)[moves.rows] - (moves.heads == NONE)
        return np.where(missing.sum(1) + detour <= empty, policy(graphs, moves), np.float32(-np.inf))

    return restricted
