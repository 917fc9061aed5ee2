"""Hold what a caller passes to its type hints: the arguments of a function, and the fields of a record."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast, get_type_hints

import msgspec

from counterplay.core.shapes import Shape, shape_of


def checked[Function: Callable[..., Any]](function: Function) -> Function:
    """Every public function has this decorator."""

    @wraps(function)
    def call(*positional: object, **named: object) -> object:
        return function(
            *(_fitted(function, *argument) for argument in enumerate(positional)),
            **{name: _fitted(function, name, value) for name, value in named.items()},
        )

    return cast(Function, call)


class Checked(msgspec.Struct, frozen=True):
    """A record that users build. Not for those that come by the million."""

    def __post_init__(self) -> None:
        fit_fields(self, msgspec.structs.force_setattr)


def fit_fields(record: Any, assign: Callable[[Any, str, object], None] = object.__setattr__) -> None:
    """For the `__post_init__` of a frozen record."""
    kind: type = type(record)
    for name, shape in _shapes(kind).items():
        if type(value := getattr(record, name)) not in shape.exact:
            assign(record, name, shape.fitted(value, f"{kind.__name__}.{name}"))


def _fitted(function: Callable[..., Any], key: int | str, value: object) -> object:
    """An argument that the function does not take is left for Python to refuse."""
    parameters = _parameters(function)
    name, shape = parameters.get(key) or parameters.get("**") or ("", Shape())
    return shape.fitted(value, key if isinstance(key, str) else name)


@cache
def _parameters(function: Callable[..., Any]) -> dict[int | str, tuple[str, Shape]]:
    """By name and by position."""
    shapes, found = _shapes(function), dict[int | str, tuple[str, Shape]]()
    signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    for at, (name, parameter) in enumerate(signature.parameters.items()):
        entry = name, shapes.get(name, Shape())
        found["**" if parameter.kind is parameter.VAR_KEYWORD else name] = entry
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            found[at] = entry
    return found


@cache
def _shapes(annotated: Any) -> dict[str, Shape]:
    hints = get_type_hints(annotated, include_extras=True, format=Format.FORWARDREF)
    return {name: shape_of(hint) for name, hint in hints.items() if not name.startswith("_")}
