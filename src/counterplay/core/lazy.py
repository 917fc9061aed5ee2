"""Public names that load on first use, so that importing the package, and `--help`, stay quick."""

from collections.abc import Mapping
from importlib import import_module


def load(name: str, homes: Mapping[str, tuple[str, ...]], namespace: str) -> object:
    """`homes` has the names that each module holds."""
    for module, names in homes.items():
        if name in names:
            return getattr(import_module(f"counterplay.{module}"), name)
    raise AttributeError(f"module {namespace!r} has no attribute {name!r}")
