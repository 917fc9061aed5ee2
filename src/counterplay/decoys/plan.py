"""A plan for decoys, in the network's own terms."""

from collections.abc import Sequence

import msgspec
import numpy as np

from counterplay.core.arrays import Ints
from counterplay.decoys.mix import Mix, Sites
from counterplay.decoys.network import Network, NodeId
from counterplay.decoys.sites import SiteMap


class Placement(msgspec.Struct, frozen=True):
    probability: float
    edges: tuple[tuple[NodeId, NodeId], ...]  # all that its decoys cover
    edge_indexes: tuple[int, ...]  # positions in `Network.edges`, which tell parallel edges apart
    descriptions: tuple[str, ...]  # each decoy, by its site or by its edge's nodes


class AttackRoute(msgspec.Struct, frozen=True):
    share: float  # of attacks, that start here
    loss: float  # expected, of one such attack
    path: tuple[NodeId, ...]
    names: tuple[str, ...]  # of the path's nodes
    edge_indexes: tuple[int, ...]
    attacker: str = ""  # its kind, where there are several


class Cover(msgspec.Struct, frozen=True):
    """Decoys that leave no route untouched, apart from the routes on which none may go."""

    decoys: int
    is_least: bool  # whether it is proved that fewer cannot
    placement: Placement
    uncoverable: tuple[AttackRoute, ...]  # the worst from each entry that has one


class DecoyPlan(msgspec.Struct, frozen=True):
    decoys: int
    value: float  # the expected loss or, in path reward, pay-off; no attacker who knows the mix does better
    gap: float  # no mix beats `value` by more than this
    undefended: float  # the value with no new decoys
    placements: tuple[Placement, ...]  # the likeliest first
    deploy: Placement  # one draw from the mix
    attacks: tuple[AttackRoute, ...]  # the attacker's best response from each entry
    notes: tuple[str, ...]
    game: str = "interception"
    budget: float | None = None
    cost: float | None = None  # under a budget: that of the dearest placement
    schedule: tuple[Placement, ...] = ()  # a draw for each period; the first is `deploy`
    cover: Cover | None = None
    rotating_value: float | None = None  # beside a fixed placement: the loss of the best mix

    def edge_chances(self) -> dict[int, float]:
        """Of holding a decoy, by position in `Network.edges`."""
        chances = np.array([placement.probability for placement in self.placements])
        return Mix([placement.edge_indexes for placement in self.placements], chances).coverage()


def placement_of(sites: SiteMap, chosen: Sites, chance: float = 1.0) -> Placement:
    indexes = tuple(sorted(edge for site in chosen for edge in sites.edges_of(site)))
    edges = (sites.network.edges[index] for index in indexes)
    ends = tuple((edge.source, edge.target) for edge in edges)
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
