"""Counterplay tells a defender where the next unit of defence should go."""

import lazy_loader

from counterplay.core.extras import importable

# The public names are listed in __init__.pyi. Each loads on first use, which keeps `--help` quick.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__ = importable(__all__, NetParallelEnv="pettingzoo", NetVecEnv="stable_baselines3")


def __dir__() -> list[str]:
    return __all__
