"""Repertoires widened by what similar actors use."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.errors import require_range
from counterplay.knowledge.attack import Actor, Attack


def inferred_techniques(attack: Attack, actors: Sequence[Actor], novelty: float) -> list[tuple[str, ...]]:
    """For each actor, `novelty` times as many techniques as it is known to use, the likeliest first."""
    require_range("the novelty", novelty, 0, 1000)
    known = [actor.id for actor in actors if actor.kind != "layer"]  # A layer is taken as it is drawn.
    if not novelty or not known:
        return [()] * len(actors)
    likeness, order = attack.likeness, list(attack.actors)
    rows = [order.index(id_) for id_ in known]
    used, by_anyone, found = likeness.used[rows], likeness.used.any(0), {}
    for id_, own, scores in zip(known, used, likeness.of_known(rows), strict=True):
        ranked = np.argsort(-scores.round(9), kind="stable")
        ranked = ranked[((own == 0) & by_anyone)[ranked]][: round(novelty * own.sum())]
        found[id_] = tuple(likeness.techniques[at] for at in ranked)
    return [found.get(actor.id, ()) for actor in actors]
