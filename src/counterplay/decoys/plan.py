"""A plan for decoys, in the network's own terms."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.decoys.mix import Mix, Sites
from counterplay.decoys.network import Network
from counterplay.decoys.results import AttackRoute, Placement
from counterplay.decoys.sites import SiteMap


def placement_of(sites: SiteMap, chosen: Sites, chance: float = 1.0) -> Placement:
    indexes = tuple(sorted(edge for site in chosen for edge in sites.edges_of(site)))
    edges = sites.network.columns
    ends = tuple((edges.source[at], edges.target[at]) for at in indexes)
    return Placement(chance, ends, indexes, tuple(map(sites.describe, chosen)))


def placements_of(sites: SiteMap, mix: Mix) -> tuple[Placement, ...]:
    listed = (placement_of(sites, *item) for item in zip(mix.placements, mix.chances.tolist(), strict=True))
    return tuple(sorted(listed, key=lambda item: (-round(item.probability, 9), item.edge_indexes)))


def draws_from(placements: Sequence[Placement], count: int, seed: int | None) -> tuple[Placement, ...]:
    """Each draw is independent. In an evened-out schedule, past periods would give the next one away."""
    chances = [placement.probability for placement in placements]
    return tuple(placements[at] for at in np.random.default_rng(seed).choice(len(chances), count, p=chances))


def attack_route(
    network: Network, nodes: Ints, edges: Ints, share: float, loss: float, attacker: str = ""
) -> AttackRoute:
    path = [network.nodes[node] for node in nodes.tolist()]
    ids, names = tuple(node.id for node in path), tuple(node.name for node in path)
    return AttackRoute(float(share), float(loss), ids, names, tuple(edges.tolist()), attacker)


def worst_first(attacks: list[AttackRoute]) -> tuple[AttackRoute, ...]:
    return tuple(sorted(attacks, key=lambda attack: -attack.share * attack.loss))
