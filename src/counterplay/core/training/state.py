"""A training run's state: its weights as plain data, its random numbers and its threads."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from counterplay.core.errors import InputError
from counterplay.core.training.checkpoints import Checkpoint, Tensors
from counterplay.core.training.device import arrays_of, tensors_of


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


def with_own_threads[Result](work: Callable[..., Result]) -> Callable[..., Result]:
    """To run elsewhere as it would here."""
    return partial(_on_threads, torch.get_num_threads(), work)


@contextmanager
def on_threads(threads: int) -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def _on_threads[Result](threads: int, work: Callable[..., Result], *arguments: object) -> Result:
    with on_threads(threads):
        return work(*arguments)
