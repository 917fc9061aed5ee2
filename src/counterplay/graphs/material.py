"""What a generator learns from, and is held against."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from counterplay.core.errors import InputError
from counterplay.graphs.model import Conditioned, Gcdq, Thinning
from counterplay.graphs.order import learn_order
from counterplay.graphs.results import Incident, Order
from counterplay.graphs.sources import Dense, Part, dense_graphs, part_of, software_of
from counterplay.graphs.space import Space, build_space
from counterplay.graphs.thinning import Examples, whole_examples
from counterplay.knowledge.attack import Actor, Attack

EXAMPLES_A_SOURCE, FEW_SOURCES = 16, 20


@dataclass(frozen=True)
class Material:
    space: Space
    order: Order | None
    incidents: tuple[Incident, ...]
    thinning: Thinning

    @classmethod
    def for_training(
        cls, attack: Attack, settings: Conditioned | Gcdq, incidents: Sequence[Incident]
    ) -> Material:
        if settings.order == "learned" and not incidents:
            raise InputError("a learned order needs incidents to learn from. Pass them with `incidents=`.")
        order = learn_order(incidents, attack).order if settings.order == "learned" else None
        return cls(build_space(attack, order), order, tuple(incidents), settings.thinning)

    def sources(self, parts: Collection[Part]) -> list[Dense]:
        """Incidents count as training."""
        software = self._software(self.space.attack, parts)
        return dense_graphs(self.space, software, self.incidents if "training" in parts else ())

    def examples(self, part: Part, size: int) -> Examples:
        """The same on every call, so that a generated graph can be looked up among them."""
        return self._thinned(self.sources([part]), size)

    def later_examples(self, later: Attack, parts: Collection[Part], size: int) -> Examples:
        """From the software that `later` added, without the techniques that it added."""
        known = self.space.attack
        software = [actor for actor in self._software(later, parts) if actor.id not in known.actors]
        if later.domain != known.domain or not software:
            raise InputError(
                f"{later.title} is no later release of {known.title}. Pass an earlier one with `attack=`."
            )
        return self._thinned(dense_graphs(self.space, software), size)

    def notes(self, size: int) -> tuple[str, ...]:
        """On how much there is to learn from."""
        used = set(self.examples("training", size).sources.tolist())
        drawn = sum(bool(incident.edges) for incident in self.incidents)
        software = len(self._software(self.space.attack, ["training"]))
        fitting = sum(at >= software for at in used)
        notes = [f"Only {len(used)} training sources give graphs of {size} nodes."] * (
            len(used) < FEW_SOURCES
        )
        if fitting < drawn:
            mend = "" if self.order else " More would under `order='learned'`."
            notes.append(f"{fitting} of {drawn} incidents give valid graphs of {size} nodes.{mend}")
        return tuple(notes)

    def _software(self, attack: Attack, parts: Collection[Part]) -> list[Actor]:
        """Software that an incident is named after has been learnt from, so it counts as training."""
        words = {word for incident in self.incidents for word in incident.name.casefold().split()}
        return [
            actor
            for actor in software_of(attack)
            if ("training" if actor.name.casefold() in words else part_of(actor.id)) in parts
        ]

    def _thinned(self, sources: list[Dense], size: int) -> Examples:
        return whole_examples(
            self.space, sources, size, EXAMPLES_A_SOURCE, self.thinning, np.random.default_rng(size)
        )
