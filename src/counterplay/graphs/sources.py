"""Dense graphs, from ATT&CK's software and from real incidents, and their split."""

import hashlib
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from counterplay.core.arrays import Bools
from counterplay.graphs.results import GraphNode, Incident
from counterplay.graphs.space import Space
from counterplay.knowledge.attack import Actor, Attack, parent_of

Part = Literal["training", "validation", "test"]
FIFTHS: tuple[Part, ...] = ("test", "validation", "training", "training", "training")
FEWEST_SOFTWARE = 50  # with less, as in ICS, groups and campaigns serve as sources too


class Dense(NamedTuple):
    name: str
    holds: Bools  # [node]
    links: Bools  # [node, node]. The order forbids some of them.


def part_of(software: str) -> Part:
    """By its ID alone, so that software stays in its part from release to release."""
    return FIFTHS[int.from_bytes(hashlib.sha256(software.encode()).digest()) % len(FIFTHS)]


def software_of(attack: Attack) -> list[Actor]:
    software = [actor for actor in attack.actors.values() if actor.kind == "software"]
    return software if len(software) >= FEWEST_SOFTWARE else list(attack.actors.values())


def dense_graphs(space: Space, software: Iterable[Actor], incidents: Iterable[Incident] = ()) -> list[Dense]:
    """Software has no order, so any step may link its nodes."""
    number = {id_: at for at, id_ in enumerate(space.techniques)}
    any_link = np.ones((len(space.nodes),) * 2, np.bool_)
    found = []
    for actor in software:
        used = np.zeros(len(number) + 1, np.bool_)
        used[[number.get(parent_of(id_), -1) for id_ in actor.uses]] = True
        found.append(Dense(actor.id, used[space.rules.technique_of], any_link))
    return found + [_of_incident(space, incident) for incident in incidents]


def _of_incident(space: Space, incident: Incident) -> Dense:
    numbers = [
        space.number_of.get(GraphNode(parent_of(at.technique), at.tactic), -1) for at in incident.nodes
    ]
    links = np.zeros((len(space.nodes) + 1,) * 2, np.bool_)
    for tail, head in incident.edges:
        links[numbers[tail], numbers[head]] = True
    links = links[:-1, :-1].copy()
    return Dense(incident.name, np.asarray((links | links.T).any(1)), links)
