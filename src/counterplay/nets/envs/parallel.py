"""The PettingZoo parallel environment."""

from collections.abc import Iterable
from typing import Any

import gymnasium

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.errors import InputError, listed, quoted
from counterplay.core.extras import require_extra
from counterplay.nets.envs.batch import ABSOLUTE_RATES, AgentView, Credit, EpisodeBatch, Seeded
from counterplay.nets.model.actions import Actions, Weights
from counterplay.nets.model.match import AnyStrategy, controllers, set_up
from counterplay.nets.model.net import ChangeCost, Net

Infos = dict[str, dict[str, Any]]


require_extra("pettingzoo", "pettingzoo")

from pettingzoo import ParallelEnv  # noqa: E402


class NetParallelEnv(Seeded, ParallelEnv[str, Weights, Any]):  # type: ignore[misc]
    """A PettingZoo parallel environment, with an agent for each player that controls a transition.

    Actions:
        One for each agent, by name, which changes its rates as `actions` says. Then the other players act,
        and one transition fires.

    Observations:
        For each agent, the tokens in the places that it observes, then its own rates.

    Rewards:
        For each agent, its prize less its costs, and the roll-out reward if there is one. The aims are the
        net's.

    Endings:
        All agents are terminated when a goal is marked or nothing can fire, and truncated after `max_steps`
        firings. Then call `reset`.

    Args:
        net: The net to play.
        actions: An `Actions`, which says what an action is. By default it is the vector of new rates.
        opponents: Strategies for the players that are not to be agents.
        cost: The cost of changing a rate, "linear" or "exponential". By default it is the net's.
        rollouts: How many times to play the net out for each reward. The default, 0, gives the plain reward.
        credit: Whether those roll-outs reward the whole "step", which is the default, or the "action" alone.
        max_steps: An episode is cut after this many firings.
    """

    metadata = {"name": "counterplay_net_v0", "render_modes": []}  # noqa: RUF012
    render_mode = None

    @checked
    def __init__(
        self,
        net: Net,
        *,
        actions: Actions = ABSOLUTE_RATES,
        opponents: Iterable[AnyStrategy] = (),
        cost: ChangeCost | None = None,
        rollouts: int = 0,
        credit: Credit = "step",
        max_steps: int = defaults.MAX_STEPS,
    ) -> None:
        opponents = list(opponents)
        match = set_up(net, opponents, cost)
        taken = {opponent.player for opponent in opponents}
        self.possible_agents = [name for name in controllers(net) if name not in taken]
        if not self.possible_agents:
            raise InputError("no player is left to be an agent: each must control a transition.")
        agents = dict.fromkeys(self.possible_agents, actions)
        self._batch = EpisodeBatch(match, agents, 1, rollouts=rollouts, credit=credit, max_steps=max_steps)
        self._views = {name: AgentView(self._batch, name) for name in agents}
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._views[agent].observation_space

    def action_space(self, agent: str) -> gymnasium.Space[Any]:
        return self._views[agent].action_space

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Weights], Infos]:
        self._batch.reset(self._generator(seed))
        self.agents = list(self.possible_agents)
        return self._observations(), {name: {} for name in self._views}

    def step(
        self, actions: dict[str, Any]
    ) -> tuple[dict[str, Weights], dict[str, float], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset().")
        if actions.keys() != self._views.keys():
            raise InputError(f"give one action for each agent: {listed(map(quoted, self.agents))}.")
        for name, view in self._views.items():
            view.choose(actions[name])
        self._batch.step()
        terminated, truncated = (bool(ends[0]) for ends in self._batch.ends())
        self.agents = [] if terminated or truncated else self.agents
        return (
            self._observations(),
            {name: view.reward() for name, view in self._views.items()},
            dict.fromkeys(self._views, terminated),
            dict.fromkeys(self._views, truncated),
            {name: {} for name in self._views},
        )

    def _observations(self) -> dict[str, Weights]:
        return {name: view.observation() for name, view in self._views.items()}
