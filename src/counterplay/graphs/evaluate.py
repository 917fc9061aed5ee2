"""A generator's graphs against the floor, and against real graphs that it never saw."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import require_range
from counterplay.core.estimates import Estimate, estimate_of, pair_estimate, ratio_estimate
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import DeviceName
from counterplay.graphs import measures
from counterplay.graphs.floor import detection_floor
from counterplay.graphs.generate import GraphGenerator
from counterplay.graphs.growth import grow_many
from counterplay.graphs.model import GraphModel, check_size
from counterplay.graphs.results import GraphEvaluation, Similarity
from counterplay.graphs.space import Graphs, Space, detection_rates
from counterplay.graphs.training_data import FEW_SOURCES, FIFTHS, Examples, Part, TrainingData
from counterplay.knowledge.attack import Attack
from counterplay.knowledge.coverage import Coverage

PAIRED = defaults.PAIRED_GRAPHS
MOST_COMPARED = 10_000


@checked
def evaluate_generator(
    coverage: Coverage,
    count: int = defaults.EVALUATED_GRAPHS,
    *,
    nodes: int | None = None,
    stealth: float | None = None,
    model: GraphModel | None = None,
    temperature: float | None = None,
    later: Attack | None = None,
    device: DeviceName = "auto",
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> GraphEvaluation:
    """Measure how stealthy, varied and realistic a generator's graphs are.

    They are compared with graphs from the fifth of ATT&CK's software that no training sees.

    Args:
        coverage: The chance of detecting each technique.
        count: The number of graphs to draw, from 10 to 10,000.
        nodes: The number of nodes in each graph, from 2 to 20; by default the number that the model was
            trained for.
        stealth: From 0, realism alone, to 1, low detection alone; by default 0.7. A model from `train_gcdq`
            takes `temperature` instead.
        model: A trained generator; by default the built-in one, which serves any coverage.
        temperature: For a model from `train_gcdq`. A higher one gives more varied graphs, which are detected
            more often. By default it is the one that the training chose.
        later: A later release of ATT&CK than the coverage's. The graphs are then compared with the software
            that it added.
        device: Where PyTorch runs: "cpu", "cuda", or "auto" for a GPU if there is one.
        seed: The same seed gives the same result.
        workers: The number of threads; by default one for each core. The result does not depend on it.
        progress: Called with a description of the work and the share of it that is done.

    Returns:
        The measures of the generated graphs, beside those of real training graphs.
    """
    require_range("the count", count, 10, MOST_COMPARED)
    generator = GraphGenerator.of(model, coverage, stealth=stealth, temperature=temperature, device=device)
    data, space = generator.data, generator.data.space
    size = generator.model.settings.nodes if nodes is None else nodes
    check_size(size)
    floor = detection_floor(space, generator.detection, size)
    known: tuple[Part, ...] = FIFTHS if later else ("training", "validation")
    # A model from another release may have learnt from the training part of the added software.
    unlearnt: tuple[Part, ...] = (
        FIFTHS if generator.model.attack == coverage.attack.title else ("validation", "test")
    )
    held_out = data.later_examples(later, unlearnt, size) if later else data.examples("test", size)
    training = data.examples("training", size)
    graphs = grow_many(space.arrays, generator.policy(size, known), count, size, seed, workers, progress)
    progress("Comparing graphs", 0)
    draw, sources = np.random.default_rng(seed), len(set(held_out.sources.tolist()))
    keys, trained_on = graphs.keys(), set(training.graphs.keys())
    sample, paired = Examples(graphs, np.arange(count)), held_out.sample(PAIRED, draw)
    too_few = (
        [f"Only {sources} real sources are held out, so the measures of similarity are rough."]
        if sources < FEW_SOURCES
        else []
    )
    return GraphEvaluation(
        count=count,
        nodes=size,
        stealth=generator.stealth,
        temperature=generator.temperature,
        detection=estimate_of(detection_rates(graphs, generator.detection)),
        floor=floor,
        diversity=measures.diversity_among(keys, PAIRED),
        diversity_of_all=measures.diversity_among(keys, count),
        technique_diversity=measures.diversity_among(
            [row.tobytes() for row in space.techniques_in(graphs)], PAIRED
        ),
        discriminator=_discriminator(generator, graphs),
        memorised=estimate_of([float(key in trained_on) for key in keys]) if generator.model.rounds else None,
        within_one_source=within_one_source(data, known, sample),
        held_out_within_one_source=within_one_source(data, known, held_out),
        held_out_sources=sources,
        generated=similarity(space, sample, held_out, paired),
        real=similarity(space, training.sample(count, draw), held_out, paired),
        notes=(*generator.notes, *too_few),
    )


def similarity(space: Space, sample: Examples, real: Examples, paired: Examples) -> Similarity:
    """`paired` holds the real graphs for the slow measures, which take the first 176 of the sample."""
    from counterplay.graphs.learn.classifier import classifier_auc

    first = sample.graphs.take(slice(PAIRED))
    edits, norms = (
        measures.edit_distance(space, first, paired.graphs),
        measures.frobenius(first, paired.graphs),
    )

    def mean(values: NDArray[Any]) -> Estimate:
        return pair_estimate(values, sample.sources[:PAIRED], paired.sources)

    return Similarity(
        jaccard=pair_estimate(
            measures.jaccard(space, sample.graphs, real.graphs), sample.sources, real.sources
        ),
        edit_distance=mean(edits[1]),
        frobenius=mean(norms[1]),
        spectral_distance=mean(measures.spectral_distance(first, paired.graphs)),
        edit_distance_gap=float((edits[1] - edits[0]).mean()),
        frobenius_gap=float((norms[1] - norms[0]).mean()),
        technique_distance=measures.technique_distance(space, sample, real),
        shape_distance=measures.shape_distance(sample, real),
        auc=classifier_auc(space, real.sample(sample.graphs.total, np.random.default_rng(0)), sample),
    )


def within_one_source(data: TrainingData, known: Collection[Part], sample: Examples) -> Estimate:
    holds = np.array([source.holds for source in data.sources(known)])
    source = np.unique(sample.sources, return_inverse=True)[1]
    return ratio_estimate(
        np.bincount(source, holds.T[sample.graphs.nodes].min(1).max(1)), np.bincount(source)
    )


def _discriminator(generator: GraphGenerator, graphs: Graphs) -> Estimate | None:
    if not generator.model.rounds:
        return None
    from counterplay.graphs.learn.discriminator import stored_discriminator

    return stored_discriminator(generator.model, generator.data.space).mean_reward(graphs)
