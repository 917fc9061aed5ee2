"""What every training run needs, as records that need no PyTorch."""

import hashlib
from typing import Any, Literal, Protocol

import msgspec
from numpy.typing import NDArray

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
