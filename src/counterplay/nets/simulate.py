"""Monte Carlo play of a net, on all cores."""

import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from typing import get_args

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.chunks import StopFlag, run_chunks
from counterplay.core.errors import InputError, quoted, require_range
from counterplay.core.estimates import mean_and_stderr, wilson_interval
from counterplay.core.progress import Progress, silent
from counterplay.nets import firing
from counterplay.nets.net import ChangeCost, Net, Strategy
from counterplay.nets.packed import pack
from counterplay.nets.validate import validate_net, validate_strategy

EPISODES_A_CHUNK = 16_384
NOTHING_FIRED = "Nothing fired: at the start a goal is marked, or no transition has its tokens and a rate."


class PlayerOutcome(msgspec.Struct, frozen=True):
    reward: float
    stderr: float  # of the reward
    goal_probability: float
    goal_stderr: float
    goal_interval: tuple[float, float]  # 95%


class Simulation(msgspec.Struct, frozen=True):
    players: dict[str, PlayerOutcome]
    episodes: int
    stuck: int  # episodes that ended with nothing left to fire
    truncated: int  # episodes cut at the step limit; nobody wins them
    duration: float  # mean model time of an episode
    duration_stderr: float
    firings: int
    fired: dict[str, int]  # by transition, over all episodes
    seconds: float  # playing alone, without compiling
    seed: int
    notes: tuple[str, ...]


def simulate(
    net: Net,
    *,
    episodes: int = defaults.EPISODES,
    strategies: Iterable[Strategy] = (),
    cost: ChangeCost | None = None,
    max_steps: int = defaults.MAX_STEPS,
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> Simulation:
    """Play the net. `strategies` and `cost` replace the net's own. Only `seconds` depends on `workers`."""
    require_range("episodes", episodes, 2, 1e15)
    require_range("the step limit", max_steps, 1, 1e9)
    episodes = int(episodes)
    net = _prepared(net, list(strategies), cost)
    packed, transitions = pack(net)
    first_keys = np.flatnonzero(packed.initial).astype(np.uint32)

    def play(count: int, random: np.random.Generator, stop: StopFlag) -> firing.Tally:
        tally = firing.new_tally(packed)
        stream = random.integers(2**64, dtype=np.uint64)
        firing.play(packed, firing.new_state(packed), tally, first_keys, count, int(max_steps), stream, stop)
        return tally

    total = play(0, np.random.default_rng(0), np.zeros(1, np.bool_))  # Compiles before the clock starts.
    started = time.perf_counter()
    progress("Playing episodes", 0.0)
    chunks = run_chunks(play, total=episodes, chunk_size=EPISODES_A_CHUNK, seed=seed, workers=workers)
    with closing(chunks):
        for tally in chunks:
            for sums, more in zip(total, tally, strict=True):
                np.add(sums, more, out=sums)
            progress("Playing episodes", int(total.endings.sum()) / episodes)
    seconds = time.perf_counter() - started
    if not np.isfinite(total.rewards).all():
        raise InputError("the costs are too large to add up. Lower the strategy's rates, or use linear cost.")

    fired = {item.name: count for item, count in zip(transitions, total.fired.tolist(), strict=True)}
    truncated = int(total.endings[firing.TRUNCATED])
    cut = f"{truncated:,} episodes were cut at {max_steps:,} firings (--max-steps); nobody wins them."
    duration, duration_stderr = mean_and_stderr(total.duration[0], total.duration[1], episodes)
    return Simulation(
        players={player.name: _outcome(total, index, episodes) for index, player in enumerate(net.players)},
        episodes=episodes,
        stuck=int(total.endings[firing.STUCK]),
        truncated=truncated,
        duration=duration,
        duration_stderr=duration_stderr,
        firings=sum(fired.values()),
        fired={item.name: fired[item.name] for item in net.transitions},
        seconds=seconds,
        seed=seed,
        notes=(*net.notes, *([cut] if truncated else []), *([] if total.fired.any() else [NOTHING_FIRED])),
    )


def _prepared(net: Net, strategies: list[Strategy], cost: ChangeCost | None) -> Net:
    net = msgspec.structs.replace(net, cost=cost or net.cost)
    if net.cost not in get_args(ChangeCost):
        raise InputError(f"the cost is {quoted(net.cost)}; it must be linear or exponential.")
    validate_net(net)
    for player, count in Counter(strategy.player for strategy in strategies).items():
        if count > 1:
            raise InputError(f"{count} strategies are for the player {quoted(player)}. Give each player one.")
    for strategy in strategies:
        validate_strategy(net, strategy)
        net = net.with_strategy(strategy)
    return net


def _outcome(total: firing.Tally, player: int, episodes: int) -> PlayerOutcome:
    reward, stderr = mean_and_stderr(total.rewards[0, player], total.rewards[1, player], episodes)
    wins = int(total.wins[player])
    goal, goal_stderr = mean_and_stderr(wins, wins, episodes)
    return PlayerOutcome(reward, stderr, goal, goal_stderr, wilson_interval(wins, episodes))
