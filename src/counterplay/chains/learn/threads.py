"""Training elsewhere with this process's number of threads, which decides the order of PyTorch's sums."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import torch

Result = TypeVar("Result")


def with_own_threads(work: Callable[..., Result]) -> Callable[..., Result]:
    return partial(_on_threads, torch.get_num_threads(), work)


def _on_threads(threads: int, work: Callable[..., Result], *arguments: object) -> Result:
    usual = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        return work(*arguments)
    finally:
        torch.set_num_threads(usual)
