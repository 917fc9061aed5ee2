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
from counterplay.core.results import Result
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
    """A place of a net, which holds tokens.

    Attributes:
        name: Its name, which no other place has.
        description: What a token here means.
        tokens: How many tokens it holds at the start.
        bound: The most tokens that it can hold. A transition that would add more cannot fire.
    """

    name: str
    description: str = ""
    tokens: int = 0
    bound: int | None = None


class Transition(_Record, frozen=True):
    """An event that moves tokens. Enabled transitions race, and each wins in proportion to its rate.

    Attributes:
        name: Its name, which no other transition has.
        rate: How often it fires in a unit of time while it is enabled.
        description: What it means.
        inputs: The tokens that it takes, by place. A list of names takes one from each.
        outputs: The tokens that it gives, by place.
        inhibitors: The number of tokens that disables it, by place.
        modifiers: What is added to the rate while a place is marked, by place.
        player: The player who may change the rate.
        max_rate: The highest rate that this player may set.
        fire_cost: What each firing costs.
        change_cost: The price of a unit of change in the rate, as `Net.cost` measures it.
        paid_by: The players who pay both costs. By default it is `player`.
        priority: Above 0 the transition is immediate: it takes no time, and `rate` is its weight. Of the
            enabled transitions, only those of the highest priority race.
        rate_source: Where the rate came from, such as "default" or "coverage".
    """

    name: str
    rate: float
    description: str = ""
    inputs: Tokens = {}
    outputs: Tokens = {}
    inhibitors: Tokens = {}
    modifiers: dict[str, float] = {}
    player: str | None = None
    max_rate: float = MAX_RATE
    fire_cost: float = 0.0
    change_cost: float = CHANGE_COST
    paid_by: tuple[str, ...] | None = None
    priority: int = 0
    rate_source: str = ""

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
    """One row of a strategy: on seeing these tokens, set these rates.

    Attributes:
        rates: The new rates, by transition.
        when: The fewest tokens that each place must hold, where 0 asks for an empty place. A rule with no
            places always matches.
    """

    rates: dict[str, float]
    when: Tokens = {}


class Player(_Record, frozen=True):
    """A side in a net. It controls the transitions that name it as their `player`.

    Attributes:
        name: Its name, which no other player has.
        observes: The places whose tokens it can see.
        goals: Places. Marking any of them ends the episode, and the player wins.
        prize: What a win is worth to it.
        strategy: Its rules. Before each firing, the first one that matches applies.
        aim: With "goal" it earns the prize at its own goal. With "deny" it loses the prize for each other
            player that reaches a goal.
    """

    name: str
    observes: tuple[str, ...] = ()
    goals: tuple[str, ...] = ()
    prize: float = PRIZE
    strategy: tuple[Rule, ...] = ()
    aim: Aim = "goal"


class Strategy(_Record, Result, frozen=True):
    """One player's rules, kept apart from a net.

    Attributes:
        player: The name of the player.
        rules: Before each firing, the first one that matches applies.
        observes: The places that the player saw in the net that the rules were made for. If they are given, a
            net must have the same ones to use the strategy.
        controls: The transitions that it controlled there, which are checked in the same way.
    """

    player: str
    rules: tuple[Rule, ...] = ()
    observes: tuple[str, ...] | None = None
    controls: tuple[str, ...] | None = None

    _table = "rules"


class Net(_Record, Result, frozen=True):
    """A Petri net with players, strategies and costs (PNPSC).

    Attributes:
        places: Where tokens lie.
        transitions: The events that move them.
        players: Who sees places, changes rates and wins.
        name: A title.
        cost: How a change of rate is measured. "linear" takes the difference. "exponential" takes the
            difference in 1.75^rate for a rise, and the plain difference for a fall.
        notes: What was assumed, and what a reader passed over.
    """

    places: tuple[Place, ...]
    transitions: tuple[Transition, ...]
    players: tuple[Player, ...] = ()
    name: str = ""
    cost: ChangeCost = "linear"
    notes: tuple[str, ...] = ()

    _table = "transitions"

    @checked
    def with_strategy(self, strategy: Strategy) -> Net:
        """A copy in which the player of `strategy` follows its rules."""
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
