"""The game's pay-offs, and the acyclic graph that it is played on."""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import Checked
from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.errors import InputError, listed, quoted, require_range
from counterplay.decoys.graph import Arcs, arcs_of, reach_of, require_a_route
from counterplay.decoys.network import MAX_VALUE, Network, validate_network


class Payoffs(Checked, frozen=True, forbid_unknown_fields=True):
    """What a step pays the defender in the game of path reward, by Equation 1 of its paper.

    Attributes:
        capture: The gain for each unit of a node's value, when the step to that node has a decoy.
        escape: The loss for each unit of a node's value, when the step to that node has none.
        attack_cost: What every step costs the attacker, and so pays the defender.
        placement_cost: What each new decoy costs the defender.
    """

    capture: float = defaults.CAPTURE
    escape: float = defaults.ESCAPE
    attack_cost: float = defaults.ATTACK_COST
    placement_cost: float = defaults.PLACEMENT_COST

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in msgspec.structs.asdict(self).items():
            require_range(name.replace("_", " "), value, 0, MAX_VALUE)


class Topology(NamedTuple):
    """The arcs between the entries and the targets. An arc comes after every arc that leaves its head."""

    tails: Ints  # [arc]
    heads: Ints  # [arc]
    edge_of: Ints  # [arc]
    first_out: Ints  # [node]: its arcs are those from here
    end_out: Ints  # [node]: to before here
    is_open: Bools  # [arc]: whether a new decoy may go there
    is_held: Bools  # [arc]: whether a decoy is there already
    is_target: Bools  # [node]
    entries: Ints
    shares: Floats  # [entry]


class Game(NamedTuple):
    """One game, or a batch of them on the leading axis of `bare` and `gain`."""

    topology: Topology
    bare: Floats  # [..., arc]: what a step pays the defender with no new decoy
    gain: Floats  # [..., arc]: what a new decoy adds to that
    placement_cost: float
    decoys: int

    def at(self, which: int | slice | Ints) -> Game:
        return self._replace(bare=self.bare[which], gain=self.gain[which])


class Profile(NamedTuple):
    """Both sides' mixed strategies."""

    coverage: Floats  # [..., arc]: the chance of a new decoy
    flow: Floats  # [..., arc]: the chance that the attacker crosses it


def make_game(topology: Topology, values: Floats, payoffs: Payoffs, decoys: int) -> Game:
    """`values` is [..., node]."""
    worth = np.take(values, topology.heads, axis=-1)
    bare = payoffs.attack_cost + worth * np.where(topology.is_held, payoffs.capture, -payoffs.escape)
    gain = worth * (topology.is_open * float(payoffs.capture + payoffs.escape))
    return Game(topology, bare, gain, float(payoffs.placement_cost), min(decoys, len(topology.tails)))


def node_values(network: Network) -> Floats:
    values = np.array([node.value for node in network.nodes], np.float64)
    for at in np.flatnonzero(~((values >= 0) & (values <= MAX_VALUE))):
        require_range(f"the value of {quoted(network.nodes[at].name)}", values[at], 0, MAX_VALUE)
    return values


def build_topology(network: Network) -> tuple[Topology, list[str]]:
    """The topology, and notes on what plays no part."""
    validate_network(network)
    if network.attackers:
        raise InputError(
            "path reward has one kind of attacker. Drop `attackers=`, or use `game='interception'`."
        )
    reach = reach_of(network, arcs_of(network), network.kinds()[0])
    require_a_route(network, reach.entries)
    rank = _targets_first(network, reach.arcs)
    arcs = reach.arcs.only(np.argsort(rank[reach.arcs.tails], kind="stable"))
    first_out, end_out = (np.searchsorted(rank[arcs.tails], rank, side) for side in ("left", "right"))
    is_held = network.columns.deployed.mask()[arcs.edge_of]
    is_open = network.columns.allowed.mask()[arcs.edge_of] & ~is_held
    topology = Topology(
        *arcs, first_out, end_out, is_open, is_held, reach.is_target, reach.entries, reach.shares
    )
    unused = [
        name for name in ("detection", "efficacy", "cost", "site") if network.columns.is_stated(name).any()
    ]
    notes = [f"Edge attributes with no part in path reward: {listed(unused)}."] if unused else []
    return topology, reach.notes + notes


def _targets_first(network: Network, arcs: Arcs) -> Ints:
    """Each node's rank in an order in which it follows all that it leads to."""
    leads_to: dict[int, list[int]] = {}
    for tail, head in zip(arcs.tails.tolist(), arcs.heads.tolist(), strict=True):
        leads_to.setdefault(tail, []).append(head)
    try:
        order = list(TopologicalSorter(leads_to).static_order())
    except CycleError as error:
        names = [network.nodes[node].name for node in reversed(error.args[1])]
        shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
        raise InputError(
            f"path reward needs a network with no cycles, since the attacker would gain by going round "
            f"{' -> '.join(shown)}. Use `decoys place` with its default game, or make the edges run one way."
        ) from None
    rank = np.full(len(network.nodes), len(order))
    rank[order] = np.arange(len(order))
    return rank
