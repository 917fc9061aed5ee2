"""What simulating, solving, checking and optimising a net return."""

from typing import Literal

import msgspec

from counterplay.core.results import Result
from counterplay.nets.model.match import AnyStrategy
from counterplay.nets.model.net import Strategy


class PlayerOutcome(msgspec.Struct, frozen=True):
    """How one player fared in simulated episodes.

    Attributes:
        reward: The mean of its prize less its costs.
        stderr: The standard error of `reward`.
        goal_probability: The share of episodes in which it reached a goal.
        goal_stderr: The standard error of that share.
        goal_interval: A 95% confidence interval for that share.
    """

    reward: float
    stderr: float
    goal_probability: float
    goal_stderr: float
    goal_interval: tuple[float, float]


class Simulation(Result, frozen=True):
    """What `simulate` returns.

    Attributes:
        players: How each player fared, by name.
        episodes: How many episodes were played.
        stuck: How many ended with nothing left to fire.
        truncated: How many were cut at `max_steps` firings. Nobody wins those.
        duration: The mean length of an episode, in the net's units of time.
        duration_stderr: The standard error of `duration`.
        firings: The number of firings in all episodes.
        fired: The same, by transition.
        seconds: The time spent playing. It leaves out compiling, except on a cluster.
        seed: The seed that repeats this result.
        notes: What was assumed or passed over.
    """

    players: dict[str, PlayerOutcome]
    episodes: int
    stuck: int
    truncated: int
    duration: float
    duration_stderr: float
    firings: int
    fired: dict[str, int]
    seconds: float
    seed: int
    notes: tuple[str, ...]

    _table = "players"


class ExactOutcome(msgspec.Struct, frozen=True):
    """How one player fares, exactly.

    Attributes:
        reward: The mean of its prize less its costs.
        goal_probability: Its chance of reaching a goal.
    """

    reward: float
    goal_probability: float


class Solution(Result, frozen=True):
    """What `solve` returns.

    Attributes:
        players: How each player fares, by name.
        states: The number of states in the Markov chain.
        duration: The mean length of an episode in the net's units of time, or None if some never end.
        stuck: The chance of ending with nothing left to fire.
        endless: The chance of never ending.
        residual: How far the chances of all endings are from adding up to 1.
        notes: What was assumed or passed over.
    """

    players: dict[str, ExactOutcome]
    states: int
    duration: float | None
    stuck: float
    endless: float
    residual: float
    notes: tuple[str, ...]

    _table = "players"


class Finding(msgspec.Struct, frozen=True):
    """A likely mistake in a net.

    Attributes:
        kind: A fixed label, such as "dead-transition".
        severity: "error" if the net cannot run, and otherwise "warning".
        names: The places, transitions or rules concerned.
        message: The finding as a sentence.
    """

    kind: str
    severity: Literal["error", "warning"]
    names: tuple[str, ...]
    message: str


class NetCheck(Result, frozen=True):
    """What `check_net` returns.

    Attributes:
        places: The number of places.
        transitions: The number of transitions.
        findings: The errors and warnings.
        can_run: Whether no finding is an error.
        markings: The number of reachable markings, if it was asked for and is within `max_states`.
        is_complete: False if the states were not listed, as when there are too many and only the arcs are
            read.
        notes: What was assumed or passed over.
    """

    places: int
    transitions: int
    findings: tuple[Finding, ...]
    can_run: bool
    markings: int | None
    is_complete: bool
    notes: tuple[str, ...]

    _table = "findings"


class Influence(msgspec.Struct, frozen=True):
    """How one rate moves each player's chance of reaching its goal.

    Attributes:
        transition: The name of the transition.
        rate: Its rate in the net.
        slope: The derivative of the chance with respect to the rate, by player.
        stderr: The standard error of `slope`, by player.
        effect: What a rate 10% higher adds to the chance, to first order, by player.
    """

    transition: str
    rate: float
    slope: dict[str, float]
    stderr: dict[str, float]
    effect: dict[str, float]


class Sensitivity(Result, frozen=True):
    """What `sensitivity` returns.

    Attributes:
        rates: The rates above 0, with the largest effect first.
        is_exact: False if the net has too many states, so that the slopes were sampled.
        seed: The seed that repeats this result.
        notes: What was assumed or passed over.
    """

    rates: tuple[Influence, ...]
    is_exact: bool
    seed: int
    notes: tuple[str, ...]

    _table = "rates"


class RateChange(msgspec.Struct, frozen=True):
    """A change that a player makes to one rate.

    Attributes:
        transition: The name of the transition.
        before: The old rate. It is a mean, where it depends on what happened earlier.
        after: The new rate.
    """

    transition: str
    before: float
    after: float


class Move(msgspec.Struct, frozen=True):
    """What a player does on seeing certain tokens.

    Attributes:
        marking: The tokens that it sees, by place.
        share: The share of episodes in which it changes a rate on seeing them.
        changes: The rates that it changes.
    """

    marking: dict[str, int]
    share: float
    changes: tuple[RateChange, ...]


class Optimized(Result, frozen=True):
    """What `optimize` returns.

    Attributes:
        strategy: What was found: a `Strategy` of rules, or a neural `Policy`.
        player: Whose strategy it is.
        method: How it was found.
        cost: The cost of changing a rate, "linear" or "exponential".
        aim: The player's aim, "goal" or "deny".
        reward: Its mean reward over fresh episodes, which the search never saw.
        stderr: The standard error of `reward`.
        exact_reward: Its exact reward, or None if the strategy is neural or there are too many states.
        static_reward: Its reward if it changes no rate.
        static_stderr: The standard error of `static_reward`, which is 0 if that is exact.
        bound: No strategy earns more, even one that sees every place. None if it is out of reach.
        gap: How far the reward is below `bound`.
        players: How each player fared in the fresh episodes, by name.
        moves: What the strategy does, in the order that it comes.
        episodes: How many fresh episodes were played.
        seconds: The time that the search took.
        seed: The seed that repeats this result.
        notes: What was assumed or passed over.
    """

    strategy: AnyStrategy
    player: str
    method: str
    cost: str
    aim: str
    reward: float
    stderr: float
    exact_reward: float | None
    static_reward: float
    static_stderr: float
    bound: float | None
    gap: float | None
    players: dict[str, PlayerOutcome]
    moves: tuple[Move, ...]
    episodes: int
    seconds: float
    seed: int
    notes: tuple[str, ...]

    _table = "players"


class Side(msgspec.Struct, frozen=True):
    """How one player fares in an equilibrium, and what it could still gain.

    Attributes:
        reward: Its mean reward over fresh episodes.
        stderr: The standard error of `reward`.
        goal_probability: The share of those episodes in which it reached a goal.
        gain: What it would gain by the best response that was found.
        gain_stderr: The standard error of `gain`, which is 0 if that is exact.
        gain_bound: No response gains more, even one that sees every place. None if it is out of reach.
        moves: What its strategy does, in the order that it comes.
    """

    reward: float
    stderr: float
    goal_probability: float
    gain: float
    gain_stderr: float
    gain_bound: float | None
    moves: tuple[Move, ...]


class Equilibrium(Result, frozen=True):
    """What `find_equilibrium` returns.

    Attributes:
        strategies: A strategy for each player that controls a transition.
        players: How each of them fares, by name.
        is_settled: Whether no response that was found clearly gains over 0.05% of the prize.
        rounds: How many rounds of best responses were played.
        episodes: How many fresh episodes the rewards are measured on.
        seconds: The time that the search took.
        seed: The seed that repeats this result.
        notes: What was assumed or passed over.
    """

    strategies: tuple[Strategy, ...]
    players: dict[str, Side]
    is_settled: bool
    rounds: int
    episodes: int
    seconds: float
    seed: int
    notes: tuple[str, ...]

    _table = "players"
