"""Where a network runs, and its tensors' way to and from NumPy."""

from collections.abc import Mapping
from typing import Any, get_args

import torch
from torch import Tensor

from counterplay.core.errors import InputError, require_choice
from counterplay.decoys.path_reward.model import DeviceName, Tensors


def choose_device(name: DeviceName) -> torch.device:
    require_choice("the device", name, get_args(DeviceName))
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device. Use --device cpu, or install its CUDA build.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def watts_of(device: torch.device) -> float | None:
    """The mean over the last second or less, where the device reports it."""
    if device.type != "cuda":
        return None
    from pynvml import NVMLError

    try:
        return torch.cuda.power_draw(device) / 1000
    except NVMLError:
        return None


def arrays_of(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def tensors_of(arrays: Tensors) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}


def without_tensors(state: Any, tensors: dict[str, Tensor]) -> Any:
    """Nested state as JSON's types. Its tensors move to `tensors`, and its dicts become pairs."""
    if isinstance(state, Tensor):
        tensors[name := str(len(tensors))] = state
        return {"tensor": name}
    if isinstance(state, dict):
        return {"items": [[key, without_tensors(value, tensors)] for key, value in state.items()]}
    return [without_tensors(item, tensors) for item in state] if isinstance(state, list | tuple) else state


def with_tensors(state: Any, tensors: Mapping[str, Tensor]) -> Any:
    if isinstance(state, dict):
        if "tensor" in state:
            return tensors[state["tensor"]]
        return {key: with_tensors(value, tensors) for key, value in state["items"]}
    return [with_tensors(item, tensors) for item in state] if isinstance(state, list) else state
