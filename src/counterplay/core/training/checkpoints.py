"""What every training run needs, as records that need no PyTorch."""

import hashlib
import math
import time
from collections.abc import Callable
from typing import Any, Literal, Protocol

import msgspec
from numpy.typing import NDArray

from counterplay.core.errors import InputError

DeviceName = Literal["auto", "cpu", "cuda"]
Tensors = dict[str, NDArray[Any]]


class Checkpoint(msgspec.Struct, frozen=True, eq=False):
    """Training as it stood at the end of an epoch."""

    run: str  # the fingerprint of its data and settings
    losses: tuple[float, ...]
    seconds: float
    state: dict[str, Any]  # of networks, optimisers and the like; it names its arrays
    weights: Tensors


class Checkpoints(Protocol):
    def load(self, run: str) -> Checkpoint | None: ...

    def save(self, checkpoint: Checkpoint) -> None: ...


def fingerprint(*parts: NDArray[Any] | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else part.tobytes())
    return digest.hexdigest()[:16]


class Resumable:
    """A run's clock and its checkpoints. `saved` is where it left off, if it did."""

    def __init__(self, checkpoints: Checkpoints | None, run: str) -> None:
        self._checkpoints, self._run = checkpoints, run
        self.saved = checkpoints.load(run) if checkpoints else None
        self.losses = list(self.saved.losses) if self.saved else []
        self._started = time.perf_counter() - (self.saved.seconds if self.saved else 0)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def save(self, state: Callable[[], tuple[dict[str, Any], Tensors]]) -> None:
        if self._checkpoints:
            self._checkpoints.save(Checkpoint(self._run, tuple(self.losses), self.seconds, *state()))


def require_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise InputError("the training has diverged. Lower `learning_rate=`, and delete any checkpoint.")
