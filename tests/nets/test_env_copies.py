import copy
import pickle
import re
from contextlib import closing

import numpy as np
import pytest

import counterplay as cp
from tests.support.nets import sketch

STEPS = 40
# It never ends, and each step shows who won a fair race.
COIN = sketch(
    "heads 1 A: start > start heads",
    "tails 1 B: start > start tails",
    players=[cp.Player("A", ("heads",)), cp.Player("B", ("tails",))],
)
NEEDS = {"NetParallelEnv": "pettingzoo", "NetVecEnv": "stable_baselines3"}


@pytest.fixture(params=["NetEnv", "NetVectorEnv", "NetVecEnv", "NetParallelEnv"])
def env(request):
    pytest.importorskip(NEEDS.get(request.param, "gymnasium"))
    arguments = {"NetEnv": ["A"], "NetParallelEnv": []}.get(request.param, ["A", 3])
    return getattr(cp, request.param)(COIN, *arguments, rollouts=2, max_steps=3 * STEPS)


def reset(env, seed=None):
    if not hasattr(env, "seed"):
        return env.reset(seed=seed)
    if seed is not None:
        env.seed(seed)
    return env.reset()


def played(env):
    action = {"A": [1], "B": [1]} if hasattr(env, "agents") else np.ones((getattr(env, "num_envs", 1), 1))
    return [repr(env.step(action)) for _ in range(STEPS)]


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_ends_the_episode_alike_and_then_plays_its_own(env, copied):
    reset(env, 0)
    played(env)
    envs = env, copied(env), copied(env)
    assert played(envs[0]) == played(envs[1]) == played(envs[2])
    for seed, different in ((None, 3), (7, 1), (None, 1)):
        for each in envs:
            reset(each, seed)
        assert len({tuple(played(each)) for each in envs}) == different


@pytest.mark.parametrize(("cpus", "seed"), [(0, None), (0, 1), (2, None)])
def test_supersuit_makes_a_batch_whose_copies_differ(cpus, seed):
    supersuit, env = pytest.importorskip("supersuit"), cp.NetParallelEnv(COIN)
    env.reset(seed=0)
    vector = supersuit.pettingzoo_env_to_vec_env_v1(env)
    with closing(supersuit.concat_vec_envs_v1(vector, 4, num_cpus=cpus)) as batch:
        batch.reset(seed=seed)
        tokens = np.array([batch.step(np.ones((8, 1), np.float32))[0][:, 0] for _ in range(STEPS)])
    heads, tails = tokens[:, ::2], tokens[:, 1::2]
    assert (heads + tails == np.arange(1, STEPS + 1)[:, None]).all()
    assert len(np.unique(heads.T, axis=0)) == 4


def test_the_documented_batch_plays(examples, monkeypatch):
    """Its block is marked `py`, since those marked `python` have to run without SuperSuit."""
    pytest.importorskip("supersuit")
    monkeypatch.chdir(examples.parent)
    (code,) = re.findall(
        r"```py\n(.*?)```", (examples.parent / "docs/environments.md").read_text(), re.DOTALL
    )
    exec(code, made := {})
    rewards = made["batch"].step(np.ones((16, *made["batch"].action_space.shape), np.float32))[1]
    assert rewards.shape == (16,)
