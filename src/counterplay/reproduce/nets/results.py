"""What `reproduce_nets` returns."""

import msgspec

from counterplay.core.results import Result
from counterplay.nets.results import Move


class Run(msgspec.Struct, frozen=True):
    """The strategy that one method found for one player of one net.

    Attributes:
        net: The net's name.
        player: Whose strategy it is.
        cost: The cost of changing a rate, "linear" or "exponential".
        method: How it was found.
        seed: The seed of the search.
        steps: The training steps, for a method that has them.
        reward: The mean reward over fresh episodes.
        stderr: The standard error of `reward`.
        bound: No strategy earns more. None if it is out of reach.
        seconds: The time that the search took.
        moves: What the strategy does.
        running_mean: The mean reward so far, at each of `NetsReproduction.checkpoints`.
    """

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
    running_mean: tuple[float, ...]


class Published(msgspec.Struct, frozen=True):
    """What the paper reports of one method. It plots its rewards and does not print them.

    Attributes:
        cost: The cost of changing a rate, "linear" or "exponential".
        method: The method.
        steps: Its training steps.
        minutes: Its training time, where the paper gives one.
        finding: How its reward compares with the others.
    """

    cost: str
    method: str
    steps: int
    minutes: int | None
    finding: str


class NetsReproduction(Result, frozen=True):
    """What `reproduce_nets` returns.

    Attributes:
        runs: Our runs.
        published: What the paper reports.
        checkpoints: The numbers of episodes after which a running mean is taken.
        is_quick: Whether it was a quick run.
        figures: The paths of the figures.
        notes: What was assumed or passed over.
    """

    runs: tuple[Run, ...]
    published: tuple[Published, ...]
    checkpoints: tuple[int, ...]
    is_quick: bool
    figures: tuple[str, ...]
    notes: tuple[str, ...]

    _table = "runs"
