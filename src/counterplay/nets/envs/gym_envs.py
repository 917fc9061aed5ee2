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
    """One player of a net. The others follow their strategies.

    Observation  The tokens in the places of `observes`, then the rates of `controls`. `info` is empty.
    Action       See `Actions`. After it, the other players act and one transition fires.
    Reward       The prize, less the costs. With `rollouts`, also the change in the mean outcome of that many
                 plays from the current state.
    Terminated   A goal is marked, or nothing can fire.
    Truncated    After `max_steps` firings.

    Options: `actions`, `opponents`, `cost`, `aim`, `rollouts` and `max_steps`.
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
    """`num_envs` copies of `NetEnv` in one compiled call. An episode that ends restarts on the next step."""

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
