"""One run of `reproduce nets`, and its checkpoint once it has finished."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.files import convert
from counterplay.core.progress import Progress
from counterplay.core.training.checkpoints import Checkpoint, fingerprint
from counterplay.formats.nets.files import strategy_file
from counterplay.formats.stored.checkpoints import CheckpointFile
from counterplay.formats.stored.tensors import looks_like_safetensors
from counterplay.nets.model.actions import Actions
from counterplay.nets.model.net import ChangeCost, Net
from counterplay.nets.results import Move
from counterplay.nets.simulation.simulate import simulate
from counterplay.nets.strategies.optimize import DEFAULT_STEPS, Method, optimize

METHODS: tuple[Method, ...] = ("static", "monte-carlo", "dqn", "ppo", "gradient")
PAPER_PPO = "ppo, as published"


class Case(NamedTuple):
    net: str
    player: str
    cost: ChangeCost
    method: str
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self)).lower().replace(", as ", "-")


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


class Finished(NamedTuple):
    run: Run
    strategy: bytes  # its file

    @property
    def ending(self) -> str:
        return "safetensors" if looks_like_safetensors(self.strategy) else "toml"


class Sweep(NamedTuple):
    """What all the runs share."""

    nets: dict[str, Net]
    share: float  # of the training steps and of the episodes
    checkpoints: tuple[int, ...]
    workers: int | None

    def run(self, case: Case, progress: Progress) -> Finished:
        net, is_published = self.nets[case.net], case.method == PAPER_PPO
        method, steps, episodes = self._effort(case)
        task = f"{case.net}, {case.player}, {case.cost} cost, {case.method}"
        found = optimize(
            net,
            case.player,
            method=method,
            cost=case.cost,
            episodes=episodes,
            steps=steps,
            actions=Actions("changes") if is_published else None,
            credit="step" if is_published else "action",
            seed=case.seed,
            workers=self.workers,
            progress=lambda _step, share: progress(task, share),
        )
        totals = []
        for at, size in enumerate(np.diff(self.checkpoints, prepend=0).tolist()):
            played = simulate(
                net, episodes=size, strategies=[found.strategy], cost=case.cost, seed=at, workers=1
            )
            totals.append(size * played.players[found.player].reward)
        means = tuple((np.cumsum(totals) / self.checkpoints).round(3).tolist())
        run = Run(*case, steps, found.reward, found.stderr, found.bound, found.seconds, found.moves, means)
        saved = strategy_file(found.strategy)
        return Finished(run, saved.encode() if isinstance(saved, str) else saved)

    def key(self, case: Case) -> str:
        """Of all that a run's result depends on."""
        return fingerprint(
            msgspec.json.encode([case, self.nets[case.net], self._effort(case), self.checkpoints])
        )

    def _effort(self, case: Case) -> tuple[Method, int | None, int]:
        method = next(known for known in METHODS if case.method.startswith(known))
        steps = int(self.share * DEFAULT_STEPS.get(method, 0)) or None
        return method, steps, int(self.share * defaults.FINAL_EPISODES)


class KeptRun:
    """Its file is named by its key, so runs with other settings stay beside it."""

    def __init__(self, folder: Path, case: Case, key: str) -> None:
        self._file, self._key = CheckpointFile(folder / f"{case.name}-{key}.checkpoint"), key

    def load(self) -> Finished | None:
        if (saved := self._file.load(self._key)) is None:
            return None
        with in_file(self._file.path):
            if "strategy" not in saved.weights:
                raise InputError("the checkpoint is damaged. Delete it to repeat its run.")
            return Finished(convert(saved.state, Run), saved.weights["strategy"].tobytes())

    def save(self, finished: Finished) -> None:
        run, weights = finished.run, {"strategy": np.frombuffer(finished.strategy, np.uint8)}
        self._file.save(Checkpoint(self._key, (), run.seconds, msgspec.to_builtins(run), weights))
