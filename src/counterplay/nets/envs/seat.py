"""One agent's side of an arena, in Gymnasium's terms."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.nets.envs.arena import Arena, Credit
from counterplay.nets.model.actions import Actions, Weights, names_of
from counterplay.nets.model.match import AnyStrategy, facing
from counterplay.nets.model.net import Aim, ChangeCost, Net

ABSOLUTE_RATES = Actions()
MOST_TOKENS_SEEN = np.finfo(np.float32).max


class Seat:
    def __init__(self, arena: Arena, player: str) -> None:
        net, self.actions = arena.net, arena.agents[player]
        self.arena, self.player, self.index = arena, player, net.player_index(player)
        self.observes = net.players[self.index].observes
        self.controls = names_of(net.controlled_by(player))
        self._observed, self._acted = arena.observed[player], arena.acted[player]
        bounds = {place.name: place.bound or MOST_TOKENS_SEEN for place in net.places}
        most = np.array([item.max_rate for item in net.controlled_by(player)], np.float32)
        highest = np.array([*(bounds[place] for place in self.observes), *most], np.float32)
        self.observation_space = spaces.Box(np.zeros_like(highest), highest)
        self.action_space: spaces.Space[Any] = (
            spaces.Discrete(self.actions.count(len(most)))
            if self.actions.is_discrete
            else spaces.Box(-most if self.actions.kind == "changes" else np.zeros_like(most), most)
        )
        self._action_count = len(arena.batch.actions) * (self._acted.stop - self._acted.start)

    def choose(self, actions: ArrayLike) -> None:
        given = np.asarray(actions)
        if given.size != self._action_count:
            raise InputError(f"the action has the size {given.size:,}; it must have {self._action_count:,}.")
        self.arena.batch.actions[:, self._acted] = given.reshape(len(self.arena.batch.actions), -1)

    def observations(self) -> Weights:
        return self.arena.batch.observations[:, self._observed].copy()

    def observation(self) -> Weights:
        return self.arena.batch.observations[0, self._observed].copy()

    def rewards(self) -> NDArray[np.float64]:
        return self.arena.batch.rewards[:, self.index].copy()

    def reward(self) -> float:
        return self.arena.batch.rewards.item(0, self.index)


@checked
def take_seat(
    net: Net,
    player: str,
    count: int,
    *,
    actions: Actions = ABSOLUTE_RATES,
    opponents: Iterable[AnyStrategy] = (),
    cost: ChangeCost | None = None,
    aim: Aim | None = None,
    rollouts: int = 0,
    credit: Credit = "step",
    max_steps: int = defaults.MAX_STEPS,
    workers: int | None = None,
) -> Seat:
    """An arena of `count` episodes with one agent."""
    match, player = facing(net, player, opponents, cost, aim)
    agents = {player: actions}
    arena = Arena(
        match, agents, count, rollouts=rollouts, credit=credit, max_steps=max_steps, workers=workers
    )
    return Seat(arena, player)
