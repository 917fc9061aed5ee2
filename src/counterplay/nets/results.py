"""What simulating, solving, checking and optimising a net return."""

from typing import Literal

import msgspec

from counterplay.core.results import Result
from counterplay.nets.model.match import AnyStrategy
from counterplay.nets.model.net import Strategy


class PlayerOutcome(msgspec.Struct, frozen=True):
    reward: float
    stderr: float  # of the reward
    goal_probability: float
    goal_stderr: float
    goal_interval: tuple[float, float]  # 95%


class Simulation(Result, frozen=True):
    players: dict[str, PlayerOutcome]
    episodes: int
    stuck: int  # episodes that ended with nothing left to fire
    truncated: int  # episodes cut at the step limit; nobody wins them
    duration: float  # mean model time of an episode
    duration_stderr: float
    firings: int
    fired: dict[str, int]  # by transition, over all episodes
    seconds: float  # playing alone, without compiling, except on a cluster
    seed: int
    notes: tuple[str, ...]

    _table = "players"


class ExactOutcome(msgspec.Struct, frozen=True):
    reward: float
    goal_probability: float


class Solution(Result, frozen=True):
    players: dict[str, ExactOutcome]
    states: int
    duration: float | None  # the mean model time of an episode; None if some never end
    stuck: float  # the chance of ending with nothing left to fire
    endless: float  # the chance of never ending
    residual: float  # how far the chances of all endings are from adding up to 1
    notes: tuple[str, ...]

    _table = "players"


class Finding(msgspec.Struct, frozen=True):
    kind: str
    severity: Literal["error", "warning"]
    names: tuple[str, ...]
    message: str


class NetCheck(Result, frozen=True):
    places: int
    transitions: int
    findings: tuple[Finding, ...]
    can_run: bool
    markings: int | None  # if asked for, and if finite and within the limit
    is_complete: bool  # False where the graph was too large, and only the arcs were read
    notes: tuple[str, ...]

    _table = "findings"


class Influence(msgspec.Struct, frozen=True):
    """Each field is by player, and about its chance of reaching its goal."""

    transition: str
    rate: float
    slope: dict[str, float]  # the derivative by the rate
    stderr: dict[str, float]  # of the slope
    effect: dict[str, float]  # of a rate 10% higher, to first order


class Sensitivity(Result, frozen=True):
    rates: tuple[Influence, ...]  # the largest effect first
    is_exact: bool
    seed: int
    notes: tuple[str, ...]

    _table = "rates"


class RateChange(msgspec.Struct, frozen=True):
    transition: str
    before: float  # a mean, where it depends on the way there
    after: float


class Move(msgspec.Struct, frozen=True):
    marking: dict[str, int]  # the marked places in view
    share: float  # of the episodes, in which the player changes a rate on seeing this
    changes: tuple[RateChange, ...]


class Optimized(Result, frozen=True):
    strategy: AnyStrategy
    player: str
    method: str
    cost: str
    aim: str
    reward: float  # over fresh episodes, which no choice depended on
    stderr: float
    exact_reward: float | None
    static_reward: float  # of changing nothing
    static_stderr: float
    bound: float | None  # No strategy earns more, even one that sees the whole marking.
    gap: float | None
    players: dict[str, PlayerOutcome]
    moves: tuple[Move, ...]
    episodes: int
    seconds: float  # of the search
    seed: int
    notes: tuple[str, ...]

    _table = "players"


class Side(msgspec.Struct, frozen=True):
    reward: float  # over fresh episodes
    stderr: float
    goal_probability: float
    gain: float  # by the best response that was found
    gain_stderr: float
    gain_bound: float | None  # No response gains more, even one that sees the whole marking.
    moves: tuple[Move, ...]


class Equilibrium(Result, frozen=True):
    strategies: tuple[Strategy, ...]
    players: dict[str, Side]
    is_settled: bool  # No response that was found gains over 0.05% of the prize.
    rounds: int
    episodes: int
    seconds: float
    seed: int
    notes: tuple[str, ...]

    _table = "players"
