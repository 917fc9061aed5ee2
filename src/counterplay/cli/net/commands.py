from pathlib import Path
from typing import Annotated

import msgspec
import typer

import counterplay
from counterplay.cli import loading, options
from counterplay.cli.net import building as net_building, strategies as net_strategies
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import in_file
from counterplay.core.io.outputs import check_outputs
from counterplay.core.io.seals import Kind
from counterplay.core.text import counted, percent

CANNOT_RUN = 1

app = options.group("net", "Attacker against defender on a Petri net.")


@app.command()
def simulate(
    file: options.NetFile,
    episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Episodes to play: a million, or a thousand if none ends.")
    ] = None,
    strategy: options.Strategies = None,
    cost: options.Cost = None,
    max_steps: options.MaxSteps = defaults.MAX_STEPS,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Estimate each player's reward and chance of reaching its goal."""
    with progress_shown() as progress:
        net, strategies = net_strategies.load(file, strategy)
        result = counterplay.simulate(
            net,
            episodes=episodes,
            strategies=strategies,
            cost=cost,
            max_steps=max_steps,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )

    def firings() -> None:
        table(
            ["Transition", ">Firings an episode"],
            ([name, f"{count / result.episodes:.4g}"] for name, count in result.fired.items()),
        )

    def outcomes() -> None:
        table(
            ["Player", ">Reward", ">Std. error", ">Reaches goal", ">95% interval"],
            (
                [
                    name,
                    f"{outcome.reward:.3f}",
                    f"{outcome.stderr:.3f}",
                    percent(outcome.goal_probability, 4),
                    " to ".join(percent(end, 4) for end in outcome.goal_interval),
                ]
                for name, outcome in result.players.items()
            ),
        )

    def for_people() -> None:
        (outcomes if result.players else firings)()
        line(
            f"\n{result.episodes:,} episodes: {result.stuck:,} ended with nothing to fire, and "
            f"{result.truncated:,} were cut short."
        )
        line(f"Mean duration {result.duration:.4g} +- {result.duration_stderr:.2g}.")
        line(f"{result.firings:,} firings in {result.seconds:.2f} s.")

    show(result, result.notes, as_json, for_people)


@app.command()
def solve(
    file: options.NetFile,
    strategy: options.Strategies = None,
    cost: options.Cost = None,
    max_states: options.MaxStates = defaults.MAX_STATES,
    as_json: options.Json = False,
) -> None:
    """Compute each player's exact reward and chance of reaching its goal."""
    with progress_shown() as progress, in_file(file):
        net, strategies = net_strategies.load(file, strategy)
        result = counterplay.solve(
            net, strategies=strategies, cost=cost, max_states=max_states, progress=progress
        )

    def for_people() -> None:
        if result.players:
            table(
                ["Player", ">Reward", ">Reaches goal"],
                (
                    [name, f"{at.reward:.6f}", percent(at.goal_probability, 8)]
                    for name, at in result.players.items()
                ),
            )
            line()
        line(f"{percent(result.stuck, 4)} of episodes end with nothing to fire.")
        line(f"Mean duration {'infinite' if result.duration is None else format(result.duration, '.6g')}.")
        line(f"{counted(result.states, 'state')}, after reduction.")

    show(result, result.notes, as_json, for_people)


for command in (net_strategies.optimize, net_strategies.equilibrium, net_strategies.explain):
    app.command()(command)


@app.command()
def sensitivity(
    file: options.NetFile,
    strategy: options.Strategies = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="Rates to print; --json has them all.")] = 15,
    max_steps: options.MaxSteps = defaults.MAX_STEPS,
    max_states: options.MaxStates = defaults.MAX_STATES,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Rank the rates by how much they move each player's chance of its goal."""
    with progress_shown() as progress:
        net, strategies = net_strategies.load(file, strategy)
        result = counterplay.sensitivity(
            net,
            strategies=strategies,
            max_steps=max_steps,
            max_states=max_states,
            seed=seed,
            workers=workers,
            progress=progress,
        )

    def for_people() -> None:
        descriptions = {item.name: item.description for item in net.transitions}
        players = [player.name for player in net.players if player.goals]

        def points(effect: float, stderr: float) -> str:
            return f"{100 * effect:+.3g}" + ("" if result.is_exact else f" +- {100 * stderr:.1g}")

        how = "exact" if result.is_exact else "sampled, as the net is too large to solve"
        line(f"Percentage points gained in the chance of the goal, from a rate 10% higher ({how}):\n")
        table(
            ["Transition", ">Rate", *(f">{name}" for name in players), ""],
            (
                [
                    at.transition,
                    f"{at.rate:.4g}",
                    *(points(at.effect[name], at.stderr[name] * at.rate / 10) for name in players),
                    descriptions[at.transition],
                ]
                for at in result.rates[:top]
            ),
        )

    show(result, result.notes, as_json, for_people)


@app.command()
def check(
    file: options.NetFile,
    count_markings: Annotated[
        bool, typer.Option("--count-markings", help="Count the reachable markings.")
    ] = False,
    max_states: options.MaxStates = defaults.MAX_STATES,
    as_json: options.Json = False,
) -> None:
    """Look for slips in a net. Exits with 1 if it cannot run."""
    with progress_shown() as progress:
        net = counterplay.read_net(file, validate=False)
        result = counterplay.check_net(
            net, count_markings=count_markings, max_states=max_states, progress=progress
        )

    def for_people() -> None:
        for finding in result.findings:
            line(f"{finding.severity.capitalize()}, {finding.kind.replace('-', ' ')}: {finding.message}")
        markings = "" if result.markings is None else f", {counted(result.markings, 'reachable marking')}"
        size = f"{counted(result.places, 'place')}, {counted(result.transitions, 'transition')}{markings}"
        line(f"{size}. {counted(len(result.findings), 'finding')}.")

    show(result, result.notes, as_json, for_people)
    if not result.can_run:
        raise typer.Exit(CANNOT_RUN)


@app.command()
def draw(
    file: options.NetFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the SVG.")] = Path("net.svg"),
    strategy: options.Strategies = None,
    seed: options.Seed = defaults.SEED,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Draw the net, with its phases, players and strategies."""
    with progress_shown():
        net, strategies = net_strategies.load(file, strategy)
        check_outputs([out], Kind.DRAWING, [file, *(strategy or ())], force=force)
        named = msgspec.structs.replace(net, name=net.name or file.stem)
        counterplay.draw_net(named, out, strategies=strategies, seed=seed)
    show({"out": str(out)}, net.notes, as_json, lambda: line(f"Wrote {out}"))


@app.command()
def from_chain(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the net, as TOML.")],
    coverage: options.CoverageFile = None,
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    novelty: options.Novelty = defaults.NOVELTY,
    branches: options.Branches = defaults.BRANCHES,
    success: options.Success = defaults.SUCCESS,
    give_up: options.GiveUp = defaults.GIVE_UP,
    block: options.Block = defaults.BLOCK,
    tests: options.Tests = None,
    logs: options.Logs = None,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Build the net of the worst chain, or of the named threat's."""
    covered = loading.coverage(coverage, tests, logs, scale, attack)
    check_outputs(
        [out], Kind.CHAIN_NET, [*loading.paths(coverage, tests, logs), attack, *(threat or ())], force=force
    )
    play = counterplay.PlaySettings(branches, success, give_up, block)
    net = counterplay.net_from_chain(
        covered,
        threats=loading.threats(threat),
        platforms=platform or (),
        awareness=awareness,
        novelty=novelty,
        play=play,
    )
    net_building.save(net, out, Kind.CHAIN_NET, "toml", covered.notes, as_json)


for builder in (net_building.from_capec, net_building.compose, net_building.convert):
    app.command()(builder)
