import os
import statistics
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

import counterplay
from counterplay.cli import options
from counterplay.cli.net_strategies import print_moves
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults

app = options.group("reproduce", "Run a paper's experiments again.")


@app.command()
def nets(
    nets: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The authors' nets; by default `nets`, in $COUNTERPLAY_CORPUS if set."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results, plots and strategies.")] = Path(
        defaults.REPRODUCE_OUT
    ),
    quick: Annotated[
        bool, typer.Option("--quick", help="The paper's own case alone, briefly trained.")
    ] = False,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """The PNPSC paper: three nets, both players, both costs, every method. It takes about an hour."""
    folder = nets or Path(os.environ.get("COUNTERPLAY_CORPUS", "")) / "nets"
    with progress_shown() as progress:
        result = counterplay.reproduce_nets(
            folder, out, quick=quick, seed=seed, workers=workers, progress=progress
        )

    def for_people() -> None:
        rows, first = [], result.runs[0]
        for case, group in groupby(result.runs, lambda run: (run.net, run.player, run.cost, run.method)):
            runs = list(group)
            rewards = ", ".join(f"{run.reward:.2f}" for run in runs)
            bound = "" if runs[0].bound is None else f"{runs[0].bound:.2f}"
            seconds = statistics.median(run.seconds for run in runs)
            rows.append([*case, rewards, f"{runs[0].stderr:.2f}", bound, f"{seconds:.0f}"])
        table(
            ["Net", "Player", "Cost", "Method", ">Reward, by seed", ">Std. error", ">Bound", ">Seconds"], rows
        )
        line(f"\nThe paper, for {first.net}'s {first.player}:")
        table(
            ["Cost", "Method", ">Steps", ">Minutes", "Its reward"],
            ([at.cost, at.method, f"{at.steps:,}", at.minutes or "", at.finding] for at in result.published),
        )
        for number, wanted in enumerate([("linear", "dqn"), ("exponential", "ppo")], 1):
            line(f"\nAs its Table {number}: {wanted[1].upper()} under {wanted[0]} cost")
            moves = next(run.moves for run in result.runs if (run.cost, run.method) == wanted)
            print_moves(counterplay.read_net(folder / f"{first.net}.json"), moves, most=6)
        line(f"\nPlots: {', '.join(result.figures)}")

    brief = ["A quick run trains too briefly to judge DQN and PPO by."] if quick else []
    show(result, brief, as_json, for_people)
