"""The experiments of Bearss and Petty: three nets, both players, both costs and every method."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec
import numpy as np

from counterplay.core import defaults
from counterplay.core.errors import InputError, listed
from counterplay.core.extras import require_extra
from counterplay.core.files import StrPath, require_writable, write_atomically
from counterplay.core.progress import Progress, silent
from counterplay.formats.nets import read_net, strategy_file
from counterplay.nets.actions import Actions
from counterplay.nets.match import controllers
from counterplay.nets.net import ChangeCost, Net
from counterplay.nets.simulate import simulate
from counterplay.nets.strategies.moves import Move
from counterplay.nets.strategies.optimize import DEFAULT_STEPS, Method, Optimized, optimize
from counterplay.reproduce.saving import save_results

NETS = ("capec63", "capec66", "capec163")
METHODS: tuple[Method, ...] = ("static", "monte-carlo", "dqn", "ppo", "gradient")
PAPER_PPO = "ppo, as published"
HEADLINE = ("capec63", "Attacker")  # the only case that the paper reports
SEEDS = 3
QUICK_SHARE = 0.05  # of the training steps and of the episodes
CHECKPOINTS = np.unique(np.geomspace(100, 100_000, 60).astype(int) // 10 * 10)


class Published(msgspec.Struct, frozen=True):
    """The paper plots its rewards and does not print them."""

    cost: str
    method: str
    steps: int
    minutes: int | None
    finding: str


PUBLISHED = (
    Published("linear", "monte-carlo", 4_500_000, None, "taken as the upper bound"),
    Published("linear", "dqn", 200_000, 121, "between static and Monte Carlo"),
    Published("linear", "ppo", 1_500_000, 478, "between static and Monte Carlo"),
    Published("exponential", "dqn", 500_000, None, "not reliably above static"),
    Published("exponential", "ppo", 1_000_000, None, "clearly above static"),
)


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


class NetsReproduction(msgspec.Struct, frozen=True):
    runs: tuple[Run, ...]
    published: tuple[Published, ...]
    checkpoints: tuple[int, ...]
    is_quick: bool
    figures: tuple[str, ...]


class _Case(NamedTuple):
    net: str
    player: str
    cost: ChangeCost
    method: str
    seed: int


def reproduce_nets(
    nets: StrPath,
    out: StrPath = defaults.REPRODUCE_OUT,
    *,
    quick: bool = False,
    seed: int = defaults.SEED,
    workers: int | None = None,
    progress: Progress = silent,
) -> NetsReproduction:
    """`nets` is a folder with the authors' three nets. `out` gets the results so far after every run.

    `quick` keeps to the paper's own case, with one seed and a twentieth of the training.
    """
    require_extra("learn", "stable_baselines3")
    from counterplay.reproduce.nets_figures import running_means

    paths = {name: Path(nets) / f"{name}.json" for name in (NETS[:1] if quick else NETS)}
    if missing := [path.name for path in paths.values() if not path.is_file()]:
        raise InputError(
            f"{nets} does not hold {listed(missing)}. The authors' nets are not included: take the "
            "folder `nets` of github.com/mbearss/pnpsc_gym, and name it with --nets."
        )
    models, folder = {name: read_net(path) for name, path in paths.items()}, Path(out)
    require_writable(folder / "nets.json")
    cases, runs = list(_cases(models, quick, seed)), []
    figures = {cost: folder / f"nets-{cost}.svg" for cost in get_args(ChangeCost)}
    for done, case in enumerate(cases):
        task = f"{case.net}, {case.player}, {case.cost} cost, {case.method}"

        def report(_step: str, _share: float, task: str = task, done: int = done) -> None:
            progress(task, done / len(cases))

        run, found = _run(case, models[case.net], QUICK_SHARE if quick else 1.0, workers, report)
        runs.append(run)
        result = NetsReproduction(
            tuple(runs), PUBLISHED, tuple(CHECKPOINTS.tolist()), quick, tuple(map(str, figures.values()))
        )
        saved = strategy_file(found.strategy)
        name = "-".join(map(str, case)).lower().replace(", as ", "-")
        file = folder / "strategies" / f"{name}.{'toml' if isinstance(saved, str) else 'safetensors'}"
        save_results(result, folder / "nets.json", {file: saved})
    write_atomically({path: running_means(result, cost) for cost, path in figures.items()})
    return result


def _cases(models: dict[str, Net], quick: bool, seed: int) -> Iterator[_Case]:
    for name, net in models.items():
        players = controllers(net)[:1] if quick else controllers(net)
        for player, cost in product(players, get_args(ChangeCost)):
            is_headline = (name, player) == HEADLINE and not quick
            for method in METHODS:
                seeds = SEEDS if is_headline and method in ("dqn", "ppo") else 1
                yield from (_Case(name, player, cost, method, seed + at) for at in range(seeds))
            if is_headline:
                yield _Case(name, player, cost, PAPER_PPO, seed)


def _run(
    case: _Case, net: Net, share: float, workers: int | None, progress: Progress
) -> tuple[Run, Optimized]:
    is_published = case.method == PAPER_PPO
    method = next(known for known in METHODS if case.method.startswith(known))
    steps = int(share * DEFAULT_STEPS.get(method, 0)) or None
    found = optimize(
        net,
        case.player,
        method=method,
        cost=case.cost,
        episodes=int(share * defaults.FINAL_EPISODES),
        steps=steps,
        actions=Actions("changes") if is_published else None,
        credit="step" if is_published else "action",
        seed=case.seed,
        workers=workers,
        progress=progress,
    )
    sizes, totals = np.diff(CHECKPOINTS, prepend=0).tolist(), []
    for at, size in enumerate(sizes):
        played = simulate(net, episodes=size, strategies=[found.strategy], cost=case.cost, seed=at, workers=1)
        totals.append(size * played.players[found.player].reward)
    running_mean = tuple((np.cumsum(totals) / CHECKPOINTS).round(3).tolist())
    run = Run(*case, steps, found.reward, found.stderr, found.bound, found.seconds, found.moves, running_mean)
    return run, found
