"""The experiments on generated graphs: Table 1, the paper's variants, and the two ways of thinning."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.estimates import estimate_of
from counterplay.core.progress import Progress
from counterplay.core.training.checkpoints import DeviceName
from counterplay.graphs.evaluate import PAIRED, evaluate_generator
from counterplay.graphs.generate import GraphGenerator
from counterplay.graphs.growth import grow_many
from counterplay.graphs.measures import diversity_among
from counterplay.graphs.model import GraphModel, Thinning
from counterplay.graphs.results import GraphEvaluation, merge_graphs
from counterplay.graphs.space import build_space
from counterplay.graphs.training_data import EXAMPLES_A_SOURCE, dense_graphs, software_of, whole_examples
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Coverage, coverage_from_scores
from counterplay.reproduce.chains.results import Row, ThinningScore

PAPERS_TEMPERATURES = (0.025, 0.01, 0.005)
PAPERS_DIVERSITY = 0.966
RANDOM = 1e30  # a temperature at which every move is as likely
FINE_SWEEP = np.geomspace(0.01, 0.04, 15).round(4).tolist()
VARIANTS: dict[str, dict[str, Any]] = {
    "alpha 1 = 0.3": {"discriminator_weight": 0.3},
    "alpha 1 = 0.3, both discriminators": {"discriminator_weight": 0.3, "discriminator": "both"},
    "alpha 1 = 0.3, both discriminators, together": {
        "discriminator_weight": 0.3,
        "discriminator": "both",
        "schedule": "together",
    },
}


def random_coverage(attack: Attack, seed: int, draw: int) -> Coverage:
    """Each parent technique's rate is uniform from 0 to 1, as in the paper."""
    techniques = build_space(attack).techniques
    rates = np.random.default_rng([seed, draw]).random(len(techniques))
    return coverage_from_scores(dict(zip(techniques, rates.tolist(), strict=True)), attack=attack)


@dataclass(frozen=True)
class Scorer:
    """Evaluates generators, all with the same number of graphs and the same seed."""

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
            generator = GraphGenerator.of(
                model, coverage, stealth=None, temperature=temperature, device=self.device
            )
            size, arrays = model.settings.nodes, generator.data.space.arrays
            graphs = grow_many(arrays, generator.policy(size, ()), 2 * self.count, size, self.seed + 1, None)
            if diversity_among(graphs.keys(), PAIRED).mean >= PAPERS_DIVERSITY:
                break
        return float(temperature)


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
            whole = set(space.arrays.technique_of[sources[source].holds].tolist())
            facts.append(
                [
                    np.mean([len(set(row)) for row in tactics.tolist()]),
                    (tactics.max(1) >= space.tactics - 4).mean(),
                    len({node.technique for node in merged.nodes}) / len(whole),
                ]
            )
        scores.append(ThinningScore(thinning, len(facts), *map(estimate_of, np.array(facts).T)))
    return scores
