"""Synthetic attack graphs for a coverage, beside the exact floor of their detection."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np
from safetensors.numpy import load

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.arrays import Floats
from counterplay.core.errors import InputError, listed, require_range
from counterplay.core.estimates import estimate_of
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import DeviceName
from counterplay.graphs.conditioned import ConditionedPolicy, SourceProfiles
from counterplay.graphs.cost_to_go import LEAST_BOOST, MOST_BOOST
from counterplay.graphs.floor import detection_floor
from counterplay.graphs.growth import MovePolicy, grow_many, holding, seen_techniques
from counterplay.graphs.measures import diversity_of
from counterplay.graphs.model import Conditioned, Gcdq, GraphModel, check_size
from counterplay.graphs.results import Generated, SyntheticGraph
from counterplay.graphs.space import Graphs, Space, build_space, detection_rates
from counterplay.graphs.training_data import FIFTHS, Part, TrainingData
from counterplay.knowledge.attack import UNSCORED_TACTICS, built_in_attack, find_platforms, parent_of
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import on_main_platforms

MOST_GRAPHS = 1_000_000
BUILT_IN_WEIGHTS = resources.files("counterplay.graphs") / "generator.safetensors"
# The share of repeats grows about as the cube of the power. Large graphs never repeat.
PILOT_GRAPHS, PILOT_REPEATS, PILOT_SEED = 384, 0.083, 2**32
PILOT_ABOVE, PILOT_UP_TO = 0.7, 8  # stealth, and nodes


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
    """Draw attack graphs that look like real software and slip past a coverage.

    Args:
        coverage: The chance of detecting each technique.
        count: The number of graphs to draw, a million at most.
        nodes: The number of nodes in each graph, from 2 to 20; by default the number that the model was
            trained for.
        stealth: From 0, realism alone, to 1, low detection alone; by default 0.7. A model from `train_gcdq`
            takes `temperature` instead.
        seen: Techniques that every graph must hold. A sub-technique stands for its parent.
        platforms: Use only the techniques of these platforms; by default those of all.
        stages_only: Whether to use only the tactics that `rank_chains` scores.
        model: A trained generator; by default the built-in one, which serves any coverage.
        temperature: For a model from `train_gcdq`. A higher one gives more varied graphs, which are detected
            more often. By default it is the one that the training chose.
        device: Where PyTorch runs: "cpu", "cuda", or "auto" for a GPU if there is one. Only a model from
            `train_gcdq` uses it.
        seed: The same seed gives the same result.
        workers: The number of threads; by default one for each core. The result does not depend on it.
        progress: Called with a description of the work and the share of it that is done.

    Returns:
        The graphs, how often they are detected, and the lowest detection that any such graph can have.
    """
    require_range("the count", count, 1, MOST_GRAPHS)
    generator = GraphGenerator.of(
        model,
        coverage,
        stealth=stealth,
        temperature=temperature,
        device=device,
        platforms=find_platforms(coverage.attack, platforms),
        without=UNSCORED_TACTICS if stages_only else (),
    )
    space, size = generator.data.space, generator.model.settings.nodes if nodes is None else nodes
    check_size(size)
    given = seen_techniques(space, seen)
    if len(given) > size:
        raise InputError(f"{len(given)} techniques were seen, and a graph has {size} nodes. Raise `nodes=`.")
    floor = detection_floor(space, generator.detection, size, given)
    graphs = grow_many(
        space.arrays, generator.policy(size, FIFTHS, given), count, size, seed, workers, progress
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


@dataclass(frozen=True)
class GraphGenerator:
    """A trained model of either kind, made ready for one coverage."""

    model: GraphModel
    data: TrainingData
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
    ) -> GraphGenerator:
        model, notes = model or built_in_model(), []
        space = build_space(coverage.attack, model.order, platforms, without)
        detection = space.by_node(on_main_platforms(coverage, platforms).detection)
        if isinstance(model.settings, Gcdq):
            if stealth is not None or platforms or without:
                others = "stages_only" if without else "`stealth=` or `platforms=`"
                raise InputError(f"a model of the preset paper takes `temperature=`, not {others}.")
            if tuple(space.nodes) != model.nodes:
                raise InputError(
                    f"the model knows the techniques of {model.attack} alone. "
                    "Give that release as `attack=` when the coverage is read."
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
        data = TrainingData(space, model.order, model.incidents, model.settings.thinning)
        return cls(model, data, detection, stealth, temperature, device, tuple(notes))

    def policy(self, size: int, known: Collection[Part], seen: Sequence[str] = ()) -> MovePolicy:
        """The conditioned generator consults the software in the parts `known`."""
        space = self.data.space
        if self.temperature is not None:
            from counterplay.graphs.learn.dqn import stored_policy

            return holding(space, seen, stored_policy(self.model, space, self.temperature, self.device))
        evidence = np.zeros(len(space.nodes), np.float32)
        for nodes in map(space.nodes_of, seen):
            evidence[nodes] = 1 / nodes.sum()
        profiles = SourceProfiles(space, self.data.sources(known), size, self.data.thinning)
        # Every graph pays for what was seen, so that cost must not steer it.
        detection, stealth = self.detection * (evidence == 0), self.stealth or 0

        def at_stealth(stealth: float, boost: float) -> MovePolicy:
            return holding(
                space,
                seen,
                ConditionedPolicy(self.model.weights, profiles, detection, stealth, evidence, boost),
            )

        return at_stealth(stealth, _boost(space, at_stealth(1, 1), size) if stealth > PILOT_ABOVE else 1)


@cache
def built_in_model() -> GraphModel:
    return GraphModel(
        Conditioned(), built_in_attack().title, None, (), 0.0, load(BUILT_IN_WEIGHTS.read_bytes())
    )


def _boost(space: Space, policy: MovePolicy, size: int) -> float:
    """As hard as this coverage lets the generator press before its graphs repeat, judged by a pilot run."""
    if size > PILOT_UP_TO:
        return MOST_BOOST
    pilot = grow_many(space.arrays, policy, PILOT_GRAPHS, size, PILOT_SEED, 1)
    return float(np.clip((PILOT_REPEATS / (1.001 - diversity_of(pilot))) ** 0.33, LEAST_BOOST, MOST_BOOST))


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
