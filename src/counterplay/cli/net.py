from pathlib import Path
from typing import Annotated, Literal

import typer

import counterplay
from counterplay.cli import options
from counterplay.cli.coverage import load
from counterplay.cli.terminal import line, progress_shown, show, table
from counterplay.core import defaults
from counterplay.core.errors import InputError
from counterplay.core.text import percent

app = options.group("net", "Attacker against defender on a Petri net.")


@app.command()
def simulate(
    file: Annotated[
        Path, typer.Argument(metavar="NET", help="Counterplay's TOML or the PNPSC authors' JSON.")
    ],
    episodes: Annotated[int, typer.Option(metavar="N", help="Episodes to play.")] = defaults.EPISODES,
    strategy: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A player's strategy, in place of the net's. Repeatable."),
    ] = None,
    cost: Annotated[
        Literal["linear", "exponential"] | None,
        typer.Option(help="The cost of changing a rate; the net's by default."),
    ] = None,
    max_steps: Annotated[int, typer.Option(metavar="N", help="Cut an episode here.")] = defaults.MAX_STEPS,
    seed: options.Seed = defaults.SEED,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Estimate each player's reward and chance of reaching its goal."""
    with progress_shown() as progress:
        net = counterplay.read_net(file)
        result = counterplay.simulate(
            net,
            episodes=episodes,
            strategies=[counterplay.read_strategy(path, net) for path in strategy or ()],
            cost=cost,
            max_steps=max_steps,
            seed=seed,
            workers=workers,
            progress=progress,
        )

    def for_people() -> None:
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
        line(
            f"\n{result.episodes:,} episodes: {result.stuck:,} ended with nothing to fire, and "
            f"{result.truncated:,} were cut short."
        )
        line(f"Mean duration {result.duration:.4g} +- {result.duration_stderr:.2g}.")
        line(f"{result.firings:,} firings in {result.seconds:.2f} s.")

    show(result, result.notes, as_json, for_people)


@app.command()
def from_chain(
    coverage: options.CoverageFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the net, as TOML.")],
    threat: options.Threats = None,
    platform: options.Platforms = None,
    awareness: options.Awareness = defaults.AWARENESS,
    branches: options.Branches = defaults.BRANCHES,
    success: options.Success = defaults.SUCCESS,
    give_up: options.GiveUp = defaults.GIVE_UP,
    block: options.Block = defaults.BLOCK,
    scale: options.Scale = None,
    attack: options.AttackFile = None,
    as_json: options.Json = False,
) -> None:
    """Build the net of the worst chain, or of the named threat's."""
    covered = load(coverage, scale, attack)
    if out.exists() and any(source and out.samefile(source) for source in (*coverage, attack)):
        raise InputError(f"{out}: --out would overwrite an input. Choose another file.")
    play = counterplay.PlaySettings(branches, success, give_up, block)
    net = counterplay.net_from_chain(
        covered, threats=threat or (), platforms=platform or (), awareness=awareness, play=play
    )
    counterplay.write_net(net, out)
    summary = {
        "out": str(out),
        "name": net.name,
        "places": len(net.places),
        "transitions": len(net.transitions),
    }
    written = f"Wrote {out}: {net.name}, {len(net.places)} places and {len(net.transitions)} transitions."
    show(summary, (*covered.notes, *net.notes), as_json, lambda: line(written))
