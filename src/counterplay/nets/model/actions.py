"""How a learning agent changes its rates, and the neural strategy that it ends with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arguments import Checked, fit_fields
from counterplay.core.errors import InputError, quoted, require_choice, require_range
from counterplay.core.results import html_table
from counterplay.nets.model.net import Transition

ActionKind = Literal["rates", "changes", "update", "pair"]
UpdateKind = Literal["multiply", "set"]
Weights = NDArray[np.float32]
Update = tuple[int, float]  # the position of one of the player's transitions, and a value

MAX_ACTIONS = 1_000_000


class Actions(Checked, frozen=True, forbid_unknown_fields=True):
    """How a learning agent changes its rates. A rate is clipped to its range, and only the real change costs.

    Attributes:
        kind: With "rates", an action is a vector of new rates. With "changes", it is a vector that is added
            to the rates. With "update", it is a number: 0 changes nothing, and each other applies one of
            `values` to one transition. "pair" is the same for two transitions at once, of which one may stay
            as it is.
        values: What an update may apply to a rate.
        update: Whether an update is to "multiply" the rate by the value, or to "set" it to the value.
        per_firing: The most updates before a firing. Action 0 lets the firing come sooner.
        by_cost: Under exponential cost, give a rise as what it adds to 1.75^rate, and not to the rate.
        cued: Change a rate only while the player sees that its transition is about to race. A step then runs
            on to the next such moment.
    """

    kind: ActionKind = "rates"
    values: tuple[float, ...] = (0.0, 0.5, 2.0, 4.0)
    update: UpdateKind = "multiply"
    per_firing: int = 1
    by_cost: bool = False
    cued: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("the kind of action", self.kind, get_args(ActionKind))
        require_choice("the kind of update", self.update, get_args(UpdateKind))
        require_range("updates per firing", self.per_firing, 1, 1000 if self.is_discrete else 1)
        require_range("the number of update values", len(self.values), 1)
        for value in self.values:
            require_range("an update value", value, 0)

    @property
    def is_discrete(self) -> bool:
        return self.kind in ("update", "pair")

    def count(self, controls: int) -> int:
        """How many discrete actions there are, or how many numbers a continuous one has."""
        if self.kind == "pair":
            return 1 + math.comb(controls, 2) * ((len(self.values) + 1) ** 2 - 1)
        return 1 + controls * len(self.values) if self.is_discrete else controls

    def updates(self, controls: int) -> list[tuple[Update, ...]]:
        """What each discrete action does."""
        if self.count(controls) > MAX_ACTIONS:
            raise InputError(f"that makes {self.count(controls):,} actions; the limit is {MAX_ACTIONS:,}.")
        if self.kind == "update":
            return [(), *(((at, value),) for at in range(controls) for value in self.values)]
        if self.kind != "pair":
            return []
        choices = list(product((None, *self.values), repeat=2))[1:]
        return [
            (),
            *(
                tuple((at, value) for at, value in zip(pair, values, strict=True) if value is not None)
                for pair in combinations(range(controls), 2)
                for values in choices
            ),
        ]


@dataclass(frozen=True, eq=False)
class Policy:
    """A strategy as a ReLU network, from what a player sees to an action. It plays without PyTorch.

    Attributes:
        player: The name of the player.
        observes: The places whose tokens are the first inputs.
        controls: The transitions whose rates are the other inputs, and which the action changes.
        actions: What the outputs mean. With discrete actions, the highest output wins.
        layers: The weights of each layer, of shape [inputs + 1, outputs]. The last row is the bias.
    """

    player: str
    observes: tuple[str, ...]
    controls: tuple[str, ...]
    actions: Actions
    layers: tuple[Weights, ...]

    def __post_init__(self) -> None:
        fit_fields(self)

    def __repr__(self) -> str:
        return f"<Policy of {quoted(self.player)}: {len(self.layers)} layers, {self.actions.kind}>"

    def _repr_html_(self) -> str:
        shapes = tuple(" x ".join(map(str, layer.shape)) for layer in self.layers)
        shown = vars(self) | {"actions": self.actions.kind, "layers": shapes}
        return f"<b>Policy</b>{html_table(shown)}"


def names_of(transitions: Sequence[Transition]) -> tuple[str, ...]:
    return tuple(item.name for item in transitions)
