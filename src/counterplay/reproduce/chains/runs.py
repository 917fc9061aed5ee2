"""The experiments of `reproduce chains` that score a generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from counterplay.core.estimates import Estimate, estimate_of
from counterplay.core.progress import Progress
from counterplay.core.training.checkpoints import DeviceName
from counterplay.graphs.evaluate import PAIRED, evaluate_generator
from counterplay.graphs.generator import Generator
from counterplay.graphs.growth import grow_many
from counterplay.graphs.model import GraphModel
from counterplay.graphs.results import GraphEvaluation
from counterplay.graphs.space import build_space
from counterplay.graphs.sweep import diversity_among
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Coverage, coverage_from_scores

PAPERS_TEMPERATURES = (0.025, 0.01, 0.005)
PAPERS_DIVERSITY = 0.966
RANDOM = 1e30  # a temperature at which every move is as likely
FINE_SWEEP = np.geomspace(0.01, 0.04, 15).round(4).tolist()
VARIANTS: dict[str, dict[str, Any]] = {
    "alpha 1 = 0.3": {"discriminator_weight": 0.3},
    "alpha 1 = 0.3, both judges": {"discriminator_weight": 0.3, "discriminator": "both"},
    "alpha 1 = 0.3, both judges, together": {
        "discriminator_weight": 0.3,
        "discriminator": "both",
        "schedule": "together",
    },
}


class Row(msgspec.Struct, frozen=True):
    label: str
    draws: tuple[GraphEvaluation, ...]  # one for each draw of the detection rates

    def over_draws(self, measure: Callable[[GraphEvaluation], float | None]) -> Estimate:
        return estimate_of(np.array([measure(at) for at in self.draws], np.float64))


def random_coverage(attack: Attack, seed: int, draw: int) -> Coverage:
    """Each parent technique's rate is uniform from 0 to 1, as in the paper."""
    techniques = build_space(attack).techniques
    rates = np.random.default_rng([seed, draw]).random(len(techniques))
    return coverage_from_scores(dict(zip(techniques, rates.tolist(), strict=True)), attack=attack)


@dataclass(frozen=True)
class Runs:
    count: int
    device: DeviceName
    seed: int
    progress: Progress

    def score(self, coverage: Coverage, model: GraphModel | None, **options: Any) -> GraphEvaluation:
        return evaluate_generator(
            coverage, self.count, model=model, device=self.device, seed=self.seed, **options
        )

    def table_one(self, coverages: list[Coverage], models: list[GraphModel]) -> list[Row]:
        def row(label: str, rounds: int, temperature: Callable[[Coverage, GraphModel], float | None]) -> Row:
            self.progress(f"Scoring round {label}", 1)
            early = [msgspec.structs.replace(model, rounds=model.rounds[:rounds]) for model in models]
            pairs = zip(coverages, early, strict=True)
            return Row(
                label, tuple(self.score(at, model, temperature=temperature(at, model)) for at, model in pairs)
            )

        def always(temperature: float | None) -> Callable[[Coverage, GraphModel], float | None]:
            return lambda _coverage, _model: temperature

        return [
            row("0, random", 1, always(RANDOM)),
            *(row(f"{done}, {at:g}", done, always(at)) for done in (1, 2) for at in PAPERS_TEMPERATURES),
            row("2, the knee", 2, always(None)),
            row("2, as diverse as the paper", 2, self._coldest_diverse),
        ]

    def _coldest_diverse(self, coverage: Coverage, model: GraphModel) -> float:
        """Chosen on other graphs than those that are then scored."""
        for temperature in FINE_SWEEP:
            generator = Generator.of(
                model, coverage, stealth=None, temperature=temperature, device=self.device
            )
            size, rules = model.settings.nodes, generator.material.space.rules
            graphs = grow_many(rules, generator.policy(size, ()), 2 * self.count, size, self.seed + 1, None)
            if diversity_among(graphs.keys(), PAIRED).mean >= PAPERS_DIVERSITY:
                break
        return float(temperature)
