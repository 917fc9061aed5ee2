"""What placing and evaluating decoys return."""

import msgspec
import numpy as np

from counterplay.core.results import Result
from counterplay.decoys.mix import Mix
from counterplay.decoys.network import NodeId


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


class DecoyPlan(Result, frozen=True):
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

    _table = "placements"

    def edge_chances(self) -> dict[int, float]:
        """Of holding a decoy, by position in `Network.edges`."""
        chances = np.array([placement.probability for placement in self.placements])
        return Mix([placement.edge_indexes for placement in self.placements], chances).coverage()


class Contender(msgspec.Struct, frozen=True):
    """Each faces an attacker who knows it: the placement if it is fixed, and the mix if it rotates."""

    name: str
    value: float
    gap: float = 0.0  # by which the true figure may be better
    stderr: float = 0.0
    placement: Placement | None = None  # where there is just one


class DecoyEvaluation(Result, frozen=True):
    game: str
    decoys: int | None
    budget: float | None
    undefended: float
    value: float | None  # of the user's decoys
    regret: float | None  # by which the best mix does better
    attacks: tuple[AttackRoute, ...]  # against the user's decoys
    contenders: tuple[Contender, ...]
    cost_of_not_rotating: float | None
    notes: tuple[str, ...]

    _table = "contenders"


class LossPoint(msgspec.Struct, frozen=True):
    decoys: int
    value: float
    gap: float


class Scores(msgspec.Struct, frozen=True):
    accuracy: float  # how often the likeliest action is one that the label makes likeliest
    accuracy_stderr: float
    cross_entropy: float
    cross_entropy_stderr: float
    regret: float  # the equilibrium's pay-off, less the prediction's against a best response
    regret_stderr: float
    regret_share: float  # of what the equilibrium gains over no decoy
    regret_share_stderr: float
    least_cross_entropy: float  # that of the labels themselves
    tied: float  # the share of labels with more than one likeliest action


class ModelScore(Result, frozen=True):
    model: Scores
    mean_mix: Scores  # of always giving the mean label of the topology's scored games
    games: int
    topologies: int
    seconds: float  # of predicting
