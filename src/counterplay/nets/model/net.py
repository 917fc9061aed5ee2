"""A Petri net with players, strategies and costs: the 14-tuple of Bearss and Petty.

P, M0, B   Place: name, tokens, bound
T, W, L    Transition: name, inputs, outputs, inhibitors
G, O       Player: name, observes
Theta      Transition.player
F, Omega   Transition.rate, max_rate
Gamma      Player.strategy
C, D       Transition.fire_cost, change_cost, paid_by; Net.cost
"""

from collections import Counter
from typing import Annotated, Literal

import msgspec

from counterplay.core.arguments import Checked, checked
from counterplay.core.shapes import Each

ChangeCost = Literal["linear", "exponential"]
# Win the prize at one's own goal, or lose it for each other player that reaches its goal.
Aim = Literal["goal", "deny"]
Tokens = Annotated[dict[str, int], Each(1)]  # by place

PRIZE = 100.0
MAX_RATE = 10.0
CHANGE_COST = 0.1
DEFAULT = "default"  # as a `rate_source`: nobody estimated this rate


class _Record(Checked, msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never a silent default."""


class Place(_Record, frozen=True):
    name: str
    description: str = ""
    tokens: int = 0
    bound: int | None = None


class Transition(_Record, frozen=True):
    name: str
    rate: float
    description: str = ""
    inputs: Tokens = {}  # place: arc weight
    outputs: Tokens = {}
    inhibitors: Tokens = {}  # place: the number of tokens that disables the transition
    modifiers: dict[str, float] = {}  # place: what is added to the rate while it is marked
    player: str | None = None  # who may change the rate
    max_rate: float = MAX_RATE
    fire_cost: float = 0.0
    change_cost: float = CHANGE_COST  # per unit of the paper's (1) or (2)
    paid_by: tuple[str, ...] | None = None  # None: the controlling player
    # Above 0 the transition is immediate: it takes no time, and `rate` is its weight. Of the enabled
    # transitions, only those of the highest priority race.
    priority: int = 0
    rate_source: str = ""  # where the number came from

    @property
    def payers(self) -> tuple[str, ...]:
        if self.paid_by is not None:
            return self.paid_by
        return (self.player,) if self.player else ()

    @property
    def token_changes(self) -> dict[str, int]:
        """Net changes, removals first. A token that is taken and put back does not move."""
        change = Counter(self.outputs)
        change.subtract(self.inputs)
        return {name: tokens for name, tokens in sorted(change.items(), key=lambda item: item[1]) if tokens}

    @property
    def reads(self) -> set[str]:
        return {*self.inputs, *self.inhibitors, *self.modifiers}


class Rule(_Record, frozen=True):
    """Set `rates` where each place of `when` holds at least that many tokens; 0 asks for an empty place."""

    rates: dict[str, float]
    when: Tokens = {}


class Player(_Record, frozen=True):
    name: str
    observes: tuple[str, ...] = ()
    goals: tuple[str, ...] = ()  # marking any of these ends the episode and wins the prize
    prize: float = PRIZE
    strategy: tuple[Rule, ...] = ()  # before each firing, the first rule that matches applies
    aim: Aim = "goal"


class Strategy(_Record, frozen=True):
    """One player's rules, kept apart from a net."""

    player: str
    rules: tuple[Rule, ...] = ()
    # What the player had on the net that the rules were made for. Where given, another net must match.
    observes: tuple[str, ...] | None = None
    controls: tuple[str, ...] | None = None


class Net(_Record, frozen=True):
    places: tuple[Place, ...]
    transitions: tuple[Transition, ...]
    players: tuple[Player, ...] = ()
    name: str = ""
    cost: ChangeCost = "linear"
    notes: tuple[str, ...] = ()  # assumptions, and what a reader passed over

    @checked
    def with_strategy(self, strategy: Strategy) -> Net:
        return self.with_player(strategy.player, strategy=strategy.rules)

    def with_player(self, name: str, **changes: object) -> Net:
        players = tuple(
            msgspec.structs.replace(player, **changes) if player.name == name else player
            for player in self.players
        )
        return msgspec.structs.replace(self, players=players)

    def player(self, name: str) -> Player:
        return self.players[self.player_index(name)]

    def player_index(self, name: str) -> int:
        return [player.name for player in self.players].index(name)

    def controlled_by(self, player: str) -> list[Transition]:
        return [item for item in self.transitions if item.player == player]
