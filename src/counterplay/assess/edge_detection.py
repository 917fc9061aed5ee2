"""Where coverage meets the network: an edge with a technique alerts as that technique does."""

from collections.abc import Mapping

import msgspec
import numpy as np

from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats, Ints
from counterplay.core.columns import Column
from counterplay.core.errors import listed, quoted
from counterplay.decoys.network import Network, TechniqueTag
from counterplay.knowledge.attack import technique_ids_in
from counterplay.knowledge.coverage import Coverage, correlations
from counterplay.knowledge.platforms import on_main_platforms
from counterplay.knowledge.remap import live_ids


@checked
def with_coverage(network: Network, coverage: Coverage) -> Network:
    """Give each edge that has a technique, and no detection of its own, that technique's chance of an alert.

    Each edge shows the chance as the coverage gives it. The games allow for misses that go together.

    Args:
        network: The network, or a NetworkX graph.
        coverage: The chance that each technique is detected. Of an edge's several, the least counts.

    Returns:
        A copy of the network, with notes on how many edges changed.
    """
    coverage = on_main_platforms(coverage)
    return EdgeTechniques(network, coverage).network_under(coverage.detection)


class EdgeTechniques:
    def __init__(self, network: Network, coverage: Coverage) -> None:
        self.network = network
        edges = network.columns
        self._own = np.where(edges.detection_from.mask("coverage".__eq__), 0.0, edges.detection.floats())
        is_own = (self._own != 0) | edges.detection_from.mask("network".__eq__)
        taking = edges.technique.with_value(is_own, "").compacted()
        texts, self._text_of = taking.values, taking.codes
        found = [[live_ids(coverage.attack, id_) for id_ in technique_ids_in(text)] for text in texts]
        # The attacker takes the least detected. One that we do not know may be that.
        self.choices = [[id_ for ids in each for id_ in ids] if all(each) else [] for each in found]
        unknown = [quoted(text) for text, ids in zip(texts, self.choices, strict=True) if text and not ids]
        self._tags = tuple(
            TechniqueTag(text, tuple(ids), max(correlations(coverage, ids)))
            for text, ids in zip(texts, self.choices, strict=True)
            if ids
        )
        self._is_taking = Column(self.choices, self._text_of).mask()
        taken = int(self._is_taking.sum())
        kept = int((edges.technique.mask() & is_own).sum())
        notes = (
            (taken, f"Edges that take their detection from the coverage: {taken:,}."),
            (kept, f"Edges with a technique that keep the detection which the network states: {kept:,}."),
            (unknown, f"Techniques of edges that are no live ID, so never detected: {listed(unknown)}."),
        )
        self.notes = tuple(note for applies, note in notes if applies)

    def detection(self, chances: Mapping[str, float]) -> Floats:
        """Of each edge."""
        return np.asarray(np.maximum(self._own, self._by_coverage(chances).floats()))

    def techniques_on(self, edges: Ints) -> list[str]:
        return sorted({id_ for text in np.unique(self._text_of[edges]) for id_ in self.choices[text]})

    def network_under(self, chances: Mapping[str, float]) -> Network:
        edges = self.network.columns
        # Even a chance of 0 is marked, so that the bound on a route keeps its form as the chance rises.
        is_changed = self._is_taking | edges.detection_from.mask("coverage".__eq__)
        edges = edges.replace(
            detection=edges.detection.overlaid(is_changed, self._by_coverage(chances).take(is_changed)),
            detection_from=edges.detection_from.with_value(is_changed, "").with_value(
                self._is_taking, "coverage"
            ),
        )
        notes = (*self.network.notes, *self.notes)
        return msgspec.structs.replace(self.network, edges=edges, notes=notes, tags=self._tags)

    def _by_coverage(self, chances: Mapping[str, float]) -> Column[float]:
        least = [float(min((chances[id_] for id_ in ids), default=0.0)) for ids in self.choices]
        return Column(least, self._text_of)
