"""Importing this registers `counterplay/Net-v0`. Its `net` is a `Net`, or the path of one."""

from typing import Any

import gymnasium

from counterplay.core.io.files import StrPath
from counterplay.formats.nets.files import read_net
from counterplay.nets.envs.gym_envs import NetEnv, NetVectorEnv
from counterplay.nets.model.net import Net


def make_env(net: Net | StrPath, player: str, **options: Any) -> NetEnv:
    """What `gymnasium.make` calls. The arguments are those of `NetEnv`."""
    return NetEnv(_as_net(net), player, **options)


def make_vector_env(net: Net | StrPath, player: str, **options: Any) -> NetVectorEnv:
    """What `gymnasium.make_vec` calls. The arguments are those of `NetVectorEnv`."""
    return NetVectorEnv(_as_net(net), player, **options)


def _as_net(net: Net | StrPath) -> Net:
    return net if isinstance(net, Net) else read_net(net)


gymnasium.register(
    "counterplay/Net-v0", f"{__name__}:make_env", vector_entry_point=f"{__name__}:make_vector_env"
)
