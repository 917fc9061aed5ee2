"""Every rate that a match mentions, as one vector: each transition's own, then each setting of each rule.

A position in the vector is a rate ID. Gradients are given over this vector, whether exact or sampled.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.nets.model.match import Match
from counterplay.nets.model.net import Rule
from counterplay.nets.simulation.packed import PackedNet, pack


class Objective(NamedTuple):
    """A weighted sum of each player's chance of its goal, less a weighted sum of each player's costs."""

    goals: Floats
    costs: Floats


class RateVector:
    """`values`, `transitions` and `most` are by rate ID. `order` lists the transitions as `packed` does."""

    def __init__(self, match: Match) -> None:
        self.net = match.net
        self.packed, self.order = pack(match)
        settings = self.packed.players.settings
        self.values: Floats = np.append(self.packed.rates, settings["value"])
        self.transitions: Ints = np.append(np.arange(len(self.order)), settings["index"])
        self.most: Floats = np.array([item.max_rate for item in self.order])[self.transitions]

    def settings_of(self, player: str) -> slice:
        sizes = [sum(len(rule.rates) for rule in each.strategy) for each in self.net.players]
        index = self.net.player_index(player)
        return slice(first := len(self.order) + sum(sizes[:index]), first + sizes[index])

    def mask_of(self, player: str) -> Bools:
        mask = np.zeros(len(self.values), np.bool_)
        mask[self.settings_of(player)] = True
        return mask

    def rules_of(self, player: str, values: Floats) -> tuple[Rule, ...]:
        rates = iter(values[self.settings_of(player)].tolist())
        rules = self.net.player(player).strategy
        return tuple(Rule({name: next(rates) for name in rule.rates}, rule.when) for rule in rules)

    def packed_at(self, values: Floats) -> PackedNet:
        settings = self.packed.players.settings.copy()
        settings["value"] = values[len(self.order) :]
        players = self.packed.players._replace(settings=settings)
        return self.packed._replace(rates=values[: len(self.order)].copy(), players=players)

    def reward_of(self, player: str, cost_weight: float = 1.0) -> Objective:
        index = self.net.player_index(player)
        return Objective(self.packed.players.payoffs[index], cost_weight * self.goal_of(player).goals)

    def goal_of(self, player: str) -> Objective:
        players = len(self.net.players)
        return Objective(np.eye(players)[self.net.player_index(player)], np.zeros(players))
