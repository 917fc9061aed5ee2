"""Data sets of solved games, and the networks that learn from them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.decoys import options as decoy
from counterplay.cli.decoys.printing import print_plan
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import InputError, in_file
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.progress import Progress
from counterplay.core.text import counted

if TYPE_CHECKING:
    from counterplay.decoys.results import Scores


def dataset(
    file: decoy.NetworkFile,
    games: Annotated[int, Option(metavar="N", help="How many games to draw and solve.")],
    out: Annotated[Path, Option(metavar="FILE.npz", help="Where the data set goes.")],
    decoys: options.DecoyCount = 1,
    low: Annotated[
        float, Option(metavar="X", help="The lowest value of a node that is no target.")
    ] = defaults.LOWEST_VALUE,
    high: Annotated[float, Option(metavar="X", help="The highest.")] = defaults.HIGHEST_VALUE,
    entry: options.Entries = None,
    target: options.Targets = None,
    capture: decoy.Capture = None,
    escape: decoy.Escape = None,
    attack_cost: decoy.AttackCost = None,
    placement_cost: decoy.PlacementCost = None,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Draw node values on a network, and solve each game of path reward exactly."""
    network = loading.network(file, entry, target)
    check_outputs([out], Kind.GAMES, [file], force=force)
    payoffs = decoy.payoffs(capture, escape, attack_cost, placement_cost) or counterplay.Payoffs()
    with progress_shown() as progress:
        solved = counterplay.learn.decoy_games(
            network,
            games,
            decoys=decoys,
            payoffs=payoffs,
            low=low,
            high=high,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    counterplay.learn.write_decoy_games(solved, out)
    result = {name: getattr(solved, name) for name in ("seconds", "gap", "resolved", "seed", "notes")}
    text = f"Solved {counted(games, 'game')} in {solved.seconds:.2f} s (gap {solved.gap:.1g}). Wrote {out}"
    show({"games": games, **result, "out": str(out)}, solved.notes, as_json, lambda: line(text))


def train(
    out: Annotated[Path, Option(metavar="FILE", help="Where the model goes, as safetensors.")],
    files: Annotated[
        list[Path] | None, Argument(metavar="[GAMES.npz]...", help="Data sets to learn from.")
    ] = None,
    random_topologies: decoy.RandomTopologies = 0,
    games: decoy.TopologyGames = defaults.TOPOLOGY_GAMES,
    nodes: decoy.TopologyNodes = defaults.TOPOLOGY_NODES,
    architecture: Annotated[
        Literal["transformer", "gatv2", "gcn"], Option(help="The kind of layer.")
    ] = "transformer",
    features: Annotated[
        Literal["values", "roles", "matrix", "responses"] | None,
        Option(help="What the model sees; by default responses for the transformer, and else roles."),
    ] = None,
    embed: Annotated[bool, Option(help="Fourier features and embedding tables.")] = True,
    width: Annotated[int, Option(metavar="N", help="Of a node's state; 0 suits the features.")] = 0,
    layers: Annotated[int, Option(metavar="N", help="Or rounds, under responses; 0 suits the features.")] = 0,
    loss: Annotated[
        Literal["labels", "payoff"], Option(help="Match the equilibrium, or earn the most.")
    ] = "labels",
    optimizer: Annotated[Literal["lamb", "adam", "adamw", "lion", "soap"], Option()] = "soap",
    schedule: Annotated[Literal["one-cycle", "cosine-restarts", "plateau"], Option()] = "one-cycle",
    learning_rate: Annotated[
        float | None, Option(metavar="X", help="By default, one that suits the optimizer.")
    ] = None,
    ema: Annotated[
        float, Option(metavar="X", help="Decay of the weights' running mean; 0 for none.")
    ] = defaults.MODEL_EMA,
    epochs: Annotated[int, Option(metavar="N")] = defaults.MODEL_EPOCHS,
    batch: Annotated[int, Option(metavar="N", help="Games in each step.")] = defaults.MODEL_BATCH,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train a graph neural network to place one decoy. The same command resumes a run that was stopped."""
    features = features or ("responses" if architecture == "transformer" else "roles")
    design = counterplay.learn.Design(architecture, features, embed, width, layers)
    training = counterplay.learn.Training(epochs, batch, loss, optimizer, schedule, learning_rate, ema, seed)
    check_outputs([out], Kind.DECOY_MODEL, files or (), force=force)
    checkpoint = counterplay.learn.CheckpointFile.beside(out)
    with progress_shown() as progress:
        sets = _games(files or [], random_topologies, games, nodes, seed, counterplay.Payoffs(), progress)
        model = counterplay.learn.train_decoy_model(
            sets, design, training, device=device, checkpoints=checkpoint, progress=progress
        )
    counterplay.learn.write_decoy_model(model, out)
    checkpoint.discard()
    result = {
        "design": design,
        "training": training,
        "losses": model.losses,
        "seconds": model.seconds,
        "out": str(out),
    }
    text = f"Trained in {model.seconds:.0f} s, to a loss of {model.losses[-1]:.4f}. Wrote {out}"
    show(result, (), as_json, lambda: line(text))


def predict(
    file: decoy.NetworkFile,
    model: Annotated[Path, Option(metavar="FILE", help="A model from `decoys train`.")],
    entry: options.Entries = None,
    target: options.Targets = None,
    capture: decoy.Capture = None,
    escape: decoy.Escape = None,
    attack_cost: decoy.AttackCost = None,
    placement_cost: decoy.PlacementCost = None,
    device: options.Device = "auto",
    seed: options.DrawSeed = None,
    as_json: options.Json = False,
) -> None:
    """A model's mix for one decoy, with its true gap. By default the pay-offs are those that it learnt."""
    network, trained = loading.network(file, entry, target), counterplay.learn.read_decoy_model(model)
    payoffs = decoy.payoffs(capture, escape, attack_cost, placement_cost, trained.payoffs)
    with progress_shown(), in_file(model):
        plan = counterplay.learn.predict_decoy(trained, network, payoffs=payoffs, device=device, seed=seed)
    show(plan, plan.notes, as_json, lambda: print_plan(plan))


def score(
    model: Path,
    file: Path | None,
    topologies: int,
    games: int,
    nodes: tuple[int, int],
    device: Literal["auto", "cpu", "cuda"],
    seed: int,
    as_json: bool,
) -> None:
    trained = counterplay.learn.read_decoy_model(model)
    with progress_shown() as progress:
        sets = _games(
            [file] if file else [], topologies, games, nodes, seed, trained.payoffs, progress, held_out=True
        )
        with in_file(model):
            result = counterplay.learn.score_decoy_model(trained, sets, device=device, progress=progress)

    def for_people() -> None:
        line(f"{counted(result.games, 'game')}, predicted in {result.seconds:.2f} s:")
        rows = [
            [name, *score_cells(scores)]
            for name, scores in (("model", result.model), ("mean mix", result.mean_mix))
        ]
        table(["Predictor", *SCORE_HEADERS], rows)
        line(f"The exact answers have a cross-entropy of {result.model.least_cross_entropy:.3f}.")

    show(result, (), as_json, for_people)


SCORE_HEADERS = (">Accuracy", ">Cross-entropy", ">Regret / gain")


def score_cells(scores: Scores) -> list[str]:
    return [
        f"{scores.accuracy:.2%} +- {100 * scores.accuracy_stderr:.2f}",
        f"{scores.cross_entropy:.3f} +- {scores.cross_entropy_stderr:.3f}",
        f"{scores.regret_share:.2%} +- {100 * scores.regret_share_stderr:.2f}",
    ]


def _games(
    files: list[Path],
    topologies: int,
    games: int,
    nodes: tuple[int, int],
    seed: int,
    payoffs: counterplay.Payoffs,
    progress: Progress,
    *,
    held_out: bool = False,
) -> list[counterplay.learn.DecoyGames]:
    if not files and not topologies:
        raise InputError("name a data set from `decoys dataset`, or give --random-topologies N.")
    sets = [counterplay.learn.read_decoy_games(file) for file in files]
    if topologies:
        sets += counterplay.learn.random_games(
            topologies, games, nodes=nodes, payoffs=payoffs, seed=seed, held_out=held_out, progress=progress
        )
    return sets
