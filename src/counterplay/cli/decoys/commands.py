from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import counterplay
from counterplay.cli import guards, loading, options
from counterplay.cli.decoys import models as decoy_models, options as decoy
from counterplay.cli.decoys.printing import print_evaluation, print_plan
from counterplay.cli.terminal import progress_shown, show
from counterplay.core import defaults
from counterplay.core.errors import InputError
from counterplay.core.io.seals import Kind

app = options.group("decoys", "Where your honeypots go.")


@app.command()
def place(
    files: Annotated[list[Path], Argument(metavar="NETWORK...", help=options.NETWORK_KINDS)],
    decoys: decoy.Count = None,
    budget: decoy.Budget = None,
    game: decoy.Game = "interception",
    fixed: Annotated[bool, Option("--fixed", help="The best placement that never moves.")] = False,
    periods: Annotated[int, Option(metavar="N", help="Draw a rotation schedule this long.")] = 0,
    entry: options.Entries = None,
    target: options.Targets = None,
    attackers: options.Attackers = None,
    undirected: options.Undirected = False,
    coverage: decoy.Coverage = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    capture: decoy.Capture = None,
    escape: decoy.Escape = None,
    attack_cost: decoy.AttackCost = None,
    placement_cost: decoy.PlacementCost = None,
    method: Annotated[
        Literal["lp", "fictitious-play"], Option(help="Path reward: exact, or as the paper.")
    ] = "lp",
    time_limit: options.TimeLimit = None,
    graphml: options.GraphmlOut = None,
    dot: options.DotOut = None,
    tickets: options.TicketsOut = None,
    seed: options.DrawSeed = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find the best mix of placements, and draw one to deploy."""
    inputs = [*files, *(attackers or ()), *loading.paths(coverage, tests, logs), attack]
    exports = guards.exports(Kind.DECOYS, inputs, force, graphml=graphml, dot=dot, tickets=tickets)
    with progress_shown() as progress:
        network = loading.network(files, entry, target, undirected, attackers, progress)
        network = _covered(network, game, coverage, tests, logs, scale, attack)
        plan = counterplay.place_decoys(
            network,
            decoys,
            game=game,
            budget=budget,
            fixed=fixed,
            periods=periods,
            payoffs=decoy.payoffs(capture, escape, attack_cost, placement_cost),
            method=method,
            seed=seed,
            time_limit=time_limit,
            progress=progress,
        )
    if exports:
        counterplay.export(plan, network, **exports)
    show(plan, plan.notes, as_json, lambda: print_plan(plan))


@app.command()
def evaluate(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A network or, with --model, a data set.")
    ] = None,
    on: Annotated[
        list[str] | None,
        Option(metavar="SPOT", help="One of your decoys: 'source->target' or a site. Repeatable."),
    ] = None,
    placement: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Your decoys: a CSV, or the JSON of `decoys place`.")
    ] = None,
    decoys: Annotated[
        int | None, Option(metavar="K", help="Decoys for the others; by default as many as yours, or 3.")
    ] = None,
    budget: decoy.Budget = None,
    game: decoy.Game = "interception",
    entry: options.Entries = None,
    target: options.Targets = None,
    attackers: options.Attackers = None,
    undirected: options.Undirected = False,
    coverage: decoy.Coverage = None,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    capture: decoy.Capture = None,
    escape: decoy.Escape = None,
    attack_cost: decoy.AttackCost = None,
    placement_cost: decoy.PlacementCost = None,
    time_limit: options.TimeLimit = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Score this model, in place of a placement.")
    ] = None,
    random_topologies: decoy.RandomTopologies = 0,
    games: decoy.TopologyGames = defaults.TOPOLOGY_GAMES,
    nodes: decoy.TopologyNodes = defaults.TOPOLOGY_NODES,
    device: options.Device = "auto",
    seed: options.Seed = defaults.SEED,
    as_json: options.Json = False,
) -> None:
    """Score your placement beside the best one and the rules of thumb, or score a trained model."""
    payoffs = decoy.payoffs(capture, escape, attack_cost, placement_cost)
    if not random_topologies and (games, nodes) != (defaults.TOPOLOGY_GAMES, defaults.TOPOLOGY_NODES):
        raise InputError("--games and --nodes describe --random-topologies.")
    if model:
        of_a_network = on, placement, decoys, budget, entry, target, attackers, payoffs, time_limit
        if (
            undirected
            or coverage
            or tests
            or logs
            or scale
            or attack
            or any(option is not None for option in of_a_network)
        ):
            raise InputError("with --model, the data set describes the games. Drop the options of a network.")
        decoy_models.score(model, file, random_topologies, games, nodes, device, seed, as_json)
        return
    if device != "auto":
        raise InputError("--device belongs to --model. Placements are scored on the CPU.")
    if file is None or random_topologies:
        raise InputError("name a network, or give --model with a data set or --random-topologies.")
    if on and placement:
        raise InputError("give --on or --placement, not both.")
    with progress_shown() as progress:
        network = loading.network(file, entry, target, undirected, attackers, progress)
        network = _covered(network, game, coverage, tests, logs, scale, attack)
        own = counterplay.decoys_on(network, on) if on else None
        if placement:
            own = counterplay.read_placement(options.only(placement, "--placement"), network)
        result = counterplay.evaluate_decoys(
            network,
            own,
            decoys=decoys,
            budget=budget,
            game=game,
            payoffs=payoffs,
            seed=seed,
            time_limit=time_limit,
            progress=progress,
        )
    show(result, result.notes, as_json, lambda: print_evaluation(result))


def _covered(
    network: counterplay.Network,
    game: str,
    coverage: list[Path] | None,
    tests: list[Path] | None,
    logs: list[Path] | None,
    scale: list[str] | None,
    attack: Path | None,
) -> counterplay.Network:
    is_covered = coverage or tests or logs
    if not is_covered and (scale or attack):
        raise InputError("--scale and --attack describe coverage. Pass it with --coverage.")
    if is_covered and game != "interception":
        raise InputError("--coverage belongs to --game interception.")
    return (
        counterplay.with_coverage(network, loading.coverage(coverage, tests, logs, scale, attack))
        if is_covered
        else network
    )


for command in (decoy_models.dataset, decoy_models.train, decoy_models.predict):
    app.command()(command)
