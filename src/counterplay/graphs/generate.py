"""Synthetic attack graphs for a coverage, beside the exact floor of their detection."""

from collections.abc import Iterable

import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, listed, require_range
from counterplay.core.estimates import estimate_of
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import DeviceName
from counterplay.graphs.batch import Graphs
from counterplay.graphs.completion import seen_techniques
from counterplay.graphs.floor import detection_floor
from counterplay.graphs.generator import Generator
from counterplay.graphs.growth import grow_many
from counterplay.graphs.model import GraphModel, check_size
from counterplay.graphs.results import Generated, SyntheticGraph
from counterplay.graphs.sources import FIFTHS
from counterplay.graphs.space import Space, detection_rates
from counterplay.graphs.sweep import diversity_of
from counterplay.knowledge.attack import UNSCORED_TACTICS, find_platforms, parent_of
from counterplay.knowledge.coverage import Coverage

MOST_GRAPHS = 1_000_000


@checked
def generate_graphs(
    coverage: Coverage,
    count: int = defaults.GRAPHS,
    *,
    nodes: int | None = None,
    stealth: float | None = None,
    seen: Iterable[str] = (),
    platforms: Iterable[str] = (),
    stages_only: bool = False,
    model: GraphModel | None = None,
    temperature: float | None = None,
    device: DeviceName = "auto",
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> Generated:
    """Draw `count` graphs that hold the techniques `seen`. With no `model`, the built-in one draws them.

    `stealth` runs from 0, realism alone, to 1, low detection alone. `stages_only` keeps to the tactics that
    `rank_chains` scores.
    """
    require_range("the count", count, 1, MOST_GRAPHS)
    generator = Generator.of(
        model,
        coverage,
        stealth=stealth,
        temperature=temperature,
        device=device,
        platforms=find_platforms(coverage.attack, platforms),
        without=UNSCORED_TACTICS if stages_only else (),
    )
    space, size = generator.material.space, generator.model.settings.nodes if nodes is None else nodes
    check_size(size)
    given = seen_techniques(space, seen)
    if len(given) > size:
        raise InputError(f"{len(given)} techniques were seen, and a graph has {size} nodes. Raise `nodes=`.")
    floor = detection_floor(space, generator.detection, size, given)
    graphs = grow_many(
        space.rules, generator.policy(size, FIFTHS, given), count, size, seed, workers, progress
    )
    rates = detection_rates(graphs, generator.detection)
    used = sorted({space.nodes[node].technique for node in np.unique(graphs.nodes)})
    taken = [f"Graphs hold parent techniques. Every one has {listed(given)}."] if given else []
    return Generated(
        graphs=tuple(
            SyntheticGraph(graph.nodes, graph.edges, rate, actor)
            for graph, rate, actor in zip(
                space.records(graphs), rates.tolist(), _documented(space, graphs), strict=True
            )
        ),
        detection=estimate_of(rates),
        floor=floor,
        diversity=diversity_of(graphs),
        stealth=generator.stealth,
        temperature=generator.temperature,
        seen=tuple(given),
        names={id_: coverage.attack.full_name(id_) for id_ in used},
        notes=(*generator.notes, *taken),
    )


def _documented(space: Space, graphs: Graphs) -> list[str | None]:
    """For each graph, the actor with the smallest repertoire that holds all of it."""
    attack, users = space.attack, dict.fromkeys(space.techniques, 0)
    actors = sorted(attack.actors.values(), key=lambda actor: -len(attack.repertoire(actor)))
    for bit, actor in enumerate(actors):
        for technique in users.keys() & map(parent_of, attack.repertoire(actor)):
            users[technique] |= 1 << bit
    masks = np.array([users[node.technique] for node in space.nodes], object)
    return [
        actors[mask.bit_length() - 1].id if mask else None
        for mask in np.bitwise_and.reduce(masks[graphs.nodes], 1)
    ]
