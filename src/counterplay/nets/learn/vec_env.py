"""The Stable-Baselines3 vector environment."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from counterplay.core.arguments import checked
from counterplay.nets.envs.batch import Seeded, single_agent
from counterplay.nets.model.actions import Weights
from counterplay.nets.model.net import Net


class NetVecEnv(Seeded, VecEnv):
    """`num_envs` copies of `NetEnv` in one compiled call, as a Stable-Baselines3 vector environment.

    Actions:
        A row for each copy, which changes its rates as in `NetEnv`.

    Observations:
        A row for each copy: the tokens that the player sees, then its rates.

    Rewards:
        A number for each copy: the prize less the costs, and the roll-out reward if there is one.

    Endings:
        An episode is terminated when a goal is marked or nothing can fire, and truncated after `max_steps`
        firings. It restarts at once, and its `info` holds the "terminal_observation".

    Args:
        net: The net to play.
        player: The name of the player that the agent plays. It must control a transition.
        num_envs: The number of copies.
        **options: `actions`, `opponents`, `cost`, `aim`, `rollouts`, `credit` and `max_steps`, as in
            `NetEnv`. `workers` is the most threads that share the roll-outs.
    """

    render_mode = None

    @checked
    def __init__(self, net: Net, player: str, num_envs: int = 1, **options: Any) -> None:
        self.view = single_agent(net, player, num_envs, **options)
        self.num_envs = num_envs
        super().__init__(num_envs, self.view.observation_space, self.view.action_space)

    def reset(self) -> Weights:
        self.view.batch.reset(self._generator(self._seeds[0]))
        self._reset_seeds()
        return self.view.observations()

    def step_async(self, actions: np.ndarray[Any, Any]) -> None:
        self.view.choose(actions)

    def step_wait(self) -> VecEnvStepReturn:
        view = self.view
        view.batch.step()
        last, rewards, (terminated, truncated) = view.observations(), view.rewards(), view.batch.ends()
        done = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for row in np.flatnonzero(done).tolist():
            infos[row] = {"terminal_observation": last[row], "TimeLimit.truncated": truncated.item(row)}
        view.batch.restart_ended()
        return view.observations(), rewards.astype(np.float32), done, infos

    def close(self) -> None:
        """Nothing is held open."""

    # The copies are rows of arrays and not objects, so this one answers for each of them.

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        raise NotImplementedError("The copies have no methods of their own. Use NetEnv for that.")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
