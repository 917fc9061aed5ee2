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
from counterplay.core.results import Result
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
    """The settings of `train_generator`, whose one model serves any coverage and any stealth.

    Attributes:
        nodes: The number of nodes in a graph, from 2 to 20.
        thinning: How a training graph is drawn from a piece of software: "walk" is the paper's random walk,
            and "spine" runs on along the kill chain.
        order: Which tactic may follow which: "matrix" allows one to three tactics forward, and "learned"
            takes the order from the incidents.
        seed: The same seed gives the same model.
        epochs: The number of batches that teach realism. As many again teach stealth.
        learning_rate: The optimiser's rate at the start of each of those two stages.
    """

    epochs: int = 2000
    learning_rate: float = 1e-2

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("epochs", self.epochs, 1, 1e7)
        require_range("the learning rate", self.learning_rate, 1e-9, 1)


class Gcdq(_Settings, frozen=True, kw_only=True, tag="paper"):
    """The settings of `train_gcdq`, the paper's deep Q-network for one coverage.

    The defaults are those of the paper's appendix.

    Attributes:
        nodes: The number of nodes in a graph, from 2 to 20.
        thinning: How a training graph is drawn from a piece of software: "walk" is the paper's random walk,
            and "spine" runs on along the kill chain.
        order: Which tactic may follow which: "matrix" allows one to three tactics forward, and "learned"
            takes the order from the incidents.
        seed: The same seed gives the same model.
        epochs: The number of epochs in each round.
        rounds: The number of rounds. Each trains the discriminator and then the generator.
        learning_rate: The rate of the Q-network's optimiser.
        final_temperature: The temperature at which the cooling during a round ends.
        detection_weight: How much going undetected counts in the reward. It is the paper's alpha 2.
        grid: Whether to try the paper's 60 combinations of the three settings above in each round, and keep
            the best.
        discriminator_weight: How much realism counts in the reward. It is the paper's alpha 1, whose value
            the paper does not state.
        discriminator: "gcn" is the paper's, and "both" adds a second that sees shape and tactics alone.
        schedule: "rounds" trains the discriminator before each round, and "together" in every epoch too.
    """

    epochs: int = 2000
    rounds: int = 2
    learning_rate: float = 1e-3
    final_temperature: float = 0.01
    detection_weight: float = 1.0
    grid: bool = False
    discriminator_weight: float = 0.03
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


class GraphModel(Result, frozen=True, eq=False):
    """A trained generator, to pass as `model` to `generate_graphs` or `evaluate_generator`.

    Only the paper's generator fills the fields from `nodes` on.

    Attributes:
        settings: The settings that it was trained with.
        attack: The title of the release of ATT&CK that it learnt from.
        order: The learned order of tactics. None stands for the paper's rule, on whichever matrix is in use.
        incidents: The real incidents that it learnt from.
        seconds: How long the training took.
        weights: The networks' weights, as NumPy arrays by name.
        notes: What was assumed or passed over.
        nodes: Every pair of a technique and a tactic that it can choose.
        detection: For each of `nodes`, the chance of detection that it was trained against.
        floor: The exact lowest detection of any valid graph under those chances.
        terms: The weight of each added reward term, by name.
        rounds: For each round, its trials, its training curves, and the graphs' quality at each temperature.
    """

    settings: Conditioned | Gcdq
    attack: str
    order: Order | None
    incidents: tuple[Incident, ...]
    seconds: float
    weights: Tensors
    notes: tuple[str, ...] = ()
    nodes: tuple[GraphNode, ...] = ()
    detection: tuple[float, ...] = ()
    floor: float | None = None
    terms: dict[str, float] = msgspec.field(default_factory=dict)
    rounds: tuple[Round, ...] = ()


@dataclass(frozen=True)
class RewardTerm:
    """A further aim for `train_gcdq`, beside realism and going undetected.

    Attributes:
        name: What the model and messages call the term.
        weight: How much it counts, on the scale of `Gcdq.detection_weight`.
        reward: A function that gives a number from 0 to 1 for a move. It gets the graph after the move, and
            the ID of the technique that the move added, or None if it added only an edge.
        notes: What was assumed or passed over.
    """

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
        """A term that rewards cheap techniques: 0 for the dearest, and 1 for one that is free.

        Args:
            name: What the model and messages call the term.
            weight: How much it counts.
            costs: What each technique costs the attacker, by its ID. A parent that is not listed costs the
                mean of its listed sub-techniques, and any other technique costs the mean of all.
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
