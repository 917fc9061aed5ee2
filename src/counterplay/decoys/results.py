"""What placing and evaluating decoys return."""

import msgspec
import numpy as np

from counterplay.core.results import Result
from counterplay.decoys.mix import Mix
from counterplay.decoys.network import NodeId


class Placement(msgspec.Struct, frozen=True):
    """Decoys that stand at the same time.

    Attributes:
        probability: The chance that the mix draws this placement.
        edges: The source and target of every edge that its decoys cover.
        edge_indexes: The positions of those edges in `Network.edges`, which tell parallel edges apart.
        descriptions: Each decoy in words, by its site or by its edge's nodes.
    """

    probability: float
    edges: tuple[tuple[NodeId, NodeId], ...]
    edge_indexes: tuple[int, ...]
    descriptions: tuple[str, ...]


class AttackRoute(msgspec.Struct, frozen=True):
    """The attacker's best route from one entry.

    Attributes:
        share: The share of attacks that start at this entry.
        loss: The expected loss from one such attack.
        path: The IDs of its nodes, in order.
        names: The names of those nodes.
        edge_indexes: The positions of its edges in `Network.edges`.
        attacker: The kind of attacker, where there are several.
    """

    share: float
    loss: float
    path: tuple[NodeId, ...]
    names: tuple[str, ...]
    edge_indexes: tuple[int, ...]
    attacker: str = ""


class Cover(msgspec.Struct, frozen=True):
    """Decoys that leave no route untouched, apart from the routes on which none may go."""

    decoys: int
    is_least: bool  # whether it is proved that fewer cannot
    placement: Placement
    uncoverable: tuple[AttackRoute, ...]  # the worst from each entry that has one


class DecoyPlan(Result, frozen=True):
    """Where decoys should go, and how much they buy.

    Attributes:
        decoys: The most decoys that stand at one time.
        value: The expected loss or, in path reward, the defender's pay-off. No attacker who knows the mix
            does better.
        gap: The most by which any other mix could beat `value`.
        undefended: The value with no new decoys.
        placements: The placements of the mix, the likeliest first.
        deploy: One draw from the mix.
        attacks: The attacker's best route from each entry.
        notes: What was assumed or passed over.
        game: "interception" or "path-reward".
        budget: The budget, if one was given.
        cost: Under a budget, what the dearest placement costs.
        schedule: A draw for each period. The first is `deploy`.
        cover: In interception, the fewest decoys found that leave no route untouched.
        rotating_value: Beside a fixed placement, the loss of the best mix that rotates.
    """

    decoys: int
    value: float
    gap: float
    undefended: float
    placements: tuple[Placement, ...]
    deploy: Placement
    attacks: tuple[AttackRoute, ...]
    notes: tuple[str, ...]
    game: str = "interception"
    budget: float | None = None
    cost: float | None = None
    schedule: tuple[Placement, ...] = ()
    cover: Cover | None = None
    rotating_value: float | None = None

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
    """How your decoys and the rules of thumb compare with the best placement.

    Attributes:
        game: "interception" or "path-reward".
        decoys: How many decoys the other contenders had, or None under a budget.
        budget: What the other contenders could spend, if a budget was given.
        undefended: The value with no new decoys.
        value: The expected loss or, in path reward, the pay-off with your decoys. None if you gave none.
        regret: By how much the best mix does better than your decoys.
        attacks: The attacker's best routes against your decoys.
        contenders: Each way to place the decoys, with its value.
        cost_of_not_rotating: In interception, how much more the best fixed placement loses than the best mix.
        notes: What was assumed or passed over.
    """

    game: str
    decoys: int | None
    budget: float | None
    undefended: float
    value: float | None
    regret: float | None
    attacks: tuple[AttackRoute, ...]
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
    """How near a model's mixes come to the exact answers.

    Attributes:
        model: The model's scores.
        mean_mix: The scores of always giving the mean exact mix of a topology's games.
        games: The number of games that were scored.
        topologies: The number of networks that they were played on.
        seconds: The time that predicting took.
    """

    model: Scores
    mean_mix: Scores
    games: int
    topologies: int
    seconds: float
