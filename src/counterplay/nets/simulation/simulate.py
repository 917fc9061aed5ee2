"""Monte Carlo play of a net, on all cores or on a cluster."""

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.chunks import StopFlag, run_chunks, worker_count
from counterplay.core.cluster.run import Cluster, connected
from counterplay.core.errors import InputError, require_range, require_seed
from counterplay.core.estimates import mean_and_stderr, wilson_interval
from counterplay.core.progress import Progress, silent
from counterplay.nets.model.match import AnyStrategy, Match, set_up
from counterplay.nets.model.net import ChangeCost, Net
from counterplay.nets.results import PlayerOutcome, Simulation
from counterplay.nets.simulation import firing
from counterplay.nets.simulation.episodes import Tally, new_tally, play_episodes
from counterplay.nets.simulation.packed import PackedNet, pack

EPISODES_A_CHUNK = 16_384
TRIAL_EPISODES, ENDLESS_EPISODES = 32, 1_000
NOTHING_FIRED = "Nothing fired: at the start a goal is marked, or no transition has its tokens and a rate."


@checked
def simulate(
    net: Net,
    *,
    episodes: int | None = None,
    strategies: Iterable[AnyStrategy] = (),
    cost: ChangeCost | None = None,
    max_steps: int = defaults.MAX_STEPS,
    seed: int = defaults.SEED,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Simulation:
    """Play a net many times, to estimate who wins and what each player earns.

    Args:
        net: The net to play. It may have any number of states.
        episodes: How many times to play. The default is a million, or a thousand on a net whose episodes
            never seem to end.
        strategies: Strategies that replace the net's own, at most one for each player.
        cost: The cost of changing a rate, "linear" or "exponential". By default it is the net's.
        max_steps: An episode is cut after this many firings.
        seed: The same seed gives the same result.
        workers: The number of threads, by default one for each core. The result does not depend on it.
        scheduler: The address of a Dask cluster to play on. The result does not depend on it.
        progress: Called with a description of the work and the share that is done.

    Returns:
        Each player's mean reward and chance of its goal, with their standard errors.
    """
    match = set_up(net, strategies, cost)
    with connected(scheduler) as cluster:
        play = partial(play_match, match, max_steps=max_steps, seed=seed, workers=workers, cluster=cluster)
        if episodes is None and play(TRIAL_EPISODES, progress=silent).truncated == TRIAL_EPISODES:
            result = play(ENDLESS_EPISODES, progress=progress)
            fewer = f"No trial episode ended, so only {ENDLESS_EPISODES:,} were played (`episodes=`)."
            return msgspec.structs.replace(result, notes=(*result.notes, fewer))
        return play(defaults.EPISODES if episodes is None else episodes, progress=progress)


def play_match(
    match: Match,
    episodes: int,
    *,
    max_steps: int,
    seed: int,
    workers: int | None,
    progress: Progress,
    cluster: Cluster | None = None,
) -> Simulation:
    require_range("episodes", episodes, 2, 1e15)
    require_range("the step limit", max_steps, 1, 1e9)
    net, episodes = match.net, int(episodes)
    packed, transitions = pack(match)
    play, total = partial(_play_chunk, packed, firing.start_of(packed), int(max_steps)), new_tally(packed)
    if not cluster:
        play(0, np.random.default_rng(0), np.zeros(1, np.bool_))  # Compiles before the clock starts.
    started = time.perf_counter()
    progress("Playing episodes", 0.0)
    chunks = run_chunks(
        play, total=episodes, chunk_size=EPISODES_A_CHUNK, seed=seed, workers=workers, cluster=cluster
    )
    with closing(chunks):
        for tally in chunks:
            for sums, more in zip(total, tally, strict=True):
                np.add(sums, more, out=sums)
            progress("Playing episodes", int(total.endings.sum()) / episodes)
    seconds = time.perf_counter() - started
    require_finite(total.rewards)

    fired = {item.name: count for item, count in zip(transitions, total.fired.tolist(), strict=True)}
    truncated = int(total.endings[firing.TRUNCATED])
    cut = f"{truncated:,} episodes were cut at {max_steps:,} firings (`max_steps=`); nobody wins them."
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


def require_finite(rewards: ArrayLike) -> None:
    if not np.isfinite(rewards).all():
        raise InputError("the costs are too large to add up. Lower the strategy's rates, or use linear cost.")


def _play_chunk(
    net: PackedNet,
    start: firing.Start,
    max_steps: int,
    count: int,
    random: np.random.Generator,
    stop: StopFlag,
) -> Tally:
    tally, stream = new_tally(net), random.integers(2**64, dtype=np.uint64)
    play_episodes(net, firing.new_state(net), tally, start, count, max_steps, stream, stop)
    return tally


def _outcome(total: Tally, player: int, episodes: int) -> PlayerOutcome:
    reward, stderr = mean_and_stderr(total.rewards[0, player], total.rewards[1, player], episodes)
    wins = int(total.wins[player])
    goal, goal_stderr = mean_and_stderr(wins, wins, episodes)
    return PlayerOutcome(reward, stderr, goal, goal_stderr, wilson_interval(wins, episodes))


@dataclass
class RunContext:
    """The limits, workers and random numbers that all the steps of one search share."""

    first_seed: int = defaults.SEED
    workers: int | None = None
    max_steps: int = defaults.MAX_STEPS
    max_states: int = defaults.MAX_STATES
    progress: Progress = silent
    random: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        require_seed(self.first_seed)
        require_range("the step limit", self.max_steps, 1, 1e9)
        require_range("the limit on states", self.max_states, 1, 1e8)
        self.workers, self.max_steps = worker_count(self.workers), int(self.max_steps)
        self.random = np.random.default_rng(self.first_seed)

    def play(self, match: Match, episodes: int) -> Simulation:
        """On fresh episodes."""
        return play_match(
            match,
            episodes,
            max_steps=self.max_steps,
            seed=self.seed(),
            workers=self.workers,
            progress=self.progress,
        )

    def seed(self) -> int:
        """A seed that no other step has."""
        return int(self.random.integers(2**63))
