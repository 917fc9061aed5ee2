"""The paper's training: rounds of Q-learning against a discriminator, over a grid of settings if asked."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import product
from typing import Any

import msgspec

from counterplay.core.arguments import checked
from counterplay.core.chunks import run_sweep
from counterplay.core.cluster.run import Cluster, connected
from counterplay.core.errors import InputError
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import Checkpoint, Checkpoints, DeviceName, Resumable, fingerprint
from counterplay.core.training.device import arrays_of, choose_device
from counterplay.core.training.state import packed, unpacked, with_own_threads
from counterplay.graphs.floor import detection_floor
from counterplay.graphs.learn.trials import Trainer, TrialIndex, TrialResult, TrialSetup, finish_trial
from counterplay.graphs.model import Gcdq, GraphModel, RewardTerm, Round, SweepPoint
from counterplay.graphs.results import Incident
from counterplay.graphs.training_data import TrainingData
from counterplay.knowledge.coverage import Coverage
from counterplay.knowledge.platforms import on_main_platforms

GRID = {
    "learning_rate": (0.01, 0.003, 0.001, 0.0003, 0.0001),
    "final_temperature": (0.01, 0.005, 0.0025, 0.001),
    "detection_weight": (1.0, 0.5, 0.25),
}
SAVE_EVERY = 250


@checked
def train_gcdq(
    coverage: Coverage,
    settings: Gcdq = Gcdq(),  # noqa: B008
    *,
    incidents: Sequence[Incident] = (),
    terms: Sequence[RewardTerm] = (),
    device: DeviceName = "auto",
    checkpoints: Checkpoints | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> GraphModel:
    """Train the paper's generator, a deep Q-network, to evade one coverage.

    Args:
        coverage: The coverage to evade. The model keeps its chances of detection.
        settings: The size of the graphs, and how to train.
        incidents: Real incidents from `read_flows`, to learn from beside ATT&CK's software.
        terms: Further aims to reward, such as those of `read_reward_terms`.
        device: Where PyTorch runs: "cpu", "cuda", or "auto" for a GPU if there is one.
        checkpoints: Where to save the training as it goes, such as a `CheckpointFile`. A run that is saved
            there goes on, and ends as if it had never stopped.
        scheduler: The address of a Dask scheduler, whose workers then run the trials of the grid. It needs
            `grid=True` in the settings.
        progress: Called with a description of the work and the share of it that is done.

    Returns:
        The model, for `generate_graphs` or `write_graph_model`.
    """
    if scheduler is not None and not settings.grid:
        raise InputError(
            "a cluster shares out the trials of the grid. Add `grid=True`, or leave out `scheduler=`."
        )
    data = TrainingData.for_training(coverage.attack, settings, incidents)
    space, detection = data.space, data.space.by_node(on_main_platforms(coverage).detection)
    floor = detection_floor(space, detection, settings.nodes)
    real, held_out = (data.examples(part, settings.nodes).graphs for part in ("training", "validation"))
    run = _Run(
        TrialSetup(space, detection, real, held_out, settings, _grid(settings), terms, choose_device(device))
    )
    kept = Resumable(checkpoints, run.fingerprint())
    if kept.saved:
        run.restore(kept.saved)
    with connected(scheduler, learn_modules=("torch", "sklearn")) as cluster:
        for is_worth_saving in run.steps(cluster):
            if is_worth_saving:
                kept.save(lambda: packed(run.state()))
            progress(
                f"Round {min(len(run.rounds) + 1, settings.rounds)} of {settings.rounds}", run.share_done
            )
    return GraphModel(
        settings=settings,
        attack=coverage.attack.title,
        order=data.order,
        incidents=data.incidents,
        seconds=kept.seconds,
        weights=arrays_of(run.trainer.weights),
        notes=data.notes(settings.nodes),
        nodes=tuple(space.nodes),
        detection=tuple(detection.tolist()),
        floor=floor,
        terms={term.name: term.weight for term in terms},
        rounds=tuple(run.rounds),
    )


def _grid(settings: Gcdq) -> list[Gcdq]:
    points = product(*GRID.values()) if settings.grid else [[getattr(settings, name) for name in GRID]]
    return [msgspec.structs.replace(settings, **dict(zip(GRID, at, strict=True))) for at in points]


class _Run:
    """Takes the trials' results in the grid's order, so the result is the same whichever ends first."""

    def __init__(self, setup: TrialSetup) -> None:
        self.setup, self.settings, self.trainer = setup, setup.settings, Trainer(setup)
        self.rounds: list[Round] = []
        self.tried: Round | None = None  # the present round's trials so far, with the best one's curves
        self.ahead: dict[int, TrialResult] = {}  # trials that ended before an earlier one

    @property
    def current(self) -> TrialIndex:
        """The first trial that has not ended."""
        return TrialIndex(len(self.rounds), len(self.tried.trials) if self.tried else 0)

    @property
    def share_done(self) -> float:
        trials = self.current.trial + len(self.ahead) + self.trainer.epoch / self.settings.epochs
        return (len(self.rounds) + trials / len(self.setup.grid)) / self.settings.rounds

    def steps(self, cluster: Cluster | None) -> Iterator[bool]:
        """Train to the end. After each epoch here, or trial elsewhere, yields whether to save the state."""
        while len(self.rounds) < self.settings.rounds:
            # All the trials need the discriminator of the round's first epoch, so that one always runs here.
            if cluster and (self.tried or self.trainer.learner):
                yield from self._finish_round(cluster)
                continue
            if result := self.trainer.advance(self.current):
                self._take(self.current.trial, result)
            yield self.trainer.epoch % SAVE_EVERY == 0

    def fingerprint(self) -> str:
        space, real = self.setup.space, self.trainer.discriminator_trainer.training
        probes = real.take(slice(2000))
        terms = [
            (
                term.name,
                term.weight,
                [term.reward(at, at.nodes[-1].technique) for at in space.records(probes)],
            )
            for term in self.setup.terms
        ]
        facts = msgspec.json.encode([self.settings, space.nodes, terms], enc_hook=float)
        return fingerprint(facts, self.setup.detection, space.arrays.weights, *real)

    def state(self) -> dict[str, Any]:
        return {
            "records": msgspec.json.encode([self.rounds, self.tried]).decode(),
            "ahead": {
                trial: [msgspec.json.encode(alone).decode(), *networks]
                for trial, (alone, *networks) in self.ahead.items()
            },
            **self.trainer.state(),
        }

    def restore(self, saved: Checkpoint) -> None:
        with unpacked(saved) as state:
            self.rounds, self.tried = msgspec.json.decode(
                state["records"], type=tuple[list[Round], Round | None]
            )
            self.ahead = {
                trial: TrialResult(msgspec.json.decode(alone, type=Round), *networks)
                for trial, (alone, *networks) in state["ahead"].items()
            }
            self.trainer.restore(state, self.current)

    def _finish_round(self, cluster: Cluster) -> Iterator[bool]:
        begun, count = self.current, len(self.setup.grid)
        left = [
            TrialIndex(begun.round, trial) for trial in range(begun.trial, count) if trial not in self.ahead
        ]
        finish = with_own_threads(partial(finish_trial, self.setup, self.trainer.state(), begun))
        with closing(run_sweep(finish, left, cluster=cluster, progress=silent)) as sweep:
            for at, result in sweep:
                self._take(at.trial, result)
                yield True

    def _take(self, trial: int, result: TrialResult) -> None:
        self.ahead[trial] = result
        while self.current.trial in self.ahead:
            self._end_trial(self.ahead.pop(self.current.trial))

    def _end_trial(self, result: TrialResult) -> None:
        if self.tried and _merit(self.tried.knee) >= _merit(result.alone.knee):
            self.tried = msgspec.structs.replace(self.tried, trials=self.tried.trials + result.alone.trials)
        else:
            others = self.tried.trials if self.tried else ()
            self.tried = msgspec.structs.replace(result.alone, trials=result.alone.trials + others)
            self.trainer.weights |= {
                f"{len(self.rounds) + 1}.{key}": at for key, at in result.weights.items()
            }
        self.trainer.learner = None
        # The next round's optimiser goes on from here.
        self.trainer.discriminator_trainer.load_state_dict(result.discriminator_state)
        if len(self.tried.trials) == len(self.setup.grid):
            self.rounds, self.tried = [*self.rounds, self.tried], None


def _merit(point: SweepPoint) -> tuple[bool, float]:
    """The detection reward and the discriminator's together, as the paper chooses. A collapse comes last."""
    return point.diversity > 0.5, 1 - point.detection.mean + point.discriminator.mean
