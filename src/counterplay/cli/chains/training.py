"""Training a generator of attack graphs."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from typer import Option

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.terminal import line, progress_shown, say_notes, show, table
from counterplay.core import defaults
from counterplay.core.errors import InputError, listed, quoted
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind

PAPER = "Preset paper: "


def train(
    out: Annotated[Path, Option(metavar="FILE", help="Where the model goes, as safetensors.")],
    preset: Annotated[
        Literal["conditioned", "paper"] | None,
        Option(
            help="One generator for any coverage, or the paper's for one. By default paper, given --coverage."
        ),
    ] = None,
    coverage: Annotated[
        list[Path] | None, Option(metavar="FILE", help=PAPER + "the coverage to evade.")
    ] = None,
    nodes: Annotated[int, Option(metavar="N", help="Nodes a graph, 2 to 20.")] = defaults.GRAPH_NODES,
    flows: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Attack Flow files or folders, to learn from too. Repeatable."),
    ] = None,
    order: Annotated[
        Literal["matrix", "learned"], Option(help="One to three tactics forward, or as in --flows.")
    ] = "matrix",
    thinning: Annotated[Literal["walk", "spine"], Option(help="How dense graphs become sparse.")] = "walk",
    epochs: Annotated[int | None, Option(metavar="N", help="Of each round or stage; default 2,000.")] = None,
    learning_rate: Annotated[
        float | None, Option(metavar="X", help="By default, one that suits the preset.")
    ] = None,
    rounds: Annotated[int | None, Option(metavar="N", help=PAPER + "default 2.")] = None,
    final_temperature: Annotated[
        float | None, Option(metavar="X", help=PAPER + "where the decay ends.")
    ] = None,
    detection_weight: Annotated[float | None, Option(metavar="X", help=PAPER + "its alpha 2.")] = None,
    discriminator_weight: Annotated[float | None, Option(metavar="X", help=PAPER + "its alpha 1.")] = None,
    grid: Annotated[bool | None, Option("--grid", help=PAPER + "try its 60 settings in each round.")] = None,
    discriminator: Annotated[
        Literal["gcn", "both"] | None, Option(help=PAPER + "both adds a discriminator of shape.")
    ] = None,
    schedule: Annotated[
        Literal["rounds", "together"] | None,
        Option(help=PAPER + "together trains the discriminator in every epoch."),
    ] = None,
    costs: Annotated[Path | None, Option(metavar="FILE", help=PAPER + "a CSV of costs by technique.")] = None,
    term: Annotated[
        list[str] | None,
        Option(metavar="COLUMN[=WEIGHT]", help="Reward low costs in this column. Repeatable."),
    ] = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train a generator of attack graphs. The same command resumes a run that was stopped."""
    shared = _given(
        nodes=nodes, order=order, thinning=thinning, epochs=epochs, learning_rate=learning_rate, seed=seed
    )
    papers = _given(
        rounds=rounds,
        final_temperature=final_temperature,
        detection_weight=detection_weight,
        discriminator_weight=discriminator_weight,
        grid=grid,
        discriminator=discriminator,
        schedule=schedule,
    )
    if preset == "paper" and not (coverage or tests):
        raise InputError("the preset paper learns to evade one coverage. Pass it with --coverage.")
    if (preset == "conditioned" or not (coverage or tests)) and (
        unused := papers
        | _given(
            coverage=coverage,
            tests=tests,
            logs=logs,
            scale=scale,
            costs=costs,
            term=term,
            scheduler=scheduler,
        )
    ):
        names = listed("--" + name.replace("_", "-") for name in unused)
        raise InputError(f"only the preset paper, with --coverage, takes {names}.")
    if bool(costs) != bool(term):
        raise InputError("--costs and --term go together: a sheet, and the columns to use.")
    covered = loading.coverage(coverage, tests, logs, scale, attack) if coverage or tests or logs else None
    release = covered.attack if covered else counterplay.read_attack(attack)
    incidents = counterplay.learn.read_flows(flows, release) if flows else []
    terms = counterplay.learn.read_reward_terms(costs, _weights(term or []), release) if costs else []
    check_outputs(
        [out],
        Kind.GRAPH_MODEL,
        [*loading.paths(coverage, tests, logs), *(flows or ()), costs, attack],
        force=force,
    )
    say_notes(note for part in (covered, *incidents, *terms) if part for note in part.notes)
    checkpoint = counterplay.learn.CheckpointFile.beside(out)
    with progress_shown() as progress:
        how: dict[str, Any] = {
            "incidents": incidents,
            "device": device,
            "checkpoints": checkpoint,
            "progress": progress,
        }
        if covered:
            settings = counterplay.learn.Gcdq(**shared, **papers)
            model = counterplay.learn.train_gcdq(covered, settings, terms=terms, scheduler=scheduler, **how)
        else:
            model = counterplay.learn.train_generator(release, counterplay.learn.Conditioned(**shared), **how)
    counterplay.learn.write_graph_model(model, out)
    checkpoint.discard()
    brief = [msgspec.structs.replace(at, curves=()) for at in model.rounds]
    result = {
        "settings": model.settings,
        "rounds": brief,
        "floor": model.floor,
        "seconds": model.seconds,
        "out": str(out),
    }
    show(result, model.notes, as_json, lambda: _print_model(model, out))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _weights(terms: list[str]) -> dict[str, float]:
    weights = {}
    for term in terms:
        name, _, weight = term.partition("=")
        if name in weights:
            raise InputError(f"--term {quoted(name)} is given twice.")
        try:
            weights[name] = float(weight or 1)
        except ValueError:
            raise InputError(
                f"--term {quoted(term)} has no number for a weight. Write it as effort=0.5."
            ) from None
    return weights


def _print_model(model: counterplay.learn.GraphModel, out: Path) -> None:
    for number, done in enumerate(model.rounds, 1):
        kept = done.trials[0]
        line(
            f"Round {number}: learning rate {kept.learning_rate:g}, "
            f"final temperature {kept.final_temperature:g}, detection weight {kept.detection_weight:g}"
        )
        table(
            [">Temperature", ">Diversity", ">Detection", ">Discriminator", ""],
            (
                [
                    f"{at.temperature:g}",
                    f"{at.diversity:.3f}",
                    f"{at.detection:.3f}",
                    f"{at.discriminator:.3f}",
                    "the knee" * (at == done.knee),
                ]
                for at in done.sweep
            ),
        )
    if model.floor is not None:
        line(f"The floor of detection is {model.floor:.3f}.")
    line(f"Trained in {model.seconds:.0f} s. Wrote {out}")
