"""Networks and optimisers as a checkpoint's plain data and arrays, and back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from counterplay.core.errors import InputError
from counterplay.core.learn.device import arrays_of, tensors_of
from counterplay.core.training import Checkpoint, Tensors


def packed(state: Mapping[str, Any]) -> tuple[dict[str, Any], Tensors]:
    """Plain data, and the arrays that it names."""
    tensors: dict[str, Tensor] = {}
    return {part: _without_tensors(value, tensors) for part, value in state.items()}, arrays_of(tensors)


@contextmanager
def unpacked(saved: Checkpoint) -> Iterator[dict[str, Any]]:
    """The state that was packed. The block puts it in place."""
    tensors = tensors_of(saved.weights)
    try:
        yield {part: _with_tensors(value, tensors) for part, value in saved.state.items()}
    except KeyError, TypeError, ValueError, RuntimeError:
        raise InputError("the checkpoint is damaged. Delete it to start again.") from None


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw a network's first weights, and leave the caller's random numbers as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)  # torch.manual_seed would reseed every GPU too.
        yield


def _without_tensors(state: Any, tensors: dict[str, Tensor]) -> Any:
    """Nested state as JSON's types. Its tensors move to `tensors`, and its dicts become pairs."""
    if isinstance(state, Tensor):
        tensors[name := str(len(tensors))] = state
        return {"tensor": name}
    if isinstance(state, dict):
        return {"items": [[key, _without_tensors(value, tensors)] for key, value in state.items()]}
    return [_without_tensors(item, tensors) for item in state] if isinstance(state, list | tuple) else state


def _with_tensors(state: Any, tensors: Mapping[str, Tensor]) -> Any:
    if isinstance(state, dict):
        if "tensor" in state:
            return tensors[state["tensor"]]
        return {key: _with_tensors(value, tensors) for key, value in state["items"]}
    return [_with_tensors(item, tensors) for item in state] if isinstance(state, list) else state
