"""Train DQN or PPO on a net, and keep the network as a `Policy` that runs without PyTorch."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.utils import LinearSchedule

from counterplay.core.progress import Progress
from counterplay.core.training.state import on_threads, seeded
from counterplay.nets.envs.batch import Credit
from counterplay.nets.learn.vec_env import NetVecEnv
from counterplay.nets.model.actions import Actions, Policy, Weights
from counterplay.nets.model.match import Match
from counterplay.nets.simulation.simulate import RunContext

EPISODES_AT_ONCE = 256
HIDDEN = [64, 64]


def train(
    match: Match,
    player: str,
    actions: Actions,
    steps: int,
    rollouts: int,
    credit: Credit,
    context: RunContext,
) -> Policy:
    """DQN for discrete actions, and PPO for continuous ones."""
    env = NetVecEnv(
        match.net,
        player,
        EPISODES_AT_ONCE,
        actions=actions,
        opponents=match.policies.values(),
        rollouts=rollouts,
        credit=credit,
        max_steps=context.max_steps,
        workers=context.workers,
    )
    seed = context.seed() % 2**31
    # The networks are too small to gain from more threads, and results then repeat.
    with on_threads(1), seeded(seed), _other_generators_kept():
        model = (_dqn if actions.is_discrete else _ppo)(env, seed)
        model.learn(steps, _Report(f"Training {type(model).__name__}", steps, context.progress))
    return _policy_of(model.policy, env)


@contextmanager
def _other_generators_kept() -> Iterator[None]:
    """Stable-Baselines3 seeds Python's and NumPy's global ones, which are the caller's."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


def _ppo(env: NetVecEnv, seed: int) -> PPO:
    return PPO(
        "MlpPolicy",
        env,
        learning_rate=LinearSchedule(2e-3, 0, 1),
        n_steps=16,
        batch_size=1024,
        n_epochs=4,
        gamma=1.0,
        # The roll-out reward already holds the future, and looking further only adds noise.
        gae_lambda=0.0 if env.view.batch.rollouts else 0.95,
        policy_kwargs=_network(env),
        seed=seed,
        device="cpu",
    )


def _dqn(env: NetVecEnv, seed: int) -> DQN:
    return DQN(
        "MlpPolicy",
        env,
        learning_rate=LinearSchedule(1e-3, 0, 1),
        learning_starts=10_000,
        batch_size=512,
        gamma=1.0,
        train_freq=1,
        target_update_interval=20_000,
        exploration_fraction=0.5,
        exploration_final_eps=0.2,
        policy_kwargs=_network(env),
        seed=seed,
        device="cpu",
    )


def _policy_of(trained: Any, env: NetVecEnv) -> Policy:
    view = env.view
    stack = (
        trained.q_net.q_net
        if view.actions.is_discrete
        else [*trained.mlp_extractor.policy_net, trained.action_net]
    )
    linear = (layer for layer in stack if isinstance(layer, torch.nn.Linear))
    layers = [torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in linear]
    layers[0][:-1] *= _scale(env)[:, None]
    return Policy(view.player, view.observes, view.controls, view.actions, tuple(layers))


def _network(env: NetVecEnv) -> dict[str, Any]:
    return {
        "net_arch": HIDDEN,
        "activation_fn": torch.nn.ReLU,
        "features_extractor_class": _Scaled,
        "features_extractor_kwargs": {"scale": _scale(env)},
    }


def _scale(env: NetVecEnv) -> Weights:
    """Tokens stay as they are, and a rate becomes a share of its maximum."""
    most = env.view.observation_space.high.copy()
    most[: len(env.view.observes)] = 1
    return np.divide(1, most, out=np.ones_like(most), where=most > 0)


class _Scaled(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Box, scale: Weights) -> None:
        super().__init__(space, len(scale))
        self.scale = torch.from_numpy(scale)

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations * self.scale


class _Report(BaseCallback):
    def __init__(self, task: str, steps: int, progress: Progress) -> None:
        super().__init__()
        self._task, self._steps, self._progress = task, steps, progress

    def _on_step(self) -> bool:
        self._progress(self._task, self.num_timesteps / self._steps)
        return True
