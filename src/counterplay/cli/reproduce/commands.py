import statistics
from itertools import groupby
from pathlib import Path
from typing import Annotated, Literal

import typer

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.decoys.models import SCORE_HEADERS, score_cells
from counterplay.cli.net.strategies import print_moves
from counterplay.cli.reproduce import chains as reproduce_chains
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import InputError

app = options.group("reproduce", "Run a paper's experiments again.")
app.command()(reproduce_chains.chains)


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
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """The PNPSC paper: three nets, both players, both costs, every method. It takes about an hour.

    The same command resumes a stopped run.
    """
    folder = nets or loading.in_corpus("nets")
    with progress_shown() as progress:
        result = counterplay.learn.reproduce_nets(
            folder,
            out,
            quick=quick,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            force=force,
            progress=progress,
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

    show(result, result.notes, as_json, for_people)


@app.command()
def decoys(
    out: Annotated[Path, typer.Option(metavar="DIR", help="For results, the plot and the models.")] = Path(
        defaults.REPRODUCE_OUT
    ),
    scale: Annotated[
        Literal["quick", "hour", "full"] | None,
        typer.Option(help="By default full, the paper's 100 epochs, on a GPU, and an hour on a CPU."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="The same as --scale quick.")] = False,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """The honeypot paper: its table, plot, ablation and timing. The same command resumes a stopped run."""
    if quick and scale not in (None, "quick"):
        raise InputError("give --quick or --scale, not both.")
    with progress_shown() as progress:
        result = counterplay.learn.reproduce_decoys(
            out, scale="quick" if quick else scale, device=device, seed=seed, force=force, progress=progress
        )

    def for_people() -> None:
        for (experiment, test), group in groupby(
            sorted(result.runs, key=lambda run: (run.experiment == "any topology") * run.tested_on),
            lambda run: (run.experiment, run.tested_on),
        ):
            runs = list(group)
            line(f"\n{experiment.capitalize()}, tested on {test}:")
            rows = [
                [run.name, f"{run.games:,}", run.epochs, f"{run.seconds:.0f}", *score_cells(run.score.model)]
                for run in runs
            ]
            trivial = ["always the mean mix", "", "", "", *score_cells(runs[0].score.mean_mix)]
            table(["Model", ">Games", ">Epochs", ">Seconds", *SCORE_HEADERS], [*rows, trivial])
        line("\nThe paper, on a topology of its own:")
        table(
            ["Model", ">Games", ">Accuracy", ">Cross-entropy"],
            ([at.name, f"{at.games:,}", f"{at.accuracy:.2%}", at.cross_entropy] for at in result.published),
        )
        line("\nTime. The paper took 12,500 us a game by fictitious play, and 90 us on its GPU.")
        rows = [[at.method, f"{at.microseconds:,.1f}", *score_cells(at.scores)] for at in result.timings]
        table(["Method", ">us a game", *SCORE_HEADERS], rows)
        for at in result.timings:
            if at.games_a_joule:
                line(f"{at.method}: {at.games_a_joule:,.1f} games a second a watt. The paper: 24.7.")
        line(f"\nPlot: {result.figure}")

    show(result, result.notes, as_json, for_people)
