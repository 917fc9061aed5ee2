"""Where a network runs, and its tensors' way to and from NumPy."""

from collections.abc import Mapping
from typing import get_args

import torch
from torch import Tensor

from counterplay.core.errors import InputError, require_choice
from counterplay.core.training.checkpoints import DeviceName, Tensors


def choose_device(name: DeviceName) -> torch.device:
    require_choice("the device", name, get_args(DeviceName))
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device. Use `device='cpu'`, or install its CUDA build.")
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
