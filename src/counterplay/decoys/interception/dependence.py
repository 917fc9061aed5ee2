"""A chance of a miss for each arc, whose product along any route is at least the chance of missing it all.

Edges that take their detection from the coverage share the team's level, and those of one technique share
more. Given both, they are independent. Hoelder's inequality, once for each, bounds the mean of a product
by a product of norms. The exponents come from the routes alone, and never from the chances, so that a better
detection cannot raise a loss.
"""

from functools import lru_cache

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri

from counterplay.core.arrays import Floats, Ints
from counterplay.core.columns import Column
from counterplay.core.text import counted
from counterplay.decoys.interception.game_graph import GameGraph
from counterplay.decoys.interception.route_counts import RouteCounts
from counterplay.decoys.network import Network, TechniqueTag
from counterplay.knowledge.measured import measured

# Exponents are rounded up to these, so that few norms are worked out and parallel arcs stay alike.
EXPONENTS = np.concatenate([np.arange(1, 4, 0.25), np.arange(4, 17), 20 * 1.25 ** np.arange(24), [np.inf]])
# Each group of techniques takes a pass over the arcs. To count several techniques as one is safe.
FEWEST_GROUPS, ARCS_IN_ALL_PASSES = 4, 8_000_000

_STEP = 0.2
_NODES = np.arange(-7, 13, _STEP)  # of a standard normal variable, where more means more misses
_WEIGHTS = _STEP * np.exp(-(_NODES**2) / 2) / np.sqrt(2 * np.pi)
_BEYOND = float(ndtr(-_NODES[-1]))  # counted as a sure miss


class Misses:
    """Arcs that are alike in tag, detection and exponents form a class, which has one bound."""

    def __init__(self, graph: GameGraph, network: Network) -> None:
        edges, self._edge_of = network.columns, graph.edge_of
        self._is_dependent = edges.detection_from.mask("coverage".__eq__)[graph.edge_of]
        self._class_of = np.full(len(graph.edge_of), -1)
        self._classes: list[tuple[int, float, float, float]] = []  # an edge, level, repeats, steps
        if not self._is_dependent.any():
            return
        dependent = graph.edge_of[self._is_dependent]
        known = {tag.text: tag for tag in network.tags}
        tags = edges.technique.take(dependent).compacted()
        tagged = tags.mapped(lambda text: known.get(text, TechniqueTag(text, (), measured().level_and_scale)))
        repeats, steps = _exponents(RouteCounts(graph, self._is_dependent, len(network.nodes)), tagged)
        keys = tags.codes.astype(np.int64) * len(edges.detection.values) + edges.detection.codes[dependent]
        keys = (keys * len(EXPONENTS) + repeats) * len(EXPONENTS) + steps
        distinct = np.unique(keys)
        self._class_of[self._is_dependent] = class_of = np.searchsorted(distinct, keys)
        members = np.empty(len(distinct), np.int64)
        members[class_of] = np.arange(len(keys))
        self._classes = [
            (dependent[at], tagged[at].level, EXPONENTS[repeats[at]], EXPONENTS[steps[at]])
            for at in members.tolist()
        ]

    def on(self, arcs: Ints | slice, detection: Floats) -> Floats:
        """`detection` is of each edge, and must be the same throughout a class."""
        class_of, repeat = self._class_of[arcs], measured().repeat
        bounds = np.zeros(len(self._classes) + 1)  # The last is for arcs that depend on no other.
        for at in np.flatnonzero(np.bincount(class_of + 1)[1:]).tolist():
            edge, level, repeats, steps = self._classes[at]
            bounds[at] = bounded_miss(detection[edge], level, max(repeat, level), repeats, steps)
        return np.asarray(np.maximum(1 - detection[self._edge_of[arcs]], bounds[class_of]))

    def notes(self, detection: Floats) -> list[str]:
        if all(steps == 1 for *_, steps in self._classes):
            return []
        note = (
            "A team that misses one step tends to miss the next, above all by the same technique. So edges "
            "that take their detection from the coverage count for less where a route can cross several, "
            "and each loss is an upper bound."
        )
        stated, missed = detection[self._edge_of], self.on(slice(None), detection)
        if (is_lowered := missed > 1 - stated).any():
            edges = counted(int(np.count_nonzero(np.bincount(self._edge_of[is_lowered]))), "edge")
            before, after = stated[is_lowered].mean(), 1 - missed[is_lowered].mean()
            note += f" On {edges}, an average chance of {before:.0%} counts as {after:.0%}."
        return [note]


def _exponents(routes: RouteCounts, tags: Column[TechniqueTag]) -> tuple[Ints, Ints]:
    """Each dependent arc's positions in `EXPONENTS`: among those of its technique, and among all."""
    steps = routes.exponents(np.ones(len(tags), np.bool_))
    ids = sorted({id_ for tag in tags.values for id_ in tag.techniques})
    groups = min(max(len(ids), 1), max(FEWEST_GROUPS, ARCS_IN_ALL_PASSES // routes.arcs))
    repeats = np.ones(len(tags))
    for group in (set(ids[first::groups]) for first in range(groups)):
        # The attacker may take any technique of an edge, and one that we do not know may be any.
        is_in = np.array([not tag.techniques or not group.isdisjoint(tag.techniques) for tag in tags.values])
        is_in = is_in[tags.codes]
        repeats[is_in] = np.maximum(repeats[is_in], steps if is_in.all() else routes.exponents(is_in))
    return np.searchsorted(EXPONENTS, np.minimum(repeats, steps)), np.searchsorted(EXPONENTS, steps)


@lru_cache(2**14)
def bounded_miss(detection: float, level: float, repeat: float, repeats: float, steps: float) -> float:
    """The `steps`-norm, over the team's level, of the `repeats`-norm of a miss, over its technique's."""
    if steps == 1 or detection in (0, 1):
        return 1 - detection
    if steps == np.inf:
        return 1.0
    given_level = _missed_given_level(detection, level, repeat, repeats)
    return min(float((given_level**steps @ _WEIGHTS + _BEYOND) ** (1 / steps)), 1.0)


@lru_cache(2**12)
def _missed_given_level(detection: float, level: float, repeat: float, repeats: float) -> Floats:
    missed = np.exp(repeats * _log_missed(detection, level, repeat)) @ _WEIGHTS + _BEYOND
    return np.asarray(missed ** (1 / repeats))


@lru_cache(2**4)
def _log_missed(detection: float, level: float, repeat: float) -> Floats:
    """[the team's level, its level at the technique]"""
    shared = level**0.5 * _NODES[:, None] + (repeat - level) ** 0.5 * _NODES
    return np.asarray(log_ndtr((shared - ndtri(detection)) / (1 - repeat) ** 0.5))
