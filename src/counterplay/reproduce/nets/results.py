"""What `reproduce_nets` returns."""

import msgspec

from counterplay.core.results import Result
from counterplay.nets.results import Move


class Run(msgspec.Struct, frozen=True):
    net: str
    player: str
    cost: str
    method: str
    seed: int
    steps: int | None
    reward: float
    stderr: float
    bound: float | None
    seconds: float
    moves: tuple[Move, ...]
    running_mean: tuple[float, ...]  # after each of `checkpoints` episodes


class Published(msgspec.Struct, frozen=True):
    """The paper plots its rewards and does not print them."""

    cost: str
    method: str
    steps: int
    minutes: int | None
    finding: str


class NetsReproduction(Result, frozen=True):
    runs: tuple[Run, ...]
    published: tuple[Published, ...]
    checkpoints: tuple[int, ...]
    is_quick: bool
    figures: tuple[str, ...]
    notes: tuple[str, ...]

    _table = "runs"
