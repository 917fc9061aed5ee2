"""A trained generator and its settings, as records that need no PyTorch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Literal, get_args

import msgspec

from counterplay.core import defaults
from counterplay.core.arguments import Checked, checked, fit_fields
from counterplay.core.errors import require_choice, require_range, require_seed
from counterplay.core.estimates import Estimate
from counterplay.core.training.checkpoints import Tensors
from counterplay.graphs.results import AttackGraph, GraphNode, Incident, Order
from counterplay.knowledge.attack import parent_of

OrderName = Literal["matrix", "learned"]
DiscriminatorName = Literal["gcn", "both"]
Schedule = Literal["rounds", "together"]

MOST_NODES = 20
# The walk is the paper's (A.1). The spine goes on while it can, to any tactic in reach.
Thinning = Literal["walk", "spine"]

# The conditioned generator's two networks, and the shape of each of their arrays.
REALISM_FEATURES, STEALTH_FEATURES = 20, 26
LAYERS = {"realism": (REALISM_FEATURES, 32, 32, 1), "stealth": (STEALTH_FEATURES, 32, 32, 1)}
SHAPES = {
    f"{name}.{part}{at}": shape
    for name, sizes in LAYERS.items()
    for at, (inputs, outputs) in enumerate(pairwise(sizes))
    for part, shape in (("weight", (outputs, inputs)), ("bias", (outputs, 1)))
}


def check_size(nodes: int) -> None:
    require_range("the number of nodes", nodes, 2, MOST_NODES)


class _Settings(Checked, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="preset"):
    nodes: int = defaults.GRAPH_NODES
    thinning: Thinning = "walk"
    order: OrderName = "matrix"
    seed: int = defaults.SEED

    def __post_init__(self) -> None:
        super().__post_init__()
        check_size(self.nodes)
        require_choice("the thinning", self.thinning, get_args(Thinning))
        require_choice("the order", self.order, get_args(OrderName))
        require_seed(self.seed)


class Conditioned(_Settings, frozen=True, kw_only=True, tag="conditioned"):
    """One generator for any coverage and any stealth."""

    epochs: int = 2000  # batches for realism, and as many for stealth
    learning_rate: float = 1e-2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("epochs", self.epochs, 1, 1e7)
        require_range("the learning rate", self.learning_rate, 1e-9, 1)


class Gcdq(_Settings, frozen=True, kw_only=True, tag="paper"):
    """The paper's generator, for one coverage. The defaults are those of its appendix."""

    epochs: int = 2000  # in each round
    rounds: int = 2
    learning_rate: float = 1e-3
    final_temperature: float = 0.01
    detection_weight: float = 1.0  # its alpha 2
    grid: bool = False  # search those three in each round
    discriminator_weight: float = 0.03  # its alpha 1, which it does not state
    discriminator: DiscriminatorName = "gcn"
    schedule: Schedule = "rounds"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("epochs", self.epochs, 1, 1e7)
        require_range("rounds", self.rounds, 1, 100)
        require_range("the learning rate", self.learning_rate, 1e-9, 1)
        require_range("the final temperature", self.final_temperature, 1e-6, 2)
        require_range("the detection weight", self.detection_weight, 0, 1e6)
        require_range("the discriminator weight", self.discriminator_weight, 1e-9, 1e6)
        require_choice("the discriminator", self.discriminator, get_args(DiscriminatorName))
        require_choice("the schedule", self.schedule, get_args(Schedule))


class SweepPoint(msgspec.Struct, frozen=True):
    temperature: float
    diversity: float
    detection: Estimate
    discriminator: Estimate  # its mean reward over a graph's moves


class Trial(msgspec.Struct, frozen=True):
    """One setting of the three searched hyperparameters, at its own knee."""

    learning_rate: float
    final_temperature: float
    detection_weight: float
    knee: SweepPoint


class Round(msgspec.Struct, frozen=True):
    trials: tuple[Trial, ...]  # the one that was kept comes first
    sweep: tuple[SweepPoint, ...]
    curves: tuple[tuple[float, float, float], ...]  # by epoch: detection reward, discriminator reward, loss
    discriminator_loss: float  # on validation software, before the round

    @property
    def knee(self) -> SweepPoint:
        return self.trials[0].knee


class GraphModel(msgspec.Struct, frozen=True, eq=False):
    settings: Conditioned | Gcdq
    attack: str  # the release that it learnt from
    order: Order | None  # None for the paper's rule, on whichever matrix is in use
    incidents: tuple[Incident, ...]
    seconds: float
    weights: Tensors
    notes: tuple[str, ...] = ()
    # The rest is the paper's generator's alone.
    nodes: tuple[GraphNode, ...] = ()
    detection: tuple[float, ...] = ()  # by node
    floor: float | None = None
    terms: dict[str, float] = {}  # the weight of each added reward term
    rounds: tuple[Round, ...] = ()

    def __repr__(self) -> str:
        return f"<GraphModel: {type(self.settings).__name__}, from {self.attack}>"


@dataclass(frozen=True)
class RewardTerm:
    """`reward` gets the graph after a move and the technique that the move added, if any. It gives 0 to 1."""

    name: str
    weight: float
    reward: Callable[[AttackGraph, str | None], float]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        fit_fields(self)
        require_range(f"the weight of {self.name}", self.weight, 0, 1e6)

    @classmethod
    @checked
    def of_costs(cls, name: str, weight: float, costs: Mapping[str, float]) -> RewardTerm:
        """Rewards cheap techniques: 0 for the dearest, and 1 for one that is free.

        An unlisted parent costs the mean of its listed sub-techniques, and anything else the mean of all.
        """
        require_range(f"the number of techniques with {name}", len(costs), 1)
        children: dict[str, list[float]] = {}
        for technique, cost in costs.items():
            require_range(f"the {name} of {technique}", cost, 0)
            children.setdefault(parent_of(technique), []).append(cost)
        known = {parent: costs.get(parent, fmean(listed)) for parent, listed in children.items()}
        usual, dearest = fmean(known.values()), max(known.values()) or 1.0
        return cls(
            name,
            weight,
            lambda _graph, added: 1 - known.get(added, usual) / dearest if added else 1.0,
            (f"{name}: unlisted techniques cost {usual:.3g}, the mean of the {len(known)} listed.",),
        )
