"""PyTorch's number of threads, which decides the order of its sums."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch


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
