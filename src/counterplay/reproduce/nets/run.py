"""The experiments of Bearss and Petty: three nets, both players, both costs and every method."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.arguments import checked
from counterplay.core.chunks import run_sweep
from counterplay.core.cluster.run import connected
from counterplay.core.errors import InputError, in_file, listed
from counterplay.core.extras import require_extra
from counterplay.core.io.files import StrPath, convert
from counterplay.core.io.outputs import check_outputs, write_atomically
from counterplay.core.io.seals import Kind
from counterplay.core.progress import Progress, silent
from counterplay.core.training.checkpoints import Checkpoint, fingerprint
from counterplay.formats.nets.files import read_net, strategy_file
from counterplay.formats.stored.checkpoints import CheckpointFile
from counterplay.formats.stored.tensors import looks_like_safetensors
from counterplay.nets.model.actions import Actions
from counterplay.nets.model.match import controllers
from counterplay.nets.model.net import ChangeCost, Net
from counterplay.nets.simulation.simulate import simulate
from counterplay.nets.strategies.optimize import DEFAULT_STEPS, Method, optimize
from counterplay.reproduce.nets.results import NetsReproduction, Published, Run
from counterplay.reproduce.saving import figure_file, save_results

NETS = ("capec63", "capec66", "capec163")
HEADLINE = ("capec63", "Attacker")  # the only case that the paper reports
SEEDS = 3
QUICK_SHARE = 0.05  # of the training steps and of the episodes
CHECKPOINTS = np.unique(np.geomspace(100, 100_000, 60).astype(int) // 10 * 10)

METHODS: tuple[Method, ...] = ("static", "monte-carlo", "dqn", "ppo", "gradient")
PAPER_PPO = "ppo, as published"

PUBLISHED = (
    Published("linear", "monte-carlo", 4_500_000, None, "taken as the upper bound"),
    Published("linear", "dqn", 200_000, 121, "between static and Monte Carlo"),
    Published("linear", "ppo", 1_500_000, 478, "between static and Monte Carlo"),
    Published("exponential", "dqn", 500_000, None, "not reliably above static"),
    Published("exponential", "ppo", 1_000_000, None, "clearly above static"),
)


@checked
def reproduce_nets(
    nets: StrPath,
    out: StrPath = defaults.REPRODUCE_OUT,
    *,
    quick: bool = False,
    seed: int = defaults.SEED,
    workers: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> NetsReproduction:
    """Repeat the experiments of Bearss and Petty with every method. It needs the extra `learn`.

    Args:
        nets: A folder with the authors' capec63.json, capec66.json and capec163.json.
        out: The folder for the results, figures and strategies. A stopped sweep goes on from there.
        quick: Keep to the paper's own case, with one seed and a twentieth of the training.
        seed: The same seed gives the same result.
        workers: The number of threads, by default one for each core. The result does not depend on it.
        scheduler: The address of a Dask cluster, on which the runs then take place.
        force: Replace files in `out` that this function did not write.
        progress: Called with a description of the work and the share that is done.

    Returns:
        Each run's reward, beside what the paper reports.
    """
    require_extra("learn", "stable_baselines3")
    from counterplay.reproduce.nets.figures import running_means

    paths = {name: Path(nets) / f"{name}.json" for name in (NETS[:1] if quick else NETS)}
    if missing := [path.name for path in paths.values() if not path.is_file()]:
        raise InputError(
            f"{nets} does not hold {listed(missing)}. The authors' nets are not included: take the "
            "folder `nets` of github.com/mbearss/pnpsc_gym, and name it with `nets=`."
        )
    models, folder = {name: read_net(path) for name, path in paths.items()}, Path(out)
    sweep = Sweep(models, QUICK_SHARE if quick else 1.0, tuple(CHECKPOINTS.tolist()), workers)
    kept = {
        case: RunCheckpoint(folder / "runs", case, sweep.key(case)) for case in _cases(models, quick, seed)
    }
    finished = {case: loaded for case, file in kept.items() if (loaded := file.load())}
    figures = {cost: folder / f"nets-{cost}.svg" for cost in get_args(ChangeCost)}
    check_outputs([folder / "nets.json", *figures.values()], Kind.REPRODUCTION, paths.values(), force=force)
    strategies = [at for case in kept for at in (folder / "strategies").glob(f"{case.name}.*")]
    check_outputs(strategies, Kind.STRATEGY, paths.values(), force=force)

    notes = ["A quick run trains too briefly to judge DQN and PPO by."] * quick
    if finished:
        notes.append(
            f"{len(finished)} of {len(kept)} runs are taken from {folder / 'runs'}. Delete it to repeat them."
        )

    def report(task: str, _share: float) -> None:
        progress(task, len(finished) / len(kept))

    def save(new: dict[Case, Finished]) -> NetsReproduction:
        runs = tuple(finished[case].run for case in kept if case in finished)
        result = NetsReproduction(
            runs, PUBLISHED, sweep.checkpoints, quick, tuple(map(str, figures.values())), tuple(notes)
        )
        files = {folder / "strategies" / f"{case.name}.{at.ending}": at.strategy for case, at in new.items()}
        save_results(result, folder / "nets.json", files)
        return result

    if finished:
        # A sweep with other settings may have written over their strategies since.
        result = save(finished)
    with connected(scheduler, learn_modules=("stable_baselines3",)) as cluster:
        left = [case for case in kept if case not in finished]
        for case, ended in run_sweep(sweep.run, left, cluster=cluster, progress=report):
            kept[case].save(ended)
            finished[case] = ended
            result = save({case: ended})
            report("Finding strategies", 1)
    write_atomically({path: figure_file(running_means(result, cost)) for cost, path in figures.items()})
    return result


def _cases(models: dict[str, Net], quick: bool, seed: int) -> Iterator[Case]:
    for name, net in models.items():
        players = controllers(net)[:1] if quick else controllers(net)
        for player, cost in product(players, get_args(ChangeCost)):
            is_headline = (name, player) == HEADLINE and not quick
            for method in METHODS:
                seeds = SEEDS if is_headline and method in ("dqn", "ppo") else 1
                yield from (Case(name, player, cost, method, seed + at) for at in range(seeds))
            if is_headline:
                yield Case(name, player, cost, PAPER_PPO, seed)


class Case(NamedTuple):
    net: str
    player: str
    cost: ChangeCost
    method: str
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self)).lower().replace(", as ", "-")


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
        method, steps, episodes = self._budget(case)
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
            msgspec.json.encode([case, self.nets[case.net], self._budget(case), self.checkpoints])
        )

    def _budget(self, case: Case) -> tuple[Method, int | None, int]:
        method = next(known for known in METHODS if case.method.startswith(known))
        steps = int(self.share * DEFAULT_STEPS.get(method, 0)) or None
        return method, steps, int(self.share * defaults.FINAL_EPISODES)


class RunCheckpoint:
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
