"""The two ways to thin a dense graph, and how much of it their sparse graphs give back when merged."""

from typing import get_args

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.estimates import Estimate, estimate_of
from counterplay.graphs.material import EXAMPLES_A_SOURCE
from counterplay.graphs.model import Thinning
from counterplay.graphs.results import merge_graphs
from counterplay.graphs.sources import dense_graphs, software_of
from counterplay.graphs.space import build_space
from counterplay.graphs.thinning import whole_examples
from counterplay.knowledge.attack import Attack


class ThinningScore(msgspec.Struct, frozen=True):
    """Means over the software that gives six nodes."""

    thinning: str
    software: int
    tactics: Estimate  # in one sparse graph
    late: Estimate  # the share of sparse graphs that reach one of the last four tactics
    recovered: Estimate  # the share of the software's techniques in the merger of its sparse graphs


def compare_thinnings(attack: Attack, seed: int) -> list[ThinningScore]:
    space, scores = build_space(attack), []
    sources = dense_graphs(space, software_of(attack))
    for thinning in get_args(Thinning):
        draw = np.random.default_rng(seed)
        graphs, of = whole_examples(space, sources, defaults.GRAPH_NODES, EXAMPLES_A_SOURCE, thinning, draw)
        facts = []
        for source in np.unique(of):
            own = graphs.take(of == source)
            tactics, merged = space.tactics_in(own), merge_graphs(space.records(own))
            whole = set(space.rules.technique_of[sources[source].holds].tolist())
            facts.append(
                [
                    np.mean([len(set(row)) for row in tactics.tolist()]),
                    (tactics.max(1) >= space.tactics - 4).mean(),
                    len({node.technique for node in merged.nodes}) / len(whole),
                ]
            )
        scores.append(ThinningScore(thinning, len(facts), *map(estimate_of, np.array(facts).T)))
    return scores
