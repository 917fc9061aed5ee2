"""A trained model of either kind, made ready for one coverage."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np
from safetensors.numpy import load

from counterplay.core import defaults
from counterplay.core.arrays import Floats
from counterplay.core.errors import InputError, require_range
from counterplay.core.training.checkpoints import DeviceName
from counterplay.graphs.aim import LEAST_BOOST, MOST_BOOST
from counterplay.graphs.completion import holding
from counterplay.graphs.conditioned import ConditionedPolicy
from counterplay.graphs.growth import Policy, grow_many
from counterplay.graphs.library import Library
from counterplay.graphs.material import Material
from counterplay.graphs.model import Conditioned, Gcdq, GraphModel
from counterplay.graphs.sources import Part
from counterplay.graphs.space import Space, build_space
from counterplay.graphs.sweep import diversity_of
from counterplay.knowledge.attack import built_in_attack
from counterplay.knowledge.coverage import Coverage

BUILT_IN_WEIGHTS = resources.files("counterplay.graphs") / "generator.safetensors"
# The share of repeats grows about as the cube of the power. Large graphs never repeat.
PILOT_GRAPHS, PILOT_REPEATS, PILOT_SEED = 384, 0.083, 2**32
PILOT_ABOVE, PILOT_UP_TO = 0.7, 8  # stealth, and nodes


@cache
def built_in_model() -> GraphModel:
    return GraphModel(
        Conditioned(), built_in_attack().title, None, (), 0.0, load(BUILT_IN_WEIGHTS.read_bytes())
    )


@dataclass(frozen=True)
class Generator:
    model: GraphModel
    material: Material
    detection: Floats  # by node
    stealth: float | None  # the conditioned generator's
    temperature: float | None  # the paper's
    device: DeviceName
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        model: GraphModel | None,
        coverage: Coverage,
        *,
        stealth: float | None,
        temperature: float | None = None,
        device: DeviceName = "auto",
        platforms: tuple[str, ...] = (),
        without: Collection[str] = (),
    ) -> Generator:
        model, notes = model or built_in_model(), []
        space = build_space(coverage.attack, model.order, platforms, without)
        detection = space.by_node(coverage.detection)
        if isinstance(model.settings, Gcdq):
            if stealth is not None or platforms or without:
                raise InputError(
                    "a model of the preset paper takes `temperature=`, not `stealth=` or `platforms=`."
                )
            if tuple(space.nodes) != model.nodes:
                raise InputError(
                    f"the model knows the techniques of {model.attack} alone. Pass that with `attack=`."
                )
            if not np.allclose(detection, model.detection):
                notes.append("The model was trained against another coverage, and evades that one.")
            temperature = model.rounds[-1].knee.temperature if temperature is None else temperature
            require_range("the temperature", temperature, 1e-6, 1e30)
        elif temperature is not None:
            raise InputError("`temperature=` is for a model of the preset paper. Use `stealth=`.")
        else:
            stealth = defaults.STEALTH if stealth is None else stealth
            require_range("the stealth", stealth, 0, 1)
        material = Material(space, model.order, model.incidents, model.settings.thinning)
        return cls(model, material, detection, stealth, temperature, device, tuple(notes))

    def policy(self, size: int, known: Collection[Part], seen: Sequence[str] = ()) -> Policy:
        """The conditioned generator consults the software in the parts `known`."""
        space = self.material.space
        if self.temperature is not None:
            from counterplay.graphs.learn.stored import stored_policy

            return holding(space, seen, stored_policy(self.model, space, self.temperature, self.device))
        evidence = np.zeros(len(space.nodes), np.float32)
        for nodes in map(space.nodes_of, seen):
            evidence[nodes] = 1 / nodes.sum()
        library = Library(space, self.material.sources(known), size, self.material.thinning)
        # Every graph pays for what was seen, so that cost must not steer it.
        detection, stealth = self.detection * (evidence == 0), self.stealth or 0

        def steered(stealth: float, boost: float) -> Policy:
            return holding(
                space,
                seen,
                ConditionedPolicy(self.model.weights, library, detection, stealth, evidence, boost),
            )

        return steered(stealth, _boost(space, steered(1, 1), size) if stealth > PILOT_ABOVE else 1)


def _boost(space: Space, policy: Policy, size: int) -> float:
    """As hard as this coverage lets the generator press before its graphs repeat, judged by a pilot run."""
    if size > PILOT_UP_TO:
        return MOST_BOOST
    pilot = grow_many(space.rules, policy, PILOT_GRAPHS, size, PILOT_SEED, 1)
    return float(np.clip((PILOT_REPEATS / (1.001 - diversity_of(pilot))) ** 0.33, LEAST_BOOST, MOST_BOOST))
