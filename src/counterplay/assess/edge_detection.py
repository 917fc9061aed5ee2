"""Where coverage meets the network: an edge with a technique alerts as that technique does."""

from collections.abc import Mapping

import msgspec
import numpy as np

from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats, Ints
from counterplay.core.errors import listed, quoted
from counterplay.decoys.network import Network
from counterplay.knowledge.attack import technique_ids_in
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.remap import live_ids


@checked
def with_coverage(network: Network, coverage: Coverage) -> Network:
    """Each edge with a technique, and no detection of its own, takes that technique's chance of an alert."""
    return EdgeTechniques(network, coverage).network_under(coverage.detection)


class EdgeTechniques:
    def __init__(self, network: Network, coverage: Coverage) -> None:
        self.network = network
        texts: dict[str, int] = {"": 0}
        own = [0.0 if edge.detection_from == "coverage" else edge.detection for edge in network.edges]
        self._text_of = np.array(
            [
                0
                if chance or edge.detection_from == "network"
                else texts.setdefault(edge.technique, len(texts))
                for edge, chance in zip(network.edges, own, strict=True)
            ],
            np.int64,
        )
        self._own = np.array(own, np.float64)
        found = [[live_ids(coverage.attack, id_) for id_ in technique_ids_in(text)] for text in texts]
        # The attacker takes the least detected. One that we do not know may be that.
        self.choices = [[id_ for ids in each for id_ in ids] if all(each) else [] for each in found]
        unknown = [quoted(text) for text, ids in zip(texts, self.choices, strict=True) if text and not ids]
        taken = int(np.array(list(map(bool, self.choices)))[self._text_of].sum())
        kept = sum(bool(edge.technique) for edge in network.edges) - np.count_nonzero(self._text_of)
        notes = (
            (taken, f"Edges that take their detection from the coverage: {taken:,}."),
            (kept, f"Edges with a technique that keep the detection which the network states: {kept:,}."),
            (unknown, f"Techniques of edges that are no live ID, so never detected: {listed(unknown)}."),
        )
        self.notes = tuple(note for applies, note in notes if applies)

    def detection(self, chances: Mapping[str, float]) -> Floats:
        """Of each edge."""
        by_text = np.array([min((chances[id_] for id_ in ids), default=0.0) for ids in self.choices])
        return np.asarray(np.maximum(self._own, by_text[self._text_of]))

    def techniques_on(self, edges: Ints) -> list[str]:
        return sorted({id_ for text in np.unique(self._text_of[edges]) for id_ in self.choices[text]})

    def network_under(self, chances: Mapping[str, float]) -> Network:
        edges = (
            edge
            if chance == edge.detection
            else msgspec.structs.replace(edge, detection=chance, detection_from="coverage")
            for edge, chance in zip(self.network.edges, self.detection(chances).tolist(), strict=True)
        )
        return msgspec.structs.replace(
            self.network, edges=tuple(edges), notes=(*self.network.notes, *self.notes)
        )
