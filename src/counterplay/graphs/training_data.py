"""What a generator learns from, and is tested on.

A source is a piece of software or a real incident. It gives a dense graph of all its techniques, from
which random walks draw sparse graphs of a few nodes. The paper calls that thinning (A.1).
"""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Ints
from counterplay.core.errors import InputError
from counterplay.core.jit import kernel
from counterplay.graphs.growth import make_move, moves_from, pick_by_weight
from counterplay.graphs.model import Conditioned, Gcdq, Thinning
from counterplay.graphs.order import learn_order
from counterplay.graphs.results import GraphNode, Incident, NoGraphs, Order
from counterplay.graphs.space import NONE, Graphs, Space, SpaceArrays, build_space
from counterplay.knowledge.attack import Actor, Attack, parent_of

EXAMPLES_A_SOURCE, FEW_SOURCES = 16, 20
Part = Literal["training", "validation", "test"]
FIFTHS: tuple[Part, ...] = ("test", "validation", "training", "training", "training")
FEWEST_SOFTWARE = 50  # with less, as in ICS, groups and campaigns serve as sources too
ONWARD = {"walk": 0.25, "spine": 1.0}  # the chance that a walk goes on from the node that it has reached
TRIES = 4  # for each graph wanted of a source


class DenseGraph(NamedTuple):
    name: str
    holds: Bools  # [node]
    links: Bools  # [node, node]. The order forbids some of them.


class Examples(NamedTuple):
    graphs: Graphs
    sources: Ints  # where each graph's dense graph stands in the list given

    def sample(self, count: int, draw: np.random.Generator) -> Examples:
        """That many at most, and none twice."""
        rows = draw.permutation(self.graphs.total)[:count]
        return Examples(self.graphs.take(rows), self.sources[rows])


@dataclass(frozen=True)
class TrainingData:
    """The sources of one release, split into parts for training, validation and testing."""

    space: Space
    order: Order | None
    incidents: tuple[Incident, ...]
    thinning: Thinning

    @classmethod
    def for_training(
        cls, attack: Attack, settings: Conditioned | Gcdq, incidents: Sequence[Incident]
    ) -> TrainingData:
        if settings.order == "learned" and not incidents:
            raise InputError("a learned order needs incidents to learn from. Pass them with `incidents=`.")
        order = learn_order(incidents, attack).order if settings.order == "learned" else None
        return cls(build_space(attack, order), order, tuple(incidents), settings.thinning)

    def sources(self, parts: Collection[Part]) -> list[DenseGraph]:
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
                f"{later.title} is no later release of {known.title}. "
                "Give an earlier one as `attack=` when the coverage is read."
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

    def _thinned(self, sources: list[DenseGraph], size: int) -> Examples:
        return whole_examples(
            self.space, sources, size, EXAMPLES_A_SOURCE, self.thinning, np.random.default_rng(size)
        )


def part_of(software: str) -> Part:
    """By its ID alone, so that software stays in its part from release to release."""
    return FIFTHS[int.from_bytes(hashlib.sha256(software.encode()).digest()) % len(FIFTHS)]


def software_of(attack: Attack) -> list[Actor]:
    software = [actor for actor in attack.actors.values() if actor.kind == "software"]
    return software if len(software) >= FEWEST_SOFTWARE else list(attack.actors.values())


def dense_graphs(
    space: Space, software: Iterable[Actor], incidents: Iterable[Incident] = ()
) -> list[DenseGraph]:
    """Software has no order, so any step may link its nodes."""
    number = {id_: at for at, id_ in enumerate(space.techniques)}
    any_link = np.ones((len(space.nodes),) * 2, np.bool_)
    found = []
    for actor in software:
        used = np.zeros(len(number) + 1, np.bool_)
        used[[number.get(parent_of(id_), -1) for id_ in actor.uses]] = True
        found.append(DenseGraph(actor.id, used[space.arrays.technique_of], any_link))
    return found + [_of_incident(space, incident) for incident in incidents]


def _of_incident(space: Space, incident: Incident) -> DenseGraph:
    numbers = [
        space.number_of.get(GraphNode(parent_of(at.technique), at.tactic), -1) for at in incident.nodes
    ]
    links = np.zeros((len(space.nodes) + 1,) * 2, np.bool_)
    for tail, head in incident.edges:
        links[numbers[tail], numbers[head]] = True
    links = links[:-1, :-1].copy()
    return DenseGraph(incident.name, np.asarray((links | links.T).any(1)), links)


def whole_examples(
    space: Space,
    sources: Sequence[DenseGraph],
    size: int,
    each: int,
    thinning: Thinning,
    draw: np.random.Generator,
) -> Examples:
    """Up to `each` graphs of the full size from each source."""
    graphs, of = thin(space, sources, size, each * TRIES, thinning, draw)
    whole = graphs.whole.reshape(len(sources), each * TRIES)
    kept = (whole & (whole.cumsum(1) <= each)).ravel()
    if not kept.any():
        raise NoGraphs(
            f"{space.attack.title} has too little software that gives graphs of {size} nodes to train and "
            "test on. Ask for fewer nodes."
        )
    return Examples(graphs.take(kept), of[kept])


def thin(
    space: Space,
    sources: Sequence[DenseGraph],
    size: int,
    each: int,
    thinning: Thinning,
    draw: np.random.Generator,
) -> Examples:
    """`each` graphs of each source. One that has no move left stays short."""
    graphs = Graphs.empty(len(sources) * each, size)
    for at, source in enumerate(sources):
        nodes, steps = graphs.take(slice(at * each, (at + 1) * each))
        _walk(
            space.arrays,
            source.holds,
            source.links,
            ONWARD[thinning],
            thinning == "spine",
            nodes,
            steps,
            draw,
        )
    return Examples(graphs, np.repeat(np.arange(len(sources)), each))


@kernel
def _walk(
    arrays: SpaceArrays,
    holds: Bools,
    links: Bools,
    onward: float,
    any_tactic: bool,
    all_nodes: Ints,
    all_steps: Any,
    draw: np.random.Generator,
) -> None:
    heads, found = np.empty(len(holds), np.int64), np.empty(len(holds), np.int64)
    weights, in_tactic = np.empty(len(holds)), np.empty(len(arrays.starts))
    can_move = np.empty(all_nodes.shape[1])
    for row in range(len(all_nodes)):
        nodes, steps, tail, count = all_nodes[row], all_steps[row], NONE, 0
        while count < len(nodes):
            if count == 0 or draw.random() < onward:
                options = 0
                in_tactic[:] = 0
                for node in found[: moves_from(arrays, nodes, steps, tail, heads, found, 0)]:
                    if holds[node] and (tail == NONE or links[nodes[tail], node]):
                        found[options] = node
                        in_tactic[arrays.tactic_of[node]] += 1
                        options += 1
                preference = arrays.weights[NONE if tail == NONE else arrays.tactic_of[nodes[tail]]]
                for at in range(options):
                    tactic = arrays.tactic_of[found[at]]
                    weights[at] = (1.0 if any_tactic and count else preference[tactic]) / in_tactic[tactic]
                if options:
                    tail = make_move(
                        nodes, steps, tail, found[pick_by_weight(weights, 0, options, draw.random())]
                    )
                    if tail == count:
                        can_move[tail] = 1
                        count += 1
                    continue
                # Moves only run out, so a node with none never gets one, and the walk must end.
                can_move[tail] = 0
            tail = pick_by_weight(can_move, 0, count, draw.random())
            if tail == NONE:
                break
