"""Public names that load on first use, so that importing the package, and `--help`, stay quick."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import FunctionType
from typing import Any

from counterplay.core.extras import require_extra

Needs = Mapping[str, tuple[str, ...]]  # by public name: an extra, and the modules of it that the name imports


def load(name: str, homes: Mapping[str, tuple[str, ...]], needs: Needs, namespace: str) -> object:
    """`homes` has the names that each module holds."""
    for module in needs.get(name, ())[1:]:
        require_extra(needs[name][0], module)
    for module, names in homes.items():
        if name in names:
            found = getattr(import_module(f"counterplay.{module}"), name)
            return _public(found, namespace) if isinstance(found, FunctionType) else found
    raise AttributeError(f"module {namespace!r} has no attribute {name!r}")


def installed(names: Iterable[str], needs: Needs) -> list[str]:
    """`import *` and `help` load every name that is listed, so those of a missing extra must not be."""
    return [name for name in names if all(map(find_spec, needs.get(name, ())[1:]))]


@cache
def _public(function: Callable[..., Any], namespace: str) -> Callable[..., Any]:
    """Arguments are checked here alone, so calls within the package pay nothing."""
    from counterplay.core.arguments import checked

    public = checked(function)
    public.__module__ = namespace  # where pickle finds it
    return public
