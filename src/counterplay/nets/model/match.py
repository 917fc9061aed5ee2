"""A net with everything settled that a run needs: strategies, the cost and the aims."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, get_args

import msgspec

from counterplay.core.errors import InputError, did_you_mean, listed, quoted, require_choice
from counterplay.core.text import name_key
from counterplay.nets.model.actions import Policy
from counterplay.nets.model.net import Aim, ChangeCost, Net, Strategy
from counterplay.nets.model.validate import validate_net, validate_strategy

AnyStrategy = Strategy | Policy


class Match(NamedTuple):
    net: Net  # holds the strategies that are rules
    policies: dict[str, Policy]

    def playing(self, strategy: AnyStrategy) -> Match:
        others = {name: policy for name, policy in self.policies.items() if name != strategy.player}
        if isinstance(strategy, Policy):
            return Match(
                self.net.with_player(strategy.player, strategy=()), others | {strategy.player: strategy}
            )
        return Match(self.net.with_strategy(strategy), others)

    def aiming(self, player: str, aim: Aim | None) -> Match:
        if aim is None:
            return self
        require_choice("the aim", aim, get_args(Aim))
        return self._replace(net=self.net.with_player(player, aim=aim))


def set_up(net: Net, strategies: Iterable[AnyStrategy] = (), cost: ChangeCost | None = None) -> Match:
    """Check everything. `strategies` and `cost` replace the net's own."""
    net = msgspec.structs.replace(net, cost=cost or net.cost)
    require_choice("the cost", net.cost, get_args(ChangeCost))
    validate_net(net)
    strategies = list(strategies)
    for player, count in Counter(strategy.player for strategy in strategies).items():
        if count > 1:
            raise InputError(f"{count} strategies are for the player {quoted(player)}. Give each player one.")
    match = Match(net, {})
    for strategy in strategies:
        validate_strategy(net, strategy)
        match = match.playing(strategy)
    return match


def find_player(net: Net, name: str) -> str:
    """The net's own spelling of a player's name."""
    names = [player.name for player in net.players]
    found = [name] if name in names else [known for known in names if name_key(known) == name_key(name)]
    if len(found) != 1:
        hint = did_you_mean(name, names) or (f" It has {listed(map(quoted, names))}." if names else "")
        raise InputError(f"the net has no player {quoted(name)}.{hint}")
    return found[0]


def facing(
    net: Net, player: str, opponents: Iterable[AnyStrategy], cost: ChangeCost | None, aim: Aim | None
) -> tuple[Match, str]:
    """The match in which `player` is to choose, and the net's spelling of its name."""
    opponents = list(opponents)
    match, player = set_up(net, opponents, cost), find_player(net, player)
    if not net.controlled_by(player):
        raise InputError(f"the player {quoted(player)} controls no transition, so it has nothing to choose.")
    if any(opponent.player == player for opponent in opponents):
        raise InputError(
            f"a strategy is given for {quoted(player)}, who is to choose. Give only its opponents'."
        )
    return match.aiming(player, aim), player


def controllers(net: Net) -> list[str]:
    return [player.name for player in net.players if net.controlled_by(player.name)]
