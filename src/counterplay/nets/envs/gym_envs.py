"""The Gymnasium environments: one episode at a time, or a vector of them."""

from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from counterplay.core.arguments import checked
from counterplay.core.errors import InputError
from counterplay.nets.envs.batch import Seeded, single_agent
from counterplay.nets.model.actions import Weights
from counterplay.nets.model.net import Net
from counterplay.nets.simulation.firing import RUNNING, TRUNCATED

Array = NDArray[Any]


class NetEnv(Seeded, gymnasium.Env[Weights, Any]):
    """A Gymnasium environment for one player of a net. The others follow their strategies.

    Actions:
        The agent changes its rates as `actions` says. Then the others act, and one transition fires.

    Observations:
        The tokens in the places of `observes`, then the rates of `controls`. `info` is empty.

    Rewards:
        The prize, less the costs. With `rollouts`, also the change in the mean outcome of that many plays
        from the current state.

    Endings:
        An episode is terminated when a goal is marked or nothing can fire, and truncated after `max_steps`
        firings. Then call `reset`.

    Args:
        net: The net to play.
        player: The name of the player that the agent plays. It must control a transition.
        render_mode: Always None: nothing is rendered.
        actions: An `Actions`, which says what an action is. By default it is the vector of new rates.
        opponents: Strategies for the other players, in place of the net's own.
        cost: The cost of changing a rate, "linear" or "exponential". By default it is the net's.
        aim: "goal" to reach the player's own goal, or "deny" to keep the others from theirs. By default it is
            the net's.
        rollouts: How many times to play the net out for each reward. The default, 0, gives the plain reward.
        credit: Whether those roll-outs reward the whole "step", which is the default, or the "action" alone.
        max_steps: An episode is cut after this many firings.

    Attributes:
        observes: The names of the places that the player sees.
        controls: The names of the transitions whose rates it may change.
    """

    def __init__(self, net: Net, player: str, *, render_mode: None = None, **options: Any) -> None:
        self._view = view = single_agent(net, player, 1, **options)
        self.observes, self.controls, self.render_mode = view.observes, view.controls, render_mode
        self.observation_space, self.action_space = view.observation_space, view.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Weights, dict[str, Any]]:
        super().reset(seed=seed)
        self._view.batch.reset(self.np_random)
        return self._view.observation(), {}

    def step(self, action: Any) -> tuple[Weights, float, bool, bool, dict[str, Any]]:
        view = self._view
        if view.batch.arrays.endings.item(0) != RUNNING:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset().")
        view.choose(action)
        view.batch.step()
        ending = view.batch.arrays.endings.item(0)
        return view.observation(), view.reward(), ending < TRUNCATED, ending == TRUNCATED, {}


class NetVectorEnv(Seeded, VectorEnv[Weights, Any, Array]):
    """`num_envs` copies of `NetEnv` in one compiled call, as a Gymnasium vector environment.

    Actions:
        A row for each copy, which changes its rates as in `NetEnv`.

    Observations:
        A row for each copy: the tokens that the player sees, then its rates.

    Rewards:
        A number for each copy: the prize less the costs, and the roll-out reward if there is one.

    Endings:
        An episode is terminated when a goal is marked or nothing can fire, and truncated after `max_steps`
        firings. It restarts on the next step.

    Args:
        net: The net to play.
        player: The name of the player that the agent plays. It must control a transition.
        num_envs: The number of copies.
        **options: `actions`, `opponents`, `cost`, `aim`, `rollouts`, `credit` and `max_steps`, as in
            `NetEnv`. `workers` is the most threads that share the roll-outs.
    """

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": []}  # noqa: RUF012

    @checked
    def __init__(self, net: Net, player: str, num_envs: int = 1, **options: Any) -> None:
        self._view = view = single_agent(net, player, num_envs, **options)
        self.num_envs, self.observes, self.controls = num_envs, view.observes, view.controls
        self.single_observation_space, self.single_action_space = view.observation_space, view.action_space
        self.observation_space = batch_space(view.observation_space, num_envs)
        self.action_space = batch_space(view.action_space, num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Weights, dict[str, Any]]:
        if options:
            raise InputError("reset takes no options: it restarts every episode.")
        super().reset(seed=seed)
        self._view.batch.reset(self.np_random)
        return self._view.observations(), {}

    def step(self, actions: Any) -> tuple[Weights, Array, Array, Array, dict[str, Any]]:
        view = self._view
        view.choose(actions)
        view.batch.step(restarting=True)
        return view.observations(), view.rewards(), *view.batch.ends(), {}
