"""What a generator learns from, and is held against."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from counterplay.chains.graphs.graph import Incident
from counterplay.chains.graphs.model import Conditioned, Gcdq
from counterplay.chains.graphs.order import Order, learn_order
from counterplay.chains.graphs.sources import Dense, Part, dense_graphs, part_of, software_of
from counterplay.chains.graphs.space import Space, build_space
from counterplay.chains.graphs.thinning import Examples, Thinning, whole_examples
from counterplay.core.errors import InputError
from counterplay.knowledge.attack import Attack

EXAMPLES_A_SOURCE = 16


@dataclass(frozen=True)
class Material:
    space: Space
    order: Order | None
    incidents: tuple[Incident, ...]
    thinning: Thinning

    @classmethod
    def for_training(
        cls, attack: Attack, settings: Conditioned | Gcdq, incidents: Sequence[Incident]
    ) -> "Material":
        settings.check()
        if settings.order == "learned" and not incidents:
            raise InputError("a learned order needs incidents to learn from. Pass them with --flows.")
        order = learn_order(incidents, attack).order if settings.order == "learned" else None
        return cls(build_space(attack, order), order, tuple(incidents), settings.thinning)

    def sources(self, parts: Collection[Part]) -> list[Dense]:
        """Incidents count as training."""
        software = [actor for actor in software_of(self.space.attack) if part_of(actor.id) in parts]
        return dense_graphs(self.space, software, self.incidents if "training" in parts else ())

    def examples(self, part: Part, size: int) -> Examples:
        """The same on every call, so that a generated graph can be looked up among them."""
        return self._thinned(self.sources([part]), size)

    def later_examples(self, later: Attack, size: int) -> Examples:
        """From the software that `later` added, without the techniques that it added."""
        known = self.space.attack
        software = [actor for actor in software_of(later) if actor.id not in known.actors]
        if later.domain != known.domain or not software:
            raise InputError(
                f"{later.title} is no later release of {known.title}. Pass an earlier one with --attack."
            )
        return self._thinned(dense_graphs(self.space, software), size)

    def _thinned(self, sources: list[Dense], size: int) -> Examples:
        return whole_examples(
            self.space, sources, size, EXAMPLES_A_SOURCE, self.thinning, np.random.default_rng(size)
        )
